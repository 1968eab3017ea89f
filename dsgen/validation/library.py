"""The names that a shared library exports. The library is parsed, never loaded."""

import struct
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from dsgen.deepstream.paths import is_file
from dsgen.errors import DsgenError

_DAMAGE = (ELFError, ConstructError, struct.error, ValueError, OverflowError, AssertionError)
_MAX_SYMBOLS = 200_000


def exported_names(path: Path) -> frozenset[str]:
    """What `dlsym` finds in the library itself; empty where its symbols cannot be listed."""
    if not is_file(path):
        raise DsgenError("not a regular file", "name the compiled `.so` file")
    with path.open("rb") as file:
        try:
            return _names(ELFFile(file))
        except (*_DAMAGE, MemoryError, RecursionError):
            raise DsgenError("not a shared library, or a damaged one", "compile it again") from None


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
