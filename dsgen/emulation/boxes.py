"""A parser's boxes, and the ways in which nvinfer thins them out."""

import cmath
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from dsgen.graph.builder import Array

_PIXELS_A_HIT = 60  # nvinfer's DBSCAN drops a large cluster of few boxes


@dataclass(frozen=True)
class Detections:
    """Every field has one row for each box."""

    corners: Array
    """x1, y1, x2, y2."""
    scores: Array
    classes: Array
    angles: Array | None = None
    """In radians, about the box's centre."""
    masks: Array | None = None
    """Each is stretched over its box."""
    keypoints: Array | None = None
    """x, y and confidence of each point."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: Array | np.bool_ | slice) -> "Detections":
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: rows[chosen] for k, rows in columns.items() if rows is not None})

    @property
    def sizes(self) -> Array:
        return np.asarray(self.corners[:, 2:] - self.corners[:, :2])

    @property
    def are_finite(self) -> Array:
        columns = [self.corners, self.scores, *([] if self.angles is None else [self.angles])]
        return np.asarray(np.isfinite(np.column_stack(columns)).all(axis=1))

    def best_first(self) -> "Detections":
        return self[np.argsort(-self.scores, kind="stable")]


Overlap = Callable[[Detections, Detections], Array]


def outline(box: Sequence[float], degrees: float | None) -> list[tuple[float, float]]:
    """Once around a box that is turned clockwise about its centre."""
    left, top, right, bottom = box
    centre = complex(left + right, top + bottom) / 2
    turn = cmath.rect(1, math.radians(degrees or 0))
    corners = (left, top), (right, top), (right, bottom), (left, bottom), (left, top)
    turned = (centre + (complex(*corner) - centre) * turn for corner in corners)
    return [(point.real, point.imag) for point in turned]


def overlaps(box: Array, others: Array) -> Array:
    """Intersection over union."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = sides.clip(0).prod(axis=1)
    union = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1) - shared
    return np.asarray(shared / np.where(union == 0, 1, union))


def overlap_of(one: Sequence[float], other: Sequence[float]) -> float:
    return float(overlaps(np.array(one), np.array([other]))[0])


def upright_overlap(one: Detections, others: Detections) -> Array:
    return overlaps(one.corners[0], others.corners)


def suppressed(boxes: Detections, iou: float, overlap: Overlap = upright_overlap) -> Detections:
    """Greedy NMS within each class."""
    boxes = boxes.best_first()
    shapes = Detections(boxes.corners, boxes.scores, boxes.classes, boxes.angles)
    kept, rest = [], np.arange(len(boxes))
    while len(rest):
        kept.append(rest[0])
        best, rest = shapes[rest[:1]], rest[1:]
        rest = rest[(overlap(best, shapes[rest]) <= iou) | (boxes.classes[rest] != best.classes)]
    return boxes[np.array(kept, int)]


def dense_groups(boxes: Detections, eps: float, min_boxes: int, min_score: float) -> list[Array]:
    """DBSCAN with a distance of 1 - IoU: the rows of each cluster, the best one first."""
    free = np.ones(len(boxes), bool)
    groups = []
    for seed in range(len(boxes)):
        members, pending = [], [seed] if free[seed] else []
        while pending:
            near = 1 - overlaps(boxes.corners[pending.pop()], boxes.corners) <= eps
            if near.sum() >= min_boxes:
                reached = np.flatnonzero(near & free).tolist()
                free[reached] = False
                members += reached
                pending += reached
        if members and _is_well_supported(boxes[np.array(members)], min_score):
            groups.append(np.array(sorted(members, key=lambda row: -boxes.scores[row])))
    return groups


def _is_well_supported(cluster: Detections, min_score: float) -> bool:
    side = np.sqrt(cluster.sizes.mean(axis=0).prod())
    return bool(cluster.scores.sum() >= min_score and side <= _PIXELS_A_HIT * len(cluster))


def merged(boxes: Detections, groups: list[Array]) -> Detections:
    """Each group's best box, moved to the mean of the group."""
    best = boxes[np.array([group[0] for group in groups], int)]
    weights = np.maximum(boxes.scores, 1e-9)
    means = [np.average(boxes.corners[group], axis=0, weights=weights[group]) for group in groups]
    return replace(best, corners=np.reshape(means, (-1, 4)))
