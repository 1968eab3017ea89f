"""FP16 written into a graph, for a TensorRT that takes its precision from the model alone."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from dsgen.graph import runtime  # noqa: F401 - it loads onnxruntime without telemetry
from dsgen.model.graph import Graph
from dsgen.model.half_precision import LARGEST_HALF, risks
from dsgen.model.onnx.write import converted
from dsgen.model.ops import QUANTISERS
from dsgen.model.tensors import TYPE_CODES

_DOWN_AND_UP = [("Cast", TYPE_CODES[name]) for name in ("float16", "float32")]


def in_half_precision(graph: Graph, keep: Collection[str] = ()) -> Graph:
    """Inputs and outputs stay float32, and so do the nodes named in `keep` and known risks."""
    from onnxruntime.transformers import float16

    if any(value.type_code == TYPE_CODES["float16"] for value in graph.constants.values()):
        return graph
    risky = {node for risk in risks(graph) for node in risk.nodes}
    # The converter knows a node by its name, and names its casts after it.
    nodes = tuple(replace(node, name=f"{node.name}#{n}") for n, node in enumerate(graph.nodes))
    pairs = zip(graph.nodes, nodes, strict=True)
    kept = [new.name for old, new in pairs if old in risky or old.name in keep]
    convert = partial(
        float16.convert_float_to_float16,
        max_finite_val=LARGEST_HALF,
        keep_io_types=True,
        op_block_list=[*float16.DEFAULT_OP_BLOCK_LIST, *QUANTISERS],
        node_block_list=kept,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it reports each weight that it rounds to zero
        half = converted(replace(graph, nodes=nodes), convert)
    return _without_round_trips(half)


def _without_round_trips(graph: Graph) -> Graph:
    """Between two nodes in FP32 the converter casts down and up again, which would overflow."""
    direct = {}
    for node in graph.nodes:
        down = graph.producers.get(node.input(0))
        casts = [(n.op, n.attrs.get("to")) for n in (down, node) if n]
        if down and "#" not in down.name and casts == _DOWN_AND_UP:
            direct[node] = replace(node, op="Identity", inputs=down.inputs, attrs={})
    return replace(graph, nodes=tuple(direct.get(node, node) for node in graph.nodes)).pruned()
