"""A model run in half precision on the CPU, node by node.

onnxruntime's CPU provider runs a float16 model in float32. Here every tensor between two nodes is
a float16 array. A GPU fuses layers, and so rounds less often.
"""

from dataclasses import replace

import numpy as np

from dsgen.graph.dependence import image_dependent
from dsgen.graph.runtime import Session
from dsgen.model.tensors import Constant, TensorInfo

SETTINGS_AFTER_THE_FIRST = {"Resize", "Upsample", "QuantizeLinear", "DequantizeLinear"}
TERMS = 16
"""The products that a tensor core adds up before it rounds."""


def run_in_half(graph, feed, keep=(), half_sums=False, half_norms=False):
    """Nodes named in `keep` stay in FP32. The flags add what a kernel may also do in FP16."""
    values = {name: value.array for name, value in graph.constants.items()} | dict(feed)
    dependent = image_dependent(graph)
    for node in (node for node in graph.nodes if node.op != "Constant"):
        given = {name: values[name] for name in node.reads}
        is_half = node.outputs[0] in dependent and node.name not in keep
        if is_half:
            data = node.inputs[:1] if node.op in SETTINGS_AFTER_THE_FIRST else node.reads
            given |= {name: _half(values[name], name not in dependent) for name in data}
        with np.errstate(all="ignore"):
            if is_half and half_norms and node.op == "LayerNormalization":
                results = {node.outputs[0]: _norm(node, *map(given.get, node.reads))}
            elif is_half and half_sums and _sums_channels(node):
                results = {node.outputs[0]: _summed(graph, node, *map(given.get, node.reads))}
            else:
                results = _session(graph, node, given)(given)
        values |= {name: _half(value) if is_half else value for name, value in results.items()}
    return {output.name: _single(values[output.name]) for output in graph.outputs}


def _half(values, is_weight=False):
    """TensorRT clips a weight that is too large."""
    if values.dtype != np.float32:
        return values
    with np.errstate(over="ignore"):
        return np.asarray(values.clip(-65504, 65504) if is_weight else values, np.float16)


def _single(values):
    return values.astype(np.float32) if values.dtype == np.float16 else values


def _session(graph, node, given):
    """Small constants are written in, since onnxruntime needs some of them as it loads."""
    known = {
        n: Constant.of(_single(v)) for n, v in given.items() if v.dtype.kind == "i" or not v.size
    }
    fed = {name: _single(values) for name, values in given.items() if name not in known}
    inputs = tuple(TensorInfo(n, v.dtype.name, (None,) * v.ndim) for n, v in fed.items())
    alone = replace(graph, inputs=inputs, nodes=(node,), constants=known)
    session = Session(alone.giving(filter(None, node.outputs)))
    return lambda feed: session.run({name: _single(feed[name]) for name in fed})


def _norm(node, x, scale, bias=0):
    axes = tuple(range(node.attrs.get("axis", -1) % x.ndim, x.ndim))
    centred = x - x.mean(axes, keepdims=True)
    variance = (centred * centred).mean(axes, keepdims=True) + node.attrs.get("epsilon", 1e-5)
    return centred / np.sqrt(variance) * scale + bias


def _sums_channels(node):
    return node.op == "MatMul" or (node.op == "Conv" and node.attrs.get("group", 1) == 1)


def _summed(graph, node, x, weights, bias=None):
    run = _session(graph, replace(node, inputs=("x", "w")), {"x": x, "w": weights})
    axes = (1, 1) if node.op == "Conv" else (-1, -min(2, weights.ndim))
    cuts, total = range(TERMS, x.shape[axes[0]], TERMS), np.float16(0)
    for part, own in zip(np.split(x, cuts, axes[0]), np.split(weights, cuts, axes[1]), strict=True):
        total = _half(total + run({"x": part, "w": own})[node.outputs[0]])
    return total if bias is None else total + bias.reshape(-1, *[1] * (x.ndim - 2))
