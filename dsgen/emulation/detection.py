"""What nvinfer does with a parser's boxes: thresholds, clustering, mapping back and filters."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.vocabulary import ClusterMode
from dsgen.emulation.boxes import Detections, dense_groups, merged, suppressed
from dsgen.emulation.frame import Placement
from dsgen.graph.builder import Array

ClassValue = Callable[[str], Any]
Note = Callable[[str], None]


class Lack(str):
    """A note on why one picture gives nothing, which says little about the next."""


def attached(
    boxes: Detections,
    placement: Placement,
    frame: tuple[float, float],
    config: InferConfig,
    note: Note,
) -> Iterator[Detections]:
    """The boxes that reach the metadata, class by class, in the frame's pixels.

    nvinfer holds a secondary's box against the frame's size before it adds the parent's corner.
    """
    corner = np.array(placement.region[:2])
    boxes = boxes[boxes.are_finite & (boxes.classes >= 0)]
    count = config["num-detected-classes"]
    beyond = (boxes.classes >= count) & (
        boxes.scores >= config.class_value(None, "pre-cluster-threshold")
    )
    if beyond.any():
        highest = boxes.classes[beyond].max()
        note(f"boxes of classes up to {highest} are dropped: `num-detected-classes` is {count}")
    boxes = boxes[boxes.classes < count]
    candidates = 0
    groups = (None, *config.class_settings)
    lowest = min(config.class_value(group, "pre-cluster-threshold") for group in groups)
    likely = boxes[boxes.scores >= lowest]
    for class_id in np.unique(likely.classes).tolist():
        value = partial(config.class_value, class_id)
        own = likely[
            (likely.classes == class_id) & (likely.scores >= value("pre-cluster-threshold"))
        ]
        candidates += len(own)
        if len(own) and class_id not in (config["filter-out-class-ids"] or ()):
            own = _clustered(own, config.cluster_mode, value, note).best_first()
            own = own[: value("topk")] if value("topk") >= 0 else own
            own = _in_region(own, placement)
            if is_roi := config["input-tensor-from-meta"] and config["process-mode"] == 1:
                # `clip-object-outside-roi` is on, and no config can switch it off.
                own, limits = _moved(own, corner), np.tile(np.reshape(placement.region, (2, 2)), 2)
                own = replace(own, corners=own.corners.clip(*limits))
            own = _of_allowed_size(_moved_inside(own), value)
            own = _within_region(own, frame, config, value, note)
            yield own if is_roi else _moved(own, corner)
    if len(boxes) and not candidates:
        note(Lack(f"the best score, {boxes.scores.max():.3f}, is below `pre-cluster-threshold`"))


def _clustered(boxes: Detections, mode: ClusterMode, value: ClassValue, note: Note) -> Detections:
    if mode == ClusterMode.NONE:
        return boxes
    if mode == ClusterMode.GROUP_RECTANGLES:
        if not value("group-threshold"):
            return boxes
        note("OpenCV's grouping of rectangles is not modelled; NMS at 0.5 stands in for it")
        return suppressed(boxes, 0.5)
    if mode != ClusterMode.NMS and value("minBoxes"):
        note("DeepStream's DBSCAN is closed source, so the clusters are an approximation")
        groups = dense_groups(boxes, value("eps"), value("minBoxes"), value("dbscan-min-score"))
        members = np.array([row for group in groups for row in group], int)
        boxes = merged(boxes, groups) if mode == ClusterMode.DBSCAN else boxes[members]
    if mode == ClusterMode.DBSCAN:
        return boxes[boxes.scores >= value("post-cluster-threshold")]
    boxes = suppressed(boxes, value("nms-iou-threshold"))
    return boxes[boxes.scores > value("post-cluster-threshold")]


def _in_region(boxes: Detections, placement: Placement) -> Detections:
    corners = placement.to_region(boxes.corners.reshape(-1, 2, 2)).reshape(-1, 4)
    points = boxes.keypoints
    if points is not None:
        points = np.concatenate([placement.to_region(points[..., :2]), points[..., 2:]], axis=-1)
    return replace(boxes, corners=corners, keypoints=points)


def _moved_inside(boxes: Detections) -> Detections:
    """A box that starts in the padding is moved into the frame, and keeps its size."""
    return replace(boxes, corners=boxes.corners - np.tile(boxes.corners[:, :2].clip(max=0), 2))


def _moved(boxes: Detections, by: Array) -> Detections:
    points = None if boxes.keypoints is None else boxes.keypoints + np.append(by, 0)
    return replace(boxes, corners=boxes.corners + np.tile(by, 2), keypoints=points)


def _of_allowed_size(boxes: Detections, value: ClassValue) -> Detections:
    least = [value(f"detected-min-{side}") for side in "wh"]
    most = [value(f"detected-max-{side}") or np.inf for side in "wh"]
    return boxes[((boxes.sizes >= least) & (boxes.sizes <= most)).all(axis=1)]


def _within_region(
    boxes: Detections,
    frame: tuple[float, float],
    config: InferConfig,
    value: ClassValue,
    note: Note,
) -> Detections:
    top, bottom = value("roi-top-offset"), frame[1] - value("roi-bottom-offset")
    if config["crop-objects-to-roi-boundary"]:
        lowered = (top - boxes.corners[:, 1:2]).clip(0) * np.array([0, 1, 0, 1])
        limits = np.array([np.inf, np.inf, frame[0], bottom])
        return replace(boxes, corners=np.minimum(boxes.corners + lowered, limits))
    below = boxes.corners[:, 3].astype(np.float32) > bottom
    if below.any() and bottom == frame[1]:
        note(
            "nvinfer drops a box here because it passes the bottom edge; "
            "`crop-objects-to-roi-boundary=1` (from 6.2) keeps it"
        )
    return boxes[(boxes.corners[:, 1] >= top) & ~below]
