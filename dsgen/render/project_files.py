"""The files of a project that are for people: README, Dockerfile, ignore files, Python script."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dsgen.plan.model import Plan
from dsgen.plan.pipeline import Pipeline
from dsgen.recipe import fill_secrets
from dsgen.recipe.text import Tree, ini_value, lines_of
from dsgen.recipe.values import FORMAT, ORIGINALS, Keys
from dsgen.render.build_script import SCRIPT_NAME
from dsgen.render.python_script import PYTHON_SCRIPT, render_python_script
from dsgen.render.templates import render

FILLER_NAME, EVENTS_NAME = "fill_secrets.py", "events.py"
_SAME_BYTES = (
    "# With Windows' line ends, the scripts would not run, and would look edited.\n* -text\n"
)


def render_project_files(
    pipeline: Pipeline, recipe: str, private: Sequence[str], ignored: Sequence[str]
) -> dict[str, str]:
    """A bundle needs them only for its secrets, and has no Dockerfile."""
    plans = [gie for gie in pipeline.bundled if isinstance(gie, Plan)]
    own_models = (model for model in pipeline.models if model.is_as_is)
    libraries = (model.passed_through.get("custom-lib-path", "/") for model in own_models)
    facts = {
        "pipeline": pipeline,
        "plans": plans,
        "script_name": SCRIPT_NAME,
        "recipe": recipe,
        "private": private,
        "ignored": ignored,
        "filler": FILLER_NAME,
        "originals": ORIGINALS,
        "own_files": [as_a_pattern(name) for name in pipeline.files],
        "own_libraries": sorted({name for name in libraries if not name.startswith("/")}),
        "python_script": PYTHON_SCRIPT if pipeline.python_script else None,
        "reads_tensors": any(gie.has_tensor_outputs for gie in pipeline.gies),
    }
    files = {
        name: render(f"project/{name.lstrip('.')}", **facts)
        for name in ("README.md", "Dockerfile", ".gitignore", ".dockerignore")
        if pipeline.is_project or name.endswith("ignore") or (private and name == "README.md")
    }
    if pipeline.is_project:
        files[".gitattributes"] = _SAME_BYTES
    if pipeline.events:
        files[EVENTS_NAME] = Path(__file__).with_name(EVENTS_NAME).read_text(encoding="utf-8")
    if private or pipeline.event_broker:
        files[FILLER_NAME] = Path(fill_secrets.__file__).read_text(encoding="utf-8")
    if pipeline.python_script:
        files[PYTHON_SCRIPT] = render_python_script(pipeline)
    return files


def render_recipe(pipeline: Keys, uris: Keys, models: Mapping[str, Tree]) -> str:
    """A new project's recipe, which shows what else it could say."""
    sections = {"pipeline": pipeline, "uris": uris, "models": models}
    return render("dsgen.ini", format=FORMAT, **sections, quoted=ini_value, lines_of=lines_of)


def as_a_pattern(name: str) -> str:
    return "".join(f"\\{c}" if c in "*?[]" else c for c in name)
