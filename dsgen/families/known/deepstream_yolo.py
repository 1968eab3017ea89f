"""The exports of the DeepStream-Yolo projects, which choose each row's class in the graph."""

from collections.abc import Iterator
from dataclasses import replace

from dsgen.decoding.meanings import BoxCoding, Boxes, BoxMasks, Keypoints, Level, Output
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.match import Fit, Match, Support, strongest
from dsgen.sidecars.training import UNIT_RANGE, YOLO

_FAMILY = "deepstream-yolo"
_CENTRED = (
    "the boxes are taken as centre and size; for YOLO-NAS, PP-YOLOE and DAMO-YOLO they are "
    "corners, so give dsgen the ONNX file of those"
)


def read(clues: Clues) -> Iterator[Match]:
    if (output := clues.only_matrix) and output.shape[1] >= 6:
        yield from _one_output(clues, output)
    elif level := clues.listed("boxes", "scores", "classes"):
        yield from _separate_outputs(clues, level)


def _detector(clues: Clues, support: Support, level: Level, coding: BoxCoding) -> Match:
    """The file no longer shows which family it came from, so the preprocessing is a guess."""
    rows = level.boxes.rows
    is_dense = rows > 300 or bool(clues.grids(rows) or clues.grids(rows, 3))
    boxes = Boxes((level,), coding, needs_nms=is_dense)
    classes = clues.classes_before_choice((level.class_ids or level.scores).output.name)
    training = UNIT_RANGE if clues.uses("GridSample") else YOLO
    return Match(_FAMILY, "detection", support, boxes, classes, training, is_generic=True)


def _one_output(clues: Clues, output: Output) -> Iterator[Match]:
    table = output.table()
    has_names = (clues.input_name, output.name) == ("input", "output")
    if table.fields == 6:
        parts = clues.joined_parts(output.name)
        selects = has_names and clues.tail_has(output.name, "TopK")
        support = strongest(
            (parts[-1:] == ("ArgMax",), Fit.GRAPH, "each row ends in the ArgMax of its scores"),
            (has_names, Fit.NAMES, "DeepStream-Yolo's names and shape"),
            (table.rows > 1000, Fit.SHAPES, "many rows of box, score and class"),
        )
        if has_names and (selects or support.fit == Fit.GRAPH or clues.uses("GridSample")):
            # Its own marks outweigh those of the family that it wraps.
            support = Support(Fit.SIDE_FILE, "DeepStream-Yolo's names and last nodes", "graph")
        level = Level(table[:4], table[4:5], class_ids=table[5:])
        centred = support.fit > Fit.FLAG_ONLY and values.are_corners(clues, level.boxes) is False
        yield _detector(clues, support, level, "cxcywh" if centred else "xyxy")
    elif (table.fields - 5) % 3 == 0 and clues.grids(table.rows):
        is_pose = has_names and table.fields == 56
        support = strongest((is_pose, Fit.NAMES, "DeepStream-Yolo-Pose's names and shape"))
        level = Level(table[:4], table[4:5], extras=table[5:])
        boxes = Boxes((level,), "xyxy", extras=Keypoints(3))
        yield Match(_FAMILY, "pose", support, boxes, 1, YOLO, True, names=("person",))


def _separate_outputs(clues: Clues, level: Level) -> Iterator[Match]:
    rows = level.boxes.rows
    support = Support(Fit.NAMES, "the outputs are boxes, scores and classes")
    masks = clues.by_name.get("masks")
    if masks and len(masks.shape) == 3 and masks.shape[0] == rows:
        level = replace(level, extras=masks.table(masks.size // rows))
        meaning = Boxes((level,), "xyxy", needs_nms=False, extras=BoxMasks(*masks.shape[1:]))
        match = _detector(clues, support, level, "xyxy")
        yield replace(match, task="instance-segmentation", meaning=meaning)
    elif len(clues.outputs) == 3:
        are_corners = values.are_corners(clues, level.boxes)
        match = _detector(clues, support, level, "xyxy" if are_corners else "cxcywh")
        yield replace(match, notes=(_CENTRED,)) if are_corners is None else match
