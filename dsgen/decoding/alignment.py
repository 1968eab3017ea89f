"""A secondary whose crop is straightened inside the graph.

nvinfer gives a secondary only the crop, so its parent finds the landmarks there again. They give
four corners, and GridSample maps those to the corners of the model's input.
"""

from dataclasses import dataclass, replace

import numpy as np

from dsgen.decoding.box_decoder import picked
from dsgen.decoding.edges import Padding, picture_area
from dsgen.decoding.front import mixed, placed
from dsgen.deepstream.parsers import BOXES, KEYPOINTS, SCORES
from dsgen.graph.builder import Array, Builder
from dsgen.graph.image_input import prepended
from dsgen.model.graph import Graph
from dsgen.model.tensors import filled
from dsgen.options import Align, Resize

OPSET = 16
PREFIX = "dsgen_parent_"
LANDMARKS: dict[Align, int] = {"face": 5, "corners": 4}
_FACE = [
    (38.2946, 51.6963),
    (73.5318, 51.5014),
    (56.0252, 71.7366),
    (41.5493, 92.3655),
    (70.7299, 92.2041),
]
"""Where ArcFace wants the eyes, the nose and the mouth's corners, in 112x112 pixels."""
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_LEAST_SCORE, _LEAST_SHARE = 0.2, 0.25
"""Of a find that counts. It must cover that share of the crop, or it is a neighbour."""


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
    seen: tuple[int, int]
    """The size at which the detector gets the input, in the middle of its own."""
    colours: Array
    """For each of the detector's channels: weights of the input's channels, and a constant."""


def aligned(graph: Graph, how: Alignment) -> Graph:
    """Both graphs have the same opset, which has GridSample."""
    _, channels, *own = filled(graph.inputs[0].shape)

    def straighten(b: Builder, x: str) -> str:
        low, high = (b.constant(limit) for limit in (0.0, 1.0))
        stop = b.op("Clip", picture_area(b, how.padding, *how.size)[1], low, high)
        # From here on x comes before y, and the unit is the input's longer side.
        sides = np.array(how.size[::-1]) / max(how.size)
        extent = b.op("Mul", b.op("Gather", stop, b.ints([1, 0]), axis=2), b.constant(sides))
        plain = b.op("Mul", extent, b.constant(_SQUARE[None]))
        points, is_found = _landmarks(b, x, how, extent)
        found = _face_corners(b, points, own) if how.kind == "face" else _in_order(b, points)
        corners = b.op("Add", plain, b.op("Mul", b.op("Sub", found, plain), is_found))
        places, inside = _places(b, corners, own, how.resize)
        grid = b.op("Sub", b.op("Mul", places, b.constant(2 / sides)), high)
        black = b.constant(np.reshape(how.padding.black, (1, -1, 1, 1)))
        sampled = b.op("GridSample", b.op("Sub", x, black), b.reshape(grid, (-1, *own, 2)))
        if inside:
            sampled = b.op("Mul", sampled, b.reshape(inside, (-1, 1, *own)))
        return b.op("Add", sampled, black)

    result = prepended(
        graph, replace(graph.inputs[0], shape=(None, channels, *how.size)), straighten
    )
    return replace(
        result, opsets={**how.detector.opsets, **graph.opsets}, ir_version=max(graph.ir_version, 8)
    )


def _landmarks(b: Builder, x: str, how: Alignment, extent: str) -> tuple[str, str]:
    """Those of the object that fills the crop, as [batch, points, 2]; and 1 where there is one."""
    detector, canvas = how.detector, np.array(filled(how.detector.inputs[0].shape)[2:])
    start = (canvas - how.seen) // 2
    view = mixed(b, placed(b, x, how.seen, start, canvas, how.padding.black), how.colours)
    names = {name: PREFIX + name for name in (*detector.producers, *detector.constants)}
    names[detector.inputs[0].name] = view
    b.nodes += [replace(n.renamed(names), name=n.name and PREFIX + n.name) for n in detector.nodes]
    b.constants |= {names[name]: value for name, value in detector.constants.items()}

    boxes, unit = names[BOXES], max(how.seen)
    sides = b.op("Sub", b.slice(boxes, 2, 2, 4), b.slice(boxes, 2, 0, 2))
    areas = b.reduce("ReduceProd", b.op("Mul", b.op("Relu", sides), b.constant(canvas / unit)), [2])
    share = b.op("Div", areas, b.op("Add", b.reduce("ReduceProd", extent, [2]), b.constant(1e-3)))
    merit = b.op(
        "Mul", b.unsqueeze(names[SCORES], [2]), b.step(b.op("Sub", share, b.constant(_LEAST_SHARE)))
    )
    is_found = b.step(b.op("Sub", b.reduce("ReduceMax", merit, [1]), b.constant(_LEAST_SCORE)))
    count = LANDMARKS[how.kind]
    rows = b.reshape(names[KEYPOINTS], (0, 0, 3 * count))
    best = b.reshape(picked(b, rows, b.op("ArgMax", merit, axis=1), 3 * count), (-1, count, 3))
    points = b.op("Sub", b.slice(best, 2, 0, 2), b.constant(start[::-1]))
    return b.op("Mul", points, b.constant(1 / unit)), is_found


def _face_corners(b: Builder, points: str, size: list[int]) -> str:
    """The best turn, scale and shift is linear in the landmarks, and so are the corners."""

    def terms(places: Array) -> Array:
        return np.array([row for x, y in places for row in ((x, -y, 1, 0), (y, x, 0, 1))])

    height, width = size
    template = np.array(_FACE) / 112 * height + ((width - height) / 2 + 0.5, 0.5)
    weights = terms(_SQUARE * (width, height)) @ np.linalg.pinv(terms(template))
    corners = b.op("MatMul", b.reshape(points, (-1, 1, 10)), b.constant(weights.T[None]))
    return b.reshape(corners, (-1, 4, 2))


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

    rows, columns = np.indices(size).reshape(2, -1) + 0.5
    shares, inside = b.constant(np.stack([columns / size[1], rows / size[0]], 1)[None]), None
    if resize != "stretch":
        lengths = b.slice(b.reduce("ReduceL2", b.op("Sub", after(1), corners), [2]), 1, 0, 2)
        needs = b.op(
            "Mul", b.transpose(lengths, (0, 2, 1)), b.constant(max(size) / np.array(size[::-1]))
        )
        needs = b.op("Add", needs, b.constant(1e-3))
        gain, fixed = (
            b.op("Div", b.reduce("ReduceMax", needs, [2]), needs),
            b.constant((resize == "letterbox") / 2),
        )
        shares = b.op("Add", b.op("Mul", b.op("Sub", shares, fixed), gain), fixed)
        off = b.reduce("ReduceMax", b.op("Abs", b.op("Sub", shares, b.constant(0.5))), [2])
        inside = b.step(b.op("Sub", b.constant(0.5), off))
        shares = b.op("Clip", shares, b.constant(0.0), b.constant(1.0))
    origin = b.slice(lifted, 1, 0, 1)
    steps = b.op("Sub", b.op("Gather", lifted, b.ints([1, 3]), axis=1), origin)
    places = b.op("Add", b.op("MatMul", shares, steps), origin)
    depth = b.op("Max", b.slice(places, 2, 2), b.constant(1e-3))
    return b.op("Div", b.slice(places, 2, 0, 2), depth), inside
