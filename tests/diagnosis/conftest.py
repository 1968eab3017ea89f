import json
import os
import shlex
import shutil
import sys
import tempfile

import pytest

from dsgen.diagnosis import machine
from tests.support import ROOT


@pytest.fixture
def laptop(no_tensorrt, tmp_path_factory, monkeypatch):
    """Hide whatever of NVIDIA's this machine has. The result stands for its root folder."""
    root = tmp_path_factory.mktemp("root")
    (root / "bin").mkdir()
    hidden, which = ("nvidia-smi", "deepstream-app", "gst-inspect-1.0"), shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name: which(name, path=root / "bin" if name in hidden else None)
    )
    monkeypatch.setattr(machine, "DEEPSTREAM", root)
    monkeypatch.setattr(machine, "installed_release", lambda: None)
    monkeypatch.setattr(machine, "JETSON_MODEL", root / "model")
    monkeypatch.setattr(machine, "JETSON_RELEASE", root / "nv_tegra_release")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("a temp")))
    return root


@pytest.fixture
def target(laptop, standin, monkeypatch):
    """Make it a sound machine with DeepStream 7.1, but for what the arguments say."""

    def program(name, text):
        (laptop / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (laptop / "bin" / name).chmod(0o755)

    def install(fault="", trtexec=("10.3.0",), smi="echo Tesla T4, 560.35.03", lacks="-", **given):
        versions = {"release": "7.1", "driver_cuda": "12.6", "cuda": "12.6", "tensorrt": "10.3"}
        settings = {**versions, **given, "fault": fault, "seen": str(laptop / "seen")}
        monkeypatch.setenv("STANDIN_APP", json.dumps(settings))
        python = shlex.join([sys.executable, "-u", "-m", "tests.diagnosis.standin_app"])
        program("deepstream-app", f'PYTHONPATH={shlex.quote(os.fspath(ROOT))} exec {python} "$@"')
        blacklist = "printf 'Blacklisted files:\\n  libnvdsgst_infer.so\\n'"
        program("gst-inspect-1.0", f'case "$1" in {lacks}) exit 255;; -b) {blacklist};; esac')
        if smi:
            program("nvidia-smi", smi)
        return standin(*trtexec) if trtexec else None

    return install
