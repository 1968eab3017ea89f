from pathlib import Path
from typing import Any

import click

from dsgen.cli import flags
from dsgen.cli.terminal import progress


@click.command(
    "generate", short_help="A model, its weights or dsgen.ini to a bundle (the default)."
)
@click.argument("model", type=flags.PATH)
@click.option("-o", "--output", type=flags.PATH, help="Folder to write (default NAME-deepstream).")
@flags.of_a_folder
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if any file would change.")
@click.option("--unset", multiple=True, metavar="FLAG", help="Drop a flag that the bundle stores.")
@click.option("--measure", is_flag=True, help="Run the `reference` commands of a recipe.")
@flags.model_options()
def command(model: Path, as_json: bool, **settings: Any) -> None:
    """Turn MODEL into a folder that DeepStream runs as it is.

    MODEL is an ONNX file, a TensorRT engine, Ultralytics' weights, a Hugging Face or timm folder,
    a project's dsgen.ini, or a bundle's folder, which keeps the flags that it was made with.

    \b
    Examples:
      dsgen best.pt --sources 4
      dsgen model.onnx --sources 4 --reference "python demo.py {}"
      dsgen model.onnx --source rtsp://camera/1 --labels names.txt
      dsgen model-deepstream --sources 8
      dsgen project/dsgen.ini
    """
    from dsgen.cli.summary import echo_summary
    from dsgen.jobs.generate import generate

    options = flags.take_model_options(settings)
    with progress() as report:
        result = generate(model, options=options, progress=report, **settings)
    echo_summary(result, as_json, settings["check"])
    if settings["check"] and (result.written or result.removed):
        raise SystemExit(1)
