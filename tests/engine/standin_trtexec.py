"""A stand-in for trtexec: `python standin_trtexec.py VERSION FLAGS...`.

Like the real one, it refuses the flags that its version lacks and shapes for a static model.
Each build is appended to `$STANDIN_CALLS`, and `$STANDIN_FAULT` makes it go wrong.
With the "fault" `half`, an FP16 engine runs in half precision, its layer normalisations too.
"""

import hashlib
import json
import os
import re
import shutil
import sys
import time
from itertools import cycle
from pathlib import Path

from tests.engine.engine_files import engine_bytes

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
NEVER = (99,)
ALWAYS = (
    "help onnx saveEngine loadEngine minShapes optShapes maxShapes useDLACore allowGPUFallback "
    "plugins device iterations duration warmUp verbose outputIOFormats "
    "shapes loadInputs exportOutput"
)
SINCE_AND_BEFORE = {
    **dict.fromkeys(ALWAYS.split(), ((7,), NEVER)),
    **dict.fromkeys(["fp16", "int8", "best", "calib"], ((7,), (11,))),
    **dict.fromkeys(["workspace", "buildOnly", "explicitBatch"], ((7,), (10,))),
    **dict.fromkeys(["skipInference", "staticPlugins"], ((8, 6), NEVER)),
    **dict.fromkeys(["stronglyTyped", "dumpOptimizationProfile"], ((10,), NEVER)),
    "precisionConstraints": ((8, 2), (11,)),
    "layerPrecisions": ((8, 4), (11,)),
    "layerDeviceTypes": ((8, 6), NEVER),
    "includeDataTransfers": ((11,), NEVER),
    "timingCacheFile": ((8,), NEVER),
    "memPoolSize": ((8, 5), NEVER),
}
TYPES = {"fp32": 0, "fp16": 1, "float16": 1, "int8": 2, "int32": 3, "int64": 8}
FAULT = os.environ.get("STANDIN_FAULT", "")
FAILURES = {
    "plugin": "[E] [TRT] ModelImporter.cpp:777: ERROR: builtin_op_importers.cpp:5404 In function "
    'importFallbackPluginImporter: [8] Assertion failed: creator && "Plugin not found, are the '
    'plugin name, version, and namespace correct?"\n[E] Engine set up failed',
    "no-gpu": "Cuda failure: no CUDA-capable device is detected",
}


def fail(message):
    print(message)
    sys.exit(1)


def dims_text(dims):
    return "x".join(str(dim or 1) for dim in dims)


def shapes(text):
    pairs = (item.rpartition(":") for item in text.split(","))
    return {name: tuple(map(int, dims.split("x"))) for name, _, dims in pairs}


def build(version, flags):
    from dsgen.model.onnx.read import read_graph  # late, so that --help is quick

    shutil.copyfile(flags["onnx"], Path(os.environ["STANDIN_CALLS"]).with_name("given.onnx"))
    with Path(os.environ["STANDIN_CALLS"]).open("a") as calls:
        print(json.dumps(flags), file=calls)
    print("[I] Start parsing network model")
    graph = read_graph(Path(flags["onnx"]))
    engine = Path(flags["saveEngine"])
    engine.write_bytes(b"ftrt, so far")
    if FAULT in FAILURES:
        fail(FAILURES[FAULT])
    if FAULT == "half, no layers" and "layerPrecisions" in flags:
        fail("[E] [TRT] Could not find any implementation that obeys the precision constraints")
    if FAULT == "hang":
        Path(os.environ["STANDIN_CALLS"]).with_name("pid").write_text(str(os.getpid()))
        time.sleep(60)
    if FAULT == "warning":
        print("[W] [TRT] Profile kMAX values are not self-consistent")
    if "minShapes" in flags and all(None not in tensor.shape for tensor in graph.inputs):
        fail("[E] Static model does not take explicit shapes")
    profile = {tensor.name: [tuple(d or 1 for d in tensor.shape)] * 3 for tensor in graph.inputs}
    if "minShapes" in flags and FAULT != "ignore-shapes":
        given = [shapes(flags[f"{kind}Shapes"]) for kind in ("min", "opt", "max")]
        profile = {name: [each[name] for each in given] for name in profile}
    inputs = {
        name: tuple(a if a == b else -2 for a, b in zip(low, high, strict=True))
        for name, (low, _, high) in profile.items()
    }
    batch = next(iter(inputs.values()))[0]
    outputs = {t.name: tuple(dim or batch for dim in t.shape) for t in graph.outputs}
    types = {t.name: TYPES.get(t.dtype, 0) for t in graph.outputs}
    if "outputIOFormats" in flags and FAULT != "ignore-formats":
        given = [item.partition(":")[0] for item in flags["outputIOFormats"].split(",")]
        if len(given) not in (1, len(outputs)):
            fail("[E] The number of outputIOFormats must match network's outputs")
        types = dict(zip(outputs, cycle(map(TYPES.get, given))))
    outputs = {name: (dims, types[name]) for name, dims in outputs.items()}
    if "calib" in flags:
        header = Path(flags["calib"]).read_bytes().split(b"\n")[0].decode()
        if not re.fullmatch(rf"TRT-{version[0]}\d+-EntropyCalibration2", header):
            print("[E] [TRT] Calibration table does not match calibrator algorithm type.")
            print("[I] [TRT]   Calibrated batch 0 in 0.1 seconds.")
    print("[I] Finished parsing network model\n[I] Engine built in 0.1 sec.")
    if FAULT != "cut":
        kept = [item.rpartition(":")[0] for item in flags.get("layerPrecisions", "").split(",")]
        settings = json.dumps({"fp16": "fp16" in flags, "fp32": list(filter(None, kept))}).encode()
        weights = hashlib.sha512(Path(flags["onnx"]).read_bytes() + settings).digest()
        built_with = (*max(version, (8, 0, 1)), 0)
        engine.write_bytes(engine_bytes(built_with, inputs, outputs, profile, weights=weights))
        shutil.copyfile(flags["onnx"], model_of(engine))
        model_of(engine).with_suffix(".json").write_bytes(settings)


def model_of(engine):
    """The stand-in's engines have no weights, so it keeps the model of each."""
    digest = hashlib.sha256(engine.read_bytes()).hexdigest()
    return Path(os.environ["STANDIN_CALLS"]).with_name(f"{digest}.onnx")


def infer(version, flags, info):
    """As setUpInference and exportJSONOutput in samples/common do it."""
    import numpy as np
    import onnxruntime

    if FAULT == "hang-running":
        time.sleep(60)
    model, feed = model_of(Path(flags["loadEngine"])), {}
    for name, _, file in (item.rpartition(":") for item in flags["loadInputs"].split(",")):
        shape, limits = shapes(flags["shapes"])[name], info.engine.profile[name]
        if not limits.min[0] <= shape[0] <= limits.max[0]:
            fail("[E] [TRT] Set dimensions do not satisfy any optimization profiles.")
        feed[name] = np.fromfile(file, np.float32).reshape(shape)
    started = time.perf_counter()
    settings = json.loads(model.with_suffix(".json").read_text())
    if settings["fp16"] and FAULT.startswith("half"):
        from dsgen.model.onnx.read import read_graph
        from tests.engine.half_precision import run_in_half

        outputs = run_in_half(read_graph(model), feed, settings["fp32"], half_norms=True)
    else:
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        session = onnxruntime.InferenceSession(model, options)
        names = [output.name for output in session.get_outputs()]
        outputs = dict(zip(names, session.run(names, feed), strict=True))
    took = f"{1000 * (time.perf_counter() - started):g} ms"  # as in printEpilog
    print(f"[I] GPU Compute Time: min = {took}, max = {took}, mean = {took}, median = {took}")
    spoil = {
        "nan": lambda values: values * np.nan,
        "first-only": lambda values: values[[0] * len(values)],
        "scaled": lambda values: values * 0.7,
    }.get(FAULT, lambda values: values)
    if settings["fp16"] and not FAULT:
        outputs = {name: values.astype(np.float16) for name, values in outputs.items()}
    if version >= (11,) and "includeDataTransfers" not in flags:
        spoil = np.zeros_like
    items = [
        f'{{ "name" : "{name}"\n  , "dimensions" : "{dims_text(values.shape)}"\n  , "values" : [ '
        + ", ".join(f"{value:g}" for value in spoil(values).ravel().tolist())
        + " ]\n  }\n"
        for name, values in outputs.items()
    ]
    if FAULT != "no-export" and "exportOutput" in flags:
        Path(flags["exportOutput"]).write_text("[\n  " + ", ".join(items) + "]\n")


def load(version, flags):
    from dsgen.model.engine_file.read import read_engine

    info = read_engine(Path(flags["loadEngine"]))
    if info.engine.prefix_length or info.engine.tensorrt[:3] != version:
        print("[E] [TRT] Serialization assertion failed. Version tag does not match.")
        fail("[E] Engine deserialization failed")
    if "loadInputs" in flags:
        infer(version, flags, info)
    if "dumpOptimizationProfile" in flags:
        for name, each in info.engine.profile.items():
            low, usual, high = map(dims_text, (each.min, each.opt, each.max))
            print(f"[I] Model input {name} (profile 0): min={low}, opt={usual}, max={high}")
    for tensor in info.inputs + info.outputs:
        side = "input" if tensor in info.inputs else "output"
        binding = f"binding for {tensor.name} with dimensions {dims_text(tensor.shape)}"
        old, new = f"Created {side} {binding}", f"{side.title()} {binding} is created."
        print("[I]", new if version >= (8, 6) else old)


def main(name, *arguments):
    major, minor, patch = version = tuple(map(int, name.split(".")))
    number = f"{major}{minor:02}{patch:02}" if major >= 10 else f"{major}{minor}{patch:02}"
    print("&&&& RUNNING TensorRT.trtexec", f"[TensorRT v{number}]" if major >= 8 else "", "#")
    flags = dict(argument.removeprefix("--").partition("=")[::2] for argument in arguments)
    for flag in flags:
        since, before = SINCE_AND_BEFORE.get(flag, (NEVER, NEVER))
        if not since <= version < before:
            fail(f"[E] Unknown option: --{flag}")
    if "help" not in flags:
        (load if "loadEngine" in flags else build)(version, flags)


main(*sys.argv[1:])
