"""A recipe as typed values, whether it came from a file or from flags."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal

from dsgen.decision import Decision
from dsgen.deepstream.releases import Release
from dsgen.options import ConfigFormat, ModelOptions, Sink
from dsgen.recipe.areas import AnalyticsConfig, Region
from dsgen.recipe.broker import Broker
from dsgen.recipe.sources import VideoSource

FORMAT = 1
ORIGINALS = "originals"
"""The folder into which `dsgen init` copies the user's models."""
FRAME_SIZE = (1920, 1080)
_TAKEN = re.compile(r"originals|Dockerfile|README\.md|.*\.(txt|yml|csv|ini|json|py)")

Encoder = Literal["hardware", "software"]
TrackerName = Literal["auto", "none", "iou", "nvsort", "nvdcf"]
Keys = Mapping[str, str]


def safe_name(stem: str) -> str:
    """A file name that means nothing to a key file, a shell, trtexec or make."""
    return re.sub(r"[^\w.-]+", "_", stem).strip("._-")[:60] or "model"


def folder_name(stem: str, taken: Container[str] = ()) -> str:
    """A name for a model's folder that no file of a project has. `taken` is in lower case."""
    name = safe_name(stem)
    name = f"{name[:54]}_model" if _TAKEN.fullmatch(name) else name
    names = (f"{name[:56]}_{number}" if number > 1 else name for number in count(1))
    return next(name for name in names if name.casefold() not in taken)


@dataclass(frozen=True, kw_only=True)
class ModelRecipe:
    name: str = ""
    """Its folder. A bundle's one model has none."""
    section: tuple[str, ...] = ()
    file: Path | None = None
    """None where it is missing, or where the model is taken as it is."""
    lost: Path | None = None
    """An input of a bundle that is gone. `file` is then the bundle's own model."""
    options: ModelOptions = field(default_factory=ModelOptions)
    is_as_is: bool = False
    config: str | None = None
    """An nvinfer config of the user's, which dsgen only names."""
    unique_id: int = 1
    parent: str | None = None
    classes: tuple[str, ...] = ()
    batch: int | None = None
    interval: int = 0
    thresholds: Mapping[str, float] = field(default_factory=dict)
    passed_through: Keys = field(default_factory=dict)
    class_keys: Mapping[str, Keys] = field(default_factory=dict)
    preprocess_keys: Keys = field(default_factory=dict)
    unchecked: Mapping[str, Keys] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A bundle is a recipe with one model."""

    deepstream: Decision[Release]
    models: tuple[ModelRecipe, ...]
    """The primary first, and every other after its parent."""
    sources: tuple[VideoSource, ...]
    root: Path = Path()
    """Where its paths start."""
    config_format: ConfigFormat = "txt"
    frame_size: tuple[int, int] = FRAME_SIZE
    is_frame_fixed: bool = False
    """The recipe states that size, or has coordinates in it."""
    tracker_name: TrackerName = "auto"
    sink: Sink = "window"
    encoder: Encoder = "hardware"
    python_script: bool = False
    events: bool = False
    event_broker: Broker | None = None
    """The script's. `broker`, which is deepstream-app's, is then None."""
    reid: ModelRecipe | None = None
    tuning: Keys = field(default_factory=dict)
    broker: Broker | None = None
    analytics: Mapping[int, AnalyticsConfig] = field(default_factory=dict)
    """By the source's number, as are the regions."""
    regions: Mapping[int, tuple[Region, ...]] = field(default_factory=dict)
    app_keys: Mapping[str, Keys] = field(default_factory=dict)
    """By group."""
    unchecked: Mapping[str, Keys] = field(default_factory=dict)
    """Groups and keys that dsgen writes without knowing them."""
    files: tuple[str, ...] = ()
    """The user's files in the project that DeepStream itself reads."""
    max_sources: int | None = None
    digest: str = ""
    has_password: bool = False
    """Its own text holds one, in the place of a `${NAME}`."""

    @property
    def batch(self) -> int:
        """The number of streams that the engines are made for."""
        return self.max_sources or len(self.sources)

    @property
    def release(self) -> Release:
        return self.deepstream.value

    @property
    def is_project(self) -> bool:
        return all(model.name for model in self.models)
