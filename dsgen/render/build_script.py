"""`build_engine.sh`, which prepares a bundle on a target where dsgen is not installed."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import cast

from dsgen.deepstream.releases import Version
from dsgen.engine import comparing
from dsgen.engine.fp16_check import TEST_NAME
from dsgen.engine.request import BuildRequest
from dsgen.engine.trtexec import FLAG_CHANGES, TARGET_PLACES, banner_number, build_flags, run_flags
from dsgen.errors import DsgenError
from dsgen.render.templates import render

SCRIPT_NAME = "build_engine.sh"
_FED, _EXPORTED = ".dsgen-input.part", ".dsgen-outputs.part"


def render_build_script(
    folder: Path,
    request: BuildRequest | None,
    to_compile: Sequence[str] = (),
    has_test: bool = False,
) -> str:
    """The script that lies in `folder`. Without a request it only compiles the libraries."""
    makes = list(dict.fromkeys(f"./{PurePosixPath(library).parent}" for library in to_compile))
    if request is None:
        return render(SCRIPT_NAME, makes=makes, engine=None)

    def relative(path: Path) -> Path:
        """With forward slashes on every system. Only its text is used."""
        return cast(Path, PurePosixPath(Path(os.path.relpath(path, folder)).as_posix()))

    engine = relative(request.engine)
    draft = replace(
        request,
        onnx=relative(request.onnx),
        engine=engine.with_name(f"{engine.name}.part"),
        calibration=request.calibration and engine.with_name(f"{engine.name}.ranges.part"),
        plugins=tuple(map(relative, request.plugins)),
        timing_cache=None,
    )
    commands = {version: _flags(draft, version) for version in FLAG_CHANGES}
    usable = [flags for flags in commands.values() if isinstance(flags, list)] or [[]]
    shared = [flag for flag in usable[0] if all(flag in flags for flags in usable)]
    once, is_checked = replace(draft, batch=draft.min_batch), has_test and draft.fp16
    lowest_banner: dict[str, int] = {}
    for version, flags in commands.items():
        call = _call(flags, shared)
        if draft.needs_typed_model(version):
            call = f"with_dsgen; {call}"
        if is_checked and isinstance(flags, list):
            running = run_flags(once, version, dict.fromkeys(draft.inputs, _FED), _EXPORTED)
            call += f'\n    check {shlex.join(running)} "$@"'
        lowest_banner.setdefault(call, banner_number(version))
    return render(
        SCRIPT_NAME,
        makes=makes,
        engine=engine,
        draft=draft.engine,
        calibration=request.calibration and relative(request.calibration),
        ranges=draft.calibration,
        needs_dsgen=any(call.startswith("with_dsgen") for call in lowest_banner),
        places=TARGET_PLACES,
        shared=shared,
        is_fp16=draft.fp16,
        comparing=is_checked and Path(comparing.__file__).read_text(encoding="utf-8"),
        test=(TEST_NAME, "int8" if draft.int8 else "fp16", once.batch),
        scratch=(_FED, _EXPORTED),
        disagrees=comparing.DISAGREES,
        branches=reversed(lowest_banner.items()),
    )


def _flags(request: BuildRequest, version: Version) -> list[str] | DsgenError:
    """A refusal concerns that version alone, so it waits until the script meets it."""
    try:
        return build_flags(request, version)
    except DsgenError as error:
        return error


def _call(flags: list[str] | DsgenError, shared: list[str]) -> str:
    if isinstance(flags, DsgenError):
        return shlex.join(["fail", f"{flags.cause}; {flags.help}"])
    return shlex.join(["build", *(flag for flag in flags if flag not in shared)]) + ' "$@"'
