"""The report after `generate` and `init`: found, changed, assumed, and what to run next."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from dsgen.bundle.report import Bundle, Generated
from dsgen.cli.reports import as_row
from dsgen.cli.terminal import echo_json, echo_rows
from dsgen.manifest import MANIFEST_NAME
from dsgen.plan.model import LABELS_NAME
from dsgen.render.build_script import SCRIPT_NAME

_MOST_LISTED = 8
_PREPROCESSING = ("color", "scale, mean, std", "resize")


def echo_summary(result: Generated, as_json: bool, is_check: bool = False) -> None:
    if as_json:
        echo_json(_as_json(result))
    elif is_check:
        rows = {"Would write": result.written, "Would remove": result.removed}
        echo_rows(rows if any(rows.values()) else {"Checked": [f"{result.folder} is up to date"]})
    else:
        _echo_text(result)


def _as_json(result: Generated) -> dict[str, Any]:
    whole = asdict(replace(result, warnings=()))
    whole["warnings"] = list(map(as_row, result.warnings))
    for bundle, row in zip(result.bundles, whole["bundles"], strict=True):
        for name, decision in bundle.decisions.items():
            row["decisions"][name]["is_guess"] = decision.is_guess
    return whole


def _echo_text(result: Generated) -> None:
    for bundle in result.bundles:
        if result.recipe is None:
            echo_rows(_about_model(bundle, "--"))
        elif _touched(result, bundle):
            echo_rows({"Model": [bundle.folder.name], **_about_model(bundle, "")})
            click.echo()
    files = [name for name in result.written if not name.endswith(MANIFEST_NAME)]
    sources = f"{result.sources} source{'s' * (result.sources > 1)}"
    wrote = f"{_listed(files)} in {result.folder}, for {sources}"
    echo_rows(
        {
            "Wrote": [wrote if files else f"nothing: {result.folder} is up to date"],
            "Removed": [_listed(result.removed)] if result.removed else [],
            "Kept": [f"your version of {name} (delete it to get dsgen's)" for name in result.kept],
            "Saved": [f"your version of {name} as {copy}" for name, copy in result.saved.items()],
            "Recipe" if result.recipe else "Flags": result.recipe_lines
            and ["for the same edits, add:", *result.recipe_lines],
            "Note": result.notes,
            "Warning": [f"{finding} ({finding.help})" for finding in result.warnings],
            "Next": list(_next_steps(result)),
        }
    )


def _touched(result: Generated, bundle: Bundle) -> bool:
    """Whether the model, its engine or its labels are new, and so worth describing."""
    own = (name for name in result.written if name.startswith(f"{bundle.folder.name}/"))
    return any(name.endswith((".onnx", ".engine", LABELS_NAME)) for name in own)


def _about_model(bundle: Bundle, dashes: str) -> dict[str, Sequence[str]]:
    decisions = bundle.decisions
    family, size, layout = (decisions[name] for name in ("family", "width, height", "layout"))
    classes = f", {bundle.classes} class{'es' * (bundle.classes > 1)}" if bundle.classes else ""
    assumed = [
        f"{decision.value}: {decision.reason or decision.origin} "
        f"[{', '.join(dashes + option for option in name.split(', '))}]"
        for name, decision in decisions.items()
        if decision.is_guess and name != "precision"
    ]
    if any(decision.is_guess for name, decision in decisions.items() if name in _PREPROCESSING):
        how = '--reference "python demo.py {}"' if dashes else "reference = python demo.py {}"
        pictures = f", or labelled pictures can settle them [{dashes}pictures]" * bool(bundle.proof)
        assumed.append(f"these are guesses; the model's own script measures them [{how}]{pictures}")
    stated = [
        f"{decision.value} ({decision.provenance})"
        for name, decision in decisions.items()
        if not decision.is_guess
        and (decision.origin != "flag" or name == "labels")
        and name not in ("family", "layout")
        and (name != "width, height" or decision.origin != "graph")
    ]
    how = "" if family.is_guess else f" ({family.provenance})"
    return {
        "Found": [
            f"{bundle.task}{classes}, {size.value} {layout.value}; {family.value}{how}",
            *stated,
        ],
        "Changed": bundle.changes,
        "Proof": [str(bundle.proof)] if bundle.proof else [],
        "Output": [bundle.parser],
        "Assumed": assumed,
        "Engine": [f"{bundle.engine.name}: {bundle.engine_state} ({bundle.engine_note})"],
        "Note": bundle.notes,
    }


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= _MOST_LISTED else f"{len(names)} files"


def _next_steps(result: Generated) -> Iterator[str]:
    config = shlex.quote(str(result.bundles[0].config))
    if result.bundles[0].proof and "color" in result.bundles[0].decisions:  # it takes pictures
        yield f"dsgen preview {config} PICTURE   # here, on the CPU"
    scripts = [
        shlex.quote(f"./{bundle.folder.relative_to(result.folder) / SCRIPT_NAME}")
        for bundle in result.bundles
        if bundle.engine_state == "not built" or bundle.needs_compiling
    ]
    if result.folder != Path():
        yield f"cd {shlex.quote(str(result.folder))}" + ("   # on the target" if scripts else "")
    yield from scripts
    yield "python3 pipeline.py" if result.events else f"deepstream-app -c {result.app_config.name}"
