"""Results against labels: top-1, or COCO's mean average precision."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dsgen.emulation.boxes import outline
from dsgen.emulation.frame import Rectangle
from dsgen.emulation.report import PreviewObject
from dsgen.errors import DsgenError
from dsgen.evaluation.collection import Mark, Marks
from dsgen.evaluation.truth import Metric, Truth
from dsgen.graph.builder import Array

_ANY_AREA = [0, 1e10]
_MOST_OBJECTS = 300
_ANOTHER_CLASS = 1 << 40


@dataclass(frozen=True)
class ClassAccuracy:
    class_id: int
    label: str | None
    count: int
    """Its labelled objects or pictures."""
    value: float
    map50_95: float | None = None


@dataclass(frozen=True)
class Accuracy:
    metric: Metric
    value: float
    map50_95: float | None
    classes: tuple[ClassAccuracy, ...]
    merits: Array
    """For each picture, from 0 to 1. Confidence counts, so it tells more than right or wrong."""
    results: Array
    """A row for each result: its confidence, and whether it is right."""

    def __str__(self) -> str:
        return f"{'top-1' if self.metric == 'top1' else 'mAP50'} {self.value:.3f}"

    def f1(self, threshold: float) -> float:
        kept = self.results[self.results[:, 0] >= threshold, 1]
        return float(2 * kept.sum() / (len(kept) + sum(each.count for each in self.classes)))


class EvalSample(NamedTuple):
    """What is kept of one picture. Rows are class, confidence or crowd, x, y, width, height."""

    path: Path
    wanted: Array
    found: Array
    size: tuple[int, int]


def in_pixels(marks: Marks, size: tuple[int, int]) -> Iterator[Mark]:
    across, down = np.divide(size, marks.unit or size).tolist()
    if marks.unit != (1, 1) and not math.isclose(across, down, rel_tol=0.05):
        shapes = (f"{width:g}x{height:g}" for width, height in (marks.unit or size, size))
        raise DsgenError("its label is for {} pixels, and upright it has {}".format(*shapes))
    for mark in marks.objects:
        x1, y1, x2, y2 = mark.box
        yield Mark(mark.name, (x1 * across, y1 * down, x2 * across, y2 * down), mark.is_crowd)


def seen(
    truth: Truth, path: Path, size: tuple[int, int], objects: Sequence[PreviewObject]
) -> EvalSample:
    label, ids = truth.labels[path], truth.class_ids
    if isinstance(label, str):
        # A folder's class belongs to one of the model's outputs, and the others say nothing of it.
        own = ids[label]
        name = next(iter(truth.names[own:]), None)
        heads = [n for n, head in enumerate(truth.heads) if name in head] or [0]
        answers = (each for each in objects if (each.attribute or 0) in heads)
        wanted, found = [(own, 0.0, 0.0, 0.0, 0.0, 0.0)], []
        if best := max(answers, key=lambda each: each.confidence, default=None):
            is_right = best.label == name or (not best.attribute and best.class_id == own)
            found.append((own if is_right else _ANOTHER_CLASS, best.confidence, *best.box))
    else:
        marks = (mark for mark in in_pixels(label, size) if mark.name in ids)
        wanted = [(ids[mark.name], mark.is_crowd, *_sized(mark.box)) for mark in marks]
        found = [(o.class_id, o.confidence, *_sized(_upright(o))) for o in objects]
    labelled, given = (np.array(rows, np.float64).reshape(-1, 6) for rows in (wanted, found))
    return EvalSample(path, labelled, given, size)


def _upright(found: PreviewObject) -> Rectangle:
    """The box around a turned one."""
    xs, ys = zip(*outline(found.box, found.angle), strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _sized(box: Rectangle) -> Rectangle:
    return box[0], box[1], box[2] - box[0], box[3] - box[1]


def accuracy(truth: Truth, pictures: Sequence[EvalSample]) -> Accuracy:
    return (_top_1 if truth.metric == "top1" else _average_precision)(truth.names, pictures)


def _top_1(names: Sequence[str], pictures: Sequence[EvalSample]) -> Accuracy:
    wanted = np.array([each.wanted[0, 0] for each in pictures], int)
    given, sure = np.array(
        [each.found[0, :2] if len(each.found) else (-1, 0) for each in pictures]
    ).T
    right = given == wanted
    classes = tuple(
        ClassAccuracy(
            n, _name(names, n), int((wanted == n).sum()), float(right[wanted == n].mean())
        )
        for n in np.unique(wanted).tolist()
    )
    results = np.stack([sure, right], axis=1)[given >= 0]
    merits = right * (1 + 2 * sure.clip(0, 1)) / 3
    return Accuracy("top1", float(right.mean()), None, classes, merits, results)


def _average_precision(names: Sequence[str], pictures: Sequence[EvalSample]) -> Accuracy:
    def stacked(tables: Iterator[Array]) -> Array:
        return np.vstack([np.insert(rows, 6, n, axis=1) for n, rows in enumerate(tables)])

    wanted = stacked(each.wanted for each in pictures)
    found = stacked(each.found for each in pictures)
    single = wanted[wanted[:, 1] == 0]
    gains, results, classes = np.zeros(len(pictures)), [np.zeros((0, 2))], []
    labelled = np.bincount(single[:, 6].astype(int), minlength=len(pictures))
    stakes = labelled.astype(float)
    # Class by class, since pycocotools keeps a record for each pair of a picture and a class.
    for n, count in zip(*np.unique(single[:, 0].astype(int), return_counts=True), strict=True):
        scored = _coco(wanted[wanted[:, 0] == n], found[found[:, 0] == n])
        by_overlap = scored.eval["precision"].reshape(len(scored.params.iouThrs), -1).mean(axis=1)
        loose, strict = float(by_overlap[0]), float(by_overlap.mean())
        classes.append(ClassAccuracy(int(n), _name(names, n), int(count), loose, strict))
        for each in scored.evalImgs:
            counts = ~np.array(each["dtIgnore"][0], bool)
            sure, right = np.array(each["dtScores"])[counts], each["dtMatches"][:, counts] > 0
            results.append(np.stack([sure, right[0]], axis=1))
            sure = sure.clip(0, 1)
            gains[each["image_id"]] += (np.sqrt(sure) * right.mean(axis=0)).sum()
            stakes[each["image_id"]] += (sure[~right[0]] ** 2).sum()
    if not classes:
        raise DsgenError("the usable pictures have no labelled object", "check the labels")
    has_none = labelled == 0
    merits = (gains + has_none) / (stakes + has_none)
    loose, strict = np.mean([(each.value, each.map50_95 or 0) for each in classes], axis=0).tolist()
    return Accuracy("map50", loose, strict, tuple(classes), merits, np.vstack(results))


def _coco(wanted: Array, found: Array) -> Any:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    images = [{"id": int(n)} for n in np.union1d(wanted[:, 6], found[:, 6])]

    def indexed(rows: Array, second: str) -> Any:
        annotations = [
            {"id": n, "image_id": int(row[6]), "category_id": 1, "bbox": row[2:6], "iscrowd": 0}
            | {"area": abs(row[4] * row[5]), second: row[1]}
            for n, row in enumerate(rows.tolist(), 1)
        ]
        index = COCO()
        index.dataset = {"images": images, "categories": [{"id": 1}], "annotations": annotations}
        index.createIndex()
        return index

    with redirect_stdout(io.StringIO()):
        scored = COCOeval(indexed(wanted, "iscrowd"), indexed(found, "score"), "bbox")
        scored.params.areaRng, scored.params.maxDets = [_ANY_AREA], [_MOST_OBJECTS]
        scored.evaluate()
        scored.accumulate()
    return scored


def _name(names: Sequence[str], class_id: int) -> str | None:
    return (names[class_id] or None) if class_id < len(names) else None
