"""Real builds. They need a full TensorRT and a GPU, and skip without them."""

from dataclasses import replace

import pytest

from dsgen.engine.building import NoGpu, build_engine
from dsgen.engine.python_api import find_python_apis
from dsgen.engine.trtexec import find_trtexec
from dsgen.model.engine_file.read import read_engine


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("kind", ["trtexec", "the tensorrt module"])
def test_tensorrt_and_the_engine_reader_agree_on_a_real_engine(job, kind, precision):
    backend = find_trtexec() if kind == "trtexec" else next(iter(find_python_apis()), None)
    if backend is None:
        pytest.skip(f"needs {kind} of a full TensorRT, and a GPU")
    try:
        build_engine(replace(job, precision=precision), backend)
    except NoGpu as error:
        pytest.skip(error.cause)
    offline = read_engine(job.engine)
    loaded = backend.load(offline)
    assert loaded.engine.read_with != "plan file"
    assert loaded.engine.profile == offline.engine.profile == job.profile
    assert (loaded.inputs, loaded.outputs) == (offline.inputs, offline.outputs)
