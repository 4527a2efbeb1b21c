"""Neural-network ops."""

from functools import partial

import numpy as np
from op_workloads import raw
from workloads import normal

STEPS, BATCH, SIZE = 32, 32, 128
POOL = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
DILATION = {"strides": [1, 1, 1, 1], "rates": [1, 1, 1, 1], "padding": "SAME"}

images, taps = partial(normal, 8, 32, 32, 32), partial(normal, 3, 3, 32)


def argmax() -> np.ndarray:
    return np.tile(np.arange(32**3).reshape(32, 32, 32)[::2, ::2], (8, 1, 1, 1))


def lstm_inputs(*leading: int) -> list:
    state, weights = partial(normal, leading[-1], SIZE), partial(normal, scale=0.05)
    shapes = (2 * SIZE, 4 * SIZE), [SIZE], [SIZE], [SIZE], [4 * SIZE]
    return [partial(normal, *leading, SIZE), state, state, *(partial(weights, *s) for s in shapes)]


def saved(count: int, *leading: int) -> list:
    return [partial(normal, *leading, SIZE, scale=0.3)] * count


ROWS = {
    "Conv": raw("Conv", images, partial(normal, 3, 3, 32, 32), strides=[1] * 4, padding="SAME"),
    "LRN": raw("LRN", images),
    "LRN/power": raw("LRN", partial(normal, 4, 27, 27, 96), depth_radius=2, beta=0.75),
    "LRNGrad": raw("LRNGrad", images, images, images),
    "Dilation2D": raw("Dilation2D", images, taps, **DILATION),
    "Dilation2D/grey": raw(
        "Dilation2D", partial(normal, 2, 256, 256, 1), partial(normal, 5, 5, 1), **DILATION
    ),
    **{
        op: raw(op, images, taps, images, **DILATION)
        for op in ("Dilation2DBackpropInput", "Dilation2DBackpropFilter")
    },
    "MaxPoolWithArgmax": raw("MaxPoolWithArgmax", images, **POOL),
    "MaxPoolGradWithArgmax": raw(
        "MaxPoolGradWithArgmax", images, partial(normal, 8, 16, 16, 32), argmax, **POOL
    ),
    "LSTMBlockCell": raw("LSTMBlockCell", *lstm_inputs(1024), use_peephole=True),
    "LSTMBlockCellGrad": raw(
        "LSTMBlockCellGrad", *lstm_inputs(1024), *saved(8, 1024), use_peephole=True
    ),
    **{op: raw(op, STEPS, *lstm_inputs(STEPS, BATCH)) for op in ("BlockLSTM", "BlockLSTMV2")},
    **{
        op: raw(op, STEPS, *lstm_inputs(STEPS, BATCH), *saved(9, STEPS, BATCH), use_peephole=True)
        for op in ("BlockLSTMGrad", "BlockLSTMGradV2")
    },
}
