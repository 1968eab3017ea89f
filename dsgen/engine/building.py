"""Building one engine: the step that `generate` and `build` share."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dsgen.deepstream.releases import Version, dotted
from dsgen.disk.files import replacing, sha256
from dsgen.engine.backend import Backend
from dsgen.engine.calibration import check_calibration
from dsgen.engine.fp16_check import WrongInFp16, check_outputs
from dsgen.engine.inputs import prepared
from dsgen.engine.request import BuildRequest, CannotBuildHere
from dsgen.engine.verdict import engine_faults, fatal_warning, first_error, lacks_gpu
from dsgen.errors import DsgenError, concerning
from dsgen.manifest import EngineRecord
from dsgen.model.engine_file.read import read_engine
from dsgen.model.info import ModelInfo
from dsgen.model.onnx.constants import weights_of
from dsgen.model.onnx.read import read_graph, read_onnx
from dsgen.progress import Progress, silent

_PHASES = (
    ("Start parsing network", "parsing the model"),
    ("parsing network model", "timing kernels, which can take minutes"),
    ("Engine built", "saving"),
)


class NoGpu(CannotBuildHere):
    """TensorRT is installed, but has no GPU to build on."""


class BuildFailed(DsgenError):
    """TensorRT gave no engine, or not the one that was asked for."""


@dataclass(frozen=True)
class BuiltEngine:
    record: EngineRecord
    log: Path
    notes: tuple[str, ...]


def build_engine(
    request: BuildRequest,
    backend: Backend,
    progress: Progress = silent,
    log: Path | None = None,
    test: str | None = None,
) -> BuiltEngine:
    """Build, read back, run the stored `test`, and only then give the engine its name.

    Without `log`, the log lies beside the engine after a success, and in the system's temporary
    folder after a failure, where it outlives a folder that the caller discards. The caller
    names the user's model in errors, with `concerning`.
    """
    _check_ranges(request)
    model_sha256, settings = _fingerprint(request, backend.version)
    with replacing(request.engine) as draft:
        with concerning(request.engine):
            draft.touch()  # a folder that cannot be written should not cost a build
        written = log or _temporary_log()
        try:
            with prepared(request, backend.version) as (ready, notes):
                _run(replace(ready, engine=draft), backend, progress, written)
            progress(f"{request.engine.name}: reading it back")
            built = _read_back(request, backend, draft, written)
            if test is not None:
                progress(f"{request.engine.name}: checking its outputs")
                notes += check_outputs(test, replace(request, engine=draft), backend)
        except (CannotBuildHere, WrongInFp16, KeyboardInterrupt):
            if log is None:
                written.unlink()
            raise
        record = EngineRecord(model_sha256, dotted(backend.version), sha256(draft), settings)
    kept = log or Path(shutil.move(written, log_beside(request.engine)))
    if not built.inputs:
        notes.append("the engine's tensors could not be read back, so only its header was checked")
    return BuiltEngine(record, kept, tuple(notes))


def log_beside(engine: Path) -> Path:
    return engine.with_name(f"{engine.name}.log")


def is_up_to_date(
    request: BuildRequest, record: EngineRecord | None, backend: Backend | None
) -> bool:
    """Whether the engine on disk is what building the request here would give."""
    if record is None or not request.engine.is_file():
        return False
    built_with = tuple(int(part) for part in record.tensorrt.split(".") if part.isdecimal())
    return (
        (backend is None or record.tensorrt == dotted(backend.version))
        and (record.model_sha256, record.settings) == _fingerprint(request, built_with)
        and record.sha256 == sha256(request.engine)
    )


def _fingerprint(request: BuildRequest, tensorrt: Version) -> tuple[str, dict[str, Any]]:
    """The model's hash, and all else that decides the engine, as JSON gives it back."""
    extra = weights_of(read_onnx(request.onnx))
    extra += filter(None, (request.calibration, *request.plugins))
    settings = {
        "inputs": {name: list(shape) for name, shape in request.inputs.items()},
        "batch": request.batch,
        "precision": request.precision,
        "gpu": request.gpu,
        "dla": request.dla,
        "strongly_typed": request.strongly_typed,
        "files": {path.name: sha256(path) for path in extra},
    }
    # These are left out where empty, so that a record from before them still holds.
    optional = {
        "layer_precisions": dict(request.layer_precisions),
        "layer_devices": dict(request.layer_devices),
        "output_formats": dict(request.output_formats),
        "typed_model": request.needs_typed_model(tensorrt),
    }
    return sha256(request.onnx), settings | {key: v for key, v in optional.items() if v}


def _check_ranges(request: BuildRequest) -> None:
    """Without real ranges trtexec invents some, and the engine's results are noise."""
    if request.calibration:
        check_calibration(request.calibration, read_graph(request.onnx))
    elif request.int8 and not read_graph(request.onnx).is_quantised:
        raise DsgenError(
            "INT8 needs ranges, and the model has no Q/DQ nodes",
            "give a calibration cache, or use fp16",
            request.onnx,
        )


def _temporary_log() -> Path:
    with tempfile.NamedTemporaryFile(prefix="dsgen-build-", suffix=".log", delete=False) as file:
        return Path(file.name)


def _run(request: BuildRequest, backend: Backend, progress: Progress, log: Path) -> None:
    step = f"building {request.onnx.name} with {backend}"
    progress(step)
    with concerning(log):
        file = log.open("w", encoding="utf-8", errors="replace", buffering=1)

    def on_line(line: str) -> None:
        file.write(line + "\n")
        if phase := next((phase for words, phase in _PHASES if words in line), None):
            progress(f"{step}: {phase}")

    with file:
        succeeded = backend.build(request, on_line)
    text = log.read_text(encoding="utf-8")
    if not succeeded and lacks_gpu(text):
        raise NoGpu(
            f"{backend} is here, but no GPU that it can use: {first_error(text)}",
            "check `nvidia-smi`; a container needs `--gpus all`, on a Jetson `--runtime nvidia`",
        )
    if not succeeded or not request.engine.stat().st_size:
        raise _explained(text, log)
    if warning := fatal_warning(text):
        raise _failure(warning, log, "`dsgen MODEL` writes a model and a config that agree")


def _read_back(request: BuildRequest, backend: Backend, draft: Path, log: Path) -> ModelInfo:
    try:
        offline = read_engine(draft)
    except DsgenError as error:
        raise _failure(f"{backend} wrote no usable engine: {error.cause}", log) from None
    built = backend.load(offline, request.gpu) or offline
    if faults := engine_faults(request, built):
        raise _failure(f"the built engine is not what was asked for: {'; '.join(faults)}", log)
    return built


def _explained(text: str, log: Path) -> DsgenError:
    """The root cause, as `dsgen explain` gives it, with TensorRT's own words."""
    from dsgen.logs.causes import causes_in  # only a failure needs its table

    known = next((cause for cause in causes_in(text) if not cause.harmless), None)
    if known is None:
        return _failure(f"TensorRT could not build the engine: {first_error(text)}", log)
    cause = f"the engine could not be built: {known.cause}\nTensorRT says: {first_error(text)}"
    return _failure(cause, log, known.fix)


def _failure(cause: str, log: Path, fix: str = "") -> DsgenError:
    return BuildFailed(cause, "; ".join(filter(None, [fix, f"the full log is {log}"])))
