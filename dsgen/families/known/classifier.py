"""Models whose outputs are vectors: classifiers with one head or several, and embedders."""

import re
from collections.abc import Iterator
from dataclasses import replace

from dsgen.decoding.meanings import Activation, ClassScores, Columns, Output, Tensors
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.match import UNSUPPORTED, Fit, Match, Support, strongest
from dsgen.sidecars.training import IMAGENET, SIGNED_RANGE, UNIT_RANGE, Training, padded

UNALIGNED = "a face embedder wants aligned crops; behind a parent with five landmarks it gets them"
_EMBEDDING_NAME = re.compile("embed|feat|pooler|descriptor|reid|^fc1$", re.IGNORECASE)
_PROBABILITY_NAME = re.compile("prob|softmax|sigmoid", re.IGNORECASE)
_CLASS_NAME = re.compile("logit|prob|softmax|class", re.IGNORECASE)
_MEASURE_NAME = re.compile(
    "(^|[^a-z])age|landmark|lmk|pts|points|pose|yaw|pitch|roll|angle|gaze|quality|regress|coord",
    re.IGNORECASE,
)
_MEASURE_SIZES = (1, 2, 3, 4, 6, 42, 62, 63, 136, 196, 204, 212, 1404, 1434, 3309)
"""A value, angles, a box, a rotation, and the usual sets of landmarks of faces and hands."""
_EMBEDDING_SIZES = (128, 192, 256, 384, 512, 576, 768, 960, 1024, 1280, 1536, 2048, 4096)
_CANCELLED, _IN_STEP = 0.45, 1.8  # independent rows give 1
_MANY = 1000  # so many are classes, though trained with a Sigmoid each
_FACE_CROP = (112, 112)


def read(clues: Clues) -> Iterator[Match]:
    vectors = [output for output in clues.outputs if len(output.dims) <= 1 and output.is_float]
    as_classes = as_embedding = UNSUPPORTED
    if len(vectors) == len(clues.outputs):
        as_classes, as_embedding = _weigh(clues, vectors)
    elif clues.named("last_hidden_state", "pooler_output"):
        as_embedding = Support(Fit.NAMES, "an output is named pooler_output")
    training = _usual_training(clues)
    if vectors:
        heads = tuple((o, missing_activation(clues, o.table(o.size))) for o in vectors)
        classes = sum(output.size for output in vectors)
        is_pair = classes == 1 and clues.graph is not None and clues.has_labels_for(2)
        meaning, classes = ClassScores(heads, is_pair=is_pair), classes + is_pair
        match = Match("classifier", "classification", as_classes, meaning, classes, training, True)
        if len(vectors) == 1 and vectors[0].size > 1:
            each = ((vectors[0], "sigmoid" if heads[0][1] == "softmax" else heads[0][1]),)
            several = replace(match, family="multi-label", meaning=ClassScores(each, True))
            if heads[0][1] == "sigmoid" or clues.last_op(vectors[0].name) == "Sigmoid":
                match, several = several, match
            yield match
            yield from [replace(several, support=UNSUPPORTED)] if clues.options.family else []
        else:
            yield match
    notes: tuple[str, ...] = ()
    if (clues.height, clues.width) == _FACE_CROP:
        training = SIGNED_RANGE
        notes = (UNALIGNED,)
    yield Match("embedder", "embedding", as_embedding, Tensors(), None, training, True, notes=notes)


def missing_activation(clues: Clues, scores: Columns) -> Activation | None:
    """What turns these scores into probabilities; None where an engine does not show it."""
    name = scores.output.name
    needed: Activation = "sigmoid" if scores.count == 1 else "softmax"
    if clues.graph is None:
        if clues.stated_task == "classification" or _PROBABILITY_NAME.search(name):
            return "none"
        return needed if "logit" in name.lower() or clues.ultralytics else None
    last = clues.maker(name, through=("Resize", "Upsample", "Slice", "Split", "Gather", "Clip"))
    if last and last.op in ("Softmax", "Sigmoid"):
        return "none"
    is_spelt_out = last and last.op in ("Div", "Exp", "Concat", "ReduceMean")
    if is_spelt_out and clues.tail_has(name, "Exp", "Softmax", "Sigmoid"):
        return needed if values.are_logits(clues, scores) else "none"
    if any(stated.family == "multi-label" for stated in clues.descriptions):
        return "sigmoid"
    return needed


def _weigh(clues: Clues, vectors: list[Output]) -> tuple[Support, Support]:
    """The support for a classifier and for an embedder. Never a tie, so never a refusal."""
    sizes = sum(output.size for output in vectors)
    as_classes = strongest(
        (clues.stated_task == "classification", Fit.METADATA, "Ultralytics metadata"),
        (clues.options.labels, Fit.METADATA, "class names were given"),
        (clues.has_labels_for(sizes), Fit.GRAPH, f"there are {sizes} class names"),
        (sizes == 1 and clues.has_labels_for(2), Fit.GRAPH, "one score, and two class names"),
    )
    weakest = min((_as_classes(clues, o) for o in vectors), key=lambda support: support.fit)
    as_classes = max(as_classes, weakest, key=lambda support: support.fit)
    each = [_as_embedding(clues, output) for output in vectors]
    as_embedding = min(each, key=lambda support: support.fit)
    if as_embedding.fit > as_classes.fit or as_embedding.fit == as_classes.fit == Fit.GUESS:
        return UNSUPPORTED, as_embedding
    if as_classes.fit == Fit.GUESS and any(support.fit > Fit.GUESS for support in each):
        return UNSUPPORTED, UNSUPPORTED  # an embedding beside other heads: keep them all raw
    return as_classes, UNSUPPORTED


def _as_classes(clues: Clues, output: Output) -> Support:
    """An age, angles or landmarks are plain vectors too, and a softmax would ruin them."""
    name, last = output.name, clues.last_op(output.name)
    is_measure = output.size in _MEASURE_SIZES or bool(_MEASURE_NAME.search(name))
    is_measure = is_measure or (last == "Sigmoid" and output.size in (8, 10))  # corners, a face
    is_open = last not in ("Softmax", "LogSoftmax", "Sigmoid") and not _CLASS_NAME.search(name)
    # `inspect` stays quick by reading weights only where it must.
    may_read = is_open and output.size < _MANY and (is_measure or clues.may_run)
    row_sum = _row_sum(clues, output) if may_read else 1
    is_measure = is_measure or row_sum > _IN_STEP
    is_spelt_out = last in ("Div", "Exp") and values.sum_to_one(clues, output.table(output.size))
    return strongest(
        (
            last in ("Softmax", "LogSoftmax") or is_spelt_out,
            Fit.GRAPH,
            "the graph ends in a softmax",
        ),
        (last == "Sigmoid" and not is_measure, Fit.GRAPH, "the graph ends in probabilities"),
        (_CLASS_NAME.search(name), Fit.NAMES, "the output's name"),
        (not is_measure, Fit.GUESS, "a plain vector of scores; --task raw is the other reading"),
        (
            is_measure and last != "Sigmoid" and row_sum < _CANCELLED,
            Fit.GUESS,
            "weights that look trained with a softmax; --task raw is the other reading",
        ),
    )


def _row_sum(clues: Clues, output: Output) -> float:
    """The size of the sum of the last weights' rows, against that of independent ones.

    A softmax never moves that sum, so it stays small. Landmarks move together, so it grows.
    """
    last = clues.maker(output.name, through=("Add", "GlobalAveragePool"))
    stored = last and clues.graph and clues.graph.constants.get(last.input(1))
    if not (last and stored and stored.is_numpy and 1 < output.size in stored.shape):
        return 1
    rows = stored.array.astype(float).swapaxes(0, stored.shape.index(output.size))
    return float(((rows.sum(axis=0) ** 2).sum() / (rows**2).sum()) ** 0.5) if rows.any() else 1


def _as_embedding(clues: Clues, output: Output) -> Support:
    last = clues.last_op(output.name)
    divides = last in ("Div", "Mul") and clues.tail_has(output.name, "ReduceL2", "Sqrt")
    usual = output.size in _EMBEDDING_SIZES
    return strongest(
        (divides or last == "LpNormalization", Fit.GRAPH, "the graph ends in an L2 normalisation"),
        (_EMBEDDING_NAME.search(output.name), Fit.NAMES, f"the output is named {output.name}"),
        (
            usual or (output.size >= 64 and last == "BatchNormalization"),
            Fit.GUESS,
            f"{output.size} values and no softmax; --task classification is the other reading",
        ),
    )


def _usual_training(clues: Clues) -> Training:
    if clues.is_from("paddle") and clues.width >= 2 * clues.height:  # PP-OCR's direction classifier
        return replace(padded(SIGNED_RANGE), color="bgr")
    return UNIT_RANGE if clues.channels == 1 or clues.is_from("tf2onnx", "keras") else IMAGENET
