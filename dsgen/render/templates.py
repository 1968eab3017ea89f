"""The jinja2 environment."""

import shlex
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

_PACKAGE = Path(__file__).parent.parent


@cache
def _environment() -> Environment:
    environment = Environment(
        # A checkout has the templates beside the package, a wheel has them inside it.
        loader=FileSystemLoader(
            _PACKAGE.parent / "templates"
            if (_PACKAGE.parent / "pyproject.toml").exists()
            else _PACKAGE / "templates"
        ),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["shell"] = lambda value: shlex.quote(str(value))
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(values)
