"""A collection's labels in the classes of one model."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from dsgen.deepstream.vocabulary import NetworkType
from dsgen.emulation.pictures import files_under
from dsgen.errors import DsgenError, a_few
from dsgen.evaluation.collection import (
    PICTURE_FOLDERS,
    Collection,
    Marks,
    ambiguous,
    plain_name,
    split_of,
)

T = TypeVar("T")
Metric = Literal["top1", "map50"]
METRICS: Mapping[NetworkType, Metric] = {
    NetworkType.CLASSIFIER: "top1",
    NetworkType.DETECTOR: "map50",
    NetworkType.INSTANCE_SEGMENTATION: "map50",
}
_READ: Mapping[Metric, str] = {
    "top1": "a folder for each class, Roboflow's _classes.csv, or the tags of CVAT or LabelMe",
    "map50": "boxes as YOLO, KITTI, COCO, Pascal VOC, CVAT, LabelMe or Open Images has them",
}
_MAY_HOLD_LABELS = re.compile(
    r"(?i)(?!readme|licen).*\.(jsonl?|xml|[ct]sv|txt|tfrecords?|mat|parquet)"
)


@dataclass(frozen=True)
class Truth:
    metric: Metric
    labels: Mapping[Path, Marks | str]
    """A detector's boxes, or the name of a classifier's folder."""
    class_ids: Mapping[str, int]
    """The model's class for each name in the labels that it knows."""
    names: Sequence[str]
    notes: tuple[str, ...]
    heads: Sequence[Sequence[str]] = ()
    """The names of each output of a classifier."""


def truth_for(
    found: Collection, metric: Metric, names: Sequence[str], dropped: Container[int] = ()
) -> Truth:
    """`names` are the model's, and `dropped` the classes that it does not report."""
    known = _Names(names)
    labels: Mapping[Path, Marks | str]
    if metric == "top1":
        labels, theirs = _class_folders(found, known)
        used, has_names = set(theirs), True
    else:
        labels, theirs, has_names = found.marks, found.classes, found.has_names
        used = {mark.name for marks in found.marks.values() for mark in marks.objects}
    if not used:
        cause = "; ".join(["the pictures have no labels for this model", *_clues(found)])
        raise DsgenError(cause, f"give {_READ[metric]}", found.folder)
    ids = {name: n for name in theirs if has_names and (n := known.find(name)) is not None}
    notes = []
    if not ids and not (known.are_real and _has_words(theirs) and max(len(names), len(used)) > 1):
        # Roboflow lists a category that no object has.
        has_extra = len(theirs) > len(used) == len(names)
        ids = _by_number({name: theirs[name] for name in used} if has_extra else theirs, len(names))
        own = dict(enumerate(names))
        pairs = _some(f"{name} is {own.get(n) or f'class {n}'}" for name, n in ids.items())
        notes.append(f"classes are matched by their order, since the names do not tell: {pairs}")
    if used.isdisjoint(ids):
        raise DsgenError(
            f"no class of the labels ({_some(used)}) is one of the model's ({_some(names)})",
            "use the same names on both sides",
            found.folder,
        )
    if strangers := used - set(ids):
        notes.append(f"left out, since the model has no such class: {_some(strangers)}")
    ids = {name: number for name, number in ids.items() if number not in dropped}
    if used.isdisjoint(ids):
        raise DsgenError("the labels have none of the kept classes", "label those", found.folder)
    labels = {p: own for p, own in labels.items() if isinstance(own, Marks) or own in ids}
    return Truth(metric, labels, ids, names, tuple(notes))


def _clues(found: Collection) -> list[str]:
    """What was skipped, else the files that may hold the labels."""
    files = (os.path.relpath(path, found.folder) for path in files_under(found.folder))
    names = _some(filter(_MAY_HOLD_LABELS.fullmatch, files))
    return found.notes[:3] or [f"none were understood in {names}"] * bool(names)


def spread(items: Sequence[T], count: int) -> list[T]:
    """At even steps, so that each class folder and each part of a recording has its share."""
    count = min(count, len(items))
    return [items[n * len(items) // count] for n in range(count)]


class _Names:
    def __init__(self, names: Sequence[str]) -> None:
        self.are_real = any(not re.fullmatch(r"(class_|LABEL_)[0-9]+|", name) for name in names)
        self._ids: dict[str, int] = {}
        for forms in (lambda name: [name], lambda name: [plain_name(name)], _short_forms):
            for number, name in enumerate(names):
                self._ids |= {form: number for form in forms(name) if form not in self._ids}

    def find(self, name: str) -> int | None:
        forms = (name, plain_name(name), plain_name(re.sub(r"^n?[0-9]+[\W_]+", "", name)))
        return next((self._ids[form] for form in forms if form and form in self._ids), None)


def _short_forms(name: str) -> Iterator[str]:
    """ImageNet's lists say `n01440764 tench, Tinca tinca`."""
    return map(plain_name, re.split(r",|(?<=n[0-9]{8})\s", name))


def _has_words(names: Iterable[str]) -> bool:
    return not all(name.isdecimal() for name in names)


def _class_folders(
    found: Collection, known: _Names
) -> tuple[dict[Path, str], dict[str, int | None]]:
    parts = {path: path.relative_to(found.folder).parts[:-1] for path in found.pictures}
    for path, own in parts.items():  # `train` and `images` are no classes, unless the model's
        usual = {n for n in own if split_of(n) or n.casefold() in PICTURE_FOLDERS}
        parts[path] = tuple(n for n in own if n not in usual or known.find(n) is not None)
    parts = {path: own for path, own in parts.items() if own}
    named = {n for n in {n for own in parts.values() for n in own} if known.find(n) is not None}
    if not named:
        named = {name for own in parts.values() for name in own if re.fullmatch("[0-9]{1,9}", name)}
    labels = {p: next((n for n in own[::-1] if n in named), own[-1]) for p, own in parts.items()}
    if any(known.find(name) is not None for name in named):
        for path, (tags, file) in found.tags.items():
            theirs = {*map(known.find, tags)} - {None}
            if theirs and known.find(labels.get(path, "")) not in (None, *theirs):
                raise ambiguous(f"the classes of {path.name}", path.parent, file)
    elif found.tags:
        labels = {path: _only(tags, path, file) for path, (tags, file) in found.tags.items()}
    names = dict.fromkeys(labels.values())
    return labels, {name: int(name) if name.isdecimal() else None for name in names}


def _only(tags: Sequence[str], picture: Path, file: Path) -> str:
    if len(tags) > 1:
        cause = f"{picture.name} has several classes ({_some(tags)}), and top-1 needs one"
        raise DsgenError(cause, "multi-label sets are not measured", file)
    return tags[0]


def _by_number(theirs: Mapping[str, int | None], count: int) -> dict[str, int]:
    """Where all classes are there, their order counts: ids may start at 1, or have gaps."""
    if len(theirs) == count or (not count and None in theirs.values()):
        in_order = sorted(theirs, key=lambda name: (theirs[name] or 0, name))
        return {name: number for number, name in enumerate(in_order)}
    return {k: n for k, n in theirs.items() if n is not None and (n < count or not count)}


def _some(names: Iterable[str]) -> str:
    return a_few(sorted(names), 5)
