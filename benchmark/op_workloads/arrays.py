"""Ops that move elements, and those on segments and sparse tensors."""

from functools import partial

import numpy as np
from op_workloads import raw
from workloads import integers, normal

ROWS_OF_DATA, SEGMENTS, SIDE = 20_000, 2_000, 1_000


def sorted_ids(count: int = ROWS_OF_DATA) -> np.ndarray:
    return np.sort(integers(SEGMENTS, count))


def points() -> np.ndarray:
    places = np.sort(np.random.choice(SIDE * SIDE, 100_000, replace=False))
    return np.stack(np.divmod(places, SIDE), 1)


def near_one(*shape: int) -> np.ndarray:
    return 1 + normal(*shape, scale=0.1)


images, values = partial(normal, 8, 32, 32, 32), partial(normal, 100_000)
table, chosen = partial(normal, SEGMENTS, 64), partial(integers, SEGMENTS, ROWS_OF_DATA)
REDUCTIONS = ("Sum", "Prod", "Min", "Max", "Mean")
SPARSE_SEGMENTS = [f"SparseSegment{name}" for name in ("Sum", "Mean", "SqrtN")]

ROWS = {
    "SpaceToBatch": raw("SpaceToBatch", images, [[1, 1], [2, 0]], block_size=2),
    "BatchToSpace": raw("BatchToSpace", images, [[1, 1], [2, 0]], block_size=2),
    "Reverse": raw("Reverse", images, [False, True, True, False]),
    "Diag": raw("Diag", partial(normal, SIDE)),
    "DiagPart": raw("DiagPart", partial(normal, SIDE, SIDE)),
    "UnravelIndex": raw("UnravelIndex", partial(integers, 6000, 100_000), lambda: [10, 20, 30]),
    "DataFormatDimMap": raw("DataFormatDimMap", partial(integers, 4, 200_000)),
    "HistogramFixedWidth": raw("HistogramFixedWidth", values, [-3.0, 3.0], 100),
    "NthElement": raw("NthElement", partial(normal, 200, SIDE), 400),
    "NthElement/vector": raw("NthElement", values, 50_000),
    **{
        f"Segment{name}": raw(f"Segment{name}", partial(near_one, ROWS_OF_DATA, 32), sorted_ids)
        for name in REDUCTIONS
    },
    **{
        f"Segment{name}/vector": raw(
            f"Segment{name}", partial(near_one, 200_000), partial(sorted_ids, 200_000)
        )
        for name in REDUCTIONS
    },
    **{op: raw(op, table, chosen, sorted_ids) for op in SPARSE_SEGMENTS},
    **{
        op + suffix: raw(op + suffix, table, chosen, sorted_ids, SEGMENTS)
        for op in SPARSE_SEGMENTS
        for suffix in ("WithNumSegments", "Grad", "GradV2")
    },
    "SparseToDense": raw("SparseToDense", points, np.int64([SIDE, SIDE]), values, 0.0),
    "SparseMatMul": raw(
        "SparseMatMul",
        lambda: np.maximum(normal(256, 512) - 1, 0),
        partial(normal, 512, 256),
        a_is_sparse=True,
    ),
    "SparseTensorDenseMatMul": raw(
        "SparseTensorDenseMatMul", points, values, [SIDE, SIDE], partial(normal, SIDE, 64)
    ),
    "SparseFillEmptyRows": raw("SparseFillEmptyRows", points, values, [SIDE + 9, SIDE], 0.0),
    "SparseFillEmptyRowsGrad": raw("SparseFillEmptyRowsGrad", lambda: np.arange(99_000), values),
    "SparseReshape": raw("SparseReshape", points, [SIDE, SIDE], [50, -1, 8]),
}
