"""pipeline.py under real GStreamer, with stand-ins; nothing here has met DeepStream itself."""

import ast
import re
from pathlib import Path

import pytest

import dsgen
from samples.make_model import make
from tests.support import save_model

SITE = """
[pipeline]
deepstream = {release}
width = 1280
height = 720
python_script = yes
[uris]
gate = "clips/it's #1.y4m"
yard = clips/two.y4m
[models]
    [[blobs]]
    file = blobs.onnx
    resize = letterbox
    gpu = 1
        [[[nvinfer]]]
        output-tensor-meta = 1
    [[colours]]
    file = colours.onnx
    classes = red
    gpu = 1
    [[faces]]
    file = faces.onnx
    task = embedding
    classes = blue
    gpu = 1
[analytics]
    [[gate]]
    line entry = 100,500, 900,500
"""
# A 1280x720 frame fills 160x90 of the input, under 3 rows of padding: a pixel there is 8 here.
# The two objects have one score, so only their boxes tell their rows.
FOUND = {
    1: {
        "objects": [
            {"class": 0, "label": "red", "confidence": 0.9, "box": [640, 360, 960, 600]},
            {"class": 2, "label": "blue", "confidence": 0.9, "box": [128, 72, 256, 168]},
        ],
        "tensors": {
            "detection_boxes": [0, 0, 1, 1, 0.125, 0.1, 0.25, 0.2, 0.5, 0.5, 0.8125, 0.75],
            "detection_scores": [0.95, 0.9, 0.9],
            "detection_classes": [1, 2, 0],
            "detection_keypoints": [0, 0, 1, 20, 13, 0.5, 100, 53, 0.25],
        },
    },
    2: {"label": "green"},
    3: {"tensors": {"embedding": [0.5, -0.25]}},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, no_tensorrt):
    monkeypatch.chdir(tmp_path)
    for name, kind in (("blobs", "detector"), ("colours", "classifier"), ("faces", "embedder")):
        make(f"{name}.onnx", kind)
    Path("clips").mkdir()
    for name, frames in (("it's #1", 2), ("two", 1)):
        header = b"YUV4MPEG2 W16 H16 F30:1 C420\n"
        Path(f"clips/{name}.y4m").write_bytes(header + (b"FRAME\n" + bytes(384)) * frames)


def generate(recipe):
    Path("dsgen.ini").write_text(recipe)
    dsgen.generate("dsgen.ini", engine="skip")


@pytest.mark.parametrize("release", ["5.0", "5.1", "6.1", "6.1.1", "7.1", "8.0", "9.0", "9.2"])
def test_a_site_s_results_come_out_as_json_lines(run_script, release):
    generate(SITE.format(release=release))
    ast.parse(Path("pipeline.py").read_text(), feature_version=(3, 6))  # as in 5.0 to 6.0.1
    down = 24 if release.startswith("5") else 0  # 5.x pads only below
    label = {"label": "green"} | ({} if release == "9.0" else {"confidence": 0.75})
    analytics = {} if release == "5.0" else {"crossed": ["entry"], "zones": []}
    done = run_script("pipeline.py", FOUND)
    assert done.returncode == 0, done.stderr
    frames = {(frame["source"], frame["frame"]): frame for frame in done.frames}
    assert sorted(frames) == [("gate", 0), ("gate", 1), ("yard", 0)]
    assert frames["yard", 0]["objects"] == [
        {
            "model": "blobs",
            "track": 100,
            "class": 0,
            "label": "red",
            "confidence": 0.9,
            "box": [640, 360, 960, 600],
            "keypoints": [[800, 400 + down, 0.25]],
            "results": {"colours": [label]},
            **analytics,
        },
        {
            "model": "blobs",
            "track": 101,
            "class": 2,
            "label": "blue",
            "confidence": 0.9,
            "box": [128, 72, 256, 168],
            "keypoints": [[160, 80 + down, 0.5]],
            "embeddings": {"faces": [0.5, -0.25]},
        },
    ]
    assert frames["gate", 1].get("lines") == ({"entry": 1} if analytics else None)
    assert "FullDims Engine Info" in done.stderr
    settings = dict(done.elements)
    assert (settings["nvstreammux"]["batch-size"], settings["nvstreammux"]["width"]) == (2, 1280)
    for name in ("nvv4l2decoder", "nvvideoconvert", "nvstreammux", "nvtracker"):
        assert settings[name]["gpu-id"] == 1


def save_pose_model():
    graph = "g (float[N,3,160,160] x) => (float[N,56,525] y) { f = Flatten(x) "
    graph += "s = Slice(f, zero, end, one) y = Reshape(s, to) }"
    save_model(Path("pose.onnx"), graph, zero=[0], end=[56 * 525], one=[1], to=[-1, 56, 525])


def alone(release, model):
    return SITE.format(release=release).partition("    [[blobs]]")[0] + model


@pytest.mark.parametrize(
    ("release", "points"), [("6.1.1", None), ("6.2", [[640, 360, 1]]), ("9.1", [[640, 360, 1]])]
)
def test_a_pose_is_printed_where_the_bindings_have_masks(run_script, release, points):
    save_pose_model()
    model = "[[pose]]\nfile = pose.onnx\nfamily = yolov8\ntask = pose\nresize = letterbox"
    generate(alone(release, model))
    person = {"class": 0, "label": "person", "confidence": 0.5, "box": [600, 300, 700, 400]}
    done = run_script("pipeline.py", {1: {"objects": [person | {"mask": [80, 80, 1]}]}})
    assert done.frames[0]["objects"][0].get("keypoints") == points


@pytest.mark.parametrize("release", ["7.1", "9.1"])
def test_the_label_of_a_whole_frame_has_no_class(run_script, release):
    generate(alone(release, "[[colours]]\nfile = colours.onnx"))
    [found] = run_script("pipeline.py", {1: {"label": "green"}}).frames[0]["objects"]
    assert (found["class"], found["results"]["colours"][0]["label"]) == (-1, "green")


@pytest.mark.parametrize(("resize", "y"), [("letterbox", 380), ("letterbox-top-left", 420)])
def test_a_secondary_s_pose_is_placed_through_its_parent_s_box(run_script, resize, y):
    save_pose_model()
    recipe = SITE.format(release="8.0").partition("    [[colours]]")[0]
    recipe += "[[pose]]\nfile = pose.onnx\nfamily = yolov8\ntask = pose\ngpu = 1\nclasses = red"
    generate(f"{recipe}\nresize = {resize}")
    person = {"class": 0, "label": "person", "confidence": 0.5, "box": [700, 400, 800, 500]}
    done = run_script(
        "pipeline.py", {1: FOUND[1], 2: {"objects": [person | {"mask": [80, 30, 1]}]}}
    )
    [pose] = [found for found in done.frames[0]["objects"] if found["model"] == "pose"]
    # The 320x240 crop fills 160x120. Where it is centred, 20 rows of padding lie above it.
    assert (pose["keypoints"], pose["track"], pose["parent"] % 100) == ([[800, y, 1]], None, 0)


def test_a_tracker_s_library_in_the_project_s_folder_is_named_as_a_path(run_script):
    Path("libmine.so").touch()
    generate(SITE.format(release="7.1") + "[app]\n[[tracker]]\nll-lib-file = libmine.so")
    settings = dict(run_script("pipeline.py", FOUND).elements)
    assert settings["nvtracker"]["ll-lib-file"] == "./libmine.so"


@pytest.mark.parametrize("release", ["6.3", "9.1"])
def test_a_missing_file_is_an_error_once_the_others_have_played(run_script, release):
    generate(SITE.format(release=release))
    for name, others in (("it's #1", ["yard"]), ("two", [])):
        Path(f"clips/{name}.y4m").unlink()
        done = run_script("pipeline.py", FOUND)
        assert done.returncode == 1
        assert re.search("^gate: .*not found", done.stderr, re.MULTILINE), done.stderr
        assert [frame["source"] for frame in done.frames] == others


@pytest.mark.parametrize(
    ("release", "words"),
    [
        ("5.1", ["rm -f /etc/apt/sources.list.d/cuda", "LC_ALL=C.UTF-8", "setup.py install"]),
        ("6.0.1", ["rm -f /etc/apt/sources.list.d/cuda", "v1.1.1/pyds-1.1.1-py3-none-linux_"]),
        ("7.0", ["--no-deps", "v1.1.11/pyds-1.1.11-py3-none-linux_"]),
        ("7.1", ['"numpy<2"', "v1.2.0/pyds-1.2.0-cp310-cp310-linux_"]),
        ("8.0", ["v1.2.2/pyds-1.2.2-cp312-cp312-linux_"]),
        ("9.1", ["service-maker/python/pyservicemaker*.whl pyyaml numpy"]),
    ],
)
def test_the_dockerfile_installs_the_release_s_bindings(release, words):
    dsgen.init("p", "blobs.onnx", deepstream=release, python_script=True, engine="skip")
    text = Path("p/Dockerfile").read_text()
    assert [word for word in words if word not in text] == []
