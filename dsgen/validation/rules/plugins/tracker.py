"""DS906: the tracker's library, and the models in its config."""

import re
from collections.abc import Iterator

from dsgen.deepstream.app.config import Section
from dsgen.deepstream.plugins.config import Plugin
from dsgen.deepstream.syntax.settings import Setting
from dsgen.errors import DsgenError
from dsgen.findings import Finding
from dsgen.model.info import ModelInfo
from dsgen.shapes import fits, size_text
from dsgen.validation.rules.app.keys import out_of_release
from dsgen.validation.rules.plugins.keys import plugin_file
from dsgen.validation.wiring import Wiring

_LIBRARY = "libnvds_nvmultiobjecttracker.so"
_OLD_LIBRARY = re.compile(r"libnvds_(?:mot_klt|mot_iou|nvdcf)\.so")
_ENGINE, _MODELS = "modelEngineFile", ("onnxFile", "tltEncodedModel", "uffFile")


def libraries(wiring: Wiring) -> Iterator[Finding]:
    for element in wiring.topology.of("nvtracker"):
        if setting := element.known("ll-lib-file"):
            yield from _old_library(wiring, setting)
        elif "ll-lib-file" not in element.properties and not element.is_open:
            message = "the tracker has no `ll-lib-file`, so it does not start"
            help = f"name DeepStream's lib/{_LIBRARY}"
            yield element.place("ll-lib-file").error("DS906", message, help)
    for plugin in wiring.of("element"):
        section = plugin.section("tracker")
        if setting := section.settings.get("ll-lib-file"):
            yield from _old_library(wiring, setting)
        for key in ("ll-lib-file", "ll-config-file"):
            paths = section.value(key, "")
            first = paths[0] if paths and isinstance(paths, tuple) else paths
            yield from plugin_file(wiring, plugin, first, section.at(key), "warning")
        for entry in section.group.entries:
            yield from out_of_release(section, entry, wiring.release)


def models(wiring: Wiring) -> Iterator[Finding]:
    for plugin in wiring.of("tracker"):
        if "NvDCF" in plugin.sections and wiring.release.has_unified_tracker:
            message = "this is the format of DeepStream 5, so the tracker runs with its defaults"
            help = "start from a config_tracker_*.yml among the release's samples"
            yield plugin.section("NvDCF").group.at.warning("DS906", message, help)
        for name, switch in ("ReID", "reidType"), ("PoseEstimator", "poseEstimatorType"):
            if (section := plugin.section(name)).value(switch):
                yield from _model(wiring, plugin, section, switch)


def _old_library(wiring: Wiring, setting: Setting) -> Iterator[Finding]:
    at, old = setting.at, _OLD_LIBRARY.search(str(setting.value))
    if old and wiring.release.has_unified_tracker:
        start = at.start + at.text.find(old[0])
        name = at._replace(start=start, end=start + len(old[0]))
        edit = name.replaced(_LIBRARY) if old[0] in at.text else None
        message = f"DeepStream {wiring.release} no longer has {old[0]}"
        help = f"use {_LIBRARY}, with a config_tracker_*.yml"
        yield at.fault(not wiring.context.release_is_guess, "DS906", message, help, edit)


def _model(wiring: Wiring, plugin: Plugin, section: Section, switch: str) -> Iterator[Finding]:
    disk = wiring.context.disk
    named = {
        key: plugin.locate(text) for key in (*_MODELS, _ENGINE) if (text := section.value(key))
    }
    if not named:
        message = f"`{switch}` turns on a model, and none is named"
        yield section.at(switch).error("DS906", message, f"set `onnxFile`, or `{switch}: 0`")
    elif all(disk.presence(path) == "missing" for path in named.values()):
        key = next(iter(named))
        yield from plugin_file(wiring, plugin, section.value(key), section.at(key))
    elif (onnx := named.get("onnxFile")) and disk.presence(onnx) == "present":
        yield from _against_reid(section, disk.onnx(onnx)) if switch == "reidType" else ()


def _against_reid(section: Section, model: ModelInfo | DsgenError) -> Iterator[Finding]:
    if isinstance(model, DsgenError):
        message = f"the model cannot be read: {model.cause}"
        yield section.at("onnxFile").error("DS304", message, model.help)
        return
    if (entry := section.group.get("inferDims")) and model.inputs and model.inputs[0].shape:
        dims = tuple(map(int, re.findall("[0-9]{1,9}", entry.at_value.text)))
        if not fits(shape := model.inputs[0].shape[1:], dims):
            message = f"`inferDims` is {size_text(dims)} but the model takes {size_text(shape)}"
            yield entry.at_value.error("DS906", message, "give the model's shape without the batch")
    sizes = [tensor.shape[1] for tensor in model.outputs if tensor.shape and tensor.shape[1:]]
    given = section.value("reidFeatureSize")
    if given and len(sizes) == 1 and sizes[0] not in (None, 1, given):
        message = f"`reidFeatureSize` is {given} but the model gives {sizes[0]} numbers"
        yield section.at("reidFeatureSize").error("DS906", message, f"set it to {sizes[0]}")
