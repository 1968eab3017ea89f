"""Trained models as strangers published them, against their publishers' own processing."""

import json

import numpy as np
import pytest

import dsgen
from dsgen.engine.preflight import preflight
from dsgen.engine.request import BuildRequest
from dsgen.model.onnx.read import read_graph
from tests.support import SHARED

FIELD = SHARED / "field/models"
LISTED = FIELD / "expected.jsonl"
CASES = list(map(json.loads, LISTED.read_text().splitlines())) if LISTED.exists() else []
pytestmark = pytest.mark.skipif(not CASES, reason="../shared/field/models is absent")


def previewed(cli, case, *flags):
    size = ("--width", case["size"][0], "--height", case["size"][1]) if case["size"] else ()
    arguments = "--sources", 4, "--engine", "skip", "-o", "b", *size, *case["hints"], *flags
    made = cli(FIELD / case["file"], *arguments)
    assert made.exit_code == 0, made.output
    picture = SHARED / "models" / case["picture"]
    return json.loads(cli("preview", "b/config_infer.txt", picture, "--json").stdout)


def overlap(one, other):
    def area(x1, y1, x2, y2):
        return max(x2 - x1, 0) * max(y2 - y1, 0)

    shared = area(*np.maximum(one, other)[:2], *np.minimum(one, other)[2:])
    return shared / (area(*one) + area(*other) - shared)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_a_strangers_model_gives_its_publishers_result(cli, case):
    shown = previewed(cli, case)
    if "boxes" in case:
        (found,), ((class_id, confidence, *box),) = shown["objects"], case["boxes"]
        assert found["class_id"] == class_id
        assert found["confidence"] == pytest.approx(confidence, abs=0.05)
        # dsgen pads for CenterFace, whose expected box is that of a stretched, wider face.
        assert overlap(found["box"], box) > (0.68 if "stretch" in case["training"] else 0.9)
        points = [point[:2] for point in found["keypoints"] or ()]
        assert np.array(points) == pytest.approx(np.array(case.get("landmarks", [])), abs=12)
    elif "shares" in case:
        shares = [part["share"] for part in shown["segments"]]
        assert shares[:2] == pytest.approx(case["shares"], abs=0.02)
    else:
        (tensor,) = shown["tensors"]
        assert shown["parser"] is None
        assert [tensor["min"], tensor["max"]] == pytest.approx(case["range"], abs=0.15)


def test_centerface_gives_the_very_box_when_it_is_stretched_too(cli):
    case = next(case for case in CASES if case["file"] == "centerface.onnx")
    (found,) = previewed(cli, case, "--resize", "stretch")["objects"]
    assert found["box"] == pytest.approx(case["boxes"][0][2:], abs=1)


EXPORTERS = SHARED / "field/exporters"


def exported(cli, name):
    """The line of a sample, and what its bundle shows."""
    lines = map(json.loads, (EXPORTERS / "expected.jsonl").read_text().splitlines())
    case = next(case for case in lines if case["file"].startswith(f"{name}/"))
    size = ("--width", case["size"][0], "--height", case["size"][1]) if case["size"] else ()
    flags = "--sources", 2, "--engine", "skip", "-o", "b", *size, *case["hints"]
    made = cli(EXPORTERS / case["file"], *flags)
    assert made.exit_code == 0, made.output
    pictures = (folder / case["picture"] for folder in (EXPORTERS, SHARED / "models"))
    picture = next(path for path in pictures if path.exists())
    return case, json.loads(cli("preview", "b/config_infer.txt", picture, "--json").stdout)


@pytest.mark.parametrize("name", ["custom_vision", "openseeface_det", "tf_uint8"])
def test_a_raw_head_gives_its_publishers_box(cli, name):
    case, shown = exported(cli, name)
    (found,), ((class_id, confidence, *box),) = shown["objects"], case["boxes"]
    assert (found["class_id"], found["confidence"]) == (
        class_id,
        pytest.approx(confidence, abs=0.05),
    )
    assert overlap(found["box"], box) > 0.9


def test_both_of_twinlitenets_heads_give_their_shares(cli):
    case, shown = exported(cli, "twinlitenet")
    assert [part["head"] for part in shown["segments"]] == [None, None, "lanes", "lanes"]
    shares = [part["share"] for part in shown["segments"]]
    assert shares == pytest.approx(case["shares"] + case["second_shares"], abs=0.005)


@pytest.mark.parametrize("name", ["custom_vision", "twinlitenet"])
def test_such_a_bundle_builds_in_tensorrt(tmp_path, name):
    pytest.importorskip("tensorrt_rtx")
    dsgen.generate(EXPORTERS / name / "model.onnx", tmp_path / "b", sources=2, engine="skip")
    (path,) = (tmp_path / "b").glob("*.onnx")
    (image,) = read_graph(path).inputs
    inputs = {image.name: image.shape[1:]}
    request = BuildRequest(onnx=path, engine=tmp_path / "e", inputs=inputs, batch=2)
    assert preflight(request).status == "passed"
