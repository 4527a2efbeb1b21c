"""What is kept in memory, when it goes, and the warning about compiling too often."""

import gc
import itertools
import warnings
import weakref

import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, in_tf, wave
from tests.jit.test_gradients import first_derivative
from tf2hlo.jit import trace
from tf2hlo.jit.runtime import code_cache, table


def registered():
    for _ in range(3):
        gc.collect()
    table.remove_retired()
    return set(table._registered)


USES = {
    "in_a_graph": lambda f, w: tf.function(tf2hlo.jit_compile(f))(wave(3)),
    "with_a_gradient": lambda f, w: first_derivative(tf2hlo.jit_compile(f), [w], wave(3)),
    "split": lambda f, w: tf2hlo.jit_compile(lambda x: f(in_tf(x)), fallback=True)(wave(3)),
}


@pytest.mark.parametrize("use", USES)
def test_code_and_variables_are_freed(use):
    def run():
        w = tf.Variable(2.0)
        USES[use](lambda x: {"y": x * w}, w)
        return weakref.ref(w)

    before, variable = registered(), run()
    assert registered() <= before and variable() is None


def test_the_least_recently_called_gives_up_its_code_and_keeps_its_stream(monkeypatch):
    monkeypatch.setattr(code_cache, "MAX_LOADED", 2)
    monkeypatch.setattr(code_cache, "_loaded", weakref.WeakSet())

    def scenario(compile):
        f = compile(lambda size: tf.random.uniform([size], seed=1))
        return f, [f(size) for size in (1, 2, 1, 3, 1, 2)]

    before = registered()
    f, draws = scenario(tf2hlo.jit_compile)
    assert_same(draws, scenario(tf.function)[1])
    assert (f.cache_info().compilations, len(registered() - before)) == (4, 2)


def test_programs_for_values_are_bounded(monkeypatch):
    monkeypatch.setattr(trace, "_MAX_SPECIALISATIONS", 2)
    f, x = tf2hlo.jit_compile(tf.reduce_sum, backend="interpreter"), wave(2, 3, 4)
    before = registered()
    for axis in (0, 1, 2, 0):
        assert_same(f(x, tf.constant(axis)), tf.reduce_sum(x, axis))
    assert len(registered() - before) == 2


ORDERS = list(itertools.permutations(range(4)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (lambda i: {"x": wave(i, 1, 1, 1)}, r"'x' was .*\(4, 1.* is .*\(5, 1.*input_signature"),
        (
            lambda i: {"scale": i / 2, "x": wave(i % 2, 1, 1, 1)},
            r"'scale' was .*2\.0.*2\.5.*tensors",
        ),
        (lambda i: {"order": tf.constant(ORDERS[i])}, "each value of the argument 'order'"),
    ],
)
def test_repeated_compilation_warns_once_and_names_the_argument(changes, message):
    @tf2hlo.jit_compile(backend="interpreter")
    def turn(x, order, scale):
        return tf.transpose(x, order) * scale

    usual = {"x": wave(1, 1, 1, 1), "order": tf.range(4), "scale": 1.0}
    with pytest.warns(RuntimeWarning, match=message) as caught:
        for i in range(8):
            turn(**usual | changes(i))
    (warning,) = (str(x.message) for x in caught if x.category is RuntimeWarning)
    assert "'turn'" in warning and warning.count("the argument") == 1


def test_many_sizes_of_one_program_do_not_warn():
    f = tf2hlo.jit_compile(tf.sin, reduce_retracing=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        assert [len(f(wave(size))) for size in range(10)] == list(range(10))
