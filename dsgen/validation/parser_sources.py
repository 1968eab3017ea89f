"""The sources of a parser library that is not compiled yet."""

import re
from itertools import islice
from pathlib import Path

from dsgen.deepstream.kinds import C_SUFFIXES, candidates
from dsgen.deepstream.reader import small_text

_MAX_SOURCES = 200
_SOURCE_ELSEWHERE = re.compile(r"\.\./\S*\.(?:cpp|cc|cu|c)\b")
_BUILD_FILES = ("Makefile", "CMakeLists.txt")


def words_in_sources(library: Path) -> frozenset[str] | None:
    """Those of the parser sources that build the library, in its folder or the one above."""
    name = library.stem.removeprefix("lib")
    for folder in islice(library.parents, 2):
        rules = "\n".join(small_text(folder / file) for file in _BUILD_FILES)
        if re.search(rf"{re.escape(name)}\b", rules) and not _SOURCE_ELSEWHERE.search(rules):
            paths = list(islice(candidates(folder, C_SUFFIXES), _MAX_SOURCES + 1))
            text = "\n".join(map(small_text, paths)) if len(paths) <= _MAX_SOURCES else ""
            if "NvDsInferLayerInfo" in text and not re.search(r"\w *## *\w", text):
                return frozenset(re.findall(r"\w+", text))
    return None
