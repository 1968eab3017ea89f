"""A whole project: its applications and programs, each with every config that it loads."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, cast

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.keys import ELEMENT_PROPERTIES, KEYS
from dsgen.deepstream.kinds import (
    CONFIG_SUFFIXES,
    PROGRAM_SUFFIXES,
    Kind,
    candidates,
    kind_when_found,
)
from dsgen.deepstream.paths import exists, resolve
from dsgen.deepstream.reader import NamedFile, Reader, System, as_written, parse
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.document import Place, Source
from dsgen.deepstream.syntax.settings import Setting
from dsgen.deepstream.syntax.values import BadValue
from dsgen.deepstream.topology import GIES, Element, Topology
from dsgen.errors import DsgenError
from dsgen.progress import Progress, counted

if TYPE_CHECKING:
    from dsgen.deepstream.app.config import AppConfig
    from dsgen.deepstream.plugins.config import Plugin

CONFIG_PROPERTIES: dict[str, tuple[str, Kind]] = {
    "nvinfer": ("config-file-path", "nvinfer"),
    "nvinferserver": ("config-file-path", "inferserver"),
    "nvdspreprocess": ("config-file", "preprocess"),
    "nvdsanalytics": ("config-file", "analytics"),
    "nvtracker": ("ll-config-file", "tracker"),
    "nvmsgconv": ("config", "converter"),
}
_OTHER_FILES = {"nvtracker": ("ll-lib-file",), "nvmsgbroker": ("proto-lib", "config")}
_BLANK = re.compile(r"(?m)^[^#\n]*\$\{\w")
_PARENTS_TRIED = 3
_MAX_LISTED = 20_000


Reading = Callable[[Release], System]
"""A system as a release would read it."""


class Project:
    """`followed` keeps each program's pipelines for a later run, since following it is slow."""

    def __init__(
        self, reader: Reader, paths: Sequence[Path], followed: dict[Path, list[Topology]]
    ) -> None:
        self._reader, self._paths, self._followed = reader, paths, followed
        self._found = reader.found(paths, CONFIG_SUFFIXES + PROGRAM_SUFFIXES)
        self._loaded: set[Path] = set()

    def readings(self, progress: Progress) -> Iterator[Reading]:
        """A config that an application or a program loads is not also taken on its own.

        Each must be read before the next is asked for, to show which configs are loaded.
        """
        yield from (partial(self._app, source) for source, kind in self._found if kind == "app")
        yield from (partial(self._program, topology) for topology in self._pipelines(progress))
        for source, kind in self._found:
            if source.real_path in self._loaded or kind == "app" or kind == "program":
                continue
            if kind == "unchecked":
                message = "this is the config of a plugin or program that dsgen does not check"
                self._reader.findings.append(source.top.note("DS003", message, "nothing to do"))
            elif (
                kind != "nvinfer" and source.path not in self._paths and _BLANK.search(source.text)
            ):
                message = "this seems to be a template, since it has `${...}` and nothing loads it"
                self._reader.findings.append(source.top.note("DS003", message, "fill it in first"))
            else:
                yield partial(self._alone, source, kind)

    def _alone(self, source: Source, kind: Kind, release: Release) -> System:
        if kind == "nvinfer":
            return System(source, release, None, [self._reader.instance(source, release)])
        plugin = self._plugin(kind, source, release, None, source.folder)
        return System(source, release, plugins=[plugin])

    def _app(self, source: Source, release: Release) -> System:
        from dsgen.deepstream.app.topology import app_topology

        system = self._reader.app(source, release)
        app = cast("AppConfig", system.app)
        topology, plugins = app_topology(app), []
        by_place = {element.at: element for element in topology.elements}
        kept = [
            instance._replace(element=by_place[instance.gie.group.at])
            for instance in system.instances
            if instance.gie
            and self._is_of("nvinfer", instance.own.source, instance.gie.at("config-file"))
        ]
        for element in topology.elements:
            key, kind = CONFIG_PROPERTIES.get(element.role, ("", "nvinfer"))
            key = "config-file" if element.factory in GIES else key
            for text, at in _texts(element, key) if kind != "nvinfer" else ():
                path = resolve(source.folder, text, app.path_map)
                if named := self._config_at(path, kind, at):
                    plugins.append(self._plugin(kind, named, app.release, element, source.folder))
        return system._replace(instances=kept, plugins=plugins, topology=topology)

    def _pipelines(self, progress: Progress) -> Iterator[Topology]:
        """A Python module is followed from the scripts that import it, where there are any."""
        programs = [source for source, kind in self._found if kind == "program"]
        if not programs:
            return
        from dsgen.deepstream.programs.read import ProgramReader

        follow, reached = ProgramReader(self._reader.open), set[Path]()
        scripts = self._scripts() if any(p.path.suffix == ".py" for p in programs) else {}
        sources = {**scripts, **{p.real_path: p for p in programs}}.values()
        for source in counted(sources, "reading the programs", progress):
            is_named = source.path in self._paths
            if source.real_path in reached and not is_named and source.real_path not in scripts:
                continue
            try:
                if source.path not in self._followed:
                    self._followed[source.path] = follow.read(source)
                topologies = [t for t in self._followed[source.path] if t.has_deepstream]
            except DsgenError as error:
                if is_named or source in programs:
                    tell = source.top.error if is_named else source.top.note
                    self._reader.findings.append(
                        tell("DS001", f"not checked: {error.cause}", error.help)
                    )
                continue
            if is_named and not topologies:
                message = "no DeepStream pipeline was found in this program"
                self._reader.findings.append(source.top.note("DS003", message, "name its folder"))
            for topology in topologies:
                for own in {source, *(element.at.source for element in topology.elements)}:
                    self._reader.admit(own)
                    reached.add(own.real_path)
                yield topology

    def _scripts(self) -> dict[Path, Source]:
        folders = filter(os.path.isdir, self._paths)
        sources = (self._reader.open(p) for folder in folders for p in candidates(folder, (".py",)))
        return {s.real_path: s for s in sources if s and "__main__" in s.text}

    def _program(self, topology: Topology, release: Release) -> System:
        source = topology.source
        instances, plugins, files = [], [], []
        for element in topology.elements:
            key, kind = CONFIG_PROPERTIES.get(element.role, ("", "program"))
            for name in (key, *_OTHER_FILES.get(element.role, ())):
                for text, at in _texts(element, name):
                    if "/" not in text and text.endswith(".so"):  # the loader searches for it
                        continue
                    path, namesake = self._from_program(source, text)
                    files.append(NamedFile(at, path, bool(element.known(name)), namesake))
                    # A program may choose the element and its config by one switch.
                    owners = [e for e in topology.elements if e.place(name) == at]
                    is_sure = files[-1].is_sure and len(owners) == 1
                    if name != key or not (named := self._config_at(path, kind, at, is_sure)):
                        continue
                    if kind == "nvinfer":
                        one = self._reader.instance(named, release)._replace(element=element)
                        config, unknown = imposed_by(element, one.own)
                        instances.append(one._replace(config=config, unknown=unknown))
                    else:
                        plugins.append(self._plugin(kind, named, release, element, source.folder))
        return System(source, release, None, instances, plugins, topology, files)

    def _from_program(self, source: Source, text: str) -> tuple[Path, Path | None]:
        """The file, which starts at a working directory that is not known, or a namesake of it."""
        path = self._from_anywhere([source.folder], text)
        if exists(path) or text.startswith("/"):
            if path.is_relative_to(source.folder.parent):
                path = as_written(path, source, os.path.relpath(path, source.folder))
            return path, None
        namesakes = [other for other in self._listing if other.name == Path(text).name]
        ending = [part for part in Path(text).parts if part != ".."]
        fitting = [other for other in namesakes if list(other.parts[-len(ending) :]) == ending]
        if len(fitting) == 1 and len(ending) > 1:
            return fitting[0], None
        return path, next(iter(namesakes), None)

    def _from_anywhere(self, folders: list[Path], text: str) -> Path:
        starts = [*folders, *islice(folders[0].parents, _PARENTS_TRIED), Path.cwd()]
        paths = [resolve(start, text, self._reader.path_map) for start in starts]
        in_a_folder = (path for path in paths if exists(path.parent))
        return next(filter(exists, paths), None) or next(in_a_folder, paths[0])

    @cached_property
    def _listing(self) -> list[Path]:
        folders = dict.fromkeys(p if os.path.isdir(p) else p.parent for p in self._paths)  # noqa: PTH112
        files = (path for folder in folders for path in candidates(folder, CONFIG_SUFFIXES))
        return list(islice(files, _MAX_LISTED))

    def _is_of(self, wanted: Kind, source: Source, at: Place, is_sure: bool = True) -> bool:
        """A config of another plugin is one fault, at the line that names it."""
        kind = kind_when_found(source)
        if kind in (wanted, None):
            self._loaded.add(source.real_path)
            return True
        if not is_sure:
            return False
        titles = {"app": "deepstream-app", "element": "[tracker] group of a program"}
        titles |= {kind: name for name, (_, kind) in CONFIG_PROPERTIES.items()}
        message = f"`{at.key}` needs a config of {titles[wanted]}, "
        message += f"and names one of {titles.get(kind or '', kind)}"
        help = "name the right file"
        if {kind, wanted} == {"nvinfer", "inferserver"}:
            help += ", or use the other element; `plugin-type` is 0 for nvinfer and 1 for Triton"
        self._reader.findings.append(at.error("DS902", message, help))
        return False

    def _config_at(self, path: Path, kind: Kind, at: Place, is_sure: bool = True) -> Source | None:
        # Another tracker library has a format of its own, and the converter also takes CSV.
        if path.suffix == ".csv" or (kind == "tracker" and path.suffix not in (".yml", ".yaml")):
            return None
        source = self._reader.follow(path)
        return source if source and self._is_of(kind, source, at, is_sure) else None

    def _plugin(
        self, kind: Kind, source: Source, release: Release, element: Element | None, start: Path
    ) -> "Plugin":
        """`start` is the likeliest working directory."""
        from dsgen.deepstream.plugins.config import Plugin, read_sections
        from dsgen.deepstream.plugins.inferserver import read_messages
        from dsgen.deepstream.syntax.prototext import parse_prototext

        assert kind not in ("nvinfer", "app", "program", "unchecked")
        if kind == "inferserver":
            document = parse_prototext(source)
            sections, findings = read_messages(document)
        else:
            # The tracker read YAML long before nvinfer did.
            document = parse(source, None if kind == "tracker" else release)
            sections, findings = read_sections(kind, document, release)
        locate = partial(resolve, source.folder, path_map=self._reader.path_map)
        if kind in ("tracker", "element"):  # their paths start at the working directory
            locate = partial(self._from_anywhere, [start, source.folder])
        is_used = element is not None or source.path in self._paths
        return Plugin(kind, document, release, sections, tuple(findings), locate, element, is_used)


def imposed_by(element: Element, own: InferConfig) -> tuple[InferConfig, frozenset[str]]:
    """A config under a program's properties, and the keys whose values only a run would show."""
    settings, unknown = {}, set()
    for name, key in ELEMENT_PROPERTIES.items():
        if (setting := element.known(name)) and (value := _as_key(key, setting, own.release)):
            settings[key] = value
        elif any(one.value != own[key] for one in element.properties.get(name, ())):
            unknown.add(key)
    if element.is_open:  # what the config lacks and needs is likely to be set there
        unknown |= {key for key in ("gie-unique-id", "model-engine-file") if key not in own}
    return own.overridden(settings), frozenset(unknown - settings.keys())


def _as_key(name: str, setting: Setting, release: Release) -> Setting | None:
    text = str(setting.value)
    text = text.replace(":", ";") if KEYS[name].kind == "ints" else text
    text = {"primary": "1", "secondary": "2"}.get(text, text) if name == "process-mode" else text
    try:
        return Setting(KEYS[name].parse(text, release), setting.at)
    except BadValue:
        return None


def _texts(element: Element, name: str) -> Iterator[tuple[str, Place]]:
    """Every path that the property may have. The tracker takes several, joined by `;`."""
    for value, at, _ in element.properties.get(name, ()):
        texts = value.split(";") if isinstance(value, str) else value
        yield from ((str(t), at) for t in (texts if isinstance(texts, list | tuple) else ()) if t)
