import json
import os
from pathlib import Path

import numpy as np
import pytest

import dsgen
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.releases import RELEASES
from samples.make_model import make
from tests.engine.engine_files import engine_bytes
from tests.support import SHARED, contents, needs_shared, noise, read_config, run_model, save_model

SKIP = ("--engine", "skip")
ENGINE = "colours.onnx_b4_gpu0_fp16.engine"


def properties(folder="out"):
    return read_config(f"{folder}/config_infer.txt")["property"]


def test_the_main_job(cli, models):
    before = contents(models)
    result = cli("colours.onnx", "--sources", 4)
    folder = models / "colours-deepstream"
    assert (result.exit_code, result.stderr) == (0, "")
    assert set(contents(folder)) == {
        *("config_infer.txt", "deepstream_app.txt", "labels.txt", "colours.onnx"),
        *("build_engine.sh", "dsgen.json", "test_picture.png", "test_outputs.json"),
    }
    assert before.items() <= contents(models).items()
    config, app = properties(folder), read_config(folder / "deepstream_app.txt")
    assert (config["batch-size"], config["model-engine-file"]) == ("4", ENGINE)
    assert (config["network-type"], config["infer-dims"]) == ("1", "3;64;64")
    assert [name for name in app if name.startswith("source")] == [f"source{i}" for i in range(4)]
    assert app["streammux"]["batch-size"] == app["primary-gie"]["batch-size"] == "4"
    assert (folder / "labels.txt").read_text() == "red;green;blue\n"
    assert os.access(folder / "build_engine.sh", os.X_OK)

    pure = np.broadcast_to(np.eye(3, dtype=np.float32)[..., None, None], (3, 3, 64, 64))
    (probabilities,) = run_model(folder / "colours.onnx", np.ascontiguousarray(pure)).values()
    np.testing.assert_allclose(probabilities, np.eye(3), atol=1e-4)

    manifest = json.loads((folder / "dsgen.json").read_text())
    assert (manifest["format"], manifest["proof"]["proved"]) == (1, True)
    assert cli("validate", folder, "--strict").exit_code == 0
    for words in ("NHWC to NCHW", "batch 8 made dynamic", "[--color]", "./build_engine.sh"):
        assert words in result.stdout
    assert len(result.stdout.splitlines()) <= 24


def test_a_detector_finds_its_objects_when_fed_as_the_config_says(models):
    bundle = dsgen.generate("blobs.onnx", sources=2, engine="skip").bundles[0]
    found = dsgen.preview(bundle.config, make("blobs.png", "picture")).objects
    boxes = {item.label: item.box for item in found}
    assert boxes["red"] == pytest.approx((60, 80, 220, 240), abs=8)
    assert boxes["blue"] == pytest.approx((460, 60, 590, 200), abs=8)


def test_mean_and_deviation_come_out_exact(cli, models):
    mean, std = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    numbers = ("--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225", "--scale", "1/255")
    cli("faces.onnx", "-o", "out", *numbers, *SKIP)
    config = properties()
    offsets = np.array(config["offsets"].split(";"), float).reshape(3, 1, 1)
    pixels = np.random.default_rng(0).integers(0, 256, (10, 3, 112, 112))
    fed = float(config["net-scale-factor"]) * (pixels - offsets)
    trained = (pixels / 255 - mean.reshape(3, 1, 1)) / std.reshape(3, 1, 1)
    (got,) = run_model("out/faces.onnx", fed.astype(np.float32)).values()
    (wanted,) = run_model("faces.onnx", trained.astype(np.float32)).values()
    np.testing.assert_allclose(got, wanted, atol=1e-4)


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_only_keys_that_the_release_knows_are_written(models, release):
    dsgen.generate("blobs.onnx", "out", deepstream=str(release), engine="skip")
    assert all(KEYS[key].known_in(release) for key in properties())
    assert ("symmetric-padding" in properties()) == (release.version >= (6,))
    assert dsgen.validate(["out"]).passed(strict=True)


def test_sources_of_every_kind(cli, models):
    uris = ("RTSP://me:s3cret@cam/a;b#c", "/dev/video2", "my clip #1,$(x).mp4")
    result = cli("blobs.onnx", "-o", "out", *(f"--source={uri}" for uri in uris), *SKIP)
    app = read_config("out/deepstream_app.txt")
    assert (app["source0"]["type"], app["source0"]["uri"]) == ("4", "rtsp://me:s3cret@cam/a;b#c")
    assert (app["source1"]["type"], app["source1"]["camera-v4l2-dev-node"]) == ("1", "2")
    assert app["source2"]["uri"] == (models / uris[2]).as_uri()
    assert (app["streammux"]["live-source"], properties()["batch-size"]) == ("1", "3")
    assert "s3cret" not in result.output + Path("out/dsgen.json").read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--source", "a.mp4", "--source", "b.mp4", "--sources", 3), "is 3, but 2 named"),
        (("--source", "rtsp://a\n[x]"), "line break"),
        (("--source", r"C:\clips\a.mp4"), "not a Linux path"),
        (("--source", "admin:pw@camera/1"), "rtsp://host/path"),
        (("--source", "192.0.2.7:554/1"), "rtsp://host/path"),
        (("--precision", "int8"), "INT8 needs ranges"),
        (("--width", 32), "fixed at 64"),
        (("--engine", "require"), "TensorRT is not installed"),
        (("--config-format", "yaml", "--deepstream", "6.0"), "reads no YAML"),
        (("--source", "rtsp://a/b,c", "--config-format", "yaml"), "%2C"),
    ],
)
def test_flags_that_cannot_be_met(cli, models, flags, words):
    before = sorted(models.iterdir())
    result = cli("colours.onnx", *flags)
    assert (result.exit_code, result.stdout) == (1, "")
    assert words in result.stderr
    assert sorted(models.iterdir()) == before


@pytest.mark.parametrize("name", ["my model; $(x) #1", "-n", "模型", "a\nb"])
def test_a_model_s_name_stays_text(models, name):
    (models / "colours.onnx").rename(models / f"{name}.onnx")
    bundle = dsgen.generate(models / f"{name}.onnx", "out", engine="skip").bundles[0]
    assert Path("out", properties()["onnx-file"]).is_file()
    assert bundle.engine.name == properties()["onnx-file"] + "_b1_gpu0_fp16.engine"
    assert dsgen.validate(["out"]).passed(strict=True)


def test_a_folder_is_replaced_only_with_force_and_keeps_the_user_s_files(cli, models):
    cli("colours.onnx", "-o", "out", "--sources", 4, *SKIP)
    for name in ("notes/mine.txt", ENGINE, "other.engine"):
        Path("out", name).parent.mkdir(exist_ok=True)
        Path("out", name).write_text("mine")
    before, inode = contents("out"), Path("out").stat().st_ino
    refused = cli("blobs.onnx", "-o", "out", *SKIP)
    assert (refused.exit_code, "--force" in refused.stderr, contents("out")) == (1, True, before)

    assert cli("colours.onnx", "-o", "out", "--sources", 2, "--force", *SKIP).exit_code == 0
    assert Path("out", ENGINE).exists(), "the model is the same, so its engine is still good"
    assert cli("blobs.onnx", "-o", "out", "--force", *SKIP).exit_code == 0
    after = contents("out")
    assert after["notes/mine.txt"] == after["other.engine"] == b"mine"
    assert not {"colours.onnx", ENGINE} & set(after)
    assert Path("out").stat().st_ino == inode, "a shell may be standing in the folder"


def test_an_input_is_never_overwritten(cli, models):
    before = contents(models)
    result = cli("colours.onnx", "-o", ".", "--force", *SKIP)
    assert "'colours.onnx' is one of your inputs" in result.stderr
    assert contents(models) == before


def test_a_bundle_that_fails_validation_is_not_written(models, monkeypatch):
    monkeypatch.setattr("dsgen.render.infer_config._BILINEAR", 99)
    with pytest.raises(dsgen.DsgenError, match=r"out/config_infer.txt:\d+: error.*scaling-filter"):
        dsgen.generate("colours.onnx", "out", engine="skip")
    assert not Path("out").exists()


def test_the_engine_is_built_once_and_goes_with_its_model(cli, models, standin):
    builds = standin("10.3.0")
    flags = ("colours.onnx", "-o", "out", "--sources", 4, "--deepstream", "7.1", "--force")
    assert "built (with trtexec" in cli(*flags, "--engine", "require").stdout
    assert (builds()[0]["minShapes"], builds()[0]["maxShapes"]) == (
        "image:1x3x64x64",
        "image:4x3x64x64",
    )
    assert dsgen.inspect(f"out/{ENGINE}").batch.max == 4
    assert "up to date" in cli(*flags, "--threshold", 0.9).stdout
    assert "up to date" in cli("build", "out").stdout
    assert len(builds()) == 1
    cli(*flags, "--std", "1,2,3", *SKIP)
    assert not Path("out", ENGINE).exists()
    assert json.loads(Path("out/dsgen.json").read_text())["engines"] == {}


def test_a_tensorrt_of_another_release_builds_nothing(cli, models, standin):
    builds = standin("10.3.0")
    result = cli("colours.onnx", "--deepstream", "6.3")
    assert (result.exit_code, builds()) == (0, [])
    assert "DeepStream 6.3 cannot load what trtexec" in result.stdout


def test_an_input_s_name_that_trtexec_cannot_take_is_replaced(cli, models, standin):
    builds = standin("10.3.0")
    text = """g (float[1,3,8,8] "a,b $(x)") => (logits) {
        c = Conv("a,b $(x)", w) logits = Flatten(c) }"""
    save_model("odd.onnx", text, w=noise(5, 3, 8, 8))
    assert cli("odd.onnx", "--deepstream", "7.1", "--engine", "require").exit_code == 0
    assert builds()[0]["maxShapes"] == "dsgen/image_1:1x3x8x8"


def test_a_config_in_the_place_of_a_model_is_sent_to_validate(cli, models):
    cli("colours.onnx", "-o", "out", "--source", "~nobody-here/a.mp4", *SKIP)
    assert "`dsgen validate`" in cli("out/deepstream_app.txt").stderr


def test_a_preview_is_never_a_png_under_another_suffix(cli, models):
    cli("blobs.onnx", "-o", "out", *SKIP)
    result = cli("preview", "out", make("p.png", "picture"), "-o", "x.jpg")
    assert (result.exit_code, Path("x.jpg").exists()) == (1, False)


def test_int8_from_a_calibration_cache(cli, models):
    Path("ranges.bin").write_text("TRT-8601-EntropyCalibration2\nimage: 3c010a14\n")
    cli("colours.onnx", "-o", "out", "--calibration", "ranges.bin", "--gpu", 1, *SKIP)
    config = properties()
    assert (config["network-mode"], config["int8-calib-file"]) == ("1", "calibration.cache")
    assert config["model-engine-file"] == "colours.onnx_b1_gpu1_int8.engine"
    assert dsgen.validate(["out"]).passed(strict=True)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_quantised_model_gets_the_name_of_nvinfer_s_fall_back(cli, models, precision):
    text = """g (float[1,3,8,8] x) => (logits) { q = QuantizeLinear(x, step, zero)
        d = DequantizeLinear(q, step, zero) c = Conv(d, w) logits = Flatten(c) }"""
    save_model("q.onnx", text, step=0.01, zero=np.int8(0), w=noise(5, 3, 8, 8))
    cli("q.onnx", "-o", "out", "--precision", precision, *SKIP)
    assert properties()["model-engine-file"] == "q.onnx_b1_gpu0_fp16.engine"
    assert "--int8" in Path("out/build_engine.sh").read_text()
    assert dsgen.validate(["out"]).passed(strict=True)


def save_engine(shape=(3, 64, 48), batches=(1, 4, 4), version=(10, 3, 0, 26), prefix=b""):
    batch = -1 if batches[0] != batches[2] else batches[0]
    profile = {"x": tuple((size, *shape) for size in batches)}
    plan = engine_bytes(version, {"x": (batch, *shape)}, {"probs": (batch, 3)}, profile)
    header = len(prefix).to_bytes(4, "little") + prefix if prefix else b""
    Path("net.engine").write_bytes(header + plan)
    return plan


def test_a_bundle_around_an_engine(cli, models):
    stated = {"task": "classify", "names": {"0": "a", "1": "b", "2": "c"}, "author": "Ultralytics"}
    plan = save_engine(prefix=json.dumps(stated).encode())
    result = cli("net.engine", "-o", "out", "--sources", 3)
    config = properties()
    assert Path("out", config["model-engine-file"]).read_bytes() == plan
    assert ("onnx-file" in config, config["batch-size"]) == (False, "3")
    assert Path("out/labels.txt").read_text() == "a;b;c\n"
    assert "7.1: the newest with the engine's TensorRT" in result.stdout
    assert dsgen.validate(["out"]).passed(strict=True)


def test_an_nhwc_engine_is_fed_in_its_own_order(models):
    save_engine(shape=(64, 48, 3))
    dsgen.generate("net.engine", "out", sources=4)
    assert (properties()["network-input-order"], properties()["infer-dims"]) == ("1", "3;64;48")
    assert dsgen.validate(["out"]).passed(strict=True)


def test_a_larger_fixed_batch_serves_fewer_sources_without_infer_dims(models):
    save_engine(batches=(8, 8, 8))
    dsgen.generate("net.engine", "out", sources=4)
    assert "infer-dims" not in properties()
    assert dsgen.validate(["out"]).passed(strict=True)


@pytest.mark.parametrize(
    ("engine", "flags", "words"),
    [
        ({}, ("--sources", 5), "at most 4, not 5"),
        ({}, ("--deepstream", "6.3"), "TensorRT 10.3.0.26, which DeepStream 6.3 cannot load"),
        ({"version": (10, 7, 0, 1)}, (), "no DeepStream release comes with TensorRT 10.7"),
        ({"shape": (64, 48, 3), "batches": (8, 8, 8)}, (), "at least 8, not 1"),
    ],
)
def test_an_engine_that_cannot_serve_is_refused(cli, models, engine, flags, words):
    save_engine(**engine)
    result = cli("net.engine", "-o", "out", *flags)
    assert (result.exit_code, Path("out").exists()) == (1, False)
    assert words in result.stderr
    assert "net.engine" in result.stderr


@needs_shared
@pytest.mark.parametrize(
    "name",
    ["mobilefacenet_b10", "mobilenetv3_nhwc_b8", "crnn_lstm", "yolov4_tiny_nhwc", "yolox_nano"],
)
def test_the_forum_s_models(models, name):
    result = dsgen.generate(SHARED / f"models/{name}.onnx", "out", sources=4)
    config = properties()
    assert config["model-engine-file"] == f"{name}.onnx_b4_gpu0_fp16.engine"
    assert any(note.startswith("pre-flight passed") for note in result.bundles[0].notes)
    dims = tuple(map(int, config["infer-dims"].split(";")))
    for batch in (1, 3, 4):
        outputs = run_model(f"out/{name}.onnx", noise(batch, *dims))
        assert {len(values) for values in outputs.values()} == {batch}
    assert dsgen.validate(["out"]).passed(strict=True)


def test_force_loses_no_file_that_dsgen_never_wrote(cli, models):
    Path("out").mkdir()
    for name in ("config_infer.txt", "colours.onnx", "colours.onnx.orig", ENGINE):
        Path("out", name).write_text(f"my {name}")
    result = cli("colours.onnx", "-o", "out", "--sources", 4, "--force", *SKIP)
    after = contents("out")
    assert after["config_infer.txt.orig"] == b"my config_infer.txt"
    assert after["colours.onnx.orig"] == b"my colours.onnx.orig"
    assert after["colours.onnx.orig2"] == b"my colours.onnx"
    assert f"Removed  {ENGINE}" in result.stdout, "nvinfer would have loaded the old network"
    assert cli("colours.onnx", "-o", "out", "--sources", 4, "--force", *SKIP).exit_code == 0
    assert contents("out") == after


def test_an_engine_goes_with_a_model_that_was_swapped_by_hand(cli, models, standin):
    standin("10.3.0")
    flags = ("colours.onnx", "-o", "out", "--sources", 4, "--deepstream", "7.1", "--force")
    cli(*flags)
    theirs = Path("out/colours.onnx_b2_gpu0_fp16.engine")
    theirs.write_text("built by nvinfer")
    Path("out/colours.onnx").unlink()
    cli(*flags, *SKIP)
    assert theirs.exists(), "the same model came back"
    Path("out/colours.onnx").write_bytes(Path("faces.onnx").read_bytes())
    assert "up to date (built earlier" in cli(*flags, *SKIP).stdout
    assert (theirs.exists(), Path("out", ENGINE).exists()) == (False, True)


def test_a_replaced_file_keeps_its_permissions_and_a_script_stays_executable(cli, models):
    cli("colours.onnx", "-o", "out", *SKIP)
    app, script = Path("out/deepstream_app.txt"), Path("out/build_engine.sh")
    app.chmod(0o600)
    script.chmod(0o640)
    cli("colours.onnx", "-o", "out", "--source", "rtsp://me:s3cret@cam/1", "--force", *SKIP)
    assert "s3cret" in app.read_text()
    assert (app.stat().st_mode & 0o777, script.stat().st_mode & 0o777) == (0o600, 0o750)


def test_a_calibration_cache_is_checked_without_tensorrt(cli, models):
    result = cli("colours.onnx", "--calibration", "colours.names", *SKIP)
    assert result.stderr.startswith("error: colours.names: not a calibration cache")


def test_a_bundle_s_own_model_is_pointed_out(cli, models):
    assert "a bundle's model" not in cli("blobs.onnx", "-o", "out", *SKIP).stdout
    assert "better for the original blobs.onnx" in cli("out/blobs.onnx", *SKIP).stdout


def test_one_string_is_one_uri_or_model(models):
    assert dsgen.generate("blobs.onnx", uris="clip.mp4", engine="skip").sources == 1
    assert dsgen.init("p", "blobs.onnx", uris="clip.mp4", engine="skip").sources == 1


def test_an_input_that_lay_in_the_folder_stays_the_user_s(models):
    plan = save_engine()
    Path("out").mkdir()
    dsgen.generate(Path("net.engine").rename("out/net.engine"), "out", force=True)
    assert dsgen.generate("blobs.onnx", "out", force=True, engine="skip").removed == ()
    assert Path("out/net.engine").read_bytes() == plan
