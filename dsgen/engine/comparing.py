"""How far an engine's outputs are from onnxruntime's, given that FP16 and INT8 round.

`build_engine.sh` holds a copy of this file, so it needs only Python 3.6.
"""
# ruff: noqa: B905

import base64
import json
import math
import re
import subprocess
import sys
import zlib
from array import array
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

LIMITS = {"fp32": 0.03, "fp16": 0.1, "int8": 0.4}
"""Shares of how much a number differs between pictures. A blind engine gives about 1."""
DISAGREES = 3
"""The exit status."""
_MOST = 2  # for a single number
# trtexec's file is not JSON: names are not escaped, and numbers may be `nan` or `inf`.
_OUTPUT = re.compile(r'"name" : "(.*?)"\s*, "dimensions" : "[\dx]*"\s*, "values" : \[([^\]]*)\]')


def read_outputs(text: str) -> "dict[str, Sequence[float]]":
    outputs: dict[str, Sequence[float]] = {}
    for name, numbers in _OUTPUT.findall(text):
        with suppress(ValueError):  # bytes, which an old trtexec prints as characters
            outputs[name] = array("f", (float(n.group()) for n in re.finditer("[^,]+", numbers)))
    return outputs


def largest_difference(
    tables: "Iterable[Any]", outputs: "Mapping[str, Sequence[float]]", batch: int, slot: int = 0
) -> "tuple[float, str]":
    """At one place of the batch, with words for it. `reference.py` makes the tables."""
    share, name = max((_share(t, outputs, batch, slot), min(t["outputs"])) for t in tables)
    if share == math.inf:
        return share, f"'{name}' has NaN or infinite values"
    return share, f"'{name}' differs from onnxruntime's by {share:.0%} of its spread"


def _share(table: Any, outputs: "Mapping[str, Sequence[float]]", batch: int, slot: int) -> float:
    columns = []
    for name, (size, places) in table["outputs"].items():
        if len(outputs.get(name, ())) != batch * size:
            raise LookupError(f"the engine does not give {batch * size} numbers for '{name}'")
        values = outputs[name][slot * size : (slot + 1) * size]
        if table["is_finite"] and not math.isfinite(sum(values)):
            return math.inf
        values = sorted(values) if table["is_sorted"] else values
        columns += [values[place :: size // table["rows"]] for place in places]

    def distance(wanted: "Sequence[float]", row: "Sequence[float]") -> float:
        errors = sorted(
            min(_MOST, abs(a - b) / s) for a, b, s in zip(wanted, row, table["spreads"])
        )
        return math.sqrt(sum(error**2 for error in errors[: table["counted"]]) / len(errors))

    rows = set(zip(*columns))  # rounding reorders those of nearly the same score
    if not rows:  # the CPU has no finite column either
        return 0
    return median(min(distance(wanted, row) for row in rows) for wanted in table["first_rows"])


def input_of(test: Any) -> bytes:
    return zlib.decompress(base64.b64decode(test["input"]))


def main(stored: str, precision: str, batch: str, fed: str, exported: str, *command: str) -> int:
    """`command` runs the engine on the file `fed`, and writes the file `exported`."""
    test = json.loads(Path(stored).read_bytes())
    Path(fed).write_bytes(input_of(test) * int(batch))
    subprocess.run(command, check=True)
    outputs = read_outputs(Path(exported).read_bytes().decode(errors="replace"))
    share, words = largest_difference(test["tables"], outputs, int(batch))
    print(f"{words}; the limit is {LIMITS[precision]:.0%}", file=sys.stderr)
    return DISAGREES if share > LIMITS[precision] else 0


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except Exception as error:  # the script says what that means
        sys.exit(str(error))
