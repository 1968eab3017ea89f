"""The application's config, against what deepstream-app's source does with it."""

import csv
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import dsgen
from samples.make_model import make
from tests.support import read_config, save_model


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch, no_tensorrt):
    monkeypatch.chdir(tmp_path)
    make("blobs.onnx", "detector")


def project(text, pipeline=""):
    Path("dsgen.ini").write_text(
        f"[pipeline]\n{pipeline}\n[models]\n[[det]]\nfile = blobs.onnx\n{text}"
    )
    return dsgen.generate("dsgen.ini", engine="skip")


def test_a_camera_in_the_csv_file_reconnects_for_ever():
    """Only the key file's reader starts `rtsp_reconnect_attempts` at -1; in YAML it is 0."""
    dsgen.generate("blobs.onnx", "out", uris=["rtsp://cam/1"], config_format="yaml", engine="skip")
    [row] = csv.DictReader(Path("out/sources.csv").read_text().splitlines())
    assert row["rtsp-reconnect-attempts"] == "-1"
    assert int(row["rtsp-reconnect-interval-sec"]) > 0


def test_a_camera_is_source_0_so_that_no_source_s_error_ends_the_application():
    """`bus_callback` restarts a failed source only if `multi_source_config[0]` is RTSP."""
    result = project("[uris]\nclip = /v/a.mp4\ngate = rtsp://cam/1\nyard = rtsp://cam/2")
    app = read_config("deepstream_app.txt")
    assert [app[f"source{n}"]["uri"] for n in range(3)] == [
        "rtsp://cam/1",
        "file:///v/a.mp4",
        "rtsp://cam/2",
    ]
    assert app["source0"]["type"] == "4"
    assert "`gate` is moved to source 0" in result.notes[0]


def test_the_order_of_the_sources_can_be_kept_at_a_stated_price():
    result = project("[uris]\nclip = /v/a.mp4\ngate = rtsp://cam/1", "keep_order = yes")
    assert read_config("deepstream_app.txt")["source0"]["uri"] == "file:///v/a.mp4"
    assert "a camera that fails will stop all streams" in result.notes[0]


def test_the_muxer_pads_a_source_of_another_shape():
    dsgen.generate("blobs.onnx", "out", engine="skip")
    assert read_config("out/deepstream_app.txt")["streammux"]["enable-padding"] == "1"


@pytest.mark.parametrize("output", ["file", "rtsp"])
@pytest.mark.parametrize(("encoder", "number"), [("hardware", "0"), ("software", "1")])
def test_an_orin_nano_encodes_in_software(output, encoder, number):
    project("", f"output = {output}\nencoder = {encoder}")
    assert read_config("deepstream_app.txt")["sink0"]["enc-type"] == number


@pytest.mark.parametrize(("release", "mode"), [("7.0", None), ("7.1", "1")])
def test_yaml_draws_on_the_gpu_where_a_key_file_does(release, mode):
    """7.1's `parse_osd` starts with MODE_GPU, and its `parse_osd_yaml` does not."""
    dsgen.generate("blobs.onnx", "out", deepstream=release, config_format="yaml", engine="skip")
    assert read_config("out/deepstream_app.yml")["osd"].get("process-mode") == mode


def test_a_small_class_map_is_drawn_at_its_own_size():
    graph = "g (float[N,3,32,48] x) => (float[N,3,8,12] mask) { "
    graph += "p = AveragePool<kernel_shape=[4,4], strides=[4,4]>(x) mask = Softmax<axis=1>(p) }"
    save_model(Path("map.onnx"), graph)
    dsgen.init("p", "map.onnx", deepstream="6.3", engine="skip")
    drawn = read_config("p/deepstream_app.txt")["segvisual"]
    assert (drawn["width"], drawn["height"]) == ("12", "8")


def test_a_container_builds_a_quantised_model_s_engine_with_its_script(tmp_path):
    """nvinfer up to 7.0 cannot: without a cache it turns INT8 off, which Q/DQ nodes need."""
    graph = "g (float[N,3,32,32] x) => (float[N,3] logits) { q = QuantizeLinear(x, step, zero) "
    graph += "d = DequantizeLinear(q, step, zero) p = GlobalAveragePool(d) logits = Flatten(p) }"
    save_model(Path("q.onnx"), graph, step=0.1, zero=np.int8(0))
    engine = dsgen.init("p", "q.onnx", deepstream="6.3", engine="skip").bundles[0].engine
    assert "--int8" in Path("p/q/build_engine.sh").read_text()
    command = Path("p/Dockerfile").read_text().partition("\nCMD ")[2]
    for name, text in (("p/q/build_engine.sh", "echo built"), ("deepstream-app", "echo started")):
        Path(name).write_text(f"#!/bin/sh\n{text}\n")
        Path(name).chmod(0o755)

    def start():
        path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(["sh", "-c", command], cwd="p", env=path, capture_output=True)
        return done.stdout.decode().split()

    assert start() == ["built", "started"]
    engine.write_bytes(b"an engine")
    assert start() == ["started"]
    engine.unlink()
    Path("p/q/build_engine.sh").write_text("#!/bin/sh\nexit 1\n")
    assert start() == []


def test_a_file_sink_has_the_numbers_of_deepstream_sinks_h():
    """NV_DS_SINK_ENCODE_FILE, NV_DS_CONTAINER_MP4 and NV_DS_ENCODER_H264."""
    project("", "output = file")
    sink = read_config("deepstream_app.txt")["sink0"]
    assert [sink[key] for key in ("type", "container", "codec")] == ["3", "1", "1"]
    assert sink["output-file"].endswith(".mp4")


def test_scaling_has_the_numbers_of_nvbufsurftransform_h():
    """NvBufSurfTransformInter_Bilinear and NvBufSurfTransformCompute_GPU."""
    project("")
    keys = read_config("det/config_infer.txt")["property"]
    assert (keys["scaling-filter"], keys["scaling-compute-hw"]) == ("1", "1")


@pytest.mark.parametrize(
    ("url", "keys"),
    [
        ("kafka://hub/a", "partition-key"),
        ("mqtt://me:pw@hub/a", "share-connection username password"),
        ("redis://:pw@hub/a", "hostname port payloadkey streamsize password"),
        ("amqp://me:pw@hub/a", "hostname port username password exchange topic"),
    ],
)
def test_an_adapter_gets_keys_that_its_source_reads(url, keys):
    """It passes over any other without a word."""
    project(f"[broker]\nurl = {url}")
    assert set(read_config("config_broker.txt")["message-broker"]) == set(keys.split())
