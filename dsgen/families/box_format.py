"""Whether finished boxes are corners or centres, and x first or y first. A run tells."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from dsgen.decision import Decision
from dsgen.decoding.meanings import FINISHED, Angle, Boxes, Columns
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.match import Match
from dsgen.families.nms_cut import CUT_KEY, cut_settings
from dsgen.options import BoxFormat

if TYPE_CHECKING:
    from dsgen.graph.builder import Array

_DENSE_FROM = 100
_PICKS_ROWS = ("Gather", "GatherElements", "GatherND")
_WORDS = {"xyxy": "corners, x first", "yxyx": "corners, y first", "cxcywh": "centre and size"}
_DOWN_THE_ROWS: dict[tuple[bool, ...], BoxFormat] = {
    (False, True, False, True): "xyxy",
    (True, False, True, False): "yxyx",
    (False, True, False, False): "cxcywh",
}
"""Which of a box's four values grow from one line of cells to the next."""


def settled(clues: Clues, match: Match) -> Match:
    """With the format that the flag or a run gives. The family's own is a guess without them."""
    boxes = match.meaning
    if (
        not isinstance(boxes, Boxes)
        or boxes.coding not in FINISHED
        or isinstance(boxes.extras, Angle)
        or boxes.peaks
    ):
        return match
    is_stated = match.support.origin in ("metadata", "side file", "flag")
    is_stated &= clues.ultralytics is None or clues.ultralytics.is_signed
    if clues.options.boxes:
        chosen = Decision(clues.options.boxes, "flag")
    elif is_stated and clues.ultralytics and CUT_KEY not in clues.evidence.metadata:
        return match
    elif not clues.options.decoder and (shown := _shown(clues, boxes.levels[0].boxes)):
        chosen = Decision(shown, "graph", "a run shows it")
        if (shown, boxes.coding) == ("xyxy", "yxyx") and is_tensorflows(clues):
            # Its cells may as well come column by column, which a run cannot tell apart.
            reason = "TensorFlow's output names say so, though the order of its cells does not"
            chosen = Decision("yxyx", "graph", reason, is_close=True)
    elif is_stated or clues.options.family or boxes.coding in boxes.levels[0].boxes.output.name:
        return match
    else:
        return _telling(match, Decision(boxes.coding, "assumed", f"as {match.family} has them"))
    if chosen.value == boxes.coding and chosen.origin != "flag" and not chosen.is_close:
        return match
    return replace(_telling(match, chosen), meaning=replace(boxes, coding=chosen.value), stock=None)


def _telling(match: Match, chosen: Decision[str]) -> Match:
    told = chosen.shown(f"boxes as {_WORDS[chosen.value]}")
    return replace(match, assumptions={**match.assumptions, "boxes": told})


def is_tensorflows(clues: Clues) -> bool:
    """Its detection API gives y first. Other exporters have taken over only the bare name."""
    names = cut_settings(clues.evidence.metadata).get("outputs") or clues.by_name
    return "detection_boxes:0" in names or ("detection_boxes" in names and clues.is_from("tf2onnx"))


def _shown(clues: Clues, boxes: Columns) -> BoxFormat | None:
    if clues.graph is None or not clues.may_run or boxes.count != 4:
        return None
    for rows in _candidates(clues, boxes):
        if len(rows) >= _DENSE_FROM and (found := _by_order(rows)):
            return found
    return None


def _candidates(clues: Clues, boxes: Columns) -> Iterator["Array"]:
    """The output's rows, and then those of each tensor that the best rows were picked from."""
    if (own := values.table_of(clues, boxes)) is not None:
        yield own
    # A step that changes the values may change their format too.
    node = clues.maker(boxes.output.name)
    if node and node.op == "Concat" and boxes.fields > 4 and not boxes.start:
        node = clues.maker(node.input(0))
    while node and node.op in ("Clip", "Slice", "Split"):
        node = clues.maker(node.input(0))
    if node and node.op in _PICKS_ROWS and clues.constant(node.input(1)) is None:
        found = clues.on_noise(clues.runner(node.inputs[:1])).get(node.input(0))
        if found is not None and found.ndim > 1 and found.shape[-1] in (4, boxes.fields):
            rows = found.reshape(-1, found.shape[-1]).astype("float32")
            yield rows if rows.shape[1] == 4 else rows[:, boxes.start : boxes.start + 4]


def _by_order(rows: "Array") -> BoxFormat | None:
    """Cells come line by line, so y grows slowly with a row's number while x starts anew."""
    import numpy as np

    first = rows[: len(rows) // 2]  # within the finest grid
    if not np.isfinite(first).all():
        return None
    parts = np.array([np.median(part, axis=0) for part in np.array_split(first, 5)])
    steps = np.diff(parts, axis=0)
    growth = np.median(steps, axis=0)
    lead = int(growth[:2].argmax())
    span = np.ptp(first[:, 1 - lead])
    # Those lines cover at least a part of the height, as each of them covers the whole width.
    if (steps[:, lead] <= 0).any() or growth[lead] < span / 40:
        return None
    shares = growth / growth[lead]
    if ((abs(shares) > 0.45) & (abs(shares - 1) > 0.4)).any():
        return None
    found = _DOWN_THE_ROWS.get(tuple((shares > 0.5).tolist()))
    are_ordered = (first[:, 2:] >= first[:, :2]).mean() > 0.9
    # Sizes may grow down a picture too, but only a far corner follows the near one along a line.
    near, far = (first[:, n] - first[:, n].mean() for n in (1 - lead, 3 - lead))
    follows = near @ far > 0.6 * (near @ near)
    return found if found == "cxcywh" or (are_ordered and follows) else None
