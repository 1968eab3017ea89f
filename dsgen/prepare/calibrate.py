"""INT8 from pictures: ranges, the layers that must stay in float, and a check of the result."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from dsgen.emulation.pictures import read_picture
from dsgen.emulation.stage import Result, Stage
from dsgen.errors import DsgenError
from dsgen.evaluation.agreement import Agreement, agreement
from dsgen.evaluation.collection import Collection
from dsgen.evaluation.measuring import readable
from dsgen.evaluation.truth import spread
from dsgen.graph import quantise
from dsgen.graph.builder import Array
from dsgen.graph.finishing import prove_equal
from dsgen.graph.opset import at_opset
from dsgen.graph.proof import Mismatch
from dsgen.graph.runtime import CannotRun
from dsgen.plan.spec import ModelSpec
from dsgen.prepare.rehearsal import feeder, rehearsal
from dsgen.prepare.rewrite import BatchedModel
from dsgen.prepare.tuning_result import Calibration
from dsgen.progress import Progress, counted

_MOST_PICTURES, _HELD_OUT_STEP, _ENOUGH = 128, 4, 20
_FOR_TUNING, _FOR_DAMAGES = 32, 2
_FLOAT_SHARES = (0.03, 0.06, 0.12, 0.2, 0.3, 0.4, 0.5, 0.65)
_GOOD = {"share": 0.95, "closeness": 0.93}
_BEARABLE = {"share": 0.8, "closeness": 0.85}
_USE_FP16 = "use --precision fp16"


def in_int8(
    model: BatchedModel,
    spec: ModelSpec,
    found: Collection | None,
    stored: Calibration | None,
    progress: Progress,
) -> tuple[BatchedModel, Calibration]:
    """Without pictures, the stored ranges serve while they still hold."""
    release, graph = model.evidence.release, model.evidence.graph
    assert graph
    if not release.has_tensorrt_8:
        cause = f"the TensorRT of DeepStream {release} cannot build Q/DQ nodes"
        raise DsgenError(cause, f"{_USE_FP16}, or DeepStream 6.0 or later", option="precision")
    chosen = spec.preprocessing
    parts = model.size, chosen.color, chosen.normalisation, chosen.resize
    made_for = ", ".join(str(part.value) for part in parts)
    try:
        raised = at_opset(graph, quantise.OPSET)
        if raised is not graph:
            prove_equal(graph, raised)
            model = model.with_graph(raised, f"opset raised to {raised.opset} for INT8")
        if found:
            stored = Calibration(made_for, *_calibrated(model, spec, found, progress))
    except (Mismatch, CannotRun) as error:
        cause = f"the model cannot be calibrated: {error}"
        raise DsgenError(cause, f"export it with opset 13 or later, or {_USE_FP16}") from None
    layers = {node.input(1) for node in quantise.layers_of(raised)}
    if stored is None or stored.made_for != made_for or not layers.issuperset(stored.ranges):
        raise DsgenError(
            "INT8 needs the pictures, since no stored ranges fit this size and preprocessing",
            f"give --pictures, or {_USE_FP16}",
            option="pictures",
        )
    return model.with_graph(quantise.quantised(raised, stored.ranges), stored.summary), stored


def _calibrated(
    model: BatchedModel, spec: ModelSpec, found: Collection, progress: Progress
) -> tuple[Mapping[str, float], str]:
    graph = model.evidence.graph
    assert graph
    if not quantise.layers_of(graph):
        cause = "the model has no layer with float32 weights that INT8 would speed up"
        raise DsgenError(cause, f"give its float32 export, or {_USE_FP16}", option="precision")
    paths = readable(found, found.pictures, _MOST_PICTURES)
    held_out = paths[1::_HELD_OUT_STEP]
    used = [path for path in paths if path not in held_out]
    if not held_out:
        cause = "INT8 needs pictures to calibrate on, and others to check the result"
        raise DsgenError(cause, f"give {_ENOUGH} or more", found.folder)
    floats, feed = rehearsal(model, spec), feeder(spec.preprocessing, model.size.value)

    def batches(paths: Sequence[Path]) -> Iterator[Array]:
        return (feed(read_picture(path)) for path in counted(paths, "calibrating", progress))

    def results(stage: Stage, paths: Sequence[Path], step: str) -> list[Result]:
        return [stage.run(read_picture(path)) for path in counted(paths, step, progress)]

    ranges = quantise.input_ranges(graph, batches(used))
    whole = quantise.quantised(graph, ranges)

    def compared(layers: Sequence[str], paths: Sequence[Path], wanted: list[Result]) -> Agreement:
        stage = rehearsal(model.with_graph(quantise.only_in_int8(whole, graph, layers)), spec)
        given = results(stage, paths, f"trying {len(layers)} of {len(ranges)} layers in INT8")
        return agreement(spec.task, floats.config.finds_objects, [*zip(wanted, given, strict=True)])

    tuning = spread(used, _FOR_TUNING)
    wanted = results(floats, tuning, "running the float model")
    layers = list(ranges)
    best = compared(layers, tuning, wanted)
    if best.count and not best.reaches(**_GOOD):
        probes = list(batches(spread(used, _FOR_DAMAGES)))
        shown = counted(layers, "finding the layers that suffer", progress)
        damages = dict(quantise.layer_sensitivity(whole, graph, shown, probes))
        worst_first = sorted(layers, key=lambda layer: -damages[layer])
        for count in sorted({max(round(share * len(ranges)), 1) for share in _FLOAT_SHARES}):
            if count < len(ranges) and not best.reaches(**_GOOD):
                tried = compared(worst_first[count:], tuning, wanted)
                if tried.closeness > best.closeness:
                    best, layers = tried, worst_first[count:]
    checked = compared(layers, held_out, results(floats, held_out, "running the float model"))
    summary = f"{len(layers)} of {len(ranges)} layers in INT8, calibrated on {len(used)} pictures"
    if not checked.count:
        cause = "the float model finds nothing in the pictures, so INT8 cannot be checked"
        raise DsgenError(cause, "give pictures from your cameras, with objects", option="pictures")
    outcome = f"on {len(held_out)} others, {checked} agree with the float model"
    if not checked.reaches(**_BEARABLE):
        raise DsgenError(
            f"INT8 loses too much: with {summary}, {outcome} (closeness {checked.closeness:.2f})",
            f"{_USE_FP16}; or check the preprocessing, give more pictures from your cameras, "
            "or train the model with quantisation",
            option="precision",
        )
    few = f"; {_ENOUGH} pictures or more would be safer" * (len(paths) < _ENOUGH)
    return {name: ranges[name] for name in ranges if name in layers}, f"{summary}; {outcome}{few}"
