"""Rules for the layers to which ONNX gives a batch axis of their own."""

from dataclasses import replace
from math import prod

from dsgen.graph.batching.placement import Placer
from dsgen.graph.batching.rule import CannotBatch, Emit, Lane, NodeCall, Rule, viewed


def batch_first(*positions: int) -> Rule:
    """The inputs at `positions` and the output have the batch on axis 0."""

    def lanes(call: NodeCall) -> list[Lane]:
        if call.node.attrs.get("training_mode"):
            raise CannotBatch(
                call.node, "is in training mode", "call `model.eval()` before the export"
            )
        if any(name in call.builder.source.consumers for name in call.node.outputs[1:]):
            raise CannotBatch(call.node, "has a second output that spans the whole batch")
        return call.lanes_on([0], [i for i in positions if i in call.given])

    return Rule(lanes)


def _lower_dynamic_convolution(call: NodeCall, emit: Emit) -> str | None:
    """A 1x1 convolution whose weights come from the image, as in mask heads, is a product."""
    (count, channels, *area), (filters, _, *kernel) = call.shapes[:2]
    if call.batched == (0,) or max(kernel) > 1 or tuple(area) != call.results[0][2:]:
        return None
    groups, cells = call.node.attrs.get("group", 1), prod(area)
    result = (count, groups, filters // groups, cells)
    weights = viewed(call, emit, call.node.inputs[1], (*result[1:3], channels // groups))
    pixels = viewed(call, emit, call.node.inputs[0], (count, groups, channels // groups, cells))
    product = emit("MatMul", [weights, pixels], result)
    if not call.node.input(2):
        return product
    bias = viewed(call, emit, call.node.inputs[2], (*result[1:3], 1))
    return emit("Add", [product, bias], result)


def _recurrent_lanes(call: NodeCall) -> list[Lane]:
    axis = 0 if call.node.attrs.get("layout") else 1
    sequence, lengths, hidden, cell = 0, 4, 5, 6
    inputs = {sequence: axis, lengths: 0, hidden: axis, cell: axis}
    outputs = (2 * axis, axis, axis)[: len(call.results)]
    return [Lane({i: own for i, own in inputs.items() if i in call.given}, outputs)]


def _respell_grid_size(call: NodeCall, lane: Lane, placer: Placer) -> NodeCall:
    size = (call.shapes[0][0], *call.ints("size", 1)[1:])
    return call.with_input(1, placer.shape_of(size, 0))


def _respell_image_indices(call: NodeCall, lane: Lane, placer: Placer) -> NodeCall:
    """Each image's regions must point at that image's feature maps."""
    b, maps, regions = placer.builder, call.shapes[0][0], call.shapes[1][0]
    total = b.squeeze(placer.shape_of((maps,), 0), [0])
    starts = b.reshape(b.op("Range", b.ints(0), total, b.ints(maps)), [-1, 1])
    indices = b.op("Add", b.reshape(call.node.inputs[2], [-1, regions]), starts)
    return call.with_input(2, b.reshape(indices, [-1]))


def _rotary_lanes(call: NodeCall) -> list[Lane]:
    return call.lanes_on([0], (0, 3) if 3 in call.given else (0, 1, 2))


CONVOLUTION = replace(batch_first(0), lower=_lower_dynamic_convolution)
RECURRENT = Rule(_recurrent_lanes)
ROTARY = Rule(_rotary_lanes)
AFFINE_GRID = Rule(lambda call: call.lanes_on([0]), respell=_respell_grid_size)
ROI_ALIGN = Rule(lambda call: call.lanes_on([0], (0, 1, 2)), respell=_respell_image_indices)
