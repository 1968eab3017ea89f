"""The validator's verdict on a draft. dsgen vouches for what it plans, not for the user's parts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dsgen.bundle.edits import read_config_text
from dsgen.deepstream.reader import parse
from dsgen.deepstream.syntax.document import Source
from dsgen.errors import DsgenError
from dsgen.findings import Finding
from dsgen.plan.pipeline import Pipeline
from dsgen.render.app_config import gie_group

_ABOUT_FILES = "DS3"


def vouch_for(
    pipeline: Pipeline, draft: Path, folder: Path, edited: Sequence[str]
) -> tuple[Finding, ...]:
    """The warnings, as if the draft were in its folder. An error of dsgen's own is raised."""
    from dsgen.validation.run import check_paths  # a run that changes nothing needs no validator

    findings, errors = [], []
    for found in check_paths([draft], pipeline.release):
        name = found.file.resolve().relative_to(draft)
        findings.append(replace(found, file=folder / name, source=""))
        if found.severity == "error" and not _is_theirs(found, name, pipeline):
            errors.append(findings[-1])
    if errors:
        listed = "".join(f"\n  {error}" for error in errors)
        undo = f"undo your edits of {', '.join(edited)}, or pass --force"
        raise DsgenError(f"the configs would not work:{listed}", undo if edited else errors[0].help)
    return tuple(finding for finding in findings if finding.severity == "warning")


def names_own_files(pipeline: Pipeline) -> bool:
    has_own = (m.is_as_is or m.preprocess_keys or m.options.tensor for m in pipeline.models)
    return pipeline.is_project and bool(pipeline.app_keys or pipeline.broker or any(has_own))


def _is_theirs(finding: Finding, name: Path, pipeline: Pipeline) -> bool:
    as_is = {gie_group(n): model.name for n, model in enumerate(pipeline.models) if model.is_as_is}
    groups = parse(Source(name, read_config_text(finding.file)), pipeline.release).groups.values()
    group = next((g.name for g in reversed(list(groups)) if g.at.line <= finding.line), "")
    is_missing = names_own_files(pipeline) and finding.code.startswith(_ABOUT_FILES)
    owned = map(name.is_relative_to, (*as_is.values(), *pipeline.files))
    return is_missing or any(owned) or group in as_is
