"""One picture as an H.264 stream, which deepstream-app decodes as it does a camera's.

An Orin Nano and NVIDIA's containers have no encoder. None is needed: the first frame stores its
samples as they are (I_PCM), and each later one skips every block. See ITU-T H.264, section 7.3.
"""

import re
from pathlib import Path

import numpy as np
from PIL import Image

from dsgen.graph.builder import Array

_LARGEST = 1920 * 1088
"""Pixels. The first frame then takes 3 MB, about what a decoder's input buffer holds."""
_BT601 = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]])
_BLACK = np.array([16, 128, 128])
_FRAME_NUMBERS = 16


def video_size(width: int, height: int) -> tuple[int, int]:
    """The nearest to a frame's size that the stream can have."""
    scale = min(1, (_LARGEST / (width * height)) ** 0.5)
    return max(2, int(width * scale) & ~1), max(2, int(height * scale) & ~1)


def write_video(picture: Image.Image, frames: int, path: Path) -> None:
    """At 30 frames a second. The picture's sides are even."""
    columns, rows = (-(-side // 16) for side in picture.size)
    # GStreamer is sure of the format only after ten units.
    start = (_sequence(picture.size, columns, rows) + _parameters()) * 5
    first = _first_frame(_planes(picture), columns, rows)
    cycle = [_repeat(n % _FRAME_NUMBERS, columns * rows) for n in range(1, _FRAME_NUMBERS + 1)]
    cycles, rest = divmod(frames - 1, _FRAME_NUMBERS)
    path.write_bytes(start + first + b"".join(cycle) * cycles + b"".join(cycle[:rest]))


def as_decoded(picture: Image.Image) -> Image.Image:
    """The picture after the stream's loss: colour has half the resolution."""
    luma, *chroma = _planes(picture)
    whole = np.dstack([luma, *(plane.repeat(2, 0).repeat(2, 1) for plane in chroma)])
    pixels = (whole - _BLACK) @ np.linalg.inv(_BT601 / 255).T
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def _planes(picture: Image.Image) -> list[Array]:
    values = np.asarray(picture) @ (_BT601.T / 255) + _BLACK
    chroma = values[..., 1:].reshape(picture.height // 2, 2, -1, 2, 2).mean(axis=(1, 3))
    return [p.round().astype(np.uint8) for p in (values[..., 0], chroma[..., 0], chroma[..., 1])]


def _sequence(size: tuple[int, int], columns: int, rows: int) -> bytes:
    right, bottom = (16 * columns - size[0]) // 2, (16 * rows - size[1]) // 2
    return _unit(
        0x67,
        f"{66:08b}11000000{51:08b}",  # constrained baseline, level 5.1
        _ue(0, 0, 2, 1) + "0",  # its id, 4 bits of frame number, shown in order, one reference
        _ue(columns - 1, rows - 1) + "11",  # whole frames only
        "1" + _ue(0, right, 0, bottom),  # cropping
        "100",  # usability information follows
        f"1{5:03b}01{6:08b}{6:08b}{6:08b}0",  # BT.601, limited range
        f"1{1:032b}{60:032b}1",  # 60 fields a second
        "0000",
    )


def _parameters() -> bytes:
    """CAVLC, no weights, no offsets, and a deblocking filter that a slice can switch off."""
    return _unit(0x68, _ue(0, 0), "00", _ue(0, 0, 0), "000", _ue(0, 0, 0), "100")


def _first_frame(planes: list[Array], columns: int, rows: int) -> bytes:
    blocks = []
    for plane, side in zip(planes, (16, 8, 8), strict=True):
        missing = (0, rows * side - plane.shape[0]), (0, columns * side - plane.shape[1])
        tiles = np.pad(plane, missing, "edge").reshape(rows, side, columns, side).swapaxes(1, 2)
        blocks.append(tiles.reshape(rows * columns, -1))
    header, as_it_is = _ue(0, 7, 0) + "0000" + _ue(0) + "00" + _ue(0, 1), _ue(25)
    samples = _bytes(as_it_is).join(block.tobytes() for block in np.hstack(blocks))
    return _framed(0x65, _bytes(header + as_it_is) + samples + b"\x80")


def _repeat(number: int, blocks: int) -> bytes:
    return _unit(0x41, _ue(0, 5, 0), f"{number:04b}", "000", _ue(0, 1), _ue(blocks))


def _ue(*values: int) -> str:
    """Exponential Golomb codes."""
    return "".join(f"{value + 1:0{2 * (value + 1).bit_length() - 1}b}" for value in values)


def _bytes(bits: str) -> bytes:
    length = -(-len(bits) // 8)
    return int(bits.ljust(8 * length, "0"), 2).to_bytes(length, "big")


def _unit(kind: int, *bits: str) -> bytes:
    return _framed(kind, _bytes("".join(bits) + "1"))


def _framed(kind: int, payload: bytes) -> bytes:
    return bytes([0, 0, 0, 1, kind]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", payload)
