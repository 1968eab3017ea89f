"""From a model with a dynamic batch to the finished one: the steps, in their order."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from dsgen.decision import Decision
from dsgen.model.graph import Graph
from dsgen.plan.spec import Network, Preprocessing
from dsgen.prepare.finish import finish
from dsgen.prepare.preprocessing import as_measured
from dsgen.prepare.recognise import recognise
from dsgen.prepare.rewrite import BatchedModel
from dsgen.prepare.tuning_result import TuningResult
from dsgen.progress import Progress

if TYPE_CHECKING:
    from dsgen.evaluation.collection import Collection

_FOR_OVERFLOWS, _MOST_NOTES = 4, 10


def shaped(
    model: BatchedModel,
    found: "Collection | None",
    tuned: TuningResult | None,
    to_int8: bool,
    progress: Progress,
) -> tuple[Network, Graph | None, TuningResult | None]:
    """What pictures showed earlier counts where there are none now."""
    progress("recognising the model")
    sample = []
    if found or tuned:
        from dsgen.evaluation.measuring import readable
        from dsgen.prepare.tune import Tuning

        tuning = Tuning(model)
        if model.evidence.measured:  # which no search can improve on
            tuned = TuningResult(calibration=(tuned or TuningResult()).calibration)
        else:
            tuned = tuning.learn(found, progress) if found else tuned or TuningResult()
        spec = tuning.spec(tuned)
        sample = readable(found, found.pictures, _FOR_OVERFLOWS) if found else []
    else:
        spec = recognise(model.evidence)
    if model.evidence.measured:
        spec = replace(spec, notes=(*_notes_on(model, spec.preprocessing), *spec.notes))
    if model.evidence.graph is None:
        return *finish(model, spec), None
    from dsgen.prepare.fp16 import guarded, large_values, with_safe_norms

    model = with_safe_norms(model)
    if tuned and to_int8:
        from dsgen.prepare.calibrate import in_int8

        model, calibration = in_int8(model, spec, found, tuned.calibration, progress)
        tuned = replace(tuned, calibration=calibration)
    network, graph = finish(model, spec)
    assert graph
    progress("checking the model for FP16")
    large = large_values(model, spec, graph, sample)
    if found and tuned:
        notes = [*dict.fromkeys(found.notes)]
        more = [f"and {len(notes) - _MOST_NOTES} more"] * (len(notes) > _MOST_NOTES)
        notes = [*tuned.notes, *notes[:_MOST_NOTES], *more]
        tuned = replace(tuned, overflows=tuple(sorted(large)), notes=tuple(notes))
    if tuned:
        network, large = network.noted(*tuned.notes), {*large, *tuned.overflows}
    return *guarded(network, graph, large), tuned


def _notes_on(model: BatchedModel, chosen: Preprocessing) -> Iterator[str]:
    """The measurement's own, and one where a flag or the task keeps dsgen from following it."""
    measured, graph = model.evidence.measured, model.evidence.graph
    assert measured
    yield from measured.notes
    wanted = as_measured(Decision(measured.training, "measured"))
    parts = (chosen.color, chosen.normalisation, chosen.resize)
    if any(part.origin != "measured" for part in parts) or len(wanted.fill) > len(chosen.fill):
        from dsgen.prepare.measure import effect_in

        if effect := effect_in(graph, wanted, chosen, model.size.value):
            yield f"the reference prepares a picture differently, as {wanted}; {effect}"
