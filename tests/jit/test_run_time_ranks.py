"""`tf.squeeze` and `==`, whose ranks depend on run-time sizes, and int32 sizes that wrap."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.kernels.array_inputs import wave, with_gradients
from tests.kernels.harness import assert_same, grappler_off

VECTORS = [[(n,), (m,)] for n, m in itertools.product((0, 1, 2, 3), repeat=2)]
COLUMNS = [[(n, 1), (m, 1)] for n, m in [(1, 1), (3, 3), (1, 3), (3, 1), (2, 3), (0, 0)]]
BLOCKS = [[(n, 3, m, k)] for n, m, k in itertools.product((1, 2), (1, 4), (1, 0, 5))]


def squared_error(x, y):
    return tf.reduce_mean(tf.square(tf.squeeze(x) - y[:, 0]))


def both_squeezed(x, y):
    return tf.reduce_mean(tf.tanh(tf.squeeze(x)) * tf.squeeze(y))


def in_a_call(x, y):
    return tf.reduce_sum(tf.function(lambda a: tf.sin(tf.squeeze(a)))(x) * y)


def in_a_branch(x, y):
    chosen = tf.cond(tf.size(y) > 1, lambda: tf.sin(tf.squeeze(x)) * 2, lambda: tf.squeeze(y))
    return tf.reduce_sum(chosen * chosen)


def in_a_loop(x, y):
    def step(i, total):
        product = tf.tanh(tf.squeeze(x + total)) * tf.squeeze(y)
        return i + 1, total + tf.reduce_mean(tf.reshape(product, [-1]))

    return tf.while_loop(lambda i, _: i < 2, step, [0, 0.0])[1]


def as_loop_state(x, y):
    def step(i, state):
        return i + 1, tf.squeeze(state[None] * y[:, 0])

    shapes = [tf.TensorShape([]), tf.TensorShape(None)]
    return tf.while_loop(lambda i, _: i < 2, step, [0, x], shapes)[1]


def mapped(x, y):
    return tf.map_fn(lambda row: tf.sin(tf.squeeze(x * row)), y)


def half_read(x, y):
    items = tf.TensorArray(tf.float32, 3, infer_shape=False)
    items = items.write(0, tf.squeeze(x)).write(2, tf.squeeze(y))
    return tf.reduce_sum(items.read(0) * 2), items.gather([2])


def concatenated(x, y):
    items = tf.TensorArray(tf.float32, 2, infer_shape=False)
    return items.write(0, tf.squeeze(x)).write(1, tf.squeeze(y)).concat()


def growing_state(x, y):
    shapes = [tf.TensorShape([]), tf.TensorShape(None)]
    return tf.while_loop(
        lambda i, _: i < tf.size(x), lambda i, s: (i + 1, s + y), [0, 0.0], shapes
    )[1]


def masked(x, y):
    return tf.reduce_sum(tf.cast(x == y, tf.float32) * x) + tf.reduce_sum(y)


def long_chain(x, y):
    for i in range(12):
        x = tf.squeeze(x) + tf.reduce_sum(tf.squeeze(y[i % 3 :]))
    return x


CASES = {
    "equal": (lambda x, y: (x == y, x != y, tf.reduce_all(x == y)), VECTORS),
    "where equal": (lambda x, y: tf.where(x == y, x, 7.0), VECTORS),
    "gradient of a mask": (with_gradients(masked), VECTORS),
    "matches": (lambda x, y: tf.gather(x, tf.squeeze(tf.where(x > 0))), VECTORS),
    "any axis": (lambda x: (tf.squeeze(x), tf.shape(tf.squeeze(x)), tf.rank(x[0] == x)), BLOCKS),
    "gradient of any axis": (with_gradients(lambda x: tf.sin(tf.squeeze(x))), BLOCKS),
    "product": (lambda x, y: tf.squeeze(x[:, None] * [1.0, 2.0]) @ tf.ones([2, 2]), VECTORS),
    "squeezed and equal": (lambda x, y: tf.squeeze(x) == tf.squeeze(y), COLUMNS),
    **{
        fn.__name__: (with_gradients(fn), COLUMNS)
        for fn in (
            squared_error,
            both_squeezed,
            in_a_call,
            in_a_branch,
            in_a_loop,
            mapped,
            half_read,
        )
    },
    **{
        fn.__name__: (fn, COLUMNS)
        for fn in (as_loop_state, growing_state, concatenated, long_chain)
    },
}


def agree(fn, calls, backend):
    specs = [
        tf.TensorSpec([sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes)])  # noqa: B905
        for shapes in zip(*calls, strict=True)
    ]
    plain = tf.function(fn, input_signature=specs, autograph=False)
    compiled = tf2hlo.jit_compile(plain, input_signature=specs, backend=backend)
    for shapes in calls:
        args = [wave(*shape) if 0 not in shape else np.zeros(shape, "f4") for shape in shapes]
        try:
            with grappler_off():
                expected = plain(*args)
        except tf.errors.InvalidArgumentError:
            with pytest.raises(tf.errors.InvalidArgumentError):
                compiled(*args)
        else:
            tf.nest.map_structure(assert_same, compiled(*args), expected)
    assert compiled.cache_info().compilations + compiled.cache_info().disk_hits == 1


BACKENDS = [
    "interpreter",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("cpu", "gpu-emulator")),
]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", CASES)
def test_one_program_gives_every_rank(name, backend):
    agree(*CASES[name], backend)


def test_a_variable_needs_fallback_only_where_its_rank_changes():
    v, specs = tf.Variable([0.0], shape=tf.TensorShape(None)), [tf.TensorSpec([None])]

    def fn(x):
        v.assign(tf.squeeze(x))

    compiled = tf2hlo.jit_compile(fn, input_signature=specs)
    compiled(wave(2))
    assert_same(v.numpy(), wave(2))
    with pytest.raises(tf.errors.UnimplementedError, match="pass `axis`"):
        compiled(wave(1))
    tf2hlo.jit_compile(fn, input_signature=specs, fallback=True)(wave(1))
    assert_same(v.numpy(), wave(1)[0])


def test_fit_with_a_last_batch_of_one():
    def fit(prepare):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
        model.compile("sgd", lambda y, p: tf.reduce_mean(tf.square(tf.squeeze(y) - tf.squeeze(p))))
        prepare(model).fit(wave(5, 2), wave(5), batch_size=2, shuffle=False, verbose=0)
        return model.get_weights()

    tf.nest.map_structure(assert_same, fit(tf2hlo.jit_compile_model), fit(lambda model: model))


WRAPPING = {
    "remainder": lambda n: tf.range(n * n % 7),
    "size": lambda n: tf.zeros([n * 65536 // 65536 % 9, tf.minimum(abs(n * n), 3)]),
    "small again": lambda n: tf.fill([n * 65536], 1.0)[:4],
    "offset": lambda n: tf.range(tf.where(n + (2**31 - 9) < 0, 2, 3)),
    "into a branch": lambda n: tf.cond(n > 0, lambda: n * n * 31, lambda: n),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", WRAPPING)
def test_int32_sizes_wrap(name, backend):
    calls = [[(n,)] for n in (3, 50_000, 65_536, 65_537)]
    agree(lambda x: WRAPPING[name](tf.shape(x)[0]), calls, backend)
