"""The sources of a parser library that is not compiled yet."""

import re
from itertools import islice
from pathlib import Path

from dsgen.deepstream.kinds import C_SUFFIXES, candidates
from dsgen.deepstream.paths import is_file
from dsgen.deepstream.reader import MAX_CONFIG_BYTES

_MAX_SOURCES = 200
_SOURCE_ELSEWHERE = re.compile(r"\.\./\S*\.(?:cpp|cc|cu|c)\b")
_BUILD_FILES = ("Makefile", "CMakeLists.txt")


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
