import shlex
import sys
from pathlib import Path

import pytest

from samples.make_model import make
from tests.support import noise, save_model

SCRIPT = """import sys
import numpy as np
import onnxruntime as ort
from PIL import Image, ImageOps
picture = Image.open(sys.argv[1])
session = ort.InferenceSession("m.onnx")
def run(x, **more):
    return session.run(None, dict(x=np.float32(np.atleast_3d(x)).transpose(2, 0, 1)[None], **more))
def stretched(size=(64, 48)):
    return np.float32(picture.resize(size, Image.BILINEAR))
def padded(colour, at):
    return np.float32(ImageOps.pad(picture, (64, 48), Image.BILINEAR, colour, at))
"""
MODEL = """g (float[N,{},48,64] x) => (float[N,6,6,8] y) {{
    c = Conv<strides=[8,8]>(x, w) y = Relu(c) }}"""


def save_raw(path="m.onnx", channels=3, seed=0):
    return save_model(path, MODEL.format(channels), w=noise(6, channels, 8, 8, seed=seed) + 0.3)


@pytest.fixture
def script(tmp_path, monkeypatch, no_tensorrt):
    """Writes a user's demo for `m.onnx` that ends in these lines. Returns its command."""
    monkeypatch.chdir(tmp_path)
    save_raw()
    make("photo.png", "picture")

    def write(lines):
        Path("demo.py").write_text(SCRIPT + lines)
        return f"{shlex.quote(sys.executable)} demo.py {{}}"

    return write
