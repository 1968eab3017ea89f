"""From the configs on disk to stages and chains."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from dsgen.deepstream.app.config import AppConfig, Section
from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.labels import label_rows, read_label_text
from dsgen.deepstream.kinds import PluginKind, is_recipe
from dsgen.deepstream.plugins.config import read_sections
from dsgen.deepstream.reader import Instance, parse, read_configs, small_text
from dsgen.deepstream.releases import choose_release
from dsgen.deepstream.syntax.document import Source
from dsgen.deepstream.syntax.settings import Setting
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.emulation.chain import Area, Chain, Muxer
from dsgen.emulation.frame import Rectangle
from dsgen.emulation.stage import Stage
from dsgen.errors import DsgenError, concerning
from dsgen.manifest import read_manifest, release_of
from dsgen.model.onnx.read import read_graph
from dsgen.options import MAX_SIDE

_MODEL_SUFFIXES = (".onnx", ".engine", ".trt", ".plan")
_STOCK_PREPROCESS = "libcustom2d_preprocess.so"
_AS_NVINFER_KEYS = {
    "network-color-format": "model-color-format",
    **{key: key for key in ("maintain-aspect-ratio", "symmetric-padding", "scaling-filter")},
}


def instances_of(path: Path, deepstream: str | None) -> list[Instance]:
    """The nvinfer elements of one config, application or project. The primary comes first."""
    if path.suffix.lower() in _MODEL_SUFFIXES:
        raise DsgenError(
            "this is a model, and a config is needed",
            f"run `dsgen {path}` first, and then give the config_infer.txt that it writes",
            path,
        )
    if is_recipe(path):
        if (made := read_manifest(path.parent)) is None:
            raise DsgenError("the project is not generated yet", f"run `dsgen {path}` first", path)
        path = path.parent / str(made.plan.get("config", ""))  # its folder may hold others
        if not path.exists() and Path(f"{path}.in").is_file():
            help = "add .env, and run `python3 fill_secrets.py` in that folder"
            raise DsgenError("this config holds a password, and so is not in git", help, path)
    made_for = None if deepstream else release_of(path if path.is_dir() else path.parent)
    found = read_configs(path, (made_for or choose_release(deepstream)).value)
    found = [each for each in found if each.app] or found
    primaries = [each for each in found if each.config["process-mode"] == 1] or found
    if len(primaries) > 1:
        paths = ((each.app.source if each.app else each.config.source).path for each in primaries)
        names = ", ".join(map(str, list(paths)[:4]))
        raise DsgenError(f"there are several configs to choose from: {names}", "name one", path)
    first = primaries[0]
    return [first, *(e for e in found if e is not first and e.app and e.app is first.app)]


def load_stage(config: InferConfig) -> Stage:
    with concerning(config.path):
        onnx = config.file("onnx-file")
        if onnx is None:
            raise DsgenError(
                "dsgen runs the ONNX model on the CPU, and this config names none",
                "set `onnx-file` to the model that the engine was built from",
            )
        names = config.file("labelfile-path") if config.network_type != NetworkType.OTHER else None
        labels = label_rows(read_label_text(names)) if names else ()
        return Stage(config, read_graph(onnx), labels, _built_with(config))


def fed_config(instance: Instance) -> InferConfig:
    """With nvdspreprocess's values in the place of nvinfer's own, where that makes the input."""
    config = instance.config
    if not config["input-tensor-from-meta"]:
        return config
    sections = _preprocessing(instance)
    own, numbers = sections.get("property"), sections.get("user-configs")
    if not own or not own.value("custom-lib-path", "").strip().endswith(_STOCK_PREPROCESS):
        raise DsgenError(
            "nvdspreprocess makes this model's input, and preview models only its stock library",
            "preview the application that has both, or a config without `input-tensor-from-meta`",
            config.path,
        )
    values = {key: own.value(name) for name, key in _AS_NVINFER_KEYS.items()}
    values["net-scale-factor"] = (_numbers(numbers, "pixel-normalization-factor") or [1.0])[0]
    values["offsets"] = tuple(_numbers(numbers, "offsets"))
    return config.overridden({key: Setting(value, config.header) for key, value in values.items()})


def load_chain(path: Path, deepstream: str | None, stream: int) -> Chain:
    """`stream` is the number of the source whose regions, lines and zones apply."""
    first, *rest = instances_of(path, deepstream)
    primary, app = load_stage(fed_config(first)), first.app
    notes = list(primary.remarks())
    if app is None:
        if primary.config["process-mode"] == 2:
            notes.append(
                "this config runs on objects, so the picture is taken for one object's crop"
            )
        return Chain(primary, notes=notes)
    if stream >= (app.source_count or stream + 1):
        cause = f"the application has no source {stream}"
        raise DsgenError(cause, "count --stream from 0", app.source.path)
    secondaries = []
    for instance in rest:
        try:
            secondaries.append(load_stage(fed_config(instance)))
        except DsgenError as error:
            notes.append(f"model {instance.config['gie-unique-id']} is left out: {error.cause}")
    notes += (note for stage in secondaries for note in stage.remarks())
    notes += _not_modelled(app, primary.config)
    is_one_model = not (rest or app.enabled("nvds-analytics") or app.enabled("pre-process"))
    muxer = None if is_one_model and _is_bundle(path) else _muxer(app)
    areas = list(_areas(app, muxer, stream)) if muxer else []
    return Chain(primary, secondaries, muxer, list(_regions(first, stream)), areas, notes)


def _is_bundle(path: Path) -> bool:
    """Its folder stands for its one config, to which the picture is the frame."""
    with suppress(DsgenError):
        manifest = read_manifest(path) if path.is_dir() else None
        return manifest is not None and "model" in manifest.plan
    return False


def _built_with(config: InferConfig) -> Mapping[str, Any]:
    """A generated parser's library lies in a folder of its bundle."""
    library, folder = config.file("custom-lib-path"), config.source.folder
    manifest = (library and read_manifest(library.parent.parent)) or read_manifest(folder)
    return manifest.parser if manifest else {}


def _not_modelled(app: AppConfig, primary: InferConfig) -> Iterator[str]:
    if app.enabled("tracker"):
        yield "the tracker is not modelled: objects have no ids, and each frame stands alone"
    if primary["interval"]:
        yield f"`interval={primary['interval']}` skips frames on the target; preview runs them all"
    for gie in app.gies:
        if gie.value("plugin-type"):
            yield f"[{gie.group.name}] is left out: nvinferserver is not modelled"


def _muxer(app: AppConfig) -> Muxer | None:
    section = app.sections.get("streammux")
    if section is None or min(section.value("width"), section.value("height")) < 2:
        return None
    size = section.value("width"), section.value("height")
    if max(size) > MAX_SIDE:
        cause = f"the muxer's size is above the limit of {MAX_SIDE} a side"
        raise DsgenError(cause, "correct [streammux]", app.source.path)
    return Muxer(size, bool(section.value("enable-padding")))


def _sections(app: AppConfig, section: Section, kind: PluginKind) -> Mapping[str, Section]:
    if not (path := app.file(section, "config-file")):
        return {}
    with concerning(path):
        document = parse(Source(path, small_text(path)), app.release)
    return read_sections(kind, document, app.release)[0]


def _preprocessing(instance: Instance) -> Mapping[str, Section]:
    """The config of the nvdspreprocess that feeds this model."""
    if (app := instance.app) and instance.config["input-tensor-from-meta"]:
        for section in app.enabled("pre-process") + app.enabled("secondary-pre-process"):
            own = (sections := _sections(app, section, "preprocess")).get("property")
            if own and instance.config["gie-unique-id"] in own.value("target-unique-ids", ()):
                return sections
    return {}


def _regions(instance: Instance, stream: int) -> Iterator[Rectangle]:
    for group in _preprocessing(instance).values():
        if group.value("process-on-roi"):
            rest = iter(group.value(f"roi-params-src-{stream}", ()))
            for left, top, width, height in zip(rest, rest, rest, rest, strict=False):
                yield left, top, left + min(width, MAX_SIDE), top + min(height, MAX_SIDE)


def _areas(app: AppConfig, muxer: Muxer, stream: int) -> Iterator[Area]:
    for section in app.enabled("nvds-analytics"):
        groups = _sections(app, section, "analytics")
        own, (width, height) = groups.get("property"), muxer.size
        across = width / ((own and own.value("config-width")) or width)
        down = height / ((own and own.value("config-height")) or height)
        for name, group in groups.items():
            is_drawn = name.endswith(f"-stream-{stream}") and group.enabled
            for key in group.settings if is_drawn else ():
                if found := re.fullmatch("(roi|line-crossing)-(.+)", key):
                    rest = iter(group.value(key))
                    points = [(x * across, y * down) for x, y in zip(rest, rest, strict=False)]
                    # A line's first two points are the arrow of its direction.
                    shape = points + points[:1] if found[1] == "roi" else points[2:]
                    yield from [Area(found[2], tuple(shape))] if shape else []


def _numbers(section: Section | None, key: str) -> list[float]:
    """The library reads them from the text itself."""
    text = section.value(key, "") if section else ""
    return list(map(float, re.findall(r"-?[0-9]{0,9}\.?[0-9]{1,20}(?:e-[0-9]{1,2})?", text)))
