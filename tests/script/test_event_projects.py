"""`events = yes` and failing cameras: from the recipe to the running script, with stand-ins."""

import ast
import signal
from pathlib import Path
from urllib.parse import quote

import pytest

import dsgen
from samples.make_model import make
from tests.script.mosquitto import PASSWORD, USER, until

SITE = """
[pipeline]
deepstream = {release}
{pipeline}
[uris]
{uris}
[models]
    [[cars]]
    file = detector.onnx
    [[plates]]
    file = detector.onnx
    classes = red
    [[reader]]
    file = classifier.onnx
    parent = plates
[analytics]
    [[gate]]
    classes = red
    line entry = 100,500, 900,500
    zone yard = 0,600, 800,600, 800,800, 0,800
{more}
"""
# The car's foot is at 450, 550, ... 950.
CAR = {"class": 0, "label": "red", "confidence": 0.9, "box": [400, 250, 600, 450], "falls": 100}
FOUND = {
    1: {"objects": [CAR]},
    2: {"objects": [CAR | {"label": "plate", "box": [480, 400, 520, 420]}]},
    3: {"label": "AB123"},
}
PARKED = {1: {"objects": [CAR | {"box": [400, 500, 600, 700], "falls": 0}]}}
KINDS = ["track_start", "line_crossed", "zone_entered", "zone_left", "track_end"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, no_tensorrt):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    for kind in ("detector", "classifier"):
        make(f"{kind}.onnx", kind)
    Path("a.y4m").write_bytes(b"YUV4MPEG2 W16 H16 F30:1 C420\n" + (b"FRAME\n" + bytes(384)) * 6)


def generate(release="7.1", more="", uris="gate = a.y4m", pipeline="events = yes", recipe=SITE):
    text = recipe.format(release=release, more=more, uris=uris, pipeline=pipeline)
    Path("dsgen.ini").write_text(text)
    return dsgen.generate("dsgen.ini", engine="skip")


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


def broker_at(port, scheme="mqtt"):
    return f"[broker]\nurl = {scheme}://{USER}:{quote(PASSWORD, '')}@127.0.0.1:{port}/site/events\n"


@pytest.mark.parametrize("release", ["5.0", "9.0"])
def test_without_a_broker_the_events_are_printed(run_script, release):
    generate(release)
    ast.parse(Path("pipeline.py").read_text(), feature_version=(3, 6))
    done = run_script("pipeline.py", FOUND)
    assert done.returncode == 0, done.stderr
    assert [event["event"] for event in done.frames] == KINDS
    assert [event["frame"] for event in done.frames] == [0, 1, 2, 4, 5]
    assert [event.get("seconds") for event in done.frames] == [None, None, None, 0.033, 0.167]
    assert done.frames[-1]["results"] == {"plates": ["plate"], "reader": ["AB123"]}


@pytest.mark.parametrize("release", ["6.0", "9.1"])  # 6.0 has no MQTT adapter of its own
def test_the_broker_gets_the_events_and_nothing_else(run_script, mosquitto, release):
    Path(".gitignore").write_text("mine\n")
    notes = generate(release, broker_at(mosquitto.port)).notes
    mosquitto.start()
    done = run_script("pipeline.py", FOUND)
    assert (done.returncode, done.frames, "Zqxjk" in done.stderr) == (0, [], False), done.stderr
    until(lambda: len(mosquitto.received) >= len(KINDS))
    assert [event["event"] for event in mosquitto.received] == KINDS

    assert "msg-broker" not in Path("deepstream_app.txt").read_text()
    assert Path("Dockerfile").read_text().endswith("exec python3 pipeline.py\n")
    assert "paho-mqtt" in Path("README.md").read_text()
    assert any("no TLS" in note for note in notes)
    files = (path for path in Path().rglob("*") if path.is_file())
    assert {str(path) for path in files if b"Zqxjk" in path.read_bytes()} == {".env", "dsgen.ini"}
    assert {"/.env", "/dsgen.ini"} <= set(Path(".gitignore").read_text().split())
    assert Path(".env").stat().st_mode & 0o077 == 0


def test_what_the_broker_needs_and_lacks_is_one_message(run_script, mosquitto):
    generate(more=broker_at(mosquitto.port, "mqtts") + "[[adapter]]\ntls-cafile = absent.pem")
    for words in ("check the files and numbers in [[adapter]]", "set BROKER_PASSWORD in .env"):
        done = run_script("pipeline.py", FOUND)
        assert (done.returncode, done.stderr.splitlines()[-1][: len(words)]) == (1, words)
        Path(".env").write_text("")


def test_mqtts_has_its_own_port():
    generate(more="[broker]\nurl = mqtts://host/topic")
    assert all(word in Path("pipeline.py").read_text() for word in ("'8883'", "'enable-tls': '1'"))


@pytest.mark.parametrize(
    ("release", "stop"), [("7.1", signal.SIGTERM), ("9.1", signal.SIGTERM), ("7.1", signal.SIGINT)]
)
def test_a_failing_camera_stops_no_other_and_a_shutdown_closes_all(start_script, release, stop):
    generate(release, uris="bad = rtsp://me:Zqxjk1@cam/error-after=3\ngate = rtsp://cam/silent=1")
    edit("events.py", "SILENT_SECONDS = 10", "SILENT_SECONDS = 1")
    run = start_script("pipeline.py", PARKED)
    until(lambda: any(event["event"] == "track_end" for event in run.frames))
    assert run.finish(stop).returncode == 0, run.stderr
    ends = [event for event in run.frames if "reason" in event]
    assert [(event["source"], event["event"], event["reason"]) for event in ends] == [
        ("bad", "track_end", "source_ended"),
        ("gate", "zone_left", "stopped"),
        ("gate", "track_end", "stopped"),
    ]
    assert ends[2]["frame"] > ends[0]["frame"] + 5
    assert "Zqxjk" not in run.stderr


@pytest.mark.parametrize("fault", ["error-after=3", "eos-after=3"])
def test_a_camera_that_fails_or_hangs_up_is_tried_again(start_script, fault):
    uris = f"bad = rtsp://cam/{fault}\ngate = rtsp://cam/silent=1"
    generate(uris=uris, pipeline="python_script = yes")
    edit("pipeline.py", "RETRY_SECONDS = 10", "RETRY_SECONDS = 0.1")
    run = start_script("pipeline.py", PARKED)
    until(lambda: sum(frame["source"] == "bad" for frame in run.frames) > 6)
    assert run.finish(signal.SIGTERM).returncode == 0
    assert run.stderr.count("next try in 0.1 s") >= 2
    good = [frame["frame"] for frame in run.frames if frame["source"] == "gate"]
    assert good == list(range(max(len(good), 6)))


def test_an_error_after_the_muxer_still_stops_the_script(run_script):
    generate(uris="gate = rtsp://cam/silent=1")
    edit("pipeline.py", "ELEMENTS = [", "ELEMENTS = [('identity', {'error-after': 3}),")
    done = run_script("pipeline.py", PARKED)
    assert (done.returncode, done.stderr.splitlines()[-1][:8]) == (1, "identity")
    assert done.frames[-1]["event"] == "track_end"


def test_events_bring_the_script_and_a_tracker_and_take_them_away_again():
    alone = "[pipeline]\npython_script = no\n{pipeline}\n[models]\n[[cars]]\nfile = detector.onnx"
    generate(recipe=alone + "\ninterval = 2")
    assert "LOST_AFTER = 270\n" in Path("pipeline.py").read_text()
    assert generate(recipe=alone).events
    assert "[tracker]" in Path("deepstream_app.txt").read_text()
    assert "paho" not in Path("Dockerfile").read_text()
    assert {"events.py", "pipeline.py"} <= set(generate(recipe=alone, pipeline="").removed)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"more": "[broker]\nurl = kafka://host/topic"}, "events go only by MQTT"),
        ({"more": "[broker]\nurl = mqtt://host/topic\nevery = 5"}, "no use of `every`"),
        ({"more": broker_at(1, "mqtts"), "pipeline": ""}, "mqtts:// is for events"),
        ({"pipeline": "events = yes\ntracker = none"}, "events: they need tracks"),
        (
            {"recipe": "[pipeline]\n{pipeline}\n[models]\n[[a]]\nfile = classifier.onnx"},
            "put a detector first",
        ),
    ],
)
def test_what_events_cannot_do_is_refused(given, words):
    before = {*Path().iterdir(), Path("dsgen.ini")}
    with pytest.raises(dsgen.DsgenError, match=words) as caught:
        generate(**given)
    assert (set(Path().iterdir()), "Zqxjk" in str(caught.value)) == (before, False)
