"""Finding this machine's TensorRT, and reading an engine with it where it can."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from dsgen.deepstream.releases import Release
from dsgen.engine.python_api import PythonApi, find_python_apis
from dsgen.engine.trtexec import Trtexec, find_trtexec
from dsgen.model.engine_file.read import read_engine
from dsgen.model.info import ModelInfo

Backend = Trtexec | PythonApi


def find_backend(release: Release | None = None) -> Backend | None:
    """A full TensorRT, the release's own where there is a choice. TensorRT-RTX is never one."""
    others = []
    # trtexec first: it belongs to the system's TensorRT, where pip's module may not.
    for backend in chain(_trtexec(), find_python_apis()):
        if release is None or belongs_to(backend, release):
            return backend
        others.append(backend)
    return next(iter(others), None)


def belongs_to(backend: Backend, release: Release) -> bool:
    """Whether the release can load what the back end builds. trtexec 7 hides its minor version."""
    if len(backend.version) == 1:
        return backend.version[0] == release.dgpu_tensorrt[0]
    return release.uses_tensorrt(backend.version)


def inspect_engine(path: Path) -> ModelInfo:
    """Describe an engine: by TensorRT where that loads it, else from its bytes."""
    offline = read_engine(path)
    if offline.engine and offline.engine.rtx:
        return offline
    # The module first: it tells more, and need not run the engine.
    loaded = (backend.load(offline) for backend in chain(find_python_apis(), _trtexec()))
    return next(filter(None, loaded), offline)


def _trtexec() -> Iterator[Backend]:
    yield from filter(None, [find_trtexec()])
