"""An application's sources, in the order of their stream ids."""

import os
import re
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote

from dsgen.adoption.files import Carrier, Ledger
from dsgen.deepstream.app.config import AppConfig, Section
from dsgen.deepstream.paths import is_file
from dsgen.deepstream.vocabulary import SourceType
from dsgen.errors import DsgenError
from dsgen.options import MAX_BATCH
from dsgen.recipe.sources import VideoSource, source_of


class Stream(NamedTuple):
    source: VideoSource
    sections: tuple[Section, ...]
    """Where its other keys stand. A later one wins."""


def streams_of(app: AppConfig, files: Carrier, ledger: Ledger) -> list[Stream]:
    if app.source_count is None:
        raise DsgenError("the CSV file of the sources is missing", "correct `csv-file-path`")
    if app.source_count > MAX_BATCH:
        raise DsgenError(f"there are {app.source_count} sources", f"DeepStream takes {MAX_BATCH}")
    if listed := app.source_list:
        return _listed(app, listed, files, ledger)
    if not app.feeds:
        raise DsgenError("no source is enabled", "add a [source0] with `enable=1`")
    # deepstream-app puts the copies of a multi-URI source after all the others.
    places = [(feed, 0) for feed in app.feeds] + [
        (feed, copy)
        for feed in app.feeds
        if feed.value("type") == SourceType.MULTI_URI
        for copy in range(1, feed.value("num-sources"))
    ]
    streams = []
    for number, (feed, copy) in enumerate(places):
        source = _source(_address(feed, copy), files, ledger)
        if source.type == SourceType.RTSP and feed.value("type") != SourceType.RTSP:
            ledger.changed.append("every rtsp:// source is now of type 4, which reconnects")
        elif feed.value("type") not in (source.type, SourceType.MULTI_URI):
            ledger.changed.append(
                f"[{feed.group.name}] is now of type {source.type:d}, as its URI says"
            )
        streams.append(Stream(replace(source, name=f"stream{number}"), (feed,)))
    return streams


def _address(feed: Section, copy: int) -> str:
    kind = feed.value("type")
    if kind == SourceType.USB:
        return f"/dev/video{feed.value('camera-v4l2-dev-node')}"
    if kind == SourceType.CSI:
        return f"csi://{feed.value('camera-csi-sensor-id')}"
    if kind not in (SourceType.URI, SourceType.MULTI_URI, SourceType.RTSP):
        cause = f"line {feed.at('type').line}: a recipe has no source of type {kind}"
        raise DsgenError(cause, "use a file, a URI or a camera", feed.group.at.source.path)
    uri: str = feed.value("uri", "")
    return uri.replace("%d", str(copy)) if kind == SourceType.MULTI_URI else uri


def _listed(app: AppConfig, listed: Section, files: Carrier, ledger: Ledger) -> list[Stream]:
    entries = listed.value("list", ())[: app.source_count]
    names = listed.value("sensor-id-list", ())
    if len(set(names)) != len(entries) or not all(re.fullmatch(r"[\w.-]+", n) for n in names):
        if names:
            ledger.not_carried.append("[source-list] sensor-id-list: the ids cannot be names")
        names = [f"stream{number}" for number in range(len(entries))]
    streams = []
    for number, (name, entry) in enumerate(zip(names, entries, strict=False)):
        address = re.sub(r"^csi:(?=[0-9])", "csi://", re.sub(r"^usb:", "/dev/video", entry))
        groups = (app.sections.get(group) for group in ("source-attr-all", f"source{number}"))
        source = replace(_source(address, files, ledger), name=name)
        streams.append(Stream(source, tuple(filter(None, groups))))
    return streams


def _source(address: str, files: Carrier, ledger: Ledger) -> VideoSource:
    """Videos are large, and so stay where they are."""
    address = files.unversioned(address.strip())
    if address.startswith("file://"):
        address = "file://" + files.anchored(files.start, address.removeprefix("file://"))
    path = address.removeprefix("file://")
    if address.startswith("file://") and not path.startswith("/"):
        whole = os.path.normpath(f"{quote(os.fsencode(files.start))}/{path}")
        if is_file(files.start / path):
            ledger.changed.append(f"the video {path} was not copied, and now has its full path")
        else:
            ledger.to_do.append(f"the video {path} is missing: name another in [uris]")
        address = f"file://{whole}"
    return source_of(address)
