"""The ops that Grappler writes. If TF needs oneDNN or a GPU for one, its parts are the oracle."""

import numpy as np
import tensorflow as tf

from tests.kernels.harness import case
from tests.kernels.samples import BF16, private_op, sample, samples

f32 = np.float32
X, W, BIAS, SIDE = samples([f32], (2, 5, 4, 3), (2, 2, 3, 3), 3, (2, 5, 4, 3), low=-1, high=1)[0]
STATISTICS = samples([f32], 3, 3, 3, 3, low=0.5, high=2)[0]
A, B = X[0, 0], W[0, 0]
WINDOW = {"strides": [1, 1, 1, 1], "padding": "SAME"}
CONV = {"host_args": [], **WINDOW}
UNARY = "Abs Log1p Sqrt Neg Elu Selu Square Relu6 Tanh Asin Cosh Reciprocal Atanh"


def contraction(op, steps, *inputs, id=None, parts="tf", raises=False, **attributes):
    def fn(x, w, *args):
        counted = {"num_args": len(args)} if op == "_FusedConv2D" else {}
        return private_op(op, x, w, list(args), fused_ops=steps.split(), **counted, **attributes)

    return row(op, fn, *inputs, id=id or "-".join(steps.split()), parts=parts, raises=raises)


def row(op, fn, *inputs, parts="tf", **options):
    return case(op, fn, *inputs, oracle=parts, **options)


def conv(x, w):
    return tf.nn.conv2d(x, w, **WINDOW)


def in_integers(x, w, bias, side, scale):
    return [
        private_op(
            "_FusedConv2D",
            x,
            w,
            [bias, side],
            [scale, tf.constant(0.3)],
            num_args=2,
            fused_ops=steps,
            **WINDOW,
        )
        for steps in (["BiasAdd"], ["BiasAdd", "Relu"])
    ]


def normalised(x, scale, offset, axes):
    mean, variance = tf.nn.moments(x, axes, keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-3)


def batch_norm(x, side, *statistics):
    y, *others = private_op("_FusedBatchNormEx", x, *statistics, [side], activation_mode="Relu")
    inputs = side, x, statistics[0], *others[2:], statistics[1], y
    gradients = private_op(
        "_FusedBatchNormGradEx", *inputs, num_side_inputs=1, activation_mode="Relu"
    )
    return y, others[:2], gradients[:3], gradients[5]


def batch_norm_in_parts(x, side, scale, offset, *_):
    with tf.GradientTape() as tape:
        tape.watch(watched := [x, scale, offset, side])
        y, *others = tf.compat.v1.nn.fused_batch_norm(x, scale, offset, epsilon=1e-4)
        y = tf.nn.relu(y + side)
    return y, others, tape.gradient(y, watched, side)


def composed(names):
    return lambda x: private_op("_UnaryOpsComposition", x, op_names=names.split())


CASES = [
    *(
        contraction("_FusedMatMul", f"BiasAdd {name}", A, B, BIAS, transpose_b=True)
        for name in ("", "Relu", "Relu6", "Elu", "LeakyRelu", "Tanh", "Sigmoid")
    ),
    contraction(
        "_FusedMatMul",
        "BiasAdd Relu",
        *(x.astype(BF16) for x in (A, B, BIAS)),
        id="bf16",
        parts=lambda a, b, bias: tf.nn.relu(a @ b + bias),
    ),
    contraction(
        "_FusedMatMul",
        "BiasAdd GeluExact",
        A,
        B,
        BIAS,
        parts=lambda a, b, bias: tf.nn.gelu(a @ b + bias),
    ),
    contraction(
        "_FusedMatMul",
        "BiasAdd GeluApproximate",
        A,
        B,
        BIAS[None],
        parts=lambda a, b, bias: tf.nn.gelu(a @ b + bias, True),
    ),
    contraction("_FusedMatMul", "BiasAdd Cos", A, B, BIAS, raises=True),
    contraction("_FusedMatMul", "BiasAdd", A, B, BIAS, BIAS, id="arguments", raises=True),
    contraction("_FusedMatMul", "BiasAdd", A, A, BIAS, id="sizes", raises=True),
    contraction(
        "_MklFusedBatchMatMulV2",
        "Mul Add",
        X,
        X,
        f32(0.5),
        SIDE[:, :1, :, :1],
        adj_y=True,
        parts=lambda x, y, scale, mask: tf.matmul(x, y, adjoint_b=True) * scale + mask,
    ),
    contraction("_FusedConv2D", "BiasAdd LeakyRelu", X, W, BIAS, leakyrelu_alpha=0.1, **CONV),
    contraction("_FusedConv2D", "FusedBatchNorm Relu6", X, W, *STATISTICS, epsilon=0.1, **CONV),
    contraction(
        "_FusedConv2D",
        "BiasAdd Add Elu",
        X,
        W,
        BIAS,
        SIDE,
        **CONV,
        parts=lambda x, w, bias, side: tf.nn.elu(conv(x, w) + bias + side),
    ),
    contraction(
        "_FusedConv2D",
        "BiasAdd Mish",
        X,
        W,
        BIAS,
        **CONV,
        parts=lambda x, w, bias: (y := conv(x, w) + bias) * tf.tanh(tf.nn.softplus(y)),
    ),
    contraction("_FusedConv2D", "FusedBatchNorm", X, W, BIAS, id="arguments", raises=True, **CONV),
    contraction("_FusedConv2D", "", X, W, BIAS, id="nothing", raises=True, **CONV),
    row(
        "_FusedConv2D",
        in_integers,
        np.int8(X * 99),
        np.int8(W * 9),
        BIAS,
        np.int8(SIDE * 99),
        STATISTICS[0] / 20,
        id="int8",
    ),
    contraction(
        "_FusedConv3D",
        "BiasAdd",
        X[None],
        W[None],
        BIAS,
        strides=[1] * 5,
        padding="VALID",
        padding_list=[0, 0, 0, 0, 0, 1, 0, 1, 0, 0],
        parts=lambda x, w, bias: (conv(x[0], w[0]) + bias)[None],
    ),
    contraction(
        "_FusedDepthwiseConv2dNative",
        "BiasAdd _FusedHardSwish",
        4 * X,
        W[..., :1],
        BIAS,
        **WINDOW,
        parts=lambda x, w, bias: (
            (y := tf.nn.depthwise_conv2d(x, w, **WINDOW) + bias) * tf.nn.relu6(y + 3) / 6
        ),
    ),
    row(
        ("_FusedBatchNormEx", "_FusedBatchNormGradEx"),
        batch_norm,
        *samples([f32], (2, 3, 2, 4), (2, 3, 2, 4), 4, 4, 4, 4)[0],
        parts=batch_norm_in_parts,
        atol=1e-5,
    ),
    row("_UnaryOpsComposition", composed(UNARY), np.float64(X), rtol=1e-8),
    row("_UnaryOpsComposition", composed("Exp Floor Rsqrt"), sample(9, np.float16), id="half"),
    row("_UnaryOpsComposition", composed("Exp Erf"), X, id="unknown", raises=True),
    row("_MklSwish", lambda x: private_op("_MklSwish", x), X, parts=tf.nn.silu),
    row(
        "_MklFusedMish",
        lambda x: private_op("_MklFusedMish", x),
        X,
        parts=lambda x: x * tf.tanh(tf.nn.softplus(x)),
    ),
    row(
        "_MklLayerNorm",
        lambda *x: private_op("_MklLayerNorm", *x),
        X[0],
        *STATISTICS[:2],
        parts=lambda *x: normalised(*x, [2]),
        atol=1e-5,
    ),
    row(
        "_MklFusedInstanceNorm",
        lambda *x: private_op(
            "_MklFusedInstanceNorm", *x, epsilon=1e-3, reduction_axes=[1, 2], fused_ops=["Relu"]
        ),
        X,
        *STATISTICS[:2],
        parts=lambda *x: tf.nn.relu(normalised(*x, [1, 2])),
    ),
]
