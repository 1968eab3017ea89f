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

_IMAGE = re.compile(r"nvidia/deepstream(?:-l4t)?[:@]([0-9.]*)|^\$")
"""An image that is a variable, or has no version, gives an empty tag."""
_BACKUPS = (".old", ".bak", ".orig")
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
    paths = (path for name in _NAMES for path in folder.glob(name) if path.suffix not in _BACKUPS)
    for path in sorted(filter(is_file, paths)):
        with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            images = _images(file.read(MAX_CONFIG_BYTES))
            yield from ((tag, path.name) for image in images for tag in _IMAGE.findall(image))


def _images(text: str) -> Iterator[str]:
    defaults = dict(re.findall(r"""(?im)^[ \t]*arg[ \t]+(\w+)=["']?([^\s"']*)""", text))
    for image in re.findall(r"(?im)^[ \t]*from[ \t]+(?:--\S+[ \t]+)?(\S+)", text):
        yield re.sub(r"\$\{?(\w+)\}?", lambda found: defaults.get(found[1], "$"), image)
