"""DS80x: whether each secondary is created."""

from collections.abc import Iterator, Sequence

from dsgen.deepstream.app.config import AppConfig, Section
from dsgen.deepstream.app.keys import MAX_SECONDARIES, PRIMARY, passes_class_ids
from dsgen.findings import Finding
from dsgen.validation.subject import Subject

_ID = "gie-unique-id"
_PARENT = "operate-on-gie-id"


def check_chain(app: AppConfig, subjects: Sequence[Subject]) -> Iterator[Finding]:
    for subject in subjects:
        yield from _overridden(subject)
    yield from list(_clashes(app)) or _never_created(app)


def _clashes(app: AppConfig) -> Iterator[Finding]:
    """deepstream-app compares the ids in its own file, where an absent one is 0."""
    if len(app.secondaries) > MAX_SECONDARIES:
        message = f"deepstream-app takes at most {MAX_SECONDARIES} secondaries"
        yield app.secondaries[MAX_SECONDARIES].group.at.error("DS803", message, "use fewer")
        return
    owners = {0: PRIMARY} if app.primary is None else {}
    for gie in app.gies:
        owner = owners.setdefault(gie.value(_ID), gie.group.name)
        if owner != gie.group.name:
            number = gie.value(_ID) or "0, as it is absent"
            message = f"[{gie.group.name}] and [{owner}] have the same `{_ID}` here ({number})"
            yield gie.at(_ID).error("DS803", message, "give each group its own id in this file")


def _never_created(app: AppConfig) -> Iterator[Finding]:
    if app.primary is None:
        # A primary that is disabled by mistake is told as such.
        section = app.sections.get(PRIMARY)
        enable = section and section.group.get("enable")
        if app.secondaries and (section is None or (enable and enable.text == "0")):
            message = "no secondary is created without an enabled [primary-gie]"
            at = enable.at_value if enable else app.secondaries[0].group.at
            yield at.error("DS804", message, "enable the primary")
        return
    created = {app.primary.value(_ID)}
    for _ in app.secondaries:
        created |= {gie.value(_ID) for gie in app.secondaries if gie.value(_PARENT) in created}
    lost = [gie for gie in app.secondaries if gie.value(_PARENT) not in created]
    lost_ids = {gie.value(_ID) for gie in lost}
    for gie in [gie for gie in lost if gie.value(_PARENT) not in lost_ids] or lost[:1]:
        yield _lost(gie, app.primary)


def _lost(gie: Section, primary: Section) -> Finding:
    said = f"is {gie.value(_PARENT)}" if _PARENT in gie.settings else "is absent here"
    message = f"[{gie.group.name}] is never created: `{_PARENT}` {said}, "
    message += "and must be the id of a running GIE in this file"
    help = f"set `{_PARENT}={primary.value(_ID)}` in this group"
    if _ID not in primary.settings:
        help = f"set `{_ID}` in [{PRIMARY}] too, and the same number in this group's `{_PARENT}`"
    return gie.at(_PARENT).error("DS804", message, help)


def _overridden(subject: Subject) -> Iterator[Finding]:
    """Keys that look as if they were handed over, and are not."""
    own, gie = subject.instance.own, subject.instance.gie
    assert gie is not None
    name, from_meta = gie.group.name, subject.config["input-tensor-from-meta"]
    if own["input-tensor-from-meta"] and not from_meta:
        message = f"deepstream-app switches this off, since [{name}] lacks `input-tensor-meta=1`"
        help = "remove it; only if nvdspreprocess is to feed this GIE, set that key there"
        yield own.at("input-tensor-from-meta").warning("DS809", message, help)
    if gie.kind != PRIMARY and not passes_class_ids(gie.value("operate-on-class-ids", ())):
        message = "deepstream-app cuts a list as long as this, so the last classes are lost"
        help = "move it to the nvinfer config"
        yield gie.at("operate-on-class-ids").error("DS809", message, help)
    if "labelfile-path" in gie.settings and "labelfile-path" not in own and own.finds_objects:
        message = "this `labelfile-path` is never passed to nvinfer, so objects have no names"
        yield gie.at("labelfile-path").warning("DS809", message, "set it in the nvinfer config")
