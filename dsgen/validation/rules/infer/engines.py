"""DS5xx: whether the engine is used, and whether nvinfer would build it again at every start."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from dsgen.deepstream.engine_names import EngineName
from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.formats import dropped_format
from dsgen.deepstream.paths import resolve, same_file
from dsgen.deepstream.syntax.document import Place, quoted
from dsgen.deepstream.syntax.edits import added_before
from dsgen.deepstream.vocabulary import NetworkMode
from dsgen.findings import Edit, Finding
from dsgen.shapes import size_text
from dsgen.validation.engine_fit import other_tensorrt
from dsgen.validation.rules.infer.files import about_missing
from dsgen.validation.subject import Subject, shown

_ENGINE = "model-engine-file"
_TIME_TO_COPY = 600
"""Seconds by which a checkout or a copy may set two files apart."""


def something_to_run(subject: Subject) -> Iterator[Finding]:
    config = subject.config
    if subject.can_build or config.model_key or subject.presence(_ENGINE) != "missing":
        return
    help = "add `onnx-file`, or name an engine that exists"
    if old := next((key for key in ("uff-file", "proto-file") if key in config), None):
        message = (
            f"DeepStream {config.release} cannot build from this model, and there is no engine"
        )
        dropped = dropped_format(config)
        help = f"{dropped.way_out}; name it in `onnx-file`" if dropped else help
        yield config.at(old).error("DS401", message, help)
    elif engine := config.file(_ENGINE):
        message = f"the engine {quoted(shown(engine))} does not exist, and no model is named"
        at = config.at(_ENGINE)
        yield about_missing(at.error("DS401", message, help), at, engine)
    else:
        yield config.at("onnx-file").error("DS401", "neither a model nor an engine is named", help)


def encrypted_model(subject: Subject) -> Iterator[Finding]:
    config, key = subject.config, "tlt-encoded-model"
    if key not in config or subject.has_own_builder:
        return
    at, release = config.at(key), subject.release
    if "onnx-file" in config:
        message = f"`onnx-file` is never used, since nvinfer takes `{key}` first"
        help = f"remove `onnx-file`; only if that model is to run, remove `{key}`"
        yield at.warning("DS417", message, help)
    elif config[key].lower().endswith(".onnx"):
        message = f"`{key}` is for encrypted .etlt files, so an ONNX model cannot be built from it"
        entry = subject.instance.document.groups["property"].get(key)
        edit = entry and entry.at_key.replaced("onnx-file")
        yield at.fault(subject.builds, "DS417", message, "name it in `onnx-file`", edit)
    elif dropped := dropped_format(config):
        message = f"this .etlt file seems to hold UFF, which DeepStream {release} has dropped"
        yield at.warning("DS417", message, dropped.way_out)  # its builder is closed
    elif not config["tlt-model-key"]:
        message, help = "the model cannot be decrypted without its key", "set `tlt-model-key`"
        yield config.at("tlt-model-key").fault(subject.builds, "DS417", message, help)


def refused_engine(subject: Subject) -> Iterator[Finding]:
    if subject.refusal is None:
        return
    code, at, message, help = subject.refusal
    if not subject.can_build:
        yield at.error(code, f"{message}, and there is no model to build from", help)
    elif _is_own_name(subject):
        help = f"run {subject.build_command()} on the target"
        yield at.warning(code, f"{message}, so the next start builds it again", help)
    else:
        help = f"name {quoted(_own_name(subject, _naming_place(subject)))} in `{_ENGINE}`"
        yield at.warning(code, f"{message}, so every start builds an engine", help)


def precision_fall_back(subject: Subject) -> Iterator[Finding]:
    config = subject.config
    if subject.loaded_engine or not _loses_int8(subject):
        return
    mode = NetworkMode(config["network-mode"]).name
    lack = "is missing" if "int8-calib-file" in config else "is not set"
    message = f"`int8-calib-file` {lack}, so nvinfer builds FP16 and not {mode}"
    if not _is_own_name(subject):
        message += ", and builds it again at every start"
    help = "give a calibration cache, or set `network-mode=2` and name the fp16 engine"
    yield config.at("int8-calib-file", "network-mode").warning("DS503", message, help)


def engine_name(subject: Subject) -> Iterator[Finding]:
    """For an engine that is not there to be looked at."""
    config, at = subject.config, _naming_place(subject)
    generated = _generated(subject)
    # A clone lacks its models, and a key that is absent is a fault all the same.
    if subject.engine or generated is None or (_ENGINE in config and not subject.can_build):
        return
    if _is_own_name(subject):
        yield from _first_start(subject, generated.parent)
        return
    name = _own_name(subject, at)
    named = EngineName.parse(str(config[_ENGINE]))
    if named and named.precision in ("int8", "best") and _loses_int8(subject):
        return  # the fall-back is the cause
    is_known = subject.presence(_ENGINE) == "missing"
    if _ENGINE not in config:
        message = f"`{_ENGINE}` is not set, so every start builds the engine again"
    else:
        unless = "" if is_known else "unless this file exists, "
        message = f"{unless}every start builds again: nvinfer saves the engine as {quoted(name)}"
        message += _difference(config, named)
    help = f"set `{_ENGINE}` to {quoted(name)}"
    if subject.has_own_builder:
        help += ", and start the application in that file's folder"
    if at.source is not config.at(_ENGINE).source and subject.instance.gie:
        help += f" in [{subject.instance.gie.group.name}]"
    edit = _naming(subject, at, name) if is_known and _is_settled(subject) else None
    instance, at = subject.instance, config.at(_ENGINE)
    if instance.element and not instance.gie and _is_renamed(subject):
        # The config may serve other programs too, so the fault is in this one.
        imposed = (config.at(key) for key in ("batch-size", "gpu-id"))
        at, edit = next((one for one in imposed if one.source is not config.source), at), None
    if named and instance.unknown & {"batch-size", "gpu-id"}:
        yield at.note("DS501", f"unless the program sets what this name says, {message}", help)
    else:
        yield at.warning("DS501", message, help, None if instance.unknown else edit)


def loaded_engine(subject: Subject) -> Iterator[Finding]:
    """What nvinfer never checks in an engine that it accepts."""
    info, config = subject.loaded_engine, subject.config
    if info is None or info.engine is None:
        return
    at = config.at(_ENGINE)
    if message := other_tensorrt(info.engine.tensorrt, subject.release):
        yield at.warning("DS507", message, "say which release it is for with `--deepstream`")
    if not info.inputs:
        message = "the engine's tensors could not be read, so it is not held against the config"
        yield at.note("DS003", message, "`dsgen inspect` on the target reads it with TensorRT")
    elif config.input_dims and (size := subject.input_shape) and size != config.input_dims:
        message = (
            f"frames are scaled to {size_text(config.input_dims)} but the engine always runs at "
            f"its optimum, {size_text(size)}, and gets a scrambled picture"
        )
        yield config.at("infer-dims").error("DS506", message, "give that size, or build again")
    named, mode = EngineName.parse(info.path.name), NetworkMode(config["network-mode"])
    allowed = mode.name.lower(), config.precision()
    if named and named.precision not in allowed and "network-mode" in config and subject.can_build:
        message = f"`network-mode` asks for {allowed[0]} but the {named.precision} engine is loaded"
        help = f"name {quoted(_own_name(subject, at))}, or correct `network-mode`"
        yield at.warning("DS510", message, help)


def stale_engine(subject: Subject) -> Iterator[Finding]:
    sources = map(subject.present, ("onnx-file", "tlt-encoded-model", "uff-file", "model-file"))
    engine, model = subject.loaded_engine, next(filter(None, sources), None)
    if engine and model and (cause := _staleness(subject, engine.path, model)):
        building = f"run {subject.build_command()}, or " * ("onnx-file" in subject.config)
        help = f"{building}delete the engine; nvinfer never notices"
        yield subject.config.at(_ENGINE).warning("DS509", f"the engine is stale: {cause}", help)


def _is_renamed(subject: Subject) -> bool:
    return subject.instance.own.engine_suffix(True) != subject.config.engine_suffix(True)


def _naming_place(subject: Subject) -> Place:
    """Where the engine should be named: in the application's file, if that changes the name."""
    config, gie = subject.config, subject.instance.gie
    if gie and _is_renamed(subject) and _ENGINE not in gie.settings:
        return gie.at(_ENGINE)
    return config.at(_ENGINE)


def _staleness(subject: Subject, engine: Path, model: Path) -> str | None:
    disk = subject.disk
    manifest = disk.manifest(engine.parent)
    record = manifest.engines.get(engine.name) if manifest else None
    if record and record.sha256 == disk.sha256(engine):
        changed = record.model_sha256 != disk.sha256(model)
        return "the model has changed since it was built" if changed else None
    written = manifest.files.get(model.name) if manifest else None
    if written and written != disk.sha256(model) and engine.stat().st_mtime < model.stat().st_mtime:
        return "the model was replaced after it was built"
    loaded, onnx = subject.loaded_engine, subject.onnx
    if loaded and loaded.outputs and onnx:
        names = ({tensor.name for tensor in info.outputs} for info in (loaded, onnx))
        if not subject.has_own_builder and next(names) != next(names):
            return "its outputs are not those of the model"
    if engine.stat().st_mtime + _TIME_TO_COPY < model.stat().st_mtime and not written:
        return "the model's file is newer"
    return None


def _first_start(subject: Subject, folder: Path) -> Iterator[Finding]:
    at = subject.config.at(_ENGINE)
    if subject.has_own_builder:
        message = "the custom builder saves its engine in the working directory"
        yield at.note("DS502", message, "start the application in this engine's folder")
    elif subject.presence(_ENGINE) != "missing":
        return
    elif subject.disk.presence(folder) == "present" and not os.access(folder, os.W_OK):
        message = "the model's folder is read-only, so every start builds the engine again"
        yield at.warning("DS504", message, "make the folder writable, or put the engine there")
    else:
        message = "the engine is not built yet"
        yield at.note("DS502", message, f"the first start does it, or {subject.build_command()}")


def _falls_back(subject: Subject) -> bool:
    config = subject.config
    wanted = NetworkMode(config["network-mode"]).name.lower()
    is_built_here = subject.can_build and not subject.has_own_builder
    return is_built_here and config.precision(_is_calibrated(subject)) != wanted


def _is_calibrated(subject: Subject) -> bool:
    return subject.has_own_builder or subject.presence("int8-calib-file") != "missing"


def _loses_int8(subject: Subject) -> bool:
    """A model with Q/DQ nodes needs no cache, though its engine is named fp16."""
    if not _falls_back(subject):
        return False
    if subject.graph is None:  # not looked at; dsgen writes INT8 without a cache only for these
        return not subject.is_generated or "int8-calib-file" in subject.config
    return not subject.graph.is_quantised


def _is_settled(subject: Subject) -> bool:
    """Whether the name that nvinfer writes is certain, and will not change with another remedy."""
    key = subject.config.model_key
    is_here = key is not None and subject.presence(key) == "present"
    return is_here and not subject.has_own_builder and not _falls_back(subject)


def _generated(subject: Subject) -> Path | None:
    config, calibrated = subject.config, _is_calibrated(subject)
    if subject.has_own_builder:
        return Path("model" + config.engine_suffix(calibrated))
    return None if subject.has_own_model_parser else config.generated_engine(calibrated)


def _is_own_name(subject: Subject) -> bool:
    engine, generated = subject.config.file(_ENGINE), _generated(subject)
    if engine is None or generated is None:
        return False
    app = subject.instance.app
    likely_folders = [subject.config.source.folder, *([app.source.folder] if app else [])]
    return any(same_file(engine, folder / generated) for folder in likely_folders)


def _own_name(subject: Subject, at: Place) -> str:
    """nvinfer's name for the engine, as it is to be written at `at`."""
    config, generated = subject.config, _generated(subject)
    if generated is None or not generated.is_absolute():
        return str(generated or "the engine that nvinfer saves")
    as_model = config[config.model_key or ""] + config.engine_suffix(_is_calibrated(subject))
    if same_file(resolve(at.source.folder, as_model, config.path_map), generated):
        return str(as_model)
    return os.path.relpath(generated, at.source.folder)


def _difference(config: InferConfig, named: EngineName | None) -> str:
    if named is None or named.batch == config.batch_size:
        return ""
    is_imposed = config.at("batch-size").source is not config.source
    whose = "the application's " if is_imposed else ""
    return f", since {whose}`batch-size` is {config.batch_size}"


def _naming(subject: Subject, at: Place, name: str) -> Edit | None:
    """Only a name that needs no quoting or escaping in either syntax."""
    if not re.fullmatch(r"[\w./][\w./+=,@-]*", name):
        return None
    if _ENGINE in subject.config and at == subject.config.at(_ENGINE):
        is_plain = re.fullmatch(r"[^&\n]+", at.text)  # a YAML anchor may be used elsewhere
        return at.replaced(name) if is_plain else None
    gie = subject.instance.gie
    in_app = gie is not None and at.source is gie.group.at.source
    group = gie.group if gie and in_app else subject.instance.document.groups["property"]
    beside = group.get("config-file" if in_app else subject.config.model_key or "")
    return added_before(beside, _ENGINE, name) if beside else None
