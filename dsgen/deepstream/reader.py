"""From the paths that a user gives to configs, each as the nvinfer that reads it will see it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.read import infer_config
from dsgen.deepstream.kinds import (
    CONFIG_SUFFIXES,
    Kind,
    candidates,
    is_program,
    kind_when_found,
    kind_when_named,
)
from dsgen.deepstream.paths import PathMap, exists, is_file
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.document import Document, Place, Source, has_error
from dsgen.deepstream.syntax.keyfile import parse_keyfile
from dsgen.errors import DsgenError
from dsgen.findings import Finding

if TYPE_CHECKING:
    from dsgen.deepstream.app.config import AppConfig, Section
    from dsgen.deepstream.plugins.config import Plugin
    from dsgen.deepstream.topology import Element, Topology

MAX_CONFIG_BYTES = 1 << 20


class Instance(NamedTuple):
    """One nvinfer element."""

    document: Document
    own: InferConfig
    """What its file says."""
    config: InferConfig
    """The same after the application's overrides."""
    app: "AppConfig | None" = None
    gie: "Section | None" = None
    element: "Element | None" = None
    unknown: frozenset[str] = frozenset()
    """Keys that a program sets to what only a run would show."""


class NamedFile(NamedTuple):
    """A file that a program gives an element."""

    at: Place
    path: Path
    is_sure: bool
    """That the program uses this very path."""
    namesake: Path | None


class System(NamedTuple):
    """An application or a program with all that it loads, or one config on its own."""

    source: Source
    release: Release
    app: "AppConfig | None" = None
    instances: Sequence[Instance] = ()
    plugins: "Sequence[Plugin]" = ()
    topology: "Topology | None" = None
    files: Sequence[NamedFile] = ()

    @property
    def sources(self) -> set[Source]:
        configs = (instance.own.source for instance in self.instances)
        return {self.source, *configs, *(plugin.source for plugin in self.plugins)}


class Reader:
    """`findings` collects the files that could not be read.

    `drafts` stand in for the text of files, by their real paths.
    """

    def __init__(self, path_map: PathMap, drafts: Mapping[Path, str] | None = None) -> None:
        self.findings: list[Finding] = []
        self.sources: dict[Path, Source] = {}
        self.path_map = path_map
        self._drafts = drafts or {}

    def setups(self, path: Path, release: Release) -> list[System]:
        """Applications and nvinfer configs alone. One that an application names counts once."""
        found = self.found([path], CONFIG_SUFFIXES)
        apps = [self.app(source, release) for source, kind in found if kind == "app"]
        taken = {part.own.source.real_path for setup in apps for part in setup.instances}
        alone = [s for s, kind in found if kind == "nvinfer" and s.real_path not in taken]
        return apps + [System(s, release, None, [self.instance(s, release)]) for s in alone]

    def found(self, paths: Iterable[Path], suffixes: tuple[str, ...]) -> list[tuple[Source, Kind]]:
        """The files that are named, and those of a known kind in the folders."""
        found: dict[Path, tuple[Source, Kind]] = {}
        for path in paths:
            if not os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` raises for a long name
                if (source := self._read(path)) and self.admit(source):
                    found[source.real_path] = source, kind_when_named(source)
                continue
            for file in candidates(path, suffixes, self._passed_over):
                source = self._read(file, found=True)
                if source and (kind := kind_when_found(_as_meant(source))) and self.admit(source):
                    found[source.real_path] = source, kind
        return list(found.values())

    def open(self, path: Path) -> Source | None:
        """A file that may or may not be there, and that is not counted as checked."""
        is_readable = is_file(path) and os.access(path, os.R_OK)
        source = self._read(path, found=True) if is_readable else None
        return source if source and len(source.text) <= MAX_CONFIG_BYTES else None

    def app(self, source: Source, release: Release) -> System:
        # Late, like PyYAML: checking one nvinfer config is mostly start-up time.
        from dsgen.deepstream.app.config import app_config
        from dsgen.deepstream.app.keys import MAX_SECONDARIES

        document = parse(source, release)
        app = app_config(document, release, self.path_map)
        if source.is_yaml and "source" in app.sections:
            table = self.follow(app.file(app.sections["source"], "csv-file-path"))
            app = app_config(document, release, self.path_map, table)
        instances = []
        for gie in app.gies[: MAX_SECONDARIES + 1]:  # deepstream-app refuses more
            path = None if gie.value("plugin-type") else app.file(gie, "config-file")
            # The name as written decides between YAML and a key file.
            if path and (named := self.follow(as_written(path, source, gie.value("config-file")))):
                alone = self.instance(named, release)
                config = alone.own.overridden(app.overrides(gie))
                instances.append(alone._replace(config=config, app=app, gie=gie))
        return System(source, release, app, instances)

    def follow(self, path: Path | None) -> Source | None:
        """That the file is missing is for the rules to say, at the key that names it."""
        source = self._read(path) if path and is_file(path) else None
        return source if source and self.admit(source) else None

    def instance(self, source: Source, release: Release) -> Instance:
        document = parse(source, release)
        config = infer_config(document, release, self.path_map)
        return Instance(document, config, config)

    def _read(self, path: Path, found: bool = False) -> Source | None:
        try:
            if exists(path) and not is_file(path):  # opening a pipe would wait for ever
                if found:
                    return None
                raise OSError(0, "not a regular file", str(path))
            with path.open("rb") as file:
                text = file.read(MAX_CONFIG_BYTES + 1).decode(errors="surrogateescape")
        except OSError as error:
            if found:
                self._passed_over(error, path)
            else:
                message = f"cannot read the file: {_cause(error)}"
                self.findings.append(_about(path, "DS100", message, "check the path"))
            return None
        source = Source(path, text)
        source.text = self._drafts.get(source.real_path, text)
        # One spelling for each file, so that its findings are told once.
        known = self.sources.get(source.real_path)
        return known if known and known.is_yaml == source.is_yaml else source

    def admit(self, source: Source) -> bool:
        if source.wide_encoding:
            # yaml-cpp and some compilers read it, so there the limit may be dsgen's alone.
            code = "DS001" if source.is_yaml or is_program(source) else "DS101"
            message = f"the file is {source.wide_encoding[:6].upper()}, not UTF-8"
            self.findings.append(_about(source.path, code, message, "save it as UTF-8"))
            return False
        if len(source.text.encode(errors="surrogateescape")) <= MAX_CONFIG_BYTES:
            self.sources.setdefault(source.real_path, source)
            return True
        message = f"not checked: the file is larger than {MAX_CONFIG_BYTES >> 20} MiB"
        help = "name the config, which is a small text file"
        self.findings.append(_about(source.path, "DS001", message, help))
        return False

    def _passed_over(self, error: OSError, path: Path | None = None) -> None:
        top = Source(path or Path(error.filename), "").top
        help = "check its permissions, or the link's target"
        self.findings.append(top.warning("DS002", f"not checked: {_cause(error)}", help))


def parse(source: Source, release: Release | None) -> Document:
    """The file's groups, in the syntax that its name selects."""
    if source.is_yaml and release and not release.reads_yaml:
        message = f"DeepStream {release} cannot read YAML, which came with 6.1"
        help = "write the config as a key file (.txt)"
        return Document(source, {}, (_about(source.path, "DS109", message, help),))
    return _parsed(source)


@lru_cache(maxsize=32)  # an edit is tried under every release
def _parsed(source: Source) -> Document:
    if source.is_yaml:
        from dsgen.deepstream.syntax.yamlfile import parse_yaml  # PyYAML is slow to import

        document = parse_yaml(source)
    else:
        document = parse_keyfile(source)
    if "\0" in source.text and has_error(document.findings):
        message, help = "this is a binary file", "name a config, which is text"
        return Document(source, {}, (_about(source.path, "DS101", message, help),))
    return document


def as_written(path: Path, naming: Source, text: str) -> Path:
    """Spelt from the path that the user gave, if that leads there, so that findings read alike."""
    written = Path(os.path.normpath(naming.path.parent / text))
    return written if exists(written) and exists(path) and written.samefile(path) else path


def small_text(path: Path) -> str:
    """Empty for what is absent, no regular file, or too large."""
    is_small = is_file(path) and path.stat().st_size <= MAX_CONFIG_BYTES
    return path.read_text("utf-8", "replace") if is_small else ""


def read_configs(path: Path, release: Release) -> list[Instance]:
    """Every nvinfer that a config or a folder describes. Refuses what DeepStream would refuse."""
    reader = Reader({})
    setups = reader.setups(path, release)
    instances = [instance for setup in setups for instance in setup.instances]
    findings = [*reader.findings, *(f for s in setups if s.app for f in s.app.findings)]
    for finding in [*findings, *(f for instance in instances for f in instance.own.findings)]:
        if finding.severity == "error":
            raise DsgenError(f"line {finding.line}: {finding.message}", finding.help, finding.file)
    for app in filter(None, (setup.app for setup in setups)):
        for gie in app.gies:
            file = app.file(gie, "config-file")
            if not (gie.value("plugin-type") or (file and is_file(file))):
                cause = f"the `config-file` of [{gie.group.name}] is missing"
                raise DsgenError(cause, "correct its path", app.source.path)
    if not instances:
        raise DsgenError("no nvinfer config was found", "name one, or a folder that has one", path)
    return instances


def _as_meant(source: Source) -> Source:
    if source.wide_encoding is None:
        return source
    data = source.text.encode(errors="surrogateescape")
    return Source(source.path, data.decode(source.wide_encoding, "replace"))


def _about(path: Path, code: str, message: str, help: str) -> Finding:
    return Source(path, "").top.error(code, message, help)


def _cause(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
