"""Slips of the hand, and odd places to write to."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import contents

DSGEN = [sys.executable, "-m", "dsgen"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("inspct", "blobs.onnx"), "Did you mean 'inspect'?"),
        (("help",), "Did you mean '--help'?"),
        (("blobs.onnx", "--source", 4), "for 4 streams write --sources"),
        (("blobs.onnx", "--source", "a.mp4", "rtsp://me:pw@cam/2"), "(rtsp://me:**@cam/2)"),
        (("blobs.onnx", "--sources", "rtsp://me:p/@w@cam/2"), "'rtsp://me:****@cam/2'"),
    ],
)
def test_wrong_usage(cli, models, args, words):
    result = cli(*args)
    assert (result.exit_code, words in result.stderr) == (2, True)


def test_a_model_may_be_named_almost_like_a_command(cli, models):
    Path("blobs.onnx").rename("built")
    assert cli("built", "--engine", "skip").exit_code == 0


def test_what_is_given_in_a_model_s_place(cli, models):
    assert cli("rtsp://me:pw@cam/1").stderr.startswith("error: rtsp:/me:**@cam/1: no such file")
    Path("dsgen.ini").touch()
    assert "name its recipe, dsgen.ini" in cli(".").stderr


def test_a_tilde_that_the_shell_left_alone(cli, models, monkeypatch):
    monkeypatch.setenv("HOME", str(models))
    cli("blobs.onnx", "--output=~/out", "--labels=~/colours.names", "--engine=skip")
    assert Path("out/labels.txt").read_text() == "red\ngreen\nblue\n"


def test_a_loop_of_links_as_the_folder(cli, models):
    Path("loop").symlink_to("loop")
    result = cli("blobs.onnx", "-o", "loop", "--engine=skip")
    assert (result.exit_code, result.stderr.splitlines()[1]) == (1, "help: check the path")


def test_rewrite_replaces_neither_its_input_nor_a_special_file(cli, models):
    os.mkfifo("pipe")
    Path("link.onnx").symlink_to("blobs.onnx")
    before = contents(models)
    for output, words in (("link.onnx", "this is your input"), ("pipe", "not a regular file")):
        assert words in cli("rewrite", "blobs.onnx", "-o", output, "--force").stderr
    assert contents(models) == before


def test_rewrite_points_out_an_engine_of_the_earlier_model(cli, models):
    Path("a[1].onnx_b4_gpu0_fp16.engine").touch()
    result = cli("rewrite", "blobs.onnx", "-o", "a[1].onnx")
    assert "delete a[1].onnx_b4_gpu0_fp16.engine" in result.stdout


def test_a_name_that_the_locale_cannot_spell(models):
    Path("blobs.onnx").rename("\u6a21.onnx")
    latin = {**os.environ, "PYTHONIOENCODING": "latin-1"}
    result = subprocess.run([*DSGEN, "inspect", "\u6a21.onnx"], env=latin, capture_output=True)
    assert (result.returncode, rb"\u6a21.onnx" in result.stdout) == (0, True)


def test_output_that_cannot_be_written():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([*DSGEN, "explain"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.stderr.startswith("error: [Errno 28]")
    assert "Traceback" not in result.stderr
