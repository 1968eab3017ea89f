"""The tensors that grow too large for FP16, found by running the graph."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from dsgen.graph.builder import Array, Builder
from dsgen.graph.dependence import image_dependent, value_reads
from dsgen.graph.runtime import CannotRun, Session
from dsgen.model.graph import Graph, Node
from dsgen.model.half_precision import LARGEST_HALF
from dsgen.model.ops import BOUNDED, GROWING

_HEADROOM = 2
"""Other pictures give larger values than the few that are tried."""


def large_tensors(graph: Graph, batches: Iterable[Array]) -> set[str]:
    """Empty too where onnxruntime cannot run the graph."""
    b, dependent = Builder(graph, empty=True), image_dependent(graph)
    peaks = {}
    for node in graph.nodes:
        b.nodes.append(node)
        if node.op in GROWING and node.outputs[0] in dependent:
            peaks[node.outputs[0]] = b.op("ReduceMax", b.op("Abs", node.outputs[0]), keepdims=0)
    found: set[str] = set()
    with suppress(CannotRun):
        session = Session(b.graph().giving(peaks.values()))
        for batch in batches:
            values = session.run({graph.inputs[0].name: batch})
            floats = (name for name in peaks if values[peaks[name]].dtype.name == "float32")
            found.update(name for name in floats if values[peaks[name]] > LARGEST_HALF / _HEADROOM)
    return found


def nodes_touching(graph: Graph, large: Collection[str]) -> list[Node]:
    """Those that make or read a large tensor, also after it was only moved about."""
    tensors, nodes = set(large), []
    for node in graph.nodes:
        if tensors.intersection((*value_reads(node), *node.outputs)):
            nodes.append(node)
            if node.op not in GROWING | BOUNDED:
                tensors.update(node.outputs)
    return nodes
