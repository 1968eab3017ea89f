"""Colour and progress, which appear only on a terminal."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import click

from dsgen.masking import masked
from dsgen.progress import Progress, silent


def styled(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    """`click.echo` strips the style again where the stream is not a terminal."""
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=colour, bold=bold)


def printable(text: str) -> str:
    """A user's text without its secrets, and with what would steer the terminal spelt out."""
    unsafe = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
    return re.sub(unsafe, lambda match: ascii(match[0])[1:-1], masked(text))


def echo_rows(rows: Mapping[str, Sequence[str]]) -> None:
    """A report with its headings on the left. A heading with no lines is left out."""
    width = max(7, *map(len, rows)) + 2
    for heading, lines in rows.items():
        for number, line in enumerate(lines):
            left = styled(("" if number else heading).ljust(width), bold=True)
            click.echo(left + printable(line).replace("\n", "\\n"))


def echo_json(data: object) -> None:
    click.echo(json.dumps(_without_secrets(data), indent=2))


def _without_secrets(data: object) -> object:
    if isinstance(data, Mapping):
        return {key: _without_secrets(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return list(map(_without_secrets, data))
    return data if data is None or isinstance(data, int | float) else masked(str(data))


def echo_notes(notes: Sequence[str], indent: str = "") -> None:
    for note in notes:
        click.echo(f"{indent}{styled('note:', 'yellow')} {printable(note)}")


@contextmanager
def progress() -> Iterator[Progress]:
    """A spinner with the current step and the time taken, on stderr."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield silent
        return
    from rich.console import Console
    from rich.progress import Progress as Display, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Display(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("starting", total=None)
        yield lambda step: display.update(task, description=printable(step))
