import pytest

from samples.make_model import make


@pytest.fixture
def models(tmp_path, monkeypatch, no_tensorrt):
    """The sample models in the current folder, on a machine without TensorRT."""
    monkeypatch.chdir(tmp_path)
    for name, kind in (("blobs", "detector"), ("colours", "classifier"), ("faces", "embedder")):
        make(f"{name}.onnx", kind)
    return tmp_path
