"""A secondary's crop is straightened by landmarks that its parent finds in it again."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import dsgen
from tests.support import SHARED, assert_builds, contents, needs_shared, read_config, save_model

DOTS = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0), (0, 255, 255)]
# insightface/utils/face_align.py
ARCFACE = [(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)]
FINDER = """g (float[N,3,128,128] x) => (float[N,2,4] box, float[N,2,1] score, float[N,2,{}] points)
  {{ c = Conv(x, colours, bias) m = Sigmoid(c) f = Reshape(m, flat) sums = MatMul(f, places)
    xy, mass = Split<axis=2>(sums, parts) total = Add(mass, tiny) at = Div(xy, total)
    all = Reshape(at, row) low = ReduceMin<axes=[1]>(at) high = ReduceMax<axes=[1]>(at)
    span = Concat<axis=2>(low, high) wide = MatMul(span, wider)
    least = ReduceMin<axes=[1]>(mass) sure = Tanh(least)
    box = Mul(wide, first) score = Mul(sure, first) points = Mul(all, first) }}"""
MIRROR = "g (float[N,3,{},{}] x) => (float[N,{}] y) {{ y = Flatten(x) }}"
RECIPE = """[pipeline]
deepstream = {release}
[models]
[[finder]]
file = finder.onnx
scale = 1/255
resize = letterbox-top-left
[[[decoder]]]
columns = box | scores 1 | landmarks {count}
coding = xyxy
outputs = box, score, points
[[second]]
file = second.onnx
scale = 1
mean = 100
std = 2
color = bgr
"""


@pytest.fixture
def project(tmp_path, monkeypatch, no_tensorrt):
    """The parent finds dots of colour, and the secondary gives back the picture that it gets."""
    monkeypatch.chdir(tmp_path)

    def generate(count, size, more, release="9.1"):
        signs = np.sign(np.array(DOTS[:count]) - 1.0)
        y, x = np.indices((128, 128)).reshape(2, -1) + 0.5
        save_model(
            "finder.onnx",
            FINDER.format(2 * count),
            colours=60 * signs[..., None, None],
            bias=60 * (0.4 - (signs > 0).sum(1)),
            flat=[-1, count, 128 * 128],
            places=np.stack([x, y, 1 + 0 * x], 1),
            parts=[2, 1],
            tiny=1e-3,
            first=[[1.0], [0.0]],
            row=[-1, 1, 2 * count],
            wider=np.eye(4) * 1.3 - np.roll(np.eye(4), 2, 0) * 0.3,
        )
        save_model("second.onnx", MIRROR.format(*size, 3 * size[0] * size[1]))
        Path("dsgen.ini").write_text(RECIPE.format(count=count, release=release) + more)
        return dsgen.generate("dsgen.ini", engine="skip").bundles[1]

    return generate


def dotted(points, size=(400, 400)):
    picture = Image.new("RGB", size, (110, 110, 110))
    for (x, y), colour in zip(points, DOTS, strict=False):
        ImageDraw.Draw(picture).ellipse((x - 9, y - 9, x + 8, y + 8), colour)
    picture.save("p.png")
    return picture


def as_pixels(tensor, size):
    return (np.reshape(tensor.values, (3, *size)) * 2 + 100)[::-1].transpose(1, 2, 0)


def seen(size):
    (found,) = dsgen.preview("dsgen.ini", "p.png", tensors=True).objects
    return as_pixels(found.tensors[0], size)


def centre_of(pixels, colour):
    return np.argwhere(abs(pixels - colour).sum(2) < 100).mean(0)[::-1]


def test_a_tilted_face_lands_on_arcfaces_template(project):
    made = project(5, (112, 112), "task = embedding")
    assert "5 landmarks" in made.decisions["align"].reason
    for degrees in (0, 30, -30):
        turned = (np.array(ARCFACE) @ [1, 1j] - (56 + 72j)) * 3 * np.exp(1j * np.radians(degrees))
        dotted([(200 + point.real, 200 + point.imag) for point in turned])
        pixels = seen((112, 112))
        for place, colour in zip(ARCFACE, DOTS, strict=True):  # the mirror shows some twice
            assert abs(pixels[round(place[1]), round(place[0])] - colour).sum() < 100
    assert dsgen.validate(".").passed(strict=True)
    assert_builds("second/second.onnx")
    assert dsgen.generate("dsgen.ini", engine="skip").written == ()


@pytest.mark.parametrize(("resize", "first"), [("stretch", 0), ("letterbox-top-left", 2)])
def test_a_plate_in_perspective_comes_out_flat(project, resize, first):
    """Whichever corner the detector names first."""
    project(4, (32, 128), f"task = raw\nalign = corners\nresize = {resize}")
    corners = np.array([(80, 110), (300, 190), (310, 260), (70, 240)])
    picture = dotted(np.roll(corners, first, 0))
    rows = [
        row
        for (u, v), (x, y) in zip([(0, 0), (1, 0), (1, 1), (0, 1)], corners, strict=True)
        for row in ((u, v, 1, 0, 0, 0, -u * x, -v * x), (0, 0, 0, u, v, 1, -u * y, -v * y))
    ]
    x, y, depth = np.append(np.linalg.solve(rows, corners.ravel()), 1).reshape(3, 3) @ (0.5, 0.5, 1)
    ImageDraw.Draw(picture).circle((x / depth, y / depth), 9, "black")
    picture.save("p.png")
    width = 128 if resize == "stretch" else round(32 * 234 / 70)
    pixels = seen((32, 128))
    assert centre_of(pixels[:, : width - 2], (0, 0, 0)) == pytest.approx((width / 2, 16), abs=3)
    assert (pixels[:, width + 8 :] < 1).all()
    assert_builds("second/second.onnx")


def test_without_landmarks_the_model_gets_the_plain_crop(project):
    project(5, (112, 112), "task = embedding")
    ramp = Image.linear_gradient("L").resize((90, 150)).convert("RGB")
    ImageDraw.Draw(ramp).rectangle((0, 0, 44, 150), (120, 120, 120))
    ramp.save("p.png")
    (tensor,) = dsgen.preview("second/config_infer.txt", "p.png", tensors=True).tensors
    assert abs(as_pixels(tensor, (112, 112)) - ramp.resize((112, 112))).mean() < 3


def dims():
    return read_config("second/config_infer.txt")["property"]["infer-dims"]


def test_a_project_that_ran_unaligned_stays_so_until_it_is_asked(project):
    project(5, (112, 112), "task = embedding\nalign = no")
    model = contents("second")["second.onnx"]
    made = project(5, (112, 112), "task = embedding")
    assert contents("second")["second.onnx"] == model
    assert "`align = face` gives better results" in " ".join(made.notes)
    project(5, (112, 112), "task = embedding\nalign = face")
    assert dims() == "3;160;160"


def test_a_release_without_gridsample_names_the_first_with_it(project):
    with pytest.raises(dsgen.DsgenError, match=r"use DeepStream 6\.2 or later"):
        project(5, (112, 112), "task = embedding\nalign = face", "6.1.1")
    assert "6.2 or later" in " ".join(project(5, (112, 112), "task = embedding", "6.1.1").notes)
    assert dims() == "3;112;112"


def test_the_parent_must_have_those_landmarks(project):
    with pytest.raises(dsgen.DsgenError, match="gives 5 landmarks"):
        project(4, (112, 112), "task = embedding\nalign = face")


@needs_shared
def test_a_trained_detector_straightens_a_real_face(project):
    save_model("second.onnx", MIRROR.format(112, 112, 3 * 112 * 112))
    finder = SHARED / "field/models/retinaface_mnet.onnx"
    settings = {"second": {"task": "embedding", "scale": 1, "mean": 100, "std": 2, "color": "bgr"}}
    options = dsgen.ModelOptions(width=320, height=320, threshold=0.6)
    dsgen.init("p", [finder, "second.onnx"], options=options, settings=settings, engine="skip")
    faces = []
    for degrees in (0, 30):
        Image.open(SHARED / "models/astronaut.png").rotate(degrees, center=(225, 120)).save("p.png")
        (found,) = dsgen.preview("p/dsgen.ini", "p.png", tensors=True).objects
        faces.append(as_pixels(found.tensors[0], (112, 112))[35:105, 25:87].ravel())
    assert np.corrcoef(faces)[0, 1] > 0.9
    assert_builds("p/second/second.onnx")
