import pytest

from samples.make_model import make


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch, no_tensorrt):
    monkeypatch.chdir(tmp_path)
    make("blobs.onnx", "detector")
