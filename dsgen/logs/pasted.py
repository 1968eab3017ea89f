"""A log as its program printed it, without what terminals, collectors and browsers add."""

import html
import json
import re
import unicodedata
from contextlib import suppress
from itertools import pairwise

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)"
    r"|(?:#033|\^\[|\\033|\\x1b|\\u001b|[\u241b\ufffd])?\[[0-9]{1,2}(?:;[0-9]{1,3})*m(?!s\b|\])"
)
"""A colour code, also with its first byte spelt out or lost."""
_ENTITY = re.compile(r"&#?\w{2,8};")
_TAG = re.compile(r"</?(?:pre|code|span)\b[^>\n]{0,200}>|<br ?/?>(?=\n)")
_PLAIN = {"'": "\u2018\u2019", '"': "\u201c\u201d\u201e", "-": "\u2010\u2013\u2014\u2212"}
_PLAIN |= {"": "\u00ad\u200b\u2060\ufeff"}
_RECORD = re.compile(r'(?m)^\{(?:"log"|.{0,4000}?"MESSAGE") ?: ?("(?:[^"\\\n]|\\.)*").*$')
"""Docker's own file, and `journalctl -o json`."""
_QUOTED = re.compile(r"(?m)^(?:>(?!>> ) ?)+")
_TIME = r"[0-9]{4}-[0-9-]{5}T[0-9:.,]{8,18}(?:Z|[-+][0-9:]{4,5})"
_PREFIXES = (
    r"[\w.@-]{1,80} {1,80}\|",  # docker compose, and a swarm
    r"\[pod/[\w./-]+\]",  # kubectl --prefix
    r"#[0-9]+ [0-9]+\.[0-9]+",  # docker build
    rf"(?:(?:\w+ )?[\w.-]+ [ 0-9]?[0-9]? ?[0-9:.]{{8,15}}(?: [A-Z]+)?|{_TIME}|\[? *[0-9.]+\]?)"
    r"(?: [\w.-]+)? [\w.@-]+\[[0-9]+\]:",  # journalctl and syslog
    rf"{_TIME}(?: std(?:out|err) [FP])?",  # docker logs -t, and a node's files
)
_PREFIX = re.compile(rf"(?m)^(?:(?:{'|'.join(_PREFIXES)})(?: |$))+")
_BEGINS_A_MESSAGE = re.compile(
    r"$|(?:ERROR|WARNING|INFO|Warning|Error):|ERROR from|\*\*|&&&&|[0-9]+:[0-9:]+\.|\[[0-9]+/"
    r"|\([\w.-]+:[0-9]+\)|Traceback|  File |Debug info|Quitting|App run|Aborted|Killed|Segmentation"
)
_WRAPPED_AT = range(50, 201)

Lines = list[tuple[int, str]]
"""Each with its number in the file."""


def readings_of(text: str) -> list[Lines]:
    """Several where lines may have been wrapped, and then the likeliest first."""
    text = _RECORD.sub(_recorded, text)
    text = re.sub(r"\r*\n|\r", "\n", text)
    text = re.sub(r"<br ?/?>", "\n", _TAG.sub("", text))
    text = _ESCAPE.sub("", _ENTITY.sub(lambda found: html.unescape(found[0]), text))
    if not text.isascii():
        # A forum makes one dash of the two before a flag.
        text = re.sub(r" [\u2013\u2014](?=[a-z])", " --", unicodedata.normalize("NFKC", text))
        text = text.translate({ord(c): plain for plain, others in _PLAIN.items() for c in others})
    lines = _QUOTED.sub("", text).split("\n")
    plain = [(number, _PREFIX.sub("", line)) for number, line in enumerate(lines, 1)]
    width = max((len(line) for line in lines if " " in line.strip()), default=0)
    if width not in _WRAPPED_AT or not (full := _full_lines(lines, width)):
        return [plain]
    cut = {number for number in full if len(lines[number - 1]) == width}
    whole = [_joined(lines, full, width, is_cut=False), _joined(lines, cut, width, is_cut=True)]
    if 2 * len(cut) > len(full):
        whole.reverse()
    return [*whole, plain] if len(full) > max(2, len(lines) / 4) else [plain, *whole]


def _recorded(found: re.Match[str]) -> str:
    with suppress(ValueError):
        return str(json.loads(found[1])).rstrip()
    return found[0]


def _full_lines(lines: list[str], width: int) -> set[int]:
    """The numbers of those on which the next line's first word would not have fitted."""
    return {
        n
        for n, (line, after) in enumerate(pairwise(lines), 1)
        if len(line) + 1 + len(after.partition(" ")[0]) > width
        and line[:8] != after[:8]
        and not (_BEGINS_A_MESSAGE.match(after) or _PREFIX.match(after))
    }


def _joined(lines: list[str], full: set[int], width: int, is_cut: bool) -> Lines:
    """A terminal cuts within any word, and a mail program only within one that is too long."""
    joined: list[tuple[int, list[str]]] = []
    for n, line in enumerate(lines):
        if n in full:
            before = lines[n - 1]
            word = before.rpartition(" ")[2] + line.partition(" ")[0]
            is_in_word = len(before) == width and (is_cut or len(word) > width)
            joined[-1][1].append(line if is_in_word or before.endswith(" ") else f" {line}")
        else:
            joined.append((n + 1, [line]))
    return [(number, _PREFIX.sub("", "".join(parts))) for number, parts in joined]
