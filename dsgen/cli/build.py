"""`dsgen build`."""

from pathlib import Path
from typing import Any

import click

from dsgen.cli import flags
from dsgen.cli.terminal import echo_notes, printable, progress, styled
from dsgen.jobs.build import build

_COLOURS = {"built": "green", "up to date": None, "skipped": "yellow"}


@click.command("build")
@click.argument("path", metavar="DIR|CONFIG", type=flags.PATH)
@click.option("--force", is_flag=True, help="Also build the engines that are up to date.")
@click.option(
    "--gpu", type=click.IntRange(0, 255), metavar="N", help="GPU to build for (default: `gpu-id`)."
)
@click.option(
    "--dla-core",
    type=click.IntRange(0, 255),
    metavar="N",
    help="DLA core to build for (default: `enable-dla` and `use-dla-core`).",
)
@flags.path(
    "--plugin", "plugins", multiple=True, help="TensorRT plugins that the model needs; repeatable."
)
@flags.path("--timing-cache", help="Keep kernel timings in this file, for faster later builds.")
@flags.deepstream
def command(path: Path, **options: Any) -> None:
    """Build the engines that the configs name, on the target machine.

    An application's overrides count, and an engine that is up to date is left alone.

    \b
    Example:
      dsgen build yolo11n-deepstream
    """
    with progress() as report:
        result = build(path, progress=report, **options)
    for library in result.libraries:
        click.echo(f"{styled('compiled', 'green')} {_shown(library)}")
    for each in result.engines:
        version = f" (TensorRT {each.tensorrt})" if each.tensorrt else ""
        status = styled(each.status, _COLOURS[each.status])
        click.echo(f"{status} {_shown(each.engine or each.config)}{printable(version)}")
        echo_notes(each.notes, "  ")


def _shown(path: Path) -> str:
    here = Path.cwd()
    return printable(str(path.relative_to(here) if path.is_relative_to(here) else path))
