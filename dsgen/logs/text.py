"""A log's text: where a fragment is, which lines are errors, and which release wrote it."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from heapq import merge
from itertools import islice
from typing import NamedTuple

from dsgen.deepstream.releases import RELEASES, Release
from dsgen.logs.pasted import Lines
from dsgen.masking import masked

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
RUNNING = ("pipeline running", "app run successful", "frame number=", "&&&& passed")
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
    r"|load engine failed|destroying a (?:runtime|builder)|(?:lsmod|modprobe): |xdg_runtime_dir"
    r"|libv4l2: error getting|cannot find binding|could not register plugin|gtk-message|alsa lib"
    r"|^w[0-9]{4} |gpu metrics will not|cannot be preloaded"
)
_HARMLESS = re.compile(
    r"attempting to check as plugin|retrying using a tcp|mesa-loader"
    r"|no decoder available for type 'application/x-rtp, media=.string.application"
)
"""Lines of a sound start that have a fault's words in them."""
_LOADED = "load new model:"


def folded(text: str) -> str:
    """In lower case and with plain quotes. Every offset stays."""
    return text.replace("`", "'").replace("\u0130", "i").lower()  # `lower` makes two of U+0130


class LogLine(NamedTuple):
    line: int
    excerpt: str


class Hit(NamedTuple):
    start: int
    wildcard: str = ""
    """What the fragment's first `*` stood for."""


class Log:
    def __init__(self, lines: Lines) -> None:
        self._numbers = [number for number, _ in lines]
        self.text = "\n".join(line for _, line in lines)
        self.folded = folded(self.text)
        self.last_load = max(self.folded.rfind(_LOADED), 0)
        """nvinfer got over what came before this offset."""

    def first(self, fragments: Iterable[str], start: int = 0) -> Hit | None:
        return next(self.each(fragments, start), None)

    def each(self, fragments: Iterable[str], start: int = 0) -> Iterator[Hit]:
        """In the log's order."""
        return merge(*(self._find(fragment, start) for fragment in fragments))

    def line_at(self, offset: int) -> LogLine:
        begin = self.text.rfind("\n", 0, offset) + 1
        if preamble := _PREAMBLE.match(self.text, begin):
            begin = preamble.end()
        # Masked before it is cut, since a part of a URI no longer shows its password as one.
        start = max(begin, offset - 8 * _MAX_EXCERPT)
        line = masked(self.text[start : offset + 8 * _MAX_EXCERPT].partition("\n")[0])
        excerpt = line[max(offset - start - _MAX_EXCERPT // 2, 0) :][:_MAX_EXCERPT].strip()
        return LogLine(self._numbers[self.text.count("\n", 0, offset)], excerpt)

    def has_loaded_a_model_after(self, offset: int) -> bool:
        return self.folded.find(_LOADED, offset) >= 0

    def is_of_a_skipped_kernel(self, offset: int) -> bool:
        """TensorRT calls it an error that it lacks the memory to try one, and goes on."""
        is_skipped = self.folded.find("skipping tactic", offset, offset + 4 * _MAX_EXCERPT) >= 0
        return is_skipped and bool(re.search(r"\[trt\].*memory", self.folded_line(offset)))

    def folded_line(self, offset: int) -> str:
        begin = self.folded.rfind("\n", 0, offset) + 1
        return self.folded[begin : begin + 4 * _MAX_EXCERPT].partition("\n")[0]

    @cached_property
    def failure(self) -> Hit | None:
        """Where it first shows that the run did not end well."""
        start = self.last_load
        killed = re.compile(r"(?m)(?:^|[0-9] )killed\b").search(self.folded, start)
        # GStreamer's warnings have the domains of its errors, such as gst-stream-error-quark.
        shown = self.each(_FAILED, start)
        failed = (hit for hit in shown if "warning: gst-" not in self.folded_line(hit.start))
        hits = next(failed, None), Hit(killed.start()) if killed else None
        if any(hits):
            return min(filter(None, hits))
        errors = islice(self.errors(max(start, *map(self.folded.rfind, RUNNING))), _MAX_TRIES)
        return next((Hit(at) for at in errors if _GRAVE.search(self.folded_line(at))), None)

    def errors(self, start: int = 0) -> Iterator[int]:
        """The offsets of the lines that report an error, but for those of any ordinary start."""
        while found := _ERROR.search(self.folded, start):
            start = self.folded.find("\n", found.end()) + 1 or len(self.folded)
            line = self.folded_line(found.start())
            if not (_ROUTINE.search(line) or self.is_of_a_skipped_kernel(found.start())):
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

    def _find(self, fragment: str, start: int) -> Iterator[Hit]:
        head, *rest = fragment.split("*")
        if (start := self.folded.find(head, start)) < 0:
            return  # most fragments end here, before the cost of a pattern
        pattern = re.compile("([^\n]{0,300}?)".join(map(re.escape, (head, *rest))))
        for _ in range(_MAX_TRIES):
            if (start := self.folded.find(head, start)) < 0:
                break
            found = pattern.match(self.folded, start)
            if found and not _HARMLESS.search(self.folded_line(start)):
                yield Hit(start, self.text[slice(*found.span(1))].strip() if rest else "")
            start += 1
