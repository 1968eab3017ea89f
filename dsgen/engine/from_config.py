"""The build that an nvinfer config asks for: the profile and the name that nvinfer would use."""

import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from dsgen.deepstream.engine_names import EngineName, built_precision
from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.keys import BUILD_LISTS, OUTPUT_TYPES
from dsgen.deepstream.vocabulary import NetworkMode
from dsgen.engine.request import BuildPrecision, BuildRequest
from dsgen.errors import DsgenError, concerning
from dsgen.model.graph import Graph
from dsgen.model.info import ModelInfo
from dsgen.model.onnx.read import check_input_size, read_onnx
from dsgen.model.tensors import TensorInfo
from dsgen.shapes import fits, size_text


@dataclass(frozen=True)
class BuildJob:
    request: BuildRequest
    model: ModelInfo
    notes: tuple[str, ...]


def build_job(config: InferConfig) -> BuildJob | None:
    """None where the config has no ONNX model to build from."""
    onnx = config.file("onnx-file")
    if onnx is None or config.model_key != "onnx-file":
        return None
    model = read_onnx(onnx)
    graph = cast(Graph, model.graph)
    wants_int8 = config["network-mode"] in (NetworkMode.INT8, NetworkMode.BEST)
    cache = config.file("int8-calib-file")
    cache = cache if wants_int8 and cache and cache.exists() else None
    asked = NetworkMode(config["network-mode"]).name.lower()
    precision = built_precision(asked, bool(cache or graph.is_quantised))
    engine = _engine_path(config, onnx, precision)
    if precision == "fp16" and graph.is_quantised:
        precision = "int8"
    # trtexec would take a star for a wildcard, which nvinfer does not.
    layers = {
        name: setting
        for name, setting in _items(config, "layer-device-precision").items()
        if "*" not in name or name.startswith("(Unnamed Layer")
    }
    usual_device = "gpu" if config.dla_core is None else "dla"
    request = BuildRequest(
        onnx=onnx,
        engine=engine,
        inputs=dict(_input_shapes(config, graph)),
        batch=config.batch_size,
        precision=cast(BuildPrecision, precision),
        gpu=config["gpu-id"],
        dla=config.dla_core,
        calibration=cache,
        plugins=_plugin_libraries(config),
        workspace_mib=("workspace-size" in config and config["workspace-size"]) or None,
        strongly_typed=bool(config["strongly-typed"]),
        quantised=graph.is_quantised,
        layer_precisions={name: kind for name, (kind, _) in layers.items()},
        layer_devices={name: on for name, (_, on) in layers.items() if on != usual_device},
        output_formats=_output_formats(config, graph),
        static=all(
            tensor.shape and tensor.shape[0] == config.batch_size and None not in tensor.shape
            for tensor in graph.inputs
        ),
    )
    return BuildJob(request, model, tuple(_notes(config, graph, request, wants_int8)))


def _items(config: InferConfig, key: str) -> dict[str, tuple[str, str]]:
    """As in nvinfer, the first item for a name counts."""
    form, ending = BUILD_LISTS[key]
    items: dict[str, tuple[str, str]] = {}
    for item in config[key] or ():
        if not (found := re.fullmatch(f"(.+):{ending}", item.rstrip())):
            raise DsgenError(
                f"nvinfer refuses {item!r} in `{key}`",
                f"write `{form}`; `dsgen validate` lists the values",
            )
        items.setdefault(found[1], (found[2], found[3]))
    return items


def _output_formats(config: InferConfig, graph: Graph) -> dict[str, str]:
    given = {name: ":".join(item) for name, item in _items(config, "output-io-formats").items()}
    words = {dtype: word for word, dtype in OUTPUT_TYPES.items()} | {"float64": "fp32"}
    own = {t.name: f"{words.get(t.dtype or 'float32', t.dtype)}:chw" for t in graph.outputs}
    if strangers := [name for name in given if name not in own]:
        raise DsgenError(
            f"`output-io-formats` names {strangers[0]!r}, which is no output of the model",
            f"name one of {', '.join(own)}",
        )
    return {} if own | given == own else own | given


def _engine_path(config: InferConfig, onnx: Path, precision: str) -> Path:
    """The file that nvinfer will look for, unless its name describes another engine."""
    suffixes = config.engine_suffix(precision != "fp16"), config.engine_suffix()
    named = config.file("model-engine-file")
    if named and (named.name.endswith(suffixes) or not EngineName.parse(named.name)):
        return named
    return Path(f"{onnx}{suffixes[0]}")


def _input_shapes(config: InferConfig, graph: Graph) -> Iterator[tuple[str, tuple[int, ...]]]:
    for index, tensor in enumerate(graph.inputs):
        declared = (tensor.shape or ())[1:]
        wanted = config.input_dims if index == 0 and config.input_dims else declared
        if not fits(declared, wanted):
            raise DsgenError(
                f"`infer-dims` asks for {size_text(wanted)}, but the input is {tensor}",
                "correct `infer-dims`; an NHWC model also needs `network-input-order=1`",
            )
        if tensor.shape is None or None in wanted:
            raise DsgenError(
                f"the input, {tensor}, has a dynamic size",
                "export it with a fixed size" if index else "set `infer-dims=C;H;W`",
            )
        check_input_size(TensorInfo(tensor.name, tensor.dtype, (1, *wanted)))
        yield tensor.name, cast(tuple[int, ...], wanted)


def _plugin_libraries(config: InferConfig) -> tuple[Path, ...]:
    """nvinfer loads the custom library before it builds, so any plugins in it are there."""
    library = config.file("custom-lib-path")
    if library is None or not library.is_file() or not library.stat().st_size:
        return ()
    with (
        concerning(library),
        library.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return (library,) if data.find(b"getPluginRegistry") >= 0 else ()


def _notes(
    config: InferConfig, graph: Graph, request: BuildRequest, wants_int8: bool
) -> Iterator[str]:
    if request.engine != config.file("model-engine-file"):
        at = config.at("model-engine-file").source.path
        yield f"nvinfer loads it only once `model-engine-file` in {at} names it"
    if wants_int8 and not request.int8:
        yield "with no calibration cache and no Q/DQ nodes it is FP16, as nvinfer's would be"
    image = graph.inputs[0] if graph.inputs else None
    if image and image.shape and image.shape[0] not in (None, request.batch):
        yield (
            f"the model declares a batch of {image.shape[0]}; like nvinfer, this build overrides "
            "that unchecked, where `dsgen MODEL` would prove it"
        )
    if image and image.dtype != "float32" and not config["input-tensor-from-meta"]:
        yield f"input {image} is not float32, which is all that nvinfer feeds; see `dsgen rewrite`"
    if function := config.function("engine-create-func-name"):
        yield f"it is built straight from the ONNX file, without {function}"
    if "dynamic-properties" in config:
        yield "`dynamic-properties` is for a custom builder, and is not applied"
    nodes = {node.name for node in graph.nodes}
    if strangers := [n for n in _items(config, "layer-device-precision") if n not in nodes]:
        yield (
            f"`layer-device-precision` names {strangers[0]!r}, which is no node of the model; "
            "unless TensorRT calls a layer so, it has no effect"
        )
