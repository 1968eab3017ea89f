"""YOLOs with one row a cell, other than Ultralytics'."""

from collections.abc import Iterator
from dataclasses import replace

from dsgen.decision import Decision
from dsgen.decoding.meanings import Boxes, Level
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.match import UNSUPPORTED, Fit, Match, strongest
from dsgen.graph.nms import CUT_BOXES
from dsgen.sidecars.training import IMAGENET, YOLO, Training, padded

_YOLOX = Training(scale=1.0, color="bgr", resize="letterbox-top-left")
_CONSTANTS = ("", "Constant", "ConstantOfShape", "Expand", "Tile")


def read_yolox(clues: Clues) -> Iterator[Match]:
    """YOLOX: one row a cell, with the box raw unless exported with `--decode_in_inference`."""
    output = clues.only_matrix
    if output is None or output.shape[1] < 6 or not (grids := clues.grids(output.shape[0])):
        return
    table, name = output.table(), output.name
    level = Level(table[:4], table[5:], objectness=table[4:5], grids=grids)
    has_exp = clues.tail_has(name, "Exp")
    is_bare = clues.tail_has(name, "Sigmoid") and not clues.tail_has(
        name, "Add", "Sub", "Mul", "Div", "Split", "Slice"
    )
    support = strongest(
        (has_exp, Fit.GRAPH, "one row a cell, and an Exp for the box's size"),
        (is_bare, Fit.GRAPH, "one row a cell, straight from the convolutions"),
        ((clues.input_name, name) == ("images", "output"), Fit.NAMES, "YOLOX's names and shape"),
        (True, Fit.SHAPES, "one row a cell"),
    )
    is_decoded = has_exp or (not is_bare and values.in_pixels(clues, level.boxes))
    decoded = Boxes((level,), "cxcywh")
    meaning = decoded if is_decoded else Boxes((level,), "yolox")
    match = Match("yolox", "detection", support, meaning, level.scores.count, _YOLOX)
    match = replace(match, older_training=padded(IMAGENET))
    if clues.graph is None and not clues.options.family:
        reason = "the default export; else yolox-decoded"
        yield replace(match, assumptions={"family": Decision("raw boxes", "assumed", reason)})
    else:
        yield match
    yield replace(match, family="yolox-decoded", support=UNSUPPORTED, meaning=decoded)


def read_yolov6(clues: Clues) -> Iterator[Match]:
    """YOLOv6: one decoded row a cell, with a constant 1 in the place of objectness."""
    output = clues.only_matrix
    if output is None or output.shape[1] < 6:
        return
    if not (clues.grids(output.shape[0]) or clues.options.family):
        return
    table, parts = output.table(), clues.joined_parts(output.name)
    has_ones = len(parts) == 3 and parts[1] in _CONSTANTS
    support = strongest(
        (has_ones, Fit.GRAPH, "one row a cell, with a constant objectness"),
        (output.name == "outputs", Fit.NAMES, "YOLOv6's names and shape"),
        (True, Fit.SHAPES, "one row a cell"),
    )
    boxes = Boxes((Level(table[:4], table[5:], objectness=table[4:5]),), "cxcywh")
    yield Match("yolov6", "detection", support, boxes, table.fields - 5, YOLO)


def read_yolo_nas(clues: Clues) -> Iterator[Match]:
    """YOLO-NAS and its like: corners in pixels and class scores, in two outputs, one row a cell."""
    pair = clues.boxes_and_scores()
    if pair is None or CUT_BOXES in clues.by_name:
        return
    boxes, scores = pair
    is_softmax = clues.last_op(scores.output.name) == "Softmax"
    likely = clues.grids(boxes.rows) and not is_softmax
    likely = likely and values.are_corners(clues, boxes) is not False
    support = strongest(
        (boxes.output.name == "pre_nms_bboxes_xyxy", Fit.GRAPH, "YOLO-NAS's output names"),
        (likely and not values.are_logits(clues, scores), Fit.NAMES, "a box and scores a cell"),
    )
    meaning = Boxes((Level(boxes, scores),), "xyxy")
    yield Match("yolo-nas", "detection", support, meaning, scores.count, YOLO)
