"""Running TensorRT in a process of its own."""

import signal
import subprocess
from collections.abc import Callable, Sequence

from dsgen.errors import concerning

OnLine = Callable[[str], None]

_ANSWER_SECONDS = 120


def ask(command: Sequence[str]) -> tuple[int, str]:
    """The exit status and output of a short command. One that cannot start or hangs has failed."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=_ANSWER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return 1, str(error)
    return done.returncode, done.stdout


def follow(command: Sequence[str], on_line: OnLine) -> bool:
    """Whether a long command succeeds. It does not outlive an interrupt."""
    with concerning(command[0]):
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    with child:
        try:
            for line in child.stdout or ():
                on_line(line.rstrip("\n"))
            child.wait()
        finally:
            child.kill()
            child.wait()
    if child.returncode == -signal.SIGKILL:
        on_line("[E] Killed, most likely for lack of memory")
    elif child.returncode < 0:
        on_line(f"[E] TensorRT crashed: {signal.strsignal(-child.returncode)}")
    return child.returncode == 0
