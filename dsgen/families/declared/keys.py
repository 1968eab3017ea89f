"""The keys that describe a head, and their values."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_type_hints

from dsgen.decoding.meanings import FINISHED, Activation, Background, BoxCoding, PointCoding
from dsgen.errors import DsgenError, near_match
from dsgen.options import MAX_SIDE, fraction, names, one_of, positives, whole_number, yes_or_no

_MOST_OUTPUTS = 6
_COUNT = whole_number(1, 100_000)
_WIDTHS = {"box": 4, "centre": 2, "size": 2, "objectness": 1, "class": 1}
VALUES_EACH = {"landmarks": 2, "keypoints": 3}
"""The number after these words counts points."""
_COLUMNS = (*_WIDTHS, *VALUES_EACH, "scores", "skip")
_SPELLINGS = {"boxes": "box", "center": "centre", "score": "scores", "classes": "scores"}


class Part(NamedTuple):
    name: str
    width: int | None
    """None for as many values as the output has left."""


class Anchor(NamedTuple):
    width: float
    height: float
    density: int = 1
    """It stands this many times along each side of a cell."""


_YOLOV5 = {"order": "anchors", "landmarks": "yolov5"}
_USUAL: Mapping[str, Mapping[str, Any]] = {
    **{coding: {"landmarks": "pixels"} for coding in FINISHED},
    "priors": {"shift": 0.5, "variances": (0.1, 0.2)},
    "yolov4": {"order": "anchors"},
    "yolov5": _YOLOV5,
    "yolov5-activated": _YOLOV5,
    "sizes": {"shift": 0.5},
    "centerface": {"shift": 0.5, "landmarks": "box"},
    "blazeface": {"shift": 0.5, "variances": (1.0, 1.0)},
}
_ANCHORED = ("priors", "yolov4", "yolov5", "yolov5-activated")


def _columns(text: str) -> tuple[tuple[Part, ...], ...]:
    if stray := re.search(r"(^|[|,;])\s*[0-9]\S*|[0-9][\s.]+[0-9]+", text):
        raise ValueError(f"{stray[0].strip('|,; ')!r} is no whole count after a word")
    groups = tuple(
        tuple(_part(*found) for found in re.findall(r"([^\s,;:=0-9]+)[\s:=]*([0-9]*)", group))
        for group in text.split("|")
    )
    if not all(groups) or len(groups) > _MOST_OUTPUTS:
        raise ValueError(f"list the columns of 1 to {_MOST_OUTPUTS} outputs, parted by `|`")
    return groups


def _part(word: str, count: str) -> Part:
    name = one_of(*_COLUMNS)(_SPELLINGS.get(word.lower(), word))
    width = _COUNT(count) * VALUES_EACH.get(name, 1) if count else _WIDTHS.get(name)
    if name != "box" and width != _WIDTHS.get(name, width):
        raise ValueError(f"{name} has {_WIDTHS[name]} values, not {width}")
    return Part(name, width)


def _anchors(text: str) -> tuple[tuple[Anchor, ...], ...]:
    def anchor(item: str) -> Anchor:
        size, _, density = item.partition("*")
        sides = positives(size.replace("x", " "))
        if len(sides) > 2:
            raise ValueError(f"{item!r} is not a size such as 16 or 10x13")
        return Anchor(sides[0], sides[-1], whole_number(1, 8)(density or "1"))

    levels = re.sub(r"\s*([x*])\s*", r"\1", text.lower()).split("|")
    return tuple(tuple(map(anchor, re.split(r"[,;\s]+", level.strip(" ,;")))) for level in levels)


def _counts(high: int) -> Callable[[str], tuple[int, ...]]:
    parse = whole_number(1, high)
    return lambda text: tuple(map(parse, re.split(r"[,;|\s]+", text.strip(" ,;[]"))))


def _choice(literal: object) -> Callable[[str], str]:
    return one_of(*get_args(literal))


@dataclass(frozen=True, kw_only=True)
class Head:
    """Each field is a key, with the function that reads its text."""

    columns: Annotated[tuple[tuple[Part, ...], ...], _columns]
    """For each output, or for each output of one stride."""
    coding: Annotated[BoxCoding, _choice(BoxCoding)]
    outputs: Annotated[tuple[str, ...], lambda text: names(text.replace("|", ","))] = ()
    strides: Annotated[tuple[int, ...], _counts(MAX_SIDE)] = ()
    anchors: Annotated[tuple[tuple[Anchor, ...], ...], _anchors] = ()
    rows_per_cell: Annotated[tuple[int, ...], _counts(64)] = (1,)
    order: Annotated[Literal["cells", "anchors"], one_of("cells", "anchors")] = "cells"
    shift: Annotated[float, fraction] = 0.0
    spread: Annotated[bool, yes_or_no] = False
    variances: Annotated[tuple[float, ...], positives] = ()
    normalised: Annotated[bool, yes_or_no] = False
    activation: Annotated[Activation, _choice(Activation)] = "none"
    objectness_activation: Annotated[Activation | None, one_of("none", "sigmoid")] = None
    objectness_weight: Annotated[float | None, fraction] = None
    background: Annotated[Background | None, _choice(Background)] = None
    landmarks: Annotated[PointCoding, _choice(PointCoding)] = "offsets"
    nms: Annotated[bool, yes_or_no] = True

    def count(self, *words: str) -> int:
        return sum(part.name in words for parts in self.columns for part in parts)


KEYS = {key: get_args(hint)[1] for key, hint in get_type_hints(Head, include_extras=True).items()}
_OTHER_NAMES = {"priors": "anchors", "normalized": "normalised"}


def read_head(texts: Mapping[str, str]) -> Head:
    values: dict[str, Any] = {}
    for typed, text in texts.items():
        key = re.sub(r"[-\s]", "_", typed.strip().lower())
        if (key := _OTHER_NAMES.get(key, key)) not in KEYS:
            near = near_match(key, KEYS)
            raise refusal(f"has no key {typed!r}" + (f"; did you mean {near}?" if near else ""))
        try:
            values[key] = KEYS[key](text)
        except ValueError as error:
            raise refusal(f"has a wrong `{key}`: {error}") from None
    if missing := [key for key in ("columns", "coding") if key not in values]:
        raise refusal(f"needs `{missing[0]}`")
    head = Head(**{**_USUAL.get(values["coding"], {}), **values})
    if fault := _fault(head):
        raise refusal(fault)
    return head


def refusal(cause: str) -> DsgenError:
    return DsgenError(f"the [[[decoder]]] {cause}", "docs/families.md explains each of its keys")


def _fault(head: Head) -> str | None:
    boxes, levels = head.count("box", "centre"), len(head.strides)
    box_widths = {part.width for parts in head.columns for part in parts if part.name == "box"}
    are_bins = all(width and width > 4 and width % 4 == 0 for width in box_widths)
    repeats = (head.count(*words) for words in (["objectness"], ["class"], VALUES_EACH))
    usual = {"sizes": 2, "radius": 1}.get(head.coding, 4)
    faults = {
        "needs a `box` among its columns, or a `centre` and a `size`": (
            not boxes or head.count("centre") != head.count("size")
        ),
        "needs `scores` among its columns": not head.count("scores"),
        "names a column more often than `box`": any(
            count not in (0, 1, boxes) for count in (*repeats, head.count("scores"))
        ),
        f"needs `box {usual}`, or for the coding `bins` four times the bins, such as `box 64`": (
            not (are_bins and box_widths) if head.coding == "bins" else box_widths - {usual}
        ),
        f"needs `strides` for the coding {head.coding}": head.coding not in FINISHED and not levels,
        f"needs `anchors` for the coding {head.coding}": (
            head.coding in _ANCHORED and not head.anchors
        ),
        "needs a list of anchors for each stride, parted by `|`": (
            head.anchors and len(head.anchors) != levels
        ),
        "needs a name in `outputs` for each part of `columns`, or for each part and stride": (
            len(head.outputs) not in (0, len(head.columns), len(head.columns) * levels)
        ),
        "needs one anchor for each `box` of a row": (
            boxes > 1 and any(len(anchors) != boxes for anchors in head.anchors)
        ),
        "needs one `rows_per_cell`, or one for each stride": (
            len(head.rows_per_cell) not in (1, levels)
        ),
        "needs two `variances`, of the centre and of the size": len(head.variances) not in (0, 2),
        "needs `strides` for landmarks that are measured from a cell": (
            head.landmarks not in ("pixels", "fractions", "box") and not levels
        ),
        "takes `normalised` only with finished boxes": head.normalised
        and head.coding not in FINISHED,
    }
    return next((fault for fault, holds in faults.items() if holds), None)
