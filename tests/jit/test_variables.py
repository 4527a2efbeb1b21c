"""Variables and random streams, under threads too."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, assert_scenario_agrees, scenarios, wave


def later_assignments_are_seen(compile):
    v = tf.Variable(wave(3))
    f = compile(lambda x: x * v)
    return [f(wave(3)), f(wave(3)), v.assign(wave(3) + 2) + 0, f(wave(3))]


def earlier_reads_keep_their_values(compile):
    v = tf.Variable(wave(100, 200))
    f = compile(lambda x: (v.read_value(), v.assign_add(x), v.assign(v * 2)))
    seen = []
    for _ in range(5):
        seen += [v.read_value(), f(v.read_value())]
    return [*seen, v.read_value()]


def variables_as_arguments(compile):
    a, b = tf.Variable(1.0), tf.Variable(10.0)

    @compile
    def f(first, second):
        first.assign_add(1.0)
        second.assign(second * 2)
        return first + second

    return [f(*pair) for pair in [(a, b), (b, a), (a, a), (a, b), (b, b), (a, a)]] + [a + 0, b + 0]


def created_on_the_first_call(compile):
    made = []

    @compile
    def f(x):
        if not made:
            made.append(tf.Variable(tf.ones([3])))
        return made[0].assign_add(x)

    return [f(wave(3)), f(wave(3))]


def created_from_an_argument(compile):
    made = []

    @compile
    def f(x):
        if not made:
            made.append(tf.Variable(2 * x))
            made.append(tf.Variable(made[0] + 1))
        return made[0].assign_add(x) * made[1]

    return [f(wave(3)), f(wave(3) + 1)]


def assignments_that_change_the_shape(compile):
    rows, anything = (
        tf.Variable(wave(1, 2), shape=[None, 2]),
        tf.Variable(1.0, shape=tf.TensorShape(None)),
    )

    @compile
    def f(x):
        rows.assign(tf.concat([rows, x], 0))
        return anything.assign(tf.stack([anything, -anything]))

    return [[f(wave(2, 2)) for _ in range(3)], rows.read_value(), anything.read_value()]


def appends_beside_tf_and_other_updates(compile):
    rows, count = tf.Variable(wave(0, 3), shape=[None, 3]), tf.Variable(0)
    append = compile(lambda x: (rows.assign(tf.concat([rows, x], 0)), count.assign_add(1)))
    scale, clear = compile(lambda x: rows.assign(rows * x)), compile(lambda: rows.assign(rows[:0]))
    seen = []
    for size in (0, 2, 1, 6000, 1, 1):
        seen += [append(wave(size, 3)), rows.read_value(), scale(wave(1, 3))]
        seen += [tf.function(append)(wave(1, 3)), compile(tf.function(append))(wave(1, 3))]
        rows.scatter_update(tf.IndexedSlices(wave(1, 3) + size, [0]))
    return [seen, rows.read_value(), clear(), rows.read_value()]


def gathered_from_by_tf(compile):
    table = tf.Variable(wave(300, 100))
    read, write = (
        compile(lambda: tf.reduce_sum(table, 0)),
        compile(lambda: table.assign(table * 0.5)[0]),
    )
    seen = []
    for _ in range(5):
        seen += [tf.gather(table, [1]), read(), table.read_value(), write()]
        tf.raw_ops.DisableCopyOnRead(resource=table.handle)
    return seen


def empty_variable(compile):
    v = tf.Variable(wave(0, 2))
    f = compile(lambda: v.assign_add(v))
    return [f(), f(), compile(lambda: v + 1)()]


def seeded_streams_restart_with_set_seed(compile):
    tf.random.set_seed(3)
    f = compile(lambda: (tf.random.uniform([3], seed=1), tf.random.uniform([2])))
    outer = tf.function(lambda: [f(), f()])
    seen = [f(), f(), f(), outer(), outer()]
    tf.random.set_seed(3)
    seen += [f(), f(), outer()]
    tf.random.set_seed(None)
    return seen


@pytest.mark.parametrize("scenario", scenarios(globals()))
def test_agrees_with_tf_function(scenario):
    assert_scenario_agrees(scenario, atol=1e-4)


def test_unseeded_streams_differ():
    tf.random.set_seed(None)
    f, g = (tf2hlo.jit_compile(lambda: tf.random.uniform([4])) for _ in range(2))
    assert len({x.numpy().tobytes() for x in (f(), f(), g(), g())}) == 4


def test_an_argument_that_is_also_captured():
    v, other = tf.Variable(1.0), tf.Variable(1.0)
    f = tf2hlo.jit_compile(lambda u: [u.assign_add(1.0) + 0, v.assign_add(10.0) + 0])
    assert_same(
        [f(other), f(v), f(v)],
        [[np.float32(x) for x in row] for row in [(2, 11), (12, 22), (23, 33)]],
    )
    outer = tf.function(f)
    outer(other)
    with pytest.raises(tf.errors.InvalidArgumentError, match="one variable"):
        outer(v)
    assert v == 43


def test_an_empty_argument_that_is_also_captured():
    v = tf.Variable(wave(0), shape=[None])
    f = tf2hlo.jit_compile(lambda u: [x.assign(tf.concat([x, [1.0]], 0)) for x in (u, v)])
    outer = tf.function(f).get_concrete_function(tf.Variable(wave(0), shape=[None]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="one variable"):
        outer(v)


def test_a_failed_check_changes_no_variable():
    v = tf.Variable([1.0, 2.0])
    f = tf2hlo.jit_compile(
        lambda x: v.assign_add(tf.debugging.check_numerics(x, "x", name="guard"))
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="guard"):
        f(tf.constant([1.0, np.nan]))
    assert f(tf.ones(2)).numpy().tolist() == [2, 3]


def test_freeze_makes_constants_of_what_is_only_read():
    weight, calls = tf.Variable(2.0), tf.Variable(0)
    f = tf2hlo.jit_compile(lambda x: (x * weight, calls.assign_add(1)), freeze=True)
    assert [x.numpy() for x in f(tf.constant(3.0))] == [6, 1]
    weight.assign(5.0)
    assert [x.numpy() for x in f(tf.constant(3.0))] == [6, 2]
    assert len(f.lower(tf.constant(3.0)).entry.parameters) == 2


def buffer_of(variable):
    """The address of the variable's buffer, which a copy would change."""
    tf.raw_ops.DisableCopyOnRead(resource=variable.handle)
    return np.asarray(memoryview(variable.read_value())).ctypes.data


@pytest.mark.parametrize("gathered", [False, True])
@pytest.mark.parametrize("updates", [False, True])
def test_weights_stay_where_they_are(gathered, updates):
    v = tf.Variable(wave(300, 300))
    f = tf2hlo.jit_compile(lambda: tf.reduce_sum(v.assign(-v) if updates else v))
    for _ in range(4):
        if gathered:
            tf.gather(v, [0])
        f()
    # Freed buffers are soon used again, so one look at the end would prove nothing.
    for _ in range(3):
        before = buffer_of(v)
        if gathered:
            tf.gather(v, [0])
        f()
        assert buffer_of(v) == before
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: f(), range(201)))
    assert buffer_of(v) == before


def test_calls_under_a_tape_share_the_weights():
    v = tf.Variable(wave(300, 300))
    f = tf2hlo.jit_compile(lambda: tf.reduce_sum(v))
    before = buffer_of(v)
    with tf.GradientTape() as tape:
        total = f() + f() + f()
    assert buffer_of(v) == before
    assert tape.gradient(total, v)[0, 0] == 3


def test_threads_compile_once_and_lose_no_update():
    a, b = tf.Variable(0), tf.Variable(0)
    forth = tf2hlo.jit_compile(lambda: [a.assign_add(1), b + 0])
    back = tf2hlo.jit_compile(lambda: [b.assign_add(1), a + 0])
    start = threading.Barrier(8)

    def work(i):
        start.wait()
        for _ in range(300):
            (forth if i % 2 else back)()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert (a.numpy(), b.numpy()) == (1200, 1200)
    assert forth.cache_info().compilations == back.cache_info().compilations == 1


def test_readers_see_whole_values_while_tf_works_on_the_variable():
    v = tf.Variable(tf.zeros([200, 200]))
    spread = tf2hlo.jit_compile(lambda: tf.reduce_max(v) - tf.reduce_min(v))
    ones = tf.ones(v.shape)

    def gather_then_save():
        tf.gather(v, [0])
        tf.raw_ops.DisableCopyOnRead(resource=v.handle)  # As writing a checkpoint does.
        return v.read_value()

    jobs = [spread, lambda: v.assign_add(ones), spread, gather_then_save]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: jobs[i % 4](), range(800)))
    assert not np.any(results[::2])
    assert v[0, 0] == 200


def test_code_and_variables_die_with_their_function():
    v = tf.Variable(1.0)
    f = tf2hlo.jit_compile(lambda x, u=v: x + u)
    result = f(wave(3))
    (trace,) = f._traces.values()
    (specialisation,) = trace._specialisations.values()
    alive = [weakref.ref(x) for x in (specialisation.program.executable, v)]
    del f, v, trace, specialisation
    for _ in range(2):
        gc.collect()
    assert [x() for x in alive] == [None, None]
    assert_same(result, wave(3) + 1)
