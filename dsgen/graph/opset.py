"""Raising a graph's opset: to 11, the newest that every DeepStream release parses, or further."""

from dataclasses import replace

from dsgen.errors import DsgenError
from dsgen.graph.builder import Builder
from dsgen.model.graph import Graph, Node
from dsgen.model.onnx.schema import pb
from dsgen.model.onnx.write import converted
from dsgen.model.tensors import NUMPY_TYPES

BASELINE = 11
OLDEST = 7
_DROPPED, _RENAMED = ("broadcast", "consumed_inputs", "is_test"), {"paddings": "pads"}
_FLOAT_MAX = 3.4028234663852886e38


def at_baseline(graph: Graph) -> Graph:
    """The same graph at opset 11 or later. Every tensor keeps its name."""
    if graph.opset >= BASELINE:
        return graph
    for node in graph.nodes:
        if node.op in ("If", "Loop", "Scan"):
            raise DsgenError(
                f"{node} keeps dsgen from raising opset {graph.opset} to {BASELINE}",
                f"export the model with opset {BASELINE} or later",
            )
    builder = Builder(graph, empty=True)
    dtype = float_type(graph)
    nodes = tuple(node if node.domain else _raised(node, builder, dtype) for node in graph.nodes)
    return replace(
        graph,
        nodes=nodes,
        constants=builder.constants,
        opsets={**graph.opsets, "": BASELINE},
        ir_version=max(graph.ir_version, 6),
    )


def at_oldest(graph: Graph) -> Graph:
    """A graph from before opset 7, which onnxruntime does not run, at that opset."""
    b = Builder(graph, empty=True)
    for node in graph.nodes:
        attrs = {_RENAMED.get(k, k): v for k, v in node.attrs.items() if k not in _DROPPED}
        op, inputs, outputs = node.op, list(node.inputs), node.outputs
        second = graph.constants.get(node.input(1))
        if second and (op == "PRelu" or ("broadcast" in node.attrs and "axis" in attrs)):
            # It lay along the axes from this one on, and now it needs ones for those behind.
            rest = b.slice(b.op("Shape", inputs[0]), 0, attrs.pop("axis", 1) + len(second.shape))
            shape = b.concat([b.ints(second.shape), b.op("Div", rest, rest)], 0)
            inputs[1] = b.op("Reshape", inputs[1], shape)
        elif op == "Reshape" and "shape" in attrs:
            inputs.append(b.ints(attrs.pop("shape")))
        elif op == "Upsample":
            attrs["scales"] = [1.0, 1.0, attrs.pop("height_scale"), attrs.pop("width_scale")]
            attrs["mode"] = attrs.get("mode", "nearest").removeprefix("bi")
        elif op == "Cast" and isinstance(attrs["to"], str):
            attrs["to"] = pb.TensorProto.DataType.Value(attrs["to"].upper())
        elif op == "Concat":
            attrs.setdefault("axis", 1)
        elif op == "Gemm" and not attrs.get("transA"):  # Caffe2's layer flattened its input
            inputs[0] = b.op("Flatten", inputs[0])
        elif op in ("Dropout", "BatchNormalization"):
            outputs = outputs[:1]
        b.nodes.append(replace(node, inputs=tuple(inputs), outputs=outputs, attrs=attrs))
    return replace(b.graph(), opsets={**graph.opsets, "": OLDEST})


def at_opset(graph: Graph, opset: int) -> Graph:
    """By ONNX's own converter, which is slow to load. The caller proves it."""
    graph = at_baseline(graph)
    if graph.opset >= opset:
        return graph
    from onnx import version_converter

    try:
        raised = converted(graph, lambda model: version_converter.convert_version(model, opset))
    except (RuntimeError, version_converter.ConvertError) as error:
        cause = f"opset {graph.opset} cannot be raised to {opset}: {str(error).split(': ')[-1]}"
        raise DsgenError(cause, f"export the model with opset {opset}") from None
    return replace(raised, inputs=graph.inputs, outputs=graph.outputs, remarks=graph.remarks)


def float_type(graph: Graph) -> str:
    """The type that the graph computes in, going by its largest weight."""
    floats = [value for value in graph.constants.values() if value.type_code in (1, 10, 11)]
    largest = max(floats, key=lambda value: value.nbytes, default=None)
    return NUMPY_TYPES[largest.type_code][0] if largest else "float32"


def _raised(node: Node, b: Builder, dtype: str) -> Node:
    """Most changes up to opset 11 turn attributes into inputs."""
    attrs, op, inputs = dict(node.attrs), node.op, list(node.inputs)
    if op == "Slice" and "starts" in attrs:
        inputs += [b.ints(attrs.pop(key)) for key in ("starts", "ends", "axes") if key in attrs]
    elif op == "Clip":
        inputs += [b.constant(attrs.pop("min"), dtype) if "min" in attrs else ""]
        high = attrs.pop("max", _FLOAT_MAX)
        inputs += [b.constant(high, dtype)] if high < _FLOAT_MAX else []
    elif op == "Pad":
        inputs.append(b.ints(attrs.pop("pads")))
        if value := attrs.pop("value", 0.0):
            inputs.append(b.constant(value, dtype))
    elif op == "TopK" and "k" in attrs:
        inputs.append(b.ints([attrs.pop("k")]))
    elif op in ("Upsample", "Resize"):
        scales = b.constant(attrs.pop("scales")) if "scales" in attrs else inputs[1]
        op, inputs = "Resize", [inputs[0], b.constant([]), scales]
        attrs.update(coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    elif op == "Scatter":
        op = "ScatterElements"
    elif op == "BatchNormalization":
        attrs.pop("spatial", None)
    else:
        return node
    return replace(node, op=op, inputs=tuple(inputs), attrs=attrs)
