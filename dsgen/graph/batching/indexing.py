"""Rules for the Gather and Scatter families."""

from dataclasses import replace
from math import prod

import numpy as np

from dsgen.graph.batching.rule import Emit, Lane, NodeCall, Rule, viewed
from dsgen.model.tensors import Dims


def _elements_lanes(call: NodeCall) -> list[Lane]:
    alike = (a for a in range(call.rank) if len({dims[a] for dims in call.shapes}) == 1)
    return call.lanes_on((axis for axis in alike if axis != call.axis(0)), call.given)


ELEMENTS = Rule(
    _elements_lanes, lambda call: call.lifted(call.given).with_attrs(axis=call.axis(0) + 1)
)


def _spread(call: NodeCall, emit: Emit, indices: str, dims: Dims, full: Dims) -> str:
    """Indices shaped `dims`, repeated to one for each element of the result."""
    if (known := call.builder.constants.get(indices)) is not None:
        return call.builder.ints(np.broadcast_to(known.array.reshape(dims), full))
    return emit("Expand", [viewed(call, emit, indices, dims), call.builder.ints(full)], full)


def _gather_lanes(call: NodeCall) -> list[Lane]:
    axis, depth = call.axis(0), len(call.shapes[1])
    of_indices = [Lane({1: own}, (axis + own,)) for own in range(depth)]
    others = (own for own in range(call.rank) if own != axis)
    return of_indices + [
        Lane({0: own}, (own if own < axis else own + depth - 1,)) for own in others
    ]


def _lift_gather(call: NodeCall) -> NodeCall:
    axis, result = call.axis(0), call.results[0]
    if call.batched == (0,):
        return call.lifted().with_attrs(axis=axis + 1)
    return replace(call.lifted((1,)), results=((*result[:axis], 1, *result[axis:]),))


def _lower_gather(call: NodeCall, emit: Emit) -> str | None:
    (data, indices), axis, dims = call.node.inputs, call.axis(0), call.shapes[0]
    count = prod(call.shapes[1])
    if dims[axis] == count == 1 and 0 in call.batched:
        return data
    if len(call.batched) == 1:
        return None
    before, after = prod(dims[:axis]), prod(dims[axis + 1 :])
    table = viewed(call, emit, data, (before, dims[axis], after))
    spread = _spread(call, emit, indices, (1, count, 1), (before, count, after))
    return emit("GatherElements", [table, spread], (before, count, after), axis=1)


GATHER = Rule(_gather_lanes, _lift_gather, lower=_lower_gather)


def _flat_indices(call: NodeCall, emit: Emit, lengths: Dims) -> str:
    """Each tuple of coordinates in input 1 as one index into the flattened axes."""
    b, name, dims = call.builder, call.node.inputs[1], call.shapes[1]
    strides = [prod(lengths[axis + 1 :]) for axis in range(len(lengths))]
    if (known := call.constant(1)) is not None:
        return b.ints((known % lengths) @ strides)
    if len(lengths) == 1:
        return name
    below_zero = emit("Cast", [emit("Less", [name, b.ints(0)], dims)], dims, to=7)
    wrapped = emit("Add", [name, emit("Mul", [below_zero, b.ints(lengths)], dims)], dims)
    scaled = emit("Mul", [wrapped, b.ints(strides)], dims)
    if b.opset < 13:
        return emit("ReduceSum", [scaled], (*dims[:-1], 1), axes=[len(dims) - 1])
    return emit("ReduceSum", [scaled, b.ints([len(dims) - 1])], (*dims[:-1], 1))


def _lower_gather_nd(call: NodeCall, emit: Emit) -> str:
    dims, shared = call.shapes[0], call.node.attrs.get("batch_dims", 0)
    lengths = dims[shared : shared + call.shapes[1][-1]]
    groups, width = prod(dims[:shared]), prod(dims[shared + len(lengths) :])
    count = prod(call.shapes[1][shared:-1])
    table = viewed(call, emit, call.node.inputs[0], (groups, prod(lengths), width))
    flat, result = _flat_indices(call, emit, lengths), (groups, count, width)
    if groups == 1:
        indices = _spread(call, emit, flat, (count,), (count,))
        return emit("Gather", [table, indices], result, axis=1)
    spread = _spread(call, emit, flat, (groups, count, 1), result)
    return emit("GatherElements", [table, spread], result, axis=1)


def _lower_scatter_nd(call: NodeCall, emit: Emit) -> str:
    lengths = call.shapes[0][: call.shapes[1][-1]]
    count, width = prod(call.shapes[1][:-1]), prod(call.shapes[0][len(lengths) :])
    whole, part = (1, prod(lengths), width), (1, count, width)
    inputs = [
        viewed(call, emit, call.node.inputs[0], whole),
        _spread(call, emit, _flat_indices(call, emit, lengths), (1, count, 1), part),
        viewed(call, emit, call.node.inputs[2], part),
    ]
    return emit("ScatterElements", inputs, whole, axis=1, **call.node.attrs)


# These two are always lowered. Their lanes only show where a fixed batch goes, and there the
# leading coordinates may count the images.
def _gather_nd_lanes(call: NodeCall) -> list[Lane]:
    data, indices = call.shapes
    addressed = call.node.attrs.get("batch_dims", 0) + indices[-1]
    lanes = [
        Lane({0: axis, 1: axis} if axis < addressed and data[axis] == dim else {1: axis}, (axis,))
        for axis, dim in enumerate(indices[:-1])
    ]
    shift = len(indices) - 1 - addressed
    return lanes + [Lane({0: axis}, (axis + shift,)) for axis in range(addressed, len(data))]


def _scatter_nd_lanes(call: NodeCall) -> list[Lane]:
    data, indices, _ = call.shapes
    addressed, listed = indices[-1], len(indices) - 1
    leading = (axis for axis in range(min(addressed, listed)) if data[axis] == indices[axis])
    whole = [Lane({0: a, 2: a - addressed + listed}, (a,)) for a in range(addressed, len(data))]
    return call.lanes_on(leading, (0, 1, 2)) + whole


GATHER_ND = Rule(_gather_nd_lanes, lower=_lower_gather_nd)
SCATTER_ND = Rule(_scatter_nd_lanes, lower=_lower_scatter_nd)


def _hot_axis(call: NodeCall) -> int:
    return int(call.node.attrs.get("axis", -1)) % (call.rank + 1)


ONE_HOT = Rule(
    lambda call: [Lane({0: a}, (a + (a >= _hot_axis(call)),)) for a in range(call.rank)],
    lambda call: call.lifted().with_attrs(axis=_hot_axis(call) + 1),
)
