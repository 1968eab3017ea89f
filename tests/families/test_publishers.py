"""Each family against its publisher's decoding, from the graph's decoder and from C++."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import dsgen
from dsgen.engine.preflight import preflight
from dsgen.engine.request import BuildRequest
from dsgen.families.known import FAMILIES
from dsgen.model.onnx.write import write_graph
from dsgen.prepare.recognise import recognise
from tests.families.compiled import Parsers, needs_compiler
from tests.families.planted import as_tf_ssd, final_graph
from tests.families.publishers.noise import THRESHOLD
from tests.families.recorded import CASES, RECORDED

NOTHING_TO_DECODE = {
    "raw": "the tensors pass as they are",
    "embedder": "the vector passes as it is",
}
TEXTS = [
    name for name, case in RECORDED.items() if case.family in ("ctc", "ppocr", "lprnet", "slots")
]


def test_each_family_has_a_recording():
    assert set(FAMILIES) - {case.family for case in RECORDED.values()} == set(NOTHING_TO_DECODE)


def rows_in(outputs, size):
    kept = outputs["detection_scores"] >= THRESHOLD
    points = outputs.get("detection_keypoints", np.empty((len(kept), 0)))[kept]
    pairs = zip(as_tf_ssd(outputs, THRESHOLD, size), points, strict=True)
    return [[each.class_id, each.score, *each.box, *own.ravel()] for each, own in pairs]


@pytest.mark.parametrize("name", CASES)
def test_the_graph_decodes_as_the_publisher_does(name):
    case = CASES[name]
    reading, outputs = case.model.decoded()
    assert reading.family.value == case.family
    case.assert_found(rows_in(outputs, case.model.size))
    is_body = case.rows.shape[1] > 6 + 3 * 14 or case.model.metadata.get("task") == "pose"
    assert (reading.postprocessing.generated is not None) == is_body


@pytest.mark.parametrize("name", RECORDED)
def test_the_input_is_prepared_as_the_publisher_does(name):
    model, (color, mean, std, stretched) = RECORDED[name].model, RECORDED[name].training
    reading = model.read()
    assert reading.family.value == RECORDED[name].family
    chosen, numbers = reading.preprocessing, reading.preprocessing.normalisation.value
    assert (chosen.color.value, chosen.resize.value == "stretch") == (color, stretched)
    assert numbers.offsets == pytest.approx(np.broadcast_to(mean, model.channels), abs=0.01)
    factors = 1 / np.broadcast_to(std, model.channels)
    if chosen.normalisation.origin == "assumed":  # a guess gets nvinfer's one factor
        factors = np.full(model.channels, factors.mean())
    assert numbers.factors == pytest.approx(factors, rel=1e-4)


@pytest.fixture(scope="module")
def parsers(tmp_path_factory):
    """For each engine, and one for the outputs of a graph's decoder."""
    readings = {}
    for name, case in CASES.items():
        task = {"task": "pose", "iou": 1.0} if case.has_points else {}
        # An engine does not show which of several families with the same shapes it is.
        if case.suits_an_engine:
            old = {"release": "5.1"} if name.startswith("tao") else {}  # before TAO's own parsers
            readings[name] = case.model.read(engine=True, family=case.family, **task, **old)
    readings["graph"] = CASES["retinaface"].model.read(task="pose", iou=1.0)
    for name, reading in readings.items():
        post = replace(
            reading.postprocessing, class_attributes={"pre-cluster-threshold": THRESHOLD}
        )
        readings[name] = replace(reading, postprocessing=post)
    return Parsers(tmp_path_factory.mktemp("parsers"), readings)


def parsed(parsers, name, outputs, size):
    return [
        [each.class_id, each.score, *each.box, *(() if each.mask is None else each.mask.ravel())]
        for each in parsers.parse(name, outputs, size)
    ]


@needs_compiler
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.suits_an_engine])
def test_an_engines_parser_decodes_as_the_publisher_does(name, parsers):
    model = CASES[name].model
    CASES[name].assert_found(parsed(parsers, name, model.outputs, model.size), clipped=True)


@needs_compiler
def test_a_graphs_landmarks_reach_each_object_with_the_task_pose(parsers):
    case = CASES["retinaface"]
    _, outputs = case.model.decoded(task="pose")
    case.assert_found(parsed(parsers, "graph", outputs, case.model.size), clipped=True)


def test_an_engine_that_hides_its_box_coding_gets_a_note():
    model = CASES["deepstream-yolo of 2023 with corners"].model
    assert any("corners" in note for note in model.read(engine=True).notes)
    assert not any("corners" in note for note in model.read().notes)


@pytest.fixture(scope="module")
def read_text(tmp_path_factory):
    cases = {(name, False): RECORDED[name].model.decoded() for name in TEXTS}
    for name in TEXTS:
        model = RECORDED[name].model
        cases[name, True] = model.read(engine=True), model.outputs
    readings = {key: reading for key, (reading, _) in cases.items()}
    parsers = Parsers(tmp_path_factory.mktemp("texts"), readings)
    return lambda *key: parsers.parse(key, cases[key][1], RECORDED[key[0]].model.size)


@needs_compiler
@pytest.mark.parametrize("engine", [False, True])
@pytest.mark.parametrize("name", TEXTS)
def test_text_is_read_as_the_publisher_does(name, engine, read_text):
    (found,), (text, confidence) = read_text(name, engine), RECORDED[name].answer
    assert (found.label, found.score) == (text, pytest.approx(confidence, abs=1e-3))


def previewed(name, folder):
    model = RECORDED[name].model
    write_graph(model.graph(), folder / "m.onnx")
    (folder / "config.json").write_text(json.dumps(RECORDED[name].config))
    made = dsgen.generate(folder / "m.onnx", folder / "out", sources=2, engine="skip")
    Image.new("RGB", model.size[::-1], "white").save(folder / "p.png")
    return dsgen.preview(made.bundles[0].config, folder / "p.png").objects


@pytest.mark.parametrize("name", ["detectnet", "mask-rcnn"])
def test_outputs_that_go_straight_to_nvidias_parser(name, tmp_path):
    rows = [[each.class_id, each.confidence, *each.box] for each in previewed(name, tmp_path)]
    replace(RECORDED[name], rows=np.array(RECORDED[name].answer)).assert_found(rows)


@pytest.mark.parametrize("name", ["classifier", "multi-label"])
def test_classes_get_the_publishers_scores(name, tmp_path):
    likely = {label: score for label, score in RECORDED[name].answer.items() if score > 0.5}
    found = {each.label: each.confidence for each in previewed(name, tmp_path)}
    assert likely and found == pytest.approx(likely, abs=1e-3)


def test_each_pixel_gets_the_publishers_class():
    case = RECORDED["segmentation"]
    (planes,) = case.model.decoded(release="6.3")[1].values()  # which keeps the map's size
    assert planes.argmax(axis=0).tolist() == case.answer


@pytest.mark.parametrize(
    "name",
    [
        *("retinaface with logits", "yunet-2021", "centerface", "blazeface full", "fastestdet"),
        *("yolov5-face raw", "yolov8-face raw", "yolo-fastestv2 raw"),
        *("centernet without offsets", "simcc", "posenet"),
    ],
)
def test_each_kind_of_decoder_builds_in_tensorrt(name, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    model = CASES[name].model
    evidence = model.evidence(keep="0")
    write_graph(final_graph(evidence.graph, recognise(evidence)), tmp_path / "model.onnx")
    inputs = {model.input_name: (3, *model.size)}
    request = BuildRequest(
        onnx=tmp_path / "model.onnx", engine=tmp_path / "e", inputs=inputs, batch=4
    )
    assert preflight(request).status == "passed"
