import numpy as np

from tests.kernels.samples import BF16, FLOATS, fails, sample, samples, sweep

NAN, INF, MOST = np.nan, np.inf, np.finfo(np.float32).max
X = sample((2, 3, 4))
EDGES = np.float32(
    [
        [0.2, 3, 3, NAN],
        [NAN, 1, 2, 1],
        [NAN, NAN, NAN, NAN],
        [NAN, -INF, -MOST, -INF],
        [INF, MOST, INF, NAN],
        [-1, INF, 0, -INF],
    ]
)
AXES = [
    {"axis": [0, -1]},
    {"axis": 1, "keep_dims": True},
    {"axis": np.int64([2, 0, 1])},
    {"axis": np.int32([])},
]
ROWS, COLUMNS = [{"axis": 1}], [{"axis": 0}]
SCANS = [
    {"axis": -1},
    {"axis": 0, "reverse": True},
    {"axis": 1, "exclusive": True},
    {"axis": 1, "exclusive": True, "reverse": True},
]
ARITHMETIC = "Sum Prod Mean"

CASES = [
    sweep("Sum Mean Max", [X], attributes=AXES),
    sweep("All Any", [X > -2], [X[:0] > 0], attributes=AXES[:2]),
    sweep(
        f"{ARITHMETIC} Max Min EuclideanNorm",
        *samples((np.float64, BF16, np.int32), (3, 4)),
        attributes=ROWS,
        id="types",
    ),
    sweep(
        ARITHMETIC,
        *samples((np.int8, np.uint16), (3, 40), low=50, high=120),
        *samples((np.complex64, np.float16), (3, 4)),
        attributes=ROWS,
        id="overflow",
    ),
    sweep("Sum Mean", [np.ones((5000, 1), BF16)], attributes=COLUMNS, id="long-narrow"),
    sweep("Max Min", [EDGES], attributes=ROWS, id="nan"),
    sweep(f"{ARITHMETIC} Max Min", *samples((np.float32, np.int32), (0, 2)), attributes=COLUMNS),
    sweep("Mean", *samples([np.complex64], (0, 2)), attributes=COLUMNS + ROWS, id="empty-complex"),
    fails("Sum", "duplicate", X, axis=[0, -3]),
    sweep("L2Loss", *samples(FLOATS, (2, 3)), [X[:0]], [np.float32(3)]),
    sweep("ArgMax ArgMin", [EDGES], attributes=[{"dimension": 1}, {"dimension": -2}]),
    sweep(
        "ArgMax ArgMin",
        *samples((np.float16, np.int8, np.uint64), (3, 40)),
        [X[0] > 0],
        [X[0, :0]],
        attributes=[{"dimension": 1, "output_type": np.int32}],
        id="types",
    ),
    fails("ArgMax", "empty", X[:0], dimension=0),
    sweep("Cumsum Cumprod", [EDGES], attributes=SCANS),
    sweep("CumulativeLogsumexp", [np.where(np.isnan(EDGES), -INF, EDGES)], attributes=SCANS[::3]),
    sweep(
        "Cumsum Cumprod",
        *samples((np.float16, np.int8, np.complex64), (2, 3)),
        [X[:, :0]],
        attributes=SCANS[-1:],
        id="types",
    ),
    fails("Cumsum", "axis", X, axis=3),
]
