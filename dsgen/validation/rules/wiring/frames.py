"""DS819 and DS821: whether a program's frames are in the form that the next reader takes."""

import re
from collections.abc import Iterator

from dsgen.deepstream.topology import GIES, MUXERS, Element, Topology
from dsgen.findings import Finding, Severity
from dsgen.validation.wiring import Wiring

_CONVERTERS = ("nvvideoconvert", "nvvidconv")
_PASS_ANY_MEMORY = ("queue", "identity", "capsfilter", "videoconvert", "videoscale", "videorate")
_ONLY_NVMM = (
    *("nvstreammux", *GIES, "nvtracker", "nvdspreprocess", "nvdsanalytics", "nvdsosd"),
    *("nvmultistreamtiler", "nvstreamdemux", "nvv4l2decoder", "nvarguscamerasrc"),
)
_ONLY_PLAIN = re.compile(
    r"(?:x26[45]|openh264|jpeg|png|vp[89]|theora)enc|av(?:enc|dec)_\w+|(?:jpeg|png|openh264)dec"
    r"|(?:v4l2|videotest|ximage)src|(?:xv?image|kms|v4l2)sink|videoflip|compositor"
)
_TAKE_ONE_PICTURE = re.compile(
    r"\w+enc|avenc_\w+|(?:nv(?:eglgles|3d|overlay|drmvideo)|\w+image|autovideo)sink"
)
_UNBATCH = ("nvmultistreamtiler", "nvstreamdemux")
_CONTAINERS = {".mp4": "qtdemux", ".mov": "qtdemux", ".mkv": "matroskademux", ".avi": "avidemux"}
_READS_PIXELS = "get_nvds_buf_surface"


def memory(wiring: Wiring) -> Iterator[Finding]:
    topology = wiring.topology
    for element in topology.elements if topology.is_program else ():
        taker = _sole_taker(topology, element)
        if taker is None or taker.factory == "nvv4l2decoder":  # its input is no frames yet
            continue
        if element.factory in _ONLY_NVMM and _ONLY_PLAIN.fullmatch(taker.factory):
            message = f"{taker.name} cannot take the frames of {element.name}, which are in NVMM"
            help = "put nvvideoconvert between them"
        elif _ONLY_PLAIN.fullmatch(element.factory) and taker.factory in _ONLY_NVMM:
            message = f"{taker.name} takes only frames in NVMM, and those of {element.name} are not"
            help = "put nvvideoconvert and the caps `video/x-raw(memory:NVMM)` between them"
        else:
            continue
        yield taker.at.error("DS821", message, help)


def containers(wiring: Wiring) -> Iterator[Finding]:
    for source in wiring.topology.of("filesrc"):
        taker, name = _sole_taker(wiring.topology, source), str(source.value("location", ""))
        demuxer = _CONTAINERS.get(name[-4:].lower())
        if demuxer and taker and taker.factory in ("h264parse", "h265parse"):
            message = f"{taker.name} takes a raw stream, and this is a {name[-4:]} file"
            yield source.place("location").warning("DS821", message, f"put {demuxer} before it")


def batches(wiring: Wiring) -> Iterator[Finding]:
    topology = wiring.topology
    for muxer in topology.of("nvstreammux") if topology.is_program else ():
        batched = topology.downstream(muxer, (*_UNBATCH, ""))
        for taker in batched if (muxer.sources or 0) > 1 else ():
            has_other_way = any(e.role in (*_UNBATCH, "") for e in topology.upstream(taker, MUXERS))
            if _TAKE_ONE_PICTURE.fullmatch(taker.factory) and not has_other_way:
                message = f"{taker.name} takes one picture, and gets a batch of {muxer.sources}"
                help = "put nvmultistreamtiler before it, or nvstreamdemux for one output a source"
                yield taker.at.warning("DS821", message, help)
                break


def probed_pixels(wiring: Wiring) -> Iterator[Finding]:
    topology, platform = wiring.topology, wiring.context.platform
    for element in topology.elements:
        at = element.probe_calls.get(_READS_PIXELS)
        if at is None or not topology.is_seen_before(element):
            continue
        muxed = [element, *topology.upstream(element, MUXERS)]
        is_converted = any(other.factory in _CONVERTERS for other in muxed)
        if not is_converted and not any(map(topology.mentions, ("=RGBA", ")RGBA"))):
            message = f"`{_READS_PIXELS}` reads only RGBA, and nothing converts the frames to it"
            help = f"put nvvideoconvert and caps with `format=RGBA` before {element.name}"
            yield at.warning("DS819", message, help)
        elif platform != "jetson" and all(e.value("nvbuf-memory-type", 0) in (0, 2) for e in muxed):
            message = "on a PC or server the CPU cannot read these frames, and the program crashes"
            help = "there, set `nvbuf-memory-type` to 3 on the muxer and on each converter"
            severity: Severity = "warning" if platform else "note"
            yield at.finding(severity, "DS819", message, help)


def _sole_taker(topology: Topology, element: Element) -> Element | None:
    """None where the way forks, since a program may then take either side."""
    for _ in topology.elements:
        match topology.after(element):
            case [element] if element.factory in _PASS_ANY_MEMORY:
                continue
            case [taker]:
                return taker
        break
    return None
