"""A detector's NMS is cut off, since its outputs cannot be batched. nvinfer does it instead."""

import json
from collections.abc import Iterator
from dataclasses import replace

from dsgen.errors import DsgenError
from dsgen.graph.dependence import image_dependent
from dsgen.model.graph import Graph, Node
from dsgen.model.ops import SHAPED_BY_DATA
from dsgen.model.tensors import TensorInfo
from dsgen.sidecars.metadata import ultralytics

CUT_KEY = "dsgen.nms"
"""The metadata entry that keeps the settings of an NMS that was cut off."""
CUT_BOXES, CUT_SCORES = "nms_boxes", "nms_scores"

_PLUGINS = ("EfficientNMS_TRT", "BatchedNMSDynamic_TRT", "BatchedNMS_TRT")
_WITHOUT_NMS = (
    "export the model without NMS and post-processing (Ultralytics: nms=False); "
    "DeepStream suppresses overlapping boxes itself"
)


def without_nms(graph: Graph) -> Graph | None:
    """None where the graph has no NMS."""
    stated = ultralytics(graph.metadata)
    nms = [node for node in graph.nodes if node.op in ("NonMaxSuppression", *_PLUGINS)]
    # Ultralytics' rotated NMS is plain arithmetic after a TopK.
    rotated = stated and stated.task == "oriented-detection" and not stated.end_to_end
    if (
        stated
        and stated.arguments.get("nms") is True
        and (nms or (rotated and "TopK" in graph.ops))
    ):
        cut = _at_head(graph, graph.outputs[0], keep=graph.outputs[1:])
    elif not nms and not any(_hides_nms(node) for node in graph.nodes):
        return None
    elif len(nms) == 1 and (nms[0].op in _PLUGINS or _is_yolo_nas(graph) or _is_paddle(graph)):
        cut = _at_inputs(graph, nms[0])
    elif len(nms) == 1 and _is_yolo_end_to_end(graph):
        cut = _at_head(graph, graph.outputs[0], keep=())
    else:
        cut = None
    if cut is None or cut.ops & {*SHAPED_BY_DATA, "Loop"}:
        raise DsgenError(
            "the model has NMS inside, so its outputs cannot be batched, "
            "and dsgen does not know where its boxes and scores begin",
            _WITHOUT_NMS,
        )
    return cut


def _hides_nms(node: Node) -> bool:
    bodies = (getattr(value, "g", None) for value in node.attrs.values())
    return any("NonMaxSuppression" in _ops_in(body) for body in bodies if body is not None)


def _ops_in(body: object) -> Iterator[str]:
    for node in getattr(body, "node", ()):
        yield node.op_type
        for attribute in node.attribute:
            yield from _ops_in(attribute.g)


def _is_yolo_nas(graph: Graph) -> bool:
    return all(output.name.startswith("graph2_") for output in graph.outputs)


def _is_paddle(graph: Graph) -> bool:
    return any(output.name.startswith("multiclass_nms") for output in graph.outputs)


def _is_yolo_end_to_end(graph: Graph) -> bool:
    """YOLOv6 and YOLOv7 with `--end2end` for onnxruntime."""
    shapes = [(output.shape or ())[-1:] for output in graph.outputs]
    return shapes == [(7,)] or {"num_dets", "det_boxes"} <= {o.name for o in graph.outputs}


def _at_head(graph: Graph, output: TensorInfo, keep: tuple[TensorInfo, ...]) -> Graph | None:
    """Cut at the last Concat that everything before the NMS passes through."""
    from_image = image_dependent(graph)
    needed, heads = {output.name}, []
    for node in reversed(graph.nodes):
        if not needed.intersection(node.outputs):
            continue
        if node.op in ("Conv", "QLinearConv"):
            break
        if node.op == "Concat" and len(needed) == 1:
            heads.append(node.outputs[0])
        needed = (needed - set(node.outputs)) | from_image.intersection(node.reads)
    if not heads:
        return None
    head = TensorInfo(heads[-1], output.dtype, None)
    metadata = {**graph.metadata, CUT_KEY: "{}"}
    return replace(graph, outputs=(head, *keep), metadata=metadata).pruned()


def _at_inputs(graph: Graph, nms: Node) -> Graph | None:
    """Cut at the boxes and scores that the NMS reads."""
    from dsgen.graph.builder import Builder

    attrs, b = nms.attrs, Builder(graph)
    boxes, scores = nms.input(0), nms.input(1)
    if nms.op == "NonMaxSuppression":
        scores = b.transpose(scores, (0, 2, 1))
    elif nms.input(2) or not attrs.get("shareLocation", 1):  # boxes still need their anchors
        return None
    settings = {
        "centred": bool(attrs.get("box_coding") or attrs.get("center_point_box")),
        "logits": bool(attrs.get("score_activation")),
        "background": attrs.get("background_class", attrs.get("backgroundLabelId")) in (0, [0]),
        "threshold": attrs.get("score_threshold", attrs.get("scoreThreshold")),
        "iou": attrs.get("iou_threshold", attrs.get("iouThreshold")),
    }
    outputs = {
        b.cast(boxes, "float32"): TensorInfo(CUT_BOXES, "float32", None),
        b.cast(scores, "float32"): TensorInfo(CUT_SCORES, "float32", None),
    }
    cut = b.finish(outputs)
    domains = {"", *(node.domain for node in cut.nodes)}
    return replace(
        cut,
        opsets={domain: n for domain, n in cut.opsets.items() if domain in domains},
        metadata={**graph.metadata, CUT_KEY: json.dumps(settings, default=lambda _: None)},
    )
