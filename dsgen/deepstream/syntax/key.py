"""What is known about one config key, and how its text becomes a value."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from dsgen.deepstream.releases import Release, Version
from dsgen.deepstream.syntax import values
from dsgen.deepstream.syntax.values import BadValue

Kind = Literal["int", "flag", "float", "text", "path", "ints", "floats", "texts", "paths"]
Syntax = Literal["txt", "yaml"]
Value = int | float | str | tuple[int, ...] | tuple[float, ...] | tuple[str, ...]


class OutOfRange(BadValue):
    """The text is of the key's type, but the value is refused."""


class Key(NamedTuple):
    name: str
    kind: Kind
    meaning: str = ""
    default: Value | None = None
    group: Literal["property", "class-attrs"] = "property"
    low: int | None = None
    """For a list, of each item."""
    high: int | None = None
    choices: Mapping[int, str] | None = None
    length: range | None = None
    """How many items a list may have."""
    since: Version = ()
    """The first release that was seen to know the key."""
    absent_until: Version = ()
    """The last release that was seen not to. Those between were not read."""
    idle_from: Version | None = None
    """The release from which the key is still read, to no effect."""
    removed_in: Version | None = None
    only: Syntax | None = None
    yaml_since: Version | None = None
    """Set where YAML has had the key for another time than the key file."""
    replaced_by: str | None = None
    """The present name of an old key. YAML knows only the present names."""
    unsigned: bool = False
    """A negative value wraps around in a key file, and aborts in YAML."""
    of_element: bool = False
    """Read by the GStreamer element's own code, which is laxer about YAML numbers."""
    unchecked: bool = False
    """In a key file, a value of the wrong type fails only when a later key is read."""

    def known_in(self, release: Release, *, yaml: bool = False) -> bool:
        """Whether the release is sure to read this key."""
        is_old_enough = release.version >= self.since or bool(yaml and self.yaml_since)
        return is_old_enough and not self.unknown_in(release, yaml=yaml)

    def unknown_in(self, release: Release, *, yaml: bool = False) -> bool:
        """Whether the release is sure not to."""
        if yaml and self.yaml_since:
            return release.version < self.yaml_since
        only = "txt" if self.replaced_by else self.only
        in_other_syntax = only == ("txt" if yaml else "yaml")
        return in_other_syntax or self.removed_from(release) or release.version <= self.absent_until

    def removed_from(self, release: Release) -> bool:
        return self.removed_in is not None and release.version >= self.removed_in

    def idle_in(self, release: Release) -> bool:
        return self.idle_from is not None and release.version >= self.idle_from

    def parse(self, text: str, release: Release, *, yaml: bool = False) -> Value:
        """The value that DeepStream reads from `text`. Raises `BadValue` where it refuses to."""
        if self.kind in ("ints", "floats", "texts", "paths"):
            return self._list(text.split(";") if yaml else values.glib_list(text), yaml)
        if self.kind in ("text", "path"):
            return text if yaml else values.glib_string(text)
        number = self._yaml_number(text) if yaml else self._glib_number(text)
        if self.name == "network-mode" and number == 3 and not release.has_best_mode:
            raise OutOfRange(f"cannot be 3 (best) in DeepStream {release}")
        self._check_range(number)
        return number

    def fault(self, text: str, release: Release, *, yaml: bool = False) -> str | None:
        """Why DeepStream would refuse `text` for this key, as a sentence; None if it would not."""
        try:
            self.parse(text, release, yaml=yaml)
        except BadValue as error:
            return f"`{self.name}` {error}"
        return None

    @property
    def allowed(self) -> str:
        """The range in words; empty where any value of the type will do."""
        if self.choices:
            return ", ".join(f"{number} ({name})" for number, name in self.choices.items())
        if self.low is None:
            return ""
        return f"{self.low} or more" if self.high is None else f"{self.low} to {self.high}"

    def _glib_number(self, text: str) -> float:
        if self.kind == "float":
            return values.glib_float(text)
        if self.kind == "flag":
            return values.glib_boolean(text)
        return self._wrapped(values.glib_integer(text))

    def _yaml_number(self, text: str) -> float:
        if self.kind == "float" or self.name == "max-gpu-mem-per":
            return values.yaml_float(text)
        try:
            if self.of_element:
                return values.cpp_integer(text)
            return values.yaml_integer(text, self.unsigned)
        except BadValue:
            if self.kind == "flag":
                raise BadValue("needs 0 or 1 in YAML") from None
            raise

    def _list(self, items: list[str], yaml: bool) -> Value:
        if self.kind in ("texts", "paths"):
            return tuple(items)
        try:
            numbers = tuple(self._item(item, yaml) for item in items)
        except BadValue:
            what = "numbers" if self.kind == "floats" else "whole numbers"
            raise BadValue(f"needs {what} joined by `;`") from None
        if self.length and len(numbers) not in self.length:
            most = "at most " if len(self.length) > 1 else ""
            raise OutOfRange(f"needs {most}{self.length[-1]} items (it has {len(numbers)})")
        if self.replaced_by == "infer-dims" and numbers[3] not in (0, 1, 2):
            raise OutOfRange("needs 0, 1 or 2 as its fourth item")
        for number in numbers:
            self._check_range(number)
        return numbers

    def _item(self, text: str, yaml: bool) -> float:
        if self.kind == "floats":
            return values.cpp_float(text) if yaml else values.glib_float(text)
        number = values.cpp_integer(text, self.unsigned) if yaml else values.glib_integer(text)
        return self._wrapped(number)

    def _wrapped(self, number: int) -> int:
        return number % (1 << 32) if self.unsigned else number

    def _check_range(self, number: float) -> None:
        if self.choices and number not in self.choices:
            raise OutOfRange(f"must be one of {self.allowed}")
        below = self.low is not None and number < self.low
        if below or (self.high is not None and number > self.high):
            raise OutOfRange(f"must be {self.allowed}")
