import numpy as np
import tensorflow as tf

from tests.kernels.harness import case
from tests.kernels.samples import raw, sample

OP = "EditDistance"


def sparse(shape, seed, dtype=np.int32, share=0.6):
    """Some rows are empty."""
    rng = np.random.default_rng(seed)
    points = np.argwhere(rng.random(shape) < share * rng.integers(0, 3, (*shape[:-1], 1)))
    return [points, sample(len(points), np.int32, 0, 2, seed).astype(dtype), np.int64(shape)]


def row(id, hypothesis, truth, **options):
    def distances(*inputs):
        shape = tf.ensure_shape(inputs[5], truth[2].shape)  # It sets the result's rank.
        return [raw(OP, *inputs[:5], shape, normalize=flag) for flag in (False, True)]

    return case(OP, distances, *hypothesis, *truth, id=id, **options)


def words():
    hypothesis = tf.SparseTensor([[0, 0], [0, 1], [1, 0]], ["a", "bc", "d"], [2, 2])
    return tf.edit_distance(hypothesis, tf.SparseTensor([[0, 0], [1, 1]], ["bc", "e"], [2, 2]))


POINTS, VALUES, SHAPE = SOME = sparse((4, 5), 0)
CASES = [
    row("matrices", sparse((12, 9), 0), sparse((14, 7), 1)),
    row("rank-3", sparse((2, 4, 5), 2, np.complex64), sparse((3, 2, 6), 3, np.complex64)),
    row("bool", sparse((5, 6), 2, bool), sparse((5, 6), 3, bool), dynamic=False),
    row("no-hypothesis", sparse((4, 5), 0, share=0), SOME),
    row("no-truth", SOME, sparse((4, 5), 0, share=0)),
    case(OP, words, id="strings"),
    row("outside", [POINTS + 4, VALUES, SHAPE], SOME, raises=True),
    row("negative", [POINTS, VALUES, -SHAPE], SOME, raises=True),
    row("values", [POINTS, VALUES[1:], SHAPE], SOME, raises=True),
    row("ranks", sparse((2, 2, 2), 0), SOME, raises=True),
    row("no-output", sparse((0, 2), 0), sparse((0, 2), 0), raises=True),
]
