"""YOLOs with several anchors a cell, decoded or with one raw output for each grid."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dsgen.decision import Decision
from dsgen.decoding.meanings import (
    Boxes,
    Columns,
    Keypoints,
    Level,
    Output,
    Prototypes,
    plain_grids,
)
from dsgen.errors import DsgenError
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.declared.matches import as_matches
from dsgen.families.match import UNSUPPORTED, Fit, Match, Support, strongest
from dsgen.options import Task
from dsgen.sidecars.training import UNIT_RANGE, YOLO

_MARKED = {
    14: ("yolov5-face", 1),
    15: ("yolov5-face", 2),
    16: ("yolov5-face", 1),
    19: ("yolov7-face", 2),
    21: ("yolov7-face", 1),
    57: ("yolov7-face", 1),
}
"""Field counts of the published forks with landmarks, and their classes."""
_V3_TINY = (10, 14, 23, 27, 37, 58, 81, 82, 135, 169, 344, 319)
_TINY = (23, 27, 37, 58, 81, 82, 81, 82, 135, 169, 344, 319)
_GAINS = {8: 1.2, 16: 1.1, 32: 1.05}
V4 = (12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401)
V5 = (10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326)
P6 = (
    *(19, 27, 44, 40, 38, 94, 96, 68, 86, 152, 180, 137),
    *(140, 301, 303, 264, 238, 542, 436, 615, 739, 380, 925, 792),
)

Axes = tuple[str, ...]
_ANCHORS_FIRST, _CELLS_FIRST = ("anchor", "y", "x", "field"), ("y", "x", "anchor", "field")
_CHANNELS_FIRST, _CHANNELS_LAST = ("channel", "y", "x"), ("y", "x", "channel")
_MOST_ANCHORS = 6


@dataclass(frozen=True)
class RawHeads:
    levels: tuple[Level, ...]
    """Finest grid first."""
    axes: Axes

    @property
    def classes(self) -> int:
        return self.levels[0].scores.count


def read_yolov5(clues: Clues) -> Iterator[Match]:
    """YOLOv5 and v7: three anchors a cell with objectness, decoded into one output or raw."""
    matrices = clues.of_rank(2)
    if heads := _raw_heads(clues):
        yield from _yolov5_by_grid(clues, heads)
    elif outputs := clues.head_and_prototypes():
        yield from _yolov5_decoded(clues, *outputs)
    elif len(matrices) == 1 and len(clues.of_rank(4)) == len(clues.outputs) - 1:
        yield from _yolov5_decoded(clues, matrices[0], None)  # old exports keep the raw heads too


def _is_stated(clues: Clues, classes: int) -> bool:
    labels = clues.metadata_labels
    has_keys = "stride" in clues.evidence.metadata and not clues.ultralytics
    return has_keys and labels is not None and labels.count == classes


def _yolov5_decoded(clues: Clues, output: Output, prototypes: Output | None) -> Iterator[Match]:
    table, weights = output.table(), prototypes.shape[0] if prototypes else 0
    classes = table.fields - 5 - weights
    if classes < 1:
        return
    extras = table[-weights:] if weights else None
    level = Level(table[:4], table[5 : 5 + classes], objectness=table[4:5], extras=extras)
    boxes = Boxes((level,), "cxcywh", extras=Prototypes(prototypes) if prototypes else None)
    on_grid = clues.grids(table.rows, 3)
    support = strongest(
        (_is_stated(clues, classes), Fit.METADATA, "YOLOv5's metadata"),
        (on_grid and clues.input_name == "images", Fit.NAMES, "three rows a cell"),
        (on_grid, Fit.SHAPES, "three rows a cell"),
    )
    if support.fit == Fit.FLAG_ONLY and (table.fields > table.rows or not clues.options.family):
        return
    task: Task = "instance-segmentation" if prototypes else "detection"
    is_v7 = output.name == "output" and support.fit < Fit.METADATA
    if not prototypes:
        if on_grid and values.are_offsets(clues, replace(level, grids=on_grid)):
            return
        boxes = replace(boxes, normalised=values.in_pixels(clues, level.boxes) is False)
    match = Match("yolov7" if is_v7 else "yolov5", task, support, boxes, classes, YOLO)
    if marked := None if prototypes else _with_landmarks(clues, match, boxes, table):
        yield from as_matches(marked, clues.options.task)
        if marked.support.fit == Fit.FLAG_ONLY and clues.label_count is None:
            note = (
                f"a model with landmarks has this shape too; for one, say --family {marked.family}"
            )
            match = replace(match, notes=(note,))
    yield match
    yield replace(match, family="yolov5" if is_v7 else "yolov7", support=UNSUPPORTED)


def _with_landmarks(clues: Clues, plain: Match, boxes: Boxes, table: Columns) -> Match | None:
    """Forks put points before the classes or after them, with a confidence each or without."""
    kinds = values.column_kinds(clues, table[5:])
    if kinds and (found := re.fullmatch("(s*)(p{4,}|(?:pps)+)(s*)", kinds)):
        each = 3 if "s" in found[2] else 2
        if bool(found[1]) == bool(found[3]) or len(found[2]) % each:
            return None
        family, (start, stop) = "yolov5-face" if each == 2 else "yolov7-face", found.span(2)
        support = Support(Fit.SIDE_FILE, "columns of pixels beside the scores", "graph")
    elif kinds is None and table.fields in _MARKED:
        family, classes = _MARKED[table.fields]
        each = 2 if family == "yolov5-face" else 3
        start, stop = (0, table.fields - 5 - classes) if each == 2 else (classes, table.fields - 5)
        support = strongest((clues.label_count == classes, Fit.GRAPH, "more columns than names"))
    else:
        return None
    rest = table[5:]
    level = replace(
        boxes.levels[0], scores=rest[:start] if start else rest[stop:], extras=rest[start:stop]
    )
    meaning = replace(boxes, levels=(level,), extras=Keypoints(each))
    names = ("face",) if stop - start == 5 * each else ()
    return replace(plain, family=family, support=support, meaning=meaning, names=names)


def _yolov5_by_grid(clues: Clues, heads: RawHeads) -> Iterator[Match]:
    first, name = heads.levels[0], heads.levels[0].boxes.output.name
    is_flat = "channel" in heads.axes
    uses_silu = clues.count("Sigmoid") > 20 and not clues.uses("Softplus", "Mish")
    is_activated = clues.last_op(name) == "Sigmoid"  # as in exports for NPUs
    is_bare = clues.last_op(name) == "Conv" or is_activated
    support = strongest(
        (is_flat and is_bare and uses_silu, Fit.NAMES, "a raw output for each grid, and SiLU"),
        (
            heads.axes == _ANCHORS_FIRST or (is_flat and heads.classes == 80),
            Fit.SHAPES,
            "one raw output for each grid, with several anchors a cell",
        ),
    )
    decoded = Boxes(heads.levels, "cxcywh")
    match = Match("yolov5", "detection", support, decoded, heads.classes, YOLO)
    if clues.tail_has(name, "Pow") and values.in_pixels(clues, first.boxes):
        yield match
        return
    raw = Boxes(heads.levels, "yolov5-activated")
    if not is_activated:
        raw = Boxes(heads.levels, "yolov5", activation="sigmoid", raw_objectness=True)
    gains, has_p6 = [2.0] * len(heads.levels), len(heads.levels) == 4
    is_stated = _is_stated(clues, heads.classes)
    # YOLOv7 halves its maps by pooling, and YOLOv5 by convolutions.
    pools = clues.count("MaxPool", lambda attrs: 2 in attrs.get("strides", ()))
    is_v5 = is_stated or "output0" in clues.by_name or (clues.count("Conv") > 20 and pools < 2)
    v5 = Support(Fit.METADATA, "YOLOv5's metadata") if is_stated else support
    v5_match = replace(match, support=v5 if is_v5 else UNSUPPORTED)
    yield _anchored(clues, v5_match, raw, P6 if has_p6 else V5, gains)
    is_tiny = clues.uses("LeakyRelu")  # the larger models use SiLU
    v7_match = replace(match, family="yolov7", support=UNSUPPORTED if is_v5 else support)
    yield _anchored(clues, v7_match, raw, P6 if has_p6 else V5 if is_tiny else V4, gains)


def read_yolov4(clues: Clues) -> Iterator[Match]:
    """YOLOv4 and v3: one output for each grid, raw or decoded, or pytorch-YOLOv4's two outputs."""
    if heads := _raw_heads(clues):
        yield from _yolov4_by_grid(clues, heads)
    elif (pair := clues.boxes_and_scores()) and pair[0].output.shape[1:] == (1, 4):
        support = strongest(
            (clues.named("boxes", "confs"), Fit.GRAPH, "the outputs are boxes and confs"),
            (clues.grids(pair[0].rows, 3), Fit.SHAPES, "three decoded boxes a cell"),
        )
        boxes = Boxes((Level(*pair),), "xyxy", normalised=not values.in_pixels(clues, pair[0]))
        yield Match("yolov4", "detection", support, boxes, pair[1].count, UNIT_RANGE)


def _yolov4_by_grid(clues: Clues, heads: RawHeads) -> Iterator[Match]:
    first = heads.levels[0]
    name, is_flat = first.boxes.output.name, "channel" in heads.axes
    support = UNSUPPORTED
    is_darknet = is_flat and heads.classes == 80 and clues.last_op(name) != "Sigmoid"
    if heads.axes == _CELLS_FIRST or is_darknet:
        support = Support(Fit.SHAPES, "one output for each grid, with several anchors a cell")
    are_logits = any(values.are_logits(clues, level.scores) for level in heads.levels)
    is_bare = clues.last_op(name) == "Conv" or (clues.graph is None and is_flat)
    raw = Boxes(heads.levels, "yolov4")
    if are_logits or is_bare:
        raw = replace(raw, activation="sigmoid", raw_objectness=True)
    decoded = replace(raw, coding="cxcywh")
    training = UNIT_RANGE if is_flat else YOLO  # Darknet stretches; its TensorFlow port pads
    match = Match("yolov4", "detection", support, decoded, heads.classes, training)
    yield replace(match, family="yolov4-decoded", support=UNSUPPORTED)
    strides = [level.grids[0].stride for level in heads.levels]
    v3 = replace(match, family="yolov3", support=UNSUPPORTED, training=YOLO)
    yield _anchored(clues, v3, raw, _V3_TINY if len(strides) == 2 else V5, [1.0] * len(strides))
    in_pixels = not is_bare and any(values.in_pixels(clues, lv.boxes) for lv in heads.levels)
    if clues.tail_has(name, "Exp") or in_pixels:
        yield match
    elif len(strides) == 2:
        yield _anchored(clues, match, raw, _TINY, [1.05, 1.05])
    else:
        yield _anchored(clues, match, raw, V4, [_GAINS.get(stride, 1.0) for stride in strides])


def _raw_heads(clues: Clues) -> RawHeads | None:
    for axes in (_ANCHORS_FIRST, _CELLS_FIRST, _CHANNELS_FIRST, _CHANNELS_LAST):
        found = [level for output in clues.outputs if (level := _level(clues, output, axes))]
        levels = sorted(found, key=lambda level: level.grids[0].stride)
        strides = {level.grids[0].stride for level in levels}
        if len(strides) == len(clues.outputs) and len({lv.scores.count for lv in levels}) == 1:
            return RawHeads(tuple(levels), axes)
    return None


def _level(clues: Clues, output: Output, axes: Axes) -> Level | None:
    if len(output.shape) != len(axes):
        return None
    sizes = dict(zip(axes, output.shape, strict=True))
    anchors, height, width = sizes.get("anchor", 3), sizes["y"], sizes["x"]
    fields, spare = divmod(output.size, anchors * height * width)
    stride = clues.stride_of(height, width)
    if spare or stride is None or stride < 4 or fields < 6 or anchors > _MOST_ANCHORS:
        return None
    table = output.table(fields, height * width if axes == _CHANNELS_FIRST else 1)
    grid = plain_grids(clues.height, clues.width, [stride], anchors)[0]
    grid = replace(grid, anchors_outermost=axes in (_ANCHORS_FIRST, _CHANNELS_FIRST))
    return Level(table[:4], table[5:], objectness=table[4:5], grids=(grid,))


def _anchored(
    clues: Clues, match: Match, boxes: Boxes, defaults: Sequence[float], gains: Sequence[float]
) -> Match:
    levels = tuple(
        replace(level, grids=(replace(level.grids[0], gain=gain),))
        for level, gain in zip(boxes.levels, gains, strict=True)
    )
    return with_anchors(clues, replace(match, meaning=replace(boxes, levels=levels)), defaults)


def with_anchors(clues: Clues, match: Match, defaults: Sequence[float] = ()) -> Match:
    """`match` with the user's anchors or the defaults, which the file does not hold."""
    boxes = match.meaning
    assert isinstance(boxes, Boxes)
    places = [(n, grid) for n, level in enumerate(boxes.levels) for grid in level.grids]
    places.sort(key=lambda place: place[1].stride)
    own = [side for _, grid in places for anchor in grid.anchors for side in anchor]
    sizes = clues.options.anchors or tuple(defaults or own)
    if len(sizes) != len(own):
        given = f"--anchors has {len(sizes)} numbers" if clues.options.anchors else "none are known"
        obstacle = DsgenError(
            f"the raw heads need {len(own)} numbers for their anchors, but {given}",
            "give --anchors W,H,W,H,... in pixels, finest grid first, from the training's config",
            option="anchors",
        )
        return replace(match, obstacle=obstacle)
    pairs = iter(zip(sizes[::2], sizes[1::2], strict=True))
    fitted = {
        (n, grid): replace(grid, anchors=tuple(next(pairs) for _ in grid.anchors))
        for n, grid in places
    }
    levels = tuple(
        replace(level, grids=tuple(fitted[n, grid] for grid in level.grids))
        for n, level in enumerate(boxes.levels)
    )
    text = ",".join(f"{size:g}" for size in sizes)
    decision = Decision(
        text, "assumed", f"{match.family}'s defaults; training may have changed them"
    )
    assumptions = {"anchors": Decision(text, "flag") if clues.options.anchors else decision}
    return replace(match, meaning=replace(boxes, levels=levels), assumptions=assumptions)
