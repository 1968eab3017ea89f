from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import dsgen
from tests.support import SHARED, needs_shared, noise, read_config, run_model, save_model

NORM = """c = Conv<strides=[4,4]>(image, w) rows = Reshape(c, shape)
    x = Transpose<perm=[0,2,1]>(rows)
    mean = ReduceMean<axes=[AXIS]>(x) centred = Sub(x, mean) squares = Pow(centred, two)
    spread = ReduceMean<axes=[AXIS]>(squares) padded = Add(spread, tiny) root = Sqrt(padded)
    unit = Div(centred, root) scaled = Mul(unit, gamma) moved = Add(scaled, beta)
    out = Flatten(moved)"""
LOUD = """c = Conv(image, w) loud = Conv(c, up) kept = Relu(loud) calm = Conv(kept, down)
    a = Conv(calm, same) b = Conv(a, same) out = GlobalAveragePool(b)"""
WEIGHTS = {"w": noise(8, 3, 1, 1), "shape": [0, 8, 16], "two": 2.0, "tiny": 1e-5}
WEIGHTS |= {"gamma": noise(8, seed=1), "beta": noise(8, seed=2), "same": np.eye(8)[..., None, None]}
WEIGHTS |= {"up": 1e3 * WEIGHTS["same"], "down": 1e-3 * WEIGHTS["same"]}


def generated(body, release, axis=-1, **options):
    text = f"g (float[1,3,16,16] image) => (out) {{ {body.replace('AXIS', str(axis))} }}"
    save_model("m.onnx", text, opset=11, **WEIGHTS)
    options = dsgen.ModelOptions(**{"task": "raw", "scale": 1} | options)
    result = dsgen.generate(
        "m.onnx", "out", deepstream=release, options=options, engine="skip", force=True
    )
    assert result.warnings == ()
    return result.bundles[0]


def pinned():
    """The outputs of the nodes that the config keeps in FP32, if the script does so too."""
    items = read_config("out/config_infer.txt")["property"].get("layer-device-precision", "")
    names = {item.removesuffix(":fp32:gpu") for item in items.split(";") if item}
    assert all(f"{name}:fp32" in Path("out/build_engine.sh").read_text() for name in names)
    return [node.output[0] for node in onnx.load("out/m.onnx").graph.node if node.name in names]


@pytest.mark.parametrize("release", ["6.4", "9.1"])
def test_a_spelt_out_norm_is_fused_where_tensorrt_has_the_operator(release):
    bundle = generated(NORM, release)
    model = onnx.load("out/m.onnx")
    onnx.checker.check_model(model)
    assert [n.op_type for n in model.graph.node][3:] == ["LayerNormalization", "Flatten"]
    images = 100 * noise(1, 3, 16, 16)
    wanted = run_model("m.onnx", images)["out"]
    assert run_model("out/m.onnx", images)["out"] == pytest.approx(wanted, abs=1e-4)
    assert any("1 layer normalisation fused" in change for change in bundle.changes)
    assert pinned() == []


@pytest.mark.parametrize(("release", "axis"), [("6.3", -1), ("9.1", 1)])
def test_a_norm_that_cannot_be_fused_stays_in_fp32(release, axis):
    bundle = generated(NORM, release, axis)
    assert {"squares", "spread", "padded", "root"} <= set(pinned())
    assert bundle.engine.name.endswith("fp16.engine")
    assert any("layers stay in FP32" in note for note in bundle.notes)


@pytest.mark.parametrize("release", ["6.1.1", "6.2", "7.0", "8.0"])
def test_yaml_configs_keep_the_layers_too(release):
    generated(NORM, release, axis=1)
    dsgen.generate("out", "yaml", config_format="yaml", engine="skip")
    items = read_config("yaml/config_infer.yml")["property"]["layer-device-precision"]
    assert items.count(":fp32:gpu") == len(pinned()) >= 4


def test_a_release_that_cannot_spare_layers_falls_back_to_fp32(cli):
    bundle = generated(NORM, "6.0")
    assert read_config(bundle.config)["property"]["network-mode"] == "0"
    assert bundle.engine.name.endswith("fp32.engine")
    assert "--fp16" not in Path("out/build_engine.sh").read_text()
    assert "fp32 (graph: a layer norm" in cli("out", "--engine", "skip").stdout


def test_large_values_are_found_by_running_the_model():
    generated(LOUD, "7.1")
    assert pinned() == ["loud", "kept", "calm"]
    generated(LOUD, "7.1", scale=1 / 255)
    assert pinned() == []
    generated(LOUD, "7.1", precision="fp32")
    assert pinned() == []


def test_the_users_pictures_can_show_what_a_made_up_one_does_not():
    body = "mean = GlobalAveragePool(image) half = Div(mean, two) square = Mul(half, half) "
    body += "loud = Add(square, half) louder = Add(loud, loud) out = Sqrt(louder)"
    generated(body, "7.1")
    assert pinned() == []
    Path("set").mkdir()
    Image.new("RGB", (32, 32), "white").save("set/glare.png")
    generated(body, "7.1", pictures="set")
    assert pinned() == ["louder", "out"]


def test_build_makes_the_engine_that_generate_planned(standin):
    generated(NORM, "6.3")
    calls = standin("8.5.3")
    dsgen.build("out")
    (flags,) = calls()
    assert flags["precisionConstraints"] == "obey"
    assert flags["layerPrecisions"].count(":fp32") == len(pinned())


@needs_shared
def test_a_real_transformer_gets_no_warning():
    options = dsgen.ModelOptions(task="raw")
    result = dsgen.generate(SHARED / "models/swin_b8.onnx", "out", options=options, engine="skip")
    assert result.warnings == ()
    assert "LayerNormalization" in {n.op_type for n in onnx.load("out/swin_b8.onnx").graph.node}
