"""A log's text: where a fragment is, which lines are errors, and which release wrote it."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from dsgen.deepstream.releases import RELEASES, Release
from dsgen.masking import masked

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PREAMBLE = re.compile(r".{0,400}?\[UID = \d+\]: ")
"""What nvinfer puts before its message: the time, the process and places in its source."""
_MAX_EXCERPT = 300
_MAX_TRIES = 1000
_FAILED = (
    *("app run failed", "&&&& failed", "segmentation fault", "core dumped", "traceback (most"),
    *("error from ", "error: gst-", "gst-resource-error", "gst-library-error", "gst-stream-error"),
    *("failed to create pipeline", "pipeline doesn't want to", "erroneous pipeline", "exiting."),
    *("failed to set pipeline", "engine set up failed", "build engine file failed", "] error "),
    *("create_pipeline failed", "failed to parse config", "assertion '*' failed.", "make: *error "),
    *("terminate called", "nvdsinfer error: nvdsinfer_", "unable to create ", "unable to set the"),
    *("cuda failure", "recipe for target", "fatal error: ", "collect2: error"),
    *("was not declared in", "段错误", "核心已转储", "已杀死"),
)
_GRAVE = re.compile(r"^\W{0,4}error\b|[a-z.](?:error|exception): |: error: |command not found")
"""An error that ends the run, unless the log shows that it went on."""
_RUNNING = ("pipeline running", "app run successful", "frame number=", "&&&& passed")
_ERROR = re.compile(
    r"error\b|\[e\]|\bfail(?:ed|ure)\b|\bfatal\b|assert|cannot |could not |couldn't |unable to "
    r"|segmentation fault|\baborted\b|terminate called|^killed|[a-z]exception: "
    r"|command not found"
)
_ROUTINE = re.compile(
    r" open error|deserialize (?:backend context from )?engine from file|try rebuild|\[[wiv]\]"
    r"|gstreamer-warning|plugin-scanner|\bwarn(?:ing)?\b|\binfo\b|lazy loading|^traceback"
    r"|resource temporarily unavailable|^\s*(?:file \"|raise |\$ |>>> )|cannot open shared.*plugin"
    r"|-critical \*\*|failed to query video capabilities|\(argus\) error|error in cpuinfo"
    r"|not supported for dla|-wno-error|-werror"
)
_LOADED = "load new model:"
_ALIKE = {"'": "`\u2018\u2019", '"': "\u201c\u201d", "i": "\u0130"}
"""Compilers and forums print other quotes. U+0130 is the one letter that `lower` makes longer."""


def folded(text: str) -> str:
    """In lower case and with plain quotes. Every offset stays."""
    for plain, others in _ALIKE.items():
        for other in others:
            text = text.replace(other, plain)
    return text.lower()


class Line(NamedTuple):
    line: int
    excerpt: str


class Hit(NamedTuple):
    start: int
    wildcard: str = ""
    """What the fragment's first `*` stood for."""


class Log:
    def __init__(self, text: str) -> None:
        self.text = _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
        self.folded = folded(self.text)
        self.last_load = max(self.folded.rfind(_LOADED), 0)
        """nvinfer got over what came before this offset."""

    def first(self, fragments: Iterable[str], start: int = 0) -> Hit | None:
        return min(filter(None, (self._find(f, start) for f in fragments)), default=None)

    def line_at(self, offset: int) -> Line:
        begin = self.text.rfind("\n", 0, offset) + 1
        if preamble := _PREAMBLE.match(self.text, begin):
            begin = preamble.end()
        begin = max(begin, offset - _MAX_EXCERPT // 2)
        excerpt = self.text[begin : begin + _MAX_EXCERPT].partition("\n")[0].strip()
        return Line(self.text.count("\n", 0, offset) + 1, masked(excerpt))

    def has_loaded_a_model_after(self, offset: int) -> bool:
        return self.folded.find(_LOADED, offset) >= 0

    def runs_after(self, offset: int) -> bool:
        return self.first(_RUNNING, offset) is not None

    def folded_line(self, offset: int) -> str:
        begin = self.folded.rfind("\n", 0, offset) + 1
        return self.folded[begin : begin + 4 * _MAX_EXCERPT].partition("\n")[0]

    @cached_property
    def failure(self) -> Hit | None:
        """Where it first shows that the run did not end well."""
        start = self.last_load
        killed = re.compile(r"(?m)(?:^|[0-9] )killed\b").search(self.folded, start)
        hits = self.first(_FAILED, start), Hit(killed.start()) if killed else None
        if any(hits):
            return min(filter(None, hits))
        errors = islice(self.errors(max(start, *map(self.folded.rfind, _RUNNING))), _MAX_TRIES)
        return next((Hit(at) for at in errors if _GRAVE.search(self.folded_line(at))), None)

    def errors(self, start: int = 0) -> Iterator[int]:
        """The offsets of the lines that report an error, but for those of any ordinary start."""
        while found := _ERROR.search(self.folded, start):
            start = self.folded.find("\n", found.end()) + 1 or len(self.folded)
            if not _ROUTINE.search(self.folded_line(found.start())):
                yield found.start()

    def first_error(self) -> int | None:
        return next(self.errors(self.last_load), self.failure.start if self.failure else None)

    @cached_property
    def release(self) -> Release | None:
        """By a folder or a version that the log prints, else by its TensorRT."""
        if named := re.search(r"deepstream(?:-|sdk |-app version )([0-9])\.([0-9])\b", self.folded):
            version = int(named[1]), int(named[2])
            return next((release for release in RELEASES if release.version == version), None)
        trt = re.search(
            r"tensorrt(?: v| version: )(10|[78])(?:\.|(?<=10)0?)?(1[0-9](?=\.)|[0-9])", self.folded
        )
        return next(
            (r for r in RELEASES if trt and r.uses_tensorrt((int(trt[1]), int(trt[2])))), None
        )

    def _find(self, fragment: str, start: int) -> Hit | None:
        head, *rest = fragment.split("*")
        if (start := self.folded.find(head, start)) < 0:
            return None  # most fragments end here, before the cost of a pattern
        pattern = re.compile("([^\n]{0,300}?)".join(map(re.escape, (head, *rest))))
        for _ in range(_MAX_TRIES):
            if (start := self.folded.find(head, start)) < 0:
                break
            if found := pattern.match(self.folded, start):
                return Hit(start, self.text[slice(*found.span(1))].strip() if rest else "")
            start += 1
        return None
