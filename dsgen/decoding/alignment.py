"""A secondary whose crop is straightened inside the graph.

nvinfer gives a secondary only the crop, so its parent finds the landmarks there again. They give
four corners, and GridSample maps those to the corners of the model's input.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dsgen.decoding.box_decoder import picked
from dsgen.decoding.edges import Padding, picture_area
from dsgen.decoding.front import mixed
from dsgen.deepstream.parsers import BOXES, KEYPOINTS, SCORES
from dsgen.graph.builder import Array, Builder
from dsgen.graph.image_input import prepended
from dsgen.model.graph import Graph
from dsgen.model.tensors import filled
from dsgen.options import LANDMARKS, Align, Resize

OPSET = 16
PREFIXES = {"face": ("dsgen_first_", "dsgen_second_"), "corners": ("dsgen_first_",)}
"""Of the detector's nodes in each of its runs. A nearly upright face gives better points."""
SIDES = {"face": 160, "corners": 256}
"""The detector's size for one object."""
_ROOM = {"face": 1.15, "corners": 1.6}
"""The first view's side, in lengths of the crop. A detector knows an object with room around it."""
_AROUND_A_FACE = 150
"""The second view's side, in the template's pixels."""
_WEIGHTS = "dsgen_parent_"
_FACE = [
    (38.2946, 51.6963),
    (73.5318, 51.5014),
    (56.0252, 71.7366),
    (41.5493, 92.3655),
    (70.7299, 92.2041),
]
"""Where ArcFace wants the eyes, the nose and the mouth's corners, in 112x112 pixels."""
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_LEAST_MERIT = 0.08
"""A find's score, times the share of the crop that it covers."""


@dataclass(frozen=True)
class Alignment:
    kind: Align
    size: tuple[int, int]
    """Of the input, into which nvinfer pads the crop. Sizes are height and width."""
    padding: Padding
    resize: Resize
    """How the model itself wants a picture fitted."""
    detector: Graph
    """With its decoder."""
    colours: Array
    """For each of the detector's channels: weights of the input's channels, and a constant."""


def aligned(graph: Graph, how: Alignment) -> Graph:
    """Both graphs have the same opset, which has GridSample."""
    _, channels, *own = filled(graph.inputs[0].shape)

    def straighten(b: Builder, x: str) -> str:
        crop = _Crop(b, x, how)
        corners, view = b.op("Mul", crop.extent, b.constant(_SQUARE[None])), crop.centred()
        for prefix in PREFIXES[how.kind]:
            points, is_found = crop.landmarks(view, prefix)
            if how.kind == "face":
                found = _by_the_template(b, points, own, _SQUARE * own[::-1])
                side = np.array([_AROUND_A_FACE] * 2)
                upright = _by_the_template(b, points, [112, 112], (_SQUARE - 0.5) * side + 56)
                view = _either(b, is_found, upright, view)
            else:
                found = _in_order(b, points)
            corners = _either(b, is_found, found, corners)
        places, inside = _places(b, corners, own, how.resize)
        pixels = crop.sampled(crop.mirrored(places) if how.kind == "face" else places, own)
        pixels = b.op("Mul", pixels, b.reshape(inside, (-1, 1, *own))) if inside else pixels
        return b.op("Add", pixels, crop.black)

    fed = replace(graph.inputs[0], shape=(None, channels, *how.size))
    opsets, version = {**how.detector.opsets, **graph.opsets}, max(graph.ir_version, 8)
    return replace(prepended(graph, fed, straighten), opsets=opsets, ir_version=version)


class _Crop:
    """The input. A place in it is x and y, and the unit is its longer side."""

    def __init__(self, b: Builder, x: str, how: Alignment) -> None:
        self._b, self._how, self._sides = b, how, np.array(how.size[::-1]) / max(how.size)
        self.black = b.constant(np.reshape(how.padding.black, (1, -1, 1, 1)))
        self._lit = b.op("Sub", x, self.black)
        stop = b.op("Min", picture_area(b, how.padding, *how.size)[1], b.constant(1.0))
        x_first = b.op("Gather", stop, b.ints([1, 0]), axis=2)
        self.extent = b.op("Mul", x_first, b.constant(self._sides))

    def centred(self) -> str:
        """The corners of a square around the crop."""
        b = self._b
        length = b.reduce("ReduceMax", self.extent, [2])
        side = b.op("Mul", length, b.constant(_ROOM[self._how.kind]))
        middle = b.op("Mul", self.extent, b.constant(0.5))
        return b.op("Add", b.op("Mul", side, b.constant(_SQUARE[None] - 0.5)), middle)

    def mirrored(self, places: str) -> str:
        """A box cuts a face's surroundings off. Its mirror image misleads less than black does."""
        b = self._b
        last = b.op("Sub", self.extent, b.constant(1 / max(self._how.size)))
        return b.op("Sub", last, b.op("Abs", b.op("Sub", last, b.op("Abs", places))))

    def sampled(self, places: str, size: Sequence[int]) -> str:
        """With 0 for black."""
        b = self._b
        grid = b.op("Sub", b.op("Mul", places, b.constant(2 / self._sides)), b.constant(1.0))
        return b.op("GridSample", self._lit, b.reshape(grid, (-1, *size, 2)))

    def landmarks(self, view: str, prefix: str) -> tuple[str, str]:
        """Those that the detector finds in a square view, and 1 where it finds any."""
        b, detector, kind = self._b, self._how.detector, self._how.kind
        canvas = np.array(filled(detector.inputs[0].shape)[2:])
        side = min(*canvas, SIDES[kind])
        origin, start = b.slice(view, 1, 0, 1), (canvas - side) // 2
        axes = b.op("Sub", b.op("Gather", view, b.ints([1, 3]), axis=1), origin)
        places = b.op("Add", b.op("MatMul", b.constant(_shares([side, side])), axes), origin)
        pads = b.ints([0, 0, *start, 0, 0, *(canvas - side - start)])
        seen = b.op("Add", b.op("Pad", self.sampled(places, (side, side)), pads), self.black)

        names = {name: prefix + name for name in detector.producers}
        names |= {name: _WEIGHTS + name for name in detector.constants}
        names[detector.inputs[0].name] = mixed(b, seen, self._how.colours)
        b.constants |= {names[name]: value for name, value in detector.constants.items()}
        nodes = (node for node in detector.nodes if node.op != "Constant")
        b.nodes += [replace(n.renamed(names), name=n.name and prefix + n.name) for n in nodes]

        sides = b.op("Sub", b.slice(names[BOXES], 2, 2, 4), b.slice(names[BOXES], 2, 0, 2))
        length = b.reduce("ReduceL2", b.slice(axes, 1, 0, 1), [2])
        sides = b.op("Mul", b.op("Mul", b.op("Relu", sides), b.constant(canvas / side)), length)
        whole = b.op("Add", b.reduce("ReduceProd", self.extent, [2]), b.constant(1e-3))
        share = b.op("Div", b.reduce("ReduceProd", sides, [2]), whole)
        # A neighbour that reaches into the crop fills less of it.
        merit = b.op("Mul", b.unsqueeze(names[SCORES], [2]), b.op("Min", share, b.constant(0.7)))
        best = b.reduce("ReduceMax", merit, [1])
        votes = b.op("Relu", b.op("Sub", merit, b.op("Mul", best, b.constant(0.85))))
        votes = b.op("Div", votes, b.op("Add", b.reduce("ReduceSum", votes, [1]), b.constant(1e-6)))
        rows = b.reshape(names[KEYPOINTS], (0, 0, 3 * LANDMARKS[kind]))
        mean = b.op("MatMul", b.transpose(votes, (0, 2, 1)), rows)
        pixels = b.slice(b.reshape(mean, (-1, LANDMARKS[kind], 3)), 2, 0, 2)
        shares = b.op("Mul", b.op("Sub", pixels, b.constant(start[::-1])), b.constant(1 / side))
        is_found = b.step(b.op("Sub", best, b.constant(_LEAST_MERIT)))
        return b.op("Add", b.op("MatMul", shares, axes), origin), is_found


def _either(b: Builder, is_first: str, first: str, second: str) -> str:
    return b.op("Add", second, b.op("Mul", b.op("Sub", first, second), is_first))


def _shares(size: Sequence[int]) -> Array:
    """Each pixel's centre as x and y from 0 to 1."""
    return np.asarray((np.indices(size).reshape(2, -1).T[None] + 0.5) / size)[..., ::-1]


def _by_the_template(b: Builder, points: str, size: Sequence[int], corners: Array) -> str:
    """Where corners of an aligned face lie. The best turn, scale and shift is linear in points."""

    def terms(places: Array) -> Array:
        return np.array([row for x, y in places for row in ((x, -y, 1, 0), (y, x, 0, 1))])

    template = np.array(_FACE) / 112 * size[0] + ((size[1] - size[0]) / 2 + 0.5, 0.5)
    weights = b.constant((terms(corners) @ np.linalg.pinv(terms(template))).T[None])
    return b.reshape(b.op("MatMul", b.reshape(points, (-1, 1, 10)), weights), (-1, 4, 2))


def _in_order(b: Builder, points: str) -> str:
    """Clockwise from the top left, whatever the detector's order. That holds up to 45 degrees."""
    reach = b.op("MatMul", b.constant(2 * _SQUARE[None] - 1), b.transpose(points, (0, 2, 1)))
    return picked(b, points, b.op("ArgMax", reach, axis=2), 2)


def _places(b: Builder, corners: str, size: list[int], resize: Resize) -> tuple[str, str | None]:
    """For each of the model's pixels: where it lies in the input, and 0 if it is padding."""

    def after(steps: int) -> str:
        return b.op("Gather", corners, b.ints(np.roll(range(4), -steps)), axis=1)

    # Weighed by the triangles of the other three, the corners give the perspective.
    one, other = (b.op("Sub", after(steps), after(2)) for steps in (1, 3))
    turned = b.op("Mul", b.op("Gather", other, b.ints([1, 0]), axis=2), b.constant([1, -1]))
    areas = b.op("Abs", b.reduce("ReduceSum", b.op("Mul", one, turned), [2]))
    areas = b.op("Add", areas, b.constant(1e-3))
    lifted = b.concat([b.op("Mul", corners, areas), areas], 2)

    shares, inside = b.constant(_shares(size)), None
    if resize != "stretch":
        lengths = b.slice(b.reduce("ReduceL2", b.op("Sub", after(1), corners), [2]), 1, 0, 2)
        narrowness = max(size) / np.array(size[::-1])
        needs = b.op("Mul", b.transpose(lengths, (0, 2, 1)), b.constant(narrowness))
        needs = b.op("Add", needs, b.constant(1e-3))
        gain = b.op("Div", b.reduce("ReduceMax", needs, [2]), needs)
        fixed = b.constant((resize == "letterbox") / 2)
        shares = b.op("Add", b.op("Mul", b.op("Sub", shares, fixed), gain), fixed)
        off = b.reduce("ReduceMax", b.op("Abs", b.op("Sub", shares, b.constant(0.5))), [2])
        inside = b.step(b.op("Sub", b.constant(0.5), off))
        shares = b.clip(shares, 0, 1)
    origin = b.slice(lifted, 1, 0, 1)
    steps = b.op("Sub", b.op("Gather", lifted, b.ints([1, 3]), axis=1), origin)
    places = b.op("Add", b.op("MatMul", shares, steps), origin)
    depth = b.op("Max", b.slice(places, 2, 2), b.constant(1e-3))
    return b.op("Div", b.slice(places, 2, 0, 2), depth), inside
