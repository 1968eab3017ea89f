"""A graph to one with a float32 NCHW input and a dynamic batch, proved against the original."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle
from math import prod

import numpy as np

from dsgen.deepstream.releases import Release
from dsgen.errors import DsgenError
from dsgen.graph.batching.rule import EXPORT_DYNAMIC, CannotBatch
from dsgen.graph.batching.vectorise import vectorise
from dsgen.graph.builder import Builder
from dsgen.graph.dependence import baked_reshapes, shaped_by_data
from dsgen.graph.image_input import as_nvinfer_feeds_it
from dsgen.graph.old_targets import lowered, without_flat_batch_norm
from dsgen.graph.opset import OLDEST, at_oldest
from dsgen.graph.original import IMAGES, Original, Tensors, with_free_batch
from dsgen.graph.plugins import joined, split_at_unrunnable
from dsgen.graph.proof import BATCHES, Mismatch, prove
from dsgen.graph.runtime import CannotRun, Session
from dsgen.graph.spellings import in_standard_operators
from dsgen.graph.trace import Trace, trace
from dsgen.graph.verdict import Proof
from dsgen.model.graph import Graph, Node
from dsgen.model.layout import as_nchw, in_layout
from dsgen.model.quantisation import unbuildable
from dsgen.model.tensors import TYPE_CODES, Dims, Shape, TensorInfo, filled
from dsgen.options import Layout
from dsgen.progress import Progress
from dsgen.shapes import fits

_TRIAL_SIDES = (224, 256, 320, 640, 512, 384, 128, 112, 96, 64, 32, 28)
_CPU_LAYOUTS = ("com.microsoft.nchwc", "com.ms.internal.nhwc")
_GIVE_SIZE = "give the size that it should run at with --width and --height"


@dataclass(frozen=True)
class Target:
    image: TensorInfo
    """The image input in the graph's own layout, with any size that the user has chosen."""
    layout: Layout
    release: Release
    converts_input: bool = True

    @property
    def shape(self) -> Shape:
        return self.image.shape or ()


@dataclass(frozen=True)
class Rewrite:
    graph: Graph
    changes: tuple[str, ...]
    proof: Proof


@dataclass(frozen=True)
class _Candidate:
    """A graph with a dynamic batch, and how to hold it against the original."""

    graph: Graph
    changes: tuple[str, ...]
    runs: Mapping[str, int]
    batches: tuple[tuple[int, ...], ...] = BATCHES


def rewrite_graph(graph: Graph, target: Target, progress: Progress) -> Rewrite:
    _refuse_what_cannot_batch(graph, target)
    declared = graph.inputs
    changes = ["input NHWC to NCHW"] if target.layout == "NHWC" else []
    if graph.opset < OLDEST:
        changes.append(
            f"opset {graph.opset} raised to {OLDEST}, which the proof takes as the original"
        )
        graph = at_oldest(graph)
    graph = _at_wanted_size(graph, target)
    if why := unbuildable(graph):
        progress("restoring the model to float")
        graph, change = _in_floats(graph, target, why)
        changes.append(change)
    result = _rewritten(graph, target, progress)
    if target.image.dtype != "float32":
        changes.append(f"input {target.image.dtype} to float32")
    if target.image not in declared:
        height, width = as_nchw(target.shape, target.layout)[-2:]
        changes.append(f"input size fixed at {width or '?'}x{height or '?'}")
    return replace(result, changes=(*changes, *result.changes))


def _at_wanted_size(graph: Graph, target: Target) -> Graph:
    """A declared size may be a placeholder, which the graph itself does not hold to."""
    (image,) = (tensor for tensor in graph.inputs if tensor.name == target.image.name)
    if fits(image.shape or (), target.shape):
        return graph
    inputs = tuple(target.image if tensor is image else tensor for tensor in graph.inputs)
    resized = replace(graph, inputs=inputs)
    try:
        at_own_size, at_other = (
            _running_original(each, replace(target, image=tensor))
            for each, tensor in ((graph, image), (resized, target.image))
        )
        # A pooling of a fixed size leaves more rows, which a Reshape then takes for images.
        for name, output in at_own_size.first_run.items():
            if output.shape[:1] == (at_own_size.batch,) != at_other.first_run[name].shape[:1]:
                raise CannotRun(f"'{name}' loses its batch")
    except CannotRun as error:
        height, width = as_nchw(image.shape or (), target.layout)[-2:]
        raise DsgenError(
            f"the model's size is fixed at {width}x{height}, and it fails at another: {error}",
            "leave out --width and --height, or export the model at that size",
            option="width",
        ) from None
    return resized


def _in_floats(graph: Graph, target: Target, why: str) -> tuple[Graph, str]:
    from dsgen.graph.dequantise import restored

    try:
        return restored(_running_original(graph, target), why)
    except CannotRun as error:
        raise DsgenError(
            f"{why}, and onnxruntime fails too: {error}", "give the float model"
        ) from None


def _refuse_what_cannot_batch(graph: Graph, target: Target) -> None:
    if any(node.domain.startswith(_CPU_LAYOUTS) or "Nhwc" in node.op for node in graph.nodes):
        raise DsgenError(
            "onnxruntime has laid this model's weights out for one kind of CPU (NCHWc or NHWC)",
            "give the model as it was before, or optimise it with ORT_ENABLE_EXTENDED at most",
        )
    if node := shaped_by_data(graph):
        raise CannotBatch(
            node,
            "gives a shape that depends on what the image shows",
            "export the model without its NMS or score filter, so that every output has a fixed "
            "length (`nms=False` in Ultralytics); DeepStream does that step itself",
        )
    for tensor in graph.inputs:
        if tensor.dtype not in TYPE_CODES:
            raise DsgenError(
                f"input {tensor} has a type that dsgen cannot feed",
                "export the model with a float32 input",
            )
        if not tensor.shape or tensor.shape[0] not in (None, target.shape[0] or 1):
            raise DsgenError(
                f"input {tensor} does not have the image's batch on axis 0",
                "export the model with that input as a constant",
            )


def _rewritten(graph: Graph, target: Target, progress: Progress) -> Rewrite:
    progress("running the original")
    try:
        original = _running_original(graph, target)
    except CannotRun as error:
        if error.lacks_operator:
            return _around_unrunnable(graph, target, str(error), progress)
        unsized = None in target.shape[1:]
        raise DsgenError(
            f"the model does not run in onnxruntime: {error}",
            _GIVE_SIZE if unsized else "check the input size, or export the model again",
            option="width" * unsized,
        ) from error
    if foreign := ", ".join(sorted(graph.runtime_ops)):
        shapes = cache(lambda: _traced(original).shapes)
        # Its answers still come from the user's graph.
        original.graph = graph = in_standard_operators(graph, lambda name: len(shapes()[name]))
    spelt = (f"{foreign} written in standard operators",) * bool(foreign)
    attempts = [_relabelled, _vectorised]
    if None in target.shape[1:]:
        attempts = [_relabelled]
    elif baked_reshapes(graph, original.batch) or any(map(_needs_fixed_shapes, graph.nodes)):
        attempts.reverse()
    unproved: Rewrite | None = None
    failures = {}
    for attempt in attempts:
        try:
            result = _proved(attempt(original, target, progress), original, target, progress)
            result = replace(result, changes=spelt + result.changes)
        except (Mismatch, CannotBatch, CannotRun) as failure:
            failures[attempt] = failure
            continue
        if result.proof.proved or attempt is _vectorised:
            return result
        unproved = result
    # Where the outputs show nothing, an unchanged graph is trusted only if nothing looks baked in.
    if unproved and attempts[0] is _relabelled:
        return unproved
    if _vectorised not in failures:
        raise DsgenError(
            f"the batch is fixed inside the graph ({failures[_relabelled]}), "
            "and it can be made dynamic for one input size only",
            _GIVE_SIZE,
            option="width",
        )
    if isinstance(cause := failures[_vectorised], CannotBatch):
        raise cause
    raise DsgenError(f"the rewritten model failed its proof: {cause}", EXPORT_DYNAMIC)


def _needs_fixed_shapes(node: Node) -> bool:
    """onnxruntime runs these at any batch, but TensorRT does not."""
    squeezes_all = node.op == "Squeeze" and "axes" not in node.attrs and not node.input(1)
    return squeezes_all or node.op in ("SplitToSequence", "NonZero")


def _running_original(graph: Graph, target: Target) -> Original:
    failures = []
    for sizes in _sizes_to_try(graph, target):
        try:
            return Original(graph, sizes)
        except CannotRun as failure:
            failures.append(failure)
            if failure.lacks_operator:
                break
    raise failures[0]


def _sizes_to_try(graph: Graph, target: Target) -> Iterator[Mapping[str, Dims]]:
    """Each input's shape without the batch. Dynamic dimensions take common values in turn."""
    if len(target.shape) != 4:  # a tensor that is no picture, and has a fixed size
        yield {target.image.name: filled(target.shape[1:])}
        return
    _, channels, height, width = as_nchw(target.shape, target.layout)
    for count in [channels] if channels else (3, 1):
        for side in [0] if height and width else _TRIAL_SIDES:
            nchw = (1, count, height or side, width or side)
            sizes = {target.image.name: filled(in_layout(nchw, target.layout))[1:]}
            for tensor in graph.inputs:  # a further input, such as a mask, follows the image
                dims = (tensor.shape or ())[:0:-1]
                sized = [dim or like for dim, like in zip(dims, cycle(nchw[::-1]))]
                sizes.setdefault(tensor.name, filled(tuple(sized[::-1])))
            yield sizes


def _traced(original: Original) -> Trace:
    first = original.batches(original.images(original.spans[0]), original.batch)[0]
    return trace(with_free_batch(original.graph), first)


def _relabelled(original: Original, target: Target, progress: Progress) -> _Candidate:
    """For a graph that already batches: its declaration changes, and at most an output's order."""
    builder, axes = Builder(with_free_batch(original.graph)), original.batch_axes()
    outputs, runs = {}, {}
    for output in original.graph.outputs:
        found, axis = original.first_run[output.name], axes.get(output.name)
        if axis is None:
            raise Mismatch(f"output '{output.name}' has no axis for the batch")
        dims: Shape = found.shape
        if None in target.shape[1:]:  # the shape that was found holds for the trial size only
            stated = output.shape or ()
            dims = stated if len(stated) == found.ndim else (None,) * found.ndim
        others = [other for other in range(found.ndim) if other != axis]
        declared = TensorInfo(output.name, found.dtype.name, (None, *(dims[a] for a in others)))
        outputs[builder.transpose(output.name, [axis, *others])] = declared
        runs[output.name] = prod(found.shape[:axis])
    fixed = target.shape[0]
    changes = [f"batch {fixed} declared dynamic (nothing inside held it)"] if fixed else []
    changes += [f"the batch of '{name}' moved to axis 0" for name, axis in axes.items() if axis]
    batches = BATCHES
    if original.batch >= len(BATCHES[0]):  # a tracer may have left a cut such as `x[:8]`
        batches += (tuple(row % IMAGES for row in range(original.batch + 1)),)
    return _Candidate(builder.finish(outputs), tuple(changes), runs, batches)


def _vectorised(original: Original, target: Target, progress: Progress) -> _Candidate:
    progress("making the batch dynamic")
    graph, runs = vectorise(_traced(original), original.batch)
    types = {name: value.dtype.name for name, value in original.first_run.items()}
    outputs = tuple(replace(output, dtype=types[output.name]) for output in graph.outputs)
    changes = [f"batch {original.batch} made dynamic inside the graph"]
    if graph.opset != original.graph.opset:
        changes.append(f"opset {original.graph.opset} raised to {graph.opset}")
    return _Candidate(replace(graph, outputs=outputs), tuple(changes), runs)


def _proved(
    candidate: _Candidate, original: Original, target: Target, progress: Progress
) -> Rewrite:
    graph, changes = candidate.graph, candidate.changes
    if not target.release.has_tensorrt_8 and "BatchNormalization" in graph.ops:
        plain = without_flat_batch_norm(graph, _traced(original).shapes)
        if plain.nodes != graph.pruned().nodes:
            graph = plain
            changes += ("2-D BatchNormalization written as Mul and Add for TensorRT 7",)
    if target.converts_input:  # else it is a part, and the whole is lowered
        graph, lowering = lowered(graph, target.release.oldest_tensorrt)
        changes += lowering
    progress("proving the rewrite")
    place = [tensor.name for tensor in graph.inputs].index(target.image.name)
    graph = _fed_by_nvinfer(graph, target)
    session = Session(graph)

    def run(inputs: Tensors) -> Tensors:
        if not target.converts_input:
            return session.run(inputs)
        others = dict(inputs)
        image = others.pop(target.image.name)
        planes = image.transpose(0, 3, 1, 2) if target.layout == "NHWC" else image
        pixels = np.ascontiguousarray(planes, np.float32)
        return session.run({**others, graph.inputs[place].name: pixels})

    return Rewrite(graph, changes, prove(original, run, candidate.runs, candidate.batches))


def _fed_by_nvinfer(graph: Graph, target: Target) -> Graph:
    image = replace(target.image, shape=(None, *target.shape[1:]))
    return as_nvinfer_feeds_it(graph, image, target.layout) if target.converts_input else graph


def _around_unrunnable(graph: Graph, target: Target, complaint: str, progress: Progress) -> Rewrite:
    """Rewrite and prove what comes before the operator; the rest is taken on trust."""
    runnable, tail = split_at_unrunnable(graph, complaint, target.shape[0])
    reason = f"onnxruntime cannot run {tail[0]}"
    head = with_free_batch(runnable)
    changes = tuple(f"batch {fixed} declared dynamic" for fixed in target.shape[:1] if fixed)
    if head.outputs:
        # The input keeps its form until the parts are joined, since the tail may read it too.
        before = _rewritten(runnable, replace(target, converts_input=False), progress)
        head, changes = before.graph, before.changes
        reason += "; the part before it was proved" if before.proof.proved else ""
    whole, lowering = lowered(joined(graph, head, tail), target.release.oldest_tensorrt)
    return Rewrite(_fed_by_nvinfer(whole, target), changes + lowering, Proof(False, reason))
