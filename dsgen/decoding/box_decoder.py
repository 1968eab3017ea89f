"""Nodes that turn any detector's outputs into the three tensors of the stock TfSSD parser."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from dsgen.decoding.decoders import Tables, activated, as_float, declared
from dsgen.decoding.edges import Padding, clipped, picture_area, turned_inside
from dsgen.decoding.meanings import (
    OFFSETS,
    Angle,
    Boxes,
    BoxMasks,
    Curve,
    Grid,
    Keypoints,
    Level,
    Output,
    Prototypes,
)
from dsgen.deepstream.parsers import ANGLES, BOXES, CLASSES, KEYPOINTS, MASKS, PROTOTYPES, SCORES
from dsgen.deepstream.releases import Release
from dsgen.model.ops import largest_top_k
from dsgen.model.tensors import TensorInfo

if TYPE_CHECKING:
    from dsgen.graph.builder import Array, Builder

MAX_CANDIDATES = 2000
MASK_SPANS = "detection_mask_boxes"
_SWAPPED = [1, 0, 3, 2]
_EXTRAS = {Angle: ANGLES, Keypoints: KEYPOINTS}


@dataclass(frozen=True)
class BoxDecoder:
    source: Boxes
    height: int
    width: int
    release: Release
    padding: Padding | None = None
    """None where the picture fills the input."""
    wanted: tuple[bool, ...] = ()
    """For each class, whether it is reported. Empty for all."""
    new_ids: tuple[int, ...] = ()
    """For each of the model's classes, where some are merged. `wanted` goes by these."""

    @property
    def kept(self) -> int:
        # TensorRT before 8.2 has no GatherElements for a dynamic batch, and TfSSD takes any count.
        most = min(MAX_CANDIDATES, largest_top_k(self.release.oldest_tensorrt))
        return min(self.source.rows, most) if self.release.gathers_in_a_batch else self.source.rows

    @property
    def result(self) -> Boxes:
        """What the new outputs hold."""

        def output(name: str, *fields: int) -> Output:
            return Output(name, "float32", (self.kept, *fields))

        kind, extras = self.source.extras, self.source.levels[0].extras
        shape: tuple[int, ...] = (extras.count if extras else 1,)
        if isinstance(kind, Keypoints):
            shape, kind = (shape[0] // kind.values, 3), Keypoints(3)
        elif isinstance(kind, Prototypes):
            kind = Prototypes(Output(PROTOTYPES, "float32", kind.output.shape))
        elif isinstance(kind, BoxMasks) and self.padding:
            kind = replace(kind, spans=output(MASK_SPANS, 4))
        more = output(_EXTRAS.get(type(kind), MASKS), *shape)
        level = Level(
            output(BOXES, 4).table(),
            output(SCORES).table(1),
            class_ids=output(CLASSES).table(1),
            extras=extras and more.table(more.size // self.kept),
        )
        return Boxes((level,), "yxyx", True, needs_nms=self.source.needs_nms, extras=kind)

    def append(self, b: "Builder") -> Mapping[str, TensorInfo]:
        source, final, tables = self.source, self.result, Tables(b)
        boxes, scores, classes = self.candidates(b, tables)
        if self.new_ids:
            classes = _by_class(b, classes, self.new_ids, others=max(self.new_ids) + 1)
        if self.wanted:
            scores = b.op("Mul", scores, _by_class(b, classes, self.wanted, others=0))
        extras, more = self._joined(b, tables, "extras"), final.levels[0].extras
        if isinstance(source.extras, Keypoints) and more:
            extras = self._keypoints(b, extras, boxes, source.extras, more.count // 3)
        scores = b.squeeze(scores, [2])
        if self.kept < source.rows:
            scores, order = b.multi("TopK", [scores, b.ints([self.kept])], 2, axis=1)
            order = b.unsqueeze(order, [2])
            boxes, classes = picked(b, boxes, order, 4), picked(b, classes, order, 1)
            extras = picked(b, extras, order, more.count) if more else ""
        whole, area = boxes, self._area(b)
        if isinstance(source.extras, Angle):
            boxes, extras = self._turned_inside(b, boxes, extras, area)
        elif area:
            boxes = clipped(b, boxes, area)
        outputs = {
            boxes: declared(BOXES, self.kept, 4),
            scores: declared(SCORES, self.kept),
            b.squeeze(classes, [2]): declared(CLASSES, self.kept),
        }
        if more:
            shape = more.output.shape
            extras = b.reshape(extras, (-1, *shape)) if len(shape) > 2 else extras
            outputs[extras] = declared(more.output.name, *shape)
        if isinstance(source.extras, Prototypes):
            planes = source.extras.output
            outputs[as_float(b, planes)] = declared(PROTOTYPES, *planes.shape)
        if isinstance(source.extras, BoxMasks) and area:
            outputs[whole] = declared(MASK_SPANS, self.kept, 4)
        return outputs

    def append_for_stock_oriented(self, b: "Builder") -> Mapping[str, TensorInfo]:
        """The head as it was, but with boxes that nvinfer leaves where they are."""
        (level,), tables = self.source.levels, Tables(b)
        assert level.extras
        box, angle = tables[level.boxes], tables[level.extras]
        box, angle = turned_inside(b, box, angle, self._area(b), self.height, self.width)
        # The parser gives a box without area one pixel, so such a box must lose its scores.
        seen = b.op("Min", b.reduce("ReduceMin", b.slice(box, 2, 2, 4), [2]), b.constant([[[1.0]]]))
        rows = b.concat([box, b.op("Mul", tables[level.scores], seen), angle], 2)
        head = level.boxes.output
        return {b.transpose(rows, (0, 2, 1)): declared(head.name, *head.shape)}

    def candidates(self, b: "Builder", tables: Tables) -> tuple[str, str, str]:
        """Every row's corners, score and class, as [batch, rows, fields]."""
        if peaks := self.source.peaks:
            from dsgen.decoding.peaks import row_of

            tables.whole[self.source.levels[0].boxes.output] = row_of(b, tables, peaks)
        boxes, sizes, scores, objectness, ids = (
            self._joined(b, tables, field)
            for field in ("boxes", "sizes", "scores", "objectness", "class_ids")
        )
        best, place = self._best_class(b, scores, objectness)
        if self.source.count:
            best = b.op("Mul", best, self._valid_rows(b, self.source.count))
        corners = self._corners(b, b.concat([boxes, sizes], 2) if sizes else boxes)
        return corners, best, ids or self._ids(b, place)

    def _joined(self, b: "Builder", tables: Tables, field: str) -> str:
        parts = [getattr(level, field) for level in self.source.levels]
        return b.concat([tables[part] for part in parts], 1) if parts[0] else ""

    def _corners(self, b: "Builder", fields: str) -> str:
        """y1, x1, y2, x2, from 0 to 1. Tensors are [batch, rows, fields]."""
        coding = self.source.coding
        if coding in ("distances", "bins"):
            fields = self._from_distances(b, fields)
        elif coding not in ("xyxy", "yxyx"):
            centre, size = self._centre_and_size(b, fields)
            half = b.op("Mul", size, b.constant([[[0.5]]]))
            fields = b.concat([b.op("Sub", centre, half), b.op("Add", centre, half)], 2)
        if coding != "yxyx":
            fields = b.op("Gather", fields, b.ints(_SWAPPED), axis=2)
        if self.source.normalised:
            return fields
        return b.op("Div", fields, b.constant([[[self.height, self.width] * 2]]))

    def _keypoints(
        self, b: "Builder", fields: str, corners: str, kind: Keypoints, count: int
    ) -> str:
        """x and y in pixels, and the confidence, as [batch, rows, points * 3]."""
        rows, size = self.source.rows, [self.width, self.height]
        points = b.reshape(fields, (-1, rows, count, kind.values))
        place = b.slice(points, 3, 0, 2)
        if self.source.coding in OFFSETS and OFFSETS[self.source.coding].y_first:
            place = b.op("Gather", place, b.ints([1, 0]), axis=3)
        if kind.coding == "box":
            box = b.op("Gather", corners, b.ints(_SWAPPED), axis=2)
            box = b.unsqueeze(b.op("Mul", box, b.constant([[size * 2]])), [2])
            start, end = b.slice(box, 3, 0, 2), b.slice(box, 3, 2, 4)
            place = b.op("Add", b.op("Mul", place, b.op("Sub", end, start)), start)
        elif not kind.are_finished:
            origin, step, anchor = self._priors
            origin, unit = {
                "offsets": (origin, step),
                "yolov5": (origin + step / 4, anchor),  # both start at the cell's corner
                "yolov8": (origin - step / 2, 2 * step),
            }[kind.coding]
            place = b.op("Mul", place, b.constant(unit[:, :, None]))
            place = b.op("Add", place, b.constant(origin[:, :, None]))
        elif kind.coding == "fractions":
            place = b.op("Mul", place, b.constant([[[size]]]))
        sure = b.slice(points, 3, kind.values - 1, kind.values)
        if kind.values == 2:
            sure = b.op("Add", b.op("Mul", sure, b.constant(0.0)), b.constant(1.0))
        elif not kind.are_finished:
            sure = b.op("Sigmoid", sure)
        return b.reshape(b.concat([place, sure], 3), (-1, rows, count * 3))

    @cached_property
    def _priors(self) -> tuple["Array", "Array", "Array"]:
        """Each row's origin, step and anchor, as [1, rows, 2]."""
        import numpy as np

        table = np.concatenate([_rows(g) for level in self.source.levels for g in level.grids])
        return table[None, :, 0:2], table[None, :, 2:4], table[None, :, 4:6]

    def _centre_and_size(self, b: "Builder", fields: str) -> tuple[str, str]:
        offsets = OFFSETS.get(self.source.coding)
        if offsets and offsets.centre == "zero":
            fields = b.concat([fields] * (4 // self.source.levels[0].boxes.count), 2)
        if offsets and offsets.y_first:
            fields = b.op("Gather", fields, b.ints(_SWAPPED), axis=2)
        centre, size = b.slice(fields, 2, 0, 2), b.slice(fields, 2, 2, 4)
        if offsets is None:
            return centre, size
        if self.source.size_variance != 1:
            size = b.op("Mul", size, b.constant([[[self.source.size_variance]]]))
        origin, step, anchor = map(b.constant, self._priors)
        centre = b.op("Add", b.op("Mul", _curved(b, centre, offsets.centre), step), origin)
        return centre, b.op("Mul", _curved(b, size, offsets.size), anchor)

    def _from_distances(self, b: "Builder", fields: str) -> str:
        origin, step, _ = self._priors
        if self.source.coding == "bins":
            bins = self.source.levels[0].boxes.count // 4
            odds = b.op("Softmax", b.reshape(fields, (-1, self.source.rows, 4, bins)), axis=3)
            weighted = b.op("Mul", odds, b.constant([[[list(range(bins))]]]))
            fields = b.reduce("ReduceSum", weighted, [3], keepdims=False)
        near, far = (b.op("Mul", b.slice(fields, 2, n, n + 2), b.constant(step)) for n in (0, 2))
        start = b.constant(origin)
        return b.concat([b.op("Sub", start, near), b.op("Add", start, far)], 2)

    def _area(self, b: "Builder") -> tuple[str, str] | None:
        return picture_area(b, self.padding, self.height, self.width) if self.padding else None

    def _turned_inside(
        self, b: "Builder", corners: str, angle: str, area: tuple[str, str] | None
    ) -> tuple[str, str]:
        if not self.release.turns_boxes:  # the parser reports the upright box around it
            return corners, angle
        pixels = b.op("Mul", corners, b.constant([[[self.height, self.width] * 2]]))
        start, end = (b.op("Gather", pixels, b.ints(xy), axis=2) for xy in ([1, 0], [3, 2]))
        centre = b.op("Mul", b.op("Add", start, end), b.constant([[[0.5]]]))
        box = b.concat([centre, b.op("Sub", end, start)], 2)
        box, angle = turned_inside(b, box, angle, area, self.height, self.width)
        plain = replace(self.source, coding="cxcywh", normalised=False)
        return replace(self, source=plain)._corners(b, box), angle

    def _best_class(self, b: "Builder", scores: str, objectness: str) -> tuple[str, str]:
        """Each row's score, and the place of its class in `class_range`."""
        source, objects = self.source, self.source.class_range
        if source.activation == "softmax":
            scores = activated(b, scores, "softmax", axis=2, rank=3)
        if source.background:
            scores = b.slice(scores, 2, objects.start, objects.stop)
        best = b.reduce("ReduceMax", scores, [2])
        if source.activation == "sigmoid":
            best = b.op("Sigmoid", best)
        if objectness and source.raw_objectness:
            objectness = b.op("Sigmoid", objectness)
        if objectness and (weight := source.objectness_weight):
            objectness = b.op("Min", b.op("Relu", objectness), b.constant([[[1.0]]]))
            objectness = b.op("Pow", objectness, b.constant([[[weight]]]))
            best = b.op("Pow", best, b.constant([[[1 - weight]]]))
        if objectness:
            best = b.op("Mul", best, objectness)
        return best, b.op("ArgMax", scores, axis=2, keepdims=1)

    def _ids(self, b: "Builder", places: str) -> str:
        numbers = self.source.class_numbers
        if numbers.start == 0 and self.release.has_tensorrt_8:
            return b.cast(places, "float32")
        # A look-up adds the offset, and needs no integer cast from TensorRT 7.
        return b.op("Gather", b.constant(list(numbers)), places, axis=0)

    def _valid_rows(self, b: "Builder", count: Output) -> str:
        places = b.constant([[[row] for row in range(self.source.rows)]], "int32")
        limit = b.reshape(b.cast(count.name, "int32"), (-1, 1, 1))
        return b.cast(b.op("Less", places, limit), "float32")


def picked(b: "Builder", table: str, order: str, fields: int) -> str:
    indices = order if fields == 1 else b.op("Tile", order, b.ints([1, 1, fields]))
    return b.op("GatherElements", table, indices, axis=1)


def _by_class(b: "Builder", classes: str, table: Sequence[int], others: int) -> str:
    """Each class's entry in `table`. Those past its end get `others`."""
    known = b.op("Min", b.op("Relu", classes), b.constant([[[len(table)]]]))
    return b.op("Gather", b.constant([*table, others]), b.cast(known, "int32"))


def _curved(b: "Builder", values: str, curve: Curve) -> str:
    for step in curve.split("-"):
        if step == "square":
            twice = b.op("Mul", values, b.constant([[[2.0]]]))
            values = b.op("Mul", twice, twice)
        elif step == "zero":
            values = b.op("Mul", values, b.constant([[[0.0]]]))
        elif step != "none":
            values = b.op(step.title(), values)
    return values


def _rows(grid: Grid) -> "Array":
    import numpy as np

    cells = np.zeros((grid.height, grid.width, 1, 6))
    cells[..., 0, 1], cells[..., 0, 0] = np.indices((grid.height, grid.width))
    cells[..., :2] *= grid.spacing
    priors = cells + np.array(grid.first_cell())
    return np.reshape(priors.transpose(2, 0, 1, 3) if grid.anchors_outermost else priors, (-1, 6))
