"""What `generate` and `init` return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dsgen.decision import Decision
from dsgen.findings import Finding
from dsgen.graph.verdict import Proof
from dsgen.options import Task

EngineState = Literal["built", "up to date", "not built", "given"]


@dataclass(frozen=True, kw_only=True)
class Bundle:
    """The files of one model."""

    folder: Path
    config: Path
    engine: Path
    engine_state: EngineState = "given"
    engine_note: str = "taken as it is"
    task: Task
    classes: int | None
    batch: int
    parser: str
    needs_compiling: bool = False
    changes: tuple[str, ...] = ()
    proof: Proof | None = None
    """None for an engine, which is not rewritten."""
    decisions: Mapping[str, Decision[str]]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Generated:
    folder: Path
    app_config: Path
    recipe: Path | None = None
    sources: int
    bundles: tuple[Bundle, ...]
    """The primary's first."""
    written: tuple[str, ...]
    """The files that are new or have changed, relative to `folder`."""
    removed: tuple[str, ...]
    kept: tuple[str, ...]
    """Files that the user has edited, and that were left as they are."""
    warnings: tuple[Finding, ...]
    saved: Mapping[str, str] = field(default_factory=dict)
    """For each of the user's files that was replaced, the name of its copy."""
    recipe_lines: tuple[str, ...] = ()
    """What the recipe would have to say to make the user's edits of generated files."""
    notes: tuple[str, ...] = ()
    """About the application. Each bundle has its own."""
    events: bool = False
