"""`--tiles 4x3` beside SAHI and no tiles: `python benchmarks/tiles.py MODEL PICTURES LABELS`.

Each 24 pictures with YOLO labels make one frame of 3840x2160. SAHI (`pip install sahi`) runs with
its defaults, on slices of the size of dsgen's tiles, and gets each slice's boxes from the same
model's plain bundle. pycocotools gives the mAP.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction

import dsgen

CELL, COLUMNS, ROWS, SLICE = (640, 540), 6, 4, 1130


def frames(pictures, labels):
    paths = sorted(Path(pictures).glob("*.jpg"))
    for first in range(0, len(paths) - COLUMNS * ROWS + 1, COLUMNS * ROWS):
        frame, truth = Image.new("RGB", (3840, 2160)), []
        for number, path in enumerate(paths[first : first + COLUMNS * ROWS]):
            picture, label = Image.open(path), Path(labels, path.stem + ".txt")
            picture.thumbnail(CELL)
            corner = np.multiply(divmod(number, COLUMNS)[::-1], CELL)
            frame.paste(picture, tuple(corner))
            for line in label.read_text().splitlines() if label.exists() else ():
                kind, *box = map(float, line.split())
                centre, size = np.reshape(box, (2, 2)) * picture.size
                truth.append((int(kind), [*(corner + centre - size / 2), *size]))
        yield frame, truth


def previewed(config, picture):
    path = config.parent.parent / "picture.bmp"
    picture.save(path)
    return [(o.class_id, o.confidence, o.box) for o in dsgen.preview(config, path).objects]


class Bundle(DetectionModel):
    def load_model(self):
        pass

    def perform_inference(self, image):
        self._original_predictions = previewed(self.model_path, Image.fromarray(image))

    def _create_object_prediction_list_from_original_predictions(
        self, shift_amount_list, full_shape_list
    ):
        shift, shape = (np.ravel(each).tolist() for each in (shift_amount_list, full_shape_list))
        self._object_prediction_list_per_image = [
            [
                ObjectPrediction(list(box), kind, str(kind), None, score, shift, shape)
                for kind, score, box in self._original_predictions
            ]
        ]


def sliced(config, picture):
    model = Bundle(config, confidence_threshold=THRESHOLD)
    found = get_sliced_prediction(picture, model, SLICE, SLICE, verbose=0).object_prediction_list
    return [(o.category.id, o.score.value, o.bbox.to_xyxy()) for o in found]


def scored(truths, results):
    def dataset(rows):
        made = COCO()
        made.dataset = {
            "images": [{"id": number} for number in range(len(truths))],
            "categories": [{"id": kind} for kind in range(80)],
            "annotations": [
                {"id": n + 1, "iscrowd": 0, "area": row["bbox"][2] * row["bbox"][3], **row}
                for n, row in enumerate(rows)
            ],
        }
        made.createIndex()
        return made

    wanted = [
        {"image_id": n, "category_id": k, "bbox": b} for n, t in enumerate(truths) for k, b in t
    ]
    found = [
        {"image_id": n, "category_id": k, "score": s, "bbox": [x, y, x2 - x, y2 - y]}
        for n, result in enumerate(results)
        for k, s, (x, y, x2, y2) in result
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        judge = COCOeval(dataset(wanted), dataset(found), "bbox")
        judge.evaluate(), judge.accumulate(), judge.summarize()
    hits = sum(
        (e["dtMatches"][0] > 0).sum() for e in judge.evalImgs if e and e["aRng"] == [0, 1e10]
    )
    counts = f"{hits} of {len(wanted)} found, {len(found) - hits} other boxes"
    return f"mAP {judge.stats[0]:.3f}, mAP50 {judge.stats[1]:.3f}; {counts}"


THRESHOLD = 0.25
if __name__ == "__main__":
    pictures, truths = zip(*frames(*sys.argv[2:4]), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, tiles, find in (
            ("no tiles", None, previewed),
            ("SAHI", None, sliced),
            ("dsgen", "4x3", previewed),
        ):
            if name in (sys.argv[4:] or [name]):
                options = dsgen.ModelOptions(tiles=tiles, threshold=THRESHOLD)
                made = dsgen.generate(
                    sys.argv[1], Path(folder, name), options=options, engine="skip"
                )
                results = [find(made.bundles[0].config, picture) for picture in pictures]
                print(f"{name}: {scored(truths, results)}")
