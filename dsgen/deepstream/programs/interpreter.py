"""Follows a program's syntax tree through both sides of every branch that it cannot decide.

Nothing is imported or run: the program's values are those of `programs.values`. It follows a run
that succeeds, in which nothing is raised and no function gives up early.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import PurePosixPath
from typing import Any

from dsgen.deepstream.programs import library
from dsgen.deepstream.programs.assembly import Assembly, TooLarge, elements_in
from dsgen.deepstream.programs.gstreamer import GStreamer
from dsgen.deepstream.programs.probes import add_probe
from dsgen.deepstream.programs.scopes import (
    Definition,
    Function,
    Importer,
    Module,
    Scope,
    calls_in,
    last_name,
)
from dsgen.deepstream.programs.values import (
    HOLE,
    MAX_TEXT,
    UNKNOWN,
    Call,
    Cell,
    Guard,
    Items,
    Unknown,
    as_text,
    is_plain,
    one_of,
    options,
    truth,
)
from dsgen.deepstream.syntax.document import Place, Source
from dsgen.deepstream.topology import Topology

MAX_STEPS = 300_000
_MAX_DEPTH = 12
_FEW_STATEMENTS = 3


class Interpreter:
    def __init__(self, module: Module, importer: Importer) -> None:
        self._main, self._importer = module, importer
        self._gst = GStreamer(Assembly(module.source))
        self._guard: Guard = ()
        self._numbers, self._steps = count(), count()
        self._modules: dict[Source, Scope] = {}
        self._functions: dict[Definition, Function] = {}
        self._running: list[Definition] = []
        self._run: set[Definition] = set()
        self._jumps: list[ast.stmt] = []
        """Each `break` and `continue` that this pass of the innermost loop may have reached."""
        self._objects: dict[Scope, Scope] = {}
        self._members = Scope(module)
        """Elements in structures that are not known, by the member's name."""
        self._flags = Scope(module)

    def topology(self) -> Topology:
        """Functions that nothing calls are entry points or callbacks, and are followed too."""
        self._import(self._main)
        called = {name for name, _ in calls_in(self._main.body)}
        while waiting := [f for node, f in self._functions.items() if node not in self._run]:
            first = min(waiting, key=lambda f: (f.node.name != "main", f.node.name in called))
            with self._branch(next(self._numbers), True):
                if home := first.home:
                    bound = self._objects.get(home) or self._construct(home, None, {})
                    first = first._replace(bound=bound)
                if first.node not in self._run:
                    _open(self._invoke(first, None, {}))
        for scope in self._modules.values():  # else only the collector, slowly, frees the trees
            scope.cells.clear()
        return self._gst.assembly.topology()

    def _import(self, module: Module | None) -> Any:
        if module is None:
            return UNKNOWN
        if module.source not in self._modules:
            scope = self._modules[module.source] = Scope(module)
            self._set(scope, "__name__", "__main__" if module is self._main else "")
            self._set(scope, "__file__", module.source.real_path.as_posix())
            self._block(module.body, scope)
        return self._modules[module.source]

    @contextmanager
    def _branch(self, number: int, side: bool) -> Iterator[None]:
        outer, self._guard = self._guard, (*self._guard, (number, side))
        yield
        self._guard = outer

    def _set(self, scope: Scope, name: str, value: Any) -> None:
        if name in scope.shared and scope.outer:
            scope = scope.outer.owner(name) or scope.top
        scope.cells.setdefault(name, Cell()).write(self._guard, value)

    def _get(self, scope: Scope, name: str) -> Any:
        owner = scope.owner(name)
        return owner.cells[name].read(self._guard) if owner else Unknown(name)

    # Statements

    def _block(self, body: Sequence[ast.stmt], scope: Scope) -> bool:
        """Whether it surely ends with a jump."""
        for statement in body:
            jumps = len(self._jumps)
            if self._statement(statement, scope):
                return True
            if len(self._jumps) > jumps:  # the rest may be skipped
                self._guard = (*self._guard, (next(self._numbers), True))
        return False

    def _statement(self, node: ast.stmt, scope: Scope) -> bool:
        match node:
            case ast.Expr(value) | ast.Assert(value):
                self._value(value, scope)
            case ast.Assign(targets, value):
                result = self._value(value, scope)
                for target in targets:
                    self._assign(target, result, scope)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, self._value(value, scope), scope)
            case ast.AugAssign(target, kind, value):
                sides = self._value(target, scope), self._value(value, scope)
                self._assign(target, library.operation(kind, *sides), scope)
                library.forget(sides[0])  # a list grows under its other names too
            case ast.Delete(targets):
                for inner in (one.value for one in targets if isinstance(one, ast.Subscript)):
                    library.forget(self._value(inner, scope))
            case ast.Break() | ast.Continue():
                self._jumps.append(node)
            case ast.If(test, body, other):
                return self._either(truth(self._value(test, scope)), body, other, scope)
            case ast.For(target, values, body, other) | ast.AsyncFor(target, values, body, other):
                if self._repeat(target, values, lambda: self._block(body, scope), scope) is None:
                    return True
                self._either(None, other, [], scope)
            case ast.While(test, body):
                self._value(test, scope)
                outer, self._jumps = self._jumps, []
                self._either(None, body, [], scope)
                self._jumps = outer
            case ast.Match(_, cases):
                for case in cases:
                    self._either(None, case.body, [], scope)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                for entered in items:
                    self._value(entered.context_expr, scope)
                    if entered.optional_vars:
                        self._assign(entered.optional_vars, UNKNOWN, scope)
                return self._block(body, scope)
            case ast.Try(body, handlers, other, final):
                self._either(None if _may_be_refused(node) else True, [*body, *other], [], scope)
                for handler in handlers:
                    self._either(None, handler.body, [], scope)
                self._block(final, scope)
            case ast.Return(value):
                scope.returned.append(self._value(value, scope) if value else None)
            case ast.Global(names) | ast.Nonlocal(names):
                scope.shared.update(names)
            case _:
                self._definition(node, scope)
        return isinstance(node, ast.Return | ast.Raise | ast.Continue | ast.Break)

    def _either(
        self, answer: bool | None, body: list[ast.stmt], other: list[ast.stmt], scope: Scope
    ) -> bool:
        if answer is not None:
            return self._block(body if answer else other, scope)
        number, jumps = next(self._numbers), []
        for side, statements in (True, body), (False, other):
            with self._branch(number, side):
                jumps.append(self._block(statements, scope))
        return all(jumps)

    def _repeat(
        self, target: ast.expr, values: ast.expr, body: Callable[[], Any], scope: Scope
    ) -> bool | None:
        """Whether the items are known; None where the loop surely leaves its function."""
        value = self._value(values, scope)
        items = library.as_items(value)
        if items is not value:
            self._gst.expose(options(value)[1:] and value, scope.module.locate(values), self._guard)
        outer, jumps, is_sure = self._guard, self._jumps, items.is_sure
        for item in list(items) or [UNKNOWN] * (not is_sure):
            self._guard = outer if is_sure else (*outer, (next(self._numbers), True))
            self._jumps = []
            self._assign(target, item, scope)
            has_jumped = body()
            own, self._guard, self._jumps = self._jumps, outer, jumps
            breaks = [isinstance(jump, ast.Break) for jump in own]
            if is_sure and has_jumped and all(breaks):
                return True if breaks else None
            is_sure &= not any(breaks)
        return is_sure

    def _definition(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._set(scope, node.name, self._function(node, scope, None))
            case ast.ClassDef(name, bases, _, body):
                known = (self._value(base, scope) for base in bases)
                base = next((b for b in known if isinstance(b, Scope) and b.is_class), None)
                home = Scope(scope.module, base, is_class=True)
                for member in body:
                    if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                        self._set(home, member.name, self._function(member, scope, home))
                    elif isinstance(member, ast.Assign) and isinstance(member.targets[0], ast.Name):
                        self._set(home, member.targets[0].id, self._value(member.value, scope))
                self._set(scope, name, home)
            case ast.Import(aliases):
                for alias in aliases:
                    found = self._import(self._importer(scope.module.source, alias.name, 0))
                    if isinstance(found, Scope):
                        self._set(scope, alias.asname or alias.name, found)
            case ast.ImportFrom(name, aliases, level):
                found = self._import(self._importer(scope.module.source, name or "", level))
                for alias in aliases if isinstance(found, Scope) else ():
                    for own in list(found.cells) if alias.name == "*" else [alias.name]:
                        if not own.startswith("__"):
                            self._set(scope, alias.asname or own, self._get(found, own))

    def _function(self, node: Definition, scope: Scope, home: Scope | None) -> Function:
        function = Function(node, scope, home)
        if scope.module is self._main:
            self._functions[node] = function
        return function

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        at = scope.module.locate(target)
        match target:
            case ast.Name(name):
                self._set(scope, name, value)
            case ast.Tuple(parts) | ast.List(parts):
                fits = isinstance(value, Items) and len(value) == len(parts)
                if not fits:
                    self._gst.expose(value, at, self._guard)
                for number, part in enumerate(parts):
                    self._assign(part, value[number] if fits else UNKNOWN, scope)
            case ast.Attribute(ast.Attribute(element, "props"), name):
                self._gst.assembly.set(self._value(element, scope), name, value, at, self._guard)
            case ast.Attribute(owner, name):
                if isinstance(holder := self._value(owner, scope), Scope):
                    self._set(holder, name, value)
                elif any(elements_in(value)):
                    self._set(self._members, name, value)
                    _open(value)
            case ast.Subscript(owner, index):
                holder, key = self._value(owner, scope), self._value(index, scope)
                if isinstance(holder, dict) and is_plain(key):
                    earlier = [holder.get(key, UNKNOWN)] * (not any(elements_in(value)))
                    holder[key] = one_of([*earlier * bool(self._guard), value])
                else:
                    self._gst.expose([holder, value], at, self._guard)

    # Expressions

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        if next(self._steps) > MAX_STEPS:
            raise TooLarge
        if type(node) is ast.Name:  # half of all nodes, and `match` is slow
            return self._get(scope, node.id)
        match node:
            case ast.Constant(value):
                if isinstance(value, str) and ("!" in value or "=" in value):
                    self._gst.texts.append(scope.module.locate(node))
                is_huge = isinstance(value, int) and abs(value) >= 1 << 64
                return value if is_plain(value) and not is_huge else UNKNOWN
            case ast.Attribute(owner, name):
                holders = options(self._value(owner, scope))
                return one_of([self._attribute(holder, name) for holder in holders])
            case ast.Call():
                return self._call(node, scope)
            case ast.JoinedStr(parts):
                return self._joined(parts, scope)
            case ast.BinOp(left, kind, right) | ast.Compare(left, [kind], [right]):
                return library.operation(kind, self._value(left, scope), self._value(right, scope))
            case ast.UnaryOp(ast.Not(), operand):
                answer = truth(self._value(operand, scope))
                return UNKNOWN if answer is None else not answer
            case ast.UnaryOp(ast.USub(), operand):
                return library.operation(ast.Sub(), 0, self._value(operand, scope))
            case ast.BoolOp(kind, operands):
                return self._shortened(isinstance(kind, ast.Or), operands, scope)
            case ast.IfExp(test, first, second):
                answer = truth(self._value(test, scope))
                sides = [first, second] if answer is None else [first if answer else second]
                return one_of(self._value(side, scope) for side in sides)
            case ast.NamedExpr(target, expression):
                self._assign(target, result := self._value(expression, scope), scope)
                return result
            case ast.Await(expression):
                return self._value(expression, scope)
        return self._collection(node, scope)

    def _collection(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.List(parts) | ast.Tuple(parts):
                return self._spread(parts, scope)[0]
            case ast.Dict(keys, values):
                table = {}
                for key, value in zip(keys, values, strict=True):
                    name, result = key and self._value(key, scope), self._value(value, scope)
                    if key is None and isinstance(result, dict):
                        table.update(result)
                    else:
                        table[name if key and is_plain(name) else UNKNOWN] = result
                return table
            case ast.Subscript(owner, ast.Slice(lower, upper, None)):
                ends = [end and self._value(end, scope) for end in (lower, upper)]
                is_known = all(end is None or isinstance(end, int) for end in ends)
                return library.item(
                    self._value(owner, scope), slice(*ends) if is_known else UNKNOWN
                )
            case ast.Subscript(owner, index):
                holder, key = self._value(owner, scope), self._value(index, scope)
                if isinstance(holder, Unknown) and holder.name == "pipeline":  # Service Maker's
                    return self._gst.assembly.named.get(as_text(key), UNKNOWN)
                return library.item(holder, key)
            case ast.ListComp(part, [loop]) | ast.GeneratorExp(part, [loop]):
                made: list[Any] = []
                is_sure = self._repeat(
                    loop.target, loop.iter, lambda: made.append(self._value(part, scope)), scope
                )
                return Items(made, self._guard, bool(is_sure) and not loop.ifs)
        names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
        held = [self._get(scope, name) for name in names]
        self._gst.expose(held, scope.module.locate(node), self._guard)
        return UNKNOWN

    def _spread(self, parts: list[ast.expr], scope: Scope) -> tuple[Items, list[Place]]:
        values: list[Any] = []
        places, is_sure = [], True
        for part in parts:
            if isinstance(part, ast.Starred):
                more = library.as_items(self._value(part.value, scope))
                is_sure &= more.is_sure
            else:
                more = Items([self._value(part, scope)])
            values += more
            places += [scope.module.locate(part)] * len(more)
        return Items(values, self._guard, is_sure), places

    def _joined(self, parts: list[ast.expr], scope: Scope) -> Any:
        text: Any = ""
        for part in parts:
            if isinstance(part, ast.FormattedValue):
                is_as_it_is = not part.format_spec and part.conversion == -1
                value = self._value(part.value, scope) if is_as_it_is else HOLE
            else:
                value = self._value(part, scope)
            text = library.operation(ast.Add(), text, value)
        return HOLE if isinstance(text, str) and len(text) > MAX_TEXT else text

    def _shortened(self, ends_on: bool, operands: list[ast.expr], scope: Scope) -> Any:
        results = []
        for operand in operands:
            value = self._value(operand, scope)
            if truth(value) in (None, ends_on) or operand is operands[-1]:
                results.append(value)
            if truth(value) == ends_on:
                break
        return one_of(results)

    def _attribute(self, holder: Any, name: str) -> Any:
        if isinstance(holder, PurePosixPath):
            if name == "parents":
                return Items(holder.parents, is_sure=is_plain(holder))
            return holder.parent if name == "parent" and is_plain(holder) else UNKNOWN
        if not isinstance(holder, Scope):
            return self._get(self._members, name)
        value = self._get(holder, name)
        if isinstance(value, Function) and value.home:
            decorators = set(map(last_name, value.node.decorator_list))
            if "property" in decorators:
                return self._invoke(value._replace(bound=holder), [], {})
            if "classmethod" in decorators or not holder.is_class:
                return value._replace(bound=holder)
        return value

    # Calls

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        receiver, name = None, last_name(node.func)
        if not isinstance(node.func, ast.Attribute):
            callee = self._value(node.func, scope)
        elif isinstance(inner := node.func.value, ast.Call) and last_name(inner.func) == "super":
            method = scope.function
            base = method and method.home and method.home.outer
            callee = self._get(base, name) if base else UNKNOWN
            if method and isinstance(callee, Function):
                callee = callee._replace(bound=method.bound)
        else:
            receiver = self._value(node.func.value, scope)
            holders = [holder for holder in options(receiver) if isinstance(holder, Scope)]
            callee = one_of(self._attribute(holder, name) for holder in holders)
            if scope.module.is_c and name not in ("add", "link", "set"):
                callee = self._get(scope.top, name)  # a method in this file
        arguments, places = self._spread(node.args, scope)
        keywords: dict[Any, Any] = {}
        for keyword in node.keywords:
            value = self._value(keyword.value, scope)
            more = value if isinstance(value, dict) else {UNKNOWN: UNKNOWN}
            keywords.update({keyword.arg: value} if keyword.arg else more)
        if isinstance(callee, Function) and self._can_enter(callee):
            self._gst.callers.append(scope.module.locate(node))
            result = self._invoke(callee, arguments, keywords)
            self._gst.callers.pop()
            return result
        if isinstance(callee, Scope) and callee.is_class:
            return self._construct(callee, arguments, keywords)
        if scope.module.is_c and name.startswith("get"):  # C++ may take a variable by reference
            for variable in (one.id for one in node.args if isinstance(one, ast.Name)):
                if isinstance(self._get(scope, variable), int):
                    self._set(scope, variable, UNKNOWN)
        at = scope.module.locate(node)
        return self._foreign(Call(name, receiver, [*arguments], keywords, at, places, self._guard))

    def _foreign(self, call: Call) -> Any:
        if call.name == "add_argument" and call.arguments:
            flag = as_text(call.keywords.get("dest") or max(map(as_text, call.arguments), key=len))
            default = one_of([UNKNOWN, call.keywords.get("default", UNKNOWN)])
            self._set(self._flags, flag.lstrip("-").replace("-", "_"), default)
        match call.name, call.arguments:
            case "add_probe", [_, Function() as probe, *_]:
                add_probe(call.receiver, probe, self._get)
            case "gst_pad_add_probe", [pad, _, Function() as probe, *_]:
                add_probe(pad, probe, self._get)
            case "setattr", [Scope() as holder, name, value] if is_plain(name):
                self._set(holder, name, value)
                return None
            case "setattr", [Scope() as holder, *_]:  # any of its plain values may change
                for name in {*holder.cells, *(holder.outer.cells if holder.outer else ())}:
                    if is_plain(old := self._get(holder, name)):
                        self._set(holder, name, one_of([UNKNOWN, old]))
            case "parse_args", _:
                return self._flags
        result = library.result_of(call)
        if library.NOT_MINE not in options(result):
            return result
        if isinstance(call.receiver, list | dict):
            self._gst.expose(call.receiver, call.at, call.guard)
        result = self._gst.result_of(call)
        return Unknown("pipeline") if call.name == "Pipeline" else result

    def _can_enter(self, function: Function) -> bool:
        return function.node not in self._running and len(self._running) < _MAX_DEPTH

    def _construct(self, home: Scope, arguments: list[Any] | None, keywords: dict[Any, Any]) -> Any:
        made = self._objects[home] = Scope(home.module, home)
        start = self._attribute(made, "__init__")
        if isinstance(start, Function) and self._can_enter(start):
            self._invoke(start, arguments, keywords)
        else:  # a dataclass, or a class with a foreign base
            for name, value in keywords.items():
                self._set(made, as_text(name), value)
            self._gst.expose(arguments, home.module.source.top, self._guard)
        return made

    def _invoke(
        self, function: Function, arguments: list[Any] | None, keywords: dict[Any, Any]
    ) -> Any:
        """`arguments` is None for a caller that was not read."""
        if not self._can_enter(function):
            return UNKNOWN
        node, scope = function.node, Scope(function.scope.module, function.scope)
        scope.function, decorators = function, set(map(last_name, node.decorator_list))
        is_static = "staticmethod" in decorators
        given = [function.bound] * bool(function.bound and not is_static) + (arguments or [])
        names = [one.arg for one in (*node.args.posonlyargs, *node.args.args)]
        defaults = dict(zip(names[::-1], node.args.defaults[::-1], strict=False))
        values = {**keywords, **dict(zip(names, given, strict=False))}
        for one, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True):
            defaults.update({one.arg: default} if default else {})
        is_unsure = arguments is None or UNKNOWN in keywords
        for name in [*names, *(one.arg for one in node.args.kwonlyargs)]:
            if name in values or name not in defaults:
                self._set(scope, name, values.pop(name, UNKNOWN))
            else:
                default = self._value(defaults[name], function.scope)
                self._set(scope, name, one_of([default, *[UNKNOWN] * is_unsure]))
        if rest := node.args.vararg:
            self._set(scope, rest.arg, UNKNOWN if arguments is None else Items(given[len(names) :]))
        if rest := node.args.kwarg:
            self._set(scope, rest.arg, UNKNOWN if arguments is None else values)
        self._run.add(node)
        self._running.append(node)
        self._block(node.body, scope)
        self._running.pop()
        result = one_of(scope.returned)
        is_wrapped = is_plain(result) and decorators - {"staticmethod", "classmethod", "property"}
        return one_of([UNKNOWN, result]) if is_wrapped else result


def _open(value: Any) -> None:
    """Code that was not read can reach these elements, though it is not seen to."""
    for element in filter(None, elements_in(value)):
        element.is_open = True


def _may_be_refused(node: ast.Try) -> bool:
    """A few properties in a `try` are those that some releases lack."""
    is_a_guard = bool(node.handlers) and len(node.body) <= _FEW_STATEMENTS
    return is_a_guard and any(name == "set_property" for name, _ in calls_in(node.body))
