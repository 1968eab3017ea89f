"""DS909: nvinferserver's config, against its own rules and its files."""

from collections.abc import Iterator

from dsgen.deepstream.plugins.config import Plugin
from dsgen.deepstream.plugins.inferserver import POSTPROCESS, PREPROCESS
from dsgen.findings import Finding
from dsgen.validation.rules.plugins.keys import plugin_file
from dsgen.validation.rules.plugins.triton_repository import check_repository
from dsgen.validation.wiring import Wiring


def triton(wiring: Wiring) -> Iterator[Finding]:
    for plugin in wiring.of("inferserver"):
        yield from _own_fields(plugin)
        for path, key in (POSTPROCESS, "labelfile_path"), ("infer_config.custom_lib", "path"):
            section = plugin.section(path)
            yield from plugin_file(wiring, plugin, section.value(key), section.at(key))
        paths = (f"infer_config.backend.{name}" for name in ("triton", "trt_is"))
        backend = next((path for path in paths if path in plugin.sections), None)
        if backend is None or not plugin.section(backend).value("model_name"):
            message = "no model is named in `backend { triton { model_name: ... } }`"
            yield plugin.section("infer_config").at("model_name").error("DS909", message, "name it")
        else:
            yield from check_repository(wiring, plugin, backend)


def _own_fields(plugin: Plugin) -> Iterator[Finding]:
    infer = plugin.section("infer_config")
    if len(infer.value("gpu_ids", ())) > 1:
        yield infer.at("gpu_ids").error("DS909", "nvinferserver takes only one GPU", "name one")
    normalize = plugin.section(f"{PREPROCESS}.normalize")
    offsets = normalize.value("channel_offsets", ())
    if any(offsets) and all(0 <= offset <= 1 for offset in offsets):
        message = "these look like means from 0 to 1, but are taken off pixels from 0 to 255"
        yield normalize.at("channel_offsets").warning("DS711", message, "multiply them by 255")
    has_library = plugin.section("infer_config.custom_lib").value("path")
    for section in () if has_library else plugin.sections.values():
        for key, (name, at) in section.settings.items():
            if name and key.startswith(("custom_parse", "custom_process")):
                message = f"`{key}` names a function, and no library is loaded"
                yield at.error("DS602", message, 'add `custom_lib { path: "..." }`')
    detection = plugin.sections.get(f"{POSTPROCESS}.detection")
    if detection and not detection.value("num_detected_classes"):
        message = "`num_detected_classes` is 0 or absent, so every box is dropped"
        yield detection.at("num_detected_classes").error("DS606", message, "give the count")
