"""Whether nvinfer accepts an engine file for a config."""

from typing import TYPE_CHECKING, NamedTuple

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.releases import RELEASES, Release, Version, dotted
from dsgen.deepstream.syntax.document import Place
from dsgen.errors import DsgenError
from dsgen.shapes import size_text

if TYPE_CHECKING:
    from dsgen.model.info import ModelInfo


class Refusal(NamedTuple):
    code: str
    at: Place
    message: str
    help: str


def refusal_of(
    info: "ModelInfo | DsgenError", config: InferConfig, release_is_guess: bool
) -> Refusal | None:
    at = config.at("model-engine-file")
    if isinstance(info, DsgenError):
        return Refusal("DS508", at, f"the engine cannot be loaded: {info.cause}", info.help)
    facts = info.engine
    assert facts is not None
    if facts.prefix_length:
        message = "the engine starts with Ultralytics metadata, which TensorRT cannot read"
        return Refusal(
            "DS508", at, message, "`dsgen` writes a copy without it: run it on the engine"
        )
    if facts.rtx:
        message = "this is a TensorRT-RTX engine, which DeepStream cannot load"
        return Refusal("DS508", at, message, "build the engine with DeepStream's own TensorRT")
    if not release_is_guess and (other := other_tensorrt(facts.tensorrt, config.release)):
        return Refusal("DS507", at, other, "build the engine on the target")
    return _batch_refusal(info, config) or _size_refusal(info, config)


def other_tensorrt(version: Version | None, release: Release) -> str | None:
    if version is None or release.uses_tensorrt(version):
        return None
    fitting = ", ".join(str(other) for other in RELEASES if other.uses_tensorrt(version))
    return (
        f"the engine is from TensorRT {dotted(version[:3])}"
        + (f" (DeepStream {fitting})" if fitting else "")
        + f", and DeepStream {release} has {dotted(release.dgpu_tensorrt)}"
    )


def _batch_refusal(info: "ModelInfo", config: InferConfig) -> Refusal | None:
    batch, wanted, at = info.batch, config.batch_size, config.at("batch-size")
    if batch and batch.max and wanted > batch.max:
        message = f"`batch-size` is {wanted} but the engine accepts at most {batch.max}"
        help = f"set `batch-size` to {batch.max}, or use an engine built for {wanted}"
        return Refusal("DS505", at, message, help)
    if batch and config.infer_dims and wanted < batch.min:
        message = f"`batch-size` is {wanted} but the engine needs at least {batch.min}"
        help = f"set `batch-size` to {batch.min}, or remove `infer-dims`, which has this checked"
        return Refusal("DS505", at, message, help)
    return None


def _size_refusal(info: "ModelInfo", config: InferConfig) -> Refusal | None:
    wanted = config.input_dims
    if not (wanted and info.inputs and info.engine and (shape := info.inputs[0].shape)):
        return None
    profile = info.engine.profile.get(info.inputs[0].name)
    lows, highs = (profile.min[1:], profile.max[1:]) if profile else (shape[1:], shape[1:])
    if len(lows) == 3 and all(
        low is None or high is None or low <= dim <= high
        for dim, low, high in zip(wanted, lows, highs, strict=True)
    ):
        return None
    takes = size_text(lows) + ("" if lows == highs else f" to {size_text(highs)}")
    message = f"`infer-dims` asks for {size_text(wanted)} but the engine takes {takes}"
    help = "give its size as channels;height;width"
    if highs[-1:] in ((1,), (3,)) and not config["network-input-order"]:
        help += ", and set `network-input-order=1` for its channels-last input"
    return Refusal("DS506", config.at("infer-dims"), message, help)
