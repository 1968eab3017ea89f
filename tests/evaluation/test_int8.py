from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image, ImageEnhance, ImageOps

import dsgen
from dsgen.deepstream.releases import RELEASES
from tests.evaluation.toys import shade_classifier, shade_folders
from tests.support import SHARED, needs_shared, read_config

KNOWN = {"scale": 1 / 255, "color": "rgb", "resize": "stretch"}


def generated(model="shades.onnx", release=None, engine="skip", known=KNOWN):
    options = dsgen.ModelOptions(pictures="set", precision="int8", **known)
    return dsgen.generate(
        model, "out", deepstream=release, options=options, engine=engine, force=True
    )


def with_a_loud_channel():
    """A fourth channel, which nothing reads, takes up the whole range of the second layer."""
    up = np.vstack([np.eye(3), [[3000.0] * 3]])[..., None, None]
    before = "wide = Conv(image, up) narrow = Conv(wide, down)"
    shade_classifier(
        "shades.onnx", before=before, source="narrow", up=up, down=np.eye(3, 4)[..., None, None]
    )


def test_the_layer_that_suffers_stays_in_float_and_tensorrt_builds_the_rest():
    with_a_loud_channel()
    shade_folders("set")
    (bundle,) = generated(engine="auto").bundles
    model = onnx.load("out/shades.onnx")
    onnx.checker.check_model(model)
    makers = {node.output[0]: node.op_type for node in model.graph.node}
    reads = [
        [makers.get(n) for n in node.input[:2]]
        for node in model.graph.node
        if node.op_type == "Conv"
    ]
    assert [pair == ["DequantizeLinear"] * 2 for pair in reads] == [True, False, True]
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    zeros = [values[n.input[2]] for n in model.graph.node if n.op_type == "QuantizeLinear"]
    assert len(zeros) == 4
    assert all(zero.dtype == np.int8 and not zero.any() for zero in zeros)
    assert (
        "2 of 3 layers in INT8, calibrated on 22 pictures; on 8 others, 100%" in bundle.changes[1]
    )
    assert any(note.startswith("pre-flight passed") for note in bundle.notes)
    assert dsgen.evaluate(bundle.config, "set").value == 1


def test_a_large_loss_is_a_refusal():
    before = "loud = Mul(image, gains) wide = Concat<axis=1>(image, loud)"
    model = shade_classifier("shades.onnx")
    weights = numpy_helper.to_array(onnx.load(model).graph.initializer[0])
    weights = np.concatenate([weights, 0 * weights], axis=1)
    shade_classifier(model, before=before, source="wide", weights=weights, gains=3000.0)
    shade_folders("set")
    with pytest.raises(dsgen.DsgenError, match=r"(?s)INT8 loses too much.*--precision fp16"):
        generated()
    assert not Path("out").exists()


@pytest.mark.parametrize("release", [r for r in RELEASES if r.has_tensorrt_8], ids=str)
def test_config_name_and_script_agree_on_every_release(release):
    shade_classifier("shades.onnx")
    shade_folders("set", each=1)
    result = generated(release=str(release))
    config, script = (
        read_config("out/config_infer.txt")["property"],
        Path("out/build_engine.sh").read_text(),
    )
    # Without a cache, nvinfer falls back to FP16 and names its engine so.
    assert config["model-engine-file"] == "shades.onnx_b1_gpu0_fp16.engine"
    assert config["model-engine-file"] in script
    assert "--int8" in script
    assert "int8-calib-file" not in config
    assert result.warnings == ()


def test_tensorrt_7_and_a_single_picture_are_refused():
    shade_classifier("shades.onnx")
    Path("set").mkdir()
    Image.new("RGB", (32, 32)).save("set/a.png")
    with pytest.raises(dsgen.DsgenError, match="cannot build Q/DQ"):
        generated(release="5.1")
    with pytest.raises(dsgen.DsgenError, match="others to check"):
        generated()


@needs_shared
def test_yolox_nano_stays_right():
    Path("set").mkdir()
    for name in ("astronaut", "chelsea"):
        picture = Image.open(SHARED / f"models/{name}.png").convert("RGB")
        for n in range(6):
            part = ImageOps.crop(picture, 8 * n + 4)
            part = ImageOps.mirror(part) if n % 2 else part
            ImageEnhance.Brightness(part).enhance(0.8 + 0.08 * n).save(f"set/{name}{n}.png")
    config = generated(SHARED / "models/yolox_nano.onnx", known={}).bundles[0].config
    for name, label, box in [
        ("astronaut", "person", (11, 20, 369, 507)),
        ("chelsea", "cat", (0, 0, 443, 295)),
    ]:
        best = dsgen.preview(config, SHARED / f"models/{name}.png").objects[0]
        assert best.label == label
        assert best.box == pytest.approx(box, abs=30)
