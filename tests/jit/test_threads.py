"""Python's threads, TF's inter-op threads and `tf.data`'s, all in our op at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, assert_scenario_agrees, in_tf, wave


def together(work, count=8):
    start = threading.Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda i: (start.wait(), work(i))[1], range(count)))


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "in_a_graph"])
def test_eight_threads_add_to_one_variable(wrap):
    total = tf.Variable(0)
    add = tf2hlo.jit_compile(lambda x: total.assign_add(x))
    call, one = wrap(add), tf.constant(1)
    seen = together(lambda _: [int(call(one)) for _ in range(300)])
    assert sorted(tf.nest.flatten(seen)) == list(range(1, 2401))
    assert add.cache_info().compilations == 1


WAYS = {
    "eager": tf2hlo.jit_compile,
    "in_a_graph": lambda f: tf.function(tf2hlo.jit_compile(f)),
    "as_a_cluster": lambda f: tf.function(tf2hlo.jit_compile(f, fallback=True)),
    "gpu": tf2hlo.jit_compile(backend="gpu-emulator"),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_variable_of_any_size_loses_no_update(way):
    total, one = tf.Variable(tf.zeros([4]), shape=[None]), tf.ones([4])
    add = WAYS[way](lambda x: (old := total.read_value(), total.assign(old + x))[0])
    calls = [lambda: add(one), lambda: total.assign_add(one)]
    together(lambda i: [calls[i == 0]() for _ in range(100)], 4)
    assert total.numpy().tolist() == [400] * 4


@pytest.mark.parametrize("gathered", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_no_append_is_lost_or_seen_in_part(way, gathered):
    log, count = tf.Variable([0], shape=[None]), tf.Variable(0)
    append = WAYS[way](lambda: log.assign(tf.concat([log, [count.assign_add(1)]], 0))[-1])
    lag = WAYS[way](lambda: log[-1] - count)
    if gathered:
        tf.gather(log, [0])
    results = together(lambda i: [int((append, lag)[i % 2]()) for _ in range(100)], 6)
    assert log.numpy().tolist() == list(range(301))
    assert set(tf.nest.flatten(results[1::2])) == {0}


def test_threads_share_one_split_function():
    total = tf.Variable(0)
    f = tf2hlo.jit_compile(lambda x: total.assign_add(in_tf(x * 2) - 1) * 0 + x, fallback=True)
    assert together(lambda i: sum(int(f(tf.constant(i))) for _ in range(30))) == [
        *range(0, 240, 30)
    ]
    assert (total.numpy(), f.cache_info().compilations) == (30 * 48, 2)


def test_threads_share_one_backward_pass():
    f = tf2hlo.jit_compile(tf.sin)

    def gradient(i):
        with tf.GradientTape() as tape:
            tape.watch(x := wave(3) + i)
            y = f(x)
        return tape.gradient(y, x)

    assert_same(together(gradient), [tf.cos(wave(3) + i) for i in range(8)])
    assert f.cache_info().compilations == 2


def test_parallel_branches_and_iterations_of_a_graph():
    def scenario(compile):
        square, x = compile(lambda x: tf.tanh(x @ x / 100)), wave(128, 128)
        other = compile(lambda x: tf.sin(x) @ x / 100)
        branches = tf.function(lambda x: [g(x + i) for i in range(4) for g in (square, other)])
        iterations = tf.function(lambda x: tf.map_fn(square, x, parallel_iterations=8))
        return together(lambda _: (branches(x), iterations(tf.stack([x, -x, x * 2, x + 1]))), 3)

    assert_scenario_agrees(scenario)


def test_a_parallel_map_over_a_dataset_of_many_sizes():
    def scenario(compile):
        f = compile(lambda size: tf.cumsum(tf.sin(tf.range(size, dtype=tf.float32))))
        return f, list(tf.data.Dataset.range(40).map(f, num_parallel_calls=4).prefetch(4))

    f, rows = scenario(tf2hlo.jit_compile)
    assert_same(rows, scenario(tf.function)[1])
    assert f.cache_info().compilations == 1
