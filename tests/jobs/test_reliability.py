"""Bad files, kills, full disks and rivals, with real processes."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import onnx
import pytest

import dsgen
from tests.engine.engine_files import engine_bytes
from tests.support import contents, noise, save_model

DSGEN = [sys.executable, "-m", "dsgen"]
REPLACE = ["blobs.onnx", "-o", "out", "--force", "--engine", "skip"]


def run(*args, limits=(), **options):
    def restrict():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        for kind, value in limits:
            resource.setrlimit(kind, (value, value))

    return subprocess.run(args, capture_output=True, text=True, preexec_fn=restrict, **options)


def write(data):
    return lambda path: path.write_bytes(data)


def checkpoint(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model/data.pkl", "")


def with_weights_at(location):
    def make(path):
        text = "g (float[1,3,8,8] x) => (y) { y = Conv(x, w) }"
        model = onnx.load(save_model(path, text, w=noise(2, 3, 1, 1)))
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
        model.graph.initializer[0].ClearField("raw_data")
        path.write_bytes(model.SerializeToString())

    return make


def with_input(image):
    return lambda path: save_model(path, f"g ({image} x) => (y) {{ y = Neg(x) }}")


BAD_FILES = {
    "no such file": lambda path: None,
    "empty": write(b""),
    "ONNX file is cut short": lambda path: path.write_bytes(Path("faces.onnx").read_bytes()[:9000]),
    "Git LFS pointer": write(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n"),
    "HTML page": write(b"\n<!DOCTYPE html><html></html>"),
    "torch.onnx.export": checkpoint,
    "'w.data' is missing": with_weights_at("w.data"),
    "outside the model's folder": with_weights_at("../faces.onnx"),
    "too large": with_input("float[1,3,1000000,1000000]"),
    "--width and --height": with_input("float[1,3,h,w]"),
    "4 channels": with_input("float[1,4,8,8]"),
    "cut short": write(engine_bytes((10, 3, 0, 26), {"x": (1, 3, 8, 8)}, {"y": (1, 2)})[:-40]),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_one_error_and_nothing_is_written(cli, models, cause):
    Path("in").mkdir()
    BAD_FILES[cause](Path("in/bad.onnx"))
    before = sorted(models.rglob("*"))
    if cause == "too large":  # it must be refused before any memory is taken for it
        result = run(*DSGEN, "in/bad.onnx", limits=[(resource.RLIMIT_AS, 6 << 30)])
        status = result.returncode
    else:
        status = (result := cli("in/bad.onnx")).exit_code
    error, help = result.stderr.splitlines()
    assert (status, result.stdout, sorted(models.rglob("*"))) == (1, "", before)
    assert (error.startswith("error: in/bad.onnx: "), help.startswith("help: ")) == (True, True)
    assert cause in result.stderr


@pytest.fixture
def old(models):
    dsgen.generate("colours.onnx", "out", engine="skip")
    return contents("out")


def test_the_next_run_clears_away_what_a_killed_one_left(old):
    code = "import dsgen, os; dsgen.generate('blobs.onnx', 'out', force=True, progress=stop)"
    stop = "stop = lambda step: step.startswith('validating') and os.kill(os.getpid(), 9); "
    assert run(sys.executable, "-c", stop + code).returncode == -signal.SIGKILL
    assert (contents("out"), len(list(Path().glob(".dsgen-*")))) == (old, 1)
    assert run(*DSGEN, *REPLACE).returncode == 0
    assert list(Path().glob(".dsgen-*")) == []


def test_a_terminated_run_leaves_nothing_behind(old):
    code = """
import os, signal, dsgen.cli, dsgen.disk.folders
dsgen.disk.folders.Draft.differences = lambda draft: os.kill(os.getpid(), signal.SIGTERM)
dsgen.cli.main()"""
    result = run(sys.executable, "-c", code, *REPLACE)
    assert (result.returncode, contents("out"), list(Path().glob(".dsgen-*"))) == (1, old, [])


@pytest.mark.parametrize("room", [100, 3000])
def test_a_disk_that_takes_no_more(old, room):
    result = run(*DSGEN, *REPLACE, limits=[(resource.RLIMIT_FSIZE, room)])
    assert (result.returncode, contents("out"), list(Path().glob(".dsgen-*"))) == (1, old, [])
    assert result.stderr.startswith("error: out: ")
    assert "free disk space" in result.stderr


def test_a_read_only_folder(old):
    # Root may write anywhere, unless it gives up that right.
    without_privilege = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if without_privilege and (
        not shutil.which("setpriv") or run(*without_privilege, "true").returncode
    ):
        pytest.skip("root cannot give up its privileges here")
    Path("out").chmod(0o555)
    result = run(*without_privilege, *DSGEN, *REPLACE)
    assert (result.returncode, contents("out")) == (1, old)
    assert result.stderr.startswith("error: out: permission denied")


@pytest.mark.parametrize(("flags", "statuses"), [(["--force"], [0, 0]), ([], [0, 1])])
def test_two_runs_at_once_leave_one_whole_bundle(models, flags, statuses):
    names = ("colours", "blobs")
    for name in names:
        dsgen.generate(f"{name}.onnx", name, engine="skip")
    commands = ([*DSGEN, f"{name}.onnx", "-o", "out", "--engine=skip", *flags] for name in names)
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert sorted(process.wait() for process in runs) == statuses
    assert contents("out") in map(contents, names)
