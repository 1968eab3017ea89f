"""`--check`, `--json`, `--max-sources`, `--unset`, and a project that is behind its recipe."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import dsgen
from samples.make_model import make
from tests.support import ROOT, contents, read_config

SKIP = ("--engine", "skip")


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


@pytest.fixture
def project(cli, models):
    assert cli("init", "p", "blobs.onnx", "--threshold", 0.4, *SKIP).exit_code == 0
    return Path("p/dsgen.ini")


def test_check_names_what_a_changed_recipe_would_change_and_writes_nothing(cli, project):
    assert cli(project, "--check").exit_code == 0
    edit(project, "threshold = 0.4", "threshold = 0.5")
    before, result = contents("."), cli(project, "--check")
    assert (result.exit_code, contents(".")) == (1, before)
    assert "blobs/config_infer.txt" in result.output
    assert "labels.txt" not in result.output


def test_the_pre_commit_hook_checks_the_project(cli, project, monkeypatch):
    _, hook = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    command = [*hook["entry"].split()[1:], *hook["args"]]
    monkeypatch.chdir("p")
    assert cli(*command).exit_code == 0
    edit("dsgen.ini", "= 0.4", "= 0.5")
    assert cli(*command).exit_code == 1


def test_check_takes_a_bundle_or_its_model(cli, models):
    assert cli("blobs.onnx", "--check").exit_code == 1
    assert not Path("blobs-deepstream").exists()
    cli("blobs.onnx", *SKIP)
    for target in ("blobs.onnx", "blobs-deepstream"):
        assert cli(target, "--check").exit_code == 0
        assert cli(target, "--check", "--sources", 2).exit_code == 1


@pytest.mark.parametrize("target", ["p", "p/dsgen.ini"])
def test_validate_tells_of_a_stale_project(cli, project, target):
    edit(project, "threshold = 0.4", "threshold   = 0.4  # only a remark")
    assert cli("validate", target, "--strict").exit_code == 0
    edit(project, "= 0.4", "= 0.5")
    result = cli("validate", target, "--strict")
    assert (result.exit_code, "DS007" in result.output, "stale" in result.output) == (1, True, True)
    cli(project, *SKIP)
    assert cli("validate", target, "--strict").exit_code == 0
    make("p/originals/blobs/blobs.onnx", "embedder")
    assert "originals/blobs/blobs.onnx has changed" in cli("validate", target).output


def test_validate_finds_a_fault_in_the_recipe(project):
    edit(project, "threshold = 0.4", "treshold = 0.4")
    (fault,) = [each for each in dsgen.validate(project).findings if each.severity == "error"]
    assert (fault.code, "did you mean `threshold`" in fault.message) == ("DS006", True)


@pytest.mark.parametrize("words", [("blobs.onnx", "-o", "out"), ("init", "out", "blobs.onnx")])
def test_the_report_as_json(cli, models, words):
    report = json.loads(cli(*words, "--sources", 3, "--json", *SKIP).stdout)
    (bundle,) = report["bundles"]
    assert (report["sources"], bundle["batch"], bundle["task"]) == (3, 3, "detection")
    assert bundle["decisions"]["color"]["value"] == "rgb"
    assert sorted(report["written"]) == sorted(contents("out"))


def test_a_camera_within_max_sources_builds_nothing(cli, models, standin):
    builds = standin()
    cli("blobs.onnx", "-o", "b", "--sources", 2, "--max-sources", 8, "--deepstream", 7.1)
    assert dsgen.validate("b").passed(strict=True)
    assert cli("b", "--sources", 3).exit_code == 0
    keys = read_config("b/config_infer.txt")["property"]
    assert (keys["batch-size"], len(builds())) == ("8", 1)
    assert Path("b/blobs.onnx_b8_gpu0_fp16.engine").is_file()
    # The muxer would wait for frames that never come.
    assert read_config("b/deepstream_app.txt")["streammux"]["batch-size"] == "3"
    assert "max" in cli("b", "--sources", 9).stderr


def test_a_stored_flag_can_be_unset(cli, models):
    cli("blobs.onnx", "-o", "plain", *SKIP)
    cli("blobs.onnx", "-o", "b", "--threshold", 0.7, "--color", "bgr", "--sink", "file", *SKIP)
    assert "did you mean threshold?" in cli("b", "--unset", "treshold").stderr
    cli("b", "--unset", "threshold", "--unset", "color", "--unset", "sink", *SKIP)
    assert contents("b") == contents("plain")


def test_two_runs_at_once_keep_both_changes(models):
    dsgen.generate("blobs.onnx", "b", engine="skip")
    changes = ("--sink", "file"), ("--threshold", "0.7")
    runs = [subprocess.Popen([sys.executable, "-m", "dsgen", "b", *SKIP, *c]) for c in changes]
    assert [run.wait() for run in runs] == [0, 0]
    assert read_config("b/deepstream_app.txt")["sink0"]["type"] == "3"
    assert read_config("b/config_infer.txt")["class-attrs-all"]["pre-cluster-threshold"] == "0.7"


@pytest.mark.parametrize(
    "flags", ["--sources 4 --dla 0 --deepstream 5.1", "--dla 0 --precision fp32 --deepstream 7.1"]
)
def test_a_bundle_and_a_project_are_checked_alike(cli, models, flags):
    bundle, project = (
        cli(*words, *flags.split(), *SKIP)
        for words in (["blobs.onnx"], ["init", "p", "blobs.onnx"])
    )
    assert bundle.exit_code == project.exit_code == 1
    assert bundle.stderr.split("DLA")[1][:12] == project.stderr.split("DLA")[1][:12]
