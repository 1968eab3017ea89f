import json
import os
import shutil
import subprocess
from pathlib import Path

import paho
import pytest

from dsgen.disk.locks import locked
from tests.script.mosquitto import Mosquitto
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
def start_script(gstreamer, tmp_path):
    """Start a project's pipeline.py from another folder. `found` is what each model is to find."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/paho").symlink_to(Path(paho.__file__).parent)
    started = []

    def start(script, found):
        scene, log = tmp_path / "found.json", tmp_path / "elements.json"
        scene.write_text(json.dumps(found))
        release = json.loads(Path(script).with_name("dsgen.json").read_text())["deepstream"]
        env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        env |= {"STANDIN_RELEASE": release, "STANDIN_PAHO": str(tmp_path / "site")}
        command = [gstreamer, "-B", HERE / "standins/run.py", Path(script).resolve(), scene, log]
        with (tmp_path / "stdout").open("w") as out, (tmp_path / "stderr").open("w") as errors:
            started.append(subprocess.Popen(command, stdout=out, stderr=errors, cwd="/", env=env))
        return Run(started[-1], tmp_path)

    yield start
    for process in started:
        process.kill()
        process.wait()


class Run:
    def __init__(self, process, folder):
        self._process, self._folder = process, folder

    def finish(self, signal=None):
        if signal:
            self._process.send_signal(signal)
        self.returncode = self._process.wait(120)
        return self

    @property
    def frames(self):
        """Or events: the whole lines so far."""
        return [json.loads(x) for x in (self._folder / "stdout").read_text().split("\n")[:-1]]

    @property
    def stderr(self):
        return (self._folder / "stderr").read_text()

    @property
    def elements(self):
        return json.loads((self._folder / "elements.json").read_text())


@pytest.fixture
def run_script(start_script):
    return lambda script, found: start_script(script, found).finish()


@pytest.fixture
def mosquitto(tmp_path):
    """A real broker on loopback. It has not been started."""
    program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
    if not (program and shutil.which("mosquitto_passwd")):
        pytest.skip("install mosquitto")
    broker = Mosquitto(program, tmp_path / "mosquitto")
    yield broker
    broker.close()
