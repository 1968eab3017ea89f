"""A project against its recipe, which may have changed since the project was generated."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dsgen.deepstream.kinds import RECIPE_NAME
from dsgen.deepstream.syntax.document import Source
from dsgen.disk.files import sha256
from dsgen.errors import DsgenError
from dsgen.findings import Finding
from dsgen.manifest import MANIFEST_NAME, Manifest, read_manifest
from dsgen.options import typed_path
from dsgen.plan.app_checks import check_release
from dsgen.recipe.document import read_lines, read_sections
from dsgen.recipe.problems import Problems
from dsgen.recipe.read import digest_of, read_recipe
from dsgen.recipe.secrets import Secrets


def recipe_faults(path: Path) -> Iterator[Finding]:
    """Those that show without opening a model."""
    top, problems = Source(path, "").top, Problems(path)
    try:
        check_release(
            read_recipe(read_lines(path), path.parent, problems, Secrets(path.parent)), problems
        )
    except DsgenError as error:
        yield top.error("DS006", error.cause, error.help)
    for place, message in problems.found:
        yield top.error("DS006", f"{place}: {message}", "correct the recipe")
    if not problems.found and not (path.parent / MANIFEST_NAME).is_file():
        yield top.warning("DS007", "the project is not generated yet", _advice(path))


def staleness(folder: Path, manifest: Manifest) -> Iterator[Finding]:
    path = folder / Path(manifest.recipe.get("file", RECIPE_NAME)).name
    if not path.is_file():  # an image or a target need not have it
        return
    top = Source(path, "").top
    if not manifest.recipe:
        message = "an earlier dsgen generated this project, and did not note what the recipe said"
        yield top.note("DS007", message, _advice(path))
        return
    with suppress(DsgenError):  # DS006 tells of a recipe that cannot be read
        sections = read_sections(read_lines(path), Problems(path))
        changed = ["the recipe"] * (digest_of(sections) != manifest.recipe.get("digest"))
        for name, keys in {**sections["models"], "reid": sections["reid"]}.items():
            file = folder / typed_path((keys["file"] or "").replace("\\", "/"))
            made_from = (read_manifest(folder / name) or Manifest()).source
            if made_from and file.is_file() and sha256(file) not in made_from.values():
                changed.append(keys["file"])
        if changed:
            message = f"the project is stale: {changed[0]} has changed since it was generated"
            yield top.warning("DS007", message, _advice(path))


def _advice(path: Path) -> str:
    return f"run `{shlex.join(['dsgen', str(path)])}`"
