import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.ops import control_flow_ops

from tests.kernels.harness import Variable, case

x = np.sin(np.arange(12, dtype=np.float32) + 1).reshape(4, 3)
i32 = np.int32


def repeat(count, step, *state, **options):
    """`step(i, *state)` gives the next state, whose sizes may change."""
    loose = [tf.TensorShape([None] * len(v.shape)) if tf.is_tensor(v) else None for v in state]
    if options.pop("resize", False):
        options["shape_invariants"] = [tf.TensorShape([]), *loose]
    return tf.while_loop(
        lambda i, *_: i < count, lambda i, *v: [i + 1, *step(i, *v)], [0, *state], **options
    )[1:]


def gradient(fn):
    def derivative(y, *rest):
        with tf.GradientTape() as tape:
            tape.watch(y)
            total = tf.reduce_sum(tf.sin(fn(y, *rest)))
        return tf.convert_to_tensor(tape.gradient(total, y))

    return derivative


def as_for_xla(fn):
    """Traces as `jit_compile=True` does: gradients then use FakeParam, and keep more."""

    def traced(*args):
        context = control_flow_ops.XLAControlFlowContext()
        context.Enter()
        try:
            return fn(*args)
        finally:
            context.Exit()

    return traced


def branch_sizes(y, holds):
    return tf.cond(holds, lambda: tf.tile(y, [2, 1]) * y[0], lambda: tf.exp(y[1:]) * y[0])


def truth(y):
    then, otherwise = (
        tf.function(lambda k=k: tf.constant(k)).get_concrete_function() for k in (1, 2)
    )
    return [
        tf.raw_ops.StatelessIf(
            cond=value, input=[], Tout=[tf.int32], then_branch=then, else_branch=otherwise
        )
        for value in (y[0, 0], y[0, 0] * 0, y * 0, y[:0])
    ]


def branch_assigns(v, holds, y):
    before = tf.cond(holds, lambda: v.assign(y[1:]), v.read_value)
    return before, v.read_value()


def switch(index, y):
    return tf.switch_case(index, [lambda: y[:1], lambda: y * 2, lambda: -y[2:]])


def switch_assigns(v, index):
    return tf.switch_case(index, [lambda: v.assign_add(v), lambda: v.assign(-v), v.read_value])


def bad_shapes(y):
    unknown = tf.compat.v1.placeholder_with_default(y, [None, None])
    return tf.matmul(unknown, unknown)


def bad_branch(holds, y):
    return tf.cond(holds, lambda: bad_shapes(y), lambda: y)


def bad_body(count, y):
    return repeat(count, lambda i, v: [bad_shapes(v)], y, resize=True)


def invariants(y, count):
    axis, shape = tf.constant(1), tf.shape(y)
    return repeat(count, lambda i, v: [tf.reshape(tf.cumsum(v, axis), shape)], y)


def grows(y, count):
    def step(i, a, b):
        return tf.concat([b, a[:1] * y[0]], 0), tf.tanh(a)

    return tf.concat(repeat(count, step, y, y, resize=True), 0)


def loop_assigns(v, w, count):
    def step(i):
        tf.cond(i % 2 > 0, lambda: v.assign_add(w[-1]), v.read_value)
        w.assign(tf.concat([w, [v]], 0))
        return []

    repeat(count, step)


def condition_assigns(v):
    return tf.while_loop(lambda total: v.assign_add(1) < 5, lambda total: [total + v], [0])


def recurrence(y, count):
    return repeat(count, lambda i, v: [tf.tanh(v * y + y[0])], y)[0]


def nested(y, count):
    def outer(i, v):
        return repeat(i, lambda j, w: [tf.sin(w * y + y[j])], v)

    return repeat(count, outer, y)[0]


def powers(y):
    return repeat(3, lambda i, v: repeat(i, lambda j, w: [w * y], v), y)[0]


def cond_in_loop(y, count):
    def step(i, v):
        return [tf.cond(i % 2 > 0, lambda: tf.sin(v * y[0]), lambda: tf.exp(v[:1]) + v)]

    return repeat(count, step, y)[0]


def changing_weights(v, y, count):
    def step(i, h):
        h = tf.sin(h * tf.cast(v, h.dtype))
        v.assign_add(tf.ones_like(v))
        return [h]

    return gradient(lambda z: repeat(count, step, z)[0])(y)


def loop_in_cond(y, count):
    return tf.cond(count > 1, lambda: recurrence(y, count), lambda: y * y)


def scan(y):
    return tf.scan(lambda h, row: tf.tanh(h * row + row), y)


def scan_from(y, start):
    return tf.scan(lambda h, row: tf.tanh(h * row + row), y, start)


def indexes_rows(y):
    return repeat(tf.shape(y)[0], lambda i, h: [tf.sin(h * y[i] + y[-1 - i, 1])], tf.ones(3))[0]


def reads_in_branch(y):
    rows = tf.TensorArray(y.dtype, tf.shape(y)[0]).unstack(y)

    def step(i, v):
        return [tf.cond(i > 1, lambda: v * rows.read(i) + rows.read(0), lambda: tf.cos(v))]

    return repeat(tf.shape(y)[0], step, y[0])[0]


def writes_in_branch(y):
    def step(i, out):
        def twice():
            return out.write(i, tf.exp(y[i])).write(0, y[i] * y[0])

        return [tf.cond(y[i, 0] > 0, twice, lambda: out)]

    count = tf.shape(y)[0]
    return repeat(count, step, tf.TensorArray(y.dtype, count, element_shape=[3]))[0].stack()


def prefixes(y, count):
    pieces = tf.TensorArray(y.dtype, 0, dynamic_size=True, infer_shape=False)
    return repeat(count, lambda i, out: [out.write(i, tf.exp(y[:i]))], pieces)[0].concat()


def reads_what_it_wrote(y, count):
    def step(i, out):
        return [out.write(i, tf.cond(i > 0, lambda: out.read(i - 1) * y, lambda: y))]

    return repeat(count, step, tf.TensorArray(y.dtype, count))[0].stack()


def scatters_and_splits(y):
    spread = tf.TensorArray(y.dtype, 5).scatter([4, 0, 2, 1], y)
    pieces = tf.TensorArray(y.dtype, 2, infer_shape=False).split(y, [1, 3])
    return tf.concat([spread.gather([0, 4, 4]), pieces.read(1) * 2, pieces.concat()], 0)


def nested_maps(y):
    return tf.map_fn(lambda row: tf.map_fn(lambda z: tf.sin(z) * row, row), y)


def masked(kind):
    """A recurrent layer's outputs and gradients, where rows of zeros are masked."""
    layer = kind(4, return_sequences=True, kernel_initializer=keras.initializers.HeNormal(0))
    layer.build((None, None, 3))

    def run(y):
        with tf.GradientTape() as tape:
            tape.watch(y)
            outputs = layer(y, mask=tf.reduce_any(y != 0, -1))
        return outputs, tape.gradient(outputs, [y, *(v.value for v in layer.trainable_weights)])

    return run


def row(op, fn, *args, id, **options):
    return case(op, fn, *args, id=id, rtol=2e-4, atol=2e-5, **options)


IF, WHILE, N = "StatelessIf", "StatelessWhile", i32(3)
sequences = np.stack([x, x * (np.arange(4) < 2)[:, None]])
CASES = [
    row(IF, lambda y, p: [branch_sizes(y, p), branch_sizes(y, ~p)], x, True, id="sizes"),
    row(IF, truth, x, id="truth"),
    row(IF, bad_branch, False, x, id="bad_branch_not_taken"),
    row(IF, bad_branch, True, x, id="bad_branch_taken", raises=True),
    row("OptionalGetValue", gradient(branch_sizes), x, False, id="gradient"),
    row(IF, gradient(gradient(branch_sizes)), x, True, id="second_derivative", dynamic=False),
    row(
        "FakeParam",
        as_for_xla(gradient(lambda y, p: tf.cond(p, lambda: tf.exp(y) * y, lambda: -y))),
        x,
        True,
        id="gradient",
        dynamic=False,
    ),
    row("If", branch_assigns, Variable(x, resizable=True), True, x, id="assigns"),
    row("StatelessCase", lambda i, y: [switch(i + k, y) for k in range(5)], i32(-1), x, id="sizes"),
    row("Case", switch_assigns, Variable(x), i32(0), id="assigns", calls=2),
    row(WHILE, invariants, x, N, id="invariants"),
    row(WHILE, lambda y: tf.norm(y[None], 2, [-2, -1], keepdims=True), x, id="computes_axes"),
    row(
        WHILE,
        lambda y: tf.cumsum(y, repeat(9, lambda i, axis: [1 - axis], 0)[0]),
        x,
        id="computes_an_axis",
    ),
    row(WHILE, lambda y: tf.map_fn(tf.sin, y), x[:0, 0], id="no_trips"),
    row(WHILE, gradient(scan_from), x[:0], x[0], id="gradient_of_empty_scan", dynamic=False),
    row(WHILE, grows, x, N, id="grows"),
    row(WHILE, bad_body, i32(0), x, id="bad_body_not_run"),
    row(WHILE, bad_body, N, x, id="bad_body_run", raises=True),
    row("While", loop_assigns, Variable(x[0]), Variable(x, resizable=True), N, id="assigns"),
    row("While", condition_assigns, Variable(i32(0)), id="condition_assigns", calls=2),
    row(WHILE, reads_what_it_wrote, x, N, id="reads_what_it_wrote"),
    row(WHILE, gradient(recurrence), x, i32(0), id="gradient_of_no_trips"),
    row(WHILE, gradient(grows), x, N, id="gradient_grows"),
    row(WHILE, gradient(nested), x, N, id="gradient_nested"),
    row(WHILE, gradient(cond_in_loop), x, N, id="gradient_cond_in_loop"),
    row(WHILE, gradient(loop_in_cond), x, N, id="gradient_loop_in_cond"),
    row(WHILE, gradient(reads_in_branch), x, id="gradient_reads_in_branch"),
    row(WHILE, gradient(writes_in_branch), x, id="gradient_writes_in_branch"),
    row(WHILE, gradient(gradient(cond_in_loop)), x, N, id="second_derivative_cond", dynamic=False),
    row("While", changing_weights, Variable(i32([1, 2, 3])), x, N, id="gradient_changing_weights"),
    row(WHILE, gradient(indexes_rows), x, id="gradient_indexes_rows"),
    row("TensorListSplit", gradient(scatters_and_splits), x, id="gradient", dynamic=False),
    row(WHILE, gradient(prefixes), x, N, id="gradient_prefixes"),
    row(WHILE, gradient(nested_maps), x, id="gradient_nested_maps"),
    row(WHILE, as_for_xla(gradient(scan)), x, id="gradient_scan_as_for_xla"),
    row(WHILE, gradient(gradient(scan)), x, id="second_derivative_scan", dynamic=False),
    row(WHILE, gradient(gradient(powers)), x[0], id="second_derivative_nested", dynamic=False),
    row("While", masked(keras.layers.LSTM), sequences, id="lstm"),
    row("While", masked(keras.layers.GRU), sequences, id="gru", dynamic=False),
]
