"""What other exporters write beside a model. The right values are those of their own code."""

import json
from dataclasses import replace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings, strategies as st

from dsgen.model.onnx.write import write_graph
from dsgen.options import ModelOptions
from dsgen.sidecars.side_files import read_side_files, suggest_size
from tests.families.detectors import DETECTORS
from tests.families.planted import SIZE, Planted
from tests.families.recorded import RECORDED
from tests.support import noise

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
IMAGENET = (200 / 255 - np.array(MEAN)) / STD
PADDED = "letterbox-top-left"


def mmdeploy(*steps, module="mmdet", **params):
    tasks = [
        {"transforms": [{"type": "LoadImageFromFile"}, *steps, {"type": "Collect"}]},
        {"module": "Net", "input_map": {"img": "input"}},
        {"module": module, "params": params},
    ]
    return {"pipeline": {"tasks": tasks}}


def normalize(to_rgb=True):
    pixels = {"mean": [255 * n for n in MEAN], "std": [255 * n for n in STD]}
    return {"type": "Normalize", "to_rgb": to_rgb, **pixels}


def paddle(*steps, **more):
    return {"arch": "YOLO", "Preprocess": [*steps, {"type": "Permute"}], **more}


def transform_ops(after, **steps):
    listed = [{name: given} for name, given in steps.items()]
    return {"PreProcess": {"transform_ops": listed}, "PostProcess": after}


def timm(**more):
    return {"pretrained_cfg": {"input_size": [3, 224, 224], "mean": MEAN, "std": STD, **more}}


KEPT = {"type": "Resize", "keep_ratio": True, "size": [160, 96]}
STRETCHED = {"type": "Resize", "keep_ratio": False, "target_size": [96, 160]}
UNIT = {"type": "NormalizeImage", "mean": [9] * 3, "std": [9] * 3, "norm_type": "none"}
GRAY = {"pad_val": {"img": [114] * 3}}
WIDE = {"type": "Resize", "target_size": [398, 224]}
# File, contents, size, colour, what a pixel of 200 becomes, resize, padding, size before a crop.
FILES = {
    "mmdet": (
        "pipeline.json",
        mmdeploy(KEPT, {"type": "Pad", "size": [160, 96], **GRAY}, normalize(False)),
        (96, 160), "bgr", IMAGENET, PADDED, [114], None,
    ),
    "mmdet, padded after normalising": (
        "pipeline.json",
        mmdeploy(KEPT | {"size": [1333, 800]}, normalize(), {"type": "Pad", "size_divisor": 32}),
        (800, 1344), "rgb", IMAGENET, PADDED, [123.675, 116.28, 103.53], None,
    ),
    "mmyolo": (
        "pipeline.json",
        mmdeploy({"type": "LetterResize", "scale": [96, 160], "pad_val": 114}, normalize()),
        (96, 160), "rgb", IMAGENET, PADDED, [114], None,
    ),
    "mmpretrain": (
        "pipeline.json",
        mmdeploy(KEPT | {"size": [256, -1]}, {"type": "CenterCrop", "crop_size": 224}, normalize()),
        (224, 224), "rgb", IMAGENET, "crop", [], (256, 256),
    ),
    "mmpose": (
        "pipeline.json",
        mmdeploy({"type": "TopDownAffine", "image_size": [192, 256]}, normalize()),
        (256, 192), "rgb", IMAGENET, "letterbox", [], None,
    ),
    "pp-yoloe": (
        "infer_cfg.yml", paddle(STRETCHED, UNIT), (96, 160), "rgb", 200 / 255, "stretch", [], None
    ),
    "paddle's yolox": (
        "infer_cfg.yml",
        paddle(STRETCHED | {"keep_ratio": True}, {"type": "Pad", "size": [96, 160]}),
        (96, 160), "rgb", 200, PADDED, [114], None,
    ),
    "paddleseg": (
        "deploy.yaml",
        {"Deploy": {"transforms": [WIDE, {"type": "Normalize"}]}},
        (224, 398), "rgb", 400 / 255 - 1, "stretch", [], None,
    ),
    "paddleclas": (
        "inference.yml",
        transform_ops(
            {"Topk": {"label_list": ["no", "yes"]}},
            ResizeImage={"resize_short": 256},
            CropImage={"size": 224},
            NormalizeImage={"scale": "1./255.", "mean": MEAN, "std": STD},
            ToCHWImage=None,
        ),
        (224, 224), "rgb", IMAGENET, "crop", [], (256, 256),
    ),
    "paddleocr": (
        "inference.yml",
        transform_ops(
            {"character_dict": ["'", "0"]},
            DecodeImage={"img_mode": "BGR"},
            RecResizeImg={"image_shape": [3, 48, 320]},
        ),
        (48, 320), "bgr", 400 / 255 - 1, PADDED, [127.5], None,
    ),
    "timm": (
        "config.json", timm(crop_pct=0.95), (224, 224), "rgb", IMAGENET, "crop", [], (235, 235)
    ),
    "timm, squashed": (
        "config.json", timm(crop_pct=1.0, crop_mode="squash"),
        (224, 224), "rgb", IMAGENET, "stretch", [], None
    ),
    "anomalib 0.7": (
        "metadata.json",
        {
            "image_threshold": 3,
            "transform": {"transform": {"transforms": [
                {"__class_fullname__": "Resize", "height": 96, "width": 160},
                {"__class_fullname__": "Normalize", "mean": MEAN, "std": STD},
                {"__class_fullname__": "ToTensorV2"},
            ]}},
        },
        (96, 160), "rgb", IMAGENET, "stretch", [], None,
    ),
}  # fmt: skip


def beside(folder, name, contents):
    (folder / name).write_text((json.dumps if name.endswith("json") else yaml.dump)(contents))
    return read_side_files(folder / "model.onnx", ModelOptions())


def fed(reading):
    return (200 - np.array(reading.levels.offsets)) * reading.levels.factors


@pytest.mark.parametrize("case", FILES)
def test_a_file_gives_the_size_and_the_preprocessing(case, tmp_path):
    name, contents, size, color, value, resize, fill, scaled = FILES[case]
    side_files = beside(tmp_path, name, contents)
    training = side_files.descriptions[0].training
    assert (suggest_size({}, side_files).value, side_files.paths) == (size, (tmp_path / name,))
    assert (training.color, training.resize, training.crop.scaled) == (color, resize, scaled)
    assert (200 * training.scale - np.array(training.mean)) / training.std == pytest.approx(value)
    assert list(training.fill) == pytest.approx(fill)


def test_paddles_file_beats_the_family_and_gives_names_and_thresholds(tmp_path):
    names, limits = ["no", "007", "null", "a b"], {"nms_threshold": 0.3}
    contents = paddle(STRETCHED, UNIT, label_list=names, draw_threshold=0.6, NMS=limits)
    side_files = beside(tmp_path, "infer_cfg.yml", contents)
    reading = replace(DETECTORS["yolo-nas"][1], input_name="image", side_files=side_files).read()
    assert (reading.preprocessing.resize.value, reading.labels.value) == (
        "stretch",
        (tuple(names),),
    )
    attributes = reading.postprocessing.class_attributes
    assert (attributes["pre-cluster-threshold"], attributes["nms-iou-threshold"]) == (0.6, 0.3)


@pytest.mark.parametrize(
    ("input_name", "size", "module", "is_used"),
    [
        ("input", [160, 96], "mmdet", True),
        ("images", [160, 96], "mmdet", False),
        ("input", [320, 320], "mmdet", False),
        ("input", [160, 96], "mmcls", False),
    ],
)
def test_another_models_file_leaves_a_family_as_it_is(input_name, size, module, is_used, tmp_path):
    contents = mmdeploy(KEPT | {"size": size}, normalize(), module=module, score_thr=0.001)
    side_files = beside(tmp_path, "pipeline.json", contents)
    reading = replace(DETECTORS["yolo-nas"][1], input_name=input_name, side_files=side_files).read()
    assert fed(reading) == pytest.approx(IMAGENET if is_used else 200 / 255)
    assert reading.postprocessing.class_attributes["pre-cluster-threshold"] == 0.25


def test_a_crop_keeps_its_share_at_another_size(tmp_path):
    side_files = beside(tmp_path, "config.json", timm(crop_pct=0.875))
    reading = Planted({"logits": noise(9)}, size=(448, 448), side_files=side_files).read()
    assert reading.preprocessing.crop.scaled == (512, 512)


def test_an_unknown_step_is_named_and_nothing_is_taken_from_the_file(tmp_path):
    side_files = beside(tmp_path, "pipeline.json", mmdeploy({"type": "TenCrop"}, normalize()))
    assert not side_files.descriptions and "'TenCrop'" in side_files.notes[0]


@pytest.mark.parametrize("name", ["pipeline.json", "deploy.yaml", "metadata.json", "config.json"])
def test_a_file_of_another_program_is_left_alone(name, tmp_path):
    side_files = beside(tmp_path, name, {"kind": "Deployment", "pipeline": ["build"]})
    assert (side_files.descriptions, side_files.paths, side_files.notes) == ((), (), ())


def test_libreyolos_family_overrules_the_names_of_its_outputs():
    """It calls any two outputs as a DETR's, though DAMO-YOLO's boxes are corners in pixels."""
    case = RECORDED["pp-yoloe"]
    boxes, scores = case.model.outputs.values()
    metadata = {"libreyolo_version": "1.2", "model_family": "damoyolo", "task": "detect"}
    model = Planted({"pred_logits": scores.T, "pred_boxes": boxes}, metadata=metadata)
    reading, outputs = model.decoded()
    assert outputs["detection_scores"].max() == pytest.approx(case.rows[:, 1].max())
    assert (fed(reading), reading.preprocessing.resize.value) == (pytest.approx(200), "stretch")
    sized = metadata | {"imgsz": "160", "imgsz_h": "96", "imgsz_w": "160"}
    assert suggest_size(sized, model.side_files).value == SIZE


def test_init_copies_a_side_file_that_has_the_models_name(cli, tmp_path):
    """PaddleX calls every export and its file `inference`, so one of two gets another name."""
    models = tmp_path / "a/inference.onnx", tmp_path / "b/inference.onnx"
    for path, model in zip(models, (DETECTORS["yolov8"][1], Planted({"y": noise(2)})), strict=True):
        path.parent.mkdir()
        write_graph(model.graph(), path)
    beside(tmp_path / "b", *FILES["paddleclas"][:2])
    made = cli("init", "p", *models, "--engine", "skip")
    assert made.exit_code == 0, made.output
    (copy,) = (path for path in tmp_path.glob("p/originals/*/*.onnx") if path.stem != "inference")
    assert read_side_files(copy, ModelOptions()).found_labels[0].readings == ((("no", "yes"),),)


def test_a_title_above_a_table_of_names_is_no_name(tmp_path):
    (tmp_path / "labels.txt").write_text("Classes of 2024,\n,\nid,name\n0,cat\n1,dog\n")
    (found,) = read_side_files(tmp_path / "m.onnx", ModelOptions()).found_labels
    assert found.readings == ((("cat", "dog"),),)


def test_a_size_may_be_written_with_a_point(tmp_path):
    side_files = beside(tmp_path, "pipeline.json", mmdeploy(KEPT | {"size": [160.0, 96.0]}))
    assert suggest_size({}, side_files).value == (96, 160)


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


ODD = [None, 0, -1, 1e308, 10**400, float("nan"), "", "x", True, [], [[]], [0, 0], {}, {"img": {}}]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(list(FILES)), st.integers(0, 999), st.sampled_from(ODD))
def test_a_damaged_file_gives_sound_values_or_a_note(tmp_path_factory, case, place, odd):
    contents = json.loads(json.dumps(FILES[case][1]))
    holder, key = (found := list(places(contents)))[place % len(found)]
    holder[key] = odd
    for stated in beside(tmp_path_factory.mktemp("odd"), FILES[case][0], contents).descriptions:
        assert stated.size is None or min(stated.size) > 0
        if training := stated.training:
            assert min(training.scale, *training.std) > 0
            assert np.isfinite([*training.mean, *training.fill]).all()
