"""Nodes in front of a model, for what its training did to a picture and nvinfer cannot.

Each takes the tensor that nvinfer gives, already in the model's units, as [batch, C, H, W].
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from dsgen.decoding.decoders import resized
from dsgen.decoding.edges import Padding, picture_area
from dsgen.graph.builder import Array, Builder


def repainted(
    b: Builder, x: str, padding: Padding, size: tuple[int, int], fill: Sequence[float]
) -> str:
    """nvinfer pads with black. `fill` is what each channel should have there, in pixel values."""
    rows, columns = (
        _inside(b, *span, n) for span, n in zip(_spans(b, padding, size), size, strict=True)
    )
    inside = b.op("Mul", b.unsqueeze(rows, [3]), b.unsqueeze(columns, [2]))
    gain = b.constant(np.reshape(np.multiply(fill, padding.step), (1, -1, 1, 1)))
    return b.op("Add", x, b.op("Mul", b.op("Sub", b.constant(1.0), inside), gain))


def centre_of(b: Builder, x: str, fed: tuple[int, int], size: tuple[int, int]) -> str:
    for axis, (whole, part) in enumerate(zip(fed, size, strict=True), 2):
        x = b.slice(x, axis, (whole - part) // 2, (whole - part) // 2 + part)
    return x


def covered(
    b: Builder, x: str, padding: Padding, side: int, scaled: tuple[int, int], size: tuple[int, int]
) -> str:
    """The centre of a picture that is scaled, in proportion, until it covers `scaled`.

    nvinfer has padded the picture into a square, right and below. Each axis is then resampled by
    a product with a matrix, since every TensorRT has that, and a crop has another shape each time.
    """
    extents = [stop for _, stop in _spans(b, padding, (side, side))]
    steps = (b.op("Div", extent, b.constant(n)) for extent, n in zip(extents, scaled, strict=True))
    step = b.op("Min", *steps)
    reach = b.op("Max", step, b.constant([[[1.0]]]))  # a wider filter for a picture that shrinks
    matrices = []
    for extent, length in zip(extents, size, strict=True):
        offsets = b.constant(_centres(length).reshape(1, -1, 1) - length / 2)
        places = b.op("Add", b.op("Mul", offsets, step), b.op("Mul", extent, b.constant(0.5)))
        distance = b.op("Abs", b.op("Sub", b.constant(_centres(side)), places))
        weights = b.op("Relu", b.op("Sub", b.constant(1.0), b.op("Div", distance, reach)))
        weights = b.op("Mul", weights, _inside(b, b.constant(0.0), extent, side))
        total = b.op("Add", b.reduce("ReduceSum", weights, [2]), b.constant(1e-4))
        matrices.append(b.unsqueeze(b.op("Div", weights, total), [1]))
    return b.op("MatMul", b.op("MatMul", matrices[0], x), b.transpose(matrices[1], (0, 1, 3, 2)))


def placed(
    b: Builder, x: str, size: ArrayLike, start: ArrayLike, room: ArrayLike, black: Sequence[float]
) -> str:
    """Scaled to `size`, and put at `start` in a black picture of the size `room`."""
    scaled, level = resized(b, x, size), b.constant(np.reshape(black, (-1, 1, 1)))
    if not (pads := np.hstack([0, 0, start, 0, 0, np.subtract(room, size) - start])).any():
        return scaled
    return b.op("Add", b.op("Pad", b.op("Sub", scaled, level), b.ints(pads)), level)


def mixed(b: Builder, x: str, rows: ArrayLike) -> str:
    """Each of the model's channels from a row of weights and a constant."""
    table = np.array(rows)
    return b.op("Conv", x, b.constant(table[:, :-1, None, None]), b.constant(table[:, -1]))


def swapped(b: Builder, x: str) -> str:
    return b.op("Gather", x, b.ints([2, 1, 0]), axis=1)


def _centres(length: int) -> Array:
    return np.arange(length).reshape(1, 1, -1) + 0.5


def _spans(b: Builder, padding: Padding, size: tuple[int, int]) -> list[tuple[str, str]]:
    """Where the picture starts and stops on each axis, in pixels, as [batch, 1, 1]."""
    limits = b.constant(0.0), b.constant(1.0)
    start, stop = (
        b.op("Mul", b.op("Clip", end, *limits), b.constant([[size]]))
        for end in picture_area(b, padding, *size)
    )
    return [(b.slice(start, 2, n, n + 1), b.slice(stop, 2, n, n + 1)) for n in (0, 1)]


def _inside(b: Builder, start: str, stop: str, length: int) -> str:
    """1 for each line between the two, else 0, as [batch, 1, length]."""
    centres = b.constant(_centres(length))
    depth = b.op("Min", b.op("Sub", centres, start), b.op("Sub", stop, centres))
    return b.clip(b.op("Mul", depth, b.constant(4.0)), 0, 1)
