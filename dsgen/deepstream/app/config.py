"""A deepstream-app config: its sources, and what it imposes on each nvinfer."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from dsgen.deepstream.app.keys import (
    APP_KEYS,
    PRIMARY,
    SECONDARY,
    SKIPPED_UNLESS_ENABLED,
    app_key,
    kind_of_group,
)
from dsgen.deepstream.paths import PathMap, resolve
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.document import Document, Group, Place, Source
from dsgen.deepstream.syntax.settings import Setting, Settings, read_setting
from dsgen.deepstream.syntax.values import leading_integer
from dsgen.deepstream.vocabulary import SourceType
from dsgen.findings import Finding
from dsgen.options import MAX_BATCH


class Section(NamedTuple):
    """A group with typed values. An absent number is 0, as in deepstream-app."""

    kind: str | None
    group: Group
    settings: Settings

    @property
    def enabled(self) -> bool:
        return bool(self.value("enable"))

    def value(self, key: str, default: Any = 0) -> Any:
        return self.settings[key].value if key in self.settings else default

    def at(self, key: str) -> Place:
        return self.settings[key].at if key in self.settings else self.group.at.about(key)


@dataclass(frozen=True)
class AppConfig:
    source: Source
    release: Release
    path_map: PathMap
    sections: dict[str, Section]
    feeds: tuple[Section, ...] | None
    """The enabled `[sourceN]` groups or rows of the CSV file; None if that was not read."""
    findings: tuple[Finding, ...]

    def enabled(self, kind: str) -> list[Section]:
        return [part for part in self.sections.values() if part.kind == kind and part.enabled]

    def file(self, section: Section, key: str) -> Path | None:
        text = section.value(key, None)
        return None if text is None else resolve(self.source.folder, text, self.path_map)

    @property
    def primary(self) -> Section | None:
        return next(iter(self.enabled(PRIMARY)), None)

    @cached_property
    def secondaries(self) -> list[Section]:
        return self.enabled(SECONDARY)

    @property
    def gies(self) -> list[Section]:
        return self.enabled(PRIMARY) + self.secondaries

    @property
    def source_list(self) -> Section | None:
        return None if self.source.is_yaml else self.sections.get("source-list")

    @cached_property
    def source_count(self) -> int | None:
        if listed := self.source_list:
            return int(listed.value("num-source-bins", len(listed.value("list", ()))))
        if self.feeds is None:
            return None
        return sum(
            max(feed.value("num-sources"), 1) if feed.value("type") == SourceType.MULTI_URI else 1
            for feed in self.feeds
        )

    @property
    def imposed_batch(self) -> Setting | None:
        """The batch that `[source-list]` gives the muxer, and a primary that has `batch-size`."""
        listed = self.source_list
        if listed is None:
            return None
        if listed.value("use-nvmultiurisrcbin") and self.release.has_multi_uri_source:
            return Setting(listed.value("max-batch-size"), listed.at("max-batch-size"))
        key = "num-source-bins" if "num-source-bins" in listed.settings else "list"
        return Setting(self.source_count or 0, listed.at(key))

    @property
    def common_settings(self) -> dict[str, Setting]:
        """For every element whose own group does not set them."""
        application = self.sections.get("application")
        gpu = application.settings.get("global-gpu-id") if application else None
        is_read = APP_KEYS["application"]["global-gpu-id"].known_in(self.release)
        return {"gpu-id": gpu} if gpu and gpu.value != -1 and is_read else {}

    def overrides(self, gie: Section) -> Settings:
        """What deepstream-app sets on the element after nvinfer has read its own file."""
        keys = ["batch-size", "gie-unique-id", "interval", "gpu-id", "model-engine-file"]
        if gie.kind == SECONDARY:
            keys += ["operate-on-gie-id", "operate-on-class-ids"]
        found = {key: gie.settings[key] for key in keys if gie.value(key, ()) != ()}
        found["process-mode"] = Setting(1 if gie.kind == PRIMARY else 2, gie.group.at)
        if self.release.takes_tensor_meta:
            from_meta = gie.value("input-tensor-meta")
            found["input-tensor-from-meta"] = Setting(from_meta, gie.at("input-tensor-meta"))
        found = self.common_settings | found
        if "batch-size" in found:
            found["batch-size"] = Setting(self._batch_of(gie), gie.at("batch-size"))
            if found["batch-size"].value not in range(1, MAX_BATCH + 1):  # GObject drops it
                del found["batch-size"]
        return found

    def _batch_of(self, gie: Section) -> Any:
        listed = self.source_list
        if gie.kind == PRIMARY and self.imposed_batch:
            return self.imposed_batch.value
        if listed and (listed.value("sgie-batch-size") or listed.value("use-nvmultiurisrcbin")):
            return listed.value("sgie-batch-size")
        return gie.value("batch-size")


def app_config(
    document: Document, release: Release, path_map: PathMap, csv: Source | None = None
) -> AppConfig:
    """`csv` is the file of sources that a YAML config names."""
    findings = list(document.findings)
    sections = {
        name: _section(kind_of_group(name), group, release, findings)
        for name, group in document.groups.items()
    }
    feeds: list[Section] | None = [part for part in sections.values() if part.kind == "source"]
    if document.source.is_yaml:
        feeds = _csv_rows(csv, release, findings) if csv else None
    enabled = None if feeds is None else tuple(feed for feed in feeds if feed.enabled)
    return AppConfig(document.source, release, path_map, sections, enabled, tuple(findings))


def _section(kind: str | None, group: Group, release: Release, findings: list[Finding]) -> Section:
    yaml = group.at.source.is_yaml
    if kind is None or (yaml and kind in ("source-list", "source-attr-all")):
        return Section(kind, group, {})
    read = {
        entry.key: read_setting(key, entry, release)
        for entry in group.entries
        if (key := app_key(kind, entry.key))
    }
    enable = read.get("enable")
    is_off = enable.value == 0 if isinstance(enable, Setting) else not yaml
    if kind in SKIPPED_UNLESS_ENABLED and is_off:
        return Section(kind, group, {})
    findings.extend(fault for fault in read.values() if isinstance(fault, Finding))
    return Section(kind, group, {k: v for k, v in read.items() if isinstance(v, Setting)})


def _csv_rows(csv: Source, release: Release, findings: list[Finding]) -> list[Section]:
    """deepstream-app splits at each comma, and knows no quotes and no blank or comment rows."""
    rows: list[Section] = []
    names: list[str] = []
    start = 0
    for line in csv.text.removesuffix("\n").split("\n"):
        at = Place(csv, start, start + len(line), "csv-file-path")
        start = at.end + 1
        if not names:
            names = [] if line.lstrip(" \t")[:1] in ("", "#") else line.split(",")
            if not names and not release.skips_csv_comments:
                message = f"deepstream-app {release} takes this line for the columns' names"
                findings.append(at.error("DS104", message, "start the file with the names"))
                break
        elif (settings := _csv_row(names, at)) is not None:
            rows.append(Section("source", Group("source", at, []), settings))
        else:
            message = f"deepstream-app aborts on this row, which needs {len(names)} values"
            help = "give a number in each numeric column; remove blank and comment lines"
            findings.append(at.error("DS104", message, help))
            break
    return rows


def _csv_row(names: list[str], at: Place) -> Settings | None:
    cells = at.text.split(",")
    if len(cells) < len(names):
        return None
    settings = {}
    for name, cell in zip(names, cells, strict=False):
        if name == "uri":
            settings[name] = Setting(cell, at.about(name))
        elif app_key("source", name):
            number = leading_integer(cell)
            if number is None:
                return None
            settings[name] = Setting(number[0], at.about(name))
    return settings
