"""The child process that calls TensorRT's Python API: `python worker.py MODULE TASK JSON`.

The system's Python may run this file, so it imports nothing of dsgen and keeps to Python 3.8.
It asks for features and never for versions, because TensorRT-RTX calls itself 1.x.
Its output is a log, whose last line is the answer.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import math
import os
import struct
import sys
from pathlib import Path
from typing import Any

ANSWER = "dsgen-answer: "
_TYPES = {"fp32": "FLOAT", "fp16": "HALF", "int8": "INT8", "int32": "INT32"}
_STRUCT_CODES = {0: "f", 1: "e", 2: "b", 3: "i", 4: "B", 5: "B", 8: "q"}  # by DataType


class Failed(Exception):
    """The log has the reasons."""


def probe(trt: Any, job: dict[str, Any]) -> dict[str, Any]:
    """The lean runtime has no builder, and a module before 8.5 cannot name an engine's tensors."""
    usable = hasattr(trt, "Builder") and hasattr(trt.ICudaEngine, "num_io_tensors")
    return {"version": trt.__version__, "usable": usable, "origin": trt.ICudaEngine.__module__}


def build(trt: Any, job: dict[str, Any]) -> dict[str, Any]:
    logger = _logger(trt, job)
    builder = trt.Builder(logger)
    flags = trt.NetworkDefinitionCreationFlag
    names = ["EXPLICIT_BATCH"] + ["STRONGLY_TYPED"] * job["strongly_typed"]
    bits = (1 << int(getattr(flags, name)) for name in names if hasattr(flags, name))
    network = builder.create_network(sum(bits))
    parser = trt.OnnxParser(network, logger)
    print("[I] Start parsing network model")
    if not parser.parse_from_file(job["onnx"]):  # by path, so that external weights are found
        errors = [parser.get_error(index) for index in range(parser.num_errors)]
        for error in errors:
            print(f"[E] {error}")
        operators = [error.node_operator() for error in errors if hasattr(error, "node_operator")]
        return {"built": False, "operators": operators}
    print("[I] Finished parsing network model")

    config = builder.create_builder_config()
    _add_profile(builder, config, job["profile"])
    _set_device(trt, builder, config, job)
    calibrator = _set_precision(trt, config, job)
    _set_layers(trt, network, config, job)
    cache = _set_timing_cache(config, job["timing_cache"])
    engine = builder.build_serialized_network(network, config)
    del calibrator, cache  # TensorRT holds no reference to either
    if engine is None:
        raise Failed("the engine could not be built")
    print("[I] Engine built")
    if job["engine"]:
        Path(job["engine"]).write_bytes(engine)
    if job["timing_cache"] and (timings := config.get_timing_cache()) is not None:
        Path(job["timing_cache"]).write_bytes(timings.serialize())
    outputs = [network.get_output(index) for index in range(network.num_outputs)]
    return {"built": True, "outputs": {tensor.name: _dims(tensor.shape) for tensor in outputs}}


def load(trt: Any, job: dict[str, Any]) -> dict[str, Any]:
    _runtime, engine = _deserialised(trt, job)
    implicit = hasattr(engine, "max_batch_size") and engine.has_implicit_batch_dimension
    tensors = []
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        is_input = engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
        profile = engine.get_tensor_profile_shape(name, 0) if is_input and not implicit else ()
        tensors.append(
            {
                "name": name,
                "input": is_input,
                "type": int(engine.get_tensor_dtype(name)),
                "shape": [-1] * implicit + _dims(engine.get_tensor_shape(name)),
                "profile": [_dims(shape) for shape in profile],
            }
        )
    return {"tensors": tensors, "implicit_max_batch": engine.max_batch_size if implicit else None}


def run(trt: Any, job: dict[str, Any]) -> dict[str, Any]:
    """Once, at the profile's largest shapes. The result has the form of trtexec's."""
    _runtime, engine = _deserialised(trt, job)
    context = engine.create_execution_context()  # after this, CUDA's driver has a context too
    for name, (_, _, shape) in job["profile"].items():
        if -1 in _dims(engine.get_tensor_shape(name)) and not context.set_input_shape(name, shape):
            raise Failed("the engine does not take this batch")
    buffers = {}
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        count = math.prod(_dims(context.get_tensor_shape(name)))
        layout = struct.Struct(f"{count}{_STRUCT_CODES[int(engine.get_tensor_dtype(name))]}")
        data = Path(job["inputs"][name]).read_bytes() if name in job["inputs"] else b""
        host, device = ctypes.create_string_buffer(data, layout.size), ctypes.c_uint64()
        _cuda("cuMemAlloc_v2", ctypes.byref(device), ctypes.c_size_t(layout.size))
        _cuda("cuMemcpyHtoD_v2", device, host, ctypes.c_size_t(layout.size))
        buffers[name] = layout, host, device
    if not context.execute_v2([device.value for _, _, device in buffers.values()]):
        raise Failed("the engine did not run")
    with Path(job["result"]).open("w", encoding="utf-8") as file:
        for name, (layout, host, device) in buffers.items():
            if name not in job["inputs"]:
                _cuda("cuMemcpyDtoH_v2", host, device, ctypes.c_size_t(layout.size))
                values = list(layout.unpack(host))
                print(f'"name" : "{name}", "dimensions" : "", "values" : {values}', file=file)
    return {"ran": True}


def _cuda(function: str, *arguments: Any) -> None:
    """The driver's library comes with every GPU, unlike pycuda or CUDA's runtime."""
    if status := getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments):
        raise Failed(f"{function} failed with CUDA error {status}")


def _deserialised(trt: Any, job: dict[str, Any]) -> tuple[Any, Any]:
    """With its runtime, which must outlive it."""
    runtime = trt.Runtime(_logger(trt, job))
    if job.get("dla"):
        runtime.DLA_core = job["dla"]
    with Path(job["engine"]).open("rb") as file:
        file.seek(job.get("start", 0))
        engine = runtime.deserialize_cuda_engine(file.read())
    if engine is None:
        raise Failed("the engine could not be loaded")
    return runtime, engine


def _dims(shape: Any) -> list[int]:
    """TensorRT gives a shape that it could not work out a length of -1."""
    return [shape[axis] for axis in range(shape.__len__())]


def _logger(trt: Any, job: dict[str, Any]) -> Any:
    """TensorRT gives its reasons only to a logger. Plugins register as they are loaded."""

    class Printer(trt.ILogger):  # type: ignore[misc]
        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.INFO):
                print(f"[{'EEWI'[int(severity)]}] [TRT] {message}")

    logger = Printer()
    if hasattr(trt, "init_libnvinfer_plugins"):
        trt.init_libnvinfer_plugins(logger, "")
    for library in job.get("plugins", ()):
        ctypes.CDLL(library, mode=ctypes.RTLD_GLOBAL)
    return logger


def _add_profile(builder: Any, config: Any, shapes: dict[str, Any]) -> None:
    if shapes:
        profile = builder.create_optimization_profile()
        for name, (low, usual, high) in shapes.items():
            profile.set_shape(name, low, usual, high)
        if config.add_optimization_profile(profile) < 0:
            raise Failed("the optimisation profile is invalid")


def _set_device(trt: Any, builder: Any, config: Any, job: dict[str, Any]) -> None:
    if job["workspace_mib"]:
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, job["workspace_mib"] << 20)
    if job["dla"] is not None:
        if job["dla"] >= getattr(builder, "num_DLA_cores", 0):
            raise Failed(f"this machine has no DLA core {job['dla']}")
        config.default_device_type = trt.DeviceType.DLA
        config.DLA_core = job["dla"]
        config.set_flag(trt.BuilderFlag.GPU_FALLBACK)


def _set_precision(trt: Any, config: Any, job: dict[str, Any]) -> Any:
    """From TensorRT 11 the model's own types decide, and the flags are gone."""
    if job["strongly_typed"] or not hasattr(trt.BuilderFlag, "FP16"):
        if job["calibration"]:
            raise Failed("a strongly typed build cannot use a calibration cache")
        return None
    if job["fp16"]:
        config.set_flag(trt.BuilderFlag.FP16)
    if job["int8"]:
        config.set_flag(trt.BuilderFlag.INT8)
    if not job["calibration"]:
        return None
    config.int8_calibrator = calibrator = _cache_reader(trt, Path(job["calibration"]).read_bytes())
    return calibrator


def _set_layers(trt: Any, network: Any, config: Any, job: dict[str, Any]) -> None:
    weakly_typed = not job["strongly_typed"]
    precisions = job["layer_precisions"] if weakly_typed else {}
    if precisions:
        config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
    for layer in map(network.get_layer, range(network.num_layers)):
        if layer.name in precisions:
            layer.precision = getattr(trt.DataType, _TYPES[precisions[layer.name]])
        if layer.name in job["layer_devices"]:
            device = job["layer_devices"][layer.name].upper()
            config.set_device_type(layer, getattr(trt.DeviceType, device))
    for output in map(network.get_output, range(network.num_outputs)):
        kind, _, layout = job["output_formats"].get(output.name, "").partition(":")
        if kind in _TYPES and weakly_typed:
            output.dtype = getattr(trt.DataType, _TYPES[kind])
            name = "LINEAR" if layout == "chw" else layout.upper()
            output.allowed_formats = 1 << int(getattr(trt.TensorFormat, name))


def _cache_reader(trt: Any, cache: bytes) -> Any:
    """A calibrator that has no pictures, so that TensorRT can only use the cache."""

    class CacheReader(trt.IInt8EntropyCalibrator2):  # type: ignore[misc]
        def get_batch_size(self) -> int:
            return 1

        def get_batch(self, names: list[str]) -> None:
            return None

        def read_calibration_cache(self) -> bytes:
            return cache

        def write_calibration_cache(self, cache: bytes) -> None:
            """The user's file stays as it is."""

    return CacheReader()


def _set_timing_cache(config: Any, name: str | None) -> Any:
    if not name:
        return None
    cache = config.create_timing_cache(Path(name).read_bytes() if Path(name).exists() else b"")
    if cache is None or not config.set_timing_cache(cache, ignore_mismatch=False):
        print("[W] The timing cache is from another GPU or TensorRT; starting a new one")
        cache = config.create_timing_cache(b"")
        if cache is not None:
            config.set_timing_cache(cache, ignore_mismatch=False)
    return cache


def _choose_gpu(gpu: int) -> None:
    """The API has no such setting. Numbers count among the GPUs that are visible already."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if gpu:
        chosen = str(gpu) if visible is None else "".join(visible.split(",")[gpu : gpu + 1])
        os.environ["CUDA_VISIBLE_DEVICES"] = chosen


def main(module: str, task: str, text: str) -> int:
    job = json.loads(text)
    _choose_gpu(job.get("gpu", 0))
    try:
        trt = importlib.import_module(module)
        answer = {"probe": probe, "build": build, "load": load, "run": run}[task](trt, job)
    except Exception as error:  # the bindings raise TypeError and others where CUDA fails
        print(f"[E] {error}")
        return 1
    print(f"\n{ANSWER}{json.dumps(answer)}")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
