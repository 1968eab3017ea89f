"""DS909: nvinferserver's config, against the model in Triton's repository."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dsgen.deepstream.app.config import Section
from dsgen.deepstream.plugins.config import Plugin
from dsgen.deepstream.plugins.inferserver import PREPROCESS, as_nvinfer
from dsgen.deepstream.syntax.document import Document, Place, quoted
from dsgen.deepstream.syntax.prototext import unquoted
from dsgen.errors import DsgenError, near_match
from dsgen.findings import Finding
from dsgen.model.info import ModelInfo
from dsgen.model.tensors import shape_text
from dsgen.shapes import size_text
from dsgen.validation.rules.infer.files import needed_file
from dsgen.validation.rules.plugins.keys import plugin_file
from dsgen.validation.wiring import Wiring

_NAMED_TENSORS = (
    ("input", PREPROCESS, "tensor_name"),
    ("input", "infer_config.backend.inputs", "name"),
    ("output", "infer_config.backend.outputs", "name"),
)
_CHANNELS = (1, 3, 4)
_LINEAR, _NHWC = "TENSOR_ORDER_LINEAR", "TENSOR_ORDER_NHWC"


def check_repository(wiring: Wiring, plugin: Plugin, backend: str) -> Iterator[Finding]:
    disk, own = wiring.context.disk, plugin.section(backend)
    repository, name = plugin.section(f"{backend}.model_repo"), own.value("model_name")
    texts = repository.value("root", ())
    if not texts or any("://" in text for text in texts):  # a server or a bucket has the model
        return
    roots = [plugin.locate(text) for text in texts]
    if not all(disk.presence(root) == "present" for root in roots):
        for text in texts:
            yield from plugin_file(wiring, plugin, text, repository.at("root"))
    elif folder := next((r / name for r in roots if disk.presence(r / name) == "present"), None):
        model = disk.prototext(folder / "config.pbtxt")
        versions = [version for version in _folders(folder) if version.isdecimal()]
        faults = list(_wanted_version(own, versions))
        if model and not model.findings:
            faults += _against_model(wiring, plugin, model)
            faults += _axis_order(plugin, model)
            faults += _own_dims(plugin, model)
            faults += _against_files(wiring, model, folder, versions)
        yield from (f if plugin.is_used else replace(f, severity="warning") for f in faults)
    else:
        near = near_match(name[:100], (other for root in roots for other in _folders(root)))
        help = f"did you mean {quoted(near)}?" if near else "put the model's folder there"
        message = f"the model repository has no folder {quoted(name)}"
        yield own.at("model_name").fault(plugin.is_used, "DS909", message, help)


def _against_model(wiring: Wiring, plugin: Plugin, model: Document) -> Iterator[Finding]:
    gie = wiring.gies.get(plugin.element) if plugin.element else None
    config = gie.config if gie else as_nvinfer(plugin)
    entry = model.groups[""].get("max_batch_size")
    most = int(entry.text[:9]) if entry and entry.text and entry.text.isdecimal() else 0
    if 0 < most < config.batch_size and not (gie and "batch-size" in gie.unknown):
        message = f"the batch is {config.batch_size} but config.pbtxt allows at most {most}"
        yield config.at("batch-size").error("DS909", message, "make `max_batch_size` agree in both")
    for side, path, key in _NAMED_TENSORS:
        if known := [unquoted(at.text) for at in _values(model, side, "name")]:
            lack = f"the model's config.pbtxt has no {side}"
            yield from _unknown_names(_values(plugin.document, path, key), known, lack)


def _wanted_version(own: Section, versions: list[str]) -> Iterator[Finding]:
    """A fresh clone has no version at all, which says nothing of the config."""
    wanted = own.value("version", -1)
    if versions and wanted > 0 and str(wanted) not in versions:
        message = f"the model has no version {wanted}"
        yield own.at("version").error("DS909", message, "give -1 for the newest")


def _axis_order(plugin: Plugin, model: Document) -> Iterator[Finding]:
    own, dims = plugin.section(PREPROCESS), _dims_of_the_input(model)
    channels = {_LINEAR: dims[-3], _NHWC: dims[-1]} if len(dims) >= 3 else {}
    fitting = [order for order, count in channels.items() if count in _CHANNELS]
    if fitting and own.value("tensor_order") in channels.keys() - fitting:
        message = f"`tensor_order` does not fit the input's {size_text(dims)} in config.pbtxt"
        help = f"set it to {fitting[0]}"
        yield own.at("tensor_order").error("DS909", message, help)


def _own_dims(plugin: Plugin, model: Document) -> Iterator[Finding]:
    own, dims = plugin.section("infer_config.backend.inputs"), _dims_of_the_input(model)
    given = own.value("dims", ())
    differ = any(a != b and min(a, b) > 0 for a, b in zip(given, dims, strict=False))
    if len(given) == len(dims) and differ:
        message = f"`dims` is {size_text(given)} but config.pbtxt has {size_text(dims)}"
        yield own.at("dims").error("DS909", message, "give the model's shape, or remove `dims`")


def _against_files(
    wiring: Wiring, model: Document, folder: Path, versions: list[str]
) -> Iterator[Finding]:
    for at in _values(model, "", "name"):
        if unquoted(at.text) not in ("", folder.name):
            message = "Triton refuses a model whose `name` is not that of its folder"
            yield at.error("DS909", message, f"write {quoted(folder.name)}")
    backends = _values(model, "", "platform") + _values(model, "", "backend")
    is_onnx = any("onnxruntime" in at.text for at in backends)
    if not versions or "version_policy" in model.groups or not is_onnx:
        return
    named = _values(model, "", "default_model_filename")
    name = unquoted(named[0].text) if named else "model.onnx"
    path = folder / max(versions, key=int) / name
    if wiring.context.disk.presence(path) == "missing":
        at = (named[0] if named else model.source.top).about("default_model_filename")
        help = "put the model there, or give its file's name in `default_model_filename`"
        yield from needed_file(at, path, wiring.context.disk, "warning", help)
    elif not isinstance(onnx := wiring.context.disk.onnx(path), DsgenError):
        yield from _against_onnx(model, onnx)


def _against_onnx(model: Document, onnx: ModelInfo) -> Iterator[Finding]:
    for side, tensors in ("input", onnx.inputs), ("output", onnx.outputs):
        names = [tensor.name for tensor in tensors]
        yield from _unknown_names(
            _values(model, side, "name"), names, f"the ONNX file has no {side}"
        )
    dims, shape = _dims_of_the_input(model), onnx.inputs[0].shape if onnx.inputs[:1] else None
    pairs = zip(dims[::-1], (shape or ())[::-1], strict=False)
    if shape and len(onnx.inputs) == 1 and any(a > 0 and b not in (None, a) for a, b in pairs):
        message = f"`dims` is {size_text(dims)} but the ONNX file takes {shape_text(shape)}"
        help = "give its shape, without the batch if `max_batch_size` is above 0"
        yield _values(model, "input", "dims")[0].error("DS909", message, help)


def _dims_of_the_input(model: Document) -> tuple[int, ...]:
    """Empty where there are several inputs, or where Triton reshapes the one."""
    texts = [at.text for at in _values(model, "input", "dims")]
    is_plain = len(_values(model, "input", "name")) == 1 and "input.reshape" not in model.groups
    are_numbers = all(re.fullmatch("-?[0-9]{1,9}", text) for text in texts)
    return tuple(map(int, texts)) if is_plain and are_numbers else ()


def _values(model: Document, message: str, key: str) -> list[Place]:
    entries = model.groups[message].entries if message in model.groups else ()
    return [entry.at_value for entry in entries if entry.key == key and entry.text]


def _unknown_names(given: list[Place], known: list[str], lack: str) -> Iterator[Finding]:
    for at in given:
        if unquoted(at.text) not in known:
            message = f"{lack} {quoted(unquoted(at.text))}"
            yield at.error("DS909", message, f"it has {quoted(', '.join(known))}")


def _folders(root: Path) -> list[str]:
    return next((folders for _, folders, _ in os.walk(root)), [])
