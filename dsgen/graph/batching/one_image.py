"""From an export with a fixed batch above 1 to the part of it that serves the first image."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod

from dsgen.graph.batching.placement import Spot
from dsgen.graph.batching.rule import VIEW, Call, CannotBatch, Lane, call_of, reshaped_input
from dsgen.graph.batching.table import rule_for
from dsgen.graph.builder import Builder
from dsgen.graph.dependence import value_reads
from dsgen.graph.trace import Trace
from dsgen.model.tensors import Constant, Dims

_EXPORT_SINGLE = "export the model with batch 1, or with a dynamic batch"


def for_one_image(traced: Trace, batch: int) -> tuple[Trace, Mapping[str, Spot]]:
    """The shapes and constants for one image, and where each original tensor holds the batch.

    Parameters such as a Reshape's target are left stale: vectorising writes them from the shapes.
    """
    graph, builder = traced.graph, Builder(traced.graph, empty=True)
    spots = {t.name: _spot(traced.shapes[t.name], 0, 1, batch) for t in graph.inputs}
    shapes = dict(traced.shapes)
    for node in graph.nodes:
        if not any(name in spots for name in value_reads(node)):
            builder.nodes.append(node)
            continue
        call = call_of(node, traced.shapes, spots, builder)
        if rule_for(node) is VIEW:
            spots[node.outputs[0]] = _after_reshape(call, spots, batch)
            builder.nodes.append(node)
            continue
        lane, outer = _lane_of_batch(call, spots)
        for position, axis in lane.inputs.items():
            if position not in call.batched:
                spot = _spot(call.shapes[position], axis, outer, batch)
                part = first_image_of(node.inputs[position], spot, batch, builder)
                shapes[part] = spot.dims
                call = call.with_input(position, part)
        for name, dims, axis in zip(node.outputs, call.results, lane.outputs, strict=True):
            if name:
                spots[name] = _spot(dims, axis, outer, batch)
        builder.nodes.append(call.node)
    shapes.update({name: spot.dims for name, spot in spots.items()})
    single = replace(graph, nodes=tuple(builder.nodes), constants=builder.constants)
    return Trace(single, shapes), spots


def first_image_of(name: str, spot: Spot, batch: int, builder: Builder) -> str:
    """The first image's part of a tensor that has a batch but does not depend on the images."""
    blocks = (spot.runs, batch, -1)
    if name not in builder.constants:
        return builder.reshape(builder.slice(builder.reshape(name, blocks), 1, 0, 1), spot.dims)
    part = builder.fresh("first_image")
    values = builder.constants[name].array.reshape(blocks)[:, 0]
    builder.constants[part] = Constant.of(values.reshape(spot.dims))
    return part


def _spot(whole: Dims, axis: int, outer: int, batch: int) -> Spot:
    return Spot((*whole[:axis], whole[axis] // batch, *whole[axis + 1 :]), axis, outer)


def _after_reshape(call: Call, spots: Mapping[str, Spot], batch: int) -> Spot:
    runs, dims = spots[reshaped_input(call)].runs, call.results[0]
    for axis in range(len(dims)):
        before = prod(dims[:axis])
        if before and runs % before == 0 and prod(dims[: axis + 1]) % (runs * batch) == 0:
            return _spot(dims, axis, runs // before, batch)
    raise CannotBatch(call.node, f"spreads the batch of {batch} over several axes", _EXPORT_SINGLE)


def _lane_of_batch(call: Call, spots: Mapping[str, Spot]) -> tuple[Lane, int]:
    """The lane that carries the batch, and the batch's outer factor on it."""
    held = {i: spots[call.node.inputs[i]] for i in call.batched}
    # Indices may count through the whole batch, and then the result follows them, not the data.
    leaders = [1] if call.node.op in ("Gather", "GatherND") and 1 in held else list(held)
    outers = {held[i].outer for i in leaders}
    for lane in rule_for(call.node).lanes(call):
        if len(outers) == 1 and all(lane.inputs.get(i) == held[i].axis for i in leaders):
            return lane, outers.pop()
    raise CannotBatch(call.node, "works across the images of the batch", _EXPORT_SINGLE)
