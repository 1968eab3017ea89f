"""DeepStream's metadata as its elements keep it in C. Both bindings are views of this."""

import os
from types import SimpleNamespace

RELEASE = tuple(map(int, os.environ["STANDIN_RELEASE"].split(".")))
BATCHES = {}
"""By the address of their GstBuffer."""
TENSORS = 12
_NAMED = {}


def named_type(name):
    return _NAMED.setdefault(name, 8193 + len(_NAMED))


if RELEASE >= (8, 0):
    FRAME_ANALYTICS, OBJECT_ANALYTICS = 32, 33
else:
    FRAME_ANALYTICS = named_type("NVIDIA.DSANALYTICSFRAME.USER_META")
    OBJECT_ANALYTICS = named_type("NVIDIA.DSANALYTICSOBJ.USER_META")


class Struct(SimpleNamespace):
    def __init__(self, kind, **fields):
        super().__init__(kind=kind, **fields)


def prepend(holder, name, data):
    setattr(holder, name, Struct("GList", data=data, next=getattr(holder, name)))


def each(node):
    while node:
        yield node.data
        node = node.next
