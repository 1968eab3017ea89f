"""The built-in detector parser, the stock library's, and DeepStream-Yolo's.

Each gives boxes in the network's pixels. The per-class thresholds, which nvinfer applies again
after any parser, are left to that step.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from dsgen.deepstream.parsers import BOXES, CLASSES, KEYPOINTS, MRCNN_MASKS, SCORES, TF_SSD, Misfit
from dsgen.emulation.boxes import Detections, suppressed
from dsgen.emulation.parsers.buffers import ParserInput, class_ids, dims, from_centres, numbers
from dsgen.graph.builder import Array

_XY_FROM_YX = [1, 0, 3, 2]
_DETECTNET_UNIT = 35


def built_in(given: ParserInput) -> Detections:
    """DetectNet_v2, the one layout that nvinfer reads by itself."""
    coverage, offsets = (
        [tensor for name, tensor in given.outputs.items() if word in name][-1]
        for word in ("cov", "bbox")
    )
    count, rows, columns = dims(coverage, 3)
    stride = -(-np.array(given.size) // dims(offsets, 3)[:0:-1])
    centres = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1) * stride + 0.5
    sides = numbers(offsets, count, 4, rows, columns).transpose(0, 2, 3, 1) * _DETECTNET_UNIT
    corners = np.concatenate([centres - sides[..., :2], centres + sides[..., 2:]], axis=-1)
    classes = np.repeat(np.arange(count), rows * columns)
    boxes = Detections(
        given.clipped(corners.reshape(-1, 4)), numbers(coverage, len(classes)), classes
    )
    return boxes[(boxes.sizes >= 0).all(axis=1)]


def _resnet(given: ParserInput) -> Detections:
    boxes = built_in(given)
    return replace(boxes, corners=boxes.corners + np.array([0, 0, 1, 1]))


def tf_boxes(given: ParserInput, fractions: Array, count: int) -> Array:
    return given.in_pixels(numbers(fractions, count, 4)[:, _XY_FROM_YX])


def detections(given: ParserInput) -> Detections:
    """The tensors of the TfSSD parser, not yet clipped."""
    corners, scores, classes = (given.outputs[name] for name in (BOXES, SCORES, CLASSES))
    count = len(classes)
    declared = given.outputs.get("num_detections")
    if declared is not None and declared.dtype == np.float32 and 0 <= declared.flat[0] < count:
        count = int(declared.flat[0])
    pixels = tf_boxes(given, corners, count)
    return Detections(pixels, numbers(scores, count), class_ids(numbers(classes, count)))


def _tf_ssd(given: ParserInput) -> Detections:
    boxes = detections(given)
    boxes = replace(boxes, corners=given.clipped(boxes.corners))
    # The parser leaves these out. A program finds them in the attached tensor, row for row.
    points = given.outputs.get(KEYPOINTS) if given.config["output-tensor-meta"] else None
    if points is not None and points.shape[::2] == (len(boxes), 3):
        boxes = replace(boxes, keypoints=points)
    return boxes[(boxes.sizes > 0).all(axis=1)]


def _count(tensor: Array) -> int:
    return max(0, int(numbers(tensor, 1, dtype=np.int32)[0]))


def _above_first_threshold(given: ParserInput, boxes: Detections) -> Detections:
    """Several stock parsers hold every class to the threshold of class 0."""
    return boxes[boxes.scores >= given.threshold(0)]


def _with_sizes_clipped(given: ParserInput, boxes: Detections) -> Detections:
    """These two parsers abort on an unknown class, and clip the size, not the far corner."""
    if ((boxes.classes < 0) | (boxes.classes >= given.class_count)).any():
        raise Misfit("aborts on a class id that `num-detected-classes` does not allow")
    clipped = given.clipped(np.hstack([boxes.corners[:, :2], boxes.sizes]))
    return replace(boxes, corners=np.hstack([clipped[:, :2], clipped[:, :2] + clipped[:, 2:]]))


def _nms_tlt(given: ParserInput) -> Detections:
    detections, count = given.outputs.values()
    rows = numbers(detections, _count(count), 7)
    boxes = Detections(given.in_pixels(rows[:, 3:]), rows[:, 2], class_ids(rows[:, 1]))
    return _with_sizes_clipped(given, _above_first_threshold(given, boxes))


def _counted(given: ParserInput, order: list[int]) -> Detections:
    """The four outputs of TensorRT's NMS plugins: count, boxes, scores, classes."""
    counts, corners, scores, classes = given.outputs.values()
    count = _count(counts)
    boxes = Detections(
        numbers(corners, count, 4)[:, order],
        numbers(scores, count),
        class_ids(numbers(classes, count)),
    )
    return _above_first_threshold(given, boxes[(boxes.sizes >= 0).all(axis=1)])


def _batched_nms(given: ParserInput, *, fractions: bool) -> Detections:
    boxes = _counted(given, [0, 1, 2, 3])
    boxes = boxes[boxes.classes < given.class_count][:201]
    corners = given.in_pixels(boxes.corners) if fractions else boxes.corners
    return replace(boxes, corners=given.clipped(corners))


def _efficientdet(given: ParserInput) -> Detections:
    counts, corners, *_ = given.outputs.values()
    if _count(counts) and corners.max() < 2:
        raise Misfit("aborts on boxes that are not in pixels")
    return _with_sizes_clipped(given, _counted(given, _XY_FROM_YX))


def _queries(given: ParserInput) -> tuple[Array, Array]:
    logits = given.outputs["pred_logits"]
    centres = numbers(given.outputs["pred_boxes"], dims(logits, 2)[0], 4)
    return given.clipped(given.in_pixels(from_centres(centres))), 1 / (1 + np.exp(-logits))


def _deformable_detr(given: ParserInput) -> Detections:
    """It steps through the scores by 4 whatever the class count, and loses its weakest box."""
    corners, scores = _queries(given)
    queries, count = scores.shape
    read = numbers(scores, 4 * (queries - 1) + count)
    rows = read[4 * np.arange(queries)[:, None] + np.arange(count)]
    boxes = Detections(corners, rows.max(axis=1), rows.argmax(axis=1))
    return boxes[given.passes(boxes) & (boxes.classes != 0)].best_first()[:-1][:199]


def _rt_detr(given: ParserInput) -> Detections:
    corners, scores = _queries(given)
    best = np.argsort(-scores, axis=None, kind="stable")[:100]
    queries, classes = np.unravel_index(best, scores.shape)
    return Detections(corners[queries], scores[queries, classes], classes)


def _yolo_oriented(given: ParserInput) -> Detections:
    """It takes the network for a square, and runs an NMS of its own that ignores the angles."""
    [tensor] = given.outputs.values()
    rows, side = numbers(tensor, *tensor.shape).T, given.size[0]
    corners = from_centres(np.hstack([rows[:, :2].clip(0, side - 1), rows[:, 2:4].clip(1, side)]))
    scores = rows[:, 4:-1]
    boxes = Detections(corners, scores.max(axis=1), scores.argmax(axis=1), rows[:, -1] % np.pi)
    return suppressed(_above_first_threshold(given, boxes), 0.45)


def _mask_rcnn(given: ParserInput, *, masks_name: str) -> Detections:
    masks = given.outputs[masks_name]
    count, _, height, width = dims(masks, 4)
    rows = numbers(given.outputs["generate_detections"], count, 6)
    raw, classes = rows[:, _XY_FROM_YX], class_ids(rows[:, 4])
    clipped = given.clipped(raw)
    corners = np.hstack([clipped[:, :2], clipped[:, :2] + clipped[:, 2:] - raw[:, :2]])
    planes = numbers(masks, count, max(given.class_count, 1), height, width)
    own = planes[np.arange(count), classes.clip(0, planes.shape[1] - 1)]
    boxes = Detections(corners, rows[:, 5], classes, masks=own)
    return _above_first_threshold(given, boxes[(boxes.sizes > 0).all(axis=1)])


def _deepstream_yolo(given: ParserInput, *, centres: bool = True) -> Detections:
    """One output of corners, score and class; until late 2024, three outputs."""
    tensors = list(given.outputs.values())
    count = len(tensors[0])
    if len(tensors) == 3 and tensors[0].shape[-1] == 4:
        corners, scores, classes = numbers(tensors[0], count, 4), *tensors[1:]
        corners = from_centres(corners) if centres else corners
        scores, classes = numbers(scores, count), numbers(classes, count)
    else:
        rows = numbers(tensors[0], count, 6)
        corners, scores, classes = rows[:, :4], rows[:, 4], rows[:, 5]
    boxes = Detections(given.clipped(corners, margin=0), scores, class_ids(classes))
    return boxes[(boxes.sizes >= 1).all(axis=1)]


PARSERS = {
    TF_SSD: _tf_ssd,
    "NvDsInferParseCustomResnet": _resnet,
    "NvDsInferParseCustomNMSTLT": _nms_tlt,
    "NvDsInferParseCustomBatchedNMSTLT": partial(_batched_nms, fractions=True),
    "NvDsInferParseYoloV5CustomBatchedNMSTLT": partial(_batched_nms, fractions=False),
    "NvDsInferParseCustomEfficientDetTAO": _efficientdet,
    "NvDsInferParseCustomDDETRTAO": _deformable_detr,
    "NvDsInferParseCustomRTDETRTAO": _rt_detr,
    "NvDsInferParseCustomYoloV11OBB": _yolo_oriented,
    "NvDsInferParseYolo": _deepstream_yolo,
    "NvDsInferParseYoloCuda": _deepstream_yolo,
    "NvDsInferParseYoloE": partial(_deepstream_yolo, centres=False),
    "NvDsInferParseYoloECuda": partial(_deepstream_yolo, centres=False),
    "NvDsInferParseCustomMrcnnTLT": partial(_mask_rcnn, masks_name=f"mask_head/{MRCNN_MASKS}"),
    "NvDsInferParseCustomMrcnnTLTV2": partial(_mask_rcnn, masks_name=MRCNN_MASKS),
}
