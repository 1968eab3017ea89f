"""Models whose right input is known, and pictures whose labels are."""

import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tests.support import save_model

SHADES = {
    "brick": (160, 100, 90),
    "denim": (90, 100, 160),
    "moss": (70, 150, 60),
    "rust": (210, 70, 50),
    "sky": (50, 70, 210),
    "soot": (45, 45, 45),
}
TRAININGS = {
    "pixels": (0, 1),
    "caffe": ((123, 117, 104), 1),
    "unit": (0, 255),
    "signed": (127.5, 127.5),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}
"""Mean and deviation in pixels, for red, green and blue."""
PAINTS = {"red": (230, 20, 20), "green": (20, 230, 20), "blue": (20, 20, 230)}


def shade_classifier(path, training="unit", color="rgb", before="", source="image", **more):
    """It gives the shade that is nearest to the picture's mean, once that is prepared rightly."""
    mean, std = TRAININGS[training]
    centres = ((np.array([*SHADES.values()]) - mean) / std)[:, :: 1 if color == "rgb" else -1]
    gain = (np.mean(std) / 50) ** 2
    text = f"""shades (float[1,3,32,32] image) => (float[1,6] probabilities) {{
        {before}
        near = Conv({source}, weights, bias)
        pooled = GlobalAveragePool(near)
        flat = Flatten(pooled)
        probabilities = Softmax(flat)
    }}"""
    weights = {"weights": 2 * gain * centres[..., None, None], "bias": -gain * (centres**2).sum(1)}
    Path(path).with_suffix(".names").write_text("\n".join(SHADES))
    return save_model(path, text, **weights | more)


def shade_folders(folder, each=5, seed=0):
    rng = np.random.default_rng(seed)
    for name, shade in SHADES.items():
        (Path(folder) / name).mkdir(parents=True)
        for number in range(each):
            pixels = shade + rng.normal(0, 6, 3) + rng.normal(0, 12, (48, 64, 3))
            picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
            picture.save(f"{folder}/{name}/{number}.png")
    return Path(folder)


def blob_pictures(folder, count=8, seed=0):
    """For the sample detector. Returns each file's name with its (class, x1, y1, x2, y2)."""
    rng, truth = np.random.default_rng(seed), {}
    Path(folder).mkdir(parents=True)
    for number in range(count):
        picture, boxes = Image.new("RGB", (320, 192), (40, 40, 40)), []
        for place, class_id in enumerate(rng.permutation(3)[:2].tolist()):
            x, y, width, height = (2 * rng.integers((5, 5, 30, 30), (25, 30, 50, 60))).tolist()
            box = x + 160 * place, y, x + 160 * place + width, y + height
            paint = [*PAINTS.values()][class_id]
            ImageDraw.Draw(picture).rectangle((*box[:2], box[2] - 1, box[3] - 1), paint)
            boxes.append((class_id, *box))
        picture.save(f"{folder}/{number}.png")
        truth[f"{number}.png"] = boxes
    return truth


def write_yolo(folder, truth):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, boxes in truth.items():
        rows = (
            f"{n} {(a + c) / 640} {(b + d) / 384} {(c - a) / 320} {(d - b) / 192}\n"
            for n, a, b, c, d in boxes
        )
        Path(folder, name).with_suffix(".txt").write_text("".join(rows))


def write_coco(path, truth, ids=(7, 3, 5), size=(320, 192)):
    document = {
        "categories": [{"id": n, "name": c.title()} for n, c in zip(ids, PAINTS, strict=True)],
        "images": [{"id": k, "file_name": k, "width": size[0], "height": size[1]} for k in truth],
        "annotations": [
            {"image_id": name, "category_id": ids[n], "bbox": [a, b, c - a, d - b]}
            for name, boxes in truth.items()
            for n, a, b, c, d in boxes
        ],
    }
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(document))
