import json
import os
import shlex
import sys

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from dsgen.cli import main
from dsgen.engine import python_api, trtexec
from tests.support import ROOT

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `dsgen ARGS` in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*args, input=None):
        return CliRunner().invoke(main, list(map(str, args)), input=input, catch_exceptions=False)

    return run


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
