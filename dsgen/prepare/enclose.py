"""A finished model inside a larger graph: a primary in tiles, or a secondary behind alignment."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dsgen.decision import Decision
from dsgen.deepstream.parsers import KEYPOINTS, SCORES
from dsgen.deepstream.releases import RELEASES, Release
from dsgen.errors import DsgenError
from dsgen.model.graph import Graph
from dsgen.model.ops import largest_top_k, too_new
from dsgen.model.tensors import filled
from dsgen.options import LANDMARKS, Align, ModelOptions
from dsgen.plan.spec import Feed, Network, Overflow, Preprocessing
from dsgen.recipe.values import FRAME_SIZE

if TYPE_CHECKING:
    from dsgen.graph.builder import Array

_USUAL: dict[str, Align] = {"embedding": "face", "text": "corners"}
_SAMPLING = frozenset({"GridSample"})


@dataclass(frozen=True)
class Parent:
    name: str
    network: Network
    key: str
    """Tells whether it has changed."""
    at_size: Callable[[tuple[int, int] | None], tuple[Network, Graph | None]]
    """Prepares it anew. None stands for its own size."""

    @property
    def landmarks(self) -> int:
        shapes = (each.shape for each in self.network.outputs if each.name == KEYPOINTS)
        return 0 if self.network.is_engine else filled(next(shapes, (0, 0, 0)))[2]


@dataclass(frozen=True)
class Role:
    """What a model's place in its pipeline means for its graph."""

    frame: tuple[int, int] = FRAME_SIZE
    is_primary: bool = True
    parent: Parent | None = None
    was_unaligned: bool = False
    """The project has run this model on plain crops, and may have stored its results."""
    feeds_rgb: bool = False
    """The element that feeds the model is only trusted with RGB."""

    def facts(self, options: ModelOptions) -> list[object]:
        aligned_by = self.parent.key if self.parent and self.parent.landmarks else None
        return [options.tiles and self.frame, aligned_by]


def enclosed(
    network: Network, graph: Graph | None, options: ModelOptions, place: Role, release: Release
) -> tuple[Network, Graph | None]:
    if options.tiles:
        network, graph = _in_tiles(network, graph, options.tiles, place, release)
    choice, hindrance = _alignment(network, options, place, release)
    if choice:
        assert graph and place.parent
        return _aligned(network, graph, choice, place.parent)
    return network.noted(*filter(None, [hindrance])), graph


def _in_tiles(
    network: Network, graph: Graph | None, layout: str, place: Role, release: Release
) -> tuple[Network, Graph]:
    from dsgen.decoding.box_decoder import MAX_CANDIDATES
    from dsgen.decoding.tiles import Tiling, tiled

    chosen, names = network.spec.preprocessing, {each.name for each in network.outputs}
    if not (graph and place.is_primary and network.spec.task == "detection" and SCORES in names):
        cause = (
            "tiles are for a primary that is an ONNX file, and gives plain boxes that dsgen decodes"
        )
        raise DsgenError(cause, "leave out --tiles", option="tiles")
    if not release.gathers_in_a_batch:
        cause = f"the TensorRT of DeepStream {release} cannot join the tiles' boxes"
        raise DsgenError(cause, "use DeepStream 6.1 or later", option="deepstream")
    tiling, padding = Tiling.of(layout, network.size.value, place.frame[::-1]), chosen.padding()
    most = min(MAX_CANDIDATES, largest_top_k(release.oldest_tensorrt))
    graph = tiled(graph, tiling, padding.black if padding else None, most)
    if not str(tiling).startswith(f"{layout} "):
        network = network.noted(f"for this frame's shape, {layout} tiles would show nothing more")
    feed, changes = Feed(tiling.size, chosen.fed_resize), (*network.changes, str(tiling))
    return replace(network, outer=feed, outputs=graph.outputs, changes=changes), graph


def _alignment(
    network: Network, options: ModelOptions, place: Role, release: Release
) -> tuple[Decision[Align] | None, str]:
    """The choice, or a note on why the usual one is not made."""
    from_parent = place.parent.landmarks if place.parent else 0
    usual = _USUAL.get(network.spec.task)
    kind = options.align or (usual if usual and LANDMARKS[usual] == from_parent else None)
    if kind is None or kind == "no":
        return None, ""
    count, hindrance = LANDMARKS[kind], None
    if from_parent != count:
        hindrance = f"that needs a parent whose ONNX file gives {count} landmarks", "name one"
    elif network.is_engine or network.tensor_dims:
        hindrance = "that needs an ONNX file that takes a picture", "give one"
    elif too_new(_SAMPLING, release.oldest_tensorrt):
        first = min(each for each in RELEASES if not too_new(_SAMPLING, each.oldest_tensorrt))
        hindrance = f"DeepStream {release} has no GridSample", f"use DeepStream {first} or later"
    if options.align and hindrance:
        cause = f"`align = {kind}` cannot be done: {hindrance[0]}"
        raise DsgenError(cause, f"{hindrance[1]}, or set `align = no`")
    if hindrance:
        return None, f"the crops are not aligned, since {hindrance[0]}; {hindrance[1]}"
    if options.align:
        return Decision(kind, "flag"), ""
    if place.was_unaligned:
        note = f"the crops stay unaligned, as they were; `align = {kind}` gives better results, "
        return None, note + "which do not compare with stored ones, and `align = no` ends this note"
    reason = f"its parent finds {count} landmarks, and its task is {network.spec.task}"
    return Decision(kind, "assumed", reason), ""


def _aligned(
    network: Network, graph: Graph, choice: Decision[Align], parent: Parent
) -> tuple[Network, Graph]:
    from dsgen.decoding.alignment import OPSET, PREFIXES, SIDES, Alignment, aligned
    from dsgen.families.known.classifier import UNALIGNED

    kind, chosen, (height, width) = choice.value, network.spec.preprocessing, network.size.value
    finder, detector = None, None
    with suppress(DsgenError):  # many exports take only their own size
        finder, detector = parent.at_size((SIDES[kind], SIDES[kind]))
    if not finder or replace(parent, network=finder).landmarks != parent.landmarks:
        finder, detector = parent.at_size(None)
    assert detector
    if any(node.captures for node in detector.nodes):
        cause = f"`{parent.name}` has an If or a Loop, and so cannot run inside another model"
        raise DsgenError(cause, "export it without them, or set `align = no`")
    # With some pixels to spare, since the crop is resampled twice.
    side = 32 * round(max(height, width, 96) * 1.5 / 32)
    size = (side if kind == "face" else side * 3 // 4, side)
    canvas, times = finder.size.value, ("once", "twice")[len(PREFIXES[kind]) - 1]
    opset = max(OPSET, graph.opset, detector.opset)
    padded = replace(chosen, resize=Decision("letterbox-top-left", "graph")).padding()
    assert padded
    how = Alignment(
        kind,
        size,
        padded,
        chosen.fed_resize,
        _raised(detector, opset),
        _colours(chosen, finder.spec.preprocessing),
    )
    graph = aligned(_raised(graph, opset), how)
    overflow = network.overflow
    if theirs := finder.overflow:
        own = overflow or Overflow((), "", is_widespread=False)
        added = tuple(prefix + name for prefix in PREFIXES[kind] for name in theirs.layers)
        is_widespread = own.is_widespread or theirs.is_widespread
        overflow = Overflow(own.layers + added, theirs.reason, is_widespread)
    change = (
        f"each crop is straightened inside the graph, from an input of {size[1]}x{size[0]}; "
        f"`{parent.name}` runs on it {times} more, at {canvas[1]}x{canvas[0]}"
    )
    decided = {**network.spec.assumptions, "align": choice.shown(f"aligned by the {kind}")}
    return replace(
        network,
        input_name=graph.inputs[0].name,
        outer=Feed(size, "letterbox-top-left"),
        spec=replace(network.spec, assumptions=decided),
        quantised=graph.is_quantised,
        overflow=overflow,
        changes=(*network.changes, change),
        notes=tuple(note for note in network.notes if note != UNALIGNED),
    ), graph


def _raised(graph: Graph, opset: int) -> Graph:
    from dsgen.graph.finishing import prove_equal
    from dsgen.graph.opset import at_opset
    from dsgen.graph.proof import Mismatch
    from dsgen.graph.runtime import CannotRun

    try:
        if (raised := at_opset(graph, opset)) is not graph:
            prove_equal(graph, raised)
    except (Mismatch, CannotRun) as error:
        cause = f"alignment needs opset {opset}, which changes the model: {error}"
        raise DsgenError(cause, "export it with that opset, or set `align = no`") from None
    return raised


def _colours(fed: Preprocessing, wanted: Preprocessing) -> "Array":
    """From what nvinfer gives one model to what it would give the other."""
    import numpy as np

    def from_rgb(chosen: Preprocessing) -> "Array":
        levels = chosen.normalisation.value
        order = {"rgb": np.eye(3), "bgr": np.eye(3)[::-1], "gray": np.full((1, 3), 1 / 3)}
        rows = np.column_stack([order[chosen.color.value], np.negative(levels.offsets)])
        return np.vstack([rows * levels.factor, (0, 0, 0, 1)])

    own = from_rgb(fed)
    back = np.linalg.pinv(own[:-1, :3])
    to_rgb = np.block([[back, -back @ own[:-1, 3:]], [np.zeros(len(own) - 1), 1]])
    return np.asarray(from_rgb(wanted) @ to_rgb)[:-1]
