"""Paths in a recipe."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dsgen.errors import near_match
from dsgen.options import typed_path
from dsgen.recipe.fill_secrets import SUFFIX
from dsgen.recipe.problems import Problems


def existing_file(
    root: Path, text: str, section: Sequence[str], key: str, problems: Problems
) -> Path | None:
    """A file that dsgen reads."""
    near = None
    with suppress(OSError, ValueError):  # no path at all
        for spelling in (text, text.replace("\\", "/")):
            path = root / typed_path(spelling)
            if path.is_file():
                return path
        near = near_match(path.name, [other.name for other in path.parent.glob("*")])
    hint = f"did you mean `{near}`?" if near else "a path starts at the recipe's folder"
    problems.add(section, key, f"there is no file `{text}`; {hint}")
    return None


class TargetFiles:
    """The files that DeepStream itself reads: in the project, or at a full path on the target."""

    def __init__(self, root: Path, problems: Problems) -> None:
        self._root, self._problems = root, problems
        self.in_project: list[str] = []

    def checked(self, text: str, section: Sequence[str], key: str, may_be_missing: bool) -> str:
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
            or existing_file(self._root, name, section, key, self._problems)
        ):
            self.in_project.append(name)
        return name
