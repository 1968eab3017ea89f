"""What exporters write into a model's metadata."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from dsgen.options import Task
from dsgen.sidecars import libreyolo
from dsgen.sidecars.contents import Description, LabelSource
from dsgen.sidecars.label_files import literal, names_in
from dsgen.sidecars.steps import size_in
from dsgen.sidecars.training import PIXELS, SIGNED_RANGE, UNIT_RANGE, YOLO

_NAME_KEYS = ("names", "class_names", "id2label", "labels", "classes")
_TASKS: Mapping[str, Task] = {
    "detect": "detection",
    "segment": "instance-segmentation",
    "pose": "pose",
    "obb": "oriented-detection",
    "classify": "classification",
    "semantic": "segmentation",
    "depth": "raw",
}


@dataclass(frozen=True)
class Ultralytics:
    is_signed: bool
    """If not, it tells the task, but neither the boxes' format nor the preprocessing."""
    task: Task
    classes: int | None
    keypoints: tuple[int, int] | None
    """How many, and the values of each."""
    is_rtdetr: bool
    end_to_end: bool | None
    """None for versions that did not say."""
    arguments: Mapping[str, Any]


def metadata_descriptions(metadata: Mapping[str, str]) -> Iterator[Description]:
    size, stated = size_in(literal(metadata.get("imgsz"))), ultralytics(metadata)
    own = Description("the export's `imgsz`", "metadata", size=size, states_resize=False)
    if "libreyolo_version" in metadata:
        yield libreyolo.read(metadata, _TASKS.get(metadata.get("task", "")))
    if stated and stated.is_signed:
        training = UNIT_RANGE if stated.task == "classification" else YOLO
        yield replace(own, where="an Ultralytics export", training=training)
    # Windows ML's annotations. An absent range means 0 to 255.
    if pixel_format := metadata.get("Image.BitmapPixelFormat", "").lower():
        ranges = {"normalized_0_1": UNIT_RANGE, "normalized_1_1": SIGNED_RANGE}
        training = ranges.get(metadata.get("Image.NominalPixelRange", "").lower(), PIXELS)
        training = replace(training, color="bgr" if pixel_format.startswith("bgr") else "rgb")
        yield replace(own, where="the model's `Image` annotations", size=None, training=training)
    yield own


def metadata_labels(metadata: Mapping[str, str]) -> LabelSource | None:
    if characters := metadata.get("character"):
        symbols = tuple(filter(None, characters.replace("\r\n", "\n").split("\n")))
        return LabelSource("the metadata's `character`", "metadata", ((symbols,),))
    for key in _NAME_KEYS:
        if names := names_in(literal(metadata.get(key))):
            return LabelSource(f"the metadata's `{key}`", "metadata", (names,))
    return None


def ultralytics(metadata: Mapping[str, str]) -> Ultralytics | None:
    """Other exporters use the same keys for other heads, so what one of them signed is left out."""
    task = _TASKS.get(metadata.get("task", ""))
    signs = " ".join(metadata.get(key, "") for key in ("author", "description", "docs", "license"))
    is_signed = "ultralytics" in signs.lower()
    is_anothers = any(key == "model_family" or key.endswith("_version") for key in metadata)
    if task is None or (is_anothers and not is_signed):
        return None
    labels = metadata_labels(metadata)
    arguments = literal(metadata.get("args"))
    end_to_end = literal(metadata.get("end2end"))
    described = metadata.get("head") or metadata.get("description", "").partition("trained on")[0]
    return Ultralytics(
        is_signed=is_signed,
        task=task,
        classes=labels.count if labels else None,
        keypoints=size_in(literal(metadata.get("kpt_shape"))),
        is_rtdetr="rtdetr" in described.lower().replace("-", ""),
        end_to_end=end_to_end if isinstance(end_to_end, bool) else None,
        arguments=arguments if isinstance(arguments, dict) else {},
    )
