"""All that differs between Linux, macOS and Windows. Each function tries the feature."""

import mmap
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

_SIGKILL = 9
IS_LINUX = sys.platform == "linux"


def flush(path: Path) -> None:
    """Wait for the disk, which may report only now that it is full."""
    on_windows = sys.platform == "win32"
    if on_windows and (path.is_dir() or not os.access(path, os.W_OK)):
        return  # it flushes only what it can open for writing
    descriptor = os.open(path, os.O_RDWR if on_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def link_or_copy(source: Path, target: Path) -> None:
    """A second name for a file's bytes, or a copy with its mode and its owner."""
    try:
        os.link(os.path.realpath(source), target)
    except (OSError, AttributeError):  # another disk, or a file system without links
        target.touch(0o600)
        shutil.copyfile(source, target)
        copy_owner(source, target)
        set_mode(target, source.stat().st_mode)
        flush(target)


def copy_owner(model: Path, path: Path) -> None:
    """Only root can give a file away, and only root would take it from its owner."""
    if hasattr(os, "chown"):
        found = model.stat()
        for user in (found.st_uid, -1):
            with suppress(OSError):
                os.chown(path, user, found.st_gid, follow_symlinks=False)
                return


def set_mode(path: Path, mode: int) -> None:
    with suppress(PermissionError):  # the file system has no modes
        path.chmod(mode & 0o777)


def release_pages(data: mmap.mmap, start: int, length: int) -> None:
    """Let the system forget a part of a mapped file that has been read."""
    if hasattr(mmap, "MADV_DONTNEED"):
        data.madvise(mmap.MADV_DONTNEED, start, length)


def stays_inside(name: str) -> bool:
    """Whether a stored name is a path below its folder, on every system."""
    paths = PurePosixPath(name), PureWindowsPath(name)
    return "\0" not in name and all(p.parts and not p.anchor and ".." not in p.parts for p in paths)


def start(
    command: str | Sequence[str],
    folder: Path | None,
    environment: Mapping[str, str] | None,
    encoding: str | None = None,
) -> "subprocess.Popen[str]":
    """In a session of its own, with all its output in one pipe. A text is run by the shell."""
    return subprocess.Popen(
        command,
        shell=isinstance(command, str),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        encoding=encoding,
        errors="replace",
        cwd=folder,
        env=environment,
        start_new_session=True,
    )


def stop_with_children(child: "subprocess.Popen[str]") -> None:
    """End a process that comes from `start`, and all that it started."""
    if hasattr(os, "killpg"):
        with suppress(OSError):  # they have all ended
            os.killpg(child.pid, _SIGKILL)
    child.kill()


def stop_marked(mark: str) -> None:
    """End each process with this `NAME=value` in its environment, whatever its session."""
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):  # another user's, or it has ended
            if os.fsencode(mark) in path.read_bytes().split(b"\0"):
                os.kill(int(path.parent.name), _SIGKILL)


def fatal_signal(status: int, program: str) -> str | None:
    """What ended a child process, if not its own exit."""
    if status == -_SIGKILL:
        return "Killed, most likely for lack of memory"
    return f"{program} crashed: {signal.strsignal(-status)}" if status < 0 else None


def restart_with_utf8() -> None:
    """Under an ASCII locale Python cannot open `é.onnx`, and it can switch only as it starts."""
    if not sys.flags.utf8_mode:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
