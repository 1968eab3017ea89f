"""The parsers of classifiers and of semantic segmentation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dsgen.deepstream.parsers import CLASS_ID_PARSER, CLASS_IDS, Misfit
from dsgen.emulation.parsers.buffers import Labels, ParserInput, dims, numbers
from dsgen.graph.builder import Array


@dataclass(frozen=True)
class Attribute:
    index: int
    class_id: int
    confidence: float
    label: str | None


_VEHICLES = (("coupe1", "largevehicle1", "sedan1", "suv1", "truck1", "van1"),)


def label_of(labels: Labels, row: int, column: int) -> str | None:
    return labels[row][column] if 0 <= row < len(labels) and column < len(labels[row]) else None


def built_in_classifier(given: ParserInput) -> Iterator[Attribute]:
    """Each output is one attribute, and its first dimension the classes. There is no softmax."""
    for index, tensor in enumerate(given.outputs.values()):
        scores = np.nan_to_num(numbers(tensor, len(tensor)))
        if scores.max() > max(given.config["classifier-threshold"], 0):
            best = int(scores.argmax())
            yield Attribute(index, best, float(scores[best]), label_of(given.labels, index, best))


def _stock_classifier(given: ParserInput) -> Iterator[Attribute]:
    """It brings its own labels, whatever the model is."""
    for found in built_in_classifier(given):
        yield replace(found, label=label_of(_VEHICLES, found.index, found.class_id) or found.label)


def built_in_map(given: ParserInput) -> Array:
    """Each pixel's best class, or -1. The map covers the network's input at any resolution."""
    outputs, size, config = given.outputs, given.size, given.config
    scores = next(iter(outputs.values()))
    scores = numbers(scores, *dims(scores, 3))
    scores = scores.transpose(2, 0, 1) if config["segmentation-output-order"] else scores
    if config.release.walks_maps_at_input_size:
        if any(tensor.dtype != np.float32 for tensor in outputs.values()):
            raise Misfit("needs every output to be float32")
        if len(scores) != config["num-detected-classes"]:
            raise Misfit(f"needs `num-detected-classes` to be {len(scores)}")
        if scores.shape[1] < size[1] or scores.shape[2] < size[0]:
            raise Misfit(f"reads a map of the input's size, {size[0]}x{size[1]}")
        scores = scores[:, : size[1], : size[0]]
    passes = scores.max(axis=0) > config["segmentation-threshold"]
    return np.where(passes, scores.argmax(axis=0), -1)


def _label_map(given: ParserInput) -> Array:
    if given.outputs[CLASS_IDS].shape[1::-1] != given.size:
        raise Misfit(f"reads a map of the input's size, {given.size[0]}x{given.size[1]}")
    return given.outputs[CLASS_IDS][..., 0]


PARSERS = {"NvDsInferClassiferParseCustomSoftmax": _stock_classifier, CLASS_ID_PARSER: _label_map}
