"""Detectors with NMS inside. A bundle must hold what the original reports in onnxruntime."""

import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import dsgen
from tests.families.test_field import overlap
from tests.support import (
    SHARED,
    assert_builds,
    needs_shared,
    noise,
    read_config,
    run_model,
    save_model,
)

HEIGHT, WIDTH, ROWS = 64, 96, 96
PIXELS = np.array([WIDTH, HEIGHT] * 2)
PICTURE = np.random.default_rng(5).random((1, 3, HEIGHT, WIDTH), np.float32)
CELLS = np.array([[[x * 8.0 + 4, y * 8.0 + 4] for y in range(8) for x in range(12)]])
AS_IT_IS = dsgen.ModelOptions(scale=1.0, resize="stretch")
HEAD = """
    c = Conv <strides = [8, 8]> ({image}, weights)
    f = Reshape(c, by_field)
    r = Transpose <perm = [0, 2, 1]> (f)
    raw, logits, more = Split <axis = 2, split = [4, {classes}, 6]> (r)
"""
DECODE = """
    bounded = Tanh({raw})
    grown = Exp(bounded)
    reach = Mul(grown, signs)
    {boxes} = Add(reach, {cells})
"""
DENSE = DECODE.format(raw="raw", cells="cells", boxes="boxes") + "odds = Sigmoid(logits)"
BY_CLASS = """
    by_class = Transpose <perm = [0, 2, 1]> (odds)
    kept = NonMaxSuppression(boxes, by_class, most, iou, least)
    which = Gather <axis = 1> (kept, two)
    id = Gather <axis = 1> (kept, one)
    s = GatherND(by_class, kept)
    table = Squeeze <axes = [0]> (boxes)
    b = Gather(table, which)
"""
WITH_OFFSETS = """
    spread = Cast <to = 1> (ids)
    column = Unsqueeze <axes = [1]> (spread)
    offsets = Mul(column, far)
    moved = Add(some, offsets)
    empty = ReduceMax <keepdims = 0> (best)
    is_empty = Less(empty, nothing)
    which = If(is_empty) <
        then_branch = t () => (int64[K] none) { none = Slice(ids, start, start) },
        else_branch = e () => (int64[K] rows) {
            nms_boxes = Unsqueeze <axes = [0]> (moved)
            nms_scores = Unsqueeze <axes = [0, 1]> (best)
            kept = NonMaxSuppression(nms_boxes, nms_scores, most, iou)
            rows = Gather <axis = 1> (kept, two) }>
    b = Gather(some, which)
    s = Gather(best, which)
    id = Gather(ids, which)
"""
ONE_CLASS = """
    s{n} = Gather <axis = 1> (own_odds, n{n})
    t{n} = Unsqueeze <axes = [0, 1]> (s{n})
    k{n} = NonMaxSuppression(boxes, t{n}, most, iou, least)
    w{n} = Gather <axis = 1> (k{n}, two)
    b{n} = Gather(own_boxes, w{n})
    p{n} = Gather(s{n}, w{n})
    z{n} = Sub(w{n}, w{n})
    i{n} = Add(z{n}, n{n})
"""
STYLES = {
    # MMYOLO, MMDeploy, PaddleDetection and YOLO-NAS
    "one NMS for all classes": DENSE + BY_CLASS,
    # YOLOv5 and YOLOv7
    "the best class, after a filter": DENSE
    + """
        top = ReduceMax <axes = [0, 2], keepdims = 0> (odds)
        chosen = ArgMax <axis = 2, keepdims = 0> (odds)
        is_high = Greater(top, least)
        found = NonZero(is_high)
        high = Squeeze <axes = [0]> (found)
        best = Gather(top, high)
        all_ids = Squeeze <axes = [0]> (chosen)
        ids = Gather(all_ids, high)
        table = Squeeze <axes = [0]> (boxes)
        some = Gather(table, high)"""
    + WITH_OFFSETS,
    # RetinaNet and FCOS
    "boxes decoded after the filter": """
        odds = Sigmoid(logits)
        top = Reshape(odds, flat)
        is_high = Greater(top, least)
        found = NonZero(is_high)
        high = Squeeze <axes = [0]> (found)
        best = Gather(top, high)
        ids = Mod(high, count)
        cell = Div(high, count)
        all_raw = Squeeze <axes = [0]> (raw)
        all_cells = Squeeze <axes = [0]> (cells)
        some_raw = Gather(all_raw, cell)
        some_cells = Gather(all_cells, cell)"""
    + DECODE.format(raw="some_raw", cells="some_cells", boxes="some")
    + WITH_OFFSETS,
    # TensorFlow's detection API
    "one NMS a class, in a loop": DENSE
    + """
        bs, ss, is = Loop(one, yes) <body = each (int64 turn, bool go)
            => (bool on, float[K,4] own_b, float[K] own_s, int64[K] own_i) {
            on = Identity(go)
            own_odds = Gather(odds, turn)
            own_boxes = Gather(boxes, turn)"""
    + "".join(ONE_CLASS.format(n=n) for n in range(3))
    + """
            own_b = Concat <axis = 0> (b0, b1, b2)
            own_s = Concat <axis = 0> (p0, p1, p2)
            own_i = Concat <axis = 0> (i0, i1, i2) }>
        b = Squeeze <axes = [0]> (bs)
        s = Squeeze <axes = [0]> (ss)
        id = Squeeze <axes = [0]> (is)""",
}
ENDING = "dets = Mul(b, unit) scores = Identity(s) labels = Add(id, first)"
OUTPUTS = "float[K,4] dets, float[K] scores, int64[K] labels"


def detector(folder, body, classes=3, ending=ENDING, outputs=OUTPUTS, seed=0, **more):
    head = HEAD.format(image="x", classes=classes)
    text = f"g (float[1,3,{HEIGHT},{WIDTH}] x) => ({outputs}) {{ {head} {body} {ending} }}"
    weights = noise(10 + classes, 3, 8, 8, seed=seed) / 4
    constants = {
        "weights": weights - weights.mean(axis=(1, 2, 3), keepdims=True),
        "by_field": [1, 10 + classes, -1],
        "signs": [-7.0, -7, 7, 7],
        "cells": np.tile(CELLS, 2),
        "most": [300],
        "iou": [0.55],
        "least": [0.6],
        "far": 4096.0,
        "nothing": 0.0,
        "unit": 1.0,
        "first": 0,
        "count": classes,
        "flat": [-1],
        "start": [0],
        "yes": True,
        "one": 1,
        "two": 2,
        "n0": 0,
        "n1": 1,
        "n2": 2,
    }
    return save_model(folder / "model.onnx", text, 11, **constants | more)


def bundled(model):
    """The outputs of the bundle's model for the second picture of a batch, and its config."""
    bundle = model.parent / "bundle"
    dsgen.generate(model, output=bundle, sources=2, engine="skip", options=AS_IT_IS)
    outputs = run_model(bundle / "model.onnx", np.concatenate([1 - PICTURE, PICTURE]))
    config = read_config(bundle / "config_infer.txt")
    return {name: v[1] for name, v in outputs.items()}, config["property"] | config[
        "class-attrs-all"
    ]


def rows_of(original, outputs, unit=1.0):
    """For the best class of each box that the original reports, its row in the bundle's lists."""
    order = np.argsort(-original["scores"])
    _, firsts = np.unique(original["dets"][order], axis=0, return_index=True)
    boxes, rows = outputs["detection_boxes"][:, [1, 0, 3, 2]] * PIXELS, {}
    for n in order[firsts]:
        here = np.flatnonzero(abs(boxes - original["dets"][n] / unit).max(axis=1) < 0.01)
        row = here[outputs["detection_scores"][here].argmax()]
        # A better class of this box may have been suppressed.
        assert outputs["detection_scores"][row] > original["scores"][n] - 1e-5
        if outputs["detection_scores"][row] < original["scores"][n] + 1e-5:
            assert outputs["detection_classes"][row] == original["labels"][n]
            rows[n] = row
    assert len(rows) > 10
    return rows


@pytest.mark.parametrize("style", STYLES)
def test_the_cut_keeps_detections_and_thresholds(tmp_path, style):
    model = detector(tmp_path, STYLES[style])
    outputs, config = bundled(model)
    rows_of(run_model(model, PICTURE), outputs)
    keys = "num-detected-classes", "pre-cluster-threshold", "nms-iou-threshold"
    assert [config[key] for key in keys] == ["3", "0.6", "0.55"]


@settings(max_examples=12)
@given(st.sampled_from(list(STYLES)), st.integers(0, 2), st.booleans(), st.integers(0, 99))
def test_what_follows_the_nms_is_kept_too(tmp_path_factory, style, first, is_normalised, seed):
    unit = 1 / PIXELS if is_normalised else 1.5
    folder = tmp_path_factory.mktemp("nms")
    model = detector(folder, STYLES[style], seed=seed, first=first, unit=unit)
    outputs, config = bundled(model)
    rows_of(run_model(model, PICTURE), outputs, unit if is_normalised else 1)
    assert config["num-detected-classes"] == str(3 + first)


@pytest.mark.parametrize(("start", "first"), [(1, 1), (1, 0), (0, 0)])
def test_a_background_is_left_out(tmp_path, start, first):
    parts = "".join(f"o{n} = Gather <axis = 2> (all, c{n}) " for n in range(3))
    odds = f"all = Softmax <axis = 2> (logits) {parts} odds = Concat <axis = 2> (o0, o1, o2)"
    body = STYLES["one NMS for all classes"].replace("odds = Sigmoid(logits)", odds)
    columns = {f"c{n}": [start + n] for n in range(3)}
    model = detector(tmp_path, body, 4, first=first, least=[0.4], **columns)
    outputs, _ = bundled(model)
    rows_of(run_model(model, PICTURE), outputs)
    assert set(outputs["detection_classes"]) == {first, first + 1, first + 2}


def test_a_background_that_is_dropped_after_the_nms_is_left_out(tmp_path):
    ending = """found = NonZero(id) real = Squeeze <axes = [0]> (found)
        dets = Gather(b, real) scores = Gather(s, real) labels = Gather(id, real)"""
    model = detector(tmp_path, DENSE + BY_CLASS, ending=ending)
    outputs, _ = bundled(model)
    rows_of(run_model(model, PICTURE), outputs)
    assert set(outputs["detection_classes"]) == {1, 2}


def test_classes_that_are_numbered_without_the_background(tmp_path):
    ending = """found = NonZero(id) real = Squeeze <axes = [0]> (found) own = Gather(id, real)
        dets = Gather(b, real) scores = Gather(s, real) labels = Sub(own, one)"""
    model = detector(tmp_path, DENSE + BY_CLASS, ending=ending)
    rows_of(run_model(model, PICTURE), bundled(model)[0])


def test_a_threshold_that_only_serves_scoring_is_not_kept(tmp_path):
    _, config = bundled(detector(tmp_path, DENSE + BY_CLASS, least=[0.001]))
    assert config["pre-cluster-threshold"] == "0.25"


def test_keypoints_ride_along(tmp_path):
    ending = """placed = Add(more, around) all_points = Reshape(placed, three_points)
        points = Gather(all_points, which) """
    extra = {"around": np.tile(CELLS, 3), "three_points": [-1, 3, 2]}
    outputs = OUTPUTS + ", float[K,3,2] points"
    model = detector(tmp_path, DENSE + BY_CLASS, 1, ending + ENDING, outputs, **extra)
    original, (found, _) = run_model(model, PICTURE), bundled(model)
    for n, row in rows_of(original, found).items():
        points = found["detection_keypoints"][row, :, :2]
        assert points == pytest.approx(original["points"][n], abs=0.01)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (ENDING.replace("Mul(b, unit)", "Mul(b, b)"), "not rows of any boxes"),
        (ENDING.replace("Identity(s)", "Sqrt(s)"), "not rows of any boxes"),
        (ENDING.replace("Add(id, first)", "Mul(id, two)"), "not rows of any boxes"),
        (
            """left = Gather <axis = 1> (b, n0) is_right = Greater(left, middle)
            found = NonZero(is_right) real = Squeeze <axes = [0]> (found)
            dets = Gather(b, real) scores = Gather(s, real) labels = Gather(id, real)""",
            "gives other detections",
        ),
        (
            """refined = MatMul(b, square) again = Unsqueeze <axes = [0]> (refined)
            sure = Unsqueeze <axes = [0, 1]> (s) second = NonMaxSuppression(again, sure, most, iou)
            real = Gather <axis = 1> (second, two)
            dets = Gather(refined, real) scores = Gather(s, real) labels = Gather(id, real)""",
            "two stages",
        ),
    ],
    ids=["boxes", "scores", "classes", "half of the picture", "two stages"],
)
def test_a_cut_that_would_change_the_detections_is_refused(tmp_path, ending, cause):
    model = detector(tmp_path, DENSE + BY_CLASS, ending=ending, middle=48.0, square=np.eye(4))
    with pytest.raises(dsgen.DsgenError, match=cause):
        bundled(model)
    assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize(
    "plugin",
    [
        "mmdeploy.TRTBatchedNMS <background_label_id = -1, iou_threshold = 0.55> (each, odds)",
        "TRT.BatchedNMSDynamic_TRT <shareLocation = 1, iouThreshold = 0.55> (each, odds)",
        "TRT.EfficientNMS_TRT <box_coding = 0, iou_threshold = 0.55> (reach, odds, cells)",
        "TRT.EfficientNMS_TRT <box_coding = 1, iou_threshold = 0.55> (coded, odds, priors)",
    ],
)
def test_a_plugin_is_cut_at_its_inputs(tmp_path, plugin):
    original = run_model(detector(tmp_path, DENSE + BY_CLASS), PICTURE)
    body = """each = Unsqueeze <axes = [2]> (boxes)
        near, beyond = Split <axis = 2> (reach) twice = Add(near, beyond) shift = Div(twice, twenty)
        size = Sub(beyond, near) tenth = Div(size, ten) log = Log(tenth)
        coded = Concat <axis = 2> (shift, log)"""
    more = {"ten": 10.0, "twenty": 20.0, "priors": np.dstack([CELLS, 0 * CELLS + 10])}
    ending = f"{body} dets, scores, labels = {plugin}"
    outputs, config = bundled(detector(tmp_path, DENSE, ending=ending, **more))
    rows_of(original, outputs)
    assert config["nms-iou-threshold"] == "0.55"


def test_the_best_candidates_in_place_of_a_filter_build(tmp_path):
    bundled(detector(tmp_path, STYLES["boxes decoded after the filter"]))
    assert_builds(tmp_path / "bundle/model.onnx")


@needs_shared
@pytest.mark.parametrize(
    ("name", "flags"), [("rtmdet_nano", ""), ("tf_uint8_nms", "--width 128 --height 128")]
)
def test_a_strangers_export_gives_its_publishers_boxes(cli, name, flags):
    field = SHARED / "field/exporters"
    cases = map(json.loads, (field / "expected.jsonl").read_text().splitlines())
    case = next(case for case in cases if case["file"].startswith(f"{name}/"))
    made = cli(field / case["file"], "--sources", 4, "--engine", "skip", "-o", "b", *flags.split())
    assert made.exit_code == 0, made.output
    picture = next(SHARED.glob(f"**/{case['picture']}"))
    found = json.loads(cli("preview", "b/config_infer.txt", picture, "--json").stdout)["objects"]
    found.sort(key=lambda each: -each["confidence"])
    for own, (class_id, confidence, *box) in zip(found, case["boxes"], strict=True):
        assert (own["class_id"], own["confidence"]) == (
            class_id,
            pytest.approx(confidence, abs=0.05),
        )
        assert overlap(own["box"], box) > 0.9
    assert_builds("b/model.onnx")


@needs_shared
def test_torchvisions_ssd_loses_its_nms(cli):
    made = cli(SHARED / "models/ssdlite_nms.onnx", "--sources", 4, "--engine", "skip", "-o", "b")
    assert "4 classes" in made.output
    assert read_config("b/config_infer.txt")["class-attrs-all"]["pre-cluster-threshold"] == "0.45"
    assert_builds("b/ssdlite_nms.onnx")
