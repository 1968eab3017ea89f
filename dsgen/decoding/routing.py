"""Choosing the parser for a reading, and the nodes that the graph needs to suit it.

A graph can be made to suit a stock parser. An engine cannot, so it often gets a generated one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dsgen.decoding import decoders, parser_values
from dsgen.decoding.box_decoder import BoxDecoder
from dsgen.decoding.edges import Padding
from dsgen.decoding.meanings import (
    Angle,
    Boxes,
    ClassMap,
    ClassScores,
    Keypoints,
    Meaning,
    Native,
    Output,
    Symbols,
)
from dsgen.decoding.route import Decoder, GeneratedParser, Postprocessing, Route, Value
from dsgen.decoding.second_inputs import known_input
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.parsers import (
    CLASS_ID_PARSER,
    KEYPOINTS,
    PARSER_KEYS,
    PARSERS,
    TF_SSD,
    generated_function,
)
from dsgen.deepstream.releases import Release
from dsgen.deepstream.vocabulary import ClusterMode, NetworkType
from dsgen.errors import DsgenError
from dsgen.model.tensors import TensorInfo
from dsgen.options import Task
from dsgen.sidecars.contents import Names

_MAX_OBJECTS = 300  # for each class, as the YOLO tools have it
_MOST_ATTRIBUTES = 100  # each is an output, which nvinfer copies by itself
_TENSOR_POOL = 16  # buffers hold their tensors until the sink; nvinfer's 2 would stall
_MOST_PLANE_VALUES = 1 << 24  # 64 MiB to copy from the GPU and search, for each frame


@dataclass(frozen=True, kw_only=True)
class Request:
    meaning: Meaning
    family: str
    task: Task
    labels: Names
    threshold: float
    iou: float
    wants_nms: bool
    """Even where the model needs none."""
    stock: str | None
    """A function of DeepStream's parser library that is made for such outputs."""
    outputs: tuple[Output, ...]
    other_inputs: tuple[TensorInfo, ...]
    height: int
    width: int
    has_graph: bool
    release: Release
    padding: Padding | None = None
    wanted: tuple[bool, ...] = ()
    """For each class of a detector, whether it is reported. Empty for all."""
    new_ids: tuple[int, ...] = ()
    """For each of the model's classes, where some are merged."""

    @property
    def fillings(self) -> dict[str, tuple[int, ...] | None]:
        """For each other input. nvinfer starts with one only if the parser's library fills it."""
        return {t.name: known_input(t.name, self.height, self.width) for t in self.other_inputs}


def choose_route(request: Request) -> Route:
    meaning, labels = request.meaning, request.labels
    stock = PARSERS.get(request.stock or "")
    if stock and (
        stock.misfit(request.outputs) or not stock.ships_with(request.release) or request.new_ids
    ):
        request = replace(request, stock=None)
    if isinstance(meaning, Boxes):
        route = _boxes(request, meaning, len(labels[0]))
    elif isinstance(meaning, Native):
        route = _native(request, meaning, len(labels[0]))
    elif isinstance(meaning, ClassScores):
        route = _class_scores(request, meaning, labels)
    elif isinstance(meaning, ClassMap):
        route = _class_map(request, meaning, len(labels[0]))
    elif isinstance(meaning, Symbols):
        route = _symbols(request, meaning, labels[0])
    else:
        route = _tensors(request)
    for tensor in request.other_inputs:
        if not (route.postprocessing.generated and request.fillings[tensor.name]):
            raise DsgenError(
                f"the engine has a second input, {tensor}, which nvinfer cannot fill",
                "build it from a model with one input, or give dsgen the ONNX file",
            )
    return route


def _stock(base: Postprocessing, function: str) -> Postprocessing:
    short = function.removeprefix("NvDsInferParse").removeprefix("Custom")
    return replace(_named(base, function, f"the stock {short} parser"), stock_library=True)


def _named(base: Postprocessing, function: str, summary: str) -> Postprocessing:
    properties = {PARSER_KEYS[base.network_type]: function, **base.properties}
    return replace(base, summary=summary + base.summary, properties=properties)


def _built_in(base: Postprocessing) -> Postprocessing:
    return replace(base, summary=f"nvinfer's built-in parser{base.summary}")


def _generated(
    request: Request, base: Postprocessing, template: str, kind: str, values: Mapping[str, object]
) -> Postprocessing:
    function = generated_function(kind)
    parameters = {"function": function, "kind": kind, "inputs": request.fillings, **values}
    source = GeneratedParser(template, parameters)
    return replace(_named(base, function, "a generated C++ parser"), generated=source)


def _objects(request: Request, classes: int, clusters: bool) -> Postprocessing:
    """The keys that every detector has, whatever its parser."""
    has_masks = request.task in ("instance-segmentation", "pose")
    properties: dict[str, Value] = {
        "num-detected-classes": classes,
        "cluster-mode": int(ClusterMode.NMS if clusters else ClusterMode.NONE),
    }
    attributes = {"pre-cluster-threshold": request.threshold}
    if clusters:
        attributes |= {"nms-iou-threshold": request.iou, "topk": _MAX_OBJECTS}
    if has_masks:
        properties |= {"output-instance-mask": 1, "segmentation-threshold": 0.5}
    network_type = NetworkType.INSTANCE_SEGMENTATION if has_masks else NetworkType.DETECTOR
    dropped = tuple(n for n, is_wanted in enumerate(request.wanted) if not is_wanted)
    summary = ", then NMS" if clusters else ""
    return Postprocessing(network_type, summary, properties, attributes, dropped_classes=dropped)


def _boxes(request: Request, boxes: Boxes, classes: int) -> Route:
    suppresses = boxes.needs_nms or request.wants_nms
    has_landmarks = isinstance(boxes.extras, Keypoints) and request.task == "detection"
    is_plain = boxes.extras is None or has_landmarks
    base = _objects(request, classes, clusters=suppresses and is_plain)
    size = (request.height, request.width)
    decoding = BoxDecoder(
        boxes, *size, request.release, request.padding, request.wanted, request.new_ids
    )
    decoder, notes = None, []
    if request.stock and isinstance(boxes.extras, Angle) and request.has_graph:
        note = "the stock parser's NMS ignores the angle; --iou gives one that does not"
        decoder = Decoder(
            "kept turned boxes inside the picture", decoding.append_for_stock_oriented
        )
        return Route(_stock(base, request.stock), decoder, (note,))
    if request.stock and boxes.extras is None and not request.has_graph:
        return Route(_stock(base, request.stock))
    if request.has_graph:
        kept = f", keeping the best {decoding.kept}" if decoding.kept < boxes.rows else ""
        decoder = Decoder(f"added the decoding of {request.family} boxes{kept}", decoding.append)
        if has_landmarks:
            note = (
                f"landmarks arrive in the tensor {KEYPOINTS}; "
                "--task pose puts them on each object, with a parser to compile"
            )
            return Route(_with_tensors(_stock(base, TF_SSD)), decoder, (note,))
        if is_plain:
            return Route(_stock(base, TF_SSD), decoder)
        boxes = decoding.result
    elif has_landmarks:
        boxes = replace(boxes, extras=None)
        notes.append("the landmarks are left out; --task pose puts them on each object")
    kind = "Boxes"
    if isinstance(boxes.extras, Angle):
        kind = "Oriented"
        if not request.release.turns_boxes:
            notes.append("before DeepStream 9.0 a box has no angle, so the upright box is reported")
    elif isinstance(boxes.extras, Keypoints):
        kind = "Pose"
        notes.append("keypoints arrive in each object's mask_params as rows of x, y, confidence")
    elif boxes.extras:
        kind = "Masks"
    iou = request.iou if suppresses and boxes.extras else None
    values = {**parser_values.of_boxes(boxes), "iou": iou, "max_objects": _MAX_OBJECTS}
    return Route(_generated(request, base, "objects", kind, values), decoder, tuple(notes))


def _native(request: Request, native: Native, classes: int) -> Route:
    base = _objects(request, classes, clusters=native.needs_nms)
    parser = _stock(base, native.function) if native.function else _built_in(base)
    if request.has_graph:
        return Route(parser, decoders.float_outputs(request.outputs))
    if other := next((output for output in request.outputs if output.dtype == "float16"), None):
        raise DsgenError(
            f"output '{other.name}' is float16, but the {request.family} parser reads float32",
            "build the engine with float32 outputs, or give dsgen the ONNX file",
        )
    return Route(parser)


def _class_scores(request: Request, scores: ClassScores, labels: Names) -> Route:
    # A lone score is always its head's best, so only a threshold gives it a meaning.
    is_binary = all(output.size == 1 for output, _ in scores.heads) and not scores.is_pair
    threshold = 0.5 if is_binary or scores.multi_label else 0.0
    base = Postprocessing(NetworkType.CLASSIFIER, "", {"classifier-threshold": threshold})
    if scores.multi_label and request.has_graph and len(labels[0]) <= _MOST_ATTRIBUTES:
        return Route(replace(_built_in(base), has_attributes=True), decoders.attributes(scores))
    if request.has_graph and not scores.multi_label:
        return Route(_built_in(base), decoders.probabilities(scores))
    if not scores.multi_label and all(
        output.dtype == "float32" and output.shape[:1] == (output.size,) and step in ("none", None)
        for output, step in scores.heads
    ):
        unknown = any(step is None for _, step in scores.heads)
        note = (
            "if the engine gives logits, they are reported as confidences: nvinfer adds no softmax"
        )
        return Route(_built_in(base), notes=(note,) if unknown else ())
    decoder = None
    if request.has_graph:
        decoder, (output, _) = decoders.probabilities(scores), scores.heads[0]
        scores = replace(scores, heads=((output, "none"),))
    values = parser_values.of_class_scores(scores, labels)
    return Route(_generated(request, base, "classes", "Classes", values), decoder)


def _class_map(request: Request, source: ClassMap, classes: int) -> Route:
    release = request.release
    has_threshold = classes == 1 or source.is_independent
    properties: dict[str, Value] = {
        "num-detected-classes": classes,
        "segmentation-threshold": request.threshold if has_threshold else 0.0,
    }
    base = Postprocessing(NetworkType.SEGMENTATION, "", properties)
    own_size = (source.height, source.width)
    size = (request.height, request.width) if release.walks_maps_at_input_size else own_size
    fits = source.output.dtype == "float32" and size == own_size and len(source.output.shape) == 3
    if (
        request.has_graph
        and release.takes_segmentation_parser
        and not (has_threshold or source.others)
        and classes * size[0] * size[1] > _MOST_PLANE_VALUES
    ):
        del properties["segmentation-threshold"]  # this parser has no scores to hold against it
        return Route(_stock(base, CLASS_ID_PARSER), decoders.class_ids(source, classes, size))
    if request.has_graph:
        ready = fits and (source.layout, source.activation) == ("planes", "none")
        base = _with_tensors(base) if source.others else base
        if ready and len(request.outputs) == 1 and not source.limits:
            return Route(_built_in(base))
        return Route(_built_in(base), decoders.class_planes(source, classes, size))
    can_generate = release.takes_segmentation_parser
    if request.stock and can_generate and size == own_size:
        return Route(_stock(base, request.stock))
    has_order = source.layout == "planes" or (
        source.layout != "ids" and KEYS["segmentation-output-order"].known_in(release)
    )
    may_be_ready = source.activation in ("none", None) or not can_generate
    if fits and has_order and may_be_ready and source.output == request.outputs[0]:
        if source.layout == "interleaved":
            properties["segmentation-output-order"] = 1
        note = "if the engine gives logits, a pixel whose best is below 0 gets no class"
        return Route(_built_in(base), notes=() if source.activation == "none" else (note,))
    if can_generate:
        values = parser_values.of_class_map(source, classes)
        return Route(_generated(request, base, "class_map", "ClassMap", values))
    raise DsgenError(
        f"the segmentation parser of DeepStream {release} cannot read output "
        f"'{source.output.name}', and that release takes no custom one",
        "give dsgen the ONNX file, or use --task raw to get the tensor as it is",
        option="task",
    )


def _symbols(request: Request, symbols: Symbols, alphabet: tuple[str, ...]) -> Route:
    base = Postprocessing(NetworkType.CLASSIFIER, "", {"classifier-threshold": 0.0})
    read = {columns.output for columns in (symbols.scores, symbols.ids) if columns}
    others = [output for output in request.outputs if output not in read]
    notes = tuple(f"output '{output.name}' is attached as a raw tensor" for output in others)
    decoder = None
    if request.has_graph:
        decoder, symbols = decoders.best_symbols(symbols, others)
    parser = _generated(request, base, "text", "Text", parser_values.of_symbols(symbols, alphabet))
    return Route(_with_tensors(parser) if others else parser, decoder, notes)


def _with_tensors(parser: Postprocessing) -> Postprocessing:
    keys = {"output-tensor-meta": 1, "tensor-meta-pool-size": _TENSOR_POOL}
    return replace(parser, properties={**parser.properties, **keys})


def _tensors(request: Request) -> Route:
    summary = "no parser: raw tensors are attached as metadata"
    base = Postprocessing(NetworkType.OTHER, summary, {"output-tensor-meta": 1})
    return Route(base, decoders.float_outputs(request.outputs) if request.has_graph else None)
