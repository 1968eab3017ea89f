"""Applying safe edits to a config's text, and saving it so that a failure loses nothing."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path

from dsgen.disk.files import replacing
from dsgen.errors import DsgenError, concerning
from dsgen.findings import Edit
from dsgen.masking import has_secret, masked


def edited(text: str, edits: Iterable[Edit]) -> str:
    """An edit that touches an earlier one waits for the next round."""
    pieces, done = [], -1
    for edit in sorted(set(edits)):
        if edit.start > done:
            pieces += [text[max(done, 0) : edit.start], edit.text]
            done = edit.end
    return "".join(pieces) + text[max(done, 0) :]


def unified_diff(name: Path, before: str, after: str) -> str:
    """With less context where that keeps a password out, so that the patch still applies."""
    for context in (3, 2, 1, 0):
        diff = difflib.unified_diff(_lines(before), _lines(after), str(name), str(name), n=context)
        if not has_secret("".join(lines := list(diff))):
            break
    unended = "\n\\ No newline at end of file\n"
    return masked("".join(line if line.endswith("\n") else line + unended for line in lines))


def save(path: Path, before: str, after: str) -> None:
    old, new = (text.encode(errors="surrogateescape") for text in (before, after))
    with concerning(path):
        if not os.access(path, os.W_OK):
            raise DsgenError("the file is read-only", "make it writable, or use `--diff`")
        with replacing(path) as draft:
            draft.write_bytes(new)
            # Another run may have made the same edits meanwhile, which is no loss.
            if path.read_bytes() not in (old, new):
                raise DsgenError("the file changed while it was checked", "run the command again")


def _lines(text: str) -> list[str]:
    """`str.splitlines` would also split at characters that DeepStream takes for text."""
    *ended, last = text.split("\n")
    return [line + "\n" for line in ended] + [last] * bool(last)
