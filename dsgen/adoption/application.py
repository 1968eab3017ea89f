"""A deepstream-app config as the recipe's [pipeline], [uris] and [app]."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from dsgen.adoption.files import Carrier
from dsgen.adoption.sources import Stream, streams_of
from dsgen.deepstream.app.config import AppConfig, Section
from dsgen.deepstream.app.keys import APP_KEYS, PRIMARY, SECONDARY, SUCCESSORS, app_key
from dsgen.deepstream.paths import is_file
from dsgen.deepstream.syntax.values import text_of
from dsgen.deepstream.vocabulary import SourceType
from dsgen.plan.pipeline import tiles_for
from dsgen.plan.tracker import choose_tracker
from dsgen.recipe.app import AppChecker, owner_of
from dsgen.recipe.paths import Files
from dsgen.recipe.problems import Problems
from dsgen.recipe.text import Tree
from dsgen.recipe.values import FRAME_SIZE, TrackerName
from dsgen.render.app_config import SINK_TYPES, gie_group

_Keys = dict[str, str]
_OUTPUTS = {number: name for name, number in SINK_TYPES.items()}
_OWN_STEP = (PRIMARY, SECONDARY, "source", "source-attr-all", "source-list", "sink", "tracker")
_OLD_TRACKERS: Mapping[str, TrackerName] = {
    "libnvds_mot_iou.so": "iou",
    "libnvds_mot_klt.so": "nvdcf",
    "libnvds_nvdcf.so": "nvdcf",
}
_ZERO_WHEN_ABSENT = {
    "application": ("enable-perf-measurement",),
    "streammux": ("enable-padding", "live-source"),
    "sink": ("sync",),
}
"""For these dsgen would write another value than the one that held."""


class Application:
    """`models` has the groups of the adopted models, in the recipe's order."""

    def __init__(self, app: AppConfig, models: Sequence[Section], gpu: int, files: Carrier) -> None:
        self._app, self._gpu, self._files, self._ledger = app, gpu, files, files.ledger
        self.streams = streams_of(app, files, files.ledger)
        self.count = len(self.streams)
        """Of the places in the muxer's batch."""
        self.pipeline: _Keys = {}
        self.uris = {
            source.name: files.secrets.lifted(source.address, source.name)
            for source in (stream.source for stream in self.streams)
        }
        self.groups: dict[str, _Keys] = {}
        self.unchecked: Tree = {}
        self.origins: dict[str, tuple[Section, ...]] = {}
        """For each group of the new config, those of the old."""
        self._sources()
        for name, section in app.sections.items():
            self._other(name, section)
        for number, gie in enumerate(models):
            self._carry(gie_group(number), gie)
        self._muxer()
        self._tracker()
        self._sinks()
        self._display()
        if off := [name for name, section in app.sections.items() if _is_off(section)]:
            self._ledger.not_carried.append(f"groups that are not enabled: {', '.join(off)}")

    def own_config(self, name: str, gie: Section) -> str:
        """The path of an nvinfer config that is not here. The group keeps what it sets over it."""
        files, folder = self._files, self._app.source.folder
        for key in ("model-engine-file", "labelfile-path", "interval", "input-tensor-meta"):
            if text := text_of(gie.value(key, "")):
                text = text if text.isdecimal() else files.config(folder, text, name)
                self.unchecked.setdefault(name, {})[key] = text
        for key in ("batch-size", *["operate-on-gie-id"] * (name != PRIMARY)):
            if key not in gie.settings:
                self._ledger.changed.append(f"[{name}] now sets {key}, over its nvinfer config")
        return files.config(folder, gie.value("config-file"), name)

    def _sources(self) -> None:
        listed, streams = self._app.source_list, self.streams
        if listed and listed.value("use-nvmultiurisrcbin"):
            self.count = max(self.count, listed.value("max-batch-size"), 1)
            self.pipeline["sources"] = str(self.count)
            # A section without a key would not be written.
            self.groups["source-list"] = {"http-port": "9000"} | self._keys("source-list", listed)
            if common := self._app.sections.get("source-attr-all"):
                self._carry("source-attr-all", common)
        else:
            self._streams_keys()
            if len({stream.source.address for stream in streams}) == 1:
                self.pipeline["sources"] = str(self.count)
                self.uris = dict([*self.uris.items()][:1])
        types = [stream.source.type for stream in streams]
        if SourceType.RTSP in types[1:] and types[0] != SourceType.RTSP:
            self.pipeline["keep_order"] = "yes"  # other configs know the streams by number

    def _streams_keys(self) -> None:
        def keys_of(number: int, stream: Stream) -> _Keys:
            self.origins[f"source{number}"] = stream.sections
            found = (self._keys(f"source{number}", section) for section in stream.sections)
            return {key: value for keys in found for key, value in keys.items()}

        each = [keys_of(*item) for item in enumerate(self.streams)]
        common = {k: v for k, v in each[0].items() if all(keys.get(k) == v for keys in each)}
        self.groups["source"] = common
        for number, keys in enumerate(each):
            self.groups[f"source{number}"] = {k: v for k, v in keys.items() if k not in common}

    def _other(self, name: str, section: Section) -> None:
        if section.kind in _OWN_STEP or _is_off(section):
            return
        if why := self._refusal(name) if section.kind else "a recipe cannot hold it":
            for entry in section.group.entries:
                self._keep(name, section, entry.key, why)
        elif not self._carry(name, section) and "enable" in section.settings:
            self.groups[name]["enable"] = "1"

    def _muxer(self) -> None:
        muxer = self._app.sections.get("streammux")
        for key, usual in zip(("width", "height"), FRAME_SIZE, strict=True):
            self.pipeline[key] = str((muxer and muxer.value(key)) or usual)
        if muxer is None:
            return
        if muxer.value("batch-size") != self.count and not self._app.source_list:
            was = muxer.value("batch-size")
            self._ledger.changed.append(
                f"[streammux] batch-size was {was}, and is now {self.count}, one for each source"
            )
        is_live = any(stream.source.is_live for stream in self.streams)
        _drop_if(self.groups["streammux"], {"live-source": str(int(is_live))})

    def _tracker(self) -> None:
        section, release = next(iter(self._app.enabled("tracker")), None), self._app.release
        if section is None:
            self.pipeline["tracker"] = "none"
            return
        library = posixpath.basename(section.value("ll-lib-file", ""))
        successor = _OLD_TRACKERS.get(library) if release.has_unified_tracker else None
        files = ("ll-lib-file", "ll-config-file")
        keys = self._carry("tracker", section, without=files if successor else ())
        self.pipeline["tracker"] = successor or "nvdcf"
        if successor:
            self._ledger.changed.append(
                f"DeepStream 6.0 dropped {library}; the tracker is now {successor}, "
                "with NVIDIA's settings"
            )
            return
        names: tuple[TrackerName, ...] = ("iou", "nvdcf", "nvsort")
        for name in names[: 3 if release.has_nvsort else 2]:
            stock = choose_tracker(name, release, is_needed=True)
            if stock and (stock.library, stock.config) == tuple(map(keys.get, files)):
                self.pipeline["tracker"] = name
                self.groups["tracker"] = {k: v for k, v in keys.items() if k not in files}

    def _sinks(self) -> None:
        sinks = self._app.enabled("sink")
        first = next((sink for sink in sinks if sink.value("type") in _OUTPUTS), None)
        self.pipeline["output"] = _OUTPUTS[first.value("type")] if first else "none"
        if first:
            self._carry("sink0", first)
        for number, sink in enumerate((sink for sink in sinks if sink is not first), 1):
            self._carry(f"sink{number}", sink)

    def _display(self) -> None:
        for name in ("tiled-display", "osd"):
            self.groups.setdefault(name, {"enable": "0"})
        rows, columns = map(str, tiles_for(self.count))
        _drop_if(self.groups["tiled-display"], {"rows": rows, "columns": columns})

    def _carry(self, name: str, section: Section, without: Sequence[str] = ()) -> _Keys:
        self.origins[name] = (section,)
        absent = _ZERO_WHEN_ABSENT.get(section.kind or "", ())
        keys = self._keys(name, section, without)
        self.groups[name] = keys | {key: "0" for key in absent if key not in keys}
        return self.groups[name]

    def _keys(self, name: str, section: Section, without: Sequence[str] = ()) -> _Keys:
        """Those that the recipe can hand on to the group `name`. The ledger gets the others."""
        kind, keys = section.kind or "", {}
        for key in dict.fromkeys([*(e.key for e in section.group.entries), *section.settings]):
            where = f"[{section.group.name}] {key}"
            if key.endswith("gpu-id") and section.value(key, self._gpu) not in (self._gpu, -1):
                self._ledger.changed.append(f"{where} is now {self._gpu}, the primary's")
            if key in ("enable", *without) or owner_of(name, key):
                continue
            new, value = self._present_name(kind, key), text_of(section.value(key, ""))
            known = app_key(kind, new)
            is_path = known is not None and known.kind in ("path", "paths")
            refusal = self._refusal(name, {new: "/" if is_path else value})
            if refusal or key not in section.settings:
                why = refusal if key in section.settings or not known else ""
                self._keep(name, section, key, why or "deepstream-app ignores it")
            elif value and (key, value) != ("nvbuf-memory-type", "0"):
                if new != key:
                    self._ledger.changed.append(f"{where} is now {new}")
                moved = self._paths(name, new, value) if is_path else [value]
                keys[new] = self._files.unversioned(";".join(moved))
                if new.endswith("conn-str"):
                    keys[new] = self._files.secrets.lifted_value(new, keys[new], name)
        return keys

    def _keep(self, name: str, section: Section, key: str, why: str) -> None:
        """A program of the user's, or another release, may read what this one does not."""
        entry, files, folder = section.group.get(key), self._files, self._app.source.folder
        text = entry and entry.text and entry.text.strip()
        if section.kind and app_key(section.kind, key) and files.is_upgrade:
            text = None
        elif text and is_file(files.here(folder, text)):
            text = next(self._paths(name, key, text))
        text = text and files.secrets.lifted_value(key, text, name)
        self._ledger.keep(self.unchecked, name, key, text, f"[{section.group.name}] {key}: {why}")

    def _present_name(self, kind: str, key: str) -> str:
        known = app_key(kind, key)
        is_removed = known is not None and known.removed_from(self._app.release)
        return SUCCESSORS.get((kind, key), key) if is_removed else key

    def _paths(self, group: str, key: str, value: str) -> Iterator[str]:
        files, folder = self._files, self._app.source.folder
        for text in value.split(";") if key == "ll-config-file" else [value]:
            if key.endswith("-dir"):
                place = posixpath.normpath(text)
                if not place.startswith("/"):
                    place = posixpath.basename(place).strip(".") or key
                    self._ledger.to_do.append(f"make the folder {place}, for [{group}] {key}")
                yield place
            elif text.endswith(".so"):
                name = files.library(folder, text, group)
                yield name if name.startswith("/") or name in files.copies else str(folder / text)
            else:
                yield files.config(folder, text, group)

    def _refusal(self, group: str, keys: _Keys | None = None) -> str:
        """Why a recipe cannot have the group, or these keys in it; empty if it can."""
        app, problems, secrets = self._app, Problems(Path()), self._files.secrets
        files = Files(Path(), problems)
        checker = AppChecker(app.release, app.source.is_yaml, files, problems, secrets)
        if keys:
            checker.keys(group, keys, ())
        else:
            checker.groups({group: {}})
        return problems.found[0][1] if problems.found else ""


def additions(
    origins: Mapping[str, Sequence[Section]], written: Mapping[str, Mapping[str, str]]
) -> Iterator[str]:
    """The keys of the new config, given by group, that the old one left to their defaults."""
    added: dict[str, dict[str, None]] = {}
    for name, sections in origins.items():
        for key, value in written.get(name, {}).items():
            is_new = not any(key in section.settings for section in sections)
            is_carried = key in _ZERO_WHEN_ABSENT.get(sections[0].kind or "", ()) if sections else 0
            if is_new and not (is_carried or owner_of(name, key) or key.startswith("ll-")):
                group = "source" if name.removeprefix("source").isdecimal() else name
                added.setdefault(group, {})[f"{key}={value}"] = None
    for group, keys in added.items():
        yield f"the new [{group}] gains {', '.join(keys)}"


def renumbered(origins: Mapping[str, Sequence[Section]]) -> Iterator[str]:
    names = ((new, old.group.name) for new, sections in origins.items() for old in sections)
    moves = [f"[{old}] is now [{new}]" for new, old in names if old != new and old[-1].isdecimal()]
    if moves:
        yield ", ".join(moves)


def _is_off(section: Section) -> bool:
    has_switch = "enable" in APP_KEYS.get(section.kind or "", ())
    is_csv_file = section.group.name == "source"
    return has_switch and not (section.enabled or is_csv_file or section.kind == "source-attr-all")


def _drop_if(keys: _Keys, planned: _Keys) -> None:
    """What dsgen would write anyway stays out, so that it follows later changes."""
    if planned.items() <= keys.items():
        for key in planned:
            del keys[key]
