"""Semantic segmentation: scores for each pixel and class, or a map of class ids."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dsgen.decoding.meanings import ClassMap, Output
from dsgen.deepstream.parsers import CLASS_ID_PARSER
from dsgen.errors import DsgenError
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.known.classifier import missing_activation
from dsgen.families.match import UNSUPPORTED, Fit, Match, Support, strongest
from dsgen.model.ops import WEIGHTED
from dsgen.sidecars.training import IMAGENET, UNIT_RANGE

_NAME = re.compile("seg|mask|matte|alpha|logit|softmax|argmax|^out$", re.IGNORECASE)
_MOST_CLASSES = 256
_COCO_KEYPOINTS = 17


def read(clues: Clues) -> Iterator[Match]:
    main, *heads = _heads(clues)
    holds_ids = not main.is_float or clues.last_op(main.name) == "ArgMax"
    match = _label_map(clues, main) if holds_ids else _scores(clues, main)
    if match is None or not isinstance(meaning := match.meaning, ClassMap):
        return
    rest = [output for output in clues.outputs if output is not main]
    if anomaly := _anomaly(clues, match, meaning, rest):
        yield anomaly
        return
    # Detectors have maps of one size too, but coarse ones.
    is_alike = all(other.shape == main.shape for other in rest) and match.support.fit > Fit.GUESS
    if rest and not is_alike:
        is_fine = 2 * meaning.height >= clues.height and all(map(clues.planes, rest))
        fit = min(match.support.fit, Fit.GUESS if is_fine else Fit.FLAG_ONLY)
        match = replace(match, support=replace(match.support, fit=fit))
    match = _with_others(match, meaning, [_further(clues, head) for head in heads])
    if left := [output.name for output in rest if output not in heads and clues.graph]:
        note = f"output '{main.name}' is the result; left out as side outputs: {', '.join(left)}"
        match = replace(match, notes=(*match.notes, note))
    yield match
    if clues.options.family and meaning.activation == "softmax":
        each = replace(meaning, activation="sigmoid", is_independent=True)
        yield replace(match, family="multi-label", support=UNSUPPORTED, meaning=each)


def _heads(clues: Clues) -> list[Output]:
    """The result has the most layers behind it. A side output has few that are its own."""
    if clues.graph is None or len(clues.outputs) == 1:
        return [clues.by_name.get("out", clues.outputs[0])]
    sizes = {o: found.size for o in clues.outputs if (found := clues.planes(o)) and o.is_float}
    layers = {o: {n for n in clues.graph.upstream([o.name]) if n.op in WEIGHTED} for o in sizes}
    main = max(layers, key=lambda o: (sizes[o], len(layers[o])), default=clues.outputs[0])
    return [
        output
        for output, own in layers.items()
        if sizes[output] == sizes[main]
        and (output is main or 2 * len(own - layers[main]) >= max(1, len(layers[main] - own)))
    ] or [main]


def _further(clues: Clues, output: Output) -> ClassMap:
    """A head that holds no classes, such as a depth, keeps its values."""
    found = _scores(clues, output)
    assert found and isinstance(found.meaning, ClassMap)
    has_classes = found.support.fit > Fit.FLAG_ONLY
    return found.meaning if has_classes else replace(found.meaning, activation="none")


def _with_others(match: Match, meaning: ClassMap, others: Sequence[ClassMap]) -> Match:
    """nvinfer has one class map."""
    notes = (f"output '{other.output.name}' is attached as a tensor" for other in others)
    return replace(match, meaning=replace(meaning, others=tuple(others)), notes=tuple(notes))


def _anomaly(clues: Clues, match: Match, meaning: ClassMap, rest: list[Output]) -> Match | None:
    """A map of distances needs a threshold: that of a side file, or of the graph's own mask."""
    if match.classes != 1 or clues.graph is None:
        return None
    stated = next((each for each in clues.describing(match) if each.anomaly), None)
    made = (clues.maker(output.name) for output in rest if output.size == meaning.output.size)
    limit = next((clues.constant(n.input(1)) for n in made if n and n.op == "Greater"), None)
    of_map, of_score = stated.anomaly if stated else (None, None)
    scores = [
        ClassMap(output, 1, 1, "planes", limits=of_score)
        for output in rest
        if output.size == 1 and output.is_float
    ]
    if stated:
        match = replace(match, support=Support(Fit.SIDE_FILE, stated.where))
    elif limit is not None and scores:
        match = replace(match, support=Support(Fit.GRAPH, "a map, its mask and a score"))
        of_map = float(limit.flat[0]), max(1.0, 2 * abs(float(limit.flat[0])))
    else:
        return None
    match = replace(match, training=UNIT_RANGE, names=("anomaly",))
    return _with_others(match, replace(meaning, activation="none", limits=of_map), scores)


def _match(support: Support, meaning: ClassMap, classes: int | None) -> Match:
    return Match("segmentation", "segmentation", support, meaning, classes, IMAGENET, True, 0.5)


def _label_map(clues: Clues, output: Output) -> Match | None:
    if len(output.dims) != 2 or not (found := clues.planes(output)) or not found.stride:
        return None
    height, width = output.dims
    support = strongest(
        (clues.stated_task == "segmentation", Fit.METADATA, "Ultralytics metadata"),
        (True, Fit.NAMES, "a class id for each pixel"),
    )
    classes = _classes_in_graph(clues, output.name)
    if classes is None and clues.label_count == 1:
        classes = 2
    match = _match(support, ClassMap(output, height, width, "ids"), classes)
    match = replace(match, stock=CLASS_ID_PARSER)
    if classes or clues.label_count or clues.evidence.side_files.found_labels:
        return match
    obstacle = DsgenError(
        f"output '{output.name}' is a map of class ids, and nothing shows their count",
        "name the classes with --labels",
        option="labels",
    )
    return replace(match, obstacle=obstacle)


def _classes_in_graph(clues: Clues, name: str) -> int | None:
    if clues.last_op(name) in ("Greater", "Less"):
        return 2
    if clues.last_op(name) != "ArgMax":
        return None
    between = ("ArgMax", "Resize", "Upsample", "Softmax", "LogSoftmax")
    return clues.classes_before_choice(name) or clues.channels_behind(name, between)


def _scores(clues: Clues, output: Output) -> Match | None:
    if (found := clues.planes(output)) is None:
        return None
    (scores, size, stride), classes = found, found.table.count
    last = clues.maker(output.name, through=("Resize", "Upsample"))
    last_op = last.op if last else ""
    # Pictures, depth maps, heat maps and features have such shapes too.
    is_other = classes in (1, 3) or (classes == _COCO_KEYPOINTS and stride != 1)
    is_other = is_other or classes > _MOST_CLASSES or last_op in ("Relu", "Tanh", "Clip", "MaxPool")
    is_map = 0 < stride <= 8
    ends_so = last_op in ("Softmax", "LogSoftmax") or (last_op, classes) == ("Sigmoid", 1)
    # On noise, masks are mostly empty, where a picture is gray and a depth is above 0.
    may_be_masks = (
        is_map and classes <= 3 and not ends_so and last_op in ("Sigmoid", "Conv", "ConvTranspose")
    )
    limit = 0.1 if last_op == "Sigmoid" else -2
    is_other = is_other and not (may_be_masks and values.share_below(clues, scores, limit) > 0.6)
    support = strongest(
        (stride and clues.stated_task == "segmentation", Fit.METADATA, "Ultralytics metadata"),
        (is_map and ends_so, Fit.GRAPH, f"a {last_op} for each pixel"),
        (is_map and clues.has_labels_for(classes), Fit.NAMES, "a plane for each class name"),
        (is_map and _NAME.search(output.name), Fit.NAMES, f"planes named {output.name}"),
        (is_map and not is_other, Fit.GUESS, "planes of scores; --task raw is the other reading"),
    )
    step = missing_activation(clues, scores)
    meaning = ClassMap(output, *size, "planes", step, is_independent=last_op == "Sigmoid")
    meaning = replace(meaning, layout="interleaved") if scores.inner == 1 else meaning
    return _match(support, meaning, classes)
