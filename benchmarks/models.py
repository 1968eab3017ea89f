"""Models of a known size for the benchmarks, each with batch 1 baked in."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Network:
    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.nodes, self.weights = [], []

    def constant(self, values):
        self.weights.append(numpy_helper.from_array(np.asarray(values), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def random(self, *shape, gain=1.0):
        scale = np.float32(gain / np.sqrt(np.prod(shape[1:])))
        return self.constant(self.rng.standard_normal(shape, np.float32) * scale)

    def op(self, op, *inputs, **attrs):
        self.nodes.append(helper.make_node(op, inputs, [f"t{len(self.nodes)}"], **attrs))
        return self.nodes[-1].output[0]

    def conv(self, x, before, after, size, stride=1, gain=1.4):
        weights = self.random(after, before, size, size, gain=gain), self.random(after, gain=0.01)
        return self.op("Conv", x, *weights, strides=[stride] * 2, pads=[size // 2] * 4)

    def save(self, path, side, output, *shape, external=False, more=None):
        image = helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, side, side])
        results = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, *dims])
            for name, dims in {output: shape, **(more or {})}.items()
        ]
        graph = helper.make_graph(self.nodes, "benchmark", [image], results)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
        for weight in self.weights:
            model.graph.initializer.add().CopyFrom(weight)
        onnx.save(model, path, save_as_external_data=external, location=f"{path.name}.data")
        return path


def resnet50(path):
    """ResNet-50's layers as the dynamo exporter writes them, with random weights: 102 MB."""
    net = Network()
    x = net.op("Relu", net.conv("input", 3, 64, 7, 2))
    x, before = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = net.op("Relu", net.conv(x, before, width, 1))
            y = net.op("Relu", net.conv(y, width, width, 3, stride))
            y = net.conv(y, width, 4 * width, 1, gain=0.3)
            shortcut = x if block else net.conv(x, before, 4 * width, 1, stride)
            x, before = net.op("Relu", net.op("Add", y, shortcut)), 4 * width
    pooled = net.op("ReduceMean", x, net.constant([-1, -2]))
    flat = net.op("Reshape", pooled, net.constant([1, 2048]))
    logits = net.op("Gemm", flat, net.random(1000, 2048), net.random(1000), transB=1)
    return net.save(path, 224, logits, 1000)


def detector(path):
    """A YOLOv8's output from three levels, at 640x640, with about the cost of its nano model."""
    net = Network()

    def layer(x, before, after, size=3, stride=1):
        y = net.conv(x, before, after, size, stride, gain=1.6)
        return net.op("Mul", y, net.op("Sigmoid", y))

    x, before, levels = layer("input", 3, 16, stride=2), 16, []
    for stride, width in ((4, 32), (8, 64), (16, 128), (32, 256)):
        x, before, half = layer(x, before, width, stride=2), width, width // 2
        for _ in range(3):
            y = layer(layer(layer(x, width, half, 1), half, half), half, half)
            x = layer(net.op("Concat", x, y, axis=1), width + half, width, 1)
        if stride > 4:
            head = net.conv(layer(layer(x, width, 80), 80, 80), 80, 84, 1)
            levels.append(net.op("Reshape", head, net.constant([1, 84, -1])))
    # Bounded, or random weights would find objects everywhere and dsgen would not take it for one.
    joined = net.op("Tanh", net.op("Concat", *levels, axis=2))
    shift = net.constant(np.float32([0] * 4 + [-3] * 80).reshape(1, 84, 1))
    scale = net.constant(np.float32([640] * 2 + [160] * 2 + [1] * 80).reshape(1, 84, 1))
    output = net.op("Mul", net.op("Sigmoid", net.op("Add", joined, shift)), scale)
    return net.save(path, 640, output, 84, 8400)


def stack(path, layers, width, external=False):
    """Four nodes and `width` squared weights a layer."""
    net = Network()
    rows = net.constant([1, width])
    x = net.op("Reshape", net.conv("input", 3, width, 1), rows)
    for _ in range(layers):
        y = net.op("Tanh", net.op("MatMul", x, net.random(width, width, gain=1 / layers)))
        x = net.op("Reshape", net.op("Add", x, y), rows)
    return net.save(path, 1, x, width, external=external)


def matting(path, side=1024):
    """IS-Net's nested U-blocks, with its six mattes and six feature maps as outputs: 176 MB."""
    net = Network()

    def layer(x, before, after):
        return net.op("Relu", net.conv(x, before, after, 3))

    def pooled(x):
        return net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)

    def enlarged(x, factor=2):
        scales = net.constant(np.float32([1, 1, factor, factor]))
        return net.op("Resize", x, "", scales, mode="linear")

    def block(x, before, depth, middle, after):
        """Depth 0 is the block that keeps its resolution."""
        first = layer(x, before, after)
        skips = [layer(first, after, middle)]
        for _ in range((depth or 4) - 2):
            skips.append(layer(pooled(skips[-1]) if depth else skips[-1], middle, middle))
        x = layer(skips[-1], middle, middle)
        while skips:
            joined = net.op("Concat", x, skips.pop(), axis=1)
            x = layer(joined, 2 * middle, middle if skips else after)
            x = enlarged(x) if depth and skips else x
        return net.op("Add", x, first)

    down = ((7, 32, 64), (6, 32, 128), (5, 64, 256), (4, 128, 512), (0, 256, 512), (0, 256, 512))
    up = ((0, 256, 512), (4, 128, 256), (5, 64, 128), (6, 32, 64), (7, 16, 64))
    x, before, stages = net.conv("input", 3, 64, 3, 2), 64, []
    for sizes in down:
        x, before = block(pooled(x) if stages else x, before, *sizes), sizes[2]
        stages.append(x)
    features = [(stages.pop(), before)]
    for sizes in up:
        joined = net.op("Concat", enlarged(x), stages.pop(), axis=1)
        x, before = block(joined, 2 * before, *sizes), sizes[2]
        features.insert(0, (x, before))
    more = {}
    for level, (x, width) in enumerate(features, start=1):
        matte = net.op("Sigmoid", enlarged(net.conv(x, width, 1, 3, gain=0.01), 2**level))
        more[matte] = (1, side, side)
    more |= {x: (width, side >> n, side >> n) for n, (x, width) in enumerate(features, start=1)}
    first = next(iter(more))
    return net.save(path, side, first, *more.pop(first), more=more)
