"""Whether a program's code makes the metadata that its elements need."""

from collections.abc import Iterator

from dsgen.deepstream.vocabulary import NetworkType
from dsgen.findings import Finding
from dsgen.validation.wiring import Wiring

_ADDS_AN_OBJECT = "nvds_add_obj_meta_to_frame"
_WAYS_TO_THE_FRAMES = ("probe", "Probe", "attach(", "dsexample", "nvdsvideotemplate")


def added_objects(wiring: Wiring) -> Iterator[Finding]:
    """nvinfer marks a frame as inferred only where it has parsed the outputs itself."""
    topology = wiring.topology
    if topology.mentions("bInferDone") or topology.of("nvdspostprocess"):
        return
    for element, probe in topology.probes_that_call(_ADDS_AN_OBJECT):
        at, later = probe.calls[_ADDS_AN_OBJECT], [element] * probe.is_at_input
        tracker = next(
            (e for e in later + topology.downstream(element) if e.role == "nvtracker"), None
        )
        kinds = {gie.config.network_type for gie in (tracker and wiring.gies_before(tracker)) or ()}
        if tracker and kinds == {NetworkType.OTHER}:
            message = f"{tracker.name} drops these objects: their frame is not marked as inferred"
            help = "set the frame's `bInferDone`, and fill each object's `detector_bbox_info`"
            yield at.warning("DS820", message, help)


def events(wiring: Wiring) -> Iterator[Finding]:
    """A program that has no probe at all cannot attach an event."""
    topology = wiring.topology
    has_code = any(map(topology.mentions, _WAYS_TO_THE_FRAMES))
    for element in topology.of("nvmsgconv") if topology.is_program and not has_code else ():
        if element.value("msg2p-newapi", 0) == 0:
            message = f"{element.name} converts only events, and nothing in this program makes one"
            yield element.at.warning("DS908", message, "set `msg2p-newapi=1` to send the objects")
