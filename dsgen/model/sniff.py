"""What kind of file a model is, by its first bytes. Its name is no evidence."""

from pathlib import Path
from typing import Literal

from dsgen.errors import DsgenError, concerning

_ENGINE_MAGICS = (b"ptrt", b"ftrt", b"vtrt")
_FROM_PYTORCH = (
    "`dsgen FILE` exports the weights of Ultralytics 8 or later, timm and Hugging Face; export "
    "others to ONNX first, with `torch.onnx.export(model, (example,), 'model.onnx')`"
)
_FROM_TENSORFLOW = "convert it to ONNX first, with `python -m tf2onnx.convert`"
_MISTAKES = (
    ((b"version https://git-lfs",), "a Git LFS pointer", "fetch the file with `git lfs pull`"),
    (
        (b"<!doctype", b"<html", b"<?xml", b"<head"),
        "an HTML page",
        "download the model again, from its raw or download link",
    ),
    ((b"pk\x03\x04",), "a zip archive, such as a PyTorch checkpoint", _FROM_PYTORCH),
    ((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"), "a PyTorch checkpoint", _FROM_PYTORCH),
    ((b"\x89hdf",), "a Keras HDF5 file", _FROM_TENSORFLOW),
    ((b"#", b"[", b"property:"), "text, such as a config", "check a config with `dsgen validate`"),
    ((b"\x1f\x8b",), "a gzip archive", "unpack it first"),
    ((b"\x89png", b"\xff\xd8\xff"), "a picture", "give an ONNX file or a TensorRT engine"),
)


def model_kind(path: Path) -> Literal["onnx", "engine"]:
    """Which reader the file is for. Refuses the files that people mistake for a model."""
    with concerning(path):
        if path.exists() and not path.is_file():
            raise DsgenError("not a regular file", "give an ONNX file or a TensorRT engine")
        with path.open("rb") as file:
            head = file.read(256)
        if not head:
            raise DsgenError("the file is empty", "export or download the model again")
        if head.startswith(_ENGINE_MAGICS) or (head[3:6] == b'\0{"'):
            return "engine"
        if head[4:8] == b"TFL3":
            raise DsgenError("this is a TensorFlow Lite file, not ONNX", _FROM_TENSORFLOW)
        if head[8:10] == b'{"':
            raise DsgenError("this is a safetensors file, which holds no graph", _FROM_PYTORCH)
        start = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
        for magics, what, way_out in _MISTAKES:
            if start.startswith(magics):
                raise DsgenError(f"this is {what}, not an ONNX model", way_out)
        return "onnx"
