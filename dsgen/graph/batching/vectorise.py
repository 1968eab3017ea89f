"""The walk over the nodes that gives a traced graph a dynamic batch."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

from dsgen.graph.batching.one_image import first_image_of, for_one_image
from dsgen.graph.batching.placement import REPEAT_COST, Placed, Placer, Spot
from dsgen.graph.batching.rule import CannotBatch, Lane, NodeCall, Rule, call_of
from dsgen.graph.batching.table import rule_for
from dsgen.graph.builder import Builder
from dsgen.graph.dependence import value_reads
from dsgen.graph.opset import at_baseline
from dsgen.graph.trace import Trace
from dsgen.model.graph import Graph, Node
from dsgen.model.tensors import Dims, TensorInfo

_MAX_RANK = 8  # TensorRT's limit
_NEW_IN_OPSET_11 = frozenset({"GatherElements", "Range"})


def vectorise(traced: Trace, batch: int) -> tuple[Graph, dict[str, int]]:
    """The graph for any batch, which is axis 0 of every input and output.

    Also into how many runs each of the original's outputs divides one image's elements.
    """
    single, spots = for_one_image(traced, batch) if batch > 1 else (traced, {})
    walk = _Vectoriser(single)
    for node in single.graph.nodes:
        walk.add(node)
    outputs = {}
    for output in single.graph.outputs:
        name = output.name
        if name not in walk.values and batch > 1 and walk.shapes[name][:1] == (batch,):
            row = Spot((1, *walk.shapes[name][1:]), 0)
            name = first_image_of(name, row, batch, walk.builder)
            walk.shapes[name] = row.dims
        tensor, dims = walk.batch_first(name, spots.get(name))
        if tensor in outputs:
            tensor = walk.builder.op("Identity", tensor)
        outputs[tensor] = TensorInfo(output.name, output.dtype, (None, *dims))
    inputs = [replace(t, shape=(None, *single.shapes[t.name][1:])) for t in single.graph.inputs]
    graph = replace(walk.builder.finish(outputs), inputs=tuple(inputs))
    runs = {name: spot.runs for name, spot in spots.items()}
    return at_baseline(graph) if graph.ops & _NEW_IN_OPSET_11 else graph, runs


class _Vectoriser:
    def __init__(self, traced: Trace) -> None:
        self.builder = Builder(traced.graph, empty=True)
        self.shapes = dict(traced.shapes)
        self.values = {
            t.name: Placed(t.name, Spot(self.shapes[t.name], 0)) for t in traced.graph.inputs
        }
        self.placer = Placer(self.builder, traced.graph.inputs[0].name)

    def add(self, node: Node) -> None:
        if not any(name in self.values for name in value_reads(node)):
            self.builder.nodes.append(node)
            return
        rule, call = rule_for(node), call_of(node, self.shapes, self.values, self.builder)
        if rule.lower and (result := rule.lower(call, self._emit)):
            if result in self.values:
                self.values[node.outputs[0]] = self.values[result]
            else:
                self.builder.nodes.append(Node("Identity", (result,), node.outputs))
            return
        call, lane, outer = self._cheapest(call, rule)
        for position in call.given:
            call = call.with_input(position, self._argument(call, position, lane, outer))
        if rule.respell:
            call = rule.respell(call, lane, self.placer)
        self.builder.nodes.append(call.node)
        for name, dims, axis in zip(node.outputs, call.results, lane.outputs, strict=True):
            if name:
                self.values[name] = Placed(name, Spot(dims, axis, outer))

    def batch_first(self, name: str, original: Spot | None) -> tuple[str, Dims]:
        """The tensor with one row for each image, and the shape of a row."""
        dims = self.shapes[name]
        value = self.values.get(name)
        axis = original.axis if original else _own_axis(dims, value)
        row = dims[:axis] + dims[axis + 1 :] if dims[axis : axis + 1] == (1,) else dims
        if value is None:
            return self.placer.repeated(self._reshaped(name, (1, *row)), (1, *row), 0), row
        return self.placer.moved(value, Spot((1, *row), 0)).tensor, row

    def _emit(self, op: str, inputs: Sequence[str], shape: Dims, **attrs: Any) -> str:
        name = self.builder.fresh(op)
        self.shapes[name] = shape
        self.add(Node(op, tuple(inputs), (name,), attrs, name))
        return name

    def _cheapest(self, call: NodeCall, rule: Rule) -> tuple[NodeCall, Lane, int]:
        calls = [call]
        if rule.lift and max(map(len, call.shapes + call.results)) < _MAX_RANK:
            calls.append(rule.lift(call))
        choices = [
            (variant, lane, outer)
            for variant in calls
            for lane in rule.lanes(variant)
            if all(position in lane.inputs for position in call.batched)
            for outer in self._outer_factors(variant, lane)
        ]
        if not choices:
            name = call.node.inputs[call.batched[-1]]
            raise CannotBatch(call.node, f"would need its own '{name}' for each image")
        return min(choices, key=lambda c: self._rating(c[0], c[1], c[2], lifted=c[0] is not call))

    def _outer_factors(self, call: NodeCall, lane: Lane) -> set[int]:
        """1, and any with which an input could stay as it is. Constants are repeated whole."""
        factors = {1}
        if len(lane.inputs) == len(call.batched) and call.node.op != "RoiAlign":
            for position, axis in lane.inputs.items():
                dims, name = call.shapes[position], call.node.inputs[position]
                runs = self.values[name].spot.runs
                before = max(prod(dims[:axis]), 1)
                if runs and runs % before == 0 and prod(dims[: axis + 1]) % runs == 0:
                    factors.add(runs // before)
        return factors

    def _rating(self, call: NodeCall, lane: Lane, outer: int, lifted: bool) -> tuple[int, ...]:
        """The cost first. Among equals, what the exporter would have written wins."""
        cost = sum(
            self.placer.cost(self.values[call.node.inputs[i]], Spot(call.shapes[i], axis, outer))
            if i in call.batched
            else REPEAT_COST
            for i, axis in lane.inputs.items()
        )
        return cost, outer, lifted, lane.inputs[call.batched[0]]

    def _argument(self, call: NodeCall, position: int, lane: Lane, outer: int) -> str:
        name = call.node.inputs[position]
        if position in call.batched:
            spot = Spot(call.shapes[position], lane.inputs[position], outer)
            return self.placer.moved(self.values[name], spot).tensor
        if name in self.values:  # only its type matters
            return self.values[name].tensor
        if name not in self.shapes and position not in lane.inputs:  # a parameter made by the rule
            return name
        name = self._reshaped(name, call.shapes[position])
        if position in lane.inputs:
            return self.placer.repeated(name, call.shapes[position], lane.inputs[position])
        return name

    def _reshaped(self, name: str, dims: Dims) -> str:
        """A tensor that does not depend on the image, in another shape."""
        value = self.builder.constants.get(name)
        if (value.shape if value else self.shapes[name]) == dims:
            return name
        if value is None:
            return self.builder.reshape(name, dims)
        return self.builder.stored(replace(value, shape=dims))


def _own_axis(dims: Dims, value: Placed | None) -> int:
    """The axis of a batch-1 output that stands for the batch, if it has the length 1."""
    if value is None or dims[:1] == (1,):
        return 0
    at_batch = (a for a, dim in enumerate(dims) if dim == 1 and prod(dims[:a]) == value.spot.runs)
    return next(at_batch, 0)
