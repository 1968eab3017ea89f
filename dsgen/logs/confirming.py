"""The config's findings choose among the causes that a log leaves open."""

from collections.abc import Sequence
from dataclasses import replace

from dsgen.findings import Finding, missing_file_of
from dsgen.logs.causes import Cause

_LOOK_ALIKE = (
    ("DS101", "DS102", "DS103"),
    ("DS104", "DS105", "DS106", "DS107", "DS110", "DS902"),
    ("DS301", "DS304", "DS207", "DS108", "DS305", "DS906"),
    ("DS401", "DS417", "DS301", "DS207"),
    ("DS402", "DS403", "DS404", "DS405", "DS407"),
    ("DS409", "DS505", "DS412"),
    ("DS405", "DS409"),
    ("DS414", "DS415"),
    ("DS506", "DS402", "DS404"),
    ("DS507", "DS508"),
    ("DS601", "DS602", "DS604", "DS605", "DS410"),
    ("DS603", "DS207"),
    ("DS813", "DS111"),
)
"""Faults that print the same lines."""
_MAX_FINDINGS = 3


def confirmed(causes: Sequence[Cause], findings: Sequence[Finding]) -> tuple[Cause, ...]:
    """A cause that the config shows takes the finding's words, and comes before the others."""
    faults = sorted((f for f in findings if f.severity != "note"), key=lambda f: f.severity)
    told = []
    for cause in causes:
        fitting = [finding for finding in faults if _fits(finding, cause)]
        if fitting:
            best = next((f for f in fitting if f.code == cause.code), fitting[0])
            words = {"cause": best.message, "fix": best.help, "code": best.code}
            cause = replace(cause, **words, known=True, findings=(best,))  # type: ignore[arg-type]
        elif not cause.known:
            # Where the config is checked on another machine, files are missing for that reason.
            errors = [f for f in faults if f.severity == "error"]
            errors.sort(key=lambda finding: missing_file_of(finding) is not None)
            cause = replace(cause, findings=tuple(errors[:_MAX_FINDINGS]))
        told.append(cause)
    return tuple(sorted(told, key=lambda c: (c.harmless, c.known and not c.findings)))


def _fits(finding: Finding, cause: Cause) -> bool:
    alike = {cause.code, *(code for row in _LOOK_ALIKE if cause.code in row for code in row)}
    if missing := missing_file_of(finding):
        is_meant = f"`{finding.key}`" in cause.fix or missing.path.name in cause.excerpt
        return finding.code in alike and is_meant
    is_grave = finding.severity == "error" or finding.code in (cause.code, "DS111")
    return finding.code in alike and is_grave
