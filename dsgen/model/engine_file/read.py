"""An engine's tensors and profile, read from the file without TensorRT.

NVIDIA does not document this layout. It is a stream of values, each behind a four-byte tag. The
tags of basic types have been the same since 8.0; those of structures change with every release,
so the patterns here accept any. What does not match is reported as unknown.
"""

import mmap
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dsgen.disk.system import release_pages
from dsgen.model.engine_file.header import EngineHeader, mapped_engine
from dsgen.model.info import EngineFacts, ModelInfo, ShapeRange, engine_tensor
from dsgen.model.tensors import TensorInfo

MAX_TENSORS = 4096
_MAX_NAME_BYTES = 4096
_MAX_CANDIDATES = 1 << 20
_WINDOW = 1 << 23
_PREAMBLE_BYTES = 1024

_INPUT = 0


def read_engine(path: Path) -> ModelInfo:
    """Describe an engine from its bytes alone. The result's `engine` is never None.

    An engine older than TensorRT 8.0, or of an unknown layout, gives its version and no tensors.
    A cut file, a timing cache or any other file raises `DsgenError`.
    """
    with mapped_engine(path) as (header, data):
        body = _Body(data, header)
        bindings = body.bindings() if header.rtx or header.tensorrt >= (8,) else []
        inputs = tuple(binding.tensor for binding in bindings if binding.is_input)
        outputs = tuple(binding.tensor for binding in bindings if not binding.is_input)
        implicit_batch = body.implicit_batch() if bindings else None
        facts = EngineFacts(
            header.tensorrt,
            "plan file",
            profile=_profile(inputs, body.shape_ranges()),
            rtx=header.rtx,
            prefix_length=header.start,
            implicit_batch=implicit_batch is not None,
            implicit_max_batch=implicit_batch,
            compute_capability=body.compute_capability(),
        )
        return ModelInfo(path, inputs, outputs, header.metadata, engine=facts)


def _pattern(text: str) -> re.Pattern[bytes]:
    """`<07>` is a tag, `<*>` any structure's tag, `[07]` the start of an array."""
    text = re.sub(r"\[(\w\w|\*)\]", r"\\x01[\\x00\\x80]<\1>", text)
    text = re.sub(r"(?<!\?P)<(\w\w)>", r"\\x\1[\\x00\\x80]\\x01\\x00", text)
    return re.compile(text.replace("<*>", r"(?:.[\x00\x80\x81]\x01\x00)").encode(), re.S | re.X)


_DIMS = _pattern(r"<*>? <07> (?P<rank>.{4}) (?: (?:(?P<narrow>[07])|[09]) (?P=rank) \x00{4} )?")
_TYPE_AND_STRIDES = _pattern(
    r"<*><03>. <*><07>(?P<dtype>.)\x00{3} <03>. (?:[07] .{8} .{32} | [09] .{8} .{64})"
)
_BEFORE_DIMS = _pattern(r".{0,200}? (?= <*><07>[\x00-\x08]\x00{3} (?:[07]|[09]) )")
_BINDING = _pattern(r"<*><07>.{4} <*><07>(?P<kind>[\x00\x01])\x00{3} <06>(?P<index>..)\x00\x00")
_DEVICE = _pattern(r"<*><*> <07>(?P<major>[\x03-\x1f])\x00{3} <07>(?P<minor>[\x00-\x09])\x00{3}")
_WEIGHTS = _pattern(r"(?P<tag>.\x80)\x01\x00 <09>(?P<size>.{8})")
_BATCHING = _pattern(r"<07>(?P<most>..)\x00\x00 <0a>(?P<implicit>.) (?:<0a>.){2,8} <*><07>")


@dataclass(frozen=True)
class _Binding:
    index: int
    is_input: bool
    tensor: TensorInfo


class _Body:
    """The engine section of a mapped engine."""

    def __init__(self, data: mmap.mmap, header: EngineHeader) -> None:
        self._data = data
        self._header = header
        self._start, self._end = _engine_section(data, header)
        self._records = self._after_weights()
        self._tag_end = b"\x00\x01\x00" if header.tensorrt[:2] == (8, 0) else b"\x80\x01\x00"

    def bindings(self) -> list[_Binding]:
        """Profile 0's inputs and outputs, in the order in which parsers get them."""
        found: dict[int, _Binding] = {}
        for at in self._after_each(b"\x01" + self._tag_end[:1] + b"\x0c" + self._tag_end):
            binding = self._binding_named_at(at)
            if binding and not re.search(r" \[profile \d+\]$", binding.tensor.name):
                found.setdefault(binding.index, binding)
        # With a gap in the numbers a record was missed, and half an answer would mislead.
        whole = len(found) <= MAX_TENSORS and sorted(found) == list(range(len(found)))
        return [found[index] for index in sorted(found)] if whole else []

    def shape_ranges(self) -> Iterator[ShapeRange]:
        """Every array of three shapes: profile 0's inputs come first."""
        for at in self._after_each(b"\x01\x00" + struct.pack("<Q", 3)):
            shapes: list[tuple[int, ...]] = []
            while len(shapes) < 3 and (dims := self._dims(at)):
                shape, at = dims
                shapes.append(shape)
            if len(shapes) == 3:
                yield ShapeRange(*shapes)

    def implicit_batch(self) -> int | None:
        """The largest batch of an implicit-batch engine, which TensorRT 10 no longer has."""
        if self._header.tensorrt[0] not in (8, 9):
            return None
        found = _BATCHING.search(self._data, self._records, self._records + _PREAMBLE_BYTES)
        return _number(found["most"]) if found and _number(found["implicit"]) else None

    def compute_capability(self) -> tuple[int, int] | None:
        if self._header.rtx or not (8,) <= self._header.tensorrt < (10, 7):
            return None
        found = _DEVICE.search(self._data, self._start, self._start + 128)
        return (_number(found["major"]), _number(found["minor"])) if found else None

    def _after_weights(self) -> int:
        """Up to 10.5 the weights come first, as one block that its inverted tag closes."""
        for found in _WEIGHTS.finditer(self._data, self._start, self._start + _PREAMBLE_BYTES):
            end = found.end() + _number(found["size"])
            closing = bytes(byte ^ 0xFF for byte in found["tag"])
            if end < self._end and self._data[end : end + 2] == closing:
                return end
        return self._start

    def _after_each(self, anchor: bytes) -> Iterator[int]:
        return islice(_search(self._data, anchor, self._records, self._end), _MAX_CANDIDATES)

    def _binding_named_at(self, at: int) -> _Binding | None:
        length = _number(self._data[at : at + 8])
        name_end = at + 8 + length
        if length > _MAX_NAME_BYTES or not (kind := _TYPE_AND_STRIDES.match(self._data, name_end)):
            return None
        gap = _BEFORE_DIMS.match(self._data, kind.end())
        dims = gap and self._dims(gap.end())
        binding = dims and _BINDING.match(self._data, dims[1])
        if not dims or not binding:
            return None
        name = self._data[at + 8 : name_end].decode(errors="replace")
        tensor = engine_tensor(name, _number(kind["dtype"]), dims[0])
        return _Binding(_number(binding["index"]), _number(binding["kind"]) == _INPUT, tensor)

    def _dims(self, at: int) -> tuple[tuple[int, ...], int] | None:
        """A shape, and where it ends."""
        found = _DIMS.match(self._data, at)
        if not found or found.end() == found.end("rank") or _number(found["rank"]) > 8:
            return None
        layout = struct.Struct(f"<{_number(found['rank'])}{'i' if found['narrow'] else 'q'}2x")
        end = found.end() + layout.size
        return (layout.unpack_from(self._data, found.end()), end) if end <= self._end else None


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _engine_section(data: mmap.mmap, header: EngineHeader) -> tuple[int, int]:
    """From 8.6 a table of sections follows the header. Before, the engine is all the rest."""
    entry = data.find(b"NGNE", header.start + 32, min(header.start + 256, len(data) - 24))
    if entry < 0:
        return header.start, len(data)
    offset, size = struct.unpack_from("<QQ", data, entry + 8)
    start = min(header.start + offset, len(data))
    return start, min(start + size, len(data))


def _search(data: mmap.mmap, anchor: bytes, start: int, end: int) -> Iterator[int]:
    """Where each `anchor` ends. Pages are given back as it goes, so that memory stays flat."""
    for window in range(start - start % _WINDOW, end, _WINDOW):
        at = max(window, start)
        stop = min(window + _WINDOW + len(anchor) - 1, end)
        while (at := data.find(anchor, at, stop)) >= 0:
            at += len(anchor)
            yield at
        release_pages(data, window, _WINDOW)


def _profile(inputs: tuple[TensorInfo, ...], ranges: Iterator[ShapeRange]) -> dict[str, ShapeRange]:
    """The ranges carry no names, but follow the order of the inputs."""
    profile = {}
    for tensor in inputs:
        if found := next((shapes for shapes in ranges if _fits(tensor, shapes)), None):
            profile[tensor.name] = found
    return profile


def _fits(tensor: TensorInfo, shapes: ShapeRange) -> bool:
    declared = tensor.shape or ()
    return len(declared) == len(shapes.min) == len(shapes.opt) == len(shapes.max) and all(
        0 <= low <= usual <= high and (dim is None or low == high == dim)
        for dim, low, usual, high in zip(declared, shapes.min, shapes.opt, shapes.max, strict=True)
    )
