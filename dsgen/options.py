"""What a user can say about one model. Each field is a flag and a key of `dsgen.ini`."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeVar, cast, get_args

from dsgen.errors import DsgenError, near_match

MAX_SIDE = 16384
MAX_BATCH = 1024  # nvinfer's own limit
MAX_TILES = 64

T = TypeVar("T")
Merges = Mapping[str, tuple[str, ...]]
StrPath = str | os.PathLike[str]
Layout = Literal["NCHW", "NHWC"]
Precision = Literal["fp16", "fp32", "int8"]
Color = Literal["rgb", "bgr", "gray"]
Resize = Literal["stretch", "letterbox", "letterbox-top-left", "crop"]
Align = Literal["face", "corners", "no"]
LANDMARKS: Mapping[Align, int] = {"face": 5, "corners": 4}
BoxFormat = Literal["xyxy", "yxyx", "cxcywh"]
EngineMode = Literal["auto", "require", "skip"]
ConfigFormat = Literal["txt", "yaml"]
Sink = Literal["window", "file", "rtsp", "none"]
Task = Literal[
    "detection",
    "classification",
    "embedding",
    "segmentation",
    "instance-segmentation",
    "pose",
    "oriented-detection",
    "text",
    "raw",
]


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        for choice in choices:
            if choice.casefold() == text.strip().casefold():
                return choice
        near = near_match(text, choices)
        hint = f"; did you mean {near}?" if near else ""
        raise ValueError(f"{text!r} is not one of {', '.join(choices)}{hint}")

    return parse


def checked_choice(value: T, literal: object) -> T:
    """An argument from Python, held to its `Literal` type like a flag."""
    try:
        return cast(T, one_of(*get_args(literal))(str(value)))
    except ValueError as error:
        raise DsgenError(str(error)) from None


def whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"\s*[0-9]{1,10}\s*", text) or not low <= int(text) <= high:
            raise ValueError(f"{text!r} is not a whole number from {low} to {high}")
        return int(text)

    return parse


def number(text: str) -> float:
    """A finite decimal number, or a fraction such as 1/255."""
    above, slash, below = text.partition("/")
    try:
        value = float(above) / (float(below) if slash else 1)
    except (ValueError, ZeroDivisionError):
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{text!r} is not a number such as 0.5 or 1/255")
    return value


def numbers(text: str) -> tuple[float, ...]:
    """Numbers as people paste them: `1,2,3`, `1;2;3`, `1 2 3` or `[1, 2, 3]`."""
    items = re.split(r"[,;\s]+", re.sub(r"[\[\]()]", " ", text).strip(" ,;"))
    return tuple(number(item) for item in items)


def positive(text: str) -> float:
    if number(text) <= 0:
        raise ValueError(f"{text!r} is not above 0")
    return number(text)


def positives(text: str) -> tuple[float, ...]:
    if min(numbers(text)) <= 0:
        raise ValueError(f"{text!r} holds a value that is not above 0")
    return numbers(text)


def typed_path(text: str) -> Path:
    """A shell leaves the `~` of `--output=~/x` as it is."""
    try:
        return Path(text).expanduser()
    except RuntimeError:  # no such user, so it is a file's name
        return Path(text)


def fraction(text: str) -> float:
    if not 0 <= number(text) <= 1:
        raise ValueError(f"{text!r} is not a number from 0 to 1")
    return number(text)


def yes_or_no(text: str) -> bool:
    yes, no = ("yes", "true", "on", "1"), ("no", "false", "off", "0")
    return one_of(*yes, *no)(text) in yes


def names(text: str) -> tuple[str, ...]:
    """Joined by `,`, or by `;` where a label holds a comma. No label holds a `;`."""
    items = re.sub(r"^\[(.*)\]$", r"\1", text).split(";" if ";" in text else ",")
    return tuple(filter(None, (re.sub(r"^([\"'])(.*)\1$", r"\2", i.strip()) for i in items)))


def tile_layout(text: str) -> str:
    found = re.fullmatch(r"\s*([0-9]{1,4})\s*[xX\u00d7*,]\s*([0-9]{1,4})\s*", text)
    if not found or not 2 <= int(found[1]) * int(found[2]) <= MAX_TILES:
        raise ValueError(f"{text!r} is not columns x rows such as 4x3, with 2 to {MAX_TILES} tiles")
    return f"{int(found[1])}x{int(found[2])}"


def merged_classes(text: str) -> dict[str, tuple[str, ...]]:
    """A line for each new class."""
    merged: dict[str, tuple[str, ...]] = {}
    for line in text.split("\n"):
        name, _, members = (part.strip() for part in line.partition("="))
        if not (name and names(members)):
            raise ValueError(f"{line!r} is not NAME=CLASS,CLASS such as vehicle=car,truck")
        merged[name] = (*merged.get(name, ()), *names(members))
    return merged


def check_names(typed: Iterable[str], labels: Sequence[str], merges: Merges | None) -> None:
    """A merge gives the classes new numbers, so an old one would mean another class."""
    for name in (name for name in typed if merges and name not in labels):
        owners = (
            new for new, old in (merges or {}).items() if name.casefold() in map(str.casefold, old)
        )
        if owner := next(owners, None):
            raise DsgenError(f"class `{name}` is merged into `{owner}`", "use that name")
        if name.isdecimal():
            cause = f"merging gives the classes new numbers, so `{name}` is unclear"
            raise DsgenError(cause, "use the class's name")


@dataclass(frozen=True)
class OptionSpec:
    parse: Callable[[str], object]
    """Text to value; raises ValueError with a message for the user."""
    metavar: str
    """Empty for a switch."""
    help: str


def _option(parse: Callable[[str], object], metavar: str, help: str) -> Any:
    return field(default=None, hash=False, metadata={"spec": OptionSpec(parse, metavar, help)})


def _choice(literal: object, help: str) -> Any:
    choices = get_args(literal)
    metavar = "|".join(choices) if len(choices) < 5 else "NAME"
    listed = "" if len(choices) < 5 else f" One of: {', '.join(choices)}."
    return _option(one_of(*choices), metavar, help + listed)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What the user says about one model. None leaves the decision to dsgen."""

    precision: Precision | None = _choice(Precision, "Precision of the engine (default fp16).")
    calibration: Path | None = _option(
        typed_path, "FILE", "INT8 calibration cache, for a model without Q/DQ nodes."
    )
    gpu: int | None = _option(whole_number(0, 255), "N", "GPU to build for and run on (default 0).")
    width: int | None = _option(whole_number(1, MAX_SIDE), "N", "Input width, where it is dynamic.")
    height: int | None = _option(
        whole_number(1, MAX_SIDE), "N", "Input height, where it is dynamic."
    )
    layout: Layout | None = _choice(Layout, "Axis order of the input, where its shape allows both.")
    task: Task | None = _choice(Task, "What the model does, where its outputs allow several.")
    family: str | None = _option(str.lower, "NAME", "Model family, such as yolov8 or yolox.")
    labels: Path | None = _option(
        typed_path, "FILE", "Class names: one a line, joined by `;`, JSON or Ultralytics YAML."
    )
    reference: str | None = _option(
        str.strip, "COMMAND", 'Measure how your script feeds the model: "python demo.py {}".'
    )
    color: Color | None = _choice(Color, "Channel order that the model was trained on.")
    scale: float | None = _option(
        positive, "X", "Training used (pixel * scale - mean) / std. For example 1/255."
    )
    mean: tuple[float, ...] | None = _option(
        numbers, "A,B,C", "Mean used in training: one value, or one a channel."
    )
    std: tuple[float, ...] | None = _option(
        positives, "A,B,C", "Deviation used in training: one value, or one a channel."
    )
    resize: Resize | None = _choice(Resize, "How frames are fitted to the input.")
    anchors: tuple[float, ...] | None = _option(
        positives, "W,H,...", "Anchor sizes in pixels, finest grid first, for raw YOLO heads."
    )
    boxes: BoxFormat | None = _choice(BoxFormat, "How a box is written, where nothing shows it.")
    threshold: float | None = _option(fraction, "X", "Lowest score that is reported.")
    iou: float | None = _option(fraction, "X", "Overlap above which NMS drops the weaker box.")
    keep: tuple[str, ...] | None = _option(
        names, "CLASS,...", "The only classes that a detector reports, by name or number."
    )
    merge: Merges | None = _option(
        merged_classes, "NAME=CLASS,...", "Make one class of several, before NMS; repeatable."
    )
    tiles: str | None = _option(
        tile_layout, "CxR", "Find small objects in overlapping tiles: columns x rows, such as 4x3."
    )
    align: Align | None = _choice(Align, "Straighten a secondary's crop by its parent's landmarks.")
    pictures: Path | None = _option(
        typed_path, "DIR", "Your own pictures, to find the preprocessing and to calibrate INT8."
    )
    dla: int | None = _option(whole_number(0, 1), "N", "Run on this DLA core of a Jetson.")
    tensor: bool | None = _option(
        yes_or_no, "", "The input is not a picture: another element or program supplies it."
    )
    decoder: Mapping[str, str] | None = field(default=None, hash=False)
    """The keys of a recipe's `[[[decoder]]]`. It has no flag."""

    def __post_init__(self) -> None:
        # Values from Python pass the same checks as typed ones.
        for name, value in self.given().items():
            try:
                object.__setattr__(self, name, OPTION_SPECS[name].parse(option_text(value)))
            except ValueError as error:
                raise DsgenError(f"{name}: {error}") from None

    def given(self) -> dict[str, Any]:
        return {name: value for name in OPTION_SPECS if (value := getattr(self, name)) is not None}


OPTION_SPECS: Mapping[str, OptionSpec] = {
    f.name: f.metadata["spec"] for f in fields(ModelOptions) if f.metadata
}


def option_text(value: object) -> str:
    """An option's value as a user would type it."""
    if isinstance(value, Mapping):
        return "\n".join(f"{name}={option_text(inner)}" for name, inner in value.items())
    if not isinstance(value, tuple | list):
        return str(value)
    items = list(map(str, value))
    return "; ".join(items) + ";" if any("," in item for item in items) else ", ".join(items)
