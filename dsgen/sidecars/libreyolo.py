"""LibreYOLO's metadata names a family, and each family has its own preprocessing."""

from collections.abc import Mapping
from dataclasses import replace

from dsgen.options import Task
from dsgen.sidecars.contents import Description
from dsgen.sidecars.steps import size_in
from dsgen.sidecars.training import BGR_IMAGENET, IMAGENET, PIXELS, UNIT_RANGE, Crop, padded

_DETRS = ("rtdetr", "rtdetrv2", "rtdetrv4", "dfine", "deim", "deimv2")
_FAMILIES = {
    **dict.fromkeys(_DETRS, ("detr-sigmoid", UNIT_RANGE)),
    **dict.fromkeys(("yolo9", "yolo9_e2e"), ("", padded(UNIT_RANGE, 114))),
    "yolox": ("", padded(replace(PIXELS, color="bgr"), 114)),
    "yolonas": ("yolo-nas", padded(UNIT_RANGE, 114)),
    "damoyolo": ("yolo-nas", PIXELS),
    "picodet": ("picodet", IMAGENET),
    "rtmdet": ("rtmdet", padded(BGR_IMAGENET, 114)),
    "rfdetr": ("", IMAGENET),
    "ec": ("detr-sigmoid", IMAGENET),
}
"""The family here that has the same outputs, where they do not tell it themselves."""


def read(metadata: Mapping[str, str], task: Task | None) -> Description:
    name = metadata.get("model_family", "")
    size = size_in([metadata.get(f"imgsz_{side}", metadata.get("imgsz")) for side in "hw"])
    family, training = _FAMILIES.get(name, ("", None))
    if name == "deimv2" and metadata.get("model_size") in ("s", "m", "l", "x"):  # on DINOv3
        training = IMAGENET
    if task == "classification" and size:
        training = replace(IMAGENET, resize="crop", crop=Crop(size_in(round(size[0] / 0.875))))
    return Description("LibreYOLO", "metadata", size=size, training=training, family=family)
