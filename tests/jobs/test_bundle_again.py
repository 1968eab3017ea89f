import shutil
from pathlib import Path

import onnx
import pytest

import dsgen
from tests.jobs.test_generate import save_engine
from tests.support import contents, read_config

SKIP = ("--engine", "skip")
CAMERA = "rtsp://admin:s3cret@192.0.2.1/main"


@pytest.fixture
def bundle(cli, models):
    flags = "--mean", "10,20,30", "--color", "bgr", "--threshold", 0.7, "--sink", "none"
    cli("colours.onnx", *flags, "--deepstream", 7.1, "--source", CAMERA, "-o", "out", *SKIP)
    return Path("out")


def kept_flags(folder, batch):
    config, app = (
        read_config(folder / "config_infer.txt")["property"],
        read_config(folder / "deepstream_app.txt"),
    )
    assert (config["offsets"], config["model-color-format"]) == ("10;20;30", "1")
    assert (config["classifier-threshold"], config["batch-size"]) == ("0.7", str(batch))
    assert (app[f"source{batch - 1}"]["uri"], app["sink0"]["type"]) == (CAMERA, "1")
    return "DeepStream 7.1" in (folder / "config_infer.txt").read_text()


def test_a_bundle_keeps_its_flags_and_no_uri(cli, bundle):
    before = contents(bundle)
    assert "192.0.2" not in before["dsgen.json"].decode()
    assert "is up to date" in cli(bundle, *SKIP).stdout
    assert contents(bundle) == before
    assert cli(bundle, "--sources", 8, *SKIP).exit_code == 0
    assert kept_flags(bundle, 8)
    dsgen.generate(bundle, "copy", engine="skip")
    assert kept_flags(Path("copy"), 8)


def test_a_bundle_that_has_left_its_original_still_changes_its_batch(cli, bundle):
    moved = Path(shutil.move(bundle, "target/deep/out"))
    assert cli(moved, "--sources", 2, *SKIP).exit_code == 0
    assert kept_flags(moved, 2)
    before, refusal = contents(moved), cli(moved, "--mean", 5, *SKIP)
    assert "colours.onnx: this change needs a file" in refusal.stderr
    assert contents(moved) == before


def test_generating_from_the_model_again_says_which_flags_go(cli, bundle):
    assert "run `dsgen out`" in cli("colours.onnx", "-o", "out", *SKIP).stderr
    again = cli("colours.onnx", "-o", "out", "--force", "--color", "bgr", *SKIP)
    assert "had --mean, --threshold, --source, --sink, --deepstream, which" in again.stdout


@pytest.mark.parametrize("syntax", ["txt", "yaml"])
def test_sources_of_every_kind_come_back(models, syntax):
    uris = ["/dev/video1", "/videos/a b.mp4", CAMERA, "csi://0"]
    dsgen.generate("colours.onnx", "out", uris=uris, config_format=syntax, engine="skip")
    assert set(dsgen.generate("out", engine="skip").written) <= {"dsgen.json"}


def test_labels_outlive_the_side_file_that_they_came_from(cli, models):
    Path("colours.names").write_text("one\ntwo\nthree")
    cli("colours.onnx", "-o", "out", *SKIP)
    Path("colours.names").unlink()
    assert "colours.names is not there" in cli("out", "--sources", 2, *SKIP).stdout
    assert Path("out/labels.txt").read_text().strip() == "one;two;three"
    Path("new.txt").write_text("a\nb\nc")
    cli("out", "--labels", "new.txt", *SKIP)
    assert Path("out/labels.txt").read_text().strip() == "a;b;c"


def test_no_new_file_is_passed_over_in_silence(cli, models):
    Path("my.txt").write_text("a\nb\nc")
    cli("colours.onnx", "--labels", "my.txt", "-o", "out", *SKIP)
    assert "typo: no such file" in cli("out", "--pictures", "typo", *SKIP).stderr
    model = onnx.load("colours.onnx")
    model.doc_string = "trained again"
    onnx.save(model, "colours.onnx")
    Path("my.txt").rename("away.txt")
    assert "my.txt: this change needs a file" in cli("out", *SKIP).stderr
    Path("away.txt").rename("my.txt")
    assert "now has the new model" in cli("out", *SKIP).stdout
    Path("colours.onnx").unlink()
    Path("new").mkdir()
    Path("new/my.txt").write_text("x\ny\nz")
    assert "this change needs a file" in cli("out", "--labels", "new/my.txt", *SKIP).stderr


def test_the_last_copy_of_a_calibration_cache_is_saved(cli, models):
    Path("my.cache").write_text(text := "TRT-8601-EntropyCalibration2\nimage: 3c010a14\n")
    cli("colours.onnx", "--precision", "int8", "--calibration", "my.cache", "-o", "out", *SKIP)
    Path("my.cache").unlink()
    assert cli("out", "--precision", "fp16", *SKIP).exit_code == 0
    assert Path("out/calibration.cache.orig").read_text() == text


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_bundle_around_an_engine_takes_more_sources(cli, models, monkeypatch, is_gone):
    plan = save_engine(batches=(1, 4, 8))
    Path("my.txt").write_text("a\nb\nc")
    cli("net.engine", "--labels", "my.txt", "--task", "classification", "-o", "out")
    if is_gone:
        Path("net.engine").unlink()
    monkeypatch.chdir("out")
    assert cli(".", "--sources", 8).exit_code == 0
    assert cli(".", "--sources", 9).exit_code == 1
    config = read_config("config_infer.txt")["property"]
    assert (config["batch-size"], Path(config["model-engine-file"]).read_bytes()) == ("8", plan)
    assert Path("labels.txt").read_text() == "a;b;c\n"
