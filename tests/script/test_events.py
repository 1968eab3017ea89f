"""events.py by itself: frames in, events out."""

import ast
import pickle
import random
from datetime import datetime, timezone
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from dsgen.recipe.areas import Line
from dsgen.render import events
from tests.script.mosquitto import until

LINE, ZONE = [(100, 500), (900, 500)], [(0, 600), (800, 600), (800, 1080), (0, 1080)]


def car(x=500, y=100, track=7, label="car", **results):
    """It stands at x, y, and is 100 pixels wide and high."""
    return {
        "model": "vehicles",
        "track": track,
        "class": ["car", "truck", "person"].index(label),
        "label": label,
        "confidence": 0.9,
        "box": [x - 50, y - 100, x + 50, y],
        "results": {name: [{"label": v[0], "confidence": v[1]}] for name, v in results.items()},
    }


def plate(text, confidence=0.9, x=500, parent=None, classes=None):
    found = car(reader=(text, confidence)) | {"model": "plates", "track": None, "label": "plate"}
    return found | {"box": [x - 5, 70, x + 5, 80], "parent": parent, "parent_classes": classes}


def play(frames, line=LINE, zone=ZONE, classes=()):
    """At 10 frames a second."""
    sent, areas = [], {"lines": {"entry": line}, "zones": {"yard": zone}, "classes": classes}
    maker = events.Events(sent.append, {"gate": areas}, 5)
    for number, objects in enumerate(frames):
        maker.frame("gate", number, number / 10, objects)
    maker.close()
    return sent


def only(sent, kind, *keys):
    return [tuple(event[key] for key in keys) for event in sent if event["event"] == kind]


def test_it_needs_only_python_3_6_and_paho():
    tree = ast.parse(Path(events.__file__).read_text(), feature_version=(3, 6))
    names = {getattr(node, "module", None) or "" for node in ast.walk(tree)}
    assert names == {"", "collections.abc", "datetime", "typing", "paho.mqtt"}


def test_a_car_that_drives_through_gives_five_events():
    before = datetime.now(timezone.utc).replace(microsecond=0)
    sent = play(
        [[car(y=y)] for y in (450, 490, 530, 570, 610, 650, 690)] + [[car(900, 690)]] + [[]] * 5
    )
    assert all(before <= datetime.fromisoformat(event.pop("time")) for event in sent)
    common = {"source": "gate", "track": 7, "class": 0, "label": "car", "results": {}}
    assert sent[0] == common | {"event": "track_start", "frame": 0, "box": [450, 350, 550, 450]}
    assert [[v for k, v in event.items() if k not in (*common, "box")] for event in sent[1:]] == [
        ["line_crossed", 2, "entry", "forward"],
        ["zone_entered", 4, "yard"],
        ["zone_left", 7, "yard", 0.2, "moved"],
        ["track_end", 7, 0.7, "lost"],
    ]


@pytest.mark.parametrize(
    ("path", "directions"),
    [
        ([(500, 400), (500, 600), (500, 400)], ["forward", "backward"]),
        ([(500, 400), (500, 500), (500, 501)], ["forward"]),
        ([(950, 400), (950, 600), (500, 600)], []),  # around its end
        ([(950, 400), (950, 600), (500, 600), (500, 400)], ["backward"]),
        ([(500, 497), (500, 503)] * 20, []),  # parked on it
        ([(500, 400), *[(500, 503), (500, 497)] * 20, (500, 600)], ["forward"]),
        ([(500, 400), (500, 503), (500, 497), (500, 400)], ["forward", "backward"]),
    ],
)
def test_a_line_counts_crossings_and_not_jitter(path, directions):
    sent = play([[car(*point)] for point in path])
    assert only(sent, "line_crossed", "direction") == [(way,) for way in directions]


def test_forward_is_the_way_of_the_arrow_that_nvdsanalytics_gets():
    chance = random.Random(0)
    for _ in range(100):
        line = Line(*((chance.randrange(100, 1800), chance.randrange(100, 900)) for _ in "ab"))
        tail, tip = line.arrow((1920, 1080))
        sent = play([[car(*tail)], [car(*tip)], [car(*tail)]], line)
        assert only(sent, "line_crossed", "direction") == [("forward",), ("backward",)]


def test_inside_is_what_pillow_fills():
    chance, verdicts = random.Random(0), set()
    for _ in range(60):
        corners = [
            (chance.randrange(100), chance.randrange(100)) for _ in range(chance.randint(3, 7))
        ]
        corners += corners[: chance.randrange(2)]  # some close the ring themselves
        picture = Image.new("L", (100, 100))
        ImageDraw.Draw(picture).polygon(corners, fill=1)
        ImageDraw.Draw(picture).line([*corners, corners[0]], fill=2, width=4)
        for point in ((chance.randrange(100), chance.choice(corners)[1]) for _ in range(50)):
            if (fill := picture.getpixel(point)) != 2:
                distance = events.distance_to_zone(complex(*point), [complex(*c) for c in corners])
                assert (distance == 0) == fill, (corners, point)
                verdicts.add(fill)
    assert verdicts == {0, 1}


def test_jitter_at_a_zone_s_border_is_one_visit():
    sent = play([[car(y=y)] for y in [597, 603] * 20 + [550]])
    assert only(sent, "zone_left", "seconds", "reason") == [(3.8, "moved")]


def test_a_box_that_the_frame_cuts_off_is_in_a_zone_that_reaches_the_edge():
    sent = play([[car(x, 1080)] for x in (900, 700, 600, 900)])
    assert only(sent, "zone_left", "seconds") == [(0.1,)]


def test_lines_and_zones_count_only_their_classes_by_the_track_s_vote():
    labels = ["car", "car", "truck", "car"]
    frames = [
        [car(y=y, label=label), car(y=y, track=8, label="person")]
        for y, label in zip((300, 400, 700, 800), labels, strict=True)
    ]
    sent = play(frames, classes=[0])
    assert only(sent, "line_crossed", "track") == only(sent, "zone_entered", "track") == [(7,)]
    assert only(sent, "track_end", "label") == [("car",), ("person",)]


@pytest.mark.parametrize(("gap", "reasons"), [(4, ["stopped"]), (5, ["lost", "stopped"])])
def test_a_track_outlives_a_short_gap_and_closes_its_zone_in_the_end(gap, reasons):
    sent = play([[car(y=700)], *[[]] * gap, [car(y=700)]])
    expected = [(reason,) for reason in reasons]
    assert only(sent, "track_end", "reason") == only(sent, "zone_left", "reason") == expected


def test_a_silent_source_ends_only_its_own_tracks(monkeypatch):
    monkeypatch.setattr(events, "SILENT_SECONDS", 0.5)
    sent = []
    maker = events.Events(sent.append, {}, 5)
    maker.frame("gate", 0, 0, [car()])
    until(lambda: maker.frame("yard", 0, 0, [car()]) or only(sent, "track_end"))
    maker.close()
    maker.frame("yard", 0, 0, [car()])
    ends = [("gate", "source_ended"), ("yard", "stopped")]
    assert (only(sent, "track_end", "source", "reason"), len(sent)) == (ends, 4)


def test_a_clock_that_jumps_adds_no_time():
    sent = []
    maker = events.Events(sent.append, {}, 5)
    for pts in (100, 110, 0, 10, 2**64 / 1e9):
        maker.frame("gate", 0, pts, [car()])
    maker.close()
    assert 20 <= sent[-1]["seconds"] < 25


@pytest.mark.parametrize("parent", [7, None])
def test_a_plate_s_text_is_voted_for_in_its_car_s_track(parent):
    readings = [("A8123", 0.3)] * 3 + [("AB123", 0.9)] * 2 + [("AB128", 0.95)]
    other = car(x=800, track=8)
    sent = play([[plate(*one, parent=parent), other, car(colour=("red", 0.6))] for one in readings])
    assert dict(only(sent, "track_end", "track", "results")) == {
        7: {"colour": ["red"], "plates": ["plate"], "reader": ["AB123"]},
        8: {},
    }


@pytest.mark.parametrize(
    ("known", "owners"), [({}, []), ({"parent": 8}, [8]), ({"classes": [0]}, [7])]
)
def test_a_plate_in_two_boxes_is_never_guessed(known, owners):
    sent = play([[car(), car(510, track=8, label="person"), plate("AB123", **known)]])
    assert [
        track for track, results in only(sent, "track_end", "track", "results") if results
    ] == owners


def test_a_late_majority_wins_over_many_misreadings():
    texts = [f"noise {n // 3}" for n in range(300)]
    texts += [text for n in range(100) for text in ("AB123", f"more {n}")]
    assert play([[car(reader=(text, 0.9))] for text in texts])[-1]["results"] == {
        "reader": ["AB123"]
    }


def test_the_state_does_not_grow_with_tracks_or_readings():
    areas = {"lines": {"entry": LINE}, "zones": {"yard": ZONE}, "classes": []}
    maker, sizes = events.Events(lambda event: None, {"gate": areas}, 5), []
    for number in range(1000, 5000):
        parked = car(track=0, reader=(str(number), 0.9))
        maker.frame("gate", number, number / 10, [parked, car(y=700, track=number)])
        if number in (1500, 4999):
            sizes.append(len(pickle.dumps(maker._streams)))
    maker.close()
    assert sizes[1] < 1.05 * sizes[0]
