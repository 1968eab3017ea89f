"""From an export with a fixed batch above 1 to the part of it that serves the first image."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

from dsgen.graph.batching.rule import VIEW, Call, CannotBatch, call_of
from dsgen.graph.batching.table import rule_for
from dsgen.graph.builder import Builder
from dsgen.graph.dependence import value_reads
from dsgen.graph.trace import Dims, Trace
from dsgen.model.graph import Node
from dsgen.model.tensors import Constant

_EXPORT_SINGLE = "export the model with batch 1, or with a dynamic batch"


@dataclass(frozen=True)
class BatchPlace:
    """The batch is a factor of `axis`, whose index is (outer, image, inner)."""

    axis: int
    outer: int = 1

    def runs(self, dims: Dims) -> int:
        """Into how many runs one image's elements are divided."""
        return prod(dims[: self.axis]) * self.outer


def for_one_image(traced: Trace, batch: int) -> tuple[Trace, Mapping[str, BatchPlace]]:
    """The shapes and constants for one image, and where each original tensor holds the batch.

    Parameters such as a Reshape's target are left stale: vectorising writes them from the shapes.
    """
    graph, builder = traced.graph, Builder(traced.graph, empty=True)
    places = {tensor.name: BatchPlace(0) for tensor in graph.inputs}
    shapes = dict(traced.shapes)
    for node in graph.nodes:
        if not any(name in places for name in value_reads(node)):
            builder.nodes.append(node)
            continue
        call = call_of(node, traced.shapes, places, builder)
        if rule_for(node) is VIEW:
            places[node.outputs[0]] = _after_reshape(call, places, batch)
            builder.nodes.append(node)
            continue
        axes, outputs, outer = _lane_of_batch(call, places)
        for position, axis in axes.items():
            if position not in call.batched:
                name, dims = node.inputs[position], call.shapes[position]
                part = first_image_of(name, dims, BatchPlace(axis, outer), batch, builder)
                shapes[part] = _divided(dims, axis, batch)
                call = call.with_input(position, part)
        named = zip(node.outputs, outputs, strict=True)
        places.update({name: BatchPlace(axis, outer) for name, axis in named if name})
        builder.nodes.append(call.node)
    shapes.update({n: _divided(shapes[n], place.axis, batch) for n, place in places.items()})
    single = replace(graph, nodes=tuple(builder.nodes), constants=builder.constants)
    return Trace(single, shapes), places


def first_image_of(name: str, dims: Dims, place: BatchPlace, batch: int, builder: Builder) -> str:
    """The first image's part of a tensor that has a batch but does not depend on the images."""
    blocks, single = (place.runs(dims), batch, -1), _divided(dims, place.axis, batch)
    if name not in builder.constants:
        return builder.reshape(builder.slice(builder.reshape(name, blocks), 1, 0, 1), single)
    part = builder.fresh("first_image")
    values = builder.constants[name].array.reshape(blocks)[:, 0]
    builder.constants[part] = Constant.of(values.reshape(single))
    return part


def _divided(dims: Dims, axis: int, batch: int) -> Dims:
    return (*dims[:axis], dims[axis] // batch, *dims[axis + 1 :])


def _after_reshape(call: Call, places: Mapping[str, BatchPlace], batch: int) -> BatchPlace:
    if call.batched != (0,):
        raise CannotBatch(call.node, "takes its shape from what the image shows")
    runs, dims = places[call.node.inputs[0]].runs(call.shapes[0]), call.results[0]
    for axis in range(len(dims)):
        before = prod(dims[:axis])
        if before and runs % before == 0 and prod(dims[: axis + 1]) % (runs * batch) == 0:
            return BatchPlace(axis, runs // before)
    raise _mixes(call.node, f"spreads the batch of {batch} over several axes")


def _lane_of_batch(
    call: Call, places: Mapping[str, BatchPlace]
) -> tuple[Mapping[int, int], tuple[int, ...], int]:
    """The lane's input axes and output axes, and the batch's outer factor on it."""
    held = {i: places[call.node.inputs[i]] for i in call.batched}
    # Indices may count through the whole batch, and then the result follows them, not the data.
    leaders = [1] if call.node.op in ("Gather", "GatherND") and 1 in held else list(held)
    outers = {held[i].outer for i in leaders}
    for lane in rule_for(call.node).lanes(call):
        if len(outers) == 1 and all(lane.inputs.get(i) == held[i].axis for i in leaders):
            return lane.inputs, lane.outputs, outers.pop()
    raise _mixes(call.node, "works across the images of the batch")


def _mixes(node: Node, why: str) -> CannotBatch:
    return CannotBatch(node, why, _EXPORT_SINGLE)
