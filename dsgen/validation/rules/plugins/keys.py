"""In any plugin's config: the groups and keys that it passes over, and the files that it names."""

from collections.abc import Iterator

from dsgen.deepstream.plugins.config import Plugin
from dsgen.deepstream.plugins.keys import SCHEMAS, pattern_for
from dsgen.deepstream.syntax.document import Place, quoted
from dsgen.findings import Finding, Severity
from dsgen.validation.rules.infer.files import needed_file, other_release_folder
from dsgen.validation.rules.infer.keys import (
    MAX_SUGGESTIONS,
    repeated_keys,
    suggestion,
    without_effect,
)
from dsgen.validation.wiring import Wiring


def check_plugin_keys(plugin: Plugin) -> Iterator[Finding]:
    schemas = SCHEMAS.get(plugin.kind, {})
    for name, section in list(plugin.sections.items())[:MAX_SUGGESTIONS] if schemas else ():
        group = section.group
        if section.kind is None:
            near = suggestion(name.rstrip("0123456789"), (known.rstrip("*") for known in schemas))
            if near and plugin.kind != "tracker":
                message = f"the plugin ignores the group {quoted(name)}"
                yield group.at.warning("DS209", message, f"did you mean `{near}`?")
            continue
        keys, _, is_open = schemas[section.kind]
        yield from repeated_keys(group)
        unknown = [entry for entry in group.entries if not pattern_for(entry.key, keys)]
        for entry in () if is_open else unknown[:MAX_SUGGESTIONS]:
            yield without_effect(entry, group, keys, plugin.release)


def plugin_file(
    wiring: Wiring, plugin: Plugin, text: str, at: Place, severity: Severity = "error"
) -> Iterator[Finding]:
    """A config that nothing loads may be a spare, and so does not fail the check."""
    if text:
        disk = wiring.context.disk
        severity = "warning" if severity == "error" and not plugin.is_used else severity
        start = "the working directory" if plugin.kind in ("tracker", "element") else None
        yield from needed_file(at, plugin.locate(text), disk, severity, starts_at=start)
        yield from other_release_folder(at, wiring.release, disk)
