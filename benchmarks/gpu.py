"""The deployed engine's time beside the bare model's, and INT8's beside FP16's. It needs a GPU.

python benchmarks/gpu.py [MODEL.onnx...] [--pictures FOLDER] [--batch N]

The bare model has only its batch made dynamic. A time is the median of a few seconds of runs, and
the engines take turns, so that a GPU that warms up slows all alike. Copies to and from the GPU
do not count.
"""

import argparse
import os
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).resolve().parents[1]))
import dsgen
from dsgen.deepstream.reader import read_configs
from dsgen.deepstream.releases import NEWEST_KNOWN, RELEASES
from dsgen.engine.backend import belongs_to, find_backend
from dsgen.engine.building import build_engine
from dsgen.engine.child import follow
from dsgen.engine.from_config import build_job
from dsgen.engine.reference import VARIANTS, made_up_picture, variants
from dsgen.engine.trtexec import Trtexec, run_flags
from dsgen.engine.verdict import first_error
from tests.gpu.cases import write_crops

HERE = Path(__file__).resolve().parent
SHARED = HERE.parents[1] / "shared/models"
MOST_FOR_THE_DECODER, LEAST_FOR_INT8 = 1.05, 1.3
ROUNDS = 3
FOR_ONE_RUN = ("--iterations", "--duration", "--warmUp", "--exportOutput", "--includeData")


def milliseconds(backend, request, config, folder):
    ((name, shape),) = request.inputs.items()
    slots = [slot % VARIANTS for slot in range(request.batch)]
    variants(made_up_picture(), shape, config)[slots].tofile(fed := folder / "input.bin")
    lines = []
    if isinstance(backend, Trtexec):
        flags = run_flags(request, backend.version, {name: fed.name}, "")
        flags = [flag for flag in flags if not flag.startswith(FOR_ONE_RUN)]
        follow([str(backend.path.absolute()), *flags], lines.append, folder=folder)
    else:
        os.environ["PYTHONPATH"] = os.pathsep.join([str(HERE), os.environ.get("PYTHONPATH", "")])
        timed = replace(backend, module="timed_tensorrt")
        timed.run(request, {name: fed}, folder / "outputs", lines.append)
    log = "\n".join(lines)
    if not (found := re.search(r"GPU Compute Time: .*median = (\S+) ms", log)):
        raise dsgen.DsgenError(f"{backend} gave no time: {first_error(log)}")
    return float(found[1])


def deployed(model, out, release, batch, **options):
    settings = {"sources": batch, "deepstream": str(release), "engine": "skip"}
    dsgen.generate(model, out, options=dsgen.ModelOptions(**options), **settings)
    dsgen.build(out)
    config = read_configs(out, release)[0].config
    request = build_job(config).request
    if not request.fp16:
        raise dsgen.DsgenError("the model needs FP32, so the goals do not apply")
    return request, config


def row(model, pictures, batch, backend, folder):
    release = max((each for each in RELEASES if belongs_to(backend, each)), default=NEWEST_KNOWN)
    request, config = deployed(model, folder / "fp16", release, batch, precision="fp16")
    plain = dsgen.rewrite(model, folder / "bare.onnx", deepstream=str(release))
    shapes = {tensor.name: tensor.shape[1:] for tensor in plain.inputs}
    bare = replace(request, onnx=plain.path, engine=folder / "bare.engine", inputs=shapes)
    build_engine(bare, backend)
    engines, refusal = {"bare": (bare, config), "fp16": (request, config)}, ""
    try:
        options = {"precision": "int8", "pictures": pictures}
        engines["int8"] = deployed(model, folder / "int8", release, batch, **options)
    except dsgen.DsgenError as error:
        refusal = error.cause
    rounds = [
        {name: milliseconds(backend, *each, folder) for name, each in engines.items()}
        for _ in range(ROUNDS)
    ]
    times = {name: median(each[name] for each in rounds) for name in engines}
    cost = times["fp16"] / times["bare"]
    cells = [
        f"{times['bare']:.3f}",
        f"{times['fp16']:.3f}",
        goal(cost, cost <= MOST_FOR_THE_DECODER),
    ]
    if refusal:
        return [*cells, f"not timed: {refusal}", ""]
    gain = times["fp16"] / times["int8"]
    return [*cells, f"{times['int8']:.3f}", goal(gain, gain >= LEAST_FOR_INT8)]


def goal(ratio, is_met):
    return f"{ratio:.2f} ({'met' if is_met else 'missed'})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    usual = [SHARED / f"{name}.onnx" for name in ("yolox_nano", "ultraface_rfb320", "yunet_n")]
    parser.add_argument("models", nargs="*", type=Path, default=usual)
    parser.add_argument("--pictures", type=Path, help="to calibrate INT8 on")
    parser.add_argument("--batch", type=int, default=8)
    given = parser.parse_args()
    if not (SHARED.is_dir() or given.pictures):
        sys.exit(f"{SHARED} is not there, so name your models, and --pictures")
    if (backend := find_backend()) is None:
        sys.exit("nothing was timed: neither trtexec nor TensorRT's Python module is here")
    print(f"With {backend}, in ms for a batch of {given.batch}.\n")
    print(
        f"| Model | Bare | Deployed | Deployed / bare, at most {MOST_FOR_THE_DECODER} | INT8 "
        f"| FP16 / INT8, at least {LEAST_FOR_INT8} |\n|---|---|---|---|---|---|"
    )
    for model in given.models:
        with tempfile.TemporaryDirectory() as folder:
            try:
                pictures = given.pictures or write_crops(SHARED, Path(folder, "crops"))
                cells = row(model, pictures, given.batch, backend, Path(folder))
            except dsgen.DsgenError as error:
                sys.exit(f"{model.name} was not timed: {error.cause}")
        print("|", " | ".join([model.stem, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
