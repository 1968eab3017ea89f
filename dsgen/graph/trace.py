"""One run that shows every tensor's shape, so that the shape arithmetic can be folded away."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dsgen.graph.builder import Array, Builder
from dsgen.graph.dependence import image_dependent
from dsgen.graph.runtime import Session
from dsgen.graph.subgraphs import inline_branch
from dsgen.model.graph import Graph, Node
from dsgen.model.ops import MAKES_A_SEQUENCE, QUANTISERS
from dsgen.model.tensors import Constant, Dims

_PASSES_A_WEIGHT_ON = ("Identity", "Cast", "Transpose")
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
        if node.op not in MAKES_A_SEQUENCE:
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
                inline_branch(node, bool(answers[node.inputs[0]].item()), builder)
            else:
                builder.nodes.append(node)
        graph = builder.graph()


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
