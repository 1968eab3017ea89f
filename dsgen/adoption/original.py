"""The one set-up that a path stands for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from dsgen.decision import Decision
from dsgen.deepstream.app.config import AppConfig
from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.formats import dropped_format
from dsgen.deepstream.paths import PathMap
from dsgen.deepstream.reader import Instance, Reader, System
from dsgen.deepstream.release_choice import Chooser, versions_in_paths
from dsgen.deepstream.releases import INSTALL_ROOT, RELEASES, Release
from dsgen.deepstream.syntax.document import Document, Source
from dsgen.disk.files import resolved
from dsgen.errors import DsgenError, a_few
from dsgen.findings import Finding
from dsgen.validation.missing import mount_of

VERSIONED_FOLDER = re.compile(r"/opt/nvidia/deepstream/deepstream-([0-9]+(?:\.[0-9]+)+)(?=/)")
_FULL_PATH = re.compile(r"""(?m)^[ \t]*[\w-]+[ \t]*[=:][ \t]*["']?(/[^"';\0\r\n]*[^"';\0\s])""")


def mounts_for(path: Path, given: PathMap) -> dict[Path, Path]:
    """Those that `validate` suggests. A config that one reveals may show another."""
    found: dict[Path, Path] = {}
    while True:
        reader = Reader({**found, **given})
        reader.setups(path, RELEASES[-1])
        named = ((m[1], s) for s in reader.sources.values() for m in _FULL_PATH.finditer(s.text))
        mounts = (
            mount_of(Path(text), source.path)
            for text, source in named
            if not (is_nvidias(text) or any(map(Path(text).is_relative_to, reader.path_map)))
        )
        # Two folders of the target may each have a labels.txt, and only one can be this one.
        if not (new := next((m for m in mounts if m and m[1] not in found.values()), None)):
            return found
        found[new[0]] = new[1]


def is_nvidias(path: str) -> bool:
    return path.startswith(f"{INSTALL_ROOT}/") and "/sources/" not in path


def read_original(
    path: Path, deepstream: str | None, path_map: PathMap
) -> tuple[System, Decision[Release]]:
    """The primary comes first. Refuses what DeepStream itself would not read."""
    chooser = Chooser(deepstream, [path])
    versions = versions_in_paths(Reader(path_map).setups(path, chooser.default.value))
    release, possible = chooser.choose(resolved(path if path.is_dir() else path.parent), versions)
    setup = _chosen(path, release.value, path_map)
    if release.origin == "assumed" and not _builds(setup, release.value):
        for older in filter(partial(_builds, setup), sorted(possible, reverse=True)):
            release = replace(release, value=older, reason="the newest that builds its models")
            setup = _chosen(path, older, path_map)
            break
    own = (finding for instance in setup.instances for finding in instance.own.findings)
    _check_readable([*(setup.app.findings if setup.app else ()), *own])
    if setup.app:
        setup = setup._replace(instances=tuple(_models(setup.app, setup.instances)))
    return setup, release


def _builds(setup: System, release: Release) -> bool:
    return not any(dropped_format(replace(i.config, release=release)) for i in setup.instances)


def _chosen(path: Path, release: Release, path_map: PathMap) -> System:
    reader = Reader(path_map)
    setups = reader.setups(path, release)
    _check_readable(reader.findings)
    apps = [setup for setup in setups if setup.app]
    if len(apps) > 1:
        raise _several("applications", [setup.source.path for setup in apps], path)
    if apps:
        return apps[0]
    instances = [instance for setup in setups for instance in setup.instances]
    if not instances:
        cause = "there is no config of deepstream-app or of nvinfer"
        raise DsgenError(cause, "name one, or a folder that has one", path)
    # A program of the user's loads these. Only one primary with its secondaries is unambiguous.
    instances.sort(key=lambda instance: instance.config["process-mode"])
    ids = {instance.config["gie-unique-id"] for instance in instances}
    modes = [instance.config["process-mode"] for instance in instances]
    if len(instances) > 1 and (modes.count(1) != 1 or len(ids) < len(instances)):
        raise _several("nvinfer configs", [instance.config.path for instance in instances], path)
    return System(instances[0].config.source, release, None, instances)


def _several(what: str, paths: Sequence[Path], folder: Path) -> DsgenError:
    return DsgenError(f"there are {len(paths)} {what}: {a_few(paths, 6)}", "name one", folder)


def _check_readable(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.severity == "error":
            is_text = finding.code not in ("DS001", "DS100")
            help = finding.help + "; `dsgen validate --fix` mends what it safely can" * is_text
            where = f"line {finding.line}: " * is_text
            raise DsgenError(where + finding.message, help, finding.file)


def _models(app: AppConfig, instances: Sequence[Instance]) -> Iterator[Instance]:
    """An nvinfer config that is not here counts as an empty one."""
    if app.primary is None:
        cause = "no [primary-gie] is enabled, and a project needs a model"
        raise DsgenError(cause, "enable it, or name an nvinfer config", app.source.path)
    if app.primary.value("plugin-type"):
        cause = "the primary does not run in nvinfer, for which alone dsgen writes projects"
        raise DsgenError(cause, "start from its ONNX file with `dsgen init`", app.source.path)
    read = {instance.gie.group.name: instance for instance in instances if instance.gie}
    for gie in (gie for gie in app.gies if not gie.value("plugin-type")):
        if not (text := gie.value("config-file", "")):
            cause = f"[{gie.group.name}] has no `config-file`"
            raise DsgenError(cause, "name its nvinfer config with that key", app.source.path)
        absent = Document(Source(Path(text), ""), {})
        own = InferConfig(absent.source.top, app.release, app.path_map, {}, {})
        config = own.overridden(app.overrides(gie))
        yield read.get(gie.group.name) or Instance(absent, own, config, app, gie)
