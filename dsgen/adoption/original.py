"""The one set-up that a path stands for."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from dsgen.decision import Decision
from dsgen.deepstream.app.config import AppConfig
from dsgen.deepstream.paths import PathMap
from dsgen.deepstream.reader import Instance, Reader, Setup
from dsgen.deepstream.release_choice import Chooser, versions_in_paths
from dsgen.deepstream.releases import Release
from dsgen.disk.files import resolved
from dsgen.errors import DsgenError
from dsgen.findings import Finding

VERSIONED_FOLDER = re.compile(r"/opt/nvidia/deepstream/deepstream-([0-9]+(?:\.[0-9]+)+)(?=/)")
_MOST_LISTED = 6


def read_original(
    path: Path, deepstream: str | None, path_map: PathMap
) -> tuple[Setup, Decision[Release]]:
    """The primary comes first. Refuses what DeepStream itself would not read."""
    chooser = Chooser(deepstream, [path])
    versions = versions_in_paths(Reader(lambda _: chooser.default.value, path_map).setups([path]))
    release = chooser.choose(resolved(path if path.is_dir() else path.parent), versions).release
    setup = _chosen(path, release.value, path_map)
    own = (finding for instance in setup.instances for finding in instance.own.findings)
    _check_readable([*(setup.app.findings if setup.app else ()), *own])
    if setup.app:
        _check_models(setup.app, setup.instances)
    return setup, release


def _chosen(path: Path, release: Release, path_map: PathMap) -> Setup:
    reader = Reader(lambda _: release, path_map)
    setups = reader.setups([path])
    _check_readable(reader.findings)
    apps = [setup for setup in setups if setup.app]
    if len(apps) > 1:
        raise _several("applications", [s.app.source.path for s in apps if s.app], path)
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
    return Setup(None, tuple(instances))


def _several(what: str, paths: Sequence[Path], folder: Path) -> DsgenError:
    names = [*map(str, paths[:_MOST_LISTED]), *["..."] * (len(paths) > _MOST_LISTED)]
    return DsgenError(f"there are {len(paths)} {what}: {', '.join(names)}", "name one", folder)


def _check_readable(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.severity == "error":
            is_text = finding.code not in ("DS001", "DS100")
            help = finding.help + "; `dsgen validate --fix` mends what it safely can" * is_text
            where = f"line {finding.line}: " * is_text
            raise DsgenError(where + finding.message, help, finding.file)


def _check_models(app: AppConfig, instances: Sequence[Instance]) -> None:
    if app.primary is None:
        cause = "no [primary-gie] is enabled, and a project needs a model"
        raise DsgenError(cause, "enable it, or name an nvinfer config", app.source.path)
    if app.primary.value("plugin-type"):
        cause = "the primary does not run in nvinfer, for which alone dsgen writes projects"
        raise DsgenError(cause, "start from its ONNX file with `dsgen init`", app.source.path)
    read = {instance.gie.group.name for instance in instances if instance.gie}
    for gie in app.gies:
        if gie.group.name not in read and not gie.value("plugin-type"):
            text = gie.value("config-file", "")
            help = "correct its `config-file`"
            if text.startswith("/"):
                help += f", or say where that folder is here: --map {Path(text).parent}=FOLDER"
                help += " (`dsgen validate` looks for it)"
            cause = f"the nvinfer config of [{gie.group.name}] is missing: `{text}`"
            raise DsgenError(cause.removesuffix(": ``"), help, app.source.path)
