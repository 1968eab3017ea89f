"""The families. Each reader yields every reading that the model's shapes allow."""

from dsgen.families.known import (
    anchor_based,
    anchor_free,
    classifier,
    deepstream_yolo,
    detr,
    efficient_nms,
    heads,
    segmentation,
    ssd,
    tao,
    text,
    ultralytics,
)

READERS = {
    ultralytics.read_yolov8: ("yolov8",),
    ultralytics.read_yolov10: ("yolov10",),
    anchor_based.read_yolov5: ("yolov5", "yolov7"),
    anchor_based.read_yolov4: ("yolov3", "yolov4", "yolov4-decoded"),
    anchor_free.read_yolox: ("yolox", "yolox-decoded"),
    anchor_free.read_yolov6: ("yolov6",),
    anchor_free.read_yolo_nas: ("yolo-nas",),
    deepstream_yolo.read: ("deepstream-yolo",),
    detr.read_rtdetr: ("rtdetr",),
    detr.read_rf_detr: ("rf-detr",),
    detr.read_detr: ("detr", "detr-sigmoid"),
    ssd.read_ssd: ("ssd",),
    heads.read: heads.FAMILIES,
    efficient_nms.read: ("efficient-nms", "efficientdet"),
    ssd.read_tf_ssd: ("tf-ssd",),
    tao.read: ("detectnet", "tao-nms", "mask-rcnn"),
    segmentation.read: ("segmentation",),
    text.read: ("ctc", "ppocr", "lprnet", "slots"),
    classifier.read: ("classifier", "multi-label", "embedder"),
}
FAMILIES = (*dict.fromkeys(name for names in READERS.values() for name in names), "raw")
ALIASES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("yolov5u", "yolov9", "yolo11", "yolo12"), ("yolov8",)),
    **dict.fromkeys(("yolo26", "ultralytics"), ("yolov8", "yolov10")),
    **dict.fromkeys(("d-fine", "deim", "rtdetrv2"), ("rtdetr",)),
    **dict.fromkeys(("conditional-detr", "deformable-detr"), ("detr-sigmoid",)),
    "yolos": ("detr",),
    "ultraface": ("ssd",),
    "nanodet-plus": ("nanodet",),
    "detectnet_v2": ("detectnet",),
    "pp-picodet": ("picodet",),
    "yolov5-plate": ("yolov5-face",),
    **dict.fromkeys(("yolov7-plate", "yolov7-pose"), ("yolov7-face",)),
    "crnn": ("ctc",),
}
