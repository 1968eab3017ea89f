"""Running TensorRT and DeepStream's programs, each in a process of its own."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from threading import Event, Timer

from dsgen.disk.system import fatal_signal, start, stop_with_children
from dsgen.errors import DsgenError, concerning

OnLine = Callable[[str], object]

OUT_OF_TIME = "[E] Stopped at the time limit"
_ANSWER_SECONDS = 120


def ask(command: Sequence[str]) -> tuple[int, str]:
    """0 and the output of a short command. One that fails, cannot start or hangs gives 1."""
    lines: list[str] = []
    try:
        return int(not follow(command, lines.append, _ANSWER_SECONDS)), "\n".join(lines)
    except DsgenError as error:
        return 1, error.cause


def follow(
    command: Sequence[str],
    on_line: OnLine,
    seconds: float | None = None,
    *,
    program: str = "TensorRT",
    until: Callable[[], bool] = lambda: False,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> bool:
    """Whether a long command succeeds, or runs `until` enough is seen. It never outlives us."""
    with concerning(command[0]):
        child = start(command, folder, environment, "utf-8")
    late = Event()

    def give_up() -> None:
        late.set()
        stop_with_children(child)

    timer = Timer(seconds or 0, give_up)
    with child:
        try:
            if seconds:
                timer.start()
            for line in child.stdout or ():
                on_line(line.rstrip("\n"))
                if until():
                    return True
            child.wait()
        finally:
            timer.cancel()
            stop_with_children(child)
            child.wait()
    if late.is_set():
        on_line(f"{OUT_OF_TIME} of {seconds:g} seconds")
    elif ending := fatal_signal(child.returncode, program):
        on_line(f"[E] {ending}")
    return child.returncode == 0 and not late.is_set()
