"""`dsgen adopt`: a hand-written set-up to a project with a recipe."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dsgen.adoption.adoption import Adoption, told
from dsgen.adoption.files import Carrier
from dsgen.adoption.original import mounts_for, read_original
from dsgen.bundle.originals import write_project
from dsgen.bundle.publication import publishing
from dsgen.bundle.report import Generated
from dsgen.decision import Decision
from dsgen.deepstream.kinds import RECIPE_NAME
from dsgen.disk.files import resolved
from dsgen.errors import DsgenError, concerning
from dsgen.findings import missing_file_of
from dsgen.options import EngineMode, StrPath
from dsgen.progress import Progress, silent
from dsgen.recipe.text import render_whole_recipe
from dsgen.validation.subject import shown


@dataclass(frozen=True, kw_only=True)
class Adopted:
    project: Generated
    """Its `warnings` hold the faults that came along with the models that are kept as they are."""
    deepstream: Decision[str]
    models: Mapping[str, str]
    """By name: that dsgen prepares it, or why it is kept as it is."""
    changed: tuple[str, ...]
    not_carried: tuple[str, ...]
    to_do: tuple[str, ...]
    """The project does not run before these are done."""


def adopt(
    config: StrPath,
    output: StrPath,
    *,
    deepstream: str | None = None,
    as_is: bool = False,
    path_map: Mapping[str, StrPath] | None = None,
    engine: EngineMode = "auto",
    force: bool = False,
    progress: Progress = silent,
) -> Adopted:
    """Write a project that does what a deepstream-app config, or nvinfer's configs, do.

    `config` may be their folder. With `deepstream`, the project is for that release. dsgen
    prepares a model only where a trial gives the original's results, and with `as_is` none.
    `path_map` leads from folders on the target to folders here.
    """
    path, folder = Path(config), Path(output)
    mapping = {Path(there): Path(here) for there, here in (path_map or {}).items()}
    with concerning(path):
        if path.name == RECIPE_NAME or (path / RECIPE_NAME).is_file():
            help = "for another release, set `deepstream` in its recipe and run dsgen on that"
            raise DsgenError("this is a project already", help)
    mounts = mounts_for(path, mapping)
    setup, release = read_original(path, deepstream, mounts | mapping)
    top = setup.source
    configs = [top.real_path, *(instance.config.source.real_path for instance in setup.instances)]
    if any(file.is_relative_to(resolved(folder)) for file in configs):
        raise DsgenError("the set-up itself is in this folder", "name another", folder)
    with publishing(folder, engine, force, progress, is_new=True) as out:
        out.inputs += configs
        with concerning(top.path):
            files = Carrier(top.folder, mounts | mapping, out.secrets, is_upgrade=bool(deepstream))
            adoption = Adoption(setup, files, out)
            text = render_whole_recipe(adoption.recipe(release.value, as_is))
        adoption.copy_files()
        try:
            result = write_project(text, out)
        except DsgenError as error:
            help = f"mend the set-up first; `dsgen validate {path}` shows its faults at their lines"
            raise DsgenError(f"it cannot become a project: {error.cause}", help, top.path) from None
    ledger = adoption.finished(result, release.value)
    for there, here in mounts.items():
        ledger.changed.append(f"files under {there} were taken from {shown(here)} [--map]")
    # That a file is missing stands in the list of things to do.
    faults = (f for f in result.warnings if not ledger.asks_for(missing_file_of(f)))
    return Adopted(
        project=replace(result, warnings=tuple(faults)),
        deepstream=release.shown(f"DeepStream {release.value}"),
        models=adoption.verdicts,
        changed=told(ledger.changed),
        not_carried=told(ledger.not_carried),
        to_do=told(ledger.to_do),
    )
