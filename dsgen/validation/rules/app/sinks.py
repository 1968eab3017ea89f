"""DS818: an application's sinks that put nothing out."""

from collections.abc import Iterator

from dsgen.deepstream.app.config import AppConfig
from dsgen.deepstream.vocabulary import SinkType
from dsgen.findings import Finding

_VIDEO_SINKS = (SinkType.WINDOW, SinkType.FILE, SinkType.RTSP, SinkType.OVERLAY)


def check_sinks(app: AppConfig) -> Iterator[Finding]:
    sinks = [section for section in app.sections.values() if section.kind == "sink"]
    if sinks and all((e := sink.group.get("enable")) and e.text == "0" for sink in sinks):
        message = "every sink is disabled, so nothing is shown, saved or sent"
        yield sinks[0].at("enable").warning("DS818", message, "set `enable=1` in one of them")
    is_tiled = any(tiler.value("enable") == 1 for tiler in app.enabled("tiled-display"))
    for sink in app.enabled("sink"):
        if sink.value("type") not in _VIDEO_SINKS:
            continue
        if is_tiled and sink.value("source-id"):
            message = "this sink is never made: with tiles, only those with `source-id=0` are"
            help = "set `source-id=0`, or disable [tiled-display] for one output a source"
            yield sink.at("source-id").warning("DS818", message, help)
        elif sink.value("type") == SinkType.FILE and not sink.value("output-file", ""):
            message = "the file sink has no `output-file`, so the pipeline does not start"
            yield sink.at("type").error("DS818", message, "add it, as in `output-file=out.mp4`")
