"""What exporters write into a model's metadata."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dsgen.options import Task
from dsgen.sidecars.contents import LabelSource
from dsgen.sidecars.label_files import literal, names_in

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


def int_pair(value: object) -> tuple[int, int] | None:
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    if is_pair and isinstance(value, list | tuple) and all(type(n) is int and n > 0 for n in value):
        return value[0], value[1]
    return None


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
        keypoints=int_pair(literal(metadata.get("kpt_shape"))),
        is_rtdetr="rtdetr" in described.lower().replace("-", ""),
        end_to_end=end_to_end if isinstance(end_to_end, bool) else None,
        arguments=arguments if isinstance(arguments, dict) else {},
    )
