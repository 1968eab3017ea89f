"""PyTorch's `split` and `unbind` as plain slices. TensorRT has no sequences of tensors."""

from collections.abc import Mapping
from dataclasses import replace

from dsgen.graph.builder import Builder
from dsgen.model.graph import Graph, Node
from dsgen.model.tensors import Dims


def without_split_sequences(
    graph: Graph, shapes: Mapping[str, Dims]
) -> tuple[Graph, dict[str, Dims]]:
    """Also returns the shapes of the tensors that it adds."""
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
    return replace(graph, nodes=tuple(builder.nodes), constants=builder.constants), added
