"""What nvinfer would attach to a frame, as plain data."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class PreviewSegment:
    class_id: int
    """-1 where no class passes `segmentation-threshold`."""
    label: str | None
    share: float
    """Of the picture's or the object's area, from 0 to 1."""
    head: str | None = None
    """Set for a further head, which is no class map to nvinfer: the name of its tensor."""


@dataclass(frozen=True)
class PreviewTensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    """For one frame: without the batch axis."""
    min: float | None
    max: float | None
    """Of the finite values; None where there is none."""
    model: int | None = None
    """Its `gie-unique-id`."""
    values: tuple[float | None, ...] | None = None
    """On request, all of them in one row. None stands for a value that is not finite."""


@dataclass(frozen=True)
class PreviewObject:
    """A detection. A classifier's result is one too, with the box of what it classifies."""

    class_id: int
    label: str | None
    confidence: float
    box: tuple[float, float, float, float]
    """x1, y1, x2, y2 in the picture's pixels."""
    attribute: int | None = None
    """Which of a classifier's outputs this is the result of."""
    angle: float | None = None
    """Degrees by which the box is turned clockwise about its centre."""
    keypoints: tuple[tuple[float, float, float], ...] | None = None
    """x, y and confidence."""
    model: int | None = None
    """The `gie-unique-id` of the model that gave it."""
    children: tuple["PreviewObject", ...] = ()
    """What the models that ran on this object gave."""
    segments: tuple[PreviewSegment, ...] = ()
    tensors: tuple[PreviewTensor, ...] = ()
    """Those that such a model attaches, such as an embedding."""


@dataclass(frozen=True)
class PreviewFrame:
    """One picture of a folder, or one frame of a video."""

    source: Path
    index: int
    size: tuple[int, int]
    objects: tuple[PreviewObject, ...]
    segments: tuple[PreviewSegment, ...]
    tensors: tuple[PreviewTensor, ...]


@dataclass(frozen=True)
class Preview:
    """For a folder or a video, the results are in `frames`."""

    config: Path
    """The nvinfer config: the primary's, where an application's was given."""
    parser: str | None
    """The function's name or "built-in"; None where the tensors are handed over raw."""
    size: tuple[int, int]
    """The first picture's width and height."""
    objects: tuple[PreviewObject, ...]
    segments: tuple[PreviewSegment, ...]
    tensors: tuple[PreviewTensor, ...]
    notes: tuple[str, ...]
    frames: tuple[PreviewFrame, ...] = ()
