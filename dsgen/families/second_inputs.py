"""Inputs besides the image become constants, since nvinfer feeds only the image."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from math import prod
from typing import TYPE_CHECKING

from dsgen.decoding.second_inputs import known_input, plain
from dsgen.errors import DsgenError
from dsgen.families.match import SecondInput
from dsgen.model.graph import Graph, Node
from dsgen.model.tensors import TensorInfo, image_among

if TYPE_CHECKING:
    from dsgen.graph.builder import Array

_ROW_WIDTHS = ((4,), (5,), (6,), (7,))


def with_one_input(
    graph: Graph, size: tuple[int, int], measured: Mapping[str, SecondInput]
) -> tuple[Graph, list[str]]:
    """With a phrase for each change. `size` is (h, w)."""
    image = image_among(graph.inputs)
    others = [tensor for tensor in graph.inputs if tensor is not image]
    changes = []
    for tensor in others:
        how = ""
        if tensor.name in graph.consumers:
            given = measured.get(tensor.name) or _known(tensor, size)
            if tensor.name not in measured and len(set(given.values)) == len(given.values) == 2:
                given, how = _in_its_order(graph, image, tensor, given, size)
            graph = _folded(graph, image, tensor, given)
        changes.append(f"folded input '{tensor.name}' into the graph{how}")
    return replace(graph, inputs=(image,)) if others else graph, changes


def _known(tensor: TensorInfo, size: tuple[int, int]) -> SecondInput:
    values, declared = known_input(tensor.name, *size) or (), tensor.shape or ()
    last = size if "mask" in plain(tensor.name) else (max(2, len(values)),)
    usual = ((1,) * len(declared) + last)[len(last) :] if tensor.shape is not None else (1, *last)
    dims = [own or dim for own, dim in zip_longest(declared, usual)]
    if len(dims) > len(last):
        dims[0] = 1
    if not values or (len(values) > 1 and prod(dims) != len(values)):
        raise DsgenError(
            f"the model has a second input, {tensor}, and nvinfer feeds only the image",
            "let --reference record it from your script, or export it as a constant",
        )
    return SecondInput(tuple(dims), values)


def _in_its_order(
    graph: Graph, image: TensorInfo, tensor: TensorInfo, usual: SecondInput, size: tuple[int, int]
) -> tuple[SecondInput, str]:
    """The width is the value that moves a box's first coordinate. TensorFlow's is a y, though."""
    import numpy as np

    from dsgen.graph.runtime import CannotRun, Session

    shape = image.shape or ()
    dims = (*size, shape[3]) if shape[3] in (1, 3) else (shape[1] or 3, *size)
    picture = np.random.default_rng(0).random((shape[0] or 1, *dims)).astype(image.dtype)

    def run(*values: int) -> list["Array"]:
        part = _folded(graph, image, tensor, replace(usual, values=values))
        for other in graph.inputs:
            if other not in (image, tensor) and other.name not in graph.producers:
                part = _folded(part, image, other, _known(other, size))
        found = Session(replace(part, inputs=(replace(image, shape=None),))).run(
            {image.name: picture}
        )
        return [v.reshape(-1, v.shape[-1]) for v in found.values() if v.shape[-1:] in _ROW_WIDTHS]

    reason, side = "assumed from its name", max(size)
    is_x_first = not re.search("tf|keras", graph.exporter[0])
    with suppress(CannotRun, DsgenError):
        runs = (run(2 * side, side), run(side, 2 * side)) if is_x_first else ()
        for one, other in zip(*runs, strict=True):
            growth = abs(one).mean(axis=0) - abs(other).mean(axis=0)
            if (growth > 0).sum() == (growth < 0).sum() == 2:
                values = size[::-1] if growth[growth != 0][0] > 0 else size
                usual, reason = replace(usual, values=values), "a run shows it"
    return usual, f", {'height' if usual.values == size else 'width'} first ({reason})"


def _folded(graph: Graph, image: TensorInfo, tensor: TensorInfo, given: SecondInput) -> Graph:
    import numpy as np

    from dsgen.graph.builder import Builder

    b, declared = Builder(graph, empty=True), tensor.shape or ()
    shape = b.ints(given.shape)
    if given.shape[:1] == (1,) and declared[:1] != (1,):  # a row for each picture
        own = declared[0] if declared else None
        batch = b.ints([own]) if own else b.slice(b.op("Shape", image.name), 0, 0, 1)
        shape = b.concat([batch, b.ints(given.shape[1:])], 0)
    is_whole = len(given.values) == np.prod(given.shape)
    values = np.reshape(given.values, given.shape) if is_whole else given.values
    fill = Node("Expand", (b.constant(values, tensor.dtype), shape), (tensor.name,))
    return replace(graph, nodes=(*b.nodes, fill, *graph.nodes), constants=b.constants)
