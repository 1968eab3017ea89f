"""Graphs with an operator that onnxruntime cannot run, such as a TensorRT plugin."""

import re
from dataclasses import replace

from dsgen.graph.batching.rule import CannotBatch
from dsgen.graph.batching.table import RULES, rule_for
from dsgen.graph.dependence import baked_reshapes, downstream, image_dependent
from dsgen.model.graph import Graph, Node
from dsgen.model.tensors import TensorInfo


def split_at_unrunnable(
    graph: Graph, complaint: str, batch: int | None
) -> tuple[Graph, list[Node]]:
    """The head that onnxruntime can run, and the tail from the first node that it cannot.

    The head's outputs include what the tail reads. `complaint` is onnxruntime's message, and
    `batch` the one that the input declares.
    """
    words = set(re.findall(r"\w+", complaint))
    named = [n for n in graph.nodes if n.op in words and n.op != "Constant"]
    foreign = set(named) or {node for node in graph.nodes if node.op != "Constant"}
    late = downstream(graph, foreign)
    tail = [node for node in graph.nodes if node in foreign or late.intersection(node.reads)]
    for node in tail:
        if batch and node.op not in RULES and node in named and not _is_plugin(node):
            rule_for(node)
    if baked := [node for node in baked_reshapes(graph, batch or 1) if node in set(tail)]:
        raise CannotBatch(
            tail[0], f"cannot be run by onnxruntime, and {baked[0]} after it has a fixed batch"
        )
    dependent = image_dependent(graph) - late - {tensor.name for tensor in graph.inputs}
    declared = {output.name: output for output in graph.outputs}
    needed = dict.fromkeys([*(name for node in tail for name in node.reads), *declared])
    outputs = tuple(declared.get(n, TensorInfo(n, None, None)) for n in needed if n in dependent)
    return replace(graph, outputs=outputs).pruned(), tail


def joined(graph: Graph, head: Graph, tail: list[Node]) -> Graph:
    """`graph` with its head replaced. A plugin takes axis 0 of its tensors for the batch."""
    rewritten = {output.name: output for output in head.outputs}
    made = {*head.producers, *head.constants}
    others = [node for node in graph.nodes if not made.intersection(node.outputs)]
    if head.opset != graph.opset:
        raise CannotBatch(tail[0], f"cannot be carried from opset {graph.opset} to {head.opset}")
    outputs = tuple(
        rewritten.get(t.name) or replace(t, shape=t.shape and (None, *t.shape[1:]))
        for t in graph.outputs
    )
    constants = {**graph.constants, **head.constants}
    return replace(
        head, nodes=(*head.nodes, *others), outputs=outputs, constants=constants
    ).pruned()


def _is_plugin(node: Node) -> bool:
    signs = " ".join([node.op, node.domain, *node.attrs])
    return re.search("trt|tensorrt|plugin", signs, re.IGNORECASE) is not None
