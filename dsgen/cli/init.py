from pathlib import Path
from typing import Any

import click

from dsgen.cli import flags
from dsgen.cli.terminal import progress


def _assignment(text: str) -> tuple[str, str, str]:
    target, equals, value = text.partition("=")
    model, _, key = target.rpartition(".")
    if not (equals and model and key.strip().isidentifier()):
        raise ValueError(f"{text!r} is not MODEL.KEY=VALUE, such as plates.classes=car")
    return model.strip(), key.strip(), value.strip()


@click.command("init", short_help="A project with several models and one recipe.")
@click.argument("folder", type=flags.PATH)
@click.argument("models", type=flags.PATH, nargs=-1, required=True)
@flags.of_a_folder
@click.option("--python", "python_script", is_flag=True, help="Also write pipeline.py.")
@click.option(
    "--set",
    "assignments",
    type=_assignment,
    multiple=True,
    metavar="MODEL.KEY=VALUE",
    help="A key for one model's section of the recipe; repeatable.",
)
@flags.model_options()
def command(
    folder: Path, models: tuple[Path, ...], assignments: list[tuple[str, str, str]], **rest: Any
) -> None:
    """Write a project to FOLDER. The first of MODELS is the primary, the others secondaries.

    The flags that describe a model apply to the primary; --precision and --gpu apply to all.

    \b
    Examples:
      dsgen init traffic detector.onnx colours.onnx --sources 6
      dsgen init traffic detector.onnx colours.onnx --set colours.classes=car,bus
    """
    from dsgen.cli.summary import echo_summary
    from dsgen.jobs.init import init

    settings: dict[str, dict[str, object]] = {}
    for model, key, value in assignments:
        settings.setdefault(model, {})[key] = value
    options, as_json = flags.take_model_options(rest), rest.pop("as_json")
    with progress() as report:
        result = init(folder, models, options=options, settings=settings, progress=report, **rest)
    echo_summary(result, as_json)
