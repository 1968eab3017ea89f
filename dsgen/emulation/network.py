"""The model's input as nvinfer sees it, and its outputs as a parser gets them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.vocabulary import ClusterMode, ColorFormat
from dsgen.errors import DsgenError
from dsgen.graph.builder import Array
from dsgen.graph.runtime import CannotRun, Session
from dsgen.model.graph import Graph
from dsgen.options import MAX_BATCH, MAX_SIDE
from dsgen.shapes import fits, size_text

Outputs = Mapping[str, Array]
"""One frame's tensors, without the batch axis, in the model's order."""

_VALIDATE = "`dsgen validate` on this config says how to mend it"


def _network_size(graph: Graph, config: InferConfig) -> tuple[int, int]:
    """Width and height. Refuses the inputs on which nvinfer would not start."""
    if not config["gie-unique-id"]:
        raise _refusal("`gie-unique-id` is not set")
    if config["output-instance-mask"] and config.cluster_mode != ClusterMode.NONE:
        raise _refusal(
            "masks cannot be clustered, so `output-instance-mask=1` needs `cluster-mode=4`"
        )
    if len(graph.inputs) != 1:
        raise DsgenError(
            f"the model has {len(graph.inputs)} inputs, and only a custom library could fill the "
            "others",
            "`dsgen MODEL` folds away those that it knows",
        )
    image = graph.inputs[0]
    if image.shape is None or len(image.shape) != 4:
        raise _refusal(f"the input, {image}, is not of rank 4")
    channels, height, width = config.infer_dims or image.shape[1:]
    if channels is None or height is None or width is None:
        raise _refusal(f"the input, {image}, has a dynamic size, and `infer-dims` is not set")
    fed = (height, width, channels) if config["network-input-order"] else (channels, height, width)
    if channels != (1 if config.color_format == ColorFormat.GRAY else 3):
        raise _refusal(
            f"it takes the input, {image}, to have {channels} channels, "
            f"and `model-color-format` is {config.color_format.name}"
        )
    if not fits(image.shape[1:], fed):
        raise _refusal(f"it would feed {size_text(fed)} to the input, {image}")
    if max(height, width) > MAX_SIDE or (image.shape[0] or 1) > MAX_BATCH:
        raise _refusal(f"the input is past the limits of {MAX_SIDE} a side, {MAX_BATCH} a batch")
    # Up to 6.3 nvinfer's builder turns the input into float32.
    if image.dtype != "float32" and config.release.keeps_input_type:
        raise DsgenError(
            f"nvinfer would write float32 into the input, {image}, and the results would be noise",
            "`dsgen rewrite` gives the model a float32 input",
        )
    return width, height


class NetworkSession:
    """One model with one session, which is kept."""

    def __init__(self, graph: Graph, config: InferConfig) -> None:
        self.size = _network_size(graph, config)
        self._image, self._config = graph.inputs[0], config
        with _running():
            self._session = Session(graph, optimised=True)

    def batch_of(self, pixels: Array) -> Array:
        tensor = pixels if self._config["network-input-order"] else pixels.transpose(2, 0, 1)
        shape = ((self._image.shape or (1,))[0] or 1, *tensor.shape)
        return np.ascontiguousarray(np.broadcast_to(tensor, shape), self._image.dtype or "float32")

    def run(self, batch: Array) -> Outputs:
        with _running():
            values = self._session.run({self._image.name: batch})
        return {name: _first_frame(name, value, self._config) for name, value in values.items()}


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except CannotRun as error:
        way_out = "preview cannot run TensorRT's plugins" if error.lacks_operator else _VALIDATE
        raise DsgenError(f"onnxruntime cannot run the model: {error}", way_out) from None


def _first_frame(name: str, value: Array, config: InferConfig) -> Array:
    """nvinfer takes axis 0 of every output for the batch, whatever it is."""
    if not value.ndim or not value.size:
        raise _refusal(f"output '{name}' has no fixed size")
    if value.dtype == np.int64 and not config.release.has_int64:  # TensorRT 8 has no int64
        value = value.astype(np.int32)
    return np.ascontiguousarray(value[0])


def _refusal(cause: str) -> DsgenError:
    return DsgenError(f"nvinfer would not start: {cause}", _VALIDATE)
