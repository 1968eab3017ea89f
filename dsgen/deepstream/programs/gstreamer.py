"""What the calls of GStreamer's C and Python APIs, and of Service Maker, do to a pipeline."""

import re
from typing import Any

from dsgen.deepstream.programs.assembly import BIN, Assembly, Pad, elements_in
from dsgen.deepstream.programs.launch import COMMAND, describe
from dsgen.deepstream.programs.library import forget
from dsgen.deepstream.programs.values import UNKNOWN, Call, Items, Unknown, as_text, one_of, options
from dsgen.deepstream.syntax.document import Place
from dsgen.deepstream.topology import Element

_C_PREFIX = re.compile(r"(?:g_object|g_signal|gst_element|gst_pad|gst_bin|gst_util|gst|NVGSTDS)_")
_CASTS = ("G_OBJECT", "GST_OBJECT", "GST_ELEMENT", "GST_BIN", "GST_ELEMENT_CAST", "object_ref")
_FACTORY = re.compile(r"nv[a-z0-9]+|queue|tee|capsfilter|[a-z0-9]+(?:src|sink|parse|decodebin)")
_MAKER = re.compile("make|create|element|elm", re.I)
_RUNS_A_COMMAND = re.compile(r"system|run|split|[Pp]open|(?:check_)?call|\w*output|\w*_shell")
_HARMLESS = re.compile(
    r"remove|g?_?print.*|g?et(?:_.*)?|.*unref|set_state|sync_state_with_parent"
    r"|isinstance|all|any|info|debug|warning|error|write|send_event|find_property|add_probe"
    r"|release_request_pad|GST_[A-Z_]+"
)


class GStreamer:
    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        self.texts: list[Place] = []
        """The literals so far that may be pieces of a description."""
        self.callers: list[Place] = []
        """The calls of the program's own functions that are under way."""

    def result_of(self, call: Call) -> Any:
        call = _as_method(call)
        assembly, receiver, at, guard = self.assembly, call.receiver, call.at, call.guard
        match call.name, call.arguments:
            case name, [value] if name in _CASTS:
                return value
            case "make", [factory, *rest] if getattr(receiver, "name", "") == "ElementFactory":
                name = next(iter(rest), call.keywords.get("name"))
                made = (
                    assembly.make(f, name, self._naming(f, at), guard) for f in options(factory)
                )
                return one_of(made)
            case "parse_launch" | "parse_bin_from_description", [text, *_]:
                self._describe(as_text(text), call)
            case "set_property" | "set_object_arg", [name, value]:
                assembly.set(receiver, name, value, call.places[-1], guard)
            case ("set_properties", _) | ("set", [str(), _, *_]):
                self._set_all(receiver, call, 0)
            case "set", _ if any(elements_in(receiver)):
                self._set_all(receiver, call, 0)
            case "add", [str(factory), name, *_] if _FACTORY.fullmatch(factory):
                element = assembly.make(factory, name, at, guard)
                element.placed_by = "description"
                self._set_all(element, call, 2)
            case "new", _ if getattr(receiver, "name", "") == "Bin":
                return BIN
            case "add" | "add_many", values:
                assembly.add(values)
            case "link", [str() | Items(), *_]:
                self._link_by_name(call)
            case "link" | "link_many" | "LINK_ELEMENT", others:
                chain = [receiver, *(other for other in others if other is not None)]
                assembly.link(chain[getattr(receiver, "name", "") == "Element" :], at)
                return True if call.name == "link_many" else UNKNOWN
            case "link_filtered" | "link_full", [other, *_]:
                assembly.link([receiver, other], at)
            case "link_pads" | "link_pads_full", [_, other, pad, *_]:
                assembly.link([receiver, other], at)
                assembly.request(other, pad or "sink_%u", guard)
            case "get_request_pad" | "request_pad_simple" | "request_pad", [pad, *_]:
                assembly.request(receiver, pad, guard)
                return _pads(receiver, pad)
            case "get_static_pad", [pad, *_]:
                return _pads(receiver, pad)
            case "get_by_name", [str(name)]:
                return assembly.named.get(name, UNKNOWN)
            case _:
                return self._foreign(call)
        return UNKNOWN

    def expose(self, value: Any, at: Place, guard: Any, depth: int = 2) -> None:
        """The value goes where it cannot be followed."""
        for option in options(value):
            if isinstance(option, Element):
                self.assembly.expose(option, at, guard)
            elif depth and isinstance(option, list | dict):
                for inner in list(option.values() if isinstance(option, dict) else option):
                    self.expose(inner, at, guard, depth - 1)
                forget(option)

    def _naming(self, factory: Any, at: Place) -> Place:
        """A helper makes every element in one line, so the call that names the factory is meant."""
        quoted = re.compile(f"[\"']{re.escape(as_text(factory))}[\"']")
        return next((one for one in (at, *self.callers[::-1]) if quoted.search(one.text)), at)

    def _foreign(self, call: Call) -> Any:
        values = [*call.arguments, *call.keywords.values()]
        texts = [value for value in values[:3] if isinstance(value, str)]
        if _HARMLESS.fullmatch(call.name):
            return UNKNOWN
        for text in texts if _RUNS_A_COMMAND.fullmatch(call.name) else ():
            if command := COMMAND.search(text):
                self._describe(text[command.end() :], call)
        self.expose(values, call.at, call.guard, depth=3)
        if texts and _MAKER.search(call.name) and _FACTORY.fullmatch(texts[0]):
            # A helper from a file that was not read.
            element = self.assembly.make(texts[0], texts[1:2] and texts[1], call.at, call.guard)
            element.is_open = True
            return element
        return UNKNOWN

    def _describe(self, text: str, call: Call) -> None:
        describe(self.assembly, text, self.texts, call.at, call.guard)

    def _set_all(self, target: Any, call: Call, start: int) -> None:
        """The properties are a dictionary, keywords, or names and values in turn."""
        values, places = call.arguments[start:], call.places[start:]
        pairs: list[tuple[Any, Any, Place]] = [
            (name, value, call.at) for name, value in call.keywords.items()
        ]
        if len(values) == 1 and values[0] is not None:
            table = values[0] if isinstance(values[0], dict) else {UNKNOWN: UNKNOWN}
            pairs += [(name, value, places[0]) for name, value in table.items()]
        else:
            pairs += zip(values[::2], values[1::2], places[1::2], strict=False)
        for name, value, at in pairs:
            self.assembly.set(target, name, value, at, call.guard)

    def _link_by_name(self, call: Call) -> None:
        is_by_pads = isinstance(call.arguments[0], Items)
        names = call.arguments[0] if is_by_pads else call.arguments
        chain = [self.assembly.named.get(as_text(name), UNKNOWN) for name in names]
        self.assembly.link(chain, call.at)
        if is_by_pads and chain:
            self.assembly.request(chain[-1], "sink_%u", call.guard)


def _as_method(call: Call) -> Call:
    """C's `gst_element_link(a, b)` is Python's `a.link(b)`."""
    if call.name == "gst_element_factory_make":
        return call._replace(name="make", receiver=Unknown("ElementFactory"))
    prefix = _C_PREFIX.match(call.name)
    if not (prefix and call.arguments):
        return call
    name = call.name[prefix.end() :]
    if name.startswith("parse_") or name in _CASTS:
        return call._replace(name=name)
    receiver, *arguments = call.arguments
    return call._replace(name=name, receiver=receiver, arguments=arguments, places=call.places[1:])


def _pads(receiver: Any, name: Any) -> Any:
    is_input = as_text(name).startswith("sink")
    return one_of(Pad(one, is_input) if one else UNKNOWN for one in elements_in(receiver))
