"""Layer normalisations that are spelt out in operators, as one node that is safe in FP16."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dsgen.graph.builder import Array, Builder
from dsgen.graph.opset import at_opset
from dsgen.graph.trace import trace
from dsgen.model.graph import Graph, Node
from dsgen.model.half_precision import Norm, spelt_out_norms
from dsgen.model.tensors import Dims, filled

OPSET = 17


def with_fused_norms(graph: Graph) -> tuple[Graph, int]:
    """With the count of those that were fused. The caller proves it."""
    (image,) = graph.inputs
    blank = np.zeros((1, *filled(image.shape)[1:]), np.float32)
    shapes = trace(graph, {image.name: blank}).shapes
    trial = Builder(graph, empty=True)
    if not any(_fused(trial, norm, shapes) for norm in spelt_out_norms(graph)):
        return graph, 0
    graph = at_opset(graph, OPSET)
    b = Builder(graph, empty=True)
    found = (_fused(b, norm, shapes) for norm in spelt_out_norms(graph))
    by_output = {node.outputs: node for node in found if node}
    nodes = tuple(by_output.get(node.outputs, node) for node in graph.nodes)
    return replace(graph, nodes=nodes, constants=b.constants).pruned(), len(by_output)


def _fused(b: Builder, norm: Norm, shapes: Mapping[str, Dims]) -> Node | None:
    """None for another kind of norm, or one that is not over the last axes."""
    graph = b.source
    centred = _maker(graph, norm.square.input(0), "Sub")
    mean = centred and _maker(graph, centred.input(1), "ReduceMean")
    last = _only_user(graph, norm.root, "Div")
    epsilon = _other_constant(graph, norm.add, norm.mean)
    if not (centred and mean and last) or epsilon is None or epsilon.dtype != np.float32:
        return None
    x, divided = centred.input(0), _maker(graph, last.input(0), "Sub")
    power = _other_constant(graph, norm.square, centred) if norm.square.op == "Pow" else np.array(2)
    if mean.input(0) != x or not divided or divided.inputs != centred.inputs or x not in shapes:
        return None
    axes, rank = _axes(graph, mean, shapes[x]), len(shapes[x])
    is_last = axes and axes[0] and axes == list(range(axes[0], rank))
    if not is_last or axes != _axes(graph, norm.mean, shapes[x]) or epsilon.size > 1 or power != 2:
        return None
    dims = shapes[x][axes[0] :]
    weights = [np.ones(dims, np.float32), np.zeros(dims, np.float32)]
    for place, op in enumerate(("Mul", "Add")):
        user = _only_user(graph, last, op)
        if user is None or (value := _other_constant(graph, user, last)) is None:
            continue
        if value.shape[-len(dims) :] == dims and value.size == weights[0].size:
            weights[place], last = value.reshape(dims), user
    attrs = {"axis": axes[0] - rank, "epsilon": float(epsilon.item())}
    inputs = (x, *map(b.constant, weights))
    return Node("LayerNormalization", inputs, last.outputs, attrs, name=b.fresh("norm"))


def _maker(graph: Graph, name: str, op: str) -> Node | None:
    node = graph.producers.get(name)
    return node if node and node.op == op else None


def _only_user(graph: Graph, node: Node, op: str) -> Node | None:
    users = graph.consumers.get(node.outputs[0], [])
    return users[0] if [user.op for user in users] == [op] else None


def _other_constant(graph: Graph, node: Node, fed_by: Node) -> Array | None:
    name = next((name for name in node.inputs if name != fed_by.outputs[0]), "")
    value = graph.constant_behind(name)
    return value.array if value and value.is_numpy else None


def _axes(graph: Graph, mean: Node, dims: Dims) -> list[int]:
    given = graph.constant_behind(mean.input(1))
    axes = mean.attrs.get("axes") or (given.integers if given else [])
    return sorted(axis % len(dims) for axis in axes) if mean.attrs.get("keepdims", 1) else []
