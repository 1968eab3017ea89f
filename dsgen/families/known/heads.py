"""The families that need no code: each is a head in the words of a recipe's `[[[decoder]]]`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from dsgen.decoding.meanings import Boxes
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.declared.keys import read_head
from dsgen.families.declared.matches import as_matches, fit
from dsgen.families.known import supports
from dsgen.families.known.anchor_based import P6, V5, with_anchors
from dsgen.families.match import UNSUPPORTED, Match, Support
from dsgen.sidecars.default_names import VOC
from dsgen.sidecars.training import (
    BGR_IMAGENET,
    CAFFE,
    IMAGENET,
    PIXELS,
    SIGNED_RANGE,
    UNIT_RANGE,
    YOLO,
    Training,
    padded,
)

_FACE = ("face",)
_SSD_FACE = ("background", "face")


@dataclass(frozen=True)
class Known:
    """Its activations are those that an engine needs. With a graph, a trial run tells."""

    family: str
    keys: Mapping[str, str]
    training: Training
    threshold: float = 0.25
    iou: float = 0.45
    names: tuple[str, ...] = ()
    support: Callable[[Clues, Boxes], Support] = supports.shapes
    is_generic: bool = False

    def forms(self, *columns: str, **keys: str) -> list["Known"]:
        return [replace(self, keys={**self.keys, **keys, "columns": text}) for text in columns]


def _sizes(flat: tuple[int, ...]) -> str:
    pairs = [f"{width}x{height}" for width, height in zip(flat[::2], flat[1::2], strict=True)]
    return " | ".join(" ".join(pairs[n : n + 3]) for n in range(0, len(pairs), 3))


_BGR_PIXELS, _BGR_UNIT_RANGE = replace(PIXELS, color="bgr"), replace(UNIT_RANGE, color="bgr")
_PRIORS = {"coding": "priors", "background": "first"}
_SLIM = {"strides": "8 16 32 64", "anchors": "10 16 24 | 32 48 | 64 96 | 128 192 256"}
_RETINA = {**_PRIORS, "strides": "8 16 32"}
_V8 = {"coding": "bins", "strides": "8 16 32", "shift": "0.5", "activation": "sigmoid"}
_V5 = {"coding": "yolov5", "strides": "8 16 32", "activation": "sigmoid"}
_V5_FACE = "4x5 8x10 13x16 | 23x29 43x55 73x105 | 146x217 231x300 335x433"
_V5_FACE_P6 = "6x7 9x11 13x16 | 18x23 26x33 37x47 | 54x67 77x104 112x154 | 174x238 258x355 445x568"
_V7_FACE = "4x5 6x8 10x12 | 15x19 23x30 39x52 | 72x97 123x164 209x297"
_V5_MARKS = [
    f"box, objectness, {rest}" for rest in ("landmarks 5, scores 1", "landmarks 4, scores")
]
_V7_MARKS = [f"box, objectness, scores {rest}" for rest in ("1, keypoints 5", "2, keypoints 4")]
_FASTEST = "12x18 37x49 52x132 | 115x73 119x199 242x238"
_FASTEST_V2 = "12.64x19.39 37.88x51.48 55.71x138.31 | 126.91x78.23 131.57x214.55 279.92x258.87"
_FASTEST_V2_PARTS = "box, box, box", "objectness, objectness, objectness", "scores"

_SCRFD = Known(
    "scrfd", {"coding": "distances"}, padded(Training(1, (127.5,), (128,))), 0.5, 0.4, _FACE
)
_SCRFD_FORMS = "scores 1 | box", "scores 1 | box | landmarks"
_RETINAFACE = Known("retinaface", _RETINA, padded(CAFFE), 0.5, 0.4, _SSD_FACE, supports.undecoded)
_NANODET = Known("nanodet", {"coding": "bins"}, BGR_IMAGENET, 0.35, 0.6, support=supports.nanodet)
_NANODET_FORMS = "scores, box 32", "scores | box 32"
_PICODET = Known("picodet", {"strides": "8 16 32 64"}, IMAGENET, 0.4, 0.5)
_BLAZEFACE = Known(
    "blazeface",
    {"coding": "blazeface", "activation": "sigmoid"},
    padded(SIGNED_RANGE),
    0.5,
    0.3,
    _FACE,
)
_CENTERNET = Known(
    "centernet",
    {"strides": "4", "activation": "sigmoid"},
    padded(Training(1 / 255, (0.408, 0.447, 0.470), (0.289, 0.274, 0.278), "bgr")), 0.3, 0.3,
)  # fmt: skip
_SOFTMAX = {"activation": "softmax", "objectness_activation": "sigmoid"}
_V2 = {"coding": "yolov4", "strides": "32", **_SOFTMAX}
_YOLOV2 = Known("yolov2", _V2, UNIT_RANGE, support=supports.few_objects, is_generic=True)
_V2_COCO = "18.33x21.68 59.98x66 106.83x175.18 252.25x112.89 312.66x293.38"  # Custom Vision's too
_V2_TINY_VOC = "34.56x38.08 109.44x141.12 212.16x364.16 301.44x163.52 531.84x336.64"
_CORNERS = {"coding": "xyxy", "strides": "8 16 32"}
_BLAZE_FORM = "box, landmarks 6 | scores 1"
_YOLO_FASTEST_V2 = Known(
    "yolo-fastestv2", {"strides": "16 32", "anchors": _FASTEST_V2}, _BGR_UNIT_RANGE, 0.3, 0.4
)
_YOLOV8 = Known("yolov8", _V8, YOLO, support=supports.joined_as_described)
_YOLOV5_FACE = Known("yolov5-face", _V5, YOLO, names=_FACE, support=supports.raw_landmarks)
_YOLOV7_FACE = replace(_YOLOV5_FACE, family="yolov7-face")

HEADS = (
    *_SCRFD.forms(*_SCRFD_FORMS, strides="8 16 32", rows_per_cell="2"),
    *_SCRFD.forms(*_SCRFD_FORMS, strides="8 16 32 64 128"),
    *Known(
        "yunet",
        {"coding": "yolox", "strides": "8 16 32", "objectness_weight": "0.5"},
        padded(_BGR_PIXELS), 0.6, 0.3, _FACE,
    ).forms("scores 1 | objectness | box | landmarks", "scores 1 | objectness | box"),
    *Known(
        "yunet-2021",
        {**_PRIORS, **_SLIM, "background": "unnumbered", "objectness_weight": "0.5"},
        padded(_BGR_PIXELS), 0.6, 0.3, _FACE,
    ).forms("box, landmarks | scores 2 | objectness"),
    *_RETINAFACE.forms(
        "box | scores 2 | landmarks 5", "box | scores 2", anchors="16 32 | 64 128 | 256 512"
    ),
    *_RETINAFACE.forms("box | scores 2 | landmarks 5", **_SLIM),
    *_RETINAFACE.forms(  # on BlazeFace's two grids
        "box | scores 2 | landmarks 5", strides="8 16", anchors="8 11 | 14 19 26 38 64 149"
    ),
    *replace(_RETINAFACE, family="retinaplate", names=("background", "plate")).forms(
        "box | scores 2 | landmarks 4", anchors="24 48 | 96 192 | 384 768"
    ),
    *replace(_RETINAFACE, family="faceboxes").forms(
        "box | scores 2", strides="32 64 128", anchors="32*4 64*2 128 | 256 | 512"
    ),
    *Known(
        "ultraface-raw",
        {**_PRIORS, **_SLIM, "spread": "yes"},
        Training(1, (127,), (128,)), 0.6, 0.3, _SSD_FACE, supports.undecoded,
    ).forms("scores | box"),
    *_BLAZEFACE.forms(_BLAZE_FORM, strides="8 16", rows_per_cell="2 6"),
    *_BLAZEFACE.forms(_BLAZE_FORM, strides="16 32", rows_per_cell="2 6"),
    *_BLAZEFACE.forms(_BLAZE_FORM, strides="4"),
    *replace(_BLAZEFACE, training=padded(UNIT_RANGE), names=("palm",), is_generic=True).forms(
        "box, landmarks 7 | scores 1", strides="8 16", rows_per_cell="2 6"
    ),
    *Known(
        "centerface", {"coding": "centerface", "strides": "4"}, padded(PIXELS), 0.35, 0.3, _FACE
    ).forms("scores 1 | size | centre | landmarks"),
    *_CENTERNET.forms("scores | size | centre", coding="centernet"),
    *replace(_CENTERNET, support=supports.centres).forms("scores | box 2", coding="sizes"),
    *Known("openseeface", {"strides": "4"}, IMAGENET, 0.6, 0.3, _FACE, supports.centres).forms(
        "scores 1, box 1", coding="radius"
    ),
    *replace(_YOLOV2, names=VOC[1:]).forms("box, objectness, scores 20", anchors=_V2_TINY_VOC),
    *_YOLOV2.forms("box, objectness, scores", anchors=_V2_COCO),
    *_NANODET.forms(_NANODET_FORMS[0], strides="8 16 32 64"),
    *replace(_NANODET, training=padded(BGR_IMAGENET)).forms(
        *_NANODET_FORMS, strides="8 16 32", shift="0.5"
    ),
    *_PICODET.forms(_NANODET_FORMS[1], coding="bins", shift="0.5"),
    *replace(_PICODET, support=supports.paddle).forms("box | scores", "box, scores", coding="xyxy"),
    *Known(
        "pp-yoloe", _CORNERS, UNIT_RANGE, 0.4, 0.7, support=supports.paddle, is_generic=True
    ).forms("box | scores", "box, scores"),
    *Known("rtmdet", _CORNERS, padded(BGR_IMAGENET), support=lambda *_: UNSUPPORTED).forms(
        "box, scores"
    ),
    *Known("yolo-fastest", _V5, UNIT_RANGE, 0.3, support=supports.depthwise).forms(
        "box, objectness, scores", coding="yolov4", strides="16 32", anchors=_FASTEST
    ),
    *replace(_YOLO_FASTEST_V2, support=supports.fastest).forms(
        ", ".join(_FASTEST_V2_PARTS), coding="yolov5-activated"
    ),
    *_YOLO_FASTEST_V2.forms(" | ".join(_FASTEST_V2_PARTS), coding="yolov5", **_SOFTMAX),
    *Known(
        "fastestdet",
        {"coding": "fastestdet", "strides": "16", "objectness_weight": "0.6"},
        _BGR_UNIT_RANGE, 0.65, support=supports.fastest,
    ).forms("objectness, box, scores"),
    *_YOLOV8.forms("box 64, scores", "box 64 | scores", "box 64 | scores | skip 1"),
    *replace(_YOLOV8, family="yolov8-face", names=_FACE).forms(
        "box 64, scores 1, keypoints 5", "box 64 | scores 1 | keypoints 5", landmarks="yolov8"
    ),
    *_YOLOV8.forms(
        "box 64, scores 1, keypoints 17", "box 64, scores, keypoints",
        "box 64 | scores | keypoints 17", landmarks="yolov8",
    ),
    *_YOLOV5_FACE.forms(*_V5_MARKS, anchors=_V5_FACE),
    *_YOLOV5_FACE.forms(_V5_MARKS[0], strides="8 16 32 64", anchors=_V5_FACE_P6),
    *_YOLOV7_FACE.forms(*_V7_MARKS, anchors=_V7_FACE, landmarks="offsets"),
    *replace(_YOLOV7_FACE, names=()).forms(
        "box, objectness, scores 1, keypoints 17",
        strides="8 16 32 64", anchors=_sizes(P6), landmarks="offsets",
    ),
    *Known("yolov5", {**_V5, "anchors": _sizes(V5)}, YOLO, support=supports.undecoded_rows).forms(
        "box, objectness, scores"
    ),
)  # fmt: skip
FAMILIES = tuple(dict.fromkeys(known.family for known in HEADS))
_PARSED = [(known, read_head(known.keys)) for known in HEADS]


def read(clues: Clues) -> Iterator[Match]:
    if not all(output.is_float for output in clues.outputs):  # class ids, which none of these has
        return
    seen = set()
    for known, head in _PARSED:
        if not (boxes := fit(head, clues)):
            continue
        # Of a family's forms that read the same columns, the first counts.
        key = known.family, tuple(replace(level, grids=()) for level in boxes.levels)
        if key in seen:
            continue
        seen.add(key)
        support = known.support(clues, boxes)
        if support is supports.NEVER:
            continue
        match = Match(
            known.family,
            "detection",
            support,
            _as_exported(clues, boxes),
            None,
            known.training,
            known.is_generic,
            threshold=known.threshold,
            iou=known.iou,
            names=known.names,
        )
        match = with_anchors(clues, match) if head.anchors else match
        yield from as_matches(match, clues.options.task)


def _as_exported(clues: Clues, boxes: Boxes) -> Boxes:
    """Each family is exported both with its last activations and without them."""
    levels = boxes.levels
    if values.are_logits(clues, levels[0].scores) is None:
        return boxes
    first = levels[0]
    if boxes.coding == "yolov4" and first.objectness and values.are_logits(clues, first.objectness):
        return boxes  # the logit of an only class is never trained, and may lie anywhere
    if first.sizes and boxes.coding == "centernet":  # offsets stay within a cell, and sizes do not
        small = [values.share_below(clues, part, 1.2) for part in (first.boxes, first.sizes)]
        swapped = replace(first, boxes=first.sizes, sizes=first.boxes)
        boxes = replace(boxes, levels=(swapped,)) if small[0] < small[1] else boxes
    if not any(values.are_logits(clues, level.scores) for level in levels):
        boxes = replace(boxes, activation="none")
    elif boxes.activation == "none":
        boxes = replace(boxes, activation="softmax" if boxes.background else "sigmoid")
    if boxes.coding == "yolov5" and not any(values.are_logits(clues, lv.boxes) for lv in levels):
        boxes = replace(boxes, coding="yolov5-activated")
    if boxes.raw_objectness:
        raw = any(lv.objectness and values.are_logits(clues, lv.objectness) for lv in levels)
        boxes = replace(boxes, raw_objectness=raw)
    return boxes
