import numpy as np

from tests.kernels.samples import (
    BF16,
    FLOATS,
    SPECIAL,
    all_pairs,
    fails,
    sample,
    samples,
    sweep,
)

MASK = sample((2, 3)) > 0
X, Y = sample((2, 3), seed=1), sample((2, 3), seed=2)
LENIENT = [{"incompatible_shape_error": False}]
BOUNDARIES = [[], [-1.0, 0.5, 0.5, 3.0], np.linspace(-3, 3, 97).tolist()]

CASES = [
    sweep(
        "DebugNumericSummaryV2",
        *(
            [np.float32([[1, -2, 0], [np.nan, -np.inf, 3]])],
            [np.int32(4)],
            [np.ones([1] * 6 + [2])],
        ),
        attributes=[{"tensor_debug_mode": mode, "tensor_id": 7} for mode in (2, 3, 4, 5, 8)],
    ),
    fails("DebugNumericSummaryV2", "mode", np.float32([1]), tensor_debug_mode=1),
    sweep(
        "Less LessEqual Greater GreaterEqual Equal NotEqual",
        all_pairs(SPECIAL),
        all_pairs(np.uint32([0, 7, 2**31 + 5])),
        *samples((np.int8, BF16), 9, 9),
    ),
    sweep("Equal NotEqual", (MASK, MASK[0]), all_pairs(np.complex64([1, 1j, 1 + 1j])), id="types"),
    sweep("Equal NotEqual", (X, X[0]), attributes=LENIENT, id="lenient"),
    sweep("Equal NotEqual", (X, X.T), attributes=LENIENT, id="lenient-clash", dynamic=False),
    fails("Equal", "clash", X, X.T),
    sweep("ApproximateEqual", (X, Y), attributes=[{"tolerance": 2.0}]),
    sweep("Select", (MASK, X, Y), (np.array([True, False]), X, Y), (np.True_, X, Y)),
    fails("Select", "rows", np.array([True]), X, Y),
    fails("Select", "values", np.True_, X, Y[:1]),
    sweep(
        "SelectV2",
        (MASK[:, :1], X[0], np.float32(7)),
        *((MASK, *pair) for pair in samples((np.int8, np.complex128), 3, (4, 1, 1))),
    ),
    sweep(
        "ClipByValue",
        (SPECIAL, np.float32(-1), np.float32(2)),
        (SPECIAL, np.roll(SPECIAL, 3), np.roll(SPECIAL, 5)),
        *samples((np.int32, np.uint8, np.float16, np.complex64), 9, (), 9),
    ),
    fails("ClipByValue", "shapes", X, X[0], np.float32(1)),
    sweep(
        "Bucketize",
        [SPECIAL],
        *samples((np.float64, np.int64), (2, 5)),
        attributes=[{"boundaries": edges} for edges in BOUNDARIES],
    ),
    fails("Bucketize", "unsorted", X, boundaries=[1.0, 0.0]),
    sweep(
        "CheckNumerics CheckNumericsV2",
        *samples(FLOATS, 3),
        [X[:0]],
        attributes=[{"message": "x"}],
    ),
    fails("CheckNumerics", "nan", np.float32([1, np.nan]), message="100%s {of} x"),
    fails("CheckNumerics", "inf", np.float16([-np.inf, 1]), message=""),
]
