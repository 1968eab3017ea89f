"""Choosing among readings: clues, flags and refusals."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from dsgen.deepstream.releases import NEWEST_KNOWN
from dsgen.errors import DsgenError
from dsgen.families.clues import Evidence
from dsgen.families.known import ALIASES, FAMILIES
from dsgen.families.recognition import Identity, identify
from dsgen.model.tensors import TensorInfo
from dsgen.options import ModelOptions
from dsgen.prepare.recognise import recognise
from dsgen.render.infer_config import render_labels
from dsgen.render.parser import render_parser
from dsgen.sidecars.contents import LabelSource, SideFiles
from tests.families.detectors import DETECTORS
from tests.families.planted import evidence_of, text_graph, ultralytics
from tests.support import ROOT, noise


def engine(outputs, size=(640, 640), metadata=None, labels=0, **options):
    names = LabelSource("names.txt", "flag", ((tuple(map(str, range(labels))),),))
    return Evidence(
        TensorInfo("images", "float32", (3, *size)),
        tuple(TensorInfo(name, "float32", shape) for name, shape in outputs.items()),
        metadata or {},
        None,
        SideFiles(given_labels=names if labels else None),
        ModelOptions(**options),
        NEWEST_KNOWN,
    )


QUERIES = {"logits": (100, 7), "pred_boxes": (100, 4)}


@pytest.mark.parametrize(
    ("outputs", "flags"),
    [
        ({"output0": (56, 8400)}, ["--task detection", "--task pose"]),
        ({"output0": (20, 8400)}, ["--task detection", "--task oriented-detection"]),
        ({"output0": (300, 6)}, ["--family yolov10", "--family rtdetr"]),
        ({"y": (8400, 85)}, ["--family yolox", "--family yolov6", "--family yolov8"]),
        (QUERIES, ["--family detr ", "--family detr-sigmoid"]),
    ],
)
def test_two_readings_are_both_named_with_their_flags(outputs, flags):
    with pytest.raises(DsgenError) as refusal:
        recognise(engine(outputs))
    for flag in flags:
        assert flag in refusal.value.help
        assert flag in identify(engine(outputs)).ambiguity
        name, value = flag.removeprefix("--").split()
        reading = recognise(engine(outputs, **{name: value}))
        assert value in (reading.task, reading.family.value)


@pytest.mark.parametrize(
    ("outputs", "labels", "expected"),
    [
        ({"output0": (56, 8400)}, 52, ("yolov8", "detection")),
        ({"output0": (56, 8400)}, 1, ("yolov8", "pose")),
        ({"output0": (20, 8400)}, 15, ("yolov8", "oriented-detection")),
        (QUERIES, 6, ("detr", "detection")),
        (QUERIES, 7, ("detr-sigmoid", "detection")),
    ],
)
def test_the_label_count_settles_it(outputs, labels, expected):
    reading = recognise(engine(outputs, labels=labels))
    assert (reading.family.value, reading.task, reading.classes) == (*expected, labels)


def test_a_map_may_be_slightly_smaller_than_the_input():
    identity = identify(engine({"y": (508, 508, 32)}, (512, 512)))
    assert (identity.task, identity.classes) == ("segmentation", 32)


def test_what_all_readings_share_is_reported():
    identity = identify(engine({"output0": (300, 6)}))
    assert (identity.family, identity.task, identity.classes) == (None, "detection", None)


@pytest.mark.parametrize(
    ("parts", "family", "classes"),
    [
        ("box, sure, scores", "yolox", 3),
        ("moved, ones, scores", "yolov6", 3),
        ("moved, scores", "yolov8", 3),
        ("moved, best, id", "deepstream-yolo", 3),
    ],
)
def test_the_graphs_last_nodes_settle_it(parts, family, classes, tmp_path):
    fields = {"yolov8": 7, "deepstream-yolo": 6}.get(family, 8)
    text = f"""g (float[1,3,32,64] x) => (float[1,42,{fields}] y) {{
        cells = MatMul(spread, x)
        rows = ReduceMean <axes = [1], keepdims = 0> (cells)
        box = MatMul(rows, w4)
        moved = Add(box, ones)
        raw1 = MatMul(rows, w1)
        sure = Sigmoid(raw1)
        raw3 = MatMul(rows, w3)
        scores = Sigmoid(raw3)
        best = ReduceMax <axes = [2]> (scores)
        place = ArgMax <axis = 2> (scores)
        id = Cast <to = 1> (place)
        y = Concat <axis = 2> ({parts})
    }}"""
    weights = {f"w{n}": noise(64, n) / 1e5 for n in (1, 3, 4)}
    graph = text_graph(tmp_path, text, spread=noise(42, 32), ones=np.ones((1, 42, 1)), **weights)
    reading = recognise(evidence_of(graph))
    assert (reading.family.value, reading.family.origin, reading.classes) == (
        family,
        "graph",
        classes,
    )


def test_the_graph_parts_pose_classes_from_keypoints(tmp_path):
    text = """g (float[1,3,32,64] x) => (float[1,14,42] y) {
        cells = MatMul(x, spread)
        line = ReduceMean <axes = [2], keepdims = 0> (cells)
        box = Conv(line, w4)
        raw = Conv(line, w4)
        scores = Sigmoid(raw)
        points = Conv(line, w6)
        y = Concat <axis = 1> (box, scores, points)
    }"""
    graph = text_graph(tmp_path, text, spread=noise(64, 42), w4=noise(4, 3, 1), w6=noise(6, 3, 1))
    assert identify(evidence_of(graph)) == Identity("yolov8", "pose", 4)


def test_the_divisor_after_a_top_k_is_the_class_count(tmp_path):
    text = """g (float[1,3,32,64] x) => (float[1,20,6] y) {
        flat = Flatten(x)
        best, place = TopK(flat, k)
        remainder = Mod(place, classes)
        id = Cast <to = 1> (remainder)
        ids = Unsqueeze(id, last)
        scores = Unsqueeze(best, last)
        y = Concat <axis = 2> (boxes, scores, ids)
    }"""
    graph = text_graph(tmp_path, text, k=[20], classes=7, last=[2], boxes=np.full((1, 20, 4), 30.0))
    assert identify(evidence_of(graph)) == Identity("yolov10", "detection", 7)


@pytest.mark.parametrize("name", ["yolo11", "YOLOv11", "yolo26", "yolov8-pose", "yolo_v9"])
def test_a_family_goes_by_its_usual_names(name):
    task = {} if name.endswith("pose") else {"task": "pose"}
    reading = recognise(engine({"output0": (56, 8400)}, family=name, **task))
    assert (reading.family.value, reading.family.origin, reading.task) == ("yolov8", "flag", "pose")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "yoloxx"}, "did you mean yolox"),
        ({"family": "yunet"}, r"do not fit --family yunet\nhelp: they fit --family yolov8"),
        ({"task": "classification"}, "do not fit --task classification"),
    ],
)
def test_a_flag_that_does_not_fit_is_refused(options, message):
    with pytest.raises(DsgenError, match=message):
        recognise(engine({"output0": (84, 8400)}, **options))


def test_any_model_can_be_made_raw():
    assert recognise(engine({"output0": (84, 8400)}, task="raw")).postprocessing.network_type == 100


def test_anchors_are_marked_as_assumed_and_counted():
    model = DETECTORS["yolov7 raw"][1]
    assert model.read().assumptions["anchors"].is_guess
    with pytest.raises(DsgenError, match=r"need 18 numbers.* has 4"):
        model.read(anchors=(1, 2, 3, 4))


def test_an_output_of_no_fixed_size_is_refused():
    with pytest.raises(DsgenError, match="no fixed size"):
        recognise(engine({"boxes": (None, 4)}))


@pytest.mark.parametrize(
    ("outputs", "metadata", "expected"),
    [
        ({"output0": (7, None)}, ultralytics("detect", 3), Identity("yolov8", "detection", 3)),
        ({"output0": (None, None)}, ultralytics("pose", 1), Identity(None, "pose", 1)),
        ({"out": (21, None, None)}, {}, Identity("segmentation", "segmentation", 21)),
        ({"y": (10,)}, {}, Identity("classifier", "classification", 10)),
        ({"y": (None, 85)}, {}, Identity(None, "detection", None)),
        ({"y": None}, {}, Identity()),
    ],
)
def test_dynamic_shapes_are_identified_as_far_as_they_go(outputs, metadata, expected):
    assert identify(engine(outputs, (None, None), metadata)) == expected


def test_identifying_needs_no_numpy():
    code = "import sys, dsgen.families; assert not {'numpy', 'yaml'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def test_the_manual_names_every_family():
    manual = (ROOT / "docs/families.md").read_text()
    assert [name for name in (*FAMILIES, *ALIASES) if f"`{name}`" not in manual] == []


NAMES = "output output0 boxes scores labels classes masks dets logits pred_boxes NMS NMS_1 cov bbox"
DIMS = st.sampled_from([1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 36, 38, 56, 64, 84, 252, 300])
LITERALS = st.sampled_from(["", "[", "{0: 'a'}", "[17, 3]", "[0, 9]", "True", "{'nms': True}", "1"])
METADATA = st.fixed_dictionaries(
    {},
    optional={
        "task": st.sampled_from(["detect", "segment", "pose", "obb", "classify", "semantic"]),
        **dict.fromkeys(["names", "kpt_shape", "args", "end2end", "character", "stride"], LITERALS),
    },
)


@settings(max_examples=400)
@given(
    st.dictionaries(
        st.sampled_from(NAMES.split()),
        st.lists(DIMS, max_size=4).map(tuple),
        min_size=1,
        max_size=4,
    ),
    METADATA,
    st.none() | st.sampled_from(FAMILIES),
    st.sampled_from(["float32", "int32"]),
)
def test_any_description_gives_a_reading_or_a_refusal(outputs, metadata, family, dtype):
    evidence = engine(outputs, (64, 64), metadata, family=family)
    first, *rest = evidence.outputs
    evidence = replace(evidence, outputs=(replace(first, dtype=dtype), *rest))
    identity = identify(evidence)
    try:
        reading = recognise(evidence)
    except DsgenError as refusal:
        assert refusal.help
        return
    assert identity.family in (None, reading.family.value)
    assert bool(render_labels(reading)) or reading.classes is None
    if reading.postprocessing.generated:
        assert "extern" in "".join(render_parser(reading.postprocessing.generated).values())
