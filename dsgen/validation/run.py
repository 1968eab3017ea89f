"""One run of the validator over some paths: reading, choosing releases, checking and mending."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dsgen.decision import Decision
from dsgen.deepstream.kinds import RECIPE_NAME, is_program, is_recipe
from dsgen.deepstream.project import Project, Reading
from dsgen.deepstream.reader import Reader, System
from dsgen.deepstream.release_choice import Chooser, ReleaseChoice, versions_in_paths
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.document import Source, has_error
from dsgen.deepstream.topology import Topology
from dsgen.errors import DsgenError, concerning
from dsgen.findings import Edit, Finding, edit_of
from dsgen.frameworks.reference import Reference
from dsgen.progress import Progress, counted, silent
from dsgen.validation.checks import check_system
from dsgen.validation.context import Context, Platform
from dsgen.validation.disk import Disk
from dsgen.validation.ignoring import is_waived
from dsgen.validation.missing import folded, seen_through, shown_mounts
from dsgen.validation.safe_edits import with_safe_edits
from dsgen.validation.subject import shown

if TYPE_CHECKING:
    from dsgen.model.info import ModelInfo
    from dsgen.prepare.measure import Measured

_MAX_FIX_ROUNDS = 50


@dataclass(frozen=True)
class Validation:
    findings: tuple[Finding, ...]
    """By file and line. After `fix`, those that remain."""
    files: tuple[Path, ...]
    """The configs and programs that were read."""
    releases: tuple[Decision[str], ...]
    """The DeepStream releases that they were judged for."""
    fixed: tuple[Path, ...] = ()
    diff: str = ""
    """The safe edits as a unified diff, where `fix` or `diff` was asked for."""

    def passed(self, strict: bool = False) -> bool:
        """Whether there is no error; with `strict`, no warning either."""
        failing = ("error", "warning") if strict else ("error",)
        return not any(finding.severity in failing for finding in self.findings)


def check_paths(paths: list[Path], release: Release) -> tuple[Finding, ...]:
    """For configs that dsgen has just written, or is about to run."""
    run = Validator(paths, str(release), Disk(False), {}, ("DS007",), None, silent)
    return run.check({})[0].findings


class _Case(NamedTuple):
    system: System
    read: Reading
    choice: ReleaseChoice


class Validator:
    def __init__(
        self,
        paths: list[Path],
        deepstream: str | None,
        disk: Disk,
        path_map: Mapping[Path, Path],
        ignore: tuple[str, ...],
        platform: Platform | None,
        progress: Progress,
        reference: Reference | None = None,
    ) -> None:
        self._reference, self._measured = reference, list["Measured"]()
        is_bare = {p: is_recipe(p / RECIPE_NAME) and not disk.manifest(p) for p in paths}
        paths = [path / RECIPE_NAME if is_bare[path] else path for path in paths]
        self._recipes = [path for path in paths if is_recipe(path)]
        paths = list(
            dict.fromkeys(path.parent if path in self._recipes else path for path in paths)
        )
        self._paths, self._disk, self._path_map, self._ignore = paths, disk, path_map, ignore
        self._platform, self._progress = platform, progress
        self._chooser = Chooser(deepstream, paths)
        self._followed: dict[Path, list[Topology]] = {}

    def check(self, drafts: Mapping[Path, str]) -> tuple[Validation, Mapping[Path, Source]]:
        """`drafts` stand in for files. Also gives the texts that were judged, by real path."""
        result, sources = self._check(drafts, self._path_map)
        if mounts := shown_mounts(result.findings):
            mapped, sources = self._check(drafts, {**mounts, **self._path_map})
            result = replace(mapped, findings=tuple(seen_through(mapped.findings, result.findings)))
        ordered = _in_order(folded(_in_order(result.findings)))
        return replace(result, findings=tuple(ordered)), sources

    def _check(
        self, drafts: Mapping[Path, str], path_map: Mapping[Path, Path]
    ) -> tuple[Validation, Mapping[Path, Source]]:
        reader = Reader(path_map, drafts)
        self._progress("looking for configs and programs")
        readings = Project(reader, self._paths, self._followed).readings(self._progress)
        cases = list(self._cases([(read(self._chooser.default.value), read) for read in readings]))
        configs = {i.config.source.real_path for case in cases for i in case.system.instances}
        if self._reference and len(configs) != 1 and not has_error(reader.findings):
            cause = f"a reference is for one nvinfer config, and there are {len(configs)}"
            raise DsgenError(cause, "name the config of the model that the script runs")
        # A config that several set-ups load must go on suiting each of them.
        needed: dict[Path, set[Release]] = defaultdict(set)
        for system, _, choice in cases:
            for source in system.sources:
                needed[source.real_path].update(choice.possible)
        checked = counted(cases, "checking", self._progress)
        findings = [finding for case in checked for finding in self._judged(case, needed)]
        releases = [choice.release.shown(str(choice.release.value)) for *_, choice in cases]
        findings += self._of_projects(cases)
        if not (cases or self._recipes or has_error(reader.findings)):
            findings.append(_nothing_checked(self._paths))
        by_name = {source.path: source for source in reader.sources.values()}
        # A config that several pipelines load has its faults once.
        distinct: dict[Finding, Finding] = {}
        for finding in reader.findings + findings:
            distinct.setdefault(replace(finding, help=""), finding)
        kept = (
            finding
            for finding in distinct.values()
            if not finding.code.startswith(self._ignore)
            and not (finding.file in by_name and is_waived(finding, by_name[finding.file]))
        )
        result = Validation(tuple(_in_order(kept)), tuple(by_name), tuple(dict.fromkeys(releases)))
        return result, reader.sources

    def _of_projects(self, cases: Sequence[_Case]) -> Iterator[Finding]:
        folders = {case.system.source.folder for case in cases if case.system.app}
        manifests = ((folder, self._disk.manifest(folder)) for folder in folders)
        projects = {folder: own for folder, own in manifests if own and "models" in own.plan}
        if projects or self._recipes:
            from dsgen.validation.recipes import recipe_faults, staleness

            yield from (found for path in self._recipes for found in recipe_faults(path))
            for folder, manifest in projects.items():
                yield from staleness(Path(shown(folder)), manifest)

    def _cases(self, systems: Sequence[tuple[System, Reading]]) -> Iterator[_Case]:
        own = [versions_in_paths([system]) for system, _ in systems]
        nearby: dict[Path, set[str]] = defaultdict(set)
        for (system, _), versions in zip(systems, own, strict=True):
            nearby[system.source.folder] |= versions
        for (system, read), versions in zip(systems, own, strict=True):
            folder = system.source.folder
            choice = self._made_for(folder) or self._chooser.choose(
                folder, versions, nearby[folder]
            )
            release = choice.release.value
            yield _Case(system if system.release == release else read(release), read, choice)

    def _made_for(self, folder: Path) -> ReleaseChoice | None:
        if self._chooser.default.origin == "flag" or not self._disk.manifest(folder):
            return None
        from dsgen.manifest import release_of

        release = release_of(folder)
        return ReleaseChoice(release, [release.value]) if release else None

    def _measure(self, model: "ModelInfo") -> "Measured":
        """Once, though the config is checked again after each edit."""
        from dsgen.frameworks.recording import record
        from dsgen.prepare.measure import measure

        if self._reference and not self._measured:
            self._progress("running the reference")
            with concerning(model.path):
                self._measured.append(measure(model, partial(record, self._reference)))
        return self._measured[0]

    def _judged(self, case: _Case, needed: Mapping[Path, set[Release]]) -> list[Finding]:
        system, read, (release, _) = case
        measure = self._measure if self._reference else None
        context = Context(self._disk, release.is_guess, self._platform, measure)
        findings = [
            _without_edit_of_a_program(finding)
            for finding in check_system(system, context)
            # The folder is of a release that dsgen does not know, and so may be the right one.
            if not (finding.code == "DS305" and release.origin == "assumed")
        ]
        return with_safe_edits(
            findings, system.release, needed, lambda other: check_system(read(other), context)
        )


def _nothing_checked(paths: Sequence[Path]) -> Finding:
    """A commit hook may name only files that are no configs, and must not fail for that."""
    folder = next(filter(os.path.isdir, paths), None)
    top = Source(folder or next(iter(paths), Path()), "").top
    message = "nothing was checked: no DeepStream config or pipeline was found"
    help = "name the folder that has them, or a config of an unusual name itself"
    return top.finding("error" if folder or not paths else "warning", "DS005", message, help)


def _in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (str(f.file), f.line, f.column, f.code))


def _without_edit_of_a_program(finding: Finding) -> Finding:
    edit = edit_of(finding)
    return replace(finding, _edit=None) if edit and is_program(Source(edit.file, "")) else finding


def mended(
    run: Validator, first: Validation, originals: Mapping[Path, Source], write: bool
) -> Validation:
    """One edit may uncover another, so all are made in memory and each file is written once."""
    from dsgen.validation.fixing import edited, save, unified_diff

    result, sources = first, originals
    drafts: dict[Path, str] = {}
    for _ in range(_MAX_FIX_ROUNDS):
        edits: dict[Path, list[Edit]] = defaultdict(list)
        for edit in filter(None, map(edit_of, result.findings)):
            edits[edit.file].append(edit)
        if not edits:
            break
        originals = {**sources, **originals}
        drafts |= {path: edited(sources[path].text, own) for path, own in edits.items()}
        result, sources = run.check(drafts)
    changes = [(originals[path], text) for path, text in sorted(drafts.items())]
    diff = "".join(unified_diff(source.path, source.text, text) for source, text in changes)
    if not write:
        return replace(first, diff=diff)
    fixed, failures = [], []
    for source, text in changes:
        try:
            save(source.path, source.text, text)
            fixed.append(source.path)
        except DsgenError as error:
            failures.append(source.top.error("DS004", f"not fixed: {error.cause}", error.help))
    if failures:
        result, _ = run.check({})
    return replace(result, findings=(*failures, *result.findings), fixed=tuple(fixed), diff=diff)
