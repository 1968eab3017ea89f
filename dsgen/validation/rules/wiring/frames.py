"""DS819 and DS821: whether a program's frames are in the form that the next reader takes."""

import re
from collections.abc import Iterator

from dsgen.deepstream.streams import PASS_ANY, bridge, ports_of
from dsgen.deepstream.topology import MUXERS, Element, Topology
from dsgen.findings import Finding, Severity
from dsgen.validation.wiring import Wiring

_CONVERTERS = ("nvvideoconvert", "nvvidconv")
_ONLY_ON_A_JETSON = ("nv3dsink", "nvegltransform", "nvoverlaysink", "nvarguscamerasrc")
_TAKE_ONE_PICTURE = re.compile(
    r"nvdsosd|\w+enc|avenc_\w+|(?:nv(?:eglgles|3d|overlay|drmvideo)|\w+image|autovideo)sink"
)
_UNBATCH = ("nvmultistreamtiler", "nvstreamdemux")
_CONTAINERS = {".mp4": "qtdemux", ".mov": "qtdemux", ".mkv": "matroskademux", ".avi": "avidemux"}
_READS_PIXELS = "get_nvds_buf_surface"


def formats(wiring: Wiring) -> Iterator[Finding]:
    topology = wiring.topology
    for element in topology.elements:
        taker = _sole_taker(topology, element)
        if taker is None or topology.is_new_muxer(taker):
            continue
        gives, takes = ports_of(element.factory).gives, ports_of(taker.factory).takes
        if gives and takes and not gives & takes:
            given = " or ".join(sorted(name for name in gives if not name.startswith("parsed")))
            message = f"{element.name} gives {given}, which {taker.name} does not take"
            yield taker.at.error("DS821", message, bridge(gives, takes))


def containers(wiring: Wiring) -> Iterator[Finding]:
    for source in wiring.topology.of("filesrc"):
        taker, name = _sole_taker(wiring.topology, source), str(source.value("location", ""))
        demuxer = _CONTAINERS.get(name[-4:].lower())
        if demuxer and taker and taker.factory in ("h264parse", "h265parse"):
            message = f"{taker.name} takes a raw stream, and this is a {name[-4:]} file"
            yield source.place("location").warning("DS821", message, f"put {demuxer} before it")


def batches(wiring: Wiring) -> Iterator[Finding]:
    topology = wiring.topology
    for muxer in topology.of("nvstreammux"):
        size = muxer.number("batch-size") or 0
        frames = min(muxer.sources or size, size)
        batched = topology.downstream(muxer, (*_UNBATCH, "")) if frames > 1 else []
        for taker in (e for e in batched if _TAKE_ONE_PICTURE.fullmatch(e.factory)):
            if not any(e.role in (*_UNBATCH, "") for e in topology.upstream(taker, MUXERS)):
                message = f"{taker.name} takes one picture, and gets batches of up to {frames}"
                help = "put nvmultistreamtiler before it, or nvstreamdemux for one output a source"
                yield taker.at.warning("DS821", message, help)
                break


def probed_pixels(wiring: Wiring) -> Iterator[Finding]:
    topology = wiring.topology
    platform = wiring.context.platform or ("jetson" if topology.of(*_ONLY_ON_A_JETSON) else None)
    for element, probe in topology.probes_that_call(_READS_PIXELS):
        if not topology.is_seen_before(element):
            continue
        at = probe.calls[_READS_PIXELS]
        muxed = [element] * (not probe.is_at_input) + topology.upstream(element, MUXERS)
        is_converted = any(other.factory in _CONVERTERS for other in muxed)
        # Caps that no muxer comes before may make the sources themselves RGBA.
        if not is_converted and all(map(topology.muxer_of, topology.of("capsfilter"))):
            message = f"`{_READS_PIXELS}` reads only RGBA, and nothing converts the frames to it"
            help = f"put nvvideoconvert and caps with `format=RGBA` before {element.name}"
            yield at.warning("DS819", message, help)
        elif platform != "jetson" and all(e.value("nvbuf-memory-type", 0) in (0, 2) for e in muxed):
            message = "on a PC or server the CPU cannot read these frames, and the program crashes"
            help = "there, set `nvbuf-memory-type` to 3 on the muxer and on each converter"
            severity: Severity = "warning" if platform else "note"
            yield at.finding(severity, "DS819", message, help)


def _sole_taker(topology: Topology, element: Element) -> Element | None:
    """None where ways part or meet, since a program may then choose between them."""
    for _ in topology.elements:
        if len(after := topology.after[element]) != 1:
            break
        element = after[0]
        if len(topology.before[element]) > 1 and element.factory not in MUXERS:
            break
        if element.factory not in PASS_ANY:
            return element
    return None
