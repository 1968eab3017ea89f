import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

import dsgen
from dsgen.emulation.stage import Stage
from dsgen.evaluation.metrics import Accuracy
from dsgen.evaluation.search import _contest
from dsgen.prepare import model as study
from tests.evaluation.toys import (
    TRAININGS,
    blob_pictures,
    shade_classifier,
    shade_folders,
    write_yolo,
)
from tests.support import SHARED, contents, needs_shared, read_config, save_model


def generated(model="shades.onnx", **options):
    options = dsgen.ModelOptions(pictures="set", **options)
    return dsgen.generate(model, "out", options=options, engine="skip", force=True).bundles[0]


@pytest.mark.parametrize("color", ["rgb", "bgr"])
@pytest.mark.parametrize("training", TRAININGS)
def test_thirty_pictures_find_range_and_colour_order(training, color, monkeypatch):
    shade_classifier("shades.onnx", training, color)
    shade_folders("set")
    runs, prepare, infer = Counter(), Stage.prepare, Stage.infer
    pictures = {}

    def noted(stage, picture, region=None):
        prepared = prepare(stage, picture, region)
        pictures[id(prepared)] = picture.tobytes()
        return prepared

    monkeypatch.setattr(Stage, "prepare", noted)
    monkeypatch.setattr(Stage, "infer", lambda s, p: runs.update([pictures[id(p)]]) or infer(s, p))
    bundle = generated()
    assert len(runs) == 30
    assert max(runs.values()) <= 10
    config, (mean, std) = read_config(bundle.config)["property"], TRAININGS[training]
    offsets = np.array(config.get("offsets", "0").split(";"), float)
    assert offsets == pytest.approx(np.ravel(mean)[:: 1 if color == "rgb" else -1] + 0 * offsets)
    assert float(config["net-scale-factor"]) == pytest.approx(1 / np.mean(std), rel=0.01)
    assert config["model-color-format"] == {"rgb": "0", "bgr": "1"}[color]
    assert {bundle.decisions[name].origin for name in ("color", "scale, mean, std")} == {"pictures"}
    assert not bundle.decisions["color"].is_guess


def test_a_detector_is_tuned_and_gets_a_threshold(cli):
    write_yolo("set", blob_pictures("set"))
    Path("blobs.names").write_text("blue\ngreen\nred\n")  # so it was trained on BGR
    Path("set/classes.txt").write_text("red\ngreen\nblue\n")
    Path("set/5.png").write_bytes(b"")
    result = cli("blobs.onnx", "--pictures", "set", "--engine", "skip")
    assert "bgr (pictures: mAP50 1.000 on 7 pictures, and 0.333 with rgb)" in result.stdout
    assert "a threshold of" in result.stdout
    assert "skipped 5.png: not a picture" in result.stdout


def test_what_the_pictures_do_not_tell_apart_stays_a_guess():
    shade_classifier("shades.onnx")
    shade_folders("set")
    for name in ("brick", "denim", "rust", "sky"):
        shutil.rmtree(f"set/{name}")
    color = generated().decisions["color"]
    assert (color.value, color.is_guess) == ("rgb", True)
    assert "do not tell them apart" in color.reason


def test_a_flag_is_not_searched():
    shade_classifier("shades.onnx", "signed", "bgr")
    shade_folders("set")
    decisions = generated(mean=(0.5,), std=(0.5,), resize="stretch").decisions
    assert [decisions[n].origin for n in ("scale, mean, std", "resize")] == ["flag", "flag"]
    assert decisions["color"].value == "bgr"


def test_labels_that_fit_no_preprocessing_decide_nothing():
    shade_classifier("shades.onnx", weights=np.zeros((6, 3, 1, 1)))
    shade_folders("set")
    bundle = generated()
    assert all(bundle.decisions[name].is_guess for name in ("color", "scale, mean, std"))
    assert any("no preprocessing makes the model fit" in note for note in bundle.notes)


def test_labels_show_that_a_plain_vector_is_classes():
    text = """g (float[1,3,8,8] image) => (float[1,3] out) {
        pooled = GlobalAveragePool(image) out = Flatten(pooled) }"""
    save_model("vector.onnx", text)
    assert dsgen.generate("vector.onnx", "plain", engine="skip").bundles[0].task == "raw"
    shade_folders("all")
    for number, name in enumerate(("brick", "moss", "denim")):
        shutil.copytree(f"all/{name}", f"set/{number}")
    bundle = generated("vector.onnx")
    assert (bundle.task, bundle.decisions["family"].origin) == ("classification", "pictures")


def test_without_labels_the_guesses_stay_guesses():
    blob_pictures("set")
    bundle = generated("blobs.onnx")
    assert all(bundle.decisions[name].is_guess for name in ("color", "scale, mean, std"))
    assert any("have no labels" in note for note in bundle.notes)


def test_a_project_regenerates_without_its_pictures(monkeypatch):
    shade_classifier("shades.onnx", "caffe", "bgr")
    shade_folders("set")
    options = dsgen.ModelOptions(pictures="set", precision="int8")
    dsgen.init("site", "shades.onnx", options=options, engine="skip")
    before = contents("site")
    assert dsgen.generate("site/dsgen.ini", engine="skip").written == ()
    shutil.rmtree("set")
    Path("site/shades/shades.onnx").unlink()
    (bundle,) = dsgen.generate("site/dsgen.ini", engine="skip").bundles
    assert "set is not there, so what the pictures showed earlier stands" in bundle.notes[-1]
    assert contents("site") == before
    monkeypatch.setattr(study, "_own_code", lambda: "a later release")
    assert dsgen.generate("site/dsgen.ini", engine="skip").written == ("shades/dsgen.json",)

    (original,) = Path("site").glob("*/shades/shades.onnx")
    shade_classifier(original)
    with pytest.raises(dsgen.DsgenError, match="what they showed was for another model"):
        dsgen.generate("site/dsgen.ini", engine="skip")


@pytest.mark.parametrize(("folder", "written"), [("set", "../set"), ("site/set", "set")])
def test_a_new_recipe_names_its_pictures_from_its_own_folder(folder, written):
    shade_classifier("shades.onnx", color="bgr")
    options = dsgen.ModelOptions(pictures=shade_folders(folder, each=2))
    result = dsgen.init("site", "shades.onnx", options=options, engine="skip", force=True)
    assert result.bundles[0].decisions["color"].value == "bgr"
    assert f"pictures = {written}\n" in Path("site/dsgen.ini").read_text()


@needs_shared
def test_pictures_without_labels_replace_no_default():
    Path("set").mkdir()
    for name in ("astronaut.png", "chelsea.png"):
        shutil.copy(SHARED / "models" / name, "set")
    numbers = generated(SHARED / "models/yolox_nano.onnx").decisions["scale, mean, std"]
    assert (numbers.value, numbers.origin) == ("pixels from 0 to 255", "family default")


@pytest.mark.parametrize(
    ("own", "other", "winner"),
    [
        ((0.7, 0.5), (0.7, 0.6), "other"),
        ((0.7, 0.5), (0.6, 0.6), "own"),
        ((1, 0.5), (1, 0.6), "own"),
    ],
)
def test_surer_results_break_only_a_near_tie(own, other, winner):
    """Each pair is an accuracy and a mean merit. A range that is too strong is surer, no better."""
    results = {
        name: Accuracy("top1", value, None, (), np.full(30, merit), np.zeros((0, 2)))
        for name, (value, merit) in {"own": own, "other": other}.items()
    }
    held = _contest(results, is_guess=True, by_confidence=False)
    assert (held.winner, held.is_clear) == (winner, False)


def test_labels_settle_a_choice_between_two_detectors_with_a_bar():
    """Rows of corners in pixels, a score and a class are YOLOv10's. RT-DETR has the same shape."""
    model = onnx.load("blobs.onnx")
    graph, ids = model.graph, np.arange(3, dtype=np.float32).reshape(1, 3, 1)
    graph.initializer.append(onnx.numpy_helper.from_array(ids, "ids"))
    make, parts = onnx.helper.make_node, ["pre_nms_bboxes_xyxy", "best", "ids"]
    graph.node.append(make("ReduceMax", ["pre_nms_scores"], ["best"], axes=[2]))
    graph.node.append(make("Concat", parts, ["output0"], axis=2))
    del graph.output[:]
    graph.output.append(onnx.helper.make_tensor_value_info("output0", 1, [1, 3, 6]))
    onnx.save(model, "blobs.onnx")
    write_yolo("set", blob_pictures("set"))
    steps, options = [], dsgen.ModelOptions(pictures="set")
    made = dsgen.generate("blobs.onnx", options=options, engine="skip", progress=steps.append)
    family = made.bundles[0].decisions["family"]
    assert (family.value, family.origin, family.is_guess) == ("yolov10", "pictures", False)
    assert family.reason.endswith("0.000 with rtdetr")
    assert any(step.endswith("####] 8 of 8") for step in steps)
