"""Which of a set-up's files move into the project, and to where."""

import os
import posixpath
import re
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from dsgen.adoption.original import VERSIONED_FOLDER, is_nvidias
from dsgen.deepstream.paths import PathMap, is_file, resolve
from dsgen.deepstream.reader import MAX_CONFIG_BYTES
from dsgen.deepstream.releases import INSTALL_LINK
from dsgen.errors import DsgenError, concerning
from dsgen.findings import MissingFile
from dsgen.masking import has_secret
from dsgen.model.onnx.constants import weights_of
from dsgen.model.onnx.read import read_onnx
from dsgen.recipe.fill_secrets import SUFFIX
from dsgen.recipe.passthrough import can_be_unchecked
from dsgen.recipe.secrets import Secrets
from dsgen.recipe.text import Tree
from dsgen.recipe.values import safe_name

FOLDER = "files"
"""For the user's files that DeepStream itself reads."""
_CODE = re.compile(r"Makefile.*|CMakeLists\.txt|.*\.(c|cc|cpp|cu|cuh|h|hpp|mk|cmake)")
_SAMPLE = re.compile(r"((?:\.\./)+)(samples/(?:configs|models|streams)/.+)")
_MOST_SEARCHED = 2000
_FROM_THE_CONFIG = "custom-lib-path|mean-file"
_FROM_THE_START = "onnxFile|tltEncodedModel|uffFile|calibrationTableFile|[A-Za-z]+Filepath"
_NAMED_FILE = re.compile(
    rf"(?m)^([ \t]*(?:({_FROM_THE_CONFIG})|{_FROM_THE_START})[ \t]*[=:][ \t]*[\"']?)"
    r"([^\"'#\r\n]*[^\"'#\s])"
)


@dataclass
class Ledger:
    """What an adoption has to tell its user."""

    changed: list[str] = field(default_factory=list)
    not_carried: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)
    """The project does not run before these are done."""
    wanted: set[str] = field(default_factory=set)
    """The names of the files that `to_do` asks for."""

    def ask_for(self, name: str, task: str) -> None:
        self.to_do.append(task)
        self.wanted.add(posixpath.basename(name))

    def keep(self, groups: Tree, group: str, key: str, text: str | None, why: str) -> None:
        """As an unchecked key. Where that cannot be, the user is told `why`."""
        if text and can_be_unchecked(group, key, text):
            groups.setdefault(group, {})[key] = text
        else:
            self.not_carried.append(why)

    def asks_for(self, missing: MissingFile | None) -> bool:
        return missing is not None and missing.path.name in self.wanted


class Carrier:
    """`start` is the folder in which the original is taken to be started."""

    def __init__(self, start: Path, path_map: PathMap, secrets: Secrets, is_upgrade: bool) -> None:
        self.secrets, self.is_upgrade = secrets, is_upgrade
        self.start, self._path_map, self.ledger = start, path_map, Ledger()
        self.copies: dict[str, Path] = {}
        """By their names in the project."""
        self.texts: dict[str, str] = {}
        """The contents of those copies that differ from their originals."""

    def unversioned(self, text: str) -> str:
        for found in VERSIONED_FOLDER.finditer(text):
            self.ledger.changed.append(f"paths under {found[0]} now start at {INSTALL_LINK}")
        return VERSIONED_FOLDER.sub(INSTALL_LINK, text)

    def anchored(self, folder: Path, text: str) -> str:
        """A copy of one of NVIDIA's samples still climbs up to DeepStream's own files."""
        if not (found := _SAMPLE.fullmatch(text)) or is_file(self.here(folder, text)):
            return text
        self.ledger.changed.append(f"paths under {found[1]}samples now start at {INSTALL_LINK}")
        return f"{INSTALL_LINK}/{found[2]}"

    def here(self, folder: Path, text: str) -> Path:
        return resolve(folder, text, self._path_map)

    def stays(self, folder: Path, text: str) -> bool:
        """DeepStream's own files stay where they are, and so does a full path on the target."""
        return is_nvidias(text) or (text.startswith("/") and not is_file(self.here(folder, text)))

    def file(self, folder: Path, text: str, owner: str, is_needed: bool = True) -> str:
        """The path that the recipe has for it. A missing file gets the place where it belongs."""
        if self.stays(folder, text := self.anchored(folder, text)):
            return self.unversioned(text)
        path = self.here(folder, text)
        name = self._place(path, owner, posixpath.basename(text.rstrip("/")))
        if is_file(path):
            self.copies[name] = path
        elif is_needed:
            self.ledger.ask_for(name, f"{os.path.normpath(path)} is missing: put it at {name}")
        return name

    def model(self, folder: Path, text: str, owner: str, is_needed: bool) -> str:
        """An ONNX file takes its weights along."""
        name = self.file(folder, text, owner, is_needed)
        for weights in _weights(self.copies[name]) if name in self.copies else ():
            inner = os.path.relpath(weights, self.copies[name].parent)
            self.copies[posixpath.join(posixpath.dirname(name), inner)] = weights
        return name

    def library(self, folder: Path, text: str, owner: str) -> str:
        """With the sources that lie beside it, since it fits only one release and machine."""
        name = self.file(folder, text, owner, is_needed=False)
        if name.startswith("/"):
            return name
        path = self.here(folder, text)
        code = _code_in(path.parent, with_folders=not self.start.is_relative_to(path.parent))
        home = posixpath.dirname(name)
        self.copies |= {f"{home}/{p.relative_to(path.parent).as_posix()}": p for p in code}
        if not is_file(path):
            sources = f"its sources are in {home}" if code else "its sources were not found"
            self.ledger.ask_for(name, f"compile {name} on the target; {sources}")
        return name

    def config(self, folder: Path, text: str, owner: str) -> str:
        """Of another element. The files that it names come along, and the copy names them."""
        path = self.here(folder, text := self.anchored(folder, text))
        if not self.stays(folder, text) and not is_file(path):
            self.ledger.ask_for(text, f"{os.path.normpath(path)} is missing; [{owner}] names it")
            return os.path.normpath(path)
        name = self.file(folder, text, owner)
        if name not in self.copies or path.stat().st_size > MAX_CONFIG_BYTES:
            return name

        def moved(found: re.Match[str]) -> str:
            carry = self.library if found[3].endswith(".so") else self.file
            place = carry(path.parent if found[2] else self.start, found[3], owner)
            if found[2] and not place.startswith("/"):
                place = posixpath.relpath(place, posixpath.dirname(name))
            return found[1] + place

        with concerning(path):
            before = path.read_bytes().decode(errors="surrogateescape")
        after = self.unversioned(_NAMED_FILE.sub(moved, before))
        if has_secret(after):
            self.texts[name + SUFFIX] = self.secrets.template(after, owner)
        elif after != before:
            self.texts[name] = after
        return name

    def _place(self, path: Path, owner: str, name: str) -> str:
        if known := next((n for n, source in self.copies.items() if source == path), None):
            return known
        stem, suffix = posixpath.splitext(name)
        plain = safe_name(stem) + re.sub(r"[^\w.]", "_", suffix)
        homes = (f"{FOLDER}/{owner}" + (f"_{n}" if n > 1 else "") for n in count(1))
        return next(f"{home}/{plain}" for home in homes if f"{home}/{plain}" not in self.copies)


def _weights(model: Path) -> list[Path]:
    try:
        return weights_of(read_onnx(model))
    except DsgenError:  # the validator tells what is wrong with it
        return []


def _code_in(folder: Path, with_folders: bool) -> list[Path]:
    found = []
    for _, (parent, folders, names) in zip(range(_MOST_SEARCHED), os.walk(folder), strict=False):
        folders[:] = sorted(name for name in folders if with_folders and name[0] != ".")
        found += [Path(parent, name) for name in sorted(names) if _CODE.fullmatch(name)]
    has_build_file = any(folder / name in found for name in ("Makefile", "CMakeLists.txt"))
    return [path for path in found if is_file(path) and (has_build_file or path.parent == folder)]
