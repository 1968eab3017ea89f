"""Descriptions of what outputs hold. Decoders and C++ parsers are both made from these."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

Pair = tuple[float, float]
Activation = Literal["none", "sigmoid", "softmax"]
"""What is still to be applied."""

BoxCoding = Literal[
    "xyxy",
    "yxyx",
    "cxcywh",
    "distances",
    "bins",
    "priors",
    "yolox",
    "yolov4",
    "yolov5",
    "yolov5-activated",
    "centernet",
    "centerface",
    "blazeface",
    "fastestdet",
    "sizes",
    "radius",
]
"""The first three are finished boxes. The others are relative to a grid cell."""
FINISHED = ("xyxy", "yxyx", "cxcywh")
Curve = Literal["none", "zero", "sigmoid", "tanh", "exp", "square", "sigmoid-square"]
"""The squares are of twice the value."""
PointCoding = Literal["pixels", "fractions", "offsets", "yolov5", "yolov8", "box"]
Background = Literal["first", "last", "unnumbered"]


@dataclass(frozen=True)
class Offsets:
    """A box as an offset from its cell, and a multiple of its anchor."""

    centre: Curve
    size: Curve
    y_first: bool = False


OFFSETS: Mapping[BoxCoding, Offsets] = {
    "priors": Offsets("none", "exp"),
    "yolox": Offsets("none", "exp"),
    "yolov4": Offsets("sigmoid", "exp"),
    "yolov5": Offsets("sigmoid", "sigmoid-square"),
    "yolov5-activated": Offsets("none", "square"),
    "centernet": Offsets("none", "none"),
    "centerface": Offsets("none", "exp", y_first=True),
    "blazeface": Offsets("none", "none"),
    "fastestdet": Offsets("tanh", "sigmoid"),
    "sizes": Offsets("zero", "none"),
    "radius": Offsets("zero", "none"),
}


@dataclass(frozen=True)
class Output:
    """One image's part of an output."""

    name: str
    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dims(self) -> tuple[int, ...]:
        """The shape without its axes of length 1."""
        return tuple(dim for dim in self.shape if dim != 1)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    def table(self, fields: int | None = None, inner: int = 1) -> "Columns":
        """All of it, as rows of `fields` values that lie `inner` apart."""
        fields = fields or self.shape[-1]
        return Columns(self, fields, inner, 0, fields)

    def transposed(self) -> "Columns":
        """All of it, for the shape [fields, rows]."""
        return self.table(self.size // self.shape[-1], inner=self.shape[-1])


@dataclass(frozen=True)
class Columns:
    """Some fields of an output that is laid out as [outer, fields, inner]."""

    output: Output
    fields: int
    inner: int
    start: int
    count: int

    @property
    def rows(self) -> int:
        return self.output.size // self.fields

    def __getitem__(self, part: slice) -> "Columns":
        chosen = range(self.start, self.start + self.count)[part]
        return replace(self, start=chosen.start, count=len(chosen))


@dataclass(frozen=True)
class Grid:
    """The cells that a run of rows belongs to, line by line."""

    height: int
    width: int
    stride: int
    anchors: tuple[Pair, ...]
    """Sizes in pixels. Each cell has one row for each."""
    anchors_outermost: bool = False
    gain: float = 1.0
    """Of a centre's offset, about the middle of its cell."""
    shift: float = 0.0
    """From a cell's corner to its reference point, in cells."""
    places: tuple[Pair, ...] = ()
    """For each anchor, a further shift in x and y."""
    pitch: Pair | None = None
    """Pixels from cell to cell in x and y, where that is not the stride."""
    variance: float | None = None
    """Set where a centre's offset counts in anchors, not in cells: its factor."""

    @property
    def rows(self) -> int:
        return self.height * self.width * len(self.anchors)

    @property
    def spacing(self) -> Pair:
        return self.pitch or (self.stride, self.stride)

    def first_cell(self) -> list[tuple[float, ...]]:
        """What each row's box is measured from, in pixels: origin, step and anchor, x before y."""
        priors: list[tuple[float, ...]] = []
        across, down = self.spacing
        corner = self.shift - (self.gain - 1) / 2
        places = self.places or ((0.0, 0.0),) * len(self.anchors)
        for (width, height), (x, y) in zip(self.anchors, places, strict=True):
            step = (self.gain * across, self.gain * down)
            if self.variance:
                step = (self.variance * width, self.variance * height)
            priors.append(((corner + x) * across, (corner + y) * down, *step, width, height))
        return priors


@dataclass(frozen=True)
class Level:
    """Candidates that lie in the same outputs."""

    boxes: Columns
    scores: Columns
    """One for each class, or the only one where `class_ids` is given."""
    objectness: Columns | None = None
    class_ids: Columns | None = None
    extras: Columns | None = None
    """An angle, keypoints, mask coefficients or a mask."""
    grids: tuple[Grid, ...] = ()
    sizes: Columns | None = None
    """Set where `boxes` holds only the centres."""


@dataclass(frozen=True)
class Angle:
    """The extra field is the box's rotation in radians."""


@dataclass(frozen=True)
class Keypoints:
    """The extra fields are x and y, and a visibility if there are three a point."""

    values: int
    coding: PointCoding = "pixels"

    @property
    def are_finished(self) -> bool:
        """If not, they are relative to a cell or to the box, and the visibility is a logit."""
        return self.coding in ("pixels", "fractions")


@dataclass(frozen=True)
class Prototypes:
    """The extra fields weigh the planes of `output` to give a mask's logits."""

    output: Output


@dataclass(frozen=True)
class BoxMasks:
    """The extra fields are a mask that spans the box."""

    height: int
    width: int
    spans: Output | None = None
    """The boxes as they were before they were cut to the picture."""


@dataclass(frozen=True)
class Peaks:
    """One object's keypoints: heat maps, bins along each axis, or rows of y, x and score."""

    scores: Columns
    pitch: Pair
    """Pixels for each unit of x and of y."""
    grid: tuple[int, int] | None = None
    """The heat maps' height and width."""
    offsets: Columns | None = None
    """From a heat map's cell, in pixels: every y, then every x."""
    down: Columns | None = None
    """The bins of y, where `scores` are those of x."""
    activation: Activation = "none"


@dataclass(frozen=True)
class Boxes:
    levels: tuple[Level, ...]
    coding: BoxCoding
    normalised: bool = False
    """Whether coordinates run from 0 to 1, not in pixels."""
    activation: Activation = "none"
    background: Background | None = None
    """An unnumbered one comes first, and the class after it is 0."""
    raw_objectness: bool = False
    objectness_weight: float | None = None
    """Its share in a geometric mean with the class score. None means their product."""
    size_variance: float = 1.0
    """The factor of a size's value, before its curve."""
    needs_nms: bool = True
    count: Output | None = None
    """How many rows are valid."""
    extras: Angle | Keypoints | Prototypes | BoxMasks | None = None
    peaks: Peaks | None = None
    """Set where the only row is no output, but is made from these."""

    @property
    def rows(self) -> int:
        return sum(level.boxes.rows for level in self.levels)

    @property
    def class_range(self) -> range:
        """The score fields that are objects."""
        fields = self.levels[0].scores.count
        return range(
            self.background in ("first", "unnumbered"), fields - (self.background == "last")
        )

    @property
    def class_numbers(self) -> range:
        """Of the fields in `class_range`."""
        return range(len(self.class_range)) if self.background == "unnumbered" else self.class_range


@dataclass(frozen=True)
class ClassScores:
    heads: tuple[tuple[Output, Activation | None], ...]
    """None where nothing shows whether a head holds logits."""
    multi_label: bool = False
    """Whether each score of the only head is an attribute of its own."""
    is_pair: bool = False
    """Whether the only score is that of the second of two classes."""


@dataclass(frozen=True)
class ClassMap:
    output: Output
    height: int
    width: int
    layout: Literal["planes", "interleaved", "ids"]
    activation: Activation | None = "none"
    is_independent: bool = False
    """Whether each plane has its own probability, so that a pixel may have no class."""
    limits: Pair | None = None
    """For distances: the one that counts as 0.5, and the range that counts as 1."""
    others: tuple["ClassMap", ...] = ()
    """Further heads, and scores for the whole picture. They are attached as tensors."""


@dataclass(frozen=True)
class Symbols:
    """Text: one row for each step of a CTC sequence, or for each slot."""

    scores: Columns
    blank: Literal["first", "last"]
    activation: Activation | None = "none"
    ids: Columns | None = None
    """The best symbol of each step, where the model has chosen it."""
    merges: bool = True
    """Whether a symbol that repeats counts once, as in CTC."""


@dataclass(frozen=True)
class Tensors:
    """Outputs that go to the application as they are."""


@dataclass(frozen=True)
class Native:
    """Outputs that only one of DeepStream's own parsers reads."""

    function: str | None
    """None for the parser that is built into nvinfer."""
    needs_nms: bool = False


Meaning = Boxes | ClassScores | ClassMap | Symbols | Tensors | Native


def plain_grids(height: int, width: int, strides: Sequence[int], anchors: int = 1) -> list[Grid]:
    """Grids whose anchors are as large as a cell."""
    return [Grid(-(-height // s), -(-width // s), s, ((s, s),) * anchors) for s in strides]
