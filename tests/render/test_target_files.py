"""What dsgen writes, against the quirks of the programs that will read it."""

from configparser import ConfigParser
from pathlib import Path

import pytest

import dsgen
from dsgen.recipe.sources import source_of, uri_for_yaml
from samples.make_model import make
from tests.support import save_model


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch, no_tensorrt):
    monkeypatch.chdir(tmp_path)
    make("blobs.onnx", "detector")
    make("colours.onnx", "classifier")


def read(path):
    config = ConfigParser(interpolation=None)
    config.read_string(Path(path).read_text())
    return config


@pytest.mark.parametrize(
    ("source", "uri"),
    [
        ("/v/cam 1/é, #2.mp4", "file:///v/cam 1/é%2C %232.mp4"),
        ("file:///v/cam%201/100%25.mp4", "file:///v/cam 1/100%25.mp4"),
        ("cam #1/a.mp4", "file://cam%20%231/a.mp4"),
        ("rtsp://me:p%40ss@camera/1", "rtsp://me:p%40ss@camera/1"),
    ],
)
def test_yaml_has_no_escape_in_an_absolute_folder(source, uri):
    assert uri_for_yaml(source_of(source).uri) == uri


def test_yaml_names_a_videos_folder_as_it_is_or_refuses_it(cli):
    flags = "blobs.onnx", "--engine", "skip", "--config-format", "yaml", "-o", "out", "--source"
    assert "rename the folder" in cli(*flags, "/v/take #1/a.mp4").stderr
    assert cli(*flags, "/v/take 1/a.mp4").exit_code == 0
    assert Path("out/sources.csv").read_text().endswith(",file:///v/take 1/a.mp4\n")


@pytest.mark.parametrize(("release", "is_drawn"), [("6.2", False), ("6.3", True)])
def test_a_class_map_is_drawn_where_the_application_can(release, is_drawn):
    graph = "g (float[N,3,32,48] x) => (float[N,3,32,48] mask) { mask = Softmax<axis=1>(x) }"
    save_model(Path("map.onnx"), graph)
    dsgen.generate("map.onnx", "out", deepstream=release, engine="skip")
    assert read("out/deepstream_app.txt").has_section("segvisual") == is_drawn


@pytest.mark.parametrize(("count", "is_in_app"), [(45, True), (46, False)])
def test_a_long_class_list_bypasses_the_application(cli, count, is_in_app):
    graph = "g (float[N,3,160,160] x) => (float[N,84,525] y) { f = Flatten(x) "
    graph += "s = Slice(f, zero, end, one) y = Reshape(s, to) }"
    save_model(Path("many.onnx"), graph, zero=[0], end=[84 * 525], one=[1], to=[-1, 84, 525])
    classes = ";".join(map(str, range(count)))
    flags = "--family", "yolov8", "--engine", "skip", "--set", f"colours.classes={classes}"
    assert cli("init", "p", "many.onnx", "colours.onnx", *flags).exit_code == 0
    assert read("p/colours/config_infer.txt")["property"]["operate-on-class-ids"] == classes
    in_app = read("p/deepstream_app.txt")["secondary-gie0"].get("operate-on-class-ids")
    assert in_app == (classes if is_in_app else None)


def test_a_secondary_gets_no_empty_crop():
    dsgen.init("p", ["blobs.onnx", "colours.onnx"], engine="skip")
    keys = read("p/colours/config_infer.txt")["property"]
    assert keys["input-object-min-width"] == keys["input-object-min-height"] == "16"
    assert "input-object-min-width" not in read("p/blobs/config_infer.txt")["property"]


@pytest.mark.parametrize(
    ("release", "image", "adds_codecs"),
    [
        ("6.1", "nvcr.io/nvidia/deepstream:6.1-devel", False),
        ("9.1", "nvcr.io/nvidia/deepstream:9.1-triton-multiarch", True),
        ("9.2", "ghcr.io/nvidia/deepstream:9.2-triton-multiarch", True),
    ],
)
def test_the_dockerfile(release, image, adds_codecs):
    dsgen.init("p", ["blobs.onnx"], deepstream=release, engine="skip")
    text = Path("p/Dockerfile").read_text()
    assert f"ARG BASE={image}\n" in text
    assert ("user_additional_install.sh" in text) == adds_codecs
