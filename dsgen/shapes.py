"""Shapes, for the configs and the models alike. None stands for a free dimension."""

from collections.abc import Sequence


def size_text(dims: Sequence[int | None]) -> str:
    return "x".join("?" if dim is None else str(dim) for dim in dims)


def fits(shape: Sequence[int | None], dims: Sequence[int | None]) -> bool:
    """A free dimension takes any size."""
    pairs = zip(shape, dims, strict=False)
    return len(shape) == len(dims) and all(own in (None, dim) for own, dim in pairs)
