"""Maps with further outputs, maps that are no single choice, and one score for two classes."""

import json

import numpy as np
import pytest
from PIL import Image

import dsgen
from dsgen.model.onnx.write import write_graph
from tests.families.planted import HEIGHT, SIZE, WIDTH, Planted, f32
from tests.families.test_vectors import dense, shown
from tests.support import noise, save_model

IMAGE = f"float[1,3,{HEIGHT},{WIDTH}] input"
PLANE = f"[1,1,{HEIGHT},{WIDTH}]"
# A quarter of the picture is red, and an eighth is blue.
RED, BLUE = (f32(np.eye(3)[[n]].reshape(1, 3, 1, 1)) for n in (0, 2))


def previewed(model, **options):
    picture = np.zeros((*SIZE, 3), np.uint8)
    picture[:, : WIDTH // 4, 0], picture[:, -WIDTH // 8 :, 2] = 255, 255
    Image.fromarray(picture).save(model.parent / "p.png")
    options = dsgen.ModelOptions(scale=1 / 255, **options)
    made = dsgen.generate(
        model, model.parent / "b", sources=2, engine="skip", options=options, force=True
    )
    config = made.bundles[0].config
    return made.bundles[0], dsgen.preview(config, model.parent / "p.png", model.parent / "out.png")


def shares(result):
    return {(part.head, part.class_id): part.share for part in result.segments}


def test_the_matte_is_found_behind_its_side_outputs(tmp_path):
    text = f"""g ({IMAGE}) => (float[1,1,24,40] a, float{PLANE} b, float{PLANE} c) {{
        rough = Conv(input, blue)
        b = Sigmoid(rough)
        a = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (b)
        both = Concat <axis = 1> (input, rough)
        fused = Conv(both, red, bias)
        c = Sigmoid(fused)
    }}"""
    red = 20 * np.pad(RED, ((0, 0), (0, 1), (0, 0), (0, 0)))
    bundle, result = previewed(
        save_model(tmp_path / "m.onnx", text, blue=BLUE, red=red, bias=[-9.0])
    )
    assert shares(result) == {(None, -1): 0.75, (None, 0): 0.25}
    assert any("side outputs: a, b" in note for note in bundle.notes)


def test_each_of_two_heads_is_shown_and_drawn(tmp_path):
    text = f"""g ({IMAGE}) => (float[1,2,{HEIGHT},{WIDTH}] a, float[1,2,{HEIGHT},{WIDTH}] b) {{
        a = Conv(input, red, bias)
        b = Conv(input, blue, bias)
    }}"""
    weights = {n: 9 * np.concatenate([-w, w]) for n, w in (("red", RED), ("blue", BLUE))}
    _, result = previewed(save_model(tmp_path / "m.onnx", text, bias=[4.0, -4.0], **weights))
    assert shares(result) == {(None, 0): 0.75, (None, 1): 0.25, ("b", 0): 0.875, ("b", 1): 0.125}
    drawn, plain = (np.asarray(Image.open(tmp_path / name), int) for name in ("out.png", "p.png"))
    red_tints = (drawn - plain)[0, [WIDTH // 2, -1], 0]  # the first head has one class at both
    assert red_tints[0] != red_tints[1]


@pytest.mark.parametrize(("last", "family"), [("Sigmoid", None), ("Identity", "multi-label")])
def test_a_pixel_that_no_independent_plane_claims_has_no_class(tmp_path, last, family):
    text = f"""g ({IMAGE}) => (float[1,3,{HEIGHT},{WIDTH}] y) {{
        z = Conv(input, w, bias) y = {last}(z) }}"""
    w = 30 * np.concatenate([RED, 0 * RED, BLUE])
    _, result = previewed(
        save_model(tmp_path / "m.onnx", text, w=w, bias=[-27.0] * 3), family=family
    )
    assert shares(result) == {(None, -1): 0.625, (None, 0): 0.25, (None, 2): 0.125}


@pytest.mark.parametrize(("planes", "last"), [(3, "Sigmoid"), (1, "Identity")])
def test_a_picture_or_a_depth_stays_raw(tmp_path, planes, last):
    text = f"""g ({IMAGE}) => (float[1,{planes},{HEIGHT},{WIDTH}] y) {{
        z = Conv(input, w) y = {last}(z) }}"""
    model = save_model(tmp_path / "m.onnx", text, w=abs(noise(planes, 3, 1, 1)))
    bundle, _ = previewed(model)
    assert bundle.task == "raw"
    assert ("--family segmentation" in " ".join(bundle.notes)) == (last == "Sigmoid")


DISTANCES = """
    distances = Conv(input, w)
    largest = ReduceMax <axes = [1, 2, 3], keepdims = 0> (distances)
"""


def test_an_anomaly_map_takes_its_thresholds_from_anomalibs_file(tmp_path):
    text = f"g ({IMAGE}) => (float{PLANE} distances, float[1] largest) {{ {DISTANCES} }}"
    model = save_model(tmp_path / "m.onnx", text, w=8 * RED + 14 * BLUE)
    assert previewed(model)[0].task == "raw"
    limits = {"image_threshold": 12, "pixel_threshold": 10, "min": 2, "max": 22}
    (tmp_path / "metadata.json").write_text(json.dumps(limits))
    _, result = previewed(model)
    assert [(part.label, part.share) for part in result.segments[1:]] == [("anomaly", 0.125)]
    # anomalib's normalisation: (value - threshold) / (max - min) + 0.5
    assert [tensor.max for tensor in result.tensors] == pytest.approx([0.7, 0.6], abs=1e-4)


def test_an_anomaly_map_takes_its_threshold_from_the_graphs_mask(tmp_path):
    outputs = f"float[1] largest, bool[1] b, float{PLANE} distances, bool{PLANE} d"
    text = f"""g ({IMAGE}) => ({outputs}) {{
        {DISTANCES}
        b = Greater(largest, limit)
        d = Greater(distances, limit)
    }}"""
    _, result = previewed(
        save_model(tmp_path / "m.onnx", text, w=0.55 * RED + 0.9 * BLUE, limit=0.6)
    )
    assert shares(result) == {(None, -1): 0.875, (None, 0): 0.125}
    assert result.tensors[1].max == pytest.approx(0.9, abs=1e-4)


@pytest.mark.parametrize("last", ["Identity", "Sigmoid"])
@pytest.mark.parametrize(("odds", "label"), [(0.2, "cat"), (0.8, "dog")])
def test_one_score_chooses_between_two_names(tmp_path, last, odds, label):
    model = dense(tmp_path, [np.log(odds / (1 - odds))], last)
    (tmp_path / "labels.txt").write_text("cat\ndog\n")
    (only,) = shown(model).objects
    assert (only.label, only.confidence) == (label, pytest.approx(0.8, abs=0.01))


def test_keypoints_reach_the_preview_without_a_parser_to_compile(tmp_path):
    heat = np.zeros((17, 24, 40), np.float32)
    heat[range(17), range(2, 19), range(20, 37)] = 0.9
    write_graph(Planted({"y": heat}).graph(), tmp_path / "m.onnx")
    _, result = previewed(tmp_path / "m.onnx", task="detection")
    assert result.parser == "NvDsInferParseCustomTfSSD"
    wanted = [(80 + 4 * n, 8 + 4 * n, 0.9) for n in range(17)]
    assert np.array(result.objects[0].keypoints) == pytest.approx(np.array(wanted))


def test_only_readings_that_a_run_leaves_are_offered():
    """Rows of large numbers suit several families' shapes, and none of their values."""
    reading = Planted(
        {"y": f32(np.random.default_rng(0).uniform(70, 900, (189, 9)))}, size=(96, 96)
    ).read()
    assert reading.task == "raw" and "also allow" not in " ".join(reading.notes)
