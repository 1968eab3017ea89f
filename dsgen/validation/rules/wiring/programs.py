"""What only a program can get wrong: its files, properties, links and metadata."""

import re
from collections.abc import Iterator

from dsgen.deepstream.app.keys import APP_KEYS
from dsgen.deepstream.infer.keys import ELEMENT_PROPERTIES, KEYS
from dsgen.deepstream.kinds import C_SUFFIXES
from dsgen.deepstream.project import CONFIG_PROPERTIES
from dsgen.deepstream.releases import dotted
from dsgen.deepstream.streams import PADS_COME_LATER
from dsgen.deepstream.syntax.document import quoted
from dsgen.deepstream.topology import GIES
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.findings import Finding, Severity
from dsgen.validation.rules.app.sinks import kafka_address
from dsgen.validation.rules.infer.files import needed_file, other_release_folder
from dsgen.validation.rules.infer.keys import suggestion
from dsgen.validation.subject import shown
from dsgen.validation.wiring import Wiring

_NVINFER = (
    *ELEMENT_PROPERTIES,
    *("config-file-path", "raw-output-file-write", "raw-output-generated-callback", "qos"),
    *("raw-output-generated-userdata", "clip-object-outside-roi", "crop-objects-to-roi-boundary"),
    *("strongly-typed", "dynamic-properties", "parent"),
)
_ADDS_AN_OBJECT = "nvds_add_obj_meta_to_frame"
_WAYS_TO_THE_FRAMES = ("probe", "Probe", "attach(", "dsexample", "nvdsvideotemplate")
_URI = re.compile(r"(?!file:)[-+.\w]+://|file:/(?!/)|file://(?:localhost)?/")
_MAKES_FILES = re.compile(
    r"""["']w[tb+]?["']|write_text|ofstream|save_to_file|shutil|>\s*\S+\.(txt|ya?ml)"""
)


def files(wiring: Wiring) -> Iterator[Finding]:
    disk = wiring.context.disk
    for at, path, is_sure, namesake in wiring.system.files:
        is_optional = at.key == "ll-config-file" or namesake or _MAKES_FILES.search(at.source.text)
        help = f"did you mean {quoted(shown(namesake))}?" if namesake else None
        severity: Severity = "note" if not is_sure else "warning" if is_optional else "error"
        yield from needed_file(at, path, disk, severity, help, starts_at="the working directory")
        yield from other_release_folder(at, wiring.release, disk)


def unknown_values(wiring: Wiring) -> Iterator[Finding]:
    for element in wiring.topology.of(*GIES):
        key, gie = CONFIG_PROPERTIES[element.role][0], wiring.gies.get(element)
        given = element.properties.get(key, [])
        unknown = [name for name, own in ELEMENT_PROPERTIES.items() if gie and own in gie.unknown]
        if not given and not element.is_open:
            message = f"{element.name} gets no `{key}`, so it does not start"
            if not any(name.startswith("config") for name in element.properties):
                yield element.place(key).error("DS802", message, "name its config")
        elif not any(assignment.value for assignment in given):
            message = f"only a run would show which config {element.name} loads"
            yield element.place(key).note("DS003", message, "validate that config too")
        elif names := [name for name in unknown if name in element.properties]:
            message = f"only a run would show `{names[0]}` of {element.name}"
            yield element.place(names[0]).note("DS003", message, "what depends on it is a note")


def property_names(wiring: Wiring) -> Iterator[Finding]:
    """Python and gst-launch stop at a name that the element lacks, and C only warns."""
    for element in wiring.topology.elements:
        for name, assignments in element.properties.items():
            if not any(one.is_sure for one in assignments):
                continue
            at = assignments[-1].at
            is_fatal = at.source.path.suffix.lower() not in C_SUFFIXES
            known = APP_KEYS["tracker"].get(name) if element.factory == "nvtracker" else None
            if element.factory == "nvinfer" and name not in _NVINFER:
                near = suggestion(name, _NVINFER)
                help = f"did you mean `{near}`?" if near else "remove it"
                if name in KEYS and name not in ELEMENT_PROPERTIES.values():
                    help = "set it in the config file"
                yield at.fault(is_fatal, "DS817", f"nvinfer has no property {quoted(name)}", help)
            elif known and known.removed_in and known.removed_from(wiring.release):
                message = (
                    f"the tracker has had no `{name}` since DeepStream {dotted(known.removed_in)}"
                )
                is_guess = wiring.context.release_is_guess
                help = f"only if it is for DeepStream {wiring.release}: " * is_guess + "remove it"
                yield at.fault(is_fatal and not is_guess, "DS817", message, help)


def assembly(wiring: Wiring) -> Iterator[Finding]:
    """Most programs do not look at whether a link has failed."""
    topology = wiring.topology
    if not any(element.placed_by == "add" for element in topology.elements):
        return
    has_callback = any(map(topology.mentions, ("pad-added", "pad_added")))
    for element in topology.elements:
        is_added = element.placed_by == "add"
        is_late = is_added and element.factory in PADS_COME_LATER
        if element.factory and element.placed_by is None and not element.is_open:
            message = f"{element.name} is linked, and never added to the pipeline"
            yield element.at.warning("DS822", message, "add it before it is linked")
        elif is_added and element.is_left_over and element.factory.endswith("sink"):
            message = f"nothing is linked to {element.name}"
            yield element.at.warning("DS822", message, "link the last element to it")
        elif is_late and topology.after[element] and not has_callback:
            message = f"{element.name} has no output until it runs, so it cannot be linked yet"
            yield element.at.warning("DS822", message, "link it in a `pad-added` callback")


def addresses(wiring: Wiring) -> Iterator[Finding]:
    topology = wiring.topology
    for element in topology.of("uridecodebin", "nvurisrcbin"):
        uri = element.value("uri")
        # A path that the program makes absolute is read as it is written.
        if uri and isinstance(uri, str) and topology.mentions(uri) and not _URI.match(uri):
            message = "this `uri` has no scheme, or no absolute path after `file://`"
            yield element.place("uri").warning("DS810", message, "write file:///absolute/path")
    for element in topology.of("nvmsgbroker"):
        library, address = element.value("proto-lib"), element.value("conn-str")
        if library and address:
            yield from kafka_address(str(library), str(address), element.place("conn-str"))


def added_objects(wiring: Wiring) -> Iterator[Finding]:
    """nvinfer marks a frame as inferred only where it has parsed the outputs itself."""
    topology = wiring.topology
    if topology.mentions("bInferDone") or topology.of("nvdspostprocess"):
        return
    for element, probe in topology.probes_that_call(_ADDS_AN_OBJECT):
        later = [element] * probe.is_at_input + topology.downstream(element)
        tracker = next((e for e in later if e.role == "nvtracker"), None)
        kinds = {gie.config.network_type for gie in (tracker and wiring.gies_before(tracker)) or ()}
        if tracker and kinds == {NetworkType.OTHER}:
            message = f"{tracker.name} drops these objects: their frame is not marked as inferred"
            help = "set the frame's `bInferDone`, and fill each object's `detector_bbox_info`"
            yield probe.calls[_ADDS_AN_OBJECT].warning("DS820", message, help)


def events(wiring: Wiring) -> Iterator[Finding]:
    """A program that has no probe at all cannot attach an event."""
    topology = wiring.topology
    for element in topology.of("nvmsgconv"):
        has_code = any(map(topology.mentions, _WAYS_TO_THE_FRAMES))
        if element.value("msg2p-newapi", 0) == 0 and not has_code:
            message = f"{element.name} converts only events, and nothing in this program makes one"
            yield element.at.warning("DS908", message, "set `msg2p-newapi=1` to send the objects")
