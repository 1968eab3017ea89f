import json
import os
import shlex
import sys
from importlib.util import find_spec

import pytest

from dsgen.engine import python_api, trtexec
from dsgen.engine.request import BuildRequest
from tests.support import ROOT, noise, save_model


@pytest.fixture
def no_tensorrt(monkeypatch):
    """Hide the TensorRT that this machine may have."""
    folders = os.environ["PATH"].split(os.pathsep)
    kept = [folder for folder in folders if not os.access(f"{folder}/trtexec", os.X_OK)]
    monkeypatch.setenv("PATH", os.pathsep.join(kept))
    monkeypatch.delenv("TRTEXEC", raising=False)
    monkeypatch.setattr(trtexec, "USUAL_PLACES", ())
    monkeypatch.setattr(python_api, "SYSTEM_PYTHON", "/nowhere/python3")
    monkeypatch.setattr(python_api, "find_spec", lambda name: None)


@pytest.fixture
def standin(no_tensorrt, tmp_path_factory, monkeypatch):
    """Put a stand-in trtexec on the PATH. The result lists the flags of its builds so far."""
    folder = tmp_path_factory.mktemp("bin")
    calls = folder / "calls"
    calls.touch()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STANDIN_CALLS", str(calls))

    def install(version="10.3.0", fault=""):
        monkeypatch.setenv("STANDIN_FAULT", fault)
        command = shlex.join([sys.executable, "-m", "tests.engine.standin_trtexec", version])
        script = f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(ROOT))} exec {command} "$@"\n'
        (folder / "trtexec").write_text(script)
        (folder / "trtexec").chmod(0o755)
        return lambda: list(map(json.loads, calls.read_text().splitlines()))

    return install


@pytest.fixture
def rtx():
    if find_spec("tensorrt_rtx") is None:
        pytest.skip("TensorRT-RTX is not installed")


@pytest.fixture
def job(tmp_path):
    """A request to build a small classifier for four sources."""
    model = save_model(
        tmp_path / "net.onnx",
        """g (float[n,3,8,12] images) => (float[n,5] scores) {
            c = Conv(images, w)  p = GlobalAveragePool(c)  scores = Flatten(p) }""",
        w=noise(5, 3, 3, 3),
    )
    engine = tmp_path / "net.onnx_b4_gpu0_fp16.engine"
    return BuildRequest(onnx=model, engine=engine, inputs={"images": (3, 8, 12)}, batch=4)
