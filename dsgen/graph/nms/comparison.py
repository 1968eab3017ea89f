"""Whether the candidates of a cut graph, after an NMS, are the original's detections."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dsgen.graph.builder import Array
from dsgen.graph.nms import CUT_BOXES, CUT_CLASSES, CUT_SCORES
from dsgen.graph.nms.reading import TOLERANCE, Reading, report_of
from dsgen.graph.original import Tensors

_BEST, _MOST_CANDIDATES = 100, 1000
_CERTAIN = 0.9
"""No threshold is higher, so such a candidate counts even where nothing is reported."""
_SHARE_DROPPED = 0.1
"""Exporters also drop tiny boxes, and clip boxes before or after they compare them."""


@dataclass(frozen=True)
class NmsComparison:
    fault: str | None
    count: int = 0
    background: int | None = None
    """The first or the last class, where the original never reports it."""
    centred: bool = False


def compare(
    reading: Reading, reports: Sequence[Tensors], cuts: Sequence[Tensors], iou: float
) -> NmsComparison:
    """Each pair has the outputs of both graphs for one picture. The first shows detections."""
    count, expected, missed, seen, centred = 0, 0, list[int](), set[int](), None
    for outputs, cut in zip(reports, cuts, strict=True):
        report = report_of(outputs, reading.widths, reading.score_at)
        boxes, scores = report[:, reading.box_at :][:, :4], report[:, reading.score_at]
        ids = report[:, reading.class_at] if reading.class_at is not None else None
        own_boxes = cut[CUT_BOXES].reshape(reading.rows, 4)
        own_scores = cut[CUT_SCORES].reshape(reading.rows, -1)
        numbers = cut.get(CUT_CLASSES, np.arange(reading.classes) + min(reading.first_class, 0))
        own_ids = np.broadcast_to(numbers.reshape(-1, own_scores.shape[1]), own_scores.shape)
        if centred is None:
            centred = bool((boxes[:, 2:] >= boxes[:, :2]).mean() < 0.45)
        floors, extent = {}, (boxes.min(initial=0), boxes.max(initial=0))
        middle = np.median(scores[:_BEST]) if len(scores) else 0
        for n, score in enumerate(scores[:_BEST]):
            rows, columns = np.nonzero(own_scores == np.float32(score))
            gaps = abs(own_boxes[rows].clip(boxes.min(axis=0), boxes.max(axis=0)) - boxes[n])
            same = (gaps <= TOLERANCE * abs(boxes).max()).all(axis=1)
            same &= ids is None or own_ids[rows, columns] == ids[n]
            if not same.any():
                return NmsComparison(f"one with the score {score:.3f} is missing")
            # A list may be cut short for each class, or as a whole.
            floors[own_ids[rows, columns][same][0]] = max(score, middle)
        count, seen = count + len(scores[:_BEST]), seen | {*floors, *([] if ids is None else ids)}
        rows, columns = np.nonzero(own_scores > scores.min(initial=_CERTAIN))
        for n in np.argsort(-own_scores[rows, columns])[:_MOST_CANDIDATES]:
            score, number = own_scores[rows[n], columns[n]], own_ids[rows[n], columns[n]]
            if score > floors.get(number, middle if number in seen else 0):
                better = boxes[scores >= score]
                box = own_boxes[rows[n]].clip(*extent)  # the original may clip after its NMS
                is_kept = score in scores or _overlaps(box, better, centred, iou)
                expected, missed = expected + 1, missed + [number] * (not is_kept)
    ends = (min(reading.first_class, 0), reading.classes - 1) * (CUT_CLASSES not in reading.fields)
    background = next((n for n in ends if n not in seen and missed.count(n) > 2), None)
    wrong = sum(number != background for number in missed)
    if wrong > _SHARE_DROPPED * (expected - len(missed) + wrong):
        return NmsComparison(f"{wrong} that the original does not report")
    return NmsComparison(None, count, background, bool(centred))


def _overlaps(box: Array, others: Array, centred: bool, iou: float) -> bool:
    both = np.vstack([box, others])
    start, end = both[:, :2], both[:, 2:]
    start, end = (start - end / 2, start + end / 2) if centred else (start, end)
    shared = (np.minimum(end[0], end[1:]) - np.maximum(start[0], start[1:])).clip(0).prod(axis=1)
    areas = (end - start).prod(axis=1)
    return bool((shared > 0.9 * iou * (areas[0] + areas[1:] - shared)).any())
