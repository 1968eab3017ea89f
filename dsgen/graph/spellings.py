"""Operators that TensorRT lacks, each written in standard ones. The caller proves the result.

They are onnxruntime's fusions, ONNX's early experiments, and those that are new to an old TensorRT.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from dsgen.errors import DsgenError
from dsgen.graph.builder import END, Builder
from dsgen.graph.opset import float_type
from dsgen.model.graph import Graph, Node

Ranks = Callable[[str], int]
_ACTIVATION_KEYS = ("alpha", "beta", "gamma")


def in_standard_operators(graph: Graph, rank: Ranks) -> Graph:
    b, foreign = Builder(graph, empty=True), graph.runtime_ops
    for node in graph.nodes:
        if node.op not in foreign:
            b.nodes.append(node)
            continue
        if node.op.startswith("Skip"):  # a later layer may read the sum
            terms = (*node.inputs[:2], node.input(3 if "Simplified" in node.op else 4))
            total = "".join(node.outputs[3:]) or b.fresh("sum")
            b.nodes.append(Node("Identity", (_sum(b, *terms),), (total,)))
            weights = node.inputs[2 : 3 if "Simplified" in node.op else 4]
            attrs = {"epsilon": 1e-12, **node.attrs}
            node = replace(node, op=node.op[4:], inputs=(total, *weights), attrs=attrs)
        if node.op == "FusedMatMul":
            node = _with_plain_operands(b, node, rank)
        b.nodes.append(Node("Identity", (SPELLINGS[node.op](b, node),), node.outputs[:1]))
    return b.graph().pruned().without_unused_domains() if foreign else graph


def _with_plain_operands(b: Builder, node: Node, rank: Ranks) -> Node:
    operands = []
    for name, side in zip(node.inputs, "AB", strict=True):
        axes = list(range(rank(name)))
        if node.attrs.get(f"transBatch{side}"):
            axes = [*axes[1:-1], axes[0], axes[-1]]
        if node.attrs.get(f"trans{side}"):
            axes[-2:] = axes[-2:][::-1]
        operands.append(b.transpose(name, axes))
    return replace(node, inputs=tuple(operands))


def _number(b: Builder, value: ArrayLike) -> str:
    return b.constant(value, float_type(b.source))


def _times(b: Builder, x: str, factor: float) -> str:
    return x if factor == 1 else b.op("Mul", x, _number(b, factor))


def _sum(b: Builder, x: str, *terms: str) -> str:
    for term in filter(None, terms):
        x = b.op("Add", x, term)
    return x


def _gelu(b: Builder, node: Node) -> str:
    x = _sum(b, *node.inputs)
    if node.attrs.get("approximate") == "tanh" or node.op == "FastGelu":
        cubed = _times(b, b.op("Mul", b.op("Mul", x, x), x), 0.044715)
        step = b.op("Tanh", _times(b, b.op("Add", x, cubed), math.sqrt(2 / math.pi)))
    else:
        step = b.op("Erf", b.op("Div", x, _number(b, math.sqrt(2))))
    return _times(b, b.op("Mul", x, b.op("Add", step, _number(b, 1))), 0.5)


def _norm(b: Builder, node: Node) -> str:
    x, axis = node.inputs[0], node.attrs.get("axis", -1)
    scale = b.source.constants.get(node.input(1))
    axes = list(range(axis if axis < 0 else -len(scale.shape) if scale else -1, 0))
    if node.op == "LayerNormalization":
        x = b.op("Sub", x, b.reduce("ReduceMean", x, axes))
    spread = b.reduce("ReduceMean", b.op("Mul", x, x), axes)
    root = b.op("Sqrt", b.op("Add", spread, _number(b, node.attrs.get("epsilon", 1e-5))))
    return _sum(b, b.op("Mul", b.op("Div", x, root), node.inputs[1]), node.input(2))


def _fused_layer(b: Builder, node: Node) -> str:
    own = {key: value for key, value in node.attrs.items() if "activation" not in key}
    x = _sum(b, b.op(node.op.removeprefix("Fused"), *node.inputs[:3], **own), node.input(3))
    activation, listed = node.attrs.get("activation"), node.attrs.get("activation_params", [])
    if activation == "Clip":
        return b.clip(x, listed[0], listed[1], float_type(b.source))
    attrs = {k: v for k in _ACTIVATION_KEYS if (v := node.attrs.get(f"activation_{k}")) is not None}
    attrs.update(zip(_ACTIVATION_KEYS, listed, strict=False))
    return b.op(activation, x, **attrs) if activation else x


def _attention(b: Builder, node: Node) -> str:
    heads, is_packed = node.attrs["num_heads"], node.op == "Attention"
    mask, past = (node.input(3), node.input(4)) if is_packed else (node.input(4), node.input(6))
    weights = b.source.constants.get(node.input(1 if is_packed else 3))
    if mask or past or node.attrs.get("unidirectional") or node.attrs.get("do_rotary"):
        raise DsgenError(
            f"{node} is onnxruntime's own, with a mask or a memory, and TensorRT lacks it",
            "give the model as it was before onnxruntime optimised it",
        )
    sizes = node.attrs.get("qkv_hidden_sizes", [weights.shape[-1] // 3 if weights else 0] * 3)

    def part(x: str, n: int) -> str:
        return x and b.slice(x, -1, sum(sizes[:n]), sum(sizes[: n + 1]))

    if is_packed:
        joined = _sum(b, b.op("MatMul", *node.inputs[:2]), node.input(2))
        parts = [part(joined, n) for n in range(3)]
    else:
        parts = [_sum(b, node.input(n), part(node.input(3), n)) for n in range(3)]
    query, key, value = (b.reshape(x, (0, 0, heads, -1)) for x in parts)
    logits = b.op("MatMul", b.transpose(query, (0, 2, 1, 3)), b.transpose(key, (0, 2, 3, 1)))
    root = b.op("Sqrt", b.cast(b.slice(b.op("Shape", query), 0, 3), float_type(b.source)))
    scale = node.attrs.get("scale")
    logits = _times(b, logits, scale) if scale else b.op("Div", logits, root)
    odds = b.op("Softmax", _sum(b, logits, node.input(5)), axis=3)
    mixed = b.op("MatMul", odds, b.transpose(value, (0, 2, 1, 3)))
    return b.reshape(b.transpose(mixed, (0, 2, 1, 3)), (0, 0, -1))


def _scaler(b: Builder, node: Node) -> str:
    factor = node.attrs.get("scale", node.attrs.get("alpha", 1))
    bias = node.attrs.get("bias")
    shift = np.reshape(bias, (1, -1, 1, 1)) if bias else node.attrs.get("beta", 0)
    return b.op("Add", _times(b, node.inputs[0], factor), _number(b, shift))


def _crop(b: Builder, node: Node) -> str:
    left, top, right, bottom = node.attrs["border"]
    height, width = node.attrs.get("scale", (0, 0))
    rows = b.slice(node.inputs[0], 2, top, top + height if height else -bottom or END)
    return b.slice(rows, 3, left, left + width if width else -right or END)


def _gated(gate: Callable[[Builder, str, Node], str]) -> Callable[[Builder, Node], str]:
    return lambda b, node: b.op("Mul", node.inputs[0], gate(b, node.inputs[0], node))


SPELLINGS: Mapping[str, Callable[[Builder, Node], str]] = {
    **dict.fromkeys(("Gelu", "BiasGelu", "FastGelu"), _gelu),
    **dict.fromkeys(
        ("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"), _norm
    ),
    **dict.fromkeys(("FusedConv", "FusedGemm"), _fused_layer),
    **dict.fromkeys(("Attention", "MultiHeadAttention"), _attention),
    **dict.fromkeys(("ImageScaler", "Affine"), _scaler),
    "Crop": _crop,
    "FusedMatMul": lambda b, n: _times(b, b.op("MatMul", *n.inputs), n.attrs.get("alpha", 1)),
    "Mish": _gated(lambda b, x, n: b.op("Tanh", b.op("Softplus", x))),
    "HardSwish": _gated(lambda b, x, n: b.op("HardSigmoid", x, alpha=1 / 6, beta=0.5)),
    "QuickGelu": _gated(lambda b, x, n: b.op("Sigmoid", _times(b, x, n.attrs.get("alpha", 1.702)))),
}
