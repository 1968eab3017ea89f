"""Applications and projects, on pictures, folders and videos.

The sample detector puts one box around all pixels of a colour, so the drawn shapes are the answer.
"""

import json
import shutil
import sys

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw

import dsgen
from dsgen.emulation import network
from samples.make_model import make

RED, GREEN, BLUE = (80, 80, 240, 240), (400, 40, 560, 120), (160, 120, 200, 160)
RECIPE = """
[pipeline]
deepstream = 8.0
width = 1280
height = 720
[uris]
gate = rtsp://192.0.2.10/a
yard = rtsp://192.0.2.11/a
[models]
    [[things]]
    file = detector.onnx
    keep = red, green
    [[colour]]
    file = classifier.onnx
    [[parts]]
    file = detector.onnx
    keep = blue
    classes = red
    [[shade]]
    file = classifier.onnx
    parent = parts
    [[looks]]
    file = embedder.onnx
    classes = green
[analytics]
    [[gate]]
    line entry = 100,600, 1180,600
    [[yard]]
    zone bay = 700,400, 1100,400, 1100,680, 700,680
"""


def picture(size=(640, 360), shift=0):
    """A red square with a blue patch on it, and a green bar."""
    image = Image.new("RGB", size, "gray")
    for (x1, y1, x2, y2), colour in ((RED, "red"), (GREEN, "lime"), (BLUE, "blue")):
        ImageDraw.Draw(image).rectangle((x1 + shift, y1, x2 + shift - 1, y2 - 1), colour)
    return image


def near(box, shift=0):
    """Within one and a half of the detector's pixels."""
    return pytest.approx(np.add(box, (shift, 0, shift, 0)).tolist(), abs=6)


def by_label(objects):
    return {found.label: found for found in objects}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for kind in ("detector", "classifier", "embedder"):
        make(folder / f"{kind}.onnx", kind)
    (folder / "dsgen.ini").write_text(RECIPE)
    dsgen.generate(folder / "dsgen.ini", engine="skip")
    return folder


@pytest.fixture
def frame(tmp_path):
    picture().save(tmp_path / "frame.png")
    return tmp_path / "frame.png"


@pytest.mark.parametrize("name", ["", "dsgen.ini", "deepstream_app.txt"])
def test_each_secondary_runs_on_its_parents_objects(site, frame, name):
    result = dsgen.preview(site / name, frame)
    found = by_label(result.objects)
    assert {label: each.box for label, each in found.items()} == {
        "red": near(RED),
        "green": near(GREEN),
    }
    assert [(c.model, c.label) for c in found["green"].children] == [(2, "green")]
    assert [(c.model, c.label) for c in found["red"].children] == [(2, "red"), (3, "blue")]
    patch = found["red"].children[1]
    assert patch.box == near(BLUE)
    assert [(c.model, c.label, c.box) for c in patch.children] == [(4, "blue", patch.box)]
    assert [(t.model, t.shape) for t in found["green"].tensors] == [(5, (128,))]
    assert found["red"].tensors == ()
    assert any("tracker is not modelled" in note for note in result.notes)


def test_one_nvinfer_config_runs_alone(site, frame):
    found = dsgen.preview(site / "things/config_infer.txt", frame).objects
    assert [each.children for each in found] == [(), ()]


def test_a_padded_source_keeps_its_own_pixels(site, tmp_path):
    picture((600, 600)).save(tmp_path / "square.png")
    red = by_label(dsgen.preview(site, tmp_path / "square.png").objects)["red"]
    assert (red.box, red.children[1].box) == (pytest.approx(RED, abs=8), near(BLUE))


@pytest.mark.parametrize(("stream", "line", "zone"), [(0, True, False), (1, False, True)])
def test_a_sources_lines_and_zones_are_drawn(site, frame, tmp_path, stream, line, zone):
    dsgen.preview(site, frame, tmp_path / "out.png", stream=stream)
    with Image.open(tmp_path / "out.png") as drawn:
        # The picture has half the muxer's size. The last point is on the zone's closing side.
        points = (300, 300), (550, 270), (350, 270)
        assert [drawn.getpixel(p) == (255, 255, 0) for p in points] == [line, zone, zone]


def test_a_line_that_is_enabled_with_true_is_drawn(site, frame, tmp_path):
    """nvdsanalytics reads `enable` with `g_key_file_get_boolean`."""
    (config,) = shutil.copytree(site, tmp_path / "copy").glob("*analytics*")
    config.write_text(config.read_text().replace("enable=1", "enable=true"))
    dsgen.preview(config.parent, frame, tmp_path / "out.png")
    with Image.open(tmp_path / "out.png") as drawn:
        assert drawn.getpixel((300, 300)) == (255, 255, 0)


def test_a_source_that_is_not_there_is_refused(site, frame):
    with pytest.raises(dsgen.DsgenError, match="no source 2"):
        dsgen.preview(site, frame, stream=2)


def test_json_of_a_picture_with_whole_tensors(cli, site, frame):
    def green(*flags):
        objects = json.loads(cli("preview", site, frame, "--json", *flags).stdout)["objects"]
        assert [each["model"] for each in objects] == [1, 1]
        return next(each for each in objects if each["label"] == "green")

    assert green()["children"][0]["model"] == 2
    assert green()["tensors"][0]["values"] is None
    # The crop is pure green but for its rim, and the embedder projects 7x7 means of -1 to 1.
    weights = np.random.default_rng(0).normal(size=(147, 128))
    wanted, values = (
        np.repeat([-1, 1, -1], 49) @ weights,
        green("--tensors")["tensors"][0]["values"],
    )
    assert np.corrcoef(values, wanted)[0, 1] > 0.99


def test_children_are_printed_below_their_object(cli, site, frame):
    lines = [line.split(" (")[0] for line in cli("preview", site, frame).stdout.splitlines()]
    start = lines.index("  red")
    assert lines[start : start + 4] == ["  red", "    red", "    blue", "      blue"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "shots/more").mkdir(parents=True)
    for shift, name in enumerate(("a.png", "b.bmp", "more/a.png")):
        picture(shift=20 * shift).save(tmp_path / "shots" / name)
    (tmp_path / "shots/a0.jpg").write_text("no picture")
    return tmp_path / "shots"


def test_a_folder(cli, site, folder, monkeypatch):
    sessions, session = [], network.Session
    monkeypatch.setattr(network, "Session", lambda *a, **k: sessions.append(1) or session(*a, **k))
    report = json.loads(cli("preview", site, "shots", "--json").stdout)
    assert len(sessions) == 5
    assert [(each["source"], each["index"]) for each in report["frames"]] == [
        ("shots/a.png", 0),
        ("shots/b.bmp", 1),
        ("shots/more/a.png", 2),
    ]
    for index, each in enumerate(report["frames"]):
        assert [o["box"] for o in each["objects"] if o["label"] == "red"] == [near(RED, 20 * index)]
    assert any("skipped shots/a0.jpg" in note for note in report["notes"])


def test_a_folder_is_drawn_into_a_folder_and_again(cli, site, folder):
    for _ in range(2):
        assert "6 results in 3 frames" in cli("preview", site, "shots").stdout
    out = folder.with_name("shots-preview")
    drawn = sorted(path.relative_to(out).as_posix() for path in out.rglob("*.png"))
    assert drawn == ["a.png", "b.bmp.png", "more/a.png"]
    for name in ("shots", "out.gif"):
        assert cli("preview", site, "shots", "-o", name, "--force").exit_code == 1


def test_raw_tensors_are_not_counted_as_no_results(cli, site, folder):
    assert "raw tensors in 3 frames" in cli("preview", site / "looks", "shots").stdout


def write_video(path, count=4, size=(640, 360)):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", 10, width=size[0], height=size[1])
        for index in range(count):
            container.mux(stream.encode(av.VideoFrame.from_image(picture(size, 16 * index))))
        container.mux(stream.encode())
    return path


def read_video(path):
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
        return [frame.time for frame in frames], [frame.to_image() for frame in frames]


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.h264"])
def test_a_video(cli, site, tmp_path, name):
    write_video(tmp_path / name)
    frames = json.loads(cli("preview", site, name, "--json").stdout)["frames"]
    assert [(each["source"], each["index"]) for each in frames] == [(name, n) for n in range(4)]
    for index, each in enumerate(frames):
        (red,) = (found for found in each["objects"] if found["label"] == "red")
        assert red["children"][1]["box"] == near(BLUE, 16 * index)


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.avi", "out.mov"])
def test_a_video_is_drawn_at_its_own_rate_and_again(cli, site, tmp_path, name):
    write_video(tmp_path / "clip.mp4")
    for _ in range(2):
        assert cli("preview", site, "clip.mp4", "-o", name).exit_code == 0
    times, frames = read_video(tmp_path / name)
    assert np.diff(sorted(times)) == pytest.approx([0.1] * 3)
    red, green, blue = frames[-1].getpixel((300, 300))
    assert min(red, green) > blue + 60  # the yellow line


def test_pictures_of_odd_and_mixed_sizes_make_a_video(cli, site, folder):
    picture((641, 361)).save(folder / "a.png")
    assert cli("preview", site, "shots", "-o", "out.mp4").exit_code == 0
    assert [each.size for each in read_video("out.mp4")[1]] == [(642, 362)] * 3


@pytest.mark.parametrize("keep", [0, 30, 1500])
def test_a_cut_video_is_one_error_and_leaves_nothing(cli, site, tmp_path, keep):
    clip = write_video(tmp_path / "clip.mp4")
    clip.write_bytes(clip.read_bytes()[:keep])
    result = cli("preview", site, "clip.mp4")
    assert result.exit_code == 1 and result.stderr.startswith("error: clip.mp4: ")
    assert [path.name for path in tmp_path.iterdir()] == ["clip.mp4"]


def test_the_users_video_is_not_drawn_over(cli, site, tmp_path):
    before = [write_video(tmp_path / name, 1).read_bytes() for name in ("a.mp4", "b.mp4")]
    assert cli("preview", site, "a.mp4", "-o", "b.mp4").exit_code == 1
    assert cli("preview", site, "a.mp4", "-o", "a.mp4", "--force").exit_code == 1
    assert [(tmp_path / name).read_bytes() for name in ("a.mp4", "b.mp4")] == before


def test_video_names_its_extra(cli, site, tmp_path, monkeypatch):
    write_video(tmp_path / "clip.mp4", 1)
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "dsgen.emulation.video", raising=False)
    monkeypatch.delattr(dsgen.emulation, "video", raising=False)
    assert "pip install av" in cli("preview", site, "clip.mp4").stderr


def test_a_model_or_a_bare_recipe_names_the_command_that_comes_first(cli, frame, tmp_path):
    make(tmp_path / "model.onnx")
    (tmp_path / "dsgen.ini").write_text(RECIPE)
    for name in ("model.onnx", "dsgen.ini"):
        result = cli("preview", name, frame)
        assert result.exit_code == 1 and f"run `dsgen {name}` first" in result.stderr
