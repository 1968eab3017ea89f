"""Colour and progress, which appear only on a terminal."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import click

from dsgen.progress import Progress, silent


def styled(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    """`click.echo` strips the style again where the stream is not a terminal."""
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=colour, bold=bold)


def printable(text: str) -> str:
    """Text from a user's file, with what would steer the terminal or fail to encode spelt out."""
    unsafe = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
    return re.sub(unsafe, lambda match: ascii(match[0])[1:-1], text)


def echo_rows(rows: Mapping[str, Sequence[str]]) -> None:
    """A report with its headings on the left. A heading with no lines is left out."""
    width = max(7, *map(len, rows)) + 2
    for heading, lines in rows.items():
        for number, line in enumerate(lines):
            left = styled(("" if number else heading).ljust(width), bold=True)
            click.echo(left + printable(line).replace("\n", "\\n"))


def echo_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2, default=str))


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
