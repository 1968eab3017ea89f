"""DS71x: normalisation, which is `net-scale-factor * (pixel - offsets)` on pixels of 0 to 255."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dsgen.deepstream.paths import is_file
from dsgen.deepstream.vocabulary import ColorFormat
from dsgen.findings import Finding
from dsgen.model.ops import KEEPS_VALUES
from dsgen.validation.rules.infer.inputs import geometry_fault
from dsgen.validation.rules.infer.preprocessing import against_reference, against_what_is_known
from dsgen.validation.subject import Subject

if TYPE_CHECKING:
    from dsgen.model.graph import Graph, Node

_SCALE = "net-scale-factor"
_BY_255 = "0.00392156862745098"
_IMAGENET_RGB = (123.675, 116.28, 103.53)
_CHANGE_PIXELS = ("Mul", "Div", "Sub", "Add", "BatchNormalization", "Gather", "Split")
_FIRST_LAYER = re.compile(r"(?:^|[./])model\.0[./]conv[./]")
"""As Ultralytics' code and its forks name it, under whichever export script."""


def scale_and_offsets(subject: Subject) -> Iterator[Finding]:
    config, at = subject.config, subject.config.at("offsets")
    scale, offsets = config[_SCALE], config["offsets"]
    channels = 1 if config.color_format == ColorFormat.GRAY else 3
    if config["input-tensor-from-meta"] or subject.context.measure:
        return
    if not 0 < scale < math.inf:
        message = f"`{_SCALE}` is {scale:g}, so nvinfer applies neither it nor `offsets`"
        yield config.at(_SCALE).warning("DS712", message, "use 1 to leave the pixels as they are")
    elif offsets and len(offsets) != channels and not geometry_fault(subject):
        message = f"`offsets` has {len(offsets)} of {channels} values, so nvinfer does not start"
        yield at.error("DS710", message, "give one for each channel, joined by `;`")


def preprocessing(subject: Subject) -> Iterator[Finding]:
    """The best informed source alone, so that a key is named once."""
    config = subject.config
    if config["input-tensor-from-meta"]:
        if subject.context.measure:
            message = "nvinfer is given its tensor, so the reference is not compared with anything"
            yield config.at("input-tensor-from-meta").warning("DS718", message, "leave it out")
    elif measure := subject.context.measure:
        yield from against_reference(subject, measure)
    elif not subject.is_derived:
        told: list[Finding] = []
        if (graph := subject.onnx_graph) and graph.inputs:
            told += [*_exporters_range(subject, graph), *_scaled_twice(subject, graph)]
        if not any(scale_and_offsets(subject)):
            told += _likely_slips(subject, config[_SCALE], config["offsets"])
            told = told or list(against_what_is_known(subject))
        yield from told


def _exporters_range(subject: Subject, graph: "Graph") -> Iterator[Finding]:
    """Every export of Ultralytics' code takes RGB from 0 to 1."""
    config, first = subject.config, _first_nodes(graph)
    if any(node.op in _CHANGE_PIXELS for node in first):
        return
    is_signed = "ultralytics" in graph.metadata.get("author", "").lower()
    is_signed |= {"stride", "names"} <= graph.metadata.keys()  # YOLOv5's exporter
    names = (name for node in first for name in (node.name, node.input(1)))
    if not (is_signed or any(map(_FIRST_LAYER.search, names))):
        return
    who = "an Ultralytics model" if is_signed else "a model with Ultralytics' layers usually"
    scale = config[_SCALE]
    if 0 < scale <= 2 and not math.isclose(scale, 1 / 255, rel_tol=0.1):
        message = f"{who} takes pixels from 0 to 1, and with this "
        message += f"`{_SCALE}` they span {255 * scale:.3g}"
        edit = subject.edit(_SCALE, _BY_255) if is_signed and not any(config["offsets"]) else None
        # An adopted model keeps its faults, and is told of them.
        is_sure = is_signed and scale > 0.1 and not subject.is_generated
        yield config.at(_SCALE).fault(is_sure, "DS715", message, f"set it to {_BY_255}", edit)
    elif any(config["offsets"]):
        message = f"{who} takes pixels from 0 to 1, with no mean taken off"
        yield config.at("offsets").warning("DS715", message, "remove `offsets`")
    if config.color_format == ColorFormat.BGR:
        message = f"{who} takes RGB, and gets BGR"
        yield config.at("model-color-format").warning("DS715", message, "set it to 0")


def _scaled_twice(subject: Subject, graph: "Graph") -> Iterator[Finding]:
    if not math.isclose(subject.config[_SCALE], 1 / 255, rel_tol=0.1):
        return
    for node in (node for node in _first_nodes(graph) if node.op in ("Div", "Mul")):
        number = graph.constants.get(node.input(1))
        wanted = 255 if node.op == "Div" else 1 / 255
        is_one = number is not None and number.size == 1 and number.is_numpy
        if number and is_one and math.isclose(number.array.item(), wanted, rel_tol=0.01):
            message = f"the graph divides the pixels by 255, and `{_SCALE}` has done so already"
            yield subject.config.at(_SCALE).warning("DS715", message, "set it to 1")
            return


def _first_nodes(graph: "Graph") -> "list[Node]":
    """Those that read the image's values as they came."""
    nodes = list(graph.consumers.get(graph.inputs[0].name, ()))
    for node in nodes:
        if node.op in KEEPS_VALUES:
            nodes += graph.consumers.get(node.outputs[0], ())
    return nodes


def mean_file(subject: Subject) -> Iterator[Finding]:
    config, path = subject.config, subject.present("mean-file")
    if path is None or config["input-tensor-from-meta"]:
        return
    try:
        words = _first_words(path) if is_file(path) else []
    except OSError:
        return  # told with the other files
    shape = config.infer_dims or subject.input_shape
    if len(words) < 4 or words[0] not in (b"P3", b"P6") or not (words[1] + words[2]).isdigit():
        message = "the mean file is not a PPM picture with a plain header"
        yield config.at("mean-file").error("DS304", message, "save it as P6, without comments")
    elif shape and not geometry_fault(subject) and shape[1:] != (int(words[2]), int(words[1])):
        message = (
            f"the mean file is {int(words[1])}x{int(words[2])}, the input {shape[2]}x{shape[1]}"
        )
        yield config.at("mean-file").error("DS713", message, "resize it, or use `offsets`")


def _first_words(path: Path) -> list[bytes]:
    with path.open("rb") as file:
        return file.read(64).split()


def _likely_slips(subject: Subject, scale: float, offsets: tuple[float, ...]) -> Iterator[Finding]:
    config, at = subject.config, subject.config.at("offsets")
    is_bgr = config.color_format == ColorFormat.BGR
    swapped = _IMAGENET_RGB if is_bgr else _IMAGENET_RGB[::-1]
    if any(offsets) and all(0 <= offset <= 1 for offset in offsets):
        message = "`offsets` looks like means from 0 to 1, but is taken off pixels from 0 to 255"
        pixels = ";".join(f"{offset * 255:g}" for offset in offsets)
        yield at.warning("DS711", message, f"use `{pixels}`, with `{_SCALE}` at 1 / (255 * std)")
    elif len(offsets) == 3 and math.dist(offsets, swapped) < 2:
        message = (
            f"`offsets` has ImageNet's means in reverse for a {config.color_format.name} model"
        )
        yield at.warning("DS714", message, "it follows `model-color-format`; reverse one of them")
    elif scale > 2:
        message = f"`{_SCALE}` is {scale:g}, and pixels are multiplied by it, not divided"
        help = "it is 1 / (255 * std), such as 0.0039215686 for a range of 0 to 1"
        yield config.at(_SCALE).warning("DS712", message, help)
