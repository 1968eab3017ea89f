"""An ONNX graph as immutable values. Tensors are known by their names."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from dsgen.model.ops import KEEPS_VALUES, QUANTISERS, RUNTIME_OPS
from dsgen.model.tensors import Constant, TensorInfo


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    inputs: tuple[str, ...]
    """An omitted optional input is the empty string."""
    outputs: tuple[str, ...]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    """Numbers, text and lists of them; any other attribute stays an `AttributeProto`."""
    name: str = ""
    domain: str = ""
    captures: tuple[str, ...] = ()
    """Tensors of this graph that the node's subgraphs read."""
    remarks: bytes = b""
    """Its `doc_string` and metadata, as a serialised `NodeProto`."""

    def __str__(self) -> str:
        return f"{self.op} node '{self.name or next(iter(self.outputs), '')}'"

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(filter(None, self.inputs + self.captures))

    def input(self, index: int) -> str:
        return self.inputs[index] if index < len(self.inputs) else ""

    def renamed(self, names: Mapping[str, str]) -> "Node":
        """With other names for its tensors. What its subgraphs read stays as it is."""
        if not any(name in names for name in self.inputs + self.outputs):
            return self
        return replace(
            self,
            inputs=tuple(names.get(name, name) for name in self.inputs),
            outputs=tuple(names.get(name, name) for name in self.outputs),
        )


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[TensorInfo, ...]
    """Without the weights that old exporters list as inputs."""
    outputs: tuple[TensorInfo, ...]
    nodes: tuple[Node, ...]
    """In running order. A Constant node has no attributes: its value is in `constants`."""
    constants: Mapping[str, Constant]
    opsets: Mapping[str, int]
    metadata: Mapping[str, str] = field(default_factory=dict)
    name: str = "graph"
    exporter: tuple[str, str] = ("", "")
    ir_version: int = 7
    remarks: bytes = b""
    """What the file says to people, as a serialised `ModelProto`. dsgen only hands it on."""

    @property
    def opset(self) -> int:
        return self.opsets[""]

    @cached_property
    def producers(self) -> Mapping[str, Node]:
        return {name: node for node in self.nodes for name in node.outputs if name}

    @cached_property
    def consumers(self) -> Mapping[str, list[Node]]:
        users: dict[str, list[Node]] = {}
        for node in self.nodes:
            for name in dict.fromkeys(node.reads):
                users.setdefault(name, []).append(node)
        return users

    @cached_property
    def ops(self) -> frozenset[str]:
        return frozenset(node.op for node in self.nodes)

    @property
    def runtime_ops(self) -> frozenset[str]:
        """With those that ONNX has taken over since, under the same name."""
        own = {node.op for node in self.nodes if node.domain == "com.microsoft"}
        early = self.ops & {"LayerNormalization"} if self.opset < 17 else set()
        return self.ops & RUNTIME_OPS | own & {"Gelu", "Attention"} | early

    @property
    def is_quantised(self) -> bool:
        return not QUANTISERS.isdisjoint(self.ops)

    def constant_behind(
        self, name: str, through: Container[str] = ("Identity",)
    ) -> Constant | None:
        """PyTorch stores equal weights once, and hands them on through Identity."""
        while (node := self.producers.get(name)) and node.op in through:
            name = node.inputs[0]
        return self.constants.get(name)

    def maker(self, name: str, through: Iterable[str] = ()) -> Node | None:
        """The last node that changed the tensor's values."""
        skipped, node = KEEPS_VALUES.union(through), self.producers.get(name)
        while node and node.op in skipped:
            node = self.producers.get(node.input(0))
        return node

    def giving(self, names: Iterable[str]) -> "Graph":
        """The part that computes these tensors, with them as its outputs."""
        outputs = tuple(TensorInfo(name, None, None) for name in dict.fromkeys(names))
        return replace(self, outputs=outputs).pruned()

    def upstream(self, names: Iterable[str]) -> list[Node]:
        """The nodes that `names` depend on, in running order."""
        needed, found = set(names), []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.reads)
                found.append(node)
        return found[::-1]

    def pruned(self) -> "Graph":
        """Without the nodes and constants that no output needs."""
        names = {output.name for output in self.outputs}
        nodes = self.upstream(names)
        names.update(name for node in nodes for name in node.reads)
        constants = {name: value for name, value in self.constants.items() if name in names}
        return replace(self, nodes=tuple(nodes), constants=constants)

    def without_unused_domains(self) -> "Graph":
        domains = {"", *(node.domain for node in self.nodes)}
        return replace(self, opsets={d: n for d, n in self.opsets.items() if d in domains})
