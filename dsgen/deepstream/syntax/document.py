"""A config file as groups of keys, whatever its syntax, with the place of each in the text."""

import json
import os
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from dsgen.findings import Edit, Finding, Severity
from dsgen.masking import masked


class Source:
    """A file's text. Bytes that are not UTF-8 are kept as surrogates, so none is ever lost."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text

    @property
    def is_yaml(self) -> bool:
        return self.path.name.endswith((".yml", ".yaml"))

    @cached_property
    def wide_encoding(self) -> str | None:
        """UTF-16 or UTF-32, with a byte-order mark or without, as Windows' tools write them."""
        head = self.text[:32].encode(errors="surrogateescape")[:32]
        name = json.detect_encoding(head)
        is_text = name in ("utf-16", "utf-32") or head.decode(name, "replace").isascii()
        return name if is_text and not name.startswith("utf-8") else None

    @cached_property
    def real_path(self) -> Path:
        return Path(os.path.realpath(self.path))

    @property
    def folder(self) -> Path:
        """What relative paths start from: DeepStream follows a symlink to the config first."""
        return self.real_path.parent

    @cached_property
    def line_end(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    @property
    def top(self) -> "Place":
        return Place(self, 0, 0, None)

    def line(self, number: int) -> str:
        return self.text[self._starts[number - 1] : self._starts[number]]

    def line_at(self, offset: int) -> tuple[int, int, int]:
        """The line's number, its start, and the start of the next."""
        number = min(bisect_right(self._starts, offset), len(self._starts) - 1)
        return number, self._starts[number - 1], min(self._starts[number], len(self.text))

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]


class Place(NamedTuple):
    """A span of text that a finding can point at, and the key or group that it is about."""

    source: Source
    start: int
    end: int
    key: str | None

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.line_at(self.start)[0]

    def about(self, key: str) -> "Place":
        return Place(self.source, self.start, self.end, key)

    def error(self, code: str, message: str, help: str, edit: Edit | None = None) -> Finding:
        return self.finding("error", code, message, help, edit)

    def warning(self, code: str, message: str, help: str, edit: Edit | None = None) -> Finding:
        return self.finding("warning", code, message, help, edit)

    def note(self, code: str, message: str, help: str, edit: Edit | None = None) -> Finding:
        return self.finding("note", code, message, help, edit)

    def fault(
        self, is_fatal: object, code: str, message: str, help: str, edit: Edit | None = None
    ) -> Finding:
        return self.finding("error" if is_fatal else "warning", code, message, help, edit)

    def finding(
        self, severity: Severity, code: str, message: str, help: str, edit: Edit | None = None
    ) -> Finding:
        number, start, end = self.source.line_at(self.start)
        line = self.source.text[start:end].removesuffix("\n").removesuffix("\r")
        column = self.start - start + 1
        end_column = max(column, min(self.end - start, len(line)) + 1)
        where = severity, self.source.path, number, self.key
        message, help, line = map(masked, (message, help, line))
        return Finding(code, *where, message, help, column, end_column, line, edit)

    def replaced(self, text: str) -> Edit:
        return Edit(self.source.real_path, self.start, self.end, text)

    def whole_line(self) -> "Place":
        _, start, end = self.source.line_at(self.start)
        return self._replace(start=start, end=end)


class Entry(NamedTuple):
    key: str
    text: str | None
    """The value before it gets a type; None for a YAML sequence or mapping."""
    at_key: Place
    at_value: Place


class Group(NamedTuple):
    name: str
    at: Place
    entries: list[Entry]
    """In the file's order, with repeats."""

    def get(self, key: str) -> Entry | None:
        return next((entry for entry in reversed(self.entries) if entry.key == key), None)

    @property
    def is_off(self) -> bool:
        """On purpose, and not by a slip such as `enable=true`."""
        return (switch := self.get("enable")) is not None and switch.text == "0"


class Document(NamedTuple):
    source: Source
    groups: dict[str, Group]
    findings: tuple[Finding, ...] = ()
    """What is wrong with the syntax. After an error, the groups may be incomplete."""


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def quoted(text: str) -> str:
    """A user's text for a message: on one line, and not too long."""
    shown = text if len(text) <= 200 else text[:197] + "..."
    return "`" + shown.replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t") + "`"
