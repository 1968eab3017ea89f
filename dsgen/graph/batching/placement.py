"""Where a tensor holds its batch, and the nodes that move it elsewhere."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

from dsgen.graph.builder import Builder
from dsgen.model.tensors import Dims

_RESHAPE_COST, _TRANSPOSE_COST = 1, 4
REPEAT_COST = 3


@dataclass(frozen=True)
class Spot:
    """A shape for one image, and the axis that takes the batch as one of its factors.

    An index on that axis counts (outer, image, inner), as in PyTorch's [time * batch, channels].
    """

    dims: Dims
    axis: int
    outer: int = 1

    @property
    def runs(self) -> int:
        """Into how many runs one image's elements are divided. All else is a matter of Reshape."""
        return prod(self.dims[: self.axis]) * self.outer


@dataclass(frozen=True)
class Placed:
    tensor: str
    spot: Spot


class Placer:
    def __init__(self, builder: Builder, image: str) -> None:
        self.builder = builder
        self._image = image
        self._moves: dict[tuple[str, Spot], Placed] = {}
        self._vectors: dict[tuple[Dims, int], str] = {}

    def cost(self, value: Placed, spot: Spot) -> int:
        if value.spot == spot or (value.tensor, spot) in self._moves:
            return 0
        return _RESHAPE_COST if value.spot.runs == spot.runs else _TRANSPOSE_COST

    def moved(self, value: Placed, spot: Spot) -> Placed:
        """The same elements for each image, with the batch in another spot."""
        if value.spot == spot:
            return value
        if (value.tensor, spot) not in self._moves:
            self._moves[value.tensor, spot] = Placed(self._move(value, spot), spot)
        return self._moves[value.tensor, spot]

    def _move(self, value: Placed, new: Spot) -> str:
        old, size = value.spot, prod(new.dims)
        if new.runs == old.runs:
            shape = (*new.dims[: new.axis], -1, *new.dims[new.axis + 1 :])
            return self.builder.reshape(value.tensor, shape)
        alone = new.dims[new.axis] == old.dims[old.axis] == 1
        if alone and _without(old.dims, old.axis) == _without(new.dims, new.axis):
            order = list(_without(tuple(range(len(new.dims))), old.axis))
            order.insert(new.axis, old.axis)
            return self.builder.transpose(value.tensor, order)
        low, high = sorted((new.runs, old.runs))
        if high % low:
            return self.moved(self.moved(value, Spot((1, size), 0)), new).tensor
        # Give the batch an axis of its own, and swap that with the block that it has to pass.
        before = (low,) if low > 1 else ()
        after = (size // high,) if size > high else ()
        early = Spot((*before, 1, high // low, *after), len(before))
        late = Spot((*before, high // low, 1, *after), len(before) + 1)
        for spot in (early, late, new) if old.runs == low else (late, early, new):
            value = self.moved(value, spot)
        return value.tensor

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
