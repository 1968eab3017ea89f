"""The trtexec back end, the step around it and `build_engine.sh`, against a stand-in."""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from dsgen import DsgenError
from dsgen.deepstream.releases import release_named
from dsgen.engine.backend import belongs_to, find_backend, inspect_engine
from dsgen.engine.building import NoGpu, build_engine, is_up_to_date
from dsgen.engine.trtexec import build_flags
from dsgen.model.engine_file.read import read_engine
from dsgen.model.info import BatchRange
from dsgen.render.build_script import render_build_script
from tests.engine.engine_files import engine_bytes, with_prefix

VERSIONS = ["7.2.2", "8.2.1", "8.5.2", "8.6.1", "10.3.0"]
CACHE = "TRT-8601-EntropyCalibration2\nimages: 3c010a14\n"


@pytest.fixture(autouse=True)
def temporary_logs(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("logs")))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("version", VERSIONS)
def test_each_version_gets_flags_that_it_knows(standin, job, version):
    calls = standin(version)
    (plugin := job.onnx.with_name("libplugin.so")).touch()
    job = replace(job, gpu=1, plugins=(plugin,), timing_cache=Path("t.cache"), workspace_mib=512)
    steps = []
    built = build_engine(job, find_backend(), steps.append)
    [flags] = calls()
    assert (flags["minShapes"], flags["maxShapes"]) == ("images:1x3x8x12", "images:4x3x8x12")
    assert (flags["optShapes"], flags["device"]) == ("images:4x3x8x12", "1")
    assert str(plugin) in (flags.get("plugins"), flags.get("staticPlugins"))
    assert flags.get("workspace") == "512" or flags["memPoolSize"] == "workspace:512"
    assert "fp16" in flags and not built.notes
    assert version.startswith(built.record.tensorrt)
    assert read_engine(job.engine).batch == BatchRange(1, 4)
    assert "Engine built" in built.log.read_text()
    assert any("timing kernels" in step for step in steps)


@pytest.mark.parametrize(("version", "name"), [((7,), "'x:0'"), ((8, 0, 1), "x:0")])
def test_a_name_with_a_colon_is_quoted_for_trtexec_7(job, version, name):
    assert f"--minShapes={name}:1x5" in build_flags(replace(job, inputs={"x:0": (5,)}), version)


def test_a_dla_gets_one_batch_size_and_a_cache_gives_the_ranges(standin, job):
    calls = standin("8.6.1")
    (cache := job.onnx.with_name("ranges.txt")).write_text(CACHE)
    build_engine(replace(job, dla=1, precision="int8", calibration=cache), find_backend())
    expected = {"useDLACore": "1", "int8": "", "calib": str(cache), "minShapes": "images:4x3x8x12"}
    assert expected.items() <= calls()[0].items()


@pytest.mark.parametrize(
    ("cache", "cause"),
    [(None, "no Q/DQ"), ("", "not a calib"), (CACHE.replace("Entropy", "Legacy"), "not a calib")],
)
def test_int8_ranges_are_never_made_up(standin, job, cache, cause):
    calls = standin()
    if cache is not None:
        job = replace(job, calibration=job.onnx.with_name("ranges.txt"))
        job.calibration.write_text(cache)
    with pytest.raises(DsgenError, match=cause):
        build_engine(replace(job, precision="int8"), find_backend())
    assert calls() == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("plugin", "Plugin not found"),
        ("cut", "cut short"),
        ("warning", "baked into the graph"),
        ("ignore-shapes", r"takes \[1,3,8,12\] / \[1,3,8,12\] / \[1,3,8,12\], not"),
    ],
)
def test_a_bad_build_keeps_the_old_engine_and_its_log(standin, job, fault, cause):
    standin(fault=fault)
    job.engine.write_bytes(b"old")
    with pytest.raises(DsgenError, match=cause) as caught:
        build_engine(job, find_backend())
    assert job.engine.read_bytes() == b"old"
    assert names(job.engine.parent) == [job.onnx.name, job.engine.name]
    [log] = Path(tempfile.gettempdir()).iterdir()
    assert str(log) in caught.value.help and "Start parsing" in log.read_text()


def test_a_missing_gpu_is_told_from_a_bad_model(standin, job):
    standin(fault="no-gpu")
    with pytest.raises(NoGpu, match="no CUDA-capable device"):
        build_engine(job, find_backend())


def test_an_engine_is_up_to_date_until_anything_behind_it_changes(standin, job):
    standin()
    backend = find_backend()
    record = build_engine(job, backend).record
    assert is_up_to_date(job, record, backend)
    assert not is_up_to_date(job, None, backend)
    assert not is_up_to_date(replace(job, batch=2), record, backend)
    assert not is_up_to_date(job, record, replace(backend, version=(10, 9, 0)))
    for path in (job.onnx, job.engine):
        original = path.read_bytes()
        path.write_bytes(original.replace(b"scores", b"logits"))
        assert not is_up_to_date(job, record, backend)
        path.write_bytes(original)


def test_no_back_end_without_tensorrt(no_tensorrt):
    assert find_backend() is None


@pytest.mark.parametrize(
    ("version", "own"), [("7.2.2", "5.1"), ("8.6.1", "7.0"), ("10.3.0", "7.1")]
)
def test_a_back_end_knows_its_release(standin, version, own):
    standin(version)
    assert belongs_to(find_backend(), release_named(own))
    assert not belongs_to(find_backend(), release_named("9.0"))


@pytest.mark.parametrize(
    ("installed", "built", "read_with"),
    [
        ("8.2.1", (8, 2, 1, 8), "trtexec"),
        ("10.3.0", (10, 3, 0, 30), "trtexec"),
        ("10.3.0", (8, 6, 1, 6), "plan file"),
    ],
)
def test_trtexec_reads_the_engines_that_it_loads(standin, tmp_path, installed, built, read_with):
    standin(installed)
    profile = {"x:0": [(1, 3, 8, 8), (2, 3, 8, 8), (6, 3, 8, 8)]}
    plan = engine_bytes(built, {"x:0": (-2, 3, 8, 8)}, {"y": (-2, 5)}, profile)
    (tmp_path / "e").write_bytes(with_prefix(plan, task="classify"))
    info = inspect_engine(tmp_path / "e")
    assert (info.engine.read_with, info.batch) == (read_with, BatchRange(1, 6))
    assert (str(info.outputs[0]), info.metadata) == ("y [?,5] float32", {"task": "classify"})


def test_trtexec_alone_describes_an_engine_of_unknown_layout(standin, job):
    standin()
    backend = find_backend()
    build_engine(job, backend)
    offline = read_engine(job.engine)
    unread = replace(offline, inputs=(), outputs=(), engine=replace(offline.engine, profile={}))
    info = backend.load(unread)
    assert [str(t) for t in info.inputs + info.outputs] == ["images [?,3,8,12] ?", "scores [?,5] ?"]
    assert info.batch == BatchRange(1, 4)


def run_script(job, *arguments, to_compile=()):
    script = job.onnx.with_name("build_engine.sh")
    script.write_text(render_build_script(script.parent, job, to_compile))
    return subprocess.run(["sh", script, *arguments], cwd="/", capture_output=True, text=True)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_script_builds_with_each_version(standin, job, version):
    calls = standin(version)
    assert run_script(job, "--verbose").returncode == 0
    assert read_engine(job.engine).batch == BatchRange(1, 4)
    assert "fp16" in calls()[0] and "verbose" in calls()[0]
    assert names(job.onnx.parent) == ["build_engine.sh", job.onnx.name, job.engine.name]


def test_the_script_leaves_no_partial_engine(standin, job):
    standin(fault="plugin")
    assert run_script(job).returncode == 1
    assert names(job.onnx.parent) == ["build_engine.sh", job.onnx.name]


def test_the_script_keeps_names_as_text_and_makes_the_parser(standin, job):
    standin()
    odd = job.onnx.rename(job.onnx.with_name("-a b'\"$(touch x)`y`;#\\ü\n.onnx"))
    job = replace(job, onnx=odd, engine=odd.with_name(odd.name + ".engine"))
    (parser := odd.with_name("parser")).mkdir()
    (parser / "Makefile").write_text("libdsgen_parser.so:\n\ttouch $@\n")
    assert run_script(job, to_compile=["parser/libdsgen_parser.so"]).returncode == 0
    assert names(odd.parent) == sorted([odd.name, job.engine.name, "build_engine.sh", "parser"])
    assert (parser / "libdsgen_parser.so").exists()


@pytest.mark.parametrize(
    ("version", "change", "cause"),
    [
        ("10.3.0", {"inputs": {"a,b": (3, 8, 12)}}, "has a comma"),
        ("11.0.0", {"precision": "int8"}, "cannot use a calibration cache"),
    ],
)
def test_the_script_says_what_trtexec_cannot_do(standin, job, version, change, cause):
    calls = standin(version)
    (cache := job.onnx.with_name("ranges.txt")).write_text(CACHE)
    done = run_script(replace(job, calibration=cache, **change))
    assert (done.returncode, calls()) == (1, []) and cause in done.stderr
