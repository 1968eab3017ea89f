"""How far an engine's outputs are from onnxruntime's, given that FP16 and INT8 round."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.vocabulary import ColorFormat
from dsgen.graph.builder import Array
from dsgen.graph.dependence import value_reads
from dsgen.graph.runtime import Session
from dsgen.graph.scenes import scene
from dsgen.model.graph import Graph

Tensors = Mapping[str, Array]

LIMITS = {"fp32": 0.03, "fp16": 0.1, "int8": 0.4}
"""Shares of an output's spread. Unrelated numbers differ by 1.4."""
VARIANTS = 5
"""The different inputs in a batch. They repeat after that."""
_CHOICES = {"ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "Hardmax"}
_LEAST_SPREAD = 1e-3
_MOST_ROWS, _BEST_ROWS = 30_000, 50


class Difference(NamedTuple):
    share: float
    output: str
    slot: int
    """The place in the batch."""


def variants(picture: Image.Image, shape: tuple[int, ...], config: InferConfig) -> Array:
    """Inputs that differ, so that a batch whose places are mixed up shows."""
    is_last = bool(config["network-input-order"])
    if len(shape) != 3 or shape[2 if is_last else 0] not in (1, 3):
        return np.random.default_rng(0).random((VARIANTS, *shape), np.float32)
    height, width, channels = shape if is_last else (*shape[1:], shape[0])
    first = picture.resize((width, height), Image.Resampling.BILINEAR)
    scenes = (Image.fromarray(scene(height, width, seed)) for seed in (1, 2))
    pictures = first, next(scenes), ImageOps.mirror(first), ImageOps.invert(first), next(scenes)
    mode = "L" if channels == 1 else "RGB"
    pixels = np.stack([np.atleast_3d(np.asarray(each.convert(mode))) for each in pictures])
    pixels = pixels[..., ::-1] if config.color_format == ColorFormat.BGR else pixels
    offsets = (config["offsets"] or (0,))[:channels]
    values = (pixels - np.resize(offsets, channels)) * (config["net-scale-factor"] or 1)
    return np.asarray(values if is_last else values.transpose(0, 3, 1, 2), np.float32)


def reference(graph: Graph, inputs: Tensors) -> dict[str, Array]:
    """Each variant runs alone, so that the model's own batch plays no part."""
    session, batch = Session(graph), (graph.inputs[0].shape or (1,))[0] or 1
    runs = [
        session.run({name: values[[number] * batch] for name, values in inputs.items()})
        for number in range(VARIANTS)
    ]
    return {name: np.stack([np.atleast_1d(run[name])[0] for run in runs]) for name in runs[0]}


def largest_difference(graph: Graph, expected: Tensors, got: Tensors) -> Difference:
    """`expected` has one entry for each variant, and `got` one for each place in the batch."""
    with np.errstate(all="ignore"):
        return max(_differences(_chosen_outputs(graph), expected, got))


def _differences(chosen: set[str], expected: Tensors, got: Tensors) -> Iterator[Difference]:
    spreads = {name: _spread(values) for name, values in expected.items()}
    for slot in range(len(next(iter(got.values())))):
        pairs = {
            name: _scaled(values[slot % VARIANTS], got[name][slot], spreads[name])
            for name, values in expected.items()
        }
        for name, (wanted, found) in pairs.items():
            error = np.abs(found - wanted)
            share = np.sqrt(np.mean(error**2))
            if name in chosen and np.isfinite(share):
                table = [pairs[n] for n in pairs if n in chosen and len(pairs[n][0]) == len(wanted)]
                share = min(np.quantile(error, 0.9), _in_any_order(table))
            yield Difference(float(share) if np.isfinite(share) else np.inf, name, slot)


def _spread(values: Array) -> Array:
    """For each column of a table, since boxes in pixels would hide the scores beside them."""
    finite = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    axes = (0, 1 + int(np.argmax(values.shape[1:]))) if values.ndim == 3 else None
    spread = np.maximum(finite.std(axis=axes, keepdims=True)[0], _LEAST_SPREAD)
    return np.asarray(spread + np.abs(finite).mean(axis=axes, keepdims=True)[0] / 50)


def _scaled(wanted: Array, found: Array, spread: Array) -> tuple[Array, Array]:
    """What is not finite on the CPU either counts for nothing."""
    counts = np.isfinite(wanted)
    one, other = (np.atleast_1d(np.where(counts, side / spread, 0)) for side in (wanted, found))
    return one, other


def _in_any_order(table: list[tuple[Array, Array]]) -> float:
    """Rounding reorders rows of nearly the same score. The best rows must be there somewhere."""
    rows = len(table[0][0])
    if rows > _MOST_ROWS or any(wanted.ndim > 3 or wanted[0].size > 256 for wanted, _ in table):
        return np.inf
    wanted, found = (np.hstack([pair[i].reshape(rows, -1) for pair in table]) for i in (0, 1))
    best = wanted[: min(_BEST_ROWS, (rows + 1) // 2)]
    return float(np.median([np.sqrt(((found - row) ** 2).mean(axis=1).min()) for row in best]))


def _chosen_outputs(graph: Graph) -> set[str]:
    """Those that follow from a ranking, and so can jump when a score moves a little."""
    chosen: set[str] = set()
    for node in graph.nodes:
        if node.op in _CHOICES or chosen.intersection(value_reads(node)):
            chosen.update(filter(None, node.outputs))
        elif node.op == "TopK":
            chosen.update(node.outputs[1:])
    return chosen & {output.name for output in graph.outputs}
