"""$DSGEN_TEST_GPU is `real` for `make test-gpu`, and `standin` for all cases without a GPU."""

import os
import tempfile
from pathlib import Path

import pytest

from dsgen import DsgenError
from dsgen.deepstream.releases import NEWEST_KNOWN, RELEASES
from dsgen.engine.backend import belongs_to, find_backend
from dsgen.engine.building import build_engine
from dsgen.engine.request import BuildRequest
from samples.make_model import make
from tests.diagnosis.conftest import laptop, target  # noqa: F401 - fixtures
from tests.engine.conftest import job  # noqa: F401
from tests.support import SHARED, save_model

MODE = os.environ.get("DSGEN_TEST_GPU", "")


def missing():
    if not SHARED.is_dir():
        yield f"the reference models, in {SHARED}"
    if (backend := find_backend()) is None:
        yield (
            "TensorRT: trtexec on the PATH or in $TRTEXEC, or the module `tensorrt` (8.5 or later) "
            "in this Python or the system's; TensorRT-RTX will not do"
        )
        if not any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg", "/etc/nv_tegra_release"))):
            yield "a GPU: no NVIDIA driver is loaded"
        return
    with tempfile.TemporaryDirectory() as folder:
        model = save_model(
            Path(folder, "m.onnx"), "g (float[n,4] x) => (float[n,4] y) {y = Relu(x)}"
        )
        request = BuildRequest(onnx=model, engine=Path(folder, "e"), inputs={"x": (4,)}, batch=2)
        try:
            build_engine(request, backend, log=Path(folder, "log"))
        except DsgenError as error:
            yield f"a GPU on which TensorRT builds: {error.cause}"


def pytest_collection_finish():
    if MODE == "real" and (lacking := list(missing())):
        pytest.exit("no test ran. Missing:" + "".join(f"\n  {each}" for each in lacking), 1)


@pytest.fixture(autouse=True)
def release(request):
    """The newest DeepStream for this TensorRT. Without a GPU, stand-ins make a machine with 7.1."""
    if MODE != "real":
        request.getfixturevalue("target")(trtexec=("10.3.0", "half"))
    backend = find_backend()
    return max((each for each in RELEASES if belongs_to(backend, each)), default=NEWEST_KNOWN)


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    for kind in ("detector", "classifier", "embedder"):
        make(folder / f"{kind}.onnx", kind)
    make(folder / "picture.png", "picture")
    return folder
