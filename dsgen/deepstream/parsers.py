"""The parsers whose source is known, and the outputs that each can read."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from dsgen.deepstream.releases import Release, Version
from dsgen.deepstream.vocabulary import NetworkType


class Tensor(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> str | None: ...
    @property
    def shape(self) -> tuple[int | None, ...] | None: ...


Outputs = Sequence[Tensor]
"""Without the batch axis. An unknown type or size fits everything."""

TF_SSD, CLASS_ID_PARSER = "NvDsInferParseCustomTfSSD", "NvDsInferParseCustomPeopleSemSegNet"
BOXES, SCORES, CLASSES = "detection_boxes", "detection_scores", "detection_classes"
ANGLES, KEYPOINTS, MASKS = "detection_angles", "detection_keypoints", "detection_masks"
PROTOTYPES, CLASS_IDS = "mask_prototypes", "argmax_1"
TEXT_IDS, TEXT_SCORES = "text_ids", "text_scores"
MRCNN_MASKS = "mask_fcn_logits/BiasAdd"
STOCK_LIBRARY = "libnvds_infercustomparser.so"
PARSER_KEYS = {
    NetworkType.DETECTOR: "parse-bbox-func-name",
    NetworkType.CLASSIFIER: "parse-classifier-func-name",
    NetworkType.SEGMENTATION: "parse-segmentation-func-name",
    NetworkType.INSTANCE_SEGMENTATION: "parse-bbox-instance-mask-func-name",
}
_FLOAT = ("float32",)
_INTEGER = ("int32", "int64")


class Misfit(Exception):
    """Its text continues a sentence that starts with the parser's name."""


class ClassesReadAsZero(Misfit):
    """Which does no harm where there is only one class."""


class Parser(NamedTuple):
    read: Callable[[Outputs], int | None]
    """Gives the class count where the outputs show it, and raises `Misfit`."""
    network_type: NetworkType = NetworkType.DETECTOR
    since: Version | None = ()
    """The first release whose stock library has it; None for another library's."""
    until: Version = (99,)
    exact_classes: bool = False
    """It fails unless `num-detected-classes` is the model's count."""
    is_generated: bool = False
    """By dsgen. One that was made for an engine reads whatever outputs that engine has."""

    def ships_with(self, release: Release) -> bool:
        return self.since is not None and self.since <= release.version <= self.until

    def misfit(self, outputs: Outputs) -> Misfit | None:
        try:
            self.read(outputs)
        except Misfit as misfit:
            return misfit
        return None


def _named(outputs: Outputs, name: str, types: tuple[str, ...] = _FLOAT) -> Tensor:
    tensor = next((tensor for tensor in outputs if tensor.name == name), None)
    if tensor is None:
        raise Misfit(f"needs an output named '{name}'")
    return _typed(tensor, types)


def _typed(tensor: Tensor, types: tuple[str, ...] = _FLOAT) -> Tensor:
    if tensor.dtype and tensor.dtype not in types:
        raise Misfit(f"reads '{tensor.name}' as {types[0]}, and it is {tensor.dtype}")
    return tensor


def _rows(tensor: Tensor, length: int, meaning: str) -> None:
    if tensor.shape and tensor.shape[-1] not in (None, length):
        raise Misfit(f"reads '{tensor.name}' as rows of {length} numbers ({meaning})")


def _dim(tensor: Tensor, axis: int, rank: int) -> int | None:
    if tensor.shape and len(tensor.shape) != rank:
        raise Misfit(f"needs '{tensor.name}' to have {rank} axes after the batch")
    return tensor.shape[axis] if tensor.shape else None


def _counted(outputs: Outputs, count: int) -> None:
    if len(outputs) != count:
        raise Misfit(f"needs exactly {count} output{'s' * (count > 1)}")


def _grids(coverage: Tensor, boxes: Tensor) -> int | None:
    classes, planes = _dim(_typed(coverage), 0, 3), _dim(_typed(boxes), 0, 3)
    if classes and planes and planes != 4 * classes:
        raise Misfit(f"needs four planes of '{boxes.name}' for each of '{coverage.name}'")
    return classes


def _detectnet(outputs: Outputs) -> int | None:
    found = [[tensor for tensor in outputs if part in tensor.name] for part in ("cov", "bbox")]
    if not all(found):
        raise Misfit("needs DetectNet_v2's outputs, with `cov` and `bbox` in their names")
    return _grids(found[0][-1], found[1][-1])


def _resnet(outputs: Outputs) -> int | None:
    if any(tensor.name == "conv2d_bbox" for tensor in outputs):
        return _grids(_named(outputs, "conv2d_cov/Sigmoid"), _named(outputs, "conv2d_bbox"))
    return _grids(_named(outputs, "output_cov/Sigmoid:0"), _named(outputs, "output_bbox/BiasAdd:0"))


def _scores(outputs: Outputs) -> int | None:
    for tensor in map(_typed, outputs):
        if tensor.shape and math.prod(dim or 1 for dim in tensor.shape[1:]) > 1:
            raise Misfit(f"takes the first axis of '{tensor.name}' for the classes, and no other")
    return None


def _tf_ssd(outputs: Outputs) -> int | None:
    _rows(_named(outputs, BOXES), 4, "y1, x1, y2, x2")
    for name in (SCORES, CLASSES):
        tensor = _named(outputs, name)
        if tensor.shape and sum((dim or 1) > 1 for dim in tensor.shape) > 1:
            raise Misfit(f"reads one number for each box from '{name}'")
    if any(tensor.name == "num_detections" for tensor in outputs):
        _named(outputs, "num_detections")
    return None


# TensorRT may reorder the outputs, so the parsers that go by position are held only to the set.
def _nms(outputs: Outputs) -> int | None:
    _counted(outputs, 2)
    if all(t.shape and t.shape[-1] not in (None, 7) for t in outputs):
        raise Misfit("needs rows of 7 numbers (image, class, score, corners), and a count")
    return None


def _batched_nms(outputs: Outputs) -> int | None:
    _counted(outputs, 4)
    if all(t.shape and t.shape[-1] not in (None, 4) for t in outputs):
        raise Misfit("needs a count, boxes of 4 numbers, scores and classes")
    integers = [tensor for tensor in outputs if tensor.dtype in _INTEGER]
    if not integers and all(tensor.dtype for tensor in outputs):
        raise Misfit("reads the count as int32, and no output is")
    if len(integers) > 1:
        raise ClassesReadAsZero(f"needs float32 classes, and reads '{integers[-1].name}' as all 0")
    for tensor in outputs:
        _typed(tensor, _FLOAT + _INTEGER)
    return None


def _detr(outputs: Outputs) -> int | None:
    _rows(_named(outputs, "pred_boxes"), 4, "centre and size")
    return _dim(_named(outputs, "pred_logits"), 1, 2)


def _deformable_detr(outputs: Outputs) -> int | None:
    _detr(outputs)
    return None  # its first class is the background


def _oriented(outputs: Outputs) -> int | None:
    _counted(outputs, 1)
    fields, anchors = _dim(_typed(outputs[0]), 0, 2), _dim(outputs[0], 1, 2)
    if fields and anchors and (fields < 6 or anchors < 8):
        raise Misfit("needs [4 + classes + angle, anchors]")
    return fields and fields - 5


def _mask_rcnn(masks: str) -> Callable[[Outputs], int | None]:
    def read(outputs: Outputs) -> int | None:
        _rows(_named(outputs, "generate_detections"), 6, "corners, class, score")
        return _dim(_named(outputs, masks), 1, 4)

    return read


def _class_map(outputs: Outputs) -> int | None:
    if _dim(_named(outputs, CLASS_IDS, _INTEGER), 2, 3) not in (None, 1):
        raise Misfit(f"needs '{CLASS_IDS}' to be [height, width, 1]")
    return None


def _yolo(outputs: Outputs) -> int | None:
    """Before November 2024 it took boxes, scores and classes as three outputs."""
    if len(outputs) == 3 and any(t.shape and t.shape[1:] in ((4,), (None,)) for t in outputs):
        return None
    _rows(_typed(outputs[0]), 6, "corners, score, class")
    _dim(outputs[0], 0, 2)
    return None


def _own_export(old_count: int, fits: Callable[[int], bool], meaning: str) -> Parser:
    """DeepStream-Yolo's relatives read one row for each box; older ones took several outputs."""

    def read(outputs: Outputs) -> int | None:
        if len(outputs) == old_count and all(len(t.shape or ()) != 3 for t in outputs[:3]):
            return None
        fields = _dim(_typed(outputs[0]), 1, 2) if len(outputs) == 1 else 0
        if fields is not None and not fits(fields):
            raise Misfit(f"needs its own project's export, with a row for each box ({meaning})")
        return None

    return Parser(read, NetworkType.INSTANCE_SEGMENTATION, since=None)


def _anything(outputs: Outputs) -> int | None:
    return None


def _with(extra: str, rank: int) -> Callable[[Outputs], int | None]:
    def read(outputs: Outputs) -> int | None:
        _dim(_named(outputs, extra), 0, rank)
        return _tf_ssd(outputs)

    return read


def generated_function(kind: str) -> str:
    return f"NvDsInferParseDsgen{kind}"


_MASKS = NetworkType.INSTANCE_SEGMENTATION
_STOCK = {
    "TfSSD": Parser(_tf_ssd),
    "Resnet": Parser(_resnet),
    "NMSTLT": Parser(_nms, since=(5, 1)),
    "BatchedNMSTLT": Parser(_batched_nms, since=(5, 1)),
    "EfficientDetTAO": Parser(_batched_nms, since=(6, 0, 1)),
    "DDETRTAO": Parser(_deformable_detr, since=(6, 3)),
    "RTDETRTAO": Parser(_detr, since=(9, 0)),
    "YoloV11OBB": Parser(_oriented, since=(9, 0), exact_classes=True),
    "MrcnnTLT": Parser(_mask_rcnn(f"mask_head/{MRCNN_MASKS}"), _MASKS, exact_classes=True),
    "MrcnnTLTV2": Parser(_mask_rcnn(MRCNN_MASKS), _MASKS, (5, 1), exact_classes=True),
    "PeopleSemSegNet": Parser(_class_map, NetworkType.SEGMENTATION, (6, 3)),
    **dict.fromkeys(("SSDTLT", "FrcnnTLT", "YOLOV3TLT"), Parser(_anything, until=(5, 1))),
}
_GENERATED = {
    "Boxes": (_anything, NetworkType.DETECTOR),
    "Oriented": (_with(ANGLES, 2), NetworkType.DETECTOR),
    "Pose": (_with(KEYPOINTS, 3), _MASKS),
    "Masks": (_with(MASKS, 2), _MASKS),
    "Classes": (_anything, NetworkType.CLASSIFIER),
    "Text": (_anything, NetworkType.CLASSIFIER),
    "ClassMap": (_anything, NetworkType.SEGMENTATION),
}
_RELATIVES = {
    "Pose": _own_export(3, lambda fields: fields % 3 == 2, "corners, score, points"),
    "Face": _own_export(
        3, lambda fields: fields == 15 or fields % 3 == 2, "corners, score, points"
    ),
    "Seg": _own_export(4, lambda fields: fields > 6, "corners, score, class, mask"),
}
BUILT_IN = {
    NetworkType.DETECTOR: Parser(_detectnet),
    NetworkType.CLASSIFIER: Parser(_scores, NetworkType.CLASSIFIER),
}
PARSERS: Mapping[str, Parser] = {
    **{
        generated_function(k): Parser(*row, None, is_generated=True)
        for k, row in _GENERATED.items()
    },
    **{f"NvDsInferParseCustom{name}": parser for name, parser in _STOCK.items()},
    "NvDsInferParseYoloV5CustomBatchedNMSTLT": Parser(_batched_nms, since=(6, 1, 1)),
    "NvDsInferClassiferParseCustomSoftmax": Parser(_scores, NetworkType.CLASSIFIER),
    **{f"NvDsInferParseYolo{end}": Parser(_yolo, since=None) for end in ("", "Cuda", "E", "ECuda")},
    **{f"NvDsInferParseYolo{k}{end}": p for k, p in _RELATIVES.items() for end in ("", "Cuda")},
}
