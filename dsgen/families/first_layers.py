"""What the weights of the first layers say about the input that they were trained on.

Training centres the channels after each convolution. The input that leaves their means smallest,
on pictures with natural statistics, is most likely the right one.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dsgen.families.clues import Clues
from dsgen.families.match import Match
from dsgen.graph.builder import Array
from dsgen.graph.scenes import scene
from dsgen.model.graph import Graph, Node
from dsgen.sidecars.training import CAFFE, IMAGENET, PIXELS, SIGNED_RANGE, UNIT_RANGE, Training

RANGES = (PIXELS, CAFFE, UNIT_RANGE, SIGNED_RANGE, IMAGENET)
# A faint input leaves only the biases, which look centred whatever was right.
_HANDICAPS = (0.0, 0.08, 0.44, 0.4, 0.4)
_USUAL_BONUS = 0.08
_LAYERS, _PICTURES, _LARGEST_SIDE = 4, 2, 160
_AFFINE = ("BatchNormalization", "Add", "Mul", "Sub", "Identity")


def fed(pictures: Array, training: Training, channels: int) -> Array:
    """RGB bytes, [count, height, width, 3], as a batch for the model."""
    pixels = pictures.astype(np.float32)
    if channels == 1:
        pixels = pixels.mean(axis=3, keepdims=True)
    elif training.color == "bgr":
        pixels = pixels[..., ::-1]
    mean, std = (np.mean(v) if channels == 1 else v for v in (training.mean, training.std))
    values = (pixels * training.scale - mean) / std
    return np.ascontiguousarray(values.transpose(0, 3, 1, 2), np.float32)


def likelier(clues: Clues, match: Match, fits: Mapping[Training, float]) -> Training | None:
    """The input that the weights speak for, where that is not the one that `match` expects.

    `fits` are the model's `misfits`.
    """
    scores, usual = dict(fits), match.training
    if not scores or clues.graph is None:
        return None
    own = min(RANGES, key=lambda other: _distance(other, usual))
    scores[own] -= _USUAL_BONUS
    best = min(scores, key=scores.__getitem__)
    changes_span = _is_wide(best) != _is_wide(usual)
    if best == own or not (match.is_generic or changes_span):
        return None
    if not (changes_span and _is_wide(best)) and not _looks_trained(clues.graph):
        return None
    if not match.is_generic and match.older_training and not _is_wide(best):
        return match.older_training
    return replace(best, resize=usual.resize) if best == CAFFE else in_order_of(usual, best)


def _distance(one: Training, other: Training) -> float:
    grays = np.array([0, 255], np.uint8).reshape(2, 1, 1, 1)
    return float(abs(fed(grays, one, 1) - fed(grays, other, 1)).sum())


def misfits(clues: Clues) -> dict[Training, float]:
    """For each of `RANGES`: the lower, the more likely. Empty where the graph does not tell."""
    layers = _first_layers(clues.graph) if clues.graph and clues.may_run else []
    if len(layers) < 2:
        return {}
    shown = np.stack([scene(clues.height, clues.width, n) for n in range(_PICTURES)])
    taps = [_after_affine(clues, layer) for layer in layers]
    run = clues.runner(taps)
    # Convolutions take any size, and a part of a picture has the same statistics.
    for part in (shown[:, :_LARGEST_SIDE, :_LARGEST_SIDE], shown):
        results = [run(fed(part, training, clues.channels)) for training in RANGES]
        if all(results):
            break
    else:
        return {}
    scores = np.array(_HANDICAPS)
    for tap in taps:
        values = [result[tap].astype(np.float32).swapaxes(0, 1) for result in results]
        means = abs(np.array([each.reshape(len(each), -1).mean(axis=1) for each in values]))
        floor = 0.3 * np.median(means[RANGES.index(SIGNED_RANGE)]) + 1e-9
        scores += np.log(means + floor).mean(axis=1) / len(taps)
    return dict(zip(RANGES, scores.tolist(), strict=True)) if np.isfinite(scores).all() else {}


def _looks_trained(graph: Graph) -> bool:
    """Random filters are independent of each other and equally strong. Trained ones are not."""
    ratios, spreads = [], []
    for layer in _first_layers(graph):
        weights = graph.constants[layer.input(1)].array.astype(float)
        filters = weights.reshape(len(weights), -1)
        filters = filters[np.linalg.norm(filters, axis=1) > 1e-12]
        if len(filters) > 1:
            norms = np.linalg.norm(filters, axis=1, keepdims=True)
            spreads.append(norms.std() / norms.mean())
            filters /= norms
            likeness = (filters @ filters.T)[~np.eye(len(filters), dtype=bool)]
            ratios.append(np.sqrt((likeness**2).mean() * filters.shape[1]))
    return bool(ratios and (np.mean(ratios) >= 1.2 or ratios[0] >= 1.3 or np.mean(spreads) > 0.4))


def _is_wide(training: Training) -> bool:
    """Whether the values keep the span of pixels."""
    return training.scale / max(training.std) > 0.2


def in_order_of(other: Training, training: Training) -> Training:
    """`training`'s numbers, for the colour order and the resizing of `other`."""
    order = 1 if other.color == training.color else -1
    return replace(
        other, scale=training.scale, mean=training.mean[::order], std=training.std[::order]
    )


def _first_layers(graph: Graph) -> list[Node]:
    convolutions = (node for node in graph.nodes if node.op == "Conv")
    weights = ((node, graph.constants.get(node.input(1))) for node in convolutions)
    return [node for node, own in weights if own and own.is_numpy and own.shape[0] > 4][:_LAYERS]


def _after_affine(clues: Clues, node: Node) -> str:
    """The tensor after the batch norm, where that is not folded into the convolution."""
    assert clues.graph
    while len(users := clues.graph.consumers.get(node.outputs[0], [])) == 1:
        others = [name for name in users[0].inputs if name != node.outputs[0]]
        makers = (clues.maker(name) for name in others)
        if users[0].op not in _AFFINE or any(m and m.op != "Constant" for m in makers):
            break
        node = users[0]
    return node.outputs[0]
