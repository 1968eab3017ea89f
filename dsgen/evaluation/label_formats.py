"""Boxes from YOLO and KITTI text files, and from COCO JSON."""

import json
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any

from dsgen.emulation.frame import Rectangle
from dsgen.emulation.pictures import files_under, find_pictures
from dsgen.errors import DsgenError, concerning
from dsgen.evaluation.collection import Collection, Mark, Marks, plain_name, split_of
from dsgen.plan.model import PICTURE_NAME
from dsgen.sidecars.label_files import read_labels, read_text

MAX_JSON_BYTES = 512 << 20
_NAME_FILES = re.compile(
    r".*\.(names|ya?ml|labels)|(classes|labels|obj|names)([ -]+copy.*| ?\([0-9]+\))?\.txt"
)
_OTHER_TASKS = ("person_keypoints_", "stuff_", "panoptic_", "image_info_")
"""COCO's own folder has these beside `instances_`. They leave most objects out."""
_COCO_KEYS = {"images", "annotations", "categories"}
_ORIENTED, _KITTI = 8, (14, 15)
_PICTURE_FOLDERS = ("images", "jpegimages", "image_2")
_LABEL_FOLDERS = ("labels", "Labels", "label_2")

_Row = tuple[str, list[float]]
_NameList = tuple[Path, tuple[str, ...]]


def read_collection(folder: Path) -> Collection:
    """Class folders need no reading: they are in the paths."""
    pictures = find_pictures(folder)
    # A bundle may lie among the pictures.
    found = Collection(folder, [path for path in pictures if path.name != PICTURE_NAME] or pictures)
    with concerning(folder):
        in_json = _read_coco(found)
        other = Collection(folder, found.pictures) if in_json else found
        for picture, file in _read_yolo(other).items():
            own, theirs = found.marks.get(picture), other.marks.get(picture)
            if (
                picture in in_json
                and own
                and theirs
                and not own.agrees_with(theirs, other.has_names)
            ):
                raise _ambiguous(f"the labels of {picture.name}", in_json[picture], file)
    return found


def _ambiguous(what: str, one: Path, other: Path) -> DsgenError:
    files = " and ".join(dict.fromkeys(map(os.path.relpath, (one, other))))
    return DsgenError(f"{what} differ in {files}", "keep the right one, and move the other away")


def _read_yolo(found: Collection) -> dict[Path, Path]:
    """Gives each picture's label file."""
    listing = cache(_entries)
    rows: dict[Path, list[_Row]] = {}
    files: dict[Path, Path] = {}
    missing = []
    for picture in found.pictures:
        name = _folded(f"{picture.stem}.txt")
        places = (listing(place).get(name) for place in _label_folders(picture, found.folder))
        if not (copies := {path.absolute(): path for path in places if path}):
            missing.append(picture)
        for file in copies.values():
            files.setdefault(picture, file)
            try:
                own = list(_rows(read_text(file)))
            except DsgenError as error:
                found.skip(file, error.cause)
                continue
            if picture not in rows:
                files[picture], rows[picture] = file, own
            elif not _unnamed(own).agrees_with(_unnamed(rows[picture])):
                raise _ambiguous(f"the labels of {picture.name}", files[picture], file)
    if not any(rows.values()):
        return {}
    # Exports that lie side by side each number their classes in their own way.
    lists = {
        folder: _name_lists(found.folder, folder)
        for folder in sorted({f.parent for f in files.values()})
    }
    names_in = {folder: _agreed(own) for folder, own in lists.items()}
    usual = (
        next(iter(names_in.values())) if all(lists.values()) else _agreed(chain(*lists.values()))
    )
    found.has_names = bool(usual) or not all(k.isdecimal() for r in rows.values() for k, _ in r)
    found.classes = {name: number for number, name in enumerate(usual)}
    lengths = {len(values) for own in rows.values() for _, values in own}
    for picture, own in rows.items():
        names = names_in[files[picture].parent] or usual
        highest = max((int(key) for key, _ in own if key.isdecimal()), default=0)
        if 0 < len(names) <= highest:
            found.skip(picture, f"its label has class {highest}, and there are {len(names)} names")
            continue
        marks = []
        for key, values in own:
            name = names[int(key)] if names and key.isdecimal() else key
            found.classes.setdefault(name, int(key) if key.isdecimal() else None)
            marks.append(Mark(name, _box(key, values, is_uniform=len(lengths) == 1)))
        found.marks[picture] = Marks(tuple(marks), None if own and _is_kitti(*own[0]) else (1, 1))
    if len(missing) > len(files):
        found.notes.append(f"only {len(files)} of {len(found.pictures)} pictures have a label file")
    elif missing:  # as the YOLO tools take them
        found.marks |= dict.fromkeys(missing, Marks(()))
        found.notes.append(f"pictures without a label file count as empty: {len(missing)}")
    return files


def _unnamed(rows: Sequence[_Row]) -> Marks:
    marks = tuple(Mark(key, _box(key, values, is_uniform=True)) for key, values in rows)
    return Marks(marks, None if rows and _is_kitti(*rows[0]) else (1, 1))


def _folded(name: str) -> str:
    """macOS keeps an accent apart from its letter, and a label file has the two as one."""
    return unicodedata.normalize("NFC", name).casefold()


def _entries(folder: Path) -> Mapping[str, Path]:
    with suppress(OSError):
        return {_folded(path.name): path for path in sorted(folder.iterdir())}
    return {}


def _label_folders(picture: Path, top: Path) -> Iterator[Path]:
    yield picture.parent
    parts = picture.parent.absolute().parts
    for depth in reversed(range(1, len(parts))):
        if parts[depth].casefold() in _PICTURE_FOLDERS:
            yield from (Path(*parts[:depth], n, *parts[depth + 1 :]) for n in _LABEL_FOLDERS)
    yield top / "labels" / picture.parent.relative_to(top)


def _rows(text: str) -> Iterator[_Row]:
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip(" \t,;") or line.lstrip().startswith("#"):
            continue
        splits = (line.strip(" \t,;").split(separator) for separator in (";", None, ","))
        key, *words = next((parts for parts in splits if len(parts) >= 5), [""])
        try:
            values = [float(word.strip(" ,").replace(",", ".")) for word in words]
        except ValueError:
            values = []
        if not values or not all(map(math.isfinite, values)) or key.startswith("-"):
            raise DsgenError(f"line {number} is not `class x y width height`")
        if not (_is_kitti(key, values) or all(-0.1 <= value <= 1.1 for value in values[:4])):
            raise DsgenError(f"line {number} is not in shares of the picture, from 0 to 1")
        yield re.sub(r"^0*([0-9]{1,9})(\.0*)?$", r"\1", key.strip(" ,")), values


def _is_kitti(key: str, values: Sequence[float]) -> bool:
    """A name, three numbers, the corners in pixels, and seven or eight more."""
    return key[:1].isalpha() and len(values) in _KITTI and max(values[3:7]) > 2


def _box(key: str, values: Sequence[float], is_uniform: bool) -> Rectangle:
    """More values are a score, keypoints or an outline. Only outlines differ in length."""
    if _is_kitti(key, values):
        return values[3], values[4], values[5], values[6]
    x, y, width, height = values[:4]
    xs, ys = values[0::2], values[1::2]
    inside = all(
        min(a, b) <= 0 or (abs(a - x) <= 0.6 * width and abs(b - y) <= 0.6 * height)
        for a, b in zip(xs[2:], ys[2:], strict=False)
    )
    has_keypoints = is_uniform and inside and len(values) != _ORIENTED
    if len(values) == 4 or len(values) % 2 or has_keypoints:
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return min(xs), min(ys), max(xs), max(ys)


def _agreed(lists: Iterable[_NameList]) -> tuple[str, ...]:
    """A list that has only grown since it was copied gives the same names to the same numbers."""
    (first, longest), *rest = sorted(lists, key=lambda one: -len(one[1])) or [(Path(), ())]
    for file, names in rest:
        if any(plain_name(a) != plain_name(b) for a, b in zip(names, longest, strict=False)):
            raise _ambiguous("the class names", first, file)
    return longest


def _name_lists(folder: Path, labels: Path) -> list[_NameList]:
    """From beside the labels, up to the folder that holds the whole set."""
    top, places = folder.absolute(), [labels.absolute(), *labels.absolute().parents]
    shared = next(place for place in (top, *top.parents) if place in places)
    last = shared.parent if split_of(shared.name) else shared
    lists = []
    for place in places[: places.index(last) + 1]:
        for name, path in _entries(place).items():
            if _NAME_FILES.fullmatch(name):
                with suppress(DsgenError):  # any other YAML file
                    lists.append((path, read_labels(path, "side file").readings[0][0]))
    return lists


def _read_coco(found: Collection) -> dict[Path, Path]:
    """Gives each picture's annotation file."""
    origins: dict[Path, Path] = {}
    by_name: dict[str, list[Path]] = {}
    for path in found.pictures:
        by_name.setdefault(_folded(path.name), []).append(path)
    home = found.folder.absolute()
    top = home.parent.parent if home.parent.name.casefold() in _PICTURE_FOLDERS else home.parent
    beside = [*_entries(top).values(), *_entries(top / "annotations").values()]
    is_whole = home.name.casefold() in _PICTURE_FOLDERS
    files = [*files_under(found.folder), *(p for p in beside if is_whole or home.name in p.stem)]
    files = [path for path in files if path.suffix.lower() == ".json" and path.is_file()]
    if any("instances" in path.name for path in files):
        files = [path for path in files if not path.name.startswith(_OTHER_TASKS)]
    for file in files:
        try:
            if file.stat().st_size > MAX_JSON_BYTES:
                raise ValueError(f"it is larger than {MAX_JSON_BYTES >> 20} MiB")
            document = json.loads(file.read_bytes())
            if isinstance(document, dict) and _COCO_KEYS.issubset(document):
                for path, marks in _coco_marks(found, document, file, by_name):
                    if path not in origins:
                        found.marks[path], origins[path] = marks, file
                    elif not marks.agrees_with(found.marks[path]):
                        raise _ambiguous(f"the labels of {path.name}", origins[path], file)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OSError) as error:
            found.skip(file, f"not usable as COCO JSON: {error!r}")
    if found.marks and len(found.marks) < len(found.pictures):
        found.notes.append(f"only {len(found.marks)} of {len(found.pictures)} pictures have labels")
    return origins


def _coco_marks(
    found: Collection, document: Any, file: Path, by_name: Mapping[str, list[Path]]
) -> Iterator[tuple[Path, Marks]]:
    names = {int(category["id"]): str(category["name"]) for category in document["categories"]}
    annotations: dict[str, list[Any]] = {}
    for annotation in document["annotations"]:
        annotations.setdefault(str(annotation["image_id"]), []).append(annotation)
    for image in document["images"]:
        path = _picture_named(str(image["file_name"]), file, by_name)
        if path is None:
            continue
        try:
            marks = tuple(_coco_mark(each, names) for each in annotations.get(str(image["id"]), ()))
            size = float(image.get("width") or 0), float(image.get("height") or 0)
        except (ValueError, TypeError, KeyError):
            found.skip(path, f"its label in {file.name} lacks a usable `bbox` or `category_id`")
        else:
            yield path, Marks(marks, size if min(size) > 0 else None)
    found.classes = {name: number for number, name in names.items()} | found.classes


def _coco_mark(annotation: Any, names: Mapping[int, str]) -> Mark:
    x, y, width, height = map(float, annotation["bbox"])
    if not math.isfinite(x + y + width + height) or min(width, height) < 0:
        raise ValueError(annotation)
    name = names[int(annotation["category_id"])]
    return Mark(name, (x, y, x + width, y + height), annotation.get("iscrowd") in (1, "1"))


def _picture_named(written: str, file: Path, by_name: Mapping[str, list[Path]]) -> Path | None:
    """Among pictures of one name, the one whose folders agree best with the label's."""
    parts = PureWindowsPath(written).parts

    def likeness(path: Path) -> tuple[int, bool, bool]:
        same = sum(a == b for a, b in zip(path.parts[::-1], parts[::-1], strict=False))
        return same, path.parent.name in file.stem, file.parent in path.parents

    same_name = by_name.get(_folded(parts[-1]), []) if parts else []
    best = sorted(same_name, key=likeness, reverse=True)
    is_clear = len(best) == 1 or (best and likeness(best[0]) > likeness(best[1]))
    return best[0] if is_clear else None
