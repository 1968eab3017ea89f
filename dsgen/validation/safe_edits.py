"""No edit may rest on a release that is only guessed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dsgen.deepstream.releases import Release
from dsgen.findings import Edit, Finding, edit_of


def with_safe_edits(
    findings: Sequence[Finding],
    release: Release,
    needed: Mapping[Path, set[Release]],
    check_for: Callable[[Release], Iterable[Finding]],
) -> list[Finding]:
    """`needed` has the releases that each file may have to suit. An edit must suit them all."""
    safe = {finding: edit for finding in findings if (edit := edit_of(finding))}
    others = {other for edit in safe.values() for other in needed[edit.file]} - {release}
    for other in sorted(others):
        if doubted := [finding for finding, edit in safe.items() if other in needed[edit.file]]:
            theirs = list(check_for(other))
            for finding in doubted:
                if not any(_allows(their, finding, safe[finding]) for their in theirs):
                    del safe[finding]
    return [
        replace(f, help=f"only if it is for DeepStream {release}: {f.help}", _edit=None)
        if f.fixable and f not in safe
        else f
        for f in findings
    ]


def _allows(theirs: Finding, own: Finding, edit: Edit) -> bool:
    """The other release wants the same edit, or has no use for the line as it is."""
    if theirs.fixable:
        return edit_of(theirs) == edit
    is_ignored = (theirs.code, theirs.severity) == ("DS203", "warning")
    is_refused = theirs.severity == "error" and theirs.code.startswith(("DS1", own.code))
    is_here = theirs.code == "DS109" or (theirs.line, theirs.key) == (own.line, own.key)
    return (is_ignored or is_refused) and theirs.file == own.file and is_here
