"""What `dsgen doctor` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from dsgen.logs.causes import Cause, causes_in
from dsgen.masking import masked

Status = Literal["passed", "warning", "failed", "not run", "absent"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    """`absent` is for a machine without DeepStream, where that is no fault."""
    detail: str
    remedy: str = ""
    model: str | None = None
    """In a project, the model's folder."""
    causes: tuple[Cause, ...] = ()
    """What `explain` finds in the log of a failed step."""
    log: Path | None = None

    def explained(self, log: str) -> "Check":
        """The root cause's fix becomes the remedy."""
        causes = tuple(cause for cause in causes_in(masked(log)) if not cause.harmless)
        return replace(self, causes=causes, remedy=causes[0].fix if causes else self.remedy)

    def for_pasting(self) -> "Check":
        return replace(self, detail=masked(self.detail), remedy=masked(self.remedy))


@dataclass(frozen=True)
class Diagnosis:
    versions: Mapping[str, str | None]
    """Of each part of this machine, and of dsgen. None where a part was not found."""
    machine: tuple[Check, ...]
    bundle: tuple[Check, ...] = ()
    """The links from the folder to the objects, in the order of the tests."""

    @property
    def ok(self) -> bool:
        """Nothing failed, and every step ran."""
        checks = *self.machine, *self.bundle
        return not any(check.status in ("failed", "not run") for check in checks)
