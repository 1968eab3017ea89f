"""The image input as nvinfer feeds it: float32 and NCHW."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from dsgen.graph.builder import Builder
from dsgen.model.graph import Graph, Node
from dsgen.model.layout import as_nchw
from dsgen.model.tensors import Constant, TensorInfo
from dsgen.options import Layout

_TO_NHWC, _TO_NCHW = [0, 2, 3, 1], [0, 3, 1, 2]
_PIXEL_WISE = frozenset({"Add", "Sub", "Mul", "Div", "Cast", "Identity"})
_MOVES_ANY_TYPE = frozenset(
    {"Transpose", "Reshape", "Flatten", "Identity", "Slice", "Gather", "Squeeze", "Unsqueeze"}
    | {"Split", "Concat"}
)


def as_nvinfer_feeds_it(graph: Graph, image: TensorInfo, layout: Layout) -> Graph:
    """`image` is the input with the shape that it is to have, in the graph's own layout."""
    casts = image.dtype != "float32" and not _is_cast_anyway(graph, image.name)
    cancelled = _without_leading_transpose(graph, image.name) if layout == "NHWC" else None

    def convert(builder: Builder, tensor: str) -> str:
        if layout == "NHWC" and not cancelled:
            tensor = builder.transpose(tensor, _TO_NHWC)  # first: TensorRT cannot move uint8
        return builder.cast(tensor, image.dtype or "float32") if casts else tensor

    fed = TensorInfo(image.name, "float32", as_nchw(image.shape or (), layout))
    return prepended(cancelled or graph, fed, convert)


def with_channel_factors(graph: Graph, factors: Sequence[float]) -> Graph:
    """Multiply each channel by its own factor, which nvinfer cannot do."""

    def scale(builder: Builder, tensor: str) -> str:
        return builder.op("Mul", tensor, builder.constant([[[[factor]] for factor in factors]]))

    return prepended(graph, graph.inputs[0], scale)


def with_plain_input_name(graph: Graph) -> Graph:
    """trtexec takes the name inside a flag, where a comma or a quote would end it."""
    (image,) = graph.inputs
    if re.fullmatch(r"[\w./:-]+", image.name):
        return graph
    plain = replace(image, name=Builder(graph).fresh("image"))
    copy = Node("Identity", (plain.name,), (image.name,))
    return replace(graph, inputs=(plain,), nodes=(copy, *graph.nodes))


def prepended(graph: Graph, fed: TensorInfo, convert: Callable[[Builder, str], str]) -> Graph:
    """The graph with `fed` for its input, which `convert` turns into the former one."""
    builder, name = Builder(graph, empty=True), fed.name
    captured = any(name in node.captures for node in graph.nodes)
    source = builder.fresh("image") if captured else name  # a subgraph knows it by name
    builder.source = replace(graph, inputs=(replace(fed, name=source),))
    converted = convert(builder, source)
    if converted == source:
        builder.nodes += graph.nodes
    elif captured:
        builder.nodes += [Node("Identity", (converted,), (name,)), *graph.nodes]
        fed = replace(fed, name=source)
    else:
        builder.nodes += [node.renamed({name: converted}) for node in graph.nodes]
    inputs = tuple(fed if tensor.name == name else tensor for tensor in graph.inputs)
    return replace(builder.graph(), inputs=inputs)


def _is_cast_anyway(graph: Graph, image: str) -> bool:
    """Whether the pixels are only moved about until a Cast, so that float32 serves as well.

    TensorRT takes uint8 only as a network's input or output, never between two layers.
    """
    pixels = {image}
    for node in graph.nodes:
        if not pixels.intersection(node.reads) or node.op in ("Cast", "Shape"):
            continue
        moved = node.inputs if node.op == "Concat" else node.inputs[:1]
        if node.op not in _MOVES_ANY_TYPE or not pixels.issuperset(moved):
            return False
        pixels.update(node.outputs)
    return not any(output.name in pixels for output in graph.outputs)


def _without_leading_transpose(graph: Graph, image: str) -> Graph | None:
    """The graph fed with NCHW, if it only scales its pixels before it turns them to NCHW itself."""
    builder = Builder(graph, empty=True)
    outputs = {output.name for output in graph.outputs}
    changed: dict[Node, Node] = {}
    tensor = image
    while tensor not in outputs:
        users = graph.consumers.get(tensor, [])
        if users and all(n.op == "Transpose" and n.attrs.get("perm") == _TO_NCHW for n in users):
            changed.update({n: Node("Identity", n.inputs, n.outputs, name=n.name) for n in users})
            nodes = tuple(changed.get(node, node) for node in graph.nodes)
            return replace(graph, nodes=nodes, constants=builder.constants).pruned()
        if len(users) != 1 or users[0].op not in _PIXEL_WISE:
            return None
        names = {}
        for name in set(users[0].inputs) - {tensor}:
            value = graph.constants.get(name)
            if value is None or not value.is_numpy or len(value.shape) > 4:
                return None
            if value.size > 1:
                full = value.array.reshape((1,) * (4 - len(value.shape)) + value.shape)
                names[name] = builder.stored(Constant.of(full.transpose(_TO_NCHW)))
        changed[users[0]] = users[0].renamed(names)
        tensor = users[0].outputs[0]
    return None
