"""A few rows of a large variable cost what those rows do, and a failed call takes them back."""

from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, wave

ROWS, WIDTH = 4000, 16
TABLE_BYTES = 4 * ROWS * WIDTH


def added(v, rows, values):
    v.scatter_add(tf.IndexedSlices(values, rows))


def added_then_replaced(v, rows, values):
    added(v, rows, values)
    v.scatter_update(tf.IndexedSlices(2 * tf.gather(v, rows[:2]), rows[:2]))


def one_row_assigned(v, rows, values):
    v.scatter_nd_update(rows[-1:, None], values[-1:])


def added_in_a_branch(v, rows, values):
    tf.cond(rows[0] >= 0, lambda: added(v, rows, values), lambda: None)


def added_with_the_old_value_kept(v, rows, values):
    old = v.read_value()
    added_then_replaced(v, rows, values)
    return tf.reduce_sum(tf.abs(old - v), 0)


IN_PLACE = [added, added_then_replaced, one_row_assigned]
INDICES = {
    "few": [7, 0, ROWS - 1, 7],
    "more than the rows": np.arange(2 * ROWS)[::-1] % (ROWS - 5),
}


def checked(update):
    """A function that checks all of a variable after the update, and the variable."""
    v = tf.Variable(wave(ROWS, WIDTH))

    def step(rows, values):
        extra = update(v, rows, values)
        total = tf.debugging.check_numerics(tf.reduce_max(tf.abs(v), 1), "table", name="guard")
        return total if extra is None else (total, extra)

    return step, v


def moved_by_copies(function, *arguments):
    rows = [x for x in function.profile(*arguments).kernels if x.work.startswith("copies")]
    return sum(x.bytes for x in rows)


@pytest.mark.parametrize("any_count", [False, True])
@pytest.mark.parametrize("indices", INDICES)
@pytest.mark.parametrize("update", [*IN_PLACE, added_in_a_branch, added_with_the_old_value_kept])
def test_a_failed_check_takes_back_the_rows(update, indices, any_count):
    rows = tf.constant(INDICES[indices], tf.int32)
    values = np.array(wave(len(rows), WIDTH))
    specs = [tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, WIDTH])] if any_count else None
    (plain, want), (step, v) = checked(update), checked(update)
    f = tf2hlo.jit_compile(step, input_signature=specs)
    bad = values.copy()
    bad[-1, 3] = np.inf
    for _ in range(2):
        before = v.numpy()
        with pytest.raises(tf.errors.InvalidArgumentError, match="guard"):
            f(rows, bad)
        np.testing.assert_array_equal(v.numpy(), before)
        assert_same([f(rows, values), v + 0], [plain(rows, values), want + 0])


@pytest.mark.parametrize("update", IN_PLACE)
def test_the_table_is_not_copied(update):
    f = tf2hlo.jit_compile(checked(update)[0])
    assert moved_by_copies(f, tf.constant(INDICES["few"]), wave(4, WIDTH)) < TABLE_BYTES / 10


def test_no_other_thread_sees_rows_that_are_taken_back():
    step, v = checked(added)
    f, rows, before = tf2hlo.jit_compile(step), tf.constant([7]), v.numpy()

    def fail_often():
        for _ in range(500):
            with pytest.raises(tf.errors.InvalidArgumentError, match="guard"):
                f(rows, tf.fill([1, WIDTH], np.inf))

    with ThreadPoolExecutor(1) as pool:
        failures = pool.submit(fail_often)
        while not failures.done():
            np.testing.assert_array_equal(v.sparse_read(rows)[0], before[7])
        failures.result()


def adagrad_step(first_accumulator):
    table = tf.Variable(wave(ROWS, WIDTH))
    optimizer = keras.optimizers.Adagrad(0.1, first_accumulator, epsilon=0.0)

    def step(rows):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.gather(table, rows) ** 2)
        optimizer.apply_gradients([(tape.gradient(loss, table), table)])
        return loss

    return step, table


@pytest.mark.parametrize("first_accumulator", [0.1, 0.0])  # Zeros take the other branch.
def test_adagrad_neither_copies_its_accumulator_nor_stores_its_root(first_accumulator):
    (plain, want), (step, table) = (adagrad_step(first_accumulator) for _ in range(2))
    f, rows = tf2hlo.jit_compile(step), tf.constant([7, 0, ROWS - 1])
    for _ in range(2):
        assert_same([f(rows), table + 0], [plain(rows), want + 0])
    assert f"f32[{ROWS},{WIDTH}]: add, sqrt" not in f.explain(rows)
    assert not first_accumulator or moved_by_copies(f, rows) < TABLE_BYTES / 10
