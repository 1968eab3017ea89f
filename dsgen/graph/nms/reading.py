"""Which dense tensors a model's detections are rows of, told by the numbers of one run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, product
from operator import mul
from typing import NamedTuple

import numpy as np

from dsgen.graph.builder import Array, Builder
from dsgen.graph.nms import CUT_BOXES, CUT_CLASSES, CUT_EXTRAS, CUT_PROTOTYPES, CUT_SCORES
from dsgen.graph.original import Tensors
from dsgen.model.graph import Graph
from dsgen.model.tensors import Dims, TensorInfo

TOLERANCE = 0.005
"""Of a column's range. It leaves room for boxes that are rounded to pixels."""
_WIDEST, _BEST = 512, 100
_PLAIN = 7
"""The numbers of a plain detection: its picture, box, score and class."""


class Column(NamedTuple):
    """A column of the detections, as `gain * x + shift` of one in a dense tensor."""

    tensor: str
    place: int
    gain: float = 1.0
    shift: float = 0.0


@dataclass(frozen=True)
class Reading:
    widths: Mapping[str, int]
    """The outputs with a row for each detection. Side by side, they are the report."""
    box_at: int
    score_at: int
    shapes: Mapping[str, Dims]
    rows: int
    """Of the dense tensors, for all pictures of the batch."""
    batch: int
    fields: Mapping[str, Sequence[Column]]
    """For each output of the cut graph."""
    classes: int
    class_at: int | None = None
    first_class: int = 0
    """The class of the first column of scores."""
    point_values: int | None = None
    """Set where the extras are keypoints."""
    prototypes: str | None = None
    drops: bool = False
    """Whether the original gives more for each detection, such as a mask, than the cut graph."""

    def cut(self, graph: Graph) -> Graph:
        b = Builder(graph)
        outputs = {self._joined(b, columns): name for name, columns in self.fields.items()}
        outputs |= {self.prototypes: CUT_PROTOTYPES} if self.prototypes else {}
        return b.finish(
            {b.cast(x, "float32"): TensorInfo(name, "float32", None) for x, name in outputs.items()}
        )

    def _joined(self, b: Builder, columns: Sequence[Column]) -> str:
        tensors, places, gains, shifts = zip(*columns, strict=True)
        starts, parts, width, rows = {}, [], 0, self.rows // self.batch
        for name in dict.fromkeys(tensors):
            fields = int(np.prod(self.shapes[name])) // self.rows
            if self.rows in accumulate(self.shapes[name], mul):
                part = b.reshape(name, (-1, rows, fields))
            else:
                part = b.transpose(b.reshape(name, (-1, fields, rows)), (0, 2, 1))
            parts.append(b.cast(part, "float32"))
            starts[name], width = width, width + fields
        x, order = b.concat(parts, 2), [starts[t] + p for t, p in zip(tensors, places, strict=True)]
        x = x if order == list(range(width)) else b.op("Gather", x, b.ints(order), axis=2)
        x = x if set(gains) == {1} else b.op("Mul", x, b.constant([[gains]]))
        return b.op("Add", x, b.constant([[shifts]])) if any(shifts) else x


def report_of(outputs: Tensors, widths: Mapping[str, int], score_at: int) -> Array:
    """The detections, best first, without the rows that only fill a list."""
    table = np.hstack([outputs[name].reshape(-1, width) for name, width in widths.items()])
    table = table[table[:, score_at] > 0].astype(np.float64)
    return np.asarray(table[np.argsort(-table[:, score_at], kind="stable")])


def readings(
    outputs: Tensors, dense: Tensors, boxes: Collection[str], scores: Collection[str], batch: int
) -> Iterator[Reading]:
    """`dense` has the likeliest tensors first. `boxes` and `scores` name those before an NMS."""
    odds = [x for x in dense if x in scores and ((dense[x] >= 0) & (dense[x] <= 1)).all()]
    corners = [x for x in dense if x in boxes and 4 in dense[x].shape[-2:]]
    lists = {name: values for name, values in outputs.items() if name not in dense}
    planes = {x: v.shape[1] for x, v in outputs.items() if x in dense and v.ndim == 4}
    for count, widths, score_at in _score_columns(lists):
        report, tried = report_of(outputs, widths, score_at), set()
        wanted = report[:, score_at]
        holding = [x for x in odds if np.isin(wanted, dense[x][dense[x] >= wanted[-1]]).all()]
        for score, box in product(holding, corners):
            rows = dense[box].size // 4
            tables = {x: t for x, v in dense.items() if (t := _table(v, rows, batch)) is not None}
            if not tables.keys() >= {score, box} or hash(tables[score].tobytes()) in tried:
                continue
            known, row, column = _located(report, score_at, tables[score])
            picked = {name: table[row].astype(np.float64) for name, table in tables.items()}
            if not len(known) or not (window := _box(known, box, picked[box])):
                continue
            tried.add(hash(tables[score].tobytes()))
            each = [Column(score, n) for n in range(tables[score].shape[1])]
            fields = {CUT_BOXES: window[1], CUT_SCORES: each}
            shapes = {x: dense[x].shape for x in tables}
            bare = Reading(widths, window[0], score_at, shapes, rows, batch, fields, len(each))
            if reading := _with_classes(bare, known, column, picked, dense):
                reading = _with_extras(reading, known, picked, planes)
                more = sum(values.size // count for values in lists.values()) - _PLAIN
                yield replace(reading, drops=more > len(reading.fields.get(CUT_EXTRAS, ())))


def _score_columns(outputs: Tensors) -> Iterator[tuple[int, dict[str, int], int]]:
    """Each way to read the outputs as one table: rows, widths, and a column that may be scores."""
    by_size = sorted(outputs.items(), key=lambda item: item[1].size)
    counts = {n for _, v in by_size if v.ndim and v.size for n in (v.size, v[..., 0].size)}
    for count in sorted(counts, reverse=True):
        fitting = ((x, v.size // count) for x, v in by_size if count in accumulate(v.shape, mul))
        widths = {name: width for name, width in fitting if 0 < width <= _WIDEST}
        columns = [c for name in widths for c in outputs[name].reshape(count, -1).T]
        # With few rows and many columns, a row is a picture's whole list.
        if count >= min(len(columns) - _PLAIN, 16):
            are_scores = (0 < c.max() <= 1 and (c % 1).any() for c in columns)
            yield from ((count, widths, at) for at, holds in enumerate(are_scores) if holds)


def _table(values: Array, rows: int, batch: int) -> Array | None:
    """With a row for each candidate, if it has that many."""
    if not values.size or (batch > 1 and values.shape[:1] != (batch,)):
        return None
    if rows in accumulate(values.shape, mul):
        return values.reshape(rows, -1)
    if values.shape[-1:] == (rows / batch,):
        return values.reshape(batch, -1, rows // batch).swapaxes(1, 2).reshape(rows, -1)
    return None


def _located(report: Array, score_at: int, table: Array) -> tuple[Array, Array, Array]:
    """The best detections whose score occurs once in the table, with its row and its column."""
    best = report[:_BEST]
    rows, columns = np.nonzero(np.isin(table, best[:, score_at]))
    same = best[:, score_at, None] == table[rows, columns]
    is_single = same.sum(axis=1) == 1
    places = same[is_single].argmax(axis=1)
    return best[is_single], rows[places], columns[places]


def _source(wanted: Array, tables: Tensors) -> Column | None:
    """The column that `wanted` is a copy of, perhaps scaled, shifted and then clipped."""
    places = [(name, n) for name, table in tables.items() for n in range(table.shape[1])]
    known, low, high = np.hstack(list(tables.values())), wanted.min(), wanted.max()
    gains, shifts = np.ones(len(places)), np.zeros(len(places))
    inner = (low < wanted) & (wanted < high)
    with np.errstate(all="ignore"):
        errors = abs(known - wanted[:, None]).max(axis=0)
        if errors.all() and inner.sum() > 3:
            x, y = known[inner], wanted[inner]
            gains = (y - y.mean()) @ (x - x.mean(axis=0)) / (len(x) * x.var(axis=0))
            shifts = y.mean() - gains * x.mean(axis=0)
            errors = abs((known * gains + shifts).clip(low, high) - wanted[:, None]).max(axis=0)
    best = int(np.nan_to_num(errors, nan=np.inf).argmin())
    if not errors[best] <= TOLERANCE * (high - low):
        return None
    shift = shifts[best] * (abs(shifts[best]) > 1e-5 * (high - low))
    return Column(*places[best], float(f"{gains[best]:.6g}"), float(shift))


def _box(report: Array, name: str, table: Array) -> tuple[int, list[Column]] | None:
    """Where the report has the four columns of the table, in any order."""
    sources = [_source(column, {name: table}) for column in report.T]
    for at in range(len(sources) - 3):
        window = [column for column in sources[at : at + 4] if column]
        if len({column.place for column in window}) == 4:
            return at, window
    return None


def _free(reading: Reading, report: Array) -> list[int]:
    taken = {reading.score_at, reading.class_at, *range(reading.box_at, reading.box_at + 4)}
    return [at for at in range(report.shape[1]) if at not in taken]


def _with_classes(
    reading: Reading, report: Array, column: Array, found: Tensors, dense: Tensors
) -> Reading | None:
    """A class is its score's column, or else a number that is picked along with the box."""
    whole = [at for at in _free(reading, report) if not (report[:, at] % 1).any()]
    varying = [at for at in whole if np.ptp(report[:, at])]
    for at in varying or whole[::-1]:  # a picture's number comes before the class
        offsets, scores = report[:, at] - column, reading.fields[CUT_SCORES]
        if not np.ptp(offsets) and -1 <= (first := int(offsets[0])) < _WIDEST:
            scores = [*[scores[0]._replace(gain=0.0)] * first, *scores]
            fields = {**reading.fields, CUT_SCORES: scores}
            return replace(
                reading, class_at=at, fields=fields, first_class=first, classes=len(scores)
            )
        for name, table in found.items() if len(scores) == 1 else ():
            offsets = report[:, at] - table[:, 0]
            if table.shape[1] == 1 and not np.ptp(offsets) and not (dense[name] % 1).any():
                fields = {**reading.fields, CUT_CLASSES: [Column(name, 0, shift=offsets[0])]}
                count = int(dense[name].max() + offsets[0]) + 1
                return replace(reading, class_at=at, fields=fields, classes=count)
    return None if varying else reading


def _with_extras(
    reading: Reading, report: Array, found: Tensors, planes: Mapping[str, int]
) -> Reading:
    """Keypoints move with their box; mask coefficients are as many as an output's planes."""
    sources = {at: _source(report[:, at], found) for at in _free(reading, report)}
    places = [at for at, column in sources.items() if column and (report[:, at] % 1).any()]
    fields = {**reading.fields, CUT_EXTRAS: [column for at in places if (column := sources[at])]}
    for name, count in planes.items():
        if count == len(places):
            return replace(reading, fields=fields, prototypes=name)
    for values in (3, 2):
        if len(report) > 3 and places and len(places) % values == 0:
            middle = report[:, places].reshape(len(report), -1, values).mean(axis=1)
            likeness = np.corrcoef(middle.T[:2], report.T[reading.box_at :][:2]).diagonal(2)
            if likeness.min() > 0.7:
                return replace(reading, fields=fields, point_values=values)
    return reading
