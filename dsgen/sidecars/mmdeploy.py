"""MMDeploy's `pipeline.json`, as its SDK reads it."""

from dataclasses import replace

from dsgen.options import Task
from dsgen.sidecars.contents import Description
from dsgen.sidecars.steps import Settings, Steps, Vocabulary, after_steps, is_on, size_in

_TASKS: dict[str, Task] = {
    "mmdet": "detection",
    "mmcls": "classification",
    "mmseg": "segmentation",
    "mmpose": "pose",
}
LOWEST_FOR_USE = 0.1  # a lower threshold is there to measure mAP


def _resize(steps: Steps, given: Settings) -> None:
    size = given["size"]
    if isinstance(size, list) and size[1] == -1:  # the shorter side
        steps.fit(size_in(size[0]), True)
    else:
        steps.fit(size_in(size, -1), is_on(given, "keep_ratio", False))


def _pad(steps: Steps, given: Settings) -> None:
    value, size = given.get("pad_val", 0), size_in(given.get("size", given.get("scale")), -1)
    if "scale" in given:  # MMYOLO's letterbox, with the height first
        steps.resize(size := size and size[::-1], "letterbox-top-left")
    steps.pad(
        size, value["img"] if isinstance(value, dict) else value, given.get("size_divisor", 1)
    )


def _normalise(steps: Steps, given: Settings) -> None:
    steps.normalise(1, given["mean"], given["std"])
    steps.change(color="rgb" if is_on(given, "to_rgb", True) else "bgr")


_STEPS: Vocabulary = {
    **dict.fromkeys(("DefaultFormatBundle", "ImageToTensor", "Collect")),
    **dict.fromkeys(("TopDownGetBboxCenterScale", "YOLOv5KeepRatioResize", "LoadAnnotations")),
    "LoadImageFromFile": lambda steps, given: steps.change(color="bgr"),
    "Resize": _resize,
    "LetterResize": _pad,
    "Pad": _pad,
    "CenterCrop": lambda steps, given: steps.crop(size_in(given["crop_size"])),
    "TopDownAffine": lambda steps, given: steps.resize(
        size_in(given.get("image_size"), -1), "letterbox"
    ),
    "Normalize": _normalise,
}


def read(stated: Description, document: Settings) -> Description | None:
    if not isinstance(document.get("pipeline"), dict) or "tasks" not in document["pipeline"]:
        return None
    before, net, *_, after = document["pipeline"]["tasks"]
    limits = after.get("params") or {}
    threshold = float(limits.get("score_thr", 0))
    stated = replace(
        stated,
        inputs=tuple(net["input_map"].values()),
        task=_TASKS.get(after["module"]),
        threshold=threshold if threshold >= LOWEST_FOR_USE else None,
        iou=float(limits.get("nms", {}).get("iou_threshold", 0)),
    )
    return after_steps(stated, ((step["type"], step) for step in before["transforms"]), _STEPS)
