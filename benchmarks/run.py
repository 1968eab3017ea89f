"""Whole processes side by side with Polygraphy, the cost of a rewrite, and growth with size.

python benchmarks/run.py [peers] [inference] [scaling] [huge] [--models FOLDER]
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

TOOLS = Path(sys.executable).parent
DSGEN, POLYGRAPHY = TOOLS / "dsgen", TOOLS / "polygraphy"
ROUNDS = 5
CONFIG = """[property]
gie-unique-id=1
onnx-file=model.onnx
model-engine-file=model.onnx_b1_gpu0_fp32.engine
network-type=1
labelfile-path=labels.txt
"""


def _make(name, *args):
    import models

    getattr(models, name)(*args)


def make(name, path, *args):
    """In a process of its own: a child's peak memory starts at its parent's."""
    maker = multiprocessing.get_context("spawn").Process(target=_make, args=(name, path, *args))
    maker.start()
    maker.join()
    return path


def once(command):
    """Seconds and peak MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure(*commands, rounds=ROUNDS):
    """The commands take turns, after one round that warms the caches."""
    runs = [[once(command) for command in commands] for _ in range(rounds + 1)][1:]
    return [tuple(map(median, zip(*own, strict=True))) for own in zip(*runs, strict=True)]


def rewrite(model):
    return [DSGEN, "rewrite", model, "-o", model.with_name("out.onnx"), "--force"]


def compare(title, ours, theirs):
    (seconds, memory), (peer_seconds, peer_memory) = measure(ours, theirs)
    print(
        f"| {title} | {seconds:.2f} s, {memory:.0f} MiB | {peer_seconds:.2f} s, "
        f"{peer_memory:.0f} MiB | {seconds / peer_seconds:.2f} | {memory / peer_memory:.2f} |"
    )


def peers(folder, _):
    model, tiny = make("resnet50", folder / "resnet50.onnx"), make("stack", folder / "t.onnx", 1, 8)
    (folder / "config.txt").write_text(CONFIG)
    print("| Job | dsgen | Polygraphy | Time | Memory |\n|---|---|---|---|---|")
    sanitize = [POLYGRAPHY, "surgeon", "sanitize", model, "-o", folder / "peer.onnx"]
    shapes = ["--override-input-shapes", "input:[batch,3,224,224]"]
    compare("rewrite", rewrite(model), sanitize + shapes)
    compare("inspect", [DSGEN, "inspect", model], [POLYGRAPHY, "inspect", "model", model])
    validate = [DSGEN, "validate", "--skip-files", folder / "config.txt"]
    compare("validate", validate, [POLYGRAPHY, "inspect", "model", tiny])


def scaling(folder, _):
    def configs(count):
        (folder / f"configs{count}").mkdir()
        for number in range(count):
            (folder / f"configs{count}/{number}.txt").write_text(CONFIG)
        return [DSGEN, "validate", "--skip-files", folder / f"configs{count}"]

    heavy = [make("stack", folder / f"heavy{n}.onnx", n, 2048) for n in (6, 60)]
    long = [make("stack", folder / f"long{n}.onnx", n, 8) for n in (500, 5000)]
    jobs = {
        "rewrite, 100 MB to 1 GB of weights": map(rewrite, heavy),
        "inspect, 100 MB to 1 GB of weights": ([DSGEN, "inspect", model] for model in heavy),
        "rewrite, 2,000 to 20,000 nodes": map(rewrite, long),
        "inspect, 2,000 to 20,000 nodes": ([DSGEN, "inspect", model] for model in long),
        "validate, 100 to 1,000 configs": map(configs, (100, 1000)),
    }
    print("| Job | Usual | Ten times | Time | Memory |\n|---|---|---|---|---|")
    for title, commands in jobs.items():
        (seconds, memory), (more_seconds, more_memory) = measure(*commands, rounds=3)
        print(
            f"| {title} | {seconds:.2f} s, {memory:.0f} MiB | {more_seconds:.2f} s, "
            f"{more_memory:.0f} MiB | {more_seconds / seconds:.1f} | {more_memory / memory:.1f} |"
        )


def huge(folder, _):
    model = make("stack", folder / "huge.onnx", 140, 2048, True)
    size = Path(f"{model}.data").stat().st_size / 1e9
    bundle = [DSGEN, model, "-o", folder / "bundle", "--engine", "skip"]
    for title, command in {"rewrite": rewrite(model), "generate": bundle}.items():
        seconds, memory = once(command)
        print(f"{title}, {size:.2f} GB of external weights: {seconds:.1f} s, {memory:.0f} MiB")


def inference(folder, models):
    others = sorted(models.glob("*.onnx")) if models else []
    print("| Model | Original, ms an image | Rewritten | Ratio |\n|---|---|---|---|")
    for model in [make("resnet50", folder / "resnet50.onnx"), *others]:
        command = [DSGEN, "rewrite", model, "-o", folder / "out.onnx", "--force"]
        if subprocess.run(command, capture_output=True).returncode:
            print(f"| {model.stem} | refused | | |")
            continue
        timer = Path(__file__).with_name("per_image.py")
        subprocess.run([sys.executable, timer, model, folder / "out.onnx"], check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, inference, scaling, huge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--models", type=Path, help="more ONNX files for `inference`")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    for name in arguments.parts:
        scratch = Path(tempfile.mkdtemp(prefix="dsgen-bench-"))
        try:
            parts[name](scratch, arguments.models)
        finally:
            shutil.rmtree(scratch)
        print()
