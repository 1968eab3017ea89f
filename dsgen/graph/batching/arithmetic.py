"""Rules for element-wise operators and for products."""

import string
from collections.abc import Sequence
from dataclasses import replace

from dsgen.graph.batching.rule import CannotBatch, Emit, Lane, NodeCall, Rule
from dsgen.model.tensors import Dims


def _padded(dims: Dims, rank: int) -> Dims:
    return (1,) * (rank - len(dims)) + dims


def _spanning(call: NodeCall, axis: int, positions: Sequence[int]) -> dict[int, int]:
    """Where the inputs that are not broadcast along an axis of the result have that axis."""
    result = call.results[0]
    axes = {i: axis - len(result) + len(call.shapes[i]) for i in positions}
    return {
        i: own
        for i, own in axes.items()
        if own >= 0
        and call.shapes[i][own] == result[axis]
        and (result[axis] > 1 or i in call.batched)
    }


def _broadcast_lanes(call: NodeCall) -> list[Lane]:
    axes = range(len(call.results[0]))
    return [Lane(_spanning(call, axis, call.given), (axis,)) for axis in axes]


def _lift_broadcast(call: NodeCall) -> NodeCall:
    rank = len(call.results[0]) + 1
    shapes = (_padded(s, rank) if i in call.batched else s for i, s in enumerate(call.shapes))
    return replace(call.lifted(()), shapes=tuple(shapes))


UNARY = Rule(lambda call: call.lanes_on(range(call.rank)), NodeCall.lifted)
BROADCAST = Rule(_broadcast_lanes, _lift_broadcast)


def _matmul_lanes(call: NodeCall) -> list[Lane]:
    (left, right), rank = call.shapes[:2], len(call.results[0])
    if len(left) == 1 or len(right) == 1:
        matrix = int(len(left) == 1)
        dims = call.shapes[matrix]
        summed = len(dims) - 1 - matrix
        free = [axis for axis in range(len(dims)) if axis != summed and len(dims) > 1]
        return [Lane({matrix: axis}, (place,)) for place, axis in enumerate(free)]
    lanes = [Lane(_spanning(call, axis, (0, 1)), (axis,)) for axis in range(rank - 2)]
    return [*lanes, Lane({0: len(left) - 2}, (rank - 2,)), Lane({1: len(right) - 1}, (rank - 1,))]


def _lift_matmul(call: NodeCall) -> NodeCall:
    (left, right), result = call.shapes, call.results[0]
    if len(right) == 1:
        right, result = (*right, 1), (*result, 1)
    if len(left) == 1:
        left, result = (1, *left), (*result[:-1], 1, result[-1])
    return _lift_broadcast(replace(call, shapes=(left, right), results=(result,)))


MATMUL = Rule(_matmul_lanes, _lift_matmul)


def _gemm_lanes(call: NodeCall) -> list[Lane]:
    bias = call.given[2:]
    rows = {0: call.node.attrs.get("transA", 0), **_spanning(call, 0, bias)}
    columns = {1: 1 - call.node.attrs.get("transB", 0), **_spanning(call, 1, bias)}
    if 0 in call.batched and 1 in call.batched:
        return []
    return [Lane(rows, (0,)), Lane(columns, (1,))]


def _lower_gemm(call: NodeCall, emit: Emit) -> str | None:
    """Gemm has no axis that both factors share, but MatMul can be given one."""
    if any(set(call.batched) <= set(lane.inputs) for lane in _gemm_lanes(call)):
        return None
    attrs, result = call.node.attrs, call.results[0]
    if attrs.get("alpha", 1) != 1 or attrs.get("beta", 1) != 1:
        raise CannotBatch(call.node, "scales a product of two tensors that depend on the image")
    factors = [
        emit("Transpose", [name], dims[::-1], perm=[1, 0]) if attrs.get(flag) else name
        for name, dims, flag in zip(
            call.node.inputs, call.shapes, ("transA", "transB"), strict=False
        )
    ]
    product = emit("MatMul", factors, result)
    return emit("Add", [product, call.node.inputs[2]], result) if call.node.input(2) else product


GEMM = Rule(_gemm_lanes, lower=_lower_gemm)


def _einsum_terms(call: NodeCall) -> tuple[list[str], str, str]:
    """The inputs' letters and the output's with any `...` spelt out, and a letter to spare."""
    equation = call.node.attrs["equation"].replace(" ", "")
    spare, *unused = (letter for letter in string.ascii_letters if letter not in equation)
    operands, arrow, output = equation.partition("->")
    if not arrow:
        once = sorted(c for c in set(operands) if c.isalpha() and operands.count(c) == 1)
        output = ("..." if "..." in operands else "") + "".join(once)

    def spelt(term: str, dims: Dims) -> str:
        count = len(dims) - len(term.replace("...", ""))
        return term.replace("...", "".join(reversed(unused[:count])))

    terms = list(map(spelt, operands.split(","), call.shapes))
    return terms, spelt(output, call.results[0]), spare


def _einsum_lanes(call: NodeCall) -> list[Lane]:
    terms, output, _ = _einsum_terms(call)
    lanes = []
    for axis, letter in enumerate(output):
        inputs = {i: term.index(letter) for i, term in enumerate(terms) if letter in term}
        whole = all(call.shapes[i][own] == call.results[0][axis] for i, own in inputs.items())
        if whole and all(term.count(letter) < 2 for term in terms):
            lanes.append(Lane(inputs, (axis,)))
    return lanes


def _lift_einsum(call: NodeCall) -> NodeCall:
    terms, output, spare = _einsum_terms(call)
    operands = ",".join(spare + t if i in call.batched else t for i, t in enumerate(terms))
    return call.lifted(call.batched).with_attrs(equation=f"{operands}->{spare}{output}")


EINSUM = Rule(_einsum_lanes, _lift_einsum)


def _attention_lanes(call: NodeCall) -> list[Lane]:
    inputs = dict.fromkeys((i for i in call.given if i != 3), 0)
    mask = call.shapes[3] if 3 in call.given else ()
    if len(mask) == 4 and mask[0] == call.shapes[0][0] and (mask[0] > 1 or 3 in call.batched):
        inputs[3] = 0
    return [Lane(inputs, (0,) * len(call.results))]


ATTENTION = Rule(_attention_lanes)
