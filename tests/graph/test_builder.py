from dsgen.graph.builder import Builder
from dsgen.model.graph import Graph, Node
from dsgen.model.tensors import TensorInfo


def test_tensors_that_give_up_their_names_are_numbered_alike_in_every_process():
    """In a set's order, the same model would give other bytes, and so need a new engine."""
    names = list("abcdefghi")
    nodes = tuple(Node("Relu", ("x",), (name,)) for name in names)
    b = Builder(Graph((TensorInfo("x", "float32", (None, 1)),), (), nodes, {}, {"": 13}))
    graph = b.finish({b.op("Neg", name): TensorInfo(name, "float32", (None, 1)) for name in names})
    read = [graph.producers[name].inputs[0] for name in names]
    assert read == [f"dsgen/inner_{number}" for number in range(1, 10)]
