"""The first steps of large functions. Each makes its own operands, of about so many `elements`."""

import tensorflow as tf

from tests.fuzz import large_shapes

STEPS = []


def step(function):
    STEPS.append(function)
    return function


def _operand(p, shape):
    """An array, or cheap work on one, which a kernel may take in."""
    x = p.input(shape)
    return p.random.choice([x, x, f"({x} * {x})", f"tf.abs({x})"])


@step
@step
@step
def long_reduction(p, elements):
    shape = large_shapes.any_shape(p.random, elements)
    op, axes = (
        p.random.choice(["sum", "mean"] * 3 + ["max"]),
        large_shapes.some_axes(p.random, len(shape)),
    )
    return f"tf.reduce_{op}({_operand(p, shape)}, {axes})"


@step
@step
@step
def long_product(p, elements):
    batch, rows, depth, columns = large_shapes.product(p.random, elements)
    flips = [p.random.choice([1, -1]) for _ in range(2)]
    batch = [batch] * (batch > 1)
    a = _operand(p, batch + [rows, depth][:: flips[0]])
    if columns == 1:
        return f"tf.linalg.matvec({a}, {p.input([*batch, depth])}, {flips[0] < 0})"
    b = p.input(batch + [depth, columns][:: flips[1]])
    return f"tf.matmul({a}, {b}, {flips[0] < 0}, {flips[1] < 0})"


@step
def filter_gradient(p, elements):
    shape, taps = large_shapes.images(p.random, elements // 8, 256), p.random.choice([1, 3])
    x, features = _operand(p, shape), shape[3]
    if p.random.random() < 0.3:
        op, outputs, last = "depthwise_conv2d_native", features, 1
    else:
        op, outputs = "conv2d", (last := p.random.choice([1, 4, 16]))
    gradient, sizes = p.input([*shape[:3], outputs], tame=True), [taps, taps, features, last]
    return f"tf.compat.v1.nn.{op}_backprop_filter({x}, {sizes}, {gradient}, [1] * 4, 'SAME')"


@step
@step
def wide_convolution(p, elements):
    p.data.favour_exact_sums(p.random)
    shape, filters = large_shapes.wide_images(p.random)
    x, weights = _operand(p, shape), p.input([3, 3, shape[3], filters], tame=True)
    for name, given in p.inputs.items():  # Winograd needs to know the features.
        known = slice(0 if name == weights.name else 3, None)
        given.declared[known] = given.array.shape[known]
    return f"tf.nn.conv2d({x}, {weights}, 1, {p.random.choice(['SAME', 'VALID'])!r})"


@step
def global_pooling(p, elements):
    shape = large_shapes.images(p.random, elements // 2, 512)
    return f"tf.nn.avg_pool2d({_operand(p, shape)}, {shape[1:3]}, {shape[1:3]}, 'VALID')"


@step
def long_scan(p, elements):
    shape = large_shapes.any_shape(p.random, elements // 16, p.random.randint(1, 3))
    flags = ", ".join(str(p.random.random() < 0.3) for _ in range(2))
    return f"tf.cumsum({_operand(p, shape)}, {p.random.randrange(len(shape))}, {flags})"


@step
def segment_sums(p, elements):
    shape = large_shapes.any_shape(p.random, elements // 8, 2)
    count = min(p.random.choice([1, 2, 7, 100]), shape[0])
    x, segments = _operand(p, shape), p.integers(shape[:1], 0, count, tf.int32)
    if p.random.random() < 0.3:
        return f"tf.math.segment_sum({x}, tf.sort({segments}))"
    return f"tf.math.unsorted_segment_sum({x}, {segments}, {count})"


@step
def long_rows(p, elements):
    shape = large_shapes.any_shape(p.random, elements // 16)
    x, axes = _operand(p, shape), large_shapes.some_axes(p.random, len(shape))
    return p.random.choice(
        [
            f"tf.nn.softmax({x})",
            f"tf.reduce_logsumexp({x}, {axes})",
            f"tf.stack(tf.nn.moments({x}, {axes}))",
            f"tf.math.l2_normalize({x}, {axes})",
        ]
    )


@step
def attention(p, elements):
    heads, queries, keys, features = large_shapes.attention(p.random)
    q, k, v = (p.input([heads, n, features]) for n in (queries, keys, keys))
    scores = f"tf.matmul({q}, {k}, transpose_b=True)"
    scores = p.random.choice([scores, f"{scores} + {p.input([queries, keys])}"])
    return f"tf.nn.softmax({scores}) @ {v}"


@step
def long_order(p, elements):
    shape = large_shapes.any_shape(p.random, elements // 32, 2)
    x, k = p.input(shape, tame=True), min(p.random.choice([1, 5, 300]), shape[1])
    return p.random.choice([f"tf.argmax({x}, 1)", f"tf.sort({x})", f"tf.math.top_k({x}, {k})[1]"])
