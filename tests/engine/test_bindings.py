"""The Python back end's calls, held against the real bindings that `make test` installs."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from dsgen.engine.python_api import PythonApi
from dsgen.engine.running import run_engine
from dsgen.model.info import BatchRange, EngineFacts, ModelInfo

BINDINGS = Path(sys.prefix, "bindings")
HOLLOW = PythonApi(Path(sys.executable), (), "hollow_tensorrt")
# The signatures are those of cuda.h. The host's memory stands for the GPU's.
CUDA = """#include <stdlib.h>
#include <string.h>
typedef unsigned long long CUdeviceptr;
int cuMemAlloc_v2(CUdeviceptr *p, size_t n) { *p = (CUdeviceptr)malloc(n); return *p ? 0 : 2; }
int cuMemcpyHtoD_v2(CUdeviceptr p, const void *h, size_t n) { memcpy((void *)p, h, n); return 0; }
int cuMemcpyDtoH_v2(void *h, CUdeviceptr p, size_t n) { memcpy(h, (void *)p, n); return 0; }
"""


def compile_library(source, path):
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)


def write_empty_libraries(module, folder):
    """Do-nothing libraries that define what the bindings need to be imported."""
    with module.open("rb") as file:
        dynamic = next(ELFFile(file).iter_segments("PT_DYNAMIC"))
        needed = [tag.needed for tag in dynamic.iter_tags("DT_NEEDED")]
        symbols = dynamic.elffile.get_section_by_name(".dynsym").iter_symbols()
        missing = [symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"]
    words = ("_INTERNAL", "PluginRegistry", "NvOnnx", "NvInfer", "nvcaffe", "nvuff", "getInferLib")
    source = "".join(
        f"long {name}(void) {{ return 0; }}\n"
        for name in missing
        if any(word in name for word in words)
    )
    for library in (name for name in needed if name.startswith("libnv")):
        compile_library(source, folder / library)


@pytest.fixture(scope="module", params=["8.6", "10.3", "10.16", "11"])
def installed(request, tmp_path_factory):
    package = next(BINDINGS.glob(f"{request.param}.*/tensorrt_bindings"), None)
    if package is None:
        pytest.skip(f"the bindings of TensorRT {request.param} are not in {BINDINGS}")
    libraries = tmp_path_factory.mktemp("libraries")
    write_empty_libraries(package / "tensorrt.so", libraries)
    compile_library(CUDA, libraries / "libcuda.so.1")
    return request.param, package.parent, libraries


@pytest.fixture
def version(installed, monkeypatch):
    name, packages, libraries = installed
    monkeypatch.setenv("PYTHONPATH", f"{packages}:{Path(__file__).parent}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries))
    return name


def test_a_build_with_every_option(version, job):
    timings = job.onnx.with_name("timings")
    job = replace(job, dla=1, workspace_mib=256, timing_cache=timings)
    log = []
    assert HOLLOW.build(job, log.append), log
    assert job.engine.read_bytes() == timings.read_bytes() == b"serialised"
    assert {"call set_shape images", "set DLA_core"} <= set(log)
    assert any("FP16" in line for line in log) == (version != "11")


def test_layers_and_outputs(version, job):
    if version == "11":
        job = replace(job, strongly_typed=True, typed=True)
    job = replace(
        job,
        layer_precisions={"scores": "fp32"},
        layer_devices={"scores": "dla"},
        output_formats={"scores": "fp16:chw16"},
    )
    log = []
    assert replace(HOLLOW, version=(int(version.split(".")[0]),)).build(job, log.append), log
    assert any(line.startswith("call set_device_type") for line in log)
    weak = {"set precision", "set dtype", "set allowed_formats"}
    assert weak & set(log) == (set() if version == "11" else weak)
    assert any("OBEY_PRECISION" in line for line in log) == (version != "11")


def test_a_calibration_cache(version, job):
    (cache := job.onnx.with_name("ranges")).write_text("TRT-8601-EntropyCalibration2\nx: 3c01\n")
    log = []
    built = HOLLOW.build(replace(job, precision="int8", calibration=cache), log.append)
    assert built == ("set int8_calibrator" in log) == (version != "11"), log


def test_reading_an_engine(version, job):
    info = HOLLOW.load(ModelInfo(job.onnx, (), (), engine=EngineFacts(None, "plan file")))
    assert (info.engine.read_with, str(info.image)) == ("tensorrt", "images [?,3] float16")
    assert info.batch == BatchRange(1, 4)


def test_running_an_engine(version, job):
    job.engine.write_bytes(b"plan")
    fed, log = np.float16([1, -2.5, np.inf, np.nan, 0.125, 6]), []
    got = run_engine(replace(job, batch=2, dla=1), HOLLOW, {"images": fed.tobytes()}, log.append)
    assert got and list(got) == ["scores"], log
    np.testing.assert_array_equal(got["scores"], fed)
    assert {"call set_input_shape images", "set DLA_core"} <= set(log)
