"""Decoding a model's outputs for pictures without objects, where wrong readings show."""

from collections.abc import Mapping

import numpy as np

from dsgen.decoding.box_decoder import BoxDecoder
from dsgen.decoding.decoders import Tables, declared
from dsgen.decoding.meanings import Boxes
from dsgen.families.clues import Clues
from dsgen.families.first_layers import fed
from dsgen.families.match import Veto
from dsgen.graph.builder import Array, Builder
from dsgen.graph.opset import BASELINE
from dsgen.graph.runtime import Session
from dsgen.graph.scenes import scene
from dsgen.model.graph import Graph
from dsgen.model.tensors import TensorInfo
from dsgen.sidecars.training import Training

_GRAY = 114
_MANY = 100
_CONFIDENT = 0.6
_DENSE_FROM_ROWS = 400


def veto(clues: Clues, boxes: Boxes, training: Training) -> Veto | None:
    """None too where the model cannot be run."""
    made_up = scene(clues.height, clues.width)
    outputs = clues.run(
        fed(np.stack([made_up, np.full_like(made_up, _GRAY)]), training, clues.channels)
    )
    if not outputs:
        return None
    with np.errstate(all="ignore"):
        found = [_judge(*each) for each in zip(*_decoded(clues, boxes, outputs), strict=True)]
    return max(filter(None, found), key=lambda each: each.is_certain, default=None)


def _decoded(clues: Clues, boxes: Boxes, outputs: Mapping[str, Array]) -> tuple[Array, Array]:
    inputs = tuple(TensorInfo(o.name, o.dtype, (None, *o.shape)) for o in clues.outputs)
    b = Builder(Graph(inputs, (), (), {}, {"": BASELINE}))
    decoder = BoxDecoder(boxes, clues.height, clues.width, clues.evidence.release)
    corners, scores, _ = decoder.candidates(b, Tables(b))
    names = b.fresh("corners"), b.fresh("scores")
    graph = b.finish({corners: declared(names[0]), scores: declared(names[1])})
    found = Session(graph).run(outputs)
    return found[names[0]], found[names[1]][..., 0]


def _judge(corners: Array, scores: Array) -> Veto | None:
    # Lists of a fixed length fill their unused rows with zeros or with -1.
    used = corners.any(axis=1) & (scores != -1)
    corners, scores = corners[used], scores[used]
    if not len(scores):
        return None
    if not np.isfinite(scores).all():
        return Veto("scores that are not numbers", is_certain=False)
    if scores.min() < -0.01 or scores.max() > 1.01:
        return Veto(f"scores from {scores.min():.3g} to {scores.max():.3g}, not from 0 to 1")
    centres, sizes = (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
    if (abs(centres - 0.5) < 1).all(axis=1).mean() < 0.5:
        return Veto("boxes that lie far off the picture", is_certain=False)
    if (sizes < 0).any(axis=1).mean() > 0.5 and len(scores) >= _DENSE_FROM_ROWS:
        return Veto("boxes whose width or height is below 0", is_certain=False)
    low, high = np.quantile(centres, [0.05, 0.95], axis=0)
    if len(scores) >= _DENSE_FROM_ROWS and max(*abs(low), *abs(high)) < 0.1:
        return Veto("boxes that all lie in one corner", is_certain=False)
    if (count := _places(corners[scores > _CONFIDENT])) >= _MANY:
        return Veto(f"{count} confident boxes on a picture without objects", is_certain=False)
    return None


def _places(corners: Array) -> int:
    """How many boxes remain when those of about the same size and place count once."""
    sizes = np.maximum(corners[:, 2:] - corners[:, :2], 1e-3)
    scale = np.round(np.log2(sizes))
    cells = np.floor((corners[:, :2] + corners[:, 2:]) / 2 / 2 ** (scale - 1))
    return len(np.unique(np.hstack([scale, cells]), axis=0))
