"""`dsgen preview`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from dsgen.cli import flags
from dsgen.cli.terminal import echo_json, printable, progress, styled
from dsgen.emulation.report import Preview, PreviewObject
from dsgen.jobs.preview import preview
from dsgen.model.tensors import shape_text

_MOST_LINES = 30


@click.command("preview", short_help="What nvinfer would report for a picture, on the CPU.")
@click.argument("config", type=flags.PATH)
@click.argument("image", type=flags.PATH)
@click.option(
    "-o",
    "--output",
    type=flags.PATH,
    metavar="PNG",
    help="Where to draw the results (default: IMAGE's stem + -preview.png; with --json, nowhere).",
)
@flags.as_json
@flags.force
@flags.deepstream
def command(
    config: Path,
    image: Path,
    output: Path | None,
    as_json: bool,
    force: bool,
    deepstream: str | None,
) -> None:
    """Show what nvinfer would report for a picture, computed on the CPU.

    CONFIG is an nvinfer config, or a deepstream-app config or folder, whose primary is run.

    \b
    Example:
      dsgen preview yolo11n-deepstream/config_infer.txt street.jpg
    """
    if output is None and not as_json:
        output = Path(f"{image.stem}-preview.png")
    with progress() as report:
        report("running the model")
        result = preview(config, image, output, deepstream=deepstream, force=force)
    if as_json:
        echo_json(asdict(result) | {"config": str(result.config)})
        return
    for line in _lines(result):
        click.echo(printable(line))
    for note in result.notes:
        click.echo(f"{styled('note:', 'yellow')} {printable(note)}")
    click.echo(f"drawn into {printable(str(output))}")


def _lines(result: Preview) -> Iterator[str]:
    if result.parser is None:
        yield "no parser runs; the application gets these tensors:"
        for tensor in result.tensors:
            span = "no finite value" if tensor.min is None else f"{tensor.min:g} to {tensor.max:g}"
            yield f"  {tensor.name} {shape_text(tensor.shape)} {tensor.dtype}, {span}"
        return
    rows = [(_name(found.class_id, found.label), _details(found)) for found in result.objects]
    rows += [
        (_name(part.class_id, part.label), f"{part.share:6.1%} of the picture")
        for part in result.segments
    ]
    count = {0: "no results", 1: "1 result"}.get(len(rows), f"{len(rows)} results")
    yield f"{count} from the {result.parser} parser"
    width = max((len(name) for name, _ in rows[:_MOST_LINES]), default=0)
    yield from (f"  {name:{width}}  {details}" for name, details in rows[:_MOST_LINES])
    if len(rows) > _MOST_LINES:
        yield f"  and {len(rows) - _MOST_LINES} more; --json lists them all"


def _name(class_id: int, label: str | None) -> str:
    if class_id < 0:
        return "no class"
    return f"{label} (class {class_id})" if label else f"class {class_id}"


def _details(found: PreviewObject) -> str:
    text = f"{found.confidence:.2f}"
    if found.attribute is None:
        text += "  at " + ", ".join(f"{side:.0f}" for side in found.box)
    if found.angle is not None:
        text += f", turned by {found.angle:.0f} degrees"
    if found.keypoints:
        text += f", {len(found.keypoints)} keypoints"
    return text
