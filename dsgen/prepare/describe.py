"""What a model is, and what stands in DeepStream's way. Nothing is run."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from dsgen.deepstream.releases import NEWEST_KNOWN, Release
from dsgen.errors import DsgenError
from dsgen.families.clues import Clues, Evidence
from dsgen.families.match import Fit
from dsgen.families.recognition import Identity, candidates, identify, with_likely_sizes
from dsgen.graph.dependence import baked_reshapes, shaped_by_data
from dsgen.model.info import BatchRange, EngineFacts, ModelInfo
from dsgen.model.layout import as_nchw, find_layout
from dsgen.model.tensors import Shape, TensorInfo
from dsgen.options import Layout, ModelOptions, Task
from dsgen.progress import silent
from dsgen.sidecars.side_files import read_side_files

if TYPE_CHECKING:
    from dsgen.plan.spec import Preprocessing


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """None stands for what is dynamic or unknown."""

    path: Path
    kind: Literal["onnx", "engine"]
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    layout: Layout | None
    batch: BatchRange | None
    width: int | None
    height: int | None
    task: Task | None
    family: str | None
    classes: int | None
    obstacles: tuple[str, ...]
    opset: int | None
    metadata: Mapping[str, str]
    engine: EngineFacts | None
    releases: tuple[str, ...]
    """For an engine, the DeepStream releases that come with its TensorRT."""


def describe(info: ModelInfo, options: ModelOptions) -> Inspection:
    releases: tuple[str, ...] = ()
    obstacles: list[str] = []
    if info.engine:
        from dsgen.plan.engine_fit import engine_obstacles, releases_for

        releases, obstacles = tuple(map(str, releases_for(info))), engine_obstacles(info)
    found = find_layout(info)
    order = options.layout or (found.value if found else None)
    shape = info.image_shape
    nchw = as_nchw(shape, order) if order and shape and len(shape) == 4 else None
    identity = _identity(info, nchw, options)
    return Inspection(
        path=info.path,
        kind=info.kind,
        inputs=info.inputs,
        outputs=info.outputs,
        layout=order,
        batch=info.batch,
        width=nchw[3] if nchw else None,
        height=nchw[2] if nchw else None,
        task=identity.task,
        family=identity.family,
        classes=identity.classes,
        obstacles=(*obstacles, *_obstacles(info, order, nchw, identity)),
        opset=info.graph.opset if info.graph else None,
        metadata=info.metadata,
        engine=info.engine,
        releases=releases,
    )


def _batch_axis(output: TensorInfo, batch: int | None) -> int | None:
    """Where an output most likely holds the batch, going by its declaration."""
    shape = output.shape or ()
    if shape[:1] in ((None,), (batch or 1,)):
        return 0
    return 1 if len(shape) == 3 and shape[1] == batch else None


def _identity(info: ModelInfo, nchw: Shape | None, options: ModelOptions) -> Identity:
    if info.image is None or nchw is None:
        return Identity()
    return identify(_evidence(info, nchw, options))


def known_preprocessing(
    info: ModelInfo, shape: Shape, release: Release, is_thorough: bool
) -> "Preprocessing | None":
    """What `generate` takes for an input of this shape. Unless thorough, nothing is run."""
    from dsgen.prepare.measurements import measurement_of
    from dsgen.prepare.preprocessing import choose_preprocessing
    from dsgen.prepare.recognise import understand
    from dsgen.prepare.rewrite import batched

    with suppress(DsgenError):
        if len(shape) == 3 and (layout := find_layout(info)):
            nchw, measured = as_nchw((None, *shape), layout.value), measurement_of(info, {})
            options = ModelOptions(height=nchw[2], width=nchw[3])
            evidence = replace(_evidence(info, nchw, options), measured=measured)
            if is_thorough:
                model = batched(info, evidence.side_files, options, release, silent, measured)
                match, chosen = understand(Clues(model.evidence, may_run=True))
                return (
                    chosen
                    if match.support.fit > Fit.GUESS or not chosen.normalisation.is_guess
                    else None
                )
            if nchw[1] in (1, 3) and (completed := with_likely_sizes(evidence)):
                clues = Clues(completed, may_run=False)
                return choose_preprocessing(clues, candidates(clues)[0])
    return None


def _evidence(info: ModelInfo, nchw: Shape, options: ModelOptions) -> Evidence:
    assert info.image
    outputs = []
    for output in info.outputs:
        axis, shape = _batch_axis(output, (info.image.shape or (None,))[0]), output.shape or ()
        one = output.shape if axis is None else shape[:axis] + shape[axis + 1 :]
        outputs.append(replace(output, shape=one))
    image, side = replace(info.image, shape=nchw[1:]), read_side_files(info.path, options)
    return Evidence(image, tuple(outputs), info.metadata, info.graph, side, options, NEWEST_KNOWN)


def _obstacles(
    info: ModelInfo, layout: Layout | None, nchw: Shape | None, identity: Identity
) -> Iterator[str]:
    image = info.image
    if image is None or image.shape is None:
        return
    if len(image.shape) != 4:
        yield f"input {image} is not an image of rank 4"
    elif layout is None:
        yield "the input could be NCHW or NHWC; say which with --layout"
    if nchw and nchw[1] not in (1, 3, None):
        yield f"the input has {nchw[1]} channels, and nvinfer feeds only 3 or 1"
    if nchw and None in nchw[2:]:
        yield "the input size is dynamic; choose one with --width and --height"
    for other in info.inputs:
        if other is not image:
            yield f"'{other.name}' is a second input, and nvinfer feeds only the image"
    if info.engine and info.engine.prefix_length:
        yield "nvinfer cannot read past the Ultralytics prefix; `dsgen FILE` cuts it off"
    if layout == "NHWC":
        yield "the input is NHWC, and nvinfer feeds NCHW unless it is told otherwise"
    if info.graph:
        yield from _graph_obstacles(info)
    if identity.ambiguity:
        yield f"the outputs have more than one reading: {identity.ambiguity}"


def _graph_obstacles(info: ModelInfo) -> Iterator[str]:
    assert info.graph and info.image
    batch = (info.image.shape or (None,))[0]
    if info.image.dtype != "float32":
        yield f"the input is {info.image.dtype}, and nvinfer feeds float32"
    baked = baked_reshapes(info.graph, batch or 1)
    inside = f"{len(baked)} Reshape node{'s' * (len(baked) > 1)}"
    if batch:
        yield f"the batch is fixed at {batch}" + (f", and baked into {inside}" if baked else "")
    elif baked:
        yield f"the batch looks dynamic in name only: it is baked into {inside}"
    if node := shaped_by_data(info.graph):
        yield f"{node} makes a shape depend on the image, as an NMS does"
        return
    for output in info.outputs:
        if output.shape is not None and _batch_axis(output, batch) != 0:
            yield f"output {output} does not have the batch on axis 0"
