"""DS40x: the model's inputs against the config."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dsgen.deepstream.parsers import STOCK_LIBRARY
from dsgen.deepstream.vocabulary import ColorFormat
from dsgen.findings import Finding
from dsgen.shapes import fits, size_text
from dsgen.validation.subject import YOLO_BUILDER, Subject

if TYPE_CHECKING:
    from dsgen.model.graph import Graph
    from dsgen.model.info import ModelInfo


def image_input(subject: Subject) -> Iterator[Finding]:
    """One wrong axis upsets all later checks, so only the first fault is told."""
    return filter(None, [geometry_fault(subject)])


def geometry_fault(subject: Subject) -> Finding | None:
    model = subject.model
    if model is None or model.inputs[0].shape is None:
        return _channels(subject)
    fault = _rank(subject, model) or _layout(subject, model) or _size(subject, model)
    return fault or _channels(subject)


def picture_size(subject: Subject) -> tuple[int, int] | None:
    """The height and width that frames or objects are scaled to."""
    shape = subject.config.infer_dims or (None if geometry_fault(subject) else subject.input_shape)
    return (shape[1], shape[2]) if shape and len(shape) == 3 else None


def input_type(subject: Subject) -> Iterator[Finding]:
    model = subject.model
    if model is None or model.inputs[0].dtype in ("float32", None):
        return
    if subject.config["input-tensor-from-meta"]:
        return
    message = f"the input is {model.inputs[0].dtype}, and nvinfer writes float32 into it"
    help, is_sure = "build the engine from a model whose input is float32", True
    if not model.engine:
        if not subject.release.keeps_input_type and not subject.has_own_builder:
            return  # these releases force the input to float32 in their own build
        help = f"{subject.rewrite_command()} moves the cast into the graph"
        is_sure = subject.release.keeps_input_type and model.inputs[0].dtype != "float64"
    yield subject.at_model.fault(is_sure, "DS406", message, help)


def extra_inputs(subject: Subject) -> Iterator[Finding]:
    if subject.model is None or len(subject.model.inputs) < 2:
        return
    if subject.config["input-tensor-from-meta"]:  # each may come from a preprocessor
        return
    names = ", ".join(f"'{tensor.name}'" for tensor in subject.model.inputs[1:5])
    message = f"the model has further inputs ({names}), which nvinfer cannot fill"
    help = "make them constants in the graph, or export `NvDsInferInitializeInputLayers` "
    help += "from the library in `custom-lib-path`"
    library = subject.config.file("custom-lib-path")
    if library and subject.exports is None and library.name != STOCK_LIBRARY:
        yield subject.at_model.note("DS003", message + " unless the library does", help)
    elif "NvDsInferInitializeInputLayers" not in (subject.exports or ()):
        yield subject.at_model.error("DS408", message, help)
    elif subject.graph and not subject.has_own_builder:
        for tensor in subject.model.inputs[1:]:
            if None in (tensor.shape or ())[1:]:
                message = f"input {tensor} has a dynamic size, which no key can fix"
                yield subject.at_model.error("DS405", message, "export it with a fixed size")


def batch(subject: Subject) -> Iterator[Finding]:
    if fault := batch_fault(subject):
        config = subject.config
        help = f"run {subject.rewrite_command()}, and name the result in `onnx-file`"
        if subject.selects_by_data:
            help = "use `batch-size=1`, or export the model with a list of its own for each "
            help += "picture of a batch, or without NMS"
        at = config.at("batch-size") if config.batch_size > 1 else config.at("onnx-file")
        yield at.error("DS409", f"`batch-size` is {config.batch_size} but {fault}", help)
    elif reason := _why_untried(subject):
        message = f"{reason}, so a batch size that is baked into the graph may go unnoticed"
        yield subject.at_model.note("DS003", message, f"{subject.build_command()} tries it")


def batch_fault(subject: Subject) -> str | None:
    """nvinfer frees the declared batch, so only what is baked into the graph counts."""
    graph, config, size = _graph_to_batch(subject), subject.config, subject.input_shape
    if graph is None or size is None:
        return None
    declared = subject.fixed_batch
    if subject.has_own_builder and declared:
        is_enough = declared >= config.batch_size
        return None if is_enough else f"this builder keeps the model's fixed batch of {declared}"
    is_unsized = any(declared or None in (t.shape or (1, None))[1:] for t in subject.sized_by_data)
    if subject.is_too_large_to_run or is_unsized:  # DS410 tells of that
        return None
    for count in dict.fromkeys((config.batch_size, config.min_batch_size)):
        if fault := subject.disk.batch_fault(graph, size, count):
            partial = "" if count == config.batch_size else "partial batches must run too, and "
            cause = (
                "does not work at that size"
                if subject.selects_by_data
                else "has a batch size baked in"
            )
            return f"{partial}the graph {cause} ({fault})"
    if config.batch_size > config.min_batch_size and not subject.disk.can_run(graph, size):
        from dsgen.graph.dependence import constant_reshapes

        # A shape with no free dimension fits one batch size at most.
        for _, target in constant_reshapes(graph):
            if min(target) > 0:
                return f"the graph has a batch size baked in (a Reshape to {target})"
    return None


def _graph_to_batch(subject: Subject) -> "Graph | None":
    """The graph that a builder whose ways are known will make the engine from."""
    if subject.loaded_engine or geometry_fault(subject):
        return None
    return None if subject.has_own_builder and not _is_yolo_builder(subject) else subject.graph


def _why_untried(subject: Subject) -> str | None:
    graph, size = _graph_to_batch(subject), subject.input_shape
    if graph is None or size is None:
        return None
    declared = subject.fixed_batch
    if (subject.has_own_builder and declared) or subject.config.batch_size == (declared or 1) == 1:
        return None
    if subject.is_too_large_to_run:
        return "the input is too large to try on the CPU"
    if subject.sized_by_data:
        return "the outputs' sizes change with the picture"
    return None if subject.disk.can_run(graph, size) else "onnxruntime cannot run the model"


def implicit_batch(subject: Subject) -> Iterator[Finding]:
    config = subject.config
    if not config["force-implicit-batch-dim"] or config.model_key != "onnx-file":
        return
    if subject.has_own_builder or subject.loaded_engine:
        return
    # From 8.0 it drops the profile, which only a dynamic input cannot do without.
    shape = (subject.model.inputs[0].shape if subject.model else None) or (1,)
    needs_profile = None in shape or config.batch_size > (shape[0] or 1)
    is_refused = needs_profile or not subject.release.drops_implicit_batch
    is_fatal = subject.model is not None and subject.builds and is_refused
    message = "`force-implicit-batch-dim` is not for ONNX: it drops the profile and the precision"
    key = "force-implicit-batch-dim"
    yield config.at(key).fault(is_fatal, "DS412", message, "remove it", subject.edit(key, None))


def _is_yolo_builder(subject: Subject) -> bool:
    return subject.config.function("engine-create-func-name") == YOLO_BUILDER


def _rank(subject: Subject, model: "ModelInfo") -> Finding | None:
    first, config = model.inputs[0], subject.config
    is_exempt = config["input-tensor-from-meta"] and not config.infer_dims
    if len(first.shape or ()) == 4 or is_exempt:
        return None
    message = f"the first input, {first}, is not a batch of images, which has four axes"
    help = "export the model with the image first, as [batch, channels, height, width]"
    return subject.at_model.error("DS407", message, help)


def _layout(subject: Subject, model: "ModelInfo") -> Finding | None:
    from dsgen.model.layout import find_layout

    config, first = subject.config, model.inputs[0]
    layout = find_layout(model)
    if layout is None or first.shape is None or config["input-tensor-from-meta"]:
        return None
    says_nhwc = config["network-input-order"] == 1
    if layout.value == "NCHW":
        if not says_nhwc or (first.shape[1] == 1 and not config.infer_dims):
            return None
        message = f"`network-input-order` is 1 (NHWC) but the input is NCHW ({first})"
        return config.at("network-input-order").error("DS402", message, "remove the key")
    if says_nhwc and config.infer_dims:
        return None
    _, height, width, channels = first.shape
    dims = f"{channels or 'C'};{height or 'H'};{width or 'W'}"
    help = f"set `network-input-order=1` and `infer-dims={dims}`"
    if not subject.release.feeds_nhwc:
        help = f"DeepStream {subject.release} takes only NCHW"
    if model.graph:
        help += f"; {subject.rewrite_command()} makes the model NCHW"
    message = f"the input is NHWC ({first}), and nvinfer takes its height for the channels"
    if says_nhwc:
        message += " unless `infer-dims` is set too"
        at = config.at("network-input-order")
    else:
        at = config.at("network-input-order", "infer-dims", subject.at_model.key or "")
        at = at if at.key in ("input-dims", "uff-input-dims") else at.about("network-input-order")
    edit = None
    if subject.release.feeds_nhwc and height and width and channels:  # one key in each round
        edit = subject.edit(*(("infer-dims", dims) if says_nhwc else ("network-input-order", 1)))
    return at.error("DS402", message, help, edit)


def _size(subject: Subject, model: "ModelInfo") -> Finding | None:
    """An engine's size is judged by its profile."""
    config, first = subject.config, model.inputs[0]
    own, wanted = (first.shape or ())[1:], config.input_dims
    if model.engine or subject.loaded_engine or len(own) != 3:
        return None
    if wanted and not fits(own, wanted):
        message = f"`infer-dims` asks for {size_text(wanted)} but the input is {size_text(own)}"
        chw = (own[2], own[0], own[1]) if config["network-input-order"] else own
        right = ";".join(str(dim or letter) for dim, letter in zip(chw, "CHW", strict=True))
        help = f"set it to `{right}`: it is channels;height;width, and cannot resize a model"
        edit = subject.edit("infer-dims", right) if all(own) else None
        return config.at("infer-dims").error("DS404", message, help, edit)
    if None in own and subject.has_own_builder:
        does = "does not" if _is_yolo_builder(subject) else "need not"
        message = f"the input has a dynamic size ({first}), to which this builder {does} apply "
        help = "export the model with a fixed height and width, or remove "
        help += "`engine-create-func-name` and set `infer-dims`"
        at = config.at("engine-create-func-name", "onnx-file")
        return at.fault(_is_yolo_builder(subject), "DS405", message + "`infer-dims`", help)
    if not wanted and None in own:
        message = f"the input has a dynamic size ({first}), and `infer-dims` does not fix it"
        help = "add `infer-dims` with channels;height;width, such as `3;640;640`"
        return config.at("infer-dims").error("DS405", message, help)
    return None


def _channels(subject: Subject) -> Finding | None:
    config, shape = subject.config, subject.input_shape
    if config["input-tensor-from-meta"]:
        return None
    if config.infer_dims and max(config.infer_dims) >= 1 << 31:
        message = "`infer-dims` cannot be negative: nvinfer needs the size to scale frames to"
        return config.at("infer-dims").error("DS404", message, "give channels;height;width")
    channels = config.infer_dims[0] if config.infer_dims else shape[0] if shape else None
    needed = 1 if config.color_format == ColorFormat.GRAY else 3
    if channels is None or channels == needed:
        return None
    if channels in (1, 3):
        message = (
            f"`model-color-format` is {config.color_format.name} but the input has {channels} "
        )
        message += "channel" if channels == 1 else "channels"
        help = "set it to 2 (gray)" if channels == 1 else "set it to 0 (RGB) or 1 (BGR)"
        edit = subject.edit("model-color-format", 2) if channels == 1 else None
        return config.at("model-color-format").error("DS403", message, help, edit)
    message = f"the input has {channels} channels, and nvinfer can only fill 1 or 3"
    if config.infer_dims and config.infer_dims[2] in (1, 3):
        return config.at("infer-dims").error("DS403", message, "its order is channels;height;width")
    help = "export the model for RGB or gray, or feed it from nvdspreprocess"
    at = subject.at_model if subject.model else config.at("infer-dims")
    return at.error("DS403", message, help)
