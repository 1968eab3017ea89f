"""Turn each frame's objects into events, and send them to an MQTT broker.

dsgen copies this module beside pipeline.py. It needs Python 3.6, and paho-mqtt for a broker.
Lines and zones are judged here, since nvdsanalytics reports a line once, and in one direction.
"""

import json
import logging
import queue
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timezone
from typing import Any, NamedTuple

SILENT_SECONDS = 10  # a source that gives no frame for so long has ended
MARGIN = 0.1  # of a box's height: a smaller step back over a border is the detector's jitter
MOST_CANDIDATES = 32  # for one vote
MOST_WAITING = 10000  # events, for the broker
MOST_UNCONFIRMED = 10  # paho gets no more, so that it has no backlog of its own
LOG_SECONDS = 30  # between two reports of dropped events
log = logging.getLogger("events")


class Moment(NamedTuple):
    frame: int
    tick: int  # counts the frames too, but never starts again
    time: float
    played: float  # seconds of the video, as a file is read faster than it plays


def add_vote(votes: "dict[Any, float]", answer: Any, weight: float) -> None:
    if answer not in votes and len(votes) == MOST_CANDIDATES:
        # The newcomer takes over the weakest one's votes, or it could never catch up.
        weight += votes.pop(min(votes, key=votes.__getitem__))
    votes[answer] = votes.get(answer, 0) + weight


def winner(votes: "dict[Any, float]") -> Any:
    return max(votes, key=votes.__getitem__)


def beside(point: complex, start: complex, end: complex) -> complex:
    """The point as (0 to 1 along the line, pixels to its right). Points are x + yj."""
    relative = (point - start) / (end - start)
    return complex(relative.real, relative.imag * abs(end - start))


def distance_to_zone(point: complex, corners: "Sequence[complex]") -> float:
    is_inside, nearest = False, float("inf")
    for index, end in enumerate(corners):
        start = corners[index - 1]
        if start != end:
            place = beside(point, start, end)
            along = min(max(place.real, 0), 1)
            nearest = min(nearest, abs(start + along * (end - start) - point))
            if (start.imag > point.imag) != (end.imag > point.imag):
                is_inside ^= (place.imag > 0) == (end.imag > start.imag)
    return 0 if is_inside else nearest


class Crossing:
    """One track at one line. Once it has crossed, it must get clear of the line to cross again."""

    def __init__(self, place: complex) -> None:
        self.last, self.side = place, place.imag >= 0
        self.was_clear = self.went_through = False

    def direction(self, place: complex, margin: float) -> "str | None":
        last, self.last, side = self.last, place, place.imag >= 0
        if side != (last.imag >= 0):
            along = last.real + (place.real - last.real) * last.imag / (last.imag - place.imag)
            self.went_through = 0 <= along <= 1
        self.was_clear |= abs(place.imag) > margin
        if side == self.side or not self.was_clear:
            return None
        self.side, self.was_clear = side, abs(place.imag) > margin
        return ("forward" if side else "backward") if self.went_through else None


class Track:
    def __init__(self, source: str, number: int, now: Moment) -> None:
        self.source, self.number, self.first, self.last = source, number, now, now
        self.box: Sequence[float] = ()
        self.classes: dict[tuple[int, str], float] = {}
        self.results: dict[str, dict[tuple[str, ...], float]] = {}
        self.lines: dict[str, Crossing] = {}
        self.zones: dict[str, tuple[float, float]] = {}  # when it was first and last seen inside

    def vote(self, results: "Mapping[str, Any]") -> None:
        for model, labels in results.items():
            if labels:
                weight = sum(label.get("confidence", 1) for label in labels) / len(labels)
                answer = tuple(label["label"] for label in labels)
                add_vote(self.results.setdefault(model, {}), answer, weight)

    def holds(self, child: "Mapping[str, Any]") -> bool:
        """Whether a secondary can have found it in this box."""
        (left, top, right, bottom), box = self.box, child["box"]
        x, y, classes = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, child["parent_classes"]
        is_its_kind = not classes or winner(self.classes)[0] in classes
        return is_its_kind and left <= x <= right and top <= y <= bottom

    def moves(self, areas: "Mapping[str, Any]") -> "Iterator[dict[str, Any]]":
        left, top, right, bottom = self.box
        foot, margin = complex((left + right) / 2, bottom), MARGIN * (bottom - top)
        counts = not areas["classes"] or winner(self.classes)[0] in areas["classes"]
        for name, (start, end) in areas["lines"].items():
            place = beside(foot, complex(*start), complex(*end))
            direction = self.lines.setdefault(name, Crossing(place)).direction(place, margin)
            if direction and counts:
                yield self.event("line_crossed", line=name, direction=direction)
        now = self.last.played
        for name, corners in areas["zones"].items():
            distance = distance_to_zone(foot, [complex(*corner) for corner in corners])
            if distance < 0.5 and name in self.zones:
                self.zones[name] = self.zones[name][0], now
            elif distance < 0.5 and counts:
                self.zones[name] = now, now
                yield self.event("zone_entered", zone=name)
            elif distance > margin and name in self.zones:
                yield self.leave(name, "moved")

    def leave(self, zone: str, reason: str) -> "dict[str, Any]":
        first, last = self.zones.pop(zone)
        return self.event("zone_left", zone=zone, seconds=round(last - first, 3), reason=reason)

    def end(self, reason: str) -> "Iterator[dict[str, Any]]":
        yield from (self.leave(zone, reason) for zone in list(self.zones))
        seconds = round(self.last.played - self.first.played, 3)
        yield self.event("track_end", seconds=seconds, reason=reason)

    def event(self, kind: str, **more: object) -> "dict[str, Any]":
        """As of the last frame that showed the track."""
        when, (class_id, label) = self.last, winner(self.classes)
        return {
            "event": kind,
            "time": datetime.fromtimestamp(when.time, timezone.utc).isoformat("T", "milliseconds"),
            "source": self.source,
            "frame": when.frame,
            "track": self.number,
            "class": class_id,
            "label": label,
            "box": [round(value, 1) for value in self.box],
            "results": {model: list(winner(votes)) for model, votes in self.results.items()},
            **more,
        }


class SourceTracks:
    def __init__(self, name: str, pts: float) -> None:
        self.name, self.pts, self.heard = name, pts, time.monotonic()
        self.now = Moment(0, 0, 0, 0)
        self.tracks: dict[int, Track] = {}

    def see(self, number: int, pts: float, objects: "Sequence[Any]") -> "list[Track]":
        step, waited = pts - self.pts, time.monotonic() - self.heard
        played = self.now.played + (step if 0 < step < 60 else waited)  # a camera's clock may jump
        self.now = now = Moment(number, self.now.tick + 1, time.time(), played)
        self.pts, self.heard, shown = pts, self.heard + waited, []
        for found in (found for found in objects if found["track"] is not None):
            track = self.tracks.get(found["track"]) or Track(self.name, found["track"], now)
            self.tracks[track.number], track.last, track.box = track, now, found["box"]
            add_vote(track.classes, (found["class"], found["label"]), 1)
            track.vote(found["results"])
            shown.append(track)
        # A secondary's object, such as a plate, has no track. It votes in its parent's.
        for child in (found for found in objects if found["track"] is None):
            told = [track for track in shown if track.number == child["parent"]]
            parents = told or [track for track in shown if track.holds(child)]
            if len(parents) == 1:
                parents[0].vote({child["model"]: [child], **child["results"]})
        return shown


class Events:
    """`areas` has each source's lines, zones and classes. `lost_after` counts frames."""

    def __init__(self, send: "Callable[[Any], None]", areas: "Mapping[str, Any]", lost_after: int):
        self._send, self._areas, self._lost_after = send, areas, lost_after
        self._streams: dict[str, SourceTracks] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def frame(self, source: str, number: int, pts: float, objects: "Sequence[Any]") -> None:
        """`pts` is the frame's place in the video, in seconds."""
        with self._lock:
            if self._closed.is_set():
                return
            stream = self._streams.setdefault(source, SourceTracks(source, pts))
            for track in stream.see(number, pts, objects):
                if track.first is track.last:
                    self._send(track.event("track_start"))
                for event in track.moves(self._areas[source]) if source in self._areas else ():
                    self._send(event)
            self._end(stream, "lost", self._lost_after)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for stream in self._streams.values():
                self._end(stream, "stopped")

    def _watch(self) -> None:
        while not self._closed.wait(SILENT_SECONDS / 10):
            with self._lock:
                for stream in self._streams.values():
                    if time.monotonic() - stream.heard > SILENT_SECONDS:
                        self._end(stream, "source_ended")

    def _end(self, stream: SourceTracks, reason: str, missed: int = 0) -> None:
        for track in [t for t in stream.tracks.values() if stream.now.tick - t.last.tick >= missed]:
            for event in stream.tracks.pop(track.number).end(reason):
                self._send(event)


class Publisher:
    """Sends at least once, in order. `send` never waits: a full queue drops the event."""

    def __init__(self, config: "Mapping[str, str]") -> None:
        from paho.mqtt import client as mqtt

        self.dropped, self._next_log, self._problem = 0, 0.0, ""
        self._waiting: queue.Queue[Any] = queue.Queue(MOST_WAITING)
        self._room, self._lock = threading.Semaphore(MOST_UNCONFIRMED), threading.Lock()
        self._is_welcome = threading.Event()
        name, versions = config.get("client-id", ""), getattr(mqtt, "CallbackAPIVersion", None)
        # Only MQTT 5 tells of a refused message, and only paho 2 hands that on.
        new: Any = versions and {"callback_api_version": versions.VERSION2, "protocol": mqtt.MQTTv5}
        self._client = client = mqtt.Client(client_id=name, **(new or {}))
        if config.get("user") or config.get("password"):
            client.username_pw_set(config.get("user", ""), config.get("password"))
        if config.get("enable-tls") == "1":
            cafile, capath = config.get("tls-cafile"), config.get("tls-capath")
            context = ssl.create_default_context(cafile=cafile, capath=capath)
            if "tls-certfile" in config:
                context.load_cert_chain(config["tls-certfile"], config.get("tls-keyfile"))
            client.tls_set_context(context)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_connect_fail = lambda *_: self._note(f"cannot be reached: {sys.exc_info()[1]}")
        client.on_disconnect = lambda *_: self._note(self._problem or "has hung up")
        client.reconnect_delay_set(1, 10)
        client.connect_async(config["host"], int(config["port"]), int(config.get("keep-alive", 60)))
        client.loop_start()
        threading.Thread(target=self._forward, args=[config["topic"]], daemon=True).start()

    def send(self, event: "Mapping[str, Any]") -> None:
        try:
            self._waiting.put_nowait(json.dumps(event))
        except queue.Full:
            self._drop("the queue is full")

    def close(self, grace_seconds: float = 5) -> None:
        deadline = time.monotonic() + grace_seconds
        while self._waiting.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.02)
        self._client.on_disconnect = self._client.on_publish = None
        self._client.disconnect()
        self.dropped += self._waiting.unfinished_tasks
        if self.dropped:
            log.warning("events dropped in all: %d", self.dropped)

    def _forward(self, topic: str) -> None:
        # A broker that refuses the account hangs up without a reason if messages are on their way.
        while self._is_welcome.wait() and self._room.acquire():
            self._client.publish(topic, self._waiting.get(), qos=1)

    def _on_connect(self, client: Any, data: Any, flags: Any, reason: Any, *_: Any) -> None:
        if reason == 0:
            self._is_welcome.set()
        self._note("" if reason == 0 else f"refuses the connection: {reason}")

    def _on_publish(self, client: Any, data: Any, number: int, reason: Any = None, *_: Any) -> None:
        if reason is not None and reason.is_failure:
            self._drop(f"the broker refuses them: {reason}")
        self._waiting.task_done()
        self._room.release()

    def _note(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("the broker %s", problem or "is connected")
        self._problem = problem

    def _drop(self, why: str) -> None:
        with self._lock:
            self.dropped += 1
            if time.monotonic() >= self._next_log:
                self._next_log = time.monotonic() + LOG_SECONDS
                log.warning("events dropped so far: %d; %s", self.dropped, why)
