import numpy as np
import pytest

from dsgen.graph.original import Original, with_free_batch
from dsgen.graph.probe import GraphProbe
from dsgen.graph.proof import Mismatch, prove
from dsgen.graph.runtime import Session
from dsgen.model.onnx.read import read_graph
from tests.support import noise, save_model

FEATURES = "c = Conv<strides=[2,2]>(image, w)"
OUTPUTS = {
    "logits": "p = GlobalAveragePool(c) out = Flatten(p)",
    "probabilities": "p = GlobalAveragePool(c) f = Flatten(p) out = Softmax(f)",
    "a map": "out = Identity(c)",
    "a label map": "out = ArgMax<axis=1>(c)",
    "the best scores": "f = Flatten(c) out, where = TopK(f, k)",
    "the best places": "f = Flatten(c) best, out = TopK(f, k)",
}
FAULTS = {
    "swapped": lambda rows: rows[[1, 0, 2]] if len(rows) == 3 else rows,
    "rotated": lambda rows: np.roll(rows, 1, 0),
    "repeated": lambda rows: np.repeat(rows[:1], len(rows), 0),
    "interleaved": lambda rows: rows.reshape(len(rows), -1).T.reshape(rows.shape),
    "leaked": lambda rows: 0.9 * rows + 0.1 * np.roll(rows, 1, 0),
    "leaked a little": lambda rows: 0.97 * rows + 0.03 * np.roll(rows, 1, 0),
    "not a number": lambda rows: np.where(len(rows) == 2, np.nan, rows),
    "one row short": lambda rows: rows[:2],
}


def proof_of(tmp_path, tail, fault=lambda rows: rows):
    text = f"g (float[1,3,32,32] image) => (out) {{ {FEATURES} {tail} }}"
    graph = read_graph(
        save_model(
            tmp_path / "m.onnx", text, w=noise(6, 3, 3, 3), k=[100], offset=100.0, tiny=0.001
        )
    )
    session = Session(with_free_batch(graph))
    original = Original(graph, {"image": (3, 32, 32)})
    return prove(original, lambda inputs: {"out": fault(session.run(inputs)["out"])}, {})


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_right_graph_is_proved(tmp_path, output):
    assert proof_of(tmp_path, OUTPUTS[output]).proved


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("output", OUTPUTS)
def test_a_seeded_fault_is_found(tmp_path, output, fault):
    with pytest.raises(Mismatch):
        proof_of(tmp_path, OUTPUTS[output], FAULTS[fault])


def test_two_neighbours_may_swap_under_topk(tmp_path):
    def tie(rows):
        rows[0, [7, 8]] = rows[0, [8, 7]]
        return rows

    assert proof_of(tmp_path, OUTPUTS["the best places"], tie).proved


def test_the_same_swap_is_a_fault_where_nothing_breaks_ties(tmp_path):
    def swap(rows):
        rows[0, 0, 0, [7, 8]] = rows[0, 0, 0, [8, 7]]
        return rows

    with pytest.raises(Mismatch, match="row 0 of 'out'"):
        proof_of(tmp_path, OUTPUTS["a map"], swap)


def test_float16_inside_is_allowed_its_rounding_and_no_more(tmp_path):
    tail = "far = Add(c, offset) h = Cast<to=10>(far) out = Cast<to=1>(h)"
    step = 2.0**-4  # of float16, at 100

    def one_step_off(rows):
        rows[:, 0, 0, :5] += step
        return rows

    assert proof_of(tmp_path, tail, one_step_off).proved
    with pytest.raises(Mismatch):
        proof_of(tmp_path, tail, FAULTS["swapped"])


def test_an_output_that_ties_decide_is_not_proved(tmp_path):
    tail = "t = Mul(image, offset) r = Mod<fmod=1>(t, tiny) f = Flatten(r) best, out = TopK(f, k)"
    assert not proof_of(tmp_path, tail, lambda rows: rows[:, ::-1]).proved


def test_an_output_that_ignores_the_image_is_not_proved(tmp_path):
    proof = proof_of(tmp_path, "out = Sub(c, c)")
    assert not proof.proved
    assert "vary too little" in str(proof)


@pytest.mark.parametrize(
    ("shape", "fault"),
    [([-1, 48], None), ([1, 48], "fails at batch 3"), ([1, -1], "not one row for each image")],
)
def test_the_probe_tells_whether_nvinfer_could_batch_a_graph(tmp_path, shape, fault):
    text = "g (float[1,3,4,4] image) => (float[1,?] out) { out = Reshape(image, shape) }"
    graph = read_graph(save_model(tmp_path / "m.onnx", text, shape=shape))
    probe = GraphProbe(graph, (3, 4, 4))
    found = probe.batch_fault(8)
    assert found is None if fault is None else fault in found
    assert probe.batch_fault(1) is None
    assert probe.outputs()[0].shape == (1, 48)


FAINT = "d = Mul(c, small) e = Sub(d, far) out = Sigmoid(e)"


def faint_proof(tmp_path, fault):
    text = f"g (float[1,3,32,32] image) => (out) {{ {FEATURES} {FAINT} }}"
    path = save_model(tmp_path / "m.onnx", text, w=noise(6, 3, 3, 3), small=0.3, far=13.0)
    session = Session(with_free_batch(graph := read_graph(path)))
    original = Original(graph, {"image": (3, 32, 32)})
    return prove(original, lambda inputs: {"out": fault(session.run(inputs)["out"])}, {})


def test_probabilities_near_zero_may_be_rounded_as_those_near_one_are(tmp_path):
    assert faint_proof(tmp_path, lambda rows: rows + np.float32(2**-23)).proved


@pytest.mark.parametrize("fault", ["swapped", "rotated", "repeated"])
def test_mixed_images_show_in_probabilities_near_zero(tmp_path, fault):
    with pytest.raises(Mismatch):
        faint_proof(tmp_path, FAULTS[fault])


def test_class_ids_in_an_order_that_ties_decide_are_no_fault(tmp_path):
    """Of two ids, most stay the same in any order, which does not settle the order."""
    tail = """t = Mul(image, offset) r = Mod<fmod=1>(t, tiny) f = Flatten(r) best, at = TopK(f, k)
        seven = Constant<value_int=7>() rest = Mod(at, seven) none = Sub(seven, seven)
        out = Equal(rest, none)"""
    assert not proof_of(tmp_path, tail, lambda rows: rows[:, ::-1]).proved


@pytest.mark.parametrize("fault", [None, "swapped", "rotated", "repeated"])
def test_a_saturated_softmax_may_round_but_not_mix_images(tmp_path, fault):
    """One class has nearly all, so the others' shares lie near the rounding of that one."""
    tail = "p = GlobalAveragePool(c) f = Flatten(p) lead = Add(f, far) out = Softmax(lead)"
    text = f"g (float[1,3,32,32] image) => (out) {{ {FEATURES} {tail} }}"
    far = [0, 13.0, 0, 0, 0, 0]
    graph = read_graph(save_model(tmp_path / "m.onnx", text, w=noise(6, 3, 3, 3), far=far))
    session, original = Session(with_free_batch(graph)), Original(graph, {"image": (3, 32, 32)})
    change = FAULTS[fault] if fault else lambda rows: rows + np.float32(2**-23)

    def run(inputs):
        return {"out": change(session.run(inputs)["out"])}

    if fault:
        with pytest.raises(Mismatch):
            prove(original, run, {})
    else:
        assert prove(original, run, {}).proved
