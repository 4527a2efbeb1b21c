"""Ops that cut arrays into blocks or join them. TF has most of them only in XLA."""

import numpy as np
import tensorflow as tf

from tests.kernels.harness import Variable, case
from tests.kernels.samples import private_op, raw, sample, samples

X, BLOCKS = sample((4, 5)), samples([np.int32], *[(2, 3)] * 6)[0]
GRID = {"N": 6, "num_splits": [2, 3], "paddings": [0, 4]}


def split(id, x, raises=False, **attributes):
    def fn(x):
        return raw("XlaSplitND", x, **attributes)

    return case("XlaSplitND", fn, x, id=id, oracle="xla", raises=raises)


def concat(id, blocks, raises=False, **attributes):
    def fn(*blocks):
        return raw("XlaConcatND", blocks, **attributes)

    return case("XlaConcatND", fn, *blocks, id=id, oracle="xla", raises=raises)


def round_trip(v):
    blocks = raw("ReadVariableXlaSplitND", v.handle, T=v.dtype, **GRID)
    turned = blocks[::-1]
    return raw("AssignVariableXlaConcatND", v.handle, turned, num_concats=[2, 3], paddings=[0, 4])


def stacked(*rows):
    return tf.parallel_stack([tf.ensure_shape(row, (2, 3)) for row in rows])


CASES = [
    split("padded", X, **GRID),
    split("whole", X > 0, N=1, num_splits=[1, 1]),
    split("uneven", X, True, N=2, num_splits=[1, 2]),
    split("rank", X[0], True, N=1, num_splits=[1, 1]),
    concat("plain", BLOCKS, num_concats=[3, 2]),
    concat("padded", BLOCKS, num_concats=[2, 3], paddings=[3, 1]),
    concat("shapes", [X, X[1:]], True, num_concats=[2, 1]),
    concat("padding", [X, X], True, num_concats=[2, 1], paddings=[9, 0]),
    case(
        ("ReadVariableXlaSplitND", "AssignVariableXlaConcatND"),
        round_trip,
        Variable(X),
        oracle="xla",
    ),
    case("ParallelConcat", stacked, *BLOCKS),
    # TF crashes if it runs this op on a CPU.
    case("XlaReplicaId", lambda: private_op("XlaReplicaId"), oracle=lambda: tf.constant(0)),
]
