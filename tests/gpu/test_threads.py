"""Each primitive of a thread against NumPy. On hardware this checks the emulator's model too."""

import numpy as np
import pytest

from tests.gpu.launching import run_script
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import given, lane, local_array, value_of, vector_of
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.ir import dtypes


@script
def _reverse_each_block(x):
    tile, t = threads.shared_array(x.dtype, 96), threads.thread()
    tile[t] = x[96 * threads.block() + t]
    threads.barrier()
    x[96 * threads.block() + t] = tile[95 - t]


def test_a_block_shares_memory_across_a_barrier():
    x = np.arange(3 * 96, dtype=np.float32).reshape(3, 96)
    np.testing.assert_array_equal(run_script(_reverse_each_block, 3, 96, x)[0], x[:, ::-1])


@script
def _rotate_each_warp(x):
    x[threads.thread()] = threads.shuffle(x[threads.thread()], threads.thread() + 5)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "float32", "int64", "float64"])
def test_shuffles_move_every_width(dtype):
    x = np.random.default_rng(0).integers(-2, 3, (2, 32)).astype(dtype)
    np.testing.assert_array_equal(run_script(_rotate_each_warp, 1, 64, x)[0], np.roll(x, -5, 1))


@script
def _vote(x, votes):
    votes[threads.thread()] = threads.ballot(x[threads.thread()])


def test_a_ballot_has_a_bit_for_each_lane():
    x = np.random.default_rng(0).random((2, 32)) < 0.5
    _, votes = run_script(_vote, 1, 64, x, np.zeros((2, 32), np.uint32))
    expected = np.packbits(x, axis=1, bitorder="little").view(np.uint32)
    np.testing.assert_array_equal(votes, expected.repeat(32, 1))


@script
def _count(x, counts):
    own, t = threads.shared_array(dtypes.S32, 4), threads.thread()
    if t < 4:
        own[t] = 0
    threads.barrier()
    own.atomic("add", x[64 * threads.block() + t], 1)
    threads.barrier()
    if t < 4:
        counts.atomic("fadd", t, own[t].astype(dtypes.F32))


def test_atomics_work_in_both_memories():
    x = np.random.default_rng(0).integers(0, 4, 5 * 64, np.int32)
    _, counts = run_script(_count, 5, 64, x, np.zeros(4, np.float32))
    np.testing.assert_array_equal(counts, np.bincount(x))


@script
def _invert_permutation(x):
    own = local_array(dtypes.S32, 4)
    for i in loop(4):
        own[x[i]] = i
    for i in range(4):
        x[i] = own[i]


def test_a_thread_has_arrays_of_its_own():
    x = np.array([2, 0, 3, 1], np.int32)
    np.testing.assert_array_equal(run_script(_invert_permutation, 1, 1, x)[0], np.argsort(x))


@pytest.mark.parametrize("count", [1, 2, 4])
def test_asynchronous_copies_arrive_by_groups(count):
    @script
    def copy(x, y):
        tile, t = threads.shared_array(dtypes.S32, 64 * count), threads.thread()
        for group in range(2):
            at = (32 * group + t) * count
            threads.copy_async((tile + at).value, (x + at).value, 4 * count, value_of(t % 3 != 0))
            threads.commit_copies()
        for group in range(2):
            threads.await_copies(1 - group)
            threads.barrier()
            for i in range(count):
                y[(32 * group + t) * count + i] = tile[(32 * group + 31 - t) * count + i]

    x = np.arange(1, 64 * count + 1, dtype=np.int32).reshape(2, 32, count)
    expected = (x * (np.arange(32)[:, None] % 3 != 0))[:, ::-1]
    np.testing.assert_array_equal(run_script(copy, 1, 32, x, np.zeros_like(x))[1], expected)


@script
def _round(x):
    x.view(dtypes.U32)[threads.thread()] = threads.round_to_tf32(x[threads.thread()])


def test_tf32_rounds_ties_away_from_zero():
    step = 2.0**-10
    x = np.array([1 + step / 2, -1 - step / 2, 1 + step / 4, 3, np.inf, np.nan], np.float32)
    expected = [1 + step, -1 - step, 1, 3, np.inf, np.nan]
    np.testing.assert_array_equal(run_script(_round, 1, len(x), x)[0], expected)


@pytest.mark.parametrize("dtype", [dtypes.F32, dtypes.F16, dtypes.BF16], ids=str)
def test_tensor_cores_multiply_tiles(dtype):
    @script
    def multiply(a, b, c):
        """Each row of `a`, and each column of the right side, is eight words."""
        group, member = threads.thread() // 4, threads.thread() % 4
        left = [value_of(a[8 * (group + down) + member + on]) for on in (0, 4) for down in (0, 8)]
        right = [value_of(b[8 * group + member + on]) for on in (0, 4)]
        places = [8 * (group + down) + 2 * member + on for down in (0, 8) for on in (0, 1)]
        sums = value_of(vector_of([c[at] for at in places]))
        sums = given(threads.multiply_tiles(dtype, left, right, sums))
        for number, at in enumerate(places):
            c[at] = lane(sums, number)

    rng, depth = np.random.default_rng(0), 32 // dtype.itemsize
    a, b, c = (rng.integers(-9, 9, shape) for shape in ((16, depth), (8, depth), (16, 8)))
    words = (x.astype(dtype).view(np.uint32) for x in (a, b))
    *_, result = run_script(multiply, 1, 32, *words, c.astype(np.float32))
    np.testing.assert_array_equal(result, a @ b.T + c)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_warp_loads_four_matrices(transposed):
    @script
    def load(x, y):
        rows, own = threads.shared_array(dtypes.U32, 128), 4 * threads.thread()
        for i in range(4):
            rows[own + i] = x[own + i]
        threads.barrier()
        for number, word in enumerate(threads.load_matrices((rows + own).value, transposed)):
            y[32 * number + threads.thread()] = given(word)

    x = np.arange(256, dtype=np.uint16).reshape(4, 8, 8)
    _, y = run_script(load, 1, 32, x.view(np.uint32), np.zeros((4, 8, 4), np.uint32))
    np.testing.assert_array_equal(y.view(np.uint16), x.swapaxes(1, 2) if transposed else x)


def test_a_block_votes():
    @script
    def vote(y):
        holds = threads.any_in_block(threads.thread() == 70 + 50 * threads.block())
        y[96 * threads.block() + threads.thread()] = holds.astype(dtypes.S32)

    (y,) = run_script(vote, 2, 96, np.full((2, 96), -1, np.int32))
    np.testing.assert_array_equal(y, [[1] * 96, [0] * 96])
