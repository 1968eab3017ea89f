"""The names that a shared library exports, or will once it is compiled. It is never loaded."""

import re
import struct
from itertools import islice
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from dsgen.deepstream.kinds import C_SUFFIXES, candidates
from dsgen.deepstream.paths import is_file
from dsgen.deepstream.reader import MAX_CONFIG_BYTES
from dsgen.errors import DsgenError

_DAMAGE = (ELFError, ConstructError, struct.error, ValueError, OverflowError, AssertionError)
_MAX_SYMBOLS = 200_000
_MAX_SOURCES = 200
_SOURCE_ELSEWHERE = re.compile(r"\.\./\S*\.(?:cpp|cc|cu|c)\b")
_BUILD_FILES = ("Makefile", "CMakeLists.txt")


def exported_names(path: Path) -> frozenset[str]:
    """What `dlsym` finds in the library itself; empty where its symbols cannot be listed."""
    if not is_file(path):
        raise DsgenError("not a regular file", "name the compiled `.so` file")
    with path.open("rb") as file:
        try:
            return _names(ELFFile(file))
        except (*_DAMAGE, MemoryError, RecursionError):
            raise DsgenError("not a shared library, or a damaged one", "compile it again") from None


def words_in_sources(library: Path) -> frozenset[str] | None:
    """Those of the parser sources that build the library, in its folder or the one above."""
    name = library.stem.removeprefix("lib")
    for folder in islice(library.parents, 2):
        rules = "\n".join(_text(folder / file) for file in _BUILD_FILES)
        if re.search(rf"{re.escape(name)}\b", rules) and not _SOURCE_ELSEWHERE.search(rules):
            paths = list(islice(candidates(folder, C_SUFFIXES), _MAX_SOURCES + 1))
            text = "\n".join(map(_text, paths)) if len(paths) <= _MAX_SOURCES else ""
            if "NvDsInferLayerInfo" in text and not re.search(r"\w *## *\w", text):
                return frozenset(re.findall(r"\w+", text))
    return None


def _text(path: Path) -> str:
    is_small = is_file(path) and path.stat().st_size <= MAX_CONFIG_BYTES
    return path.read_text("utf-8", "replace") if is_small else ""


def _names(elf: ELFFile) -> frozenset[str]:
    if elf["e_type"] != "ET_DYN":
        raise DsgenError("not a shared library", "link it with `-shared -fPIC`")
    table = next(elf.iter_sections("SHT_DYNSYM"), None)
    if not isinstance(table, SymbolTableSection) or table.num_symbols() > _MAX_SYMBOLS:
        return frozenset()
    return frozenset(
        symbol.name
        for symbol in table.iter_symbols()
        if symbol["st_shndx"] != "SHN_UNDEF" and symbol["st_info"]["bind"] != "STB_LOCAL"
    )
