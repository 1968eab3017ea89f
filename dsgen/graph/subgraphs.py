"""The bodies of If and Loop nodes, written out in the graph itself."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dsgen.graph.builder import Builder
from dsgen.graph.dependence import image_dependent, ops_in
from dsgen.model.graph import Graph, Node
from dsgen.model.onnx.read import contents_of
from dsgen.model.onnx.schema import pb


def inline_branch(choice: Node, condition: bool, b: Builder) -> None:
    body = choice.attrs["then_branch" if condition else "else_branch"].g
    _give(choice, _inline(body, (), b), b)


def flattened(graph: Graph) -> Graph:
    """Each Loop as its first turn, and each If around an NMS as that branch. The caller proves it.

    TensorFlow loops over the pictures of a batch, and torchvision skips the NMS of no boxes.
    """
    b, dependent = Builder(graph, empty=True), image_dependent(graph)
    for node in graph.nodes:
        if node.op == "Loop" and dependent.intersection(node.outputs):
            body, carried = node.attrs["body"].g, len(node.inputs) - 2
            turn, going = ([1] * len(v.type.tensor_type.shape.dim) for v in body.input[:2])
            first = b.ints(np.zeros(turn)), b.constant(np.ones(going), bool), *node.inputs[2:]
            results = _inline(body, first, b)[1:]
            _give(node, results[:carried] + [b.unsqueeze(x, [0]) for x in results[carried:]], b)
        elif node.op == "If" and "NonMaxSuppression" in ops_in(node):
            then = replace(node, attrs={"then_branch": node.attrs["then_branch"]})
            inline_branch(node, "NonMaxSuppression" in ops_in(then), b)
        else:
            b.nodes.append(node)
    return graph if tuple(b.nodes) == graph.nodes else flattened(b.graph())


def _inline(body: "pb.GraphProto", arguments: Sequence[str], b: Builder) -> list[str]:
    nodes = [Node("Identity", (x,), (v.name,)) for x, v in zip(arguments, body.input, strict=False)]
    inner, constants = contents_of(body, Path())
    nodes += inner
    # Sibling branches may use the same names. A nested branch knows its tensors by name.
    captured = {name for node in nodes for name in node.captures}
    own = {*constants, *(name for node in nodes for name in node.outputs if name)} - captured
    names = {name: b.fresh("branch") for name in sorted(own)}
    b.constants.update({names.get(name, name): value for name, value in constants.items()})
    b.nodes += [replace(n.renamed(names), name="") for n in nodes if n.op != "Constant"]
    return [names.get(value.name, value.name) for value in body.output]


def _give(node: Node, results: Sequence[str], b: Builder) -> None:
    pairs = zip(results, node.outputs, strict=False)
    b.nodes += [Node("Identity", (inner,), (outer,)) for inner, outer in pairs if outer]
