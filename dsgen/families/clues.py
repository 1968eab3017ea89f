"""The questions that families ask about a model."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from dsgen.decoding.meanings import Boxes, Columns, Grid, Level, Output, plain_grids
from dsgen.deepstream.releases import Release
from dsgen.errors import a_few
from dsgen.families.match import Match, Measurement
from dsgen.model.graph import Graph, Node
from dsgen.model.ops import KEEPS_VALUES, WEIGHTED
from dsgen.model.tensors import TensorInfo, filled, shape_text
from dsgen.options import ModelOptions
from dsgen.sidecars.contents import Description, SideFiles
from dsgen.sidecars.metadata import metadata_descriptions, metadata_labels, ultralytics

if TYPE_CHECKING:
    from dsgen.graph.builder import Array

_PYRAMIDS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
_BOX_NAME = re.compile("box|dets|loc", re.IGNORECASE)
_PADDLE_NAME = re.compile(r"(^|[._])tmp_[0-9]+$")
# Their other inputs are shapes and axes, whose arithmetic says nothing about the values.
_ONE_DATA_INPUT = KEEPS_VALUES | {"Expand", "Slice", "Split", "Resize", "Tile", "Pad"}


@dataclass(frozen=True)
class Evidence:
    """All that is known about a model. Shapes describe one image: they have no batch axis."""

    input: TensorInfo
    """Its shape is (channels, height, width) whatever the layout; its type is the exporter's."""
    outputs: tuple[TensorInfo, ...]
    metadata: Mapping[str, str]
    graph: Graph | None
    """For clues. None for an engine, which also cannot be given a decoder."""
    side_files: SideFiles
    options: ModelOptions
    release: Release
    other_inputs: tuple[TensorInfo, ...] = ()
    """An engine's inputs besides the image. A generated parser fills those that it knows."""
    feeds_rgb: bool = False
    """The element that feeds the model is only trusted with RGB."""
    measured: Measurement | None = None


class Planes(NamedTuple):
    table: Columns
    """A row for each cell, and a column for each plane."""
    size: tuple[int, int]
    stride: int
    """0 where the size does not follow the input's."""


class Clues:
    """A model whose shapes are all known. Without a graph, graph clues come back empty."""

    def __init__(self, evidence: Evidence, *, may_run: bool) -> None:
        self.evidence = evidence
        self.graph = evidence.graph
        self.options = evidence.options
        self.input_name = evidence.input.name
        self.channels, self.height, self.width = filled(evidence.input.shape)
        self.outputs = tuple(
            Output(t.name, t.dtype or "float32", filled(t.shape)) for t in evidence.outputs
        )
        self.by_name = {output.name: output for output in self.outputs}
        self.ultralytics = ultralytics(evidence.metadata)
        self.stated_task = self.ultralytics.task if self.ultralytics else None
        self.metadata_labels = metadata_labels(evidence.metadata)
        stated = self.stated_labels = evidence.side_files.given_labels or self.metadata_labels
        self.label_sources = (stated,) if stated else evidence.side_files.found_labels
        self.label_count = stated.count if stated else None
        """How many names `--labels` or the model itself gives."""
        beside = evidence.side_files.descriptions
        self.descriptions = (*metadata_descriptions(evidence.metadata), *beside)
        self.may_run = may_run
        self._tails: dict[str, list[Node]] = {}

    def describing(self, match: Match) -> list[Description]:
        """A file in the same folder may be about another model."""
        return [stated for stated in self.descriptions if self._describes(stated, match)]

    def is_own(self, stated: Description) -> bool:
        """Whether it plainly comes from the export that made this model."""
        is_sized = stated.size in (None, (self.height, self.width)) or self.options.width
        return stated.origin == "metadata" or bool(self.input_name in stated.inputs and is_sized)

    def _describes(self, stated: Description, match: Match) -> bool:
        task = "detection" if isinstance(match.meaning, Boxes) else match.task
        if stated.origin == "metadata":
            return True
        if stated.task not in (None, task, match.task) and task not in ("raw", "embedding"):
            return False
        if task == "embedding" and stated.features:
            return stated.features == self.outputs[0].size
        if stated.classes and match.classes:  # either may leave out a background
            agrees = abs(stated.classes - match.classes) <= (self.input_name in stated.inputs)
            return agrees and (match.is_generic or self.is_own(stated))
        is_open = self.input_name in stated.inputs or not (stated.classes or task == "raw")
        return is_open if match.is_generic else self.is_own(stated)

    def has_labels_for(self, classes: int) -> bool:
        return any(source.count == classes for source in self.label_sources)

    def named(self, *names: str) -> tuple[Output, ...]:
        """These outputs, if the model has them all."""
        found = tuple(self.by_name[name] for name in names if name in self.by_name)
        return found if len(found) == len(names) else ()

    @property
    def outputs_text(self) -> str:
        return a_few([f"{output.name} {shape_text(output.shape)}" for output in self.outputs], 4)

    def of_rank(self, rank: int) -> list[Output]:
        return [output for output in self.outputs if len(output.shape) == rank]

    @property
    def only_matrix(self) -> Output | None:
        """The model's one output, if it has rank 2."""
        matrices = self.of_rank(2)
        return matrices[0] if len(self.outputs) == 1 and matrices else None

    def boxes_and_scores(self) -> tuple[Columns, Columns] | None:
        """Two outputs with the same rows, one of four coordinates and one of class scores."""
        if len(self.outputs) != 2 or not all(output.is_float for output in self.outputs):
            return None

        def unlike_boxes(output: Output) -> tuple[bool, bool]:
            activated = self.last_op(output.name) in ("Softmax", "Sigmoid")
            return not _BOX_NAME.search(output.name), activated

        fours = [output for output in self.outputs if output.dims[1:] == (4,) == output.shape[-1:]]
        if not fours:
            return None
        boxes = min(fours, key=unlike_boxes)
        scores = next(output for output in self.outputs if output is not boxes)
        rows = boxes.dims[0]
        if len(scores.shape) != 2 or rows not in scores.shape:
            return None
        return boxes.table(), scores.table() if scores.shape[0] == rows else scores.transposed()

    def listed(self, *names: str) -> Level | None:
        """The outputs of these names, if they hold a box, a score and a class for each row."""
        if not (outputs := self.named(*names)):
            return None
        boxes, scores, ids = outputs
        if boxes.shape != (ids.size, 4) or scores.size != ids.size:
            return None
        return Level(boxes.table(), scores.table(1), class_ids=ids.table(1))

    def head_and_prototypes(self) -> tuple[Output, Output | None] | None:
        """A YOLO's matrix of candidates, and its mask prototypes if it has any."""
        matrices, volumes = self.of_rank(2), self.of_rank(3)
        # YOLOv9's unconverted weights give the auxiliary branch first.
        if len({output.shape for output in matrices}) != 1 or len(matrices) > 2:
            return None
        head = matrices[-1]
        if len(matrices) == len(self.outputs) and head.is_float:
            return head, None
        if len(self.outputs) == 2 and volumes and self.stride_of(*volumes[0].shape[1:]):
            return head, volumes[0]
        return None

    def grids(self, rows: int, anchors: int = 1) -> tuple[Grid, ...]:
        """The usual grids that give this many rows, if any do."""
        for strides in _PYRAMIDS:
            grids = plain_grids(self.height, self.width, strides, anchors)
            if sum(grid.rows for grid in grids) == rows:
                return tuple(grids)
        return ()

    def stride_of(self, height: int, width: int) -> int | None:
        strides = (1, 2, 4, 8, 16, 32, 64, 128)
        grids = plain_grids(self.height, self.width, strides)
        return next((g.stride for g in grids if (g.height, g.width) == (height, width)), None)

    def planes(self, output: Output) -> Planes | None:
        """Backbones round odd sizes either way, and unpadded convolutions trim a thin border."""

        def stride(height: int, width: int) -> int:
            for step in (1, 2, 4, 8, 16, 32):
                sides = ((height, self.height / step), (width, self.width / step))
                if all(abs(side - exact) < max(1, 0.02 * exact) for side, exact in sides):
                    return step
            return 0

        shape = (1,) * (3 - len(output.dims)) + output.dims
        shape = output.shape if len(output.shape) == 3 else shape
        if len(shape) != 3:
            return None
        interleaved = not stride(*shape[1:]) and stride(*shape[:2])
        count, height, width = (shape[2], *shape[:2]) if interleaved else shape
        table = output.table(count, inner=1 if interleaved else height * width)
        is_map = min(height, width) > 1
        return Planes(table, (height, width), stride(height, width)) if is_map else None

    def uses(self, *ops: str) -> bool:
        return self.graph is not None and not self.graph.ops.isdisjoint(ops)

    def count(self, op: str, test: Callable[[Mapping[str, Any]], bool] = lambda attrs: True) -> int:
        return sum(n.op == op and test(n.attrs) for n in (self.graph.nodes if self.graph else ()))

    def is_from(self, *exporters: str) -> bool:
        """Paddle's exporter often leaves its name out, but not its names for tensors."""
        if self.graph is None:
            return False
        is_paddle = any(_PADDLE_NAME.search(output.name) for output in self.outputs)
        own = "paddle" if is_paddle else self.graph.exporter[0].lower()
        return any(exporter in own for exporter in exporters)

    def maker(self, name: str, through: Iterable[str] = ()) -> Node | None:
        return self.graph.maker(name, through) if self.graph else None

    def last_op(self, name: str) -> str:
        node = self.maker(name)
        return node.op if node else ""

    def joined_parts(self, name: str) -> tuple[str, ...]:
        """The last operator of each part, where the tensor is a concatenation."""
        node = self.maker(name)
        return tuple(map(self.last_op, node.inputs)) if node and node.op == "Concat" else ()

    def joined_widths(self, name: str) -> tuple[int, ...]:
        """The channels of the convolutions whose results make up each row of the tensor."""
        node = self.maker(name)
        while node and node.op == "Concat":
            widths = [self.channels_behind(part, ("Sigmoid", "Softmax")) for part in node.inputs]
            if all(widths):
                return tuple(filter(None, widths))
            node = self.maker(node.input(0))  # the grids were joined after their columns
        return ()

    def tail(self, name: str) -> list[Node]:
        """The nodes between the last layers with weights and the tensor, latest first."""
        if name not in self._tails:
            needed, found = {name}, []
            for node in reversed(self.graph.nodes if self.graph else ()):
                if needed.intersection(node.outputs) and node.op not in WEIGHTED:
                    found.append(node)
                    if node.op not in ("Shape", "ConstantOfShape"):
                        needed.update(
                            node.inputs[:1] if node.op in _ONE_DATA_INPUT else node.inputs
                        )
            self._tails[name] = found
        return self._tails[name]

    def tail_has(self, name: str, *ops: str) -> bool:
        return any(node.op in ops for node in self.tail(name))

    def channels_behind(self, name: str, through: Iterable[str]) -> int | None:
        """The channel count of the convolution that gives this tensor."""
        last = self.maker(name, through)
        if self.graph is None or last is None or last.op != "Conv":
            return None
        weights = self.graph.constants.get(last.input(1))
        return weights.shape[0] if weights and weights.shape else None

    def constant(self, name: str) -> "Array | None":
        """The value of a small constant."""
        if self.graph is None:
            return None
        node = self.maker(name)
        value = self.graph.constants.get(node.outputs[0] if node else name)
        return value.array if value and value.is_numpy and 0 < value.size <= 16 else None

    def sample(self, name: str) -> "Array | None":
        """An output's values for one image of noise; None where the model cannot be run."""
        return self._samples.get(name)

    def classes_before_choice(self, name: str) -> int | None:
        """How many classes the graph chose among to give the class ids in this output."""
        tail = self.tail(name)
        for node in tail:
            # A TopK over rows x classes, whose indices are then taken apart.
            if node.op in ("Mod", "Div") and self.last_op(node.input(0)) == "TopK":
                divisor = self.constant(node.input(1))
                if divisor is not None and divisor.size == 1 and 1 <= divisor.item() < 1 << 20:
                    return int(divisor.item())
        choice = next((node for node in tail if node.op == "ArgMax"), None)
        if choice and self.may_run and (found := self.on_noise(self.runner(choice.inputs[:1]))):
            return int(found[choice.input(0)].shape[choice.attrs.get("axis", 0)])
        return None

    @cached_property
    def run(self) -> Callable[["Array"], Mapping[str, "Array"]]:
        """From images to the outputs."""
        return self.runner(list(self.by_name))

    @cached_property
    def _samples(self) -> Mapping[str, Any]:
        return self.on_noise(self.run) if self.graph and self.may_run else {}

    def on_noise(self, run: Callable[["Array"], Mapping[str, Any]]) -> Mapping[str, Any]:
        import numpy as np

        shape = (1, self.channels, self.height, self.width)
        return run(np.random.default_rng(0).random(shape, np.float32))

    def runner(self, names: Sequence[str]) -> Callable[["Array"], Mapping[str, "Array"]]:
        """From images to these tensors, or to nothing where the model cannot be run."""
        from dsgen.graph.runtime import CannotRun, Session

        assert self.graph
        image = replace(self.graph.inputs[0], shape=(None, self.channels, None, None))
        part = replace(self.graph, inputs=(image,)).giving(names)
        session = cache(lambda: Session(part))

        def run(images: "Array") -> Mapping[str, "Array"]:
            try:
                return session().run({image.name: images})
            except CannotRun:
                return {}

        return run
