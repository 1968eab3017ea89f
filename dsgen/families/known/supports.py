"""What speaks for a described head that fits a model's shapes."""

from dsgen.decoding.meanings import Boxes, Keypoints
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.match import UNSUPPORTED, Fit, Support, strongest

NEVER = Support(Fit.FLAG_ONLY, "")
"""Not even a flag chooses it, since another reading of the family is meant."""


def shapes(clues: Clues, boxes: Boxes) -> Support:
    return Support(Fit.SHAPES, "the count and the shapes of its outputs")


def undecoded(clues: Clues, boxes: Boxes) -> Support:
    """An SSD that decodes its boxes has the same shapes."""
    are_corners = values.are_corners(clues, boxes.levels[0].boxes)
    if are_corners is None:
        return shapes(clues, boxes)
    return strongest((not are_corners, Fit.GRAPH, "one row for each prior, with raw offsets"))


def paddle(clues: Clues, boxes: Boxes) -> Support:
    is_paddle = clues.is_from("paddle") or (clues.graph and "scale_factor" in clues.graph.producers)
    if is_paddle and not values.are_logits(clues, boxes.levels[0].scores):
        return Support(Fit.SIDE_FILE, "a Paddle export with a box for each cell", "graph")
    return UNSUPPORTED


def few_objects(clues: Clues, boxes: Boxes) -> Support:
    """Features have such a shape too, but no objectness that is low in every cell."""
    (level,) = boxes.levels
    assert level.objectness
    is_low = values.share_below(clues, level.objectness, -1) > 0.9
    is_low = is_low and values.share_below(clues, level.boxes, -3) < 0.1
    return strongest(
        (is_low, Fit.GRAPH, "one grid with five raw boxes a cell"),
        (level.scores.count in (20, 80), Fit.GUESS, "five boxes a cell, for VOC or COCO"),
    )


def centres(clues: Clues, boxes: Boxes) -> Support:
    (level,) = boxes.levels
    is_pooled = len(clues.outputs) > len({level.boxes.output, level.scores.output})
    limit = -1 if values.are_logits(clues, level.scores) else 0.25
    is_low = values.share_below(clues, level.scores, limit) > 0.9
    if not (is_low and (is_pooled or boxes.coding == "sizes")):
        return UNSUPPORTED if clues.options.family else NEVER
    return Support(Fit.GRAPH, f"a heat map of centres, and their {boxes.coding}", "assumed")


def depthwise(clues: Clues, boxes: Boxes) -> Support:
    """YOLOv4-tiny has the same outputs, and plain convolutions."""
    grouped = clues.count("Conv", lambda attrs: attrs.get("group", 1) > 1)
    return strongest((grouped > 8, Fit.GRAPH, "two raw heads on depthwise convolutions"))


def fastest(clues: Clues, boxes: Boxes) -> Support:
    name = boxes.levels[0].scores.output.name
    ends_so = clues.tail_has(name, "Softmax") and clues.tail_has(name, "Sigmoid")
    return strongest((ends_so, Fit.GRAPH, "a Sigmoid for objectness, and a Softmax for classes"))


def nanodet(clues: Clues, boxes: Boxes) -> Support:
    if len(clues.outputs) > 1:
        return shapes(clues, boxes)
    name = clues.outputs[0].name
    splits = clues.tail_has(name, "Split", "Slice") and clues.tail_has(name, "Sigmoid")
    is_bare = splits and not clues.tail_has(name, "Add", "Sub", "Mul", "Exp")
    return strongest(
        (is_bare, Fit.GRAPH, "one row a cell, of class scores and raw bins"),
        (clues.input_name == "data", Fit.NAMES, "NanoDet's names and shape"),
        (boxes.levels[0].scores.count == 80, Fit.SHAPES, "one row a cell, of 80 + 32 values"),
    )


def joined_as_described(clues: Clues, boxes: Boxes) -> Support:
    """Only the last Concat shows where YOLOv8's bins, classes and keypoints part."""
    level = boxes.levels[0]
    if level.boxes.output != level.scores.output:
        return shapes(clues, boxes)
    widths = tuple(part.count for part in (level.boxes, level.scores, level.extras) if part)
    if clues.joined_widths(level.boxes.output.name) == widths:
        return Support(Fit.GRAPH, "convolutions for 64 box bins and for the classes")
    if len(clues.outputs) == 1:
        return NEVER
    return strongest((widths == (64, 80), Fit.SHAPES, "64 + 80 values for each stride"))


def raw_landmarks(clues: Clues, boxes: Boxes) -> Support:
    """The logits of many classes lie well below 0, and the offsets of landmarks around it."""
    assert isinstance(boxes.extras, Keypoints)
    if not all(level.extras for level in boxes.levels) or len(clues.outputs) == 1:
        return NEVER
    means = [values.mean(clues, level.extras) for level in boxes.levels if level.extras]
    are_offsets = all(mean is not None and mean > -1 for mean in means)
    are_offsets &= all(values.are_logits(clues, lv.extras) for lv in boxes.levels if lv.extras)
    classes = boxes.levels[0].scores.count
    return strongest(
        (are_offsets and classes <= 2, Fit.GRAPH, "raw heads with columns that are no logits"),
        (clues.label_count == classes, Fit.GRAPH, "raw heads with more columns than class names"),
        # Five points and one class are as many columns as four points and three classes.
        (clues.options.family and classes <= 2, Fit.FALLBACK, "the published count of classes"),
    )


def undecoded_rows(clues: Clues, boxes: Boxes) -> Support:
    """YOLOv5's grids joined into one output, but without the decoding."""
    if len(clues.outputs) > 1 or not values.are_offsets(clues, boxes.levels[0]):
        return NEVER
    return Support(Fit.GRAPH, "three rows a cell, with boxes that are not decoded")
