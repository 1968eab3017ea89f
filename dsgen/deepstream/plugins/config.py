"""A plugin's config with typed values, and the faults for which the plugin refuses it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dsgen.deepstream.app.config import Section
from dsgen.deepstream.kinds import PluginKind
from dsgen.deepstream.plugins.keys import SCHEMAS, Schema, pattern_for
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.document import Document, Group, Source, has_error
from dsgen.deepstream.syntax.settings import Setting, read_setting
from dsgen.deepstream.topology import Element
from dsgen.findings import Finding


@dataclass(frozen=True, eq=False)
class Plugin:
    kind: PluginKind
    document: Document
    release: Release
    sections: Mapping[str, Section]
    """A section's kind is its pattern in `SCHEMAS`."""
    findings: tuple[Finding, ...]
    locate: Callable[[str], Path]
    """From a path as it is written to the file."""
    element: Element | None = None
    is_used: bool = True
    """False for one that was found in a folder, and that nothing names."""

    @property
    def source(self) -> Source:
        return self.document.source

    def section(self, name: str) -> Section:
        """An absent one is empty."""
        return self.sections.get(name) or Section(None, Group(name, self.source.top, []), {})

    def of(self, *kinds: str) -> list[Section]:
        return [section for section in self.sections.values() if section.kind in kinds]


def read_sections(
    kind: PluginKind, document: Document, release: Release
) -> tuple[dict[str, Section], list[Finding]]:
    schemas, sections, findings = SCHEMAS[kind], {}, list(document.findings)
    for name, group in document.groups.items():
        pattern, settings = pattern_for(name, schemas), {}
        keys = schemas[pattern].keys if pattern else {}
        entries = {entry.key: entry for entry in group.entries}
        for entry in entries.values():
            if (known := pattern_for(entry.key, keys)) and not _is_skipped(kind, group, entry.key):
                read = read_setting(keys[known]._replace(name=entry.key), entry, release)
                if isinstance(read, Setting):
                    settings[entry.key] = read
                else:
                    findings.append(read)
        sections[name] = Section(pattern, group, settings)
    if not has_error(findings):
        findings += _absent(kind, document, sections)
    if kind in ("tracker", "element"):  # the tracker goes on with its defaults
        findings = [replace(finding, severity="warning") for finding in findings]
    return sections, findings


def _is_skipped(kind: PluginKind, group: Group, key: str) -> bool:
    """Keys that the plugin does not even read, by another key's value."""
    texts = {entry.key: (entry.text or "").strip() for entry in group.entries}
    if kind == "converter":
        return key != "enable" and texts.get("enable") not in ("1", "true")
    uses_all = texts.get("process-on-roi") == "0" or texts.get("process-on-all-objects") == "1"
    return key.startswith("roi-params-src") and uses_all


def _absent(kind: PluginKind, document: Document, sections: Mapping[str, Section]) -> list[Finding]:
    schemas = SCHEMAS[kind]
    if "property" in schemas and "property" not in sections:
        message = "there is no group named exactly `property`, so the plugin refuses the file"
        return [document.source.top.about("property").error("DS103", message, "add it")]
    findings = []
    for name, section in sections.items():
        schema = schemas.get(section.kind or "", Schema({}))
        has = {pattern_for(key, schema.keys) for key in section.settings}
        if absent := [key for key in schema.required if key not in has]:
            listed = ", ".join(f"`{key.replace('*', 'NAME')}`" for key in absent)
            message = f"[{name}] lacks {listed}, so the plugin refuses the file"
            findings.append(section.at(absent[0]).error("DS901", message, "add what it lacks"))
    return findings
