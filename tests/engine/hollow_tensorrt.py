"""TensorRT's real bindings with nothing behind them, for a machine without its libraries.

Enums, loggers and calibrators are the real ones. The objects that need a GPU are replaced by
shells, which allow only the real class's members, with arguments that fit the real signature.
"""

import ctypes
import re

import tensorrt_bindings as real

ANSWERS = {
    "num_outputs": 1,
    "num_layers": 1,
    "num_io_tensors": 2,
    "num_DLA_cores": 2,
    "has_implicit_batch_dimension": False,
    "name": "scores",
    "get_tensor_mode": real.TensorIOMode.INPUT,
    "get_tensor_dtype": real.DataType.HALF,
    "get_tensor_profile_shape": [real.Dims([batch, 3]) for batch in (1, 2, 4)],
}
BY_TYPE = {
    "None": None,
    "bool": True,
    "int": 0,
    "Dims": real.Dims([-1, 3]),
    "IHostMemory": b"serialised",
}
PYTHON_TYPES = {"Dims": (list, tuple), "Buffer": bytes, "buffer": bytes, "SupportsInt": int}
PYTHON_TYPES |= {"SupportsIndex": int, "str": str, "int": int, "bool": bool}
PYTHON_TYPES |= {"list": list, "tuple": tuple}


class Shell:
    def __init__(self, kind):
        vars(self)["kind"] = kind

    def __getattr__(self, name):
        member = getattr(self.kind, name)
        if isinstance(member, property):
            return ANSWERS[name] if name in ANSWERS else _result(_signatures(member.fget)[0][1])

        def call(*arguments, **keywords):
            if name == "execute_v2":  # the network copies its input, two images of three halves
                ctypes.memmove(arguments[0][1], arguments[0][0], 12)
            result = _check(member, self, *arguments, **keywords)
            print("call", name, *arguments[:1])
            if name == "get_tensor_name":
                return ("images", "scores")[arguments[0]]
            if name == "get_tensor_shape" and self.kind is real.IExecutionContext:
                return real.Dims([2, 3])
            return ANSWERS[name] if name in ANSWERS else _result(result)

        return call

    def __setattr__(self, name, value):
        _check(getattr(self.kind, name).fset, self, value)
        print("set", name)


def _signatures(function):
    """Each overload's parameters as (name, type, default), and its result."""
    found = re.findall(r"^(?:\d+\. )?\w*\((.*)\) -> (.*)$", function.__doc__, re.M)
    pattern = r"(\w+): (.+?)( = .+?)?(?=, \w+: |$)"
    return [(re.findall(pattern, parameters), result) for parameters, result in found]


def _check(function, *arguments, **keywords):
    for parameters, result in _signatures(function):
        given = dict(zip((name for name, _, _ in parameters), arguments, strict=False), **keywords)
        known = [name for name, _, _ in parameters if name in given]
        if len(known) == len(arguments) + len(keywords) and all(
            _is_a(given[name], kind) if name in given else default
            for name, kind, default in parameters
        ):
            return result
    raise TypeError(f"{arguments} and {keywords} do not fit {_signatures(function)}")


def _last_name(kind):
    return re.split(r"[.:]", kind)[-1]


def _is_a(value, kind):
    if re.match(r"[\w.]*(List|list|Sequence)\[", kind):
        return isinstance(value, list) and all(isinstance(item, int) for item in value)
    wanted = PYTHON_TYPES.get(_last_name(kind)) or getattr(real, _last_name(kind), ())
    return issubclass(value.kind if isinstance(value, Shell) else type(value), wanted)


def _result(kind):
    name = _last_name(kind)
    return BY_TYPE[name] if name in BY_TYPE else Shell(getattr(real, name))


def __getattr__(name):
    member = getattr(real, name)
    if name not in ("Builder", "OnnxParser", "Runtime"):
        return member

    def make(*arguments):
        _check(member.__init__, shell := Shell(member), *arguments)
        return shell

    return make
