"""`dsgen build`: make what the configs name, on the machine that will run them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dsgen.bundle.build import (
    EngineResult,
    build_jobs,
    build_one,
    check_is_no_model,
    make_libraries,
    not_buildable,
    on_device,
    save_manifest,
)
from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.reader import read_configs
from dsgen.deepstream.releases import choose_release
from dsgen.disk.folders import finish_interrupted
from dsgen.engine.backend import belongs_to, find_backend
from dsgen.engine.building import BuildFailed
from dsgen.engine.fp16_check import WrongInFp16
from dsgen.engine.from_config import BuildJob
from dsgen.errors import DsgenError, concerning
from dsgen.manifest import Manifest, read_manifest, release_of
from dsgen.options import StrPath
from dsgen.plan.model import check_has_dla
from dsgen.progress import Progress, silent


@dataclass(frozen=True)
class BuildResult:
    engines: tuple[EngineResult, ...]
    libraries: tuple[Path, ...]
    """The generated parsers, which `make` has brought up to date."""


def build(
    path: StrPath,
    *,
    force: bool = False,
    deepstream: str | None = None,
    gpu: int | None = None,
    dla_core: int | None = None,
    plugins: Sequence[StrPath] = (),
    timing_cache: StrPath | None = None,
    progress: Progress = silent,
) -> BuildResult:
    """Build every engine that a config, or the configs in a folder, name.

    `gpu` and `dla_core` replace the configs' own values. Without `force`, an engine that is up to
    date is left alone. The first failure raises `DsgenError`; engines built before it are kept.
    """
    path = Path(path)
    check_is_no_model(path)
    with concerning(path):
        finish_interrupted(folder := path if path.is_dir() else path.parent)
    release = choose_release(deepstream)
    release = (release.is_guess and release_of(folder)) or release

    def read() -> list[InferConfig]:
        return [on_device(each.config, gpu, dla_core) for each in read_configs(path, release.value)]

    configs = read()
    if not release.is_guess and any(config.dla_core is not None for config in configs):
        with concerning(path):
            check_has_dla(release.value)
    extra = tuple(Path(library).absolute() for library in plugins)
    orders = build_jobs(configs, extra, cache := Path(timing_cache) if timing_cache else None)
    skipped = [not_buildable(config) for config in configs if config.model_key != "onnx-file"]
    if not orders and not all(result.engine and result.engine.exists() for result in skipped):
        raise DsgenError(
            "there is no ONNX model to build an engine from",
            "set `onnx-file`; nvinfer builds other kinds of model itself, at its first start",
            skipped[0].config,
        )

    backend = find_backend(release.value) if orders else None
    libraries = tuple(make_libraries(configs, progress))

    def built(config: InferConfig, order: BuildJob) -> EngineResult:
        try:
            return build_one(config, order, backend, force, progress)
        except (WrongInFp16, BuildFailed) as error:
            if dla_core is not None:  # the bundle may be right for its own device
                raise
            _fall_back(config, error)
            note = f"{error.cause}; it was built again with more FP32, and the config says so"
        result = built(*build_jobs([c for c in read() if c.path == config.path], extra, cache)[0])
        return replace(result, notes=(note, *result.notes))

    results = []
    for config, order in orders:
        result = built(config, order)
        if backend and not release.is_guess and not belongs_to(backend, release.value):
            note = f"DeepStream {release.value} comes with another TensorRT, and may not load it"
            result = replace(result, notes=(*result.notes, note))
        results.append(result)
    return BuildResult((*results, *skipped), libraries)


def _fall_back(config: InferConfig, error: WrongInFp16 | BuildFailed) -> None:
    """Generate the folder again with more FP32, unless that would change anything else."""
    from dsgen.bundle.fallback import with_more_fp32
    from dsgen.jobs.generate import generate

    folder = target = config.source.folder
    manifest = read_manifest(folder) or Manifest()
    if not manifest.settings and (recipe := (read_manifest(folder.parent) or Manifest()).recipe):
        target = folder.parent / recipe["file"]
    if manifest.plan.get("config") != config.path.name or not manifest.plan.get("model"):
        raise error
    manifest = with_more_fp32(manifest, error)
    is_as_generated = False
    with suppress(DsgenError):
        changes = generate(target, check=True)
        is_as_generated = not (changes.written or changes.removed)
    save_manifest(manifest, folder)
    with suppress(DsgenError):
        if is_as_generated:
            generate(target, engine="skip")
            return
    help = f"run `dsgen {target}`, which uses more FP32; the folder has other changes too"
    raise DsgenError(error.cause, help, config.path)
