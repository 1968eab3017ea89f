"""A DeepStream, TensorRT or trtexec log to its true causes, the root cause first."""

import os
import re
from dataclasses import dataclass, replace
from itertools import islice

from dsgen.deepstream.releases import NEWEST_KNOWN, RELEASES, Release
from dsgen.findings import Finding
from dsgen.logs.pasted import readings_of
from dsgen.logs.signs import NO_ENGINE, NO_MODEL, SIGNS, LogPattern, Weight
from dsgen.logs.text import RUNNING, Hit, Log, LogLine
from dsgen.masking import masked
from dsgen.model.ops import too_new

_WANTED = re.compile(
    r"(?:file path|from file|backend context) ?: *(.{1,4096}?) (?:open error|failed)"
)
_SAVED = re.compile(r"serialize cuda engine to file: *([^\n]{1,4096}?) successfully")
_TAKES_A_RELEASE = re.compile(
    r"`(dsgen (?:rewrite|validate|adopt|MODEL)\b[^`]*?)( --deepstream \S+)?`"
)
_MAX_ECHOES, _MAX_REPEATS = 5, 20

Found = tuple[LogPattern, Hit]


@dataclass(frozen=True)
class Cause:
    cause: str
    fix: str
    code: str | None
    """The finding with which `dsgen validate` tells it beforehand."""
    line: int
    excerpt: str
    """The first line of the log that shows it."""
    harmless: bool = False
    """The program goes on after it."""
    known: bool = True
    """False where the run failed and dsgen cannot say why. The line is then its first error."""
    echoes: tuple[LogLine, ...] = ()
    """The first few errors after the root cause, which most likely follow from it."""
    findings: tuple[Finding, ...] = ()
    """What the config, where it was given, shows of this cause."""


def log_of(text: str) -> Log:
    """Lines were wrapped where joining them shows more of the known messages."""
    logs = [Log(lines) for lines in readings_of(text)]
    if len(logs) == 1:
        return logs[0]
    known = {part for s in SIGNS for parts in (s.fragments, s.unless, *s.needs) for part in parts}
    return max(logs, key=lambda log: sum(log.first([part]) is not None for part in known))


def causes_in(log: str) -> tuple[Cause, ...]:
    """The causes that dsgen knows."""
    text = log_of(log)
    return tuple(_cause(*found, text, text.release) for found in _weighed(text))


def account_of(log: Log, release: Release | None) -> tuple[Cause, ...]:
    """As `causes_in`, but a failure that none of them explains comes first, as not known."""
    weighed = _weighed(log)
    causes = [_cause(*found, log, release) for found in weighed]
    explains = (
        sign.weight < Weight.BARE_FAILURE and not _is_overcome(sign, hit, log)
        for sign, hit in weighed
    )
    bare = next(
        (n for n, (sign, _) in enumerate(weighed) if sign.weight == Weight.BARE_FAILURE), None
    )
    if (log.failure or bare is not None) and not any(explains):
        sign, hit = weighed[bare] if bare is not None else (_UNKNOWN, log.failure or Hit(0))
        first = min(filter(None, (log.first_error(), hit.start)), default=0)
        others = (replace(c, harmless=True) for n, c in enumerate(causes) if n != bare)
        causes = [replace(_cause(sign, Hit(first), log, release), known=False), *others]
        weighed = [(sign, Hit(first))]
    if causes and not causes[0].harmless and log.failure:
        own = {cause.line for cause in causes}
        lines = map(log.line_at, islice(log.errors(weighed[0][1].start), 4 * _MAX_ECHOES))
        echoes = {line.excerpt: line for line in lines if line.line not in own}
        causes[0] = replace(causes[0], echoes=tuple(echoes.values())[:_MAX_ECHOES])
    return tuple(causes)


_UNKNOWN = LogPattern(
    Weight.BARE_FAILURE,
    (),
    "the run failed, for a cause that dsgen does not know",
    "start from this line, its first error, and run `dsgen validate CONFIG`",
)
_STAYS_MISSING = LogPattern(
    Weight.ENGINE_REFUSED,
    (),
    "the engine file does not exist",
    "correct `model-engine-file`, which starts at the config's folder, or add `onnx-file`",
    "DS401",
)


def _shown(log: Log) -> dict[LogPattern, Hit]:
    found: dict[LogPattern, Hit] = {}
    lines = set()
    for sign in SIGNS:
        hit = log.first(sign.fragments)
        if hit is None or not all(map(log.first, sign.needs)) or log.first(sign.unless):
            continue
        if sign.weight < Weight.SUSPECT and "failed to load plugin" in log.folded_line(hit.start):
            sign = sign._replace(weight=Weight.SUSPECT)  # GStreamer tries all, needed or not
        if sign.weight < Weight.BARE_FAILURE and _is_survived(sign, hit, log):
            later = islice(
                log.each(sign.fragments, max(log.last_load, hit.start + 1)), _MAX_REPEATS
            )
            if again := next((one for one in later if not _is_survived(sign, one, log)), None):
                hit = again
            else:
                sign = sign._replace(weight=Weight.REMARK)
        if (line := log.folded.rfind("\n", 0, hit.start)) not in lines or sign == NO_MODEL:
            found[sign] = hit
            lines.add(line)
    return found


def _is_survived(sign: LogPattern, hit: Hit, log: Log) -> bool:
    """TensorRT calls a kernel that it could not try an error, and builds the engine without it."""
    if sign.weight == Weight.SUSPECT:
        return log.first([*RUNNING, "[uid = ", "[nvmultiobjecttracker]"], hit.start) is not None
    is_of_build = sign.weight != Weight.ENGINE_REFUSED and "[trt]" in log.folded_line(hit.start)
    is_built = is_of_build and log.has_loaded_a_model_after(hit.start)
    return is_built or log.is_of_a_skipped_kernel(hit.start)


def _is_explained(sign: LogPattern, hit: Hit, standing: list[LogPattern], log: Log) -> bool:
    """Whether the log shows something else, from which this follows or beside which it is noise."""
    above = {other.weight for other in standing if other.weight < sign.weight}
    if sign.weight == Weight.SYMPTOM:
        # A refused engine is built again, and that build can fail for its own reason.
        is_refused = any(s.weight == Weight.ENGINE_REFUSED and s != NO_MODEL for s in standing)
        return Weight.FATAL in above or (is_refused and sign.code == "DS508")
    if sign.weight in (Weight.ECHO, Weight.CRASH):
        first = log.first_error() if sign.weight == Weight.CRASH else None
        is_late = first is not None and "\n" in log.folded[first : hit.start]
        return is_late or bool(above - {Weight.SUSPECT})
    return sign.weight in (Weight.SUSPECT, Weight.BARE_FAILURE) and bool(above)


def _weighed(log: Log) -> list[Found]:
    shown = _shown(log)
    standing = [sign for sign, hit in shown.items() if not _is_overcome(sign, hit, log)]
    standing = [s for s in standing if not _is_explained(s, shown[s], standing, log)]
    found: dict[LogPattern, Hit] = {}
    for sign, hit in shown.items():
        if not _is_explained(sign, hit, standing, log):
            found[sign] = hit
        elif sign.weight == Weight.SUSPECT:
            found[sign._replace(weight=Weight.REMARK)] = hit
    # Each of these follows from the one listed before it.
    for sign in [sign for sign in found if sign.weight == Weight.BARE_FAILURE][1:]:
        del found[sign]
    renamed = _saved_elsewhere(log.text)
    # A missing engine is normal, unless the rest of the log shows that it stays missing.
    missing = _STAYS_MISSING if NO_MODEL in found else renamed[0] if renamed else NO_ENGINE
    weighed = [(missing if sign == NO_ENGINE else sign, hit) for sign, hit in found.items()]
    if renamed and NO_ENGINE not in found:
        weighed.append(renamed)
    return sorted(weighed, key=lambda pair: (_rank(pair[0], pair[1], log), pair[1]))


def _is_overcome(sign: LogPattern, hit: Hit, log: Log) -> bool:
    """An engine that was refused and then built again does not explain a later failure."""
    is_of_engine = sign.weight == Weight.ENGINE_REFUSED or (
        sign.weight == Weight.SYMPTOM and sign.code == "DS508"
    )
    is_built = log.has_loaded_a_model_after(hit.start) or _SAVED.search(log.text, hit.start)
    return bool(is_of_engine and is_built and sign != NO_MODEL)


def _rank(sign: LogPattern, hit: Hit, log: Log) -> float:
    """That there is nothing to build from follows from the engine's fault, and so comes later."""
    if _is_overcome(sign, hit, log):
        return Weight.BARE_FAILURE + 0.5
    return Weight.SYMPTOM + 0.5 if sign == NO_MODEL else sign.weight


def _saved_elsewhere(text: str) -> Found | None:
    wanted = {os.path.normpath(found[1]) for found in _WANTED.finditer(text)}
    for saved in _SAVED.finditer(text) if wanted else ():
        if os.path.normpath(saved[1]) not in wanted:
            cause = (
                "the engine is saved under another name than the config's, so every start builds"
            )
            fix = f"set `model-engine-file` to {saved[1]}"
            return LogPattern(Weight.ENGINE_REFUSED, (), cause, fix, "DS501"), Hit(saved.start())
    return None


def _cause(sign: LogPattern, hit: Hit, log: Log, release: Release | None) -> Cause:
    name = masked(hit.wildcard.replace("\\n", " ").strip("\"'`:, "))[-120:] or "it"
    cause, fix = (text.replace("{}", name) for text in (sign.cause, sign.fix))
    operator = frozenset([name] if sign.code == "DS414" else ())
    first = next((r for r in RELEASES if not too_new(operator, r.oldest_tensorrt)), RELEASES[0])
    if first > RELEASES[0]:
        fix = f"use DeepStream {first}, the first that has it, or export the model without it"
    if release and release < NEWEST_KNOWN:
        fix = _TAKES_A_RELEASE.sub(rf"`\1 --deepstream {release}`", fix)
    return Cause(cause, fix, sign.code, *log.line_at(hit.start), sign.weight == Weight.REMARK)
