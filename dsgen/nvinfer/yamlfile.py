"""YAML as DeepStream reads it with yaml-cpp: groups of keys whose values are plain text.

PyYAML's events are used and not its nodes, so neither depth nor aliases can cost anything.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from dsgen.findings import Finding
from dsgen.nvinfer.document import Document, Entry, Group, Place, Source, quoted

MAX_VALUES = 20_000
MAX_DEPTH = 100
_NULLS = ("", "~", "null", "Null", "NULL")
# PyYAML refuses these or takes them for line ends. To yaml-cpp they are text.
_ODD = re.compile(r"[\0-\x08\v\f\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]|\r(?!\n)")


class _Node(NamedTuple):
    at: Place
    text: str | None = None
    children: list["_Node"] | None = None
    """A mapping's keys and values in turn, or a sequence's items."""
    is_mapping: bool = False

    def pairs(self) -> Iterator[tuple["_Node", "_Node"]]:
        nodes = self.children if self.children and self.is_mapping else []
        return zip(nodes[::2], nodes[1::2], strict=True)


class _TooLarge(Exception):
    pass


def parse_yaml(source: Source) -> Document:
    try:
        root = _first_document(source)
    except yaml.MarkedYAMLError as error:
        return Document(source, {}, (_syntax_fault(source, error),))
    except _TooLarge:
        message = f"not checked: more than {MAX_VALUES:,} YAML values, or {MAX_DEPTH} levels"
        return Document(source, {}, (source.top.error("DS001", message, "is it a config?"),))
    groups: dict[str, Group] = {}
    findings = []
    for name, body in root.pairs():
        title = name.text or ""
        at = name.at.about(title)
        if title in groups:
            message = f"the group {quoted(title)} is repeated, and YAML reads only the first"
            help = f"move these keys to line {groups[title].at.line}"
            findings.append(at.warning("DS206", message, help))
        else:
            groups[title] = Group(title, at, list(_entries(body)))
    return Document(source, groups, tuple(findings))


def _entries(body: _Node) -> Iterator[Entry]:
    if body.children and not body.is_mapping:
        yield Entry("-", None, body.at, body.at)
    for key, value in body.pairs():
        name = key.text or ""
        text = None if key.text is None else value.text
        yield Entry(name, text, key.at.about(name), value.at.about(name))


def _first_document(source: Source) -> _Node:
    root = _Node(source.top, children=[])
    open_nodes = [root]
    anchors: dict[str | None, _Node] = {}
    for count, event in enumerate(yaml.parse(_masked(source.text), yaml.BaseLoader)):
        if count > MAX_VALUES or len(open_nodes) > MAX_DEPTH:
            raise _TooLarge
        assert event.start_mark and event.end_mark
        at = Place(source, event.start_mark.index, event.end_mark.index, None)
        if isinstance(event, yaml.DocumentEndEvent):
            break
        if isinstance(event, yaml.CollectionStartEvent):
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            open_nodes.append(_Node(at, None, [], is_mapping))
            anchors[event.anchor] = open_nodes[-1]
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            node = open_nodes.pop()
            node = node._replace(at=node.at._replace(end=at.end))
        elif isinstance(event, yaml.ScalarEvent):
            node = anchors[event.anchor] = _Node(at, _scalar_text(event, at))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                mark = yaml.Mark("", at.start, 0, 0, None, 0)
                raise yaml.MarkedYAMLError(problem="unknown alias", problem_mark=mark)
            node = anchors[event.anchor]._replace(at=at)
        else:
            continue
        siblings = open_nodes[-1].children
        assert siblings is not None
        siblings.append(node)
    return root.children[0] if root.children else _Node(source.top)


def _masked(text: str) -> str:
    """Text of the same length that PyYAML reads as yaml-cpp reads `text`."""
    text = _ODD.sub("\ufffd", text)
    # A tab is a blank, except where it indents a key.
    indent_or_tab = r"(?m)^( *\t[ \t]*(?=[^\s#]))|\t"
    return re.sub(indent_or_tab, lambda found: found[1] or " ", text)


def _scalar_text(event: yaml.ScalarEvent, at: Place) -> str:
    if event.style:
        return event.value
    if event.value in _NULLS:
        return "null"
    return at.text if len(at.text) == len(event.value) and "\n" not in at.text else event.value


def _syntax_fault(source: Source, error: yaml.MarkedYAMLError) -> Finding:
    problem = error.problem or "bad syntax"
    unfinished = "expected ':'" in problem or "end of stream" in problem
    mark = (error.context_mark if unfinished else None) or error.problem_mark
    start = mark.index if mark else 0
    at = Place(source, start, start + 1, None)
    help = "write `key: value`, with a blank after the colon and one indentation for a group's keys"
    if at.text == "\t":
        problem, help = "a tab cannot indent", "indent with spaces"
    elif re.search(r"(?m)^\[[-\w]+\]\s*$", source.text):
        help = "this looks like a key file: give it a name that ends in .txt"
    return at.error("DS102", f"not valid YAML ({problem}), so DeepStream aborts", help)
