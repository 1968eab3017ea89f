"""Bundles and projects that the earlier releases write, run from git's history, still open."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import dsgen
from samples.make_model import make
from tests.support import ROOT, read_config

CAMERA = "rtsp://admin:s3cret@192.0.2.1/main"


@pytest.fixture(scope="module", params=["c35a9ec", "05cae67"])
def earlier(request, tmp_path_factory):
    """Runs that commit's own command."""
    packed = subprocess.run(["git", "archive", request.param], cwd=ROOT, stdout=subprocess.PIPE)
    if packed.returncode:
        pytest.skip(f"this checkout lacks commit {request.param}")
    folder = tmp_path_factory.mktemp("earlier")
    subprocess.run(["tar", "-x"], input=packed.stdout, cwd=folder, check=True)

    def run(line):
        command = [sys.executable, "-m", "dsgen", *line.split(), "--engine", "skip"]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(folder)}, check=True)

    return run


def test_a_bundle_takes_more_sources_and_keeps_all_that_it_was_made_with(earlier, models):
    Path("mine.txt").write_text("rot\ngruen\nblau\n")
    flags = "--mean 10,20,30 --std 2,3,4 --color bgr --resize stretch --threshold 0.6 --iou 0.3"
    more = f"--labels mine.txt --precision fp32 --gpu 1 --sink file --source {CAMERA}"
    earlier(f"blobs.onnx -o old --sources 2 --deepstream 7.1 {flags} {more}")
    before = read_config("old/config_infer.txt")
    assert dsgen.generate("old", sources=8, engine="skip").sources == 8

    engine = "blobs.onnx_b8_gpu1_fp32.engine"
    before["property"] |= {"batch-size": "8", "model-engine-file": engine}
    assert read_config("old/config_infer.txt") == before
    assert Path("old/labels.txt").read_text() == "rot\ngruen\nblau\n"
    app = read_config("old/deepstream_app.txt")
    assert (app["source7"]["uri"], app["sink0"]["type"]) == (CAMERA, "3")
    assert Path("old/deepstream_app.txt").stat().st_mode & 0o077 == 0
    assert dsgen.validate("old").passed(strict=True)
    assert dsgen.generate("old", check=True).written == ()


def test_a_project_regenerates_and_finds_the_same(earlier, models):
    earlier(f"init old blobs.onnx colours.onnx --python --threshold 0.6 --source {CAMERA}")
    picture, recipe = make("shapes.png", "picture"), Path("old/dsgen.ini").read_bytes()
    before = dsgen.preview("old/dsgen.ini", picture).objects
    assert len(before) == 3
    assert dsgen.validate("old").passed(strict=True)

    dsgen.generate("old/dsgen.ini", engine="skip")
    for now, was in zip(dsgen.preview("old/dsgen.ini", picture).objects, before, strict=True):
        assert (now.label, now.children[0].label) == (was.label, was.children[0].label)
        assert now.box == pytest.approx(was.box, abs=0.1)
    assert read_config("old/deepstream_app.txt")["source0"]["uri"] == CAMERA
    assert Path("old/dsgen.ini").read_bytes() == recipe
    assert "DS007" not in [finding.code for finding in dsgen.validate("old").findings]
