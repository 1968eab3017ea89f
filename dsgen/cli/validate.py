"""`dsgen validate`."""

from collections import Counter
from pathlib import Path
from typing import Any, get_args

import click

from dsgen.cli import flags
from dsgen.cli.reports import FORMATS
from dsgen.cli.terminal import printable, progress
from dsgen.errors import DsgenError
from dsgen.jobs.validate import validate
from dsgen.validation.context import Platform
from dsgen.validation.ignoring import ignored_prefixes
from dsgen.validation.run import Validation


def _codes(text: str) -> str:
    try:
        ignored_prefixes([text])
    except DsgenError as error:
        raise ValueError(f"{error.cause}; {error.help}") from None
    return text


@click.command("validate", short_help="Check configs, and the programs that load them.")
@click.argument("paths", metavar="PATH...", type=flags.PATH, nargs=-1, required=True)
@flags.deepstream
@click.option(
    "--platform",
    type=click.Choice(get_args(Platform), case_sensitive=False),
    help="The target's kind (default: what the configs show).",
)
@click.option("--skip-files", is_flag=True, help="Judge the configs alone; open no file they name.")
@flags.mappings
@flags.model_options("reference")
@flags.reference_timeout
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--ignore",
    type=_codes,
    multiple=True,
    metavar="CODES",
    help="Leave out findings, such as DS206 or DS5,DS7; repeatable.",
)
@click.option("--fix", is_flag=True, help="Make the safe edits, and keep every other byte.")
@click.option("--diff", is_flag=True, help="Print the safe edits as a diff, and change nothing.")
@click.option(
    "--format",
    "style",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    default="text",
    help="How findings are printed (default text).",
)
def command(paths: tuple[Path, ...], strict: bool, diff: bool, style: str, **settings: Any) -> None:
    """Check configs and pipelines against what DeepStream really does.

    PATH is a config, a Python, C or C++ program, a script with gst-launch lines, or a folder.
    No program is run but --reference. `dsgen explain CODE` tells more about a finding.

    \b
    Examples:
      dsgen validate deepstream_app.txt --deepstream 7.1
      dsgen validate config_infer.txt --reference "python demo.py {}" --fix
    """
    if diff and style != "text":
        raise click.UsageError("--diff prints a diff, so it takes no --format")
    with progress() as report:
        result = validate(paths, diff=diff, progress=report, **settings)
    if diff:
        click.echo(result.diff.encode(errors="surrogateescape"), nl=False)
    else:
        click.echo(FORMATS[style](result.findings), nl=False)
    if style == "text":
        click.echo(printable(_summary(result)), err=diff)
    if not result.passed(strict):
        raise click.exceptions.Exit(1)


def _summary(result: Validation) -> str:
    lines = [f"fixed {path}" for path in result.fixed]
    counts = Counter(finding.severity for finding in result.findings)
    found = [_counted(counts[name], name) for name in ("error", "warning", "note") if counts[name]]
    releases = dict.fromkeys(r.value + f" ({r.reason})" * bool(r.reason) for r in result.releases)
    target = f" for DeepStream {', '.join(releases)}" if result.releases else ""
    verdict = ", ".join(found) or "no findings"
    lines.append(f"checked {_counted(len(result.files), 'file')}{target}: {verdict}")
    if fixable := sum(finding.fixable for finding in result.findings):
        lines.append(f"`--fix` mends {_counted(fixable, 'finding')}")
    return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
