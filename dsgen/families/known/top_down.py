"""Models that are shown one person, face or hand, and give its keypoints."""

from collections.abc import Iterator
from dataclasses import replace

from dsgen.decoding.meanings import Boxes, Keypoints, Level, Output, Peaks
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.declared.matches import as_matches
from dsgen.families.match import Fit, Match, Support, strongest
from dsgen.sidecars.training import IMAGENET, PIXELS, SIGNED_RANGE, Training

_BODIES = (16, 17, 26, 133)
"""The points of MPII, COCO, Halpe and COCO-WholeBody."""
_FEWEST_POINTS = 4


def read(clues: Clues) -> Iterator[Match]:
    tables = [output.table() for output in clues.outputs if len(output.dims) == 2]
    if clues.graph is None:  # no generated parser searches for peaks
        return
    if len(tables) == len(clues.outputs) == 2 and tables[0].rows == tables[1].rows < clues.height:
        across, down = sorted(tables, key=lambda table: table.output.name[-1] in "yY")
        pitch = clues.width / across.count, clues.height / down.count
        if pitch[0] == pitch[1] <= 1:
            support = Support(Fit.GRAPH, "for each point, bins along the width and the height")
            peaks = Peaks(across, pitch, down=down)
            yield from _matches(
                clues, "simcc", support, peaks, replace(IMAGENET, resize="letterbox")
            )
    elif [output.dims for output in clues.outputs] == [(17, 3)]:
        is_placed = values.column_kinds(clues, tables[0]) == "sss"
        support = strongest((is_placed, Fit.GUESS, "17 points as y, x and score, from 0 to 1"))
        peaks = Peaks(tables[0], (clues.width, clues.height))
        yield from _matches(clues, "movenet", support, peaks, replace(PIXELS, resize="letterbox"))
    else:
        yield from _heat_maps(clues)


def _heat_maps(clues: Clues) -> Iterator[Match]:
    """Paddle adds each plane's best cell as a further output."""
    found = [clues.planes(output) for output in clues.outputs if output.is_float]
    maps = sorted(filter(None, found), key=lambda each: each.table.count)
    wide = [each for each in maps if each.table.count >= _FEWEST_POINTS]
    if not wide or len(maps) < len(found) or len({each.size for each in maps}) > 1:
        return
    (heat, size, stride), count = wide[0], wide[0].table.count
    counts = [each.table.count for each in maps]
    peaks = Peaks(heat, (clues.width / size[1], clues.height / size[0]), size)
    if count in _BODIES and counts[-1] == 2 * count:
        support = Support(Fit.GRAPH, f"heat maps for {count} points, and their offsets")
        peaks = replace(peaks, activation="sigmoid" if values.are_logits(clues, heat) else "none")
        if counts.count(2 * count) == 1:  # MoveNet has two such outputs, in other units
            peaks = replace(peaks, pitch=(stride, stride), offsets=maps[-1].table)
        found_alone = (
            "each point is its own map's best; PoseNet's demo follows the limbs instead",
        )
        for match in _matches(clues, "posenet", support, peaks, SIGNED_RANGE):
            yield replace(match, notes=match.notes + found_alone * (len(maps) > 2))
    elif len(maps) == 1 and stride > 1:
        is_body = count in _BODIES
        # Independent masks end in a Sigmoid too, but are seldom so coarse.
        may_be = stride > 2 or clues.last_op(heat.output.name) not in ("Sigmoid", "Softmax")
        may_be = may_be and (is_body or not clues.has_labels_for(count))
        support = strongest((count == 17, Fit.GUESS, "17 planes, as COCO has points"))
        if may_be and "logit" not in heat.output.name and values.are_peaks(clues, heat):
            reason = "planes near 0 with peaks, as for keypoints; --task raw is the other reading"
            support = Support(Fit.GRAPH, reason, "graph" if is_body else "assumed")
        yield from _matches(clues, "heat-maps", support, peaks, IMAGENET)


def _matches(
    clues: Clues, family: str, support: Support, peaks: Peaks, training: Training
) -> Iterator[Match]:
    count = peaks.scores.count if peaks.grid else peaks.scores.rows
    row = Output("", "float32", (1, 5 + 3 * count)).table()
    level = Level(row[:4], row[4:5], extras=row[5:])
    boxes = Boxes((level,), "xyxy", needs_nms=False, extras=Keypoints(3), peaks=peaks)
    note = "the model gives the points of one object, so it belongs behind a detector"
    match = Match(family, "pose", support, boxes, 1, training, True, 0.2, notes=(note,))
    for each in as_matches(match, clues.options.task):
        yield replace(each, names=each.names if count in _BODIES else ())
