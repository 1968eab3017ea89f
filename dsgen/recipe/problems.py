"""What is wrong with a recipe."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dsgen.errors import DsgenError, a_few, near_match
from dsgen.recipe.spec import MODEL_KEYS


class Problems:
    """Collects a recipe's faults, so that the user sees them all at once.

    Flags have no sections to point at, so with `at_once` the first fault is raised as it is.
    """

    def __init__(self, path: Path, at_once: bool = False) -> None:
        self.path, self._at_once = path, at_once
        self.found: list[tuple[str, str]] = []
        """Each with its place."""

    def add(self, section: Sequence[str], key: str, message: str) -> None:
        if self._at_once:
            raise DsgenError(message, path=self.path)
        if len(section) == 3 and key in MODEL_KEYS and section[2] != "class_attrs":
            message += f" (a key of the model itself goes above [[[{section[2]}]]])"
        if (problem := (_place(section, key), message)) not in self.found:
            self.found.append(problem)

    def has(self, section: Sequence[str], key: str) -> bool:
        return _place(section, key) in dict(self.found)

    @contextmanager
    def noting(self, section: Sequence[str], key: str) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise  # the locale's fault, not the recipe's
        except ValueError as error:  # from the parser of a value
            self.add(section, key, str(error))
        except DsgenError as error:
            if self._at_once:
                error.path = error.path or self.path
                raise
            where = f"{error.path}: " if error.path else ""
            self.add(section, key, where + error.cause + (f"; {error.help}" if error.help else ""))

    def add_unknown(
        self, section: Sequence[str], key: str, what: str, word: str, known: Sequence[str]
    ) -> None:
        near = near_match(word, known)
        hint = f"did you mean `{near}`?" if near else f"known: {a_few(known, 12) or 'none'}"
        self.add(section, key, f"unknown {what}; {hint}")

    def add_owned(self, section: Sequence[str], key: str, reason: str) -> None:
        self.add(section, key, f"dsgen writes this key itself: {reason}")

    def check(self) -> None:
        lines = [": ".join(problem) for problem in self.found]
        if len(lines) > 1:
            lines.insert(0, f"{len(lines)} problems:")
        if lines:
            raise DsgenError("\n  ".join(lines), path=self.path)


def header(name: str, depth: int) -> str:
    return "[" * depth + name + "]" * depth


def _place(section: Sequence[str], key: str) -> str:
    return " ".join([*map(header, section, range(1, len(section) + 1)), key]).strip()
