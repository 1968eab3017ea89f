"""Random small graphs for one image, grown step by step from the operators of the rule table."""

from math import prod

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Growth:
    """A graph under construction. With a batch above 1, axis 0 is left to the batch."""

    def __init__(self, seed, opset, batch):
        self.rng = np.random.default_rng(seed)
        self.opset, self.batch = opset, batch
        self.nodes, self.weights = [], []
        self.input_shape = (batch, 3, 4, 6)
        self.x, self.shape = "image", self.input_shape

    def pick(self, choices):
        choices = list(choices)
        return choices[self.rng.integers(len(choices))]

    @property
    def free(self):
        return range(int(self.batch > 1), len(self.shape))

    def axis(self):
        """Sometimes counted from the end."""
        return self.pick(self.free) - self.pick([0, len(self.shape)])

    def constant(self, values, dtype=np.int64):
        name = f"c{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def noise(self, *shape):
        return self.constant(self.rng.normal(size=shape) / 2, np.float32)

    def per_image(self, values, dtype=np.float32):
        """A constant whose axis 0 is the batch, as a tracing exporter leaves them."""
        values = np.asarray(values)
        if self.batch > 1:
            values = np.repeat(values[:1], values.shape[0], 0)
        return self.constant(values, dtype)

    def op(self, op, *inputs, outputs=1, **attrs):
        names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, **attrs))
        return names[0] if outputs == 1 else names

    def with_axes(self, op, x, axes, since, **attrs):
        if self.opset < since:
            return self.op(op, x, axes=axes, **attrs)
        return self.op(op, x, self.constant(axes), **attrs)

    def become(self, x, shape):
        self.x, self.shape = x, tuple(map(int, shape))

    def reshape(self, *shape):
        self.become(self.op("Reshape", self.x, self.constant(shape)), shape)

    def to_rank(self, rank):
        lead = [self.batch] if self.batch > 1 else []
        dims, rest = [1] * (rank - len(lead)), prod(self.shape) // self.batch
        for prime in (2, 3, 5, 7):
            while rest % prime == 0:
                dims[self.rng.integers(len(dims))] *= prime
                rest //= prime
        dims[-1] *= rest
        self.reshape(*lead, *dims)

    def changed(self, axis, length):
        shape = list(self.shape)
        shape[axis] = length
        return shape

    def best(self, axis, count):
        """Indices that depend on the image."""
        ramp = np.arange(self.shape[axis]).reshape(-1, *[1] * (len(self.shape[axis:]) - 1))
        untied = self.op("Add", self.x, self.constant(ramp * 1e-2, np.float32))
        return self.op("TopK", untied, self.constant([count]), axis=axis, outputs=2)

    def model(self):
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, self.input_shape)
        self.nodes.append(helper.make_node("Identity", [self.x], ["out"]))
        out = helper.make_tensor_value_info("out", TensorProto.FLOAT, self.shape)
        graph = helper.make_graph(self.nodes, "random", [image], [out], self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        onnx.checker.check_model(model)
        return model


def unary(g):
    g.x = g.op(g.pick(["Tanh", "Neg", "Softsign", "LeakyRelu", "Sin", "Elu", "Erf"]), g.x)


def broadcast_constant(g):
    shape = [g.pick([dim, 1]) for dim in g.shape]
    skipped = g.pick(range(len(shape)))
    values = g.rng.uniform(0.5, 1.5, shape[skipped:])
    other = g.constant(values, np.float32) if skipped else g.per_image(values)
    g.x = g.op(g.pick(["Add", "Sub", "Mul"]), *g.pick([(g.x, other), (other, g.x)]))


def broadcast_own(g):
    keeps = g.pick([0, 1]) if g.batch == 1 else 1
    axes = [g.axis()] if keeps else [0]
    summary = g.with_axes("ReduceMax", g.x, axes, 18, keepdims=keeps)
    g.x = g.op("Add", g.x, g.op("Sin", summary))


def where(g):
    g.x = g.op("Where", g.op("Greater", g.x, g.noise()), g.x, g.op("Neg", g.x))


def reduction(g):
    if len(g.free) < 2:
        return
    op, axis, keeps = g.pick(["ReduceSum", "ReduceMean", "ReduceL2"]), g.axis(), g.pick([0, 1])
    result = g.with_axes(op, g.x, [axis], 13 if op == "ReduceSum" else 18, keepdims=keeps)
    g.become(result, np.zeros(g.shape).sum(axis, keepdims=bool(keeps)).shape)


def softmax(g):
    g.x = g.op("Add", g.x, g.op(g.pick(["Softmax", "LogSoftmax"]), g.x, axis=g.axis()))


def cumulative(g):
    g.x = g.op("Tanh", g.op("CumSum", g.x, g.constant(g.axis())))


def layer_norm(g):
    if g.opset >= 17:
        axis = g.axis()
        scale = g.noise(*g.shape[axis:])
        g.x = g.op("Add", g.x, g.op("LayerNormalization", g.x, scale, axis=axis, epsilon=0.1))


def reshape(g):
    g.to_rank(g.pick(range(2, 6)))


def flatten(g):
    axis = g.pick(range(len(g.shape) + 1)) if g.batch == 1 else 1
    g.become(g.op("Flatten", g.x, axis=axis), (prod(g.shape[:axis]), prod(g.shape[axis:])))


def squeeze(g):
    if len([dim for dim in g.shape if dim > 1]) > int(g.batch > 1):
        g.become(g.op("Squeeze", g.x), [dim for dim in g.shape if dim > 1])


def unsqueeze(g):
    if len(g.shape) < 5:
        axis = g.pick(g.free)
        g.become(g.with_axes("Unsqueeze", g.x, [axis], 13), (*g.shape[:axis], 1, *g.shape[axis:]))


def transpose(g):
    order = [*range(g.free.start), *map(int, g.rng.permutation(g.free))]
    g.become(g.op("Transpose", g.x, perm=order), [g.shape[axis] for axis in order])


def concat(g):
    axis = g.axis()
    token = g.per_image(g.rng.normal(size=g.changed(axis, 1)))
    joined = g.op("Concat", token, g.x, g.op("Cos", g.x), axis=axis)
    g.become(joined, g.changed(axis, 2 * g.shape[axis] + 1))


def split(g):
    axis = g.axis()
    if g.shape[axis] % 2 == 0:
        count = {"num_outputs": 2} if g.opset >= 18 else {}
        halves = g.op("Split", g.x, axis=axis, outputs=2, **count)
        g.become(g.op("Sub", *halves), g.changed(axis, g.shape[axis] // 2))


def cut(g):
    axis, step = g.pick(g.free), g.pick([1, 2, -1])
    start, end = (-1, -1000) if step < 0 else (g.pick([0, g.shape[axis] // 2]), 1000)
    whole = [(0, g.shape[0], 0, 1)] if axis else []
    columns = zip(*whole, (start, end, axis, step), strict=True)
    length = len(range(g.shape[axis])[start:end:step])
    g.become(g.op("Slice", g.x, *map(g.constant, columns)), g.changed(axis, length))


def pad(g):
    axis, pads = g.pick(g.free), np.zeros((2, len(g.shape)), int)
    pads[:, axis] = 1, g.pick([0, 2])
    padded = g.op("Pad", g.x, g.constant(pads.ravel()), mode=g.pick(["constant", "edge"]))
    g.become(padded, np.add(g.shape, pads.sum(0)))


def tile(g):
    repeats = np.ones(len(g.shape), int)
    repeats[g.axis()] = 2
    g.become(g.op("Tile", g.x, g.constant(repeats)), repeats * g.shape)


def expand(g):
    shape = [2 if dim == 1 else dim for dim in g.shape]
    shape = [2, *shape] if g.batch == 1 and len(shape) < 4 else shape
    g.become(g.op("Expand", g.x, g.constant(shape)), shape)


def matmul(g):
    if len(g.shape) < 2:
        g.become(g.op("MatMul", g.noise(3, g.shape[0]), g.x), (3,))
    elif g.pick([True, False]):
        g.become(g.op("MatMul", g.x, g.noise(g.shape[-1], 3)), g.changed(-1, 3))
    elif len(g.free) > 1:
        g.become(g.op("MatMul", g.x, g.noise(g.shape[-1])), g.shape[:-1])


def attention(g):
    g.to_rank(g.pick([3, 4] if g.batch > 1 else [2, 3]))
    order = [*range(len(g.shape) - 2), len(g.shape) - 1, len(g.shape) - 2]
    weights = g.op("Softmax", g.op("MatMul", g.x, g.op("Transpose", g.x, perm=order)), axis=-1)
    g.x = g.op("MatMul", weights, g.x)


def gemm(g):
    g.to_rank(2)
    rows, columns = g.shape
    if g.batch == 1 and rows < 9 and g.pick([True, False]):
        g.become(g.op("Tanh", g.op("Gemm", g.x, g.x, g.noise(rows), transB=1)), (rows, rows))
    else:
        bias = g.pick([g.noise(4), g.per_image(g.rng.normal(size=(rows, 4)))])
        g.become(g.op("Gemm", g.x, g.noise(4, columns), bias, transB=1), (rows, 4))


def einsum(g):
    if g.opset >= 12:
        g.to_rank(3)
        equation = g.pick(["bij,bik->bjk", "...ij,...ik"])
        if g.shape[2] < 13:
            product = g.op("Einsum", g.x, g.op("Cos", g.x), equation=equation)
            g.become(g.op("Tanh", product), (g.shape[0], g.shape[2], g.shape[2]))


def convolution(g):
    g.to_rank(4)
    weights = g.noise(4, g.shape[1], 3, 3)
    g.become(g.op("Conv", g.x, weights, pads=[1] * 4), g.changed(1, 4))
    count, _, height, width = g.shape
    if g.pick([True, False]):
        g.become(g.op("DepthToSpace", g.x, blocksize=2), (count, 1, 2 * height, 2 * width))
    else:
        g.x = g.op("MaxPool", g.x, kernel_shape=[3, 3], pads=[1] * 4)


def resize(g):
    g.to_rank(4)
    empty, shape = g.constant([], np.float32), (*g.shape[:2], g.pick([3, 4]), g.pick([2, 5]))
    if g.pick([True, False]):
        g.become(g.op("Resize", g.x, empty, empty, g.constant(shape), mode="linear"), shape)
    else:
        scales = g.constant([1, 1, 2, 1], np.float32)
        g.become(g.op("Resize", g.x, empty, scales), g.changed(2, 2 * g.shape[2]))


def grid_sample(g):
    if g.opset >= 16:
        g.to_rank(4)
        grid = g.per_image(g.rng.uniform(-1, 1, (g.shape[0], 2, 3, 2)))
        g.become(g.op("GridSample", g.x, grid), (*g.shape[:2], 2, 3))


def gather(g):
    axis = g.pick(g.free)
    shape = g.pick([(3,), (2, 2)] + [()] * (len(g.free) > 1))
    indices = g.rng.integers(-g.shape[axis], g.shape[axis], shape)
    if len(g.shape) < 5:
        taken = g.op("Gather", g.x, g.constant(indices), axis=axis)
        g.become(taken, (*g.shape[:axis], *shape, *g.shape[axis + 1 :]))


def gather_best(g):
    """Indices into the flattened batch, with each image's offset written down."""
    g.to_rank(2)
    rows, columns = g.shape
    _, indices = g.best(1, min(2, columns))
    flat = g.op("Reshape", g.x, g.constant([-1]))
    offsets = g.constant(np.arange(rows).reshape(-1, 1) * columns)
    g.become(g.op("Gather", flat, g.op("Add", indices, offsets)), (rows, min(2, columns)))


def look_up(g):
    axis = g.pick(g.free)
    _, indices = g.best(axis, g.shape[axis])
    g.x = g.op("Add", g.x, g.op("Gather", g.noise(g.shape[axis]), indices))


def elements(g):
    axis = g.pick(g.free)
    values, indices = g.best(axis, 1)
    taken = g.op("GatherElements", g.op("Cos", g.x), indices, axis=axis)
    g.x = g.op("ScatterElements", g.x, indices, g.op("Add", taken, values), axis=axis)


def gather_nd(g):
    g.to_rank(2)
    rows, columns = g.shape
    _, indices = g.best(1, 1)
    if g.opset >= 12 and g.pick([True, False]):
        picked = g.op("GatherND", g.x, indices, batch_dims=1)
    else:
        counted = g.constant(np.arange(rows).reshape(-1, 1))
        picked = g.op("GatherND", g.x, g.op("Concat", counted, indices, axis=1))
    column = g.op("Reshape", picked, g.constant([rows, 1]))
    g.become(g.op("Add", g.x, column), (rows, columns))


def assign_slice(g):
    """`y[..., :1] = f(y[..., :1])`, as PyTorch exports it."""
    part = g.changed(-1, 1)
    if len(g.shape) > int(g.batch > 1):
        coordinates = np.moveaxis(np.indices(part), 0, -1)
        first = g.op("Slice", g.x, *map(g.constant, ([0], [1], [-1])))
        g.x = g.op("ScatterND", g.x, g.constant(coordinates), g.op("Cos", first))


def recurrent(g):
    g.to_rank(3)
    count, steps, width = g.shape
    op, gates = g.pick([("LSTM", 4), ("GRU", 3)])
    state = g.constant(np.repeat(g.rng.normal(size=(1, 1, 2)), count, 1), np.float32)
    sequence = g.op("Transpose", g.x, perm=[1, 0, 2])
    weights = g.noise(1, 2 * gates, width), g.noise(1, 2 * gates, 2)
    everything, _ = g.op(op, sequence, *weights, "", "", state, hidden_size=2, outputs=2)
    rows = g.op("Reshape", everything, g.constant([steps * count, 2]))
    mixed = g.op("Gemm", rows, g.noise(2, 3), g.noise(3))
    by_time = g.op("Reshape", mixed, g.constant([steps, count, 3]))
    g.become(g.op("Transpose", by_time, perm=[1, 0, 2]), (count, steps, 3))


def stacked_batches(g):
    """Two views of the batch run as one of twice the size, and are taken apart again."""
    if g.pick([True, False]):
        both = g.op("Concat", g.x, g.op("Cos", g.x), axis=0)
    else:
        both = g.op("Tile", g.x, g.constant([2] + [1] * (len(g.shape) - 1)))
    count = {"num_outputs": 2} if g.opset >= 18 else {}
    first, _ = g.op("Split", g.op("Tanh", both), axis=0, outputs=2, **count)
    second = g.op("Slice", both, *map(g.constant, ([-g.shape[0]], [1000], [0])))
    g.x = g.op("Add", first, second)


def unrolled_loop(g):
    if g.shape[0] < 5:
        rows = (g.op("Gather", g.x, g.constant([row])) for row in range(g.shape[0]))
        g.x = g.op("Concat", *(g.op("Sub", row, g.op("ReduceMean", row)) for row in rows), axis=0)


def dynamic_convolution(g):
    g.to_rank(4)
    if g.batch == 1 and g.shape[0] < 9:
        corner = g.op("Slice", g.x, *map(g.constant, ([0, 0], [1, 1], [2, 3])))
        mixed = g.op("Conv", g.x, g.op("Tanh", corner), g.noise(g.shape[0]))
        g.become(mixed, g.changed(1, g.shape[0]))


def shape_arithmetic(g):
    shape = g.op("Shape", g.x)
    flat = g.op("Reshape", g.x, g.constant([g.batch, -1]))
    g.x = g.op("Reshape", g.op("Tanh", flat), shape)


STEPS = (
    *(unary, broadcast_constant, broadcast_own, where, reduction, softmax, cumulative, layer_norm),
    *(reshape, flatten, squeeze, unsqueeze, transpose, concat, split, cut, pad, tile, expand),
    *(matmul, attention, gemm, einsum, convolution, resize, grid_sample, recurrent),
    *(gather, gather_best, look_up, elements, gather_nd, assign_slice, shape_arithmetic),
    *(stacked_batches, unrolled_loop, dynamic_convolution),
)


def random_model(seed, steps, opset, batch):
    growth = Growth(seed, opset, batch)
    for step in steps:
        if prod(growth.shape) < 1500 * batch:
            step(growth)
    return growth.model()
