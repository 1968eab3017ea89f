"""A detector that runs on overlapping tiles of a large frame, and gives one list of boxes.

The tiles and a view of the whole frame are one batch. A box that ends at a seam is a piece of an
object, and grows to what the other views show of it. nvinfer's NMS then drops the doubles.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from dsgen.decoding.box_decoder import picked
from dsgen.decoding.decoders import declared
from dsgen.decoding.front import placed
from dsgen.deepstream.parsers import BOXES, CLASSES, KEYPOINTS, SCORES
from dsgen.errors import DsgenError
from dsgen.graph.builder import Array, Builder
from dsgen.graph.image_input import prepended
from dsgen.model.graph import Graph
from dsgen.model.tensors import filled
from dsgen.sidecars.contents import Size

LARGEST_SIDE = 8192
_OVERLAP, _LEAST_STEP = 0.2, 0.1
"""As shares of a tile."""
_SEAM = 0.015
"""A box ends at a seam if it comes this near, as a share of the tile."""
_MOST_PIECES = 256
_WHOLE = 3.0
"""How much more a whole box counts than a piece."""
_DOUBT = 0.5
"""The share of its score that a piece loses if nothing completes it."""
_UNIT = 64
"""The frame's side. Areas in this unit suit FP16."""


@dataclass(frozen=True)
class Tiling:
    """Pairs are rows before columns, and height before width."""

    counts: Size
    tile: Size
    size: Size
    """Of the frame that nvinfer feeds."""

    @classmethod
    def of(cls, layout: str, tile: Size, frame: Size) -> "Tiling":
        """The largest input of the frame's shape at which the tiles overlap by a fifth."""
        counts = np.array(layout.split("x")[::-1], int)
        most = np.multiply(tile, 1 + (counts - 1) * (1 - _OVERLAP))
        size = np.maximum(np.multiply(frame, (most / frame).min()) // 4 * 4, tile).astype(int)
        counts[size < np.multiply(tile, 1 + _LEAST_STEP)] = 1  # a second row would show nothing new
        size = np.where(counts > 1, size, tile)
        if size.max() > LARGEST_SIDE:
            cause = f"{layout} tiles make an input of {size[1]}x{size[0]}, and the limit is"
            raise DsgenError(f"{cause} {LARGEST_SIDE} a side", "use fewer tiles", option="tiles")
        if counts.prod() == 1 or (size - tile < _LEAST_STEP * (counts - 1) * tile).any():
            enough = np.ceil((size / tile - 1) / (1 - _OVERLAP) - 1e-6).astype(int) + 1
            cause = f"in a frame of {frame[1]}x{frame[0]}, {layout} tiles would lie on each other"
            help = "give columns first, then rows, such as 4x3"
            help += f"; {enough[1]}x{enough[0]} sees as much" * bool(enough.prod() > 1)
            raise DsgenError(cause, help, option="tiles")
        return cls((int(counts[0]), int(counts[1])), tile, (int(size[0]), int(size[1])))

    @property
    def corners(self) -> list[Size]:
        room = zip(self.size, self.tile, self.counts, strict=True)
        rows, columns = (np.linspace(0, s - t, n).round().astype(int).tolist() for s, t, n in room)
        return list(product(rows, columns))

    def __str__(self) -> str:
        (rows, columns), (height, width) = self.counts, self.size
        return (
            f"{columns}x{rows} tiles and the whole frame: an input of {width}x{height}, "
            f"and {rows * columns + 1} runs of the model for each frame"
        )


def tiled(graph: Graph, tiling: Tiling, black: tuple[float, ...] | None, most_rows: int) -> Graph:
    """`graph` ends in the box decoder. `black` is nvinfer's padding, unless it stretches."""
    size, tile = np.array(tiling.size), np.array(tiling.tile)
    whole = (size * (tile / size).min()).round().astype(int) if black else tile
    image = graph.inputs[0]
    channels = filled(image.shape)[1]

    def cut(b: Builder, x: str) -> str:
        views = [
            b.slice(b.slice(x, 2, top, top + tile[0]), 3, left, left + tile[1])
            for top, left in tiling.corners
        ]
        views.append(placed(b, x, whole, (0, 0), tile, black or (0,)))
        return b.reshape(b.concat(views, 1), (-1, channels, *tile))

    b = Builder(prepended(graph, replace(image, shape=(None, channels, *tiling.size)), cut))
    # For each view: where it starts in the frame, and how much of the frame it spans.
    starts = np.array([*tiling.corners, (0, 0)]) / size
    spans = np.array([*[tile / size] * len(tiling.corners), tile / whole])
    rows = filled(next(each.shape for each in graph.outputs if each.name == SCORES))[1]

    def in_frame(name: str, fields: int, scale: Array, shift: Array) -> str:
        by_view = b.reshape(name, (-1, len(starts), rows, fields))
        scaled = b.op("Mul", by_view, b.constant(scale[:, None]))
        shifted = b.op("Add", scaled, b.constant(shift[:, None]))
        return b.reshape(shifted, (-1, len(starts) * rows, fields))

    area = np.hstack([starts, (starts + spans).clip(0, 1)]) * _UNIT
    boxes = in_frame(BOXES, 4, np.tile(spans, 2) * _UNIT, np.tile(starts, 2) * _UNIT)
    views = b.op("Add", b.op("Mul", boxes, b.constant(0.0)), b.constant(area.repeat(rows, 0)[None]))
    scores, classes = (b.reshape(name, (-1, len(starts) * rows, 1)) for name in (SCORES, CLASSES))
    in_view = b.op("Min", b.op("Max", boxes, _twice(b, views, 0)), _twice(b, views, 2))
    table = [in_view, views, classes]
    marks = next((filled(each.shape)[2] for each in graph.outputs if each.name == KEYPOINTS), 0)
    if marks:  # x and y in pixels, and a confidence
        scale, shift = (
            np.pad((each * size)[:, ::-1], ((0, 0), (0, 1))) for each in (spans / tile, starts)
        )
        scale[:, 2] = 1
        table.append(in_frame(KEYPOINTS, 3 * marks, np.tile(scale, marks), np.tile(shift, marks)))
    margin = np.tile(tile / size, 2) * _UNIT * _SEAM
    counts = [min(len(starts) * rows, most) for most in (most_rows, _MOST_PIECES)]
    rest, scores = _joined(b, b.concat(table, 2), 9 + 3 * marks, scores, margin, counts)
    count = sum(counts)
    outputs = {
        b.op("Mul", b.slice(rest, 2, 0, 4), b.constant(1 / _UNIT)): declared(BOXES, count, 4),
        b.squeeze(scores, [2]): declared(SCORES, count),
        b.squeeze(b.slice(rest, 2, 8, 9), [2]): declared(CLASSES, count),
    }
    if marks:
        points = b.reshape(b.slice(rest, 2, 9), (-1, count, marks, 3))
        outputs[points] = declared(KEYPOINTS, count, marks, 3)
    return b.finish(outputs)


def _twice(b: Builder, boxes: str, start: int) -> str:
    return b.concat([b.slice(boxes, 2, start, start + 2)] * 2, 2)


def _is_cut(b: Builder, table: str, margin: Array) -> str:
    boxes, views = b.slice(table, 2, 0, 4), b.slice(table, 2, 4, 8)
    outwards = b.constant([-1, -1, 1, 1])
    near = b.op("Add", b.op("Mul", b.op("Sub", boxes, views), outwards), b.constant(margin))
    border = b.constant([0.1, 0.1, _UNIT - 0.1, _UNIT - 0.1])
    inner = b.op("Mul", b.op("Sub", border, views), outwards)
    return b.step(b.reduce("ReduceMax", b.op("Min", near, inner), [2]))


def _joined(
    b: Builder, table: str, fields: int, scores: str, margin: Array, counts: list[int]
) -> tuple[str, str]:
    """The best whole boxes and the best pieces. A row has a box, its view, its class, and more."""
    of_pieces = b.op("Mul", scores, _is_cut(b, table, margin))
    (own, wholes), (theirs, pieces) = (
        (best, picked(b, table, order, fields))
        for part, count in zip((b.op("Sub", scores, of_pieces), of_pieces), counts, strict=True)
        for best, order in [b.multi("TopK", [part, b.ints([count])], 2, axis=1)]
    )
    # A whole box tells more than a piece. A second round joins the four pieces at a corner.
    weights = b.transpose(b.concat([b.op("Mul", own, b.constant(_WHOLE)), theirs], 1), (0, 2, 1))
    for _ in range(2):
        pieces, is_part = _grown(b, pieces, b.concat([wholes, pieces], 1), weights, theirs)
        theirs = b.op("Sub", theirs, b.op("Mul", theirs, is_part))
    is_left = _is_cut(b, pieces, margin)
    theirs = b.op("Sub", theirs, b.op("Mul", b.op("Mul", theirs, is_left), b.constant(_DOUBT)))
    return b.concat([wholes, pieces], 1), b.concat([own, theirs], 1)


def _grown(b: Builder, pieces: str, others: str, weights: str, scores: str) -> tuple[str, str]:
    """Each piece with the box of another view that agrees with it where both views look.

    Also 1 for a piece that is only a part of a surer whole box, or the same under another class.
    """
    across = b.transpose(others, (0, 2, 1))
    ours = [b.slice(pieces, 2, n, n + 1) for n in range(9)]
    theirs = [b.slice(across, 1, n, n + 1) for n in range(9)]

    def shared(one: list[str], other: list[str]) -> str:
        def side(n: int) -> str:
            stop, start = b.op("Min", one[n + 2], other[n + 2]), b.op("Max", one[n], other[n])
            return b.op("Relu", b.op("Sub", stop, start))

        return b.op("Mul", side(0), side(1))

    both = shared(ours, theirs)
    either = b.op("Sub", b.op("Add", shared(ours, theirs[4:]), shared(ours[4:], theirs)), both)
    agrees = b.op("Sub", b.op("Div", both, b.op("Add", either, b.constant(1e-3))), b.constant(0.5))
    sees_more = b.op("Sub", shared(theirs[4:], theirs[4:]), shared(ours[4:], theirs[4:]))
    same_class = b.op("Sub", b.constant(0.5), b.op("Abs", b.op("Sub", ours[8], theirs[8])))
    is_other = b.op("Sub", sees_more, b.constant(4.0))
    fits = b.step(b.op("Min", b.op("Min", agrees, same_class), is_other))
    inside = b.op("Sub", both, b.op("Mul", shared(ours, ours), b.constant(0.8)))
    is_surer = b.op("Sub", weights, b.op("Mul", scores, b.constant(_WHOLE)))
    is_same = b.op("Max", agrees, b.op("Min", inside, same_class))
    is_part = b.reduce("ReduceMax", b.op("Min", b.op("Min", is_same, is_surer), is_other), [2])
    merit = b.op("Mul", b.op("Mul", fits, weights), b.op("Add", agrees, b.constant(0.5)))
    partner = picked(b, b.slice(others, 2, 0, 8), b.op("ArgMax", merit, axis=2), 8)
    best = b.reduce("ReduceMax", merit, [2])
    has_one = b.step(b.op("Sub", best, b.op("Mul", scores, b.constant(0.2))))
    outwards, own = b.constant([-1, -1, 1, 1] * 2), b.slice(pieces, 2, 0, 8)
    growth = b.op("Relu", b.op("Mul", b.op("Sub", partner, own), outwards))
    grown = b.op("Add", own, b.op("Mul", b.op("Mul", growth, outwards), has_one))
    return b.concat([grown, b.slice(pieces, 2, 8)], 2), b.step(is_part)
