"""Whether an engine, which cannot be rewritten, can serve as it is."""

from dsgen.decision import Decision
from dsgen.deepstream.releases import NEWEST_KNOWN, RELEASES, Release, dotted
from dsgen.errors import DsgenError
from dsgen.model.info import BatchRange, ModelInfo
from dsgen.plan.spec import Network

_FROM_ONNX = "run dsgen on the ONNX file that the engine was built from"


def releases_for(info: ModelInfo) -> list[Release]:
    """The releases whose TensorRT is the one that built the engine."""
    if not info.engine or info.engine.rtx or not info.engine.tensorrt:
        return []
    return [release for release in RELEASES if release.uses_tensorrt(info.engine.tensorrt)]


def release_of_engine(info: ModelInfo, chosen: Decision[Release]) -> Decision[Release]:
    """Where nothing names a release, the engine does."""
    fitting = [release for release in releases_for(info) if release <= NEWEST_KNOWN]
    if chosen.origin != "assumed" or not fitting:
        return chosen
    return Decision(fitting[-1], "assumed", "the newest with the engine's TensorRT")


def engine_obstacles(info: ModelInfo) -> list[str]:
    """What keeps nvinfer of any release from using the engine."""
    assert info.engine
    if info.engine.rtx:
        return ["this is a TensorRT-RTX plan, which DeepStream cannot load"]
    obstacles = []
    if info.engine.tensorrt and not releases_for(info):
        obstacles.append(
            f"no DeepStream release comes with TensorRT {dotted(info.engine.tensorrt)}"
        )
    if info.image and info.image.dtype not in ("float32", None):
        obstacles.append(f"input {info.image} is not float32, which is all that nvinfer feeds")
    return obstacles


def check_engine(info: ModelInfo, release: Release) -> None:
    assert info.engine
    if obstacles := engine_obstacles(info):
        raise DsgenError(obstacles[0], _FROM_ONNX)
    if info.engine.tensorrt and release not in (fitting := releases_for(info)):
        raise DsgenError(
            f"the engine is from TensorRT {dotted(info.engine.tensorrt)}, "
            f"which DeepStream {release} cannot load",
            f"use --deepstream {fitting[-1]}, or {_FROM_ONNX}",
            option="deepstream",
        )
    if not info.inputs or not info.outputs:
        raise DsgenError(
            "the engine's tensors cannot be read on this machine",
            f"run dsgen on the target, where TensorRT loads it, or {_FROM_ONNX}",
        )
    if info.image != info.inputs[0]:
        raise DsgenError(f"nvinfer takes {info.inputs[0]} for the image", _FROM_ONNX)
    batch = info.batch
    for output in info.outputs:
        if batch and output.shape is not None and output.shape[:1] not in ((None,), (batch.max,)):
            raise DsgenError(f"output {output} does not have the batch on axis 0", _FROM_ONNX)


def check_engine_batch(network: Network, batch: int, release: Release) -> None:
    if network.fed_layout == "NHWC" and not release.feeds_nhwc:
        raise DsgenError(f"the engine is NHWC, which DeepStream {release} cannot feed", _FROM_ONNX)
    takes = network.engine_batch or BatchRange(1, None)
    if takes.max is not None and batch > takes.max:
        raise DsgenError(
            f"the engine takes a batch of at most {takes.max}, not {batch}",
            f"use --sources {takes.max} or fewer, or {_FROM_ONNX}",
        )
    # nvinfer pads a small batch from 6.0, but not where `infer-dims` is set, which NHWC needs.
    pads = release.fills_small_batches and network.layout.value == "NCHW"
    if batch < takes.min and not pads:
        raise DsgenError(
            f"the engine takes a batch of at least {takes.min}, not {batch}",
            f"use --sources {takes.min}, or {_FROM_ONNX}",
        )
