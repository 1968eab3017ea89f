"""Which rule each operator follows."""

from collections.abc import Mapping

from dsgen.graph.batching import arithmetic, axes, indexing, layers, movement
from dsgen.graph.batching.rule import VIEW, CannotBatch, Rule
from dsgen.model.graph import Node

_OPERATORS = (
    (VIEW, "Reshape Flatten Squeeze Unsqueeze Identity"),
    (
        arithmetic.UNARY,
        """Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast CastLike Ceil Celu Clip Cos Cosh
        Dropout Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not
        Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan
        Tanh ThresholdedRelu""",
    ),
    (
        arithmetic.BROADCAST,
        """Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less
        LessOrEqual Max Mean Min Mod Mul Or Pow PRelu Sub Sum Where Xor""",
    ),
    (arithmetic.MATMUL, "MatMul"),
    (arithmetic.GEMM, "Gemm"),
    (arithmetic.EINSUM, "Einsum"),
    (arithmetic.ATTENTION, "Attention"),
    (
        axes.REDUCTION,
        """ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean
        ReduceMin ReduceProd ReduceSum ReduceSumSquare""",
    ),
    (axes.SOFTMAX, "Softmax LogSoftmax Hardmax"),
    (axes.LAYER_NORM, "LayerNormalization RMSNormalization"),
    (axes.VARIANCE_NORM, "MeanVarianceNormalization"),
    (axes.QUANTISE, "QuantizeLinear DequantizeLinear"),
    (axes.along_axis(-1), "TopK LpNormalization"),
    (axes.along_axis(0), "Split"),
    (axes.CONCAT, "Concat"),
    (axes.CUMULATIVE, "CumSum CumProd"),
    (axes.TRIANGLE, "Trilu"),
    (
        layers.batch_first(0),
        """AveragePool BatchNormalization Col2Im ConvInteger ConvTranspose DepthToSpace
        GlobalAveragePool GlobalLpPool GlobalMaxPool GroupNormalization InstanceNormalization
        LpPool LRN MaxPool QLinearConv SpaceToDepth""",
    ),
    (layers.CONVOLUTION, "Conv"),
    (layers.batch_first(0, 1), "GridSample"),
    (layers.batch_first(0, 2, 4), "DeformConv"),
    (layers.RECURRENT, "LSTM GRU RNN"),
    (layers.ROTARY, "RotaryEmbedding"),
    (layers.AFFINE_GRID, "AffineGrid"),
    (layers.ROI_ALIGN, "RoiAlign"),
    (movement.TRANSPOSE, "Transpose"),
    (movement.SLICE, "Slice"),
    (movement.PAD, "Pad"),
    (movement.TILE, "Tile"),
    (movement.EXPAND, "Expand"),
    (movement.RESIZE, "Resize Upsample"),
    (indexing.GATHER, "Gather"),
    (indexing.ELEMENTS, "GatherElements ScatterElements Scatter"),
    (indexing.GATHER_ND, "GatherND"),
    (indexing.SCATTER_ND, "ScatterND"),
    (indexing.ONE_HOT, "OneHot"),
)
RULES: Mapping[str, Rule] = {op: rule for rule, ops in _OPERATORS for op in ops.split()}


def rule_for(node: Node) -> Rule:
    # onnxruntime's own domain repeats a few standard operators, such as the Q/DQ pair.
    if node.op not in RULES or node.domain not in ("", "com.microsoft"):
        raise CannotBatch(node, "is an operator that dsgen has no batching rule for")
    return RULES[node.op]
