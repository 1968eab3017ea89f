"""`dsgen preview`."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import click

from dsgen.cli import flags
from dsgen.cli.terminal import echo_json, echo_notes, printable, progress
from dsgen.emulation.report import (
    Preview,
    PreviewFrame,
    PreviewObject,
    PreviewSegment,
    PreviewTensor,
)
from dsgen.model.tensors import shape_text

_MOST_LINES = 30


@click.command("preview", short_help="What DeepStream would report for pictures, on the CPU.")
@click.argument("config", type=flags.PATH)
@click.argument("image", type=flags.PATH)
@flags.path(
    "-o",
    "--output",
    metavar="PATH",
    help="The PNG, folder or video to draw into (default: IMAGE-preview; with --json, nowhere).",
)
@click.option(
    "--stream",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="The source whose lines, zones and regions apply (default 0).",
)
@click.option("--tensors", is_flag=True, help="With --json, give every value of each tensor.")
@flags.as_json
@flags.force
@flags.deepstream
def command(config: Path, image: Path, output: Path | None, as_json: bool, **settings: Any) -> None:
    """Show what DeepStream would report, computed on the CPU.

    CONFIG is an nvinfer config or a bundle's folder; or an application's config or a project, whose
    models all run behind the muxer. IMAGE is a picture, a folder of pictures or a video.

    \b
    Examples:
      dsgen preview yolo11n-deepstream/config_infer.txt street.jpg
      dsgen preview site/dsgen.ini gate.mp4
    """
    from dsgen.emulation.media import is_series
    from dsgen.jobs.preview import preview

    if settings["tensors"] and not as_json:
        raise click.UsageError("--tensors goes with --json.")
    if output is None and not as_json:
        ending = "" if image.is_dir() else ".mp4" if is_series(image) else ".png"
        output = Path(f"{image.absolute().stem}-preview{ending}")
    tally: Counter[str] = Counter()
    # The frames wait on disk: memory stays flat, and a failure leaves no half of a JSON text.
    with TemporaryFile("w+", encoding="utf-8") as spool, progress() as report:

        def take(frame: PreviewFrame) -> None:
            results: list[PreviewObject | PreviewSegment] = [*frame.objects, *frame.segments]
            tally.update(["", *(_name(found.class_id, found.label) for found in results)])
            if as_json:
                spool.write(
                    ", " * bool(frame.index) + json.dumps(asdict(frame), default=str) + "\n"
                )

        result = preview(config, image, output, on_frame=take, progress=report, **settings)
        if as_json and tally:
            about = {"config": str(result.config), "parser": result.parser, "notes": result.notes}
            click.echo(json.dumps(about)[:-1] + ', "frames": [')
            spool.seek(0)
            for line in chain(spool, ["]}\n"]):
                click.echo(line, nl=False)
            return
    if as_json:
        echo_json({key: value for key, value in asdict(result).items() if key != "frames"})
        return
    for line in _totals(tally, result.parser) if tally else _lines(result):
        click.echo(printable(line))
    echo_notes(result.notes)
    click.echo(f"drawn into {printable(str(output))}")


def _totals(tally: Counter[str], parser: str | None) -> Iterator[str]:
    frames = tally.pop("")
    found = f"{tally.total()} results" if parser else "raw tensors"
    yield f"{found} in {frames} frames; --json lists them all"
    yield from (f"  {count:6}  {name}" for name, count in tally.most_common(_MOST_LINES))


def _lines(result: Preview) -> Iterator[str]:
    if result.parser is None:
        yield "no parser runs; the application gets these tensors:"
        yield from (f"  {name} {details}" for name, details in _rows((), (), result.tensors, ""))
        return
    scores = [each for each in result.tensors if result.segments and each.shape == (1, 1, 1)]
    rows = list(_rows(result.objects, result.segments, scores, ""))
    count = len(result.objects) + len(result.segments)
    results = {0: "no results", 1: "1 result"}.get(count, f"{count} results")
    yield f"{results} from the {result.parser} parser"
    width = max((len(name) for name, _ in rows[:_MOST_LINES]), default=0)
    yield from (f"  {name:{width}}  {details}" for name, details in rows[:_MOST_LINES])
    if len(rows) > _MOST_LINES:
        yield f"  and {len(rows) - _MOST_LINES} more; --json lists them all"


def _rows(
    objects: Sequence[PreviewObject],
    segments: Sequence[PreviewSegment],
    tensors: Sequence[PreviewTensor],
    indent: str,
) -> Iterator[tuple[str, str]]:
    for found in objects:
        yield indent + _name(found.class_id, found.label), _details(found)
        yield from _rows(found.children, found.segments, found.tensors, indent + "  ")
    for part in segments:
        whole = "object" if indent else "picture"
        name = f"{part.head}: " * bool(part.head) + _name(part.class_id, part.label)
        yield indent + name, f"{part.share:6.1%} of the {whole}"
    for tensor in tensors:
        span = "no finite value" if tensor.min is None else f"{tensor.min:g} to {tensor.max:g}"
        yield indent + tensor.name, f"{shape_text(tensor.shape)} {tensor.dtype}, {span}"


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
