"""What the table of rows cannot show: one program for all sizes, lean HLO, and messages."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.kernels.array_inputs import i32, wave, with_gradients
from tests.kernels.harness import BACKENDS, assert_same
from tf2hlo import xla
from tf2hlo.compiler import Argument, XlaCompiler
from tf2hlo.graph import from_concrete_function
from tf2hlo.xla.backends import compile as compile_module

SCALAR = tf.TensorSpec([], tf.int32)


def floats(*shape):
    return tf.TensorSpec(shape, tf.float32)


def lower(fn, *specs):
    function = tf.function(lambda *args: tf.nest.flatten(fn(*args)), autograph=False)
    graph = from_concrete_function(function.get_concrete_function(*specs))
    arguments = [Argument("tensor", np.dtype(s.dtype.name), tuple(s.shape)) for s in specs]
    return XlaCompiler().compile(graph, arguments)


def compiled(backend, fn, *specs):
    result = lower(fn, *specs)
    executable = compile_module(result.module, backend)

    def run(*args):
        root = executable(*(np.asarray(args[index]) for index in result.parameters))
        return [root[place] for place in result.outputs]

    return run


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_program_slices_as_python_does(backend):
    def fn(x, begin, end, stride):
        part = x[begin:end:stride]
        where = {"begin": [begin], "end": [end], "strides": [stride]}
        return (
            part,
            tf.raw_ops.StridedSliceGrad(shape=tf.shape(x), dy=part, **where),
            tf.raw_ops.TensorStridedSliceUpdate(input=x, value=-part, **where),
        )

    run = compiled(backend, fn, floats(None), SCALAR, SCALAR, SCALAR)
    ends = (-6, -2, -1, 0, 1, 3, 6)
    for size, *key in itertools.product((0, 1, 5), ends, ends, (-2, -1, 1, 3)):
        x, chosen = wave(size), np.zeros(size, bool)
        chosen[slice(*key)] = True
        expected = x[slice(*key)], np.where(chosen, x, 0), np.where(chosen, -x, x)
        for got, want in zip(run(x, *i32(key)), expected, strict=True):
            assert_same(got, want, label=f"size {size}, {key}")


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_program_gives_the_gradient_of_every_broadcast(backend):
    fn = with_gradients(tf.multiply)
    run = compiled(backend, fn, floats(None, None), floats(None, None))
    pairs = [(3, 3), (1, 3), (3, 1), (1, 1), (0, 1), (0, 0)]
    for rows, columns in itertools.product(pairs, repeat=2):
        args = [wave(*shape) for shape in zip(rows, columns, strict=True)]
        expected = tf.nest.flatten(fn(*map(tf.constant, args)))
        for got, want in zip(run(*args), expected, strict=True):
            assert_same(got, want, label=f"{rows} by {columns}")


def test_gradients_under_one_run_time_batch_stay_symbolic():
    def loss(x, scale):
        y = tf.concat([x * scale, x], 1)
        y -= tf.reduce_mean(y, 1, keepdims=True)
        return tf.reduce_prod(y, 1) * tf.reduce_sum(tf.gather(y, [0, 2], axis=1), 1)

    text = lower(with_gradients(loss), floats(None, 4), floats(4)).module.to_text()
    assert "reduce-window" not in text
    assert "define-size" not in text


@pytest.mark.slow
def test_many_run_time_sizes_keep_short_expressions():
    def fn(x, shape, paddings):
        y = with_gradients(lambda x: tf.broadcast_to(x, shape))(x)
        return y, tf.space_to_batch_nd(
            tf.reshape(x, [1, 2, 1, 3, 1, 1, 1]), [1, 1, 2, 1, 2, 1], paddings
        )

    args = wave(2, 3, *[1] * 9), i32([2, 2, 3, *[1] * 7, 2, 2]), i32([[0, 0]] * 2 + [[0, 1]] * 4)
    run = compiled("cpu", fn, *(tf.TensorSpec(x.shape, x.dtype) for x in args))
    expected = tf.nest.flatten(fn(*map(tf.constant, args)))
    for got, want in zip(run(*args), expected, strict=True):
        assert_same(got, want)


def test_shifted_slices_get_the_same_size():
    result = lower(lambda x: (x[1:], x[:-1]), floats(None))
    first, second = result.module.entry.root.shape.elements
    assert first == second


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("fn", "index", "message"),
    [
        (tf.gather, -7, r"GatherV2 '.*': the index -7 is not in \[0, 1\)"),
        (lambda x, i: x[i], 4, "the index 4 is outside a size of 1"),
        (lambda x, i: tf.squeeze(x), 0, "must be fixed here; pass `axis` to tf.squeeze"),
    ],
)
def test_messages_name_the_cause(backend, fn, index, message):
    run = compiled(backend, fn, floats(None), SCALAR)
    with pytest.raises(xla.ExecutionError, match=message):
        run(wave(1), i32(index))


@pytest.mark.parametrize("backend", BACKENDS)
def test_many_sizes_that_are_sums_are_not_multiplied_out(backend):
    x, borders = wave(2, 3, *[1] * 14), i32([[1, 0], [0, 2], *[[0, 0]] * 13, [1, 1]])
    specs = floats(*[None] * 16), tf.TensorSpec([16, 2], tf.int32)
    module = xla.parse_hlo(lower(tf.pad, *specs).module.to_text())
    assert_same(compile_module(module, backend)(x, borders)[0], np.pad(x, borders))
