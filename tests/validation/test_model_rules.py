"""The model's inputs and outputs, and an engine's contents, against the config."""

import os

import numpy as np
import pytest

from dsgen import explain, validate
from dsgen.disk.files import sha256
from dsgen.manifest import EngineRecord, Manifest
from tests.engine.engine_files import with_prefix
from tests.support import save_model
from tests.validation.setups import ELSEWHERE, ENGINE, listed

RAW = {"network_type": 100, "output_tensor_meta": 1}
NHWC = "float[N,32,32,3] x"
FROM_META = {"input_tensor_from_meta": 1}
ALONE = {"onnx_file": None}


def at_batch(size):
    return {"batch_size": size, "model_engine_file": f"m.onnx_b{size}_gpu0_fp16.engine"}


def builder(name):
    engine = "model_b1_gpu0_fp16.engine"
    return {
        "custom_lib_path": ELSEWHERE,
        "engine_create_func_name": name,
        "model_engine_file": engine,
    }


# fmt: off
INPUTS = [
    (NHWC, {}, "E DS402 network-input-order"),
    (NHWC, {"network_input_order": 1}, "E DS402 network-input-order"),
    (NHWC, {"infer_dims": "3;32;32"}, "E DS402 network-input-order"),
    (NHWC, {"network_input_order": 1, "infer_dims": "3;32;32"}, ""),
    (NHWC, {"network_input_order": 1, "infer_dims": "32;32;3"}, "E DS404 infer-dims"),
    (NHWC, {"network_input_order": 1, "infer_dims": "3;32;32", "release": "5.1"},
     "W DS203 network-input-order, E DS402 network-input-order"),
    ("float[N,3,32,32] x", {"network_input_order": 1}, "E DS402 network-input-order"),
    ("float[N,3,32,32] x", {"model_color_format": 2}, "E DS403 model-color-format"),
    ("float[N,1,32,32] x", {}, "E DS403 model-color-format"),
    ("float[N,1,32,32] x", {"model_color_format": 2}, ""),
    ("float[N,6,32,32] x", {}, "E DS403 onnx-file"),
    ("float[N,6,32,32] x", {"input_tensor_from_meta": 1}, ""),
    ("float[N,3,32,32] x", {"infer_dims": "3;64;64"}, "E DS404 infer-dims"),
    ("float[N,3,32,32] x", {"infer_dims": "32;32;3", "skip_files": True}, "E DS403 infer-dims"),
    ("float[N,3,H,W] x", {}, "E DS405 infer-dims"),
    ("float[N,3,H,W] x", {"infer_dims": "3;0;0"}, "E DS405 infer-dims"),
    ("float[N,3,H,W] x", {"infer_dims": "3;-1;-1"}, "E DS404 infer-dims, W DS208 infer-dims"),
    ("float[N,3,H,W] x", {"infer_dims": "3;64;64"}, ""),
    ("uint8[N,3,32,32] x", {}, "E DS406 onnx-file"),
    ("float16[N,3,32,32] x", {"release": "6.3"}, ""),
    ("float16[N,3,32,32] x", {"release": "7.0"}, ""),
    ("uint8[N,3,32,32] x", {"release": "7.0"}, ""),
    ("uint8[N,3,32,32] x", {"release": "7.1"}, "E DS406 onnx-file"),
    ("float[N,3,H,W] x", {**builder("NvDsInferYoloCudaEngineGet"), "infer_dims": "3;64;64"},
     "E DS405 engine-create-func-name"),
    ("float[N,3,H,W] x", builder("Mine"), "W DS405 engine-create-func-name"),
    ("float[N,3,32,32] x", builder("NvDsInferYoloCudaEngineGet"), ""),
    ("float[N,32,32] x", {}, "E DS407 onnx-file"),
    ("float[N,32,32] x", FROM_META, ""),
    ("int32[N,77] x", FROM_META, ""),
    ("float[N,3,8,32,32] x, float[N,2] size", FROM_META, ""),
    ("float[N,3,32,32] x, float[N,2] size", {}, "E DS408 onnx-file"),
    ("float[N,3,32,32] x, float[N,2] size", {"custom_lib_path": ELSEWHERE}, ""),
    ("float[1,3,32,32] x", at_batch(4), ""),
    ("float[8,3,32,32] x", {}, ""),
    ("float[N,3,32,32] x", {"force_implicit_batch_dim": 1}, "E DS412 force-implicit-batch-dim"),
    ("float[N,3,32,32] x", {"output_blob_names": "cov;bbox"}, ""),
    ("float[N,3,32,32] x", {"output_blob_names": "cov; bbox"}, "W DS411 output-blob-names"),
]
# fmt: on


@pytest.mark.parametrize(("image", "changes", "expected"), INPUTS, ids=str)
def test_input(folder, image, changes, expected):
    folder.model(image=image)
    assert sorted(folder.check(**changes)) == sorted(listed(expected))


@pytest.mark.parametrize(
    ("declared", "target", "batch", "expected"),
    [
        (1, [1, 48], 1, ""),
        (1, [1, 48], 2, "E DS409 batch-size"),
        ("N", [1, -1], 2, "E DS409 batch-size"),
        (8, [8, 48], 1, "E DS409 onnx-file"),
        (8, [8, 48], 8, "E DS409 batch-size"),
        (1, [-1, 48], 16, ""),
    ],
)
def test_only_a_baked_in_batch_is_a_fault(folder, declared, target, batch, expected):
    text = f"(float[{declared},3,4,4] x) => (float[{declared},48] y) {{ y = Reshape(x, to) }}"
    folder.graph(text, to=target)
    assert folder.check(**RAW, **at_batch(batch)) == listed(expected)


def test_the_help_for_a_faulty_model_is_a_command(folder, monkeypatch):
    monkeypatch.chdir(folder.path)
    folder.model(image="uint8[N,3,32,32] x")
    assert (
        "`dsgen rewrite m.onnx -o m-rewritten.onnx`" in validate(folder.config()).findings[0].help
    )


@pytest.mark.parametrize(
    ("output", "nodes", "release", "expected"),
    [
        ("float[12,4] y", "y = Reshape(x, rows)", "9.1", "E DS410 onnx-file"),
        ("float y", "y = ReduceMean<keepdims=0>(x)", "9.1", "E DS410 onnx-file"),
        ("float[N] y", "y = ReduceMean<keepdims=0, axes=[1,2,3]>(x)", "9.1", ""),
        ("float[N] y", "y = ReduceMean<keepdims=0, axes=[1,2,3]>(x)", "6.3", "E DS410 onnx-file"),
        ("float[4,K] y", "i = NonZero(x) y = Cast<to=1>(i)", "9.1", "E DS410 onnx-file"),
        (
            "float[K,4] y",
            "i = NonZero(x) t = Transpose(i) y = Cast<to=1>(t)",
            "9.1",
            "E DS410 onnx-file",
        ),
        ("float[N,C,H,W] y", "y = Relu(x)", "9.1", ""),
        ("int16[N,3,4,4] y", "y = Cast<to=5>(x)", "9.1", "E DS413 onnx-file"),
        ("uint8[N,3,4,4] y", "y = Cast<to=2>(x)", "9.1", ""),
        ("uint8[N,3,4,4] y", "y = Cast<to=2>(x)", "6.3", "E DS413 onnx-file"),
        ("uint8[N,3,4,4] y", "y = Cast<to=2>(x)", "7.0", "E DS413 onnx-file"),
        ("bool[N,3,4,4] y", "y = Cast<to=9>(x)", "7.0", "E DS413 onnx-file"),
    ],
)
def test_output(folder, output, nodes, release, expected):
    folder.graph(f"(float[N,3,4,4] x) => ({output}) {{ {nodes} }}", rows=[-1, 4])
    assert folder.check(**RAW, release=release) == listed(expected)


def test_an_output_sized_by_the_picture_is_the_one_fault_at_any_batch(folder):
    nodes = "b = Greater(x, half) i = NonZero(b) t = Transpose(i) y = Cast<to=1>(t)"
    folder.graph(f"(float[1,3,4,4] x) => (float[K,4] y) {{ {nodes} }}", half=0.5)
    assert folder.check(**RAW, **at_batch(4)) == ["E DS410 onnx-file"]


ONE_BUFFER = """(float[N,3,4,4] x) => (float[N,10,4] y) {
    c = Conv(x, k) f = Reshape(c, cells) shifted = Add(f, bias) odds = Sigmoid(shifted)
    size = Shape(x) n = Slice(size, zero, one) shape = Concat<axis=0>(n, each)
    boxes = Expand(places, shape) kept = NonMaxSuppression(boxes, odds, ten, low, low)
    which = Gather<axis=1>(kept, two) rows = Gather(places, which)
    found = Shape(which) count = Squeeze(found) steps = Range(first, count, step)
    at = Unsqueeze(steps, one) filled = ScatterND(buffer, at, rows)
    whole = Concat<axis=0>(n, padded) y = Expand(filled, whole) }"""


@pytest.mark.parametrize(("bias", "batch"), [(9.0, 1), (9.0, 4), (-9.0, 8)])
def test_one_buffer_for_the_objects_of_a_batch(folder, bias, batch):
    """With the low bias, no test picture shows an object."""
    places = np.arange(16.0)[:, None] * 2 + [0, 0, 1, 1]
    sizes = {"cells": [0, 1, 16], "each": [16, 4], "padded": [10, 4], "ten": [10], "low": [0.05]}
    steps = {"zero": [0], "one": [1], "two": 2, "first": 0, "step": 1}
    weights = {"k": np.ones((1, 3, 1, 1)), "buffer": np.zeros((10, 4)), "places": places}
    folder.graph(ONE_BUFFER, bias=bias, **sizes, **steps, **weights)
    config = folder.config(**RAW, **at_batch(batch))
    errors = [finding for finding in validate(config).findings if finding.severity == "error"]
    assert [finding.code for finding in errors] == ["DS409"] * (batch > 1)
    log = folder.write("log", "ERROR: [TRT]: IShuffleLayer: reshape would change volume\n")
    advice = [finding.help for finding in errors]
    advice += [cause.fix for cause in explain(log, config=config).causes if errors]
    assert not any("dsgen" in text for text in advice)


def test_a_quantised_model_needs_no_calibration(folder):
    nodes = "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)"
    folder.graph(
        f"(float[N,3,4,4] x) => (float[N,3,4,4] y) {{ {nodes} }}", s=np.float32(1), z=np.int8(0)
    )
    assert folder.check(**RAW, network_mode=1) == []
    int8 = ENGINE.replace("fp16", "int8")
    assert folder.check(**RAW, network_mode=1, model_engine_file=int8) == [
        "W DS501 model-engine-file"
    ]


def test_a_damaged_model_is_one_error(folder):
    folder.write("m.onnx", "version https://git-lfs.github.com/spec/v1\n")
    assert folder.check() == ["E DS304 onnx-file"]


SIZES = [(1, 3, 16, 16), (1, 3, 32, 32), (1, 3, 64, 64)]
# fmt: off
ENGINES = [
    ({"profile": 4}, ALONE, ""),
    ({"profile": 4}, {"onnx_file": "gone.onnx"}, ""),
    ({"profile": 4}, {**ALONE, "batch_size": 5}, "E DS505 batch-size"),
    ({"profile": 4}, {"batch_size": 5}, "W DS505 batch-size"),
    ({"image": (8, 3, 32, 32)}, {**ALONE, "batch_size": 4}, ""),
    ({"image": (8, 3, 32, 32)}, {**ALONE, "infer_dims": "3;32;32"}, "E DS505 batch-size"),
    ({"profile": 4}, {**ALONE, "infer_dims": "3;64;64"}, "E DS506 infer-dims"),
    ({"image": (1, 3, -1, -1), "profile": SIZES}, ALONE, ""),
    ({"image": (1, 3, -1, -1), "profile": SIZES}, {**ALONE, "infer_dims": "3;32;32"}, ""),
    ({"image": (1, 3, -1, -1), "profile": SIZES}, {**ALONE, "infer_dims": "3;48;48"},
     "E DS506 infer-dims"),
    ({"image": (1, 32, 32, 3)}, ALONE, "E DS402 network-input-order"),
    ({"image": ((1, 3, 32, 32), 1)}, ALONE, "E DS406 model-engine-file"),
    ({"profile": 4, "version": (8, 6, 1, 6)}, ALONE, "E DS507 model-engine-file"),
    ({"profile": 4, "version": (8, 6, 1, 6)}, {}, "W DS507 model-engine-file"),
    ({"profile": 4, "version": (8, 6, 1, 6)}, {**ALONE, "release": "7.0"}, ""),
    ({"profile": 4, "version": (8, 6, 1, 6)}, {**ALONE, "release": None},
     "W DS507 model-engine-file"),
    ({"profile": 4}, {"network_mode": 0}, "W DS510 model-engine-file"),
    ({"profile": 4}, {**ALONE, "num_detected_classes": 2}, "W DS606 num-detected-classes"),
    ({"profile": 4}, {**ALONE, "network_type": 2}, "E DS601 model-engine-file"),
]
# fmt: on


@pytest.mark.parametrize(("engine", "changes", "expected"), ENGINES, ids=str)
def test_engine(folder, engine, changes, expected):
    folder.engine(**engine)
    assert folder.check(**changes) == listed(expected)


def test_any_name_serves_for_an_engine_that_loads(folder):
    folder.engine("mine.plan", profile=4)
    assert folder.check(model_engine_file="mine.plan") == []


def test_files_that_tensorrt_cannot_load(folder):
    plan = folder.engine(profile=1).read_bytes()
    for content in (with_prefix(plan, task="detect"), b"vtrt" + plan[4:], plan[:100], b""):
        folder.write(ENGINE, content)
        assert folder.check(**ALONE) == ["E DS508 model-engine-file"]
        assert folder.check() == ["W DS508 model-engine-file"]


def test_a_size_beyond_reason_is_not_run(folder):
    folder.model(image="float[N,3,H,W] x")
    config = folder.config(infer_dims="3;1000000;1000000", **at_batch(2))
    assert "DS003" in [finding.code for finding in validate(config).findings]


def test_an_engine_is_stale_by_the_manifest(folder):
    engine, model = folder.engine(profile=1), folder.path / "m.onnx"
    record = EngineRecord(sha256(model), "10.16", sha256(engine))
    folder.write(
        "dsgen.json", Manifest(engines={ENGINE: record}, files={"m.onnx": sha256(model)}).to_json()
    )
    assert folder.check() == []
    folder.model(image="float[B,3,32,32] x")
    assert folder.check() == ["W DS509 model-engine-file"]
    folder.engine(profile=2)  # as when nvinfer has built it again
    os.utime(model, (0, 0))
    assert folder.check() == []
    os.utime(model)
    os.utime(engine, (0, 0))
    assert folder.check() == ["W DS509 model-engine-file"]


@pytest.mark.parametrize(
    ("target", "batch", "expected"),
    [([-1, 48], 1, []), ([-1, 48], 2, ["DS003"]), ([1, 48], 1, []), ([1, 48], 2, ["DS409"])],
)
def test_a_graph_that_cannot_run_here(folder, target, batch, expected):
    nodes = "r = Reshape(x, to) y = Plugin_TRT(r)"
    folder.graph(f"(float[1,3,4,4] x) => (float[1,48] y) {{ {nodes} }}", to=target)
    findings = validate(folder.config(**RAW, **at_batch(batch)), ignore="DS502").findings
    assert [finding.code for finding in findings] == expected


def test_an_engine_that_is_older_than_its_model(folder):
    engine = folder.engine(profile=1)
    now = engine.stat().st_mtime
    os.utime(engine, (now - 5, now - 5))
    assert folder.check() == []
    os.utime(engine, (now - 86400, now - 86400))
    assert folder.check() == ["W DS509 model-engine-file"]


def test_an_engine_of_darknet_weights(folder):
    folder.write("net.cfg", "[net]\n")
    weights, engine = folder.write("net.weights", "0"), folder.engine(profile=1)
    keys = {"onnx_file": None, "model_file": "net.weights", "custom_network_config": "net.cfg"}
    keys |= {"engine_create_func_name": "Build", "parse_bbox_func_name": "NvDsInferParseYolo"}
    keys |= {"custom_lib_path": "/opt/nvidia/deepstream/deepstream/lib/libyolo.so"}
    assert folder.check(**keys) == ["W DS604 parse-bbox-func-name"]
    os.utime(engine, (0, weights.stat().st_mtime - 86400))
    assert "W DS509 model-engine-file" in folder.check(**keys)


def of_nodes(folder, nodes, **more):
    text = f"g (float[N,3,4,4] x) => (float[N,3,4,4] y) {{ {nodes} }}"
    save_model(folder.path / "m.onnx", text, **more)


@pytest.mark.parametrize(
    ("release", "platform", "expected"),
    [
        ("6.0", None, "E DS414 onnx-file"),
        ("6.1", None, "W DS414 onnx-file"),
        ("6.1", "dgpu", "E DS414 onnx-file"),
        ("6.1", "jetson", ""),
        ("6.2", None, ""),
    ],
)
def test_an_operator_of_tensorrt_8_4(folder, release, platform, expected):
    of_nodes(folder, "y = HardSwish(x)", opset=14)
    assert folder.check(**RAW, release=release, platform=platform) == listed(expected)


@pytest.mark.parametrize("zero", [np.uint8(128), np.int8(3)])
def test_a_model_quantised_for_onnxruntime(folder, zero):
    of_nodes(folder, "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)", s=0.5, z=zero)
    assert folder.check(**RAW) == ["E DS415 onnx-file"]


def test_a_spelt_out_norm_needs_fp32(folder):
    nodes = "[a] p = Mul(x, x) [b] m = ReduceMean<axes=[1]>(p) [c] s = Add(m, e) [d] r = Sqrt(s)"
    of_nodes(folder, f"{nodes} y = Div(x, r)", e=1e-5)
    kept = "a:fp32:gpu;b:fp32:gpu;c:fp32:gpu;d:fp32:gpu"
    assert folder.check(**RAW) == ["W DS416 network-mode"]
    assert folder.check(**RAW, layer_device_precision=kept[11:]) == ["W DS416 network-mode"]
    assert folder.check(**RAW, layer_device_precision=kept) == []
    assert folder.check(**RAW, network_mode=0, model_engine_file=ENGINE.replace("16", "32")) == []


@pytest.mark.parametrize(
    ("nodes", "changes", "expected"),
    [
        ("y = Relu(x)", {}, "E DS715 net-scale-factor"),
        ("y = Relu(x)", {"net_scale_factor": 0.0039}, ""),
        ("y = Relu(x)", {"net_scale_factor": 0.0174}, "W DS715 net-scale-factor"),
        (
            "y = Relu(x)",
            {"net_scale_factor": 0.0039, "model_color_format": 1},
            "W DS715 model-color-format",
        ),
        ("i = Identity(x) y = Div(i, most)", {}, ""),
        ("y = Div(x, most)", {"net_scale_factor": 0.0039}, "W DS715 net-scale-factor"),
    ],
)
def test_an_ultralytics_export_takes_0_to_1(folder, nodes, changes, expected):
    of_nodes(folder, nodes, metadata={"author": "Ultralytics"}, most=255.0)
    assert folder.check(**RAW, **changes) == listed(expected)


@pytest.mark.parametrize(
    ("layer", "metadata", "expected"),
    [
        ("a", {"stride": "32", "names": "{0: 'cat'}"}, "E DS715 net-scale-factor"),
        ("/0/model.0/conv/Conv", {}, "W DS715 net-scale-factor"),
        ("/backbone/stem/conv/Conv", {}, ""),
    ],
)
def test_other_signs_of_ultralytics(folder, layer, metadata, expected):
    of_nodes(folder, f'["{layer}"] y = Relu(x)', metadata=metadata)
    assert folder.check(**RAW) == listed(expected)


def test_a_builders_own_files_are_looked_for(folder):
    keys = {"onnx_file": None, "model_engine_file": "model_b1_gpu0_fp16.engine"}
    keys |= {"engine_create_func_name": "Build", "custom_lib_path": ELSEWHERE}
    keys |= {"custom_network_config": "net.cfg", "model_file": "labels.txt"}
    assert folder.check(**keys) == ["W DS301 custom-network-config"]
    folder.write("net.cfg", "[net]")
    assert folder.check(**keys) == []


ETLT = {
    "onnx_file": None,
    "tlt_encoded_model": "m.etlt",
    "tlt_model_key": "k",
    "model_engine_file": ENGINE.replace("onnx", "etlt"),
}
SECOND = {"process_mode": 2, "infer_dims": "3;32;32"}
LARGE = {"input_object_min_width": 16, "input_object_min_height": 16}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (ETLT, ""),
        ({**ETLT, "onnx_file": "m.onnx"}, "W DS417 tlt-encoded-model"),
        ({**ETLT, "tlt_model_key": None}, "E DS417 tlt-model-key"),
        ({**ETLT, "uff_input_blob_name": "in", "release": "7.0"}, ""),
        ({**ETLT, "uff_input_blob_name": "in", "release": "7.1"}, "W DS417 tlt-encoded-model"),
        ({"onnx_file": None, "tlt_encoded_model": "m.onnx"}, "E DS417 tlt-encoded-model"),
        ({"scaling_compute_hw": 2}, ""),
        ({"scaling_compute_hw": 2, "platform": "dgpu"}, "E DS107 scaling-compute-hw"),
        (SECOND, ""),
        ({**SECOND, "platform": "jetson"}, "W DS214 scaling-compute-hw"),
        ({**SECOND, "platform": "jetson", "scaling_compute_hw": 1}, ""),
        ({**SECOND, "scaling_compute_hw": 2}, "W DS214 scaling-compute-hw"),
        ({**SECOND, "scaling_compute_hw": 2, **LARGE}, ""),
        ({"dump_input_tensor": 0, "raw_output_file_write": 0, "release": "7.0"}, ""),
        ({"dump_input_tensor": 0, "release": "6.3"}, "W DS203 dump-input-tensor"),
    ],
    ids=str,
)
def test_the_target(folder, changes, expected):
    folder.write("m.etlt", "x")
    assert folder.check(**changes) == listed(expected)


def test_7_0_is_sure_to_know_the_debug_keys(folder):
    config = folder.config(overwrite_input_tensor=0, op_tensor_files="a", ip_tensor_file="a")
    assert [f.code for f in validate(config, deepstream="7.0").findings] == ["DS502"]


def test_an_engine_that_is_never_named_is_told_though_the_model_is_missing(folder):
    found = folder.check(onnx_file="gone.onnx", model_engine_file=None)
    assert sorted(found) == ["E DS301 onnx-file", "W DS501 model-engine-file"]


ON_DLA = {"enable_dla": 1, "model_engine_file": "m.onnx_b1_dla0_fp16.engine"}


@pytest.mark.parametrize("release", ["5.0", "6.2", "7.1", "8.0", "9.0", "9.1", "9.2"])
def test_a_dla_needs_tensorrt_10_7_or_older(folder, release):
    assert folder.check(**ON_DLA, release=release) == ["E DS215 enable-dla"] * (release >= "8")


def test_a_dla_under_a_guessed_release_is_a_note(folder):
    findings = validate(folder.config(**ON_DLA)).findings
    assert [finding.severity for finding in findings if finding.code == "DS215"] == ["note"]


@pytest.mark.parametrize("release", ["6.2", "7.1", None])
def test_a_dla_takes_no_q_dq_nodes(folder, release):
    nodes = "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)"
    of_nodes(folder, nodes, s=0.5, z=np.int8(0))
    assert folder.check(**RAW | ON_DLA, release=release) == ["W DS418 enable-dla"]


@pytest.mark.parametrize(
    ("nodes", "platform", "release", "other_way"),
    [
        ("y = GridSample(x, g)", None, "6.2", "without that operator"),
        ("y = Mod<fmod=1>(x, x)", None, "6.2", "without that operator"),
        ("y = HardSwish(x)", "jetson", "6.1", "with opset 13"),
        ("h = HardSwish(x) y = LayerNormalization(h, w)", None, "6.4", "with opset 13"),
    ],
)
def test_the_first_release_with_an_operator_is_named(folder, nodes, platform, release, other_way):
    of_nodes(folder, nodes, opset=17, g=np.zeros((1, 4, 4, 2)), w=np.ones(4))
    findings = validate(folder.config(**RAW), deepstream="6.0", platform=platform).findings
    (help,) = (finding.help for finding in findings if finding.code == "DS414")
    assert help.startswith(f"use DeepStream {release},") and help.endswith(other_way)
