"""SSDs whose boxes are decoded in the graph."""

from collections.abc import Iterator
from dataclasses import replace

from dsgen.decoding.meanings import Activation, Boxes, Level
from dsgen.deepstream.parsers import BOXES, CLASSES, SCORES, TF_SSD
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.match import UNSUPPORTED, Fit, Match, Support, strongest
from dsgen.graph.nms import CUT_BOXES
from dsgen.sidecars.default_names import VOC
from dsgen.sidecars.training import UNIT_RANGE, Training

_TRAINING = Training(scale=1.0, mean=(127.0,), std=(128.0,))


def read_ssd(clues: Clues) -> Iterator[Match]:
    """SSD heads that decode their boxes, such as UltraFace: corners, and scores with background."""
    pair = clues.boxes_and_scores()
    if pair is None or pair[1].count < 2 or CUT_BOXES in clues.by_name:
        return
    boxes, scores = pair
    # Offsets from priors look the same, but the priors are not in the file.
    is_decoded = values.are_corners(clues, boxes) is not False
    is_softmax = clues.last_op(scores.output.name) == "Softmax" or values.sum_to_one(clues, scores)
    has_names = clues.named("scores", "boxes") and not clues.grids(boxes.rows)
    support = strongest(
        (is_decoded and is_softmax, Fit.GRAPH, "decoded boxes, and scores from a Softmax"),
        (is_decoded and has_names, Fit.NAMES, "the outputs are scores and boxes"),
    )
    activation: Activation = "softmax" if values.are_logits(clues, scores) else "none"
    normalised = not values.in_pixels(clues, boxes)
    meaning = Boxes((Level(boxes, scores),), "xyxy", normalised, activation, background="first")
    names = ("background", "face") if scores.count == 2 else VOC
    yield Match(
        "ssd", "detection", support, meaning, scores.count, _TRAINING, threshold=0.6, names=names
    )


def read_tf_ssd(clues: Clues) -> Iterator[Match]:
    """Outputs that the stock TfSSD parser reads as they are, as in dsgen's own bundles."""
    level = clues.listed(BOXES, SCORES, CLASSES)
    if level is None or not (ids := clues.by_name[CLASSES]).is_float:
        return
    count = clues.by_name.get("num_detections")
    meaning = Boxes((level,), "yxyx", normalised=True, count=count)
    support = Support(Fit.NAMES, "the output names of the TfSSD parser")
    if count and not count.is_float:  # from an NMS plugin, as in TAO's EfficientDet
        support = UNSUPPORTED
    match = Match("tf-ssd", "detection", support, meaning, None, UNIT_RANGE, is_generic=True)
    stock = TF_SSD if ids.shape == (ids.size,) else None
    yield replace(match, classes=clues.classes_before_choice(CLASSES), stock=stock)
