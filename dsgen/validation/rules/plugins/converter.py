"""DS908: the message converter's config, against the sources."""

from collections.abc import Iterator

from dsgen.findings import Finding
from dsgen.validation.wiring import Wiring

_FULL_SCHEMA = 0


def sensors(wiring: Wiring) -> Iterator[Finding]:
    for element in wiring.topology.of("nvmsgconv"):
        has_own_library = any(key.endswith("msg2p-lib") for key in element.properties)
        if has_own_library or element.value("payload-type", _FULL_SCHEMA) != _FULL_SCHEMA:
            continue
        if "config" not in element.properties and not element.is_open:
            key = "config" if wiring.topology.is_program else "msg-conv-config"
            message = f"the converter does not start with the full schema and no `{key}`"
            yield element.place(key).error(
                "DS908", message, "name its config, or use payload type 1"
            )
        for plugin in (p for p in wiring.of("converter") if p.element is element):
            for name in ("place", "analytics"):
                if not any(section.enabled for section in plugin.of(f"{name}*")):
                    message = f"this file enables no [{name}0], so each message lacks that part"
                    yield element.place("config").note("DS908", message, "add the group")
            known = {section.group.name for section in plugin.of("sensor*") if section.enabled}
            count = wiring.sources_of(element) or 0
            # A program, or a source's `camera-id`, may number the sensors in its own way.
            if len(known) < count and wiring.system.app:
                absent = next(n for n in range(count) if f"sensor{n}" not in known)
                message = f"there are {count} sources, and this file enables no [sensor{absent}]"
                yield element.place("config").warning("DS908", message, "add one for each source")
