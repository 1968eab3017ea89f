from pathlib import Path
from typing import Any

import click

from dsgen.cli import flags
from dsgen.cli.terminal import echo_rows, progress


@click.command("rewrite", short_help="Only fix the model: float32, NCHW, dynamic batch.")
@click.argument("model", type=flags.PATH)
@click.option("-o", "--output", type=flags.PATH, required=True, help="The ONNX file to write.")
@flags.model_options("width", "height", "layout")
@flags.deepstream
@flags.force
def command(model: Path, output: Path, **settings: Any) -> None:
    """Give MODEL a float32 NCHW input and a dynamic batch, and prove the result.

    Outputs keep their names and meaning, with the batch on axis 0.

    \b
    Example:
      dsgen rewrite model.onnx -o batched.onnx
    """
    from dsgen.jobs.rewrite import rewrite

    with progress() as report:
        result = rewrite(model, output, progress=report, **settings)
    echo_rows(
        {
            "Wrote": [str(result.path)],
            "Input": list(map(str, result.inputs)),
            "Outputs": list(map(str, result.outputs)),
            "Changed": result.changes or ["nothing but the declaration"],
            "Proof": [str(result.proof)],
            "Warning": result.warnings,
        }
    )
