"""Colour, normalisation, resizing and size, from each of their sources."""

import json
from dataclasses import replace

import numpy as np
import pytest

from dsgen.errors import DsgenError
from dsgen.options import ModelOptions
from dsgen.prepare.recognise import recognise
from dsgen.sidecars.contents import SideFiles
from dsgen.sidecars.side_files import read_side_files, suggest_size
from samples.make_model import make
from tests.families.detectors import DETECTORS
from tests.families.planted import Planted, evidence_of, side_files_of, text_graph
from tests.support import noise

CLASSIFIER = Planted({"logits": noise(2)})
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
IMAGENET = (200 / 255 - MEAN) / STD
GUESSED = (200 / 255 - MEAN) * np.mean(1 / STD)  # one factor, so that the config holds it all
HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}


def fed(reading):
    """What the model gets for a pixel of 200."""
    numbers = reading.preprocessing.normalisation.value
    return (200 - np.array(numbers.offsets)) * numbers.factors


@pytest.mark.parametrize(
    ("name", "color", "value", "resize"),
    [
        ("yolov8", "rgb", 200 / 255, "letterbox-top-left"),
        ("yolov6", "rgb", 200 / 255, "letterbox-top-left"),
        ("yolov10", "rgb", 200 / 255, "letterbox-top-left"),
        ("yolo-nas", "rgb", 200 / 255, "letterbox-top-left"),
        ("rtdetr original", "rgb", 200 / 255, "stretch"),
        ("yolox", "bgr", 200, "letterbox-top-left"),
        ("rtdetr", "rgb", 200 / 255, "stretch"),
        ("rf-detr", "rgb", IMAGENET, "stretch"),
        ("ssd", "rgb", 73 / 128, "stretch"),
        ("scrfd", "rgb", 72.5 / 128, "letterbox-top-left"),
        ("nanodet-plus", "bgr", IMAGENET[::-1], "stretch"),
    ],
)
def test_a_family_has_its_own_preprocessing(name, color, value, resize):
    reading = DETECTORS[name][1].read(engine=True)
    assert (reading.preprocessing.color.value, reading.preprocessing.resize.value) == (
        color,
        resize,
    )
    assert fed(reading) == pytest.approx(value)


def test_pp_ocr_gets_bgr_from_minus_one_to_one_and_is_padded():
    reading = Planted({"y": noise(20, 37)}, size=(48, 160)).read(engine=True, family="ppocr")
    chosen = reading.preprocessing
    assert (chosen.color.value, chosen.resize.value) == ("bgr", "letterbox-top-left")
    assert fed(reading) == pytest.approx(72.5 / 127.5)


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({}, GUESSED),
        ({"color": "bgr"}, GUESSED[::-1]),
        ({"scale": 1 / 255}, 200 / 255),
        ({"mean": tuple(MEAN), "std": tuple(STD)}, IMAGENET),
        ({"mean": tuple(255 * MEAN), "std": tuple(255 * STD)}, IMAGENET),
        ({"mean": (104, 117, 123)}, [96, 83, 77]),
        ({"scale": 2 / 255, "mean": (1,)}, 400 / 255 - 1),
    ],
)
def test_flags_give_the_training_formula(options, value):
    assert fed(CLASSIFIER.read(**options)) == pytest.approx(value)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mean": (1, 2)}, "--mean has 2 values"),
        ({"color": "gray"}, "channel count of 3"),
        ({"scale": 1 / 128, "mean": (127.5,)}, "far outside"),
    ],
)
def test_flags_that_cannot_be_meant_are_refused(options, cause):
    with pytest.raises(DsgenError, match=cause):
        CLASSIFIER.read(**options)


@pytest.mark.parametrize(
    ("config", "preprocessor", "value", "origin"),
    [
        ({}, HALVES, 400 / 255 - 1, "side file"),
        ({}, {**HALVES, "do_normalize": False}, 200 / 255, "side file"),
        ({}, {**HALVES, "do_rescale": False}, 399, "side file"),
        ({"pretrained_cfg": {"mean": [0, 0, 0], "std": [2, 2, 2]}}, {}, 100 / 255, "side file"),
        ({"id2label": dict(enumerate("another model"))}, HALVES, GUESSED, "assumed"),
        ({}, {"image_mean": "?", "image_std": [0, 0, 0]}, GUESSED, "assumed"),
    ],
)
def test_side_files_count_if_they_describe_this_model(
    config, preprocessor, value, origin, tmp_path
):
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    side_files = read_side_files(tmp_path / "onnx/model.onnx", ModelOptions())
    reading = replace(CLASSIFIER, side_files=side_files).read()
    assert fed(reading) == pytest.approx(value)
    assert reading.preprocessing.normalisation.origin == origin


def test_a_known_family_ignores_a_stray_preprocessor_file():
    model = replace(DETECTORS["yolox"][1], side_files=side_files_of(processor=HALVES))
    assert fed(model.read()) == pytest.approx(200)


@pytest.mark.parametrize(
    ("first", "second", "value"),
    [(127.5, 128.0, 200), (0.0, 255.0, 200), (0.45, 0.225, 200 / 255), (0.01, 1.1, GUESSED)],
)
def test_a_graph_that_normalises_itself_is_not_normalised_twice(first, second, value, tmp_path):
    text = """g (float[N,3,8,8] x) => (float[N,3] logits) {
        centred = Sub(x, first)
        scaled = Div(centred, second)
        logits = ReduceMean <axes = [2, 3], keepdims = 0> (scaled)
    }"""
    graph = text_graph(tmp_path, text, first=first, second=second)
    assert fed(recognise(evidence_of(graph))) == pytest.approx(value)


def test_a_uint8_input_takes_pixels():
    evidence = DETECTORS["yolo-nas"][1].evidence()
    evidence = replace(evidence, input=replace(evidence.input, dtype="uint8"))
    assert fed(recognise(evidence)) == pytest.approx(200)


@pytest.mark.parametrize(
    ("metadata", "side_files", "size"),
    [
        ({"imgsz": "[384, 640]"}, SideFiles(), (384, 640)),
        ({}, side_files_of(processor={"size": {"height": 8, "width": 9}}), (8, 9)),
        (
            {},
            side_files_of(processor={"size": {"shortest_edge": 256}, "crop_size": 224}),
            (224, 224),
        ),
        ({}, side_files_of({"pretrained_cfg": {"input_size": [3, 8, 9]}}), (8, 9)),
        ({"imgsz": "[0, 'a']"}, side_files_of(processor={"size": 10**9}), None),
    ],
)
def test_a_size_is_suggested_where_one_is_stated(metadata, side_files, size):
    suggestion = suggest_size(metadata, side_files)
    assert (suggestion and suggestion.value) == size


@pytest.mark.parametrize(("release", "noted"), [("5.1", True), ("6.0", False)])
def test_a_release_that_cannot_centre_the_picture_says_so(cli, tmp_path, release, noted):
    flags = "--deepstream", release, "--engine", "skip", "--resize", "letterbox"
    result = cli(make(tmp_path / "m.onnx", "detector"), *flags)
    assert ("pads only right and below" in result.stdout) == noted
