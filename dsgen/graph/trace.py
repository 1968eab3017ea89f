"""One run that shows every tensor's shape, so that the shape arithmetic can be folded away."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dsgen.graph.builder import Array, Builder
from dsgen.graph.dependence import image_dependent
from dsgen.graph.runtime import Session
from dsgen.model.graph import Graph, Node
from dsgen.model.onnx.constants import constant_of_node, read_constant
from dsgen.model.onnx.read import node_of
from dsgen.model.ops import QUANTISERS
from dsgen.model.tensors import Constant, Dims

_PASSES_A_WEIGHT_ON = ("Identity", "Cast", "Transpose")
_MAKES_A_SEQUENCE = ("SplitToSequence", "SequenceConstruct", "SequenceInsert", "SequenceErase")
_END_OF_SHAPE = -1
_LARGE = 1024


@dataclass(frozen=True)
class Trace:
    graph: Graph
    """Right for the traced input shapes only."""
    shapes: Mapping[str, Dims]


def trace(graph: Graph, inputs: Mapping[str, Array]) -> Trace:
    graph = _without_settled_branches(graph, inputs)
    dependent = image_dependent(graph)
    kept = _weight_preparation(graph)
    used = [
        name for node in graph.nodes if dependent.intersection(node.outputs) for name in node.reads
    ]
    used += [output.name for output in graph.outputs]
    static = [name for name in dict.fromkeys(used) if name not in dependent]
    to_fold = [name for name in static if name not in kept and name not in graph.constants]

    builder = Builder(graph, empty=True)
    measured = dependent | kept.intersection(static)
    measures = {}
    for node in graph.nodes:
        builder.nodes.append(node)
        if node.op not in _MAKES_A_SEQUENCE:
            measures.update({n: builder.op("Shape", n) for n in node.outputs if n in measured})
    # As one output, since onnxruntime's start grows with the square of their number.
    end = builder.ints([_END_OF_SHAPE])
    listing = builder.concat([end, *(n for shape in measures.values() for n in (shape, end))], 0)
    values = Session(builder.graph().giving([*to_fold, listing])).run(inputs)
    lengths = iter(values[listing][1:].tolist())

    constants = {**graph.constants, **{name: Constant.of(values[name]) for name in to_fold}}
    folded = set(to_fold)
    nodes = tuple(
        replace(
            node, outputs=tuple(builder.fresh("folded") if n in folded else n for n in node.outputs)
        )
        if folded.intersection(node.outputs)
        else node
        for node in graph.nodes
    )
    shapes = {name: value.shape for name, value in constants.items()}
    shapes.update({name: value.shape for name, value in inputs.items()})
    shapes.update({name: tuple(iter(lengths.__next__, _END_OF_SHAPE)) for name in measures})
    return _without_split_sequences(replace(graph, nodes=nodes, constants=constants), shapes)


def _weight_preparation(graph: Graph) -> set[str]:
    """Tensors that stay computed: TensorRT needs the Q/DQ nodes, and copies would fill the file."""
    weights = {name for name, value in graph.constants.items() if value.size >= _LARGE}
    prepared: set[str] = set()
    for node in graph.nodes:
        source = node.input(0)
        passed_on = node.op in _PASSES_A_WEIGHT_ON and (source in weights or source in prepared)
        quantised = node.op in QUANTISERS and (source in graph.constants or source in prepared)
        if passed_on or quantised:
            prepared.update(node.outputs)
    return prepared


def _without_settled_branches(graph: Graph, inputs: Mapping[str, Array]) -> Graph:
    """Replace each If that only asks about shapes, as PyTorch's `squeeze` does, by its answer."""
    while True:
        dependent = image_dependent(graph)
        settled = [n for n in graph.nodes if n.op == "If" and n.inputs[0] not in dependent]
        if not settled:
            return graph
        answers = Session(graph.giving(node.inputs[0] for node in settled)).run(inputs)
        builder = Builder(graph, empty=True)
        for node in graph.nodes:
            if node in settled:
                _inline(node, bool(answers[node.inputs[0]].item()), builder)
            else:
                builder.nodes.append(node)
        graph = builder.graph()


def _inline(choice: Node, condition: bool, builder: Builder) -> None:
    body = choice.attrs["then_branch" if condition else "else_branch"].g
    nodes = [node_of(proto) for proto in body.node]
    constants = {tensor.name: read_constant(tensor, Path()) for tensor in body.initializer}
    constants.update(
        {p.output[0]: constant_of_node(p, Path()) for p in body.node if p.op_type == "Constant"}
    )
    # Sibling branches may use the same names. A nested branch knows its tensors by name.
    captured = {name for node in nodes for name in node.captures}
    own = {*constants, *(name for node in nodes for name in node.outputs if name)} - captured
    names = {name: builder.fresh("branch") for name in sorted(own)}
    builder.constants.update({names.get(name, name): value for name, value in constants.items()})
    builder.nodes += [replace(n.renamed(names), name="") for n in nodes if n.op != "Constant"]
    for inner, outer in zip(body.output, choice.outputs, strict=True):
        builder.nodes.append(Node("Identity", (names.get(inner.name, inner.name),), (outer,)))


def _without_split_sequences(graph: Graph, shapes: Mapping[str, Dims]) -> Trace:
    """PyTorch's `split` and `unbind` as plain slices. TensorRT has no sequences of tensors."""
    builder, added = Builder(graph, empty=True), {}
    for node in graph.nodes:
        split = graph.producers.get(node.input(0)) if node.op == "SequenceAt" else None
        parameters = (*split.reads[1:], node.inputs[1]) if split else ()
        if not split or split.op != "SplitToSequence" or set(parameters) - set(graph.constants):
            builder.nodes.append(node)
            continue
        whole = shapes[split.inputs[0]]
        axis = split.attrs.get("axis", 0) % len(whole)
        given = graph.constants.get(split.input(1))
        lengths = given.integers if given else [1]
        if not given or not given.shape:  # one length for all parts
            lengths *= -(-whole[axis] // lengths[0])
        index = graph.constants[node.inputs[1]].integers[0] % len(lengths)
        start = sum(lengths[:index])
        end = min(start + lengths[index], whole[axis])
        part = builder.slice(split.inputs[0], axis, start, end)
        added[part] = (*whole[:axis], end - start, *whole[axis + 1 :])
        shape = builder.ints(shapes[node.outputs[0]])
        builder.nodes.append(Node("Reshape", (part, shape), node.outputs, name=node.name))
    return Trace(builder.graph().pruned(), {**shapes, **added})
