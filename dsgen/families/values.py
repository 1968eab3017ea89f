"""What a trial run shows about the numbers in an output. None means that it shows nothing."""

from typing import TYPE_CHECKING

from dsgen.decoding.meanings import Activation, Columns, Level
from dsgen.families.clues import Clues

if TYPE_CHECKING:
    from dsgen.graph.builder import Array

# No normalised coordinate or cell offset is typically this large, and no box this small.
_PIXELS_FROM = 6.0


def in_pixels(clues: Clues, boxes: Columns) -> bool | None:
    rows = _rows(clues, boxes)
    return None if rows is None else bool((rows.max(axis=1) > _PIXELS_FROM).mean() > 0.5)


def are_corners(clues: Clues, boxes: Columns) -> bool | None:
    rows = _rows(clues, boxes)
    return None if rows is None else bool((rows[:, 2:] >= rows[:, :2]).all(axis=1).mean() > 0.8)


def are_logits(clues: Clues, scores: Columns) -> bool | None:
    rows = _rows(clues, scores)
    return None if rows is None else bool(rows.min() < -0.01 or rows.max() > 1.01)


def sum_to_one(clues: Clues, scores: Columns) -> bool | None:
    rows = _rows(clues, scores)
    if rows is None:
        return None
    return bool(rows.min() >= 0 and abs(rows.sum(axis=1) - 1).max() < 0.005)


def mean(clues: Clues, columns: Columns) -> float | None:
    rows = _rows(clues, columns)
    return None if rows is None else float(rows.mean())


def share_below(clues: Clues, columns: Columns, limit: float) -> float:
    rows = _rows(clues, columns)
    return 0 if rows is None else float((rows < limit).mean())


def may_be_scores(clues: Clues, scores: Columns, missing: Activation | None) -> bool:
    """Some logits lie clearly below 0, and none is as large as a coordinate."""
    rows = _rows(clues, scores)
    return rows is None or missing == "none" or bool(rows.min() < -0.5 and rows.max() < 60)


def are_peaks(clues: Clues, planes: Columns) -> bool:
    """Trained to be 0 but for a small hill, whereas logits and features spread both ways."""
    rows = _rows(clues, planes)
    if rows is None or not -max(0.02, 0.3 * rows.max()) < rows.min() < rows.max() < 1.5:
        return False
    return bool((abs(rows) < max(0.05, 0.1 * rows.max())).mean(axis=0).min() > 0.7)


def column_kinds(clues: Clues, columns: Columns, is_list: bool = False) -> str | None:
    """A letter for each column: `s` for a score, `p` for pixels, `?` for neither.

    A list of the best boxes has an `i` for class ids, and most of its boxes may touch an edge.
    """
    rows = _rows(clues, columns)
    if rows is None:
        return None
    are_ids = (rows == abs(rows).round()).all(axis=0) & is_list
    are_scores = (rows.min(axis=0) > -0.01) & (rows.max(axis=0) < 1.01)
    are_pixels = (rows > _PIXELS_FROM).mean(axis=0) > (0 if is_list else 0.5)
    kinds = zip(are_ids, are_scores, are_pixels, strict=True)
    return "".join("isp?"[(*holds, True).index(True)] for holds in kinds)


def are_offsets(clues: Clues, level: Level) -> bool | None:
    """Whether a grid's boxes are relative to their cells: decoded ones move down with the rows."""
    rows, grid = _rows(clues, level.boxes), level.grids[0]
    if rows is None or len(rows) < level.boxes.rows or in_pixels(clues, level.boxes):
        return None
    import numpy as np

    down = rows[: grid.height * grid.width, 1]
    return bool(down.std() == 0 or np.corrcoef(down, np.arange(len(down)))[0, 1] < 0.7)


def table_of(clues: Clues, columns: Columns) -> "Array | None":
    sample = clues.sample(columns.output.name)
    if sample is None or sample.size != columns.output.size:
        return None
    table = sample.reshape(-1, columns.fields, columns.inner).transpose(0, 2, 1)
    rows = table.reshape(-1, columns.fields)[:, columns.start : columns.start + columns.count]
    return rows.astype("float32")


def _rows(clues: Clues, columns: Columns) -> "Array | None":
    """Without padding and overflowed rows."""
    if (rows := table_of(clues, columns)) is None:
        return None
    rows = rows[rows.any(axis=1) & (abs(rows) < 1e30).all(axis=1)]
    return rows if len(rows) else None
