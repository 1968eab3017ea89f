"""A new project: its recipe, and the copies of the user's models."""

import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from dsgen.bundle.produce import Prepared, produce
from dsgen.bundle.publication import Publication
from dsgen.bundle.report import Generated
from dsgen.deepstream.kinds import RECIPE_NAME
from dsgen.disk.files import path_from, resolved
from dsgen.errors import DsgenError, concerning, near_match
from dsgen.frameworks.weights import Weights
from dsgen.model.info import ModelInfo
from dsgen.model.onnx.constants import weights_of
from dsgen.model.onnx.write import write_graph
from dsgen.options import ModelOptions, option_text, typed_path
from dsgen.recipe.problems import Problems
from dsgen.recipe.read import read_recipe
from dsgen.recipe.text import Tree
from dsgen.recipe.values import ORIGINALS, Recipe, folder_name, safe_name
from dsgen.sidecars.side_files import OWN_LABEL_ENDINGS, read_side_files

_FOR_EVERY_MODEL = ("gpu", "precision")


def read_new(text: str, out: Publication) -> tuple[Recipe, Problems]:
    """Its paths lead to what is in the draft."""
    problems = Problems(out.folder / RECIPE_NAME)
    return read_recipe(text.split("\n"), out.draft.path, problems, out.secrets), problems


def write_project(text: str, out: Publication, prepared: Prepared | None = None) -> Generated:
    out.draft.write(RECIPE_NAME, text)
    if (out.folder / RECIPE_NAME).is_file() and RECIPE_NAME in out.draft.differences():
        out.draft.back_up(RECIPE_NAME)
    return produce(*read_new(text, out), out, prepared)


def sections_for(
    names: list[str],
    options: ModelOptions,
    settings: Mapping[str, Mapping[str, object]],
    folder: Path,
) -> dict[str, dict[str, object]]:
    primary, *others = names
    given = options.given()
    shared = {key: given[key] for key in _FOR_EVERY_MODEL if key in given}
    if options.decoder:
        given["decoder"] = options.decoder
    sections = {primary: given, **{name: dict(shared) for name in others}}
    for name, keys in settings.items():
        found = [stem for stem in map(folder_name, (name, Path(name).stem)) if stem in sections]
        if not found:
            near = near_match(name, names)
            hint = f"did you mean {near}?" if near else f"name one of {', '.join(names)}"
            raise DsgenError(
                f"a setting is for `{name}`, which is none of the models", hint, folder
            )
        sections[found[0]].update({key.lower(): value for key, value in keys.items()})
    return sections


def copied_model(
    info: ModelInfo | Weights, name: str, keys: Mapping[str, object], out: Publication
) -> Tree:
    """Copy a model and what describes it into the project. Returns its section of the recipe.

    The export of weights is there already.
    """

    def copy(path: Path, target: str) -> str:
        out.inputs.append(path)
        with concerning(path):
            path.open("rb").close()
        shutil.copyfile(path, out.draft.place(f"{ORIGINALS}/{name}/{target}"))
        return f"{ORIGINALS}/{name}/{target}"

    file = f"{name}.{info.kind if isinstance(info, ModelInfo) else 'onnx'}"
    section: Tree = {"file": f"{ORIGINALS}/{name}/{file}", **_as_typed(keys)}
    if keys.get("pictures"):  # they are many, and so stay where they are
        section["pictures"] = path_from(resolved(typed_path(str(keys["pictures"]))), out.folder)
    if keys.get("reference") and (way := path_from(Path.cwd(), out.folder)) != ".":
        section["reference"] = f"cd {shlex.quote(way)} && {keys['reference']}"  # from the project
    out.copied_from[name] = info.path
    is_model = isinstance(info, ModelInfo)
    if isinstance(info, ModelInfo) and info.graph and weights_of(info):
        write_graph(info.graph, out.draft.place(section["file"]))
    elif is_model:
        copy(info.path, file)
    for path in read_side_files(info.path, ModelOptions()).paths if is_model else ():
        ending = path.name.removeprefix(info.path.stem)
        copy(path, name + ending if ending in OWN_LABEL_ENDINGS else path.name)
    for key in ("labels", "calibration"):
        if keys.get(key):
            path = typed_path(str(keys[key]))
            section[key] = copy(path, safe_name(path.stem) + path.suffix[:10])
    return section


def _as_typed(keys: Mapping[str, object]) -> Tree:
    def typed(value: object) -> Tree | str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return _as_typed(value) if isinstance(value, Mapping) else option_text(value)

    return {key: typed(value) for key, value in keys.items()}
