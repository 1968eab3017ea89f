"""Whole bundles: exports with NMS or a second input, and the reference models."""

import csv
import json

import numpy as np
import pytest

import dsgen
from dsgen.model.onnx.read import read_graph
from tests.engine.engine_files import engine_bytes
from tests.families.detectors import (
    ALL_CELLS,
    CENTRED,
    CLASS,
    CORNERS,
    SCALE,
    SCORE,
    column,
    one_hot,
)
from tests.families.planted import HEIGHT, WIDTH, as_tf_ssd, f32, run, ultralytics
from tests.support import SHARED, needs_shared, save_model

IMAGE = f"float[1,3,{HEIGHT},{WIDTH}] images"
# Nothing for a black image, and `planted` for a bright one.
PLANT = """
    brightest = ReduceMax <axes = [2, 3], keepdims = 0> (images)
    level = ReduceMax <axes = [1]> (brightest)
    lit = Sign(level)
    gate = Unsqueeze <axes = [2]> (lit)
    odds = Mul(gate, planted_scores)
    spans = Mul(gate, planted_boxes)
"""
PLANTED = {"planted_boxes": column(CORNERS)[None], "planted_scores": column(one_hot(SCORE))[None]}


def settings_of(bundle):
    lines = (bundle / "config_infer.txt").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line and line[0] != "#")


def generated(cli, model, *flags, corners=CORNERS):
    bundle = model.parent / "bundle"
    result = cli(model, "--sources", 3, "--engine", "skip", "-o", bundle, *flags)
    assert result.exit_code == 0, result.output
    settings = settings_of(bundle)
    images = np.zeros((3, 3, HEIGHT, WIDTH), np.float32)
    images[2] = 1
    outputs = run(read_graph(bundle / settings["onnx-file"]), images)
    rows = [
        as_tf_ssd({name: batch[row] for name, batch in outputs.items()}, 0.5) for row in range(3)
    ]
    assert [[(found.class_id, found.box) for found in row] for row in rows] == [
        [],
        [],
        [(CLASS, pytest.approx(corners, abs=0.01))],
    ]
    return settings


@pytest.mark.parametrize(
    ("task", "box"),
    [
        ("detect", "Mul(gate, centred)"),
        ("detect", "Concat <axis = 1> (near, far)"),
        ("obb", "Concat <axis = 1> (turned, size)"),
    ],
)
def test_an_ultralytics_export_is_cut_before_its_nms(task, box, cli, tmp_path):
    fields, widths = ("odds, x", "4, 5") if task == "obb" else ("odds", "4, 4")
    text = f"""g ({IMAGE}) => (float[1,K,4] output0) {{ {PLANT}
        reach = Mul(gate, half)
        near = Sub(centre, reach)
        far = Add(centre, reach)
        size = Sub(far, near)
        across, down = Split <axis = 1> (centre)
        zero = Sub(gate, gate)
        x = Sub(across, zero)
        y = Add(down, zero)
        turned = Concat <axis = 1> (x, y)
        box = {box}
        head = Concat <axis = 1> (box, {fields})
        rows = Transpose <perm = [0, 2, 1]> (head)
        candidates, each = Split <axis = 2, split = [{widths}]> (rows)
        by_class = Transpose <perm = [0, 2, 1]> (each)
        kept = NonMaxSuppression(candidates, by_class, most)
        which = Gather <axis = 1> (kept, two)
        output0 = Gather <axis = 1> (candidates, which)
    }}"""
    centred = column(CENTRED).T[None]
    model = save_model(
        tmp_path / "model.onnx",
        text,
        11,
        ultralytics(task, 4, args={"nms": True, "conf": 0.4, "iou": 0.6}),
        **PLANTED | {"planted_scores": column(one_hot(SCORE)).T[None]},
        centred=centred,
        centre=centred[:, :2],
        half=centred[:, 2:] / 2,
        most=[300],
        two=2,
    )
    # Its angle is near a quarter turn, so its sides are swapped.
    settings = generated(cli, model, corners=[90, 22, 114, 62] if task == "obb" else CORNERS)
    assert settings["pre-cluster-threshold"] == "0.4"
    assert settings.get("nms-iou-threshold") == (None if task == "obb" else "0.6")
    assert cli("rewrite", model, "-o", "out.onnx").exit_code == 1


def test_efficient_nms_is_cut_off(cli, tmp_path):
    text = f"""g ({IMAGE}) => (int32[1,1] n, float[1,9,4] b, float[1,9] s, int32[1,9] c) {{ {PLANT}
        n, b, s, c = TRT.EfficientNMS_TRT
            <box_coding = 1, background_class = [-1], iou_threshold = 0.65> (spans, odds)
    }}"""
    planted = PLANTED | {"planted_boxes": column(CENTRED)[None]}
    settings = generated(cli, save_model(tmp_path / "model.onnx", text, 11, **planted))
    assert (settings["num-detected-classes"], settings["nms-iou-threshold"]) == ("4", "0.65")


def nms_model(path, output):
    text = f"""g ({IMAGE}) => (int64[K,3] {output}) {{ {PLANT}
        by_class = Transpose <perm = [0, 2, 1]> (odds)
        {output} = NonMaxSuppression(spans, by_class, most)
    }}"""
    return save_model(path / "model.onnx", text, 11, **PLANTED, most=[300])


def test_a_model_that_gives_only_row_numbers_is_cut_at_its_nms(cli, tmp_path):
    assert generated(cli, nms_model(tmp_path, "kept"))["cluster-mode"] == "2"


def rtdetr_model(path, second, batch=1):
    rows = f"{batch},{ALL_CELLS}"
    text = f"""g (float[{batch},3,{HEIGHT},{WIDTH}] images, int64[{batch},2] {second})
        => (int64[{rows}] labels, float[{rows},4] boxes, float[{rows}] scores) {{ {PLANT}
        size = Cast <to = 1> ({second})
        twice = Concat <axis = 1> (size, size)
        factors = Unsqueeze <axes = [1]> (twice)
        boxes = Mul(spans, factors)
        scores = ReduceMax <axes = [2], keepdims = 0> (odds)
        labels = ArgMax <axis = 2, keepdims = 0> (odds)
    }}"""
    planted = PLANTED | {"planted_boxes": f32(column(CORNERS / SCALE)[None])}
    return save_model(path / "model.onnx", text, 11, **planted)


@pytest.mark.parametrize("batch", [1, "N"])
def test_the_target_sizes_are_folded_away_width_first(batch, cli, tmp_path):
    settings = generated(cli, rtdetr_model(tmp_path, "orig_target_sizes", batch))
    assert (settings["num-detected-classes"], settings["cluster-mode"]) == ("4", "4")


def test_an_unknown_second_input_is_refused(cli, tmp_path):
    result = cli(rtdetr_model(tmp_path, "prompt"))
    assert (result.exit_code, "second input, prompt" in result.stderr) == (1, True)


def reference_models():
    if not SHARED.is_dir():
        return []
    with (SHARED / "models/MODELS.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["batchable"] == "yes"]
    return [pytest.param(row, id=row["file"]) for row in rows]


@needs_shared
@pytest.mark.parametrize("row", reference_models())
def test_the_reference_models_are_identified(row, cli):
    found = json.loads(cli("inspect", SHARED / "models" / row["file"], "--json").stdout)
    count = row["classes"].split()[0]
    assert found["task"].replace("-", " ") in row["task"]
    assert found["classes"] == (None if count == "none" else int(count))


@needs_shared
@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("rtdetr", "rtdetr"),
        ("yolov10_e2e", "yolov10"),
        ("yolov4_tiny_nhwc", "yolov4"),
        ("yolov5_false_dynamic", "yolov5"),
        ("yolov8_seg", "yolov8"),
    ],
)
def test_the_veto_spares_real_exports_with_random_weights(model, family, tmp_path):
    made = dsgen.generate(SHARED / f"models/{model}.onnx", tmp_path / "b", engine="skip")
    assert made.bundles[0].decisions["family"].value == family


@needs_shared
@pytest.mark.parametrize(
    ("model", "picture", "label", "box"),
    [
        ("yolox_nano", "astronaut", "person", (11, 20, 368, 507)),
        ("yolox_nano", "chelsea", "cat", (0, 0, 449, 300)),
        ("ultraface_rfb320", "astronaut", "face", (180, 62, 268, 174)),
        ("yunet_n", "astronaut", "face", (180, 59, 270, 177)),
    ],
)
def test_trained_models_find_what_they_should(model, picture, label, box, cli):
    cli(SHARED / f"models/{model}.onnx", "--sources", 4, "--engine", "skip", "-o", "bundle")
    result = cli("preview", "bundle/config_infer.txt", SHARED / f"models/{picture}.png", "--json")
    best = max(json.loads(result.stdout)["objects"], key=lambda found: found["confidence"])
    assert (best["label"], best["box"]) == (
        label,
        pytest.approx(box, abs=min(8, (box[2] - box[0]) / 20)),
    )


@pytest.mark.parametrize(
    ("names", "unit"),
    [
        (("BatchedNMS", "BatchedNMS_1", "BatchedNMS_2", "BatchedNMS_3"), "0 to 1"),
        (("num_detections", "detection_boxes", "detection_scores", "detection_classes"), "pixels"),
    ],
)
def test_an_engines_unit_of_boxes_is_said_to_be_assumed(tmp_path, names, unit):
    outputs = dict(zip(names, [(1, 1), (1, 100, 4), (1, 100), (1, 100)], strict=True))
    (tmp_path / "m.engine").write_bytes(
        engine_bytes((10, 3, 0, 26), {"x": (1, 3, 96, 160)}, outputs)
    )
    options = dsgen.ModelOptions(family="efficientdet" if unit == "pixels" else None)
    (bundle,) = dsgen.generate(tmp_path / "m.engine", tmp_path / "out", options=options).bundles
    assert any(note.endswith(f"taken as {unit}") for note in bundle.notes)


@needs_shared
def test_raw_tensors_keep_the_familys_preprocessing(tmp_path):
    model, options = SHARED / "models/yolox_nano.onnx", dsgen.ModelOptions(task="raw")
    (bundle,) = dsgen.generate(model, tmp_path / "out", options=options, engine="skip").bundles
    chosen = [bundle.decisions[name].value for name in ("color", "scale, mean, std")]
    assert (bundle.task, chosen) == ("raw", ["bgr", "pixels from 0 to 255"])
