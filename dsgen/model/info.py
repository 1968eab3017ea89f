"""One description for ONNX files and engines, so that the rest need not ask which it was."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dsgen.model.graph import Graph
from dsgen.model.tensors import Shape, TensorInfo, image_among

# TensorRT's DataType, by number.
_ENGINE_TYPES = (
    *("float32", "float16", "int8", "int32", "bool", "uint8"),
    *("float8", "bfloat16", "int64", "int4", "float4"),
)


def engine_tensor(name: str, type_code: int, dims: Iterable[int]) -> TensorInfo:
    """A tensor as TensorRT describes it: the type is a number, a dynamic dimension negative."""
    dtype = _ENGINE_TYPES[type_code] if type_code < len(_ENGINE_TYPES) else None
    return TensorInfo(name, dtype, tuple(dim if dim >= 0 else None for dim in dims))


@dataclass(frozen=True)
class ShapeRange:
    """One input's entry in an optimisation profile."""

    min: tuple[int, ...]
    opt: tuple[int, ...]
    max: tuple[int, ...]


@dataclass(frozen=True)
class EngineFacts:
    tensorrt: tuple[int, ...] | None
    read_with: Literal["tensorrt", "trtexec", "plan file"]
    profile: Mapping[str, ShapeRange] = field(default_factory=dict)
    """Profile 0, the only one that nvinfer uses, by input name."""
    rtx: bool = False
    prefix_length: int = 0
    """Bytes of Ultralytics metadata before the engine."""
    implicit_batch: bool = False
    """Built from Caffe, UFF or etlt. Its shapes are given with a dynamic batch axis in front."""
    implicit_max_batch: int | None = None
    compute_capability: tuple[int, int] | None = None


@dataclass(frozen=True)
class BatchRange:
    min: int
    max: int | None


@dataclass(frozen=True)
class ModelInfo:
    path: Path
    inputs: tuple[TensorInfo, ...]
    """Empty where an engine's tensors could not be read."""
    outputs: tuple[TensorInfo, ...]
    metadata: Mapping[str, str] = field(default_factory=dict)
    """As ONNX holds it: each value is text, and a structured one is a Python literal."""
    graph: Graph | None = None
    engine: EngineFacts | None = None

    @property
    def kind(self) -> Literal["onnx", "engine"]:
        return "engine" if self.engine else "onnx"

    @property
    def image(self) -> TensorInfo | None:
        return image_among(self.inputs) if self.inputs else None

    @property
    def image_shape(self) -> Shape | None:
        """nvinfer always runs an engine at its optimum."""
        if self.image and self.engine and self.image.name in self.engine.profile:
            return self.engine.profile[self.image.name].opt
        return self.image.shape if self.image else None

    @property
    def batch(self) -> BatchRange | None:
        """The batch sizes that the file declares; None where it does not tell."""
        image = self.image
        if image is None or not image.shape:
            return None
        if self.engine and image.name in self.engine.profile:
            shapes = self.engine.profile[image.name]
            return BatchRange(shapes.min[0], shapes.max[0])
        if self.engine and self.engine.implicit_batch:
            return BatchRange(1, self.engine.implicit_max_batch)
        return BatchRange(image.shape[0] or 1, image.shape[0])
