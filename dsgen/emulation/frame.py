"""From a picture to the network's input: nvinfer's scaling, padding and formula."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.vocabulary import ColorFormat
from dsgen.errors import DsgenError, concerning
from dsgen.graph.builder import Array

_BILINEAR = 1
# The hardware's finer filters are not documented; these are the nearest that Pillow has.
FINER_FILTERS = {
    2: Image.Resampling.BICUBIC,
    3: Image.Resampling.BOX,
    4: Image.Resampling.LANCZOS,
    5: Image.Resampling.LANCZOS,
}


Rectangle = tuple[float, float, float, float]
"""x1, y1, x2, y2."""


@dataclass(frozen=True)
class Placement:
    """Where a part of the frame lies in the network's input. Pairs are (x, y)."""

    region: Rectangle
    network: tuple[int, int]
    scaled: tuple[int, int]
    offset: tuple[int, int]

    @property
    def crop(self) -> tuple[int, int, int, int]:
        """nvinfer starts at even pixels, and leaves out an odd last row or column."""
        x1, y1, x2, y2 = self.region
        left, top = ((int(start) + 1) & ~1 for start in (x1, y1))
        width, height = (max(int(side) & ~1, 2) for side in (x2 - x1, y2 - y1))
        return left, top, left + width, top + height

    @property
    def cropped(self) -> tuple[int, int]:
        left, top, right, bottom = self.crop
        return right - left, bottom - top

    @property
    def ratio(self) -> Array:
        return np.asarray(np.divide(self.scaled, self.cropped))

    def to_region(self, points: Array) -> Array:
        return np.asarray((points - self.offset) / self.ratio)


def place(region: Rectangle, network: tuple[int, int], config: InferConfig) -> Placement:
    stretched = Placement(region, network, network, (0, 0))
    if not config["maintain-aspect-ratio"]:
        return stretched
    scaled = fitted(stretched.cropped, network)
    centred = (network[0] - scaled[0]) // 2, (network[1] - scaled[1]) // 2
    return Placement(region, network, scaled, centred if config["symmetric-padding"] else (0, 0))


def fitted(size: tuple[int, int], room: tuple[int, int]) -> tuple[int, int]:
    (across, down), (width, height) = size, room
    if width * down <= height * across:
        return width, max(1, width * down // across)
    return max(1, height * across // down), height


def input_pixels(picture: Image.Image, placement: Placement, config: InferConfig) -> Array:
    """The values that nvinfer feeds, as [height, width, channels]."""
    source = picture if placement.crop == (0, 0, *picture.size) else picture.crop(placement.crop)
    source = source.convert("L") if config.color_format == ColorFormat.GRAY else source
    scaled = np.atleast_3d(rescaled(source, placement.scaled, config["scaling-filter"]))
    (left, top), (height, width, channels) = placement.offset, scaled.shape
    order = -1 if config.color_format == ColorFormat.BGR else 1
    # Planes lie apart in memory, as nearly every model takes them.
    pixels = np.zeros((channels, *placement.network[::-1]), np.float32).transpose(1, 2, 0)
    pixels[top : top + height, left : left + width] = scaled[..., ::order]
    pixels -= _means(config, pixels.shape)
    pixels *= np.float32(config["net-scale-factor"] if config["net-scale-factor"] > 0 else 1)
    return pixels


def rescaled(source: Image.Image, size: tuple[int, int], kind: int = _BILINEAR) -> Array:
    if kind != _BILINEAR or size == source.size:
        return np.asarray(source.resize(size, FINER_FILTERS.get(kind, Image.Resampling.NEAREST)))
    # Pillow's bilinear filter widens as it shrinks a picture; a GPU takes four pixels only.
    pixels: Array = np.asarray(source)
    for length in size[::-1]:
        centres = (np.arange(length) + 0.5) * len(pixels) / length - 0.5
        pixels = interpolated(pixels, centres).swapaxes(0, 1)
    return pixels.round()


def interpolated(rows: Array, places: Array) -> Array:
    """The rows at fractional places, each mixed from its two neighbours."""
    places = places.clip(0, len(rows) - 1)
    before = places.astype(int)
    after = np.minimum(before + 1, len(rows) - 1)
    share = (places - before).astype(np.float32).reshape(-1, *[1] * (rows.ndim - 1))
    first = rows[before]
    mixed = np.subtract(rows[after], first, dtype=np.float32)
    mixed *= share
    mixed += first
    return np.asarray(mixed)


def _means(config: InferConfig, shape: tuple[int, ...]) -> Array:
    offsets = (config["offsets"] or ()) if config["net-scale-factor"] > 0 else ()
    if offsets and len(offsets) != shape[2]:
        raise DsgenError(
            f"nvinfer would not start: `offsets` has {len(offsets)} values for {shape[2]} channels",
            "give one for each channel",
        )
    if path := config.file("mean-file"):
        return mean_image(path, shape)
    return np.array(offsets or 0, np.float32)


def mean_image(path: Path, shape: tuple[int, ...]) -> Array:
    """nvinfer takes the bytes after a PPM header as they are, in the model's channel order."""
    count = int(np.prod(shape))
    with concerning(path), path.open("rb") as file:
        data = file.read(count + 256)
    header = re.match(rb"P[36]\s+(\d+)\s+(\d+)\s+\S+\s", data)
    size = header and (int(header[2]), int(header[1]))
    if not header or size != shape[:2] or len(data) < header.end() + count:
        raise DsgenError(
            "nvinfer would not start: the mean file does not fit the network",
            f"give a binary PPM of {shape[1]}x{shape[0]} pixels, without comments",
            path,
        )
    return np.frombuffer(data, np.uint8, count, header.end()).reshape(shape)
