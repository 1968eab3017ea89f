"""The numbers that a preprocessing was made with come out of its tensors."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image, ImageOps

from dsgen.prepare.solving import SHAPES, grid, locate, second_input, solve
from dsgen.sidecars.training import Crop

FILTERS = Image.NEAREST, Image.BILINEAR, Image.BICUBIC, Image.LANCZOS, Image.BOX


def located(prepare):
    pictures = [grid(shape) for shape in SHAPES]
    tensors = (np.float32(np.atleast_3d(prepare(p))).transpose(2, 0, 1) for p in pictures)
    return list(map(locate, pictures, tensors))


def cropped(picture, short, side, how=Image.BILINEAR):
    """torchvision's Resize and CenterCrop."""
    width, height = (int(n * short / min(picture.size)) for n in picture.size)
    left, top = round((width - side) / 2), round((height - side) / 2)
    return picture.resize((width, height), how).crop((left, top, left + side, top + side))


def three(low, high):
    return st.tuples(*[st.integers(low, high).map(lambda n: n / 10)] * 3)


@settings(max_examples=30)
@given(
    size=st.tuples(st.integers(48, 700), st.integers(48, 700)).filter(
        lambda s: max(s) < 3 * min(s)
    ),
    fit=st.sampled_from(["stretch", "letterbox", "letterbox-top-left"]),
    color=st.sampled_from(["rgb", "bgr"]),
    mean=three(0, 2550),
    std=three(5, 2550),
    fill=st.integers(0, 255),
    how=st.sampled_from(FILTERS),
)
def test_any_numbers_come_out(size, fit, color, mean, std, fill, how):
    def prepare(picture):
        at = (0.5, 0.5) if fit == "letterbox" else (0, 0)
        fitted = picture.resize(size, how)
        if fit != "stretch":
            fitted = ImageOps.pad(picture, size, how, (fill,) * 3, at)
        return (np.float32(fitted)[..., :: 1 if color == "rgb" else -1] - mean) / std

    found, differences = solve(located(prepare))
    assert (found.color, found.resize, differences) == (color, fit, [])
    assert found.mean == pytest.approx(mean, abs=0.01 if min(size) > 128 else 1.5)
    assert found.std == pytest.approx(std, rel=1e-4 if min(size) > 128 else 0.01)
    assert found.fill == pytest.approx(() if fit == "stretch" else (fill,) * 3, abs=1.5)


@pytest.mark.parametrize("how", FILTERS)
@pytest.mark.parametrize(("short", "side"), [(256, 224), (232, 224), (224, 224), (342, 299)])
def test_a_centre_crop(short, side, how):
    found, differences = solve(located(lambda picture: cropped(picture, short, side, how)))
    assert (found.resize, found.crop.keeps_proportions, differences) == ("crop", True, [])
    assert (found.crop.scaled or (side, side)) == pytest.approx((short, short), abs=1)


def test_a_crop_after_a_stretch():
    found, _ = solve(located(lambda p: p.resize((256, 256)).crop((16, 16, 240, 240))))
    assert found.crop == Crop((256, 256), False)


@pytest.mark.parametrize("size", [(28, 28), (94, 24), (320, 48)])
def test_a_small_gray_input(size):
    found, differences = solve(located(lambda p: np.float32(p.convert("L").resize(size, 2)) / 255))
    assert (found.color, found.resize, differences) == ("gray", "stretch", [])
    assert (found.mean, found.std) == (pytest.approx((0,), abs=1), pytest.approx((255,), rel=0.01))


def test_other_mixtures_of_the_colours():
    found, _ = solve(located(lambda p: 1 - np.float32(p.resize((96, 96))).mean(2) / 255))
    assert found.mix == (pytest.approx((*[-1 / 765] * 3, 1), rel=1e-3),)


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (lambda p: ImageOps.mirror(p).resize((96, 96)), "mirrors"),
        (lambda p: ImageOps.expand(p.resize((80, 80)), 8), "to 80x80, at 8,8"),
        (lambda p: (np.float32(p.resize((96, 96))) / 255) ** 2.2, "more than the pixel"),
    ],
)
def test_what_no_setting_gives_is_named(prepare, words):
    (difference,) = solve(located(prepare))[1]
    assert words in difference


@pytest.mark.parametrize("seed", range(8))
def test_a_warm_up_is_not_taken_for_the_picture(seed):
    side = (8, 16, 32, 224)[seed % 4]
    assert locate(grid(SHAPES[0]), np.random.default_rng(seed).random((3, side, side))) is None
    assert locate(grid(SHAPES[0]), np.zeros((3, side, side))) is None


@pytest.mark.parametrize(
    ("made", "folded"),
    [
        (lambda w, h: [[w, h]], (320, 192)),
        (lambda w, h: [[h, w]], (192, 320)),
        (lambda w, h: [[192 / h, 320 / w]], (1, 1)),
        (lambda w, h: [[192, 320, 0.5]], (192, 320, 0.5)),
        (lambda w, h: [[w + h]], None),
    ],
)
def test_a_second_input_is_what_it_would_be_for_a_picture_of_the_inputs_size(made, folded):
    grids = located(lambda picture: picture.resize((320, 192)))
    found = second_input(grids, [np.array(made(*shape)) for shape in SHAPES])
    assert (found and found.values) == folded
