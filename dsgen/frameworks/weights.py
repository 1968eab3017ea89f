"""Trained weights in the place of an ONNX file. Telling them apart unpickles nothing."""

import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from dsgen.disk.files import sha256
from dsgen.errors import DsgenError, concerning

CONFIG_NAME = "config.json"
_PICKLE_BYTES = 1 << 24


@dataclass(frozen=True)
class Weights:
    path: Path
    framework: Literal["ultralytics", "timm", "transformers"]
    name: str
    config: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        files = sorted(self.path.glob("*.safetensors")) if self.path.is_dir() else [self.path]
        return "+".join(map(sha256, files))


def find_weights(path: Path) -> Weights | None:
    with concerning(path):
        if path.suffix == ".safetensors" or path.name == CONFIG_NAME:
            return _of_folder(path.parent) if path.exists() else None
        if (path / "refs/main").is_file():  # a model in the hub's cache
            return _of_folder(path / "snapshots" / (path / "refs/main").read_text().strip())
        if path.is_dir():
            return _of_folder(path)
        return Weights(path, "ultralytics", path.stem) if _is_ultralytics(path) else None


def _is_ultralytics(path: Path) -> bool:
    with suppress(zipfile.BadZipFile, StopIteration):
        if path.is_file() and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
                return b"ultralytics." in archive.open(name).read(_PICKLE_BYTES)
    return False


def _of_folder(folder: Path) -> Weights | None:
    if not (folder / CONFIG_NAME).is_file():
        return None
    try:
        config = dict(json.loads((folder / CONFIG_NAME).read_bytes()))
    except (ValueError, TypeError) as error:
        cause = f"this is not a model's config: {error}"
        raise DsgenError(cause, "download it again", folder / CONFIG_NAME) from None
    if not any(path.is_file() for path in folder.glob("*.safetensors")):
        cause = "the folder has no .safetensors file, and dsgen loads no pickle from it"
        raise DsgenError(cause, "download or save the weights as safetensors, or name an ONNX file")
    whole = folder.absolute()
    is_cached = whole.parent.name == "snapshots"
    name = whole.parents[1].name.rpartition("--")[2] if is_cached else folder.resolve().name
    return Weights(folder, "timm" if "pretrained_cfg" in config else "transformers", name, config)
