"""Detectors that end in TensorRT's EfficientNMS: an engine's four outputs, or a graph cut there."""

import re
from collections.abc import Iterator
from dataclasses import replace

from dsgen.decoding.meanings import Boxes, Keypoints, Level, Output, Prototypes
from dsgen.families import values
from dsgen.families.box_format import is_tensorflows
from dsgen.families.clues import Clues
from dsgen.families.match import UNSUPPORTED, Fit, Match, Support
from dsgen.families.nms_cut import cut_settings
from dsgen.graph.nms import CUT_BOXES, CUT_CLASSES, CUT_EXTRAS, CUT_PROTOTYPES, CUT_SCORES
from dsgen.options import Task
from dsgen.sidecars.mmdeploy import LOWEST_FOR_USE
from dsgen.sidecars.training import IMAGENET, PIXELS, YOLO, Training

_EFFICIENTDET = Training(scale=1.0, resize="letterbox-top-left")
_RIDERS = CUT_CLASSES, CUT_EXTRAS
_ID_NAME = re.compile("class|label|_3$", re.IGNORECASE)


def read(clues: Clues) -> Iterator[Match]:
    if outputs := clues.named(CUT_BOXES, CUT_SCORES):
        found = _before_nms(clues, *outputs)
        is_tensorflow = clues.is_from("tf2onnx", "keras2onnx") or is_tensorflows(clues)
    elif kept := after_nms(clues):
        kept = replace(kept, normalised=values.in_pixels(clues, kept.levels[0].boxes) is False)
        support = Support(Fit.SHAPES, "a count, boxes, scores and classes")
        found = Match("efficient-nms", "detection", support, kept, None, YOLO, is_generic=True)
        is_tensorflow = "detection_boxes" in clues.by_name or is_tensorflows(clues)
    else:
        return
    if found is None or not isinstance(found.meaning, Boxes):
        return
    # The plugin keeps whichever axis order it is given, and TensorFlow's models give y first.
    yield replace(found, support=UNSUPPORTED) if is_tensorflow else found
    if found.meaning.coding == "xyxy":
        yield replace(
            found,
            family="efficientdet",
            support=found.support if is_tensorflow else UNSUPPORTED,
            meaning=replace(found.meaning, coding="yxyx"),
            training=PIXELS if found.meaning.normalised else _EFFICIENTDET,  # an SSD stretches
            notes=assumed_unit(clues, "pixels"),
        )


def assumed_unit(clues: Clues, unit: str) -> tuple[str, ...]:
    """For outputs that some exports give in pixels, and others from 0 to 1."""
    if clues.graph:
        return ()
    return (f"an engine does not show the unit of its boxes; they are taken as {unit}",)


def after_nms(clues: Clues) -> Boxes | None:
    """The four outputs of an NMS, whatever their names and order."""
    counts = [output for output in clues.outputs if output.size == 1]
    boxes = [output for output in clues.outputs if output.dims[1:] == (4,)]
    if len(clues.outputs) != 4 or len(counts) != 1 or len(boxes) != 1:
        return None
    lists = [output for output in clues.outputs if output.dims == boxes[0].dims[:1]]
    if len(lists) != 2:
        return None
    scores, ids = sorted(lists, key=lambda o: (not o.is_float, bool(_ID_NAME.search(o.name))))
    level = Level(boxes[0].table(4), scores.table(1), class_ids=ids.table(1))
    return Boxes((level,), "xyxy", needs_nms=False, count=counts[0])


def _before_nms(clues: Clues, boxes: Output, scores: Output) -> Match | None:
    settings = cut_settings(clues.evidence.metadata)
    if not settings or boxes.size % 4 or scores.size % (boxes.size // 4):
        return None
    rows = boxes.size // 4
    ids, more = (found[0].table() if (found := clues.named(name)) else None for name in _RIDERS)
    level = Level(boxes.table(4), scores.table(scores.size // rows), class_ids=ids, extras=more)
    meaning = Boxes(
        (level,),
        "cxcywh" if settings.get("centred") else "xyxy",
        normalised=values.in_pixels(clues, level.boxes) is False,
        activation="sigmoid" if settings.get("logits") else "none",
        background=settings.get("background") or None if level.scores.count > 1 else None,
    )
    task: Task = "detection"
    if planes := clues.by_name.get(CUT_PROTOTYPES):
        task, meaning = "instance-segmentation", replace(meaning, extras=Prototypes(planes))
    elif each := settings.get("point_values"):
        points = Keypoints(each, "fractions" if meaning.normalised else "pixels")
        task, meaning = "pose", replace(meaning, extras=points)
    support = Support(Fit.METADATA, "the boxes and scores that its NMS read", "graph")
    # PaddleDetection, the only exporter with this input, stretches its pictures.
    training = IMAGENET if clues.graph and "scale_factor" in clues.graph.producers else YOLO
    classes = settings.get("classes") if ids else meaning.class_numbers.stop
    note = (
        "the model gives more for each object than its box, score and class, and that is left out"
    )
    match = Match("efficient-nms", task, support, meaning, classes, training, True)
    match = replace(match, notes=(note,) * bool(settings.get("drops")))
    threshold = settings.get("threshold")
    is_for_use = isinstance(threshold, float) and threshold >= LOWEST_FOR_USE
    return match.with_limits(threshold if is_for_use else None, settings.get("iou"))
