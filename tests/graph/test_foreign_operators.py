"""Graphs that onnxruntime has optimised or quantised, and old opsets, in standard operators."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnxruntime import quantization

import dsgen
from dsgen.model.onnx.read import read_graph
from tests.support import SHARED, assert_builds, needs_shared, noise, run_model, save_model

IMAGES = noise(3, 3, 8, 8)
MS = "com.microsoft"
WEIGHTS = {
    "k": noise(3, 3, 1, 1),
    "m": noise(8, 8) / 3,
    "qkv": noise(8, 24) / 3,
    "b24": noise(24),
    "g": noise(8, seed=1),
    "h": noise(8, seed=2),
    "q": np.random.default_rng(0).integers(0, 255, (8, 24), np.uint8),
    "step": 0.004,
    "zero": np.uint8(128),
    "tokens": [1, 24, 8],
    "rows": [24, 8],
}
STEPS = [
    f'y = {MS}.FusedConv <activation = "Relu"> (x, k, , x)',
    f'y = {MS}.FusedConv <activation = "Clip", activation_params = [0.0, 0.5]> (x, k)',
    f'y = {MS}.FusedConv <activation = "HardSigmoid", activation_params = [0.3, 0.4]> (x, k)',
    f'y = {MS}.FusedGemm <activation = "LeakyRelu", activation_alpha = 0.2, transB = 1> (r, m, g)',
    f"y = {MS}.FusedMatMul <alpha = 0.5, transA = 1> (x, x)",
    f"y = {MS}.FusedMatMul <transBatchA = 1, transBatchB = 1, transB = 1> (x, x)",
    f"y = {MS}.Gelu(x)",
    f"y = {MS}.BiasGelu(x, g)",
    f"y = {MS}.FastGelu(x, g)",
    f"y = {MS}.QuickGelu <alpha = 1.0> (x)",
    f"n, a, b, total = {MS}.SkipLayerNormalization(t, t, g, h, h) y = Mul(n, total)",
    f"y = {MS}.SkipSimplifiedLayerNormalization <epsilon = 0.1> (t, t, g, h)",
    "y = LayerNormalization(x, g, h)",
    "y = SimplifiedLayerNormalization(x, g)",
    f"y = {MS}.Attention <num_heads = 2> (t, qkv, b24)",
    f"y = {MS}.MultiHeadAttention <num_heads = 4, scale = 0.3> (t, t, t, b24)",
]
OLD_STEPS = [
    "y = ImageScaler <scale = 0.5, bias = [1.0, 2.0, 3.0]> (x)",
    "y = Affine <alpha = 2.0, beta = 1.0> (x)",
    "y = Crop <border = [1, 2, 0, 1]> (x)",
]
BYTES = "i, s, z = DynamicQuantizeLinear(t)"
INTEGER_STEPS = [
    f"y = {MS}.DynamicQuantizeMatMul(t, q, step, zero, b24)",
    f"{BYTES} y = {MS}.MatMulIntegerToFloat(i, q, s, step, z, zero, b24)",
    f"{BYTES} y = {MS}.QAttention <num_heads = 2> (i, q, b24, s, step, , z, zero)",
]


def model_of(path, step, opset=13, **weights):
    views = "t = Reshape(x, tokens) r = Reshape(x, rows)" * (opset > 6)
    text = f"g (float[1,3,8,8] x) => (y) {{ {views} {step} }}"
    model = onnx.load(save_model(path, text, opset, **WEIGHTS | weights))
    model.opset_import.add(domain=MS, version=1)
    onnx.save(model, path)
    return path


def check(model, tolerance=1e-4, run=None):
    result = dsgen.rewrite(model, model.with_name("out.onnx"))
    assert result.proof.proved
    graph = read_graph(result.path)
    assert all(not node.domain and onnx.defs.has(node.op, graph.opset) for node in graph.nodes)
    run = run or (lambda image: run_model(model, image)["y"])
    expected = np.stack([run(image[None]).ravel() for image in IMAGES])
    found = run_model(result.path, IMAGES)["y"].reshape(3, -1)
    assert found == pytest.approx(expected, abs=tolerance * float(expected.std()))
    return result


@pytest.mark.parametrize("step", STEPS + OLD_STEPS)
def test_an_operator_of_onnxruntime_is_spelt_out(tmp_path, step):
    check(model_of(tmp_path / "m.onnx", step, 8 if step in OLD_STEPS else 13))


@pytest.mark.parametrize("step", INTEGER_STEPS)
def test_a_fused_integer_product_is_restored(tmp_path, step):
    check(model_of(tmp_path / "m.onnx", step), 0.1)


def test_attention_with_a_mask_is_refused(tmp_path):
    step = f"y = {MS}.Attention <num_heads = 2, unidirectional = 1> (t, qkv, b24)"
    with pytest.raises(dsgen.DsgenError, match="before onnxruntime optimised it"):
        check(model_of(tmp_path / "m.onnx", step))


def optimised(path, level):
    options = ort.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = level, 4
    options.optimized_model_filepath = str(path.with_name("fast.onnx"))
    ort.InferenceSession(path, options, ["CPUExecutionProvider"])
    return path.with_name("fast.onnx")


NET = "c = Conv(x, wide) a = Relu(c) f = Flatten(a) e = Gemm(f, last, h) y = Tanh(e)"
NET_WEIGHTS = {"wide": noise(16, 3, 8, 8) / 14, "last": noise(16, 8) / 4}


def test_what_onnxruntimes_optimiser_writes_builds(tmp_path):
    plain = model_of(tmp_path / "m.onnx", NET, **NET_WEIGHTS)
    fast = optimised(plain, ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
    assert read_graph(fast).ops >= {"FusedConv", "FusedGemm"}
    assert_builds(check(fast).path)


def test_a_layout_for_one_cpu_is_refused(tmp_path):
    plain = model_of(tmp_path / "m.onnx", NET, **NET_WEIGHTS)
    fast = optimised(plain, ort.GraphOptimizationLevel.ORT_ENABLE_ALL)
    if "ReorderOutput" not in read_graph(fast).ops:
        pytest.skip("onnxruntime has no blocked layout for this CPU")
    with pytest.raises(dsgen.DsgenError, match="NCHWc"):
        check(fast)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_quantised_lstm_is_restored(tmp_path, per_channel):
    step = """s = Transpose <perm = [1, 0, 2]> (t)
        o = LSTM <hidden_size = 4, direction = "bidirectional"> (s, w, u)
        y = Transpose <perm = [2, 0, 1, 3]> (o)"""
    floats = model_of(tmp_path / "f.onnx", step, w=noise(2, 16, 8) / 3, u=noise(2, 16, 4) / 3)
    quantization.quantize_dynamic(floats, tmp_path / "m.onnx", per_channel=per_channel)
    assert "DynamicQuantizeLSTM" in read_graph(tmp_path / "m.onnx").ops
    result = check(tmp_path / "m.onnx", 0.1, lambda image: run_model(floats, image)["y"])
    if per_channel:
        assert_builds(result.path)


def test_a_model_that_needs_its_rounding_keeps_it(tmp_path):
    step = """s = Tanh(x) i = QuantizeLinear(s, coarse, zero) d = DequantizeLinear(i, coarse, zero)
        y = Sub(s, d)"""
    check(model_of(tmp_path / "m.onnx", step, coarse=0.5))


def test_a_batch_normalisation_as_mxnet_wrote_it(tmp_path):
    text = """g (float[1,3,4,4] x) => (float[1,3,4,4] y) {
        y = BatchNormalization<spatial=0, epsilon=0.0>(x, scale, bias, mean, variance) }"""
    values = {"scale": [1.0, 2, 3], "bias": [0.5] * 3, "mean": [1.0] * 3, "variance": [4.0] * 3}
    dsgen.rewrite(save_model(tmp_path / "m.onnx", text, 8, **values), tmp_path / "out.onnx")
    x = noise(2, 3, 4, 4)
    wanted = (x - 1) / 2 * np.reshape([1, 2, 3], (3, 1, 1)) + 0.5
    assert run_model(tmp_path / "out.onnx", x)["y"] == pytest.approx(wanted, abs=1e-5)


def test_opset_6_and_older_builds(tmp_path):
    step = """
        a = Add <broadcast = 1, axis = 1> (x, three)
        p = PRelu <consumed_inputs = [0, 0]> (a, three)
        n = BatchNormalization <is_test = 1, epsilon = 0.0> (p, three, three, three, ones)
        u = Upsample <height_scale = 2.0, width_scale = 2.0, mode = "nearest"> (n)
        w = Pad <pads = [0, 0, 1, 0, 0, 0, 0, 0]> (u)
        s = Slice <starts = [0], ends = [4], axes = [2]> (w)
        c = Clip <min = -1.0, max = 2.0> (s)
        y = Gemm <broadcast = 1> (c, last, g)"""
    three, last = np.float32([0.5, -1, 2]), noise(192, 8) / 14

    def by_hand(image):
        each = three[:, None, None]
        added = image + each
        normed = (np.where(added < 0, added * each, added) - each) * each + each
        padded = np.pad(normed.repeat(2, 2).repeat(2, 3), ((0, 0), (0, 0), (1, 0), (0, 0)))
        return padded[:, :, :4].clip(-1, 2).ravel() @ last + WEIGHTS["g"]

    model = model_of(tmp_path / "m.onnx", step, 6, three=three, ones=[1.0] * 3, last=last)
    assert_builds(check(model, run=by_hand).path)


@needs_shared
def test_a_strangers_fused_convolutions_build(tmp_path):
    model = SHARED / "field/exporters/openseeface_det/model.onnx"
    result = dsgen.rewrite(model, tmp_path / "out.onnx")
    assert result.proof.proved
    assert_builds(result.path)
