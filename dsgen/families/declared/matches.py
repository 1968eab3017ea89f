"""Finding a described head in a model's outputs, as the `Match` that any family yields."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import permutations, product
from typing import NamedTuple

from dsgen.decoding.meanings import Boxes, Columns, Grid, Keypoints, Level, Output, Pair
from dsgen.families.clues import Clues
from dsgen.families.declared.keys import VALUES_EACH, Anchor, Head, Part, read_head, refusal
from dsgen.families.match import UNSUPPORTED, Fit, Match, Support
from dsgen.options import Task
from dsgen.sidecars.training import YOLO

DECLARED = "declared"
_MOST_LANDMARKS = 14  # more points are a body's
_USUAL_NAMES = {
    "box": "box|loc|reg|dis",
    "centre": "off|reg",
    "size": "wh|scale|size",
    "scores": "conf|cls|class|score|hm|heat",
    "objectness": "obj|iou",
    "landmarks": "land|kp|lm",
    "keypoints": "land|kp|lm",
}


def declared(clues: Clues) -> list[Match]:
    head = read_head(clues.options.decoder or {})
    if unknown := [name for name in head.outputs if name not in clues.by_name]:
        raise refusal(f"names the output {unknown[0]!r}, but the model has {clues.outputs_text}")
    boxes = fit(head, clues)
    if boxes is None:
        raise refusal(f"does not fit the outputs ({clues.outputs_text}){_expected(head, clues)}")
    support = Support(Fit.METADATA, "the recipe's [[[decoder]]]", "flag")
    match = Match(DECLARED, "detection", support, boxes, None, YOLO, is_generic=True)
    return list(as_matches(match, clues.options.task))


def as_matches(match: Match, asked: Task | None) -> Iterator[Match]:
    """With its class count. Landmarks are read as a tensor, or as a pose with a parser."""
    boxes = match.meaning
    assert isinstance(boxes, Boxes)
    level = boxes.levels[0]
    match = replace(match, classes=None if level.class_ids else boxes.class_numbers.stop)
    if not (isinstance(boxes.extras, Keypoints) and level.extras):
        yield match
        return
    is_body = level.extras.count // boxes.extras.values > _MOST_LANDMARKS
    match = replace(match, names=("person",)) if is_body else match
    is_pose = asked == "pose" or (is_body and asked != "detection")
    yield replace(match, task="pose" if is_pose else "detection")
    yield replace(match, task="detection" if is_pose else "pose", support=UNSUPPORTED)


def _expected(head: Head, clues: Clues) -> str:
    if not head.strides:
        return ""
    cells = (-(-clues.height // stride) * -(-clues.width // stride) for stride in head.strides)
    return (
        f"; its strides give {' + '.join(map(str, cells))} cells, each with a row for each anchor"
    )


class _Table(NamedTuple):
    columns: Columns
    anchors_outermost: bool | None
    """None where the shape does not show the order of the rows."""


def fit(head: Head, clues: Clues) -> Boxes | None:
    """None where the outputs have other shapes."""
    # A pooled copy of a heat map only serves to find its peaks, for which NMS stands in.
    outputs = clues.named(*head.outputs) or [
        output for output in clues.outputs if clues.last_op(output.name) != "MaxPool"
    ]
    if not outputs or len(outputs) not in (len(head.columns) * n for n in (1, len(head.strides))):
        return None
    for blocks in _blocks(head, clues, outputs):
        rest, levels = list(outputs), []
        for rows, grids in blocks:
            found = _levels(head, clues, rest, rows, grids)
            levels += found
            if not found:
                break
        else:
            kinds = {(level.scores.count, level.extras and level.extras.count) for level in levels}
            if len(kinds) == 1:
                return _boxes(head, tuple(levels))
    return None


def _blocks(
    head: Head, clues: Clues, outputs: Sequence[Output]
) -> Iterator[Sequence[tuple[int, tuple[Grid, ...]]]]:
    """Each way to divide the rows among the outputs."""
    if not head.strides:
        yield from ([(rows, ())] for rows in sorted(outputs[0].dims, reverse=True))
        return
    for rounded in (math.ceil, math.floor):  # networks halve an odd side either way
        grids = tuple(_grid(head, clues, level, rounded) for level in range(len(head.strides)))
        sets = [grids] if len(outputs) == len(head.columns) else [(grid,) for grid in grids]
        if all(grid.rows for grid in grids):
            yield [
                (sum(g.rows for g in each) // head.count("box", "centre"), each) for each in sets
            ]


def _grid(head: Head, clues: Clues, level: int, rounded: Callable[[float], int]) -> Grid:
    stride, size = head.strides[level], (clues.width, clues.height)
    width, height = (rounded(side / stride) for side in size)
    unit = {"blazeface": Anchor(1, 1), "fastestdet": Anchor(*size), "radius": Anchor(*size)}
    rows = head.rows_per_cell[level % len(head.rows_per_cell)] * head.count("box", "centre")
    plain = (unit.get(head.coding, Anchor(stride, stride)),) * rows
    anchors: list[Pair] = []
    places: list[Pair] = []
    for across, down, density in head.anchors[level] if head.anchors else plain:
        steps = [n / density - head.shift for n in range(density)] if density > 1 else [0.0]
        places += [(x, y) for y, x in product(steps, repeat=2)]
        limited = (min(across, size[0]), min(down, size[1])) if head.spread else (across, down)
        anchors += [limited] * density**2
    return Grid(
        height,
        width,
        stride,
        tuple(anchors),
        anchors_outermost=head.order == "anchors",
        gain=2.0 if head.coding.startswith("yolov5") else 1.0,
        shift=head.shift,
        places=tuple(places),
        pitch=(size[0] / width, size[1] / height) if head.spread and width and height else None,
        variance=head.variances[0] if head.variances else None,
    )


def _levels(
    head: Head, clues: Clues, rest: list[Output], rows: int, grids: tuple[Grid, ...]
) -> list[Level]:
    """Takes the outputs that it uses out of `rest`."""
    pool = rest[: len(head.columns)] if head.outputs else rest
    tables = [table for output in pool if (table := _table(output, rows, grids))]
    choices = []
    for chosen in [tuple(tables)] if head.outputs else permutations(tables[:8], len(head.columns)):
        pairs = list(zip(head.columns, chosen, strict=False))
        cuts = [_cut(parts, table.columns, clues) for parts, table in pairs]
        orders = {table.anchors_outermost for table in chosen} - {None}
        if len(cuts) == len(head.columns) and all(cuts) and len(orders) < 2:
            likeness = sum(_likeness(parts, table.columns, clues) for parts, table in pairs)
            choices.append((likeness, [part for cut in cuts for part in cut], chosen, orders))
    if not choices:
        return []
    _, parts, chosen, orders = max(choices, key=lambda choice: choice[0])
    rest[:] = [output for output in rest if all(t.columns.output != output for t in chosen)]
    if orders:
        grids = (replace(grids[0], anchors_outermost=True in orders),)
    boxes = head.count("box", "centre")

    def nth(n: int, *words: str) -> Columns | None:
        found = [columns for name, columns in parts if name in words]
        return found[n % len(found)] if found else None

    levels = []
    for n in range(boxes):
        own = tuple(
            replace(g, anchors=g.anchors[n::boxes], places=g.places[n::boxes]) for g in grids
        )
        place, scores = nth(n, "box", "centre"), nth(n, "scores")
        assert place and scores
        more = nth(n, "objectness"), nth(n, "class"), nth(n, *VALUES_EACH)
        levels.append(Level(place, scores, *more, own, nth(n, "size")))
    return levels


def _table(output: Output, rows: int, grids: tuple[Grid, ...]) -> _Table | None:
    fields = output.size // rows

    def has(*shape: int) -> bool:
        return output.dims == tuple(dim for dim in shape if dim != 1)

    if has(rows, fields) or has(fields, rows):
        return _Table(output.table(fields, 1 if has(rows, fields) else rows), None)
    if len(grids) != 1:
        return None
    cells = (grids[0].height, grids[0].width)
    anchors = rows // math.prod(cells)
    if has(anchors * fields, *cells):
        return _Table(output.table(fields, math.prod(cells)), anchors > 1)
    if has(*cells, anchors, fields) or has(*cells, anchors * fields):
        return _Table(output.table(fields), False)
    return _Table(output.table(fields), True) if has(anchors, *cells, fields) else None


def _cut(parts: Sequence[Part], table: Columns, clues: Clues) -> list[tuple[str, Columns]]:
    """Empty where the widths do not add up."""
    widths = [part.width or 0 for part in parts]
    if widths.count(0) == 1:
        widths[widths.index(0)] = table.fields - sum(widths)
    elif 0 in widths and len(joined := clues.joined_widths(table.output.name)) == len(parts):
        widths = [width or own for width, own in zip(widths, joined, strict=True)]
    cuts, start = [], 0
    for part, width in zip(parts, widths, strict=True):
        if width < 1 or width % VALUES_EACH.get(part.name, 1):
            return []
        cuts.append((part.name, table[start : start + width]))
        start += width
    return cuts if start == table.fields else []


def _likeness(parts: Sequence[Part], table: Columns, clues: Clues) -> float:
    """Tells apart outputs of one shape. Among equals, the model's order decides."""
    name, word = table.output.name, parts[0].name
    is_named = word in _USUAL_NAMES and re.search(_USUAL_NAMES[word], name, re.IGNORECASE)
    is_activated = clues.last_op(name) in ("Sigmoid", "Softmax")
    is_score = word in ("scores", "objectness")
    return 2 * bool(is_named) + is_activated * (1 if is_score else -1) + (table.inner == 1) / 2


def _boxes(head: Head, levels: tuple[Level, ...]) -> Boxes | None:
    if (head.background and levels[0].scores.count < 2) or (
        levels[0].class_ids and levels[0].scores.count > 1
    ):
        return None
    values = next((each for word, each in VALUES_EACH.items() if head.count(word)), None)
    return Boxes(
        levels,
        head.coding,
        normalised=head.normalised,
        activation=head.activation,
        background=head.background,
        raw_objectness=(head.objectness_activation or head.activation) == "sigmoid",
        objectness_weight=head.objectness_weight,
        size_variance=head.variances[1] if head.variances else 1.0,
        needs_nms=head.nms,
        extras=Keypoints(values, head.landmarks) if values else None,
    )
