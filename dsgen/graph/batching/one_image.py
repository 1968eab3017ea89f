"""From an export with a fixed batch above 1 to the part of it that serves the first image."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from math import prod

from dsgen.graph.batching.movement import cuts_of
from dsgen.graph.batching.placement import Spot
from dsgen.graph.batching.rule import VIEW, CannotBatch, Lane, NodeCall, call_of, reshaped_input
from dsgen.graph.batching.table import rule_for
from dsgen.graph.builder import Builder
from dsgen.graph.dependence import value_reads
from dsgen.graph.trace import Trace
from dsgen.model.graph import Node
from dsgen.model.tensors import Constant, Dims

_EXPORT_SINGLE = "export the model with batch 1, or with a dynamic batch"


def for_one_image(traced: Trace, batch: int) -> tuple[Trace, Mapping[str, Spot]]:
    """The shapes and constants for one image, and where each original tensor holds the batch.

    Parameters such as a Reshape's target are left stale: vectorising writes them from the shapes.
    """
    walk = _FirstImage(traced, batch)
    for node in traced.graph.nodes:
        walk.add(node)
    for output in traced.graph.outputs:
        if output.name in walk.owners:
            node = traced.graph.producers[output.name]
            raise CannotBatch(node, "gives an output for one image alone", _EXPORT_SINGLE)
    shapes = {**traced.shapes, **walk.added, **{n: spot.dims for n, spot in walk.spots.items()}}
    return Trace(walk.builder.graph(), shapes), walk.spots


class _FirstImage:
    def __init__(self, traced: Trace, batch: int) -> None:
        self.shapes, self.batch = traced.shapes, batch
        self.builder = Builder(traced.graph, empty=True)
        self.spots = {t.name: _spot(self.shapes[t.name], 0, 1, batch) for t in traced.graph.inputs}
        self.owners: dict[str, int] = {}
        """Tensors of a loop over the images that the exporter unrolled, each with its image."""
        self.added: dict[str, Dims] = {}

    def add(self, node: Node) -> None:
        reads = value_reads(node)
        call = call_of(node, self.shapes, self.spots, self.builder)
        if any(name in self.owners for name in reads):
            self._add_unrolled(call)
        elif not any(name in self.spots for name in reads):
            self.builder.nodes.append(node)
        elif rule_for(node) is VIEW:
            self.spots[node.outputs[0]] = _after_reshape(call, self.spots, self.batch)
            self.builder.nodes.append(node)
        elif carrier := _lane_of_batch(call, self.spots):
            self._add_on_lane(call, *carrier)
        else:
            self._add_along_batch(call)

    def _add_on_lane(self, call: NodeCall, lane: Lane, outer: int) -> None:
        for position, axis in lane.inputs.items():
            if position not in call.batched:
                spot = _spot(call.shapes[position], axis, outer, self.batch)
                part = first_image_of(call.node.inputs[position], spot, self.batch, self.builder)
                self.added[part] = spot.dims
                call = call.with_input(position, part)
        for name, dims, axis in zip(call.node.outputs, call.results, lane.outputs, strict=True):
            if name:
                self.spots[name] = _spot(dims, axis, outer, self.batch)
        self.builder.nodes.append(call.node)

    def _add_along_batch(self, call: NodeCall) -> None:
        """A node that cuts or joins along the very axis that holds the batch."""
        node, held = call.node, [self.spots[call.node.inputs[i]] for i in call.batched]
        axis, source = held[0].axis, node.inputs[0]
        if outer := _stacked_outer(call, held):
            self.spots[node.outputs[0]] = _spot(call.results[0], axis, outer, self.batch)
            self.builder.nodes.append(node)
            return
        inner = held[0].dims[axis] // held[0].outer
        block = inner * self.batch
        if call.batched != (0,) or not (parts := list(_ranges(call, axis))):
            raise _mixing(node)
        for name, start, length in parts:
            if length and start % block == length % block == 0:
                spot = _spot(self.shapes[name], axis, length // block, self.batch)
                first = start // self.batch
                cut = self.builder.slice(source, axis, first, first + spot.dims[axis])
                self.spots[name] = self.spots[cut] = spot
                self.builder.nodes.append(Node("Identity", (cut,), (name,)))
            elif held[0].outer == 1 and length == inner and start % inner == 0:
                self.owners[name] = start // inner
                if start == 0:
                    self.builder.nodes.append(Node("Identity", (source,), (name,)))
            else:
                raise _mixing(node)

    def _add_unrolled(self, call: NodeCall) -> None:
        """Only the first image's turn of the loop is kept."""
        node = call.node
        images = [self.owners[name] for name in value_reads(node) if name in self.owners]
        if len(set(images)) == 1 and not call.batched:
            self.owners.update(dict.fromkeys(filter(None, node.outputs), images[0]))
            self.builder.nodes += [node] if images[0] == 0 else []
            return
        gathers_all = (
            images == list(range(self.batch)) and call.shapes == call.shapes[:1] * self.batch
        )
        if node.op != "Concat" or not gathers_all:
            raise _mixing(node)
        self.spots[node.outputs[0]] = _spot(call.results[0], call.axis(0), 1, self.batch)
        self.builder.nodes.append(Node("Identity", node.inputs[:1], node.outputs))


def first_image_of(name: str, spot: Spot, batch: int, builder: Builder) -> str:
    """The first image's part of a tensor that has a batch but does not depend on the images."""
    blocks = (spot.runs, batch, -1)
    if name not in builder.constants:
        return builder.reshape(builder.slice(builder.reshape(name, blocks), 1, 0, 1), spot.dims)
    values = builder.constants[name].array.reshape(blocks)[:, 0]
    return builder.stored(Constant.of(values.reshape(spot.dims)), "first_image")


def _spot(whole: Dims, axis: int, outer: int, batch: int) -> Spot:
    return Spot((*whole[:axis], whole[axis] // batch, *whole[axis + 1 :]), axis, outer)


def _after_reshape(call: NodeCall, spots: Mapping[str, Spot], batch: int) -> Spot:
    runs, dims = spots[reshaped_input(call)].runs, call.results[0]
    for axis in range(len(dims)):
        before = prod(dims[:axis])
        if before and runs % before == 0 and prod(dims[: axis + 1]) % (runs * batch) == 0:
            return _spot(dims, axis, runs // before, batch)
    raise CannotBatch(call.node, f"spreads the batch of {batch} over several axes", _EXPORT_SINGLE)


def _lane_of_batch(call: NodeCall, spots: Mapping[str, Spot]) -> tuple[Lane, int] | None:
    """The lane that carries the batch, and the batch's outer factor on it."""
    held = {i: spots[call.node.inputs[i]] for i in call.batched}
    # Indices may count through the whole batch, and then the result follows them, not the data.
    leaders = [1] if call.node.op in ("Gather", "GatherND") and 1 in held else list(held)
    outers = {held[i].outer for i in leaders}
    for lane in rule_for(call.node).lanes(call):
        if len(outers) == 1 and all(lane.inputs.get(i) == held[i].axis for i in leaders):
            return lane, outers.pop()
    return None


def _mixing(node: Node) -> CannotBatch:
    return CannotBatch(node, "works across the images of the batch", _EXPORT_SINGLE)


def _ranges(call: NodeCall, axis: int) -> Iterator[tuple[str, int, int]]:
    """Each output's name, start and length, if the node only takes ranges of its input's `axis`."""
    node, whole = call.node, call.shapes[0][axis]
    if node.op == "Split" and call.axis(0) == axis:
        lengths = [dims[axis] for dims in call.results]
        yield from zip(node.outputs, accumulate([0, *lengths]), lengths, strict=False)
    elif node.op == "Slice" and len(cuts := cuts_of(call)) == 1 and cuts[0][2:] == (axis, 1):
        yield node.outputs[0], range(whole)[cuts[0][0] :].start, call.results[0][axis]
    elif node.op == "Gather" and call.axis(0) == axis and len(at := call.ints("indices", 1)) == 1:
        yield node.outputs[0], at[0] % whole, 1


def _stacked_outer(call: NodeCall, spots: list[Spot]) -> int | None:
    """The batch's outer factor after whole batches are put one behind another."""
    axis = spots[0].axis
    if call.node.op == "Tile":
        return spots[0].outer * call.results[0][axis] // call.shapes[0][axis]
    inners = {(spot.axis, spot.dims[spot.axis] // spot.outer) for spot in spots}
    joins = call.node.op == "Concat" and call.axis(0) == axis and len(spots) == len(call.shapes)
    return sum(spot.outer for spot in spots) if joins and len(inners) == 1 else None
