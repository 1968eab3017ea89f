"""`dsgen evaluate`."""

from dataclasses import asdict
from pathlib import Path

import click

from dsgen.cli import flags
from dsgen.cli.terminal import echo_json, echo_notes, printable, progress, styled


@click.command("evaluate", short_help="A config's accuracy on labelled pictures, on the CPU.")
@click.argument("config", type=flags.PATH)
@click.argument("pictures", type=flags.PATH)
@flags.path("--worst", "-o", metavar="DIR", help="Draw the worst pictures into DIR.")
@flags.as_json
@flags.deepstream
def command(
    config: Path, pictures: Path, worst: Path | None, as_json: bool, deepstream: str | None
) -> None:
    """Measure the accuracy that nvinfer would deliver with CONFIG: top-1, or mAP.

    PICTURES is a data.yaml, or a folder with labels: a folder for each class, YOLO, KITTI, COCO,
    Pascal VOC, CVAT, LabelMe, Open Images, or Roboflow's CSV files.

    \b
    Example:
      dsgen evaluate yolo11n-deepstream/config_infer.txt dataset/val --worst mistakes
    """
    from dsgen.jobs.evaluate import evaluate

    with progress() as report:
        result = evaluate(config, pictures, worst, deepstream=deepstream, progress=report)
    if as_json:
        echo_json(asdict(result))
        return
    is_top_1 = result.metric == "top1"
    heads = ["pictures", "top-1"] if is_top_1 else ["objects", "mAP50", "mAP50-95"]
    rows = [
        (c.label or f"class {c.class_id}", c.count, c.value, c.map50_95) for c in result.classes
    ]
    rows.append(("all", sum(each.count for each in result.classes), result.value, result.map50_95))
    width = max(5, *(len(row[0][:40]) for row in rows))
    click.echo(styled("class".ljust(width) + "".join(f"{h:>10}" for h in heads), bold=True))
    for name, count, *values in rows:
        numbers = "".join(f"{value:10.3f}" for value in values if value is not None)
        click.echo(printable(f"{name[:40]:{width}}{count:10}{numbers}"))
    echo_notes(result.notes)
    click.echo(f"{heads[1]} {result.value:.3f} on {result.pictures} pictures")
    if worst:
        click.echo(f"the worst are drawn into {printable(str(worst))}, with their labels in yellow")
