"""Detection transformers: one row a query, and no NMS."""

from collections.abc import Iterator
from dataclasses import replace

from dsgen.decoding.meanings import Boxes, Columns, Level, Output
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.match import Fit, Match, Support, strongest
from dsgen.sidecars.training import IMAGENET, UNIT_RANGE

_STOCK_SIGMOID = "NvDsInferParseCustomRTDETRTAO"


def read_detr(clues: Clues) -> Iterator[Match]:
    """Each query's logits and a normalised box, as transformers and TAO export them."""
    named = clues.named("pred_boxes", "logits") or clues.named("pred_boxes", "pred_logits")
    if named and len(named[1].shape) == 2 and named[0].shape == (named[1].shape[0], 4):
        boxes, logits = named[0].table(), named[1].table()
    elif pair := clues.boxes_and_scores():
        boxes, logits = pair
    else:
        return
    ends = (clues.last_op(boxes.output.name), clues.last_op(logits.output.name))
    in_graph = ends in (("Sigmoid", "Add"), ("Sigmoid", "Gemm"), ("Sigmoid", "MatMul"))
    is_detr = bool(named or in_graph) and not clues.named("dets", "labels")
    sigmoid = Boxes((Level(boxes, logits),), "cxcywh", True, "sigmoid", needs_nms=False)
    training = UNIT_RANGE if logits.count == 80 else IMAGENET  # RT-DETR's count
    support = _detr_support(clues, logits, is_detr, softmax=False)
    match = Match("detr-sigmoid", "detection", support, sigmoid, logits.count, training, True, 0.5)
    yield replace(match, stock=_STOCK_SIGMOID)
    if logits.count > 1:
        yield replace(
            match,
            family="detr",
            support=_detr_support(clues, logits, is_detr, softmax=True),
            meaning=replace(sigmoid, activation="softmax", background="last"),
            classes=logits.count - 1,
            training=IMAGENET,
        )


def _detr_support(clues: Clues, logits: Columns, is_detr: bool, softmax: bool) -> Support:
    classes = logits.count - softmax
    # Deformable attention came with the focal loss, and so with the sigmoid.
    is_deformable = not softmax and clues.uses("GridSample")
    is_coco = classes == 91 or (classes == 80 and not softmax)
    support = strongest(
        (clues.has_labels_for(classes), Fit.GRAPH, f"a DETR's outputs, and {classes} class names"),
        (is_deformable, Fit.NAMES, "a DETR's outputs, and deformable attention"),
        (is_coco, Fit.NAMES, "a DETR's outputs, with COCO's class count"),
        (True, Fit.SHAPES, "a DETR's outputs"),
    )
    return support if is_detr else replace(support, fit=Fit.FLAG_ONLY)


def read_rf_detr(clues: Clues) -> Iterator[Match]:
    """RF-DETR: `dets` are normalised boxes, and `labels`, despite the name, are logits."""
    outputs = clues.named("dets", "labels")
    if not outputs:
        return
    boxes, logits = outputs
    if len(logits.shape) != 2 or not logits.is_float or boxes.shape != (logits.shape[0], 4):
        return
    level = Level(boxes.table(), logits.table())
    meaning = Boxes((level,), "cxcywh", True, "sigmoid", needs_nms=False)
    support = Support(Fit.NAMES, "the outputs are dets and labels")
    notes = ("only RF-DETR's boxes are read, not its masks",) if len(clues.outputs) > 2 else ()
    classes = logits.shape[1]
    yield Match(
        "rf-detr", "detection", support, meaning, classes, IMAGENET, threshold=0.5, notes=notes
    )


def read_rtdetr(clues: Clues) -> Iterator[Match]:
    """RT-DETR as Ultralytics exports it, and as its authors and D-FINE's do."""
    lists = sorted(clues.outputs, key=lambda output: (output.size, output.is_float))
    lists = [output for output in lists if output.size > 1]  # without Paddle's count
    if len(lists) == 1 and lists[0].dims[1:] == (6,):
        yield from _in_pixels(clues, lists[0].table(6))
    if (output := clues.only_matrix) and output.shape[1] >= 5 and output.is_float:
        yield _ultralytics(clues, output)
    elif outputs := clues.named("labels", "boxes", "scores"):
        yield from _original(clues, *outputs)
    elif len(clues.outputs) == len(lists) == 3 and not lists[0].is_float:
        for match in _original(clues, lists[0], lists[2], lists[1]):
            support = Support(Fit.GUESS, "a class, a box and a score in each row")
            yield _as_list(clues, replace(match, support=support))


def _as_list(clues: Clues, match: Match) -> Match:
    """Other detectors list their best boxes too. They need NMS, and may want another input."""
    if clues.uses("GridSample") or not isinstance(match.meaning, Boxes):
        return match
    return replace(match, meaning=replace(match.meaning, needs_nms=True), is_generic=True)


def _in_pixels(clues: Clues, table: Columns) -> Iterator[Match]:
    """Finished rows, as Paddle and DEIM's ports give them. A run shows which column is which."""
    kinds = values.column_kinds(clues, table, is_list=True) or ""
    is_detr = clues.uses("GridSample")
    if sorted(kinds.replace("pppp", "b")) == ["b", "i", "s"] and (is_detr or kinds != "ppppsi"):
        box, score, number = map(kinds.index, "psi")
        level = Level(
            table[box : box + 4], table[score : score + 1], None, table[number : number + 1]
        )
        support = Support(
            Fit.SIDE_FILE, "a box in pixels, a score and a class in each row", "graph"
        )
        meaning = Boxes((level,), "xyxy", needs_nms=False)
        classes = clues.classes_before_choice(table.output.name)
        match = Match("rtdetr", "detection", support, meaning, classes, UNIT_RANGE, threshold=0.5)
        yield _as_list(clues, match)


def _ultralytics(clues: Clues, output: Output) -> Match:
    """Normalised boxes, then every class's score or, in newer versions, the best and its id."""
    table, stated = output.table(), clues.ultralytics
    if table.fields == 6 and _has_class_ids(clues, output):
        level = Level(table[:4], table[4:5], class_ids=table[5:])
        classes = stated.classes if stated else clues.classes_before_choice(output.name)
    else:
        level, classes = Level(table[:4], table[4:]), table.fields - 4
    is_detr = clues.uses("GridSample") or (stated and stated.is_rtdetr)
    could_be = (table.rows == 300 or is_detr) and not clues.grids(table.fields)
    could_be = could_be and not values.in_pixels(clues, level.boxes)
    # With a graph, six columns and no sign of a DETR are YOLOv10's.
    could_be = could_be and (
        is_detr or table.fields != 6 or clues.graph is None or clues.sample(output.name) is not None
    )
    support = strongest(
        (stated and is_detr, Fit.METADATA, "Ultralytics metadata"),
        (could_be and is_detr, Fit.GRAPH, "a short list of boxes, and deformable attention"),
        (could_be and output.name == "output0", Fit.NAMES, "Ultralytics' names and 300 queries"),
        (could_be, Fit.SHAPES, "300 queries"),
    )
    boxes = Boxes((level,), "cxcywh", normalised=True, needs_nms=False)
    return Match("rtdetr", "detection", support, boxes, classes, UNIT_RANGE)


def _has_class_ids(clues: Clues, output: Output) -> bool:
    """Six columns could also be two classes."""
    if len(parts := clues.joined_parts(output.name)) in (2, 3):
        return len(parts) == 3
    return clues.label_count != 2 or "head" in clues.evidence.metadata


def _original(clues: Clues, labels: Output, boxes: Output, scores: Output) -> Iterator[Match]:
    if not (level := clues.listed(boxes.name, scores.name, labels.name)):
        return
    # An export that fixed the second input at 1 gives normalised boxes.
    normalised = values.in_pixels(clues, level.boxes) is False
    meaning = Boxes((level,), "xyxy", normalised, needs_nms=False)
    support = Support(Fit.NAMES, "the outputs are labels, boxes and scores")
    classes = clues.classes_before_choice(labels.name)
    yield Match("rtdetr", "detection", support, meaning, classes, UNIT_RANGE, threshold=0.5)
