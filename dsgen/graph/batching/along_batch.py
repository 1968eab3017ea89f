"""Nodes of a fixed-batch export that cut or join along the very axis that holds the batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from dsgen.graph.batching.movement import cuts_of
from dsgen.graph.batching.placement import Spot
from dsgen.graph.batching.rule import Call


@dataclass(frozen=True)
class Part:
    """An output that is a range of the input's indices on that axis."""

    name: str
    start: int
    length: int


def parts_of(call: Call, axis: int) -> list[Part]:
    """Empty unless the node does nothing but take such ranges."""
    return list(_parts(call, axis)) if call.batched == (0,) else []


def _parts(call: Call, axis: int) -> Iterator[Part]:
    node, whole = call.node, call.shapes[0][axis]
    if node.op == "Split" and call.axis(0) == axis:
        lengths = [dims[axis] for dims in call.results]
        yield from map(Part, node.outputs, accumulate([0, *lengths]), lengths)
    elif node.op == "Slice" and len(cuts := cuts_of(call)) == 1 and cuts[0][2:] == (axis, 1):
        yield Part(node.outputs[0], range(whole)[cuts[0][0] :].start, call.results[0][axis])
    elif node.op == "Gather" and call.axis(0) == axis and len(at := call.ints("indices", 1)) == 1:
        yield Part(node.outputs[0], at[0] % whole, 1)


def stacked_outer(call: Call, spots: list[Spot]) -> int | None:
    """The batch's outer factor after whole batches are put one behind another."""
    axis = spots[0].axis
    if call.node.op == "Tile":
        return spots[0].outer * call.results[0][axis] // call.shapes[0][axis]
    inners = {(spot.axis, spot.dims[spot.axis] // spot.outer) for spot in spots}
    joins = call.node.op == "Concat" and call.axis(0) == axis and len(spots) == len(call.shapes)
    return sum(spot.outer for spot in spots) if joins and len(inners) == 1 else None
