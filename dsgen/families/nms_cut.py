"""A detector's NMS is cut off, since its outputs cannot be batched. nvinfer does it instead."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dsgen.errors import DsgenError
from dsgen.graph.dependence import downstream, image_dependent, ops_in, shaped_by_data
from dsgen.graph.nms import CUT_BOXES, CUT_SCORES
from dsgen.model.graph import Graph, Node
from dsgen.model.info import ModelInfo
from dsgen.model.layout import as_nchw, find_layout
from dsgen.model.ops import NMS_PLUGINS
from dsgen.model.tensors import TensorInfo, filled
from dsgen.options import Layout
from dsgen.sidecars.label_files import literal
from dsgen.sidecars.metadata import ultralytics

CUT_KEY = "dsgen.nms"
"""The metadata entry that keeps the settings of an NMS that was cut off."""

_CHANGE = "cut the graph before its NMS, which DeepStream does instead"
_BACKGROUND_KEYS = ("background_class", "backgroundLabelId", "background_label_id")


def without_nms(graph: Graph, image: TensorInfo, layout: Layout) -> tuple[Graph, list[str]]:
    """With a phrase for the change, if there is one. `image` is the only input, of a fixed size."""
    stated = ultralytics(graph.metadata)
    nms = [node for node in graph.nodes if ops_in(node) & {"NonMaxSuppression", *NMS_PLUGINS}]
    # Ultralytics' rotated NMS is plain arithmetic after a TopK.
    rotated = stated and stated.task == "oriented-detection" and not stated.end_to_end
    has_nms = nms or (rotated and "TopK" in graph.ops)
    if stated and stated.arguments.get("nms") is True and has_nms and (cut := _at_head(graph)):
        return cut, [_CHANGE]
    if not nms:
        return graph, []
    later = downstream(graph, nms)
    gives_places = all("int" in str(t.dtype) for t in graph.outputs if t.name in later)
    if graph.ops & NMS_PLUGINS or (gives_places and [n.op for n in nms] == ["NonMaxSuppression"]):
        return _at_inputs(graph, *nms), [_CHANGE]
    return _as_its_detections_show(graph, image, layout)


def can_be_cut(info: ModelInfo) -> bool:
    """Whether the model loses all its data-dependent shapes, with no flag given."""
    image, layout = info.image, find_layout(info)
    if not (info.graph and image and layout and all((image.shape or ())[1:])) or info.inputs[1:]:
        return False
    try:
        return not shaped_by_data(without_nms(info.graph, image, layout.value)[0])
    except DsgenError:
        return False


def cut_settings(metadata: Mapping[str, str]) -> dict[str, Any]:
    settings = literal(metadata.get(CUT_KEY))
    return settings if isinstance(settings, dict) else {}


def _refusal(cause: str) -> DsgenError:
    return DsgenError(
        f"the model has NMS inside, which cannot be batched, and dsgen cannot cut it off: {cause}",
        "export the model without NMS and post-processing (Ultralytics: nms=False); "
        "DeepStream suppresses overlapping boxes itself",
    )


def _as_its_detections_show(
    graph: Graph, image: TensorInfo, layout: Layout
) -> tuple[Graph, list[str]]:
    import numpy as np

    from dsgen.graph.nms.search import NoCut, cut_before_nms
    from dsgen.graph.runtime import CannotRun
    from dsgen.graph.scenes import scene

    batch, channels, height, width = filled(as_nchw(image.shape or (), layout))
    pixels = np.stack([scene(height, width, seed)[..., :channels] for seed in range(batch)])
    pixels = pixels if layout == "NHWC" else pixels.transpose(0, 3, 1, 2)
    fed = np.ascontiguousarray(pixels / 255 if "float" in str(image.dtype) else pixels, image.dtype)
    try:
        cut = cut_before_nms(replace(graph, inputs=(image,)), fed)
    except NoCut as cause:
        raise _refusal(str(cause)) from None
    except CannotRun as error:
        raise _refusal(f"it does not run in onnxruntime: {error}") from None
    reading, shown = cut.reading, cut.comparison
    background = {None: "first" * (reading.first_class > 0), 0: "first"}.get(
        shown.background, "last"
    )
    settings = {
        "centred": shown.centred,
        "background": "unnumbered" if reading.first_class < 0 else background,
        "classes": reading.classes,
        "point_values": reading.point_values,
        "threshold": cut.threshold,
        "iou": cut.iou,
        "drops": reading.drops,
    }
    change = f"{_CHANGE}; both give the same {shown.count} detections in a trial"
    return _noted(replace(cut.graph, inputs=graph.inputs), graph, settings), [change]


def _at_head(graph: Graph) -> Graph | None:
    """Cut at the last Concat that everything before the NMS passes through."""
    (output, *keep), from_image = graph.outputs, image_dependent(graph)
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


def _at_inputs(graph: Graph, nms: Node, *others: Node) -> Graph:
    """Where no run can show more: for a plugin, and for a model that gives only row numbers."""
    from dsgen.graph.builder import Builder
    from dsgen.graph.nms.search import limits

    attrs, b = nms.attrs, Builder(graph)
    if others or not attrs.get("shareLocation", 1):
        raise _refusal("it has two stages, or boxes of its own for each class")
    boxes, scores = nms.input(0), nms.input(1)
    centred = bool(attrs.get("box_coding") or attrs.get("center_point_box"))
    threshold = attrs.get("score_threshold", attrs.get("scoreThreshold"))
    iou = attrs.get("iou_threshold", attrs.get("iouThreshold"))
    if nms.op == "NonMaxSuppression":
        scores, (threshold, iou) = b.transpose(scores, (0, 2, 1)), limits(graph, [nms])
    elif (anchors := nms.input(2)) and centred:
        boxes = b.reshape(boxes, (0, -1, 4))
        centre, size = b.slice(anchors, 2, 0, 2), b.slice(anchors, 2, 2, 4)
        centre = b.op("Add", b.op("Mul", b.slice(boxes, 2, 0, 2), size), centre)
        boxes = b.concat([centre, b.op("Mul", b.op("Exp", b.slice(boxes, 2, 2, 4)), size)], 2)
    elif anchors:
        boxes = b.op("Add", b.reshape(boxes, (0, -1, 4)), anchors)
    outputs = {
        b.cast(boxes, "float32"): TensorInfo(CUT_BOXES, "float32", None),
        b.cast(scores, "float32"): TensorInfo(CUT_SCORES, "float32", None),
    }
    if node := shaped_by_data(cut := b.finish(outputs)):
        raise _refusal(f"{node} before it gives a shape that depends on the image")
    settings = {
        "centred": centred,
        "logits": bool(attrs.get("score_activation")),
        "background": "first" * any(attrs.get(key) in (0, [0]) for key in _BACKGROUND_KEYS),
        "threshold": threshold,
        "iou": iou,
    }
    return _noted(cut, graph, settings)


def _noted(cut: Graph, whole: Graph, settings: dict[str, Any]) -> Graph:
    text = json.dumps({**settings, "outputs": [t.name for t in whole.outputs]}, default=str)
    return replace(cut.without_unused_domains(), metadata={**cut.metadata, CUT_KEY: text})
