"""The measure by which an engine's outputs are held against onnxruntime's."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from dsgen.engine.comparing import LIMITS, largest_difference, read_outputs
from dsgen.engine.reference import liveliest, tables
from dsgen.model.onnx.read import read_graph
from tests.support import noise, run_model, save_model

RANKED = """g (float[n,400,5] x) => (float[n,100,1] scores, float[n,100,5] rows) {
    column = Slice(x, four, five, two)  scores, order = TopK<axis=1>(column, k)
    wide = Tile(order, repeats)  rows = GatherElements<axis=1>(x, wide) }"""
# As in RF-DETR, even the scores follow from a ranking: that of the encoder's proposals.
QUERIES = """g (float[n,400,5] x) => (float[n,100] scores, float[n,100,4] boxes) {
    column = Slice(x, four, five, two)  best, order = TopK<axis=1>(column, k)
    wide = Tile(order, repeats)  rows = GatherElements<axis=1>(x, wide)
    boxes = Slice(rows, zero, four, two)  mean = ReduceMean<axes=[2], keepdims=0>(boxes)
    low = Sub(mean, six)  scores = Sigmoid(low) }"""
INTS = {"zero": [0], "four": [4], "five": [5], "two": [2], "k": [100], "repeats": [1, 1, 5]}
PLAIN = "g (float[n,400,5] x) => (float[n,400,5] y) { y = Relu(x) }"


def runs_of(outputs):
    return [{name: values[n] for name, values in outputs.items()} for n in range(5)]


def shares(model, expected, got):
    """One for each place of a batch of five."""
    graph, flat = read_graph(model), {name: values.ravel().tolist() for name, values in got.items()}
    each = (tables(graph, runs_of(expected), slot) for slot in range(5))
    return [largest_difference(own, flat, 5, slot)[0] for slot, own in enumerate(each)]


def test_trtexecs_file_is_read_although_it_is_no_json():
    text = """[
  { "name" : "a"b:0"
  , "dimensions" : "2x2"
  , "values" : [ 1e-05, -nan, inf, -3 ]
  }
, { "name" : "bytes"
  , "dimensions" : "1x2"
  , "values" : [ A, B ]
  }
]"""
    [(name, values)] = read_outputs(text).items()
    assert name == 'a"b:0'
    np.testing.assert_allclose(values, [1e-5, np.nan, np.inf, -3])
    assert all(read_outputs(text[:cut]).keys() <= {name} for cut in range(len(text)))


def test_rounding_may_reorder_ranked_rows_but_not_change_them(tmp_path):
    model, rows = save_model(tmp_path / "m.onnx", RANKED, **INTS), noise(5, 400, 5)
    expected, rounded = (run_model(model, x) for x in (rows, rows + noise(5, 400, 5, seed=1) / 200))
    assert np.abs(expected["rows"] - rounded["rows"]).mean() > 0.1
    assert max(shares(model, expected, rounded)) < LIMITS["fp16"]
    wrong = {**rounded, "rows": rounded["rows"][..., [1, 0, 3, 2, 4]]}
    assert min(shares(model, expected, wrong)) > LIMITS["fp16"]


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_faint_scores_may_come_in_any_order_but_not_fade(tmp_path, seed):
    model = save_model(tmp_path / "m.onnx", QUERIES, six=6.0, **INTS)
    expected = run_model(model, noise(5, 400, 5, seed=seed))
    assert expected["scores"].max() < 0.05  # far below any threshold: nothing is found
    order = np.random.default_rng(seed).permutation(100)
    shuffled = {name: values[:, order] for name, values in expected.items()}
    assert max(shares(model, expected, shuffled)) < 0.001
    faded = {**shuffled, "scores": shuffled["scores"] / 2}
    assert min(shares(model, expected, faded)) > LIMITS["int8"]


def test_boxes_in_pixels_do_not_hide_the_scores_beside_them(tmp_path):
    model = save_model(tmp_path / "m.onnx", PLAIN)
    table = np.abs(noise(5, 400, 5)) * [600, 600, 600, 600, 0.3]
    assert min(shares(model, {"y": table}, {"y": table * [1, 1, 1, 1, 0]})) > LIMITS["int8"]


def test_a_label_map_may_change_at_a_few_pixels(tmp_path):
    text = "g (float[n,9,40,40] x) => (int64[n,40,40] y) { y = ArgMax<axis=1, keepdims=0>(x) }"
    model, x = save_model(tmp_path / "m.onnx", text), noise(5, 9, 40, 40)
    x[:, 0, 4:] += 9  # most of each picture is background
    expected, rounded = (run_model(model, each) for each in (x, x + noise(*x.shape, seed=1) / 30))
    assert (expected["y"] != rounded["y"]).any()
    assert max(shares(model, expected, rounded)) < LIMITS["fp16"]
    assert min(shares(model, expected, {"y": expected["y"] * 0})) > LIMITS["int8"]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_number_that_is_not_finite_counts_unless_the_cpu_has_some_too(tmp_path, bad):
    model, table = save_model(tmp_path / "m.onnx", PLAIN), noise(5, 400, 5)
    spoilt = table.copy()
    spoilt[2, 399, 4] = bad
    assert [s > 1 for s in shares(model, {"y": table}, {"y": spoilt})] == [0, 0, 1, 0, 0]
    assert max(shares(model, {"y": spoilt}, {"y": spoilt})) < 0.001


def test_the_test_is_the_picture_to_which_the_model_responds():
    scores = np.full((5, 50), 0.001)
    scores[3, :4] = 0.2
    assert liveliest(runs_of({"scores": scores, "boxes": noise(5, 50, 4)})) == 3
