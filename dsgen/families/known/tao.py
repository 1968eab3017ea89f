"""NVIDIA TAO's detectors, for which DeepStream has parsers of its own."""

from collections.abc import Iterator
from dataclasses import replace

from dsgen.decoding.meanings import Boxes, Level, Native
from dsgen.families.clues import Clues
from dsgen.families.known.efficient_nms import after_nms, assumed_unit
from dsgen.families.match import Fit, Match, Support
from dsgen.sidecars.training import IMAGENET, UNIT_RANGE, Training

_CAFFE = Training(1.0, (103.939, 116.779, 123.68), color="bgr", resize="letterbox-top-left")
_MASK_PARSERS = {
    "mask_head/mask_fcn_logits/BiasAdd": "NvDsInferParseCustomMrcnnTLT",
    "mask_fcn_logits/BiasAdd": "NvDsInferParseCustomMrcnnTLTV2",
}
_NAMED = Support(Fit.NAMES, "TAO's output names")


def read(clues: Clues) -> Iterator[Match]:
    yield from _detectnet(clues)
    yield from _with_nms(clues)
    for name, parser in _MASK_PARSERS.items():
        outputs = clues.named("generate_detections", name)
        if outputs and len(outputs[1].shape) == 4:
            meaning, classes = Native(parser), outputs[1].shape[1]
            yield Match("mask-rcnn", "instance-segmentation", _NAMED, meaning, classes, IMAGENET)


def _detectnet(clues: Clues) -> Iterator[Match]:
    """nvinfer finds the two layers by these parts of their names."""
    coverage = [output.shape for output in clues.of_rank(3) if "cov" in output.name]
    boxes = [output.shape for output in clues.of_rank(3) if "bbox" in output.name]
    if coverage and boxes and boxes[-1] == (4 * coverage[-1][0], *coverage[-1][1:]):
        support = Support(Fit.NAMES, "a coverage and a bbox grid")
        meaning, classes = Native(None, needs_nms=True), coverage[-1][0]
        yield Match(
            "detectnet", "detection", support, meaning, classes, UNIT_RANGE, False, 0.2, 0.5
        )


def _with_nms(clues: Clues) -> Iterator[Match]:
    """The stock parsers take these outputs by position."""
    names = tuple(clues.by_name)
    rows = clues.by_name.get("NMS")
    if "BatchedNMS" in names and (kept := after_nms(clues)):
        boxes, parser = replace(kept, normalised=True), "NvDsInferParseCustomBatchedNMSTLT"
    elif rows and rows.shape[-1:] == (7,) and "NMS_1" in names:
        table = rows.table()
        level = Level(table[3:], table[2:3], class_ids=table[1:2])
        # The plugin marks unused rows with a score of 0, so its count is not needed.
        boxes, parser = Boxes((level,), "xyxy", True, needs_nms=False), "NvDsInferParseCustomNMSTLT"
    else:
        return
    was_read = clues.evidence.release.has_tensorrt_8  # 5.1's library is not known
    stock = parser if was_read and names == tuple(sorted(names)) else None
    match = Match("tao-nms", "detection", _NAMED, boxes, None, _CAFFE, threshold=0.3, stock=stock)
    yield replace(match, notes=assumed_unit(clues, "0 to 1") if boxes.count else ())
