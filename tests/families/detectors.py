"""One object, written as each family writes it. The arithmetic is each decoder's inverse."""

from dataclasses import replace

import numpy as np

from tests.families.planted import HEIGHT, WIDTH, Planted, f32, side_files_of, ultralytics

CORNERS = f32([82, 30, 122, 54])
CENTRED = f32([102, 42, 40, 24])
SCALE = f32([WIDTH, HEIGHT, WIDTH, HEIGHT])
SCORE, CLASS, CLASSES = 0.72, 2, 4
OBJECTNESS, CLASS_SCORE = 0.9, 0.8

# The object's centre lies in column 6 and line 2 of the grid with stride 16.
SHAPES = {stride: (HEIGHT // stride, WIDTH // stride) for stride in (8, 16, 32)}
CELLS = {stride: lines * columns for stride, (lines, columns) in SHAPES.items()}
ALL_CELLS = sum(CELLS.values())
CELL = 2 * 10 + 6
ROW = CELLS[8] + CELL
OFFSET = f32([0.375, 0.625])


def logit(p):
    return np.log(p / (1 - np.asarray(p)))


def one_hot(score, count=CLASSES, rest=0.0):
    return [score if number == CLASS else rest for number in range(count)]


def table(rows, row, *fields, rest=0.0):
    fields = np.hstack(fields)
    result = np.full((rows, len(fields)), rest, np.float32)
    result[row] = fields
    return result


def listed(*fields):
    return table(300, 7, *fields)


def with_objectness(rows, box, name, **more):
    return Planted({name: table(rows, ROW, box, OBJECTNESS, one_hot(CLASS_SCORE))}, **more)


def anchor_heads(names, box, scores, rest, anchors_first, strides=(8, 16, 32)):
    """The object belongs to the second anchor of its cell."""
    outputs = {}
    for name, stride in zip(names, strides, strict=True):
        head = np.full((*SHAPES[stride], 3, 4 + len(scores)), rest, np.float32)
        if stride == 16:
            head[2, 6, 1] = np.hstack([box, scores])
        outputs[name] = head.transpose(2, 0, 1, 3) if anchors_first else head
    return outputs


ACTIVATED = f32([OBJECTNESS, *one_hot(CLASS_SCORE, rest=0.01)])
V4_NAMES = ("Identity:0", "Identity_1:0", "Identity_2:0")


def v4_box(anchor, gain):
    return np.hstack([logit((OFFSET + (gain - 1) / 2) / gain), np.log(CENTRED[2:] / anchor)])


def v5_heads(first_name, anchor):
    box = np.hstack([logit((OFFSET + 0.5) / 2), logit(np.sqrt(CENTRED[2:] / anchor) / 2)])
    return anchor_heads((first_name, "b", "c"), box, logit(ACTIVATED), -9, anchors_first=True)


def darknet_heads():
    heads = anchor_heads("abc", v4_box((62, 45), 1), logit(ACTIVATED), -9, anchors_first=True)
    return {n: h.transpose(0, 3, 1, 2).reshape(-1, *h.shape[1:3]) for n, h in heads.items()}


def by_stride(name, fields, anchors=1):
    row = CELL * anchors + anchors - 1
    return {
        f"{name}_{stride}": table(cells * anchors, row % cells, fields) * (stride == 16)
        for stride, cells in CELLS.items()
    }


def distances(shift):
    point = (f32([6, 2]) + shift) * 16
    return np.hstack([point - CORNERS[:2], CORNERS[2:] - point]) / 16


def bins(shift):
    odds = np.maximum(1 - abs(np.arange(8) - distances(shift)[:, None]), 1e-9)
    return np.log(odds).ravel()


def detr_outputs(boxes, scores, logits, rest):
    return {scores: table(100, 7, logits, rest=rest), boxes: table(100, 7, CENTRED / SCALE)}


def softmax_detr():
    outputs = detr_outputs("pred_boxes", "logits", np.log([*one_hot(SCORE, rest=0.02), 0.22]), 0)
    outputs["logits"][np.arange(100) != 7, -1] = 9
    return outputs


def nms_outputs(names, box, id_type=np.int32):
    """Rows past the count hold stale values."""
    ids = np.full(100, CLASS, id_type)
    arrays = (np.int32([1]), np.tile(box, (100, 1)), np.full(100, SCORE, np.float32), ids)
    return dict(zip(names, arrays, strict=True))


def column(value, rows=ALL_CELLS):
    return table(rows, 7, value)


YOLOX_BOX = np.hstack([OFFSET, np.log(CENTRED[2:] / 16)])
SIGMOID_LOGITS = logit(one_hot(SCORE, rest=0.01))
V8_OUTPUT = table(ALL_CELLS, ROW, CENTRED, one_hot(SCORE)).T
YOLOX_DECODED = with_objectness(ALL_CELLS, CENTRED, "output")
YOLOV4_DECODED = Planted(anchor_heads(V4_NAMES, CENTRED, ACTIVATED, 0, anchors_first=False))
RTDETR_NEW = Planted({"output0": listed(CENTRED / SCALE, SCORE, CLASS)})
YOLOV10 = Planted({"output0": listed(CORNERS, SCORE, CLASS)})
NMS_NAMES = ("num_dets", "det_boxes", "det_scores", "det_classes")
TF_NAMES = ("num_detections", "detection_boxes", "detection_scores", "detection_classes")
TF_OUTPUTS = nms_outputs(TF_NAMES, (CORNERS / SCALE)[[1, 0, 3, 2]], np.float32)
TF_OUTPUTS["num_detections"] = f32([1])

# Name: the family, the model, and its class count where the model shows one.
DETECTORS = {
    "yolov8": ("yolov8", Planted({"output0": V8_OUTPUT}), CLASSES),
    "yolov8 with metadata": (
        "yolov8",
        Planted({"output0": V8_OUTPUT}, metadata=ultralytics("detect", CLASSES)),
        CLASSES,
    ),
    "yolov8 transposed": ("yolov8", Planted({"output0": V8_OUTPUT.T}), CLASSES),
    "yolov8 in half": ("yolov8", Planted({"output0": V8_OUTPUT.astype(np.float16)}), CLASSES),
    "yolov10": (
        "yolov10",
        replace(YOLOV10, metadata=ultralytics("detect", CLASSES, end2end=True)),
        CLASSES,
    ),
    "yolov5": ("yolov5", with_objectness(3 * ALL_CELLS, CENTRED, "output0"), CLASSES),
    "yolov5 raw": ("yolov5", Planted(v5_heads("output0", (62, 45))), CLASSES),
    "yolov7 grid": ("yolov7", with_objectness(3 * ALL_CELLS, CENTRED, "output"), CLASSES),
    "yolov7 raw": ("yolov7", Planted(v5_heads("output", (76, 55))), CLASSES),
    "yolov7 own anchors": (
        "yolov7",
        Planted(v5_heads("output", (29, 30)), options={"anchors": tuple(range(21, 39))}),
        CLASSES,
    ),
    "yolov6": ("yolov6", with_objectness(ALL_CELLS, CENTRED, "outputs"), CLASSES),
    "yolox": ("yolox", with_objectness(ALL_CELLS, YOLOX_BOX, "output"), CLASSES),
    "yolox decoded": (
        "yolox-decoded",
        replace(YOLOX_DECODED, options={"family": "yolox-decoded"}),
        CLASSES,
    ),
    "yolov4": (
        "yolov4",
        Planted(anchor_heads(V4_NAMES, v4_box((76, 55), 1.1), ACTIVATED, 0, False), "input_1:0"),
        CLASSES,
    ),
    "yolov4 tiny": (
        "yolov4",
        Planted(anchor_heads("ab", v4_box((37, 58), 1.05), ACTIVATED, 0, False, (32, 16))),
        CLASSES,
    ),
    "yolov4 decoded": (
        "yolov4-decoded",
        replace(YOLOV4_DECODED, options={"family": "yolov4-decoded"}),
        CLASSES,
    ),
    "yolov4 from pytorch": (
        "yolov4",
        Planted({"boxes": column(CORNERS / SCALE)[:, None], "confs": column(one_hot(SCORE))}),
        CLASSES,
    ),
    "yolov3": ("yolov3", Planted(darknet_heads(), options={"family": "yolov3"}), CLASSES),
    "yolo-nas": (
        "yolo-nas",
        Planted({"911": column(CORNERS), "912": column(one_hot(SCORE))}),
        CLASSES,
    ),
    "deepstream-yolo": (
        "deepstream-yolo",
        Planted({"output": column([*CORNERS, SCORE, CLASS])}, "input"),
        None,
    ),
    "deepstream-yolo of 2023": (
        "deepstream-yolo",
        Planted({"boxes": column(CENTRED), "scores": column(SCORE), "classes": column(CLASS)}),
        None,
    ),
    "rtdetr": (
        "rtdetr",
        replace(RTDETR_NEW, metadata=ultralytics("detect", CLASSES, head="RTDETRDecoder")),
        CLASSES,
    ),
    "rtdetr with all scores": (
        "rtdetr",
        Planted({"output0": listed(CENTRED / SCALE, one_hot(SCORE))}),
        CLASSES,
    ),
    "rtdetr original": (
        "rtdetr",
        Planted(
            {
                "labels": listed(CLASS)[:, 0].astype(np.int64),
                "boxes": listed(CORNERS),
                "scores": listed(SCORE)[:, 0],
            }
        ),
        None,
    ),
    "rf-detr": ("rf-detr", Planted(detr_outputs("dets", "labels", SIGMOID_LOGITS, -9)), CLASSES),
    "detr": (
        "detr",
        Planted(softmax_detr(), side_files=side_files_of({"model_type": "detr"})),
        CLASSES,
    ),
    "conditional detr": (
        "detr-sigmoid",
        Planted(
            detr_outputs("pred_boxes", "logits", SIGMOID_LOGITS, -9),
            side_files=side_files_of({"model_type": "conditional_detr"}),
        ),
        CLASSES,
    ),
    "ssd": (
        "ssd",
        Planted(
            {
                "scores": np.where(
                    np.arange(500)[:, None] == 7, f32([0.28, 0, 0.72]), f32([1, 0, 0])
                ),
                "boxes": column(CORNERS / SCALE, 500),
            }
        ),
        3,
    ),
    "yunet": (
        "yunet",
        Planted(
            by_stride("cls", 0.64)
            | by_stride("obj", 0.81)
            | by_stride("bbox", YOLOX_BOX)
            | by_stride("kps", [0] * 10)
        ),
        1,
    ),
    "scrfd": ("scrfd", Planted(by_stride("s", SCORE, 2) | by_stride("b", distances(0), 2)), 1),
    "nanodet-plus": (
        "nanodet",
        Planted({"output": table(ALL_CELLS + 6, ROW, one_hot(SCORE), bins(0))}, "data"),
        CLASSES,
    ),
    "nanodet": (
        "nanodet",
        Planted(by_stride("cls_pred", one_hot(SCORE)) | by_stride("dis_pred", bins(0.5))),
        CLASSES,
    ),
    "efficient-nms": ("efficient-nms", Planted(nms_outputs(NMS_NAMES, CORNERS)), None),
    "efficientdet": ("efficientdet", Planted(nms_outputs(TF_NAMES, CORNERS[[1, 0, 3, 2]])), None),
    "tf-ssd": (
        "tf-ssd",
        Planted(TF_OUTPUTS | {"detection_classes": TF_OUTPUTS["detection_classes"][:, None]}),
        None,
    ),
    "tao-nms": (
        "tao-nms",
        Planted(
            {"NMS_1": np.int32([[[1]]]), "NMS": listed(0, CLASS, SCORE, CORNERS / SCALE)[None]}
        ),
        None,
    ),
}
