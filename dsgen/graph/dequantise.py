"""A model that onnxruntime quantised, back in floats, which TensorRT can build."""

from dataclasses import replace

import numpy as np

from dsgen.errors import DsgenError
from dsgen.graph.builder import Array, Builder
from dsgen.graph.opset import at_baseline, float_type
from dsgen.graph.original import Original, Span
from dsgen.graph.runtime import CannotRun, Session
from dsgen.model.graph import Graph, Node
from dsgen.model.tensors import TensorInfo

_MOST_ERROR = 0.2
"""Of an output's spread. Rounding to 8 bits moves real models by a few hundredths."""
_UNARY = ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool", "ReduceMean")
# For each integer operator: the float one, and where its operands and its result's scale stand.
# Each operand is followed by its scale and its zero point.
_FUSED = {
    "QLinearConv": ("Conv", (0, 3), 6),
    "QLinearMatMul": ("MatMul", (0, 3), 6),
    "QGemm": ("Gemm", (0, 3), 7),
    **{f"QLinear{op}": (op, (0, 3), 6) for op in ("Add", "Mul")},
    **{f"QLinear{op}": (op, (0,), 3) for op in _UNARY},
}
_BIAS_AT = {"QLinearConv": 8, "QGemm": 6}
_SCALED_PRODUCTS = {"DynamicQuantizeMatMul": (2, 3, 4), "MatMulIntegerToFloat": (3, 5, 6)}
"""Where the weights' scale, their zero point and the bias stand."""


class _NoFloatForm(Exception):
    pass


def restored(original: Original, why: str) -> tuple[Graph, str]:
    """The float graph, and a phrase on how near it stays to the quantised one."""
    # Where a model is too coarse to do without its rounding, it keeps that, in floats.
    for rounds in (False, True):
        try:
            graph = _Restorer(at_baseline(original.graph), rounds).result()
            floats = Original(graph, original.sizes)
            # In the range of pixels that suits the model best: in others its integers saturate.
            error = min(_error(original, floats, span) for span in original.spans)
        except (_NoFloatForm, CannotRun) as failure:
            raise _refusal(why, str(failure)) from None
        if error <= _MOST_ERROR:
            break
    else:
        raise _refusal(why, f"in floats its outputs move by {error:.0%} of their spread")
    return graph, (
        f"restored to float, since {why}; "
        f"its outputs stay within {max(error, 0.01):.0%} of the quantised model's spread"
    )


def _refusal(why: str, cause: str) -> DsgenError:
    return DsgenError(
        f"{why}, and it cannot be restored to float: {cause}",
        "export the model in floats; for INT8, give dsgen that one with --precision int8",
    )


def _error(quantised: Original, floats: Original, span: Span) -> float:
    def error(wanted: Array, got: Array) -> float:
        is_finite = np.isfinite(wanted)
        wanted, got = wanted[is_finite].astype(np.float64), got[is_finite]
        spread = float(wanted.std()) if wanted.size else 0
        return float(np.sqrt(np.mean((got - wanted) ** 2))) / spread if spread else np.inf

    got = floats.answers(span, {})
    return max(error(rows, got[name]) for name, rows in quantised.answers(span, {}).items())


class _Restorer:
    """Each tensor of integers keeps its name, and holds the numbers that those stood for."""

    def __init__(self, graph: Graph, rounds: bool) -> None:
        self.graph, self.b, self.rounds = graph, Builder(graph, empty=True), rounds
        self.folded_scales: set[Node] = set()

    def result(self) -> Graph:
        for node in self.graph.nodes:
            if node.op in ("DynamicQuantizeLSTM", "QAttention"):
                self.b.nodes.append(self._with_float_weights(node))
            elif (value := self._in_floats(node)) is None:
                self.b.nodes.append(node)
            else:
                self.b.nodes.append(Node("Identity", (value,), node.outputs[:1]))
        return self.b.graph().pruned().without_unused_domains()

    def _in_floats(self, node: Node) -> str | None:
        if node.op == "QuantizeLinear":
            if node.inputs[0] in self.graph.constants:
                return node.inputs[0]
            return self._clipped(node.inputs[0], node, 1)
        if node.op == "DequantizeLinear":
            return self._operand(node, 0, node.attrs.get("axis", 1))
        if node.op == "DynamicQuantizeLinear":
            return node.inputs[0]
        if node.op in ("ConvInteger", "MatMulInteger"):
            return self._dynamic(node)
        if node in self.folded_scales:
            makers = self.graph.producers
            return next(name for name in node.inputs if makers[name].op == "Cast")
        if node.op == "QLinearWhere":
            choices = (self._operand(node, at, 0) for at in (1, 4))
            return self._clipped(self.b.op("Where", node.inputs[0], *choices), node, 7)
        if node.op in ("MatMulNBits", "MatMulBnb4"):  # packed in blocks, which onnxruntime undoes
            rows = TensorInfo(node.inputs[0], float_type(self.graph), None)
            bare = replace(node, inputs=node.inputs[:5])
            part = replace(self.graph, inputs=(rows,), nodes=(bare,)).giving(node.outputs)
            identity = np.eye(node.attrs["K"], dtype=rows.dtype)
            (floats,) = Session(part).run({rows.name: identity}).values()
            return self._product(node.inputs[0], self.b.constant(floats, rows.dtype), node.input(5))
        if node.op in _SCALED_PRODUCTS:
            scale_at, zero_at, bias_at = _SCALED_PRODUCTS[node.op]
            weights = self._weights_at(node, 1, scale_at, zero_at)
            return self._product(node.inputs[0], weights, node.input(bias_at))
        if node.op == "QLinearConcat":
            parts = [self._operand(node, at, 0) for at in range(2, len(node.inputs), 3)]
            return self._clipped(self.b.concat(parts, node.attrs["axis"]), node, 0)
        return self._fused(node) if node.op in _FUSED else None

    def _product(self, x: str, weights: str, bias: str) -> str:
        product = self.b.op("MatMul", x, weights)
        return self.b.op("Add", product, bias) if bias else product

    def _weights_at(self, node: Node, *places: int) -> str:
        """From the places of the integers, their scale and their zero point."""
        if node.inputs[places[0]] not in self.graph.constants:
            return node.inputs[places[0]]
        integers, scale, zero = (self._value(node, place) for place in places)
        if node.op == "DynamicQuantizeLSTM":  # stored transposed, with scales for each direction
            scale, zero = (v.reshape(len(integers), -1, 1) for v in (scale, zero))
            return self.b.constant((integers.swapaxes(1, 2) - zero.astype(np.float64)) * scale)
        return self._weights(integers, scale, zero, -1)

    def _with_float_weights(self, node: Node) -> Node:
        if node.op == "QAttention":
            inputs = node.inputs[0], self._weights_at(node, 1, 4, 7), node.input(2), node.input(5)
            return replace(node, op="Attention", inputs=inputs)
        weights = self._weights_at(node, 1, 8, 9), self._weights_at(node, 2, 10, 11)
        return replace(
            node, op="LSTM", domain="", inputs=(node.inputs[0], *weights, *node.inputs[3:8])
        )

    def _value(self, node: Node, place: int) -> Array:
        if not node.input(place):
            return np.array(0, np.uint8)
        value = self.graph.constants.get(node.inputs[place])
        if value is None or not value.is_numpy:
            raise _NoFloatForm(f"{node} computes its weights or their scale")
        return value.array

    def _weights(self, integers: Array, scale: Array, zero: Array, axis: int) -> str:
        shape = [-1 if other == axis % integers.ndim else 1 for other in range(integers.ndim)]
        scale, zero = (v.reshape(shape) if v.size > 1 else v.reshape(()) for v in (scale, zero))
        return self.b.constant((integers.astype(np.float64) - zero) * scale)

    def _operand(self, node: Node, place: int, axis: int) -> str:
        name = node.inputs[place]
        if name not in self.graph.constants and not self._is_raw_input(name):
            return name
        scale, zero = self._value(node, place + 1), self._value(node, place + 2)
        if name in self.graph.constants:
            return self._weights(self._value(node, place), scale, zero, axis)
        centred = self.b.op("Sub", self.b.cast(name, "float32"), self.b.constant(zero))
        return self.b.op("Mul", centred, self.b.constant(scale))

    def _is_raw_input(self, name: str) -> bool:
        """Whether the tensor holds the integers that the model is fed."""
        return not any("uantize" in n.op or n.op in _FUSED for n in self.graph.upstream([name]))

    def _clipped(self, x: str, node: Node, scale_at: int) -> str:
        """Quantisers drop a ReLU, since the range of the integers does its work."""
        scale, zero = self._value(node, scale_at), self._value(node, scale_at + 1)
        if scale.size > 1:
            raise _NoFloatForm(f"{node} has a scale for each channel of an activation")
        limits = np.iinfo(zero.dtype)
        low, high = ((end - zero.item()) * scale.item() for end in (limits.min, limits.max))
        if self.rounds:
            step = self.b.constant(scale.item())
            x = self.b.op("Mul", self.b.op("Round", self.b.op("Div", x, step)), step)
        return self.b.clip(x, low, high)

    def _fused(self, node: Node) -> str:
        op, places, result_at = _FUSED[node.op]
        if node.attrs.get("channels_last"):
            raise _NoFloatForm(f"{node} has its channels last")
        axis = 0 if op == "Conv" or node.attrs.get("transB") else -1
        operands = [self._operand(node, place, axis) for place in places]
        if node.input(bias_at := _BIAS_AT.get(node.op, len(node.inputs))):
            scale = self._value(node, 1) * self._value(node, 4) * node.attrs.get("alpha", 1)
            operands.append(self.b.constant(self._value(node, bias_at) * scale))
        attrs = {k: v for k, v in node.attrs.items() if k not in ("channels_last", "opset")}
        result = self.b.op(op, *operands, **attrs)
        return self._clipped(result, node, result_at) if node.input(result_at) else result

    def _dynamic(self, node: Node) -> str:
        """Its result is cast, and multiplied by the product of both operands' scales."""
        users, makers = self.graph.consumers, self.graph.producers
        casts = users.get(node.outputs[0], [])
        scalings = [user for cast in casts for user in users.get(cast.outputs[0], [])]
        products = [makers[n] for s in scalings for n in s.inputs if n in makers]
        products = [product for product in products if product.op == "Mul"]
        if [n.op for n in (*casts, *scalings, *products)] != ["Cast", "Mul", "Mul"]:
            raise _NoFloatForm(f"{node} is not scaled in the usual way")
        self.folded_scales.add(scalings[0])
        is_constant = [name in self.graph.constants for name in products[0].inputs]
        if not any(is_constant):  # of two activations, as in attention
            return self.b.op("MatMul", *node.inputs[:2])
        scale = self._value(products[0], is_constant.index(True))
        op = node.op.removesuffix("Integer")
        axis = 0 if op == "Conv" else -1
        weights = self._weights(self._value(node, 1), scale, self._value(node, 3), axis)
        return self.b.op(op, node.inputs[0], weights, **node.attrs)
