"""The cameras and files that an application reads."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from dsgen.deepstream.releases import INSTALL_LINK
from dsgen.deepstream.vocabulary import SourceType
from dsgen.disk.files import resolved
from dsgen.errors import DsgenError
from dsgen.options import MAX_BATCH, typed_path
from dsgen.recipe.fill_secrets import IN_A_URI, VARIABLE
from dsgen.recipe.secrets import Secrets, mark

MAX_URI = 1000  # deepstream-app's YAML reader cuts at 1023
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")


@dataclass(frozen=True)
class VideoSource:
    type: SourceType
    uri: str = ""
    device: int = 0
    name: str = ""
    place: int = 0
    """Its number in the order in which the user named the sources."""
    is_live: bool = True

    @property
    def address(self) -> str:
        """As a user would type it."""
        devices = {SourceType.USB: "/dev/video{}", SourceType.CSI: "csi://{}"}
        return self.uri or devices[self.type].format(self.device)


_SAMPLE_URI = f"file://{INSTALL_LINK}/samples/streams/sample_1080p_h264.mp4"
SAMPLE = VideoSource(SourceType.URI, _SAMPLE_URI, is_live=False)


def source_of(text: str) -> VideoSource:
    """A URI, a device or a path. A relative path stays relative to the application's config.

    No message quotes the text, which may hold a password.
    """
    text = text.strip()
    if not text or len(text) > MAX_URI or re.search(r"[\x00-\x1f\x7f]", text):
        raise DsgenError(
            f"a source is empty, holds a line break or is longer than {MAX_URI} characters",
            "give a file, an rtsp:// address or /dev/videoN",
        )
    if device := re.fullmatch(r"(?:v4l2://)?/dev/video([0-9]{1,3})", text):
        return VideoSource(SourceType.USB, device=int(device[1]))
    if sensor := re.fullmatch(r"csi://([0-9]{1,3})", text):
        return VideoSource(SourceType.CSI, device=int(sensor[1]))
    if scheme := _SCHEME.match(text):
        if scheme[1].lower() != "rtsp" and sorted(scheme[1].lower()) == sorted("rtsp"):
            raise DsgenError(f"a source starts with {scheme[0]}", "write rtsp://")
        uri = scheme[0].lower() + quote(os.fsencode(text[scheme.end() :]), IN_A_URI)
        kind = SourceType.RTSP if uri.startswith("rtsp") else SourceType.URI
        return VideoSource(kind, uri, is_live=not uri.startswith(("file:", "http:", "https:")))
    if re.match(
        r"[A-Za-z]:[\\/]|\\\\|rtsps?:|/dev/|[^/]*:[^/]*@|[0-9]+(\.[0-9]+){3}[:/]",
        text,
        re.IGNORECASE,
    ):
        raise DsgenError(
            "a source is not a Linux path, a URI or /dev/videoN",
            "write it as the target sees it, such as /videos/a.mp4 or rtsp://host/path",
        )
    return VideoSource(SourceType.URI, "file://" + quote(os.fsencode(text)), is_live=False)


def source_with_secrets(text: str, name: str, secrets: Secrets) -> VideoSource:
    """Its `uri` is a mark where that holds a secret. A path's variables are filled in at once."""
    if _SCHEME.match(text) and not text.lower().startswith("file:"):
        if (bare := re.search(r":\$(\w+)@", text)) and bare[1] in secrets.values:
            help = "write `${NAME}`; for a `$` in a password, write %24"
            raise DsgenError("a source has `$NAME` in the place of its password", help)
        text = secrets.lifted(text, name)
    source = source_of(secrets.expanded(text))
    is_secret = VARIABLE.search(text) and source.uri and not source.uri.startswith("file:")
    text = _SCHEME.sub(lambda scheme: scheme[0].lower(), text, count=1)
    return replace(source, uri=mark("uri", text)) if is_secret else source


def uri_for_yaml(uri: str) -> str:
    """The URI as it must stand in the CSV file of a YAML config.

    deepstream-app looks up an absolute path with its escapes still in it, and cuts it after the
    first folder that it does not find. GStreamer takes a path without escapes just as well.
    """
    if uri.startswith("file:///"):
        path = unquote(uri.removeprefix("file://"), errors="surrogateescape")
        uri = "file://" + "".join(
            c if c.isprintable() and c not in "%#?," else quote(os.fsencode(c)) for c in path
        )
        if "%" in uri.rpartition("/")[0]:
            raise DsgenError(
                "with YAML configs, deepstream-app cannot read a video whose folder has "
                "`%`, `#`, `?`, `,` or an unprintable character in its name",
                "rename the folder, or use txt configs",
            )
    if "," in uri:
        raise DsgenError(
            "a source's URI holds a comma, at which deepstream-app splits its list for YAML",
            "write the comma as %2C, or use txt configs",
        )
    return uri


def anchored(text: str) -> str:
    """A path from the command line, made independent of the current folder."""
    is_path = source_of(text).uri.startswith("file:") and not _SCHEME.match(text.strip())
    is_path = is_path and not VARIABLE.match(text.strip())
    return str(resolved(typed_path(text.strip()))) if is_path else text.strip()


def choose_sources(
    count: int | None, named: Sequence[VideoSource], keep_order: bool = False
) -> tuple[VideoSource, ...]:
    """One named source is repeated to fill the count, as for a load test."""
    count = len(named) or 1 if count is None else count
    if not 1 <= count <= MAX_BATCH:
        raise DsgenError(f"{count} sources are not possible", f"DeepStream takes 1 to {MAX_BATCH}")
    if len(named) != count and (len(named) > 1 or (named and not named[0].uri)):
        raise DsgenError(
            f"the number of sources is {count}, but {len(named)} named",
            "name each one, or leave the number out",
        )
    sources = [replace(named[n % len(named)] if named else SAMPLE, place=n) for n in range(count)]
    # deepstream-app outlives an error of any source only where source 0 is an RTSP camera.
    first = next((s.place for s in sources if s.type == SourceType.RTSP and not keep_order), 0)
    return sources.pop(first), *sources


def numbers_of(word: str, sources: Sequence[VideoSource]) -> list[int]:
    """deepstream-app's numbers for a source's name, or for its place in the recipe."""
    return (
        [i for i, source in enumerate(sources) if source.name == word]
        or [i for i, source in enumerate(sources) if source.name.casefold() == word.casefold()]
        or [i for i, source in enumerate(sources) if str(source.place) == word]
    )
