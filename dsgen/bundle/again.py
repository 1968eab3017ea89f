"""Flags to a bundle: a new one, or one that keeps what it was made with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dsgen.bundle.produce import produce
from dsgen.bundle.publication import Publication
from dsgen.bundle.report import Generated
from dsgen.bundle.settings import Flags, stored_flags
from dsgen.deepstream.releases import choose_release
from dsgen.disk.files import resolved, sha256
from dsgen.errors import concerning
from dsgen.manifest import Manifest, read_manifest
from dsgen.plan.model import CALIBRATION_NAME
from dsgen.plan.pipeline import SOURCES_NAME
from dsgen.prepare.model import needs_the_original
from dsgen.recipe.problems import Problems


def write_bundle(
    flags: Flags, home: Path | None, unset: Sequence[str], out: Publication
) -> Generated:
    """`home` is the bundle whose stored flags these change, where they name no model."""
    origin, notes, lost = home and read_manifest(home), [], None
    if home and origin:
        was = stored_flags(origin, home, with_uris=not (flags.uris or "source" in unset))
        flags, out.origin = flags.over(was.without(unset)), origin
        is_open = flags.deepstream is None and "deepstream" not in unset
        if is_open and str(choose_release(None).value) != origin.deepstream:
            flags = replace(flags, deepstream=origin.deepstream)
        is_new_model = flags.model.is_file() and sha256(flags.model) != origin.source.get("sha256")
        if is_new_model:
            notes += [
                f"{flags.model} is not the file that it was, and the bundle now has the new model"
            ]
        lost = _lost_input(flags, was, origin)
        inputs = {(each.options.labels, each.options.pictures) for each in (flags, was)}
        if lost and (out.is_new or is_new_model or len(inputs) > 1):
            raise needs_the_original(lost)
        is_the_last_copy = resolved(was.options.calibration or home) == resolved(
            home / CALIBRATION_NAME
        )
        if is_the_last_copy and not (out.is_new or out.is_check or flags.options.calibration):
            out.draft.back_up(CALIBRATION_NAME)
    elif dropped := _dropped(out.earlier("").settings, flags):
        if "--source" in dropped and not out.is_check:  # nothing else has their addresses
            for name in {"deepstream_app.txt", SOURCES_NAME} & set(out.earlier("").files):
                if (out.folder / name).is_file():
                    out.draft.back_up(name)
        note = f"the bundle that was here had {', '.join(dropped)}, which this one has not; "
        notes += [note + "name the folder in the place of the model to keep a bundle's flags"]
    own = lost and out.folder / str(out.origin.plan.get("model") or out.origin.plan.get("engine"))
    with concerning(flags.model):
        recipe = replace(flags, model=own or flags.model).recipe(out.secrets, lost)
    if flags.model.is_relative_to(out.draft.path):  # an export, which moves in with the rest
        flags = replace(flags, model=out.folder / flags.model.relative_to(out.draft.path))
    out.settings = flags.stored(out.folder, recipe)
    result = produce(recipe, Problems(out.copied_from.get("", flags.model), at_once=True), out)
    return replace(result, notes=(*result.notes, *notes))


def _lost_input(flags: Flags, was: Flags, earlier: Manifest) -> Path | None:
    """Without its side files a model would lose its labels or its preprocessing, unnoticed."""
    if flags.options.labels != was.options.labels and flags.model.exists():
        return None
    names = earlier.cache.get("beside")
    beside = [flags.model.parent / str(name) for name in names] if isinstance(names, list) else []
    paths = flags.model, flags.options.labels, *beside
    return next((path for path in paths if path and not path.exists()), None)


def _dropped(earlier: Mapping[str, Any], flags: Flags) -> list[str]:
    """Those that the bundle in the folder was made with, and that this run lacks."""
    options, given = earlier.get("options"), flags.options.given()
    names = [name for name in options if name not in given] if isinstance(options, dict) else []
    names += [name for name in earlier if earlier[name] and not getattr(flags, name, True)]
    return ["--" + {"uris": "source"}.get(name, name).replace("_", "-") for name in names]
