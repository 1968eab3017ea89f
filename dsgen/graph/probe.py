"""Questions about a graph that only running it answers. Nothing here changes the graph."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dsgen.graph.dependence import shaped_by_data
from dsgen.graph.nms.search import crowded
from dsgen.graph.original import Original, with_free_batch
from dsgen.graph.proof import Mismatch, prove
from dsgen.graph.runtime import CannotRun, Session
from dsgen.model.graph import Graph
from dsgen.model.tensors import TYPE_CODES, TensorInfo, filled

_LARGEST_TRIAL = 8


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
        if shaped_by_data(self.graph):
            fault = _overflow(original, min(batch, _LARGEST_TRIAL))
            if fault or any(None in (t.shape or [None]) for t in self.graph.outputs):
                return fault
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


def _overflow(original: Original, batch: int) -> str | None:
    """A buffer that holds one picture's objects may be too small for those of a batch."""
    images, free = original.images(original.spans[0]), with_free_batch(original.graph)
    for graph in (free, crowded(free)):
        with suppress(CannotRun):
            session = Session(graph)
            for feed in original.batches(images, original.batch):
                session.run(feed)
            try:
                session.run(original.batches(images, batch)[0])
            except CannotRun as error:
                return f"it fails at batch {batch}: {error}"
    return None
