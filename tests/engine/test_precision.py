"""An engine is what its name and its config say."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

import dsgen
from dsgen.deepstream.releases import RELEASES, dotted
from dsgen.engine.backend import find_backend
from dsgen.engine.building import build_engine, is_up_to_date
from dsgen.engine.inputs import prepared
from dsgen.engine.trtexec import build_flags
from dsgen.model.engine_file.read import read_engine
from tests.engine.test_build import B2, write_config
from tests.engine.test_python_api import RTX
from tests.engine.test_trtexec import run_script
from tests.support import noise, read_config, run_model, save_model

TWO_OUTPUTS = """g (float[n,3,8,12] x) => (float[n,3,8,12] y, int64[n,1,8,12] best) {
    ["head:0"] y = Relu(x)  [pick] best = ArgMax<axis=1>(x) }"""


@pytest.fixture
def folder(tmp_path):
    save_model(tmp_path / "net.onnx", TWO_OUTPUTS)
    return tmp_path


@pytest.mark.parametrize(("version", "index"), [("8.5.2", "int32"), ("10.3.0", "int64")])
def test_build_applies_the_configs_formats_and_precisions(standin, folder, version, index):
    calls = standin(version)
    keys = {"output_io_formats": "y:fp16:chw", "layer_device_precision": "head:0:fp32:gpu;"}
    [result] = dsgen.build(write_config(folder, **keys)).engines
    assert {
        "outputIOFormats": f"fp16:chw,{index}:chw",
        "layerPrecisions": "head:0:fp32",
        "precisionConstraints": "obey",
    }.items() <= calls()[0].items()
    assert [t.dtype for t in read_engine(folder / B2).outputs] == ["float16", index]
    assert result.notes == ()
    assert dsgen.build(folder).engines[0].status == "up to date"
    assert dsgen.build(write_config(folder)).engines[0].status == "built"


def test_a_layer_leaves_the_dla_and_a_star_is_no_wildcard(standin, folder):
    calls = standin("8.6.1")
    layers = "head:0:fp16:dla;pick:fp32:gpu;*:fp32:gpu"
    [result] = dsgen.build(write_config(folder, layer_device_precision=layers), dla_core=0).engines
    assert calls()[0]["layerDeviceTypes"] == "pick:GPU"
    assert calls()[0]["layerPrecisions"] == "head:0:fp16,pick:fp32"
    assert "'*', which is no node" in result.notes[-1]


@pytest.mark.parametrize(
    ("version", "fault", "keys", "cause"),
    [
        ("8.2.1", "", {"layer_device_precision": "pick:fp32:gpu"}, "before 8.4 has no"),
        ("8.5.2", "", {"layer_device_precision": "pick:fp16:dla"}, "before 8.6 has no"),
        ("10.3.0", "", {"layer_device_precision": "pick:FP32:gpu"}, "nvinfer refuses"),
        ("10.3.0", "", {"output_io_formats": "z:fp16:chw"}, "no output of the model"),
        ("11.0.0", "", {"output_io_formats": "y:fp16:chw"}, "cannot apply this `output-io"),
        ("11.0.0", "", {"layer_device_precision": "pick:int8:gpu"}, "cannot apply this `layer"),
        ("10.3.0", "ignore-formats", {"output_io_formats": "y:fp16:chw"}, "not float16"),
    ],
)
def test_what_cannot_be_applied_is_refused(standin, folder, version, fault, keys, cause):
    standin(version, fault)
    with pytest.raises(dsgen.DsgenError, match=cause):
        dsgen.build(write_config(folder, **keys))
    assert not (folder / B2).exists()


def test_a_record_of_the_first_release_still_holds(standin, job):
    standin()
    record = build_engine(job, find_backend()).record
    first = ["inputs", "batch", "precision", "gpu", "dla", "strongly_typed", "files"]
    assert list(record.settings) == first
    assert not is_up_to_date(replace(job, layer_precisions={"a": "fp32"}), record, None)
    assert not is_up_to_date(job, replace(record, tensorrt="11.0.0"), None)  # it was FP32


def test_the_script_sets_layers_and_outputs(standin, job):
    calls = standin("8.4.1")
    job = replace(job, layer_precisions={"a b$": "fp32"}, output_formats={"scores": "fp16:chw"})
    assert run_script(job).returncode == 0
    assert (calls()[0]["layerPrecisions"], calls()[0]["outputIOFormats"]) == (
        "a b$:fp32",
        "fp16:chw",
    )
    standin("8.2.1")
    assert "let nvinfer build" in run_script(job).stderr


@pytest.mark.parametrize("change", [{}, {"strongly_typed": True}])
def test_no_flags_give_an_fp32_engine_for_fp16(job, change):
    with pytest.raises(dsgen.DsgenError, match="no FP16 flag"):
        build_flags(replace(job, **change), (10, 3) if change else (11, 0))


def without_dsgen(monkeypatch):
    kept = [p for p in os.environ["PATH"].split(":") if not os.access(f"{p}/dsgen", os.X_OK)]
    monkeypatch.setenv("PATH", ":".join(kept))


def test_with_tensorrt_11_the_script_alone_builds_only_fp32(standin, job, monkeypatch):
    calls = standin("11.0.0")
    without_dsgen(monkeypatch)
    done = run_script(job)
    assert (done.returncode, calls(), job.engine.exists()) == (1, [], False)
    assert "run `dsgen build`" in done.stderr
    assert run_script(replace(job, precision="fp32")).returncode == 0


TWO_LAYERS = """g (float[n,3,8,12] x) => (float[n,3,8,12] y) {
    [first] a = Conv(x, u)  [second] y = Conv(a, v) }"""


def given_model():
    """The file that the stand-in was last asked to build."""
    return Path(os.environ["STANDIN_CALLS"]).with_name("given.onnx")


@pytest.mark.parametrize(("version", "keys"), [("11.0.0", {}), ("10.16.0", {"strongly_typed": 1})])
def test_a_strongly_typed_builder_gets_fp16_in_the_model(standin, tmp_path, version, keys):
    calls = standin(version)
    weights = {"u": noise(3, 3, 1, 1), "v": noise(3, 3, 1, 1, seed=1)}
    before = save_model(tmp_path / "net.onnx", TWO_LAYERS, **weights).read_bytes()
    config = write_config(tmp_path, layer_device_precision="second:fp32:gpu", **keys)
    [result] = dsgen.build(config).engines
    types = {tensor.name: tensor.data_type for tensor in onnx.load(given_model()).graph.initializer}
    assert types == {"u": onnx.TensorProto.FLOAT16, "v": onnx.TensorProto.FLOAT}
    images = noise(2, 3, 8, 12)
    expected = run_model(tmp_path / "net.onnx", images)["y"]
    assert run_model(given_model(), images)["y"] == pytest.approx(expected, abs=0.02)
    assert {"fp16", "layerPrecisions"}.isdisjoint(calls()[0]) and "a copy" in result.notes[0]
    assert (tmp_path / "net.onnx").read_bytes() == before
    assert dsgen.build(config).engines[0].status == "up to date"


def test_tensorrt_builds_the_model_in_fp16(rtx, job):
    log = []
    with prepared(job, (11, 0)) as (typed, _):
        assert onnx.load(typed.onnx).graph.initializer[0].data_type == onnx.TensorProto.FLOAT16
        assert replace(RTX, version=(11, 0)).build(typed, log.append), log


def test_with_tensorrt_11_the_script_hands_over_to_dsgen(standin, tmp_path, job, monkeypatch):
    standin("11.0.0")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    dsgen.generate(job.onnx, tmp_path / "out", engine="skip")
    subprocess.run(["sh", tmp_path / "out/build_engine.sh"], check=True, capture_output=True)
    types = {tensor.data_type for tensor in onnx.load(given_model()).graph.initializer}
    assert onnx.TensorProto.FLOAT16 in types
    assert (tmp_path / "out/net.onnx_b1_gpu0_fp16.engine").exists()


NORM = """g (float[n,3,32,32] x) => (float[n,5] scores) {
    c = Conv(x, w)  big = Mul(c, gain)  square = Mul(big, big)  mean = ReduceMean<axes=[1]>(square)
    sum = Add(mean, tiny)  root = Sqrt(sum)  unit = Div(big, root)
    p = GlobalAveragePool(unit)  f = Flatten(p)  scores = Softmax(f) }"""
EACH_TENSORRT = {r.dgpu_tensorrt[:2]: r for r in RELEASES}


@pytest.mark.parametrize("release", EACH_TENSORRT.values(), ids=str)
def test_the_script_and_generate_build_what_the_config_says(standin, tmp_path, release):
    """The model overflows in FP16, so each release has its own way to keep it right."""
    calls = standin(dotted((*release.dgpu_tensorrt, 0)[:3]))
    model = save_model(tmp_path / "n.onnx", NORM, 11, w=noise(5, 3, 1, 1), gain=500.0, tiny=1e-5)
    out = dsgen.generate(model, tmp_path / "out", deepstream=str(release)).folder
    subprocess.run(["sh", out / "build_engine.sh"], check=True, capture_output=True)
    config = read_config(out / "config_infer.txt")["property"]
    layers = config.get("layer-device-precision", "").replace(":gpu", "").split(";")
    assert len(calls()) == 2
    for flags in calls():
        assert ("fp16" in flags) == (config["network-mode"] == "2")
        assert set(flags.get("layerPrecisions", "").split(",")) - {""} == set(layers) - {""}
    assert [path.name for path in out.glob("*.engine")] == [config["model-engine-file"]]


QUANTISED = """g (float[n,3,32,32] x) => (float[n,5] scores) {
    q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  c = Conv(d, w)
    p = GlobalAveragePool(c)  f = Flatten(p)  scores = Softmax(f) }"""
WITH_QDQ = {r.dgpu_tensorrt[:2]: r for r in RELEASES if r.has_tensorrt_8}


@pytest.mark.parametrize("precision", [None, "int8"])
@pytest.mark.parametrize("release", WITH_QDQ.values(), ids=str)
def test_a_quantised_models_config_name_and_script_agree(standin, tmp_path, release, precision):
    calls = standin(dotted(release.dgpu_tensorrt))
    model = save_model(tmp_path / "q.onnx", QUANTISED, s=0.1, z=np.int8(0), w=noise(5, 3, 1, 1))
    options, out = dsgen.ModelOptions(precision=precision), tmp_path / "out"
    dsgen.generate(model, out, deepstream=str(release), options=options, engine="skip")
    subprocess.run(["sh", out / "build_engine.sh"], check=True, capture_output=True)
    named = read_config(out / "config_infer.txt")["property"]["model-engine-file"]
    assert [path.name for path in out.glob("*.engine")] == [named]
    assert {"int8", "fp16"} <= set(calls()[0]) and "calib" not in calls()[0]
    if release is RELEASES[-1]:
        [result] = dsgen.build(out).engines
        assert (result.engine.name, set(calls()[1])) == (named, set(calls()[0]))


def test_with_tensorrt_11_a_quantised_model_is_built_as_it_is(standin, tmp_path):
    standin("11.0.0")
    model = save_model(tmp_path / "net.onnx", QUANTISED, s=0.1, z=np.int8(0), w=noise(5, 3, 1, 1))
    [result] = dsgen.build(write_config(tmp_path, network_mode=1)).engines
    assert given_model().read_bytes() == model.read_bytes()
    assert "keep their type" in result.notes[-1]


@pytest.mark.parametrize(
    ("name", "meant"), [("net.onnx", "dsgen net.onnx"), ("dsgen.ini", "dsgen build .")]
)
def test_build_says_which_command_was_meant(cli, folder, name, meant):
    result = cli("build", name)
    assert result.exit_code == 1 and f"`{meant}`" in result.stderr
