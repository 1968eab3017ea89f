"""`dsgen explain`: a finding's manual, or the causes behind a log."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from dsgen.deepstream.paths import exists
from dsgen.deepstream.releases import release_named
from dsgen.errors import DsgenError, concerning
from dsgen.logs.causes import Cause, account_of, log_of
from dsgen.logs.confirming import confirmed
from dsgen.options import StrPath
from dsgen.validation.manual import MANUALS, Manual

MAX_LOG_BYTES = 64 << 20


@dataclass(frozen=True)
class Explanation:
    manuals: tuple[Manual, ...] = ()
    causes: tuple[Cause, ...] = ()
    """The root cause first."""
    failed: bool = False
    """Whether the log shows that the run failed."""


def explain(
    subject: StrPath | BinaryIO | None = None,
    *,
    config: StrPath | None = None,
    deepstream: str | None = None,
) -> Explanation:
    """The manual for a code such as `DS501`, or the causes in a log, given as a path or a stream.

    Without a subject, every manual. `config` is whatever `validate` takes, and its findings choose
    between the causes. `deepstream` is the release that wrote the log, if the log does not show it.
    """
    if subject is None:
        return Explanation(manuals=tuple(MANUALS.values()))
    if isinstance(subject, str) and re.fullmatch(r"DS[0-9]+", code := subject.strip().upper()):
        if code not in MANUALS:
            raise DsgenError(f"no finding has the code {code}", "`dsgen explain` lists them")
        return Explanation(manuals=(MANUALS[code],))
    if not isinstance(subject, str | os.PathLike):
        return _of_log(subject, config, deepstream)
    with concerning(Path(subject)), Path(subject).open("rb") as log:
        return _of_log(log, config, deepstream)


def _of_log(log: BinaryIO, config: StrPath | None, deepstream: str | None) -> Explanation:
    data = log.read(MAX_LOG_BYTES + 1)
    if len(data) > MAX_LOG_BYTES:
        cause = f"the log is larger than {MAX_LOG_BYTES >> 20} MiB"
        raise DsgenError(cause, "pass a part of it: `head -n 5000 LOG | dsgen explain -`")
    text = log_of(data.decode(json.detect_encoding(data), "replace"))
    release = release_named(deepstream) if deepstream else text.release
    causes = account_of(text, release)
    if not causes and "\0" in text.text:
        raise DsgenError("the log is binary, not text", "name the file with the program's output")
    if config is not None:
        from dsgen.jobs.validate import validate

        if not exists(Path(config)):
            raise DsgenError("no such file or folder", "check the path", Path(config))
        causes = confirmed(
            causes, validate(config, deepstream=str(release) if release else None).findings
        )
    return Explanation(causes=causes, failed=bool(text.failure) or any(not c.known for c in causes))
