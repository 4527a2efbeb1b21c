import numpy as np
import tensorflow as tf

from tests.kernels.harness import Variable, case

x = np.arange(6, dtype=np.float32).reshape(2, 3)


def read_keeps_its_value(v, y):
    before = v.read_value()
    v.assign(y)
    return before, v.read_value()


def raw(op, **options):
    return lambda v, y: op(resource=v.handle, value=y, **options)


def disable_copy(v):
    tf.raw_ops.DisableCopyOnRead(resource=v.handle)
    return v.read_value()


CASES = [
    case(("ReadVariableOp", "AssignVariableOp"), read_keeps_its_value, Variable(x), -x, calls=2),
    case("AssignVariableOp", read_keeps_its_value, Variable(x, resizable=True), x.T, id="resize"),
    case(
        "AssignVariableOp",
        raw(tf.raw_ops.AssignVariableOp, validate_shape=True),
        Variable(x),
        x.T,
        id="wrong_shape",
        raises=True,
    ),
    case("AssignAddVariableOp", lambda v, y: v.assign_add(y), Variable(x), x, calls=3),
    case(
        "AssignAddVariableOp",
        raw(tf.raw_ops.AssignAddVariableOp),
        Variable(x),
        x[:1],
        id="does_not_broadcast",
        raises=True,
    ),
    case("AssignSubVariableOp", lambda v, y: v.assign_sub(y), Variable(np.int64(5)), np.int64(7)),
    case(
        "VariableShape",
        lambda v: [
            tf.raw_ops.VariableShape(input=v.handle, out_type=t) for t in ("int32", "int64")
        ],
        Variable(x),
    ),
    case("VarIsInitializedOp", lambda v: v.is_initialized(), Variable(x)),
    case("DisableCopyOnRead", disable_copy, Variable(x)),
]
