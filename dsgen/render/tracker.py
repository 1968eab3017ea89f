"""The config of a tracker that has a re-identification model."""

import json

from dsgen.plan.model import CALIBRATION_NAME, Plan
from dsgen.plan.tracker import Tuning, feature_size
from dsgen.render.templates import render

_RGB = 0
_MODES = {"fp32": 0, "fp16": 1, "int8": 2}  # not nvinfer's numbers


def render_tracker(plan: Plan, tuning: Tuning) -> str:
    preprocessing, levels = plan.network.spec.preprocessing, plan.network.spec.levels
    is_nhwc = plan.network.fed_layout == "NHWC"
    channels, *size = plan.input_dims
    files = {
        "onnxFile": plan.onnx_name,
        "modelEngineFile": plan.engine_name,
        "calibrationTableFile": CALIBRATION_NAME if plan.calibrated else None,
    }
    model = {
        "batchSize": plan.batch,
        "reidFeatureSize": feature_size(plan),
        "inferDims": [*size, channels] if is_nhwc else [channels, *size],
        "inputOrder": int(is_nhwc),
        "networkMode": _MODES[plan.built_precision],
        "colorFormat": _RGB,
        "offsets": [round(float(offset), 6) for offset in levels.offsets],
        "netScaleFactor": round(float(levels.factor), 10),
        "keepAspc": int(preprocessing.fed_resize != "stretch"),
        **{key: f"{plan.folder}/{name}" for key, name in files.items() if name},
    }
    modules = {**tuning, "ReID": {**tuning["ReID"], **model}}
    return render("tracker.yml", modules=modules, spell=lambda v: json.dumps(v, ensure_ascii=False))
