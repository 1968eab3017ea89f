"""DS80x: an application's sources."""

import re
from collections.abc import Iterator

from dsgen.deepstream.app.config import AppConfig
from dsgen.deepstream.app.keys import MAX_SOURCES
from dsgen.deepstream.syntax.document import quoted
from dsgen.deepstream.vocabulary import SourceType
from dsgen.findings import Finding
from dsgen.options import MAX_BATCH

_CAMERAS = (SourceType.USB, SourceType.CSI)
_CAMERA_MODE = ("camera-width", "camera-height", "camera-fps-n", "camera-fps-d")


def check_sources(app: AppConfig) -> Iterator[Finding]:
    yield from _source_groups(app)
    yield from _source_list(app)
    yield from _live_sources(app)
    for gie in app.gies:
        size = gie.value("batch-size", 1)
        if not 1 <= size <= MAX_BATCH and app.source_list is None:
            message = f"`batch-size` is outside 1 to {MAX_BATCH}, so nvinfer keeps its own"
            yield gie.at("batch-size").warning("DS809", message, "correct it, or remove it")


def _source_groups(app: AppConfig) -> Iterator[Finding]:
    groups = [section for section in app.sections.values() if section.kind == "source"]
    if app.source.is_yaml:
        table = app.sections.get("source")
        first = next(iter(groups), None) or app.sections.get("source-list")
        if first and "csv-file-path" not in (table.settings if table else ()):
            message = "a YAML config takes its sources only from a CSV file"
            help = "name it in `csv-file-path`, in the group `source`"
            yield first.group.at.error("DS810", message, help)
            return
    for section in groups if not app.source.is_yaml else ():
        if not re.fullmatch(r"source\s*[-+]?[0-9]+", section.group.name):
            message = f"deepstream-app refuses the group name {quoted(section.group.name)}"
            yield section.group.at.error("DS810", message, "number it, as in `[source0]`")
    at = groups[0].group.at if groups else app.source.top.about("source0")
    # `enable=true` is told as such.
    is_meant = any(not section.group.is_off for section in groups)
    if app.source_count == 0 and app.source_list is None and (app.source.is_yaml or not is_meant):
        yield at.error("DS810", "no source is enabled", "add a `[source0]` with `enable=1`")
    elif (app.source_count or 0) > MAX_SOURCES:
        yield at.error("DS810", f"deepstream-app takes at most {MAX_SOURCES} sources", "use fewer")


def _live_sources(app: AppConfig) -> Iterator[Finding]:
    for feed in app.feeds or ():
        lacking = [key for key in _CAMERA_MODE if not feed.value(key)]
        if feed.value("type") in _CAMERAS and lacking:
            # GStreamer drops a frame rate whose denominator is 0, and so asks for any.
            is_free = "camera-fps-d" in lacking and set(lacking) <= set(_CAMERA_MODE[2:])
            effect = "it runs at a frame rate of its own" if is_free else "no mode of it fits"
            message = f"the camera has no `{'`, `'.join(lacking)}`, so {effect}"
            help = "give the size and frame rate of a mode from `v4l2-ctl --list-formats-ext`"
            yield feed.at("type").fault(not is_free, "DS810", message, help)
        elif feed.value("type") == SourceType.RTSP and feed.value("uri", "").startswith("file:"):
            message = "`type=4` takes only an RTSP address, and `uri` is a file"
            yield feed.at("type").error("DS810", message, "set `type=3`")


def _source_list(app: AppConfig) -> Iterator[Finding]:
    listed, count = app.source_list, app.source_count or 0
    if listed is None:
        return
    if "source-attr-all" not in app.sections:
        message = "[source-list] needs a [source-attr-all] group, or deepstream-app does not start"
        yield listed.group.at.error("DS807", message, "add [source-attr-all] with `enable=1`")
    lists = ["list", *("sensor-id-list", "sensor-name-list") * app.release.counts_sensor_lists]
    for key in lists if {"list", "num-source-bins"} <= listed.settings.keys() else ():
        if (length := len(listed.value(key, ()))) != count:
            message = f"`num-source-bins` is {count} but `{key}` has {length} items"
            at = listed.at(key if key != "list" and key in listed.settings else "num-source-bins")
            yield at.error("DS807", message, "make them agree, or remove the count")
            break
    for uri in listed.value("list", ()):
        if not re.match(r"file://|rtsp://|(usb|csi):[0-9]+$", uri):
            help = "only file://, rtsp://, usb:N and csi:N may stand here, with no blank before"
            yield listed.at("list").error("DS807", f"deepstream-app refuses {quoted(uri)}", help)
    for name, section in app.sections.items():
        number = re.fullmatch(r"source([0-9]{1,9})", name)
        if number and int(number[1]) >= count:
            message = f"[{name}] is beyond the {count} sources of [source-list]"
            yield section.group.at.error("DS807", message, "remove the group")
        elif number and section.value("type") == SourceType.MULTI_URI:
            message = "`type=3` is refused beside [source-list]"
            yield section.at("type").error("DS807", message, "use `type=2`")
