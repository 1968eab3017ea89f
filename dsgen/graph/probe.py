"""Questions about a graph that only running it answers. Nothing here changes the graph."""

from collections.abc import Sequence
from dataclasses import replace

from dsgen.graph.original import Original, with_free_batch
from dsgen.graph.proof import Mismatch, prove
from dsgen.graph.runtime import CannotRun, Session
from dsgen.model.graph import Graph
from dsgen.model.tensors import TYPE_CODES, TensorInfo


def batch_fault(graph: Graph, shape: Sequence[int]) -> str | None:
    """Why the graph fails or mixes images when only its declared batch changes, as in nvinfer.

    `shape` is the first input's, with the batch to try. None: it is fine, or cannot be run here.
    """
    original = _original(graph, shape)
    if original is None or shape[0] == original.batch:
        return None
    # Three images show what more would, at a fraction of the time.
    size = 2 if original.batch == 3 and shape[0] > 3 else min(shape[0], 3)
    try:
        prove(original, Session(with_free_batch(graph)).run, {}, (tuple(range(size)),))
    except (Mismatch, CannotRun) as fault:
        return str(fault)
    return None


def output_infos(graph: Graph, shape: Sequence[int]) -> tuple[TensorInfo, ...] | None:
    """The outputs at the graph's own batch and that input size; None if it cannot run."""
    original = _original(graph, shape)
    if original is None:
        return None
    return tuple(replace(t, shape=original.first_run[t.name].shape) for t in graph.outputs)


def _original(graph: Graph, shape: Sequence[int]) -> Original | None:
    image, *others = graph.inputs
    if not all(tensor.shape and tensor.dtype in TYPE_CODES for tensor in graph.inputs):
        return None
    sizes = {image.name: tuple(shape[1:])}
    sizes.update({t.name: tuple(dim or 1 for dim in (t.shape or ())[1:]) for t in others})
    try:
        return Original(graph, sizes)
    except CannotRun:
        return None
