"""ONNX's operators: what kind each is, and the TensorRT that first takes it."""

from collections.abc import Mapping


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


WEIGHTED = _ops("""Conv ConvTranspose Gemm MatMul LSTM GRU QLinearConv ConvInteger FusedConv
    FusedGemm FusedMatMul""")
QUANTISERS = _ops("QuantizeLinear DequantizeLinear")
INTEGER_ARITHMETIC = _ops("""DynamicQuantizeLinear ConvInteger MatMulInteger QGemm QAttention
    DynamicQuantizeMatMul DynamicQuantizeLSTM MatMulIntegerToFloat MatMulNBits MatMulBnb4""")
"""With all that start with QLinear, these are what onnxruntime's quantiser writes."""
KEEPS_VALUES = QUANTISERS | _ops(
    "Identity Reshape Flatten Squeeze Unsqueeze Transpose Cast Dropout"
)
GROWING = _ops("""Conv ConvTranspose Gemm MatMul Einsum Add Sub Sum Mul Div Pow Exp CumSum
    Reciprocal BatchNormalization ReduceSum ReduceSumSquare ReduceProd ReduceL1 ReduceL2""")
"""Their results can be far larger than what they read."""
BOUNDED = _ops("""Sigmoid HardSigmoid Tanh Erf Softmax Sqrt Log Sin Cos Sign LayerNormalization
    InstanceNormalization GroupNormalization LpNormalization ArgMax ArgMin Greater Less Equal""")
"""Their results are small, whatever they read."""
SHAPED_BY_DATA = _ops("NonZero NonMaxSuppression Unique Compress")
"""Their output's length depends on what the image shows."""
RUNTIME_OPS = _ops("""FusedConv FusedGemm FusedMatMul BiasGelu FastGelu QuickGelu MultiHeadAttention
    SkipLayerNormalization SimplifiedLayerNormalization SkipSimplifiedLayerNormalization
    ImageScaler Affine Crop""")
"""Those of onnxruntime's own that dsgen can write in standard operators."""
MAKES_A_SEQUENCE = _ops("SplitToSequence SequenceConstruct SequenceInsert SequenceErase")
NMS_PLUGINS = _ops("""EfficientNMS_TRT EfficientNMS_ONNX_TRT BatchedNMS_TRT BatchedNMSDynamic_TRT
    TRTBatchedNMS""")
ONLY_RTX_LACKS = _ops("""NonZero NonMaxSuppression RoiAlign DeformConv ModulatedDeformConv2d
    GroupNormalizationPlugin DisentangledAttention ScatterElements""")
"""Regular TensorRT has these, itself or among the plugins that come with it."""

# Both tables follow the release branches of onnx-tensorrt, TensorRT's ONNX parser.
_NEWEST_OPSET_BEFORE = {(7, 2): 11, (8, 4): 13, (10, 0): 17}
_PARSED_SINCE: Mapping[str, tuple[int, ...]] = {
    op: version
    for version, names in {
        (7, 1): "If",
        (7, 2): "Celu CumSum GreaterOrEqual LessOrEqual LpNormalization LpPool",
        # GatherElements is older, but only for static shapes.
        (8, 2): "Einsum GatherElements GatherND IsNaN Round Scatter ScatterElements ScatterND Sign",
        (8, 4): "HardSwish Shrink Xor",
        (8, 5): "GridSample MeanVarianceNormalization Mod OneHot RoiAlign Trilu",
        (8, 6): "GroupNormalization IsInf LayerNormalization",
        (10, 0): "CastLike Gelu Hardmax Mish",
        (10, 1): "DeformConv",
        (10, 14): "Attention",
        (10, 15): "RMSNormalization RotaryEmbedding",
    }.items()
    for op in names.split()
}


def too_new(ops: frozenset[str], tensorrt: tuple[int, ...]) -> list[str]:
    """Those of the operators that this TensorRT cannot parse."""
    return sorted(op for op in ops if _PARSED_SINCE.get(op, ()) > tensorrt[:2])


def newest_opset(tensorrt: tuple[int, ...]) -> int | None:
    """None where no limit is known."""
    limits = (opset for before, opset in _NEWEST_OPSET_BEFORE.items() if tensorrt[:2] < before)
    return min(limits, default=None)


def largest_top_k(tensorrt: tuple[int, ...]) -> int:
    return 1024 if tensorrt[:2] <= (8, 2) else 3840
