"""What the outputs mean, and what the input wants."""

from collections.abc import Iterator
from dataclasses import replace

from dsgen.decision import Decision
from dsgen.decoding.meanings import Boxes, Native, Tensors
from dsgen.decoding.routing import Request, choose_route
from dsgen.families.clues import Clues, Evidence
from dsgen.families.labels import choose_labels, merged, wanted_classes
from dsgen.families.match import Fit, Match, Veto
from dsgen.families.recognition import choose_match
from dsgen.plan.spec import ModelSpec, Preprocessing
from dsgen.prepare.preprocessing import choose_preprocessing
from dsgen.sidecars.contents import Names
from dsgen.sidecars.training import Training

_PLACEHOLDER_SIDE = 64
_AMONG_TILES = 0.45  # two views' boxes of one object differ more than one view's


def recognise(evidence: Evidence) -> ModelSpec:
    clues = Clues(evidence, may_run=True)
    return spec_of(clues, *understand(clues))


def understand(clues: Clues) -> tuple[Match, Preprocessing]:
    """The reading that survives a trial with its own preprocessing."""
    trial = Trial(clues)
    match = choose_match(clues, trial.veto)
    return match, trial.preprocessing(match)


class Trial:
    def __init__(self, clues: Clues) -> None:
        self._clues = clues
        self._chosen: dict[object, Preprocessing] = {}

    def preprocessing(self, match: Match) -> Preprocessing:
        key = (match.family, match.task, match.training, match.classes)
        if key not in self._chosen:
            self._chosen[key] = choose_preprocessing(self._clues, match)
        return self._chosen[key]

    def veto(self, match: Match) -> Veto | None:
        if self._clues.graph is None or not isinstance(match.meaning, Boxes):
            return None
        from dsgen.families.trial import veto

        if (chosen := self.preprocessing(match)).mix:
            return None
        numbers = chosen.normalisation.value
        deviations = tuple(1 / factor for factor in numbers.factors)
        return veto(
            self._clues, match.meaning, Training(1, numbers.offsets, deviations, chosen.color.value)
        )


def spec_of(clues: Clues, match: Match, preprocessing: Preprocessing) -> ModelSpec:
    evidence = clues.evidence
    if evidence.feeds_rgb and clues.graph:
        preprocessing = preprocessing.fed_as_rgb()
    labels, label_notes = choose_labels(clues, match)
    own_names, (labels, new_ids) = labels.value[:1], merged(clues, match, labels)
    request = _request(clues, match, labels.value, preprocessing)
    route = choose_route(replace(request, new_ids=new_ids))
    classes = None if isinstance(match.meaning, Tensors) else sum(map(len, labels.value))
    notes = [*match.notes, *route.notes, *label_notes, *evidence.side_files.notes]
    if classes and match.classes is None and labels.origin not in ("flag", "metadata"):
        notes.append(
            f"the model does not show its class count, so ids from {classes} on would be dropped; "
            "--labels sets it"
        )
    flagged = evidence.options.family or (evidence.options.task and match.support.fit <= Fit.GUESS)
    support = match.support
    return ModelSpec(
        family=(
            Decision(match.family, "flag")
            if flagged
            else Decision(match.family, support.origin, support.reason)
        ),
        task=match.task,
        classes=classes,
        labels=labels,
        preprocessing=preprocessing,
        postprocessing=replace(
            route.postprocessing, own_classes=tuple(zip(*own_names, new_ids, strict=False))
        ),
        decoder=route.decoder,
        assumptions=match.assumptions,
        notes=(*notes, *_cautions(clues, match, preprocessing)),
    )


def _request(clues: Clues, match: Match, labels: Names, preprocessing: Preprocessing) -> Request:
    iou = clues.options.iou
    return Request(
        meaning=match.meaning,
        family=match.family,
        task=match.task,
        labels=labels,
        threshold=match.threshold,
        iou=min(match.iou, _AMONG_TILES if clues.options.tiles else 1) if iou is None else iou,
        wants_nms=iou is not None or bool(clues.options.merge or clues.options.tiles),
        stock=match.stock,
        outputs=clues.outputs,
        other_inputs=clues.evidence.other_inputs,
        height=clues.height,
        width=clues.width,
        has_graph=clues.graph is not None,
        release=clues.evidence.release,
        # Before it could clip a box, nvinfer dropped one that passed the edge by a rounding error.
        padding=preprocessing.padding(margin=0 if clues.evidence.release.crops_boxes else 1),
        wanted=wanted_classes(clues.options.keep, match, labels),
    )


def _cautions(clues: Clues, match: Match, preprocessing: Preprocessing) -> Iterator[str]:
    options, meaning, release = clues.options, match.meaning, clues.evidence.release
    finds_objects, resize = isinstance(meaning, Boxes | Native), preprocessing.resize.value
    is_unclipped = finds_objects and (clues.graph is None or isinstance(meaning, Native))
    if is_unclipped and resize != "stretch" and not release.crops_boxes:
        yield (
            "before DeepStream 6.2, nvinfer drops a box that reaches into the bottom padding; "
            "--resize stretch avoids that"
        )
    if is_unclipped and resize == "letterbox":
        yield "nvinfer shifts a box that starts in padding; --resize letterbox-top-left avoids that"
    if resize == "letterbox" and not release.pads_both_sides:
        yield "before DeepStream 6.0, nvinfer pads only right and below, and not on both sides"
    if finds_objects and clues.graph and max(clues.height, clues.width) <= _PLACEHOLDER_SIDE:
        yield (
            f"{clues.width}x{clues.height} is small for a detector, and may be a placeholder; "
            "--width and --height set another size"
        )
    unused = {name: name not in match.assumptions for name in ("anchors", "boxes")}
    unused["iou"] = not finds_objects
    for name in (name for name in options.given() if unused.get(name)):
        yield f"--{name} has no effect on this model"
