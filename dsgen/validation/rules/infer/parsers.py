"""DS60x: the parser that will run, against the model's outputs and the class count."""

from collections.abc import Iterator

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.parsers import (
    PARSER_KEYS,
    PARSERS,
    STOCK_LIBRARY,
    ClassesReadAsZero,
    Outputs,
    Parser,
)
from dsgen.deepstream.releases import INSTALL_LINK
from dsgen.deepstream.vocabulary import ClusterMode, NetworkType
from dsgen.findings import Finding
from dsgen.model.ops import KEEPS_VALUES
from dsgen.validation.rules.infer.libraries import uses_stock_library
from dsgen.validation.rules.infer.outputs import frame_outputs
from dsgen.validation.subject import Subject

_CLASSES, _RAW = "num-detected-classes", "output-tensor-meta"
_SELECTS_BOXES = frozenset({"TopK", "NonMaxSuppression", "GridSample", "EfficientNMS_TRT"})


def parser_against_outputs(subject: Subject) -> Iterator[Finding]:
    config, outputs = subject.config, frame_outputs(subject)
    key, name = PARSER_KEYS.get(config.network_type), config.parser_name
    misfit = _misfit(config, outputs)
    if key is None:
        return
    if config[key] and not name and config.network_type != NetworkType.INSTANCE_SEGMENTATION:
        message = f"`{key}` is ignored without `custom-lib-path`, and the built-in parser runs"
        is_fatal = misfit or (not outputs and config.network_type == NetworkType.DETECTOR)
        is_stock = config[key] in PARSERS and PARSERS[config[key]].ships_with(subject.release)
        library = f"{INSTALL_LINK}/lib/{STOCK_LIBRARY}"
        edit = subject.edit("custom-lib-path", library) if is_stock and misfit else None
        help = (
            "remove it; only if that parser is to run, " * (not is_fatal) + "set `custom-lib-path`"
        )
        yield config.at(key).fault(is_fatal, "DS602", message, help, edit)
    elif misfit:
        has = ", ".join(map(str, outputs[:6]))
        who = f"`{name}`" if name else "the built-in parser"
        message = f"{who} {misfit}; a frame's outputs are {has}"
        help = f"name a parser for these outputs, or let {subject.generate_command()} fit the two"
        at = config.at(key) if name or config.finds_objects else config.at("network-type")
        if not name and config[_RAW]:
            help = f"set `network-type=100` if your program reads the raw outputs; else {help}"
        elif not name and config.finds_objects and _are_scores(outputs):
            at, help = config.at("network-type"), "set `network-type=1` for a classifier"
        if name and "custom-network-config" in config and "onnx-file" not in config:
            # Such a library builds the network too, and its old versions made other outputs.
            yield at.warning("DS604", message, "delete the engine, unless this library built it")
        elif not name and config.network_type == NetworkType.CLASSIFIER and config[_RAW]:
            # That parser never fails, so a program that reads the raw outputs still works.
            yield at.warning("DS601", message, "set `network-type=100` to parse nothing")
        else:
            yield at.error("DS604" if name else "DS601", message, help)


def parser_without_outputs(subject: Subject) -> Iterator[Finding]:
    """What the config alone says of a model that is not here."""
    config, names = subject.config, subject.config["output-blob-names"]
    key = PARSER_KEYS[NetworkType.DETECTOR]
    if config.network_type != NetworkType.DETECTOR or config[key] or subject.model:
        return
    help = f"set `{key}` and `custom-lib-path`, or `network-type=100` for raw outputs"
    if names and not any("cov" in name for name in names):
        message = "the built-in parser needs an output with `cov` in its name, and none here has it"
        yield config.at("output-blob-names").warning("DS601", message, help)
    elif not names and config[_RAW]:
        message = "the built-in parser runs as well, and fails unless this is a DetectNet_v2 model"
        yield config.at(_RAW).note("DS601", message, "for any other, set `network-type=100`")


def class_count(subject: Subject) -> Iterator[Finding]:
    config, at = subject.config, subject.config.at(_CLASSES)
    if not config.finds_objects:
        return
    given, real = config[_CLASSES], model_classes(subject)
    help = f"set `{_CLASSES}` to {real or 'the number of classes'}"
    edit = subject.edit(_CLASSES, real) if real else None
    if real and (last := max(filter(None, config.class_settings), default=0)) >= real:
        help, edit = f"remove the class groups from {real} to {last}, then {help}", None
    if given == 0 and not _misfit(config, frame_outputs(subject)):
        yield at.error("DS606", f"`{_CLASSES}` is 0 or absent, so every box is dropped", help, edit)
    elif real and real != given:
        name = config.parser_name or ""
        message = f"`{_CLASSES}` is {given} but the parser finds {real} in the model"
        is_exact = name in PARSERS and PARSERS[name].exact_classes
        if is_exact or (name.endswith("RTDETRTAO") and given < real):
            yield at.error("DS606", f"{message}, and `{name}` cannot bear that", help, edit)
        elif given < real:
            help += "; `filter-out-class-ids` hides a class on purpose"
            yield at.warning("DS606", f"{message}, so the rest are never reported", help)
        else:
            yield at.warning("DS606", message, help)


def parsed_outputs(subject: Subject) -> Outputs:
    """A frame's outputs; none where the parser is known not to read them."""
    outputs = frame_outputs(subject)
    return () if _misfit(subject.config, outputs) else outputs


def model_classes(subject: Subject) -> int | None:
    """The class count that the outputs show to the parser."""
    parser, outputs = _parser(subject.config), parsed_outputs(subject)
    try:
        return parser.read(outputs) if parser and outputs else None
    except ClassesReadAsZero:
        return None


def cluster_mode(subject: Subject) -> Iterator[Finding]:
    config, at = subject.config, subject.config.at("cluster-mode")
    if config.network_type != NetworkType.DETECTOR:
        return
    least_boxes = (config.class_value(number, "minBoxes") for number in config.class_settings)
    if config.has_forced_nms:
        message = (
            "`cluster-mode` is 0 or absent: NMS runs with `topk=20` and IoU 0.5, whatever is set"
        )
        yield at.warning("DS607", message, "set 2 for NMS, or 4 if the model needs none")
    elif config.cluster_mode == ClusterMode.NONE and _gives_duplicates(subject):
        message = "`cluster-mode` is 4 (none) but the model gives many boxes for each object"
        yield at.warning("DS607", message, "set `cluster-mode=2` for NMS")
    elif config.cluster_mode == ClusterMode.DBSCAN and not any(least_boxes):
        message = "DBSCAN is skipped while `minBoxes` is 0, so no box is merged"
        yield at.warning("DS607", message, "set `minBoxes` and `eps`, or `cluster-mode=2`")


def stock_parser_quirks(subject: Subject) -> Iterator[Finding]:
    config, name = subject.config, subject.config.parser_name or ""
    outputs = {tensor.name: tensor.shape or () for tensor in frame_outputs(subject)}
    if not name or not uses_stock_library(config):
        return
    at = config.at(PARSER_KEYS[config.network_type])
    if name.endswith(("TLT", "TLTV2", "EfficientDetTAO", "YoloV11OBB")):
        yield from _thresholds_below_the_first(config, name)
    elif name.endswith("CustomSoftmax"):
        message = f"`{name}` applies no softmax, and has six vehicle labels built in"
        yield at.warning(
            "DS609", message, "name your labels in `labelfile-path`, and remove the key"
        )
    elif name.endswith("DDETRTAO"):
        if (scores := (outputs.get("pred_logits") or (None,))[-1]) not in (None, 4):
            message = f"`{name}` reads 4 scores a query, and the model has {scores}"
            yield at.error("DS609", message, f"let {subject.generate_command()} do the decoding")
    elif name.endswith("CustomResnet"):
        old, release = "conv2d_bbox", subject.release
        has_other_names = (
            release.drops_old_resnet_names if old in outputs else not release.has_new_resnet_names
        )
        if has_other_names and model_classes(subject):
            message = f"`{name}` looks for other output names in DeepStream {release}"
            yield at.error("DS609", message, "remove the key: the built-in parser reads these")


def raw_scores(subject: Subject) -> Iterator[Finding]:
    config, graph = subject.config, subject.graph
    if graph is None or config.network_type != NetworkType.CLASSIFIER or config.parser_name:
        return
    for output in parsed_outputs(subject):
        node = graph.producers.get(output.name)
        while node and (
            node.op in KEEPS_VALUES or (node.op == "Add" and node.input(1) in graph.constants)
        ):
            node = graph.producers.get(node.input(0))
        if node and node.op in ("Gemm", "MatMul", "Conv"):
            message = f"output '{output.name}' holds logits, and nvinfer applies no softmax"
            help = f"thresholds then mean little; {subject.generate_command()} adds one"
            yield config.at("classifier-threshold", "onnx-file").warning("DS610", message, help)
            return


def _thresholds_below_the_first(config: InferConfig, name: str) -> Iterator[Finding]:
    key = "pre-cluster-threshold"
    first = config.class_value(0, key)
    others = range(1, min(config[_CLASSES], len(config.class_settings) + 2))
    for number in sorted({*others, *filter(None, config.class_settings)}):
        if config.class_value(number, key) < first:
            groups = (config.class_settings.get(n, {}) for n in (number, 0, None))
            at = next(group[key].at for group in groups if key in group)
            message = f"`{name}` holds class {number} to class 0's higher threshold, {first:g}"
            yield at.warning("DS609", message, "give class 0 the lowest threshold")
            return


def _parser(config: InferConfig) -> Parser | None:
    parser = config.parser
    if parser is None or (parser.is_generated and "onnx-file" not in config):
        return None
    return parser if parser.network_type == config.network_type else None


def _misfit(config: InferConfig, outputs: Outputs) -> str | None:
    parser = _parser(config)
    misfit = parser.misfit(outputs) if parser and outputs else None
    is_harmless = isinstance(misfit, ClassesReadAsZero) and config[_CLASSES] == 1
    return str(misfit) if misfit and not is_harmless else None


def _are_scores(outputs: Outputs) -> bool:
    return all(tensor.shape and set(tensor.shape[1:]) <= {1} for tensor in outputs)


def _gives_duplicates(subject: Subject) -> bool:
    """A dense head has a box for each cell of its grids, and nothing that picks among them."""
    name, outputs = subject.config.parser_name, parsed_outputs(subject)
    if not outputs:
        return False
    if name is None or name.endswith("CustomResnet"):
        return True
    size, graph = subject.input_shape, subject.graph
    if not name.startswith("NvDsInferParseYolo") or not (size and graph and outputs[0].shape):
        return False
    cells = sum((size[-2] // stride) * (size[-1] // stride) for stride in (8, 16, 32))
    return 0 < cells <= (outputs[0].shape[0] or 0) and not graph.ops & _SELECTS_BOXES
