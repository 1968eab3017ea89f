"""Running a command with the recorder in it. Nothing that it starts outlives the call."""

import os
import shutil
import subprocess
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from dsgen.disk.system import start, stop_marked, stop_with_children
from dsgen.errors import concerning

_LAST_LINES, _LINE = 12, 400
_DISPLAYS = ("DISPLAY", "WAYLAND_DISPLAY")


class Ending(NamedTuple):
    status: int | None
    """None at the time limit."""
    output: tuple[str, ...]
    """Its last lines."""

    def quoted(self) -> str:
        lines = "".join(f"\n  | {line}" for line in self.output)
        return f"; its output ends:{lines}" if lines else "; it printed nothing"


def run_recorded(
    command: str | Sequence[str], scratch: Path, cwd: Path, seconds: float, more: Mapping[str, str]
) -> Ending:
    """A text is run by the shell. `scratch` is a folder of this call's own."""
    (hooks := scratch / "hooks").mkdir()
    shutil.copyfile(Path(__file__).with_name("recorder.py"), hooks / "sitecustomize.py")
    environment = {name: value for name, value in os.environ.items() if name not in _DISPLAYS}
    environment |= {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(hooks), os.environ.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",
        "MPLBACKEND": "Agg",
        "DSGEN_PARENT": str(os.getpid()),
        "DSGEN_CHILD": str(scratch),
        **more,
    }
    with concerning(cwd if isinstance(command, str) else command[0]):
        child = start(command, cwd, environment)
    lines: deque[str] = deque(maxlen=_LAST_LINES)

    def read() -> None:
        assert child.stdout
        with child.stdout as stream:
            while line := stream.readline(_LINE):
                lines.extend(filter(None, [line.rstrip()]))

    reader, status = Thread(target=read, daemon=True), None
    try:
        reader.start()
        with suppress(subprocess.TimeoutExpired):
            status = child.wait(seconds)
    finally:
        stop_with_children(child)
        stop_marked(f"DSGEN_CHILD={scratch}")
        child.wait()
    reader.join(5)
    return Ending(status, tuple(lines))
