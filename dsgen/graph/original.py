"""The user's graph as the reference: at the batch that it was exported with, on test images."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import numpy as np

from dsgen.graph.builder import Array
from dsgen.graph.dependence import constant_reshapes
from dsgen.graph.runtime import CannotRun, Session
from dsgen.model.graph import Graph
from dsgen.model.tensors import TYPE_CODES, Dims

Tensors = Mapping[str, Array]
Span = tuple[int, int]
IMAGES = 4
_UNIT, _CENTRED, _BYTES = (0, 1), (-4, 4), (0, 256)
HALF_STEP = 2.0**-10
_HAIR = 1e-4
_LARGEST_GUESSED_BATCH = 64


def with_free_batch(graph: Graph) -> Graph:
    """Only the inputs' declarations change, as when nvinfer builds an engine."""
    inputs = (replace(t, shape=(None, *t.shape[1:])) if t.shape else t for t in graph.inputs)
    return replace(graph, inputs=tuple(inputs))


class Original:
    def __init__(self, graph: Graph, sizes: Mapping[str, Dims]) -> None:
        """`sizes` has each input's shape without the batch, the image's first."""
        self.graph, self.sizes = graph, sizes
        self._session = Session(with_free_batch(graph))
        self._answers: dict[tuple[Span, int], Tensors] = {}
        self._types = {tensor.name: tensor.dtype or "float32" for tensor in graph.inputs}
        self.is_half = _computes_in_float16(graph)
        image = next(iter(sizes))
        # Nothing says which range a model expects, and some are blind to the wrong one.
        self.spans = (_UNIT, _CENTRED, _BYTES) if "float" in self._types[image] else (_BYTES,)
        declared = next(t.shape[0] for t in graph.inputs if t.name == image and t.shape)
        self.batch, self.first_run = self._true_batch(declared)

    def images(self, span: Span) -> Tensors:
        """`IMAGES` distinct values for each input, in its own type."""
        return {
            name: _test_values(dims, self._types[name], span, seed)
            for seed, (name, dims) in enumerate(self.sizes.items())
        }

    def batches(self, images: Tensors, size: int) -> list[Tensors]:
        starts = range(0, IMAGES, size)
        picks = [np.arange(start, start + size) % IMAGES for start in starts]
        return [{name: values[pick] for name, values in images.items()} for pick in picks]

    def answers(self, span: Span, runs: Mapping[str, int], nudge: int = 0) -> Tensors:
        """Each output as one flat row an image. `nudge` moves the images by a hair, up or down."""
        # Only one span's answers are kept, since outputs can be larger than the model.
        self._answers = {key: kept for key, kept in self._answers.items() if key[0] == span}
        if (span, nudge) not in self._answers:
            step = nudge * (span[1] - span[0]) * (HALF_STEP if self.is_half else _HAIR)
            images = {name: _nudged(values, step) for name, values in self.images(span).items()}
            known = [self.first_run] if (span, nudge) == (self.spans[0], 0) else []
            rest = self.batches(images, self.batch)[len(known) :]
            self._answers[span, nudge] = self._stacked(chain(known, map(self._session.run, rest)))
        return {
            name: self._rows(found, runs.get(name))
            for name, found in self._answers[span, nudge].items()
        }

    def batch_axes(self) -> dict[str, int]:
        """Where each output of a graph that batches has its batch: the axis that grows with it."""
        if all(output.shape[:1] == (self.batch,) for output in self.first_run.values()):
            return dict.fromkeys(self.first_run, 0)
        larger = self._session.run(self.batches(self.images(self.spans[0]), self.batch + 1)[0])
        growth = (self.batch, self.batch + 1)
        return {
            name: axis
            for name, output in self.first_run.items()
            for axis, lengths in enumerate(zip(output.shape, larger[name].shape, strict=False))
            if lengths == growth
        }

    def _stacked(self, results: Iterable[Tensors]) -> Tensors:
        count = -(-IMAGES // self.batch)
        stacks = {name: np.empty((count, *v.shape), v.dtype) for name, v in self.first_run.items()}
        for place, result in enumerate(results):
            for name, stack in stacks.items():
                if result[name].shape != stack.shape[1:]:
                    raise CannotRun(f"the shape of '{name}' changes with the image")
                stack[place] = result[name]
        return stacks

    def _rows(self, stack: Array, runs: int | None) -> Array:
        count = len(stack)
        if runs is None and stack.shape[1:2] != (self.batch,):  # the same for every image
            return stack.reshape(count, -1).repeat(self.batch, axis=0)[:IMAGES]
        rows = stack.reshape(count, runs or 1, self.batch, -1).swapaxes(1, 2)
        return rows.reshape(count * self.batch, -1)[:IMAGES]

    def _true_batch(self, declared: int | None) -> tuple[int, Tensors]:
        """The declaration may have been edited, or be dynamic in name only."""
        written = {target[0] for _, target in constant_reshapes(self.graph)}
        guesses = sorted(size for size in written if 1 < size <= _LARGEST_GUESSED_BATCH)
        images = self.images(self.spans[0])
        ran: list[tuple[int, Tensors]] = []
        failures = []
        for size in dict.fromkeys([declared or 1, 1, *guesses[:8]]):
            try:
                ran.append((size, self._session.run(self.batches(images, size)[0])))
            except CannotRun as failure:
                failures.append(failure)
                continue
            if self._is_as_declared(*ran[-1], declared):
                return ran[-1]
        if not ran:
            raise failures[0]
        return ran[0]

    def _is_as_declared(self, size: int, results: Tensors, declared: int | None) -> bool:
        leading = [(t.shape[0], results[t.name].shape[:1]) for t in self.graph.outputs if t.shape]
        return all(found == (size,) for stated, found in leading if stated == declared)


def _computes_in_float16(graph: Graph) -> bool:
    half = TYPE_CODES["float16"]
    casts = (node.attrs.get("to") for node in graph.nodes if node.op == "Cast")
    return half in casts or any(tensor.dtype == "float16" for tensor in graph.inputs)


def _test_values(dims: Dims, dtype: str, span: Span, seed: int) -> Array:
    if seed and "float" not in dtype:  # a further input: a mask, or sizes
        low, high = (0, 2) if len(dims) > 1 or dtype == "bool" else (64, 128)
        return np.random.default_rng(seed).integers(low, high, (IMAGES, *dims)).astype(dtype)
    total = _patterns(dims, seed) >> int(dtype == "int8")
    # 256 even steps are exact in float16 too.
    low, high = span
    return np.asarray(total * np.float32((high - low) / 256) + low, dtype)


@lru_cache(maxsize=1)
def _patterns(dims: Dims, seed: int) -> Array:
    """Pure noise averages out to the same answer, so there is structure at several scales."""
    rng = np.random.default_rng(seed)
    total = rng.integers(0, 48, (IMAGES, *dims), np.uint8)
    for cells, strength in ((2, 80), (5, 64), (17, 40)):
        coarse = [min(dim, cells) if dim > 4 else dim for dim in dims]
        pattern = rng.integers(0, strength, (IMAGES, *coarse), np.uint8)
        for axis, (dim, count) in enumerate(zip(dims, coarse, strict=True), start=1):
            pattern = pattern.take(np.arange(dim) * count // dim, axis)
        total += pattern
    total += np.linspace(0, 24, IMAGES).astype(np.uint8).reshape(-1, *[1] * len(dims))
    return total


def _nudged(values: Array, step: float) -> Array:
    if not step or values.dtype.kind != "f":
        return values
    signs = np.random.default_rng(0).choice((-1, 1), values.shape)
    return np.asarray(values + signs * step, values.dtype)
