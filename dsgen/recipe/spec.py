"""The recipe's keys: its sections, and how each value is read."""

from collections.abc import Callable, Mapping
from typing import get_args

from dsgen.deepstream.releases import release_name
from dsgen.options import (
    MAX_BATCH,
    MAX_SIDE,
    OPTION_SPECS,
    ConfigFormat,
    Sink,
    fraction,
    names,
    one_of,
    whole_number,
    yes_or_no,
)
from dsgen.recipe.values import Encoder, TrackerName

Parser = Callable[[str], object]
Spec = Mapping[str, "Parser | Spec"]
ANY = "*"
"""Stands for every name that the user chooses."""


PIPELINE_KEYS: Mapping[str, Parser] = {
    "deepstream": release_name,
    "sources": whole_number(1, MAX_BATCH),
    "max_sources": whole_number(1, MAX_BATCH),
    "width": whole_number(16, MAX_SIDE),
    "height": whole_number(16, MAX_SIDE),
    "tracker": one_of(*get_args(TrackerName)),
    "output": one_of(*get_args(Sink)),
    "encoder": one_of(*get_args(Encoder)),
    "keep_order": yes_or_no,
    "config_format": one_of(*get_args(ConfigFormat)),
    "python_script": yes_or_no,
    "events": yes_or_no,
}
MODEL_KEYS: Mapping[str, Parser] = {
    "file": str,
    "as_is": yes_or_no,
    "config": str,
    "id": whole_number(1, (1 << 31) - 1),
    "parent": str,
    "classes": names,
    "batch": whole_number(1, MAX_BATCH),
    "interval": whole_number(0, (1 << 31) - 1),
    **{name: spec.parse for name, spec in OPTION_SPECS.items()},
}
PATH_KEYS = ("file", "labels", "calibration")
_MODEL_SECTIONS: Spec = {
    "thresholds": {ANY: fraction},
    "merge": {ANY: names},
    "nvinfer": {ANY: str},
    "decoder": {ANY: str},
    "preprocess": {ANY: str},
    "class_attrs": {ANY: {ANY: str}},
    "unchecked": {ANY: {ANY: str}},
}
_REID_KEYS = """file batch precision calibration pictures width height layout color scale mean std
    resize reference"""
_BY_NAME: Spec = {ANY: {ANY: str}}
RECIPE: Spec = {
    "format": whole_number(1, 10**6),
    "pipeline": PIPELINE_KEYS,
    "uris": {ANY: str},
    "models": {ANY: {**MODEL_KEYS, **_MODEL_SECTIONS}},
    "reid": {**{key: MODEL_KEYS[key] for key in _REID_KEYS.split()}, "tuning": {ANY: str}},
    "broker": {
        "url": str,
        "every": whole_number(1, 10**6),
        "adapter": {ANY: str},
        "sink": {ANY: str},
    },
    "analytics": _BY_NAME,
    "regions": _BY_NAME,
    "app": _BY_NAME,
    "unchecked": _BY_NAME,
}
