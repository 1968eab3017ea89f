"""GStreamer's pipeline descriptions, as gst-launch and `parse_launch` take them."""

import re
from collections.abc import Iterator, Sequence

from dsgen.deepstream.kinds import is_description
from dsgen.deepstream.programs.assembly import Assembly
from dsgen.deepstream.programs.values import HOLE, UNKNOWN, Guard, as_text
from dsgen.deepstream.syntax.document import Place, Source
from dsgen.deepstream.topology import MUXERS, Element, Topology

COMMAND = re.compile(r"gst-launch(?:-1\.0)?(?=\s)")
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_WORD = re.compile(rf"!|(?:{_QUOTED}|\s*[=,]\s*|[^\s!])+")
_SHELL_COMMAND = re.compile(rf"(?:{_QUOTED}|\\\r?\n|\\.|\$\([^)]*\)|(?!\s#|\d?>)[^\n;|&])*")
_ASSIGNMENT = re.compile(rf"(?m)^([ \t]*)(?:export +)?(\w+)=({_QUOTED}|\S*)")
_OWN_FOLDER = re.compile(
    r"""\$\(cd [^\n]*?dirname [^\n]*?pwd(?: -P)?\)"""
    r"""|\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE)[^)]*\)"""
    r"|\$\(pwd\)|\$PWD\b|\$\{PWD\}"
)
"""A relative path is looked for in the script's folder and the working one anyway."""
_TRUTH = {"true": 1, "yes": 1, "false": 0, "no": 0}


def read_shell(source: Source) -> list[Topology]:
    """One for each gst-launch command in a script or a text."""
    if is_description(source):
        assembly, at = Assembly(source), Place(source, 0, len(source.text), None)
        describe(assembly, _expanded(source.text, {}), [at], at)
        return [assembly.topology()]
    topologies = []
    for found in COMMAND.finditer(source.text):
        line = Place(source, found.start(), found.end(), None).whole_line()
        before = source.text[line.start : found.start()]
        command = _SHELL_COMMAND.match(source.text, found.end())
        if command and "#" not in before and not re.search(r"\b(echo|printf)\b", before):
            assembly, at = Assembly(source), Place(source, *command.span(), None)
            text = _expanded(command[0], _variables(source.text[: found.start()]))
            describe(assembly, text, [at], at)
            topologies.append(assembly.topology())
    return topologies


def _variables(script: str) -> dict[str, str]:
    """Those that are set once, and outside any block."""
    values: dict[str, str] = {}
    for indent, name, text in _ASSIGNMENT.findall(_OWN_FOLDER.sub(".", script)):
        is_sure = not indent and name not in values
        values[name] = as_text(_expanded(text, values).strip("\"'")) if is_sure else HOLE
    return values


def _expanded(text: str, variables: dict[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        return variables.get(found[1] or found[2], HOLE)

    text = _OWN_FOLDER.sub(".", text)
    return re.sub(r"\$\{(\w+)\}|\$(\w+)|\$\{[^}]*\}|\$\([^)]*\)|\$.|`[^`]*`", value, text)


def describe(
    assembly: Assembly, text: str, written: Sequence[Place], at: Place, guard: Guard = ()
) -> None:
    """Add a description's elements. `written` are the pieces of the file that it is made of."""
    finder = _Finder(written, at)
    chains: list[list[Element | tuple[str, str]]] = []
    is_linked = False
    for word in _words(text):
        last = chains[-1][-1] if chains else None
        pair = re.fullmatch(r"([-\w:]+)\s*=\s*(.*)", word, re.S)
        if word == "!":
            is_linked = True
            continue
        if pair and isinstance(last, Element):
            value = pair[2].strip("\"'")
            assembly.set(last, pair[1], _typed(value), finder.find(pair[1]), guard)
            continue
        if word.startswith(HOLE) and isinstance(last, Element) and not is_linked:
            assembly.expose(last, at, guard)  # more properties, or more elements
            is_linked = True
        part: Element | tuple[str, str]
        if reference := re.fullmatch(rf"([-\w]+)\.([-\w%{HOLE}]*)", word):
            part = reference[1], reference[2]
        else:
            factory = "capsfilter" if "/" in word else word
            part = assembly.make(factory, None, finder.find(word), guard)
            part.placed_by = "description"
        if is_linked and chains:
            chains[-1].append(part)
        else:
            chains.append([part])
        is_linked = False
    is_whole = not re.search(rf"(?<!\S){HOLE}", text)
    for chain in chains:
        ends = [one if isinstance(one, Element) else assembly.named.get(one[0]) for one in chain]
        assembly.link(list(ends), at)
        for part, element in zip(chain[1:], ends[1:], strict=True):
            if element and element.factory in MUXERS:
                pad = "" if isinstance(part, Element) else part[1]
                assembly.request(element, (pad or "sink_%u") if is_whole else UNKNOWN, guard)


def _words(text: str) -> Iterator[str]:
    for word in _WORD.findall(re.sub(r"\\\r?\n", " ", text).replace("\\!", "!")):
        is_quoted = word[0] in "\"'" and word[0] == word[-1] and len(word) > 1
        if is_quoted and "!" in word:  # the whole description, or a part, in the shell's quotes
            yield from _WORD.findall(word[1:-1])
        elif not word.startswith("-"):
            yield word[1:-1] if is_quoted else word


def _typed(text: str) -> int | str:
    return int(text) if re.fullmatch("-?[0-9]{1,18}", text) else _TRUTH.get(text.lower(), text)


class _Finder:
    """Finds the words of a description in the file, one after the other."""

    def __init__(self, written: Sequence[Place], fallback: Place) -> None:
        self._all, self._rest, self._fallback = list(written), list(written), fallback

    def find(self, word: str) -> Place:
        pattern = re.compile(rf"(?<![-\w/.]){re.escape(word)}(?![-\w])(=[^\s\"'!]*)?")
        for pieces in self._rest, self._all:
            for number, piece in enumerate(pieces):
                if found := pattern.search(piece.source.text, piece.start, piece.end):
                    self._rest = [piece._replace(start=found.end()), *pieces[number + 1 :]]
                    return Place(piece.source, *found.span(), None)
        return self._fallback
