"""Adding nodes to a graph, in the spelling that its opset wants."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dsgen.model.graph import Graph, Node
from dsgen.model.tensors import TYPE_CODES, Constant, TensorInfo

Array = NDArray[Any]
END = 2**31 - 1
"""A slice's end that means "all the rest". TensorRT before 10 has 32-bit indices."""


class Builder:
    """Appends nodes to a graph. Methods take and return tensor names."""

    def __init__(self, graph: Graph, *, empty: bool = False) -> None:
        """With `empty`, start without the graph's nodes, but never reuse one of its names."""
        self.source = graph
        self.opset = graph.opset
        self.nodes: list[Node] = [] if empty else list(graph.nodes)
        self.constants = dict(graph.constants)
        self._taken = {*graph.producers, *graph.constants, *(t.name for t in graph.inputs)}
        self._taken.update(node.name for node in graph.nodes)  # a new node is named as its output
        self._counts: dict[str, int] = {}
        self._small_constants: dict[tuple[int, tuple[int, ...], object], str] = {}

    def fresh(self, hint: str) -> str:
        while True:
            self._counts[hint] = self._counts.get(hint, 0) + 1
            name = f"dsgen/{hint}_{self._counts[hint]}"
            if name not in self._taken:
                return name

    def stored(self, value: Constant, hint: str = "constant") -> str:
        name = self.fresh(hint)
        self.constants[name] = value
        return name

    def constant(self, values: ArrayLike, dtype: Any = np.float32) -> str:
        value = Constant.of(np.asarray(values, dtype))
        key = (value.type_code, value.shape, value.data)
        if key not in self._small_constants:
            self._small_constants[key] = self.stored(value)
        return self._small_constants[key]

    def ints(self, values: ArrayLike) -> str:
        return self.constant(values, np.int64)

    def multi(self, op: str, inputs: Sequence[str], count: int, **attrs: Any) -> tuple[str, ...]:
        outputs = tuple(self.fresh(op) for _ in range(count))
        self.nodes.append(Node(op, tuple(inputs), outputs, attrs, name=outputs[0]))
        return outputs

    def op(self, op: str, *inputs: str, **attrs: Any) -> str:
        return self.multi(op, inputs, 1, **attrs)[0]

    def cast(self, x: str, dtype: str) -> str:
        return self.op("Cast", x, to=TYPE_CODES[dtype])

    def concat(self, parts: Sequence[str], axis: int) -> str:
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=axis)

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        """Write -1 or 0 for the batch."""
        return self.op("Reshape", x, self.ints(shape))

    def transpose(self, x: str, perm: Sequence[int]) -> str:
        return x if list(perm) == sorted(perm) else self.op("Transpose", x, perm=list(perm))

    def unsqueeze(self, x: str, axes: Sequence[int]) -> str:
        return self._with_axes("Unsqueeze", x, axes, since=13)

    def squeeze(self, x: str, axes: Sequence[int]) -> str:
        return self._with_axes("Squeeze", x, axes, since=13)

    def reduce(self, op: str, x: str, axes: Sequence[int], keepdims: bool = True) -> str:
        since = 13 if op == "ReduceSum" else 18
        return self._with_axes(op, x, axes, since, keepdims=int(keepdims))

    def slice(self, x: str, axis: int, start: int, end: int = END) -> str:
        if self.opset < 10:
            return self.op("Slice", x, starts=[start], ends=[end], axes=[axis])
        return self.op("Slice", x, self.ints([start]), self.ints([end]), self.ints([axis]))

    def step(self, x: str) -> str:
        """1 above zero, else 0. Old TensorRTs have no comparisons that give numbers."""
        return self.clip(self.op("Mul", x, self.constant(500.0)), 0.0, 1.0)

    def clip(self, x: str, low: float, high: float, dtype: str = "float32") -> str:
        if self.opset < 11:
            return self.op("Clip", x, min=low, max=high)
        return self.op("Clip", x, self.constant(low, dtype), self.constant(high, dtype))

    def _with_axes(self, op: str, x: str, axes: Sequence[int], since: int, **attrs: Any) -> str:
        if self.opset < since:
            return self.op(op, x, axes=list(axes), **attrs)
        return self.op(op, x, self.ints(axes), **attrs)

    def graph(self) -> Graph:
        """The source with the nodes and constants that the builder has now."""
        return replace(self.source, nodes=tuple(self.nodes), constants=self.constants)

    def finish(self, outputs: Mapping[str, TensorInfo]) -> Graph:
        """The graph that gives each tensor in `outputs` the name and type declared for it.

        An inner tensor that already has such a name is renamed. Unused nodes are dropped.
        """
        declared = {info.name for info in outputs.values()}
        made = {name for node in self.nodes if node.op != "Constant" for name in node.outputs}
        captured = {name for node in self.nodes for name in node.captures}
        taken = made | self.constants.keys()
        names = {name: self.fresh("inner") for name in sorted(declared & taken)}
        copies = []
        for tensor, info in outputs.items():
            if tensor in made and (tensor not in captured or tensor == info.name):
                names[tensor] = info.name
            elif tensor != info.name or tensor in names:  # else an input that is an output too
                copies.append((tensor, info.name))
        nodes = [node.renamed(names) for node in self.nodes]
        nodes += [Node("Identity", (names.get(old, old),), (new,)) for old, new in copies]
        return replace(
            self.source,
            outputs=tuple(outputs.values()),
            nodes=tuple(nodes),
            constants={names.get(name, name): value for name, value in self.constants.items()},
        ).pruned()
