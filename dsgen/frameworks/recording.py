"""What the user's own code gave to a model for one picture, and what it got back."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from dsgen.errors import DsgenError
from dsgen.frameworks.child import Ending, run_recorded
from dsgen.frameworks.reference import Reference
from dsgen.graph.builder import Array

_RUNTIMES = "onnxruntime, OpenCV's `dnn` or PyTorch"
ONE_MODEL = "give a script that runs only this model, once, on the whole picture"


@dataclass(frozen=True)
class ModelCall:
    runtime: str
    model: str
    inputs: Mapping[str, Array]
    outputs: tuple[Array, ...]


@dataclass(frozen=True)
class Recording:
    picture: Image.Image
    """As it was in the file."""
    calls: tuple[ModelCall, ...]
    ending: Ending
    notes: tuple[str, ...] = ()

    def refusal(self, cause: str, help: str) -> DsgenError:
        return DsgenError(f"the reference {cause}{self.ending.quoted()}", help, option="reference")


def save_picture(picture: Image.Image, folder: Path) -> Path:
    """A JPEG, which every script takes, with next to no loss."""
    folder.mkdir()
    picture.save(folder / "picture.jpg", quality=100, subsampling=0)
    return folder / "picture.jpg"


def read_recording(picture: Path, ending: Ending) -> Recording:
    """The calls lie beside the picture."""
    calls = []
    for path in sorted(picture.parent.glob("*-*-*.npz")):
        with np.load(path) as stored:
            inputs = {name[3:]: stored[name] for name in stored if name.startswith("in:")}
            outputs = tuple(stored[name] for name in stored if name.startswith("out:"))
            calls.append(ModelCall(str(stored["runtime"]), str(stored["model"]), inputs, outputs))
    return Recording(Image.open(picture).convert("RGB"), tuple(calls), ending)


def record(reference: Reference, picture: Image.Image) -> Recording:
    with tempfile.TemporaryDirectory(prefix="dsgen-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        path, folder = save_picture(picture, scratch / "pictures"), scratch / "calls"
        folder.mkdir()
        own = shutil.copyfile(path, folder / path.name)  # a script may draw into its input
        command = re.sub(r"""(["']?)\{\}\1""", lambda at: _named(path, at[1]), reference.command)
        more = {**reference.variables, "DSGEN_RECORD": str(folder)}
        ending = run_recorded(command, scratch, reference.folder, reference.seconds, more)
        marks = {entry.name for entry in folder.iterdir()}
        return _judged(read_recording(own, ending), marks, reference.seconds)


def _named(path: Path, quote: str) -> str:
    return quote + str(path) + quote if quote else shlex.quote(str(path))


def _judged(found: Recording, marks: set[str], seconds: float) -> Recording:
    """What a script does after its model has run does not matter, and is often to fail."""
    status, by_hand = found.ending.status, "run it by hand with a picture in the place of {}"
    models = sorted({call.model for call in found.calls if call.runtime != "PyTorch"})
    if status is None:
        help = "make it end after one picture, or raise --reference-timeout"
        raise found.refusal(f"did not end within {seconds:g} seconds", help)
    if len(models) > 1:
        raise found.refusal(f"runs several models ({', '.join(models)})", ONE_MODEL)
    if not found.calls and status:
        raise found.refusal(f"failed with exit status {status}", by_hand)
    if "started" not in marks:
        help = "run Python without -I, -E or -S, outside a container, and only add to PYTHONPATH"
        raise found.refusal("started no Python that dsgen could watch", help)
    if not found.calls:
        cause = "opened a window, but " * ("window" in marks) + f"ran no model in {_RUNTIMES}"
        raise found.refusal(cause, "give a script that feeds the whole picture to the model")
    if "inner" in marks and all(call.runtime == "PyTorch" for call in found.calls):
        help = "call it as `model(x)`, or call `model.eval()` before `model.forward(x)`"
        raise found.refusal("runs its model in a way that hides the input", help)
    notes = ["the reference wanted to open a window, and ran without one"] * ("window" in marks)
    if status:
        last = "".join(f": {line}" for line in found.ending.output[-1:])
        notes += [f"the reference failed after its model had run on a made-up picture{last}"]
    return replace(found, notes=tuple(notes))
