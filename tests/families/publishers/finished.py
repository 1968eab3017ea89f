"""Exports that finish their own boxes. Each reading is written from the files that it names."""

import numpy as np

from tests.families.publishers.noise import (
    IMAGENET,
    SIZE,
    THRESHOLD,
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
    keep_answer,
    planes,
    rng,
    sigmoid,
)

WIDE = np.tile(SIZE, 2)
TAO_CAFFE = ("bgr", (103.939, 116.779, 123.68), 1)


def candidates(count=315):
    """Four values that are a box both as corners and as centre and size, and three logits."""
    grid = Cells((count // 3, 1), 1, 3)
    logits = flat([grid.logits(3)])
    logits[logits < 1] = -9  # some decoders report every class of a row
    return flat([join(grid.values(2, 40, 3), grid.values(2, 60, 3))]), logits


def listed(count=315):
    boxes, logits = candidates(count)
    return boxes, half(sigmoid(logits.max(1))), logits.argmax(1).astype(np.float32)


def centred(boxes):
    return [around(box[:2], box[2:]) for box in boxes]


def rows_of(classes, scores, corners):
    return np.column_stack([classes, scores, corners])


def yolov6():
    """meituan/YOLOv6 yolov6/: models/effidehead.py, utils/nms.py and core/inferer.py."""
    boxes, logits = candidates()
    odds = half(sigmoid(logits))
    outputs = {"outputs": join(boxes, np.ones((len(boxes), 1)), odds)}
    keep("yolov6", "yolov6", SIZE, UNIT, outputs, map(found, odds, centred(boxes)))


def yolo_nas():
    """Deci-AI/super-gradients yolo_nas/dfl_heads.py and training/processing/processing.py."""
    boxes, logits = candidates()
    odds = half(sigmoid(logits))
    keep("yolo-nas", "yolo-nas", SIZE, UNIT, {"a": boxes, "b": odds}, map(found, odds, boxes))


def pytorch_yolov4():
    """Tianxiaomo/pytorch-YOLOv4 tool/yolo_layer.py and demo_darknet2onnx.py."""
    boxes, logits = candidates(945)
    outputs = {"boxes": half(boxes / WIDE)[:, None], "confs": half(sigmoid(logits))}
    rows = map(found, outputs["confs"], outputs["boxes"][:, 0] * WIDE)
    keep("yolov4 from pytorch", "yolov4", SIZE, UNIT, outputs, rows, stretch=True)


def deepstream_yolo():
    """marcoslucianops/DeepStream-Yolo nvdsparsebbox_Yolo.cpp, today and at cc5d565."""
    boxes, scores, classes = listed()

    def case(name, outputs, corners, **more):
        rows = rows_of(classes, scores, corners)
        keep(name, "deepstream-yolo", SIZE, UNIT, outputs, rows, input_name="input", **more)

    case("deepstream-yolo", {"output": np.column_stack([boxes, scores, classes])}, boxes)
    three = {"boxes": boxes, "scores": scores[:, None], "classes": classes[:, None]}
    # As in a real head, most centres are larger than their sizes.
    quiet = (scores < THRESHOLD)[:, None]
    sized = np.where(quiet, boxes[:, [2, 3, 0, 1]], boxes)
    case("deepstream-yolo of 2023", {**three, "boxes": sized}, centred(sized))
    # NvDsInferParseYoloE, for its YOLO-NAS, PP-YOLOE and DAMO-YOLO
    case("deepstream-yolo of 2023 with corners", three, boxes, engine=False)


def deepstream_yolo_pose():
    """marcoslucianops/DeepStream-Yolo-Pose nvdsparsepose_Yolo.cpp."""
    boxes, scores, _ = listed()
    points = np.resize(half(rng.uniform(0, 1, (4, 17, 3)) * (*SIZE, 1)), (len(boxes), 17, 3))
    outputs = {"output": join(boxes, scores[:, None], points.reshape(-1, 51))}
    rows = map(found, scores[:, None], boxes, points)
    keep("deepstream-yolo pose", "deepstream-yolo", SIZE, UNIT, outputs, rows, input_name="input")


def rf_detr():
    """roboflow/rf-detr rfdetr/models/lwdetr.py, rfdetr/detr.py and rfdetr/main.py."""
    boxes, logits = candidates(300)
    outputs = {"dets": half(boxes / WIDE), "labels": logits}
    rows = map(found, sigmoid(logits), centred(outputs["dets"] * WIDE))
    keep("rf-detr", "rf-detr", SIZE, IMAGENET, outputs, rows, stretch=True, input_name="input")


def rtdetr():
    """lyuwenyu/RT-DETR rtdetrv2_pytorch: rtdetr_postprocessor.py and rtdetrv2_onnxruntime.py."""
    boxes, scores, classes = listed(300)
    outputs = {"labels": classes.astype(np.int64), "boxes": boxes, "scores": scores}
    keep("rtdetr", "rtdetr", SIZE, UNIT, outputs, rows_of(classes, scores, boxes), stretch=True)


def after_nms():
    """Three valid rows. The confident rows after them are stale, as TensorRT's
    plugin/efficientNMSPlugin/README.md allows."""
    boxes, scores, classes = listed(99)
    order = np.resize(np.argsort(-scores)[:3], 100)
    boxes[order[0], 2] += 50
    return boxes[order], scores[order], classes[order]


def plugins():
    """The parsers are those of DeepStream's nvdsinfer_custombboxparser.cpp, and the inputs those of
    its deepstream_app_tao_configs."""
    boxes, scores, classes = after_nms()
    count, ids, y_first = np.int32([3]), classes.astype(np.int32), [1, 0, 3, 2]
    fractions = half(boxes / WIDE)
    in_pixels, in_fractions = (rows_of(classes, scores, b)[:3] for b in (boxes, fractions * WIDE))

    def case(name, family, training, names, values, rows, **more):
        keep(name, family, SIZE, training, dict(zip(names, values, strict=True)), rows, **more)

    # meituan/YOLOv6 yolov6/models/end2end.py
    names = "num_dets", "det_boxes", "det_scores", "det_classes"
    case("efficient-nms", "efficient-nms", UNIT, names, (count, boxes, scores, ids), in_pixels)
    # NVIDIA/TensorRT samples/python/efficientdet/infer.py, which takes both units
    names, pixels = (
        ("num_detections", "detection_boxes", "detection_scores", "detection_classes"),
        ("rgb", 0, 1),
    )
    values = count, boxes[:, y_first], scores, ids
    case("efficientdet", "efficientdet", pixels, names, values, in_pixels)
    # Its sample tensorflow_object_detection_api, whose default is `fixed_shape_resizer`
    values, name = (count, fractions[:, y_first], scores, ids), "efficientdet in fractions"
    case(name, "efficientdet", pixels, names, values, in_fractions, stretch=True, engine=False)
    # EfficientDetTAO, whose class ids are floats
    values = count, boxes[:, y_first], scores, classes
    case("tao efficientdet", "efficientdet", pixels, names, values, in_pixels)
    # TfSSD. No publisher gives a preprocessing for these names, so this one is dsgen's guess.
    values = half(count), fractions[:, y_first], scores, classes
    case("tf-ssd", "tf-ssd", UNIT, names, values, in_fractions, stretch=True, engine=False)
    # BatchedNMSTLT
    names = "BatchedNMS", "BatchedNMS_1", "BatchedNMS_2", "BatchedNMS_3"
    values = count, fractions, scores, classes
    case("tao BatchedNMS", "tao-nms", TAO_CAFFE, names, values, in_fractions)
    # NMSTLT. TensorRT's gatherTopDetections.cu fills the unused rows.
    table = np.column_stack([0 * scores, classes, scores, fractions])
    table[3:] = 0, -1, 0, 0, 0, 0, 0
    values = table[None], count[None, None]
    case("tao NMS", "tao-nms", TAO_CAFFE, ("NMS", "NMS_1"), values, in_fractions)


def tao_detr():
    """NvDsInferParseCustomDDETRTAO, and config_infer_primary_peoplenet_transformer_v2.txt."""
    boxes, logits = candidates(300)
    outputs = {
        "pred_logits": join(np.full((300, 1), -9.0), logits),
        "pred_boxes": half(boxes / WIDE),
    }
    rows = map(found, sigmoid(outputs["pred_logits"]), centred(outputs["pred_boxes"] * WIDE))
    keep(
        "tao detr",
        "detr-sigmoid",
        SIZE,
        IMAGENET,
        outputs,
        rows,
        stretch=True,
        **flag("deformable-detr"),
    )


def detectnet():
    """DeepStream's nvdsinfer_context_impl_output_parsing.cpp and
    config_infer_primary_peoplenet.txt."""
    grid = Cells(SIZE, 16, 3)
    grid.cell = (2, 5)
    coverage, reach = grid.odds(), grid.values(4, 0.6, 0.1)
    rows = []
    for row, cell, _, _, class_id in each_row([join(coverage, reach)], [16]):
        centre = cell * 16 + 0.5
        rows.append([class_id, row[0], *(centre - 35 * row[1:3]), *(centre + 35 * row[3:])])
    answer = [list(map(float, row)) for row in rows if row[1] > THRESHOLD]
    outputs = {"output_cov/Sigmoid:0": planes(coverage), "output_bbox/BiasAdd:0": planes(reach)}
    keep_answer("detectnet", "detectnet", SIZE, UNIT, outputs, answer, stretch=True)


def mask_rcnn():
    """NvDsInferParseCustomMrcnnTLTV2, and config_infer_primary_peopleSegNet.txt."""
    boxes, scores, classes = (each[:3] for each in after_nms())
    rows = np.column_stack([boxes[:, [1, 0, 3, 2]], classes, scores])
    outputs = {"generate_detections": rows, "mask_fcn_logits/BiasAdd": np.ones((3, 3, 7, 7))}
    answer = rows_of(classes, scores, boxes).tolist()
    keep_answer("mask-rcnn", "mask-rcnn", SIZE, IMAGENET, outputs, answer, stretch=True)


def record():
    yolov6()
    yolo_nas()
    pytorch_yolov4()
    deepstream_yolo()
    deepstream_yolo_pose()
    rf_detr()
    rtdetr()
    plugins()
    tao_detr()
    detectnet()
    mask_rcnn()
