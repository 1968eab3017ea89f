"""Runs in the Python that has torch: makes weights, and prints a framework's own results."""

import json
import math
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SIDE = 96


def scene(seed, size=(SIDE, SIDE)):
    """A red or a blue bar, turned. Returns the picture, its class and its corners."""
    rng = np.random.default_rng(seed)
    kind, angle, half = seed % 2, rng.uniform(-0.6, 0.6), rng.uniform((0.2, 0.1), (0.28, 0.15))
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    corners = (half * [(-1, -1), (1, -1), (1, 1), (-1, 1)]) @ turn * min(size)
    corners += rng.uniform(0.38, 0.62, 2) * size
    picture = Image.new("RGB", size, tuple(rng.integers(90, 170, 3)))
    ImageDraw.Draw(picture).polygon(corners.ravel().tolist(), ("red", "blue")[kind])
    return picture, kind, corners / size


def train(task):
    """Leaves TASK.pt, as Ultralytics' own trainer saves it."""
    from ultralytics import YOLO

    for seed in range(136):
        picture, kind, corners = scene(seed)
        split, low, high = "val" if seed < 8 else "train", corners.min(0), corners.max(0)
        box = [*(low + high) / 2, *(high - low)]
        row = {"detect": box, "pose": [*box, *corners.ravel()]}.get(task, corners.ravel())
        name = f"{split}/{('bar', 'rod')[kind]}" if task == "classify" else f"{split}/images"
        for folder in (name, *[f"{split}/labels"] * (task != "classify")):
            Path("set", folder).mkdir(parents=True, exist_ok=True)
        picture.save(f"set/{name}/{seed}.png")
        if task != "classify":
            Path(f"set/{split}/labels/{seed}.txt").write_text(" ".join(map(str, [kind, *row])))
    data = {"train": "train/images", "val": "val/images", "names": ["bar", "rod"]}
    Path("set/data.yaml").write_text(
        json.dumps(data | {"kpt_shape": [4, 2]} if task == "pose" else data)
    )
    suffix = {"detect": "", "segment": "-seg", "classify": "-cls"}.get(task, f"-{task}")
    model = YOLO(f"yolov8n{suffix}.yaml")
    quick = {"epochs": 25, "imgsz": SIDE, "batch": 8, "nbs": 8, "warmup_epochs": 0, "workers": 0}
    plain = {"mosaic": 0, "fliplr": 0, "scale": 0.2, "plots": False, "val": False, "amp": False}
    path = Path("set" if task == "classify" else "set/data.yaml").absolute()
    model.train(data=path, project=Path("runs").absolute(), **quick, **plain)
    Path(model.trainer.last).rename(f"{task}.pt")


def ultralytics(weights, picture):
    from ultralytics import YOLO

    (result,) = YOLO(weights).predict(picture, rect=False, verbose=False)
    if result.probs is not None:
        return [{"label": result.names[result.probs.top1], "score": float(result.probs.top1conf)}]
    found = result.boxes if result.obb is None else result.obb
    return [
        {"label": result.names[int(found.cls[n])], "score": float(found.conf[n])}
        | (
            {"box": found.xyxy[n].tolist()}
            if result.obb is None
            else {"turned": found.xywhr[n].tolist()}
        )
        | ({"points": result.keypoints.xy[n].tolist()} if result.keypoints is not None else {})
        for n in range(len(found))
    ]


def hub(folder, picture):
    import transformers

    config = json.loads(Path(folder, "config.json").read_text())
    if "Detection" not in str(config.get("architectures")):
        best = transformers.pipeline("image-classification", folder)(picture)[0]
        return [{"label": best["label"], "score": best["score"]}]
    found = transformers.pipeline("object-detection", folder)(picture, threshold=0.5)
    return [{**each, "box": list(each["box"].values())} for each in found]


if __name__ == "__main__":
    print("\n" + json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
