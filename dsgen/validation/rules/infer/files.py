"""DS3xx: the files that a config names."""

import errno
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dsgen.deepstream import releases
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.paths import as_logged, exists, same_file
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.document import Place, quoted
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.errors import DsgenError
from dsgen.findings import Finding, MissingFile, Severity
from dsgen.validation.disk import Disk
from dsgen.validation.subject import Subject, shown

_OF_A_BUILDER = ("custom-network-config", "model-file")


def unresolvable_paths(subject: Subject) -> Iterator[Finding]:
    """The parser resolves every path, also one that is overridden or never opened."""
    own = subject.instance.own
    for key in own.settings:
        path = own.file(key) if KEYS[key].kind == "path" else None
        if path is None or subject.disk.presence(path) != "missing":
            continue
        try:
            path.stat()
        except OSError as error:
            cause = (error.strerror or "").lower()
            is_old_rule = not subject.release.parses_missing_paths and own[key].startswith("/")
            if error.errno != errno.ENOENT or is_old_rule:
                message = f"nvinfer's parser refuses the path {quoted(own[key])}: {cause}"
                help = "up to 5.1 an absolute path must exist; " if is_old_rule else ""
                yield own.at(key).error("DS108", message, help + "correct the path")


def named_files(subject: Subject) -> Iterator[Finding]:
    config = subject.config
    needed = ["custom-lib-path"]
    if config.network_type != NetworkType.OTHER:
        needed.append("labelfile-path")
    if not config["input-tensor-from-meta"]:
        needed.append("mean-file")
    for key in needed:
        if path := config.file(key):
            at = config.at(key)
            yield from _uncompiled(subject, at, path) or needed_file(at, path, subject.disk)
    if (key := config.model_key or "") and (path := config.file(key)):
        yield from _model_file(subject, config.at(key), path)
    elif subject.has_own_builder and subject.builds:
        for key in _OF_A_BUILDER:
            if path := config.file(key):
                yield from needed_file(config.at(key), path, subject.disk, "warning")
    for key, setting in config.settings.items():
        if KEYS[key].kind == "path":
            yield from other_release_folder(setting.at, subject.release, subject.disk)


def unusable_files(subject: Subject) -> Iterator[Finding]:
    config = subject.config
    library, model = subject.readable("custom-lib-path"), subject.readable("onnx-file")
    if library and isinstance(fault := subject.disk.exports(library), DsgenError):
        message = f"nvinfer cannot load the library: {fault.cause}"
        yield config.at("custom-lib-path").error("DS304", message, fault.help)
    is_used = config.model_key == "onnx-file"
    if model and is_used and isinstance(error := subject.disk.onnx(model), DsgenError):
        message, at = f"the model cannot be read: {error.cause}", config.at("onnx-file")
        yield at.fault(not subject.loaded_engine, "DS304", message, error.help)


def needed_file(
    at: Place,
    path: Path,
    disk: Disk,
    severity: Severity = "error",
    help: str | None = None,
    starts_at: str | None = None,
) -> list[Finding]:
    """`starts_at` is where a relative path does, if not at the config's folder."""
    presence = disk.presence(path)
    if presence == "missing":
        message = f"`{at.key}` names a file that does not exist: {quoted(shown(path))}"
        help = help or _where_it_may_be(at, path, starts_at)
        return [about_missing(at.finding(severity, "DS301", message, help), at, path)]
    if presence == "unknown" and not disk.skip_files:
        message = f"paths under {releases.INSTALL_ROOT} are not checked: it is not installed here"
        return [at.note("DS302", message, "validate on the target")]
    if presence == "present" and not os.access(path, os.R_OK):
        message = f"`{at.key}` names a file that cannot be read"
        return [at.finding(severity, "DS304", message, "check its permissions")]
    return []


def about_missing(finding: Finding, at: Place, path: Path) -> Finding:
    """A path that `--map` has led here is no longer another machine's."""
    is_absolute = re.search(rf"(?<![-\w.]){re.escape(str(path.parent))}", at.source.text)
    return replace(finding, _missing=MissingFile(Path(os.path.normpath(path)), bool(is_absolute)))


def other_release_folder(at: Place, release: Release, disk: Disk) -> Iterator[Finding]:
    folder = re.search(rf"{releases.INSTALL_LINK}-([0-9]+\.[0-9]+)[.0-9]*", at.text)
    is_other = folder and folder[1] != releases.dotted(release.version[:2])
    if folder and is_other and disk.presence(Path(folder[0])) == "unknown":
        message = f"the path is in the folder of DeepStream {folder[1]}, not of {release}"
        help = f"use {releases.INSTALL_LINK}/, which every release links to its own folder"
        inner = at._replace(start=at.start + folder.start(), end=at.start + folder.end())
        yield at.warning("DS305", message, help, inner.replaced(releases.INSTALL_LINK))


def _model_file(subject: Subject, at: Place, path: Path) -> Iterator[Finding]:
    if subject.loaded_engine and subject.disk.presence(path) == "missing":
        message = "the model is not here; it is not needed while the engine loads"
        help = "keep it, for nvinfer cannot build again without it"
        yield about_missing(at.note("DS301", message, help), at, path)
    else:
        is_the_cause = subject.presence("model-engine-file") == "missing" and not subject.can_build
        yield from needed_file(at, path, subject.disk, "error" if is_the_cause else "warning")


def _uncompiled(subject: Subject, at: Place, path: Path) -> list[Finding]:
    folder = subject.config.source.folder
    manifest = subject.disk.manifest(folder) if subject.disk.presence(path) == "missing" else None
    if manifest and any(same_file(folder / str(name), path) for name in manifest.to_compile):
        help = f"run `make` in {quoted(shown(path.parent))} on the target"
        return [at.note("DS303", "the parser library is not compiled yet", help)]
    return []


def _where_it_may_be(at: Place, path: Path, starts_at: str | None) -> str:
    written = at.text.strip("\"'").removeprefix("file://")
    if written.startswith("~") or "$" in written:
        return "DeepStream expands neither `~` nor `$VAR`; write the path out"
    if written.startswith("/") and path.parts[:2] != Path(written).parts[:2]:
        return "`--map` has led here: put the file there, or correct the path"
    if written.startswith("/"):
        logged = as_logged(path)
        cut = f" (the log will show only {quoted(str(logged))})" if logged != path else ""
        return f"correct the path{cut}; for a path in a container, pass `--map FROM=TO`"
    if path.suffix == ".so" and exists(path.with_name("Makefile")):
        return f"compile it on the target: run `make` in {quoted(shown(path.parent))}"
    if starts_at:
        return f"correct the path, which starts at {starts_at}"
    if at.key == "custom-lib-path" and "/" not in written:
        return "nvinfer looks for a library only beside the config; give its path"
    if written and "\0" not in written and exists(Path(written)):
        return "a relative path starts at the config's folder, not at the working directory"
    return "correct the path, which starts at the config's folder"
