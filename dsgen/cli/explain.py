"""`dsgen explain`."""

import sys
from dataclasses import asdict
from textwrap import fill, indent
from typing import Any

import click

from dsgen.cli import flags
from dsgen.cli.reports import as_row
from dsgen.cli.terminal import echo_json, printable, styled
from dsgen.jobs.explain import explain
from dsgen.logs.causes import Cause
from dsgen.validation.manual import Manual

_ECHO_WIDTH = 120


@click.command("explain", short_help="A finding's manual, or the causes behind a log.")
@click.argument("subject", metavar="[CODE|LOG|-]", required=False)
@click.argument("config", type=flags.PATH, required=False)
@flags.deepstream
@flags.as_json
def command(subject: str | None, as_json: bool, **settings: Any) -> None:
    """Print a finding's manual, or the causes behind a DeepStream or trtexec log.

    Without an argument it lists the codes. After a log, name the config, program or folder that was
    run: its findings choose between the causes.

    \b
    Example:
      dsgen explain DS501
      dsgen explain run.log deepstream_app.txt
      deepstream-app -c deepstream_app.txt 2>&1 | dsgen explain -
    """
    result = explain(sys.stdin.buffer if subject == "-" else subject, **settings)
    if as_json:
        echo_json({**asdict(result), "causes": list(map(_row, result.causes))})
    elif subject is None:
        click.echo("\n".join(f"{manual.code}  {manual.title}" for manual in result.manuals))
    elif result.manuals:
        click.echo(_manual(result.manuals[0]))
    elif result.causes:
        click.echo("\n\n".join(_cause(cause, n == 0) for n, cause in enumerate(result.causes)))
    else:
        click.echo(
            "dsgen knows no message in this log, and no sign that the run failed is in it; "
            "try `dsgen validate CONFIG`"
        )


def _manual(manual: Manual) -> str:
    parts = [styled(f"{manual.code}: {manual.title}", bold=True), fill(manual.text, 96)]
    for title, lines in ("Bad", manual.bad), ("Good", manual.good):
        if lines:
            parts.append(f"{title}:\n{indent(lines, '  ')}")
    return "\n\n".join(parts)


def _row(cause: Cause) -> dict[str, object]:
    echoes = [echo._asdict() for echo in cause.echoes]
    return {**asdict(cause), "echoes": echoes, "findings": list(map(as_row, cause.findings))}


def _cause(cause: Cause, is_first: bool) -> str:
    rank = "also" if not is_first else "cause" if cause.known else "failed"
    title = "note" if cause.harmless else rank
    more = f" (`dsgen explain {cause.code}`)" if cause.code else ""
    lines = [cause.cause, f"  line {cause.line}: {cause.excerpt}"]
    lines += [f"  config: {f'{f.file}:{f.line}' if cause.known else f}" for f in cause.findings]
    lines += [f"  fix: {cause.fix}{more}"]
    lines += [f"    then, line {echo.line}: {echo.excerpt[-_ECHO_WIDTH:]}" for echo in cause.echoes]
    heading = styled(title, "cyan" if cause.harmless else "red", bold=True)
    return f"{heading}: " + "\n".join(map(printable, lines))
