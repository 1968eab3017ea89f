"""Two of the doctor's links for each model: its engine runs, and gives onnxruntime's outputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from dsgen.deepstream.infer.config import InferConfig
from dsgen.diagnosis.machine import GET_TRTEXEC
from dsgen.diagnosis.report import Check
from dsgen.disk.files import sha256
from dsgen.engine.backend import Backend
from dsgen.engine.building import build_engine
from dsgen.engine.comparing import LIMITS, largest_difference
from dsgen.engine.from_config import build_job
from dsgen.engine.reference import VARIANTS, Tensors, reference, tables, variants
from dsgen.engine.request import BuildRequest, CannotBuildHere
from dsgen.engine.running import run_engine
from dsgen.engine.trtexec import Trtexec
from dsgen.engine.verdict import first_error
from dsgen.errors import DsgenError
from dsgen.graph.runtime import CannotRun
from dsgen.manifest import Manifest, read_manifest
from dsgen.masking import masked
from dsgen.model.engine_file.read import read_engine
from dsgen.model.graph import Graph
from dsgen.model.onnx.read import read_graph
from dsgen.model.tensors import filled
from dsgen.progress import Progress


@dataclass(frozen=True)
class Bench:
    """What all the tests of one folder share."""

    backend: Backend | None
    logs: Path
    seconds: float
    progress: Progress

    def failure(self, name: str, detail: str, remedy: str, log: str) -> Check:
        path = self.logs / f"{len(list(self.logs.iterdir())) + 1}-{name}.log"
        path.write_bytes(masked(log).encode(errors="replace"))
        return Check(name, "failed", detail, remedy, log=path).explained(log)


def try_engine(config: InferConfig, picture: Image.Image, bench: Bench) -> list[Check]:
    """An engine that is there is tested as it is, because nvinfer would load that one."""
    try:
        checks = list(_links(config, picture, bench))
    except CannotBuildHere as error:
        checks = [Check("engine", "not run", error.cause, error.help)]
    except DsgenError as error:
        checks = [Check("engine", "failed", error.cause, error.help)]
    return [*checks, Check("outputs", "not run", "it needs an engine that runs")][:2]


def _links(config: InferConfig, picture: Image.Image, bench: Bench) -> Iterator[Check]:
    backend, order = bench.backend, build_job(config)
    if backend is None:
        raise CannotBuildHere("neither trtexec nor TensorRT's Python module is here", GET_TRTEXEC)
    request = replace(order.request if order else _as_built(config), seconds=bench.seconds)
    engine, done = request.engine, "loads"
    rebuild = f"run `dsgen build --force {config.source.folder}`"
    if not order:
        rebuild = "build the engine on this machine, or give dsgen the ONNX model"
    elif not engine.exists():
        log = bench.logs / f"{config.source.folder.name}-build.log"
        try:
            build_engine(request, backend, bench.progress, log)
        except DsgenError as error:
            if isinstance(error, CannotBuildHere) or not log.exists():
                raise
            failed = Check("engine", "failed", error.cause, error.help, log=log)
            yield failed.explained(log.read_text(encoding="utf-8"))
            return
        done = "was built, loads"
    elif _is_of_another_model(request):
        raise DsgenError(f"{engine.name} was built from an earlier {request.onnx.name}", rebuild)

    if not request.inputs and not isinstance(backend, Trtexec):
        raise CannotBuildHere("only trtexec can run this kind of engine", GET_TRTEXEC)
    bench.progress(f"running {engine.name}")
    graph = read_graph(request.onnx) if order else None
    inputs = {  # without a model to compare with, any numbers will do
        t.name: variants(picture, request.inputs[t.name], config).astype(t.dtype or "float32")
        for t in (graph.inputs if graph else ())
    }
    slots, lines = [slot % VARIANTS for slot in range(request.batch)], list[str]()
    fed = {name: values[slots].tobytes() for name, values in inputs.items()}
    got = run_engine(request, backend, fed, lines.append)
    if got is None:
        text = "\n".join(lines)
        detail = f"{engine.name} does not run at batch {request.batch}: {first_error(text)}"
        yield bench.failure("engine", detail, rebuild, text)
        return
    yield Check("engine", "passed", f"{engine.name} {done} and runs at batch {request.batch}")
    if graph is None:
        remedy = "generate the bundle from the ONNX model"
        yield Check("outputs", "not run", "there is no ONNX model to compare with", remedy)
        return
    bench.progress(f"running {request.onnx.name} on the CPU")
    try:
        yield _compared(request, graph, reference(graph, inputs), got, rebuild)
    except (CannotRun, DsgenError) as error:
        yield Check("outputs", "not run", f"onnxruntime cannot tell the right ones: {error}")


def _as_built(config: InferConfig) -> BuildRequest:
    """For a config that has only an engine."""
    engine = config.file("model-engine-file")
    if engine is None or not engine.exists():
        raise CannotBuildHere("there is no engine yet, and no ONNX model to build one from")
    info = read_engine(engine)
    profile = info.engine.profile if info.engine else {}
    shapes = {t.name: profile[t.name].opt if t.name in profile else t.shape for t in info.inputs}
    inputs = {name: filled(shape)[1:] for name, shape in shapes.items()}
    is_implicit = info.engine and info.engine.implicit_batch
    return BuildRequest(
        onnx=engine,
        engine=engine,
        inputs={} if is_implicit else inputs,
        batch=config.batch_size,
        gpu=config["gpu-id"],
        dla=config.dla_core,
    )


def _is_of_another_model(request: BuildRequest) -> bool:
    record = (read_manifest(request.engine.parent) or Manifest()).engines.get(request.engine.name)
    is_recorded = record is not None and record.sha256 == sha256(request.engine)
    return bool(record and is_recorded and record.model_sha256 != sha256(request.onnx))


def _compared(
    request: BuildRequest,
    graph: Graph,
    runs: Sequence[Tensors],
    got: Mapping[str, Sequence[float]],
    rebuild: str,
) -> Check:
    if not got:
        return Check("outputs", "not run", "TensorRT wrote no outputs that can be read")
    expected, batch = [list(tables(graph, runs, n)) for n in range(VARIANTS)], request.batch
    try:
        (share, words), slot = max(
            (largest_difference(expected[n % VARIANTS], got, batch, n), -n) for n in range(batch)
        )
    except LookupError as error:
        return Check("outputs", "failed", str(error), rebuild)
    precision = "int8" if request.int8 else "fp16" if request.fp16 else "fp32"
    if share > (limit := LIMITS[precision]):
        if precision != "fp32":
            rebuild += f"; if that does not help, the model suffers in {precision}: "
            rebuild += "generate it with --precision " + ("fp16" if request.int8 else "fp32")
        detail = f"at place {1 - slot} of the batch, {words}; the limit is {limit:.0%}"
        return Check("outputs", "failed", detail, rebuild)
    if max(largest_difference(each, got, batch)[0] for each in expected) <= min(limit, 3 * share):
        detail = "they match, but the model gives nearly the same for every test picture"
        return Check("outputs", "not run", detail, "name a picture that it knows, with --picture")
    detail = f"within {share:.1%} of onnxruntime's; the limit for {precision} is {limit:.0%}"
    return Check("outputs", "passed", detail)
