"""A script as it comes with a model: `python samples/demo.py PICTURE`, beside blobs.onnx."""

import sys

import numpy as np
import onnxruntime
from PIL import Image

picture = Image.open(sys.argv[1]).convert("RGB").resize((160, 96), Image.BILINEAR)
pixels = np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 255
boxes, scores = onnxruntime.InferenceSession("blobs.onnx").run(None, {"images": pixels})
for box, own in zip(boxes[0], scores[0], strict=True):
    print(own.argmax(), own.max(), box)
