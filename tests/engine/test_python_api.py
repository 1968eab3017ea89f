"""The Python back end and the pre-flight, for real, on TensorRT-RTX."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from dsgen import DsgenError
from dsgen.engine import preflight as preflight_module, python_api
from dsgen.engine.backend import find_backend, inspect_engine
from dsgen.engine.building import build_engine
from dsgen.engine.preflight import preflight
from dsgen.engine.python_api import PythonApi
from tests.support import save_model

RTX = PythonApi(Path(sys.executable), (1,), "tensorrt_rtx")


def with_graph(job, body, outputs="float[n,m] y", **weights):
    save_model(job.onnx, f"g (float[n,3,8,12] images) => ({outputs}) {{ {body} }}", **weights)
    return job


def test_a_built_engine_has_the_requested_shapes_and_profile(rtx, job):
    log = []
    assert RTX.build(replace(job, timing_cache=job.onnx.with_name("timings")), log.append), log
    info = inspect_engine(job.engine)
    assert [str(tensor) for tensor in info.inputs + info.outputs] == [
        "images [?,3,8,12] float32",
        "scores [?,5] float32",
    ]
    assert info.engine.rtx and info.engine.profile == job.profile


def test_an_rtx_engine_never_takes_the_engines_name(rtx, job):
    with pytest.raises(DsgenError, match="RTX engine, which DeepStream cannot load"):
        build_engine(job, RTX, log=job.onnx.with_name("log"))
    assert not job.engine.exists()


@pytest.fixture
def system_python(no_tensorrt, tmp_path, monkeypatch):
    """An interpreter that, unlike this one, has a module `tensorrt` with the given source."""

    def install(source):
        (tmp_path / "tensorrt.py").write_text(source)
        python = tmp_path / "python3"
        command = f"PYTHONPATH={shlex.quote(str(tmp_path))} exec {shlex.quote(sys.executable)}"
        python.write_text(f'#!/bin/sh\n{command} "$@"\n')
        python.chmod(0o755)
        monkeypatch.setattr(python_api, "SYSTEM_PYTHON", str(python))
        return python

    return install


RUNTIME = "__version__ = '10.3.0.30'\nclass ICudaEngine: num_io_tensors = 0\n"


def test_the_systems_module_is_found_from_a_virtual_environment(system_python):
    python = system_python(RUNTIME + "class Builder: pass")
    assert find_backend() == PythonApi(python, (10, 3, 0))


@pytest.mark.parametrize("source", [RUNTIME, "import os; os.abort()", "import no_libnvinfer"])
def test_a_lean_or_broken_module_is_no_back_end(system_python, source):
    system_python(source)
    assert find_backend() is None


def test_rtx_under_the_regular_name_is_no_back_end(rtx, system_python):
    system_python("from tensorrt_rtx import *\nfrom tensorrt_rtx import __version__")
    assert find_backend() is None


def test_preflight_passes_and_keeps_nothing(rtx, job):
    assert preflight(job).status == "passed"
    assert list(job.onnx.parent.iterdir()) == [job.onnx]


def test_preflight_is_skipped_without_the_extra(job, monkeypatch):
    monkeypatch.setattr(preflight_module, "find_spec", lambda name: None)
    assert preflight(job).status == "skipped"


def test_an_operator_that_only_rtx_lacks_gives_a_note(rtx, job):
    result = preflight(with_graph(job, "y = NonZero(images)", "int64[4,m] y"))
    assert result.status == "inconclusive" and "NonZero" in result.note


@pytest.mark.parametrize(
    ("body", "shape", "cause"),
    [
        ("y = Reshape(images, shape)", [1, 288], "reshape would change volume"),
        ("y = Reshape(images, shape)", [1, -1], r"'y' \[1,\?\] does not start with the batch"),
        ("y = Invented(images, shape)", [1], "Invented"),
    ],
)
def test_preflight_refuses_what_tensorrt_refuses(rtx, job, body, shape, cause):
    with pytest.raises(DsgenError, match=cause):
        preflight(with_graph(job, body, shape=shape))
