"""Classes that a recipe names, as the numbers that a model gives them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dsgen.errors import DsgenError
from dsgen.options import Merges, Task, check_names
from dsgen.recipe.problems import Problems


class Classes(NamedTuple):
    task: Task
    finds_objects: bool
    labels: Sequence[str]
    keep: tuple[str, ...] | None = None
    merges: Merges | None = None

    def numbers(self, name: str) -> list[int]:
        for spell in (str, str.casefold):
            if found := [i for i, label in enumerate(self.labels) if spell(label) == spell(name)]:
                return found
        is_number = name.isascii() and name.isdecimal() and len(name) < 9
        return [int(name)] if is_number and int(name) < (len(self.labels) or 1 << 30) else []

    def named(self, name: str, section: Sequence[str], key: str, problems: Problems) -> list[int]:
        try:
            check_names([name], self.labels, self.merges)
        except DsgenError as error:
            problems.add(section, key, f"{error.cause}; {error.help}")
            return []
        if not (numbers := self.numbers(name)):
            problems.add_unknown(section, key, f"class `{name}`", name, self.labels)
        return numbers

    def reported(
        self, names: Iterable[str], section: Sequence[str], problems: Problems
    ) -> tuple[int, ...]:
        """For a `classes` key, which is of no use for a class that `keep` drops."""
        found: set[int] = set()
        kept = {number for name in self.keep or () for number in self.numbers(name)}
        for name in names:
            numbers = self.named(name, section, "classes", problems)
            if numbers and kept and kept.isdisjoint(numbers):
                problems.add(section, "classes", f"`{name}` is never reported: `keep` drops it")
            found.update(numbers)
        return tuple(sorted(found))
