"""Each lowering fires where the target opset needs it, and not where the node can stay."""

import re
import subprocess
from dataclasses import dataclass, field

import numpy as np
import onnx
import pytest
from layers import model_of
from onnx.reference import ReferenceEvaluator

from harness import (
    REGRAFT,
    assert_close,
    assert_same_function,
    assert_same_outputs,
    ops,
    optimize,
    random_feeds,
    regraft,
    session,
)

NEWEST_IN_RUNTIME = 28


@dataclass
class Case:
    """`rule` takes `body` from `source` to `target`. The nearby opset `spared` needs no rule."""

    rule: str
    source: int
    target: int
    spared: int
    inputs: str
    body: str
    constants: dict = field(default_factory=dict)
    outputs: str = "y"
    reference: bool = False  # ONNX Runtime cannot run the original


def case(rule, opsets, inputs, body, outputs="y", reference=False, **constants):
    return Case(rule, *opsets, inputs, body, constants, outputs, reference)


def floats(*numbers):
    return np.float32(numbers)


def typed(dtype, numbers):
    return np.asarray(numbers).astype(onnx.helper.tensor_dtype_to_np_dtype(dtype))


X, IMAGE = "float[N,3,4] x", "float[N,2,5,6] x"
GROWS, MIXED = floats(1, 1, 1.5, 2), floats(1, 1, 0.6, 1.7)
NOTHING = np.zeros(0, np.float32)
NORM = "BatchNormalization{}(x, s, b, m, v)"
PER_CHANNEL = {"s": (3,), "b": (3,), "m": (3,), "v": (3,)}
HEADS = "float[B,4,S,8] q, float[B,2,T,8] k, float[B,2,T,6] v"
CACHE = "float[B,S,32] q, float[B,S,16] k, float[B,S,16] v, float[B,2,P,8] pk, float[B,2,P,8] pv"
INT4 = typed(onnx.TensorProto.INT4, np.arange(24).reshape(6, 4) % 16 - 8)
SWAPPED = "s = Shape(x) t = Gather(s, swap) y = Reshape<allowzero = 1>(x, t)"

# fmt: off
MEANINGS = [
    case("adapt_softmax_before_units", (11, 13, 12), "float[N,3,1] x", "y = Softmax(x)"),
    case("adapt_softmax_up", (11, 13, 12), "float[N,M,4] x", "y = Softmax(x)"),
    case("adapt_softmax_up", (9, 18, 11), "float[N,M,K,2] x", "y = LogSoftmax<axis = 2>(x)"),
    case("adapt_softmax_up", (12, 13, 11), "float[N,1,4] x", "y = Hardmax(x)"),
    case("adapt_softmax_down", (13, 11, 18), X, "y = Softmax<axis = 1>(x)"),
    case("adapt_softmax_down", (13, 9, 14), X, "y = LogSoftmax<axis = -3>(x)"),
    case("adapt_negative_axis", (13, 10, 11), X, "y = Concat<axis = -2>(x, x)"),
    case("adapt_negative_axis", (12, 9, 11), X, "y = Softmax<axis = -2>(x)"),
    case("adapt_gather", (13, 9, 11), "float[N,3] x, int64[2] i", "j = Neg(i) y = Gather(x, j)"),
    case("adapt_one_hot", (11, 10, 12), "int64[N] i", "j = Neg(i) y = OneHot<axis = -2>(j, d, v)",
         d=3, v=floats(2, 5)),
    case("adapt_scatter", (9, 11, 10), "float[3] x, float[2] u", "y = Scatter(x, i, u)", i=[2, 0]),
    case("adapt_scatter_elements", (18, 10, 11), "float[3] x, float[2] u",
         "y = ScatterElements<axis = -1>(x, i, u)", i=[-1, 0]),
    case("adapt_clip", (11, 10, 12), "float[N] x, float low", "y = Clip(x, low)"),
    case("adapt_clip", (10, 11, 9), "float16[N] x", "y = Clip<min = 0.5>(x)"),
    case("adapt_clip", (13, 11, 12), "double[N] x", "y = Clip(x, a, b)", a=0.1, b=1.3),
    case("adapt_clip", (13, 10, 11), X, "y = Clip(x, a, b)", a=2.0, b=1.0),
    case("adapt_upsample", (7, 13, 8), IMAGE, "y = Upsample<scales = [1.0, 1.0, 1.5, 2.0]>(x)"),
    case("adapt_upsample", (7, 9, 8), IMAGE, "y = Upsample<scales = [1.0, 1.0, 1.5, 2.0]>(x)"),
    case("adapt_upsample", (9, 11, 9), IMAGE, 'y = Upsample<mode = "linear">(x, s)', s=GROWS),
    case("adapt_early_resize", (10, 13, 10), IMAGE, "y = Resize(x, s)", s=MIXED),
    case("adapt_early_resize", (10, 11, 10), IMAGE, "y = Resize(x, s)", s=floats(1, 1, 0.6, 0.7)),
    case("adapt_early_resize", (10, 18, 10), IMAGE, 'y = Resize<mode = "linear">(x, s)', s=MIXED),
    case("adapt_early_resize", (10, 9, 10), IMAGE, "y = Resize(x, s)", s=GROWS),
    case("adapt_resize_to_early", (13, 9, 18), IMAGE,
         'y = Resize<coordinate_transformation_mode = "asymmetric", '
         'nearest_mode = "floor">(x, , s)', s=GROWS),
    case("adapt_resize", (13, 11, 18), IMAGE, "y = Resize(x, , s)", s=MIXED),
    case("adapt_resize", (18, 11, 19), IMAGE, "y = Resize<axes = [3, -2]>(x, , , s)", s=[4, 7]),
    case("adapt_resize", (19, 13, 20), IMAGE,
         'y = Resize<mode = "linear", '
         'coordinate_transformation_mode = "half_pixel_symmetric">(x, , s)', s=floats(1, 1, 2, 3)),
    case("adapt_resize", (11, 13, 12), IMAGE,
         'y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn", '
         'nearest_mode = "floor">(x, e, s)', e=NOTHING, s=floats(1, 1, 0.5, 2)),
    case("adapt_resize", (11, 19, 12), "float[1,2,5,6] x", "y = Resize(x, e, e, s)", e=NOTHING,
         s=[1, 2, 3, 8]),
    case("adapt_batch_norm_per_element", (7, 9, 8), X, "y = " + NORM.format("<spatial = 0>"),
         **dict.fromkeys("sbmv", (3, 4))),
    case("adapt_batch_norm_up", (9, 15, 13), X, "y, p, q, c, d = " + NORM.format(""),
         "float[N,3,4] y, float[3] p, float[3] q",
         **PER_CHANNEL),
    case("adapt_batch_norm_down", (15, 13, 14), X,
         "y, p, q = " + NORM.format("<training_mode = 1>"),
         "y, p, q", **PER_CHANNEL),
    case("adapt_roi_align", (10, 16, 15), IMAGE, "y = RoiAlign(x, r, i)", r=[[0.5, 1, 3, 4]],
         i=[1]),
    case("adapt_roi_align", (16, 11, 17), IMAGE,
         'y = RoiAlign<coordinate_transformation_mode = "output_half_pixel">(x, r, i)',
         r=[[0.5, 1, 3, 4]], i=[1]),
    case("adapt_equal_split", (13, 18, 17), X, "y, z = Split<axis = 2>(x)", "y, z"),
    case("adapt_equal_split", (18, 11, 19), X, "y, z = Split<axis = 1, num_outputs = 2>(x)",
         "y, z"),
    case("adapt_equal_split", (18, 13, 19), X, "y, z = Split<num_outputs = 2>(x)", "y, z"),
    case("adapt_dft", (17, 20, 19), "float[N,4,3,1] x", "y = DFT(x)"),
    case("adapt_dft", (20, 17, 21), "float[N,4,3,1] x", "y = DFT(x)"),
    case("adapt_grid_sample", (16, 20, 19), IMAGE + ", float[N,2,2,2] g", "y = GridSample(x, g)"),
    case("adapt_grid_sample", (20, 16, 21), IMAGE + ", float[N,2,2,2] g",
         'y = GridSample<mode = "cubic">(x, g)'),
    case("adapt_group_norm", (18, 21, 20), "float[N,4,3] x",
         "y = GroupNormalization<num_groups = 2>(x, s, b)", "float[N,4,3] y", s=(2,), b=(2,)),
    case("adapt_pool_rounding", (22, 17, 23), "float[1,2,N] x",
         "y = MaxPool<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>(x)"),
    case("adapt_pool_rounding", (17, 9, 10), IMAGE,
         "y = AveragePool<kernel_shape = [3, 3], strides = [3, 2], ceil_mode = 1>(x)"),
    case("adapt_counted_pool_rounding", (22, 13, 23), "float[1,2,N] x",
         "y = AveragePool<kernel_shape = [3], strides = [3], pads = [1, 1], ceil_mode = 1, "
         "count_include_pad = 1>(x)"),
    case("adapt_saturating_cast", (24, 21, 25), X, "t = Cast<to = 18>(x) y = Cast<to = 1>(t)"),
    case("adapt_saturating_cast", (21, 24, 23), X, "t = Cast<to = 20>(x) y = Cast<to = 1>(t)"),
    case("adapt_bit_shift", (28, 14, 29), "uint8[N,3] x", 'y = BitShift<direction = "LEFT">(x, n)',
         reference=True, n=np.uint8([1, 8, 200])),
    case("adapt_float_mod", (28, 13, 29), X + ", float[4] d", "y = Mod(x, d)", reference=True),
    case("adapt_gemm", (29, 18, 29), X, "y = Gemm<transB = 1, alpha = 2.0>(x, w, b)",
         reference=True, w=(5, 4), b=(5,)),
    case("adapt_hamming_window", (17, 29, 28), "int64 n", "m = Add(n, k) y = HammingWindow(m)",
         "float[L] y", k=5),
    case("adapt_mean_variance_axes", (9, 18, 12), IMAGE, "y = MeanVarianceNormalization(x)"),
    case("adapt_mean_variance_norm", (29, 13, 29), IMAGE,
         "y = MeanVarianceNormalization<axes = [2, 3], epsilon = 0.1>(x)", reference=True),
    case("adapt_integer_function", (18, 28, 27), "int32[N,3] x",
         "t = Add(x, k) y = ReduceLogSum(t, a)", k=np.int32(9), a=[1]),
    case("adapt_attention_mask", (24, 23, 25), "float[B,2,3,8] q, float[B,2,5,8] k, float[3,4] m",
         "y = Attention(q, k, k, m)", reference=True),
]

FORMS = [
    case("lower_allowzero", (18, 13, 14), "float[N,M] x", SWAPPED, "float[M,N] y", swap=[1, 0]),
    case("lower_shape_bounds", (18, 13, 15), "float[N,M,K] x", "y = Shape<start = -2>(x)"),
    case("lower_idle_reduction", (18, 13, 19), X, "y = ReduceL1<noop_with_empty_axes = 1>(x)"),
    case("lower_reduction_axes", (18, 10, 19), X, "y = ReduceMax(x, a)", a=[-1]),
    case("lower_reduction_axes", (18, 17, 19), X, "y = ReduceMax<noop_with_empty_axes = 1>(x, a)",
         a=[1]),
    case("lower_reduction_to_sum", (18, 13, 19), X + ", int64[1] a", "y = ReduceMean(x, a)",
         "float[?,?,?] y"),
    case("lower_unit_axes", (13, 10, 11), "float[N,M] x", "y = Unsqueeze(x, a)", a=[-1]),
    case("lower_split_sizes", (13, 10, 11), X, "y, z = Split<axis = -1>(x, s)", "y, z", s=[1, 3]),
    case("lower_split_sizes", (18, 11, 13), X + ", int64[1] n",
         "m = Sub(k, n) s = Concat<axis = 0>(n, m) y, z = Split<axis = 2>(x, s)",
         "float[N,3,?] y, float[N,3,?] z", k=[4]),
    case("lower_slice", (13, 9, 11), X, "y = Slice(x, a, b, c, a)", a=[1], b=[3], c=[-1]),
    case("lower_wrapping_pad", (19, 11, 20), X, 'y = Pad<mode = "wrap">(x, p)',
         p=[1, 0, 3, 0, 2, 1]),
    case("lower_pad_axes", (18, 13, 19), X, 'y = Pad<mode = "edge">(x, p, , a)', p=[1, 2], a=[-2]),
    case("lower_last_index", (13, 11, 12), "int32[N,7] x",
         "y = ArgMax<axis = 1, select_last_index = 1>(x)"),
    case("lower_unit_dilations", (19, 17, 20), IMAGE,
         "y = AveragePool<kernel_shape = [2, 2], dilations = [1, 1]>(x)"),
    case("lower_gather_batch", (13, 11, 12), X + ", int64[N,2,1] i",
         "y = GatherND<batch_dims = 1>(x, i)"),
    case("lower_depth_to_space", (13, 10, 11), "float[N,8,2,3] x",
         'y = DepthToSpace<blocksize = 2, mode = "CRD">(x)'),
    case("lower_space_to_depth", (28, 13, 29), "float[N,3,2,4] x",
         'y = SpaceToDepth<blocksize = 2, mode = "CRD">(x)', reference=True),
    case("lower_recurrent_layout", (14, 13, 15), X,
         "y, h = GRU<hidden_size = 2, layout = 1>(x, w, r)", "y, h", True, w=(1, 6, 4),
         r=(1, 6, 2)),
    case("lower_dropout", (13, 11, 12), X + ", float r", "p = Sigmoid(r) y, m = Dropout(x, p)",
         "y, m"),
    case("lower_gemm_without_bias", (13, 10, 11), "float[N,4] x", "y = Gemm<alpha = 2.0>(x, w)",
         w=(4, 3)),
    case("lower_passing_on", (18, 13, 19), X, "t = OptionalGetElement(x) y = Neg(t)"),
]

OPS = [
    case("lower_cast_like", (15, 13, 16), X + ", double d", "y = CastLike(x, d)"),
    case("lower_less_or_equal", (13, 11, 12), X, "t = Log(x) y = LessOrEqual(t, k)", k=0.5),
    case("lower_less_or_equal", (13, 9, 12), X, "t = Log(x) y = LessOrEqual(t, k)", k=0.5),
    case("lower_greater_or_equal", (13, 11, 12), X, "t = Log(x) y = GreaterOrEqual(t, k)", k=0.5),
    case("lower_greater_or_equal", (16, 11, 12), "int64[N,3] a, int64[3] b",
         "y = GreaterOrEqual(a, b)"),
    case("lower_bitwise_not", (18, 13, 19), "uint8[N] x", "y = BitwiseNot(x)"),
    case("lower_gelu", (20, 19, 21), X, "y = Gelu(x)"),
    case("lower_gelu", (20, 11, 21), X, 'y = Gelu<approximate = "tanh">(x)'),
    case("lower_geglu", (29, 17, 29), X + ", float[N,3,4] b", "y = GeGLU(x, b)", reference=True),
    case("lower_swish", (24, 23, 24), X, "y = Swish<alpha = 1.7>(x)"),
    case("lower_swish", (24, 25, 24), X, "y = Swish(x)"),
    case("lower_swiglu", (28, 17, 29), X + ", float[N,3,4] b", "y = SwiGLU(x, b)", reference=True),
    case("lower_hard_swish", (14, 13, 15), X, "y = HardSwish(x)"),
    case("lower_mish", (18, 17, 19), X, "y = Mish(x)"),
    case("lower_celu", (12, 11, 13), X, "y = Celu<alpha = 2.0>(x)"),
    case("lower_thresholded_relu", (10, 9, 11), X, "y = ThresholdedRelu(x)"),
    case("lower_expm1", (29, 13, 29), X, "y = Expm1(x)", reference=True),
    case("lower_log1p", (29, 13, 29), X, "t = Exp(x) y = Log1p(t)", reference=True),
    case("lower_bernoulli", (15, 13, 16), "bool[N] x", "p = Cast<to = 1>(x) y = Bernoulli(p)",
         reference=True),
    case("lower_layer_norm", (17, 16, 18), X, "y, m, d = LayerNormalization<axis = 1>(x, s, b)",
         "y, m, d", s=(3, 4), b=(4,)),
    case("lower_layer_norm", (17, 9, 18), "float16[N,8] x",
         "t = Mul(x, k) y = LayerNormalization(t, s)", k=500.0, s=(8,)),
    case("lower_rms_norm", (23, 22, 24), X, "y = RMSNormalization(x, s)", s=(4,)),
    case("lower_group_norm", (21, 18, 22), "float[N,4,M] x",
         "y = GroupNormalization<num_groups = 2>(x, s, b)", "float[N,4,M] y", s=(4,), b=(4,)),
    case("lower_trilu", (14, 13, 15), "float[2,N,M] x", "y = Trilu<upper = 0>(x, k)", k=-1),
    case("lower_trilu", (14, 9, 15), "bool[N,M] x", "y = Trilu(x)"),
    case("lower_center_crop_pad", (18, 11, 19), X, "y = CenterCropPad<axes = [0, 2]>(x, s)",
         s=[4, 1]),
    case("lower_tensor_scatter", (24, 13, 25), "float[N,2,5,3] c, float[N,2,2,3] u, int64[N] i",
         "y = TensorScatter(c, u, i)"),
    case("lower_range", (11, 9, 12), "float[N] x", "n = Size(x) y = Range(a, n, b)", a=1, b=2),
    case("lower_window", (17, 13, 18), "int64 n", "m = Add(n, k) y = BlackmanWindow(m)",
         "float[L] y", k=5),
    case("lower_window", (29, 17, 29), "int64 n",
         "m = Add(n, k) y = HammingWindow<periodic = 0>(m)",
         "float[L] y", reference=True, k=5),
    case("lower_causal_conv", (27, 13, 28), "float[N,3,L] x, float[N,3,2] p",
         'y, z = CausalConvWithState<activation = "silu">(x, w, b, p)', "y, z", w=(3, 1, 3),
         b=(3,)),
    *[
        case("lower_einsum", (12, 11, 13), inputs, f'y = Einsum<equation = "{equation}">({names})')
        for equation, inputs, names in [
            ("bhid,bhjd->bhij", "float[B,2,S,4] a, float[B,2,T,4] b", "a, b"),
            ("bshd,hde->bse", "float[B,S,2,3] a, float[2,3,4] b", "a, b"),
            ("bqc,bchw->bqhw", "float[B,2,3] a, float[B,3,H,W] b", "a, b"),
            ("...i,j->...ij", "float[B,S,3] a, float[2] b", "a, b"),
            ("ij,jk,kl->li", "float[B,2] a, float[2,3] b, float[3,4] c", "a, b, c"),
            ("ijk->ki", "float[B,2,3] a", "a"),
        ]
    ],
    case("lower_attention", (23, 11, 24), HEADS + ", bool[B,1,S,T] m", "y = Attention(q, k, v, m)"),
    case("lower_attention", (23, 17, 24), HEADS + ", float[S,T] m",
         "y = Attention<scale = 0.2, softcap = 3.0>(q, k, v, m)"),
    case("lower_attention", (23, 13, 24), CACHE,
         "y, a, b = Attention<is_causal = 1, q_num_heads = 4, kv_num_heads = 2>(q, k, v, , pk, pv)",
         "float[B,S,32] y, float[B,2,T,8] a, float[B,2,T,8] b"),
    case("lower_attention", (25, 24, 26), HEADS, "y = Attention<left_window_size = 1>(q, k, v)",
         reference=True),
    case("lower_rotary_embedding", (23, 11, 24), "float[B,2,S,8] x, float[B,S,4] c, float[B,S,4] s",
         "y = RotaryEmbedding(x, c, s)"),
    case("lower_rotary_embedding", (23, 22, 24), "float[B,S,16] x, int64[B,S] i",
         "y = RotaryEmbedding<interleaved = 1, num_heads = 2, "
         "rotary_embedding_dim = 4>(x, c, s, i)",
         c=(9, 2), s=(9, 2)),
]

DTYPES = [
    case("lower_dequantize_dtypes", (21, 13, 22), "float16[N,6] x",
         "w = DequantizeLinear(q, s) y = MatMul(x, w)", q=INT4, s=(4,)),
    case("lower_dequantize", (21, 17, 22), "float[N,6] x",
         "w = DequantizeLinear<axis = 0, block_size = 4>(q, s, z) y = MatMul(x, w)",
         q=INT4, s=(2, 4), z=INT4[:2]),
    case("lower_dequantize", (13, 11, 14), "int8[N,3,2] x", "y = DequantizeLinear(x, s, z)",
         s=(3,), z=np.int8([1, -2, 3])),
    case("lower_quantize_dtypes", (21, 13, 22), X, "y = QuantizeLinear<output_dtype = 3>(x, s)",
         s=0.1),
    case("lower_quantize", (13, 11, 14), X, "y = QuantizeLinear(x, s, z)",
         s=floats(0.01, 0.1, 1), z=np.int8([1, -2, 3])),
    case("lower_integer_extreme", (13, 11, 12), "int64[N,3] a, int64[3] b", "y = Min(a, b)"),
    case("lower_integer_clip", (13, 11, 12), "int8[N,3] x, int8 b", "y = Clip(x, , b)"),
    case("lower_integer_relu", (14, 11, 15), "int32[N,3] x", "t = Neg(x) y = Relu(t)"),
    case("lower_power", (13, 11, 12), X + ", int64[4] n", "y = Pow(x, n)"),
    case("lower_power", (13, 11, 12), "int32[N] x", "t = Add(x, k) y = Pow(t, k)", k=np.int32(3)),
    case("lower_float_equal", (11, 10, 12), X, "t = Log(x) u = Floor(t) y = Equal(u, k)", k=0.0),
    case("lower_mixed_batch_norm", (15, 13, 16), "float16[N,3,2] x", "y = " + NORM.format(""),
         reference=True, **dict.fromkeys("sbmv", floats(1, 2, 3))),
    case("lower_narrow_indices", (29, 13, 29), X + ", int32[2,2] i", "y = GatherND(x, i)",
         reference=True),
    case("lower_narrow_floats", (14, 13, 15), "float16[N,3] x", "y = CumSum(x, a)", reference=True,
         a=1),
    case("lower_narrow_integers", (14, 13, 15), "uint8[N,3] x", "y = Sub(x, k)", k=np.uint8(7)),
    case("lower_narrow_integers", (20, 13, 21), "bool[2,3] x", "y = ReduceMax(x, a)", a=[1]),
    case("lower_narrow_extremes", (20, 13, 21), "bool[N,3] x", "y = ReduceMax(x, a)", a=[0]),
]
# fmt: on

CASES = MEANINGS + FORMS + OPS + DTYPES
each_case = pytest.mark.parametrize("case", CASES, ids=lambda c: f"{c.rule}-{c.source}-{c.target}")


def model_for(case):
    return model_of(case.inputs, case.body, case.source, case.outputs, **case.constants)


def converted(model, opset, folder, *options):
    """The model at the opset, and the lowerings that took it there."""
    onnx.save(model, folder / "in.onnx")
    files = folder / "in.onnx", folder / "out.onnx"
    trace = regraft(*files, "--opset", opset, "--verify", "--trace", *options).stderr
    return onnx.load(files[1]), re.findall(r"^round \d+: ((?:adapt|lower)_\w+)", trace, re.M)


def outputs_of(model, feeds, reference):
    return (ReferenceEvaluator(model) if reference else session(model)).run(None, feeds)


@each_case
@pytest.mark.parametrize("options", [[], ["--no-builtin"]], ids=["simplified", "bare"])
def test_a_lowering_keeps_the_function(case, options, tmp_path):
    before = model_for(case)
    after = optimize(before, "--opset", case.target, *options)
    if options:
        assert case.rule in converted(before, case.target, tmp_path, *options)[1]
    assert [opset.version for opset in after.opset_import] == [case.target]
    onnx.checker.check_model(after, full_check=True)
    assert_same_outputs(before, after)
    tolerance = 1e-2 if case.inputs.startswith("float16") else 1e-4
    for feeds in (random_feeds(before, size) for size in (2, 5)):
        expected = outputs_of(before, feeds, case.reference)
        actual = outputs_of(after, feeds, case.target > NEWEST_IN_RUNTIME)
        assert_close(actual, expected, tolerance, tolerance)


@each_case
def test_a_node_that_the_target_can_take_is_only_relabelled(case, tmp_path):
    before = model_for(case)
    after, fired = converted(before, case.spared, tmp_path, "--no-builtin")
    assert fired == []
    assert ops(after) == ops(before)


def test_every_lowering_has_a_case():
    rows = [line.split() for line in regraft("rules", "list").stdout.splitlines()]
    assert {row[1] for row in rows if row[0] == "lowering"} == {case.rule for case in CASES}


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
@pytest.mark.parametrize(
    ("dtype", "least", "greatest"), [("int8", -128, 127), ("uint8", 0, 255), ("bool", False, True)]
)
@pytest.mark.parametrize("opset", [9, 11])
def test_a_narrow_extreme_of_no_elements_is_that_of_its_dtype(op, dtype, least, greatest, opset):
    before = model_of(f"{dtype}[N,3] x", f"y = {op}(x, a)", 20, a=[0])
    after = optimize(before, "--opset", opset)
    for rows in 0, 2:
        x = np.arange(-3, 3).reshape(2, 3)[:rows].astype(dtype)
        expected = x.max(0, initial=least) if op == "ReduceMax" else x.min(0, initial=greatest)
        assert session(after).run(None, {"x": x})[0].tolist() == [expected.tolist()]


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0), (2, 3)])
def test_a_zero_in_a_target_stays_a_zero(shape):
    before = model_of("float[N,M] x", SWAPPED, 18, "float[M,N] y", swap=[1, 0])
    after = optimize(before, "--opset", 11)
    assert session(after).run(None, {"x": np.ones(shape, np.float32)})[0].shape == shape[::-1]


@pytest.mark.parametrize(
    ("source", "target", "inputs", "body", "constants"),
    [
        (13, 11, X, "y = Softmax(x)", {}),
        (11, 13, X, "y = Softmax<axis = 2>(x)", {}),
        (11, 13, "float[N,3] x", "y = Softmax(x)", {}),
        (18, 13, X, "y = Reshape<allowzero = 0>(x, s)", {"s": [0, 12]}),
        (18, 11, X, "y = ReduceMean<noop_with_empty_axes = 0>(x, a)", {"a": [1]}),
        (13, 11, X, "y = QuantizeLinear<axis = 1>(x, s)", {"s": 0.1}),
        (18, 13, X, "y, z = Split<axis = 2>(x, s)", {"s": [1, 3]}),
        (19, 18, X, 'y = Pad<mode = "edge">(x, p)', {"p": [0, 0, 1, 0, 0, 1]}),
        (22, 11, X, "y = MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1>(x)", {}),
        (13, 9, X, "y = Gather<axis = 1>(x, i)", {"i": [2, 0]}),
        (9, 13, X, "y = Clip<min = 0.0>(x)", {}),
        (24, 23, HEADS + ", float[S,T] m", "y = Attention(q, k, v, m)", {}),
    ],
)
def test_a_change_that_does_not_touch_the_node(source, target, inputs, body, constants, tmp_path):
    before = model_of(inputs, body, source, **constants)
    after, fired = converted(before, target, tmp_path)
    assert fired == []
    onnx.checker.check_model(after, full_check=True)
    feeds = random_feeds(before)
    assert_close(session(after).run(None, feeds), session(before).run(None, feeds), 0, 0)


@pytest.mark.parametrize(
    ("source", "target", "inputs", "body", "constants"),
    [
        (16, 15, IMAGE, "y = RoiAlign(x, r, i)", {"r": [[0.5, 1, 3, 4]], "i": [1]}),
        (20, 19, "float[1,1,2,2,2] x, float[1,2,2,2,3] g", "y = GridSample(x, g)", {}),
        (18, 17, "float[3] x, float[1] u", 'y = ScatterElements<reduction = "max">(x, i, u)',
         {"i": [1]}),
        (18, 17, IMAGE, 'y = Resize<mode = "linear", antialias = 1>(x, , s)', {"s": MIXED}),
        (11, 10, IMAGE, "y = Resize(x, e, s)", {"e": NOTHING, "s": GROWS}),
        (
            19, 18, IMAGE,
            'y = Resize<coordinate_transformation_mode = "half_pixel_symmetric">(x, , s)',
         {"s": MIXED},
        ),
        (12, 11, "float[3,3] x", 'y = Einsum<equation = "ii->i">(x)', {}),
        (12, 11, X + ", bool t", "y = Dropout(x, r, t)", {"r": 0.5}),
        (8, 7, X, "y = Max(x, k)", {"k": 1.0}),
    ],
)  # fmt: skip
def test_a_node_that_would_change_is_refused(source, target, inputs, body, constants, tmp_path):
    onnx.save(model_of(inputs, body, source, **constants), tmp_path / "in.onnx")
    command = [REGRAFT, tmp_path / "in.onnx", tmp_path / "out.onnx", "--opset", str(target)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert f"the lowest that would work is {source}" in done.stderr
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("lengths", [(3, 3), (1, 3), (3, 1)])
def test_an_einsum_may_broadcast_the_label_that_it_sums_over(lengths):
    before = model_of("float[2,M] a, float[4,N] b", 'y = Einsum<equation = "id,jd->ij">(a, b)', 12)
    feeds = {"a": np.full((2, lengths[0]), 2, "f"), "b": np.full((4, lengths[1]), 3, "f")}
    assert_same_function(before, optimize(before, "--opset", 11), feeds)
