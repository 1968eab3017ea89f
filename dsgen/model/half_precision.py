"""The places in a graph that overflow in FP16, as far as they show without a run."""

from dataclasses import dataclass
from typing import NamedTuple

from dsgen.model.graph import Graph, Node
from dsgen.model.tensors import TYPE_CODES

LARGEST_HALF = 65504.0


@dataclass(frozen=True)
class Risk:
    nodes: tuple[Node, ...]
    """Those that must compute in FP32."""
    reason: str

    @property
    def layers(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.nodes)


class Norm(NamedTuple):
    """`values / sqrt(mean(values ** 2) + epsilon)`, one node for each step."""

    square: Node
    mean: Node
    add: Node
    root: Node


def risks(graph: Graph) -> list[Risk]:
    reason = "a layer normalisation is spelt out in operators, and its squares overflow in FP16"
    found = [Risk(tuple(norm), reason) for norm in spelt_out_norms(graph)]
    for node in graph.nodes:
        if node.op in ("Mul", "Div") and (size := _largest_factor(graph, node)) > LARGEST_HALF:
            found.append(Risk((node,), f"{node} has the constant {size:g}, too large for FP16"))
    return found


def spelt_out_norms(graph: Graph) -> list[Norm]:
    """Exporters write these below opset 17, and for an RMS norm below 23."""

    def before(node: Node | None, *ops: str) -> Node | None:
        makers = (graph.producers.get(name) for name in (node.inputs if node else ()))
        return next((maker for maker in makers if maker and maker.op in ops), None)

    found = []
    for root in (node for node in graph.nodes if node.op == "Sqrt"):
        add = before(root, "Add")
        mean = before(add, "ReduceMean", "GlobalAveragePool")
        square = before(mean, "Pow", "Mul")
        if add and mean and square and (square.op == "Pow" or len(set(square.inputs)) == 1):
            found.append(Norm(square, mean, add, root))
    return found


def _largest_factor(graph: Graph, node: Node) -> float:
    values = (graph.constants.get(name) for name in node.inputs)
    floats = (value for value in values if value and value.type_code == TYPE_CODES["float32"])
    small = (value.data for value in floats if isinstance(value.data, bytes))
    return max((abs(n) for data in small for n in memoryview(data).cast("f")), default=0.0)
