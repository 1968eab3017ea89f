"""`dsgen validate`: what DeepStream will make of configs, told before it starts."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import get_args

from dsgen.errors import DsgenError
from dsgen.frameworks.reference import SECONDS, Reference
from dsgen.options import StrPath
from dsgen.progress import Progress, silent
from dsgen.validation.context import Platform
from dsgen.validation.disk import Disk
from dsgen.validation.ignoring import ignored_prefixes
from dsgen.validation.run import Validation, Validator, mended


def validate(
    paths: StrPath | Iterable[StrPath],
    *,
    deepstream: str | None = None,
    skip_files: bool = False,
    path_map: Mapping[str, StrPath] | None = None,
    ignore: Iterable[str] = (),
    fix: bool = False,
    diff: bool = False,
    platform: Platform | None = None,
    reference: str | None = None,
    reference_timeout: float = SECONDS,
    progress: Progress = silent,
) -> Validation:
    """Check DeepStream's configs, and the programs that load them. A folder is searched.

    `path_map` leads from folders on the target, such as a container's mounts, to folders here.
    `ignore` takes codes or their beginnings. `fix` writes the safe edits; `diff` only reports
    them. A file that cannot be read or written gives a finding, not an exception.
    `platform` is the target's, `jetson` or `dgpu`. `reference` is a command that runs the model on
    the picture `{}`; the config is compared with how it feeds the model.
    """
    if platform not in (None, *get_args(Platform)):
        raise DsgenError(f"unknown platform {platform!r}", "name jetson or dgpu")
    run = Validator(
        [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)],
        deepstream,
        Disk(skip_files),
        {Path(there): Path(here) for there, here in (path_map or {}).items()},
        ignored_prefixes([ignore] if isinstance(ignore, str) else ignore),
        platform,
        progress,
        Reference(reference, Path(), reference_timeout) if reference else None,
    )
    result, sources = run.check({})
    return mended(run, result, sources, write=not diff) if fix or diff else result
