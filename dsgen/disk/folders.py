"""A draft of a folder's files, prepared out of sight and published as one step."""

import filecmp
import hashlib
import os
import secrets
import shutil
import stat
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dsgen.disk.files import resolved
from dsgen.disk.journal import commit, free_name, is_interrupted, recover
from dsgen.disk.locks import LOCK_NAME, locked
from dsgen.disk.system import copy_owner, flush, link_or_copy, set_mode

_PREFIX = ".dsgen-draft-"
_FILES = "files"


class Draft:
    """The files that `folder` is to have, prepared out of sight under `path`."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder = folder
        self.path = scratch / _FILES
        self.saved: dict[str, str] = {}
        """The name of the copy of each file that is backed up."""
        self.rescued: dict[str, str] = {}
        """The same for files that were edited after a killed run."""
        self.texts: set[str] = set()
        self.private: set[str] = set()
        self._home = scratch.parent
        self.path.mkdir()

    def write(
        self, name: str, text: str, *, executable: bool = False, private: bool = False
    ) -> None:
        path = self.place(name)
        path.write_bytes(text.encode(errors="surrogateescape"))  # so LF, on every system
        self.texts.add(name)
        if private:
            self.close(name)
        if executable:
            set_mode(path, _executable(path.stat().st_mode))

    def close(self, name: str) -> None:
        """Only its owner may read the file, whatever the mode of the one that it replaces."""
        self.private.add(name)
        set_mode(self.path / name, 0o600)

    def keep(self, name: str) -> None:
        """Take a file over from the folder as it is."""
        link_or_copy(self.folder / name, self.place(name))

    def back_up(self, name: str) -> str:
        """Keep a file of the folder under a name that is free."""
        if name not in self.saved:
            self.saved[name] = free_name(self.folder, name)
            link_or_copy(self.folder / name, self.place(self.saved[name]))
        return self.saved[name]

    def place(self, name: str) -> Path:
        """Where a file is to be written. Never into a kept one, which shares its bytes."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        return path

    def differences(self) -> list[str]:
        """The draft's files that the folder lacks, or has with other contents."""
        files = (path.relative_to(self.path) for path in self.path.rglob("*") if path.is_file())
        return sorted(name for name in map(Path.as_posix, files) if not self._is_same(name))

    def _is_same(self, name: str) -> bool:
        new, old = self.path / name, self.folder / name
        if not old.is_file():
            return False
        new_mode, old_mode = new.stat().st_mode, old.stat().st_mode
        is_open = name in self.private and old_mode & ~new_mode & 0o077
        if is_open or new_mode & ~old_mode & stat.S_IXUSR:
            return False
        return new.samefile(old) or filecmp.cmp(new, old, shallow=False)

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Also against another user's run, which has a draft of its own."""
        with ExitStack() as locks:
            if not self.folder.is_dir():
                locks.enter_context(locked(self._home))
            if self.folder.is_dir():  # by now another run may have made it
                locks.enter_context(locked(self.folder))
                recover(self.folder)
            yield

    def publish(
        self, changed: Collection[str], removed: Collection[str], through: Collection[str] = ()
    ) -> None:
        """The symlinks in `through` stay, and their targets are written. Others are replaced."""
        for name in changed:
            flush(self.path / name)
        if not self.folder.exists():
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            self.path.rename(self.folder)
        elif changed or removed:
            for name in {*changed} - {*self.saved.values()}:
                _inherit(self.path / name, self.folder / name)
            for name in self.private:
                set_mode(self.path / name, 0o600)
            commit(self.folder, {name: self.path / name for name in changed}, removed, through)


@contextmanager
def drafting(folder: Path, is_trial: bool = False) -> Iterator[Draft]:
    """Nothing is left behind unless the draft is published, which that of a trial cannot be.

    Runs for one folder take turns, so that what a run has read from it stays true.
    """
    folder = resolved(folder)
    if is_trial:
        with tempfile.TemporaryDirectory(prefix=_PREFIX) as elsewhere:
            yield Draft(folder, resolved(Path(elsewhere)))
        return
    home = next(parent for parent in (*folder.parents, folder) if parent.exists())
    if folder.is_dir() and (os.path.ismount(folder) or not os.access(home, os.W_OK)):
        home = folder
    scratch = home / (_PREFIX + hashlib.sha256(os.fsencode(folder)).hexdigest()[:8])
    if scratch.exists() and not os.access(scratch, os.W_OK):  # another user's
        scratch = scratch.with_name(_PREFIX + secrets.token_hex(4))
    with ExitStack() as stack:
        while not _claim(scratch, stack):
            time.sleep(0.05)
        draft = Draft(folder, scratch)
        draft.rescued = finish_interrupted(folder)
        yield draft


def _claim(scratch: Path, stack: ExitStack) -> bool:
    def clear_away() -> None:
        with locked(scratch.parent):
            _remove_if_abandoned(scratch)

    with locked(scratch.parent), suppress(TimeoutError):
        for abandoned in scratch.parent.glob(_PREFIX + "*"):
            _remove_if_abandoned(abandoned)
        scratch.mkdir(0o700, exist_ok=True)
        lock = ExitStack()
        lock.enter_context(locked(scratch, wait=False))
        stack.callback(clear_away)  # after the lock has gone
        stack.push(lock)
        stack.callback(shutil.rmtree, scratch / _FILES, ignore_errors=True)
        return True
    return False


def finish_interrupted(folder: Path) -> dict[str, str]:
    """Complete or undo what a killed run began. Returns the copies of files edited since."""
    if not is_interrupted(folder):
        return {}
    with locked(folder):
        return recover(folder)


def _remove_if_abandoned(scratch: Path) -> None:
    """A killed run's lock went with it. Whatever else someone has put there stays."""
    with suppress(OSError):
        if (scratch / LOCK_NAME).exists() or (scratch / _FILES).exists():
            with locked(scratch, wait=False):
                shutil.rmtree(scratch / _FILES, ignore_errors=True)
        scratch.rmdir()


def _inherit(new: Path, old: Path) -> None:
    copy_owner(next(path for path in (old, *old.parents) if path.exists()), new)
    if old.is_file():
        mode = old.stat().st_mode
        set_mode(new, _executable(mode) if new.stat().st_mode & stat.S_IXUSR else mode)


def _executable(mode: int) -> int:
    return mode | (mode & 0o444) >> 2
