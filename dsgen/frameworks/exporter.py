"""Loads weights in their framework, runs them on pictures, and exports them to ONNX.

It runs in the user's Python, in a folder of its own that holds `job.json`, and needs no dsgen.
It leaves `model.onnx` and `result.json` there.
"""

import importlib
import json
import os
import re
import socket
from pathlib import Path
from typing import Any

import numpy as np

_OPSET = 17
_HEADS = ("logits", "pred_boxes", "predicted_depth", "heatmaps")
_VECTORS = ("image_embeds", "pooler_output", "last_hidden_state")


class Refused(Exception):
    """The cause, and the way out."""


def _recorded(job: Any, predict: Any) -> Any:
    """The result for the last picture."""
    from PIL import Image

    with importlib.import_module("torch").no_grad():
        for picture in job["pictures"]:
            os.environ["DSGEN_RECORD"] = str(Path(picture).parent)
            result = predict(Image.open(picture))
    del os.environ["DSGEN_RECORD"]
    return result


def _ultralytics(job: Any) -> Any:
    package = importlib.import_module("ultralytics")
    loader = getattr(importlib.import_module("ultralytics.nn.tasks"), "_SafeLoad", None)
    if not (loader and loader.restricted()):
        cause = "this Ultralytics or PyTorch is too old to load a checkpoint safely"
        raise Refused(cause, "run `pip install -U ultralytics torch`, or `yolo export format=onnx`")
    # Beyond its own list of layers: a training may have left arrays of numbers among its results.
    rebuild = np.zeros(0).__reduce__()[0]
    names = [(rebuild, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")]
    kinds = [type(np.dtype(code)) for code in "?bBhiqlefd"]
    importlib.import_module("torch.serialization").add_safe_globals([np.ndarray, *names, *kinds])
    try:
        model = package.YOLO("model.pt")
    except TypeError as error:
        if name := re.search(r"GLOBAL (\S+)", str(error.__cause__)):
            cause = f"the checkpoint asks for {name[1]}, which is no known layer and could run code"
            raise Refused(cause, "if you trust it, run `yolo export format=onnx`") from None
        raise
    settings = {"device": "cpu", **({"imgsz": job["size"]} if job["size"] else {})}
    _recorded(job, lambda picture: model.predict(picture, rect=False, verbose=False, **settings))
    model.export(format="onnx", opset=_OPSET, simplify=False, **settings)
    return None  # the export has the names


def _timm(job: Any) -> Any:
    timm, config = importlib.import_module("timm"), job["config"]
    data = importlib.import_module("timm.data")
    model = timm.create_model("local-dir:weights", pretrained=True, exportable=True).eval()
    prepare = data.create_transform(**data.resolve_model_data_config(model))
    _export(model, "input", _recorded(job, lambda p: _run(model, prepare(p)[None])), ["logits"])
    names, subset = config.get("label_names"), data.infer_imagenet_subset(model)
    if names or not subset:
        return names
    known = data.ImageNetInfo(subset)
    return [known.index_to_description(n).split(",")[0] for n in range(known.num_classes())]


def _run(model: Any, tensor: Any) -> Any:
    model(tensor)
    return tensor


def _transformers(job: Any) -> Any:
    transformers, torch = map(importlib.import_module, ("transformers", "torch"))
    safely = {"trust_remote_code": False, "local_files_only": True}
    name = (job["config"].get("architectures") or ["AutoModel"])[0]
    kind = getattr(transformers, name, None)
    if kind is None or (name == "AutoModel" and "auto_map" in job["config"]):
        cause = f"transformers has no {name}, and dsgen runs no code from the model's folder"
        raise Refused(cause, "upgrade transformers, or export it yourself if you trust that code")
    processor = transformers.AutoImageProcessor.from_pretrained("weights", **safely)
    model, loading = kind.from_pretrained(
        "weights", use_safetensors=True, output_loading_info=True, **safely
    )
    if missing := sorted(loading["missing_keys"]):
        raise Refused(f"the weights lack {missing[0]}, which would be random", "save them whole")
    model.float().eval()

    def predict(picture: Any) -> Any:
        tensor = processor(images=picture, return_tensors="pt")["pixel_values"]
        return tensor, model(pixel_values=tensor)

    tensor, result = _recorded(job, predict)
    names = [n for n in _HEADS if n in result] or [n for n in _VECTORS if n in result][:1]
    if not names:
        raise Refused(f"dsgen knows none of the outputs {list(result)}", "export it yourself")

    class Plain(torch.nn.Module):  # type: ignore[name-defined,misc]
        def forward(self, pixels: Any) -> Any:
            outputs = self.model(pixel_values=pixels)
            return tuple(outputs[name] for name in names)

    plain = Plain()
    plain.model = model
    _export(plain.eval(), "pixel_values", tensor, names)
    return None  # config.json has the names


def _export(model: Any, name: str, tensor: Any, outputs: Any) -> None:
    settings = {"input_names": [name], "output_names": outputs, "opset_version": _OPSET}
    importlib.import_module("torch").onnx.export(
        model, (tensor,), "model.onnx", dynamo=False, **settings
    )


def _offline(*arguments: Any) -> None:
    raise OSError("dsgen lets nothing be downloaded while it exports")


if __name__ == "__main__":
    socket.socket.connect = socket.getaddrinfo = _offline  # type: ignore[assignment,method-assign]
    _job = json.loads(Path("job.json").read_bytes())
    _export_with = {"ultralytics": _ultralytics, "timm": _timm, "transformers": _transformers}
    try:
        _result = {"names": _export_with[_job["framework"]](_job)}
    except Refused as refusal:
        _result = {"refused": refusal.args}
    Path("result.json").write_text(json.dumps(_result))
