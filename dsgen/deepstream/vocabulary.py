"""The magic numbers of nvinfer and deepstream-app."""

from enum import IntEnum


class NetworkType(IntEnum):
    DETECTOR = 0
    CLASSIFIER = 1
    SEGMENTATION = 2
    INSTANCE_SEGMENTATION = 3
    OTHER = 100


class NetworkMode(IntEnum):
    FP32 = 0
    INT8 = 1
    FP16 = 2
    BEST = 3


class ColorFormat(IntEnum):
    RGB = 0
    BGR = 1
    GRAY = 2


class ClusterMode(IntEnum):
    GROUP_RECTANGLES = 0
    DBSCAN = 1
    NMS = 2
    DBSCAN_THEN_NMS = 3
    NONE = 4


class SourceType(IntEnum):
    USB = 1
    URI = 2
    MULTI_URI = 3
    """Stands for `num-sources` streams."""
    RTSP = 4
    CSI = 5
    LATER = 0
    """dsgen's own: a place in the batch for a stream that is added while the application runs."""


class SinkType(IntEnum):
    FAKE = 1
    WINDOW = 2
    FILE = 3
    RTSP = 4
    OVERLAY = 5
    BROKER = 6
