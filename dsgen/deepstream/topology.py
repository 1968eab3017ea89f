"""A pipeline's elements, properties and links, whether a config or a program describes it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from dsgen.deepstream.syntax.document import Place, Source
from dsgen.deepstream.syntax.key import Value
from dsgen.deepstream.syntax.settings import Setting

MUXERS = ("nvstreammux", "nvmultiurisrcbin")
GIES = ("nvinfer", "nvinferserver")
_IN_BINS = {
    "nvinferbin": "nvinfer",
    "nvinferserverbin": "nvinferserver",
    "nvtrackerbin": "nvtracker",
    "nvtilerbin": "nvmultistreamtiler",
    "nvosdbin": "nvdsosd",
}


class Assignment(NamedTuple):
    value: Value | None
    """None where only a run would show it."""
    at: Place
    is_sure: bool = True
    """Whether it is made whenever the element is."""


class Probe(NamedTuple):
    is_at_input: bool
    calls: dict[str, Place]
    """By name, in the probe and in the program's own functions that it calls."""
    sources: frozenset[Source]
    """The files that have that code."""


@dataclass(eq=False)
class Element:
    factory: str
    """GStreamer's name for its type; empty where that is not known."""
    name: str
    """For messages: a group in brackets, or a program's name in backticks."""
    at: Place
    properties: dict[str, list[Assignment]] = field(default_factory=dict)
    """The values that each may have at the start."""
    is_open: bool = False
    """Code that was not read gets the element, and may set or link anything."""
    sources: int | None = None
    """How many streams enter a muxer."""
    is_left_over: bool = False
    """No link leads to it or from it, and no link leads to an element that is not known."""
    probes: list[Probe] = field(default_factory=list)
    placed_by: Literal["add", "description"] | None = None
    """How a program gets it into a bin. A description also links pads that appear later."""

    @property
    def role(self) -> str:
        """The factory, or for one of NVIDIA's bins that of the element in it."""
        return _IN_BINS.get(self.factory, self.factory)

    def known(self, name: str) -> Setting | None:
        match self.properties.get(name):
            case [Assignment(value, at, True)] if value is not None:
                return Setting(value, at)
        return None

    def value(self, name: str, default: Value | None = None) -> Any:
        """`default` where the property is surely not set, and None where that is not known."""
        if setting := self.known(name):
            return setting.value
        return None if self.is_open or name in self.properties else default

    def number(self, name: str, default: int | None = None) -> int | None:
        value = self.value(name, default)
        return value if isinstance(value, int) else None

    def place(self, name: str) -> Place:
        return self.properties[name][-1].at if name in self.properties else self.at.about(name)


Neighbours = dict[Element, list[Element]]


@dataclass(frozen=True)
class Topology:
    """A link that a program makes only on some condition is there too."""

    source: Source
    elements: Sequence[Element]
    links: Sequence[tuple[Element, Element]] = ()
    is_program: bool = False
    """Then a relative path starts at the working directory, which is not known."""

    @property
    def has_deepstream(self) -> bool:
        return bool(self.of(*MUXERS, *GIES, "nvtracker", "nvdspreprocess", "nvdsanalytics"))

    @property
    def may_add_objects(self) -> bool:
        """Whether a program's own code may make objects, beside those of its detectors."""
        has_code = self.is_program and self.mentions("add_obj_meta")
        return has_code or bool(self.of("nvdspostprocess", "nvdsvideotemplate", "dsexample"))

    def mentions(self, words: str) -> bool:
        sources = {self.source, *(element.at.source for element in self.elements)}
        sources.update(*(probe.sources for element in self.elements for probe in element.probes))
        return any(words in source.text for source in sources)

    def of(self, *factories: str) -> list[Element]:
        return [element for element in self.elements if element.role in factories]

    def probes_that_call(self, name: str) -> list[tuple[Element, Probe]]:
        return [(e, probe) for e in self.elements for probe in e.probes if name in probe.calls]

    def is_new_muxer(self, element: Element) -> bool:
        """It has no size, GPU or memory of its own."""
        if element.factory != "nvstreammux":
            return False
        if any(key in element.properties for key in ("config-file", "config-file-path")):
            return True
        return "width" not in element.properties and self.mentions("USE_NEW_NVSTREAMMUX")

    def upstream(self, element: Element, until: Sequence[str] = ()) -> list[Element]:
        """The nearest first. The walk ends behind an element of the factories `until`."""
        return _walk(element, self.before, until)

    def downstream(self, element: Element, until: Sequence[str] = ()) -> list[Element]:
        return _walk(element, self.after, until)

    def muxer_of(self, element: Element) -> Element | None:
        muxers = [other for other in self.upstream(element, MUXERS) if other.factory in MUXERS]
        return muxers[0] if len(muxers) == 1 else None

    def is_seen_before(self, element: Element) -> bool:
        """Whether everything between a muxer and the element is known."""
        chain = [element, *self.upstream(element)]
        muxed = [element, *self.upstream(element, MUXERS)]
        if any(e.factory == "nvstreamdemux" for e in chain):  # an earlier muxer's metadata lives on
            return False
        return all(e.factory in MUXERS or (e.factory and self.before[e]) for e in muxed)

    def is_seen_after(self, element: Element) -> bool:
        """Whether everything between the element and the sinks is known."""
        if not self.is_program:
            return True
        chain = [element, *self.downstream(element)]
        ends = ("sink", "sinkbin", "nvmsgbroker")
        return all(e.factory.endswith(ends) or (e.factory and self.after[e]) for e in chain)

    @cached_property
    def before(self) -> Neighbours:
        return _by_first((second, first) for first, second in self.links)

    @cached_property
    def after(self) -> Neighbours:
        return _by_first(self.links)


def _by_first(links: Iterable[tuple[Element, Element]]) -> Neighbours:
    neighbours: Neighbours = defaultdict(list)
    for first, second in links:
        neighbours[first].append(second)
    return neighbours


def _walk(start: Element, neighbours: Neighbours, until: Sequence[str]) -> list[Element]:
    queue, seen = [start], {start: None}
    for element in queue:
        new = [other for other in neighbours[element] if other not in seen]
        seen.update(dict.fromkeys(new))
        queue += [other for other in new if other.factory not in until]
    return list(seen)[1:]
