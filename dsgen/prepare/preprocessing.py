"""How the model's input was prepared in training. The best informed source decides."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from dsgen.decision import Decision
from dsgen.decoding.meanings import Boxes, ClassMap, Native
from dsgen.errors import DsgenError
from dsgen.families.clues import Clues
from dsgen.families.match import IMAGENET, PIXELS, UNIT_RANGE, YOLO, Crop, Match, Training
from dsgen.model.ops import KEEPS_VALUES
from dsgen.options import Color, ModelOptions, Resize, option_text
from dsgen.plan.spec import Normalisation, Preprocessing, for_each
from dsgen.sidecars.label_files import names_in
from dsgen.sidecars.side_files import processor_sizes, timm_settings

_LARGEST_OFFSET = 1024


def choose_preprocessing(clues: Clues, match: Match) -> Preprocessing:
    options = clues.options
    if match.is_generic:
        default = Decision(match.training, "assumed", "a common choice; the model does not say")
    else:
        family = match.trained_as or match.family
        default = Decision(match.training, "family default", f"as {family} is trained")
    stated = _from_metadata(clues, match) or _from_side_files(clues, match) or default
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
        resize = replace(resize, reason=f"{resize.reason} is padded; dsgen pads right and below")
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


def _from_metadata(clues: Clues, match: Match) -> Decision[Training] | None:
    metadata = clues.evidence.metadata
    if clues.ultralytics and clues.ultralytics.is_signed:
        generic = UNIT_RANGE if match.task in ("classification", "embedding") else YOLO
        training = generic if match.is_generic else match.training
        return Decision(training, "metadata", "an Ultralytics export")
    # Windows ML's annotations. An absent range means 0 to 255.
    if pixel_format := metadata.get("Image.BitmapPixelFormat", "").lower():
        pixel_range = metadata.get("Image.NominalPixelRange", "").lower()
        levels = {"normalized_0_1": UNIT_RANGE, "normalized_1_1": Training(2 / 255, (1.0,))}
        training = replace(
            levels.get(pixel_range, PIXELS),
            color="bgr" if pixel_format.startswith("bgr") else "rgb",
            resize=match.training.resize,
        )
        return Decision(training, "metadata", "the model's `Image` annotations")
    return None


def _from_side_files(clues: Clues, match: Match) -> Decision[Training] | None:
    side_files = clues.evidence.side_files
    if not match.is_generic or not describes(side_files.config, clues, match):
        return None
    if side_files.preprocessor and (training := _of_processor(side_files.preprocessor, match)):
        training = replace(training, **fit_of_processor(side_files.preprocessor))
        return Decision(training, "side file", "preprocessor_config.json")
    settings = timm_settings(side_files.config)
    if training := _checked(1 / 255, settings.get("mean"), settings.get("std")):
        return Decision(training, "side file", "config.json")
    return None


def describes(config: Mapping[str, Any], clues: Clues, match: Match) -> bool:
    """False where `config.json` is plainly about another model in the same folder."""
    names = names_in(config)
    classes = len(names[0]) if names else config.get("num_classes")
    if match.task == "embedding" and timm_settings(config):
        return config.get("num_features") in (None, clues.outputs[0].size)
    if match.classes is None:
        return clues.input_name == "pixel_values" or (classes is None and match.task != "raw")
    return classes in (None, match.classes)


def _of_processor(settings: Mapping[str, Any], match: Match) -> Training | None:
    """An absent key means the default of transformers' processors: rescale and normalise."""
    scale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1.0
    flips = settings.get("do_flip_channel_order", False)  # MobileViT, which has no statistics
    if flips or not settings.get("do_normalize", True):
        training = _checked(scale, 0.0, 1.0)
    else:
        usual = match.training if any(match.training.mean) else IMAGENET
        mean, std = settings.get("image_mean", usual.mean), settings.get("image_std", usual.std)
        training = _checked(scale, mean, std)
    return training and replace(training, color="bgr" if flips else "rgb")


def fit_of_processor(settings: Mapping[str, Any]) -> dict[str, Any]:
    scaled, size, keeps_proportions = processor_sizes(settings)
    if scaled is None:
        return {"resize": "letterbox-top-left" if keeps_proportions else "stretch"}
    if (
        size
        and (keeps_proportions or scaled != size)
        and min(scaled[0] - size[0], scaled[1] - size[1]) >= 0
    ):
        return {"resize": "crop", "crop": Crop(scaled, keeps_proportions)}
    return {}


def _checked(scale: object, mean: object, std: object) -> Training | None:
    scales, means, stds = _numbers(scale), _numbers(mean), _numbers(std)
    if len(scales) == 1 and means and stds and min(scales + stds) > 1e-9:
        return Training(scales[0], means, stds)
    return None


def _numbers(value: object) -> tuple[float, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    numbers = tuple(float(n) for n in items if isinstance(n, int | float) and abs(n) < 1e9)
    return numbers if len(numbers) == len(items) else ()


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
        elif node.op not in KEEPS_VALUES | {"Resize", "Pad", "Gather"}:
            return
        tensor = node.outputs[0]
