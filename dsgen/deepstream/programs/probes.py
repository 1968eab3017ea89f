"""What a pad's probe calls. It is searched, not followed, since it runs only with the frames."""

from collections.abc import Callable
from typing import Any

from dsgen.deepstream.programs.assembly import Pad
from dsgen.deepstream.programs.scopes import Function, Scope, calls_in
from dsgen.deepstream.programs.values import options
from dsgen.deepstream.syntax.document import Place
from dsgen.deepstream.topology import Probe


def add_probe(pad: Any, probe: Function, look_up: Callable[[Scope, str], Any]) -> None:
    functions, calls = [probe], dict[str, Place]()
    for function in functions:
        for name, node in calls_in([function.node]):
            if name not in calls:
                calls[name] = function.scope.module.locate(node).about(name)
                homes = filter(None, (probe.bound, function.scope))
                callees = (look_up(home, name) for home in homes)
                functions += (callee for callee in callees if isinstance(callee, Function))
    sources = frozenset(function.scope.module.source for function in functions)
    for one in options(pad):
        if isinstance(one, Pad):
            one.element.probes.append(Probe(one.is_input, calls, sources))
