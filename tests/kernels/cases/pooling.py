import numpy as np
import tensorflow as tf

from tests.kernels.harness import case
from tests.kernels.samples import BF16, fails, raw, sample, sweep

MAX_2D = ("MaxPool", "MaxPoolGrad", "MaxPoolGradGrad")
MAX_V2 = ("MaxPoolV2", "MaxPoolGradV2", "MaxPoolGradGradV2")
MAX_3D = ("MaxPool3D", "MaxPool3DGrad", "MaxPool3DGradGrad")
AVERAGE_2D, AVERAGE_3D = ("AvgPool", "AvgPoolGrad"), ("AvgPool3D", "AvgPool3DGrad")
IMAGE, VOLUME = sample((2, 7, 6, 3)), sample((1, 4, 5, 3, 2))
EDGES = np.float32([np.nan, 1, 1, np.nan, -np.inf, -np.inf, 2, 2]).reshape(1, 1, -1, 1)


def window(size, strides, padding="SAME", **others):
    return {"ksize": [1, *size, 1], "strides": [1, *strides, 1], "padding": padding, **others}


def numbered(x):
    return tf.cast(tf.reshape(tf.range(tf.size(x)) % 23 + 1, tf.shape(x)), x.dtype)


def pool(ops, id, x, *windows, **options):
    """The op, and as many of its gradients as `ops` names."""

    def results(x, attributes):
        y = raw(ops[0], x, **attributes)
        gradients = [(x, y, numbered(y)), (x, y, numbered(x))]
        if ops[0].startswith("Avg"):
            gradients = [(tf.shape(x), numbered(y))]
        return y, [raw(op, *gradients[i], **attributes) for i, op in enumerate(ops[1:])]

    return case(ops, lambda x: [results(x, each) for each in windows], x, id=id, **options)


def patches(sizes, strides, rates, padding):
    lists = {"ksizes": sizes, "strides": strides, "rates": rates}
    return {name: [1, *values, 1] for name, values in lists.items()} | {"padding": padding}


OVERLAPPING, TILED = window([3, 4], [2, 1]), window([2, 3], [2, 3], "VALID")
GAPS = window([1, 2], [3, 3])
NCHW = {"ksize": [1, 1, 3, 2], "strides": [1, 1, 2, 1], "padding": "SAME", "data_format": "NCHW"}
EXPLICIT = window([3, 2], [2, 2], "EXPLICIT", explicit_paddings=[0, 0, 2, 1, 0, 1, 0, 0])
CHANNELS = {"ksize": [1, 1, 1, 3], "strides": [1, 1, 1, 3], "padding": "VALID"}
VOLUMES = window([3, 2, 2], [2, 1, 2]), window([2, 2, 1], [2, 2, 2], "VALID")
PATCH = {"padding": "VALID", **dict.fromkeys(["ksizes", "strides", "rates"], (1, 1, 1, 1))}

CASES = [
    sweep(
        "MaxPoolWithArgmax",
        [sample((2, 2, 3, 6))],
        attributes=[{"ksize": [1, 1, 1, 3], "strides": [1, 1, 1, 3], "padding": "VALID"}],
        id="over-channels",
    ),
    sweep(
        "MaxPool",
        [sample((2, 3, 5, 6, 4))],
        attributes=[
            {
                "ksize": [1, 1, 2, 3],
                "strides": [1, 1, 2, 1],
                "padding": "SAME",
                "data_format": "NCHW_VECT_C",
            }
        ],
        id="grouped-channels",
        dynamic=False,
        oracle="xla",
    ),
    pool(MAX_2D, "ties", IMAGE.round(), OVERLAPPING, TILED, GAPS),
    pool(MAX_2D, "nan", EDGES, window([1, 2], [1, 2])),
    pool(MAX_2D[:2], "explicit", IMAGE.astype(BF16), EXPLICIT),
    pool(MAX_2D[:2], "nchw", IMAGE, NCHW, oracle="xla"),
    pool(MAX_2D[:2], "empty", IMAGE[:0], TILED),
    pool(MAX_2D[:1], "channels", IMAGE, CHANNELS),
    pool(MAX_V2, "int8", IMAGE.astype(np.int8), OVERLAPPING),
    pool(MAX_3D, "ties", VOLUME.round(), *VOLUMES),
    fails("MaxPool", "too-small", IMAGE, **window([11, 1], [2, 1], "VALID")),
    fails("MaxPool", "batch", IMAGE, **CHANNELS | {"ksize": [2, 1, 1, 1]}),
    pool(AVERAGE_2D, "", IMAGE, OVERLAPPING, TILED, GAPS, window([4, 4], [4, 4])),
    pool(AVERAGE_2D, "float16", IMAGE.astype(np.float16) / 4, window([2, 2], [1, 1], "VALID")),
    pool(AVERAGE_2D, "nchw", IMAGE, NCHW, oracle="xla"),
    pool(AVERAGE_3D, "", VOLUME, *VOLUMES),
    sweep(
        "ExtractImagePatches",
        [IMAGE],
        [IMAGE.astype(np.int8)],
        attributes=[
            patches([3, 2], [2, 1], [1, 2], "SAME"),
            patches([2, 3], [2, 3], [3, 1], "VALID"),
        ],
    ),
    fails("ExtractImagePatches", "no-rows", IMAGE, **PATCH | {"ksizes": [1, 0, 2, 1]}),
    fails("ExtractImagePatches", "no-rate", IMAGE, **PATCH | {"rates": [1, 1, 0, 1]}),
    fails("ExtractImagePatches", "no-batch", IMAGE, **PATCH | {"strides": [0, 1, 1, 1]}),
    fails("MaxPool", "no-window", IMAGE, **CHANNELS | {"ksize": [0, 1, 1, 1]}),
    fails("AvgPool", "no-batch", IMAGE, **GAPS | {"ksize": [0, 1, 1, 1]}),
    sweep(
        "AvgPool MaxPool",
        [IMAGE],
        attributes=[GAPS | {"strides": [1, 2, 1, 2]}],
        id="channel-stride",
    ),
]
