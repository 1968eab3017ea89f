"""`dsgen MODEL`: an ONNX file, an engine or a recipe to a folder that DeepStream runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dsgen.bundle.again import write_bundle
from dsgen.bundle.exports import export_into, export_name
from dsgen.bundle.produce import produce
from dsgen.bundle.publication import publishing
from dsgen.bundle.report import Generated
from dsgen.bundle.settings import Flags
from dsgen.deepstream.kinds import RECIPE_NAME
from dsgen.disk.files import resolved
from dsgen.errors import DsgenError, concerning
from dsgen.frameworks.reference import SECONDS, Reference
from dsgen.frameworks.weights import find_weights
from dsgen.manifest import MANIFEST_NAME
from dsgen.options import ConfigFormat, EngineMode, ModelOptions, Sink, StrPath, checked_choice
from dsgen.progress import Progress, silent
from dsgen.recipe.problems import Problems
from dsgen.recipe.sources import anchored
from dsgen.recipe.values import safe_name


def generate(
    model: StrPath,
    output: StrPath | None = None,
    *,
    sources: int | None = None,
    max_sources: int | None = None,
    uris: str | Sequence[str] = (),
    sink: Sink | None = None,
    deepstream: str | None = None,
    config_format: ConfigFormat | None = None,
    options: ModelOptions | None = None,
    engine: EngineMode = "auto",
    unset: str | Sequence[str] = (),
    force: bool = False,
    check: bool = False,
    measure: bool = False,
    reference_timeout: float = SECONDS,
    framework_python: StrPath | None = None,
    progress: Progress = silent,
) -> Generated:
    """Write a bundle for a model or its weights, or bring a bundle or a project up to date.

    A bundle's folder keeps what it was made with, and the arguments change that; `unset` names
    flags to drop. A recipe says everything itself, so only `engine`, `force` and `check` go with
    it. With `check` nothing is written: `written` and `removed` tell what would be. A recipe's
    `reference` commands run only with `measure`.
    """
    model, options = Path(model), options or ModelOptions()
    python = Path(framework_python) if framework_python else None
    uris = [uris] if isinstance(uris, str) else uris
    unset = [name.lstrip("-") for name in ([unset] if isinstance(unset, str) else unset)]
    if model.suffix.lower() == ".ini":
        from dsgen.recipe.document import read_lines
        from dsgen.recipe.read import read_recipe

        given = output, sources, max_sources, uris, sink, deepstream, config_format, unset
        if any(given) or options.given():
            help = "edit the recipe; only --engine, --force, --check and --measure go with it"
            raise DsgenError("a recipe holds its own settings", help, model)
        lines, problems = read_lines(model), Problems(model)
        with publishing(model.parent, engine, force, progress, is_new=False, check=check) as out:
            out.framework_python = python
            recipe = read_recipe(lines, model.parent, problems, out.secrets)
            for each in (*recipe.models, recipe.reid) if measure and not problems.found else ():
                if each and (command := each.options.reference):
                    with problems.noting(each.section, "reference"):
                        out.references[each.name] = Reference(
                            command, model.parent, reference_timeout, out.secrets.values
                        )
            return produce(recipe, problems, out)
    with concerning(model):
        flags = Flags(
            model=model,
            options=options,
            sources=sources,
            max_sources=max_sources,
            uris=tuple(map(anchored, uris)),
            sink=sink and checked_choice(sink, Sink),
            deepstream=deepstream,
            config_format=config_format and checked_choice(config_format, ConfigFormat),
        )
        place = model.parent if model.name == MANIFEST_NAME else model
        if (place / RECIPE_NAME).is_file():
            raise DsgenError("this is a project", f"name its recipe, {place / RECIPE_NAME}")
        home = place if (place / MANIFEST_NAME).is_file() else None
        if measure:
            raise DsgenError("--measure is for a recipe", "give the command with --reference")
        weights = None if home else find_weights(model)
        asked = options.reference and Reference(options.reference, Path(), reference_timeout)
        if unset and not home:
            raise DsgenError("only a bundle stores flags", "name its folder in the model's place")
    for path in filter(None, (options.labels, options.pictures) if home else (model,)):
        with concerning(path):
            path.stat()
    folder = Path(output or home or f"{weights.name if weights else model.stem}-deepstream")
    is_new = home is None or resolved(home) != resolved(folder)
    with publishing(folder, engine, force, progress, is_new=is_new, check=check, home=home) as out:
        out.references, out.framework_python = {"": asked} if asked else {}, python
        if weights:
            file = export_into(out, export_name(safe_name(weights.name)), weights, options)
            flags, out.copied_from[""] = replace(flags, model=file), model
        return write_bundle(flags, home, unset, out)
