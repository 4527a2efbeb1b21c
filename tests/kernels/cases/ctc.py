import itertools

import numpy as np
import tensorflow as tf

from tests.kernels.harness import case
from tests.kernels.samples import fails, raw, sample, sweep, sweep_values

f32, i32 = np.float32, np.int32
FLAGS = [
    {"preprocess_collapse_repeated": collapses, "ctc_merge_repeated": merges}
    for collapses, merges in itertools.product((False, True), repeat=2)
]
IGNORING = [{"ignore_longer_outputs_than_inputs": True}]
LOGITS, LENGTHS = sample((6, 3, 4)), i32([6, 3, 4])
# The second row has no path if repeats merge, and the third ends in blanks.
ROWS = [[0, 2, 2, 1], [1, 1, 1], [2, 3, 9]]
SPOILT = np.where(sample(LOGITS.shape, seed=1) > 2, -np.inf, LOGITS)
SPOILT[1, 2, 0] = SPOILT[5, 1, 1] = SPOILT[2, 0, 2] = np.nan
DECODERS = [{}, {"merge_repeated": True}, {"merge_repeated": True, "blank_index": 1}]


def labels(rows):
    points = [(i, 2 * j) for i, row in enumerate(rows) for j in range(len(row))]
    return np.int64(points), i32([label for row in rows for label in row])


def gradient(logits, *others):
    with tf.GradientTape() as tape:
        tape.watch(logits)
        loss = tf.sqrt(raw("CTCLoss", logits, *others).loss)
    return tape.gradient(loss, logits)


POINTS, VALUES = labels(ROWS)
CASES = [
    sweep("CTCLoss", [LOGITS, POINTS, VALUES, LENGTHS], attributes=FLAGS[1:3], atol=3e-6),
    # TF adds float64 logarithms in float32.
    sweep_values(
        "CTCLoss",
        [np.float64(LOGITS), POINTS, VALUES, LENGTHS],
        attributes=FLAGS[::3],
        id="double",
        rtol=1e-6,
        atol=1e-6,
    ),
    sweep_values(
        "CTCLoss",
        [LOGITS, POINTS, VALUES, i32([3, 0, 6])],
        [SPOILT, *labels([[1], [0, 1], [2]]), i32([2, 5, 6])],
        attributes=IGNORING,
        id="edges",
        atol=3e-6,
    ),
    case("CTCLoss", gradient, LOGITS, *labels([[0, 1], [2], [1]]), LENGTHS, id="gradient"),
    fails("CTCLoss", "short", LOGITS, POINTS, VALUES, i32([3, 3, 4])),
    fails("CTCLoss", "long", LOGITS, POINTS, VALUES, i32([7, 3, 4])),
    fails("CTCLoss", "negative-length", LOGITS, POINTS, VALUES, -LENGTHS, **IGNORING[0]),
    fails("CTCLoss", "no-labels", LOGITS, *labels([[1], [], [2]]), LENGTHS),
    fails("CTCLoss", "after-blank", LOGITS, *labels([[1], [3, 1], [2]]), LENGTHS),
    fails("CTCLoss", "negative-label", LOGITS, *labels([[1], [-1], [2]]), LENGTHS),
    fails("CTCLoss", "row", LOGITS, *labels([[1]] * 4), LENGTHS),
    fails("CTCLoss", "order", LOGITS, POINTS[::-1], VALUES, LENGTHS),
    fails("CTCLoss", "no-time", LOGITS[:0], POINTS, VALUES, LENGTHS),
    sweep("CTCGreedyDecoder", [np.round(LOGITS / 3), i32([6, -1, 4])], attributes=DECODERS),
    sweep("CTCGreedyDecoder", [np.float64(SPOILT), LENGTHS], [LOGITS, 0 * LENGTHS], id="edges"),
    fails("CTCGreedyDecoder", "long", LOGITS, LENGTHS + 1),
    fails("CTCGreedyDecoder", "batch", LOGITS, LENGTHS[:2]),
    fails("CTCGreedyDecoder", "blank", LOGITS, LENGTHS, blank_index=4),
    fails("CTCGreedyDecoder", "empty", LOGITS[..., :0], LENGTHS),
]
