"""Protobuf's text format, in which nvinferserver and Triton are configured.

protobuf's own parser needs compiled messages and keeps no places. Here each message becomes a
group that is named by its path, such as `infer_config.backend`, and repeats share a group.
"""

import re

from dsgen.deepstream.syntax.document import Document, Entry, Group, Place, Source

_TOKEN = re.compile(r"""\s+|#.*|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[-+\w.]+|.)""")
_CLOSERS = {"{": "}", "<": ">"}
_MAX_DEPTH = 50


class _Unexpected(Exception):
    def __init__(self, at: Place, wanted: str) -> None:
        self.at, self.wanted = at, wanted


def parse_prototext(source: Source) -> Document:
    end = len(source.text.rstrip())
    tokens = [Place(source, *t.span(1), None) for t in _TOKEN.finditer(source.text) if t[1]]
    groups = {"": Group("", source.top, [])}
    try:
        _fields([Place(source, end, end, None), *reversed(tokens)], groups[""], "", groups)
    except _Unexpected as fault:
        message = f"not valid protobuf text: expected {fault.wanted}"
        help = "write `field: value` and `message { ... }`, with text in quotes and `#` comments"
        return Document(source, groups, (fault.at.error("DS110", message, help),))
    return Document(source, groups)


def unquoted(text: str) -> str:
    return text[1:-1] if text[:1] in "\"'" else text


def _fields(rest: list[Place], group: Group, closer: str, groups: dict[str, Group]) -> None:
    """Tokens are taken from the end of `rest`, whose first item is the empty end of the file."""
    while (name := rest.pop()).text != closer:
        if not name.text.isidentifier():
            raise _Unexpected(name, f"a field's name{f' or `{closer}`' * bool(closer)}")
        name = name.about(name.text)
        has_colon = _skipped(rest, ":")
        is_list = _skipped(rest, "[")
        if not (is_list and _skipped(rest, "]")):
            _value(rest, name, has_colon, group, groups)
            while is_list and _skipped(rest, ","):
                _value(rest, name, has_colon, group, groups)
            if is_list and not _skipped(rest, "]"):
                raise _Unexpected(rest[-1].about(name.text), "`,` or `]`")
        _skipped(rest, ",", ";")


def _value(
    rest: list[Place], name: Place, has_colon: bool, group: Group, groups: dict[str, Group]
) -> None:
    token = rest.pop().about(name.text)
    if token.text in _CLOSERS and group.name.count(".") < _MAX_DEPTH:
        path = f"{group.name}.{name.text}".lstrip(".")
        group.entries.append(Entry(name.text, None, name, token))
        _fields(rest, groups.setdefault(path, Group(path, name, [])), _CLOSERS[token.text], groups)
    elif has_colon and re.fullmatch(r"""[-+\w.]+|["'].+""", token.text):
        group.entries.append(Entry(name.text, token.text, name, token))
    else:
        raise _Unexpected(token, "a value" if has_colon else "`:` or `{`")


def _skipped(rest: list[Place], *texts: str) -> bool:
    return rest[-1].text in texts and bool(rest.pop())
