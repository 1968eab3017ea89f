"""Nodes that find one object's keypoints, and give them as a detector's only row."""

import numpy as np

from dsgen.decoding.decoders import Tables, activated
from dsgen.decoding.meanings import Peaks
from dsgen.graph.builder import Builder


def row_of(b: Builder, tables: Tables, peaks: Peaks) -> str:
    """The box around the points, their mean confidence, then x, y and confidence of each."""
    points = tables[peaks.scores]
    if peaks.grid:
        x, y, sure = _in_heat_maps(b, tables, peaks, *peaks.grid)
    elif peaks.down:
        axes = (points, peaks.scores.count), (tables[peaks.down], peaks.down.count)
        x, y = (_best(b, bins, count)[0] for bins, count in axes)
        sure = b.op("Min", *(b.reduce("ReduceMax", bins, [2]) for bins, _ in axes))
    else:
        y, x, sure = (b.slice(points, 2, n, n + 1) for n in range(3))
    place = b.op("Mul", b.concat([x, y], 2), b.constant([[peaks.pitch]]))
    sure = activated(b, sure, peaks.activation, 2, 3)
    sure = b.op("Min", b.op("Relu", sure), b.constant([[[1.0]]]))
    corners = b.concat([b.reduce(op, place, [1]) for op in ("ReduceMin", "ReduceMax")], 2)
    box = b.op("Add", corners, b.constant([[[-1, -1, 1, 1]]]))  # a parser drops one without area
    flat = b.reshape(b.concat([place, sure], 2), (0, 1, -1))
    return b.concat([box, b.reduce("ReduceMean", sure, [1]), flat], 2)


def _best(b: Builder, values: str, count: int) -> tuple[str, str, str]:
    """For each row: the best place, a 1 at that place, and the side of its better neighbour."""
    place = b.op("Gather", b.constant(np.arange(count)), b.op("ArgMax", values, axis=2), axis=0)
    away = b.op("Sub", b.constant([[np.arange(count)]]), place)
    at, near = (b.op("Relu", b.op("Sub", b.constant([[[n]]]), b.op("Abs", away))) for n in (1, 2))
    slope = b.reduce("ReduceSum", b.op("Mul", values, b.op("Mul", near, away)), [2])
    return place, at, b.op("Tanh", b.op("Mul", slope, b.constant([[[1e4]]])))  # no Sign before 8.2


def _in_heat_maps(
    b: Builder, tables: Tables, peaks: Peaks, height: int, width: int
) -> tuple[str, str, str]:
    def planes(table: str) -> str:
        return b.reshape(b.transpose(table, (0, 2, 1)), (0, -1, height, width))

    heat, count = planes(tables[peaks.scores]), peaks.scores.count
    y, on_line, down = _best(b, b.reduce("ReduceMax", heat, [3], keepdims=False), height)

    def line_of(values: str) -> str:
        return b.reduce("ReduceSum", b.op("Mul", values, b.unsqueeze(on_line, [3])), [2], False)

    x, in_cell, across = _best(b, line_of(heat), width)
    unit = [0.25, 0.25]  # a quarter of a cell towards the better neighbour, as in the papers
    if offsets := peaks.offsets:
        lines = (line_of(planes(tables[part])) for part in (offsets[count:], offsets[:count]))
        across, down = (b.reduce("ReduceSum", b.op("Mul", line, in_cell), [2]) for line in lines)
        unit = [1 / side for side in peaks.pitch]
    x = b.op("Add", x, b.op("Mul", across, b.constant([[unit[:1]]])))
    y = b.op("Add", y, b.op("Mul", down, b.constant([[unit[1:]]])))
    return x, y, b.reduce("ReduceMax", line_of(heat), [2])
