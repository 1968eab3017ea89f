"""What can be told about a graph's batch without running it."""

from collections.abc import Iterable, Iterator
from typing import Any

from dsgen.model.graph import Graph, Node
from dsgen.model.ops import SHAPED_BY_DATA

_READS_ONLY_THE_SHAPE = frozenset({"Shape", "Size", "EyeLike"})


def value_reads(node: Node) -> tuple[str, ...]:
    """The tensors whose numbers reach the node's outputs."""
    if node.op in _READS_ONLY_THE_SHAPE:
        return ()
    return node.inputs[:1] if node.op == "CastLike" else node.reads


def image_dependent(graph: Graph) -> set[str]:
    """The tensors whose numbers change with the inputs'."""
    dependent = {tensor.name for tensor in graph.inputs}
    for node in graph.nodes:
        if dependent.intersection(value_reads(node)):
            dependent.update(filter(None, node.outputs))
    return dependent


def downstream(graph: Graph, nodes: Iterable[Node]) -> set[str]:
    """The tensors that these nodes make, and all that is computed from those."""
    found = {name for node in nodes for name in node.outputs if name}
    for node in graph.nodes:
        if found.intersection(node.reads):
            found.update(filter(None, node.outputs))
    return found


def ops_in(node: Node) -> set[str]:
    """Its own operator, and those of its subgraphs."""

    def inside(attributes: Iterable[Any]) -> Iterator[str]:
        for inner in (n for each in attributes if hasattr(each, "g") for n in each.g.node):
            yield from (inner.op_type, *inside(inner.attribute))

    return {node.op, *inside(node.attrs.values())}


def shaped_by_data(graph: Graph) -> Node | None:
    """The first node whose output's length depends on what the image shows."""
    found = [node for node in graph.nodes if SHAPED_BY_DATA & ops_in(node)]
    dependent = image_dependent(graph) if found else set()
    return next((node for node in found if node.outputs[0] in dependent), None)


def constant_reshapes(graph: Graph) -> Iterator[tuple[Node, list[int]]]:
    """Each Reshape of image data to a shape that is written down, with that shape."""
    dependent = image_dependent(graph)
    for node in graph.nodes:
        if node.op == "Reshape" and node.input(0) in dependent:
            target = graph.constants.get(node.input(1))
            if target is not None and len(target.shape) == 1 and target.size:
                yield node, target.integers


def baked_reshapes(graph: Graph, batch: int) -> list[Node]:
    """The Reshapes that name `batch`, or that leave no dimension free to take another."""
    return [
        node for node, target in constant_reshapes(graph) if target[0] == batch or min(target) > 0
    ]
