"""A folder of pictures, with whatever labels it has."""

import hashlib
import os
import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path

from dsgen.emulation.frame import Rectangle
from dsgen.errors import DsgenError

PICTURE_FOLDERS = ("images", "jpegimages", "image_2", "data")
_DARKNET_NAMES = {"motorbike": "motorcycle", "aeroplane": "airplane", "sofa": "couch"}
_DARKNET_NAMES |= {"tvmonitor": "tv"}


def split_of(folder: str) -> str | None:
    """`train`, `val` or `test`, for such names as `valid`, `train2017` and `obj_Test_data`."""
    found = re.fullmatch(r"(?:obj_)?(train|val|test)(ing|id|idation|\d*)(_data)?", folder.lower())
    return found[1] if found else None


def ambiguous(what: str, one: Path, other: Path) -> DsgenError:
    files = " and ".join(dict.fromkeys(map(os.path.relpath, (one, other))))
    return DsgenError(f"{what} differ in {files}", "keep the right one, and move the other away")


def plain_name(name: str) -> str:
    plain = re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())
    return _DARKNET_NAMES.get(plain, plain)


@dataclass(frozen=True, slots=True)
class Mark:
    name: str
    box: Rectangle
    is_crowd: bool = False


@dataclass(frozen=True, slots=True)
class Marks:
    """The labelled objects of one picture."""

    objects: tuple[Mark, ...]
    unit: tuple[float, float] | None = (1, 1)
    """The picture's size in the boxes' unit. None for the picture's own pixels."""

    def agrees_with(self, other: "Marks", by_name: bool = True) -> bool:
        """Converters round and clip boxes, and drop crowds and repeats."""
        is_comparable = (self.unit is None) == (other.unit is None)
        slack = 0.01 if self.unit else 1

        def is_alike(one: Mark, two: Mark) -> bool:
            is_near = all(abs(a - b) <= slack for a, b in zip(one.box, two.box, strict=True))
            return (is_near or not is_comparable) and (one.name == two.name or not by_name)

        own, theirs = self._in_shares(), other._in_shares()
        if not (is_comparable or by_name):
            return len(own) == len(theirs)
        pairs = (own, theirs), (theirs, own)
        return all(
            any(is_alike(a, b) for b in rest)
            for some, rest in pairs
            for a in some
            if not a.is_crowd
        )

    def _in_shares(self) -> list[Mark]:
        marks = [replace(mark, name=plain_name(mark.name)) for mark in self.objects]
        for n, mark in enumerate(marks if self.unit else ()):
            sides = zip(mark.box, 2 * (self.unit or ()), strict=True)
            left, top, right, bottom = (min(max(value / side, 0), 1) for value, side in sides)
            marks[n] = replace(mark, box=(left, top, right, bottom))
        return marks


@dataclass
class Collection:
    folder: Path
    pictures: list[Path]
    marks: dict[Path, Marks] = field(default_factory=dict)
    tags: dict[Path, tuple[tuple[str, ...], Path]] = field(default_factory=dict)
    """The classes of a whole picture, with the file that gives them."""
    classes: dict[str, int | None] = field(default_factory=dict)
    """The names in `marks`, each with the number that the labels give it."""
    has_names: bool = True
    """If not, those names are only the numbers."""
    notes: list[str] = field(default_factory=list)

    def skip(self, path: Path, cause: str) -> None:
        self.notes.append(f"skipped {os.path.relpath(path, self.folder)}: {cause}")

    @property
    def fingerprint(self) -> str:
        """The same for a copy of the folder, and another when a picture or a label changes."""
        digest = hashlib.sha256()
        for path in self.pictures:
            size = path.stat().st_size if path.is_file() else 0
            name = path.relative_to(self.folder).as_posix()
            tags = self.tags.get(path, ())[:1]
            digest.update(ascii((name, size, self.marks.get(path), *tags)).encode())
        return digest.hexdigest()
