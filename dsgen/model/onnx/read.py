"""An ONNX file to a `Graph`, in a time that does not depend on the size of its weights."""

import math
import mmap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from dsgen.errors import DsgenError, concerning
from dsgen.model.graph import Graph, Node
from dsgen.model.info import ModelInfo
from dsgen.model.onnx import wire
from dsgen.model.onnx.constants import constant_of_node, read_constant
from dsgen.model.onnx.schema import pb
from dsgen.model.sniff import model_kind
from dsgen.model.tensors import NUMPY_TYPES, Constant, TensorInfo, filled
from dsgen.options import MAX_SIDE

MAX_INPUT_VALUES = 1 << 28
_REMARKS = ("doc_string", "metadata_props")
Proto = TypeVar("Proto", bound=Message)
_AGAIN = "export or download the model again"


def read_onnx(path: Path) -> ModelInfo:
    """Describe an ONNX file. The result's `graph` is never None."""
    graph = read_graph(path)
    return ModelInfo(path, graph.inputs, graph.outputs, graph.metadata, graph)


def read_graph(path: Path) -> Graph:
    if model_kind(path) == "engine":
        raise DsgenError("this is a TensorRT engine, not an ONNX model", "give the ONNX file", path)
    with concerning(path):
        model = _parse(path)
        if model.functions:
            model = _inlined(model)
        graph = graph_of(model, path)
        for tensor in graph.inputs:
            check_input_size(tensor)
        return graph


def check_input_size(tensor: TensorInfo) -> None:
    dims = filled(tensor.shape)
    if math.prod(dims) > MAX_INPUT_VALUES or (len(dims) == 4 and max(dims) > MAX_SIDE):
        raise DsgenError(
            f"input {tensor} is too large: the limit is {MAX_SIDE} pixels a side "
            f"and {MAX_INPUT_VALUES:,} values",
            "export the model at the size that it should run at",
        )


def _parse(path: Path) -> "pb.ModelProto":
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            if data[0] != 0x08:  # every exporter starts with the IR version
                raise ValueError
            model = pb.ModelProto.FromString(wire.without_weights(data, 0, len(data)))
        except wire.CutShort:
            raise DsgenError("the ONNX file is cut short (truncated)", _AGAIN) from None
        except (ValueError, DecodeError):
            raise DsgenError(
                "not an ONNX model or a TensorRT engine, or a damaged one", _AGAIN
            ) from None
    if not (model.graph.output and model.opset_import):
        raise DsgenError("the ONNX file is cut short, or holds no graph", _AGAIN)
    return model


def _inlined(model: "pb.ModelProto") -> "pb.ModelProto":
    import onnx_ir
    from onnx_ir.passes.common import InlinePass

    # onnx-ir passes on only the tensors' standard keys, so the weights wait outside.
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    try:
        result = onnx_ir.to_proto(InlinePass()(onnx_ir.from_proto(model)).model)
    except Exception as error:
        raise DsgenError(f"the model's local functions are faulty: {error}", _AGAIN) from error
    for tensor in result.graph.initializer:
        tensor.CopyFrom(weights.get(tensor.name, tensor))
    return result


def contents_of(body: "pb.GraphProto", path: Path) -> tuple[list[Node], dict[str, Constant]]:
    constants = {tensor.name: read_constant(tensor, path) for tensor in body.initializer}
    nodes = []
    for proto in body.node:
        if proto.op_type == "Constant" and proto.output:
            constants[proto.output[0]] = constant_of_node(proto, path)
            nodes.append(Node("Constant", (), tuple(proto.output), name=proto.name))
        else:
            nodes.append(_as_meant(_node_of(proto), constants))
    return nodes, constants


def graph_of(model: "pb.ModelProto", path: Path) -> Graph:
    nodes, constants = contents_of(model.graph, path)
    inputs = tuple(_tensor_of(value) for value in model.graph.input if value.name not in constants)
    outputs = tuple(map(_tensor_of, model.graph.output))
    texts = [*constants, *(t.name for t in inputs + outputs)]
    texts += [text for node in nodes for text in (node.op, node.name, node.domain, *node.outputs)]
    texts += [text for entry in model.metadata_props for text in (entry.key, entry.value)]
    texts += [name for node in nodes for name in node.attrs]
    texts += [model.graph.name, model.producer_name, model.producer_version]
    texts += [entry.domain for entry in model.opset_import]
    if not all(isinstance(text, str) for text in texts):  # protobuf's answer to bad UTF-8
        raise DsgenError("the ONNX file is damaged: a name is not text", _AGAIN)
    opsets = {_domain(entry.domain): entry.version for entry in model.opset_import}
    return Graph(
        inputs=inputs,
        outputs=outputs,
        nodes=_in_running_order(nodes, {*constants, *(t.name for t in inputs)}, outputs),
        constants=constants,
        opsets={"": 11, **opsets},
        metadata={entry.key: entry.value for entry in model.metadata_props},
        name=model.graph.name or "graph",
        exporter=(model.producer_name, model.producer_version),
        ir_version=model.ir_version,
        remarks=_remarks(model),
    )


def _remarks(model: "pb.ModelProto") -> bytes:
    kept = _with_fields(model, "doc_string", "model_version", "domain")
    kept.graph.CopyFrom(_with_fields(model.graph, *_REMARKS))
    for value in (*model.graph.input, *model.graph.output):
        if value.doc_string or value.metadata_props or value.type.denotation:
            kept.graph.value_info.append(_with_fields(value, "name", *_REMARKS))
            kept.graph.value_info[-1].type.denotation = value.type.denotation
    return kept.SerializeToString()


def _with_fields(proto: Proto, *names: str) -> Proto:
    """A copy with these fields alone, and without a text that is not UTF-8."""
    found = {field.name: value for field, value in proto.ListFields() if field.name in names}
    return type(proto)(**{k: v for k, v in found.items() if not isinstance(v, bytes)})


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _tensor_of(value: "pb.ValueInfoProto") -> TensorInfo:
    tensor = value.type.tensor_type
    dims = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)
    dtype = None
    if tensor.elem_type in NUMPY_TYPES:
        dtype = NUMPY_TYPES[tensor.elem_type][0]
    elif tensor.elem_type and tensor.elem_type in pb.TensorProto.DataType.values():
        dtype = pb.TensorProto.DataType.Name(tensor.elem_type).lower()
    return TensorInfo(value.name, dtype, dims if tensor.HasField("shape") else None)


def _as_meant(node: Node, constants: Mapping[str, Constant]) -> Node:
    """MXNet's exporter writes `spatial=0` beside one value a channel, which no runtime takes."""
    if node.op != "BatchNormalization" or node.attrs.get("spatial", 1):
        return node
    scale = constants.get(node.input(1))
    is_by_channel = scale is not None and len(scale.shape) == 1
    return replace(node, attrs={**node.attrs, "spatial": 1}) if is_by_channel else node


def _node_of(proto: "pb.NodeProto") -> Node:
    is_described = proto.doc_string or proto.metadata_props
    return Node(
        proto.op_type,
        tuple(proto.input),
        tuple(proto.output),
        {attribute.name: _attribute_value(attribute) for attribute in proto.attribute},
        proto.name,
        _domain(proto.domain),
        tuple(dict.fromkeys(_captures(proto))),
        _with_fields(proto, *_REMARKS).SerializeToString() if is_described else b"",
    )


def _attribute_value(attribute: "pb.AttributeProto") -> Any:
    if attribute.type == attribute.INT:
        return attribute.i
    if attribute.type == attribute.FLOAT:
        return attribute.f
    if attribute.type == attribute.STRING and attribute.s.isascii():
        return attribute.s.decode()
    return list(attribute.ints) or list(attribute.floats) or attribute


def _captures(node: "pb.NodeProto") -> Iterator[str]:
    for attribute in node.attribute:
        if attribute.type != attribute.GRAPH:
            continue
        body = attribute.g
        own = {"", *(value.name for value in body.input), *(t.name for t in body.initializer)}
        own.update(name for inner in body.node for name in inner.output)
        reads = [name for inner in body.node for name in (*inner.input, *_captures(inner))]
        yield from (name for name in reads + [v.name for v in body.output] if name not in own)


def _in_running_order(
    nodes: list[Node], known: set[str], outputs: tuple[TensorInfo, ...]
) -> tuple[Node, ...]:
    made_at = {name: place for place, node in enumerate(nodes) for name in node.outputs}
    reads = [(place, name) for place, node in enumerate(nodes) for name in node.reads]
    for _, name in (*reads, *((len(nodes), tensor.name) for tensor in outputs)):
        if name not in known and name not in made_at:
            raise DsgenError(f"the graph is damaged: nothing produces tensor {name!r}", _AGAIN)
    if all(made_at.get(name, -1) < place for place, name in reads):
        return tuple(nodes)
    sources = {node: [nodes[made_at[n]] for n in node.reads if n in made_at] for node in nodes}
    try:
        return tuple(TopologicalSorter(sources).static_order())
    except CycleError:
        raise DsgenError("the graph is damaged: it has a cycle", _AGAIN) from None
