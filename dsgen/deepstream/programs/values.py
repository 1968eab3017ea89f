"""What is known of a program's values without running it."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from dsgen.deepstream.syntax.document import Place

MAX_ITEMS = 256
MAX_TEXT = 1 << 16
_MAX_OPTIONS = 8

Guard = tuple[tuple[int, bool], ...]
"""The undecided branches that lead to a statement: each one's number, and the side taken."""


class Unknown:
    """A value from outside. A module's or a function's has its last name."""

    def __init__(self, name: str = "") -> None:
        self.name = name


UNKNOWN = Unknown()
HOLE = "\ufffc"
"""Stands in a text for a part that is not known."""


class Choice:
    """One of several values."""

    def __init__(self, options: list[Any]) -> None:
        self.options = options


class Items(list[Any]):
    """A list or a tuple."""

    def __init__(self, items: Iterable[Any] = (), guard: Guard = (), is_sure: bool = True) -> None:
        super().__init__(items)
        self.guard = guard
        self.is_sure = is_sure and len(self) <= MAX_ITEMS
        """Whether it has exactly these items."""
        del self[MAX_ITEMS:]


class Call(NamedTuple):
    """Of a function that the program does not define."""

    name: str
    receiver: Any
    arguments: list[Any]
    keywords: dict[str, Any]
    at: Place
    places: list[Place]
    """Of the arguments."""
    guard: Guard


class Cell:
    """A variable or a property, with what each branch has put into it."""

    def __init__(self) -> None:
        self._writes: list[tuple[Guard, Any]] = []

    def write(self, guard: Guard, value: Any) -> None:
        kept = [write for write in self._writes if not implies(write[0], guard)]
        self._writes = [*kept[-MAX_ITEMS:], (guard, value)]

    def possible(self, guard: Guard) -> list[tuple[Any, bool]]:
        """The values that may be there, the oldest first, and whether each was surely written."""
        found = []
        for own, value in reversed(self._writes):
            if not any((number, not side) in guard for number, side in own):
                found.append((value, implies(guard, own)))
                if implies(guard, own):
                    break
        return found[::-1]

    def read(self, guard: Guard) -> Any:
        own, last = self._writes[-1]
        return last if implies(guard, own) else one_of(one for one, _ in self.possible(guard))


def implies(inner: Guard, outer: Guard) -> bool:
    return inner[: len(outer)] == outer


def options(value: Any) -> list[Any]:
    return value.options if isinstance(value, Choice) else [value]


def one_of(values: Iterable[Any]) -> Any:
    if len(flat := [option for value in values for option in options(value)]) == 1:
        return flat[0]
    distinct = list({v if isinstance(v, (str, int)) else (id(v),): v for v in flat}.values())
    if len(distinct) > _MAX_OPTIONS:
        distinct = [UNKNOWN, *distinct[-_MAX_OPTIONS:]]
    return Choice(distinct) if len(distinct) > 1 else distinct[0] if distinct else UNKNOWN


def is_plain(value: Any) -> bool:
    """Whether it is a number, a text or a path, and wholly known."""
    if isinstance(value, (str, PurePosixPath)):
        return HOLE not in str(value)
    return value is None or isinstance(value, (int, float))


def as_text(value: Any) -> str:
    is_shown = isinstance(value, str | int | float | PurePosixPath) and len(str(value)) < MAX_TEXT
    return str(value) if is_shown else HOLE


def truth(value: Any) -> bool | None:
    """None where only a run would show it."""
    if isinstance(value, Choice):
        answers = set(map(truth, value.options))
        return answers.pop() if len(answers) == 1 else None
    if isinstance(value, Unknown) or (isinstance(value, Items) and not value.is_sure):
        return None
    if isinstance(value, dict) and UNKNOWN in value:
        return None
    return None if isinstance(value, str) and HOLE in value else bool(value)
