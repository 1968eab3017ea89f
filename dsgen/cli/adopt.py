import shlex
from pathlib import Path
from typing import Any

import click

from dsgen.cli import flags
from dsgen.cli.terminal import echo_rows, progress


@click.command("adopt", short_help="A hand-written set-up to a project; also the upgrade.")
@click.argument("config", type=flags.PATH)
@flags.path("-o", "--output", required=True, metavar="DIR", help="The project's folder.")
@flags.deepstream
@click.option("--as-is", is_flag=True, help="Keep every model and its parser as they are.")
@flags.mappings
@flags.engine
@flags.force
def command(config: Path, **rest: Any) -> None:
    """Turn CONFIG into a project with a recipe. CONFIG itself is not changed.

    CONFIG is a deepstream-app config, an nvinfer config, or a folder that holds them.

    \b
    Examples:
      dsgen adopt deepstream_app_config.txt -o site
      dsgen adopt old/ -o new --deepstream 8.0
    """
    from dsgen.jobs.adopt import adopt

    with progress() as report:
        result = adopt(config, progress=report, **rest)
    project, release = result.project, result.deepstream
    recipe = shlex.quote(str(project.recipe))
    how = "" if release.origin == "flag" else f" ({release.reason}) [--deepstream]"
    echo_rows(
        {
            "Wrote": [f"{project.recipe} and its project, for {release.value}{how}"],
            "Models": [f"{name}: {verdict}" for name, verdict in result.models.items()],
            "Changed": result.changed,
            "Not carried": result.not_carried,
            "Saved": [f"your version of {name} as {copy}" for name, copy in project.saved.items()],
            "Note": project.notes,
            "Fault": [f"{finding} ({finding.help})" for finding in project.warnings],
            "To do": result.to_do,
            "Next": [
                f"dsgen {recipe}   # after every edit of the recipe",
                f"{shlex.quote(str(project.folder / 'README.md'))} says how to run it",
            ],
        }
    )
