import numpy as np
import tensorflow as tf

from tests.kernels.array_inputs import (
    REAL_TYPES,
    f32,
    i32,
    i64,
    of_types,
    unranked,
    wave,
    with_gradients,
)
from tests.kernels.harness import Variable, case
from tests.kernels.samples import fails, raw, sweep

ops = tf.raw_ops
POINTS = i32([[2, 0], [1, 1], [2, 0]])
NAMES = ("Update", "Add", "Sub", "Min", "Max")
SEGMENT_OPS = tuple(f"UnsortedSegment{name}" for name in ("Sum", "Prod", "Min", "Max"))


def tensor_scatters(x, points, updates, policy=""):
    return [
        getattr(ops, f"TensorScatter{name}")(
            tensor=x, indices=points, updates=updates, bad_indices_policy=policy
        )
        for name in NAMES
    ]


def on_variable(op):
    handle = "ref" if "Nd" in op else "resource"

    def update(v, indices, updates):
        before = v.read_value()
        getattr(ops, op)(**{handle: v.handle}, indices=indices, updates=updates)
        return before

    return update


def variable_row(op, initial, indices, updates, **options):
    return case(op, on_variable(op), Variable(initial), indices, updates, **options)


def segments(data, ids, count):
    return [getattr(ops, op)(data=data, segment_ids=ids, num_segments=count) for op in SEGMENT_OPS]


def bincounts(values, size, weights):
    return [
        ops.Bincount(arr=values, size=size, weights=weights),
        ops.DenseBincount(input=values, size=size, weights=weights),
        ops.DenseBincount(input=values[0], size=size, weights=i64([])),
        ops.DenseBincount(input=values, size=3, weights=f32([]), binary_output=True),
    ]


def stitch(first, second, a, b):
    return tf.dynamic_stitch([first, second], [a, b])


IN_PLACE = "InplaceUpdate", "InplaceAdd", "InplaceSub"


def in_place(x, *rest):
    """TF's kernels overwrite their input."""
    return [raw(name, raw("DeepCopy", x), *rest) for name in IN_PLACE]


def read_after_update(x, *rest):
    with tf.control_dependencies([raw("InplaceAdd", x := raw("DeepCopy", x), *rest)]):
        return x * 2


CASES = [
    sweep(
        "TensorScatterAdd TensorScatterUpdate",
        [wave(4, 2), i32([[3], [0]]), f32(9)],
        [wave(4, 2), i32([[3, 1]]), f32(9)],
        id="scalar",
        oracle="xla",
        dynamic=False,
    ),
    case("InplaceAdd", read_after_update, wave(4, 2), i32([3]), wave(1, 2), id="alias"),
    case(IN_PLACE, in_place, wave(4, 2), i32([3, -3, 4]), wave(3, 2)),
    case(IN_PLACE, in_place, i64([1, 2]), i32([]), i64([]), id="no-rows"),
    sweep("ScatterNdNonAliasingAdd", [wave(4, 2), i32([[3], [0], [3]]), wave(3, 2)]),
    case(
        "ScatterNd",
        with_gradients(lambda u, p, n: tf.scatter_nd(tf.ensure_shape(p, [None, 2]), u, [n, 2, 4])),
        wave(3, 4),
        POINTS,
        i32(3),
    ),
    case(
        "ScatterNd",
        lambda p, *us: [tf.scatter_nd(p, u, [3, 2]) for u in us],
        POINTS,
        *of_types((*REAL_TYPES, np.bool_, np.complex64), 3),
        id="types",
    ),
    case("ScatterNd", lambda p, u: tf.scatter_nd(p, u, [0]), i32([[]]).T, wave(0), id="empty"),
    case(
        "ScatterNd",
        lambda p, u: tf.scatter_nd(p, u, [3, 1]),
        POINTS,
        wave(3),
        id="beyond",
        raises=True,
    ),
    fails("TensorScatterAdd", "one_point", wave(2, 2), i32([1]), wave(2)),
    case(
        tuple(f"TensorScatter{name}" for name in NAMES),
        tensor_scatters,
        wave(3, 2, 2),
        i64(POINTS),
        -wave(3, 2),
    ),
    case(
        "TensorScatterMax",
        tensor_scatters,
        f32([np.nan, 1]),
        i32([[0], [1]]),
        f32([1, np.nan]),
        id="nan",
    ),
    case(
        "TensorScatterAdd",
        lambda *args: tensor_scatters(*args, policy="IGNORE"),
        i32([1, 2, 3]),
        i32([[3], [1], [-1]]),
        i32([7, 8, 9]),
        id="ignored",
    ),
    case(
        "TensorScatterAdd",
        tensor_scatters,
        wave(3),
        i32([[-1]]),
        wave(1),
        id="negative",
        raises=True,
    ),
    case(
        "TensorScatterAdd",
        tensor_scatters,
        wave(3, 2),
        i32([[1]]),
        wave(1, 1),
        id="misfit",
        raises=True,
    ),
    *(variable_row(f"ResourceScatterNd{name}", wave(3, 2), POINTS, -wave(3)) for name in NAMES),
    *(
        variable_row(f"ResourceScatter{name}", wave(4, 2), i32([[3, 0], [1, 3]]), 2 + wave(2, 2, 2))
        for name in (*NAMES, "Mul", "Div")
    ),
    variable_row("ResourceScatterDiv", i32([7, -7, 9]), i64([0, 1]), i32(2), id="scalar"),
    variable_row("ResourceScatterDiv", i32([7]), i32([0]), i32([0]), id="zero", raises=True),
    variable_row("ResourceScatterDiv", f32([7]), i32([0]), f32([0]), id="float", raises=True),
    fails("TensorScatterAdd", "policy", wave(2), i32([[0]]), wave(1), bad_indices_policy="ignore"),
    variable_row("ResourceScatterAdd", wave(2), i32([2]), wave(1), id="beyond", raises=True),
    case(SEGMENT_OPS, segments, wave(2, 3, 2), i32([[3, -1, 0], [3, 3, 1]]), i32(5)),
    case(SEGMENT_OPS, segments, f32([np.nan, 1, 1, np.nan]), i64([0, 0, 1, 1]), i32(2), id="nan"),
    case(SEGMENT_OPS, segments, wave(0, 2), i32([]), i32(2), id="empty"),
    case(
        "UnsortedSegmentMax",
        lambda ids, *xs: [tf.math.unsorted_segment_max(x, ids, 3) for x in xs],
        i64([2, 0, 2]),
        *of_types(REAL_TYPES, 3),
        id="types",
    ),
    case(
        "UnsortedSegmentSum",
        with_gradients(lambda x, ids: tf.math.unsorted_segment_mean(x, ids, 3)),
        wave(4, 2),
        i32([2, -1, 2, 0]),
        id="gradient",
    ),
    case(SEGMENT_OPS, segments, wave(2), i32([0, 2]), i32(2), id="beyond", raises=True),
    case(("Bincount", "DenseBincount"), bincounts, i32([[1, 1, 5], [0, 3, 1]]), i32(4), wave(2, 3)),
    case("Bincount", bincounts, i32([[1, 1, 5]]), i32(4), wave(0), id="no-weights"),
    case("Bincount", bincounts, i32([[1, -1]]), i32(4), wave(0), id="negative", raises=True),
    case("Bincount", bincounts, i32([[1, 1]]), i32(4), wave(1, 1), id="misfit", raises=True),
    case("DynamicStitch", stitch, i32([[4, 0], [1, 4]]), i32(0), wave(2, 2, 3), wave(3)),
    case(
        ("DynamicStitch", "ParallelDynamicStitch"),
        lambda a, b: [
            stitch([2, 0], [1, 2], tf.reshape(a, [2]), tf.reshape(b, [2])),
            ops.ParallelDynamicStitch(indices=[[3, 0], [2, 1]], data=[a, b]),
        ],
        wave(2),
        -wave(2),
        id="constant",
    ),
    case("DynamicStitch", stitch, i32([]), i32([]), wave(0), wave(0), id="empty"),
    case(
        "DynamicStitch", stitch, i32([-1]), i32([0]), wave(1), wave(1), id="negative", raises=True
    ),
    case(
        "UnsortedSegmentSum",
        lambda x, ids, count: tf.math.unsorted_segment_sum(x, ids, unranked(count)),
        wave(2),
        i32([0, 1]),
        i32([2]),
        id="vector-count",
        raises=True,
    ),
]
