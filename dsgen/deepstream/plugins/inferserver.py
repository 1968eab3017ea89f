"""nvinferserver's config: its fields against NVIDIA's messages, and in nvinfer's words."""

import re
from collections.abc import Iterator
from typing import Any

from dsgen.deepstream.app.config import Section
from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.plugins.config import Plugin
from dsgen.deepstream.plugins.keys import ENUMS, MESSAGES
from dsgen.deepstream.syntax.document import Document, Entry, quoted
from dsgen.deepstream.syntax.key import Value
from dsgen.deepstream.syntax.prototext import unquoted
from dsgen.deepstream.syntax.settings import Setting
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.errors import near_match
from dsgen.findings import Finding

PREPROCESS, POSTPROCESS = "infer_config.preprocess", "infer_config.postprocess"
_FORMS = {
    "t": ("text in quotes", r"[\"'].*"),
    "i": ("a whole number", r"-?(?:0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20})"),
    "f": ("a number", r"(?i)-?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?f?|inf|nan)"),
    "b": ("true or false", r"[Tt]rue|[Ff]alse|[tf01]"),
}
_LISTS = (
    "gpu_ids",
    "dims",
    "root",
    "channel_offsets",
    "operate_on_class_ids",
    "filter_out_class_ids",
)
_AS_NVINFER = {
    "gie-unique-id": ("infer_config", "unique_id"),
    "batch-size": ("infer_config", "max_batch_size"),
    "num-detected-classes": (f"{POSTPROCESS}.detection", "num_detected_classes"),
    "operate-on-gie-id": ("input_control", "operate_on_gie_id"),
    "operate-on-class-ids": ("input_control", "operate_on_class_ids"),
    "interval": ("input_control", "interval"),
    "classifier-async-mode": ("input_control", "async_mode"),
    "filter-out-class-ids": ("output_control.detect_control", "filter_out_class_ids"),
}
_TYPES = {
    "detection": NetworkType.DETECTOR,
    "classification": NetworkType.CLASSIFIER,
    "segmentation": NetworkType.SEGMENTATION,
}


def read_messages(document: Document) -> tuple[dict[str, Section], list[Finding]]:
    """A section's kind is its message's name. A parent's group comes before its children's."""
    kinds, sections, findings = {"": ""}, {}, list(document.findings)
    for path, group in () if findings else document.groups.items():
        if path not in kinds:
            continue
        fields, settings = MESSAGES[kinds[path]], dict[str, Setting]()
        for entry in group.entries:
            if fault := _fault(entry, fields.get(entry.key), list(fields)):
                findings.append(fault)
            elif entry.text is None:
                kinds[f"{path}.{entry.key}".lstrip(".")] = fields[entry.key]
            else:
                value: Any = _typed(entry.text, fields[entry.key])
                if entry.key in _LISTS:
                    earlier = Section(None, group, settings).value(entry.key, ())
                    value = (*earlier, value)
                settings[entry.key] = Setting(value, entry.at_value)
        sections[path] = Section(kinds[path], group, settings)
    return sections, findings


def as_nvinfer(plugin: Plugin) -> InferConfig:
    """What the wiring rules ask of a GIE."""
    header = plugin.section("infer_config").group.at
    return InferConfig(header, plugin.release, {}, dict(_settings(plugin)), {})


def _settings(plugin: Plugin) -> Iterator[tuple[str, Setting]]:
    for key, (path, field) in _AS_NVINFER.items():
        setting = plugin.section(path).settings.get(field)
        if setting and setting.value:
            yield key, setting
    infer, control = plugin.section("infer_config"), plugin.section("input_control")
    if gpus := infer.value("gpu_ids", ()):
        yield "gpu-id", Setting(gpus[0], infer.at("gpu_ids"))
    on_objects = control.value("process_mode") in ("PROCESS_MODE_CLIP_OBJECTS", "2")
    yield "process-mode", Setting(1 + on_objects, control.at("process_mode"))
    if meta := plugin.sections.get("infer_config.input_tensor_from_meta"):
        yield "input-tensor-from-meta", Setting(1, meta.group.at)
    kinds = (kind for name, kind in _TYPES.items() if f"{POSTPROCESS}.{name}" in plugin.sections)
    yield "network-type", Setting(next(kinds, NetworkType.OTHER), infer.at("postprocess"))


def _fault(entry: Entry, kind: str | None, names: list[str]) -> Finding | None:
    if kind is None:
        near = near_match(entry.key[:100], names)
        message = f"nvinferserver refuses the unknown field {quoted(entry.key)}"
        help = f"did you mean `{near}`?" if near else f"this message has {', '.join(names)}"
        return entry.at_key.error("DS110", message, help)
    if kind in MESSAGES:
        wanted, fits = "a message in braces", entry.text is None
    elif kind in ENUMS:
        wanted = f"one of {', '.join(ENUMS[kind])}"
        fits = entry.text in ENUMS[kind] or (entry.text or "").isdigit()
    else:
        wanted, form = _FORMS[kind]
        fits = bool(re.fullmatch(form, entry.text or ""))
    message = f"`{entry.key}` needs {wanted}"
    return None if fits else entry.at_value.error("DS104", message, "correct the value")


def _typed(text: str, kind: str) -> Value:
    if kind == "i":
        return int(text, 16 if "x" in text.lower() else 10)
    if kind == "f":
        return float(re.sub(r"(?<![nN])[fF]$", "", text))
    return int(text[0] in "Tt1") if kind == "b" else unquoted(text)
