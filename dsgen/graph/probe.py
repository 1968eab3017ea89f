"""Questions about a graph that only running it answers. Nothing here changes the graph."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dsgen.graph.original import Original, with_free_batch
from dsgen.graph.proof import Mismatch, prove
from dsgen.graph.runtime import CannotRun, Session
from dsgen.model.graph import Graph
from dsgen.model.tensors import TYPE_CODES, TensorInfo, filled


class GraphProbe:
    """One run of the graph at `size`, the first input's shape without the batch, serves all."""

    def __init__(self, graph: Graph, size: Sequence[int]) -> None:
        self.graph, self.size = graph, size
        self._original: Original | None = None
        if all(tensor.shape and tensor.dtype in TYPE_CODES for tensor in graph.inputs):
            sizes = {tensor.name: filled(tensor.shape)[1:] for tensor in graph.inputs}
            with suppress(CannotRun):
                self._original = Original(graph, {**sizes, graph.inputs[0].name: tuple(size)})

    def batch_fault(self, batch: int) -> str | None:
        """Why the graph fails or mixes images when only its declared batch changes, as in nvinfer.

        None: it is fine, or cannot be run here.
        """
        original = self._original
        if original is None or batch == original.batch:
            return None
        # Three images show what more would, at a fraction of the time.
        size = 2 if original.batch == 3 and batch > 3 else min(batch, 3)
        try:
            prove(original, Session(with_free_batch(self.graph)).run, {}, (tuple(range(size)),))
        except (Mismatch, CannotRun) as fault:
            return str(fault)
        return None

    def outputs(self) -> tuple[TensorInfo, ...] | None:
        """At the graph's own batch; None if it cannot run."""
        if self._original is None:
            return None
        found = self._original.first_run
        return tuple(replace(t, shape=found[t.name].shape) for t in self.graph.outputs)
