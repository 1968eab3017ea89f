"""Engines that `dsgen build` makes, held against TensorRT itself and against onnxruntime."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dsgen
from dsgen.deepstream.reader import read_configs
from dsgen.diagnosis.machine import Machine, survey
from dsgen.engine.building import build_engine
from dsgen.engine.comparing import LIMITS, largest_difference
from dsgen.engine.from_config import build_job
from dsgen.engine.python_api import find_python_apis
from dsgen.engine.reference import VARIANTS, tables, variants
from dsgen.engine.running import run_engine
from dsgen.engine.trtexec import find_trtexec
from dsgen.model.engine_file.read import read_engine
from dsgen.model.onnx.read import read_graph
from tests.engine.test_fp16_check import make_net, run_script
from tests.engine.test_precision import without_dsgen
from tests.gpu.cases import CASES, write_crops
from tests.gpu.conftest import MODE
from tests.support import SHARED, noise, run_model

RUNS = [
    pytest.param(case, precision, id=f"{case.name}-{precision}")
    for case in CASES
    for precision in (case.precisions if MODE else case.precisions[-1:] * case.is_quick)
]


def backends():
    """The module first, since it tells more about an engine."""
    return [*find_python_apis(), *filter(None, [find_trtexec()])]


def generate(cli, case, precision, release, made, out):
    places = {"shared": SHARED.resolve(), "made": made, "precision": precision}
    if case.recipe:
        text = re.sub(r"\[pipeline\]\n", f"\\g<0>deepstream = {release}\n", case.recipe)
        out.mkdir()
        (out / "dsgen.ini").write_text(text.format(**places))
        return cli(out / "dsgen.ini", "--engine", "skip")
    arguments = [each.format(**places) for each in shlex.split(case.arguments)]
    if precision == "int8" and not read_graph(Path(arguments[0])).is_quantised:
        arguments += ["--pictures", write_crops(SHARED / "models", out.with_name("crops"))]
    flags = "--precision", precision, "--deepstream", release, "--sources", 3, "--engine", "skip"
    return cli(*arguments, "-o", out, *flags)


def check_the_reader(request):
    offline = read_engine(request.engine)
    loaded = next(filter(None, (backend.load(offline) for backend in backends())))
    assert loaded.engine.profile == offline.engine.profile == request.profile
    assert (set(loaded.inputs), set(loaded.outputs)) == (set(offline.inputs), set(offline.outputs))
    declared = {tensor.name: tensor.shape[1:] for tensor in read_graph(request.onnx).outputs}
    assert {tensor.name: tensor.shape[1:] for tensor in offline.outputs} == declared


def check_the_outputs(config, request, precision, picture):
    (name, shape), graph = next(iter(request.inputs.items())), read_graph(request.onnx)
    images = variants(Image.open(picture).convert("RGB"), shape, config)
    runs = [{n: v[0] for n, v in run_model(request.onnx, each[None]).items()} for each in images]
    backend = next(each for each in backends() if each.load(read_engine(request.engine)))
    for batch in {1, request.batch}:
        fed, log = images[np.arange(batch) % VARIANTS].tobytes(), []
        got = run_engine(replace(request, batch=batch), backend, {name: fed}, log.append)
        assert got, log
        for slot in range(batch):
            expected = tables(graph, runs, slot % VARIANTS)
            share, words = largest_difference(expected, got, batch, slot)
            assert share <= LIMITS[precision], f"place {slot + 1} of {batch}: {words}"


@pytest.mark.parametrize(("case", "precision"), RUNS)
def test_an_engine_is_what_dsgen_says(cli, release, made, tmp_path, monkeypatch, case, precision):
    monkeypatch.setattr("dsgen.jobs.build.make_libraries", lambda *_: ())  # they need DeepStream
    out = tmp_path / "out"
    generated = generate(cli, case, precision, release, made, out)
    assert generated.exit_code == 0, generated.output
    built = cli("build", out)
    assert built.exit_code == 0, built.output
    assert not re.search("wrong in FP16|not checked|even without|not be read", built.output)
    is_made = "{made}" in case.arguments + case.recipe
    picture = made / "picture.png" if is_made else SHARED / "models/astronaut.png"
    for instance in read_configs(out, release):
        request = build_job(instance.config).request
        assert request.batch > 1 and request.int8 == (precision == "int8")
        assert request.fp16 == (precision != "fp32")
        check_the_reader(request)
        check_the_outputs(instance.config, request, precision, picture)


def test_each_back_end_builds_and_runs(job):
    images = noise(4, 3, 8, 12)
    for backend in backends():
        build_engine(job, backend)
        got = run_engine(job, backend, {"images": images.tobytes()}, print)
        wanted = run_model(job.onnx, images)["scores"].ravel()
        assert list(got["scores"]) == pytest.approx(wanted, abs=0.02), str(backend)


@pytest.mark.skipif(not MODE, reason="tests/engine has this for the stand-in")
@pytest.mark.parametrize("kind", ["norm", "everywhere"])
def test_a_model_that_fp16_can_break_gets_a_sound_engine(release, made, tmp_path, kind):
    """TensorRT may choose FP32 kernels by itself, so only the outcome is certain."""
    model, out = make_net(tmp_path / "net.onnx", kind), tmp_path / "out"
    options = dsgen.ModelOptions(precision="fp16")
    if kind == "norm" and release.oldest_tensorrt < (8, 6):
        pytest.skip("TensorRT has LayerNormalization from 8.6")
    dsgen.generate(model, out, sources=2, deepstream=str(release), options=options, engine="skip")
    dsgen.build(out)
    [config] = (instance.config for instance in read_configs(out, release))
    check_the_outputs(config, build_job(config).request, "fp16", made / "picture.png")


@pytest.mark.skipif(not MODE, reason="tests/engine has this for the stand-in")
def test_the_script_builds_and_checks(release, made, tmp_path, monkeypatch):
    if not (trtexec := find_trtexec()):
        pytest.skip("build_engine.sh needs trtexec")
    if trtexec.version < (11,):
        without_dsgen(monkeypatch)
    out = tmp_path / "out"
    dsgen.generate(made / "detector.onnx", out, deepstream=str(release), engine="skip")
    done = run_script(out)
    assert done.returncode == 0 and "not checked" not in done.stderr, done.stdout + done.stderr
    assert list(out.glob("*_fp16.engine"))


def test_the_doctor_passes_a_sound_bundle(release, made, tmp_path, monkeypatch):
    out, has_application = tmp_path / "out", survey().app is not None
    dsgen.generate(made / "detector.onnx", out, sources=2, deepstream=str(release), engine="skip")
    monkeypatch.setattr(Machine, "has_deepstream", True)  # else it leaves the engine alone
    steps = dsgen.doctor(out, picture=made / "picture.png", fps=1).bundle
    wanted = {
        "configs",
        "engine",
        "outputs",
        *["application", "objects", "speed"] * has_application,
    }
    assert wanted <= {step.name for step in steps if step.status == "passed"}, steps
    if not has_application:
        pytest.skip("its engine and outputs passed; the other steps need deepstream-app")
