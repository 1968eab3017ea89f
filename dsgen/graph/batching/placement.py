"""Where a tensor holds its batch, and the nodes that move it elsewhere."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

from dsgen.graph.builder import Builder
from dsgen.graph.trace import Dims

_RESHAPE_COST, _TRANSPOSE_COST = 1, 4
REPEAT_COST = 3


@dataclass(frozen=True)
class Placed:
    """A tensor of the new graph. Its shape is `dims`, with `dims[axis]` times the batch."""

    tensor: str
    dims: Dims
    axis: int

    @property
    def outer(self) -> int:
        """How many runs of one image's elements there are; all else is a matter of Reshape."""
        return prod(self.dims[: self.axis])


class Placer:
    def __init__(self, builder: Builder, image: str) -> None:
        self.builder = builder
        self._image = image
        self._moves: dict[tuple[str, Dims, int], Placed] = {}
        self._vectors: dict[tuple[Dims, int], str] = {}

    def cost(self, value: Placed, dims: Dims, axis: int) -> int:
        if (value.dims, value.axis) == (dims, axis) or (value.tensor, dims, axis) in self._moves:
            return 0
        return _RESHAPE_COST if value.outer == prod(dims[:axis]) else _TRANSPOSE_COST

    def moved(self, value: Placed, dims: Dims, axis: int) -> Placed:
        """The same elements for each image, shaped `dims`, with the batch on `axis`."""
        if (value.dims, value.axis) == (dims, axis):
            return value
        key = (value.tensor, dims, axis)
        if key not in self._moves:
            self._moves[key] = Placed(self._move(value, dims, axis), dims, axis)
        return self._moves[key]

    def _move(self, value: Placed, dims: Dims, axis: int) -> str:
        outer, size = prod(dims[:axis]), prod(dims)
        if outer == value.outer:
            return self.builder.reshape(value.tensor, _replaced(dims, axis, -1))
        others = _without(value.dims, value.axis)
        if dims[axis] == value.dims[value.axis] == 1 and others == _without(dims, axis):
            order = list(_without(tuple(range(len(dims))), value.axis))
            order.insert(axis, value.axis)
            return self.builder.transpose(value.tensor, order)
        low, high = sorted((outer, value.outer))
        if high % low:
            return self.moved(self.moved(value, (1, size), 0), dims, axis).tensor
        # Give the batch an axis of its own, and swap that with the block that it has to pass.
        before = (low,) if low > 1 else ()
        after = (size // high,) if size > high else ()
        early = (*before, 1, high // low, *after), len(before)
        late = (*before, high // low, 1, *after), len(before) + 1
        start, end = (early, late) if value.outer == low else (late, early)
        return self.moved(self.moved(self.moved(value, *start), *end), dims, axis).tensor

    def repeated(self, constant: str, dims: Dims, axis: int) -> str:
        """One copy of a tensor for each image, along `axis`."""
        expands = dims[axis] == 1 and self.builder.opset >= 8
        times = self.shape_of((1,) * len(dims), axis)
        return self.builder.op("Expand" if expands else "Tile", constant, times)

    def shape_of(self, dims: Dims, axis: int) -> str:
        """`dims` with the batch on `axis`, as a tensor that is computed at run time."""
        if (dims, axis) not in self._vectors:
            b = self.builder
            length = self.batch_size
            if dims[axis] != 1:
                length = b.op("Mul", length, b.ints([dims[axis]]))
            parts = [b.ints(dims[:axis])] if axis else []
            parts += [length, b.ints(dims[axis + 1 :])] if dims[axis + 1 :] else [length]
            self._vectors[dims, axis] = b.concat(parts, 0)
        return self._vectors[dims, axis]

    @cached_property
    def batch_size(self) -> str:
        """A tensor of shape [1]."""
        shape = self.builder.op("Shape", self._image)
        return self.builder.op("Gather", shape, self.builder.ints([0]), axis=0)


def _without(dims: Dims, axis: int) -> Dims:
    return dims[:axis] + dims[axis + 1 :]


def _replaced(dims: Dims, axis: int, length: int) -> Dims:
    return (*dims[:axis], length, *dims[axis + 1 :])
