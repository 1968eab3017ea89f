"""Keeping the files that hold a secret out of git, out of images and away from other users."""

import shlex
import shutil
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from dsgen.disk.folders import Draft
from dsgen.errors import DsgenError
from dsgen.recipe.fill_secrets import ENV_NAME, MARK, RECORD_NAME, SUFFIX, filled, read, record_line
from dsgen.recipe.secrets import Secrets
from dsgen.render.project_files import as_a_pattern

IGNORE_FILES = (".gitignore", ".dockerignore")
NEVER_SAVED = (ENV_NAME, RECORD_NAME, *IGNORE_FILES)
"""They only ever gain lines, so there is no need for a copy."""
_ALWAYS_IGNORED = (f"/{ENV_NAME}", "/.dsgen-*", "**/*.orig", "**/*.orig[0-9]*")


def ignore_patterns(names: Collection[str]) -> list[str]:
    """In a form that both git and Docker read."""
    return [*_ALWAYS_IGNORED, *("/" + as_a_pattern(name) for name in names)]


def fill_in(draft: Draft, names: Collection[str], kept: Collection[str], secrets: Secrets) -> None:
    """Give the draft its private files, from the templates that it has."""
    record = ""
    for name in sorted(names):
        template = read(draft.path / (name + SUFFIX))
        secrets.require(" ".join(inner for _, inner in MARK.findall(template)))
        text = filled(template, secrets.values, name.endswith((".yml", ".yaml")))
        record += record_line(name, text.encode(errors="surrogateescape"))
        draft.write(name, read(draft.folder / name) if name in kept else text, private=True)
    if record:
        draft.write(RECORD_NAME, record, private=True)
    if secrets.added:
        draft.write(ENV_NAME, secrets.env_text(), private=True)


def is_as_filled(folder: Path, name: str) -> bool:
    record = read(folder / RECORD_NAME)
    return name in record and record_line(name, (folder / name).read_bytes()) in record


def complete_ignore_files(
    draft: Draft, kept: Collection[str], patterns: Collection[str]
) -> Iterator[str]:
    """The user's own ignore files gain what they lack. Yields a note for each."""
    for name in (name for name in IGNORE_FILES if name in kept):
        text = (draft.folder / name).read_bytes().decode(errors="surrogateescape")
        if missing := [line for line in patterns if line not in text.splitlines()]:
            draft.write(name, "\n".join([text.removesuffix("\n"), *missing, ""]))
            yield f"your {name} has gained the files that hold a password"


def untrack(folder: Path, names: Collection[str]) -> Iterator[str]:
    """git goes on staging a file that it tracks, whatever .gitignore says."""
    if not (names and folder.is_dir() and shutil.which("git")):
        return

    def git(*words: str) -> "subprocess.CompletedProcess[str]":
        plain = ["git", "-C", str(folder), "-c", "core.fsmonitor=false", "--literal-pathspecs"]
        return subprocess.run([*plain, *words], capture_output=True, text=True, errors="replace")

    if tracked := git("ls-files", "-z", "--", *names).stdout.split("\0")[:-1]:
        if git("rm", "--cached", "--force", "--", *tracked).returncode:
            help = f"run `git rm --cached {shlex.join(tracked)}` there"
            raise DsgenError("git tracks files that are to hold a password", help, folder)
        yield (
            f"git no longer tracks {', '.join(tracked)}, since a password is there; "
            "change any password that was committed earlier"
        )
