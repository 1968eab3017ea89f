"""Sinks that put out nothing, or less than it seems."""

import re
from collections.abc import Iterator

from dsgen.deepstream.app.config import AppConfig
from dsgen.deepstream.syntax.document import Place
from dsgen.deepstream.vocabulary import SinkType
from dsgen.findings import Finding

_VIDEO_SINKS = (SinkType.WINDOW, SinkType.FILE, SinkType.RTSP, SinkType.OVERLAY)


def check_sinks(app: AppConfig) -> Iterator[Finding]:
    sinks = [section for section in app.sections.values() if section.kind == "sink"]
    if sinks and all(sink.group.is_off for sink in sinks):
        message = "every sink is disabled, so nothing is shown, saved or sent"
        yield sinks[0].at("enable").warning("DS818", message, "set `enable=1` in one of them")
    is_tiled = any(tiler.value("enable") == 1 for tiler in app.enabled("tiled-display"))
    count = 0 if app.source_list else app.source_count or 0  # a list may grow
    yield from _shared_ports(app)
    yield from _hidden_labels(app)
    for sink in app.enabled("sink"):
        if sink.value("type") not in _VIDEO_SINKS:
            continue
        if is_tiled and sink.value("source-id"):
            message = "this sink is never made: with tiles, only those with `source-id=0` are"
            help = "set `source-id=0`, or disable [tiled-display] for one output a source"
            yield sink.at("source-id").warning("DS818", message, help)
        elif 0 < count <= sink.value("source-id"):
            message = f"this sink is never made: the sources are 0 to {count - 1}"
            yield sink.at("source-id").warning("DS818", message, "name one of them")
        elif sink.value("type") == SinkType.FILE and not sink.value("output-file", ""):
            message = "the file sink has no `output-file`, so the pipeline does not start"
            yield sink.at("type").error("DS818", message, "add it, as in `output-file=out.mp4`")


def kafka_address(library: str, address: str, at: Place) -> Iterator[Finding]:
    is_valid = re.fullmatch(r"[^;:<>]+;[0-9]+(;.*)?", address.strip())
    if "kafka" in library and address and not is_valid:
        message = f"Kafka's adapter needs `host;port` in `{at.key}`"
        is_placeholder = "<" in address  # NVIDIA's
        yield at.fault(not is_placeholder, "DS908", message, "write it so, with `;`")


def _hidden_labels(app: AppConfig) -> Iterator[Finding]:
    has_text = app.gies and any(osd.value("display-text", 1) for osd in app.enabled("osd"))
    is_shown = any(sink.value("type") in _VIDEO_SINKS for sink in app.enabled("sink"))
    if has_text and is_shown and (app.source_count or 0) > 1:
        for tiler in app.enabled("tiled-display"):
            message = "with several tiles, deepstream-app draws no labels until one is clicked"
            yield tiler.at("enable").note(
                "DS823", message, "start it with `-t` to draw them always"
            )


def _shared_ports(app: AppConfig) -> Iterator[Finding]:
    streams = [sink for sink in app.enabled("sink") if sink.value("type") == SinkType.RTSP]
    for key in ("rtsp-port", "udp-port"):
        owners: dict[int, str] = {}
        for sink in (sink for sink in streams if sink.value(key)):
            owner = owners.setdefault(sink.value(key), sink.group.name)
            if owner != sink.group.name:
                message = f"[{owner}] has this port too, so only one of the streams is served"
                yield sink.at(key).warning("DS818", message, "give each sink its own ports")
                return
