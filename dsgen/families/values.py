"""What a trial run shows about the numbers in an output. None means that it shows nothing."""

from typing import TYPE_CHECKING

from dsgen.decoding.meanings import Columns, Level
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


def column_kinds(clues: Clues, columns: Columns) -> str | None:
    """A letter for each column: `s` for a score, `p` for pixels, `?` for neither."""
    rows = _rows(clues, columns)
    if rows is None:
        return None
    are_scores = (rows.min(axis=0) > -0.01) & (rows.max(axis=0) < 1.01)
    are_pixels = (rows > _PIXELS_FROM).mean(axis=0) > 0.5
    pairs = zip(are_scores, are_pixels, strict=True)
    return "".join("s" if score else "p" if pixels else "?" for score, pixels in pairs)


def are_offsets(clues: Clues, level: Level) -> bool | None:
    """Whether a grid's boxes are relative to their cells: decoded ones move down with the rows."""
    rows, grid = _rows(clues, level.boxes), level.grids[0]
    if rows is None or len(rows) < level.boxes.rows or in_pixels(clues, level.boxes):
        return None
    import numpy as np

    down = rows[: grid.height * grid.width, 1]
    return bool(down.std() == 0 or np.corrcoef(down, np.arange(len(down)))[0, 1] < 0.7)


def table_of(sample: "Array", columns: Columns) -> "Array":
    table = sample.reshape(-1, columns.fields, columns.inner).transpose(0, 2, 1)
    rows = table.reshape(-1, columns.fields)[:, columns.start : columns.start + columns.count]
    return rows.astype("float32")


def _rows(clues: Clues, columns: Columns) -> "Array | None":
    """Without padding and overflowed rows."""
    sample = clues.sample(columns.output.name)
    if sample is None or sample.size != columns.output.size:
        return None
    rows = table_of(sample, columns)
    rows = rows[rows.any(axis=1) & (abs(rows) < 1e30).all(axis=1)]
    return rows if len(rows) else None
