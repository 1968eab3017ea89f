"""Detectors with extras, through the generated C++: from a decoded graph, and from an engine."""

import ctypes
import subprocess

import numpy as np
import pytest

from dsgen.render.parser import LIBRARY, render_parser
from tests.families.compiled import ABI, Parsers, needs_compiler
from tests.families.detectors import (
    ALL_CELLS,
    CENTRED,
    CLASS,
    CLASS_SCORE,
    CLASSES,
    CORNERS,
    OBJECTNESS,
    ROW,
    SCORE,
    column,
    listed,
    one_hot,
    table,
)
from tests.families.planted import SIZE, Planted, f32, ultralytics

pytestmark = needs_compiler

POINTS = f32([[90, 35, 0.9], [110, 50, 0.2]])
SEVENTEEN = np.tile(POINTS, (9, 1))[:17]
ANGLE = 0.5
WEIGHTS = [2, 1, 0]


def prototypes():
    """Weighted, they are positive left of x = 100."""
    planes = np.zeros((3, 24, 40), np.float32)
    planes[0, :, :25], planes[1], planes[2] = 4, -4, 50
    return planes


def dense(*extras):
    """The object, and a weaker copy that NMS must drop."""
    rows = table(ALL_CELLS, ROW, CENTRED, one_hot(SCORE), *extras)
    rows[3] = np.hstack([CENTRED + 1, one_hot(0.5), *extras])
    return rows.T


def stated(task, **outputs):
    more = {"kpt_shape": outputs.pop("points")} if task == "pose" else {}
    end_to_end = len(outputs["output0"]) == 300
    return Planted(outputs, metadata=ultralytics(task, CLASSES, end2end=end_to_end, **more))


def crossing():
    """Upright, these two are the same box."""
    rows = table(ALL_CELLS, ROW, [80, 48, 60, 8], one_hot(SCORE), 0.7)
    rows[3] = np.hstack([[80, 48, 60, 8], one_hot(0.5), -0.7])
    return stated("obb", output0=rows.T)


V5_ROWS = table(3 * ALL_CELLS, ROW, CENTRED, OBJECTNESS, one_hot(CLASS_SCORE), WEIGHTS)
BOX_MASKS = np.tile(f32(np.arange(20) < 9), (ALL_CELLS, 6, 1))
MASKS = {
    "v8 masks": stated("segment", output0=dense(WEIGHTS), output1=prototypes()),
    "v8 masks, unstated": Planted({"output1": prototypes(), "output0": dense(WEIGHTS)}),
    "26 masks": stated(
        "segment", output0=listed(CORNERS, SCORE, CLASS, WEIGHTS), output1=prototypes()
    ),
    "v5 masks": Planted({"output0": V5_ROWS, "output1": prototypes()}),
    "box masks": Planted(
        {
            "boxes": column(CORNERS),
            "scores": column(SCORE),
            "classes": column(CLASS),
            "masks": BOX_MASKS,
        }
    ),
}
POSES = {
    "v8 pose": (stated("pose", output0=dense(POINTS.ravel()), points=[2, 3]), POINTS),
    "flat pose": (
        stated("pose", output0=dense(POINTS[:, :2].ravel()), points=[2, 2]),
        np.hstack([POINTS[:, :2], [[1], [1]]]),
    ),
    "26 pose": (
        stated("pose", output0=listed(CORNERS, SCORE, CLASS, POINTS.ravel()), points=[2, 3]),
        POINTS,
    ),
    "deepstream-yolo pose": (
        Planted({"output": column([*CORNERS, SCORE, *SEVENTEEN.ravel()])}, "input"),
        SEVENTEEN,
    ),
}
ANGLES = {
    "v8 angles": stated("obb", output0=dense(ANGLE)),
    "26 angles": stated("obb", output0=listed(CENTRED, SCORE, CLASS, ANGLE - np.pi)),
}
MODELS = MASKS | {name: model for name, (model, _) in POSES.items()} | ANGLES
MODELS["crossing"] = crossing()
both_ways = pytest.mark.parametrize("engine", [False, True])


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    cases = {}
    for name, model in MODELS.items():
        cases[name, False] = model.decoded()
        cases[name, True] = model.read(engine=True), model.outputs
    readings = {key: reading for key, (reading, _) in cases.items()}
    parsers = Parsers(tmp_path_factory.mktemp("parsers"), readings)
    return lambda *key: (readings[key], parsers.parse(key, cases[key][1], SIZE))


@both_ways
@pytest.mark.parametrize("name", MASKS)
def test_a_mask_spans_its_box(name, engine, parse):
    reading, (found,) = parse(name, engine)
    post = reading.postprocessing
    assert (reading.task, post.network_type) == ("instance-segmentation", 3)
    assert (post.properties["cluster-mode"], post.properties["output-instance-mask"]) == (4, 1)
    assert (found.class_id, found.box) == (CLASS, pytest.approx(CORNERS, abs=0.01))
    edges = np.linspace(found.box[0], found.box[2], found.mask.shape[1] + 1)
    inside = found.mask > post.properties["segmentation-threshold"]
    assert (inside == ((edges[:-1] + edges[1:]) / 2 < 100)).all()


@both_ways
@pytest.mark.parametrize("name", POSES)
def test_keypoints_travel_in_the_mask(name, engine, parse):
    reading, (found,) = parse(name, engine)
    assert (reading.task, reading.postprocessing.network_type) == ("pose", 3)
    assert found.box == pytest.approx(CORNERS, abs=0.01)
    assert found.mask == pytest.approx(POSES[name][1])


@both_ways
@pytest.mark.parametrize("name", ANGLES)
def test_a_box_keeps_its_angle(name, engine, parse):
    reading, (found,) = parse(name, engine)
    assert (reading.task, reading.postprocessing.network_type) == ("oriented-detection", 0)
    assert (*found.box, found.angle) == pytest.approx([*CORNERS, ANGLE], abs=0.01)


def test_nms_keeps_boxes_that_only_cross(parse):
    assert [found.angle for found in parse("crossing", False)[1]] == pytest.approx(
        [0.7, np.pi - 0.7]
    )


def test_before_9_0_the_upright_box_is_reported(tmp_path):
    model = stated("obb", output0=dense(np.pi / 2))
    parsers = Parsers(tmp_path, {0: model.read(engine=True, release="7.1")}, ["-DBEFORE_9_0"])
    (found,) = parsers.parse(0, model.outputs, SIZE)
    assert found.box == pytest.approx([90, 22, 114, 62], abs=0.01)


@pytest.mark.parametrize(
    ("settings", "function"),
    [
        ({}, "CustomYoloV11OBB"),
        ({"iou": 0.3}, "DsgenOriented"),
        ({"release": "8.0"}, "DsgenOriented"),
    ],
)
def test_square_oriented_models_get_the_stock_parser(settings, function):
    outputs = {"output0": np.zeros((9, 84), np.float32)}
    reading = Planted(outputs, metadata=ultralytics("obb", 4), size=(64, 64)).read(**settings)
    assert reading.postprocessing.properties["parse-bbox-func-name"] == f"NvDsInferParse{function}"


def test_the_makefile_builds_the_library_that_the_config_names(tmp_path):
    post = MASKS["v8 masks"].read().postprocessing
    bundle, install = tmp_path / "a bundle", tmp_path / "deep stream"
    for name, text in render_parser(post.generated).items():
        (bundle / name).parent.mkdir(parents=True, exist_ok=True)
        (bundle / name).write_text(text)
    (install / "sources").mkdir(parents=True)
    (install / "sources/includes").symlink_to(ABI)
    subprocess.run(["make", "-C", bundle / "parser", f"DEEPSTREAM={install}"], check=True)
    library = ctypes.CDLL(str(bundle / LIBRARY))
    assert hasattr(library, post.properties["parse-bbox-instance-mask-func-name"])


RUNTIME, DEFINES = "cuda_runtime_api.h", "crt/host_defines.h"


@pytest.mark.parametrize(
    ("others", "chosen"),
    [
        ({"cuda-12.9": ["nvToolsExt.h"], "cuda": ["nvToolsExt.h"]}, "cuda-12.6"),
        ({"cuda-12.9": [RUNTIME], "cuda-13.0": [DEFINES]}, "cuda-12.6"),
        ({"cuda-12.9": [RUNTIME, DEFINES]}, "cuda-12.9"),
        ({"cuda-12.9": [RUNTIME, DEFINES], "cuda": [RUNTIME, DEFINES]}, "cuda"),
    ],
)
def test_the_makefile_takes_a_cuda_that_has_the_headers(tmp_path, others, chosen):
    for folder, headers in {"cuda-12.6": [RUNTIME, DEFINES], **others}.items():
        (tmp_path / folder / "include/crt").mkdir(parents=True)
        for header in headers:
            (tmp_path / folder / "include" / header).touch()
    text = render_parser(MASKS["v8 masks"].read().postprocessing.generated)["parser/Makefile"]
    (tmp_path / "Makefile").write_text(text.replace("/usr/local/", "./"))
    (tmp_path / "dsgen_parser.cpp").touch()
    command = subprocess.check_output(["make", "-n"], cwd=tmp_path, text=True)
    assert f'-isystem "./{chosen}/include"' in command
