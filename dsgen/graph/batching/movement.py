"""Rules for operators that reorder, cut, pad or stretch a tensor."""

from dataclasses import replace
from math import prod

import numpy as np

from dsgen.graph.batching.placement import Placer
from dsgen.graph.batching.rule import CannotBatch, Emit, Lane, NodeCall, Rule, reshaped_input


def _unchanged_lanes(call: NodeCall) -> list[Lane]:
    before, after = call.shapes[0], call.results[0]
    return call.lanes_on(axis for axis in range(call.rank) if before[axis] == after[axis])


def _order(call: NodeCall) -> list[int]:
    return list(call.node.attrs.get("perm", reversed(range(call.rank))))


TRANSPOSE = Rule(
    lambda call: [Lane({0: axis}, (place,)) for place, axis in enumerate(_order(call))],
    lambda call: call.lifted().with_attrs(perm=[0, *(axis + 1 for axis in _order(call))]),
)


def cuts_of(call: NodeCall) -> list[tuple[int, int, int, int]]:
    """The start, end, axis and step of each cut that changes something."""
    starts, ends = call.ints("starts", 1), call.ints("ends", 2)
    axes = [axis % call.rank for axis in call.ints("axes", 3)] or range(len(starts))
    steps = call.ints("steps", 4) or [1] * len(starts)
    before, after = call.shapes[0], call.results[0]
    return [
        (start, end, axis, step)
        for start, end, axis, step in zip(starts, ends, axes, steps, strict=True)
        if before[axis] != after[axis] or (step < 0 and before[axis] > 1)
    ]


def _with_cuts(call: NodeCall, shift: int) -> NodeCall:
    starts, ends, axes, steps = zip(*cuts_of(call), strict=True)
    call = call.with_ints("starts", 1, starts, 10).with_ints("ends", 2, ends, 10)
    call = call.with_ints("axes", 3, [axis + shift for axis in axes], 10)
    return call.with_ints("steps", 4, steps, 10) if call.node.input(4) else call


def _slice_lanes(call: NodeCall) -> list[Lane]:
    cut = {axis for _, _, axis, _ in cuts_of(call)}
    return call.lanes_on(axis for axis in range(call.rank) if axis not in cut)


SLICE = Rule(
    _slice_lanes,
    lambda call: _with_cuts(call, 1).lifted(),
    lambda call, lane, placer: _with_cuts(call, 0),
    lambda call, emit: None if cuts_of(call) else call.node.inputs[0],
)


def _pads(call: NodeCall) -> tuple[list[int], list[int]]:
    pads = call.ints("pads", 1)
    axes = call.ints("axes", 3) or range(call.rank)
    before, after = [0] * call.rank, [0] * call.rank
    for place, axis in enumerate(axes):
        before[axis], after[axis] = pads[place], pads[place + len(axes)]
    return before, after


def _pad_lanes(call: NodeCall) -> list[Lane]:
    before, after = _pads(call)
    return call.lanes_on(axis for axis in range(call.rank) if before[axis] == after[axis] == 0)


def _lift_pad(call: NodeCall) -> NodeCall:
    before, after = _pads(call)
    call = replace(call, node=replace(call.node, inputs=call.node.inputs[:3]))
    return call.lifted().with_ints("pads", 1, [0, *before, 0, *after], 11)


PAD = Rule(_pad_lanes, _lift_pad)
TILE = Rule(
    _unchanged_lanes,
    lambda call: call.lifted().with_input(1, call.builder.ints([1, *call.ints("repeats", 1)])),
)


def _expand_lanes(call: NodeCall) -> list[Lane]:
    before, after = call.shapes[0], call.results[0]
    added = len(after) - len(before)
    return [Lane({0: a}, (a + added,)) for a, dim in enumerate(before) if dim == after[a + added]]


def _lift_expand(call: NodeCall) -> NodeCall:
    aligned = (1,) * (len(call.results[0]) - call.rank) + call.shapes[0]
    return replace(call, shapes=(aligned, *call.shapes[1:])).lifted()


def _respell_expand(call: NodeCall, lane: Lane, placer: Placer) -> NodeCall:
    shape = [1 if axis == lane.outputs[0] else dim for axis, dim in enumerate(call.results[0])]
    return call.with_input(1, call.builder.ints(shape))


def _lower_expand(call: NodeCall, emit: Emit) -> str | None:
    source = reshaped_input(call)
    return source if prod(call.shapes[0]) == prod(call.results[0]) else None


EXPAND = Rule(_expand_lanes, _lift_expand, _respell_expand, _lower_expand)


def _resize_lanes(call: NodeCall) -> list[Lane]:
    if call.node.attrs.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise CannotBatch(call.node, "crops while it resizes")
    # A spatial axis may keep its length by chance, under a scale such as 1.1.
    return _unchanged_lanes(call)[:2]


def _respell_resize(call: NodeCall, lane: Lane, placer: Placer) -> NodeCall:
    if not call.node.input(3):
        return call
    before, after = np.array(call.shapes[0]), np.array(call.results[0])
    scales = (after / before).astype(np.float32)
    call = call.with_attrs(axes=None, keep_aspect_ratio_policy=None)
    if (scales.astype(float) * before == after).all():  # exact, and needs no run-time shape
        call = replace(call, node=replace(call.node, inputs=call.node.inputs[:2]))
        return call.with_input(2, call.builder.constant(scales))
    return call.with_input(3, placer.shape_of(call.results[0], lane.outputs[0]))


RESIZE = Rule(_resize_lanes, respell=_respell_resize)
