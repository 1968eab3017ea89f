"""What nvinfer cannot do to a picture is done in the graph, as Pillow does it."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

import dsgen
from dsgen.decision import Decision
from dsgen.prepare.preprocessing import as_measured
from dsgen.prepare.rehearsal import feeder
from dsgen.sidecars.training import Crop, Training
from samples.make_model import make
from tests.support import assert_builds, noise, read_config, run_model, save_model

SIDE = 32
CLASSIFIER = """g (float[N,3,32,32] pixel_values) => (float[N,5] logits) {
    c = Conv(pixel_values, w) logits = Flatten(c) }"""


def smooth(width, height):
    coarse = np.random.default_rng(0).integers(30, 256, (4, 5, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.BICUBIC)


def fed(picture, **training):
    chosen = as_measured(Decision(Training(1, (10, 20, 30), (2, 3, 4), **training), "measured"))
    tensor = feeder(chosen, (SIDE, SIDE))(picture)[0].transpose(1, 2, 0)
    return tensor * (2, 3, 4) + (10, 20, 30)


def centre(picture, short):
    """torchvision's Resize(short) and CenterCrop(SIDE)."""
    side = min(picture.size) * SIDE / short
    left, top = ((length - side) / 2 for length in picture.size)
    return picture.resize((SIDE, SIDE), Image.BILINEAR, (left, top, left + side, top + side))


@pytest.mark.parametrize("shape", [(320, 180), (150, 200), (90, 90)])
def test_a_centre_crop_keeps_the_proportions(shape):
    picture = smooth(*shape)
    assert abs(fed(picture, resize="crop", crop=Crop((40, 40))) - centre(picture, 40)).mean() < 3
    assert abs(fed(picture) - centre(picture, 40)).mean() > 10


def test_a_crop_may_follow_a_stretch():
    picture = smooth(320, 180)
    wanted = picture.resize((48, 40), Image.BILINEAR).crop((8, 4, 40, 36))
    assert abs(fed(picture, resize="crop", crop=Crop((40, 48), False)) - wanted).mean() < 1


@pytest.mark.parametrize(("resize", "top"), [("letterbox", 7), ("letterbox-top-left", 0)])
def test_the_padding_gets_its_colour(resize, top):
    picture, wanted = smooth(320, 180), Image.new("RGB", (SIDE, SIDE), (114, 50, 200))
    wanted.paste(picture.resize((SIDE, 18), Image.BILINEAR), (0, top))
    assert abs(fed(picture, resize=resize, fill=(114, 50, 200)) - wanted).max() < 6


def test_a_hugging_face_crop_reaches_the_bundle_and_builds(tmp_path, monkeypatch, no_tensorrt):
    monkeypatch.chdir(tmp_path)
    save_model("m.onnx", CLASSIFIER, w=noise(5, 3, 32, 32) / 30)
    settings = {"size": {"shortest_edge": 40}, "crop_size": 32, "do_normalize": False}
    Path("preprocessor_config.json").write_text(json.dumps(settings))
    options = dsgen.ModelOptions(task="raw")
    (bundle,) = dsgen.generate("m.onnx", "b", engine="skip", options=options).bundles
    smooth(320, 180).save("p.png")
    (tensor,) = dsgen.preview(bundle.config, "p.png", tensors=True).tensors
    planes = np.float32(centre(smooth(320, 180), 40)).transpose(2, 0, 1)[None] / 255
    assert tensor.values == pytest.approx(run_model("m.onnx", planes)["logits"][0], abs=0.03)
    assert_builds("b/m.onnx")


def test_the_tracker_feeds_rgb_and_the_graph_makes_it_bgr(tmp_path, monkeypatch, no_tensorrt):
    monkeypatch.chdir(tmp_path)
    make("blobs.onnx", "detector")
    make("faces.onnx", "embedder")
    reid = "[reid]\nfile = faces.onnx\ncolor = bgr\nscale = 1\nmean = 10, 20, 30\nstd = 1"
    Path("dsgen.ini").write_text(f"[models]\n[[det]]\nfile = blobs.onnx\n{reid}")
    app = read_config(dsgen.generate("dsgen.ini", engine="skip").app_config)
    text = Path(app["tracker"]["ll-config-file"]).read_text()
    keys = yaml.safe_load(text.partition("\n")[2])["ReID"]
    assert (keys["colorFormat"], keys["offsets"]) == (0, [30, 20, 10])
    rgb = noise(10, 3, 112, 112)
    wanted = run_model("faces.onnx", rgb[:, ::-1].copy())["embedding"]
    (given,) = run_model(keys["onnxFile"], rgb).values()
    assert (given / np.linalg.norm(given, axis=1, keepdims=True)) == pytest.approx(
        wanted / np.linalg.norm(wanted, axis=1, keepdims=True), abs=1e-4
    )
