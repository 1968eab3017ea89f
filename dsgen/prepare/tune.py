"""Recognising a model with the user's pictures as evidence."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from dsgen.decision import Decision
from dsgen.decoding.meanings import Tensors
from dsgen.emulation.chain import Chain
from dsgen.errors import DsgenError
from dsgen.evaluation.collection import Collection, Marks
from dsgen.evaluation.measuring import nothing_usable, observe, truth_of
from dsgen.evaluation.metrics import Accuracy, EvalSample, accuracy
from dsgen.evaluation.search import (
    MOST_READINGS,
    Candidate,
    Part,
    Round,
    best_threshold,
    is_above_chance,
    search,
    start_of,
)
from dsgen.evaluation.truth import Truth, spread
from dsgen.families.clues import Clues
from dsgen.families.match import Fit, Match
from dsgen.families.recognition import candidates
from dsgen.plan.spec import ModelSpec, Preprocessing
from dsgen.prepare.preprocessing import choose_preprocessing
from dsgen.prepare.recognise import spec_of, understand
from dsgen.prepare.rehearsal import rehearsal
from dsgen.prepare.rewrite import BatchedModel
from dsgen.prepare.tuning_result import TuningResult
from dsgen.progress import Progress, counted

_SAMPLE = 48
_PARTS = {"first half": slice(0, None, 2), "second half": slice(1, None, 2), "all": slice(None)}


class Start(NamedTuple):
    match: Match
    prior: Preprocessing


class Tuning:
    def __init__(self, model: BatchedModel) -> None:
        self._model, self._clues = model, Clues(model.evidence, may_run=True)

    def spec(self, learnt: TuningResult) -> ModelSpec:
        wanted = learnt.family and (learnt.family.value, learnt.task, learnt.classes)
        chosen = (
            s for s in self._starts() if (s.match.family, s.match.task, s.match.classes) == wanted
        )
        start = next(chosen, None) if wanted else None
        match, prior = start or self._own or understand(self._clues)  # the last one raises
        spec = spec_of(self._clues, match, learnt.applied_to(prior))
        return replace(spec, family=learnt.family) if start and learnt.family else spec

    def learn(self, found: Collection, progress: Progress) -> TuningResult:
        starts, truths, obstacles = list[Start](), list[Truth](), list[str]()
        for start in self._starts():
            try:
                stage = rehearsal(self._model, spec_of(self._clues, *start))
                truth = truth_of(stage, found)
            except DsgenError as error:
                obstacles.append(error.cause)
                continue
            if not truths or truth.labels.keys() == truths[0].labels.keys():
                starts.append(start)
                truths.append(truth)
            if len(starts) == MOST_READINGS:
                break
        if starts:
            trials = _Trials(self._model, self._clues, starts, truths, found, progress)
            measure = cache(trials.measure)
            best, rounds = search([start.prior for start in starts], measure)
            result, is_known = measure(best, "all"), starts[0] is self._own
            if is_above_chance(result, 0.05 if is_known else 0.25):
                learnt = _from_rounds(starts, best, rounds, result, is_known)
                notes = (*truths[best.reading].notes, *learnt.notes, _advice(result))
                return replace(learnt, notes=notes)
            obstacles = [f"no preprocessing makes the model fit the labels (at best {result})"]
        # Without labels, real pictures tell the range no better than the made-up ones did.
        note = f"the guesses stay guesses: {(obstacles or ['the labels are not used'])[0]}"
        return TuningResult(notes=(note,))

    @cached_property
    def _own(self) -> Start | None:
        """None where the model alone does not tell its family."""
        try:
            return Start(*understand(self._clues))
        except DsgenError as error:
            if error.option != "family" or self._clues.options.family:
                raise
            return None

    def _starts(self) -> Iterator[Start]:
        """The model's own reading, and then those that only labels could prove."""
        own, options = self._own, self._clues.options
        meanings = []
        if own:
            yield own
            meanings.append(own.match.meaning)
            if own.match.support.fit > Fit.NAMES or options.family or options.decoder:
                return
        for match in candidates(self._clues):
            if match.obstacle or match.meaning in meanings or isinstance(match.meaning, Tensors):
                continue
            meanings.append(match.meaning)
            with suppress(DsgenError):
                yield Start(match, choose_preprocessing(self._clues, match))


@dataclass(eq=False)
class _Trials:
    """Runs each setting on each picture at most once."""

    model: BatchedModel
    clues: Clues
    starts: Sequence[Start]
    truths: Sequence[Truth]
    found: Collection
    progress: Progress

    def __post_init__(self) -> None:
        self._seen: dict[Candidate, dict[Path, EvalSample]] = {}
        truth = self.truths[0]
        useful = [
            path
            for path, label in truth.labels.items()
            if not isinstance(label, Marks) or any(m.name in truth.class_ids for m in label.objects)
        ]
        first = start_of(0, self.starts[0].prior)
        self.sample = list(self._run(first, spread(useful, _SAMPLE)))
        if not self.sample:
            raise nothing_usable(self.found)

    def measure(self, setting: Candidate, part: Part) -> Accuracy:
        paths = self.sample[_PARTS[part]] or self.sample
        seen = self._run(setting, paths)
        return accuracy(self.truths[setting.reading], [seen[path] for path in paths])

    def _run(self, setting: Candidate, paths: Sequence[Path]) -> dict[Path, EvalSample]:
        seen = self._seen.setdefault(setting, {})
        if new := [path for path in paths if path not in seen]:
            match, prior = self.starts[setting.reading]
            tried = replace(
                prior,
                color=replace(prior.color, value=setting.color),
                normalisation=replace(prior.normalisation, value=setting.normalisation),
                resize=replace(prior.resize, value=setting.resize),
            )
            stage = rehearsal(self.model, spec_of(self.clues, match, tried))
            step = f"trying {match.family}, {setting.color}, {setting.normalisation}"
            shown = counted(new, step, self.progress)
            found = observe(Chain(stage), self.truths[setting.reading], shown, self.found)
            seen |= {each.path: each for each in found}
        return seen


def _advice(result: Accuracy) -> str:
    best = best_threshold(result)
    return (
        f"a threshold of {best:g} balances missed and false results best on your pictures "
        f"(F1 {result.f1(best):.2f}); --threshold sets it"
    )


def _from_rounds(
    starts: Sequence[Start],
    best: Candidate,
    rounds: dict[str, Round],
    result: Accuracy,
    is_known: bool,
) -> TuningResult:
    match, prior = starts[best.reading]
    notes = []

    def value(setting: Candidate, name: str) -> Any:
        return starts[setting.reading].match.family if name == "reading" else getattr(setting, name)

    def decided(name: str) -> Decision[Any] | None:
        if (held := rounds.get(name)) is None:
            return None
        ours, theirs = held.accuracy, held.its_accuracy
        reason = f"{ours} on {len(ours.merits)} pictures, "
        reason += f"and {theirs.value:.3f} with {value(held.runner_up, name)}"
        if not held.is_clear:
            reason += "; the pictures do not tell them apart"
        elif ours.value <= theirs.value:
            reason += ", which has poorer scores" + " or boxes" * (ours.metric != "top1")
        stated = getattr(prior, name, None)
        if stated and not (stated.is_guess or held.is_clear) and stated.value == value(best, name):
            notes.append(f"{stated.value} stays, from the {stated.origin}: {reason}")
            return None
        return Decision(value(best, name), "pictures", reason, not held.is_clear)

    family = decided("reading")
    if family is None and not is_known:
        family = Decision(match.family, "pictures", f"{result} on {len(result.merits)} pictures")
    color, normalisation, resize = map(decided, ("color", "normalisation", "resize"))
    return TuningResult(
        family=family,
        task=match.task,
        classes=match.classes,
        color=color,
        normalisation=normalisation,
        order=best.color,
        resize=resize,
        notes=tuple(notes),
    )
