"""From the tensors that a script made of known pictures, to what it does to any picture.

The pictures are grids of plain cells. Their edges show where the picture lies in the tensor, and
their colours show what becomes of a pixel.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product

import numpy as np
from PIL import Image

from dsgen.families.match import SecondInput
from dsgen.graph.builder import Array
from dsgen.options import Color, Resize
from dsgen.sidecars.training import Crop, Training

SHAPES = (1280, 720), (720, 960)
"""Width and height. A stretch and a letterbox cannot look alike for both."""
_CUTS = (0, 0.14, 0.3, 0.42, 0.6, 0.73, 1), (0, 0.22, 0.39, 0.63, 0.8, 1)
"""Uneven, so that a part of the grid shows which part it is."""
_LUMA = np.array([0.299, 0.587, 0.114])
_MOST_VALUES = 1 << 16

Span = tuple[float, float]
Points = tuple[Array, Array]
"""Places on one axis: in the picture, and in the tensor."""


def _edges(axis: int, length: int) -> Array:
    return np.asarray(np.round(np.multiply(_CUTS[axis], length) / 8) * 8)  # JPEG's blocks


def grid(shape: tuple[int, int]) -> Image.Image:
    widths, heights = (np.diff(_edges(axis, n)).astype(int) for axis, n in enumerate(shape))
    # Of different ranges, so that a script that scales by a picture's own range shows as one.
    low, high = (10, 246) if shape == SHAPES[0] else (20, 170)
    cells = np.random.default_rng(shape).integers(
        low, high, (len(heights), len(widths), 3), np.uint8
    )
    return Image.fromarray(cells.repeat(heights, 0).repeat(widths, 1))


@dataclass(frozen=True)
class Located:
    """A grid in a tensor. Pairs are (x, y)."""

    shape: tuple[int, int]
    planes: Array
    start: Array
    stop: Array
    """Where the picture's edges lie, in the tensor's pixels. A crop's lie outside."""
    colours: Array
    values: Array
    """For each cell that shows: its R, G and B, and what each channel has there."""

    @property
    def size(self) -> Array:
        return np.array(self.planes.shape[:0:-1])

    @property
    def is_mirrored(self) -> bool:
        return bool((self.stop < self.start).any())


def locate(picture: Image.Image, planes: Array) -> Located | None:
    """None where the tensor, as [channels, height, width], does not show the grid."""
    if not np.isfinite(planes).all():
        return None
    pixels, size = np.asarray(picture), planes.shape[:0:-1]
    profiles = abs(np.diff(planes, axis=2)).mean((0, 1)), abs(np.diff(planes, axis=1)).mean((0, 2))
    edges = [_edges(axis, length) for axis, length in enumerate(picture.size)]

    def sampled(spans: Sequence[Span], points: Callable[..., Points]) -> tuple[Array, Array]:
        (own_x, x), (own_y, y) = map(points, spans, edges, size)
        values = planes[:, y[:, None], x].reshape(len(planes), x.size * y.size).T
        return pixels[own_y[:, None], own_x].reshape(-1, 3), values

    def misfit(spans: Sequence[Span]) -> float:
        """The share of the values' variance that the picture's colours do not explain."""
        colours, values = sampled(spans, _everywhere)
        if len(values) < 40 or not values.var(0).sum():
            return 1
        return float(_linear(colours, values)[1].var(0).sum() / values.var(0).sum())

    best = min(product(*map(_spans, profiles, edges)), key=misfit, default=None)
    if best is None or misfit(best) > 0.4:
        return None
    start, stop = np.array(best).T
    return Located(picture.size, planes, start, stop, *sampled(best, _centres))


def _spans(profile: Array, edges: Array) -> list[Span]:
    """The likeliest places of the picture on one axis, by the steps in the tensor."""
    steps = np.clip(profile - np.median(profile) * (len(profile) > 60), 0, None)
    around, places = np.pad(steps, 1), np.arange(len(steps)) + 1.0
    peaks = places[(steps > around[:-2]) & (steps >= around[2:]) & (steps > 0.15 * steps.max())]
    scored = []
    for first, last in permutations(edges, 2) if len(peaks) > 1 else ():
        at = peaks[0] + (edges - first) * (peaks[-1] - peaks[0]) / (last - first)
        reach = np.clip(0.45 * abs(np.diff(at)).min(), 1.01, 3 + len(steps) / 100)
        windows = steps * (abs(places - at[:, None]) <= reach)
        mass, inside = windows.sum(1), (at > 1) & (at < len(steps))
        if (is_seen := inside & (mass > 0.1 * mass.max())).sum() > 1:
            centres = (windows @ places)[is_seen] / mass[is_seen]
            slope, start = np.polyfit(edges[is_seen], centres, 1)
            missed = 1 - mass.sum() / steps.sum() + (inside & ~is_seen).mean()
            scored.append((missed, start, start + slope * edges[-1]))
    return [(start, stop) for _, start, stop in sorted(scored)[:6] if abs(stop - start) > 1]


def _everywhere(span: Span, edges: Array, length: int) -> Points:
    theirs = np.unique(np.linspace(0, length - 1, 64).astype(int))
    own = (theirs + 0.5 - span[0]) / (span[1] - span[0]) * edges[-1]
    inside = (own >= 0) & (own < edges[-1])
    return own[inside].astype(int), theirs[inside]


def _centres(span: Span, edges: Array, length: int) -> Points:
    """Of each cell that shows well, since no filter blurs them."""
    at = span[0] + edges / edges[-1] * (span[1] - span[0])
    shown = at.clip(0, length)
    is_clear = abs(np.diff(shown)) > 0.4 * abs(np.diff(at))
    own, theirs = (((ends[1:] + ends[:-1]) / 2)[is_clear].astype(int) for ends in (edges, shown))
    return own, theirs


def _linear(x: Array, y: Array) -> tuple[Array, Array]:
    """For each column of `y`, the weights of `x` and a constant; and what they leave over."""
    terms = np.column_stack([x, np.ones(len(x))])
    weights = np.linalg.lstsq(terms, np.float64(y), rcond=None)[0]
    return weights.T, y - terms @ weights


def _short(value: float, error: float) -> float:
    """The number with the fewest digits that the measurement allows."""
    rounded = (round(float(value), digits) for digits in range(12))
    return next((near for near in rounded if abs(near - value) <= error), float(value)) + 0.0


def solve(grids: Sequence[Located]) -> tuple[Training, list[str]]:
    """With a phrase for each step that the result does not express."""
    colours = np.vstack([each.colours for each in grids])
    values = np.vstack([each.values for each in grids])
    rows, left = _linear(colours, values)
    training, differences = _levels(colours, values, rows), []
    if left.std() > 2 * abs(rows[:, :3]).sum(1).max():
        differences.append("its values follow from more than the pixel, such as the picture's mean")
    error, fit = min(_fits(grids), key=lambda pair: max(pair[0], 1))
    if grids[0].is_mirrored:
        differences.append("it mirrors the picture")
    elif error > 1:
        (x, y), (w, h) = grids[0].start, grids[0].stop - grids[0].start
        differences.append(f"it scales a 16:9 picture to {w:.0f}x{h:.0f}, at {x:.0f},{y:.0f}")
    training = replace(training, resize=fit.resize, crop=fit.crop)
    return replace(training, fill=_fill(grids, training)), differences


def _levels(colours: Array, values: Array, rows: Array) -> Training:
    shares = rows[:, :3] / abs(rows[:, :3]).sum(1, keepdims=True).clip(1e-30)
    ways: dict[Color, Array] = {"rgb": np.eye(3), "bgr": np.eye(3)[::-1], "gray": _LUMA[None]}
    for color, way in ways.items():
        if way.shape == shares.shape and abs(shares - way).max() < 0.03:
            means, deviations = [], []
            for pixels, own in zip((colours @ way.T).round().T, values.T, strict=True):
                (factor, constant), left = _linear(pixels, own)
                error = 2 * left.std() / factor + 2e-4
                means.append(_short(-constant / factor, error * (1 + abs(constant / factor) / 255)))
                deviations.append(_short(1 / factor, error / 100 / factor))
            return Training(1, tuple(means), tuple(deviations), color)
    mix = tuple(tuple(_short(w, 1e-5 * abs(rows[:, :3]).max()) for w in row) for row in rows)
    return Training(1, (0,) * 3, (1,) * 3, mix=mix)


def _fits(grids: Sequence[Located]) -> Iterator[tuple[float, Training]]:
    """Each way that nvinfer or the graph has, with its error: up to 1 is within the measurement."""
    wide, tall = (abs(each.stop - each.start) for each in grids)
    # A script that changes its size with the picture's shape wants the proportions kept.
    is_fixed = (grids[0].size == grids[1].size).all()
    order: list[Resize] = ["stretch", "letterbox-top-left", "letterbox"]
    ways = [Training(resize=resize) for resize in (order if is_fixed else order[1:] + order[:1])]
    short = np.mean([wide / SHAPES[0], tall / SHAPES[1]]) * min(SHAPES[0])
    covered = (None, _whole(short, short), _whole(wide[1], tall[0]))
    crops = *map(Crop, covered), Crop(_whole(wide[1], wide[0]), keeps_proportions=False)
    for way in ways + [Training(resize="crop", crop=crop) for crop in crops if is_fixed]:
        errors = []
        for each in grids:
            room = np.array((way.crop.scaled or each.size[::-1])[::-1])
            extent = np.multiply(
                each.shape, (max if way.resize == "crop" else min)(room / each.shape)
            )
            extent = room if way.resize == "stretch" or not way.crop.keeps_proportions else extent
            start = (each.size - extent) / 2 * (way.resize != "letterbox-top-left")
            own = np.sort([each.start, each.stop], axis=0)
            errors.append((abs(own - [start, start + extent]) / (1.3 + 0.008 * extent)).max())
        if (room >= grids[-1].size).all():
            yield max(errors), way


def _whole(height: float, width: float) -> tuple[int, int]:
    """A multiple of 8 where the measurement allows one."""
    sides = np.array([height, width])
    eights = 8 * (sides / 8).round()
    first, second = np.where(abs(eights - sides) < sides / 250, eights, sides.round())
    return int(first), int(second)


def _fill(grids: Sequence[Located], training: Training) -> tuple[float, ...]:
    """The padding, as the pixel that would give its values."""
    gaps = [(g.size - np.maximum(g.start, g.stop)).max() for g in grids]
    if max(gaps) < 2 or not training.resize.startswith("letterbox"):
        return ()
    corner = grids[int(np.argmax(gaps))].planes[:, -1, -1]
    pixel = corner * training.std + training.mean
    if training.mix:
        rows = np.array(training.mix)
        pixel = np.linalg.lstsq(rows[:, :3], corner - rows[:, 3], rcond=None)[0]
    return tuple(_short(value, 0.02) for value in pixel)


def second_input(grids: Sequence[Located], arrays: Sequence[Array]) -> SecondInput | None:
    """As it would be for a picture of the first tensor's size. None where that cannot be told."""
    first, (width, height) = arrays[0], grids[0].size.tolist()
    if first.shape[-2:] == (height, width) and all(np.isin(a, (0, 1)).all() for a in arrays):
        x, y = ((grids[0].start + grids[0].stop) / 2).astype(int)  # a mask of the picture
        return SecondInput(first.shape, (float(first[..., y, x].flat[0]),))
    if np.array_equal(first, arrays[1]):
        return as_constant(first)
    if first.shape != arrays[1].shape or first.size > 16:
        return None

    def measures(shape: Array, size: Array, start: Array, extent: Array) -> Array:
        parts = shape, [max(shape)], size, extent, extent / shape, shape / extent, start
        return np.concatenate(parts)

    known = np.array(
        [measures(np.array(g.shape), g.size, g.start, g.stop - g.start) for g in grids]
    )
    size, values = grids[0].size, []
    plain, slack = measures(size, size, 0 * size, size), 0.02 * abs(known) + 1.5 * (known > 8)
    for own in np.reshape(arrays, (len(arrays), -1)).T:
        fitting = np.flatnonzero((abs(known - own[:, None]) <= slack + 0.01).all(0))
        if np.ptp(own) and not fitting.size:
            return None
        values.append(float(plain[fitting[0]] if np.ptp(own) else own[0]))
    return SecondInput(first.shape, tuple(values))


def as_constant(array: Array) -> SecondInput | None:
    values = array.ravel()[: 1 if (array == array.flat[:1]).all() else None].astype(float)
    return SecondInput(array.shape, tuple(values.tolist())) if values.size <= _MOST_VALUES else None
