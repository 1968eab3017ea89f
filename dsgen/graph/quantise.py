"""Symmetric int8 Q/DQ nodes before the layers with weights, in the form that TensorRT builds.

Only what a layer reads is quantised. TensorRT fuses the rest, and a head's last arithmetic stays
in float. A layer is known by the name of its weights, which no rewrite changes.
"""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dsgen.graph.builder import Array
from dsgen.graph.dependence import image_dependent
from dsgen.graph.runtime import Session
from dsgen.model.graph import Graph, Node
from dsgen.model.onnx.schema import pb
from dsgen.model.onnx.write import converted, value_info
from dsgen.model.tensors import TYPE_CODES, TensorInfo

OPSET = 13
"""The first with a scale for each channel."""
_RANKS = {"Conv": 4, "Gemm": 2, "MatMul": 2}
_OUTLIERS = 1e-5
_SYMMETRIC_FOR_TENSORRT = {
    "ActivationSymmetric": True,
    "WeightSymmetric": True,
    "AddQDQPairToWeight": True,
    "DedicatedQDQPair": True,
    "QuantizeBias": False,
    "OpTypesToExcludeOutputQuantization": list(_RANKS),
    "QDQOpTypePerChannelSupportToAxis": {"MatMul": 1},
}


def layers_of(graph: Graph) -> list[Node]:
    """Those that can run in INT8."""
    dependent, found = image_dependent(graph), []
    for node in graph.nodes:
        weights = graph.constants.get(node.input(1))
        is_float = weights and weights.type_code == TYPE_CODES["float32"]
        if weights and is_float and len(weights.shape) == _RANKS.get(node.op):
            source = graph.maker(node.input(0))
            # After a Softmax, weights are the bins of a box's side.
            if node.input(0) in dependent and not (source and source.op == "Softmax"):
                found.append(node)
    return found


def input_ranges(graph: Graph, batches: Iterable[Array]) -> dict[str, float]:
    """The largest value that each layer reads, without the rarest outliers."""
    layers, ranges = layers_of(graph), dict[str, float]()
    for values in _values(graph, [node.input(0) for node in layers], batches):
        peaks = {name: _peak(tensor) for name, tensor in values.items()}
        for node in layers:
            ranges[node.input(1)] = max(ranges.get(node.input(1), 0), peaks[node.input(0)])
    return {name: float(f"{peak:.5g}") for name, peak in ranges.items() if 0 < peak < np.inf}


def _peak(tensor: Array) -> float:
    sizes = abs(tensor).ravel()
    place = len(sizes) - 1 - int(len(sizes) * _OUTLIERS)
    sizes.partition(place)
    return float(sizes[place])


def quantised(graph: Graph, ranges: Mapping[str, float]) -> Graph:
    """The layers that have a range. `graph` has opset 13 or later."""
    from onnxruntime.quantization import QDQQuantizer, QuantType
    from onnxruntime.quantization.calibrate import CalibrationMethod, TensorsData

    layers = {node for node in layers_of(graph) if node.input(1) in ranges}
    peaks: dict[str, float] = {}
    for node in layers:
        peaks[node.input(0)] = max(peaks.get(node.input(0), 0), ranges[node.input(1)])
    # The quantiser knows a node by its name, and weights only as initializers.
    weights = {node.input(1) for node in layers}
    named = {n: replace(n, name=f"int8_{i}") for i, n in enumerate(graph.nodes) if n in layers}
    nodes = tuple(named.get(n, n) for n in graph.nodes if weights.isdisjoint(n.outputs))

    def convert(model: "pb.ModelProto") -> "pb.ModelProto":
        model.graph.value_info.extend(value_info(TensorInfo(n, "float32", None)) for n in peaks)
        spans = {name: tuple(np.array(v, np.float32) for v in (-p, p)) for name, p in peaks.items()}
        quantiser = QDQQuantizer(
            model,
            per_channel=True,
            reduce_range=False,
            weight_qType=QuantType.QInt8,
            activation_qType=QuantType.QInt8,
            tensors_range=TensorsData(CalibrationMethod.MinMax, spans),
            nodes_to_quantize=[node.name for node in named.values()],
            nodes_to_exclude=[],
            op_types_to_quantize=list(_RANKS),
            extra_options=dict(_SYMMETRIC_FOR_TENSORRT),
        )
        quantiser.quantize_model()
        quantiser.model.topological_sort()
        result: pb.ModelProto = quantiser.model.model
        return result

    logging.disable(logging.WARNING)  # it advises on CPU kernels
    try:
        result = converted(replace(graph, nodes=nodes), convert)
    finally:
        logging.disable(logging.NOTSET)
    return replace(graph, nodes=result.nodes, constants=result.constants)


def only_in_int8(whole: Graph, graph: Graph, kept: Collection[str]) -> Graph:
    """`whole` is `graph` quantised. This undoes that for all but some layers, and is quick."""
    plain = {node.outputs: node for node in layers_of(graph) if node.input(1) not in kept}
    nodes = tuple(plain.get(node.outputs, node) for node in whole.nodes)
    return replace(whole, nodes=nodes, constants={**whole.constants, **graph.constants}).pruned()


def layer_sensitivity(
    whole: Graph, graph: Graph, layers: Iterable[str], batches: Sequence[Array]
) -> Iterator[tuple[str, float]]:
    """For each layer, how much INT8 in it alone changes what the last layers give."""
    all_layers = layers_of(graph)
    inner = {*graph.upstream(node.input(0) for node in all_layers)}
    heads = [node.outputs[0] for node in all_layers if node not in inner]
    wanted = list(_values(graph, heads, batches))
    for layer in layers:
        pairs = zip(
            wanted, _values(only_in_int8(whole, graph, [layer]), heads, batches), strict=True
        )
        errors = (np.square(a[n] - b[n]).mean() / (a[n].var() + 1e-9) for a, b in pairs for n in a)
        yield layer, float(sum(errors))


def _values(graph: Graph, names: list[str], batches: Iterable[Array]) -> Iterator[dict[str, Array]]:
    session = Session(graph.giving(names))
    return (session.run({graph.inputs[0].name: batch}) for batch in batches)
