"""DS207: stray characters and comments that a key file makes part of a name or a path."""

import re

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.kinds import is_program
from dsgen.deepstream.parsers import PARSER_KEYS
from dsgen.deepstream.paths import PathMap, resolve
from dsgen.deepstream.syntax.document import quoted
from dsgen.deepstream.syntax.edits import split_remark, with_remark_above
from dsgen.deepstream.syntax.key import Key
from dsgen.deepstream.syntax.settings import Setting
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.findings import Finding
from dsgen.validation.disk import Disk


def as_meant(config: InferConfig, disk: Disk) -> tuple[InferConfig, list[Finding]]:
    """The config without stray text, and a finding for each value that had some."""
    meant, findings = {}, []
    for name, setting in config.settings.items():
        if _follows_model_name(config, name) or is_program(setting.at.source):
            continue
        if found := stray_text(KEYS[name], setting, config.path_map, disk, _is_fatal(config, name)):
            meant[name], finding = found
            findings.append(finding)
    return config.overridden(meant), findings


def stray_text(
    key: Key, setting: Setting, path_map: PathMap, disk: Disk, is_fatal: bool
) -> tuple[Setting, Finding] | None:
    at = setting.at
    if key.kind not in ("text", "path") or at.source.is_yaml:
        return None
    value = str(setting.value)
    bare, remark = _bare(value, key)
    if bare == setting.value:
        return None
    is_path = key.kind == "path"
    if is_path and disk.presence(resolve(at.source.folder, value, path_map)) == "present":
        return None
    what = _kind_of_stray(setting, bare, remark)
    message = f"the {what} becomes part of `{at.key}`, which is read as {quoted(value)}"
    help = "put the comment on a line of its own" if remark is not None else f"write {quoted(bare)}"
    edit = with_remark_above(at, *_bare(at.text, key))
    return Setting(bare, at), at.fault(is_fatal, "DS207", message, help, edit)


def _kind_of_stray(setting: Setting, bare: str, remark: str | None) -> str:
    if str(setting.value).startswith("="):
        return "second equals sign"
    if remark is not None:
        return "comment"
    return "quoting" if any(bare + mark in setting.at.text for mark in "\"'") else "blank"


def _bare(text: str, key: Key) -> tuple[str, str | None]:
    text = text.lstrip("= \t") if text.startswith("=") else text
    bare, remark = split_remark(text)
    if key.name.endswith("func-name") and (glued := re.fullmatch(r"(\w+)[#;](.*)", text)):
        return glued[1], glued[2] or None
    # A `#` before the file's extension is part of the name.
    is_whole = re.search(r"\.\w+[\"']?$", bare) or key.kind != "path"
    if remark is not None and not (is_whole and text[len(bare)].isspace()):
        bare, remark = text.rstrip(), None
    in_quotes = re.fullmatch(r"([\"'])(.*)\1", bare)
    return (in_quotes[2] if in_quotes else bare), remark


def _follows_model_name(config: InferConfig, name: str) -> bool:
    """An engine that is not built yet may have its odd name from the model."""
    return name == "model-engine-file" and config.file(name) == config.generated_engine()


def _is_fatal(config: InferConfig, name: str) -> bool:
    if name in (PARSER_KEYS.get(config.network_type), "engine-create-func-name"):
        return "custom-lib-path" in config
    if name == "model-engine-file":
        return not (config.model_key or config.function("engine-create-func-name"))
    if name == "labelfile-path":
        return config.network_type != NetworkType.OTHER
    return name in ("custom-lib-path", "mean-file", config.model_key)
