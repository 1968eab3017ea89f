"""What an engine should give: test inputs, and a sample of onnxruntime's outputs for them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.vocabulary import ColorFormat
from dsgen.graph.builder import Array
from dsgen.graph.dependence import value_reads
from dsgen.graph.runtime import CannotRun, Session
from dsgen.graph.scenes import scene
from dsgen.model.graph import Graph

Tensors = Mapping[str, Array]

VARIANTS = 5
_RANKINGS = {"TopK", "NonMaxSuppression", "NonZero"}
_CHOICES = {*_RANKINGS, "ArgMax", "ArgMin", "Hardmax"}
_NUMBERS, _FIRST_ROWS = 512, 16
_LEAST_SPREAD = 1e-4
"""FP16 loses digits below this."""


def made_up_picture() -> Image.Image:
    """One of the user's would travel on into git and images."""
    return Image.fromarray(scene(180, 320))


def variants(picture: Image.Image, shape: tuple[int, ...], config: InferConfig) -> Array:
    """Inputs that differ. They have few levels, so that a stored one is small."""
    is_last = bool(config["network-input-order"])
    if len(shape) != 3 or shape[2 if is_last else 0] not in (1, 3):
        noise = np.random.default_rng(0).random((VARIANTS, 4099), np.float32)
        return np.stack([np.resize(numbers, shape) for numbers in noise])
    height, width, channels = shape if is_last else (*shape[1:], shape[0])
    first = picture.resize((width, height), Image.Resampling.NEAREST)
    scenes = (Image.fromarray(scene(height, width, seed)) for seed in (1, 2))
    pictures = first, next(scenes), ImageOps.mirror(first), ImageOps.invert(first), next(scenes)
    mode = "L" if channels == 1 else "RGB"
    pixels = np.stack([np.atleast_3d(np.asarray(each.convert(mode))) for each in pictures]) | 7
    pixels = pixels[..., ::-1] if config.color_format == ColorFormat.BGR else pixels
    offsets = np.resize((config["offsets"] or (0,))[:channels], channels).astype(np.float32)
    values = (pixels - offsets) * (config["net-scale-factor"] or 1)
    return np.asarray(values if is_last else values.transpose(0, 3, 1, 2), np.float32)


def reference(graph: Graph, inputs: Tensors) -> list[Tensors]:
    """Each variant runs alone, so that the model's own batch plays no part."""
    session, batch = Session(graph), (graph.inputs[0].shape or (1,))[0] or 1
    runs = [
        session.run({name: values[[number] * batch] for name, values in inputs.items()})
        for number in range(VARIANTS)
    ]
    for name, first in runs[0].items():
        if any(run[name].shape != first.shape or not np.isfinite(run[name]).any() for run in runs):
            raise CannotRun(f"'{name}' has no numbers, or its length depends on the picture")
    return [{n: v[0] if v.shape[:1] == (batch,) else v for n, v in run.items()} for run in runs]


def liveliest(runs: Sequence[Tensors]) -> int:
    """On a picture that leaves a detector cold, a blind engine would pass."""
    spreads = [[values[np.isfinite(values)].std() for values in run.values()] for run in runs]
    return int(np.log(np.add(spreads, _LEAST_SPREAD)).sum(axis=1).argmax())


def tables(graph: Graph, runs: Sequence[Tensors], variant: int) -> Iterator[dict[str, Any]]:
    """Outputs that follow from a ranking are the columns of one table. Any other is one row.

    Each number has a spread of its own, since boxes in pixels would hide the scores beside them.
    """
    jumpy = _following(graph, _CHOICES)
    ranked = _following(graph, _RANKINGS) if jumpy.issuperset(runs[0]) else jumpy
    groups: dict[int | str, list[str]] = {}
    for name, values in runs[0].items():
        is_scores = values.ndim < 2 and (values.size < 2 or (values != values.round()).any())
        groups.setdefault(name if is_scores or name not in ranked else len(values), []).append(name)
    for key, names in groups.items():
        rows, is_sorted = key if isinstance(key, int) else 1, key in ranked
        outputs, columns, is_finite = {}, [], True
        for name in names:
            values = np.stack([run[name] for run in runs]).reshape(len(runs), rows, -1)
            values, finite = np.sort(values) if is_sorted else values, np.isfinite(values)
            places = np.random.default_rng(0).permutation(np.flatnonzero(finite.all((0, 1))))
            is_still = (values == values[0, 0]).all((0, 1))[places]
            places = places[is_still.argsort(kind="stable")][: _NUMBERS // min(rows, _FIRST_ROWS)]
            outputs[name] = values[0].size, places.tolist()
            is_finite &= bool(finite.all())
            columns.append(values[..., places].astype(np.float64))
        table = np.concatenate(columns, axis=2)
        spreads = table.std((0, 1)) + np.abs(table).mean((0, 1)) / 50 + _LEAST_SPREAD
        yield {
            "outputs": outputs,
            "rows": rows,
            "is_sorted": is_sorted,
            "is_finite": is_finite,
            "counted": len(spreads) - len(spreads) // (10 if names[0] in jumpy else 50),
            "spreads": spreads.round(7).tolist(),
            "first_rows": table[variant, : min(_FIRST_ROWS, (rows + 1) // 2)].round(7).tolist(),
        }


def _following(graph: Graph, ops: set[str]) -> set[str]:
    """These tensors can jump when a score moves a little. The values of a TopK cannot."""
    found: set[str] = set()
    for node in graph.nodes:
        if found.intersection(value_reads(node)):
            found.update(filter(None, node.outputs))
        elif node.op in ops:
            found.add(node.outputs[-1])
    return found
