"""The DeepStream release that a project's Dockerfile starts from."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dsgen.decision import Decision
from dsgen.deepstream.paths import is_file
from dsgen.deepstream.reader import MAX_CONFIG_BYTES
from dsgen.deepstream.releases import Release, release_named
from dsgen.errors import DsgenError

_IMAGE = re.compile(r"(?im)^[ \t\ufeff]*from\s.*?nvidia/deepstream(?:-l4t)?[:@]([0-9.]*)")
_NAMES = ("*[Dd]ockerfile*", "docker/*[Dd]ockerfile*")


def release_of_image(folder: Path, named: Sequence[Path]) -> Decision[Release] | None:
    """The nearest Dockerfiles decide, if they agree. `named` are the paths that the user gave."""
    tops = [Path(os.path.realpath(path)) for path in (*named, Path())]
    for parent in (folder, *folder.parents):
        if parent != folder and not any(map(parent.is_relative_to, tops)):
            break
        if tags := dict(_tags_in(parent)):
            with suppress(DsgenError):  # a tag that is a variable, or a release that is not known
                if len(releases := set(map(release_named, tags))) == 1:
                    return Decision(releases.pop(), "side file", f"from {min(tags.values())}")
            break
    return None


def _tags_in(folder: Path) -> Iterator[tuple[str, str]]:
    for path in filter(is_file, sorted(path for name in _NAMES for path in folder.glob(name))):
        with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
            yield from ((tag, path.name) for tag in _IMAGE.findall(file.read(MAX_CONFIG_BYTES)))
