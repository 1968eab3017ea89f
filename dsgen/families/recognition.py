"""Choosing one reading among those that the families offer."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from dsgen.decoding.meanings import Boxes, ClassMap, Symbols, Tensors, plain_grids
from dsgen.errors import DsgenError, near_match
from dsgen.families import values
from dsgen.families.box_format import settled
from dsgen.families.clues import Clues, Evidence
from dsgen.families.declared.matches import DECLARED, declared
from dsgen.families.known import ALIASES, FAMILIES, READERS
from dsgen.families.labels import fitted
from dsgen.families.match import Fit, Match, Support, Veto
from dsgen.model.tensors import TensorInfo
from dsgen.options import Task
from dsgen.sidecars.metadata import ultralytics
from dsgen.sidecars.training import UNIT_RANGE

_TASK_SUFFIXES: dict[str, Task] = {
    "seg": "instance-segmentation",
    "pose": "pose",
    "obb": "oriented-detection",
}
_TRIAL_SIDE = 640
_FALLBACK = Support(Fit.FALLBACK, "no known family has such outputs")
_RAW = Match("raw", "raw", _FALLBACK, Tensors(), None, UNIT_RANGE, is_generic=True)
"""Any model at all, with its tensors handed to the application."""


@dataclass(frozen=True)
class Identity:
    """What a model is, as far as its description tells."""

    family: str | None = None
    task: Task | None = None
    classes: int | None = None
    ambiguity: str | None = None
    """The readings that remain, each with the flag that chooses it."""


def choose_match(clues: Clues, veto: Callable[[Match], Veto | None]) -> Match:
    """The one reading of a model, or a refusal that names the flag which settles it."""
    for tensor in clues.evidence.outputs:
        if not _is_known(tensor):
            raise DsgenError(
                f"output {tensor} has no fixed size, so nvinfer cannot allocate it",
                "export the model without NMS or other steps whose size depends on the image",
            )
    options, offered = clues.options, _offered(clues)
    if options.task == "raw":
        return _raw_as_trained(clues, offered)
    is_asked = bool(options.family or options.decoder)
    vetoed: list[str] = []
    while True:
        best, left = _best(clues, offered), []
        for match in (settled(clues, match) for match in best):
            found = None if match.obstacle else veto(match)
            if found is None:
                left.append(match)
            elif not found.is_certain and (is_asked or match.support.fit == Fit.METADATA):
                doubt = f"the model gives {found.reason}; check its family and its preprocessing"
                left.append(replace(match, notes=(*match.notes, doubt)))
            else:
                vetoed.append(f"read as {match.family}, the model gives {found.reason}")
        if len(left) == 1 or (left and not vetoed):
            break
        offered = [match for match in offered if match not in best]
        if left and not options.task:  # several outlived a better reading, so by chance
            offered = [match for match in offered if match.task == "raw"] or offered
        if is_asked or (options.task and not any(m.task == options.task for m in offered)):
            way_out = (
                "check the family or the [[[decoder]]], and the preprocessing; or use --task raw"
            )
            raise DsgenError(vetoed[0], way_out, option="family")
    match, *rivals = left
    if any((each.meaning, each.task) != (match.meaning, match.task) for each in rivals):
        raise DsgenError(
            f"the outputs ({clues.outputs_text}) have more than one reading",
            f"say which: {_choices(left)}",
            option="family",
        )
    if match.obstacle:
        raise match.obstacle
    if match.task == "raw" and not options.family:
        possible = (other for other in offered if _survives(clues, other, veto))
        others = list(islice(possible, 3))
        hint = f"; the shapes also allow {_choices(others)}" if others else ""
        note = f"no known family fits, so the application gets raw tensors{hint}"
        described = ["a [[[decoder]]] in a recipe can describe a head that dsgen does not know"]
        more = [*vetoed[:2], *described] if any(len(o.dims) > 1 for o in clues.outputs) else []
        return replace(match, notes=(*match.notes, note, *more))
    return match


def _survives(clues: Clues, match: Match, veto: Callable[[Match], Veto | None]) -> bool:
    """Whether a trial run leaves this reading possible."""
    meaning = match.meaning
    if isinstance(meaning, Boxes):
        return veto(settled(clues, match)) is None
    if isinstance(meaning, Symbols):
        return clues.width > clues.height and values.may_be_scores(
            clues, meaning.scores, meaning.activation
        )
    if isinstance(meaning, ClassMap) and meaning.layout != "ids":
        return values.may_be_scores(clues, meaning.output.table(), meaning.activation)
    return not isinstance(meaning, Tensors)


def candidates(clues: Clues) -> list[Match]:
    """All readings that the shapes and the flags allow, the best supported first."""
    allowed = (settled(clues, match) for match in _allowed(clues, _offered(clues)))
    return sorted(allowed, key=lambda match: -match.support.fit)


def _raw_as_trained(clues: Clues, offered: Sequence[Match]) -> Match:
    """Raw tensors still want the input that their family was trained on."""
    families = _families_named(clues.options.family)[0] if clues.options.family else FAMILIES
    own = _strongest([match for match in offered if match.family in families] or [_RAW])[0]
    return replace(_RAW, training=own.training, is_generic=own.is_generic, trained_as=own.family)


def identify(evidence: Evidence) -> Identity:
    """What the readings of a model agree on. Runs nothing, and refuses nothing."""
    stated = ultralytics(evidence.metadata)
    fallback = Identity(None, stated.task, stated.classes) if stated else Identity()
    completed = with_likely_sizes(evidence)
    if completed is None:
        return fallback
    clues = Clues(completed, may_run=False)
    try:
        best = _best(clues, _offered(clues))
    except DsgenError:
        return fallback
    if best[0].task == "raw":
        return fallback
    families, tasks = {m.family for m in best}, {m.task for m in best}
    counts = {_class_count(clues, match) for match in best}
    if not all(map(_is_known, evidence.outputs)) and best[0].support.fit <= Fit.SHAPES:
        if stated:
            return fallback
        if isinstance(best[0].meaning, Boxes):  # the rows were made up, and they tell the family
            return Identity(task=tasks.pop() if len(tasks) == 1 else None)
    return Identity(
        family=families.pop() if len(families) == 1 else None,
        task=tasks.pop() if len(tasks) == 1 else None,
        classes=counts.pop() if len(counts) == 1 else None,
        ambiguity=_choices(best) if len(best) > 1 else None,
    )


def _class_count(clues: Clues, match: Match) -> int | None:
    return None if isinstance(match.meaning, Tensors) else match.classes or clues.label_count


def _is_known(tensor: TensorInfo) -> bool:
    return tensor.shape is not None and all(tensor.shape)


def with_likely_sizes(evidence: Evidence) -> Evidence | None:
    """The same model at a trial size, where its dynamic dims follow a usual pattern."""
    shape = evidence.input.shape
    if shape is None or len(shape) != 3 or not evidence.outputs:
        return None
    height, width = shape[1] or _TRIAL_SIDE, shape[2] or _TRIAL_SIDE
    cells = sum(grid.rows for grid in plain_grids(height, width, (8, 16, 32)))
    outputs = []
    for tensor in evidence.outputs:
        dims = tensor.shape
        if dims is None:
            return None
        if len(dims) == 3 and dims[1:] == (None, None):
            dims = (dims[0], height, width)
        elif len(dims) == 2 and dims.count(None) == 1:
            rows = width // 8 if height <= 64 else cells
            dims = tuple(dim or rows for dim in dims)
        if not all(dims):
            return None
        outputs.append(replace(tensor, shape=dims))
    image = replace(evidence.input, shape=(shape[0] or 3, height, width))
    return replace(evidence, input=image, outputs=tuple(outputs))


def _offered(clues: Clues) -> list[Match]:
    if clues.options.decoder and clues.options.task != "raw":
        if clues.options.family:
            raise DsgenError("a [[[decoder]]] takes the place of `family`", "leave one of them out")
        return declared(clues)
    return [*(_as_stated(clues, match) for read in READERS for match in read(clues)), _RAW]


def _as_stated(clues: Clues, match: Match) -> Match:
    """With what the model's own files say of its family and its thresholds."""
    for stated in clues.describing(match):
        is_possible = match.support.fit > Fit.FLAG_ONLY or clues.is_own(stated)
        if stated.family == match.family and is_possible:
            fit = Fit.METADATA if stated.origin == "metadata" else Fit.SIDE_FILE
            match = replace(match, support=Support(fit, stated.where))
        if isinstance(match.meaning, Boxes | ClassMap) and (stated.threshold or stated.iou):
            limits = ("--threshold", stated.threshold), ("--iou", stated.iou)
            told = " and ".join(f"{flag} {value:g}" for flag, value in limits if value)
            note = f"{stated.where} gives the default of {told}"
            match = replace(match, notes=(*match.notes, note))
            match = match.with_limits(stated.threshold, stated.iou)
    return match


def _best(clues: Clues, offered: Sequence[Match]) -> list[Match]:
    """The readings that the flags allow and that nothing speaks against."""
    best = _strongest(_allowed(clues, offered))
    return [match for match in best if any(fitted(s, match) for s in clues.label_sources)] or best


def _strongest(matches: Sequence[Match]) -> list[Match]:
    top = max(match.support.fit for match in matches)
    return [match for match in matches if match.support.fit == top]


def _allowed(clues: Clues, offered: Sequence[Match]) -> list[Match]:
    options = clues.options
    families, implied = _families_named(options.family) if options.family else (FAMILIES, None)
    task = options.task or implied
    allowed = [m for m in offered if m.family in (*families, DECLARED) and task in (None, m.task)]
    if options.family and not task:  # the first task is the one that the family usually has
        allowed = [m for m in allowed if not _is_second_use(m, allowed)]
    if allowed:
        return allowed
    flags = (("--family", options.family), ("--task", options.task))
    asked = " with ".join(f"{flag} {value}" for flag, value in flags if value)
    raise DsgenError(
        f"the outputs ({clues.outputs_text}) do not fit {asked}",
        f"they fit {_choices(_strongest(offered))}",
        option="family",
    )


def _is_second_use(match: Match, others: Sequence[Match]) -> bool:
    first = next(m for m in others if (m.family, m.meaning) == (match.family, match.meaning))
    return first is not match


def _families_named(text: str) -> tuple[Sequence[str], Task | None]:
    def plain(name: str) -> str:
        return re.sub(r"[-_\s]", "", name).replace("yolov", "yolo")

    known = {plain(name): (name,) for name in FAMILIES} | {plain(n): f for n, f in ALIASES.items()}
    for suffix, task in (("", None), *_TASK_SUFFIXES.items()):
        if (name := plain(text).removesuffix(suffix)) in known:
            return known[name], task
    near = near_match(text, (*FAMILIES, *ALIASES))
    raise DsgenError(
        f"unknown family {text!r}" + (f"; did you mean {near}?" if near else ""),
        f"name one of {', '.join(FAMILIES)}",
    )


def _choices(matches: Sequence[Match]) -> str:
    def flags(match: Match) -> str:
        shared = sum(other.family == match.family for other in matches) > 1
        task = f" --task {match.task}" if shared else ""
        count = f", {match.classes} class{'es' * (match.classes > 1)}" if match.classes else ""
        return f"--family {match.family}{task} ({match.task}{count})"

    return " or ".join(map(flags, matches))
