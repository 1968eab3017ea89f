"""The engines and libraries that a folder's configs name, made on the target."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.kinds import RECIPE_NAME
from dsgen.deepstream.syntax.settings import Setting
from dsgen.disk.files import replacing
from dsgen.engine.backend import Backend
from dsgen.engine.building import build_engine, is_up_to_date, log_beside
from dsgen.engine.child import follow
from dsgen.engine.fp16_check import stored_test
from dsgen.engine.from_config import BuildJob, build_job
from dsgen.errors import DsgenError, concerning
from dsgen.manifest import MANIFEST_NAME, Manifest, read_manifest
from dsgen.model.engine_file.header import looks_like_engine
from dsgen.progress import Progress
from dsgen.version import __version__


@dataclass(frozen=True)
class EngineResult:
    config: Path
    engine: Path | None
    status: Literal["built", "up to date", "skipped"]
    """A config without an ONNX model is skipped."""
    tensorrt: str | None = None
    notes: tuple[str, ...] = ()


def check_is_no_model(path: Path) -> None:
    meant = {
        ".onnx": ("a model", f"`dsgen {path}` writes a bundle with its configs and its engine"),
        ".engine": ("an engine", f"`dsgen {path}` writes the configs for it"),
    }
    if path.suffix.lower() in meant and not path.is_dir():
        kind, help = meant[path.suffix.lower()]
        raise DsgenError(
            f"this is {kind}, and `dsgen build` takes a config or a folder", help, path
        )
    if path.name == RECIPE_NAME:
        help = f"run `dsgen build {path.parent}`, or `dsgen {path}` after a change to the recipe"
        raise DsgenError("this is a recipe, and `dsgen build` takes its folder", help, path)


def on_device(config: InferConfig, gpu: int | None, dla_core: int | None) -> InferConfig:
    values = {} if gpu is None else {"gpu-id": gpu}
    if dla_core is not None:
        values |= {"enable-dla": 1, "use-dla-core": dla_core}
    if any(value < 0 for value in values.values()):
        raise DsgenError("a GPU's or a DLA core's number cannot be negative")
    return config.overridden({key: Setting(value, config.header) for key, value in values.items()})


def build_jobs(
    configs: Iterable[InferConfig], plugins: tuple[Path, ...], timing_cache: Path | None
) -> list[tuple[InferConfig, BuildJob]]:
    """One for each engine. All are checked here, before the first takes its minutes."""
    orders: dict[Path, tuple[InferConfig, BuildJob]] = {}
    for config in configs:
        with concerning(config.path):
            if (order := build_job(config)) is None:
                continue
            own = order.request
            request = replace(own, plugins=own.plugins + plugins, timing_cache=timing_cache)
            _check_target(request.engine)
            other, first = orders.setdefault(own.engine, (config, replace(order, request=request)))
            if first.request != request:
                raise DsgenError(
                    f"{other.path} asks for a different engine under the same name, {own.engine}",
                    "give each its own `model-engine-file`, or build one config at a time",
                )
    return list(orders.values())


def _check_target(engine: Path) -> None:
    if not engine.parent.is_dir():
        raise DsgenError(
            f"the engine's folder, {engine.parent}, does not exist",
            "create it, or correct `model-engine-file`",
        )
    is_named_so = engine.suffix == ".engine" and engine.is_file()
    if engine.exists() and not (is_named_so or looks_like_engine(engine)):
        raise DsgenError(
            f"`model-engine-file` names {engine}, which is not an engine and would be lost",
            "correct the name",
        )


def not_buildable(config: InferConfig) -> EngineResult:
    note = "it has no model to build from"
    if config.model_key:
        note = f"only nvinfer can build from `{config.model_key}`, and does so at its first start"
    return EngineResult(config.path, config.file("model-engine-file"), "skipped", notes=(note,))


def make_libraries(configs: Iterable[InferConfig], progress: Progress) -> Iterator[Path]:
    for folder in dict.fromkeys(config.source.folder for config in configs):
        for library in (folder / name for name in (read_manifest(folder) or Manifest()).to_compile):
            progress(f"compiling {library.name}")
            if not shutil.which("make"):
                raise DsgenError("`make` is not installed", "install make and g++", library)
            lines: list[str] = []
            if not follow(["make", "-C", str(library.parent)], lines.append):
                telling = [line for line in lines if "error" in line.lower()] or lines
                raise DsgenError(
                    f"the parser did not compile: {next(iter(telling), 'make failed')}",
                    "it needs g++ and DeepStream's headers; `make` in its folder shows the rest",
                    library,
                )
            yield library


def build_one(
    config: InferConfig, order: BuildJob, backend: Backend | None, force: bool, progress: Progress
) -> EngineResult:
    request, engine = order.request, order.request.engine
    record = (read_manifest(engine.parent) or Manifest()).engines.get(engine.name)
    if record and not force and is_up_to_date(request, record, backend):
        return EngineResult(config.path, engine, "up to date", record.tensorrt, order.notes)
    if backend is None:
        raise DsgenError(
            "TensorRT is not installed here: neither trtexec nor the `tensorrt` module was found",
            "run this where DeepStream is installed, or set TRTEXEC to the path of trtexec",
            config.path,
        )
    with concerning(request.onnx):
        test = stored_test(config, order, config.source.folder)
        built = build_engine(request, backend, progress, log_beside(engine), test)
    manifest = read_manifest(engine.parent) or Manifest(generator=f"dsgen {__version__}")
    engines = {**manifest.engines, engine.name: built.record}
    save_manifest(replace(manifest, engines=engines), engine.parent)
    notes = order.notes + built.notes
    return EngineResult(config.path, engine, "built", built.record.tensorrt, notes)


def save_manifest(manifest: Manifest, folder: Path) -> None:
    with concerning(folder / MANIFEST_NAME), replacing(folder / MANIFEST_NAME) as draft:
        draft.write_bytes(manifest.to_json().encode())
