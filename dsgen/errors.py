"""The one exception that dsgen raises for input it refuses."""

import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dsgen.masking import masked

_WRONG_PATH = (
    *(errno.ENOENT, errno.ENOTDIR, errno.EISDIR),
    *(errno.EEXIST, errno.ELOOP, errno.ENAMETOOLONG),
)


class DsgenError(Exception):
    """A refusal: the file it concerns, the cause, and the way out."""

    def __init__(
        self, cause: str, help: str = "", path: Path | str | None = None, *, option: str = ""
    ) -> None:
        """`option` is a flag that `help` names. A recipe has another spelling for it."""
        self.option = option
        cause, help = masked(cause), masked(help)
        super().__init__(cause, help, path)
        self.cause = cause
        self.help = help
        self.path = path

    def __str__(self) -> str:
        where = f"{masked(str(self.path))}: " if self.path else ""
        return where + self.cause + (f"\nhelp: {self.help}" if self.help else "")


@contextmanager
def concerning(path: Path | str) -> Iterator[None]:
    """Name `path` in refusals from code that sees only values, and in failed reads and writes."""
    try:
        yield
    except DsgenError as error:
        error.path = error.path or path
        raise
    except OSError as error:
        cause = error.strerror or str(error)
        raise DsgenError(cause[:1].lower() + cause[1:], _way_out(error), path) from error
    except UnicodeEncodeError as error:
        raise unspellable(error, path) from error
    except MemoryError as error:
        raise DsgenError("out of memory", "use a machine with more memory", path) from error


def unspellable(error: UnicodeEncodeError, path: Path | str | None = None) -> DsgenError:
    """It quotes only the characters, because the text around them may be a password."""
    characters = ascii(error.object[error.start : error.end])
    if error.encoding == "utf-8":
        return DsgenError(f"a name holds {characters}, which is not UTF-8", "rename it", path)
    cause = f"the locale's encoding, {error.encoding}, has no {characters}"
    return DsgenError(cause, "set PYTHONUTF8=1, or use a UTF-8 locale such as C.UTF-8", path)


def _way_out(error: OSError) -> str:
    if error.errno in _WRONG_PATH:
        return "check the path"
    return "check the path's permissions and the free disk space"


def a_few(items: Sequence[object], most: int) -> str:
    return ", ".join([*map(str, items[:most]), *["..."] * (len(items) > most)])


def near_match(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.7)
    return by_folded[matches[0]] if matches else None
