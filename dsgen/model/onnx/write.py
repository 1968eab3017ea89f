"""A `Graph` to an ONNX file. Weights are copied from file to file, one at a time."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from dsgen.errors import DsgenError
from dsgen.model.graph import Graph, Node
from dsgen.model.onnx import wire
from dsgen.model.onnx.read import graph_of
from dsgen.model.onnx.schema import pb
from dsgen.model.tensors import TYPE_CODES, Constant, FileSpan, TensorInfo

MAX_INLINE_BYTES = (2 << 30) - (64 << 20)
"""A protobuf message ends at 2 GiB; this leaves room for the nodes."""
BATCH_NAME = "batch"
_SMALL = 1024
_PAGE = 4096


def needs_weights_file(graph: Graph) -> bool:
    return sum(value.nbytes for value in graph.constants.values()) > MAX_INLINE_BYTES


def weights_name(model_name: str) -> str:
    return model_name + ".data"


def write_graph(graph: Graph, path: Path) -> list[Path]:
    """Write `path`, and a weights file beside it if one file cannot hold them. Returns both."""
    if not needs_weights_file(graph):
        _write_whole(graph, path)
        return [path]
    weights = path.with_name(weights_name(path.name))
    small = [name for name, value in graph.constants.items() if value.nbytes < _SMALL]
    model = to_proto(graph, small)
    with weights.open("wb") as file:
        for name, value in graph.constants.items():
            if value.nbytes < _SMALL:
                continue
            offset = file.seek(-file.tell() % _PAGE, 1)
            file.writelines(_blocks(value))
            tensor = model.graph.initializer.add()
            tensor.CopyFrom(_tensor_header(name, value))
            tensor.data_location = tensor.EXTERNAL
            place = {"location": weights.name, "offset": offset, "length": value.nbytes}
            for key, entry in place.items():
                tensor.external_data.add(key=key, value=str(entry))
    path.write_bytes(model.SerializeToString())
    return [path, weights]


def to_proto(graph: Graph, inline: Iterable[str], constant_nodes: bool = False) -> "pb.ModelProto":
    """The model with only the constants named in `inline`, and those of its Constant nodes."""
    # IR 3 demands that weights are listed as inputs.
    model = pb.ModelProto.FromString(graph.remarks)
    model.ir_version = max(graph.ir_version, 4)
    model.producer_name, model.producer_version = graph.exporter
    for domain, version in graph.opsets.items():
        model.opset_import.add(domain=domain, version=version)
    for key, text in graph.metadata.items():
        model.metadata_props.add(key=key, value=text)
    model.graph.name = graph.name
    model.graph.input.extend(map(value_info, graph.inputs))
    model.graph.output.extend(map(value_info, graph.outputs))
    described = {value.name: value for value in model.graph.value_info}
    for value in (*model.graph.input, *model.graph.output):
        value.MergeFrom(described.get(value.name, pb.ValueInfoProto()))
    model.graph.ClearField("value_info")
    model.graph.initializer.extend(_tensor(name, graph.constants[name]) for name in inline)
    for node in graph.nodes:
        if node.op != "Constant":
            _fill_node(model.graph.node.add(), node)
        elif constant_nodes:
            proto = model.graph.node.add(op_type=node.op, name=node.name, output=node.outputs)
            tensor = _tensor("", graph.constants[node.outputs[0]])
            proto.attribute.add(name="value", type=pb.AttributeProto.TENSOR, t=tensor)
    return model


def value_info(tensor: TensorInfo) -> "pb.ValueInfoProto":
    value = pb.ValueInfoProto(name=tensor.name)
    if tensor.dtype is None:
        return value
    declared = value.type.tensor_type
    code = TYPE_CODES.get(tensor.dtype) or pb.TensorProto.DataType.Value(tensor.dtype.upper())
    declared.elem_type = code
    if tensor.shape is not None:
        declared.shape.SetInParent()
    for axis, dim in enumerate(tensor.shape or ()):
        if dim is not None:
            declared.shape.dim.add(dim_value=dim)
        else:
            declared.shape.dim.add(dim_param=f"{tensor.name}_dim{axis}" if axis else BATCH_NAME)
    return value


def _write_whole(graph: Graph, path: Path) -> None:
    model = to_proto(graph, (), constant_nodes=True)
    body = model.graph.SerializeToString()
    model.ClearField("graph")
    weights = {
        name: value for name, value in graph.constants.items() if name not in graph.producers
    }
    headers = [_initializer_header(name, value) for name, value in weights.items()]
    size = len(body) + sum(map(len, headers)) + sum(value.nbytes for value in weights.values())
    opsets = pb.ModelProto(opset_import=model.opset_import)
    model.ClearField("opset_import")
    with path.open("wb") as file:
        file.write(model.SerializeToString() + wire.field_header(wire.GRAPH, size) + body)
        for header, value in zip(headers, weights.values(), strict=True):
            file.write(header)
            file.writelines(_blocks(value))
        file.write(opsets.SerializeToString())  # last, so that a cut file never looks whole


def _initializer_header(name: str, value: Constant) -> bytes:
    """Every byte of an initializer field up to its data."""
    fields = _tensor_header(name, value).SerializeToString()
    fields += wire.field_header(wire.RAW_DATA, value.nbytes)
    return wire.field_header(wire.INITIALIZER, len(fields) + value.nbytes) + fields


def _tensor_header(name: str, value: Constant) -> "pb.TensorProto":
    return pb.TensorProto(name=name, data_type=value.type_code, dims=value.shape)


def _tensor(name: str, value: Constant) -> "pb.TensorProto":
    tensor = _tensor_header(name, value)
    tensor.raw_data = b"".join(_blocks(value))
    return tensor


def _blocks(value: Constant) -> Iterable[bytes]:
    if not isinstance(value.data, FileSpan):
        yield value.data
        return
    with value.data.path.open("rb") as source:
        source.seek(value.data.offset)
        for done in range(0, value.nbytes, 1 << 22):
            wanted = min(1 << 22, value.nbytes - done)
            block = source.read(wanted)
            if len(block) < wanted:
                raise OSError(f"{value.data.path} changed while it was read")
            yield block


def _fill_node(proto: "pb.NodeProto", node: Node) -> None:
    proto.MergeFromString(node.remarks)
    proto.op_type = node.op
    proto.input.extend(node.inputs)
    proto.output.extend(node.outputs)
    if node.name:
        proto.name = node.name
    if node.domain:
        proto.domain = node.domain
    proto.attribute.extend(_attribute(name, value) for name, value in node.attrs.items())


def _attribute(name: str, value: Any) -> "pb.AttributeProto":
    kinds = pb.AttributeProto
    if isinstance(value, pb.AttributeProto):
        return value
    if isinstance(value, int):
        return kinds(name=name, type=kinds.INT, i=int(value))
    if isinstance(value, float):
        return kinds(name=name, type=kinds.FLOAT, f=value)
    if isinstance(value, str):
        return kinds(name=name, type=kinds.STRING, s=value.encode())
    if any(isinstance(item, float) for item in value):
        return kinds(name=name, type=kinds.FLOATS, floats=value)
    return kinds(name=name, type=kinds.INTS, ints=value)


def converted(graph: Graph, convert: Callable[["pb.ModelProto"], "pb.ModelProto"]) -> Graph:
    """Through a library that works on whole ONNX models."""
    if needs_weights_file(graph):
        raise DsgenError(
            "the model is over 2 GiB, too large to convert to another precision",
            "use --precision fp32",
            option="precision",
        )
    return graph_of(convert(to_proto(graph, graph.constants)), Path())
