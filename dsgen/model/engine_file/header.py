"""The start of an engine file: which TensorRT wrote it, whether it is whole, and any prefix."""

import json
import mmap
import shutil
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dsgen.errors import DsgenError, concerning

_HEADER_BYTES = 48
_OLD, _REGULAR, _RTX = _MAGICS = b"ptrt", b"ftrt", b"vtrt"
_OLD_HEADER_BYTES = 24
_BYTE_TAG = 0x02
_PREFIX_START = b"\0{"  # the top byte of a length, then JSON
_AGAIN = "copy the engine again, or rebuild it from its model"


@dataclass(frozen=True)
class EngineHeader:
    tensorrt: tuple[int, ...]
    """Major, minor, patch and build."""
    rtx: bool
    start: int
    """Where the engine begins in the file: above 0 behind an Ultralytics prefix."""
    metadata: Mapping[str, str]
    """The prefix's values, spelt as in an Ultralytics ONNX file."""


@contextmanager
def mapped_engine(path: Path) -> Iterator[tuple[EngineHeader, mmap.mmap]]:
    """The checked header, and the whole file mapped. Anything but a whole engine is refused."""
    with concerning(path):
        if path.exists() and not path.is_file():
            raise DsgenError("not a regular file", "give a TensorRT engine")
        with path.open("rb") as file:
            if not file.read(1):
                raise DsgenError("the file is empty", _AGAIN)
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield _header(data), data


def looks_like_engine(path: Path) -> bool:
    """By the first bytes alone, so that a cut or damaged engine counts too."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(5)
    return not head or head.startswith(_MAGICS) or head[3:] == _PREFIX_START


def copy_engine(source: Path, target: Path) -> None:
    """Copy an engine without its Ultralytics prefix, on which nvinfer would fail."""
    with mapped_engine(source) as (header, _):
        start = header.start
    with source.open("rb") as engine, target.open("wb") as copy:
        engine.seek(start)
        shutil.copyfileobj(engine, copy)


def _header(data: mmap.mmap) -> EngineHeader:
    start, metadata = _prefix(data)
    head = data[start : start + _HEADER_BYTES]
    size = len(data) - start
    if not any(magic.startswith(head[:4]) for magic in _MAGICS):
        raise DsgenError("not a TensorRT engine", "give the file that TensorRT or nvinfer wrote")
    if len(head) < _HEADER_BYTES:
        raise DsgenError("the engine is cut short (truncated)", _AGAIN)
    if head.startswith(_OLD):
        if head[24] != _BYTE_TAG:  # an engine goes on with its version, a byte at a time
            raise DsgenError(
                "this is a TensorRT timing cache, not an engine",
                "give the engine that was built with it",
            )
        version = tuple(head[28:44:5])
        (body,) = struct.unpack_from("<Q", head, 16 if version[0] >= 8 else 12)
        declared = body + _OLD_HEADER_BYTES
    else:
        version = tuple(head[24:28])
        (declared,) = struct.unpack_from("<Q", head, 16)
    if size != declared:
        fault = "cut short (truncated)" if size < declared else "damaged"
        raise DsgenError(
            f"the engine is {fault}: it has {size:,} bytes and its header says {declared:,}", _AGAIN
        )
    return EngineHeader(version, head.startswith(_RTX), start, metadata)


def _prefix(data: mmap.mmap) -> tuple[int, Mapping[str, str]]:
    """Ultralytics writes a length and that much JSON before the engine."""
    if data[3:5] != _PREFIX_START:
        return 0, {}
    end = 4 + int.from_bytes(data[:4], "little")
    if end > len(data):
        raise DsgenError("the engine is cut short (truncated) in its Ultralytics metadata", _AGAIN)
    try:
        stored = json.loads(data[4:end])
        return end, {key: str(_with_whole_keys(value)) for key, value in stored.items()}
    except (ValueError, RecursionError):
        raise DsgenError("the Ultralytics metadata before the engine is damaged", _AGAIN) from None


def _with_whole_keys(value: object) -> object:
    """JSON turned the class numbers into text."""
    if not isinstance(value, dict):
        return value
    return {int(key) if key.isdecimal() else key: item for key, item in value.items()}
