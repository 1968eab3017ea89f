from importlib.util import find_spec

import pytest

from dsgen.engine.request import BuildRequest
from tests.support import noise, save_model


@pytest.fixture
def rtx():
    if find_spec("tensorrt_rtx") is None:
        pytest.skip("TensorRT-RTX is not installed")


@pytest.fixture
def job(tmp_path):
    """A request to build a small classifier for four sources."""
    model = save_model(
        tmp_path / "net.onnx",
        """g (float[n,3,8,12] images) => (float[n,5] scores) {
            c = Conv(images, w)  p = GlobalAveragePool(c)  scores = Flatten(p) }""",
        w=noise(5, 3, 3, 3),
    )
    engine = tmp_path / "net.onnx_b4_gpu0_fp16.engine"
    return BuildRequest(onnx=model, engine=engine, inputs={"images": (3, 8, 12)}, batch=4)
