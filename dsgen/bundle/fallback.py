"""From an engine that is wrong in FP16 to a plan with more FP32, which the manifest keeps."""

from dataclasses import replace

from dsgen.bundle.publication import Publication
from dsgen.engine.building import BuildFailed
from dsgen.engine.fp16_check import WrongInFp16
from dsgen.manifest import Manifest
from dsgen.plan.spec import Network, Overflow
from dsgen.recipe.values import ModelRecipe, Recipe

EVERY_LAYER = "*"
_REASON = "the engine gave wrong results in FP16"


def remembered(new: Manifest, part: str, out: Publication) -> Manifest:
    """What an engine showed holds for as long as the model is the same."""
    earlier = out.origin if out.origin.files else out.earlier(part)
    is_same = earlier.source.get("sha256") == new.source.get("sha256")
    return replace(new, fp32_layers=earlier.fp32_layers if is_same else [])


def with_more_fp32(manifest: Manifest, error: WrongInFp16 | BuildFailed) -> Manifest:
    """First the delicate layers, then all. The error stands where neither helps."""
    tried = manifest.fp32_layers
    if EVERY_LAYER in tried or not (tried or isinstance(error, WrongInFp16)):
        raise error
    layers = error.layers if isinstance(error, WrongInFp16) and not tried else []
    return replace(manifest, fp32_layers=layers or [EVERY_LAYER])


def as_tested(network: Network, layers: list[str], model: ModelRecipe, recipe: Recipe) -> Network:
    """Single layers will do only where DeepStream's own build would keep them in FP32 too."""
    known = network.overflow or Overflow((), "", False)
    if not layers or known.is_widespread:
        return network
    extent = ""
    if EVERY_LAYER in layers:
        extent = "and single layers in FP32 do not mend that"
    elif model is recipe.reid:
        extent = "and this model's config cannot name the layers that need FP32"
    elif recipe.release.takes_layer_precision_as_hint and not model.options.precision:
        extent = "and nvinfer's own build would ignore single layers; --precision fp16 tries them"
    overflow = Overflow((*known.layers, *layers), _REASON, bool(extent), extent)
    return replace(network, overflow=overflow).noted(*[f"{_REASON}, so it is FP32"] * bool(extent))
