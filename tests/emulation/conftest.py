import numpy as np
import pytest
from PIL import Image

from tests.support import save_model

TYPES = {"float32": "float", "int32": "int32", "int64": "int64"}


class Scene:
    """A folder with a model, a config and a picture. The network is 64 wide and 32 high."""

    def __init__(self, folder):
        self.folder = folder
        self.picture(np.zeros((64, 128, 3)))

    def picture(self, pixels):
        self.image = self.folder / "frame.png"
        Image.fromarray(np.asarray(pixels, np.uint8)).save(self.image)

    def model(self, text, **weights):
        save_model(self.folder / "net.onnx", text, **weights)

    def planted(self, outputs):
        """A model that gives these tensors for any frame. Lists become float32."""
        arrays = [np.asarray(v, getattr(v, "dtype", np.float32))[None] for v in outputs.values()]
        declared = ", ".join(
            f'{TYPES[array.dtype.name]}[{",".join(map(str, array.shape))}] "{name}"'
            for name, array in zip(outputs, arrays, strict=True)
        )
        body = " ".join(f'"{name}" = Identity(c{index})' for index, name in enumerate(outputs))
        constants = {f"c{index}": array for index, array in enumerate(arrays)}
        self.model(f"g (float[1,3,32,64] x) => ({declared}) {{ {body} }}", **constants)

    def config(self, *lines, labels=None):
        if labels is not None:
            (self.folder / "labels.txt").write_text(labels)
            lines = ("labelfile-path=labels.txt", *lines)
        path = self.folder / "infer.txt"
        path.write_text("\n".join(["[property]", "gie-unique-id=1", "onnx-file=net.onnx", *lines]))
        return path


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)
