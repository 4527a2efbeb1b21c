import tensorflow as tf

from tests.kernels.array_inputs import ALL_TYPES, i32, of_types, on_each, wave, with_gradients
from tests.kernels.harness import case

ops = tf.raw_ops
PAIRS = [
    ((2, 3), (2, 3)),
    ((1, 3), (1, 3)),
    ((2, 1), (1, 3)),
    ((1, 1), (2, 1)),
    ((4, 1, 3), (3,)),
    ((1, 0), (2, 1)),
    ((), (1, 2)),
]


def shape_rules(*arrays):
    shapes = [tf.shape(x) for x in arrays]
    return [
        rule(s0=a, s1=b)
        for a, b in zip(shapes[::2], shapes[1::2], strict=True)
        for rule in (ops.BroadcastArgs, ops.BroadcastGradientArgs)
    ]


def second_order(fn):
    return with_gradients(lambda *args: with_gradients(fn)(*args)[1])


def reductions(x):
    return tf.reduce_sum(x, 1), tf.reduce_mean(x, [0, -1]), tf.reduce_prod(x, [2, 0])


def gradient_row(fn, *shapes, op="BroadcastGradientArgs", name):
    """Fixed sizes need no such op, so the function forgets them."""

    def forgetful(*arrays):
        return fn(
            *(ops.PlaceholderWithDefault(input=x, shape=[None] * len(x.shape)) for x in arrays)
        )

    return case(op, forgetful, *(wave(*shape) for shape in shapes), id=name, rtol=1e-4, atol=1e-5)


def batched_einsum(x, y):
    return tf.einsum("i...j,...jk->i...k", x, y)


CASES = [
    case(
        "BroadcastTo",
        with_gradients(lambda x, n: [tf.broadcast_to(x, s) for s in ([2, n, 3], [n, 0, 3])]),
        wave(1, 3),
        i32(4),
    ),
    case("BroadcastTo", lambda x: tf.broadcast_to(x, [1]), wave(2), id="shrinks", raises=True),
    case(
        "BroadcastTo",
        lambda x, n: tf.broadcast_to(x, [n]),
        wave(1),
        i32(-1),
        id="negative",
        raises=True,
    ),
    case(
        "Tile",
        lambda x, n: [tf.tile(x, m) for m in ([2, 3, 1], [1, n, n], [0, 1, 2])],
        wave(2, 1, 3),
        i32(2),
    ),
    case("Tile", tf.tile, wave(2, 3), i32([3, 2]), id="vector"),
    case("Tile", with_gradients(lambda x: tf.tile(x, [2, 3])), wave(2, 3), id="gradient"),
    case("Tile", on_each(lambda x: tf.tile(x, [2])), *of_types(ALL_TYPES, 3), id="types"),
    case("Tile", lambda x, n: tf.tile(x, [n]), wave(2), i32(-1), id="negative", raises=True),
    case(
        ("BroadcastArgs", "BroadcastGradientArgs"),
        shape_rules,
        *(wave(*shape) for pair in PAIRS for shape in pair),
    ),
    case("BroadcastArgs", shape_rules, wave(2), wave(3), id="clash", raises=True),
    *(gradient_row(with_gradients(tf.multiply), *p, name=f"{p[0]}*{p[1]}") for p in PAIRS),
    gradient_row(with_gradients(tf.matmul), (1, 2, 3), (4, 5, 3, 2), name="matmul"),
    gradient_row(with_gradients(batched_einsum), (2, 3, 1, 4), (5, 4, 2), name="einsum"),
    gradient_row(second_order(tf.multiply), (2, 1), (3,), name="second-multiply"),
    gradient_row(second_order(tf.matmul), (1, 2, 3), (4, 3, 2), name="second-matmul"),
    gradient_row(with_gradients(reductions), (2, 3, 4), op="ListDiff", name="reductions"),
]
