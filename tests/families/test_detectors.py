"""A planted object comes out at its coordinates, from a graph's decoder and from C++."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from dsgen.model.onnx.write import write_graph
from dsgen.prepare.recognise import recognise
from tests.families import detectors
from tests.families.compiled import Parsers, needs_compiler
from tests.families.detectors import CLASS, CORNERS, DETECTORS, SCORE
from tests.families.planted import SIZE, Planted, as_tf_ssd, final_graph, ultralytics

WITHOUT_NMS = {"yolov10", "rtdetr", "rf-detr", "detr", "detr-sigmoid"}
WITHOUT_NMS |= {"efficient-nms", "efficientdet", "tao-nms"}
CROWD = (320, 480)


def assert_is_the_object(found, classes=None):
    assert [(each.class_id, each.score, each.box) for each in found] == [
        (
            0 if classes == 1 else CLASS,
            pytest.approx(SCORE, abs=1e-3),
            pytest.approx(CORNERS, abs=0.01),
        )
    ]


@pytest.mark.parametrize(("opset", "release"), [(11, "5.1"), (18, "9.1")])
@pytest.mark.parametrize("name", DETECTORS)
def test_the_graph_decodes_for_the_stock_parser(name, opset, release):
    family, model, classes = DETECTORS[name]
    reading, outputs = model.decoded(opset=opset, release=release)
    post = reading.postprocessing
    assert (reading.family.value, reading.task) == (family, "detection")
    landmarks = {"output-tensor-meta": 1, "tensor-meta-pool-size": 16} if name == "yunet" else {}
    assert post.properties == landmarks | {
        "parse-bbox-func-name": "NvDsInferParseCustomTfSSD",
        "num-detected-classes": classes or 80,
        "cluster-mode": 4 if family in WITHOUT_NMS else 2,
    }
    assert (post.stock_library, post.generated) == (True, None)
    assert_is_the_object(
        as_tf_ssd(outputs, post.class_attributes["pre-cluster-threshold"]), classes
    )


@pytest.fixture(scope="module")
def parsers(tmp_path_factory):
    readings = {name: model.read(engine=True) for name, (_, model, _) in DETECTORS.items()}
    return Parsers(tmp_path_factory.mktemp("parsers"), readings)


@needs_compiler
@pytest.mark.parametrize("name", DETECTORS)
def test_an_engine_gets_a_parser_that_decodes(name, parsers):
    _, model, classes = DETECTORS[name]
    assert parsers.readings[name].decoder is None
    assert_is_the_object(parsers.parse(name, model.outputs, SIZE), classes)


@needs_compiler
def test_a_parser_refuses_another_models_outputs(parsers, capfd):
    assert parsers.parse("yolov8", {"output0": np.zeros((8, 100), np.float32)}, SIZE) is None
    assert "found no output 'output0' of 2520 values" in capfd.readouterr().err


@needs_compiler
def test_a_parser_drops_rows_that_are_not_numbers(parsers):
    rows = detectors.listed(CORNERS, SCORE, CLASS)
    rows[:3] = [[np.nan] * 6, [np.nan, 0, 9, 9, 0.9, 1], [0, 0, 9, 9, 0.9, -1]]
    assert_is_the_object(parsers.parse("yolov10", {"output0": rows}, SIZE))


@pytest.mark.parametrize("name", DETECTORS)
def test_names_and_shapes_identify_an_engine(name):
    family, model, classes = DETECTORS[name]
    identity = model.identify(engine=True)
    assert (identity.family, identity.task, identity.classes) == (family, "detection", classes)


@pytest.mark.parametrize(
    ("model", "family"),
    [
        (detectors.YOLOX_DECODED, "yolox"),
        (detectors.YOLOV4_DECODED, "yolov4"),
        (detectors.RTDETR_NEW, "rtdetr"),
        (replace(detectors.RTDETR_NEW, metadata=ultralytics("detect", 4)), "rtdetr"),
        (detectors.YOLOV10, "yolov10"),
    ],
)
def test_a_trial_run_shows_the_unit_of_the_boxes(model, family):
    reading, outputs = model.decoded()
    assert reading.family.value == family
    assert_is_the_object(as_tf_ssd(outputs, 0.25))


def crowd():
    rows = np.random.default_rng(0).random((8, 3150), np.float32)
    rows[:4] *= 300
    rows[4:] /= 2  # so many confident boxes would be taken for a wrong reading
    return Planted({"output0": rows}, size=CROWD)


def test_the_best_candidates_keep_their_own_boxes_and_classes():
    model = crowd()
    _, outputs = model.decoded()
    rows = model.outputs["output0"].T
    best = rows[np.argsort(-rows[:, 4:].max(axis=1), kind="stable")[:2000]]
    assert np.array_equal(outputs["detection_scores"], best[:, 4:].max(axis=1))
    assert np.array_equal(outputs["detection_classes"], best[:, 4:].argmax(axis=1))
    left = outputs["detection_boxes"][:, 1] * CROWD[1]
    assert left == pytest.approx(best[:, 0] - best[:, 2] / 2, abs=1e-3)


@pytest.mark.parametrize(("release", "gathers"), [("6.0", False), ("6.1", True)])
def test_the_decoder_is_valid_and_suits_old_tensorrt(release, gathers, tmp_path):
    evidence = crowd().evidence(release=release)
    graph = final_graph(evidence.graph, recognise(evidence))
    write_graph(graph, tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    assert ("GatherElements" in graph.ops) == gathers


def test_iou_adds_nms_to_a_model_that_needs_none():
    model = DETECTORS["yolov10"][1]
    post = model.read(iou=0.7).postprocessing
    assert post.properties["cluster-mode"] == 2
    assert post.class_attributes == {
        "pre-cluster-threshold": 0.25,
        "nms-iou-threshold": 0.7,
        "topk": 300,
    }


@pytest.mark.parametrize("engine", [False, True])
def test_detectnet_uses_the_built_in_parser(engine):
    shapes = {"output_cov/Sigmoid:0": (3, 6, 10), "output_bbox/BiasAdd:0": (12, 6, 10)}
    model = Planted({name: np.zeros(shape, np.float32) for name, shape in shapes.items()})
    reading = model.read(engine=engine)
    assert (reading.family.value, reading.decoder) == ("detectnet", None)
    assert reading.postprocessing.properties == {"num-detected-classes": 3, "cluster-mode": 2}


BATCHED_NMS = ("BatchedNMS", "BatchedNMS_1", "BatchedNMS_2", "BatchedNMS_3")
TAO_DETR = detectors.detr_outputs("pred_boxes", "pred_logits", [0] * 80, 0)
MASK_RCNN = {
    "generate_detections": np.zeros((100, 6), np.float32),
    "mask_fcn_logits/BiasAdd": np.zeros((100, 2, 28, 28), np.float32),
}


@pytest.mark.parametrize(
    ("outputs", "release", "function"),
    [
        (detectors.nms_outputs(BATCHED_NMS, CORNERS, np.float32), "6.0", "CustomBatchedNMSTLT"),
        (detectors.nms_outputs(BATCHED_NMS, CORNERS, np.float32), "5.1", "DsgenBoxes"),
        (dict(reversed(DETECTORS["tao-nms"][1].outputs.items())), "6.0", "CustomNMSTLT"),
        (detectors.TF_OUTPUTS, "5.0", "CustomTfSSD"),
        (TAO_DETR, "9.0", "CustomRTDETRTAO"),
        (TAO_DETR, "8.0", "DsgenBoxes"),
        (MASK_RCNN, "6.0", "CustomMrcnnTLTV2"),
    ],
)
def test_an_engine_gets_a_stock_parser_where_one_fits(outputs, release, function):
    post = Planted(outputs).read(engine=True, release=release).postprocessing
    assert f"NvDsInferParse{function}" in post.properties.values()
    assert post.stock_library == (post.generated is None) == function.startswith("Custom")


@needs_compiler
def test_a_parser_fills_an_engines_second_input(tmp_path):
    evidence = DETECTORS["rtdetr original"][1].evidence(engine=True)
    second = replace(evidence.input, name="orig_target_sizes", dtype="int64", shape=(2,))
    parsers = Parsers(tmp_path, {"only": recognise(replace(evidence, other_inputs=(second,)))})
    sizes = np.zeros((2, 2), np.int64)
    assert parsers.fill("only", {"orig_target_sizes": sizes})
    assert sizes.tolist() == [[160, 96], [160, 96]]
