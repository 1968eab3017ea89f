"""Corners or centres, and x first or y first: a run tells, whatever the metadata says."""

import json

import numpy as np
import pytest
from PIL import Image

import dsgen
from samples.make_model import make
from tests.support import SHARED, needs_shared, save_model

HEAD = """g (float[N,3,96,160] images) => (float[N,7,315] output0) {
    m = ReduceMean<axes=[1,2,3]>(images) r = Reshape(m, to) nil = Mul(r, small)
    output0 = Add(nil, rows) }"""
NAMES = {"names": "{0: 'a', 1: 'b', 2: 'c'}", "task": "detect", "imgsz": "[96, 160]"}
SIGNED = {"author": "Ultralytics", **NAMES}
ANOTHERS = {"libreyolo_version": "1.0", "model_family": "yolo9", **NAMES}
WANTED = (60, 28, 108, 60)


def head(order):
    """A small box at each cell of three grids, and one object."""
    cells = [
        ((x + 0.5) * s, (y + 0.5) * s, s)
        for s in (8, 16, 32)
        for y in range(96 // s)
        for x in range(160 // s)
    ]
    corners = np.array([(x - s, y - s, x + s, y + s) for x, y, s in cells])
    scores = np.full((len(cells), 3), 0.001)
    corners[110], scores[110, 1] = WANTED, 0.9
    near, far = corners[:, :2], corners[:, 2:]
    boxes = {
        "xyxy": corners,
        "yxyx": corners[:, [1, 0, 3, 2]],
        "cxcywh": np.hstack([(near + far) / 2, far - near]),
    }
    return np.hstack([boxes[order], scores]).T


@pytest.mark.parametrize(
    ("metadata", "order"), [(SIGNED, "cxcywh"), (ANOTHERS, "xyxy"), ({}, "xyxy"), ({}, "yxyx")]
)
def test_a_head_in_yolov8s_shape_is_read_as_it_is_written(cli, no_tensorrt, metadata, order):
    save_model("m.onnx", HEAD, 13, metadata, to=[-1, 1, 1], small=1e-6, rows=head(order))
    (bundle,) = dsgen.generate("m.onnx", "b", engine="skip").bundles
    make("p.png", "picture")
    Image.open("p.png").resize((160, 96)).save("p.png")
    (found,) = dsgen.preview(bundle.config, "p.png").objects
    assert (found.class_id, found.box) == (1, pytest.approx(WANTED, abs=0.1))
    assert ("Ultralytics" in bundle.decisions["color"].reason) == (metadata is SIGNED)


def test_sizes_that_grow_down_the_picture_are_not_taken_for_corners(cli, no_tensorrt):
    """As for objects that come nearer to a camera."""
    rows = head("cxcywh")
    rows[2], rows[3] = 170, 40 + rows[1]
    save_model("m.onnx", HEAD, 13, {}, to=[-1, 1, 1], small=1e-6, rows=rows)
    (bundle,) = dsgen.generate("m.onnx", "b", engine="skip").bundles
    assert "corners" not in str(bundle.decisions)


@needs_shared
def test_tensorflows_outputs_have_y_first(cli):
    folder = SHARED / "field/exporters"
    cases = map(json.loads, (folder / "expected.jsonl").read_text().splitlines())
    case = next(case for case in cases if case["file"].startswith("tf_uint8/"))
    cli(folder / case["file"], "-o", "b", "--engine", "skip", "--width", 128, "--height", 128)
    picture = next(p for p in (SHARED / "models", folder) if (p / case["picture"]).exists())
    found = dsgen.preview("b/config_infer.txt", picture / case["picture"]).objects
    assert max(found, key=lambda o: o.confidence).box == pytest.approx(case["boxes"][0][2:], abs=6)
