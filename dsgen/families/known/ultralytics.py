"""Ultralytics' YOLOs, for each of their tasks."""

from collections.abc import Iterator
from dataclasses import replace

from dsgen.decoding.meanings import (
    Angle,
    BoxCoding,
    Boxes,
    Columns,
    Keypoints,
    Level,
    Output,
    Prototypes,
)
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.match import Fit, Match, Support, strongest
from dsgen.families.nms_cut import CUT_KEY
from dsgen.options import Task
from dsgen.sidecars.training import YOLO

_STOCK_ORIENTED = "NvDsInferParseCustomYoloV11OBB"
_EXPORT_IOU = 0.7
# Field counts of the published weights, which a plain detector could have too.
_PUBLISHED = {("pose", 56), ("oriented-detection", 20)}
_MOST_ROWS = 1000


def read_yolov8(clues: Clues) -> Iterator[Match]:
    """The dense head (v8, 9, 11, 12, 26, v5u): box, class scores, then the task's extras."""
    outputs = clues.head_and_prototypes()
    if outputs is None:
        return
    output, prototypes = outputs
    rows_first = clues.grids(output.shape[0]) and not clues.grids(output.shape[1])
    table = output.table() if rows_first else output.transposed()
    is_upright = table.fields <= table.rows or clues.grids(table.rows)
    if table.fields < 5 or not (is_upright or clues.label_count == table.fields - 4):
        return
    fewest = _pose_classes(clues, output.name) or 1
    for task, extras, width in _tasks(clues, table.fields - 4 - fewest, prototypes):
        classes = table.fields - 4 - width
        level = Level(table[:4], table[4 : 4 + classes], extras=table[-width:] if width else None)
        boxes = Boxes((level,), _coding(clues, task, output.name), extras=extras)
        match = Match("yolov8", task, _support(clues, table, task, classes), boxes, classes, YOLO)
        if task == "pose" and classes == 1 and width == 51:
            match = replace(match, names=("person",))
        if task == "oriented-detection" and _suits_stock_parser(clues, table):
            match = replace(match, stock=_STOCK_ORIENTED)
        yield _with_export_limits(clues, match)


def _pose_classes(clues: Clues, name: str) -> int | None:
    """Without metadata, nothing in the shape parts the class scores from the keypoints."""
    if clues.ultralytics:
        return None
    head = clues.maker(name)
    scores = head.input(1) if head and clues.joined_parts(name)[1:2] == ("Sigmoid",) else ""
    in_graph = clues.channels_behind(scores, through=("Sigmoid", "Concat"))
    return in_graph or (clues.label_count if clues.options.task == "pose" else None)


def _support(clues: Clues, table: Columns, task: Task, classes: int) -> Support:
    name, stated = table.output.name, clues.ultralytics
    is_stated = stated and (stated.task, stated.classes or classes) == (task, classes)
    is_stated = is_stated and stated and not (stated.end_to_end or stated.is_rtdetr)
    parts = clues.joined_parts(name)
    has_extras = len(parts) == 3 and parts[1] == "Sigmoid" and table.inner > 1
    turns = clues.tail_has(name, "Cos", "Sin")
    in_graph = {
        "detection": len(parts) == 2 and parts[1] == "Sigmoid",
        "oriented-detection": has_extras and turns,
        "pose": has_extras and not turns,
    }.get(task)
    usual = task in ("detection", "instance-segmentation") or (task, table.fields) in _PUBLISHED
    on_grid = clues.grids(table.rows)
    return strongest(
        (is_stated, Fit.METADATA, "Ultralytics metadata"),
        (on_grid and in_graph, Fit.GRAPH, "one candidate a cell, and scores with no objectness"),
        (on_grid and usual and name == "output0", Fit.NAMES, "Ultralytics' names and shape"),
        (on_grid and usual, Fit.SHAPES, "one candidate a cell, fields first"),
        (task == "detection" and name == "output0", Fit.GUESS, "Ultralytics' name, fields first"),
    )


def _coding(clues: Clues, task: Task, name: str) -> BoxCoding:
    """Newer exporters switch the head to corners when they append an NMS."""
    if CUT_KEY not in clues.evidence.metadata or task == "oriented-detection":
        return "cxcywh"
    # Corners are a point minus and plus the distances; a centre and a size are made from those.
    joined = (clues.joined_parts(node.outputs[0]) for node in clues.tail(name))
    return "xyxy" if ("Sub", "Add") in joined else "cxcywh"


def _suits_stock_parser(clues: Clues, table: Columns) -> bool:
    """It clips both axes to the width, and its NMS threshold is fixed."""
    return (
        clues.height == clues.width
        and clues.options.iou is None
        and CUT_KEY not in clues.evidence.metadata
        and table.inner == table.rows
    )


def _with_export_limits(clues: Clues, match: Match) -> Match:
    """Those of the NMS which was cut off, or of Ultralytics' own where dsgen follows its code."""
    is_followed = CUT_KEY in clues.evidence.metadata or clues.evidence.measured
    if clues.ultralytics is None or not is_followed:
        return match
    arguments = clues.ultralytics.arguments
    return match.with_limits(arguments.get("conf"), arguments.get("iou", _EXPORT_IOU))


def read_yolov10(clues: Clues) -> Iterator[Match]:
    """End-to-end rows (v10, 26, and engines with NMS): box, score, class, extras."""
    outputs = clues.head_and_prototypes()
    if outputs is None or outputs[0].shape[1] < 6:
        return
    output, prototypes = outputs
    table, name, stated = output.table(), output.name, clues.ultralytics
    is_dense = clues.grids(table.rows) or clues.grids(table.rows, 3) or clues.grids(table.fields)
    is_short = table.rows <= _MOST_ROWS and (table.rows == 300 or not is_dense)
    names_head = stated and (stated.end_to_end or "head" in clues.evidence.metadata)
    has_nms = stated and stated.arguments.get("nms") is True and not stated.end_to_end
    family = "yolov8" if has_nms else "yolov10"
    for task, extras, width in _tasks(clues, table.fields - 6, prototypes):
        if table.fields != 6 + width:
            continue
        level = Level(
            table[:4], table[4:5], class_ids=table[5:6], extras=table[6:] if width else None
        )
        is_stated = stated and stated.task == task and not stated.is_rtdetr
        is_stated = is_stated and stated and (stated.end_to_end or is_short)
        is_detr = clues.uses("GridSample") or (
            is_short and not names_head and values.in_pixels(clues, level.boxes) is False
        )
        selects = clues.tail_has(name, "TopK") and len(clues.joined_parts(name)) > 2
        is_plain = task in ("detection", "instance-segmentation")
        likely = is_short and (is_plain or table.fields in (7, 57)) and not is_detr
        support = strongest(
            (is_stated and not is_detr, Fit.METADATA, "Ultralytics metadata"),
            (selects and not is_detr, Fit.GRAPH, "the graph keeps its best rows with TopK"),
            (likely and name == "output0", Fit.NAMES, "Ultralytics' names and shape"),
            (likely and is_plain, Fit.SHAPES, "a short list of box, score and class"),
        )
        coding: BoxCoding = "cxcywh" if task == "oriented-detection" else "xyxy"
        boxes = Boxes((level,), coding, needs_nms=False, extras=extras)
        classes = stated.classes if stated else clues.classes_before_choice(name)
        names = ("person",) if task == "pose" else ()
        yield Match(family, task, support, boxes, classes, YOLO, names=names)


def _tasks(
    clues: Clues, spare: int, prototypes: Output | None
) -> Iterator[tuple[Task, Angle | Keypoints | Prototypes | None, int]]:
    """Each task that fits into `spare` fields, and how many of them its extras take."""
    if prototypes:
        if prototypes.shape[0] <= spare:
            yield "instance-segmentation", Prototypes(prototypes), prototypes.shape[0]
        return
    yield "detection", None, 0
    if spare >= 1:
        yield "oriented-detection", Angle(), 1
    stated = clues.ultralytics and clues.ultralytics.keypoints
    points, each = stated or ((spare // 3, 3) if spare % 3 == 0 else (spare // 2, 2))
    if 0 < points * each <= spare and each in (2, 3):
        yield "pose", Keypoints(each), points * each
