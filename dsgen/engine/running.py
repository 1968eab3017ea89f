"""Running an engine once on given inputs, through files."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from dsgen.engine.backend import Backend
from dsgen.engine.child import OnLine
from dsgen.engine.comparing import read_outputs
from dsgen.engine.request import BuildRequest


def run_engine(
    request: BuildRequest, backend: Backend, inputs: Mapping[str, bytes], on_line: OnLine
) -> dict[str, Sequence[float]] | None:
    """At the request's batch. The outputs that could be read; None where the engine did not run."""
    with tempfile.TemporaryDirectory(prefix="dsgen-") as folder:
        files = {name: Path(folder, f"input{number}.bin") for number, name in enumerate(inputs)}
        for name, file in files.items():
            file.write_bytes(inputs[name])
        (result := Path(folder, "outputs.json")).touch()
        if not backend.run(request, files, result, on_line):
            return None
        return read_outputs(result.read_bytes().decode(errors="replace"))
