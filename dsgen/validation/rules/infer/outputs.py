"""DS41x: outputs that nvinfer cannot hold, whatever parses them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from dsgen.deepstream.infer.keys import OUTPUT_TYPES
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.document import quoted
from dsgen.findings import Finding, Severity
from dsgen.validation.rules.infer.inputs import batch_fault, geometry_fault
from dsgen.validation.subject import Subject

if TYPE_CHECKING:
    from dsgen.model.tensors import TensorInfo

_FORMATS = "output-io-formats"


def output_layout(subject: Subject) -> Iterator[Finding]:
    if fault := _shape_fault(subject):
        help = "give every output the batch as its first axis and a fixed size; "
        help += f"{subject.generate_command()} does so for the models that it knows"
        yield subject.at_model.error("DS410", fault, help)


def output_types(subject: Subject) -> Iterator[Finding]:
    for tensor in _outputs(subject):
        if severity := _type_severity(tensor.dtype, subject.release):
            message = f"output '{tensor.name}' is {tensor.dtype}, "
            message += "which nvinfer " + ("refuses" if severity == "error" else "may refuse")
            yield subject.at_model.finding(severity, "DS413", message, "cast it to float32")
            return


def output_names(subject: Subject) -> Iterator[Finding]:
    config = subject.config
    names = [tensor.name for tensor in subject.model.outputs] if subject.model else []
    given = {"output-blob-names": config["output-blob-names"], _FORMATS: _forced_types(subject)}
    for key, listed in given.items():
        if names and (absent := [name for name in listed if name not in names]):
            is_fatal = key == _FORMATS and not subject.loaded_engine
            message = f"the model has no output {quoted(absent[0])}"
            help = f"its outputs are {quoted(';'.join(names))}"
            # The builders of other formats take their outputs from this key.
            is_idle = key == "output-blob-names" and config.model_key in ("onnx-file", None)
            edit = subject.edit(key, None) if is_idle and not subject.has_own_builder else None
            yield config.at(key).fault(is_fatal, "DS411", message, help, edit)


def frame_outputs(subject: Subject) -> "tuple[TensorInfo, ...]":
    """The outputs as a parser gets them, without the batch; none where a fault has been told."""
    if _shape_fault(subject):
        return ()
    return tuple(replace(t, shape=t.shape and (t.shape[1:] or (1,))) for t in _outputs(subject))


def _outputs(subject: Subject) -> "tuple[TensorInfo, ...]":
    """With the shapes and types that the engine will have."""
    model, size = subject.model, subject.input_shape
    if model is None or model.graph is None:
        return model.outputs if model else ()
    tensors, batch = model.outputs, subject.fixed_batch or 1
    is_open = any(
        not t.shape or None in t.shape[1:] or t.shape[0] not in (None, batch) for t in tensors
    )
    can_run = not (subject.is_too_large_to_run or geometry_fault(subject))
    if size and can_run and (is_open or subject.sized_by_data):
        tensors = subject.disk.outputs(model.graph, size) or model.outputs
    forced = _forced_types(subject)
    # TensorRT narrows the 64-bit types; it keeps int64 from version 10.
    narrowed = {"float64": "float32"} | ({} if subject.release.has_int64 else {"int64": "int32"})
    return tuple(
        replace(t, dtype=forced.get(t.name) or narrowed.get(t.dtype or "", t.dtype))
        for t in tensors
    )


def _forced_types(subject: Subject) -> dict[str, str | None]:
    items = (item.rsplit(":", 2) for item in subject.config[_FORMATS])
    return {item[0]: OUTPUT_TYPES.get(item[1]) for item in items if len(item) == 3}


def _shape_fault(subject: Subject) -> str | None:
    for tensor, operator in subject.sized_by_data.items():
        if subject.fixed_batch or not tensor.shape or None in tensor.shape[1:]:
            return f"the size of output '{tensor.name}' depends on the picture, through {operator}"
    if batch_fault(subject) or geometry_fault(subject):
        return None
    for tensor in _outputs(subject):
        if tensor.shape == ():
            return f"output '{tensor.name}' is a scalar, for which nvinfer allocates nothing"
        if tensor.shape and len(tensor.shape) == 1 and not subject.release.holds_rank_1:
            return f"output {tensor} has only a batch axis, and so size 0 in {subject.release}"
        if tensor.shape and not _starts_with_batch(subject, tensor.shape[0]):
            return f"nvinfer takes the first axis of output {tensor} for the batch, which it is not"
    return None


def _starts_with_batch(subject: Subject, first: int | None) -> bool:
    if subject.model and subject.model.engine:
        batch = subject.model.batch
        return first is None or batch is None or batch.max in (None, first)
    # Where the graph could not be run, a declaration that differs may just be out of date.
    return first in (None, 1, subject.fixed_batch or 1)


def _type_severity(dtype: str | None, release: Release) -> Severity | None:
    if dtype in (None, "float32", "float16", "int32", "int8"):
        return None
    if dtype not in ("int64", "uint8", "bool") or not release.holds_int64:
        return "error"
    # Of 7.1, which is between 7.0 and 8.0 in this, only the element's source was read.
    return None if release.holds_bytes or dtype == "int64" else "warning"
