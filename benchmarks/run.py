"""Whole processes side by side with Polygraphy, the cost of a rewrite, and growth with size.

python benchmarks/run.py [peers] [generate] [inference] [scaling] [programs] [huge] [matting]
                         [--models DIR]

The exit status is 1 if a ratio against Polygraphy or onnxruntime is over its bound.
"""

import argparse
import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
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
BARE_RUN = """import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
session.run(None, {"input": numpy.ones(session.get_inputs()[0].shape, "float32")})
"""
ELEMENTS = [
    ("filesrc", "location", '"a.h264"'),
    ("h264parse", "config-interval", "1"),
    ("nvv4l2decoder", "gpu-id", "0"),
    ("nvstreammux", "batch-size", "1"),
    ("nvinfer", "config-file-path", '"infer.txt"'),
    *[("queue", "leaky", "2"), ("nvvideoconvert", "gpu-id", "0")] * 3,
    ("nvdsosd", "process-mode", "1"),
    ("fakesink", "sync", "0"),
]
OTHER_ELEMENTS = [("queue", "leaky", "2")] * len(ELEMENTS)
C_PROGRAM = (
    "/* A program for the benchmark. */\n#include <gst/gst.h>\n#define MAX_LENGTH 64\n",
    """/* Counts the objects of each frame, and draws the count. */
static GstPadProbeReturn
count_@ (GstPad * pad, GstPadProbeInfo * info, gpointer data)
{
  NvDsBatchMeta *batch = gst_buffer_get_nvds_batch_meta ((GstBuffer *) info->data);
  NvDsMetaList *frames = NULL, *objects = NULL;
  guint count = 0;

  for (frames = batch->frame_meta_list; frames != NULL; frames = frames->next) {
    NvDsFrameMeta *frame = (NvDsFrameMeta *) (frames->data);
    for (objects = frame->obj_meta_list; objects != NULL; objects = objects->next) {
      NvDsObjectMeta *object = (NvDsObjectMeta *) (objects->data);
      if (object->class_id == 2 && object->confidence > 0.5) {
        count++;
      }
    }
    /* The text is freed with the metadata. */
    NvOSD_TextParams *text = &frame->text_params[0];
    text->display_text = g_malloc0 (MAX_LENGTH);
    text->x_offset = 10;
  }

  g_print ("Objects = %d\\n", count);
  return GST_PAD_PROBE_OK;
}
""",
    """  GstElement *e@ = gst_element_factory_make ("FACTORY", "e@");
  if (!e@) {
    g_printerr ("An element could not be made.\\n");
    return -1;
  }
  g_object_set (G_OBJECT (e@), "KEY", VALUE, NULL);
  gst_bin_add (GST_BIN (pipeline), e@);
#if @
  gst_element_link (eLAST, e@);
#endif
""",
    """int
main (int argc, char *argv[])
{
  GstElement *pipeline = gst_pipeline_new ("pipeline");
BODY  gst_pad_add_probe (gst_element_get_static_pad (e11, "sink"), 16, count_@, NULL, NULL);
  return 0;
}
""",
)
PYTHON_PROGRAM = (
    "import os\nimport sys\n\nimport pyds\nfrom gi.repository import Gst\n",
    """def count_@(pad, info, data):
    \"""Counts the objects of each frame, and draws the count.\"""
    batch = pyds.gst_buffer_get_nvds_batch_meta(hash(info.get_buffer()))
    frames, counts = batch.frame_meta_list, {0: 0, 2: 0}
    while frames is not None:
        try:
            frame = pyds.NvDsFrameMeta.cast(frames.data)
        except StopIteration:
            break
        objects = frame.obj_meta_list
        while objects is not None:
            counts[pyds.NvDsObjectMeta.cast(objects.data).class_id] += 1
            objects = objects.next
        # The text is freed with the metadata.
        text = pyds.nvds_acquire_display_meta_from_pool(batch).text_params[0]
        text.display_text = "Frame {}: {}".format(frame.frame_num, counts[2])
        text.x_offset = 10
        frames = frames.next
    return Gst.PadProbeReturn.OK

""",
    """    e@ = Gst.ElementFactory.make("FACTORY", "e@")
    if not e@:
        sys.stderr.write("An element could not be made.")
    e@.set_property("KEY", VALUE)
    pipeline.add(e@)
    if @:
        eLAST.link(e@)
""",
    """def main():
    pipeline = Gst.Pipeline()
BODY    e11.get_static_pad("sink").add_probe(Gst.PadProbeType.BUFFER, count_@, 0)


if __name__ == "__main__":
    main()
""",
)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mib: float

    def __str__(self):
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU), {self.mib:.0f} MiB"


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
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def measure(*commands, rounds=ROUNDS):
    """The commands take turns, after one round that warms the caches."""
    runs = [[once(command) for command in commands] for _ in range(rounds + 1)][1:]
    return [Cost(*map(median, zip(*own, strict=True))) for own in zip(*runs, strict=True)]


def rewrite(model):
    return [DSGEN, "rewrite", model, "-o", model.with_name("out.onnx"), "--force"]


def compare(title, ours, theirs, time_bound, memory_bound=None):
    """Prints a row, and returns whether it is within its bounds."""
    own, peer = measure(ours, theirs)
    ratios = (own.seconds / peer.seconds, time_bound), (own.mib / peer.mib, memory_bound)
    cells = [
        f"{ratio:.2f}" + (f" ({'at most' if ratio <= bound else 'OVER'} {bound})" if bound else "")
        for ratio, bound in ratios
    ]
    print(f"| {title} | {own} | {peer} | {' | '.join(cells)} |")
    return all(ratio <= bound for ratio, bound in ratios if bound)


def peers(folder, _):
    model, tiny = make("resnet50", folder / "resnet50.onnx"), make("stack", folder / "t.onnx", 1, 8)
    (folder / "config.txt").write_text(CONFIG)
    print("| Job | dsgen | Polygraphy | Time | Memory |\n|---|---|---|---|---|")
    sanitize = [POLYGRAPHY, "surgeon", "sanitize", model, "-o", folder / "peer.onnx"]
    shapes = ["--override-input-shapes", "input:[batch,3,224,224]"]
    validate = [DSGEN, "validate", "--skip-files", folder / "config.txt"]
    within = [
        compare("rewrite", rewrite(model), sanitize + shapes, 0.5, 0.5),
        compare("inspect", [DSGEN, "inspect", model], [POLYGRAPHY, "inspect", "model", model], 0.2),
        compare("validate", validate, [POLYGRAPHY, "inspect", "model", tiny], 0.15),
    ]
    return "a ratio is over its bound" if not all(within) else None


def generate(folder, _):
    model, out = make("detector", folder / "detector.onnx"), folder / "bundle"
    command = [DSGEN, model, "-o", out, "--sources", 4, "--engine", "skip", "--force"]
    runs = []
    for _ in range(ROUNDS + 1):
        shutil.rmtree(out, ignore_errors=True)
        runs.append((once(command), once(command)))
    if json.loads((out / "dsgen.json").read_text())["plan"]["task"] != "detection":
        sys.exit("the model was not taken for a detector")
    first, again = (
        Cost(*map(median, zip(*own[1:], strict=True))) for own in zip(*runs, strict=True)
    )
    print("| Job | Cost |\n|---|---|")
    print(f"| generate, a detector | {first} |\n| the same again | {again} |")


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
        usual, more = measure(*commands, rounds=3)
        ratios = f"{more.seconds / usual.seconds:.1f} | {more.mib / usual.mib:.1f}"
        print(f"| {title} | {usual} | {more} | {ratios} |")


def programs(folder, _):
    """NVIDIA's own repository has about one pipeline in eleven programs."""
    print("| `validate`, 1,000 programs | Cost |\n|---|---|")
    for title, step in {"one in ten is a pipeline": 10, "all are pipelines": 1}.items():
        top = folder / f"every{step}"
        for number in range(1000):
            is_pipeline, is_c = number % step == 0, number // step % 2 == 0
            write_program(top / f"app{number // 10}", number, is_pipeline, is_c)
        (cost,) = measure([DSGEN, "validate", "--skip-files", top], rounds=3 if step > 1 else 1)
        print(f"| {title} | {cost} |")


def write_program(folder, number, is_pipeline, is_c):
    """As long as NVIDIA's samples: about 850 lines of C, or 300 of Python."""
    folder.mkdir(parents=True, exist_ok=True)
    head, helper, element, main = C_PROGRAM if is_c else PYTHON_PROGRAM
    parts = [head, *(helper.replace("@", f"{number}_{n}") for n in range(28 if is_c else 10))]
    body = "".join(
        element.replace("@", str(n)).replace("LAST", str(max(n - 1, 0))).replace("FACTORY", factory)
        .replace("KEY", key).replace("VALUE", value)
        for n, (factory, key, value) in enumerate(ELEMENTS if is_pipeline else OTHER_ELEMENTS)
    )  # fmt: skip
    parts.append(main.replace("BODY", body).replace("@", f"{number}_0"))
    (folder / f"program{number}.{'c' if is_c else 'py'}").write_text("\n".join(parts))
    if is_pipeline:
        (folder / "infer.txt").write_text(CONFIG)


def huge(folder, _):
    model = make("stack", folder / "huge.onnx", 140, 2048, True)
    size = Path(f"{model}.data").stat().st_size / 1e9
    bundle = [DSGEN, model, "-o", folder / "bundle", "--engine", "skip"]
    for title, command in {"rewrite": rewrite(model), "generate": bundle}.items():
        print(f"{title}, {size:.2f} GB of external weights: {once(command)}")


def matting(folder, _):
    model = make("matting", folder / "matting.onnx")
    bare = once([sys.executable, "-c", BARE_RUN, model])
    own = once([DSGEN, model, "-o", folder / "bundle", "--sources", 4, "--engine", "skip"])
    print("| Job | dsgen | One run in onnxruntime | Memory |\n|---|---|---|---|")
    print(f"| generate, a matting model | {own} | {bare} | {own.mib / bare.mib:.2f} (bound 3) |")
    return "a ratio is over its bound" if own.mib > 3 * bare.mib else None


def inference(folder, models):
    others = sorted(models.glob("*.onnx")) if models else []
    print("| Model | Proof | Original, ms an image | Rewritten | Ratio |\n|---|---|---|---|---|")
    for model in [make("resnet50", folder / "resnet50.onnx"), *others]:
        command = [DSGEN, "rewrite", model, "-o", folder / "out.onnx", "--force"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            print(f"| {model.stem} | refused | | | |")
            continue
        proof = re.search(r"(?m)^Proof +([^:]+)", done.stdout)[1]
        print(f"| {model.stem} | {proof} ", end="", flush=True)
        timer = Path(__file__).with_name("per_image.py")
        subprocess.run([sys.executable, timer, model, folder / "out.onnx"], check=True)


if __name__ == "__main__":
    jobs = peers, generate, inference, scaling, programs, huge, matting
    parts = {part.__name__: part for part in jobs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--models", type=Path, help="more ONNX files for `inference`")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part is called {unknown.pop()}")
    faults = []
    for name in arguments.parts:
        scratch = Path(tempfile.mkdtemp(prefix="dsgen-bench-"))
        try:
            faults.append(parts[name](scratch, arguments.models))
        finally:
            shutil.rmtree(scratch)
        print()
    sys.exit(next(filter(None, faults), None))
