"""Weights give their framework's own results. `make test-torch` runs these."""

import json
import math
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import dsgen
from tests.reference import in_framework
from tests.support import ROOT, SHARED, assert_builds, contents, needs_shared

PYTHON = os.environ.get("FRAMEWORK_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="they need torch: run `make test-torch`")
SKIP = ("--engine", "skip", "--framework-python", PYTHON)


def python(*words):
    done = subprocess.run([PYTHON, *map(str, words)], check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout.splitlines()[-1] if done.stdout else ""


def assert_same(wanted, picture, pixels, least=0.32):
    """Results near the threshold may come or go."""
    found = dsgen.preview("b/config_infer.txt", picture).objects
    sure = [each for each in wanted if each["score"] > least]
    assert sure
    assert len(sure) <= len(found) <= len(wanted) + 1
    for each in sure:
        place = np.array(each.get("box") or each.get("turned", [0, 0])[:2] * 2)
        own = min(found, key=lambda o: abs(o.box - place).sum())
        assert each["label"].startswith(own.label)
        assert own.confidence == pytest.approx(each["score"], abs=0.06)
        assert own.box == pytest.approx(each.get("box", own.box), abs=pixels)
        if points := each.get("points"):
            assert np.array(own.keypoints)[:, :2] == pytest.approx(np.array(points), abs=pixels)
        if turned := each.get("turned"):
            assert np.add(own.box[:2], own.box[2:]) / 2 == pytest.approx(turned[:2], abs=pixels)
            assert abs(math.sin(2 * (math.radians(own.angle) - turned[4]))) < 0.1


@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb", "classify"])
def test_a_checkpoint_of_each_task(cli, task):
    python(in_framework.__file__, "train", task)
    Path("w").mkdir()
    weights = Path(f"{task}.pt").rename(f"w/{task}.pt")
    before = contents("w")
    assert cli(weights, "-o", "b", "--sources", 4, *SKIP).exit_code == 0
    assert contents("w") == before
    in_framework.scene(1001, (192, 144))[0].save("p.png")
    assert_same(
        json.loads(python(in_framework.__file__, "ultralytics", weights, "p.png")), "p.png", 2
    )
    assert dsgen.validate("b").passed(strict=True)
    assert_builds(f"b/{task}.onnx")
    weights.unlink()
    assert cli("b", "--precision", "fp32", "--deepstream", 7.1, "--engine", "skip").exit_code == 0


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "timm/resnet18.a1_in1k",
        "microsoft/resnet-50",
        "google/vit-base-patch16-224",
        "facebook/detr-resnet-50",
    ],
)
def test_trained_weights_in_the_hubs_cache(cli, name):
    fetch = f"print(h.snapshot_download({name!r}, allow_patterns=['*.json', '*.safetensors']))"
    folder, picture = (
        python("-c", f"import huggingface_hub as h; {fetch}"),
        SHARED / "models/chelsea.png",
    )
    if "detr" in name:  # its size follows the picture's, and the export's is that for a frame
        ImageOps.fit(Image.open(picture), (1280, 720)).save(picture := "frame.png")
    assert cli(folder, "-o", "b", *SKIP).exit_code == 0
    wanted = json.loads(python(in_framework.__file__, "hub", folder, picture))
    assert_same(wanted, picture, 6, 0.6 if len(wanted) > 1 else 0)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_manuals_command_finds_the_framework_on_the_path(cli, monkeypatch, page):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{Path(PYTHON).parent}")
    python("-c", "from ultralytics import YOLO; YOLO('yolo11n.yaml').save('best.pt')")
    (words,) = re.findall(r"^dsgen (best.pt[^#\n]*)", (ROOT / page).read_text(), re.MULTILINE)
    assert cli(*words.split()).exit_code == 0
    assert dsgen.validate("best-deepstream").passed(strict=True)


@pytest.mark.parametrize("target", ["b", "p/dsgen.ini"])
def test_new_weights_are_exported_again(cli, target):
    def save(name):
        python("-c", f"from ultralytics import YOLO; YOLO({name!r}).save('best.pt')")

    save("yolo11n.yaml")
    small = "--width", 64, "--height", 64
    cli(*(("best.pt", "-o", "b") if target == "b" else ("init", "p", "best.pt")), *small, *SKIP)
    assert cli(target, "--check").exit_code == 0
    save("yolo11n-pose.yaml")
    assert "pose" in cli(target, *SKIP).stdout
    assert cli(target, "--check").exit_code == 0


def test_a_recipe_may_name_weights(cli):
    python("-c", "from ultralytics import YOLO; YOLO('yolo11n.yaml').save('best.pt')")
    Path("dsgen.ini").write_text("[models]\n[[m]]\nfile = best.pt\nwidth = 64\nheight = 64\n")
    assert cli("dsgen.ini", *SKIP).exit_code == 0
    assert cli("dsgen.ini", "--check").exit_code == cli("validate", ".", "--strict").exit_code == 0


@pytest.mark.parametrize(
    ("model", "words"), [("Net().eval()", "pixel / 255 (m"), ("Net()", "hides")]
)
def test_a_script_that_calls_forward_itself(cli, model, words):
    Path("demo.py").write_text(f"""import sys, torch, torchvision
from PIL import Image
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__(); torch.manual_seed(0); self.conv = torch.nn.Conv2d(3, 8, 8, 8)
    def forward(self, x):
        return self.conv((x - 0.5) / 0.25).flatten(1)[:, :50]
if sys.argv[1] == "export":
    torch.onnx.export(Net(), (torch.zeros(1, 3, 64, 64),), "m.onnx", dynamo=False)
else:
    picture = Image.open(sys.argv[1]).resize((64, 64))
    {model}.forward(torchvision.transforms.functional.to_tensor(picture)[None])""")
    python("demo.py", "export")
    assert words in cli("m.onnx", "--reference", f"{PYTHON} demo.py {{}}", *SKIP).output


def test_a_checkpoint_that_would_run_code_is_refused(cli):
    made = """import os, torch
class Trap:
    def __reduce__(self): return os.mkdir, (os.path.abspath("sprung"),)
torch.save({"docs": "https://docs.ultralytics.com", "model": Trap()}, "best.pt")"""
    python("-c", made)
    assert "asks for posix.mkdir" in cli("best.pt", *SKIP).stderr
    assert not Path("sprung").exists()


def test_a_folders_own_code_never_runs(cli):
    Path("m").mkdir()
    config = {"architectures": ["Own"], "model_type": "own", "auto_map": {"AutoModel": "own.Own"}}
    Path("m/config.json").write_text(json.dumps(config))
    Path("m/own.py").write_text(f"open({str(Path('sprung').absolute())!r}, 'w')")
    Path("m/model.safetensors").touch()
    assert "runs no code from the model's folder" in cli("m", *SKIP).stderr
    assert not Path("sprung").exists()


TORCH_DEMO = """import sys, torch
from PIL import Image
from torchvision import transforms as T
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 8, 8), torch.nn.BatchNorm2d(8), torch.nn.ReLU())
net.eval()
normalise = T.Normalize((0.5, 0.5, 0.5), (0.25, 0.25, 0.25))
if sys.argv[1] == "export":
    x = (torch.zeros(1, 3, 64, 64),)
    torch.onnx.export(net, x, "right.onnx", dynamo=False)
    torch.onnx.export(torch.nn.Sequential(normalise, net), x, "inside.onnx", dynamo=False)
    net[1].running_mean += 0.2
    torch.onnx.export(net, x, "wrong.onnx", dynamo=False)
else:
    net(T.Compose([T.Resize((64, 64)), T.ToTensor(), normalise])(Image.open(sys.argv[1]))[None])
"""


@pytest.mark.parametrize(
    ("model", "named"),
    [("right", []), ("wrong", ["onnx-file"]), ("inside", ["net-scale-factor", "offsets"])],
)
def test_the_export_is_compared_with_pytorch(cli, model, named):
    Path("demo.py").write_text(TORCH_DEMO)
    python("demo.py", "export")
    keys = f"onnx-file={model}.onnx\nnet-scale-factor={4 / 255}\noffsets=127.5;127.5;127.5"
    Path("c.txt").write_text(f"[property]\n{keys}\ngie-unique-id=1\nnetwork-type=100\n")
    found = dsgen.validate("c.txt", reference=f"{PYTHON} demo.py {{}}").findings
    assert [each.key for each in found if each.severity == "error"] == named
