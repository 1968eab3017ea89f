"""DS80x: whether each element gets what it works on, and its results are used."""

from collections.abc import Iterator
from itertools import combinations

from dsgen.deepstream.topology import GIES
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.findings import Finding
from dsgen.validation.subject import YOLO_BUILDER
from dsgen.validation.wiring import InferElement, Wiring

_ID, _PARENT, _CLASSES = "gie-unique-id", "operate-on-gie-id", "operate-on-class-ids"
_DRAWN_AS_POINTS = ("pose", "face", "landmark", "keypoint", "kpt")
"""Parsers of such names carry points in the mask, and the display would show noise."""


def parents(wiring: Wiring) -> Iterator[Finding]:
    """The effective ids count, which may come from the nvinfer files."""
    for gie in wiring.gies.values():
        before, wanted = wiring.gies_before(gie.element), gie.value(_PARENT)
        if before is None or wanted is None or not gie.is_on_objects:
            continue
        if any(other.value(_ID) is None for other in before):
            continue
        named = [other for other in before if wanted in (-1, other.value(_ID))]
        finders = [other for other in named if other.may_find_objects]
        if not finders:
            yield _no_objects(wiring, gie, named)
        elif len(finders) == 1 and wanted != -1:
            yield from _absent_classes(gie, finders[0])


def _no_objects(wiring: Wiring, gie: InferElement, named: list[InferElement]) -> Finding:
    wanted, at = gie.value(_PARENT), gie.config.at(_PARENT, "process-mode")
    later = wiring.gies_among(wiring.topology.downstream(gie.element))
    finders = (g for g in later if g.may_find_objects and not g.is_on_objects)
    detector = next((g for g in finders if wanted in (-1, g.value(_ID))), None)
    if detector and wiring.topology.is_program:
        message = f"{gie.element.name} comes before its detector {detector.element.name}"
        return gie.element.at.error("DS804", f"{message}, so nothing is inferred", "link it behind")
    if wanted == -1:
        message, help = "no detector comes before this secondary", "set `process-mode=1`"
    elif named:
        message = f"GIE {wanted} is no detector and finds no objects"
        help = "operate on the detector before it"
    else:
        message = f"no GIE marks its objects with the id {wanted}"
        help = f"give the parent's `{_ID}`"
    if wiring.topology.may_add_objects:
        return at.note("DS804", f"{message}, so it gets only objects that other code adds", help)
    return at.error("DS804", f"{message}, so nothing is inferred", help)


def _absent_classes(gie: InferElement, parent: InferElement) -> Iterator[Finding]:
    classes, count = gie.value(_CLASSES) or (), parent.config["num-detected-classes"]
    hidden = parent.value("filter-out-class-ids") or ()
    absent = [number for number in classes if number >= count or number in hidden]
    if absent and count and parent.config.finds_objects:
        message = f"GIE {parent.value(_ID)} never reports class {absent[0]}"
        help = f"its classes are 0 to {count - 1}" + ", less those filtered out" * bool(hidden)
        yield gie.config.at(_CLASSES).fault(len(absent) == len(classes), "DS811", message, help)


def repeated_ids(wiring: Wiring) -> Iterator[Finding]:
    """deepstream-app has its own check of them."""
    for gie in wiring.gies.values():
        before = wiring.gies_among(wiring.topology.upstream(gie.element))
        own = gie.value(_ID)
        if own and (twin := next((g for g in before if g.value(_ID) == own), None)):
            message = f"{gie.element.name} and {twin.element.name} both have the id {own}"
            at = gie.element.place(
                "unique-id" if gie.element.known("unique-id") else "config-file-path"
            )
            yield at.about(_ID).warning("DS803", message, f"give each its own `{_ID}`")


def skipped_frames(wiring: Wiring) -> Iterator[Finding]:
    for gie in wiring.gies.values():
        skips = gie.is_on_frames and gie.config.finds_objects and gie.value("interval")
        if skips and wiring.lacks_after(gie.element, "nvtracker"):
            message = "skipped frames have no boxes, since no tracker follows, so they flicker"
            yield gie.config.at("interval").warning(
                "DS808", message, "add a tracker, or set it to 0"
            )


def untracked_objects(wiring: Wiring) -> Iterator[Finding]:
    for gie in wiring.gies.values():
        config = gie.config
        classifies = gie.is_on_objects and config.network_type == NetworkType.CLASSIFIER
        if not (classifies and wiring.lacks_before(gie.element, "nvtracker")):
            continue
        if config["classifier-async-mode"]:
            message = "an asynchronous classifier skips untracked objects, and no tracker precedes"
            help = "add a tracker, or set `classifier-async-mode=0`"
            yield config.at("classifier-async-mode").error("DS808", message, help)
        elif config["secondary-reinfer-interval"] and "secondary-reinfer-interval" in config:
            message = "without a tracker every object is inferred again in every frame"
            yield config.at("secondary-reinfer-interval").warning("DS808", message, "add a tracker")


def too_early(wiring: Wiring) -> Iterator[Finding]:
    """An element that works on objects, linked before anything finds them."""
    topology = wiring.topology
    for element in topology.of("nvtracker", "nvdsanalytics", "nvdsosd"):
        later = next((e for e in topology.downstream(element) if e.role in GIES), None)
        if later and wiring.lacks_before(element, *GIES):
            message = f"{element.name} comes before {later.name}, and so sees no objects"
            help = "link it behind the detector"
            yield element.at.fault(not topology.may_add_objects, "DS814", message, help)


def masks(wiring: Wiring) -> Iterator[Finding]:
    for gie in wiring.gies.values():
        displays = [e for e in wiring.topology.downstream(gie.element) if e.role == "nvdsosd"]
        if not displays:
            continue
        kind, parser = gie.config.network_type, (gie.config.parser_name or "").lower()
        if kind == NetworkType.INSTANCE_SEGMENTATION and gie.value("output-instance-mask"):
            is_hidden = all(display.value("display-mask", 0) == 0 for display in displays)
            if is_hidden and not any(word in parser for word in _DRAWN_AS_POINTS):
                message = f"{gie.element.name} attaches masks, and the display does not draw them"
                at = displays[0].place("display-mask")
                yield at.warning("DS815", message, "set `display-mask=1`")
        elif kind == NetworkType.SEGMENTATION and gie.is_on_frames and wiring.system.app:
            lacks_it = wiring.lacks_after(gie.element, "nvsegvisual")
            if lacks_it and wiring.release.has_segvisual:  # a program may well draw the map itself
                message = f"{gie.element.name} gives a class map, which [osd] does not draw"
                yield displays[0].at.warning("DS815", message, "enable [segvisual]")


def shared_plugin(wiring: Wiring) -> Iterator[Finding]:
    """DeepStream-Yolo builds a Darknet model around a plugin that holds its class count."""
    builders = [
        gie
        for gie in wiring.gies.values()
        if gie.config.function("engine-create-func-name") == YOLO_BUILDER
        and "custom-network-config" in gie.config
        and "onnx-file" not in gie.config
    ]
    for one, other in combinations(builders, 2):
        libraries = {gie.config.file("custom-lib-path") for gie in (one, other)}
        counts = {gie.config["num-detected-classes"] for gie in (one, other)}
        if len(libraries) == 1 and len(counts) == 2:
            message = f"{one.element.name} and {other.element.name} share one YOLO plugin, "
            message += "so one may run with the other's class count"
            help = "give this one a copy of the library, with another YOLOLAYER_PLUGIN_VERSION"
            yield other.config.at("custom-lib-path").warning("DS606", message, help)
            return


def tensors(wiring: Wiring) -> Iterator[Finding]:
    """That some element makes the tensor that a GIE waits for."""
    for gie in wiring.gies.values():
        if gie.value("input-tensor-from-meta") and wiring.lacks_before(
            gie.element, "nvdspreprocess", "nvdsvideotemplate"
        ):
            message = "the input is to come from nvdspreprocess, and there is none before this GIE"
            at = gie.config.at("input-tensor-from-meta")
            yield at.fault(wiring.system.app, "DS812", message, "enable one, or remove this key")
