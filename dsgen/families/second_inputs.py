"""Inputs besides the image become constants, since nvinfer feeds only the image."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dsgen.decoding.second_inputs import known_input
from dsgen.errors import DsgenError
from dsgen.families.match import SecondInput
from dsgen.model.graph import Graph, Node
from dsgen.model.tensors import TensorInfo, image_among


def with_one_input(
    graph: Graph, size: tuple[int, int], measured: Mapping[str, SecondInput]
) -> tuple[Graph, list[str]]:
    """With a phrase for each change. `size` is (h, w)."""
    image = image_among(graph.inputs)
    others = [tensor for tensor in graph.inputs if tensor is not image]
    for tensor in others:
        if tensor.name in graph.consumers:
            graph = _folded(graph, image, tensor, measured.get(tensor.name) or _known(tensor, size))
    changes = [f"folded input '{tensor.name}' into the graph" for tensor in others]
    return replace(graph, inputs=(image,)) if others else graph, changes


def _known(tensor: TensorInfo, size: tuple[int, int]) -> SecondInput:
    values, declared = known_input(tensor.name, *size), tensor.shape or ()
    usual = size if tensor.name == "pixel_mask" else (2,)
    if values is None or len(declared) != len(usual) + 1:
        raise DsgenError(
            f"the model has a second input, {tensor}, and nvinfer feeds only the image",
            "let --reference record it from your script, or export it as a constant",
        )
    dims: Sequence[int] = [own or dim for own, dim in zip(declared[1:], usual, strict=True)]
    return SecondInput((1, *dims), values)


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
