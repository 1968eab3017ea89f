"""What happens to weights before any framework runs."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from dsgen.frameworks.export import Export
from dsgen.frameworks.recording import record
from dsgen.frameworks.reference import Reference
from dsgen.frameworks.weights import find_weights
from tests.reference.conftest import save_raw


@pytest.fixture
def checkpoint(cli):
    """Unpickling it would make a folder."""
    with zipfile.ZipFile("best.pt", "w") as archive:
        archive.writestr("best/data.pkl", b"cos\nmkdir\n(Vsprung\ntR.ultralytics.nn.tasks")
    return "best.pt"


def test_a_missing_framework_is_named_with_what_to_install(cli, checkpoint):
    refusal = cli(checkpoint, "--framework-python", sys.executable).stderr
    assert f"{sys.executable} -m pip install ultralytics" in refusal
    assert "not a Python" in cli("init", "p", checkpoint, "--framework-python", "none").stderr
    assert [path.name for path in Path().iterdir()] == [checkpoint]


@pytest.mark.parametrize("words", [("best.pt", "-o", "out"), ("init", "out", "best.pt")])
def test_a_folder_keeps_its_export_until_the_weights_change(
    cli, script, checkpoint, monkeypatch, words
):
    """A script in onnxruntime stands for the framework. `make test-torch` has the real ones."""
    reference, exports = Reference(script("run(stretched() - 7)"), Path(), 60), []

    def export(weights, python, size, pictures, scratch):
        exports.append(save_raw(seed=len(exports)))
        recordings = [record(reference, picture) for picture in pictures]
        return Export(Path(shutil.copy("m.onnx", scratch)), None, recordings)

    monkeypatch.setattr("dsgen.frameworks.export.export", export)
    assert "(pixel - 7) (measured" in cli(*words, "--engine", "skip").stdout
    target = "out/dsgen.ini" if "init" in words else "out"
    assert (cli(target, "--check").exit_code, len(exports)) == (0, 1)
    with zipfile.ZipFile(checkpoint, "a") as archive:
        archive.writestr("best/data/0", b"trained again")
    assert "best.onnx" in cli(target, "--engine", "skip").stdout
    Path(checkpoint).unlink()
    assert (cli(target, "--check").exit_code, len(exports)) == (0, 2)
    assert cli("validate", "out", "--strict").exit_code == 0


def test_inspect_and_validate_never_unpickle(cli, checkpoint):
    Path("c.txt").write_text(f"[property]\ngie-unique-id=1\nonnx-file={checkpoint}\n")
    for words in (("inspect", checkpoint), ("validate", "c.txt")):
        assert "PyTorch checkpoint" in cli(*words).output
    assert not Path("sprung").exists()


@pytest.mark.parametrize("named", ["", "snapshots/abc", "snapshots/abc/model.safetensors"])
def test_a_model_in_the_hubs_cache_has_its_own_name(tmp_path, named):
    home = tmp_path / "models--timm--resnet18.a1_in1k"
    for folder in ("blobs", "refs", "snapshots/abc"):
        (home / folder).mkdir(parents=True)
    (home / "refs/main").write_text("abc")
    for number, name in enumerate(("config.json", "model.safetensors")):
        (home / f"blobs/{number}").write_text(json.dumps({"pretrained_cfg": {}}))
        (home / "snapshots/abc" / name).symlink_to(f"../../blobs/{number}")
    found = find_weights(home / named)
    assert (found.name, found.framework) == ("resnet18.a1_in1k", "timm")


def test_a_folder_with_only_a_pickle_is_refused(cli):
    Path("m").mkdir()
    Path("m/config.json").write_text("{}")
    Path("m/pytorch_model.bin").touch()
    assert "no .safetensors file" in cli("m").stderr
