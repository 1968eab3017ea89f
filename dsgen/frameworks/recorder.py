"""Notes what goes into a model and what comes out, in onnxruntime, OpenCV's dnn and PyTorch.

It runs in the user's Python, as `sitecustomize`, and so needs only Python 3.6 and numpy.
"""

import contextlib
import functools
import gc
import importlib.machinery
import importlib.util
import inspect
import os
import sys
import threading
import time
import types
import zlib
from pathlib import Path
from typing import Any

_SLOTS = 4  # a model's first inputs and its last one: those between are a warm-up or a timing
_WINDOW_CALLS = """namedWindow resizeWindow moveWindow destroyWindow destroyAllWindows waitKey
    waitKeyEx pollKey setWindowProperty setWindowTitle createTrackbar setMouseCallback"""
_MODEL_CALLS = ("predict", "classify", "detect", "estimate", "segment", "recognize")
_seen: Any = {}


def mark(name: str) -> None:
    if os.environ.get("DSGEN_RECORD"):
        Path(os.environ["DSGEN_RECORD"], name).touch()


def _note(runtime: str, model: str, inputs: Any, outputs: Any) -> None:
    import numpy as np

    folder = os.environ.get("DSGEN_RECORD")
    if not folder:
        return
    named = [("in:" + name, value) for name, value in inputs.items()]
    named += [("out:" + str(number), value) for number, value in enumerate(outputs)]
    arrays = {name: np.asarray(value) for name, value in named}
    arrays = {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}
    digest = [zlib.crc32(array.tobytes()) for name, array in arrays.items() if name[0] == "i"]
    earlier = _seen.setdefault((folder, model), [])
    if digest not in earlier:
        earlier.append(digest)
        name = f"{os.getpid()}-{zlib.crc32(model.encode())}-{min(len(earlier), _SLOTS)}"
        with Path(folder, name).open("wb") as file:
            np.savez(file, runtime=runtime, model=model, **arrays)  # type: ignore[arg-type]
        Path(folder, name).replace(Path(folder, name + ".npz"))


def _wrap(owner: Any, name: str, wrapper: Any) -> None:
    """`wrapper` gets the original first. A class written in C takes no `setattr`."""
    original = getattr(owner, name, None)
    if original is None or hasattr(original, "original"):
        return

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    vars(wrapped)["original"] = original
    try:
        setattr(owner, name, wrapped)
    except TypeError:
        import ctypes

        gc.get_referents(vars(owner))[0][name] = wrapped
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def _onnxruntime(module: Any) -> None:
    def note(session: Any, feed: Any, outputs: Any) -> None:
        name = str(getattr(session, "_model_path", None) or f"session {id(session)}")
        fed = {n: v.numpy() if hasattr(v, "numpy") else v for n, v in feed.items()}
        _note("onnxruntime", name, fed, outputs)

    def run(
        original: Any, session: Any, output_names: Any, input_feed: Any, *a: Any, **k: Any
    ) -> Any:
        outputs = original(session, output_names, input_feed, *a, **k)
        note(session, input_feed, [o for o in outputs if hasattr(o, "dtype")])
        return outputs

    def bind(original: Any, binding: Any, name: str, *a: Any, **k: Any) -> Any:
        value = (*a, *k.values())[0]
        vars(binding).setdefault("fed", {})[name] = value
        return original(binding, name, *a, **k)

    def run_bound(original: Any, session: Any, iobinding: Any, *a: Any, **k: Any) -> None:
        original(session, iobinding, *a, **k)
        note(session, getattr(iobinding, "fed", {}), iobinding.copy_outputs_to_cpu())

    _wrap(module.InferenceSession, "run", run)
    _wrap(module.InferenceSession, "run_with_iobinding", run_bound)
    _wrap(module.IOBinding, "bind_cpu_input", bind)
    _wrap(module.IOBinding, "bind_ortvalue_input", bind)


def _opencv(module: Any) -> None:
    import numpy as np

    fed: Any = {}

    def set_input(
        original: Any, net: Any, blob: Any, name: str = "", scalefactor: float = 1, mean: Any = 0
    ) -> None:
        original(net, blob, name, scalefactor, mean)
        values = np.array(blob, np.float32)
        if values.ndim == 4 and values.shape[1] <= 4:
            values -= np.append(mean, [0] * 4)[: values.shape[1], None, None]
        fed.setdefault(id(net), (net, {}))[1][name] = values * scalefactor

    def forward(original: Any, net: Any, *a: Any, **k: Any) -> Any:
        outputs = original(net, *a, **k)
        if id(net) in fed:
            _note(
                "OpenCV", f"net {list(fed).index(id(net)) + 1}", fed[id(net)][1], _arrays(outputs)
            )
        return outputs

    def set_up(original: Any, model: Any, *a: Any, **k: Any) -> Any:
        """A `dnn.Model` prepares its picture in C++. A twin without layers shows the result."""
        if id(model) not in twins:
            bare = module.dnn_Net()
            bare.addLayerToPrev("same", "Identity", module.CV_32F, {})
            bare.setInputsNames(["x"])
            twins[id(model)] = model, module.dnn_Model(bare)
        original(twins[id(model)][1], *a, **k)
        return original(model, *a, **k)

    def use(original: Any, model: Any, frame: Any, *a: Any, **k: Any) -> Any:
        if id(model) in twins:
            blob, name = predict(twins[id(model)][1], frame)[0], type(model).__name__
            _note("OpenCV", f"{name} {id(model)}", {"": blob}, predict(model, frame))
        return original(model, frame, *a, **k)

    if not hasattr(module, "dnn_Model") or hasattr(module.dnn_Model.predict, "original"):
        return
    twins: Any = {}
    net, predict = module.dnn_Net, module.dnn_Model.predict
    for name in ("Params", "Size", "Mean", "Scale", "Crop", "SwapRB"):
        _wrap(module.dnn_Model, "setInput" + name, set_up)
    for kind in (getattr(module, name) for name in dir(module) if name.endswith("Model")):
        for name in set(_MODEL_CALLS) & set(vars(kind)) if "dnn" in str(kind) else ():
            _wrap(kind, name, use)
    _wrap(net, "setInput", set_input)
    _wrap(net, "forward", forward)
    _wrap(module, "imshow", _show)
    for name in _WINDOW_CALLS.split():
        _wrap(module, name, _no_window)


def _torch(torch: Any) -> None:
    inside: Any = []

    def call(original: Any, module: Any, *arguments: Any, **keywords: Any) -> Any:
        given = [*((str(n), value) for n, value in enumerate(arguments)), *keywords.items()]
        tensors = {} if inside else {n: t for n, v in given for t in _arrays(v)[:1]}
        tensors = {name: tensor for name, tensor in tensors.items() if torch.is_tensor(tensor)}
        # torchvision's transforms are modules too, but have no weights.
        if not (
            any(t.dim() in (3, 4) and min(t.shape[-3:]) <= 3 for t in tensors.values())
            and (isinstance(module, torch.jit.ScriptModule) or list(module.parameters()))
            and os.environ.get("DSGEN_RECORD")
        ):
            return original(module, *arguments, **keywords)
        frame: Any = sys._getframe()
        while frame:  # is this only the first layer of a model that was not seen?
            owner = frame.f_locals.get("self") if frame.f_code.co_name == "forward" else None
            if isinstance(owner, torch.nn.Module) and any(m is module for m in owner.modules()):
                mark("inner")
            frame = frame.f_back
        fed = {name: plain(tensor) for name, tensor in tensors.items()}
        inside.append(module)
        try:
            outputs = original(module, *arguments, **keywords)
        finally:
            inside.pop()
        results = [plain(each) for each in _arrays(outputs) if torch.is_tensor(each)]
        _note("PyTorch", f"{type(module).__name__} {id(module)}", fed, results)
        return outputs

    def plain(tensor: Any) -> Any:
        return (
            (tensor.float() if tensor.is_floating_point() else tensor).detach().cpu().numpy().copy()
        )

    def evaluate(original: Any, module: Any) -> Any:
        """Some scripts go on to call `forward` themselves."""
        if isinstance(inspect.getattr_static(type(module), "forward"), types.FunctionType):
            _wrap(type(module), "forward", call)
        return original(module)

    _wrap(torch.nn.Module, "__call__", call)
    if "DSGEN_RECORD" in os.environ:  # an export reads the source of `forward`
        _wrap(torch.nn.Module, "eval", evaluate)


def _arrays(value: Any) -> Any:
    items = list(value.values()) if isinstance(value, dict) else value
    if isinstance(items, (list, tuple)):
        return [array for item in items for array in _arrays(item)]
    return [value] if hasattr(value, "dtype") else []


def _no_window(*arguments: Any, **keywords: Any) -> int:
    mark("window")
    return -1


def _show(*arguments: Any, **keywords: Any) -> None:
    """A script that shows its result has finished with the model, and would now wait for a key."""
    mark("window")
    if _seen:
        sys.stdout.flush()
        os._exit(0)


_PATCHES = {
    "onnxruntime": _onnxruntime,
    "cv2": _opencv,
    "torch": _torch,
    "PIL.ImageShow": lambda module: _wrap(module, "show", _show),
}


class _Patcher:
    """Patches a library as soon as it is imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = None
        finders: Any = sys.meta_path if name in _PATCHES else ()
        for finder in finders:
            if spec is None and finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path)

        def load(original: Any, module: Any) -> None:
            patch: Any = _PATCHES[name]
            original(module)
            if module.__name__ == name:  # a loader may serve other modules too
                patch(sys.modules.get(name, module))

        if spec:
            _wrap(spec.loader, "exec_module", load)
        return spec


def _end_with(parent: Path) -> None:
    while parent.exists():
        time.sleep(0.5)
    own = ("DSGEN_CHILD=" + os.environ["DSGEN_CHILD"]).encode()
    for path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if own in path.read_bytes().split(b"\0") and int(path.parent.name) != os.getpid():
                os.kill(int(path.parent.name), 9)
    os.killpg(0, 9)


if __name__ == "sitecustomize":
    mark("started")
    sys.meta_path.insert(0, _Patcher())
    _parent = Path("/proc", os.environ.get("DSGEN_PARENT", "none"))
    if _parent.exists():  # dsgen may be killed before it can stop its child
        threading.Thread(target=_end_with, args=(_parent,), daemon=True).start()
    _elsewhere = [folder for folder in sys.path if folder != str(Path(__file__).parent)]
    _hidden = importlib.machinery.PathFinder.find_spec(__name__, _elsewhere)
    if _hidden and _hidden.loader:  # the user's own
        _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
