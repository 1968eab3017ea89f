"""The model in the form that nvinfer feeds, with a fixed size."""

from dataclasses import dataclass, replace

from dsgen.decision import Decision
from dsgen.deepstream.releases import Release
from dsgen.errors import DsgenError
from dsgen.families.clues import Evidence
from dsgen.families.match import Measurement
from dsgen.families.nms_cut import without_nms
from dsgen.families.second_inputs import with_one_input
from dsgen.graph.verdict import Proof
from dsgen.model.graph import Graph
from dsgen.model.info import ModelInfo
from dsgen.model.layout import as_nchw, choose_layout, find_layout, in_layout
from dsgen.model.onnx.read import check_input_size
from dsgen.model.size import choose_size, with_flags
from dsgen.model.tensors import Shape, TensorInfo
from dsgen.options import Layout, ModelOptions
from dsgen.plan.engine_fit import check_engine
from dsgen.progress import Progress
from dsgen.shapes import fits
from dsgen.sidecars.contents import SideFiles
from dsgen.sidecars.side_files import suggest_size

_Input = tuple[Decision[Layout], Decision[tuple[int, int]], TensorInfo]
"""With the input as the file has it, but of a fixed size."""
_OF_PICTURES = ("layout", "color", "scale", "mean", "std", "resize")


@dataclass(frozen=True)
class BatchedModel:
    info: ModelInfo
    layout: Decision[Layout]
    size: Decision[tuple[int, int]]
    evidence: Evidence
    changes: tuple[str, ...] = ()
    proof: Proof | None = None
    tensor_dims: tuple[int, ...] | None = None

    def with_graph(self, graph: Graph, *changes: str) -> "BatchedModel":
        evidence = replace(self.evidence, graph=graph)
        return replace(self, evidence=evidence, changes=(*self.changes, *changes))


def batched(
    info: ModelInfo,
    side: SideFiles,
    options: ModelOptions,
    release: Release,
    progress: Progress,
    measured: Measurement | None = None,
) -> BatchedModel:
    """An engine cannot be rewritten, so it is only checked."""
    if info.engine:
        check_engine(info, release)
    if options.tensor:
        layout, size, image = _tensor(info, options)
    else:
        layout, size, image = _image(info, side, options, measured)
    check_input_size(image)
    dims = tuple(filter(None, (image.shape or ())[1:]))
    shape = (1, *size.value) if options.tensor else as_nchw((None, *dims), layout.value)[1:]
    if options.tensor:  # families see it as a gray picture that needs no preparing
        options = replace(options, scale=1.0, resize="stretch")
    outputs = _without_batch(info.outputs)
    fed = replace(image, shape=shape)
    evidence = Evidence(
        fed, outputs, info.metadata, None, side, options, release, measured=measured
    )
    model = BatchedModel(info, layout, size, evidence, tensor_dims=dims if options.tensor else None)
    if info.graph is None:
        has_prefix = info.engine and info.engine.prefix_length
        cut = ("cut off the Ultralytics prefix, which nvinfer cannot read",) if has_prefix else ()
        evidence = replace(evidence, other_inputs=_without_batch(info.inputs[1:]))
        return replace(model, evidence=evidence, changes=cut)
    # Late, since an engine needs neither numpy nor onnxruntime.
    from dsgen.graph.rewrite import Target, rewrite_graph

    graph, changes = info.graph, list[str]()
    if not options.tensor:
        graph, changes = with_one_input(graph, size.value, measured.inputs if measured else {})
        graph, cut_off = without_nms(graph, image, layout.value)
        changes += cut_off
    result = rewrite_graph(graph, Target(image, layout.value, release), progress)
    outputs = _without_batch(result.graph.outputs)
    evidence = replace(evidence, outputs=outputs, metadata=graph.metadata, graph=result.graph)
    return replace(
        model, evidence=evidence, changes=(*changes, *result.changes), proof=result.proof
    )


def _image(
    info: ModelInfo, side: SideFiles, options: ModelOptions, measured: Measurement | None
) -> _Input:
    shape, suggested = info.image_shape, suggest_size(info.metadata, side)
    if measured and not options.layout:
        layout = find_layout(info) or Decision(measured.layout, "measured")
    else:
        layout = choose_layout(info, options.layout)
    if measured:
        suggested = Decision(measured.size, "measured", measured.reason)
    assert info.image and shape
    nchw = as_nchw(shape, layout.value)
    mix = measured.training.mix if measured and info.graph else ()
    channels = len(mix) or _channels(info.image, nchw, options)
    size = choose_size(nchw, options, suggested)
    if info.engine and not fits(nchw[2:], size.value):
        raise DsgenError(
            f"the engine's size is fixed at {nchw[3]}x{nchw[2]}",
            "leave out --width and --height, or give the ONNX file",
            option="width",
        )
    shape = in_layout((shape[0], channels, *size.value), layout.value)
    return layout, size, replace(info.image, shape=shape)


def _tensor(info: ModelInfo, options: ModelOptions) -> _Input:
    """The input keeps its axes."""
    if info.image is None or len(info.inputs) > 1 or len(shape := info.image_shape or ()) < 2:
        listed = ", ".join(map(str, info.inputs)) or "none"
        cause = f"nvdspreprocess fills one input, with the batch first, and the model has {listed}"
        raise DsgenError(cause, "export it with one such input")
    if unused := [name for name in _OF_PICTURES if name in options.given()]:
        cause = f"--{unused[0]} describes a picture, and with --tensor your library makes the input"
        raise DsgenError(cause, f"leave out --{unused[0]}", option=unused[0])
    if len(shape) > 3:
        shape = (*shape[:-2], *with_flags((None, None, *shape[-2:]), options)[2:])
    image = replace(info.image, shape=shape)
    if not all(shape[1:]):
        way_out = "export it with a fixed size; --height and --width set only the last two axes"
        raise DsgenError(f"input {image} has a dynamic size", way_out, option="width")
    height, width = (1, *filter(None, shape[1:]))[-2:]
    size = Decision((height, width), "graph" if shape == info.image_shape else "flag")
    return Decision("NCHW", "flag"), size, image


def _channels(image: TensorInfo, nchw: Shape, options: ModelOptions) -> int:
    channels = nchw[1] or (1 if options.color == "gray" else 3)
    if channels not in (1, 3):
        raise DsgenError(
            f"input {image} has {channels} channels, and nvinfer feeds only 3 or 1",
            "if it is not a picture, but a tensor that nvdspreprocess makes, use --tensor; "
            "if the channels are on another axis, say so with --layout",
            option="layout",
        )
    return channels


def _without_batch(tensors: tuple[TensorInfo, ...]) -> tuple[TensorInfo, ...]:
    return tuple(replace(tensor, shape=tensor.shape and tensor.shape[1:]) for tensor in tensors)
