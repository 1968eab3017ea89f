"""How far two forms of one model give the same results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dsgen.emulation.boxes import overlap_of
from dsgen.emulation.stage import Result

_CLEAR = 0.35
"""A weaker object may come and go with any rounding."""
_SAME_BOX = 0.75
_SAME_TENSOR = 0.98


class Likeness(NamedTuple):
    is_same: float
    closeness: float
    """From 0 to 1. It also falls with a drift that has not yet changed the result."""


@dataclass(frozen=True)
class Agreement:
    count: int
    share: float
    closeness: float
    what: str

    def reaches(self, share: float, closeness: float) -> bool:
        return self.share >= share and self.closeness >= closeness

    def __str__(self) -> str:
        return f"{self.share:.0%} of {self.count} {self.what}"


def agreement(task: str, finds_objects: bool, pairs: Sequence[tuple[Result, Result]]) -> Agreement:
    compare, what = (
        (_boxes, "objects") if finds_objects else _BY_TASK.get(task, (_tensors, "tensors"))
    )
    found = [each for one, other in pairs for each in compare(one, other)]
    share, closeness = np.mean(found, axis=0).tolist() if found else (0.0, 0.0)
    return Agreement(len(found), share, closeness, what)


def _boxes(one: Result, other: Result) -> Iterator[Likeness]:
    """The first's clear objects, and those that only the second is sure of."""
    for own, others in ((one, other), (other, one)):
        for found in (found for found in own.objects if found.confidence >= _CLEAR):
            rivals = (each for each in others.objects if each.class_id == found.class_id)
            pairs = ((overlap_of(found.box, each.box), each.confidence) for each in rivals)
            overlap, sure = max(pairs, default=(0.0, 0.0))
            gap = abs(found.confidence - sure)
            if own is one or sure < _CLEAR or overlap < 0.5:
                yield Likeness(overlap >= _SAME_BOX and gap < 0.3, overlap * (1 - gap))


def _classes(one: Result, other: Result) -> Iterator[Likeness]:
    others = {each.attribute: each for each in other.objects}
    for found in one.objects:
        rival = others.get(found.attribute)
        gap = abs(found.confidence - (rival.confidence if rival else 0))
        # A multi-label model reports every class, so there its score alone tells.
        is_same = rival is not None and rival.label == found.label and gap < 0.5
        yield Likeness(is_same, 1 - (gap if is_same else min(max(found.confidence, 0), 1)))


def _maps(one: Result, other: Result) -> Iterator[Likeness]:
    """By class, or the background would hide the loss of all else."""
    for class_id in np.union1d(one.class_maps[None], other.class_maps[None]):
        a, b = one.class_maps[None] == class_id, other.class_maps[None] == class_id
        if (a | b).mean() > 0.01:
            overlap = (a & b).sum() / (a | b).sum()
            yield Likeness(overlap >= _SAME_BOX, overlap)


def _tensors(one: Result, other: Result) -> Iterator[Likeness]:
    for name, values in one.outputs.items():
        a, b = (np.nan_to_num(v.astype(float)).ravel() for v in (values, other.outputs[name]))
        error = np.linalg.norm(a - b) / max(float(np.linalg.norm(a)), 1e-9)
        yield Likeness(1 - error**2 / 2 >= _SAME_TENSOR, max(1 - error / 2, 0))


_BY_TASK = {
    "classification": (_classes, "results"),
    "text": (_classes, "texts"),
    "segmentation": (_maps, "regions"),
}
