"""`validate --reference`: is it the export or the config?"""

from pathlib import Path

import pytest

import dsgen
from tests.reference.conftest import save_raw
from tests.support import noise, read_config, save_model

RIGHT = {
    "model-color-format": "1",
    "net-scale-factor": "0.02",
    "offsets": "10;20;30",
    "maintain-aspect-ratio": "1",
    "symmetric-padding": "1",
}
WRONG = {
    "model-color-format": "0",
    "net-scale-factor": "0.0039",
    "offsets": "0.485;0.456;0.406",
    "maintain-aspect-ratio": "0",
    "symmetric-padding": "0",
}
CLASSIFIER = """g (float[N,3,48,64] x) => (float[N,3] y) {
    c = Conv(x, w) f = Flatten(c) y = Softmax(f) }"""
FEEDING = "run((padded(0, (0.5, 0.5))[..., ::-1] - (10, 20, 30)) / 50)"


def config(model="m.onnx", **keys):
    plain = {"gie-unique-id": 1, "onnx-file": model, "network-type": 100, "output-tensor-meta": 1}
    lines = (f"{key}={value}\n" for key, value in (plain | RIGHT | keys).items())
    Path("c.txt").write_text("[property]\n" + "".join(lines))
    return "c.txt"


def about_the_input(result):
    faults = (each for each in result.findings if each.severity != "note")
    return [(f.code, f.severity, f.key) for f in faults if f.code.startswith("DS71")]


@pytest.mark.parametrize("key", ["model-color-format", "offsets", "maintain-aspect-ratio"])
def test_the_one_key_that_differs_is_named_with_its_value(script, key):
    result = dsgen.validate(config(**{key: WRONG[key]}), reference=script(FEEDING))
    assert about_the_input(result) == [("DS717", "error", key)]
    assert f"`{key}={RIGHT[key]}`" in next(f.help for f in result.findings if f.code == "DS717")


def test_fix_sets_every_key(cli, script):
    result = cli("validate", config(**WRONG), "--reference", script(FEEDING), "--fix")
    assert RIGHT.items() <= read_config("c.txt")["property"].items()
    assert "feeds the model as the reference does, and the ONNX file gives" in result.stdout


def test_a_file_with_other_weights_is_named(script):
    result = dsgen.validate(config(save_raw("other.onnx", seed=1)), reference=script(FEEDING))
    assert about_the_input(result) == [("DS719", "error", "onnx-file")]


def test_other_classes_are_named_although_boxes_in_pixels_stand_beside_them(script):
    head = """g (float[N,3,48,64] x) => (float[N,7,48] y) {
        b = Conv<strides=[8,8]>(x, wb) s = Conv<strides=[8,8]>(x, ws) p = Sigmoid(s)
        j = Concat<axis=1>(b, p) y = Reshape(j, to) }"""
    same = {"wb": 50 * noise(4, 3, 8, 8), "to": [0, 7, 48]}
    classes = noise(3, 3, 8, 8, seed=1) / 20
    save_model("m.onnx", head, ws=classes, **same)
    save_model("other.onnx", head, ws=classes[[1, 2, 0]], **same)
    wrong = dsgen.validate(config("other.onnx"), reference=script(FEEDING))
    assert about_the_input(wrong) == [("DS719", "error", "onnx-file")]
    assert dsgen.validate(config(), reference=script(FEEDING)).passed(strict=False)


def test_what_no_key_does_is_told_with_its_effect(script):
    result = dsgen.validate(config(), reference=script(FEEDING.replace("0, (", "(114,) * 3, (")))
    told = " ".join(finding.message for finding in result.findings)
    assert "pads with 114, which no key does; that changes the outputs by" in told


def test_a_mean_file_is_compared_too(script):
    Path("mean.ppm").write_bytes(b"P6 64 48 255\n" + bytes([120] * 64 * 48 * 3))
    result = dsgen.validate(config(**{"mean-file": "mean.ppm"}), reference=script(FEEDING))
    assert about_the_input(result) == [("DS717", "error", "mean-file")]


def test_numbers_that_follow_from_the_picture_are_never_set(cli, script):
    feeding = "x = padded(0, (0.5, 0.5))[..., ::-1]\nrun(x / x.max())"
    result = cli("validate", config(), "--reference", script(feeding), "--fix", "--strict")
    assert (result.exit_code, "nvinfer cannot follow" in result.stdout) == (1, True)
    assert RIGHT.items() <= read_config("c.txt")["property"].items()


def test_a_bundle_is_compared_with_all_that_its_graph_does(cli, script):
    gray = script(FEEDING.replace("0, (", "(114,) * 3, ("))
    cli("m.onnx", "-o", "b", "--reference", gray, "--engine", "skip")
    assert about_the_input(dsgen.validate("b", reference=gray)) == []
    assert about_the_input(dsgen.validate("b", reference=script(FEEDING))) == [
        ("DS717", "error", None)
    ]


def test_a_side_file_counts_without_a_reference(script):
    save_model("m.onnx", CLASSIFIER, w=noise(3, 3, 48, 64))
    Path("preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": 0.5}')
    keys = {"model-color-format": 0, "net-scale-factor": 1 / 127.5, "offsets": "127.5;127.5;127.5"}
    assert about_the_input(dsgen.validate(config(**keys))) == []
    faulty = config(**keys | {"net-scale-factor": 1 / 255})
    assert about_the_input(dsgen.validate(faulty)) == [("DS715", "warning", "net-scale-factor")]
