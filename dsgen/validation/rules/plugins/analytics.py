"""DS907: the lines and zones of nvdsanalytics, against the pipeline that they watch."""

from collections.abc import Iterator

from dsgen.deepstream.app.config import Section
from dsgen.deepstream.topology import Element
from dsgen.findings import Finding
from dsgen.validation.wiring import Wiring

_FOLLOW_OBJECTS = ("line-crossing-stream-*", "direction-detection-stream-*")
_ZONES = ("roi-filtering-stream-*", "overcrowding-stream-*")


def areas(wiring: Wiring) -> Iterator[Finding]:
    for plugin in wiring.of("analytics"):
        sections = plugin.of(*_FOLLOW_OBJECTS, *_ZONES)
        for section in sections:
            if "enable" not in section.settings:
                message = f"[{section.group.name}] has no `enable`, so it is off"
                yield section.at("enable").warning("DS801", message, "add `enable=1`, or 0")
            elif section.enabled:
                yield from _points(plugin.section("property"), section)
        if plugin.element and (active := [section for section in sections if section.enabled]):
            yield from _streams(wiring.sources_of(plugin.element), active)
            yield from _objects(wiring, plugin.element, active)


def _points(own: Section, section: Section) -> Iterator[Finding]:
    width, height = own.value("config-width"), own.value("config-height")
    for key, (points, at) in section.settings.items():
        if not isinstance(points, tuple) or key == "class-id":
            continue
        xs, ys = (section.value(key)[start::2] for start in (0, 1))
        if len(xs) != len(ys) or len(xs) < (3 if section.kind in _ZONES else 2):
            what = "three corners or more" if section.kind in _ZONES else "two points"
            yield at.error("DS907", f"`{key}` needs x;y for each of {what}", "correct the list")
        elif max(xs) > width or max(ys) > height:
            message = f"`{key}` has a point beyond {width}x{height}, the size that it is drawn for"
            yield at.warning("DS907", message, "correct it, or `config-width` and `config-height`")


def _streams(sources: int | None, active: list[Section]) -> Iterator[Finding]:
    """NVIDIA's own configs have groups for streams that a run may lack, so one match is enough."""
    numbers = {section.group.name.rpartition("-")[2] for section in active}
    if sources and not numbers & set(map(str, range(sources))):
        message = f"every group is for a stream that does not exist; they are 0 to {sources - 1}"
        yield active[0].group.at.warning("DS907", message, "streams count from 0")


def _objects(wiring: Wiring, element: Element, active: list[Section]) -> Iterator[Finding]:
    following = [section for section in active if section.kind in _FOLLOW_OBJECTS]
    if following and wiring.lacks_before(element, "nvtracker"):
        message = f"[{following[0].group.name}] counts nothing without a tracker before it"
        yield element.at.warning("DS808", message, "add a tracker")
    finders = [gie.config for gie in wiring.gies_before(element) or () if gie.may_find_objects]
    counts = [config["num-detected-classes"] * config.finds_objects for config in finders]
    for section in active if counts and all(counts) else ():
        if absent := [number for number in section.value("class-id", ()) if number >= max(counts)]:
            message = f"no detector reports class {absent[0]}"
            help = f"the classes are 0 to {max(counts) - 1}, and -1 takes all"
            yield section.at("class-id").warning("DS811", message, help)
