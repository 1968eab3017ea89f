"""Turn a vision model into a DeepStream bundle whose model, engine and configs agree.

The names in `__all__` are the public API. Each command is one function that returns data and
prints nothing. They load on first use, so that a quick command does not pay for a heavy one.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from dsgen.errors import DsgenError
from dsgen.options import ModelOptions
from dsgen.version import __version__

__all__ = [
    "DsgenError",
    "ModelOptions",
    "__version__",
    "build",
    "explain",
    "generate",
    "init",
    "inspect",
    "preview",
    "rewrite",
    "validate",
]

if TYPE_CHECKING:
    from dsgen.jobs.build import build
    from dsgen.jobs.explain import explain
    from dsgen.jobs.generate import generate
    from dsgen.jobs.init import init
    from dsgen.jobs.inspect import inspect
    from dsgen.jobs.preview import preview
    from dsgen.jobs.rewrite import rewrite
    from dsgen.jobs.validate import validate
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'dsgen' has no attribute {name!r}")
        return getattr(import_module(f"dsgen.jobs.{name}"), name)
