"""A fresh clone lacks many files for few reasons. Each reason is told once."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from dsgen.deepstream.paths import as_logged, exists
from dsgen.findings import Finding, missing_file_of
from dsgen.validation.subject import shown

_KINDS = {
    **dict.fromkeys(("onnx-file", "tlt-encoded-model", "model-file", "uff-file"), "model"),
    "custom-network-config": "model",
    **dict.fromkeys(("onnxFile", "tltEncodedModel", "uffFile", "modelEngineFile"), "model"),
    **dict.fromkeys(("custom-lib-path", "path"), "library"),
    **dict.fromkeys(("uri", "list"), "video"),
    "model-engine-file": "engine",
}
_HELP = {
    "model": "download or export the models; `--skip-files` checks the configs without them",
    "library": "compile them on the target; `--skip-files` checks the configs without them",
}
_SEVERITIES = ("error", "warning", "note")
_PARENTS_TRIED, _NAMES_SHOWN = 4, 3

Fit = Callable[[Path, Path, Path], bool]


def shown_mounts(findings: Sequence[Finding]) -> dict[Path, Path]:
    """From folders that only the target has, to those here that hold a file named in them."""
    mounts = _mounts(findings, _has_the_file)
    return {there: here for there, here in mounts.items() if not exists(there)}


def mount_of(path: Path, config: Path) -> tuple[Path, Path] | None:
    """As `shown_mounts` finds it, for one full path that the config names."""
    mount = None if exists(path) else _mount(path, config, _has_the_file)
    return mount if mount and not exists(mount[0]) else None


def seen_through(mapped: Sequence[Finding], unmapped: Sequence[Finding]) -> list[Finding]:
    """The findings of a check with the shown mounts, but each missing file as it is written.

    Nobody has confirmed the mounts, so nothing fails or is edited on their account.
    """
    sure = {finding: finding for finding in unmapped}
    others = (sure.get(f) or _assumed(f) for f in mapped if not missing_file_of(f))
    return [*filter(missing_file_of, unmapped), *others]


def _assumed(finding: Finding) -> Finding:
    help = f"{finding.help} (this assumes the `--map` that dsgen suggests)"
    severity = "warning" if finding.severity == "error" else finding.severity
    return replace(finding, severity=severity, help=help, _edit=None)


def folded(findings: Sequence[Finding]) -> list[Finding]:
    """The gravest finding of each reason stands for the rest."""
    absent = [(f, missing) for f in findings if (missing := missing_file_of(f))]
    mounts, likely = _mounts(findings, _has_the_file), _mounts(findings, _has_its_folder)
    for there in sorted(likely):  # a folder's name alone does not outweigh a mount above it
        if not any(map(there.is_relative_to, mounts)):
            mounts[there] = likely[there]
    groups: dict[tuple[Path | str, str, bool], list[Finding]] = {}
    for finding, (path, is_absolute) in absent:
        fitting = [there for there in mounts if is_absolute and path.is_relative_to(there)]
        mount = max(fitting, key=lambda there: len(there.parts), default=None)
        folder = as_logged(path)
        is_elsewhere = is_absolute and folder != path
        reason = mount or (folder if is_elsewhere else _KINDS.get(finding.key or "", folder))
        groups.setdefault((reason, finding.code, finding.severity == "note"), []).append(finding)
    told = [_one_for(group, reason, mounts) for (reason, *_), group in groups.items()]
    # That DeepStream is not installed is one reason too, however many of its files are named.
    uninstalled = [finding for finding in findings if finding.code == "DS302"]
    rest = [f for f in findings if f.code != "DS302" and not missing_file_of(f)]
    return rest + told + uninstalled[:1]


def _mounts(findings: Sequence[Finding], fits: Fit) -> dict[Path, Path]:
    absent = ((missing_file_of(finding), finding.file) for finding in findings)
    found = (_mount(it.path, config, fits) for it, config in absent if it and it.is_absolute)
    return dict(filter(None, found))


def _mount(path: Path, config: Path, fits: Fit) -> tuple[Path, Path] | None:
    """The folder on the target and the one here under which the longest end of `path` fits."""
    folders = Path(os.path.realpath(config)).parents[:-1][:_PARENTS_TRIED]
    pairs = product(reversed(path.parents[:-1]), folders)
    return next((_within_the_project(path, *pair) for pair in pairs if fits(path, *pair)), None)


def _has_the_file(path: Path, there: Path, here: Path) -> bool:
    return exists(here / path.relative_to(there))


def _has_its_folder(path: Path, there: Path, here: Path) -> bool:
    inner = here / path.parent.relative_to(there)
    return not exists(there) and (inner != here or there.name == here.name) and exists(inner)


def _within_the_project(path: Path, there: Path, here: Path) -> tuple[Path, Path]:
    """A clone often has the name of its mount, which is no reason to map the folder above it."""
    start = Path.cwd()
    if start.is_relative_to(here) and path.is_relative_to(inner := there / start.relative_to(here)):
        return inner, start
    return there, here


def _one_for(group: list[Finding], reason: object, mounts: dict[Path, Path]) -> Finding:
    first = min(group, key=lambda finding: _SEVERITIES.index(finding.severity))
    paths = list(
        dict.fromkeys(missing.path for f in (first, *group) if (missing := missing_file_of(f)))
    )
    message, help = first.message, first.help
    if others := paths[1:]:
        names = ", ".join(path.name for path in others[:_NAMES_SHOWN])
        message += f"; {len(others)} more {'is' if len(others) == 1 else 'are'} missing alike"
        message += f" ({names}{', ...' * (len(others) > _NAMES_SHOWN)})"
        help = _HELP.get(str(reason), help)
    elif len(group) > 1:
        message += f"; it is named in {len(group)} places"
    if isinstance(reason, Path) and reason in mounts:
        flag = shlex.quote(f"{reason}={shown(mounts[reason])}")
        help = f"if the path is a container's or another machine's, pass `--map {flag}`"
    return replace(first, message=message, help=help)
