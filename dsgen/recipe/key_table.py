"""Which of nvinfer's keys stand for which option of a model, in both directions.

Rendering writes the keys, `adopt` reads them, and a recipe may not set them itself.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.parsers import PARSER_KEYS
from dsgen.deepstream.vocabulary import ClusterMode, ColorFormat, NetworkMode, NetworkType

THRESHOLD_KEYS = {
    NetworkType.DETECTOR: "pre-cluster-threshold",
    NetworkType.INSTANCE_SEGMENTATION: "pre-cluster-threshold",
    NetworkType.CLASSIFIER: "classifier-threshold",
    NetworkType.SEGMENTATION: "segmentation-threshold",
}
_IN_THE_NAME = "it is part of the engine's name; set "


class Row(NamedTuple):
    keys: str
    reason: str
    """Why a recipe cannot hand these keys on, and what to set instead."""
    write: Callable[..., Sequence[Any]] = lambda *values: values
    """From the options' values to one value for each key. None leaves a key out."""
    read: Callable[[InferConfig], Mapping[str, Any] | None] = lambda config: None
    """The recipe's keys that give a config's values. None where no option can."""


def levels_of(config: InferConfig, in_graph: Sequence[float] | None = None) -> dict[str, Any]:
    """`in_graph` are the factors for each channel that the config's model has built in."""
    factor, offsets = config["net-scale-factor"], config["offsets"]
    if factor <= 0:  # which switches both off
        factor, offsets = 1.0, ()
    if not any(offsets) and not in_graph:
        return {"scale": "1/255" if math.isclose(factor, 1 / 255, rel_tol=1e-6) else factor}
    deviations = ", ".join(f"{1 / (factor * more):.7g}" for more in in_graph or (1,))
    return {"scale": 1, "mean": offsets or (0,), "std": deviations}


def resize_of(config: InferConfig) -> str:
    padded = "letterbox" if config["symmetric-padding"] else "letterbox-top-left"
    return padded if config["maintain-aspect-ratio"] else "stretch"


def _is_primary(config: InferConfig) -> bool:
    return bool(config["process-mode"] == 1)


def _iou(config: InferConfig) -> dict[str, float]:
    clusters = config.cluster_mode not in (ClusterMode.NONE, ClusterMode.DBSCAN)
    iou = config.class_value(None, "nms-iou-threshold")
    return {"iou": iou} if clusters and config.finds_objects else {}


def _threshold(config: InferConfig) -> dict[str, float] | None:
    key = THRESHOLD_KEYS.get(config.network_type)
    return {"threshold": config.in_force(key)} if key and config.in_force(key) <= 1 else None


ROWS = {
    "gpu": Row("gpu-id", _IN_THE_NAME + "`gpu`", read=lambda c: {"gpu": c["gpu-id"]}),
    "batch": Row(
        "batch-size",
        "it must match the engine; set `sources`, or a secondary's `batch`",
        read=lambda c: None if _is_primary(c) else {"batch": c.batch_size},
    ),
    "id": Row(
        "gie-unique-id",
        "it must match the application's config; set `id`",
        read=lambda c: {"id": c["gie-unique-id"]},
    ),
    "parent": Row(
        "process-mode operate-on-gie-id",
        "it must match the application's config; set `parent`",
        lambda parent: (1 if parent is None else 2, parent),
    ),
    "classes": Row(
        "operate-on-class-ids",
        "it must match the application's config; set `classes`",
        lambda ids: (ids or None,),
        lambda c: {"classes": None if _is_primary(c) else c["operate-on-class-ids"] or None},
    ),
    "interval": Row(
        "interval secondary-reinfer-interval",
        "set `interval`",
        lambda frames, is_primary: (frames, None) if is_primary else (None, frames or None),
        lambda c: {"interval": c["interval" if _is_primary(c) else "secondary-reinfer-interval"]},
    ),
    "precision": Row(
        "network-mode",
        _IN_THE_NAME + "`precision`",
        lambda precision: (NetworkMode[precision.upper()],),
        lambda c: None if c.precision() == "best" else {"precision": c.precision()},
    ),
    "dla": Row(
        "enable-dla use-dla-core",
        _IN_THE_NAME + "`dla`",
        lambda core: (None if core is None else 1, core),
        lambda c: {"dla": c.dla_core},
    ),
    "calibration": Row("int8-calib-file", "it decides the engine's name; set `calibration`"),
    "tensor": Row("input-tensor-from-meta", "set `tensor`, or add [regions]"),
    "size": Row(
        "infer-dims",
        "it must match the model; set `width` or `height`",
        read=lambda c: c.infer_dims and {"width": c.infer_dims[2], "height": c.infer_dims[1]},
    ),
    "layout": Row(
        "network-input-order",
        "it must match the model; set `layout`",
        lambda layout: (1 if layout == "NHWC" else None,),
        lambda c: {"layout": "NHWC" if c["network-input-order"] else "NCHW"},
    ),
    "color": Row(
        "model-color-format",
        "set `color`",
        lambda color: (ColorFormat[color.upper()],),
        lambda c: {"color": c.color_format.name.lower()},
    ),
    "levels": Row(
        "net-scale-factor offsets",
        "part of the formula may be in the graph; set `scale`, `mean` or `std`",
        lambda factor, mean: (float(factor), tuple(map(float, mean)) if any(mean) else None),
        levels_of,
    ),
    "resize": Row(
        "maintain-aspect-ratio symmetric-padding",
        "set `resize`",
        lambda fit: (0, None) if fit == "stretch" else (1, int(fit == "letterbox")),
        lambda c: {"resize": resize_of(c)},
    ),
    "threshold": Row(" ".join(THRESHOLD_KEYS.values()), "set `threshold`", read=_threshold),
    "iou": Row("nms-iou-threshold", "set `iou`", read=_iou),
}
_WITHOUT_AN_OPTION = (
    Row("onnx-file model-engine-file model-file proto-file", "it follows from `file`"),
    Row("uff-file tlt-encoded-model", "it follows from `file`"),
    Row("mean-file", ROWS["levels"].reason),
    Row("labelfile-path num-detected-classes", "it must match the model's classes; set `labels`"),
    Row(
        """strongly-typed force-implicit-batch-dim engine-create-func-name output-io-formats
        layer-device-precision""",
        "the engine would no longer be the one that dsgen builds",
    ),
    Row(
        " ".join(["network-type custom-lib-path segmentation-output-order", *PARSER_KEYS.values()]),
        "it must match the model's outputs; set `task` or `family`",
    ),
)
OWNED = {key: row for row in (*ROWS.values(), *_WITHOUT_AN_OPTION) for key in row.keys.split()}
PLACE_KEYS = (
    *("batch-size", "gpu-id", "interval"),
    *("gie-unique-id", "process-mode", "operate-on-gie-id", "operate-on-class-ids"),
)
"""What dsgen writes also for a model that it takes as it is."""


def keys_for(option: str, *values: Any) -> dict[str, Any]:
    row = ROWS[option]
    pairs = zip(row.keys.split(), row.write(*values), strict=True)
    return {key: value for key, value in pairs if value is not None}
