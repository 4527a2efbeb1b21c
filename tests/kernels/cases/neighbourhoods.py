"""Conv, response normalisation, dilation, and pooling that tells where its maxima are."""

import numpy as np

from tests.kernels.array_inputs import f32, i64, of_types, wave, with_gradients
from tests.kernels.harness import case
from tests.kernels.samples import fails, raw, sample, sweep, sweep_values

ONES = [1, 1, 1, 1]
NORMS = [
    {},
    {"depth_radius": 1, "bias": 2.0, "alpha": 0.3, "beta": 0.75},
    {"depth_radius": 0, "beta": 1.0},
]
DILATIONS = [
    {"strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1], "padding": "SAME"},
    {"strides": ONES, "rates": [1, 2, 1, 1], "padding": "VALID"},
]
POOLS = [
    {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"},
    {"ksize": [1, 2, 2, 1], "strides": ONES, "padding": "VALID", "include_batch_in_index": True},
]
ODD = f32([np.nan, 1, -np.inf, -np.inf, 2, np.nan, -np.inf, np.nan, 2, 2, 0, np.inf]).reshape(
    1, 3, 4, 1
)


def each(op, options):
    return with_gradients(lambda *inputs: [raw(op, *inputs, **one) for one in options])


def conv(x, weights, id, oracle="tf", **options):
    return sweep("Conv", [x, weights], attributes=[options], id=id, oracle=oracle, atol=1e-5)


CASES = [
    conv(wave(2, 5, 4, 3), wave(2, 3, 3, 2), "2d", strides=[1, 2, 1, 1], padding="SAME"),
    conv(
        wave(2, 2, 3, 4, 3, 2),
        wave(2, 2, 2, 2, 3),
        "3d",
        strides=[1, 1, 2, 1, 1],
        padding="VALID",
        batch_dims=2,
    ),
    conv(
        wave(5, 4, 2),
        wave(2, 2, 2, 3),
        "explicit",
        strides=ONES,
        dilations=[1, 2, 1, 1],
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0],
        batch_dims=0,
    ),
    conv(
        wave(2, 4, 5, 3),
        wave(2, 2, 2, 6),
        "groups",
        "xla",
        strides=ONES,
        padding="SAME",
        data_format="CHANNELS_FIRST",
        groups=2,
    ),
    fails("Conv", "depth", wave(1, 3, 3, 4), wave(1, 1, 2, 2), strides=ONES, padding="SAME"),
    fails(
        "Conv", "batch", wave(2, 3, 3, 1), wave(1, 1, 1, 2), strides=[2, 1, 1, 1], padding="SAME"
    ),
    case(("LRN", "LRNGrad"), each("LRN", NORMS), wave(2, 1, 3, 7), atol=1e-5),
    sweep("LRN", [np.float16(wave(1, 2, 1, 3))], [wave(0, 2, 1, 3)], id="half"),
    fails("LRNGrad", "shapes", wave(1, 1, 2, 3), wave(1, 1, 2, 3), wave(1, 2, 1, 3)),
    case(
        ("Dilation2D", "Dilation2DBackpropInput", "Dilation2DBackpropFilter"),
        each("Dilation2D", DILATIONS),
        np.round(2 * wave(2, 5, 4, 3)),
        np.round(wave(2, 3, 3)),
    ),
    sweep_values(
        "Dilation2D",
        [sample((1, 4, 3, 2), np.int8, -9, -3), sample((2, 2, 2), np.int8)],
        [ODD, wave(2, 2, 1)],
        attributes=DILATIONS,
        id="edges",
    ),
    sweep_values(
        "Dilation2DBackpropInput Dilation2DBackpropFilter",
        [ODD, wave(1, 2, 1), wave(1, 2, 4, 1)],
        attributes=DILATIONS[:1],
        id="edges",
    ),
    fails("Dilation2D", "depth", wave(1, 3, 3, 2), wave(2, 2, 1), **DILATIONS[0]),
    case(
        ("MaxPoolWithArgmax", "MaxPoolGradWithArgmax"),
        each("MaxPoolWithArgmax", POOLS),
        np.round(2 * wave(2, 5, 4, 3)),
    ),
    sweep_values(
        "MaxPoolWithArgmax", [ODD], of_types([np.uint8], 2, 3, 3, 2), attributes=POOLS, id="edges"
    ),
    fails("MaxPoolGradWithArgmax", "shape", ODD, wave(1, 1, 1, 1), i64([[[[0]]]]), **POOLS[0]),
    fails("MaxPoolWithArgmax", "empty", wave(0, 3, 3, 1), **POOLS[0]),
]
