"""The back end that uses TensorRT's Python module, through `worker.py`."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dsgen.deepstream.releases import Version, dotted
from dsgen.disk.system import IS_LINUX
from dsgen.engine import worker
from dsgen.engine.child import OnLine, ask, follow
from dsgen.engine.request import BuildRequest
from dsgen.model.info import ModelInfo, ShapeRange, engine_tensor

SYSTEM_PYTHON = "/usr/bin/python3"
"""JetPack installs the module for this interpreter alone, so a virtual environment lacks it."""


@dataclass(frozen=True)
class PythonApi:
    python: Path
    version: Version
    module: str = "tensorrt"

    def __str__(self) -> str:
        return f"the Python API of TensorRT {dotted(self.version)}"

    def build(self, request: BuildRequest, on_line: OnLine) -> bool:
        request.check_types(self.version)
        return bool(self.work("build", request, on_line).get("built"))

    def run(
        self, request: BuildRequest, inputs: Mapping[str, Path], result: Path, on_line: OnLine
    ) -> bool:
        return bool(self.work("run", request, on_line, inputs=inputs, result=result))

    def work(
        self, task: str, request: BuildRequest, on_line: OnLine, **more: Any
    ) -> dict[str, Any]:
        """The worker's answer; empty where it gave none."""
        answers: list[str] = []

        def sort(line: str) -> None:
            (answers.append if line.startswith(worker.ANSWER) else on_line)(line)

        profile = {} if request.static else request.profile
        job = vars(request) | {
            "profile": {name: astuple(shapes) for name, shapes in profile.items()},
            "fp16": request.fp16,
            "int8": request.int8,
            "strongly_typed": request.is_strongly_typed(self.version),
            "plugins": [library.absolute() for library in request.plugins],
        }
        succeeded = follow(self._command(task, job | more), sort, request.seconds)
        return _answer(answers) if succeeded else {}

    def load(self, offline: ModelInfo, gpu: int = 0) -> ModelInfo | None:
        if offline.engine is None:
            return None
        job = {"engine": str(offline.path), "start": offline.engine.prefix_length, "gpu": gpu}
        if not (answer := self._ask("load", job)):
            return None
        tensors = [
            (found, engine_tensor(found["name"], found["type"], found["shape"]))
            for found in answer["tensors"]
        ]
        facts = replace(
            offline.engine,
            read_with="tensorrt",
            profile={
                tensor.name: ShapeRange(*map(tuple, found["profile"]))
                for found, tensor in tensors
                if len(found["profile"]) == 3 and all(found["profile"])
            },
            implicit_batch=answer["implicit_max_batch"] is not None,
            implicit_max_batch=answer["implicit_max_batch"],
        )
        return replace(
            offline,
            inputs=tuple(tensor for found, tensor in tensors if found["input"]),
            outputs=tuple(tensor for found, tensor in tensors if not found["input"]),
            engine=facts,
        )

    def _ask(self, task: str, job: Mapping[str, Any]) -> dict[str, Any]:
        return _answer(ask(self._command(task, job))[1].splitlines())

    def _command(self, task: str, job: Mapping[str, Any]) -> list[str]:
        text = json.dumps(job, default=os.fspath)
        return [str(self.python), "-u", worker.__file__, self.module, task, text]


def find_python_apis() -> Iterable[PythonApi]:
    """The system's module comes first: it is the one that DeepStream was installed with."""
    # On macOS that path is a stub, which opens a dialog.
    pythons = [SYSTEM_PYTHON] if IS_LINUX and os.access(SYSTEM_PYTHON, os.X_OK) else []
    if find_spec("tensorrt"):
        pythons.append(sys.executable)
    for python in dict.fromkeys(pythons):
        found = PythonApi(Path(python), ())._ask("probe", {})
        if found and found["usable"] and "rtx" not in found["origin"]:
            version = tuple(map(int, re.findall(r"\d+", found["version"])[:3]))
            yield PythonApi(Path(python), version)


def _answer(lines: Iterable[str]) -> dict[str, Any]:
    texts = [line.removeprefix(worker.ANSWER) for line in lines if line.startswith(worker.ANSWER)]
    return dict(json.loads(texts[-1])) if texts else {}
