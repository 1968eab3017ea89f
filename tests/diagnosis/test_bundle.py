"""`dsgen doctor DIR`, against stand-ins for trtexec and deepstream-app."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

import dsgen
from dsgen.diagnosis.report import Check
from dsgen.jobs.doctor import doctor
from samples.make_model import make
from tests.diagnosis.test_machine import faults
from tests.engine.test_build import write_config
from tests.support import contents, read_config, save_model

ENGINE = "blobs.onnx_b2_gpu0_fp16.engine"
CAMERA = "rtsp://admin:hunter2@192.0.2.1/gate"
NO_APPLICATION = {"objects": "not run", "speed": "not run"}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    model = make(folder / "blobs.onnx", "detector")
    dsgen.generate(model, folder / "out", uris=[CAMERA] * 2, deepstream="7.1", engine="skip")
    make(folder / "out/test_picture.png", "picture")
    return folder / "out"


@pytest.fixture
def out(written, tmp_path):
    return Path(shutil.copytree(written, tmp_path / "my bundle"))


@pytest.fixture
def trusted_engine(out, monkeypatch):
    """Spares a test of the application the steps before it."""
    (out / ENGINE).touch()
    monkeypatch.setattr("dsgen.diagnosis.links.try_engine", lambda *_: [])
    monkeypatch.setattr("dsgen.diagnosis.links._configs", lambda *_: Check("", "passed", ""))


def step(result, name):
    return next(check for check in result.bundle if check.name == name)


def test_every_link_holds_and_only_the_engine_is_new(target, out, cli):
    builds, before = target(), contents(out)
    result = cli("doctor", out)
    assert result.exit_code == 0, result.stdout
    steps = [line.split()[1] for line in result.stdout.split("\n\n")[1].splitlines()]
    assert steps == ["release", "configs", "engine", "outputs", "application", "objects", "speed"]
    assert "3 of the 3 objects" in result.stdout and "240 frames a second" in result.stdout
    after = contents(out)
    assert after.pop(ENGINE) and after == before
    assert doctor(out).ok and len(builds()) == 1


def test_on_a_laptop_nothing_passes_that_did_not_run(laptop, out, cli):
    result = cli("doctor", out, "--json")
    steps = {check["name"]: check["status"] for check in json.loads(result.stdout)["bundle"]}
    assert (result.exit_code, steps.pop("configs"), len(steps)) == (1, "passed", 6)
    assert set(steps.values()) == {"not run"}


@pytest.mark.parametrize(
    ("fault", "expected", "words"),
    [
        ("nan", {"outputs": "failed"}, "NaN"),
        ("first-only", {"outputs": "failed"}, "place 2 of the batch"),
        ("scaled", {"outputs": "failed"}, "the limit is 10%"),
        ("no-export", {"outputs": "not run"}, "no outputs"),
        ("plugin", {"engine": "failed"}, "Plugin not found"),
        ("no-gpu", {"engine": "not run", "outputs": "not run"}, "no GPU"),
    ],
)
def test_a_fault_of_the_engine(target, out, fault, expected, words):
    target(trtexec=("10.3.0", fault))
    result = doctor(out)
    if expected.get("engine") == "failed":
        expected = {**expected, "outputs": "not run", "application": "not run", **NO_APPLICATION}
        assert step(result, "engine").causes and words in step(result, "engine").log.read_text()
    assert faults(result.bundle) == expected and not result.ok
    assert words in step(result, next(iter(expected))).detail


@pytest.mark.parametrize(
    ("fault", "name", "status", "words"),
    [
        ("shifted", "objects", "failed", "has 0 of the 3"),
        ("colours", "objects", "failed", "lacks red"),
        ("second-blind", "objects", "failed", "source 1 has 0"),
        ("slow", "speed", "failed", "12 frames a second"),
        ("quiet", "speed", "not run", "no frame rate"),
        ("starved", "application", "failed", "only 1 of 2 sources"),
        ("rebuild", "application", "failed", "began to build its own"),
        ("crash", "application", "failed", "deepstream-app crashed"),
    ],
)
def test_a_fault_of_the_application(target, out, trusted_engine, fault, name, status, words):
    target(fault)
    result = doctor(out)
    later = NO_APPLICATION if name == "application" else {}
    assert faults(result.bundle) == {name: status, **later} and not result.ok
    assert words in step(result, name).detail


def test_a_log_is_explained_and_no_password_gets_out(target, laptop, out, trusted_engine, cli):
    target("parser")
    result = cli("doctor", out, "--json")
    [check] = [c for c in json.loads(result.stdout)["bundle"] if c["status"] == "failed"]
    assert "custom library" in check["causes"][0]["cause"] and result.exit_code == 1
    texts = result.stdout, Path(check["log"]).read_text(), (laptop / "seen").read_text()
    assert "admin" in texts[1] and "hunter2" not in "".join(texts)


@pytest.mark.parametrize("fault", ["hang", "hang-running"])
def test_a_trtexec_that_hangs_is_stopped(target, out, fault):
    if fault == "hang-running":
        target()
        dsgen.build(out)
    target(trtexec=("10.3.0", fault))
    check = step(doctor(out, time_limit=1), "engine")
    assert check.status == "failed" and "time limit" in check.detail
    assert (out / ENGINE).exists() == (fault == "hang-running")


def test_an_application_that_hangs_is_stopped(target, out, trusted_engine):
    target("hang")
    check = step(doctor(out, time_limit=1), "application")
    assert check.status == "failed" and "time limit" in check.detail


def test_another_release_and_its_engine_are_named(target, out):
    target(trtexec=("10.3.0",))
    dsgen.build(out)
    engine = (out / ENGINE).read_bytes()
    target(release="8.0", cuda="12.8", tensorrt="10.9", trtexec=("10.9.0",))
    result = doctor(out)
    assert "--deepstream 8.0" in step(result, "release").remedy
    assert step(result, "engine").status == "failed" and step(result, "engine").causes
    assert (out / ENGINE).read_bytes() == engine


def test_an_engine_of_an_earlier_model_is_not_run(target, out):
    target()
    dsgen.build(out)
    with (out / "blobs.onnx").open("ab") as model:
        model.write(b"\x32\x01x")  # a doc_string
    assert "an earlier blobs.onnx" in step(doctor(out), "engine").detail


def test_no_objects_on_both_sides_is_no_pass(target, laptop, out, trusted_engine):
    target()
    Image.new("RGB", (64, 36), "gray").save(out / "test_picture.png")
    result = doctor(out)
    assert faults(result.bundle) == {"objects": "not run"} and not result.ok
    assert "--picture" in step(result, "objects").remedy
    (laptop / "samples/streams").mkdir(parents=True)
    make(laptop / "samples/streams/sample_720p.jpg", "picture")
    result = doctor(out)
    assert result.ok and "sample_720p.jpg" in step(result, "objects").detail


def test_without_a_stored_picture_it_takes_a_scene_or_the_users(
    target, out, trusted_engine, tmp_path
):
    target()
    (out / "test_picture.png").rename(tmp_path / "mine.png")
    result = doctor(out)
    assert faults(result.bundle).keys() <= {"objects"}
    assert "a generated scene" in step(result, "objects").detail
    assert doctor(out, picture=tmp_path / "mine.png").ok


@pytest.mark.parametrize("syntax", ["txt", "yaml"])
def test_a_project_runs_whole_but_without_its_cameras_and_sinks(target, laptop, tmp_path, syntax):
    target()
    models = make(tmp_path / "blobs.onnx", "detector"), make(tmp_path / "colours.onnx")
    options = {"uris": [CAMERA], "sink": "rtsp", "config_format": syntax}
    project = dsgen.init(tmp_path / "p", models, deepstream="7.1", engine="skip", **options)
    result = doctor(project.folder, picture=make(tmp_path / "blobs.png", "picture"))
    assert result.ok, result.bundle
    assert [c.model for c in result.bundle if c.name == "outputs"] == ["blobs", "colours"]
    seen = (laptop / "seen").rename(laptop / f"seen{project.app_config.suffix}")
    groups = read_config(seen)
    assert {"tracker", "secondary-gie0", "osd"} <= set(groups) and "rtsp" not in seen.read_text()
    findings = dsgen.validate([seen], deepstream="7.1").findings
    gone = "`csv-file-path`", "`uri`"  # the doctor's own files are deleted by now
    assert [f for f in findings if f.severity != "note" and not f.message.startswith(gone)] == []


def test_a_model_that_ignores_its_picture_proves_nothing(target, tmp_path):
    target()
    text = """g (float[n,3,32,32] x) => (float[n,3] y) {
        p = GlobalAveragePool(x)  f = Flatten(p)  z = Min(f, low)  y = Softmax(z) }"""
    save_model(tmp_path / "net.onnx", text, low=[-9.0, -8.0, -7.0])
    infer = write_config(tmp_path)
    (tmp_path / "app.txt").write_text(
        "[streammux]\nwidth=64\nheight=64\nbatch-size=1\n[source0]\nenable=1\ntype=2\n"
        f"uri={CAMERA}\n[primary-gie]\nenable=1\ngie-unique-id=1\nconfig-file={infer.name}\n"
    )
    result = doctor(tmp_path)
    assert step(result, "outputs").status == "not run" and step(result, "speed").status == "passed"


@pytest.mark.parametrize("version", ["8.2.1", "11.0.0"])
def test_a_classifier_has_no_objects_to_compare(target, tmp_path, version):
    target(trtexec=(version,))
    model = make(tmp_path / "colours.onnx")
    out = dsgen.generate(model, tmp_path / "out", sources=7, deepstream="7.1", engine="skip").folder
    result = doctor(out)
    assert faults(result.bundle) == {} and "objects" not in [c.name for c in result.bundle]
    assert "none were compared" in step(result, "application").detail


def test_a_parser_that_is_not_compiled_stops_the_application_but_is_no_fault_of_a_laptop(
    target, out
):
    manifest = json.loads((out / "dsgen.json").read_text())
    (out / "dsgen.json").write_text(json.dumps({**manifest, "to_compile": ["parser/lib.so"]}))
    assert set(faults(doctor(out).bundle).values()) == {"not run"}
    target()
    expected = {"parser": "failed", "application": "not run", **NO_APPLICATION}
    assert faults(doctor(out).bundle) == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "nowhere"),
        (["my bundle/config_infer.txt"], "no deepstream-app config"),
        (["my bundle", "--picture", "my bundle/labels.txt"], "not a picture"),
        (["my bundle", "--fps", "nan"], "above 0"),
    ],
)
def test_bad_input_gets_one_error(laptop, out, cli, arguments, cause):
    result = cli("doctor", *arguments)
    assert result.exit_code == 1 and cause in result.stderr and result.stdout == ""
