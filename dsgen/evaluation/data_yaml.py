"""The pictures that Ultralytics' data.yaml names."""

import os
from pathlib import Path

import yaml

from dsgen.emulation.pictures import find_pictures
from dsgen.errors import DsgenError, concerning
from dsgen.sidecars.label_files import read_text


def validation_pictures(file: Path) -> list[Path]:
    """`val` has folders, or text files that list pictures."""
    with concerning(file):
        try:
            document = yaml.load(read_text(file), Loader=yaml.BaseLoader)
            given, root = document["val"], Path(document.get("path", ""))
            entries = [*filter(None, [given] if isinstance(given, str) else given)]
            pictures = [path for entry in entries for path in _named(entry, root, file.parent)]
        except yaml.YAMLError as error:
            raise DsgenError(f"not YAML: {' '.join(str(error).split())}", "correct it") from None
        except (RecursionError, TypeError, KeyError, AttributeError):
            pictures = []
        if not pictures:
            raise DsgenError("no `val` key names pictures", "give the pictures' folder")
    return [Path(path) for path in dict.fromkeys(map(os.path.abspath, pictures))]


def _named(entry: str, root: Path, home: Path) -> list[Path]:
    # `path` is often another machine's. Roboflow's `../valid` means the one beside the file.
    places = home / root / entry, home / entry.removeprefix("../"), root / entry
    if not (place := next(filter(Path.exists, places), None)):
        raise DsgenError(f"`val` names {entry}, which is not here", "correct it, or `path`")
    if place.is_dir():
        return find_pictures(place)
    return [place.parent / line for line in map(str.strip, read_text(place).split("\n")) if line]
