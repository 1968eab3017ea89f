"""`dsgen.json`: what a folder was made from, and which model each engine was built from."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dsgen.decision import Decision
from dsgen.deepstream.releases import Release, release_named
from dsgen.errors import DsgenError, concerning

MANIFEST_NAME = "dsgen.json"
FORMAT = 1


@dataclass(frozen=True)
class EngineRecord:
    model_sha256: str
    """Of the ONNX file when the engine was built."""
    tensorrt: str
    sha256: str
    """Of the engine, so that one rebuilt by nvinfer or trtexec is not taken for this one."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else decides the engine's contents and is not in its name."""


@dataclass(frozen=True)
class Manifest:
    """File names are relative to the manifest's folder."""

    generator: str = ""
    deepstream: str | None = None
    source: Mapping[str, Any] = field(default_factory=dict)
    plan: Mapping[str, Any] = field(default_factory=dict)
    decisions: list[dict[str, Any]] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    proof: Mapping[str, Any] | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each generated file."""
    to_compile: list[str] = field(default_factory=list)
    """Libraries that `make`, run in their folder, builds on the target."""
    parser: Mapping[str, Any] = field(default_factory=dict)
    """The settings that a generated parser has compiled in."""
    engines: Mapping[str, EngineRecord] = field(default_factory=dict)
    fp32_layers: list[str] = field(default_factory=list)
    """Those that an engine of this model showed to need FP32. `*` stands for all."""
    pictures: Mapping[str, Any] = field(default_factory=dict)
    """What the user's pictures showed, so that the folder regenerates without them."""
    measured: Mapping[str, Any] = field(default_factory=dict)
    """What the reference showed, so that the folder regenerates without running it."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What a bundle was made with, so that it regenerates from its own folder."""
    recipe: Mapping[str, str] = field(default_factory=dict)
    """A project's: the `file` name of its recipe, and a `digest` of what that said."""
    cache: Mapping[str, Any] = field(default_factory=dict)
    """Spares the same version of dsgen a second rewrite. Its layout is no part of the format."""

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"

    def says(self, other: "Manifest") -> bool:
        """Whether it says the same, in JSON's types and whatever the order."""
        return bool(json.loads(self.to_json()) == json.loads(other.to_json()))


def read_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or None where it has none."""
    path = folder / MANIFEST_NAME
    if not path.is_file():
        return None
    with concerning(path):
        try:
            return _parse(json.loads(path.read_bytes()), folder)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise DsgenError(
                f"not a manifest that dsgen wrote ({error})", "restore the file, or delete it"
            ) from error


def release_of(folder: Path) -> Decision[Release] | None:
    """The release that a generated folder was made for."""
    with suppress(DsgenError):  # damaged, or a later dsgen wrote it
        if (manifest := read_manifest(folder)) and manifest.deepstream:
            return Decision(release_named(manifest.deepstream), "side file", "from dsgen.json")
    return None


def _parse(stored: dict[str, Any], folder: Path) -> Manifest:
    import msgspec  # most folders that are validated have no manifest

    if stored["format"] > FORMAT:
        raise DsgenError(f"format {stored['format']} is newer than this dsgen", "upgrade dsgen")
    if "reading" in stored.get("cache", {}).get("network", ()):
        from dsgen.migrations import upgraded

        stored = upgraded(stored, folder)
    msgspec.convert(stored.get("plan", {}).get("models", []), list[str])
    return msgspec.convert(stored, Manifest)
