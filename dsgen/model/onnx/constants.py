"""The ways in which an ONNX file stores a constant, each to one `Constant`."""

import math
import struct
from pathlib import Path

from dsgen.errors import DsgenError
from dsgen.model.info import ModelInfo
from dsgen.model.onnx import wire
from dsgen.model.onnx.schema import pb
from dsgen.model.tensors import NUMPY_TYPES, TYPE_CODES, Constant, FileSpan

_BFLOAT16 = 16
# Types without `raw_data` use one of a few repeated fields; float16 is held as its bits.
_TYPED_FIELDS = {
    1: ("float_data", "f"),
    3: ("int32_data", "b"),
    4: ("int32_data", "H"),
    5: ("int32_data", "h"),
    6: ("int32_data", "i"),
    7: ("int64_data", "q"),
    10: ("int32_data", "H"),
    11: ("double_data", "d"),
    12: ("uint64_data", "I"),
    13: ("uint64_data", "Q"),
    _BFLOAT16: ("int32_data", "H"),
}


def read_constant(tensor: "pb.TensorProto", model: Path) -> Constant:
    shape = tuple(tensor.dims)
    known = NUMPY_TYPES.get(tensor.data_type)
    expected = math.prod(shape) * known[1] if known else None
    try:
        constant = Constant(tensor.data_type, shape, _data_of(tensor, model, expected))
    except (ValueError, struct.error):
        raise _damaged(tensor.name) from None
    is_onnx_type = tensor.data_type > 0 and tensor.data_type in pb.TensorProto.DataType.values()
    if not is_onnx_type or min(shape, default=0) < 0 or expected not in (None, constant.nbytes):
        raise _damaged(tensor.name)
    return constant


def constant_of_node(node: "pb.NodeProto", model: Path) -> Constant:
    for attribute in node.attribute:
        if attribute.name == "value":
            return read_constant(attribute.t, model)
        if attribute.name in ("value_int", "value_ints"):
            ints = [attribute.i] if attribute.name == "value_int" else list(attribute.ints)
            shape = () if attribute.name == "value_int" else (len(ints),)
            return Constant(TYPE_CODES["int64"], shape, struct.pack(f"<{len(ints)}q", *ints))
        if attribute.name in ("value_float", "value_floats"):
            reals = [attribute.f] if attribute.name == "value_float" else list(attribute.floats)
            shape = () if attribute.name == "value_float" else (len(reals),)
            return Constant(TYPE_CODES["float32"], shape, struct.pack(f"<{len(reals)}f", *reals))
    raise DsgenError(
        f"Constant node '{node.name or node.output[0]}' is sparse or holds text",
        "TensorRT reads neither; export the model with dense numeric constants",
    )


def weights_of(info: ModelInfo) -> list[Path]:
    """The files beside an ONNX file that hold its weights."""
    stored = (value.data for value in info.graph.constants.values()) if info.graph else ()
    return sorted({data.path for data in stored if isinstance(data, FileSpan)} - {info.path})


def _damaged(name: str) -> DsgenError:
    return DsgenError(
        f"the ONNX file is damaged: weight {name!r} does not fit its shape",
        "export or download the model again",
    )


def _data_of(tensor: "pb.TensorProto", model: Path, expected: int | None) -> bytes | FileSpan:
    place = {entry.key: entry.value for entry in tensor.external_data}
    if wire.IN_THIS_FILE in place:
        return _span(model, int(place[wire.IN_THIS_FILE]), int(place["length"]))
    if tensor.data_location == tensor.EXTERNAL:
        file = _weights_file(place.get("location", ""), model)
        offset = int(place.get("offset", 0))
        length = int(place.get("length", 0)) or expected or file.stat().st_size - offset
        return _span(file, offset, length)
    if tensor.HasField("raw_data"):
        return tensor.raw_data
    field, code = _TYPED_FIELDS.get(tensor.data_type, ("int32_data", "B"))
    values = getattr(tensor, field)
    return struct.pack(f"<{len(values)}{code}", *values)


def _span(file: Path, offset: int, length: int) -> FileSpan:
    if offset < 0 or length < 0 or offset + length > file.stat().st_size:
        raise DsgenError(
            f"the weights file '{file.name}' is cut short (truncated)",
            "copy or download it again, together with the model",
        )
    return FileSpan(file, offset, length)


def _weights_file(location: str, model: Path) -> Path:
    from dsgen.disk.files import resolved  # which `inspect` needs only here

    # A model that is a link has two folders: its own, as in Hugging Face's cache, and its target's.
    folders = (resolved(model.parent), resolved(model).parent)
    places = [resolved(folder / location) for folder in folders]
    real = next((place for place in places if place.is_file()), places[0])
    if Path(location).is_absolute() or not any(real.is_relative_to(f) for f in folders):
        raise DsgenError(
            f"the external weights {location!r} lie outside the model's folder",
            "put the weights file beside the model, and save the model again to name it there",
        )
    if not real.is_file():
        raise DsgenError(
            f"the external weights file {location!r} is missing",
            "copy it beside the model; the exporter wrote both files",
        )
    return real
