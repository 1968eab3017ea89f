"""The recipe's sections for a whole site. The expected keys are those of NVIDIA's parsers."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from hypothesis import given, strategies as st

import dsgen
from dsgen.deepstream.releases import choose_release
from dsgen.plan.gie import Gie
from dsgen.plan.model import plan_model
from dsgen.plan.pipeline import Pipeline
from dsgen.prepare.model import prepare_model
from dsgen.prepare.read import read_model
from dsgen.progress import silent
from dsgen.recipe.areas import Line
from dsgen.recipe.broker import broker_of
from dsgen.recipe.problems import Problems
from dsgen.recipe.read import read_recipe
from dsgen.recipe.secrets import Secrets
from dsgen.recipe.sources import SAMPLE
from dsgen.recipe.spec import RECIPE
from dsgen.render.app_config import render_app_files
from samples.make_model import make
from tests.support import ROOT, contents, read_config

LIB = "/opt/nvidia/deepstream/deepstream/lib"


def app():
    return read_config("deepstream_app.txt")


def is_clean():
    return dsgen.validate(".").passed(strict=True)


def test_the_sample_site_is_clean_and_regenerates_the_same_bytes(site):
    for folder in ("one", "two"):
        shutil.copytree(ROOT / "samples/site", folder)
        for old, new in (("blobs", "detector"), ("colours", "classifier"), ("faces", "embedder")):
            shutil.copy(f"{old}.onnx", f"{folder}/{new}.onnx")
        assert dsgen.generate(f"{folder}/dsgen.ini", engine="skip").warnings == ()
    assert dsgen.validate("one").passed(strict=True)
    assert dsgen.generate("one/dsgen.ini", engine="skip").written == ()
    assert contents("one") == contents("two")
    red, blue = dsgen.preview("one/dsgen.ini", make("shapes.png", "picture")).objects
    assert (red.class_id, [tensor.shape for tensor in red.tensors]) == (0, [(128,)])
    assert (blue.class_id, [child.class_id for child in blue.children]) == (2, [2])


SECTIONS = {
    "thresholds": "[[[thresholds]]]\nred = 0.6",
    "nvinfer": "[[[nvinfer]]]\ntopk = 50",
    "reid": "[reid]\nfile = faces.onnx",
    "broker": "[broker]\nurl = mqtt://host/a",
    "analytics": "[analytics]\n[[gate]]\nline a = 0,0, 90,90\nzone b = 0,0, 90,0, 90,90",
    "regions": "[regions]\n[[gate]]\nall = 0,0, 1920,1080",
    "app": "[app]\n[[osd]]\ntext-size = 18",
    "unchecked": "[unchecked]\n[[osd]]\nshow-clock = 1",
}


def test_no_section_is_left_untried():
    always = {"format", "pipeline", "uris", "models"}
    assert set(RECIPE) - always <= set(SECTIONS)


@pytest.mark.parametrize("syntax", ["txt", "yaml"])
@pytest.mark.parametrize("section", SECTIONS)
def test_every_section_generates_validates_and_previews(site, section, syntax):
    site(SECTIONS[section], f"config_format = {syntax}")
    assert is_clean()
    shown = dsgen.preview("dsgen.ini", make("shapes.png", "picture"), "drawn.png")
    assert sorted(found.label for found in shown.objects) == ["blue", "green", "red"]


@pytest.mark.parametrize("release", ["8.0", "9.0", "9.1"])
def test_a_release_without_a_dla_is_refused(refusal, release):
    """TensorRT's release notes: 10.7 was the last 10.x with a DLA."""
    assert "supports no DLA" in refusal("dla = 0", f"deepstream = {release}")


def test_a_dla_has_no_fp32(refusal):
    assert "a DLA has no FP32" in refusal("dla = 0\nprecision = fp32", "deepstream = 7.1")


@pytest.mark.parametrize("syntax", ["txt", "yaml"])
def test_app_hands_on_any_group_and_key(site, syntax):
    Path("mine.yml").write_text("%YAML:1.0\n")
    more = """[app]\n[[OSD]]\nText_Size = 18\ntext-color = 1, 0, 0, 1\n[[sink1]]\ntype = 3
    codec = 2\n[[tracker]]\nll-config-file = mine.yml\n[[tests]]\nfile-loop = yes"""
    config = read_config(site(more, f"config_format = {syntax}").app_config)
    assert (config["osd"]["text-size"], config["osd"]["text-color"]) == ("18", "1;0;0;1")
    assert {"enable": "1", "codec": "2", "output-file": "output.mp4"}.items() <= config[
        "sink1"
    ].items()
    assert (config["tracker"]["ll-config-file"], config["tests"]) == (
        "mine.yml",
        {"file-loop": "1"},
    )
    assert is_clean()


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("[app]\n[[streammux]]\nbatch-size = 8", "it must match the sources; set `sources`"),
        ("[app]\n[[primary-gie]]\ninterval = 2", "set the model's `interval`"),
        ("[app]\n[[tracker]]\ntracker-widht = 8", "did you mean `tracker-width`?"),
        ("[app]\n[[tiled-displya]]\nrows = 2", "did you mean `tiled-display`?"),
        ("[app]\n[[tracker]]\nenable-batch-process = 1", "9.1 does not read this key"),
        ("[app]\n[[tracker]]\nll-config-file = lost.yml", "there is no file `lost.yml`"),
        ("[app]\n[[source5]]\nlatency = 2", "the number of sources is 2"),
        ("[app]\n[[sink1]]\nsync = 1", "a further sink needs one"),
        ("[analytics]\n[[gaet]]\nline a = 0,0, 9,9", "did you mean `gate`?"),
        (
            "[analytics]\n[[gate]]\nline a = 0,0, 2000,9",
            "2000,9 lies outside the muxer's 1920x1080",
        ),
        ("[analytics]\n[[gate]]\nzone a = 0,0, 5,5, 9,9", "do not lie on one line"),
        ("[analytics]\n[[gate]]\nline a = 0,0, 9,9\nclasses = gren", "did you mean `green`?"),
        ("[regions]\n[[gate]]\na = 0,0, 8,8", "at least 16 pixels"),
        ("[broker]\nurl = mqtt://host", "names no topic"),
        ("[broker]\nurl = https://host/a", "no adapter for this protocol"),
        ("[reid]\nfile = blobs.onnx", "[reid]"),
    ],
)
def test_a_fault_is_named_with_its_way_out(refusal, more, words):
    assert words in refusal(more, "deepstream = 9.1")


@pytest.mark.parametrize(
    ("url", "address", "adapter"),
    [
        ("mqtt://me:p%2Fs3cret@hub/a/b", "hub;1883", {"username": "me", "password": "p/s3cret"}),
        ("amqp://me:s3cret@hub:5673/a/b", "hub;5673;me", {"password": "s3cret", "port": "5673"}),
        ("redis://:s3cret@hub/a/b", "hub;6379", {"password": "s3cret", "hostname": "hub"}),
        ("kafka://me:s3cret@hub/a.b", "hub;9092", {"partition-key": "sensorId"}),
    ],
)
def test_a_broker_gets_objects_with_track_ids(cli, site, url, address, adapter):
    """Without the new API, nvmsgconv converts only events, which deepstream-app never makes."""
    site(f"[broker]\nurl = {url}\nevery = 5", "python_script = yes")
    sink, protocol = app()["sink1"], url.partition(":")[0]
    assert {
        "type": "6",
        "msg-conv-msg2p-new-api": "1",
        "msg-conv-payload-type": "1",
        "msg-conv-frame-interval": "5",
        "msg-broker-proto-lib": f"{LIB}/libnvds_{protocol}_proto.so",
        "msg-broker-conn-str": address,
        "topic": url[-3:],
    }.items() <= sink.items()
    assert app()["tracker"]["enable"] == "1"
    assert adapter.items() <= read_config(sink["msg-broker-config"])["message-broker"].items()
    assert read_config(sink["msg-conv-config"])["sensor1"]["id"] == "yard"
    holders = {name for name, data in contents(".").items() if b"s3cret" in data}
    assert holders == {"dsgen.ini", "config_broker.txt", ".env"}
    assert sink["new-api"] == "1"  # only then does nvmsgbroker reconnect
    assert "s3cret" not in cli("dsgen.ini", "--engine", "skip").output
    assert is_clean()


@pytest.mark.parametrize(
    ("release", "url", "words"),
    [
        ("5.1", "kafka://hub/a", "sends only events"),
        ("6.2", "mqtt://me:s3cret@hub/a", "has no MQTT adapter"),
        ("9.1", "mqtt://me:s3cret@hub/a@b", "`@` as %40"),
        ("9.1", "redis://:s3%20cret@hub/a", "as a format string"),
        ("9.1", "redis://:s3%25cret@hub/a", "as a format string"),
    ],
)
def test_a_broker_that_cannot_work_is_refused_without_its_password(refusal, release, url, words):
    message = refusal(f"[broker]\nurl = {url}", f"deepstream = {release}")
    assert (words in message, "cret" in message) == (True, False)


@given(st.text("mqtt:/@%2Fa;# \n1", max_size=30))
def test_any_url_is_read_or_refused_without_being_quoted(tail):
    try:
        broker = broker_of(f"mqtt://me:Zq{tail}")
    except dsgen.DsgenError as error:
        assert "Zq" not in str(error)
    else:
        assert broker.topic
        assert "Zq" not in repr(broker)


def test_lines_and_zones(site):
    more = "[analytics]\n[[yard]]\nline in = 100,500, 900,500\nzone lot = (0,0) (80,0) (80,60)"
    result = site(more + "\nclasses = blue")
    config = read_config(app()["nvds-analytics"]["config-file"])
    assert (config["property"]["config-width"], config["property"]["config-height"]) == (
        "1920",
        "1080",
    )
    # The direction's two points come first, and then the line's.
    assert config["line-crossing-stream-1"]["line-crossing-in"] == "500;460;500;540;100;500;900;500"
    zone = config["roi-filtering-stream-1"]
    assert (zone["roi-lot"], zone["class-id"]) == ("0;0;80;0;80;60", "2")
    assert "`in` downwards" in "".join(result.notes)
    assert app()["tracker"]["enable"] == "1"
    assert is_clean()


POINTS = st.tuples(st.integers(0, 640), st.integers(0, 360))


@given(POINTS, POINTS)
def test_a_line_s_arrow_stays_in_the_frame_and_crosses_from_left_to_right(start, end):
    if max(abs(a - b) for a, b in zip(start, end, strict=True)) < 8:
        return
    tail, head = Line(start, end).arrow((640, 360))
    assert all(0 <= x <= 640 and 0 <= y <= 360 for x, y in (tail, head))
    along, across = (
        [b - a for a, b in zip(*pair, strict=True)] for pair in ((start, end), (tail, head))
    )
    assert along[0] * across[1] - along[1] * across[0] > 0


def test_the_tracker_s_model_is_described_by_the_model_itself(site):
    site("[reid]\nfile = faces.onnx\nscale = 1\nmean = 127.5\nstd = 128\ncolor = bgr\nbatch = 32")
    text = Path(app()["tracker"]["ll-config-file"]).read_text()
    assert text.startswith("%YAML:1.0\n")
    keys = yaml.safe_load(text.partition("\n")[2])["ReID"]
    assert {
        "reidType": 2,
        "batchSize": 32,
        "reidFeatureSize": 128,
        "inferDims": [3, 112, 112],
        "networkMode": 1,
        "colorFormat": 0,
        "offsets": [127.5] * 3,
        "netScaleFactor": 1 / 128,
        "modelEngineFile": "reid/faces.onnx_b32_gpu0_fp16.engine",
    }.items() <= keys.items()
    assert Path(keys["onnxFile"]).is_file()
    assert "secondary-gie0" not in app()
    assert is_clean()


def test_regions_go_through_the_stock_library(site):
    site("scale = 1/255\n[regions]\n[[gate]]\nleft = 0,0, 960,1080\nright = 1920,0, 960,540")
    config = read_config(app()["pre-process"]["config-file"])
    keys = config["property"]
    assert (keys["network-input-shape"], keys["tensor-name"]) == ("3;3;96;160", "images")
    assert keys["custom-lib-path"] == f"{LIB}/gst-plugins/libcustom2d_preprocess.so"
    assert float(config["user-configs"]["pixel-normalization-factor"]) == pytest.approx(1 / 255)
    assert config["group-0"]["roi-params-src-0"] == "0;0;960;1080;960;0;960;540"
    assert config["group-0"]["roi-params-src-1"] == "0;0;1920;1080"
    primary = app()["primary-gie"]
    assert (primary["input-tensor-meta"], primary["batch-size"]) == ("1", "3")
    assert keys["target-unique-ids"] == primary["gie-unique-id"]
    assert is_clean()


def test_a_dla_core_is_in_the_engine_s_name(site):
    site("dla = 1", "deepstream = 7.1")
    keys = read_config("det/config_infer.txt")["property"]
    assert keys["model-engine-file"] == "blobs.onnx_b2_dla1_fp16.engine"
    assert (keys["enable-dla"], keys["use-dla-core"]) == ("1", "1")
    assert "--useDLACore=1" in Path("det/build_engine.sh").read_text()
    assert is_clean()


def test_a_model_s_options_arrive_and_its_pictures_may_be_gone(site):
    text = "[models]\n[[a]]\nfile = blobs.onnx\npictures = gone\nkeep = red, 2\n"
    text += "[[[decoder]]]\nx = 1, 2"
    problems = Problems(Path("dsgen.ini"))
    options = read_recipe(text.split("\n"), Path(), problems, Secrets(Path())).models[0].options
    assert (options.pictures, options.keep) == (Path("gone").resolve(), ("red", "2"))
    assert (options.decoder, problems.found) == ({"x": "1, 2"}, [])


HEADS = st.sampled_from(
    [
        "[app]",
        "[broker]",
        "[analytics]",
        "[regions]",
        "[reid]",
        "[uris]",
        "[models]",
        "[pipeline]",
        "[[osd]]",
        "[[0]]",
        "[[sink1]]",
        "[[source-list]]",
        "[[adapter]]",
        "[[sink]]",
        "[[tuning]]",
        "[[[nvinfer]]]",
        "[[[class_attrs]]]",
        "[[[[0]]]]",
    ]
)
KEYS = st.sampled_from(["url", "line a", "zone", "type", "file", "as_is", "classes", "topk", "id"])
VALUES = st.sampled_from(["", "1", "yes", "0,0, 99,99", "mqtt://a/b", "-1", "9" * 30, "é", "1e9,2"])


@given(st.lists(HEADS | st.builds("{} = {}".format, KEYS, VALUES), max_size=9))
def test_any_recipe_is_read_or_has_its_faults_named(lines):
    problems = Problems(Path("dsgen.ini"))
    recipe = read_recipe(lines, Path("/nowhere"), problems, Secrets(Path("/nowhere")))
    assert problems.found or all(model.is_as_is for model in recipe.models)


def test_the_page_on_sites_builds_one(site):
    for old, new in (("blobs", "detector"), ("colours", "colours")):
        Path(f"originals/{new}").mkdir(parents=True)
        shutil.copy(f"{old}.onnx", f"originals/{new}/{new}.onnx")
    Path("originals/detector/detector.names").write_text("person\nbus\ncar\n")
    page = (ROOT / "docs/site.md").read_text()
    Path("dsgen.ini").write_text("".join(re.findall(r"(?s)```ini\n(.*?)```", page)))
    result = dsgen.generate("dsgen.ini", engine="skip")
    assert "`entry` downwards, `exit` upwards" in "".join(result.notes)
    assert is_clean()


def test_a_tensor_s_config_has_the_model_s_shape_and_says_what_is_missing(site):
    release, options = choose_release("7.1"), dsgen.ModelOptions()
    network = prepare_model(read_model(Path("faces.onnx")), options, release.value, silent).network
    network = replace(network, tensor_dims=(6, 256, 1))
    plan = plan_model(network, Gie(batch=256, deepstream=release, task="raw"))
    pipeline = Pipeline(deepstream=release, models=(), gies=(plan,), sources=(SAMPLE,))
    for name, text in render_app_files(pipeline).items():
        Path(name).write_text(text)
    keys = read_config(app()["pre-process"]["config-file"])["property"]
    assert (keys["network-input-shape"], keys["tensor-name"]) == ("256;6;256;1", "input")
    # nvdspreprocess does not start without any one of these.
    assert set(keys) >= {
        *("processing-width", "processing-height", "network-input-order", "network-color-format"),
        *("tensor-data-type", "custom-lib-path", "custom-tensor-preparation-function"),
        *("scaling-filter", "scaling-pool-memory-type"),
    }
    assert app()["primary-gie"]["input-tensor-meta"] == "1"
    assert "you must supply the library" in pipeline.notes[0]
