"""Whether an image input is NCHW or NHWC."""

from dsgen.decision import Decision
from dsgen.errors import DsgenError
from dsgen.model.graph import Graph
from dsgen.model.info import ModelInfo
from dsgen.model.tensors import Shape, shape_text
from dsgen.options import Layout

_CHANNEL_COUNTS = (1, 3, 4)
_READS_NCHW = frozenset(
    {"Conv", "ConvInteger", "QLinearConv", "ConvTranspose", "MaxPool", "AveragePool"}
    | {"GlobalAveragePool", "GlobalMaxPool", "BatchNormalization", "InstanceNormalization"}
    | {"SpaceToDepth", "FusedConv"}
)
_KEEPS_AXES = frozenset(
    {"Add", "Sub", "Mul", "Div", "Cast", "Identity", "Clip", "Relu", "Pad", "Slice", "Split"}
    | {"Concat", "Resize", "Upsample", "QuantizeLinear", "DequantizeLinear", "Tile"}
)


def find_layout(info: ModelInfo) -> Decision[Layout] | None:
    """The layout that the graph or the shape shows; None where both are possible."""
    image = info.image
    if image is None or image.shape is None or len(image.shape) != 4:
        return None
    return (_from_graph(info.graph, image.name) if info.graph else None) or _from_shape(image.shape)


def choose_layout(info: ModelInfo, wanted: Layout | None) -> Decision[Layout]:
    image = info.image
    if image is None or image.shape is None or len(image.shape) != 4:
        found = f"its input is {image}" if image else "it shows no input"
        raise DsgenError(
            f"the model has no image input of rank 4: {found}",
            "export it with an input of shape [batch, channels, height, width]; "
            "if it is not a picture, generate with --tensor",
            option="tensor",
        )
    if wanted:
        return Decision(wanted, "flag")
    if layout := find_layout(info):
        return layout
    raise DsgenError(
        f"input '{image.name}' {shape_text(image.shape)} could be NCHW or NHWC",
        "say which with --layout NCHW or --layout NHWC; if it is not a picture, use --tensor",
        option="layout",
    )


def as_nchw(shape: Shape, layout: Layout) -> Shape:
    return shape if layout == "NCHW" else (shape[0], shape[3], shape[1], shape[2])


def in_layout(nchw: Shape, layout: Layout) -> Shape:
    return nchw if layout == "NCHW" else (nchw[0], nchw[2], nchw[3], nchw[1])


def _from_shape(shape: Shape) -> Decision[Layout] | None:
    first, last = shape[1] in _CHANNEL_COUNTS, shape[3] in _CHANNEL_COUNTS
    # MATLAB gives signals the shape [batch, channels, length, 1].
    is_signal = shape[3] == 1 and (shape[1] or 32) <= min(16, (shape[2] or 0) / 8)
    if first == last or is_signal:
        return None
    return Decision("NCHW" if first else "NHWC", "graph", f"the input is {shape_text(shape)}")


def _from_graph(graph: Graph, image: str) -> Decision[Layout] | None:
    """Follow the image to the first operator that takes axis 1 for the channels."""
    axes = {image: (0, 1, 2, 3)}
    for node in graph.nodes:
        order = next((axes[name] for name in node.inputs if name in axes), None)
        if order is None:
            continue
        if node.op in _READS_NCHW and order[1] in (1, 3):
            layout: Layout = "NCHW" if order[1] == 1 else "NHWC"
            return Decision(layout, "graph", f"a {node.op} reads axis {order[1]} as the channels")
        if node.op == "Transpose" and sorted(node.attrs.get("perm", ())) == [0, 1, 2, 3]:
            a, b, c, d = (order[axis] for axis in node.attrs["perm"])
            axes[node.outputs[0]] = (a, b, c, d)
        elif node.op in _KEEPS_AXES:
            axes.update(dict.fromkeys(node.outputs, order))
    return None
