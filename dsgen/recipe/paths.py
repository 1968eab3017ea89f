"""Paths in a recipe."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dsgen.errors import near_match
from dsgen.options import typed_path
from dsgen.recipe.fill_secrets import SUFFIX
from dsgen.recipe.problems import Problems


class Files:
    def __init__(self, root: Path, problems: Problems) -> None:
        self._root, self._problems = root, problems
        self.in_project: list[str] = []
        """Of those that DeepStream reads."""

    def existing(self, text: str, section: Sequence[str], key: str) -> Path | None:
        """A file that dsgen reads."""
        near = None
        with suppress(OSError, ValueError):  # no path at all
            for spelling in (text, text.replace("\\", "/")):
                path = self._root / typed_path(spelling)
                if path.is_file():
                    return path
            near = near_match(path.name, [other.name for other in path.parent.glob("*")])
        hint = f"did you mean `{near}`?" if near else "a path starts at the recipe's folder"
        self._problems.add(section, key, f"there is no file `{text}`; {hint}")
        return None

    def checked(self, text: str, section: Sequence[str], key: str, may_be_missing: bool) -> str:
        """A file that DeepStream itself reads: in the project, or at a full path on the target."""
        text = text.replace("\\", "/")
        if not text or text.startswith("/"):
            return text
        name = posixpath.normpath(text)
        if name.startswith("~") or name.split("/")[0] == "..":
            cause = "DeepStream reads this on the target: copy it into the project's folder, "
            self._problems.add(section, key, cause + "or give its full path there")
        elif (
            may_be_missing
            or (self._root / (name + SUFFIX)).is_file()
            or self.existing(name, section, key)
        ):
            self.in_project.append(name)
        return name
