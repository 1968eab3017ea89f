"""Output tensors, read the way C++ parsers read them: as bytes, whatever their type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.parsers import Misfit
from dsgen.emulation.boxes import Detections
from dsgen.emulation.network import Outputs
from dsgen.graph.builder import Array

Labels = Sequence[Sequence[str]]


@dataclass(frozen=True)
class ParserInput:
    outputs: Outputs
    size: tuple[int, int]
    """The network's width and height."""
    config: InferConfig
    built_with: Mapping[str, Any]
    """What a generated parser has compiled in."""
    labels: Labels

    @property
    def class_count(self) -> int:
        return int(self.config["num-detected-classes"])

    def threshold(self, class_id: int) -> float:
        return float(self.config.class_value(class_id, "pre-cluster-threshold"))

    def passes(self, boxes: Detections) -> Array:
        """Whether each box is of a known class, and reaches that class's threshold."""
        limits = np.array(list(map(self.threshold, boxes.classes.tolist())), np.float32)
        return (boxes.classes >= 0) & (boxes.classes < self.class_count) & (boxes.scores >= limits)

    def clipped(self, corners: Array, margin: int = 1) -> Array:
        return np.asarray(corners.clip(0, np.tile(self.size, 2) - margin))

    def in_pixels(self, fractions: Array) -> Array:
        return np.asarray(fractions * np.tile(self.size, 2))


def numbers(tensor: Array, *shape: int, dtype: type = np.float32) -> Array:
    """The start of the tensor's bytes, taken for an array of this shape and type."""
    count = int(np.prod(shape))
    if count * np.dtype(dtype).itemsize > tensor.nbytes:
        raise Misfit(f"reads {count} numbers from a tensor that has {tensor.size}")
    return np.frombuffer(tensor.tobytes(), dtype, count).reshape(shape)


def dims(tensor: Array, rank: int) -> tuple[int, ...]:
    if tensor.ndim != rank:
        raise Misfit(f"needs a tensor of rank {rank}, not {list(tensor.shape)}")
    return tuple(tensor.shape)


def class_ids(values: Array) -> Array:
    """C's cast of a float, with -1 for what no class can be."""
    return np.where(np.abs(values) < 2**31, values, -1).astype(np.int64)


def from_centres(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2])
