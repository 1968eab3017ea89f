"""DS80x: a deepstream-app config's own groups, keys and files."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from dsgen.deepstream.app.config import AppConfig, Section
from dsgen.deepstream.app.keys import (
    APP_KEYS,
    GROUP_SPANS,
    PRIMARY,
    SECONDARY,
    SKIPPED_UNLESS_ENABLED,
    SUCCESSORS,
    app_key,
)
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.paths import exists, is_file, resolve
from dsgen.deepstream.releases import Release, dotted
from dsgen.deepstream.syntax.document import Entry, quoted
from dsgen.deepstream.syntax.edits import removed, respellings, split_remark, with_remark_above
from dsgen.deepstream.vocabulary import SinkType, SourceType
from dsgen.findings import Finding
from dsgen.validation.disk import Disk
from dsgen.validation.rules.app.sinks import kafka_address
from dsgen.validation.rules.infer.files import needed_file, other_release_folder
from dsgen.validation.rules.infer.keys import (
    MAX_SUGGESTIONS,
    repeated_keys,
    suggestion,
    without_effect,
)
from dsgen.validation.rules.infer.stray_text import stray_text

_CONVERTER_FILES = ("msg-conv-config", "msg-conv-msg2p-lib")
_NEED_A_CONFIG = ("pre-process", "secondary-pre-process", "nvds-analytics", "dewarper")
_FILES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((*_NEED_A_CONFIG, "message-consumer"), ("config-file",)),
    "tracker": ("ll-lib-file",),
    "message-converter": _CONVERTER_FILES,
}
_PLACEHOLDER = re.compile(r"%(%|(?:0[0-9])?[diu])")


def check_app_keys(app: AppConfig) -> Iterator[Finding]:
    # The choice by the name came with the second syntax.
    if app.release.reads_yaml and app.source.path.suffix not in (".txt", ".yml", ".yaml"):
        message = "deepstream-app reads nothing from a config of this name, and does not start"
        yield app.source.top.warning("DS111", message, "let the name end in .txt, or .yml for YAML")
    unknown_groups = [section for section in app.sections.values() if section.kind is None]
    for section in unknown_groups[:MAX_SUGGESTIONS]:
        name = section.group.name
        if meant := suggestion(name.rstrip("0123456789"), APP_KEYS):
            message = f"deepstream-app ignores the group {quoted(name)} without a word"
            yield section.group.at.warning("DS209", message, f"did you mean `{meant}`?")
    for section in app.sections.values():
        if section.kind in SKIPPED_UNLESS_ENABLED and not section.enabled:
            yield from _silently_disabled(app, section)
        elif section.kind:
            yield from repeated_keys(section.group)
            yield from _group_keys(app, section)


def check_app_files(app: AppConfig, disk: Disk) -> Iterator[Finding]:
    for gie in app.gies:
        if "config-file" not in gie.settings:
            message = f"[{gie.group.name}] has no `config-file`, so deepstream-app does not start"
            yield gie.at("config-file").error("DS802", message, "name the nvinfer config")
        yield from _files(app, disk, gie, "config-file", "labelfile-path")
        yield from _unread_config(app, disk, gie, "config-file")
    for kind, keys in _FILES.items():
        for section in app.enabled(kind):
            yield from _files(app, disk, section, *keys)
            if kind in _NEED_A_CONFIG and "config-file" not in section.settings:
                message = f"[{section.group.name}] has no `config-file`, so it does not start"
                yield section.at("config-file").error("DS802", message, "name its config")
    for sink in app.enabled("sink"):
        if sink.value("type") == SinkType.BROKER:
            yield from _broker(app, disk, sink)
    for tracker in app.enabled("tracker"):
        # The tracker goes on with its defaults.
        for name in filter(None, tracker.value("ll-config-file", ())):
            path = resolve(app.source.folder, name, app.path_map)
            yield from needed_file(tracker.at("ll-config-file"), path, disk, "warning")
    for section in app.sections.values():
        for setting in section.settings.values() if section.value("enable", 1) else ():
            yield from other_release_folder(setting.at, app.release, disk)
    if app.source.is_yaml and (table := app.sections.get("source")):
        yield from _files(app, disk, table, "csv-file-path")
        yield from _unread_config(app, disk, table, "csv-file-path")
    yield from _video_files(app, disk)


def _silently_disabled(app: AppConfig, section: Section) -> Iterator[Finding]:
    entry, name = section.group.get("enable"), section.group.name
    switch = APP_KEYS[PRIMARY]["enable"]
    if entry is None:
        if section.group.entries and not (app.source.is_yaml and name == "source"):
            is_gie = section.kind in (PRIMARY, SECONDARY)
            message = f"[{name}] has no `enable`, so deepstream-app skips it without a word"
            yield section.at("enable").fault(is_gie, "DS801", message, "add `enable=1`, or 0")
    elif entry.text and not app.source.is_yaml and switch.fault(entry.text, app.release):
        text, remark = split_remark(entry.text)
        meant = next((t for t in respellings(switch, text) if t in ("0", "1")), None)
        if meant != "0":
            message = f"`enable` needs a number: with {quoted(entry.text)}, [{name}] is skipped"
            edit = with_remark_above(entry.at_value, meant, remark) if meant else None
            yield entry.at_value.error("DS801", message, "write `enable=1`", edit)


def _group_keys(app: AppConfig, section: Section) -> Iterator[Finding]:
    kind, group = section.kind or "", section.group
    if "enable" in APP_KEYS[kind] and not section.enabled:
        return
    if GROUP_SPANS[kind].unknown_in(app.release, yaml=app.source.is_yaml):
        if not kind.startswith("source"):  # told with the sources
            message = f"deepstream-app {app.release} ignores the group {quoted(group.name)}"
            message += " in YAML" * app.source.is_yaml
            yield group.at.warning("DS209", message, "use a newer release, or a key file")
        return
    unknown = [entry for entry in group.entries if not app_key(kind, entry.key)]
    for entry in unknown[:MAX_SUGGESTIONS]:
        finding = without_effect(entry, group, APP_KEYS[kind], app.release)
        if entry.key in KEYS and kind in (PRIMARY, SECONDARY):
            help = "move it to the nvinfer config in `config-file`"
            finding = entry.at_key.warning("DS809", finding.message, help)
        yield finding
    for entry in group.entries:
        yield from out_of_release(section, entry, app.release)


def out_of_release(section: Section, entry: Entry, release: Release) -> Iterator[Finding]:
    """A key that this release, or this syntax, does not read."""
    kind, at = section.kind or "", entry.at_key
    known, yaml = app_key(kind, entry.key), at.source.is_yaml
    if known is None or not known.unknown_in(release, yaml=yaml):
        return
    successor = SUCCESSORS.get((kind, entry.key))
    if successor and APP_KEYS[kind][successor].known_in(release, yaml=yaml):
        edit = None if section.group.get(successor) else at.replaced(successor)
        yield at.warning("DS205", f"`{entry.key}` is ignored here", f"use `{successor}`", edit)
    elif known.removed_in and known.removed_from(release):
        message = f"`{entry.key}` was removed in DeepStream {dotted(known.removed_in)}"
        yield at.warning("DS204", message, "remove it", removed(entry))
    elif release.version <= known.absent_until:
        message = f"DeepStream {release} does not know `{entry.key}`, and ignores it"
        yield at.warning("DS203", message, f"it is known from {dotted(known.since)} on")
    else:
        message = (
            f"deepstream-app {release} ignores `{entry.key}` in {'YAML' if yaml else 'a key file'}"
        )
        yield at.warning("DS201", message, "remove it, or use the other syntax")


def _broker(app: AppConfig, disk: Disk, sink: Section) -> Iterator[Finding]:
    key = "msg-broker-proto-lib"
    at, library = sink.at(key), sink.value(key, "")
    if not library:
        message = f"[{sink.group.name}] sends to a broker, and has no `{key}`"
        yield at.error("DS908", message, "name the adapter, such as libnvds_kafka_proto.so")
    elif library.startswith("/"):
        yield from needed_file(at, resolve(app.source.folder, library, app.path_map), disk)
    if not (sink.value("msg-conv-msg2p-new-api") or sink.value("disable-msgconv")):
        message = "only events are sent: deepstream-test5-app makes them, and deepstream-app none"
        help = "with deepstream-app, set `msg-conv-msg2p-new-api=1` to send the objects"
        yield sink.at("type").note("DS908", message, help)
    yield from _files(app, disk, sink, "msg-broker-config")
    if not sink.value("disable-msgconv"):
        yield from _files(app, disk, sink, *_CONVERTER_FILES)
    key = "msg-broker-conn-str"
    yield from kafka_address(library, sink.value(key, ""), sink.at(key))


def _files(app: AppConfig, disk: Disk, section: Section, *keys: str) -> Iterator[Finding]:
    for name in keys:
        if path := app.file(section, name):
            key, setting = APP_KEYS[section.kind or ""][name], section.settings[name]
            stray = stray_text(key, setting, app.path_map, disk, is_fatal=True)
            yield from [stray[1]] if stray else needed_file(setting.at, path, disk)


def _unread_config(app: AppConfig, disk: Disk, section: Section, key: str) -> Iterator[Finding]:
    path = app.file(section, key)
    if path is None or is_file(path) or section.value("plugin-type"):
        return
    if disk.skip_files:
        message = f"`{key}` is not here, so what it says is not checked"
        yield section.at(key).note("DS003", message, "validate where the file is")
    elif exists(path):
        yield section.at(key).error("DS304", f"`{key}` is not a regular file", "correct the path")


def _video_files(app: AppConfig, disk: Disk) -> Iterator[Finding]:
    listed = app.source_list
    uris = [(uri, listed.at("list")) for uri in listed.value("list", ())] if listed else []
    for feed in app.feeds or ():
        uri, is_format = feed.value("uri", ""), feed.value("type") == SourceType.MULTI_URI
        if not uri or not (is_format or feed.value("type") == SourceType.URI):
            continue
        if fault := _uri_fault(uri, is_format, app.source.is_yaml):
            yield feed.at("uri").error("DS810", *fault)
        else:
            uris.append((_first(uri) if is_format else uri, feed.at("uri")))
    for uri, at in dict(reversed(uris)).items():  # each file once, at its first place
        if not uri.startswith("file://"):
            continue
        name = unquote(uri.removeprefix("file://"))
        path = resolve(app.source.folder, name, app.path_map)
        # A bundle is often made on another machine than the one with the videos.
        is_generated = disk.manifest(app.source.folder) is not None
        yield from needed_file(at, path, disk, "note" if is_generated else "error")


def _uri_fault(uri: str, is_format: bool, yaml: bool) -> tuple[str, str] | None:
    """A message and a help, neither of which quotes the URI: it may hold a password."""
    if not re.match(r"[A-Za-z][A-Za-z0-9+.-]*:", uri):
        return "`uri` has no scheme, so GStreamer cannot open it", "start a path with `file://`"
    if is_format and "%" in _PLACEHOLDER.sub("", uri):
        message = "with `type=3` the `uri` is a format for printf, which garbles its `%`"
        return message, "write `%%`, or use `type=2`"
    if yaml and re.match(r"file:///.*%[0-9A-Fa-f]{2}.*/", _first(uri) if is_format else uri):
        message = "deepstream-app cuts this `uri` after the folder that has a `%` escape"
        return message, "write the folder's name as it is"
    return None


def _first(uri: str) -> str:
    """Of the streams that a source with `type=3` numbers."""
    return _PLACEHOLDER.sub(lambda found: "%" if found[1] == "%" else found[0] % 0, uri)
