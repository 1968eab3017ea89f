"""Rules for operators that work along some axes and leave the others alone."""

from collections.abc import Callable, Collection
from dataclasses import replace
from math import prod

from dsgen.graph.batching.rule import Emit, Lane, NodeCall, Rule


def _working_on(
    axes: Callable[[NodeCall], Collection[int]],
    shifted: Callable[[NodeCall], NodeCall],
    *,
    every_input: bool = False,
) -> Rule:
    """Every axis but `axes` is a lane. `shifted` respells the node for one more leading axis."""

    def positions(call: NodeCall) -> list[int]:
        return call.given if every_input else [0]

    def lanes(call: NodeCall) -> list[Lane]:
        return call.lanes_on((a for a in range(call.rank) if a not in axes(call)), positions(call))

    return Rule(lanes, lambda call: shifted(call).lifted(positions(call)))


def _next_axis(default: int) -> Callable[[NodeCall], NodeCall]:
    return lambda call: call.with_attrs(axis=call.axis(default) + 1)


def along_axis(default: int) -> Rule:
    return _working_on(lambda call: [call.axis(default)], _next_axis(default))


def _softmax_axes(call: NodeCall) -> Collection[int]:
    """Before opset 13, Softmax takes its axis and all later ones together."""
    return [call.axis(-1)] if call.builder.opset >= 13 else range(call.axis(1), call.rank)


def _scaled_axis(call: NodeCall) -> list[int]:
    if call.node.attrs.get("block_size"):
        return list(range(call.rank))
    return [call.axis(1)] if prod(call.shapes[1]) > 1 else []


def _summed_axis(call: NodeCall) -> list[int]:
    return [call.ints("axis", 1)[0] % call.rank]


def _variance_axes(call: NodeCall) -> list[int]:
    return [axis % call.rank for axis in call.node.attrs.get("axes", (0, 2, 3))]


def _without_empty_parts(call: NodeCall, emit: Emit) -> str | None:
    """A batch cannot be placed in a tensor with no elements."""
    parts = [name for name, dims in zip(call.node.inputs, call.shapes, strict=True) if prod(dims)]
    if len(parts) == len(call.shapes):
        return None
    return emit("Concat", parts, call.results[0], axis=call.axis(0))


SOFTMAX = _working_on(_softmax_axes, lambda c: c.with_attrs(axis=min(_softmax_axes(c)) + 1))
LAYER_NORM = _working_on(lambda call: range(call.axis(-1), call.rank), _next_axis(-1))
QUANTISE = _working_on(_scaled_axis, lambda c: _next_axis(1)(c) if _scaled_axis(c) else c)
TRIANGLE = _working_on(lambda call: (call.rank - 2, call.rank - 1), lambda call: call)
CUMULATIVE = _working_on(
    _summed_axis, lambda call: call.with_input(1, call.builder.ints(_summed_axis(call)[0] + 1))
)
VARIANCE_NORM = _working_on(
    _variance_axes, lambda call: call.with_attrs(axes=[a + 1 for a in _variance_axes(call)])
)
CONCAT = replace(
    _working_on(lambda call: [call.axis(0)], _next_axis(0), every_input=True),
    lower=_without_empty_parts,
)


def _reduced_axes(call: NodeCall) -> list[int]:
    if call.node.op in ("ArgMax", "ArgMin"):
        return [call.axis(0)]
    axes = [axis % call.rank for axis in call.ints("axes", 1)]
    return axes if axes or call.node.attrs.get("noop_with_empty_axes") else list(range(call.rank))


def _reduction_lanes(call: NodeCall) -> list[Lane]:
    reduced = _reduced_axes(call)
    kept = [axis for axis in range(call.rank) if axis not in reduced]
    keeps_dims = call.node.attrs.get("keepdims", 1)
    return [Lane({0: axis}, (axis if keeps_dims else place,)) for place, axis in enumerate(kept)]


def _lift_reduction(call: NodeCall) -> NodeCall:
    axes = [axis + 1 for axis in _reduced_axes(call)]
    if call.node.op in ("ArgMax", "ArgMin"):
        return call.lifted().with_attrs(axis=axes[0])
    if not axes:  # no axes would mean all of them, so reduce one of length 1
        call, axes = call.lifted().with_attrs(keepdims=1), [1]
    return call.lifted().with_ints("axes", 1, axes, 13 if call.node.op == "ReduceSum" else 18)


REDUCTION = Rule(_reduction_lanes, _lift_reduction)
