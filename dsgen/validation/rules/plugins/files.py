"""The files that a plugin's config names."""

from dsgen.deepstream.app.config import Section
from dsgen.deepstream.plugins.config import Plugin
from dsgen.findings import Finding, Severity
from dsgen.validation.rules.infer.files import needed_file, other_release_folder
from dsgen.validation.wiring import Wiring


def plugin_file(
    wiring: Wiring, plugin: Plugin, section: Section, key: str, severity: Severity = "error"
) -> list[Finding]:
    """A config that nothing loads may be a spare, and so does not fail the check."""
    if not (text := section.value(key, "")):
        return []
    at, disk = section.at(key), wiring.context.disk
    severity = "warning" if severity == "error" and not plugin.is_used else severity
    start = "the working directory" if plugin.kind in ("tracker", "element") else None
    found = needed_file(at, plugin.locate(text), disk, severity, starts_at=start)
    return [*found, *other_release_folder(at, wiring.release, disk)]
