"""How a model's own code feeds it: recorded, solved, and checked on one more picture."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from dsgen.decision import Decision
from dsgen.errors import DsgenError
from dsgen.families.match import Measurement, SecondInput
from dsgen.families.second_inputs import with_one_input
from dsgen.frameworks.recording import ONE_MODEL, ModelCall, Recording
from dsgen.graph.builder import Array
from dsgen.graph.runtime import CannotRun, Session
from dsgen.graph.scenes import scene
from dsgen.model.graph import Graph
from dsgen.model.info import ModelInfo
from dsgen.model.layout import as_nchw, find_layout
from dsgen.options import Color, Layout
from dsgen.plan.spec import Preprocessing
from dsgen.prepare.preprocessing import as_measured
from dsgen.prepare.rehearsal import feeder
from dsgen.prepare.solving import SHAPES, Located, as_constant, grid, locate, second_input, solve
from dsgen.sidecars.training import Training

SAME = 0.02
"""Outputs that differ by less, as a share of their spread, are the same: a GPU's FP16 does so."""
_FAINT_SCORES = 0.01
"""The least spread that scores are held against: FP16 alone moves faint ones by 2% of theirs."""
_MOST_CHANNELS = 4
_OTHER_SHAPE = (1200, 800)
_SAME_LEVELS = 3.0
"""And more for a small input, where a letterbox may round to another row."""

Run = Callable[[Array], list[Array]]


@dataclass(frozen=True)
class Measured:
    """A measurement, and what else its run showed."""

    result: Measurement
    runtime: str
    has_one_size: bool
    is_exact: bool
    """Whether the result says all that the script does."""
    export_error: float | None
    """How far the file's outputs are from the script's. None where they cannot be compared."""
    effect_of: Callable[[Preprocessing], str]
    """What another preprocessing does to the outputs, as the end of a sentence."""


def held_out(shape: tuple[int, int] = _OTHER_SHAPE) -> Image.Image:
    return Image.fromarray(scene(213, 320, seed=1)).resize(shape, Image.Resampling.BICUBIC)


def measure(info: ModelInfo, record: Callable[[Image.Image], Recording]) -> Measured:
    recordings, calls, grids = [], [], []
    for shape in SHAPES:
        recordings.append(record(grid(shape)))
        call, found = _fed_the_picture(recordings[-1])
        calls.append(call)
        grids.append(found)
    layout, size = _fitting(info, calls[0], grids[0], recordings[0])
    training, differences = solve(grids)
    inputs = dict(_second_inputs(info, calls, grids, recordings[0]))

    # Only a picture of the file's own shape makes such a script feed the file's size.
    is_other = size != grids[0].planes.shape[1:]
    check = record(held_out((2 * size[1], 2 * size[0]) if is_other else _OTHER_SHAPE))
    call, wanted = _most_like(check, training)
    run, error = _runner(info, call, layout, wanted), None
    if run and (error := _export_error(info, run(wanted), call.outputs)) and error > SAME:
        for other, tensor in _before_normalising(training, wanted):
            if (own := _export_error(info, run(tensor), call.outputs)) is not None and own <= SAME:
                training, wanted, error = other, tensor, own  # the export normalises by itself
                break

    def effect_of(chosen: Preprocessing) -> str:
        given = feeder(chosen, (wanted.shape[1], wanted.shape[2]))(check.picture)[0]
        return _effect(run, wanted, given)

    if _levels_apart(training, check.picture, wanted) > _SAME_LEVELS + 250 / min(size):
        differences = differences or ["it makes another tensor of a further picture"]
    notes = [note for each in (*recordings, check) for note in each.notes][:2]
    effect = effect_of(as_measured(Decision(training, "measured")))
    if not differences:
        notes.append(f"checked on a third picture: the inputs agree but for fine detail; {effect}")
    else:
        notes.append(f"nvinfer cannot follow the reference: {', and '.join(differences)}; {effect}")
    has_one_size = bool((grids[0].size == grids[1].size).all())
    if not has_one_size and None in (info.image_shape or (None, None))[1:]:
        notes.append("the reference's size follows the picture's; dsgen took that for 1280x720")
    reason = "the nearest to the reference" if differences else f"as fed in {call.runtime}"
    result = Measurement(size, layout, training, inputs, reason, tuple(dict.fromkeys(notes)))
    return Measured(result, call.runtime, has_one_size, not differences, error, effect_of)


def effect_in(
    graph: Graph | None, wanted: Preprocessing, chosen: Preprocessing, size: tuple[int, int]
) -> str | None:
    """For a rewritten graph. None where both give it the same."""
    theirs, ours = (feeder(each, size)(held_out())[0] for each in (wanted, chosen))
    if (distance(theirs, ours) or 0) < 1e-3:
        return None

    def run(one: Array) -> list[Array]:
        assert graph
        return list(Session(graph).run({graph.inputs[0].name: one[None]}).values())

    return _effect(run if graph else None, theirs, ours)


def _effect(run: Run | None, wanted: Array, given: Array) -> str:
    changes = map(distance, run(wanted), run(given)) if run else ()
    change = max((each for each in changes if each is not None), default=None)
    if change is None:
        return "its effect on the outputs is not known"
    return f"that changes the outputs by {change:.0%}"


def _image_of(call: ModelCall) -> tuple[str, Layout, Array] | None:
    """The input's name and layout, and its first picture as [channels, height, width]."""
    for name, array in sorted(call.inputs.items(), key=lambda item: -item[1].size):
        one = array[0] if array.ndim == 4 and len(array) else array
        if one.ndim == 3 and one.shape[0] <= _MOST_CHANNELS < min(one.shape[1:]):
            return name, "NCHW", one.astype(np.float32)
        if one.ndim == 3 and one.shape[2] <= _MOST_CHANNELS < min(one.shape[:2]):
            return name, "NHWC", one.astype(np.float32).transpose(2, 0, 1)
    return None


def _fed_the_picture(recording: Recording) -> tuple[ModelCall, Located]:
    """Not a warm-up, nor the mirrored copy that some scripts add."""
    images = ((call, _image_of(call)) for call in recording.calls)
    tried = ((call, locate(recording.picture, image[2])) for call, image in images if image)
    found = [(call, located) for call, located in tried if located]
    found = [pair for pair in found if not pair[1].is_mirrored] or found
    if not found:
        shapes = ", ".join(str(list(a.shape)) for a in recording.calls[-1].inputs.values())
        cause = f"feeds its model {shapes}, in which dsgen does not find the picture of {{}}"
        raise recording.refusal(cause, ONE_MODEL)
    if len({call.model for call, _ in found}) > 1:
        names = ", ".join(call.model.split()[0] for call, _ in found)
        raise recording.refusal(f"runs several models ({names})", ONE_MODEL)
    if len(found) > 1:
        raise recording.refusal("feeds its model the picture in several ways", ONE_MODEL)
    return found[0]


def _fitting(
    info: ModelInfo, call: ModelCall, fed: Located, recording: Recording
) -> tuple[Layout, tuple[int, int]]:
    """The file's layout and size. A model in PyTorch takes other sizes than its export."""
    found, image, shape = find_layout(info), _image_of(call), info.image_shape
    assert image
    layout = found.value if found else image[1]
    channels, height, width = fed.planes.shape
    own = as_nchw(shape, layout)[1:] if shape and len(shape) == 4 else (None,) * 3
    size = (own[1] or height, own[2] or width)
    if own[0] not in (None, channels) or (
        size != (height, width) and call.runtime == "onnxruntime"
    ):
        cause = f"feeds {list(call.inputs[image[0]].shape)}, but the model's input is {info.image}"
        raise recording.refusal(cause, "give the script that belongs to this model")
    return layout, size if call.runtime == "PyTorch" else (height, width)


def _others(info: ModelInfo, call: ModelCall) -> dict[str, Array]:
    """By the file's names. PyTorch's arguments may have only their order."""
    image = _image_of(call)
    given = {name: array for name, array in call.inputs.items() if not image or name != image[0]}
    names = [tensor.name for tensor in info.inputs if tensor is not info.image]
    unnamed = [array for name, array in given.items() if name.isdecimal()]
    return dict(zip(names, unnamed, strict=False)) | {n: given[n] for n in names if n in given}


def _second_inputs(
    info: ModelInfo, calls: Sequence[ModelCall], grids: Sequence[Located], recording: Recording
) -> Iterator[tuple[str, SecondInput]]:
    first, second = (_others(info, call) for call in calls)
    for name in sorted(first.keys() & second.keys()):
        if (solved := second_input(grids, [first[name], second[name]])) is None:
            cause = f"makes '{name}' from the picture, and nvinfer feeds only one input"
            raise recording.refusal(cause, "export the model with that step inside")
        yield name, solved


def _levels_apart(training: Training, picture: Image.Image, wanted: Array) -> float:
    """In pixel values, over areas so large that the way of resampling does not matter."""
    chosen = as_measured(Decision(training, "measured"))
    given = feeder(chosen, (wanted.shape[1], wanted.shape[2]))(picture)[0]
    if given.shape != wanted.shape:
        return np.inf
    steps = (
        abs(np.array(training.mix)[:, :3]).sum(1) if training.mix else 1 / np.array(training.std)
    )
    planes = ((given - wanted) / steps[:, None, None].clip(steps.max() / 100)).astype(np.float32)
    coarse = (Image.fromarray(plane).resize((8, 8), Image.Resampling.BOX) for plane in planes)
    return float(np.nan_to_num(np.mean([abs(np.asarray(each)) for each in coarse]), nan=np.inf))


def _most_like(check: Recording, training: Training) -> tuple[ModelCall, Array]:
    fed = [(call, image[2]) for call in check.calls if (image := _image_of(call))]
    if not fed:
        raise check.refusal("feeds its model no picture in a further run", ONE_MODEL)
    return min(fed, key=lambda pair: _levels_apart(training, check.picture, pair[1]))


def _runner(info: ModelInfo, call: ModelCall, layout: Layout, planes: Array) -> Run | None:
    """The user's file with the other inputs of this call. None where it does not run here."""
    image = info.image
    if not (info.graph and image and image.shape and len(image.shape) == 4):
        return None
    constants = {name: as_constant(array) for name, array in _others(info, call).items()}
    with suppress(CannotRun, DsgenError):
        size = planes.shape[1], planes.shape[2]
        graph = with_one_input(info.graph, size, {n: c for n, c in constants.items() if c})[0]
        session, batch = Session(graph), image.shape[0] or 1

        def run(one: Array) -> list[Array]:
            one = one.round().clip(0, 255) if image.dtype == "uint8" else one
            fed = np.stack([one if layout == "NCHW" else one.transpose(1, 2, 0)] * batch)
            return list(session.run({image.name: fed.astype(image.dtype)}).values())

        run(planes)
        return run
    return None


def distance(wanted: Array, given: Array) -> float | None:
    """As a share of the spread of `wanted`. None for tensors of different sizes."""
    if wanted.size != given.size or not wanted.size:
        return None
    wanted, given = (
        np.nan_to_num(a.astype(float), posinf=0, neginf=0).reshape(wanted.squeeze().shape)
        for a in (wanted, given)
    )
    whole = _share(wanted, given, 1e-6)
    if wanted.ndim != 2:
        return whole
    # In a table, boxes in pixels would hide the scores beside them.
    wanted, given = (wanted.T, given.T) if len(wanted) > len(wanted.T) else (wanted, given)
    are_scores = ((wanted >= 0) & (wanted <= 1)).all(axis=1)
    if are_scores.all() or not are_scores.any():
        return whole
    return max(whole, _share(wanted[are_scores], given[are_scores], _FAINT_SCORES))


def _share(wanted: Array, given: Array, least_spread: float) -> float:
    spread = max(float(wanted.std()), 0.1 * float(abs(wanted).mean()), least_spread)
    return float(np.sqrt(np.mean((wanted - given) ** 2))) / spread


def _export_error(info: ModelInfo, ours: Sequence[Array], theirs: Sequence[Array]) -> float | None:
    """The worst output against its best counterpart. An export may transpose, or add a softmax."""
    picks_rows = bool(info.graph and info.graph.ops & {"TopK", "NonMaxSuppression"})

    def distances(own: Array, other: Array) -> Iterator[float | None]:
        own = own[:1] if own.size > other.size and own.ndim else own  # a baked batch
        own, other = own.squeeze().astype(float), other.squeeze().astype(float)
        if own.size != other.size or not own.size:
            return
        powers = np.exp(other - other.max())
        for axis in range(other.ndim):
            yield distance(own, powers / powers.sum(axis, keepdims=True).clip(1e-300))
            yield from (distance(own, np.moveaxis(other, axis, to)) for to in (0, -1))
        yield from (distance(own, each) for each in (other, 0.5 + np.tanh(other / 2) / 2))
        if picks_rows and own.shape == other.shape and own.ndim:  # a near tie orders them anew
            yield distance(np.sort(own, 0), np.sort(other, 0))

    best = (
        min((d for other in theirs for d in distances(own, other) if d is not None), default=None)
        for own in ours
    )
    return max((each for each in best if each is not None), default=None)


def _before_normalising(training: Training, tensor: Array) -> Iterator[tuple[Training, Array]]:
    if training.mix:
        return
    pixels = tensor * np.reshape(training.std, (-1, 1, 1)) + np.reshape(training.mean, (-1, 1, 1))
    for top in (1, 255):
        plain = replace(training, mean=(0,) * len(pixels), std=(top,) * len(pixels))
        yield plain, pixels / top
        if training.color != "gray":
            color: Color = "bgr" if training.color == "rgb" else "rgb"
            yield replace(plain, color=color, fill=plain.fill[::-1]), pixels[::-1] / top
