"""Arrays that are sliced, updated and stacked again, as key-value caches are."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.tf2xla.python.xla import dynamic_update_slice

import tf2hlo

LAYERS, LENGTH = 3, 50


def layer(x, cache, position):
    keys, values = (
        dynamic_update_slice(cache[:, side], x[:, None] * (side + 1), [0, position, 0])
        for side in range(2)
    )
    weights = tf.nn.softmax(tf.einsum("bd,bsd->bs", x, keys))
    return tf.einsum("bs,bsd->bd", weights, values), tf.stack([keys, values], 1)


def restacked(x, cache, position):
    caches = []
    for number in range(LAYERS):
        x, own = layer(x, cache[:, number], position)
        caches.append(own)
    return x, tf.stack(caches, 1)


def unstacked(x, cache, position):
    caches = tf.unstack(cache, axis=1)
    for number in (2, 0):
        x, caches[number] = layer(x, caches[number], position)
    return x, tf.stack(caches, 1)


def reordered(x, cache, position):
    x, new = restacked(x, cache, position)
    return x, tf.stack(tf.unstack(new, axis=1)[::-1], 1)


def reading_the_old_one_last(x, cache, position):
    x, new = restacked(x, cache, position)
    return x + tf.reduce_sum(cache[:, 0, 1], 1), new


def updating_a_short_axis(x, cache, position):
    """The start is clamped to the slice, not to the cache."""
    first = dynamic_update_slice(cache[:, :2], cache[:, 2:] + 1, [0, position, 0, 0, 0])
    return x, tf.concat([first, cache[:, 2:]], 1)


def appended_then_moved(x, cache, position):
    """As transformers does it: the new position goes behind the others, and later to its place."""
    caches = []
    for past in tf.unstack(cache, axis=1):
        keys, values = (
            tf.concat([old, x[:, None] * (side + 1)], 1)
            for side, old in enumerate(tf.unstack(past, axis=1))
        )
        x = tf.einsum("bs,bsd->bd", tf.nn.softmax(tf.einsum("bd,bsd->bs", x, keys)), values)
        present = tf.stack([keys, values], 1)
        start = [0, 0, position, 0]
        caches.append(dynamic_update_slice(present[:, :, :-1], present[:, :, -1:], start))
    return x, tf.stack(caches, 1)


IN_PLACE = [restacked, unstacked, appended_then_moved]
STEPS = [*IN_PLACE, reordered, reading_the_old_one_last, updating_a_short_axis]


def arrays(batch):
    rng = np.random.default_rng(0)
    shapes = (batch, 96), (batch, LAYERS, 2, LENGTH, 96)
    return [tf.constant(rng.standard_normal(shape) / 4, tf.float32) for shape in shapes]


def decoding(step):
    def decode(x, cache):
        for position in tf.range(LENGTH - 3, LENGTH + 2):
            x, cache = step(x, cache, position)
        return x, cache

    return decode


def agree(got, want):
    for a, b in zip(got, want, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


def large_kernels(compiled, *arguments):
    """Those in a loop that write a layer's keys or more."""
    kernels = compiled.profile(*arguments).kernels
    wide = [k.work for k in kernels if k.launches > 1 and f"{LENGTH}," in k.work.split(":")[0]]
    longer = [k.work for k in kernels if f"{LENGTH + 1},96" in k.work]
    return [work for work in wide + longer if "dynamic-update-slice" not in work]


@pytest.mark.parametrize("batch", [1, 2, None])
@pytest.mark.parametrize("step", STEPS)
def test_in_a_loop(step, batch):
    given = arrays(batch or 2)
    specs = [tf.TensorSpec([batch, *x.shape[1:]]) for x in given]
    compiled = tf2hlo.jit_compile(decoding(step), input_signature=specs)
    agree(compiled(*given), tf.function(decoding(step), jit_compile=True)(*given))
    if step in IN_PLACE and batch:
        assert not large_kernels(compiled, *given)
        assert "concatenate" not in "".join(
            line for line in compiled.explain(*given).splitlines() if f"{LENGTH},96" in line
        )


@pytest.mark.parametrize("step", STEPS)
def test_in_a_variable(step):
    x, start = arrays(2)
    cache = tf.Variable(start)

    @tf2hlo.jit_compile
    def advance(x, position):
        x, new = step(x, cache.value(), position)
        cache.assign(new)
        return x

    want = tf.function(step, jit_compile=True)(x, start, tf.constant(7))
    agree([advance(x, tf.constant(7)), cache], want)
