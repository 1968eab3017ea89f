"""Flags that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args

import click

from dsgen.deepstream.releases import release_name
from dsgen.frameworks.reference import SECONDS
from dsgen.options import (
    MAX_BATCH,
    OPTION_SPECS,
    ConfigFormat,
    EngineMode,
    ModelOptions,
    Sink,
    option_text,
    typed_path,
)

F = TypeVar("F", bound=Callable[..., Any])


class _TypedPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return typed_path(str(value))


# dsgen reports a missing or unreadable file itself, as refused input and not as wrong usage.
PATH = _TypedPath()


def _uri(text: str) -> str:
    if text.strip().isdecimal():
        raise ValueError(f"for {text} streams write --sources; a USB camera is /dev/video{text}")
    return text


def _mapping(text: str) -> tuple[str, str]:
    there, _, here = text.partition("=")
    if not there.startswith("/") or not here:
        raise ValueError(f"{text!r} is not FROM=TO with an absolute FROM, such as /models=./models")
    return there, here


def path(*names: str, metavar: str = "FILE", **settings: Any) -> Callable[[F], F]:
    return click.option(*names, type=PATH, metavar=metavar, **settings)


def choice(name: str, literal: object, help: str, default: str | None = None) -> Callable[[F], F]:
    kind = click.Choice(get_args(literal), case_sensitive=False)
    return click.option(name, type=kind, default=default, help=help)


deepstream = click.option(
    "--deepstream",
    type=release_name,
    metavar="X.Y",
    help="DeepStream release (default: the installed one, else the newest known).",
)
force = click.option("--force", is_flag=True, help="Replace what is already there.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
mappings = click.option(
    "--map",
    "path_map",
    type=_mapping,
    multiple=True,
    metavar="FROM=TO",
    callback=lambda context, flag, pairs: dict(pairs),
    help="Look in TO for what a config has under FROM, such as a container's mount; repeatable.",
)
sources = click.option(
    "--sources",
    type=click.IntRange(1, MAX_BATCH),
    metavar="N",
    help="Number of cameras or files, and so the batch size (default 1).",
)
source = click.option(
    "--source",
    "uris",
    type=_uri,
    multiple=True,
    metavar="URI",
    help="A file, rtsp:// address or /dev/videoN; repeatable (default: DeepStream's sample video).",
)
engine = choice(
    "--engine",
    EngineMode,
    "auto builds the engine if TensorRT is here; require fails if not; skip does not try.",
    default="auto",
)


reference_timeout = click.option(
    "--reference-timeout",
    type=click.FloatRange(1, 86400),
    default=SECONDS,
    metavar="SECONDS",
    help=f"How long the reference may take for one picture (default {SECONDS}).",
)


def of_a_folder(function: F) -> F:
    """What `generate` and `init` both take."""
    sink = choice("--sink", Sink, "Where the video goes (default window).")
    help = "Format of the configs (default txt; yaml needs DeepStream 6.1)."
    syntax = choice("--config-format", ConfigFormat, help)
    most = click.option(
        "--max-sources",
        type=click.IntRange(1, MAX_BATCH),
        metavar="N",
        help="Make the engine for N streams, so that adding a camera builds nothing.",
    )
    help = "The Python that exports weights (default: dsgen's own, then those on the PATH)."
    python = path("--framework-python", metavar="PATH", help=help)
    site = sources, most, source, sink, deepstream, engine, syntax
    for flag in reversed((*site, force, as_json, python, reference_timeout)):
        function = flag(function)
    return function


def model_options(*names: str) -> Callable[[F], F]:
    """One flag for each named field of `ModelOptions`, or for all of them."""

    def decorate(function: F) -> F:
        for name in reversed(names or tuple(OPTION_SPECS)):
            spec = OPTION_SPECS[name]
            flag = "--" + name.replace("_", "-")
            kind: dict[str, Any] = {"type": spec.parse, "metavar": spec.metavar}
            kind = kind if spec.metavar else {"is_flag": True, "default": None}
            if name == "merge":
                kind |= {"multiple": True, "callback": _all_merges}
            function = click.option(flag, help=spec.help, **kind)(function)
        return function

    return decorate


def _all_merges(context: click.Context, flag: click.Parameter, given: Any) -> str | None:
    return "\n".join(map(option_text, given)) or None


def take_model_options(settings: dict[str, Any]) -> ModelOptions:
    """Move the flags of `model_options` out of a command's arguments."""
    return ModelOptions(**{name: settings.pop(name) for name in OPTION_SPECS})
