"""Annotation files: COCO, LabelMe, Pascal VOC, CVAT, Open Images, and Roboflow's CSV files.

globox reads and checks each box. Its readers of whole files are not used: without a word they leave
out crowds, difficult objects, and every shape of CVAT but the upright box.
"""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, fromstring

from globox import BoundingBox, BoxFormat, ParsingError

from dsgen.emulation.boxes import outline
from dsgen.evaluation.collection import Mark, ambiguous

MAX_BYTES = 512 << 20
FAULTS = (ParsingError, AssertionError, ValueError, TypeError, LookupError, AttributeError)
FAULTS_OF_A_FILE = (*FAULTS, SyntaxError, csv.Error, RecursionError, OSError)
_NO_AREA = ("point", "points", "line", "linestrip", "polyline", "tag")
_PICTURE = ("imageid", "filename")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class Annotation(NamedTuple):
    """Of one picture."""

    picture: str
    """Its path, as the file has it. It may lack the suffix."""
    size: tuple[Any, Any]
    objects: Iterable[Mark]
    """Lazy, so that a bad box costs only its picture."""
    tags: tuple[str, ...] = ()
    """The classes of the whole picture."""


def annotations_in(file: Path, classes: dict[str, int | None]) -> Iterator[Annotation]:
    """Nothing for a file of another format. `classes` gains the numbers that the file gives."""
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
    if file.suffix.lower() == ".csv":
        yield from _table(file)
    elif file.suffix.lower() == ".xml":
        yield from _xml(fromstring(file.read_bytes().strip()), file)
    elif isinstance(document := json.loads(file.read_bytes()), dict):
        if document.keys() >= {"images", "annotations", "categories"}:
            yield from _coco(document, classes)
        elif document.keys() >= {"shapes", "imagePath"}:
            size = document.get("imageWidth"), document.get("imageHeight")
            shapes = (s for s in document["shapes"] if s.get("shape_type") not in _NO_AREA)
            tags = tuple(name for name, is_set in (document.get("flags") or {}).items() if is_set)
            yield Annotation(file.stem, size, map(_labelme, shapes), tags)


def _mark(box: BoundingBox, is_crowd: Any = None) -> Mark:
    if not math.isfinite(sum(box.ltrb)):
        raise ValueError("a corner is no number")
    return Mark(box.label.strip(), box.ltrb, is_crowd in (1, "1"))


def _around(label: str, points: Iterable[Iterable[Any]]) -> Mark:
    pairs = [[*map(float, point)] for point in points]
    if math.isnan(sum(chain(*pairs))):  # `min` would pass over it
        raise ValueError("a point is no number")
    return _mark(BoundingBox.from_labelme({"label": label, "points": pairs}))


def _grouped(rows: Iterable[Any], key: Callable[[Any], str]) -> Mapping[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _coco(document: Any, classes: dict[str, int | None]) -> Iterator[Annotation]:
    def mark(found: Any) -> Mark:
        label, sides = names[int(found["category_id"])], tuple(map(float, found["bbox"]))
        box = BoundingBox.create(label=label, coords=sides, box_format=BoxFormat.LTWH)
        return _mark(box, found.get("iscrowd"))

    names = {int(category["id"]): str(category["name"]) for category in document["categories"]}
    classes |= {name: number for number, name in names.items()} | classes
    by_image = _grouped(document["annotations"], lambda found: str(found["image_id"]))
    for image in document["images"]:
        objects = map(mark, by_image.get(str(image["id"]), ()))
        yield Annotation(image["file_name"], (image.get("width"), image.get("height")), objects)


def _labelme(shape: Any) -> Mark:
    points = shape["points"]
    if shape.get("shape_type") == "circle":
        points = [[at + side * math.dist(*points) for at in points[0]] for side in (-1, 1)]
    return _around(shape["label"], points)


def _xml(root: Element, file: Path) -> Iterator[Annotation]:
    if root.tag == "annotation":  # its `filename` is often stale, so the tools go by the file's own
        size = root.findtext("size/width"), root.findtext("size/height")
        objects = (node for node in root.findall("object") if node.findtext("deleted") != "1")
        yield Annotation(file.stem, size, map(_voc, objects))
    elif root.tag == "annotations":
        if root.find("track") is not None:
            raise ValueError("it is CVAT for video; export CVAT for images")
        for image in root.findall("image"):
            size = image.get("width"), image.get("height")
            marks = (_cvat(shape) for shape in image if shape.tag not in _NO_AREA)
            tags = tuple(tag.attrib["label"] for tag in image.findall("tag"))
            yield Annotation(image.attrib["name"], size, marks, tags)


def _voc(node: Element) -> Mark:
    """The first LabelMe, which CVAT exports too, has an outline in the place of the box."""
    if points := [(pt.findtext("x"), pt.findtext("y")) for pt in node.findall("polygon/pt")]:
        return _around(node.findtext("name", ""), points)
    return _mark(BoundingBox.from_xml(node), node.findtext("difficult"))


def _cvat(shape: Element) -> Mark:
    given = shape.attrib
    if shape.tag == "polygon":
        return _around(given["label"], (point.split(",") for point in given["points"].split(";")))
    if shape.tag == "mask":
        x, y, width, height = (float(given[key]) for key in ("left", "top", "width", "height"))
        return _around(given["label"], [(x, y), (x + width, y + height)])
    if shape.tag != "box":
        raise ValueError(f"<{shape.tag}> is not read")
    box = BoundingBox.from_cvat(shape)
    return _around(box.label, outline(box.ltrb, float(given.get("rotation", 0))))


def _rows(file: Path) -> Iterator[list[str]]:
    with file.open(encoding="utf-8-sig", newline="") as lines:
        separator = max(",;\t", key=lines.read(4096).count)
        lines.seek(0)
        rows = ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator))
        yield from filter(any, rows)


def _table(file: Path) -> Iterator[Annotation]:
    def mark(row: Mapping[str, str]) -> Mark:
        label, sides = row.get("class") or row["labelname"], map(row.__getitem__, _CORNERS)
        corners = tuple(float(side.replace(",", ".")) for side in sides)
        box = BoundingBox.create(label=names.get(label, label), coords=corners)
        return _mark(box, row.get("isgroupof"))

    rows = _rows(file)
    # A title, or Excel's `sep=`, may stand above the header.
    header = next((row for row in islice(rows, 10) if {*map(_column, row)} & {*_PICTURE}), [])
    columns = [*map(_column, header)]
    key = next(filter(columns.__contains__, _PICTURE), "")
    records = (dict(zip(columns, row, strict=False)) for row in rows)
    if {*columns} >= {*_CORNERS} and {*columns} & {"class", "labelname"}:
        names = _descriptions(file.parent) if key == "imageid" else {}
        for picture, own in _grouped(records, lambda row: row.get(key, "")).items():
            size = (1, 1) if key == "imageid" else (own[0].get("width"), own[0].get("height"))
            yield Annotation(picture, size, map(mark, own))
    elif key and "_classes" in file.name:
        classes = [name for name in header if _column(name) not in (key, "")]
        for row in records:
            tags = tuple(name for name in classes if float(row[_column(name)].replace(",", ".")))
            yield Annotation(row[key], (0, 0), (), tags)


def _column(name: str) -> str:
    return re.sub(r"[ _]", "", name.casefold())


def _descriptions(folder: Path) -> Mapping[str, str]:
    """Open Images has ids such as /m/01g317 in the place of names. FiftyOne keeps them apart."""
    found: dict[str, tuple[str, Path]] = {}
    for file in sorted(
        chain(
            folder.glob("*class-desc*.csv"),
            folder.glob("classes*.csv"),
            folder.glob("../metadata/class*.csv"),
        )
    ):
        for key, name in (row[:2] for row in _rows(file) if row[1:]):
            if found.setdefault(key, (name, file))[0].casefold() != name.casefold():
                raise ambiguous(f"the names of {key}", found[key][1], file)
    return {key: name for key, (name, _) in found.items()}
