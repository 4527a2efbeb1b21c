import numpy as np
import tensorflow as tf

from tests.kernels.harness import case
from tests.kernels.samples import BF16, fails, raw, sample

CONV_2D = ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter")
CONV_3D = ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2")
DEPTHWISE = tuple(f"DepthwiseConv2dNative{end}" for end in ("", "BackpropInput", "BackpropFilter"))
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 3, 0, 1, 2, 0, 0]}
PLAIN = {"strides": [1, 1, 1, 1], "padding": "VALID"}


def convolve(
    ops, id, image, taps, stride=1, dtype=np.float32, oracle="tf", any_filter=False, **attributes
):
    """The op, and as many of its gradients as `ops` names.

    As with real weights, the filter's shape is known, unless `any_filter`.
    """
    strides = [1, *[stride] * (len(image) - 2), 1] if isinstance(stride, int) else stride
    attributes = {"padding": "SAME", "strides": strides, **attributes}

    def fn(x, weights):
        weights = weights if any_filter else tf.ensure_shape(weights, taps)
        y = raw(ops[0], x, weights, **attributes)
        gradients = [(tf.shape(x), weights, y), (x, tf.shape(weights), y)]
        return y, [raw(op, *gradients[i], **attributes) for i, op in enumerate(ops[1:])]

    # Small whole numbers make every order of summation exact.
    arrays = [sample(shape, np.int8, -1, 1).astype(dtype) for shape in (image, taps)]
    return case(ops, fn, *arrays, id=id, oracle=oracle)


def by_spatial_sizes(weights, dy):
    return raw("Conv2DBackpropInput", [5, 4], weights, dy, [1, 2, 2, 1], "SAME")


def with_wrong_gradient(weights, dy):
    return raw("Conv2DBackpropInput", tf.shape(dy) + [0, 0, 1, 0], weights, dy, **PLAIN)  # noqa: RUF005


CASES = [
    convolve(CONV_2D, "same", (2, 5, 6, 3), (3, 2, 3, 4)),
    convolve(CONV_2D, "same-strided", (2, 7, 8, 2), (3, 4, 2, 3), [1, 2, 3, 1], any_filter=True),
    convolve(CONV_2D, "valid-strided", (1, 8, 7, 2), (3, 2, 2, 3), 2, padding="VALID"),
    convolve(CONV_2D, "pointwise-strided", (2, 6, 5, 3), (1, 1, 3, 2), 2, np.float64),
    convolve(CONV_2D, "explicit", (1, 5, 4, 2), (2, 3, 2, 2), [1, 1, 2, 1], **EXPLICIT),
    convolve(CONV_2D, "dilated", (1, 7, 6, 2), (3, 2, 2, 2), oracle="xla", dilations=[1, 2, 3, 1]),
    convolve(CONV_2D[:1], "dilated-strided", (1, 8, 7, 2), (3, 2, 2, 2), 2, dilations=[1, 2, 3, 1]),
    convolve(CONV_2D, "groups", (2, 5, 4, 6), (3, 2, 2, 6), 2, oracle="xla", any_filter=True),
    convolve(
        CONV_2D, "nchw", (2, 3, 5, 6), (3, 2, 3, 2), [1, 1, 2, 1], oracle="xla", data_format="NCHW"
    ),
    convolve(CONV_2D, "bfloat16", (1, 3, 3, 2), (2, 2, 2, 2), dtype=BF16),
    convolve(CONV_2D[:2], "int32", (1, 3, 3, 2), (2, 2, 2, 2), dtype=np.int32),
    convolve(CONV_2D, "no-images", (0, 4, 4, 2), (3, 3, 2, 2), 2),
    case("Conv2DBackpropInput", by_spatial_sizes, sample((3, 3, 2, 1)), sample((2, 3, 2, 1))),
    case(
        "Conv2DBackpropInput",
        with_wrong_gradient,
        sample((1, 1, 2, 2)),
        sample((1, 3, 3, 2)),
        id="sizes",
        raises=True,
    ),
    fails("Conv2D", "too-small", sample((1, 1, 4, 1)), sample((3, 3, 1, 1)), **PLAIN),
    fails("Conv2D", "depth", sample((1, 2, 2, 3)), sample((1, 1, 2, 2)), **PLAIN),
    fails("Conv2D", "groups", sample((1, 2, 2, 4)), sample((1, 1, 2, 3)), **PLAIN),
    convolve(CONV_3D, "same-strided", (1, 4, 5, 3, 2), (2, 3, 1, 2, 2), [1, 2, 1, 2, 1]),
    convolve(
        CONV_3D,
        "ncdhw-dilated",
        (1, 2, 4, 5, 3),
        (2, 2, 1, 2, 3),
        oracle="xla",
        padding="VALID",
        any_filter=True,
        data_format="NCDHW",
        dilations=[1, 1, 2, 3, 1],
    ),
    convolve(DEPTHWISE, "same-strided", (2, 6, 5, 3), (3, 3, 3, 1), 2, any_filter=True),
    convolve(DEPTHWISE, "multiplier", (1, 4, 5, 3), (2, 3, 3, 2), dtype=np.float16, **EXPLICIT),
    convolve(
        DEPTHWISE, "dilated", (1, 6, 5, 2), (3, 2, 2, 1), oracle="xla", dilations=[1, 2, 2, 1]
    ),
    fails(DEPTHWISE[0], "depth", sample((1, 2, 2, 4)), sample((1, 1, 2, 1)), **PLAIN),
    fails(
        "Conv2D", "batch-stride", *[sample((1, 1, 1, 1))] * 2, **PLAIN | {"strides": [0, 1, 1, 1]}
    ),
    fails(
        "Conv3D",
        "no-outputs",
        sample((1, 1, 1, 1, 1)),
        sample((1, 1, 1, 1, 0)),
        strides=[1] * 5,
        padding="SAME",
    ),
]
