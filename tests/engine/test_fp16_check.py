"""Models that FP16 breaks, against a stand-in trtexec that runs them in half precision."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dsgen
from dsgen.manifest import read_manifest
from samples.make_model import make
from tests.engine.test_build import write_config
from tests.engine.test_precision import without_dsgen
from tests.support import contents, noise, read_config, save_model

NET = """g (float[n,3,32,32] x) => (float[n,8] scores) {
    [first] a = Conv<strides=[4,4]>(x, w)  f = Flatten(a)  [gain] b = Mul(f, gain)
    [norm] c = LayerNormalization(b, ones)  d = MatMul(c, v)  [softmax] scores = Softmax(d) }"""
GAINS = {"sound": 1.0, "norm": 400.0, "everywhere": 1e-8}
"""Squares above 65,504 overflow inside the norm, where no tensor shows it. 1e-8 rounds to 0."""
FP16, FP32 = (f"net.onnx_b1_gpu0_{precision}.engine" for precision in ("fp16", "fp32"))


def make_net(path, kind):
    text = NET.replace("LayerNormalization", "LayerNormalization<epsilon=1e-30>")
    weights = {"w": noise(2, 3, 4, 4), "v": noise(128, 8) / 8, "ones": [1.0] * 128}
    return save_model(path, text, 17, gain=GAINS[kind], **weights)


@pytest.fixture
def bundle(standin, tmp_path):
    def generate(kind, release="7.0", engine="skip", fault="half", **options):
        calls = standin({"7.0": "8.6.1", "7.1": "10.3.0"}[release], fault)
        model, options = make_net(tmp_path / "net.onnx", kind), dsgen.ModelOptions(**options)
        out = tmp_path / "out"
        return dsgen.generate(model, out, deepstream=release, engine=engine, options=options), calls

    return generate


def precisions(calls):
    return [
        flags.get("layerPrecisions", "fp16") if "fp16" in flags else "fp32" for flags in calls()
    ]


def check_in_step(out, engine, layers=None):
    """Config, script, manifest and the engine on disk agree, and so does the next run."""
    keys, manifest = read_config(out / "config_infer.txt")["property"], read_manifest(out)
    mode = "2" if engine == FP16 else "0"
    assert (keys["model-engine-file"], keys["network-mode"]) == (engine, mode)
    assert keys.get("layer-device-precision") == layers
    assert [path.name for path in out.glob("*.engine")] == [*manifest.engines] == [engine]
    assert f"engine={engine}\n" in (out / "build_engine.sh").read_text()
    assert manifest.plan["engine"] == engine
    again = dsgen.generate(out)
    assert (again.written, again.removed, again.bundles[0].engine_state) == ((), (), "up to date")
    assert dsgen.build(out).engines[0].status == "up to date"


MIXED, LAYERS = "norm:fp32,softmax:fp32", "norm:fp32:gpu;softmax:fp32:gpu"


@pytest.mark.parametrize(
    ("kind", "given", "builds", "engine", "layers"),
    [
        ("sound", {}, ["fp16"], FP16, None),
        ("norm", {}, ["fp16", MIXED], FP16, LAYERS),
        ("everywhere", {}, ["fp16", MIXED, "fp32"], FP32, None),
        ("norm", {"fault": "half, no layers"}, ["fp16", MIXED, "fp32"], FP32, None),
        # From 7.1 nvinfer sets no flag that makes TensorRT obey `layer-device-precision`.
        ("norm", {"release": "7.1"}, ["fp16", "fp32"], FP32, None),
        ("norm", {"release": "7.1", "precision": "fp16"}, ["fp16", MIXED], FP16, LAYERS),
    ],
)
def test_generate_gives_up_as_little_fp16_as_it_can(bundle, kind, given, builds, engine, layers):
    result, calls = bundle(kind, engine="require", **given)
    assert precisions(calls) == builds
    assert any("results in FP16" in note for note in result.bundles[0].notes) == (kind != "sound")
    assert not any("checked" in note or "even without" in note for note in result.bundles[0].notes)
    check_in_step(result.folder, engine, layers)


@pytest.mark.parametrize(
    ("kind", "engine", "layers"), [("norm", FP16, LAYERS), ("everywhere", FP32, None)]
)
def test_build_does_so_on_a_target_without_the_original(
    bundle, cli, tmp_path, kind, engine, layers
):
    out = bundle(kind)[0].folder
    (tmp_path / "net.onnx").unlink()
    result = cli("build", out)
    assert result.exit_code == 0 and f"built out/{engine}" in result.stdout
    assert "wrong in FP16" in result.output
    check_in_step(out, engine, layers)


def test_the_finding_outlasts_other_flags_but_not_the_model(bundle, tmp_path):
    out = bundle("norm", "7.1", "require")[0].folder
    assert (
        dsgen.generate(out, sources=2, engine="skip").bundles[0].engine.name.endswith("fp32.engine")
    )
    make_net(tmp_path / "net.onnx", "sound")
    assert dsgen.generate(out, sources=1, engine="skip").bundles[0].engine.name == FP16


def test_a_project_and_its_tracker_follow(standin, tmp_path):
    calls = standin("8.6.1", "half")
    project = tmp_path / "site"
    dsgen.init(
        project, [make(tmp_path / "blobs.onnx", "detector")], deepstream="7.0", engine="skip"
    )
    make_net(project / "net.onnx", "norm")
    with (project / "dsgen.ini").open("a") as recipe:
        recipe.write("\n[reid]\nfile = net.onnx\nbatch = 2\n")
    dsgen.generate(project / "dsgen.ini", engine="skip")
    detector, reid = sorted(dsgen.build(project).engines, key=lambda each: each.config)
    assert sorted(precisions(calls)) == ["fp16", "fp16", "fp32"]
    assert detector.engine.name.endswith("fp16.engine") and reid.engine.name.endswith("fp32.engine")
    tracker = next(project.glob("*tracker*.yml")).read_text()
    assert "networkMode: 0" in tracker and reid.engine.name in tracker
    assert reid.engine.name in (project / "Dockerfile").read_text()
    assert dsgen.generate(project / "dsgen.ini", check=True).written == ()


def test_an_edited_config_is_left_alone_and_gets_no_engine(bundle, cli):
    out = bundle("norm", "7.1")[0].folder
    with (out / "config_infer.txt").open("a") as config:
        config.write("# mine\n")
    before = (out / "config_infer.txt").read_bytes()
    result = cli("build", out)
    assert result.exit_code == 1 and "wrong in FP16" in result.stderr
    assert (out / "config_infer.txt").read_bytes() == before and not list(out.glob("*.engine"))
    assert dsgen.generate(out, force=True, engine="skip").bundles[0].engine.name == FP32


def test_a_config_written_by_hand_is_checked_too(standin, cli, tmp_path):
    standin(fault="half")
    make_net(tmp_path / "net.onnx", "norm")
    result = cli("build", write_config(tmp_path, net_scale_factor=0.004))
    assert result.exit_code == 1 and "`network-mode=0`" in result.stderr
    assert not list(tmp_path.glob("*.engine"))


@pytest.mark.parametrize(
    ("fault", "words"), [("no-export", "were not checked"), ("scaled", "even without FP16")]
)
def test_what_is_left_open_is_said(bundle, fault, words):
    assert words in bundle("sound", "7.1", "require", fault)[0].bundles[0].notes[-1]


def test_the_stored_test_is_small_and_outlasts_another_cpus_last_digits(bundle, tmp_path):
    out = bundle("sound")[0].folder
    stored = out / "test_outputs.json"
    twin = dsgen.generate(tmp_path / "net.onnx", tmp_path / "b", deepstream="7.0", engine="skip")
    assert (twin.folder / stored.name).read_bytes() == stored.read_bytes()
    assert stored.stat().st_size < 10_000
    test = json.loads(stored.read_text())
    test["tables"][0]["first_rows"][0][0] += 1e-7
    stored.write_text(json.dumps(test))
    dsgen.generate(out, sources=2, engine="skip")
    assert json.loads(stored.read_text()) == test
    dsgen.generate(out, options=dsgen.ModelOptions(scale=0.5), engine="skip")
    assert json.loads(stored.read_text())["input"] != test["input"]


def run_script(out):
    return subprocess.run(["sh", out / "build_engine.sh"], capture_output=True, text=True)


@pytest.mark.parametrize(("kind", "status"), [("sound", 0), ("norm", 3)])
def test_the_script_alone_keeps_only_a_sound_engine(bundle, monkeypatch, kind, status):
    out = bundle(kind)[0].folder
    without_dsgen(monkeypatch)
    before, done = contents(out), run_script(out)
    assert done.returncode == status and "warning" not in done.stderr
    assert ("--precision fp32" in done.stderr) == bool(status)
    assert contents(out).keys() - before.keys() == (set() if status else {FP16})


def test_the_script_hands_a_wrong_engine_over_to_dsgen(bundle, monkeypatch):
    out = bundle("norm", "7.1")[0].folder
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    assert run_script(out).returncode == 0
    check_in_step(out, FP32)


def test_the_script_says_when_it_could_not_check(bundle):
    out = bundle("norm")[0].folder
    (out / "test_outputs.json").unlink()
    done = run_script(out)
    assert done.returncode == 0 and "was not checked" in done.stderr


def test_a_container_does_not_leave_the_wrong_engine_to_nvinfer(standin, tmp_path, monkeypatch):
    standin("8.6.1", "half")
    without_dsgen(monkeypatch)
    model, project = make_net(tmp_path / "net.onnx", "norm"), tmp_path / "site"
    dsgen.init(project, [model], deepstream="7.0", engine="skip")
    command = (project / "Dockerfile").read_text().rpartition("\nCMD ")[2]
    command = command.replace("exec deepstream-app", "echo started")
    done = subprocess.run([shutil.which("sh"), "-c", command], cwd=project, capture_output=True)
    assert done.returncode and b"started" not in done.stdout and b"in FP16" in done.stderr


def test_outputs_whose_length_follows_the_picture_are_said_to_be_unchecked(standin, tmp_path):
    standin()
    text = """g (float[1,3,8,8] x) => (float[1,m] y) {
        f = Flatten(x)  high = Greater(f, limit)  flags = Squeeze(high)
        y = Compress<axis=1>(f, flags) }"""
    save_model(tmp_path / "net.onnx", text, limit=100.0)
    [result] = dsgen.build(write_config(tmp_path, batch_size=1, net_scale_factor=1)).engines
    assert result.status == "built" and "FP16 was not checked" in result.notes[-1]


def test_int8_is_never_the_default_and_leaves_the_rest_in_fp16(standin, tmp_path):
    calls, model = standin(), make(tmp_path / "blobs.onnx", "detector")
    make(pictures := tmp_path / "photos", "pictures")
    for path in sorted(pictures.rglob("*.*g"))[4:]:
        path.unlink()
    for name in (None, "int8"):
        options = dsgen.ModelOptions(pictures=pictures, precision=name)
        dsgen.generate(model, tmp_path / str(name), deepstream="7.1", options=options)
    assert [{"int8", "fp16"} & set(flags) for flags in calls()] == [{"fp16"}, {"int8", "fp16"}]
