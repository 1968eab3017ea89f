"""Whether a model that dsgen prepares gives what it gives under the user's own config."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dsgen.adoption.models import Model
from dsgen.bundle.produce import produce
from dsgen.bundle.publication import publishing
from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.syntax.settings import Setting
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.emulation.chain import Chain, FrameResult
from dsgen.emulation.loading import load_chain, load_stage
from dsgen.emulation.pictures import read_picture
from dsgen.emulation.report import PreviewObject
from dsgen.errors import DsgenError
from dsgen.plan.model import PICTURE_NAME
from dsgen.progress import Progress
from dsgen.recipe.problems import Problems
from dsgen.recipe.read import read_recipe
from dsgen.recipe.text import Tree, lines_of

_LOW_SCORE = "0.0001"
"""A made-up picture holds no objects, so the faintest results must serve."""
_THRESHOLDS = ("pre-cluster-threshold", "classifier-threshold")
_FILTERS = ("post-cluster-threshold", "filter-out-class-ids", "detected-", "roi-")
_MOST_COMPARED, _PIXELS, _SCORE, _SHARE = 10, 1.0, 1e-3, 0.002


def compare_with_original(
    model: Model, names: Sequence[str], section: Tree, progress: Progress
) -> str | None:
    """`names` are the original's keys, and `section` is meant to say the same."""
    config, release = model.config, str(model.config.release)
    keys = {**section, "file": str(config.file("onnx-file")), "interval": "0"}
    keys["nvinfer"] = {k: v for k, v in section["nvinfer"].items() if not k.startswith(_FILTERS)}
    if config.network_type != NetworkType.SEGMENTATION:
        keys["threshold"] = _LOW_SCORE
    lines = list(lines_of({"pipeline": {"deepstream": release}, "models": {model.name: keys}}))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "trial")
        problems = Problems(folder, at_once=True)
        try:
            with publishing(folder, "skip", False, progress, is_new=True) as out:
                recipe = read_recipe(lines, folder, problems, out.secrets)
                (bundle,) = produce(recipe, problems, out).bundles
        except DsgenError as error:
            return f"dsgen cannot prepare it ({' '.join(error.cause.replace(scratch, '').split())})"
        if config.finds_objects and bundle.classes != config["num-detected-classes"]:
            return f"`num-detected-classes` is not the model's {bundle.classes}"
        progress(f"{model.name}: comparing with the original")
        try:
            picture = read_picture(bundle.folder / PICTURE_NAME)
            before = Chain(load_stage(_original(config, names))).run(picture)
            after = load_chain(bundle.config, release, 0).run(picture)
        except DsgenError as error:
            return f"it cannot be run here for a comparison ({error.cause})"
    if not (before.objects or before.segments):
        return "it finds nothing in a test picture, so there is nothing to compare"
    is_same = _is_within(before, after) and _is_within(after, before)
    return None if is_same else "prepared by dsgen, it would give other results"


def _original(config: InferConfig, names: Sequence[str]) -> InferConfig:
    """On whole frames, with no filter and no threshold of a single class."""
    values = {name: config.in_force(name) for name in names if not name.startswith(_FILTERS)}
    values |= {"gie-unique-id": 1, **dict.fromkeys(_THRESHOLDS, float(_LOW_SCORE))}
    settings = {name: Setting(value, config.at(name)) for name, value in values.items()}
    return replace(config, settings=settings, class_settings={None: settings})


def _is_within(some: FrameResult, others: FrameResult) -> bool:
    best = sorted(some.objects, key=lambda found: -found.confidence)[:_MOST_COMPARED]
    shares = {segment.class_id: segment.share for segment in others.segments}
    return all(any(_is_like(one, other) for other in others.objects) for one in best) and all(
        abs(segment.share - shares.get(segment.class_id, 0)) <= _SHARE for segment in some.segments
    )


def _is_like(one: PreviewObject, other: PreviewObject) -> bool:
    return (
        (one.class_id, one.attribute) == (other.class_id, other.attribute)
        and (one.label == other.label or not (one.label and other.label))
        and math.isclose(one.confidence, other.confidence, rel_tol=_SCORE)
        and all(abs(a - b) <= _PIXELS for a, b in zip(one.box, other.box, strict=True))
        and abs((one.angle or 0) - (other.angle or 0)) <= _PIXELS
    )
