import numpy as np
import tensorflow as tf

from tests.kernels.array_inputs import i64, with_gradients
from tests.kernels.harness import case
from tests.kernels.samples import fails, raw, sample, samples, sweep

STATE, STEPS = (2, 3), 4
SHARED = [STATE, STATE, (8, 12), (3,), (3,), (3,), (12,)]
CELL, HALF_CELL = samples((np.float32, np.float16), (2, 5), *SHARED, low=-1, high=1)
(LAYER,) = samples([np.float32], (STEPS, 2, 5), *SHARED, low=-1, high=1)
(SAVED,) = samples([np.float32], *[STATE] * 8, low=-1, high=1)
(HISTORY,) = samples([np.float32], *[(STEPS, *STATE)] * 9, low=-1, high=1)
OPTIONS = [{"use_peephole": True, "cell_clip": 0.4}, {"use_peephole": False, "cell_clip": -1}]


def layer(op, **options):
    """Past its last step, TF sets only the state and the output."""

    def run(steps, *inputs):
        i, cs, f, o, ci, co, h = raw(op, steps, *inputs, **options)
        return cs, h, tf.stop_gradient(tf.stack([i, f, o, ci, co])[:, :steps])

    return run


CASES = [
    sweep("LSTMBlockCell", CELL, attributes=[*OPTIONS, {"forget_bias": -0.5}]),
    sweep("LSTMBlockCell", HALF_CELL, id="half", dynamic=False),
    sweep(
        "LSTMBlockCellGrad", CELL + SAVED, attributes=[{"use_peephole": x} for x in (True, False)]
    ),
    fails("LSTMBlockCell", "weights", sample((2, 4)), *CELL[1:]),
    case(
        ("BlockLSTM", "BlockLSTMGrad"),
        with_gradients(layer("BlockLSTM", **OPTIONS[0])),
        i64(3),
        *LAYER,
    ),
    case("BlockLSTMV2", layer("BlockLSTMV2"), i64(STEPS), *LAYER),
    sweep("BlockLSTMGradV2", [i64(STEPS), *LAYER, *HISTORY], attributes=[{"use_peephole": False}]),
    fails("BlockLSTM", "steps", i64(STEPS + 1), *LAYER),
    case("BlockLSTM", layer("BlockLSTM"), i64(0), *LAYER, id="no-steps"),
    fails("BlockLSTM", "unused-peephole", i64(1), *LAYER[:4], sample((4,)), *LAYER[5:]),
]
