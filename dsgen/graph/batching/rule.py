"""The terms in which an operator's rule is written.

A rule looks at one node as it runs on one image, and names its lanes: the axes along which it
treats every index alone. The batch can ride on any lane, as a factor of that axis.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from dsgen.errors import DsgenError
from dsgen.graph.batching.placement import Placer
from dsgen.graph.builder import Array, Builder
from dsgen.graph.dependence import value_reads
from dsgen.model.graph import Node
from dsgen.model.tensors import Dims

EXPORT_DYNAMIC = (
    "export the model with a dynamic batch (`dynamic_axes` or `dynamic_shapes` in PyTorch, "
    "`dynamic=True` in Ultralytics, None as the batch in Keras), or without that operator"
)


class CannotBatch(DsgenError):
    def __init__(self, node: Node, why: str, help: str = EXPORT_DYNAMIC) -> None:
        super().__init__(f"cannot make the batch dynamic: {node} {why}", help)


@dataclass(frozen=True)
class Lane:
    inputs: Mapping[int, int]
    """The lane's axis in each input, by position. An input that is absent serves all indices."""
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class NodeCall:
    """A node with the concrete shapes of its inputs and outputs."""

    node: Node
    shapes: tuple[Dims, ...]
    results: tuple[Dims, ...]
    batched: tuple[int, ...]
    """The positions of the inputs that depend on the image."""
    builder: Builder

    @property
    def rank(self) -> int:
        return len(self.shapes[0])

    @property
    def given(self) -> list[int]:
        return [position for position, name in enumerate(self.node.inputs) if name]

    def constant(self, position: int) -> Array | None:
        value = self.builder.constants.get(self.node.input(position))
        return None if value is None else value.array

    def axis(self, default: int) -> int:
        return int(self.node.attrs.get("axis", default)) % max(self.rank, 1)

    def ints(self, attribute: str, position: int) -> list[int]:
        """A parameter that older opsets hold as an attribute and newer ones as an input."""
        if isinstance(listed := self.node.attrs.get(attribute), list):
            return listed
        value = self.constant(position)
        if value is None and self.node.input(position):
            raise CannotBatch(self.node, f"computes its `{attribute}` from the image")
        return [] if value is None else [int(item) for item in value.ravel()]

    def with_ints(
        self, attribute: str, position: int, values: Sequence[int], since: int
    ) -> "NodeCall":
        """Set such a parameter; it is an input from opset `since`."""
        if self.builder.opset < since:
            return self.with_attrs(**{attribute: list(values)})
        return self.with_input(position, self.builder.ints(values))

    def with_input(self, position: int, name: str) -> "NodeCall":
        inputs = [self.node.input(i) for i in range(max(len(self.node.inputs), position + 1))]
        inputs[position] = name
        return replace(self, node=replace(self.node, inputs=tuple(inputs)))

    def with_attrs(self, **attrs: Any) -> "NodeCall":
        """None removes an attribute."""
        merged = {k: v for k, v in {**self.node.attrs, **attrs}.items() if v is not None}
        return replace(self, node=replace(self.node, attrs=merged))

    def lifted(self, positions: Iterable[int] = (0,)) -> "NodeCall":
        """With an extra leading axis on those inputs and on every output."""
        chosen = set(positions)
        shapes = tuple((1, *s) if i in chosen else s for i, s in enumerate(self.shapes))
        return replace(self, shapes=shapes, results=tuple((1, *s) for s in self.results))

    def lanes_on(self, axes: Iterable[int], positions: Sequence[int] = (0,)) -> list[Lane]:
        """Lanes that lie on the same axis of those inputs and of every output."""
        return [Lane(dict.fromkeys(positions, a), (a,) * len(self.results)) for a in axes]


class Emit(Protocol):
    def __call__(self, op: str, inputs: Sequence[str], shape: Dims, **attrs: Any) -> str:
        """Add a node for one image, whose output has `shape`. It is batched like any other."""


@dataclass(frozen=True)
class Rule:
    lanes: Callable[[NodeCall], list[Lane]]
    lift: Callable[[NodeCall], NodeCall] | None = None
    """The same call with an extra axis, for when no lane suits the batch."""
    respell: Callable[[NodeCall, Lane, Placer], NodeCall] | None = None
    """Correct the parameters that name the lane's length."""
    lower: Callable[[NodeCall, Emit], str | None] | None = None
    """Say the node in simpler operators: the tensor that holds the result's elements, in order."""


def viewed(call: NodeCall, emit: Emit, name: str, dims: Dims) -> str:
    return emit("Reshape", [name, call.builder.ints(dims)], dims)


def reshaped_input(call: NodeCall) -> str:
    if call.batched != (0,):
        raise CannotBatch(call.node, "takes its shape from what the image shows")
    return call.node.inputs[0]


VIEW = Rule(lambda call: [], lower=lambda call, emit: reshaped_input(call))
"""Only the shape changes. No node is written until a later one needs that shape."""


def call_of(
    node: Node, shapes: Mapping[str, Dims], batched: Container[str], builder: Builder
) -> NodeCall:
    def dims(name: str) -> Dims:
        constant = builder.constants.get(name)
        return constant.shape if constant else shapes.get(name, ())

    reads = value_reads(node)
    positions = tuple(i for i, name in enumerate(node.inputs) if name in batched and name in reads)
    return NodeCall(
        node, tuple(map(dims, node.inputs)), tuple(map(dims, node.outputs)), positions, builder
    )
