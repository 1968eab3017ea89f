import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from dsgen.disk.locks import locked
from tests.support import ROOT

HERE = Path(__file__).parent
_PACKAGES = ("python=3.11", "pygobject", "gstreamer", "gst-plugins-base", "gst-python")
_PROBE = """import gi; gi.require_version("Gst", "1.0")
from gi.repository import Gst
from gi.overrides import Gst as overrides
Gst.init(None); assert Gst.ElementFactory.find("uridecodebin")"""


def _has_gstreamer(python):
    command = [python, "-c", _PROBE]
    return Path(python).exists() and not subprocess.run(command, capture_output=True).returncode


@pytest.fixture(scope="session")
def gstreamer():
    """A Python with real GStreamer: the system's, else conda-forge's, installed on first use."""
    if _has_gstreamer("/usr/bin/python3"):
        return "/usr/bin/python3"
    prefix = ROOT / ".venv/gstreamer"
    python = prefix / "bin/python"
    prefix.parent.mkdir(exist_ok=True)
    with locked(prefix.parent):
        if _has_gstreamer(python):
            return python
        if not shutil.which("micromamba"):
            pytest.skip("install python3-gst-1.0 and gstreamer1.0-plugins-base, or micromamba")
        shutil.rmtree(prefix, ignore_errors=True)
        channel = ("--override-channels", "-c", "conda-forge")
        command = ["micromamba", "create", "-qy", "-p", prefix, *channel, *_PACKAGES]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            pytest.skip(f"micromamba cannot install GStreamer: {done.stderr[-300:]}")
    return python


@pytest.fixture
def run_script(gstreamer, tmp_path):
    """Run a project's pipeline.py from another folder. `found` is what each model is to find."""

    def run(script, found):
        scene, log = tmp_path / "found.json", tmp_path / "elements.json"
        scene.write_text(json.dumps(found))
        release = json.loads(Path(script).with_name("dsgen.json").read_text())["deepstream"]
        env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        done = subprocess.run(
            [gstreamer, "-B", HERE / "standins/run.py", Path(script).resolve(), scene, log],
            capture_output=True,
            text=True,
            cwd="/",
            env=env | {"STANDIN_RELEASE": release},
            timeout=120,
        )
        done.frames = [json.loads(line) for line in done.stdout.splitlines()]
        done.elements = json.loads(log.read_text()) if log.exists() else None
        return done

    return run
