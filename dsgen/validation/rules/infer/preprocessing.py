"""DS717 to DS719: a config's preprocessing against the reference, or else what dsgen knows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from dsgen.decision import Decision
from dsgen.deepstream.infer.config import InferConfig
from dsgen.errors import DsgenError
from dsgen.findings import Finding, Severity
from dsgen.model.ops import WEIGHTED
from dsgen.validation.context import Measure
from dsgen.validation.subject import Subject

if TYPE_CHECKING:
    from dsgen.plan.spec import Preprocessing
    from dsgen.prepare.measure import Measured

_COLOR, _SCALE, _OFFSETS = "model-color-format", "net-scale-factor", "offsets"
_KEEP, _CENTRE = "maintain-aspect-ratio", "symmetric-padding"
_ANOTHER_RANGE = 8


class WrongKey(NamedTuple):
    key: str
    value: str | None
    """The right one. None for a key that must go."""
    what: str

    @property
    def help(self) -> str:
        return f"set `{self.key}={self.value}`" if self.value else f"remove `{self.key}`"


def differences(config: InferConfig, wanted: "Preprocessing") -> Iterator[WrongKey]:
    """Where the channels have different factors, nvinfer's one may be any of them."""
    from dsgen.recipe.key_table import keys_for, resize_of

    color, levels, fit = wanted.color.value, wanted.normalisation.value, wanted.fed_resize
    if config.color_format.name.lower() != color:
        yield WrongKey(_COLOR, str(int(keys_for("color", color)[_COLOR])), color.upper())
    if not 0.99 * min(levels.factors) < config[_SCALE] < 1.01 * max(levels.factors):
        yield WrongKey(_SCALE, f"{levels.factor:.10g}", str(levels))
    own = config[_OFFSETS] or (0,) * len(levels.offsets)
    is_same = len(own) == len(levels.offsets) and math.dist(own, levels.offsets) < 1.5
    if not is_same and "mean-file" not in config:
        listed = ";".join(f"{offset:g}" for offset in levels.offsets)
        yield WrongKey(_OFFSETS, listed if any(levels.offsets) else None, str(levels))
    if (resize_of(config) == "stretch") != (fit == "stretch"):
        what = "a stretched picture" if fit == "stretch" else "a picture in its own proportions"
        yield WrongKey(_KEEP, str(int(fit != "stretch")), what)
    if fit != "stretch" and bool(config[_CENTRE]) != (fit == "letterbox"):
        what = "padding on both sides" if fit == "letterbox" else "padding right and below"
        yield WrongKey(_CENTRE, "1" if fit == "letterbox" else "0", what)


def _is_mean_file_right(
    config: InferConfig, size: tuple[int, int], offsets: Sequence[float]
) -> bool:
    from dsgen.emulation.frame import mean_image

    path = config.file("mean-file")
    try:
        return not path or bool(abs(mean_image(path, (*size, len(offsets))) - offsets).max() < 1.5)
    except DsgenError:
        return False


def against_reference(subject: Subject, measure: Measure) -> Iterator[Finding]:
    from dsgen.model.info import ModelInfo
    from dsgen.prepare.preprocessing import as_measured

    # A bundle's own model has more in front and behind than the one that the script runs.
    model = None if subject.is_derived else subject.onnx or subject.model
    found = measure(model or ModelInfo(subject.config.path, (), ()))
    wanted = as_measured(Decision(found.result.training, "measured"))
    top = subject.config.source.top
    if subject.is_derived:
        faults = list(_of_a_bundle(subject, found, wanted))
    else:
        faults = [*_keys(subject, found, wanted), *_export(subject, found)]
        faults += _beyond_the_keys(subject, found, wanted)
    yield from faults
    for note in found.result.notes:
        severity: Severity = "note" if found.is_exact else "warning"
        yield top.finding(severity, "DS718", note, "compare the results on your own pictures")
    if found.is_exact and not faults:
        message = "the config feeds the model as the reference does"
        message += ", and the ONNX file gives its outputs" * (found.export_error is not None)
        yield top.note("DS717", message, "what remains is the engine or the parser: `dsgen doctor`")


def _keys(subject: Subject, found: "Measured", wanted: "Preprocessing") -> Iterator[Finding]:
    config, size = subject.config, found.result.size
    # No key can crop or mix, and the nearest numbers to something else are not the right ones.
    idle = (_KEEP, _CENTRE) * (wanted.resize.value == "crop") + (_COLOR,) * bool(wanted.mix)
    idle += (_SCALE, _OFFSETS, "mean-file") * bool(wanted.mix or not found.is_exact)
    faults, levels = list(differences(config, wanted)), wanted.normalisation.value
    if not _is_mean_file_right(config, size, levels.offsets):
        faults.append(WrongKey("mean-file", None, str(levels)))
    faults = [fault for fault in faults if fault.key not in idle]
    if found.has_one_size and config.infer_dims and config.infer_dims[1:] != size:
        dims = ";".join(map(str, (config.infer_dims[0], *size)))
        faults.append(WrongKey("infer-dims", dims, f"{size[1]}x{size[0]} pixels"))
    for fault in faults:
        if fault.key != _CENTRE or subject.release.pads_both_sides:
            message = f"the reference feeds {fault.what}; `{fault.key}` differs"
            # Another size needs another engine.
            edit = subject.edit(fault.key, fault.value) if fault.key != "infer-dims" else None
            is_grave = fault.key not in (_CENTRE, "infer-dims")
            yield config.at(fault.key).fault(is_grave, "DS717", message, fault.help, edit)


def _of_a_bundle(subject: Subject, found: "Measured", wanted: "Preprocessing") -> Iterator[Finding]:
    """Its graph does a part of the work, so the keys alone tell nothing."""
    from dsgen.prepare.measure import effect_in
    from dsgen.prepare.model import recalled

    config, help = subject.config, "run " + subject.generate_command("--reference", "COMMAND")
    network = recalled(subject.disk.manifest(config.source.folder))
    if network is None:
        yield config.source.top.warning(
            "DS718", "dsgen.json does not say what the graph does", help
        )
        return
    made = network.spec.preprocessing
    for fault in differences(config, made):
        if not (network.outer and fault.key in (_KEEP, _CENTRE)):
            message = f"the bundle was made for {fault.what}; `{fault.key}` differs"
            yield config.at(fault.key).error("DS717", message, fault.help, subject.edit(*fault[:2]))
    if len(wanted.mix or wanted.normalisation.value.factors) != len(
        made.mix or made.normalisation.value.factors
    ) or effect_in(None, wanted, made, network.size.value):
        message = f"the reference feeds {wanted}, and this bundle {made}"
        yield config.source.top.error("DS717", message, help)


def _export(subject: Subject, found: "Measured") -> Iterator[Finding]:
    from dsgen.prepare.measure import SAME

    at, error = subject.config.at("onnx-file"), found.export_error
    if error is not None and error > SAME:
        message = f"for the same input, the ONNX file's outputs differ by {error:.0%} from those "
        message += f"of the reference in {found.runtime}"
        help = "export again from the weights that the script loads, in eval mode"
        yield at.error("DS719", message, help if found.runtime == "PyTorch" else "use its file")
    elif error is None:
        message = "the outputs were not compared: no ONNX file here gives tensors like the script's"
        yield at.note("DS719", message, "compare them yourself, with `dsgen preview --tensors`")


def _beyond_the_keys(
    subject: Subject, found: "Measured", wanted: "Preprocessing"
) -> Iterator[Finding]:
    levels, is_crop = wanted.normalisation.value, wanted.resize.value == "crop"
    steps = {
        "crops the centre": is_crop,
        "mixes the colours": wanted.mix,
        f"pads with {wanted.fill_text}": any(wanted.fill),
        "has a deviation for each channel": levels.channel_factors,
    }
    if not (named := " and ".join(step for step, is_done in steps.items() if is_done)):
        return
    plain = replace(
        wanted,
        normalisation=replace(wanted.normalisation, value=levels.with_one_factor()),
        resize=replace(wanted.resize, value="stretch") if is_crop else wanted.resize,
        fill=(),
    )
    effect = "" if wanted.mix else f"; {found.effect_of(plain)}"
    is_large = wanted.mix or max(levels.factors) > 1.1 * min(levels.factors)
    help = f"{subject.generate_command('--reference', 'COMMAND')} puts that into the graph"
    help += ", but crops only for a model without boxes or maps" * is_crop
    message = f"the reference {named}, which no key does{effect}"
    yield subject.config.source.top.finding(
        "warning" if is_large else "note", "DS718", message, help
    )


def against_what_is_known(subject: Subject) -> Iterator[Finding]:
    """What `generate` would take. Of a family's habits, only the range is sure enough to tell."""
    model, shape, config = subject.onnx, subject.input_shape, subject.config
    if not model or not shape or subject.is_too_large_to_run:
        return
    if not (model.graph and model.graph.ops & WEIGHTED):  # nothing was trained
        return
    from dsgen.prepare.describe import known_preprocessing

    for is_thorough in (False, True):  # a rewrite and a run take seconds, so they only confirm
        wanted = known_preprocessing(model, shape, subject.release, is_thorough)
        if not (faults := list(_sure_faults(config, wanted)) if wanted else []):
            return
    yield from faults


def _sure_faults(config: InferConfig, wanted: "Preprocessing") -> Iterator[Finding]:
    factor = wanted.normalisation.value.factor
    ratio = max(config[_SCALE] / factor, factor / config[_SCALE])
    for fault in differences(config, wanted):
        source = wanted.color if fault.key == _COLOR else wanted.normalisation
        if source.origin in ("family default", "graph"):
            is_sure = fault.key == _SCALE and ratio > _ANOTHER_RANGE
        else:
            is_sure = not source.is_guess and (fault.key != _SCALE or ratio > 1.1)
        if is_sure and fault.key not in (_KEEP, _CENTRE) and not wanted.mix:
            message = f"the model takes {fault.what} ({source.provenance}); `{fault.key}` differs"
            help = f"{fault.help}, or let --reference measure it"
            yield config.at(fault.key).warning("DS715", message, help)
