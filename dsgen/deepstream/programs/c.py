"""C and C++ as Python's syntax tree, as far as building a pipeline needs it.

What is not understood becomes a call of an unknown function with the names that it mentions.
"""

import ast
import re
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, TypeVar

from dsgen.deepstream.programs.assembly import TooLarge
from dsgen.deepstream.programs.interpreter import MAX_STEPS
from dsgen.deepstream.programs.scopes import Module
from dsgen.deepstream.syntax.document import Place, Source

N = TypeVar("N", bound=ast.AST)

_TOKEN = re.compile(
    r"""\s*(?://[^\n]*|/\*.*?(?:\*/|\Z)|\\\r?\n|\Z
    |(\#[ \t]*(\w+)(?:\\\r?\n|/\*.*?\*/|[^\n])*
    |R"\(.*?\)"|\d[\w.]*|\w+|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n]){1,4}'
    |->|::|\+\+|--|&&|\|\||<<|>>|[-+*/|&=!<>]=|\S))""",
    re.S | re.X,
)
_CHANGED = re.compile(
    r"[(,={]\s*&\s*(\w+)\s*[,)};]|\b(\w+)\b(?:\s*(?:\+\+|--|[-*/|&]=)|\.(?:append|assign)\b)"
    r"|(?:\+\+|--|>>)\s*(\w+)|(?:sn?printf|str[ln]?c(?:py|at))\s*\(\s*(\w+)"
)
_ESCAPE = re.compile(r'\\(?:\r?\n|(["\\]))')
_NUMBER = re.compile(r"(0|[1-9][0-9]{0,17})[uUlL]*")
_CONSTANTS = {"NULL": None, "nullptr": None, "TRUE": 1, "true": 1, "FALSE": 0, "false": 0}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPERATORS: tuple[dict[str, Any], ...] = (
    {"||": ast.Or()},
    {"&&": ast.And()},
    {"==": ast.Eq(), "!=": ast.NotEq()},
    {"<": ast.Lt(), ">": ast.Gt(), "<=": ast.LtE(), ">=": ast.GtE()},
    {"+": ast.Add(), "-": ast.Sub()},
    {"*": ast.Mult(), "/": ast.Pow(), "%": ast.Pow()},  # no power is ever computed
)
_SIGNS = {"=", "+=", "?"}.union(*_OPERATORS)
_BRANCH_ENDS = ("#else", "#elif", "#endif")


@dataclass(slots=True)
class Token:
    text: str
    start: int
    end: int
    inner: "list[Token] | None" = None
    """What a pair of brackets holds; the text is the opening one."""

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier()


def read_c(source: Source) -> Module:
    def locate(node: Any) -> Place:
        return Place(source, node.col_offset, node.end_col_offset, None)

    parser = _Parser(source)
    body = parser.block(_nested(source.text, 0, len(source.text))[::-1])
    return Module(source, [*body, *parser.functions], locate, is_c=True)


def _nested(text: str, start: int, end: int) -> list[Token]:
    inner: list[Token] = []
    stack, closer = [(Token("", start, end), inner)], ""
    for found in _TOKEN.finditer(text, start, end):
        word = f"#{found[2]}" if found[2] else found[1]
        if word == closer:
            stack.pop()[0].end = found.end()
            closer, inner = _CLOSERS.get(stack[-1][0].text, ""), stack[-1][1]
        elif word in _CLOSERS:  # it may stay open: the two sides of an `#if` may each open a brace
            outer, inner, closer = inner, [], _CLOSERS[word]
            outer.append(Token(word, found.start(1), found.end(), inner))
            stack.append((outer[-1], inner))
        elif word:
            inner.append(Token(word, found.start(1), found.end()))
    return stack[0][1]


def _split(tokens: list[Token], separator: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == separator:
            parts.append([])
        elif token.text[0] != "#":
            parts[-1].append(token)
    return parts


def _substituted(tokens: list[Token], values: dict[str, list[Token]]) -> list[Token]:
    inner = (replace(t, inner=t.inner and _substituted(t.inner, values)) for t in tokens)
    return [part for token in inner for part in values.get(token.text, [token])]


def _last_name(tokens: list[Token]) -> str:
    return next((token.text for token in reversed(tokens) if token.is_name), "")


def _at(node: N, tokens: list[Token]) -> N:
    at: Any = node
    at.col_offset, at.end_col_offset = (tokens[0].start, tokens[-1].end) if tokens else (0, 0)
    return node


def _unknown() -> ast.expr:
    return _at(ast.Constant(...), [])


class _Parser:
    """Statements are taken from the end of a reversed list of tokens."""

    def __init__(self, source: Source) -> None:
        self.functions: list[ast.stmt] = []
        self._text = source.text
        self._changed = {name for names in _CHANGED.findall(source.text) for name in names}
        self._declared: set[str] | None = None
        self._assigned: set[str] = set()
        self._macros: dict[str, tuple[list[str], list[Token]]] = {}
        self._steps = count()

    def block(self, rest: list[Token], until: tuple[str, ...] = ()) -> list[ast.stmt]:
        body = []
        while rest and rest[-1].text not in until:
            body += self._statement(rest)
        return body

    def _statement(self, rest: list[Token]) -> list[ast.stmt]:
        if not rest:
            return []
        if next(self._steps) > MAX_STEPS:  # macros may multiply
            raise TooLarge
        token = rest.pop()
        word = token.text
        if word == "{":
            return self.block((token.inner or [])[::-1])
        if word[0] == "#":
            return self._directive(token, rest)
        if word in ("if", "for", "while", "switch", "catch") and rest and rest[-1].text == "(":
            return self._control(word, rest.pop(), rest)
        if word in ("do", "try", "else", ";"):
            return []
        if word == "case" or (token.is_name and rest and rest[-1].text == ":"):
            while rest and rest.pop().text != ":":
                pass
            return []
        head = [token]
        while rest and (token := rest.pop()).text != ";":
            if token.text == "{" and not any(t.text in ("=", "return") for t in head):
                return self._braced(head, token)
            head.append(token)
        if word in self._macros and [t.text for t in head[1:]] == ["("]:
            names, body = macro = self._macros.pop(word)  # it may not expand itself
            values = dict(zip(names, _split(head[1].inner or [], ","), strict=False))
            statements = self.block(_substituted(body, values)[::-1])
            self._macros[word] = macro
            return statements
        if word == "return":
            return [ast.Return(self._expression(head[1:]))]
        return [] if word in ("goto", "break", "continue") else self._simple(head)

    def _control(self, word: str, header: Token, rest: list[Token]) -> list[ast.stmt]:
        inner = header.inner or []
        if word == "if":
            test, body, other = self._expression(inner), self._statement(rest), []
            if rest and rest[-1].text == "else":
                rest.pop()
                other = self._statement(rest)
            # A macro from a file that was not read may have set what looks like NULL.
            return [ast.If(_at(ast.BoolOp(ast.And(), [test, _unknown()]), inner), body, other)]
        if word != "switch":
            return [ast.While(_unknown(), self._statement(rest), [])]
        cases = _split((rest.pop().inner or []) if rest else [], "break")
        return [ast.While(_unknown(), self.block(case[::-1]), []) for case in cases]

    def _directive(self, token: Token, rest: list[Token]) -> list[ast.stmt]:
        line = self._text[token.start : token.end]
        if found := re.match(r"#\s*define\s+(\w+)\(([^)]*)\)", line):
            tokens = _nested(self._text, token.start + found.end(), token.end)
            self._macros[found[1]] = re.findall(r"\w+", found[2]), tokens
        if found := re.match(r"#\s*define\s+(\w+)[ \t]", line):
            value = self._expression(_nested(self._text, token.start + found.end(), token.end))
            return [ast.Assign([_at(ast.Name(found[1]), [token])], value)]
        if found := re.match(r'#\s*include\s*"([-\w./]+\.h(?:pp)?)"', line):
            return [ast.ImportFrom(found[1], [ast.alias("*")], 0)]
        if not token.text.startswith(("#if", "#elif")):
            return []
        test = _at(ast.Constant(0), []) if re.match(r"#\s*if\s+0\b", line) else _unknown()
        body, other = self.block(rest, _BRANCH_ENDS), []
        if rest and rest[-1].text == "#elif":
            return [ast.If(test, body, self._statement(rest))]
        if rest and rest.pop().text == "#else":
            other = self.block(rest, _BRANCH_ENDS)
            del rest[-1:]
        return [ast.If(test, body, other)]

    def _braced(self, head: list[Token], braces: Token) -> list[ast.stmt]:
        """A function, or the members of a class or a namespace."""
        index = next((n for n, token in enumerate(head) if n and token.text == "("), None)
        if index is None:
            return [] if any(t.text == "enum" for t in head) else self._statement([braces])
        parameters = [
            _last_name(_split(part, "=")[0]) for part in _split(head[index].inner or [], ",")
        ]
        self._changed.update(token.text for token in head[index:])  # a constructor's members
        outer = self._declared, self._assigned
        self._declared, self._assigned = set(parameters), set()
        body = self._statement([braces])
        shared = ast.Global(sorted(self._assigned - self._declared))
        self._declared, self._assigned = outer
        arguments = ast.arguments([], [ast.arg(p) for p in parameters], None, [], [], None, [])
        fields: Any = {"args": arguments, "body": [shared, *body], "decorator_list": []}
        self.functions.append(ast.FunctionDef(name=head[index - 1].text, **fields))
        return []

    def _simple(self, tokens: list[Token]) -> list[ast.stmt]:
        parts = _split(tokens, ",")
        left = [token for token in _split(parts[0], "=")[0] if token.text != "["]
        is_declaration = (
            len(left) > 1
            and left[0].is_name
            and left[-1].is_name
            and (left[-2].is_name or left[-2].text in ("*", "&", ">"))
        )
        if not is_declaration:
            return [ast.Expr(self._expression(part)) for part in parts]
        is_fixed = self._declared is not None or any(t.text.startswith("const") for t in left)
        body: list[ast.stmt] = []
        for part in parts:
            name = _last_name((sides := _split(part, "="))[0])
            value = self._expression(sides[-1]) if sides[1:] else _unknown()
            if not is_fixed and getattr(value, "value", 0) is not None:  # another file may set it
                value = _at(ast.IfExp(_unknown(), _unknown(), value), part)
            if self._declared is not None:
                self._declared.add(name)
            if sides[1:] or self._declared is not None:
                body.append(ast.Assign([_at(ast.Name(name), part)], value))
        return body

    def _expression(self, tokens: list[Token]) -> ast.expr:
        if len(tokens) == 1 and (atom := self._atom(tokens[0])):  # most are
            return _at(atom, tokens)
        tokens = [token for token in tokens if token.text[0] != "#"]
        return _at(self._operation(tokens) or self._operand(tokens) or _opaque(tokens), tokens)

    def _operation(self, tokens: list[Token]) -> ast.expr | None:
        if len(tokens) < 2 or _SIGNS.isdisjoint(words := [token.text for token in tokens]):
            return None
        for word in ("=", "+="):
            if word in words:
                index = words.index(word)
                left, value = tokens[:index], self._expression(tokens[index + 1 :])
                if word == "+=":
                    value = _at(ast.BinOp(self._expression(left), ast.Add(), value), tokens)
                target: Any = self._operand(left) or _unknown()
                if isinstance(target, ast.Name):
                    self._assigned.add(target.id)
                elif not isinstance(target, ast.Attribute):
                    return None
                return ast.NamedExpr(_at(target, left), value)
        if "?" in words and ":" in words[words.index("?") :]:
            first = words.index("?")
            second = words.index(":", first)
            sides = tokens[:first], tokens[first + 1 : second], tokens[second + 1 :]
            test, chosen, other = map(self._expression, sides)
            return ast.IfExp(test, chosen, other)
        for operators in (level for level in _OPERATORS if not level.keys().isdisjoint(words)):
            if index := max((n for n, word in enumerate(words) if word in operators), default=0):
                kind = operators[words[index]]
                a, b = self._expression(tokens[:index]), self._expression(tokens[index + 1 :])
                is_logic = isinstance(kind, ast.boolop)
                return ast.BoolOp(kind, [a, b]) if is_logic else ast.BinOp(a, kind, b)
        return None

    def _operand(self, tokens: list[Token]) -> ast.expr | None:
        if not tokens:
            return _unknown()
        first, last = tokens[0], tokens[-1]
        if len(tokens) == 1:
            return self._atom(first)
        if first.text in ("!", "-"):
            kind = ast.Not() if first.text == "!" else ast.USub()
            return ast.UnaryOp(kind, self._expression(tokens[1:]))
        if first.text == "(" and (tokens[1].is_name or tokens[1].text[0] in '("0123456789'):
            return self._expression(tokens[1:])  # a cast
        if last.text == "(":
            parts = _split(last.inner, ",") if last.inner else []
            return ast.Call(self._expression(tokens[:-1]), list(map(self._expression, parts)), [])
        if last.is_name and tokens[-2].text in (".", "->", "::"):
            if tokens[-2].text == "::" or first.text == "this" == tokens[-3:][0].text:
                return self._atom(last)
            return ast.Attribute(self._expression(tokens[:-2]), last.text)
        if all(token.is_name or token.text[0] == '"' for token in tokens):
            return ast.JoinedStr([self._expression([token]) for token in tokens])
        return None

    def _atom(self, token: Token) -> ast.expr | None:
        word = token.text
        if word == "(":
            return self._expression(token.inner or [])
        if word in _CONSTANTS:
            return ast.Constant(_CONSTANTS[word])
        if word.isidentifier():
            return None if word in self._changed else ast.Name(word)
        if word[-1] == '"' and len(word) > 1:
            return ast.Constant(word[3:-2] if word[0] == "R" else _ESCAPE.sub(r"\1", word[1:-1]))
        number = _NUMBER.fullmatch(word)
        return number and ast.Constant(int(number[1]))


def _opaque(tokens: list[Token]) -> ast.expr:
    names: list[ast.expr] = []
    waiting = list(tokens)
    for token in waiting:
        waiting += token.inner or []
        names += [_at(ast.Name(token.text), [token])] * token.is_name
    return ast.Call(_unknown(), names, [])
