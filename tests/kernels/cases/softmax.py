import numpy as np

from tests.kernels.samples import FLOATS, fails, sample, samples, sweep

LOGITS = sample((3, 4))
EDGES = np.float32([[1, -np.inf, 2], [1e4, -1e9, 1e4 - 1], [np.nan, 0, 1], [-np.inf] * 3])
DENSE, SPARSE = "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"

CASES = [
    sweep("Softmax LogSoftmax", [EDGES], *samples(FLOATS[1:], (2, 3, 5)), [LOGITS[:, :0]]),
    sweep(
        DENSE,
        *samples(FLOATS, (3, 4), (3, 4), low=0, high=1),
        (EDGES, np.float32([0, 0, 1])),
        (LOGITS[:, :0], LOGITS[:, :0]),
    ),
    sweep(
        SPARSE,
        *((sample((3, 4), dtype), np.int32([3, 0, 1])) for dtype in FLOATS),
        (EDGES, np.int64([0, 2, 1, 1])),
        (LOGITS[:0], np.int32([])),
    ),
    fails(SPARSE, "too-large", LOGITS, np.int32([0, 4, 1])),
    fails(SPARSE, "negative", LOGITS, np.int32([0, -1, 1])),
    fails(SPARSE, "beyond-int32", LOGITS, np.int64([0, 2**32, 1])),
    fails(SPARSE, "rows", LOGITS, np.int32([0])),
    fails(SPARSE, "no-classes", LOGITS[:0, :0], np.int32([])),
]
