"""Which labels belong to which picture, and the boxes of YOLO's and KITTI's text files."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, filterfalse
from pathlib import Path, PureWindowsPath

from dsgen.emulation.frame import Rectangle
from dsgen.emulation.pictures import files_under, find_pictures
from dsgen.errors import DsgenError, concerning
from dsgen.evaluation.annotations import FAULTS, FAULTS_OF_A_FILE, annotations_in
from dsgen.evaluation.collection import (
    PICTURE_FOLDERS,
    Collection,
    Mark,
    Marks,
    ambiguous,
    plain_name,
    split_of,
)
from dsgen.evaluation.data_yaml import validation_pictures
from dsgen.plan.model import PICTURE_NAME
from dsgen.sidecars.label_files import read_labels, read_text

_SUFFIXES = (".json", ".xml", ".csv")
_NAME_FILES = re.compile(
    r".*\.(names|ya?ml|labels)|(classes|labels|obj|names)([ -]+copy.*| ?\([0-9]+\))?\.txt"
)
_OTHER_TASKS = ("person_keypoints_", "stuff_", "panoptic_", "image_info_")
"""COCO's own folder has these beside `instances_`. They leave most objects out."""
_ORIENTED, _KITTI = 8, (14, 15)
_LABEL_FOLDERS = ("labels", "Labels", "label_2", "annotations", "Annotations")

_Row = tuple[str, list[float]]
_NameList = tuple[Path, tuple[str, ...]]


def read_collection(path: Path) -> Collection:
    """Of a folder, or of Ultralytics' data.yaml. Class folders need no reading."""
    is_yaml = path.suffix.lower() in (".yaml", ".yml") and not path.is_dir()
    pictures = validation_pictures(path) if is_yaml else find_pictures(path)
    folder = Path(os.path.commonpath([p.parent for p in pictures])) if is_yaml else path
    # A bundle may lie among the pictures.
    found = Collection(folder, [path for path in pictures if path.name != PICTURE_NAME] or pictures)
    with concerning(folder):
        origins = {} if is_yaml else _read_annotations(found)
        other = Collection(folder, found.pictures) if origins else found
        for picture, file in _read_yolo(other, [_name_list(path)] if is_yaml else []).items():
            own, theirs = found.marks.get(picture), other.marks.get(picture)
            if (
                picture in origins
                and own
                and theirs
                and not own.agrees_with(theirs, other.has_names)
            ):
                raise ambiguous(f"the labels of {picture.name}", origins[picture], file)
    return found


def _read_yolo(found: Collection, given: list[_NameList]) -> dict[Path, Path]:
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
                raise ambiguous(f"the labels of {picture.name}", files[picture], file)
    if not any(rows.values()):
        return {}
    # Exports that lie side by side each number their classes in their own way.
    lists = {
        folder: given or _name_lists(found.folder, folder)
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
        if parts[depth].casefold() in PICTURE_FOLDERS:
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
            raise ambiguous("the class names", first, file)
    return longest


def _name_list(path: Path) -> _NameList:
    return path, read_labels(path, "side file").readings[0][0]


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
                    lists.append(_name_list(path))
    return lists


def _annotation_files(found: Collection) -> list[Path]:
    home = found.folder.absolute()
    top = home.parent.parent if home.parent.name.casefold() in PICTURE_FOLDERS else home.parent
    is_whole = home.name.casefold() in PICTURE_FOLDERS
    beside = [*_entries(top).values(), *_entries(top / "annotations").values()]
    files = [*files_under(found.folder), *(p for p in beside if is_whole or home.name in p.stem)]
    for picture in {path.parent: path for path in found.pictures}.values():
        files += (
            p for own in _label_folders(picture, found.folder) for p in _entries(own).values()
        )
    files = [p for p in {p.absolute(): p for p in files}.values() if p.suffix.lower() in _SUFFIXES]
    if any("instances" in path.name for path in files):
        files = [path for path in files if not path.name.startswith(_OTHER_TASKS)]
    return [path for path in files if path.is_file()]


def _read_annotations(found: Collection) -> dict[Path, Path]:
    """Gives the annotation file of each picture that has boxes."""
    origins: dict[Path, Path] = {}
    by_name: dict[str, list[Path]] = {}
    for path in found.pictures:
        for name in (path.name, path.stem):
            by_name.setdefault(_folded(name), []).append(path)
    for file in _annotation_files(found):
        try:
            pictures = list(annotations_in(file, found.classes))
        except FAULTS_OF_A_FILE as error:
            found.skip(file, f"it lacks {error}" if isinstance(error, KeyError) else str(error))
            continue
        for written, sides, objects, tags in pictures:
            if not (picture := _picture_named(str(written), file, by_name)):
                continue
            try:
                size = float(sides[0] or 0), float(sides[1] or 0)
                marks = Marks(tuple(objects), size if min(size) > 0 else None)
            except FAULTS as error:
                found.skip(picture, f"its label in {file.name} has no usable box: {error}")
                continue
            if tags and set(found.tags.setdefault(picture, (tags, file))[0]) != set(tags):
                raise ambiguous(f"the classes of {picture.name}", found.tags[picture][1], file)
            if marks.objects or not tags:
                first = origins.setdefault(picture, file)
                if not marks.agrees_with(found.marks.setdefault(picture, marks)):
                    raise ambiguous(f"the labels of {picture.name}", first, file)
                found.classes |= {
                    m.name: None for m in marks.objects if m.name not in found.classes
                }
    if 0 < (count := len({*found.marks, *found.tags})) < len(found.pictures):
        found.notes.append(f"only {count} of {len(found.pictures)} pictures have labels")
    return origins


def _picture_named(written: str, file: Path, by_name: Mapping[str, list[Path]]) -> Path | None:
    """Among pictures of one name, the one whose folders agree best with the label's."""
    parts, folders = PureWindowsPath(written).parts, file.absolute().parent.parts

    def likeness(path: Path) -> tuple[int, bool, int, bool]:
        same = sum(a == b for a, b in zip(path.parts[::-1], parts[::-1], strict=False))
        shared = len({*folders} & {*path.absolute().parts})
        is_photo = path.parent.name.casefold() in PICTURE_FOLDERS  # and not a mask
        return same, path.parent.name in file.stem, shared, is_photo

    def is_of_another_split(path: Path) -> bool:
        one, other = {*folders}, {*path.absolute().parent.parts}
        own, theirs = ({*map(split_of, names)} - {None} for names in (one - other, other - one))
        return bool(own and theirs) and own.isdisjoint(theirs)

    same_name = by_name.get(_folded(parts[-1]), []) if parts else []
    best = sorted(filterfalse(is_of_another_split, same_name), key=likeness, reverse=True)
    is_clear = len(best) == 1 or (best and likeness(best[0]) > likeness(best[1]))
    return best[0] if is_clear else None
