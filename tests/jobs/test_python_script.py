"""The generated pipeline.py, run against mocks. It has never met the real bindings."""

import runpy
import sys
from types import SimpleNamespace as Fields
from unittest.mock import MagicMock

import pytest

import dsgen

URI = "rtsp://me:it's%22@cam/$(x)"


@pytest.fixture
def script(models, monkeypatch):
    files = ["blobs.onnx", "colours.onnx"]
    dsgen.init("p", files, uris=[URI, "/dev/video1"], python_script=True, engine="skip")
    for name in ("gi", "gi.repository", "pyds"):
        monkeypatch.setitem(sys.modules, name, MagicMock())
    return Fields(**runpy.run_path("p/pipeline.py"))


def test_it_builds_the_project_s_pipeline(script, models):
    made = []

    def make(factory, name):
        made.append((factory, MagicMock()))
        return made[-1][1]

    script.Gst.ElementFactory.make = make
    assert script.main() == 0
    settings = [(f, dict(call.args for call in e.set_property.call_args_list)) for f, e in made]
    assert settings[0][1]["batch-size"] == 2
    assert settings[1:3] == [("uridecodebin", {"uri": URI}), ("v4l2src", {"device": "/dev/video1"})]
    configs = [keys["config-file-path"] for factory, keys in settings if factory == "nvinfer"]
    assert configs == [
        str(models / "p" / name / "config_infer.txt") for name in ("blobs", "colours")
    ]
    primary, secondary, tracker = (e for factory, e in made if factory in ("nvinfer", "nvtracker"))
    primary.link.assert_called_once_with(tracker)
    tracker.link.assert_called_once_with(secondary)


def test_it_prints_each_object(script, capsys):
    def one(**fields):
        return Fields(data=Fields(**fields), next=None)

    for kind in ("Frame", "Object", "Classifier"):
        getattr(script.pyds, f"NvDs{kind}Meta").cast = lambda data: data
    script.pyds.NvDsLabelInfo.cast = lambda data: data
    found = one(
        obj_label="red",
        confidence=0.9,
        rect_params=Fields(left=1, top=2, width=30, height=40),
        classifier_meta_list=one(label_info_list=one(result_label="blue")),
    )
    frames = one(pad_index=1, frame_num=7, obj_meta_list=found)
    script.pyds.gst_buffer_get_nvds_batch_meta.return_value = Fields(frame_meta_list=frames)
    script.print_objects(None, MagicMock())
    assert capsys.readouterr().out == "source 1 frame 7: red 0.90 at 1,2 30x40 blue\n"
