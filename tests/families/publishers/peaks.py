"""Heat maps, bins and single grids. Each decoder is written from the files that it names."""

import numpy as np

from tests.families.publishers import noise
from tests.families.publishers.noise import (
    HALVES,
    IMAGENET,
    SIZE,
    UNIT,
    Cells,
    around,
    each_row,
    flag,
    flat,
    found,
    half,
    join,
    keep,
    planes,
    sigmoid,
    softmax,
)

# pjreddie/darknet cfg/yolov2.cfg and yolov2-tiny-voc.cfg, in cells
V2_COCO = [
    *[(0.57273, 0.677385), (1.87446, 2.06253), (3.33843, 5.47434)],
    *[(7.88282, 3.52778), (9.77052, 9.16828)],
]
V2_VOC = [(1.08, 1.19), (3.42, 4.41), (6.63, 11.38), (9.42, 5.11), (16.62, 10.52)]


def yolov2(name, anchors, classes):
    """Azure-Samples/customvision-export-samples, python/onnx/object_detection/predict.py"""
    cells = Cells(SIZE, 32, 5)
    scores = cells.logits(classes) if classes > 1 else half(cells.values(1, 0.5, 0.1))
    level = join(cells.values(4), cells.logits(), scores)
    rows = [
        found(
            softmax(t[5:]) * sigmoid(t[4]),
            around((cell + sigmoid(t[:2])) * 32, np.exp(t[2:4]) * anchors[anchor] * 32),
        )
        for t, cell, _, _, anchor in each_row([level], [32])
    ]
    keep(name, "yolov2", SIZE, UNIT, {"grid": planes(level)}, rows, stretch=True, engine=False)


def centres():
    """emilianavt/OpenSeeFace tracker.py; xingyizhou/CenterNet models/decode.py without `reg`"""
    cells = Cells((64, 64), 4)
    level = join(cells.odds(), abs(cells.values(1, 0.2, 0.05)))
    rows = [
        found(t[:1], [*(4 * cell - 32 * t[1]), *(4 * cell + 32 * t[1])])
        for t, cell, *_ in each_row([level], [4])
    ]
    outputs, model = {"y": planes(level)}, flag("openseeface")
    keep("openseeface", "openseeface", (64, 64), IMAGENET, outputs, rows, stretch=True, **model)
    cells = Cells(SIZE, 4)
    heat, sizes, offsets = cells.logits(3), cells.values(2, 6), half(sigmoid(cells.values(2)))
    training = ("bgr", (104.04, 113.985, 119.85), (73.695, 69.87, 70.89))
    for name, more in (("without offsets", {}), ("with offsets first", {"a": planes(offsets)})):
        rows = [
            found(sigmoid(t[:3]), around(4 * (cell + (t[5:] if more else 0.5)), 4 * t[3:5]))
            for t, cell, *_ in each_row([join(heat, sizes, offsets)], [4])
        ]
        outputs = {**more, "b": planes(sizes), "c": planes(heat)}
        keep(f"centernet {name}", "centernet", SIZE, training, outputs, rows, engine=False)


def corners():
    """PaddleDetection ppdet/modeling/heads/ppyoloe_head.py; LibreYOLO backends/base.py"""
    grids = [Cells(SIZE, stride) for stride in (8, 16, 32)]
    scores = flat([cells.odds(3) for cells in grids])
    sides = flat([cells.values(4, 20, 3) for cells in grids]) * (-1, -1, 1, 1)
    places = [
        (cell + 0.5) * s for _, cell, s, *_ in each_row(list(map(Cells.odds, grids)), (8, 16, 32))
    ]
    boxes = half(np.tile(places, 2) + sides)
    rows = list(map(found, scores, boxes))
    outputs = {"divide_0.tmp_0": boxes, "concat_14.tmp_0": scores.T}
    keep("pp-yoloe", "pp-yoloe", SIZE, UNIT, outputs, rows, stretch=True)
    training = ("bgr", (103.53, 116.28, 123.675), (57.375, 57.12, 58.395))
    keep("rtmdet", "rtmdet", SIZE, training, {"y": join(boxes, scores)}, rows, **flag("rtmdet"))


def one_object(name, family, training, outputs, points, **facts):
    """The box and its score are dsgen's: around the points, and their mean confidence."""
    points = np.array(points)
    box = [*(points[:, :2].min(axis=0) - 1), *(points[:, :2].max(axis=0) + 1)]
    row = found([points[:, 2].mean()], box, points)
    keep(name, family, SIZE, training, outputs, [row], engine=False, **facts)


def hills(count, *shape):
    places = np.indices(shape).reshape(len(shape), -1).T
    tops = noise.rng.uniform(1.6, np.array(shape) - 2.6, (count, 1, len(shape)))
    heights = noise.rng.uniform(0.5, 1, (count, 1))
    values = heights * np.exp(-((places - tops) ** 2).sum(axis=2) / 2)
    return half(np.where(values > 0.01, values, 0)).reshape(count, *shape)


def best_cell(plane):
    return np.unravel_index(plane.argmax(), plane.shape)


def heat_maps(count):
    """microsoft/human-pose-estimation.pytorch lib/core/inference.py"""
    heat, points = hills(count, 24, 40), []
    for plane in heat:
        y, x = best_cell(plane)
        towards = np.sign([plane[y, x + 1] - plane[y, x - 1], plane[y + 1, x] - plane[y - 1, x]])
        points.append([*(4 * (np.array([x, y]) + towards / 4)), plane[y, x]])
    one_object(f"{count} heat maps", "heat-maps", IMAGENET, {"y": heat}, points, stretch=True)


def simcc():
    """open-mmlab/mmdeploy csrc/mmdeploy/codebase/mmpose/simcc_label.cpp"""
    across, down = hills(17, 320), hills(17, 192)
    points = [
        [x.argmax() / 2, y.argmax() / 2, min(x.max(), y.max())]
        for x, y in zip(across, down, strict=True)
    ]
    one_object("simcc", "simcc", IMAGENET, {"simcc_y": down, "simcc_x": across}, points)


def posenet():
    """tensorflow/tfjs-models posenet/src/single_pose/util.ts; MoveNet's model card"""
    logits = half(8 * hills(17, 6, 10) - 3).transpose(1, 2, 0)
    offsets, points = half(noise.rng.uniform(-8, 8, (6, 10, 34)).round()), []
    for n in range(17):
        y, x = best_cell(logits[..., n])
        place = 16 * x + offsets[y, x, 17 + n], 16 * y + offsets[y, x, n]
        points.append([*place, sigmoid(logits[y, x, n])])
    unused = np.zeros((6, 10, 32), np.float32)
    outputs = {"a": offsets, "b": unused, "c": logits, "d": unused}
    one_object("posenet", "posenet", HALVES, outputs, points, stretch=True)
    rows = half(noise.rng.uniform(0.2, 0.9, (1, 17, 3)))
    points = [[x * SIZE[0], y * SIZE[1], score] for y, x, score in rows[0]]
    one_object("movenet", "movenet", ("rgb", 0, 1), {"output_0": rows}, points)


def record():
    noise.rng = np.random.default_rng(1)
    yolov2("yolov2", V2_COCO, 4)
    yolov2("yolov2 with one class", V2_COCO, 1)
    yolov2("yolov2 tiny on VOC", V2_VOC, 20)
    centres()
    corners()
    heat_maps(17)
    heat_maps(5)
    simcc()
    posenet()
