"""A topology while it is put together, from a program's calls or from a gst-launch line."""

from itertools import pairwise, product
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from dsgen.deepstream.programs.values import Cell, Guard, Unknown, implies, is_plain, options
from dsgen.deepstream.syntax.document import Place, Source, quoted
from dsgen.deepstream.topology import Assignment, Element, Topology

MAX_ELEMENTS = 2000
BIN = Unknown("bin")
"""One that the program has made, and so none of its elements."""


class TooLarge(Exception):
    """Reading the program would take too long."""


class Pad(NamedTuple):
    element: Element
    is_input: bool


class Assembly:
    """An argument that should be an element may be any value of `programs.values`."""

    def __init__(self, source: Source) -> None:
        self.named: dict[str, Element] = {}
        self._source = source
        self._guards: dict[Element, Guard] = {}
        self._cells: dict[Element, dict[str, Cell]] = {}
        self._inlets: dict[Element | None, list[str | None]] = {}
        self._links: dict[tuple[Element, Element], None] = {}
        self._strays: dict[str | None, Place] = {}
        self._adds_a_stray = False

    def make(self, factory: Any, name: Any, at: Place, guard: Guard = ()) -> Element:
        if len(self._guards) >= MAX_ELEMENTS:
            raise TooLarge
        factory = factory if isinstance(factory, str) and is_plain(factory) else ""
        element = Element(factory, quoted(factory), at.about(factory))
        self._guards[element], self._cells[element] = guard, {}
        self._name(element, name)
        return element

    def set(self, target: Any, name: Any, value: Any, at: Place, guard: Guard = ()) -> None:
        name = name.replace("_", "-") if isinstance(name, str) and is_plain(name) else None
        for element in elements_in(target):
            if element is None:  # it may be any of them
                self._strays[name] = at
            elif name is None:
                self.expose(element, at, guard)
            elif name == "name":
                self._name(element, value)
            else:
                self._cells[element].setdefault(name, Cell()).write(guard, (value, at.about(name)))

    def add(self, values: list[Any]) -> None:
        for option in (option for value in values for option in options(value)):
            if isinstance(option, Element):
                option.placed_by = option.placed_by or "add"
            self._adds_a_stray |= isinstance(option, Unknown) and option is not BIN

    def link(self, chain: list[Any], at: Place) -> None:
        ends = [[e or self.make("", None, at) for e in elements_in(part)] for part in chain]
        for firsts, seconds in pairwise(ends):
            self._links.update(dict.fromkeys(product(firsts, seconds)))

    def request(self, target: Any, pad: Any, guard: Guard = ()) -> None:
        """A pad of a muxer stands for a source."""
        if isinstance(pad, str) and pad.startswith("src"):
            return
        for element in elements_in(target):
            is_sure = element and is_plain(pad) and implies(self._guards[element], guard)
            self._inlets.setdefault(element, []).append(str(pad) if is_sure else None)

    def expose(self, element: Element, at: Place, guard: Guard = ()) -> None:
        """Code that was not read gets the element."""
        element.is_open = True
        for name, cell in self._cells[element].items():
            cell.write((*guard, (-1, True)), (None, at.about(name)))

    def topology(self) -> Topology:
        for element, guard in self._guards.items():
            if self._adds_a_stray:  # it may be any of them
                element.placed_by = element.placed_by or "add"
            for name, cell in self._cells[element].items():
                element.properties[name] = [
                    Assignment(_scalar(option), at, is_sure)
                    for (value, at), is_sure in cell.possible(guard)
                    for option in options(value)
                ]
            for stray, at in self._strays.items():
                if stray is None:
                    element.is_open = True
                else:
                    unsure = Assignment(None, at.about(stray), is_sure=False)
                    element.properties.setdefault(stray, []).insert(0, unsure)
            pads = self._inlets.get(element, [])
            if pads and None not in pads and None not in self._inlets and not element.is_open:
                element.sources = len({pad for pad in pads if pad and "%" not in pad})
                element.sources += sum("%" in (pad or "") for pad in pads)
        # One that is never seen to be linked has got out of sight, and so may anything set on it.
        linked = {end for link in self._links for end in link}
        has_blind_end = any(not second.factory for _, second in self._links)
        for element in self._guards.keys() - linked:
            element.is_left_over = bool(linked) and not (element.is_open or has_blind_end)
            element.is_open = True
        return Topology(self._source, list(self._guards), list(self._links), is_program=True)

    def _name(self, element: Element, name: Any) -> None:
        if name and isinstance(name, str) and is_plain(name):
            element.name = quoted(name)
            self.named[name] = element


def elements_in(value: Any) -> list[Element | None]:
    """None stands for an element that is not known. A variable's first NULL is none."""
    held = [option for option in options(value) if option is not None] or [None]
    owners = (option.element if isinstance(option, Pad) else option for option in held)
    return list(dict.fromkeys(owner if isinstance(owner, Element) else None for owner in owners))


def _scalar(value: Any) -> int | float | str | None:
    if value is None or not is_plain(value):
        return None
    if isinstance(value, str | PurePosixPath):
        return str(value)
    return int(value) if isinstance(value, int) else float(value)
