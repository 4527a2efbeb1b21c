import numpy as np
import tensorflow as tf

from tests.kernels.harness import Variable, case

x = np.arange(6, dtype=np.float32).reshape(2, 3)
ops = tf.raw_ops


def constants():
    types = [tf.float16, tf.bfloat16, tf.float64, tf.int8, tf.uint64, tf.complex64]
    return [
        *(tf.constant(value, dtype, [2, 2]) for dtype in types for value in (3, [1, 2, 3, 4])),
        tf.constant(True, shape=[3]),
        tf.constant(-0.5),
        tf.constant(1.0, shape=[0, 2]),
    ]


def identities(y):
    plain = (ops.Identity, ops.Snapshot, ops.StopGradient, ops.PreventGradient)
    with tf.control_dependencies([ops.NoOp()]):
        defaulted = ops.PlaceholderWithDefault(input=y, shape=None)
    return [op(input=y) for op in plain], ops.IdentityN(input=[y, -y]), defaulted


def constants_cross_calls(y):
    axis = tf.function(lambda a: tf.identity_n([a + 1])[0])(tf.constant(0))
    return tf.function(tf.reduce_sum, jit_compile=True)(y, axis)


def unused_result_is_pruned(y):
    return tf.function(lambda a: (a + 1, tf.strings.as_string(a), tf.gather(a, 9)))(y)[0]


def call_assigns(v, y):
    bump = tf.function(lambda: v.assign_add(y))
    return bump(), bump()


def checked(holds, y):
    with tf.control_dependencies([ops.Assert(condition=holds, data=["y is", y])]):
        return tf.identity(y)


def optional(holds, y):
    maybe = tf.cond(holds, lambda: ops.OptionalFromValue(components=[y, y[0]]), ops.OptionalNone)
    total = ops.AddN(inputs=[maybe, ops.ZerosLike(x=maybe), maybe])
    values = ops.OptionalGetValue(
        optional=total, output_types=[y.dtype] * 2, output_shapes=[None, None]
    )
    return ops.OptionalHasValue(optional=maybe), values


def sums(y):
    typed = [tf.cast(y, t) for t in (tf.float32, tf.bfloat16, tf.int64, tf.uint8, tf.complex64)]
    return [ops.AddN(inputs=[z] * count) for z in typed for count in (1, 3)]


IDENTITIES = ("Identity", "IdentityN", "Snapshot", "StopGradient", "PreventGradient", "NoOp")
OPTIONALS = ("OptionalFromValue", "OptionalNone", "OptionalGetValue", "OptionalHasValue")
CASES = [
    case(("DeepCopy", "GuaranteeConst"), lambda x: tf.guarantee_const(ops.DeepCopy(x=x)), x),
    case("XlaClusterOutput", lambda x: tf.xla.experimental.compile(tf.sin, [x]), x),
    case("Const", constants),
    case((*IDENTITIES, "PlaceholderWithDefault"), identities, x),
    case("PartitionedCall", constants_cross_calls, x, id="constants"),
    case("PartitionedCall", unused_result_is_pruned, x, id="pruned"),
    case("StatefulPartitionedCall", call_assigns, Variable(x), x),
    case("Assert", checked, True, x),
    case("Assert", checked, False, x, id="fails", raises=True),
    case(OPTIONALS, optional, True, x),
    case("OptionalGetValue", optional, False, x, id="none", raises=True),
    case("AddN", sums, x),
    case("AddN", lambda a, b: ops.AddN(inputs=[a, b]), x, x[:1], id="shapes_differ", raises=True),
    case("ZerosLike", lambda y: [ops.ZerosLike(x=z) for z in (y, y > 0, y[:0])], x),
]
