"""Tensors as a model declares them, and constants whose bytes may still be on disk."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

Shape = tuple[int | None, ...]
"""None stands for a dynamic dimension."""
Dims = tuple[int, ...]

# ONNX's element types under numpy's names, with their sizes in bytes.
NUMPY_TYPES = {
    1: ("float32", 4),
    2: ("uint8", 1),
    3: ("int8", 1),
    4: ("uint16", 2),
    5: ("int16", 2),
    6: ("int32", 4),
    7: ("int64", 8),
    9: ("bool", 1),
    10: ("float16", 2),
    11: ("float64", 8),
    12: ("uint32", 4),
    13: ("uint64", 8),
}
TYPE_CODES = {name: code for code, (name, _) in NUMPY_TYPES.items()}


@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: str | None
    """numpy's name for the element type."""
    shape: Shape | None
    """None where even the rank is unknown."""

    def __str__(self) -> str:
        return f"{self.name} {shape_text(self.shape)} {self.dtype or '?'}"


def filled(shape: Shape | None) -> Dims:
    """With 1 for each dynamic dimension."""
    return tuple(dim or 1 for dim in shape or ())


def shape_text(shape: Shape | None) -> str:
    if shape is None:
        return "[unknown]"
    return "[" + ",".join("?" if dim is None else str(dim) for dim in shape) + "]"


@dataclass(frozen=True)
class FileSpan:
    path: Path
    offset: int
    length: int


@dataclass(frozen=True, eq=False)
class Constant:
    """A weight or parameter. Large ones stay in their file until somebody needs the numbers."""

    type_code: int
    shape: tuple[int, ...]
    data: bytes | FileSpan
    """Little-endian, as in ONNX's `raw_data`."""

    @staticmethod
    def of(array: "Array") -> "Constant":
        return Constant(TYPE_CODES[array.dtype.name], array.shape, array.tobytes())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.data.length if isinstance(self.data, FileSpan) else len(self.data)

    @property
    def is_numpy(self) -> bool:
        """False for types such as bfloat16 and int4, which can only be passed along."""
        return self.type_code in NUMPY_TYPES

    @property
    def integers(self) -> list[int]:
        """The values of a shape or a list of axes, without the cost of importing numpy."""
        if self.type_code == TYPE_CODES["int64"] and isinstance(self.data, bytes):
            return memoryview(self.data).cast("q").tolist()
        return [int(value) for value in self.array.ravel()]

    @property
    def array(self) -> "Array":
        import numpy as np  # late, so that inspecting a model seldom needs it

        dtype = NUMPY_TYPES[self.type_code][0]
        if isinstance(self.data, bytes):
            return np.frombuffer(self.data, dtype).reshape(self.shape)
        values = _IN_USE.get(self)
        if values is None:
            flat = np.fromfile(self.data.path, dtype, self.size, offset=self.data.offset)
            values = _IN_USE[self] = flat.reshape(self.shape)
        return values


_IN_USE: "WeakValueDictionary[Constant, Array]" = WeakValueDictionary()
"""Weights that were read: shared while anything runs on them, and then let go."""


def image_among(inputs: tuple[TensorInfo, ...]) -> TensorInfo:
    return next((tensor for tensor in inputs if len(tensor.shape or ()) == 4), inputs[0])
