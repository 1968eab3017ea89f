"""Having the user's own framework export weights, and recording how it runs them."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from dsgen.disk.system import link_or_copy
from dsgen.engine.child import ask
from dsgen.errors import DsgenError
from dsgen.frameworks.child import run_recorded
from dsgen.frameworks.recording import Recording, read_recording, save_picture
from dsgen.frameworks.weights import Weights

_SECONDS = 1800
_NEEDS = {
    "ultralytics": ("ultralytics", "onnx"),
    "timm": ("timm", "onnx"),
    "transformers": ("transformers", "torch", "torchvision", "onnx"),
}
_LACKS = """import sys, importlib.util as u
print('lacks', *(n for n in sys.argv[1:] if not u.find_spec(n)))"""
_SETTINGS = {
    "ULTRALYTICS_SAFE_LOAD": "1",
    "TORCH_FORCE_WEIGHTS_ONLY_LOAD": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_OFFLINE": "true",
    "HF_HUB_OFFLINE": "1",
}


class Export(NamedTuple):
    onnx: Path
    names: list[str] | None
    recordings: list[Recording]


def export(
    weights: Weights,
    python: Path | None,
    size: tuple[int, int] | None,
    pictures: Sequence[Image.Image],
    scratch: Path,
) -> Export:
    """The framework sees only `scratch`, so it writes nothing beside the weights."""
    python = _python_with(_NEEDS[weights.framework], python)
    if weights.path.is_file():
        shutil.copyfile(weights.path, scratch / "model.pt")
    else:  # neither its code nor its pickles
        (scratch / "weights").mkdir()
        for path in (*weights.path.glob("*.json"), *weights.path.glob("*.safetensors")):
            link_or_copy(path, scratch / "weights" / path.name)
    paths = [save_picture(picture, scratch / str(n)) for n, picture in enumerate(pictures)]
    job = {"framework": weights.framework, "config": weights.config, "size": size}
    (scratch / "job.json").write_text(json.dumps({**job, "pictures": list(map(str, paths))}))
    script = shutil.copy(Path(__file__).with_name("exporter.py"), scratch)
    settings = {**_SETTINGS, "YOLO_CONFIG_DIR": str(scratch)}
    ending = run_recorded([str(python), str(script)], scratch, scratch, _SECONDS, settings)
    if ending.status != 0:
        how = "failed" if ending.status else f"took more than {_SECONDS // 60} minutes"
        cause = f"the export with {weights.framework} {how}{ending.quoted()}"
        raise DsgenError(cause, "export it yourself, and give the ONNX file with --reference")
    result = json.loads((scratch / "result.json").read_bytes())
    if "refused" in result:
        raise DsgenError(*result["refused"])
    recordings = [read_recording(path, ending) for path in paths]
    return Export(scratch / "model.onnx", result["names"], recordings)


def _python_with(packages: Sequence[str], named: Path | None) -> Path:
    on_path = (
        shutil.which(n, path=folder) for folder in os.get_exec_path() for n in ("python3", "python")
    )
    choices = [shutil.which(named) or str(named)] if named else [sys.executable, *on_path]
    lacking = {}
    for python in dict.fromkeys(filter(None, choices)):
        # Not resolved, since a link is what makes a virtual environment.
        status, said = ask([str(Path(python).absolute()), "-c", _LACKS, *packages])
        if status == 0 and "lacks" in said:
            lacking[python] = said.rpartition("lacks")[2].split()
            if not lacking[python]:
                return Path(python).absolute()
    if not lacking:
        raise DsgenError(f"{named} is not a Python that runs", "correct --framework-python")
    python = min(lacking, key=lambda each: len(lacking[each]))
    raise DsgenError(
        f"exporting these weights needs {' and '.join(lacking[python])}, which {python} lacks",
        f"run `{python} -m pip install {' '.join(lacking[python])}`, "
        "or name the Python that you train with in --framework-python",
    )
