"""A stand-in for deepstream-app, after its source: `python standin_app.py FLAGS...`.

It uses nothing of dsgen. FFmpeg decodes the video, onnxruntime runs the primary, and the boxes are
parsed as NvDsInferParseCustomTfSSD does. `$STANDIN_APP` holds its versions and its fault.
"""

import json
import os
import shutil
import sys
import time
from configparser import ConfigParser
from pathlib import Path
from urllib.parse import unquote

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
SETTINGS = json.loads(os.environ["STANDIN_APP"])
FAULT = SETTINGS["fault"]
VERSIONS = """deepstream-app version {release}.0
DeepStreamSDK {release}.0
CUDA Driver Version: {driver_cuda}
CUDA Runtime Version: {cuda}
TensorRT Version: {tensorrt}
cuDNN Version: 9.0
libNVWarp360 Version: 2.0.1d3"""
NO_LIBRARY = (
    "deepstream-app: error while loading shared libraries: libgstrtspserver-1.0.so.0: "
    "cannot open shared object file: No such file or directory"
)
KITTI = "%s 0.0 0 0.0 %f %f %f %f 0.0 0.0 0.0 0.0 0.0 0.0 0.0 %f\n"


def fail(*lines):
    print(*lines, "Quitting", "App run failed", sep="\n")
    sys.exit(255)


def read_config(path):
    if path.suffix == ".yml":
        import yaml

        return yaml.load(path.read_text(), yaml.BaseLoader)
    config = ConfigParser(interpolation=None)
    config.read_string(path.read_text())
    return {name: dict(config[name]) for name in config.sections()}


def sources_of(groups):
    if "source" not in groups:
        return [group for name, group in groups.items() if name.startswith("source")]
    names, *rows = Path(groups["source"]["csv-file-path"]).read_text().splitlines()
    return [dict(zip(names.split(","), row.split(","), strict=True)) for row in rows]


def detect(frame, path, groups):
    import numpy as np
    import onnxruntime

    keys = groups["property"]
    if keys.get("parse-bbox-func-name") != "NvDsInferParseCustomTfSSD":
        return []
    _, height, width = map(int, keys["infer-dims"].split(";"))
    size = np.array([width, height])
    if keys.get("maintain-aspect-ratio") == "1":
        size = (min(width / frame.width, height / frame.height) * np.array(frame.size)).astype(int)
    left, top = offset = ([width, height] - size) // 2 * (keys.get("symmetric-padding") == "1")
    pixels = np.zeros((height, width, 3), np.float32)
    pixels[top : top + size[1], left : left + size[0]] = frame.resize(tuple(size), 2)
    if (keys.get("model-color-format") == "1") != (FAULT == "colours"):
        pixels = pixels[..., ::-1]
    pixels = pixels.transpose(2, 0, 1)[None] * float(keys["net-scale-factor"])
    session = onnxruntime.InferenceSession(path.parent / keys["onnx-file"])
    names = [f"detection_{name}" for name in ("classes", "boxes", "scores")]
    columns = [each[0] for each in session.run(names, {session.get_inputs()[0].name: pixels})]
    labels = (path.parent / keys["labelfile-path"]).read_text().splitlines()
    objects = []
    for number, box, score in zip(*columns, strict=True):
        corners = (box.reshape(2, 2)[:, ::-1] * [width, height] - offset) * frame.size / size
        corners = corners.clip(0, frame.size) + (150 if FAULT == "shifted" else 0)
        if score >= float(groups["class-attrs-all"]["pre-cluster-threshold"]):
            objects.append((labels[int(number)], *corners.ravel(), score))
    return objects


def run(path):
    shutil.copy(path, SETTINGS["seen"])
    groups = read_config(path)
    if any(group["type"] != "1" for name, group in groups.items() if name.startswith("sink")):
        fail("** ERROR: <main:733>: Could not open X Display")
    for name in (name for name in groups if "-gie" in name):
        config = path.parent / groups[name]["config-file"]
        engine = config.parent / read_config(config)["property"]["model-engine-file"]
        if FAULT == "rebuild" or not engine.exists():
            print("NvDsInferContext[UID 1]: Info: Trying to create engine from model files")
            time.sleep(60 if FAULT == "rebuild" else 0)
    if FAULT == "parser":
        fail(
            "ERROR: nvdsinfer_func_utils.cpp:49 Could not open custom lib: libparser.so",
            "** ERROR: <main:706>: Failed to set pipeline to PAUSED",
            "ERROR from src_elem: cannot reach rtsp://admin:hunter2@192.0.2.1/gate",
        )
    if FAULT == "crash":
        os.kill(os.getpid(), 11)
    time.sleep(60 if FAULT == "hang" else 0)
    sources = sources_of(groups)
    print("\n**PERF:  " + "".join(f"FPS {n} (Avg)\t" for n in range(len(sources))))
    print("**PERF:  " + "0.00 (0.00)\t" * len(sources), "\n\n")
    if dump := groups["application"].get("gie-kitti-output-dir"):
        write_kitti(Path(dump), path, groups, sources)
    elif FAULT != "quiet":
        last = 12.0 if FAULT == "slow" else 240.0
        for rate in [3.0, *[last] * 9]:
            print("**PERF:  " + "250.00 (249.00)\t" * (len(sources) - 1) + f"{rate:.2f} (9.00)\t")
        time.sleep(60)
    print("** INFO: <bus_callback:334>: Received EOS. Exiting ...\nQuitting\nApp run successful")


def write_kitti(dump, path, groups, sources):
    import av

    [uri] = {source["uri"] for source in sources}
    with av.open(unquote(uri.removeprefix("file://"))) as video:
        frames = list(video.decode(video=0))
    size = int(groups["streammux"]["width"]), int(groups["streammux"]["height"])
    config = path.parent / groups["primary-gie"]["config-file"]
    objects = detect(frames[-1].to_image().resize(size), config, read_config(config))
    for source in range(len(sources) - (FAULT == "starved")):
        is_blind = FAULT == "blind" or (FAULT == "second-blind" and source == 1)
        for number in range(len(frames)):
            lines = "" if is_blind else "".join(KITTI % each for each in objects)
            (dump / f"00_{source:03}_{number:06}.txt").write_text(lines)


if FAULT == "no-library":
    print(NO_LIBRARY)
    sys.exit(127)
if sys.argv[1] == "--version-all":
    print(VERSIONS.format(**SETTINGS))
else:
    assert sys.argv[1] == "-c"
    run(Path(sys.argv[2]))
