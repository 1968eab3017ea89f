"""Each rewrite is held against the original, by code that shares nothing with the proof."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings, strategies as st

from dsgen.graph.batching.table import RULES
from dsgen.graph.batching.vectorise import vectorise
from dsgen.graph.trace import trace
from dsgen.model.onnx.read import read_graph
from dsgen.model.onnx.write import write_graph
from tests.graph.random_graphs import STEPS, random_model, reshape, transpose
from tests.support import noise, run_model, save_model


def assert_vectorises(path, batch):
    graph = read_graph(path)
    images = noise(5, *graph.inputs[0].shape[1:])
    batched, _ = vectorise(trace(graph, {"image": images[:batch]}), batch)
    write_graph(batched, path.with_name("batched.onnx"))
    onnx.checker.check_model(path.with_name("batched.onnx"))
    wanted = []
    for image in images:
        (output,) = run_model(path, np.repeat(image[None], batch, 0)).values()
        wanted.append(output.reshape(batch, -1)[0])
    for count in (1, 2, 5):
        (got,) = run_model(path.with_name("batched.onnx"), images[:count]).values()
        assert got.shape == (count, *batched.outputs[0].shape[1:])
        np.testing.assert_allclose(got.reshape(count, -1), wanted[:count], rtol=2e-3, atol=2e-4)


@settings(max_examples=250)
@given(
    seed=st.integers(0, 10**6),
    steps=st.lists(st.sampled_from(STEPS + (reshape, transpose) * 4), min_size=2, max_size=7),
    opset=st.sampled_from([11, 12, 13, 18]),
    batch=st.sampled_from([1, 1, 3, 4]),
)
def test_a_random_graph_gives_each_image_its_own_answer(
    tmp_path_factory, seed, steps, opset, batch
):
    path = tmp_path_factory.getbasetemp() / "random.onnx"
    onnx.save(random_model(seed, steps, opset, batch), path)
    assert_vectorises(path, batch)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.__name__)
def test_each_kind_of_operator_after_the_batch_has_moved(tmp_path, step, batch):
    for seed in range(3):
        onnx.save(random_model(seed, [transpose, step], 18, batch), tmp_path / "m.onnx")
        assert_vectorises(tmp_path / "m.onnx", batch)


RARER = {
    "RoiAlign": (
        16,
        "out = RoiAlign<output_height=2, output_width=2>(image, boxes, which)",
        {"boxes": [[0.0, 0, 3, 3], [1, 1, 5, 3]], "which": [0, 0]},
    ),
    "AffineGrid": (
        20,
        """flat = Reshape(image, rows) some = Slice(flat, zero, six) theta = Reshape(some, matrix)
        grid = AffineGrid(theta, size) out = GridSample(image, grid)""",
        {"rows": [-1], "zero": [0], "six": [6], "matrix": [1, 2, 3], "size": [1, 3, 2, 2]},
    ),
    "OneHot": (
        13,
        "best = ArgMax<axis=1, keepdims=0>(image) out = OneHot<axis=0>(best, depth, values)",
        {"depth": 3, "values": [0.0, 1.0]},
    ),
    "Trilu": (14, "flat = Reshape(image, rows) out = Trilu(flat)", {"rows": [12, 6]}),
    "ReduceMean of all": (13, "out = ReduceMean<keepdims=0>(image)", {}),
    "MeanVarianceNormalization": (13, "out = MeanVarianceNormalization(image)", {}),
    "Attention": (
        23,
        "out = Attention(image, image, image, mask)",
        {"mask": noise(1, 1, 4, 4)},
    ),
    "Q/DQ along the batch's axis": (
        13,
        """flat = Reshape(image, rows) q = QuantizeLinear<axis=0>(flat, scale, zero)
        out = DequantizeLinear<axis=0>(q, scale, zero)""",
        {"rows": [3, 24], "scale": [0.1, 0.2, 0.3], "zero": np.zeros(3, np.int8)},
    ),
    "CastLike": (15, "like = CastLike(two, image) out = Mul(image, like)", {"two": 2}),
    "an empty part": (
        13,
        "none = Slice(image, zero, zero, one) out = Concat<axis=1>(none, image)",
        {"zero": [0], "one": [1]},
    ),
    "Gather with image indices in opset 9": (
        9,
        """flat = Reshape(image, rows) best = ArgMax<axis=0, keepdims=0>(flat)
        some = Slice<starts=[0], ends=[4]>(best) out = Gather(flat, some)""",
        {"rows": [12, 6]},
    ),
    "Upsample and Pad in opset 7": (
        7,
        """big = Upsample<scales=[1.0, 1.0, 2.0, 2.0]>(image) flat = Reshape(big, rows)
        padded = Pad<pads=[1, 0, 0, 0]>(flat) out = Concat<axis=1>(padded, column)""",
        {"rows": [3, 96], "column": noise(4, 1)},
    ),
    "a split into a sequence": (
        13,
        """parts = SplitToSequence<axis=3>(image, four) last = SequenceAt(parts, back)
        planes = SplitToSequence<axis=1, keepdims=0>(last) out = SequenceAt(planes, one)""",
        {"four": 4, "back": -1, "one": 1},
    ),
    "a constant output": (13, "out = Identity(priors)", {"priors": noise(5, 4)}),
}


@pytest.mark.parametrize("case", RARER)
def test_rarer_operators(tmp_path, case):
    opset, body, weights = RARER[case]
    text = f"g (float[1,3,4,6] image) => (float out) {{ {body} }}"
    assert_vectorises(save_model(tmp_path / "m.onnx", text, opset, **weights), 1)


def test_every_operator_in_the_table_is_one_of_onnx():
    known = {schema.name for schema in onnx.defs.get_all_schemas_with_history()}
    newest = {"Attention", "RotaryEmbedding", "RMSNormalization", "Swish", "CumProd"}
    assert set(RULES) - newest <= known
