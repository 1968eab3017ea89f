"""Calibration caches: whose they are, and in which form TensorRT reads them."""

from dataclasses import replace

import pytest
from hypothesis import given, strategies as st

from dsgen import DsgenError
from dsgen.engine.backend import find_backend
from dsgen.engine.building import build_engine
from dsgen.engine.calibration import check_calibration, usable_calibration
from dsgen.model.onnx.read import read_graph
from tests.engine.test_trtexec import run_script
from tests.support import noise, save_model

MINMAX = b"TRT-8601-MinMaxCalibration\nimages: 3c010a14\nc: 3d000000\n"
LAYERS = [f"t{number}" for number in range(13)]


@pytest.fixture
def cache(tmp_path):
    (tmp_path / "ranges.cache").write_bytes(MINMAX)
    return tmp_path / "ranges.cache"


@pytest.mark.parametrize(
    ("names", "fault"),
    [
        (LAYERS, None),
        ([*LAYERS[:-1], "renamed", *(f"(Unnamed Layer* {n})_output" for n in range(40))], None),
        (["data", "prob"], "0 of its 2 tensors, and no 'data'"),
        (["t0", "t12", *(f"other{n}" for n in range(9))], "2 of its 11 tensors"),
        (LAYERS[:4], "4 of the model's 12 convolutions"),
    ],
)
def test_a_cache_is_judged_by_its_tensors(cache, tmp_path, names, fault):
    body = " ".join(f"t{n + 1} = Conv(t{n}, w)" for n in range(12))
    text = f"g (float[n,3,8,8] t0) => (float[n,3,8,8] t12) {{ {body} }}"
    graph = read_graph(save_model(tmp_path / "m.onnx", text, w=noise(3, 3, 1, 1)))
    cache.write_text("TRT-8601-EntropyCalibration2\n" + "".join(f"{n}: 3c01\n" for n in names))
    if fault:
        with pytest.raises(DsgenError, match=f"another model.*{fault}"):
            check_calibration(cache, graph)
    else:
        assert check_calibration(cache, graph) is None


@pytest.mark.parametrize(("tensorrt", "number"), [((8, 5, 2), b"8601"), ((10, 3, 0), b"100300")])
@pytest.mark.parametrize("saved", [MINMAX, b"\xef\xbb\xbf" + MINMAX.replace(b"\n", b"\r\n\r\n")])
def test_only_the_first_line_changes(cache, saved, tensorrt, number):
    cache.write_bytes(saved)
    wanted = b"TRT-%s-EntropyCalibration2\nimages: 3c010a14\nc: 3d000000\n" % number
    assert usable_calibration(cache, tensorrt) == wanted


def test_a_minmax_cache_builds_and_stays_as_it_is(standin, job, cache):
    standin("10.3.0")
    job = replace(job, precision="int8", calibration=cache)
    done = run_script(job)
    assert done.returncode == 0 and "does not match" not in done.stdout
    assert not list(cache.parent.glob("*.part"))
    assert "TRT-100300-EntropyCalibration2" in build_engine(job, find_backend()).notes[0]
    assert cache.read_bytes() == MINMAX


def test_a_foreign_cache_builds_nothing(standin, job, cache):
    calls = standin()
    cache.write_bytes(b"TRT-100300-EntropyCalibration2\ndata: 3c010a14\n")
    with pytest.raises(DsgenError, match="another model"):
        build_engine(replace(job, precision="int8", calibration=cache), find_backend())
    assert calls() == []


@given(st.integers(0, len(MINMAX)), st.binary(max_size=8))
def test_any_damage_is_refused_or_gives_a_sound_cache(cache, at, junk):
    cache.write_bytes(MINMAX[:at] + junk + MINMAX[at + 3 :])
    try:
        usable = usable_calibration(cache)
    except DsgenError as error:
        assert error.path == cache
    else:
        cache.write_bytes(usable)
        assert usable_calibration(cache) == usable
