"""How the model's input was prepared in training. The best informed source decides."""

import math
from collections.abc import Iterator
from dataclasses import replace

from dsgen.decision import Decision
from dsgen.decoding.meanings import Boxes, ClassMap, Native
from dsgen.errors import DsgenError
from dsgen.families.clues import Clues
from dsgen.families.match import Match
from dsgen.model.ops import KEEPS_VALUES
from dsgen.options import Color, ModelOptions, Resize, option_text
from dsgen.plan.spec import Normalisation, Preprocessing, for_each
from dsgen.sidecars.training import PIXELS, UNIT_RANGE, Training

_LARGEST_OFFSET = 1024


def choose_preprocessing(clues: Clues, match: Match) -> Preprocessing:
    options = clues.options
    if match.is_generic:
        default = Decision(match.training, "assumed", "a common choice; the model does not say")
    else:
        family = match.trained_as or match.family
        default = Decision(match.training, "family default", f"as {family} is trained")
    stated = _as_described(clues, match) or default
    in_graph, weighed = _from_graph(clues), None
    if measured := clues.evidence.measured:
        stated, in_graph = Decision(measured.training, "measured", measured.reason), None
        if measured.training.mix:
            if clues.graph is None or {"color", "scale", "mean", "std"} & set(options.given()):
                cause = "the reference mixes the colours, which neither a flag nor nvinfer can do"
                raise DsgenError(
                    cause, "give the ONNX file, without --color, --scale, --mean, --std"
                )
            return within_reach(as_measured(stated, options.resize), clues, match)
    if stated is default and not (in_graph or options.scale or options.mean or options.std):
        weighed = _from_weights(clues, match)
    color = _color(
        clues, weighed if weighed and weighed.value.color != stated.value.color else stated
    )
    trained = (weighed or stated).value
    if {color.value, trained.color} == {"rgb", "bgr"}:
        trained = replace(trained, mean=trained.mean[::-1], std=trained.std[::-1])
        trained = replace(trained, fill=trained.fill[::-1])
    levels = in_graph or replace(weighed or stated, value=trained)
    levels = _from_flags(options, levels.value, clues.channels) or levels
    numbers = Normalisation.of(levels.value, clues.channels)
    if levels.origin in ("assumed", "weights"):  # so that no part of a guess is in the model
        numbers = numbers.with_one_factor()
    resize = Decision(trained.resize, stated.origin, stated.reason)
    if trained.resize == "letterbox-top-left" and not (resize.is_guess or measured):
        resize = replace(resize, reason=f"{resize.reason}; dsgen pads right and below")
    chosen = Preprocessing(
        color,
        Decision(numbers, levels.origin, levels.reason),
        Decision(options.resize, "flag") if options.resize else resize,
        for_each(trained.fill, clues.channels),
        trained.crop,
    )
    return within_reach(chosen, clues, match)


def as_measured(measured: Decision[Training], resize: Resize | None = None) -> Preprocessing:
    training, origin, reason = measured.value, measured.origin, measured.reason
    return Preprocessing(
        Decision(training.color, origin, reason),
        Decision(Normalisation.of(training, len(training.mean)), origin, reason),
        Decision(resize, "flag") if resize else Decision(training.resize, origin, reason),
        training.fill,
        training.crop,
        training.mix,
    )


def within_reach(chosen: Preprocessing, clues: Clues, match: Match) -> Preprocessing:
    """Without the steps that no graph can take over for this model."""
    is_placed = isinstance(match.meaning, Boxes | ClassMap | Native)
    if chosen.resize.value == "crop" and (is_placed or clues.graph is None):
        whose = (
            "the results would not cover the frame" if is_placed else "an engine cannot be changed"
        )
        cause = f"nvinfer cannot crop the centre, and {whose}"
        if chosen.resize.origin == "flag":
            raise DsgenError(cause, "use stretch or a letterbox", option="resize")
        chosen = replace(chosen, resize=Decision("stretch", "assumed", cause))
    return chosen if clues.graph else replace(chosen, fill=())


def _from_weights(clues: Clues, match: Match) -> Decision[Training] | None:
    if clues.graph is None:
        return None
    from dsgen.families.first_layers import likelier, misfits

    training = likelier(clues, match, misfits(clues))
    return Decision(training, "weights", "what the first layers suit best") if training else None


def _color(clues: Clues, stated: Decision[Training]) -> Decision[Color]:
    wanted = clues.options.color
    if wanted and (wanted == "gray") != (clues.channels == 1):
        fitting = "--color gray" if clues.channels == 1 else "--color rgb or --color bgr"
        raise DsgenError(
            f"--color {wanted} does not fit the input's channel count of {clues.channels}",
            f"use {fitting}",
            option="color",
        )
    if wanted:
        return Decision(wanted, "flag")
    if clues.channels == 1:
        return Decision("gray", "graph", "the input has one channel")
    return Decision(stated.value.color, stated.origin, stated.reason)


def _from_flags(options: ModelOptions, base: Training, channels: int) -> Decision[Training] | None:
    """Any of the three flags replaces the whole formula, so that no default mixes in unseen."""
    if options.scale is None and options.mean is None and options.std is None:
        return None
    mean, std = options.mean or (0.0,), options.std or (1.0,)
    for flag, values in (("--mean", mean), ("--std", std)):
        if len(values) not in (1, channels):
            raise DsgenError(
                f"{flag} has {len(values)} values, but the input's channel count is {channels}",
                "give one value, or one for each channel",
            )
    scale, reason = options.scale, ""
    if scale is None and not any(mean) and set(std) == {1}:
        scale = base.scale
    elif scale is None:
        are_pixels = max(*map(abs, mean), *std) > 1
        scale = 1.0 if are_pixels else 1 / 255
        reason = f"taken to be for pixels from 0 to {255 if are_pixels else 1}"
    if max(map(abs, mean)) / scale > _LARGEST_OFFSET:
        raise DsgenError(
            f"--mean {option_text(mean)} lies far outside pixels scaled by {scale:g}",
            "the formula is (pixel * scale - mean) / std: for a mean in pixels, "
            "leave out --scale and give the divisor as --std",
            option="scale",
        )
    if not all(1e-9 < scale / value < 1e9 for value in std):
        raise DsgenError("--scale divided by --std is out of range", "check both values")
    return Decision(Training(scale, mean, std), "flag", reason)


def _as_described(clues: Clues, match: Match) -> Decision[Training] | None:
    stated = next((each for each in clues.describing(match) if each.training), None)
    if stated is None or (training := stated.training) is None:
        return None
    if not (stated.states_resize or match.is_generic):
        training = replace(training, resize=match.training.resize)
    if (scaled := training.crop.scaled) and stated.size:  # the model may have another size
        height = scaled[0] * clues.height // stated.size[0]
        width = scaled[1] * clues.width // stated.size[1]
        training = replace(training, crop=replace(training.crop, scaled=(height, width)))
    return Decision(training, stated.origin, stated.where)


def _from_graph(clues: Clues) -> Decision[Training] | None:
    """A graph that normalises its own input must not get that done twice."""
    if clues.evidence.input.dtype == "uint8":
        return Decision(PIXELS, "graph", "the input is uint8")
    gain, offset = 1.0, 0.0  # the graph's first layer sees (input - offset) * gain
    for op, value in _opening_arithmetic(clues):
        if op in ("Mul", "Div"):
            gain *= value if op == "Mul" else 1 / value
        else:
            offset += (value if op == "Sub" else -value) / gain
    if 1 / 300 < gain < 1 / 50 or 50 < offset < 200:
        return Decision(PIXELS, "graph", "the graph scales the pixels itself")
    if 0.3 < offset < 0.7 and 1.5 < gain < 6:
        return Decision(UNIT_RANGE, "graph", "the graph applies mean and deviation itself")
    return None


def _opening_arithmetic(clues: Clues) -> Iterator[tuple[str, float]]:
    """Each operation of the image with a constant, up to the first other layer."""
    if clues.graph is None:
        return
    tensor = clues.graph.inputs[0].name
    while True:
        users = [node for node in clues.graph.consumers.get(tensor, ()) if node.op != "Shape"]
        if len(users) != 1:
            return
        node = users[0]
        if node.op in ("Add", "Sub", "Mul", "Div"):
            swapped = node.op in ("Add", "Mul") and node.input(1) == tensor
            operand = clues.constant(node.input(0 if swapped else 1))
            value = math.nan if operand is None else float(operand.mean())
            smallest = 1e-9 if node.op in ("Mul", "Div") else 0
            if not smallest <= abs(value) < 1e9:
                return
            yield node.op, value
        elif node.op not in KEEPS_VALUES | {"Resize", "Pad", "Gather", "Split"}:
            return
        tensor = node.outputs[0]
