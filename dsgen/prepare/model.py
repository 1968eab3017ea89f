"""From a user's model to all that is known about it, and to the graph that a bundle gets."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from dsgen.deepstream.releases import Release
from dsgen.disk.files import sha256
from dsgen.errors import DsgenError, concerning
from dsgen.manifest import Manifest, read_manifest
from dsgen.model.graph import Graph
from dsgen.model.info import ModelInfo
from dsgen.model.onnx.constants import weights_of
from dsgen.model.quantisation import unbuildable
from dsgen.options import ModelOptions
from dsgen.plan.spec import Network
from dsgen.prepare.enclose import Parent, Role, enclosed
from dsgen.prepare.measurements import METADATA_KEY, WEIGHTS_KEY, measurement_of
from dsgen.prepare.tuning_result import TuningResult
from dsgen.progress import Progress, silent
from dsgen.sidecars.side_files import read_side_files

if TYPE_CHECKING:
    from dsgen.evaluation.collection import Collection

_NOT_IN_THE_MODEL = ("precision", "calibration", "gpu", "threshold", "labels", "dla", "pictures")


@dataclass(frozen=True)
class PreparedModel:
    network: Network
    info: ModelInfo
    graph: Graph | None
    """The bundle's model. None for an engine, and where the earlier file is still right."""
    inputs: tuple[Path, ...]
    """The user's files that were read, the model first."""
    manifest: Manifest
    """With the fields by which a later run knows this model again."""


def prepare_model(
    info: ModelInfo,
    options: ModelOptions,
    release: Release,
    progress: Progress,
    earlier: Manifest | None = None,
    shown: Mapping[str, Any] | None = None,
    place: Role = Role(),  # noqa: B008
    measured: Mapping[str, Any] | None = None,
) -> PreparedModel:
    """`earlier` is the manifest of a bundle whose model is intact, and so may be kept.

    `shown` is what pictures showed in an earlier run, and `measured` what the reference did, both
    as the manifest stores them.
    """
    weights = re.findall(r'"sha256": "(\w+)"', info.metadata.get(WEIGHTS_KEY, ""))
    side_files = read_side_files(info.path, options)
    beside = (*weights_of(info), *side_files.paths)
    inputs = (info.path, *beside, *filter(None, [options.labels]))
    hashes, settings = list(map(sha256, inputs)), _what_shapes_the_model(options, release)
    found, tuned = _pictures(info, options, hashes[0], shown)
    is_float = info.graph is not None and (not info.graph.is_quantised or unbuildable(info.graph))
    to_int8 = bool(options.precision == "int8" and is_float and not options.calibration)
    fingerprint = found.fingerprint if found else tuned.fingerprint if tuned else ""
    facts = [[path.name for path in inputs], hashes, settings, fingerprint, fingerprint and to_int8]
    key = hashlib.sha256(
        json.dumps([_own_code(), facts, measured or {}, place.facts(options)]).encode()
    ).hexdigest()
    is_known = earlier and info.graph and earlier.cache.get("key") == key
    network, graph = recalled(earlier if is_known else None), None
    if network is None:
        # Late: a folder that is up to date needs no families, no numpy and no onnxruntime.
        from dsgen.prepare.rewrite import batched
        from dsgen.prepare.steps import shaped

        measurement = measurement_of(info, measured or {})
        with concerning(info.path):
            model = batched(_unmeasured(info), side_files, options, release, progress, measurement)
            model = replace(model, evidence=replace(model.evidence, feeds_rgb=place.feeds_rgb))
            network, graph, tuned = shaped(model, found, tuned, to_int8, progress)
            network, graph = enclosed(network, graph, options, place, release)
        tuned = tuned and replace(tuned, model_sha256=hashes[0], fingerprint=fingerprint)
    # Always through JSON, so that a second run cannot differ from the first.
    stored = json.loads(msgspec.json.encode(network))
    network = msgspec.convert(stored, Network).noted(*_second_hand(info.path, hashes[0]))
    if options.pictures and not found:
        network = network.noted(
            f"{options.pictures} is not there, so what the pictures showed earlier stands"
        )
    names = [os.path.relpath(path, info.path.parent) for path in beside]
    manifest = Manifest(
        source={"file": info.path.name, "sha256": hashes[0]}
        | ({"weights_sha256": weights[0]} if weights else {}),
        cache={"key": key, "settings": settings, "beside": names, "network": stored},
        pictures=json.loads(msgspec.json.encode(tuned or {})),
        measured=measured or {},
    )
    return PreparedModel(network, info, graph, inputs, manifest)


def _unmeasured(info: ModelInfo) -> ModelInfo:
    """What an export says of its input is not true of the rewritten model."""
    if not info.graph or METADATA_KEY not in info.metadata:
        return info
    rest = {k: v for k, v in info.metadata.items() if k not in (METADATA_KEY, WEIGHTS_KEY)}
    return replace(info, metadata=rest, graph=replace(info.graph, metadata=rest))


def as_parent(name: str, model: PreparedModel, options: ModelOptions, release: Release) -> Parent:
    """For a secondary that may run it again, as it is prepared but for its size."""

    def at_size(size: tuple[int, int] | None) -> tuple[Network, Graph | None]:
        height, width = size or model.network.size.value
        own = replace(options, height=height, width=width, tiles=None, align="no")
        own = replace(own, pictures=None, precision=None, calibration=None)
        shown, measured = model.manifest.pictures, model.manifest.measured
        again = prepare_model(model.info, own, release, silent, None, shown, measured=measured)
        return again.network, again.graph

    return Parent(name, model.network, str(model.manifest.cache.get("key")), at_size)


def as_it_was(
    own: ModelInfo, options: ModelOptions, release: Release, earlier: Manifest | None, lost: Path
) -> PreparedModel:
    """A bundle with its own model, since a file that it was made from is no longer there."""
    network = recalled(earlier)
    if not (earlier and network) or (
        earlier.cache.get("settings") != _what_shapes_the_model(options, release)
        or (options.precision == "int8" and not (options.calibration or network.quantised))
        or (options.precision != "int8" and bool(earlier.pictures.get("calibration")))
    ):
        raise needs_the_original(lost)
    note = f"{lost} is not there, so the bundle's model and labels stay as they are"
    return PreparedModel(replace(network, outputs=own.outputs).noted(note), own, None, (), earlier)


def needs_the_original(lost: Path) -> DsgenError:
    cause = "this change needs a file that the bundle was made from, and it is gone"
    return DsgenError(cause, "put it back, or generate from its new place with --force", lost)


def _what_shapes_the_model(options: ModelOptions, release: Release) -> str:
    given = {k: v for k, v in options.given().items() if k not in _NOT_IN_THE_MODEL}
    given |= {"reference": True} if options.reference else {}
    files = [path and path.name for path in (options.labels, options.pictures)]
    return json.dumps([str(release), given, dict(options.decoder or {}), files])


def _pictures(
    info: ModelInfo, options: ModelOptions, digest: str, shown: Mapping[str, Any] | None
) -> tuple["Collection | None", TuningResult | None]:
    """The pictures, and what they showed of this very model in an earlier run."""
    tuned = None
    if shown and shown.get("model_sha256") == digest:
        try:
            tuned = msgspec.convert(shown, TuningResult)
        except msgspec.ValidationError as error:
            cause = f"what dsgen.json stores about the pictures is damaged: {error}"
            raise DsgenError(cause, "restore the file, or delete it", info.path) from None
    if options.pictures is None or (tuned and not options.pictures.exists()):
        return None, tuned
    if info.graph is None or options.tensor:
        what = "a tensor input" if info.graph else "an engine, which does not run on the CPU"
        cause = f"pictures cannot be tried with {what}"
        raise DsgenError(cause, "leave out --pictures", info.path, option="pictures")
    if shown and not options.pictures.exists():
        cause = "the pictures are not there, and what they showed was for another model"
        raise DsgenError(cause, "bring them back, or leave them out", options.pictures)
    from dsgen.evaluation.label_formats import read_collection

    return read_collection(options.pictures), tuned


@cache
def _own_code() -> str:
    """A hash of dsgen itself, so that every fix reaches the projects that exist."""
    paths = sorted(Path(__file__).parents[1].rglob("*.py"), key=str)
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _second_hand(model: Path, digest: str) -> tuple[str, ...]:
    """A bundle's model has lost what told its family, and so how its pictures are prepared."""
    with suppress(DsgenError):
        manifest = read_manifest(model.parent) or Manifest()
        if manifest.plan.get("model") == model.name and manifest.files.get(model.name) == digest:
            original = manifest.source.get("file")
            return (
                f"this is a bundle's model; the guesses are better for the original {original}, "
                "and its folder in the place of the model keeps its flags",
            )
    return ()


def recalled(earlier: Manifest | None) -> Network | None:
    try:
        return msgspec.convert(earlier.cache.get("network"), Network) if earlier else None
    except msgspec.ValidationError:  # edited by hand: work it out again
        return None
