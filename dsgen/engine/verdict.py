"""Holding a build's log and its engine against what was asked for."""

import re
from collections.abc import Iterable, Mapping

from dsgen.deepstream.infer.keys import OUTPUT_TYPES
from dsgen.engine.request import BuildRequest
from dsgen.model.info import ModelInfo, ShapeRange
from dsgen.model.tensors import Shape, shape_text

_REWRITE = "a batch size is baked into the graph"
# TensorRT only warns of these, and builds an engine that gives wrong results.
_FATAL_WARNINGS = {
    "not self-consistent": f"the model does not work at every batch size: {_REWRITE}",
    "Calibrated batch": "TensorRT rejected the calibration cache and made up its ranges",
    "does not match calibrator": "TensorRT rejected the calibration cache",
}
_NOISE = re.compile(r'catchCudaError|&&&&|--- (Begin|End) node|\binput: "|While parsing node')
_NODE = re.compile(r"While parsing node number \d+ \[(.*)\]")
_ERROR = re.compile(r"\[[EF]\] (?:\[TRT\] )?(.*)")
_SOURCE_PLACE = re.compile(r" In \w+ at \S+:\d+")
_NO_GPU = re.compile(
    "CUDA initialization failure|no CUDA-capable device|CUDA driver version is insufficient"
    "|factory function returned nullptr|libcuda.so.1: cannot open"
)


def fatal_warning(log: str) -> str | None:
    return next((cause for words, cause in _FATAL_WARNINGS.items() if words in log), None)


def lacks_gpu(log: str) -> bool:
    """TensorRT-RTX speaks of a missing driver even while it succeeds, but only in passing."""
    return any(_NO_GPU.search(line) and not _NOISE.search(line) for line in log.splitlines())


def first_error(log: str) -> str:
    """The cause comes first; the errors after it only say that each caller gave up."""
    lines = [line for line in log.splitlines() if line.strip() and not _NOISE.search(line)]
    errors = [found[1] for line in lines if (found := _ERROR.search(line))]
    telling = [text for text in errors if not text.endswith(":") and len(text) > 12]
    cause = next(iter(telling or errors or lines[-1:]), "it gave no reason")
    cause = _SOURCE_PLACE.sub("", cause).strip()[:500]
    node = _NODE.search(log)
    return f"{cause} (at {node[1]})" if node else cause


def engine_faults(request: BuildRequest, built: ModelInfo) -> list[str]:
    """How the engine differs from the request, as far as it could be read."""
    if built.engine is None or built.engine.rtx:
        return ["it is a TensorRT-RTX engine, which DeepStream cannot load"]
    if not built.inputs:
        return []
    names = [tensor.name for tensor in built.inputs]
    if sorted(names) != sorted(request.inputs):
        return [f"its inputs are {', '.join(names)}, not {', '.join(request.inputs)}"]
    faults = []
    for tensor in built.inputs:
        wanted, found = request.profile[tensor.name], built.engine.profile.get(tensor.name)
        if not (found == wanted if found else _allows(tensor.shape or (), wanted)):
            taken = _range_text(found) if found else shape_text(tensor.shape)
            faults.append(f"'{tensor.name}' takes {taken}, not {_range_text(wanted)}")
    for tensor in built.outputs:
        dtype = OUTPUT_TYPES.get(request.output_formats.get(tensor.name, "").partition(":")[0])
        if dtype and tensor.dtype not in (None, dtype):
            faults.append(f"output '{tensor.name}' is {tensor.dtype}, not {dtype}")
    return faults or list(batch_faults(request, {t.name: t.shape for t in built.outputs}))


def batch_faults(request: BuildRequest, outputs: Mapping[str, Shape | None]) -> Iterable[str]:
    """A Reshape can swallow the batch without a word from TensorRT. The outputs give it away."""
    fixed = request.batch if request.min_batch == request.batch else None
    for name, shape in outputs.items():
        if request.batch > 1 and shape and shape[0] not in (None, fixed):
            yield f"output '{name}' {shape_text(shape)} does not start with the batch: {_REWRITE}"


def _allows(shape: Shape, wanted: ShapeRange) -> bool:
    return len(shape) == len(wanted.min) and all(
        dim is None or dim == low == high
        for dim, low, high in zip(shape, wanted.min, wanted.max, strict=True)
    )


def _range_text(shapes: ShapeRange) -> str:
    return " / ".join(map(shape_text, (shapes.min, shapes.opt, shapes.max)))
