"""The C++ parsers that dsgen generates for an ONNX model, whose graph has decoded the boxes."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dsgen.decoding.box_decoder import MASK_SPANS
from dsgen.deepstream import parsers as names
from dsgen.deepstream.parsers import Misfit, generated_function
from dsgen.emulation.boxes import Detections, suppressed, upright_overlap
from dsgen.emulation.frame import interpolated
from dsgen.emulation.parsers.buffers import ParserInput, class_ids, dims, from_centres, numbers
from dsgen.emulation.parsers.classifiers import Attribute, label_of
from dsgen.emulation.parsers.detectors import detections, tf_boxes
from dsgen.graph.builder import Array

_MAX_MASK_SIDE = 256
_SPELT_SYMBOLS = {"<blank>": "", "<space>": " ", "<semicolon>": ";"}


def _rotated_overlap(one: Detections, others: Detections) -> Array:
    """ProbIoU: one minus the Hellinger distance between the boxes, seen as normal distributions."""
    (mean, spread), (means, spreads) = _gaussians(one), _gaussians(others)
    mixed, apart = (spread + spreads) / 2, means - mean
    distance = np.einsum("ni,nij,nj->n", apart, np.linalg.pinv(mixed), apart)
    own, theirs, shared = (np.linalg.det(each) + 1e-9 for each in (spread, spreads, mixed))
    likeness = np.exp(-distance / 8) * np.sqrt(np.sqrt(own * theirs) / shared)
    return np.asarray(1 - np.sqrt((1 - likeness).clip(0)))


def _gaussians(boxes: Detections) -> tuple[Array, Array]:
    assert boxes.angles is not None
    cos, sin = np.cos(boxes.angles), np.sin(boxes.angles)
    axes = np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2) * boxes.sizes[:, None, :]
    return boxes.corners[:, :2] + boxes.sizes / 2, axes @ axes.transpose(0, 2, 1) / 12


def _with_rows(given: ParserInput, **extra: Array) -> Detections:
    boxes = detections(given)
    if any(len(rows) != len(boxes) for rows in extra.values()):
        raise Misfit("needs one row for each box in every `detection_` output")
    return replace(boxes, **extra)


def _kept(given: ParserInput, boxes: Detections) -> Detections:
    """The visible boxes that pass their threshold and the parser's own NMS, if it has one."""
    visible = replace(boxes, corners=given.clipped(boxes.corners)).sizes.min(axis=1) > 0
    rest = boxes[visible & boxes.are_finite & given.passes(boxes)].best_first()
    iou, most = map(given.built_with.get, ("iou", "max_objects"))
    overlap = upright_overlap if boxes.angles is None else _rotated_overlap
    rest = rest if iou is None else suppressed(rest, iou, overlap)[:most]
    return rest if rest.angles is not None else replace(rest, corners=given.clipped(rest.corners))


def _oriented(given: ParserInput) -> Detections:
    angles = given.outputs[names.ANGLES].ravel() % np.pi
    boxes = _kept(given, _with_rows(given, angles=angles))
    if given.config.release.turns_boxes or boxes.angles is None:
        return boxes
    # An object had no angle yet, so the parser reports the upright box around it.
    cos, sin = np.abs(np.cos(boxes.angles))[:, None], np.abs(np.sin(boxes.angles))[:, None]
    centres, sizes = boxes.corners[:, :2] + boxes.sizes / 2, boxes.sizes
    upright = from_centres(np.hstack([centres, sizes * cos + sizes[:, ::-1] * sin]))
    return replace(boxes, corners=given.clipped(upright), angles=None)


def _pose(given: ParserInput) -> Detections:
    points = given.outputs[names.KEYPOINTS]
    if dims(points, 3)[2] not in (2, 3):
        raise Misfit("needs two or three values for each keypoint")
    if points.shape[2] == 2:
        points = np.pad(points, [(0, 0), (0, 0), (0, 1)], constant_values=1)
    return _kept(given, _with_rows(given, keypoints=points))


def _masks(given: ParserInput) -> Detections:
    if names.PROTOTYPES in given.outputs:
        return _weighed_masks(given)
    flat = given.outputs[names.MASKS]
    rows, count = dims(flat, 2)
    # A flattened mask has the input's proportions, or is a square.
    height = round(np.sqrt(count * given.size[1] / given.size[0])) or 1
    height = round(np.sqrt(count)) if count % height else height
    masks = numbers(flat, rows, height, count // height)
    boxes = _with_rows(given, masks=masks)
    spans = given.outputs.get(MASK_SPANS)
    whole = boxes.corners if spans is None else tf_boxes(given, spans, rows)
    start, size = np.tile(whole[:, :2], 2), np.tile(whole[:, 2:] - whole[:, :2], 2)
    shares = np.nan_to_num((given.clipped(boxes.corners) - start) / size).clip(0, 1)
    return _kept(given, replace(boxes, masks=np.array(list(map(_cut, masks, shares)))))


def _cut(mask: Array, shares: Array) -> Array:
    """The part of a mask that its box has kept, at the same size."""
    for start, stop in (shares[1::2], shares[::2]):
        places = start * len(mask) + (np.arange(len(mask)) + 0.5) * (stop - start)
        mask = mask[places.astype(int).clip(0, len(mask) - 1)].T
    return mask


def _attributes(given: ParserInput) -> Iterator[Attribute]:
    """A multi-label head with more classes than may each have an output."""
    scores = np.nan_to_num(next(iter(given.outputs.values())).ravel())
    for index in np.flatnonzero(scores > given.config["classifier-threshold"]).tolist():
        yield Attribute(index, index, float(scores[index]), label_of(given.labels, 0, index))


def _weighed_masks(given: ParserInput) -> Detections:
    weights, planes = given.outputs[names.MASKS], given.outputs[names.PROTOTYPES]
    if dims(weights, 2)[1] != dims(planes, 3)[0]:
        raise Misfit("needs one weight for each of the mask prototypes")
    boxes = _kept(given, _with_rows(given, masks=weights))
    spans = boxes.corners * np.tile(np.divide(planes.shape[:0:-1], given.size), 2)
    masks = np.empty(len(boxes), object)
    for row, own in enumerate(() if boxes.masks is None else boxes.masks):
        logits = _under_box(np.tensordot(own, planes, 1), spans[row], boxes.sizes[row])
        masks[row] = 1 / (1 + np.exp(-logits))
    return replace(boxes, masks=masks)


def _under_box(logits: Array, span: Array, size: Array) -> Array:
    """The part of a plane that a box spans, with one value a pixel unless the box is large."""
    for axis in (1, 0):
        start, stop = span[axis::2]
        count = int(np.ceil(size[axis]).clip(1, _MAX_MASK_SIDE))
        centres = start + (np.arange(count) + 0.5) * (stop - start) / count - 0.5
        logits = interpolated(logits, centres).T
    return logits


def _text(given: ParserInput) -> Iterator[Attribute]:
    """Greedy CTC decoding. The label file has the parser's alphabet, with some symbols spelt."""
    outputs, merges = given.outputs, given.built_with.get("merges", True)
    if not {names.TEXT_IDS, names.TEXT_SCORES} <= outputs.keys() or not given.labels:
        raise Misfit("needs each step's best symbol and its score, and the alphabet")
    ids = class_ids(outputs[names.TEXT_IDS].ravel()).tolist()
    alphabet = list(map(_symbol, given.labels[0]))
    scores = np.nan_to_num(numbers(outputs[names.TEXT_SCORES], len(ids))).astype(float)
    steps = [
        step
        for step, found in enumerate(ids)
        if 0 <= found < len(alphabet)
        and alphabet[found]
        and not (merges and ids[:step][-1:] == [found])
    ]
    confidence = float(scores[steps].mean()) if steps else 0
    if confidence > given.config["classifier-threshold"]:
        yield Attribute(0, 0, confidence, "".join(alphabet[ids[step]] for step in steps))


def _symbol(spelt: str) -> str:
    unescaped = re.sub(r"<U\+(10[0-9A-F]{4}|[0-9A-F]{4,5})>", lambda m: chr(int(m[1], 16)), spelt)
    return _SPELT_SYMBOLS.get(spelt, unescaped)


PARSERS = {
    generated_function("Oriented"): _oriented,
    generated_function("Pose"): _pose,
    generated_function("Masks"): _masks,
    generated_function("Text"): _text,
    generated_function("Classes"): _attributes,
}
