"""Tiles find small objects, and report one that lies on a seam once."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image, ImageDraw

import dsgen
from samples.make_model import make
from tests.families.test_field import overlap
from tests.support import SHARED, assert_builds, needs_shared, read_config

SKIP = ("--engine", "skip")
FRAME = (3840, 2160)
ONLY_PEOPLE = ("--keep", "person")  # the model takes a cut-out that floats for a kite, too


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """Its model gives one box around all the red, green or blue that a view shows."""
    folder, options = tmp_path_factory.mktemp("tiles"), dsgen.ModelOptions(tiles="3x3")
    make(folder / "m.onnx", "detector")
    return (
        dsgen.generate(folder / "m.onnx", folder / "b", options=options, engine="skip")
        .bundles[0]
        .config
    )


@settings(max_examples=12)
@given(st.integers(0, 1100), st.integers(0, 560), st.integers(40, 1000), st.integers(40, 600))
def test_an_object_of_any_size_and_place_is_reported_once_and_whole(config, x, y, width, height):
    box, picture = (
        (x, y, min(x + width, 1280), min(y + height, 720)),
        Image.new("RGB", (1280, 720), "gray"),
    )
    ImageDraw.Draw(picture).rectangle(box, "blue")
    picture.save(config.parent.parent / "p.png")
    (found,) = dsgen.preview(config, config.parent.parent / "p.png").objects
    assert (found.label, found.box) == ("blue", pytest.approx(box, abs=10))


def test_the_tiled_model_builds_and_validates(config):
    assert dsgen.validate(config.parent).passed(strict=True)
    assert_builds(config.with_name("m.onnx"))


def test_the_cost_is_printed_and_the_muxer_suits_the_tiles(cli, no_tensorrt):
    make("m.onnx", "detector")
    assert (
        "an input of 288x160, and 5 runs of the model"
        in cli("m.onnx", "--tiles", "2X2", *SKIP).stdout
    )
    Path("dsgen.ini").write_text(
        "[pipeline]\nwidth = 256\nheight = 144\n[models]\n[[m]]\nfile = m.onnx\ntiles = 2x2"
    )
    assert "the tiles need frames of 288x160 or more" in cli("dsgen.ini", *SKIP).stderr


@pytest.mark.parametrize(
    ("kind", "flags", "words"),
    [
        ("detector", "9x9", "2 to 64 tiles"),
        ("detector", "1x6", "would lie on each other"),
        ("detector", "2x2 --deepstream 6.0", "6.1 or later"),
        ("classifier", "2x2", "plain boxes"),
    ],
)
def test_a_layout_or_a_model_that_does_not_suit(cli, kind, flags, words):
    assert words in cli(make("m.onnx", kind), "--tiles", *flags.split(), *SKIP).stderr


def crowd(seed=0):
    """Twenty people, 200 pixels high, and their boxes."""
    street, rng = Image.open(SHARED / "field/exporters/bus.jpg"), np.random.default_rng(seed)
    frame, boxes = street.crop((250, 900, 660, 1080)).resize(FRAME, Image.BICUBIC), []  # pavement
    for number in range(20):
        person = street.crop([(50, 398, 222, 903), (668, 392, 810, 881)][number % 2])
        person = person.resize((200 * person.width // person.height, 200), Image.LANCZOS)
        x, y = np.add((number % 5 * 768, number // 5 * 540), rng.integers((0, 0), (680, 330)))
        frame.paste(person, (x, y))
        boxes.append((x, y, x + person.width, y + 200))
    return frame, boxes


@needs_shared
def test_twenty_small_people_in_a_4k_frame(cli, no_tensorrt):
    frame, boxes = crowd()
    frame.save("p.png", compress_level=0)
    cli(SHARED / "models/yolox_nano.onnx", "-o", "b", "--tiles", "4x3", *ONLY_PEOPLE, *SKIP)
    found = dsgen.preview("b/config_infer.txt", "p.png").objects
    hits = sum(
        any(o.label == "person" and overlap(o.box, box) > 0.5 for o in found) for box in boxes
    )
    assert hits >= 18
    assert len(found) - hits <= 4


@needs_shared
def test_landmarks_follow_their_tile_and_the_muxer_grows(cli, no_tensorrt):
    frame = Image.new("RGB", FRAME, "gray")
    frame.paste(Image.open(SHARED / "models/astronaut.png"), (2900, 1400))
    frame.save("p.png", compress_level=0)
    size = "--width", 640, "--height", 640
    cli(SHARED / "field/models/yunet_s_dynamic.onnx", "-o", "b", "--tiles", "4x3", *size, *SKIP)
    assert read_config("b/deepstream_app.txt")["streammux"]["width"] == "2176"
    face = max(dsgen.preview("b/config_infer.txt", "p.png").objects, key=lambda o: o.confidence)
    assert face.keypoints[0][:2] == pytest.approx((2900 + 202, 1400 + 102), abs=12)
