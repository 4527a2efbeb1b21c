"""What the judge lets pass, and what it does not."""

import time

import numpy as np
import pytest
import tensorflow as tf

from tests.cpu.oracle import build
from tests.fuzz.disturbance import Disturbance
from tests.fuzz.graph_reference import Replay
from tests.fuzz.hlo import judge_module
from tests.fuzz.judge import difference, judge
from tests.kernels.harness import grappler_off
from tf2hlo import xla

F = np.float32
TENTHS = np.full((1, 100_000), 0.1, F)
CANCELLING = F([[1e6, 0.1, -1e6], [0.1, 0.2, 0.3], [1, 2, 3], [0, 0, 0]])
SWALLOWING = F([[1e15, -1e15, 5.5, 5.5]])
# A program for HLO, and the same for TF.
SUM = (lambda b, x: b.reduce_with("add", x, [1]), lambda x: tf.reduce_sum(x, 1))
SCAN = (lambda b, x: b.scan(x, "add", 1), lambda x: tf.cumsum(x, 1))
SQUARES = (
    lambda b, x: b.dot_general(x, x, ([1], [1]), ([0], [0])),
    lambda x: tf.einsum("ij,ij->i", x, x),
)
ROOT = (lambda b, x: b.sqrt(SUM[0](b, x)), lambda x: tf.sqrt(SUM[1](x)))
FLOOR = (lambda b, x: SUM[0](b, x).astype("i4"), lambda x: tf.cast(SUM[1](x), tf.int32))
NEAR_FIVE = (lambda b, x: b.abs(SUM[0](b, x) - 5) < 4, lambda x: tf.abs(SUM[1](x) - 5) < 4)
EXP = (lambda b, x: b.exp(x), tf.exp)
NEGATE = (lambda b, x: -x, tf.negative)
PLACES = (
    lambda b, x: b.nonzero(SUM[0](b, x) >= 1).astype("i8"),
    lambda x: tf.where(SUM[1](x) >= 1)[:, 0],
)
NEAR_ONE = F([[0.7, 0.3], [0.7, 0.9], [0.5, 0.5]])
CASES = {
    "a large element excuses no other": (NEGATE, F([-1e6, 5, -3]), F([1e6, 5, 0.1]), "mismatch"),
    "a sum whose terms cancel": (SUM, CANCELLING, F([0.125, 0.6, 6, 0]), "agrees"),
    "its neighbour": (SUM, CANCELLING, F([0.125, 0.6001, 6, 0]), "mismatch"),
    "a small term that large ones swallow": (NEAR_FIVE, SWALLOWING, np.array([True]), "agrees"),
    "a whole sum": (SUM, CANCELLING, F([0.1, 0.6, 6.0000005, 0]), "mismatch"),
    "a sum of zeros": (SUM, CANCELLING, F([0.1, 0.6, 6, 1e-30]), "mismatch"),
    "whole numbers beyond 2^24": (SUM, F([[2**24, 1, 1]]), F([2**24]), "agrees"),
    "a long sum within 1e-5": (SUM, TENTHS, F([10_000.09]), "agrees"),
    "a long sum that drifts": (SUM, TENTHS, F([10_000.12]), "mismatch"),
    "nearer the truth than the reference": (SCAN, TENTHS, F(np.cumsum(TENTHS, 1, "f8")), "agrees"),
    "far further from it": (SCAN, TENTHS, np.cumsum(TENTHS, 1) * F(1.001), "mismatch"),
    "the sign of a sum of squares": (SQUARES, F([[1e-6, 0], [9, 9]]), F([-1e-12, 162]), "mismatch"),
    "a NaN that hangs on rounding": (ROOT, CANCELLING[:2], F([np.nan, 0.6**0.5]), "agrees"),
    "a NaN beside it": (ROOT, CANCELLING[:2], F([np.nan, np.nan]), "mismatch"),
    "an overflow in one order": (SUM, F([[3e38, 3e38, -3e38]]), F([np.inf]), "agrees"),
    "an overflow in none": (SUM, F([[1e38, 1e38, -1e38]]), F([np.inf]), "mismatch"),
    "a cast that hangs on rounding": (FLOOR, NEAR_ONE, np.int32([0, 1, 1]), "agrees"),
    "a cast that does not": (FLOOR, NEAR_ONE, np.int32([0, 0, 1]), "mismatch"),
    "a cast of an exact sum": (FLOOR, NEAR_ONE, np.int32([1, 1, 0]), "mismatch"),
    "a cast that moves too far": (FLOOR, NEAR_ONE, np.int32([9, 1, 1]), "mismatch"),
    "another type, though it moves": (FLOOR, NEAR_ONE, np.int64([1, 1, 1]), "mismatch"),
    "another shape, though it moves": (FLOOR, NEAR_ONE, np.int32([1, 1]), "mismatch"),
    "an error, though it moves": (FLOOR, NEAR_ONE, "InvalidArgumentError", "mismatch"),
    "a shape that hangs on rounding": (PLACES, NEAR_ONE, np.int64([1, 2]), "skipped"),
    "a shape that does not": (PLACES, NEAR_ONE[1:], np.int64([1]), "mismatch"),
    "a function's last places": (EXP, F([0, 1]), F([0.99999994, 2.718282]), "agrees"),
    "more than those": (EXP, F([0, 1]), F([1, 2.7183]), "mismatch"),
}


def judge_hlo(got, body, x):
    program = build(body, [x], False)
    return judge_module(got, xla.HloModule(program.name, program), [x])


def judge_tf(got, body, x):
    traced = tf.function(body, autograph=False).get_concrete_function(x := tf.constant(x))
    with grappler_off():
        want, replay = [traced(x).numpy()], Replay(traced, None)
    return judge(got, want, lambda disturb: [y.numpy() for y in replay.disturbed(disturb)(x)])


@pytest.mark.parametrize("reference", [0, 1], ids=["hlo", "tf"])
@pytest.mark.parametrize("name", CASES)
def test_verdict(name, reference):
    bodies, x, got, status = CASES[name]
    got = got if isinstance(got, str) else [got]
    assert (judge_hlo, judge_tf)[reference](got, bodies[reference], x).status == status


def test_a_slow_first_run_leaves_time_for_the_disturbed_ones(monkeypatch):
    runs = []

    def rerun(disturb):
        runs.append(disturb)
        return [F([len(runs)])]

    monkeypatch.setattr(time, "process_time", lambda: 1000.0 * bool(runs))
    assert judge([F([2])], [F([1])], rerun).status == "agrees"


def test_the_replay_gives_each_call_of_a_function_tfs_stream():
    draw = tf.function(lambda: tf.random.uniform([3], seed=7))
    traced = tf.function(lambda: [draw(), draw()]).get_concrete_function()
    with grappler_off():
        np.testing.assert_array_equal(Replay(traced, None).disturbed(Disturbance(0))(), traced())


@pytest.mark.parametrize(
    ("got", "want"),
    [
        (F([1e6, -5, 3]), F([1e6, 5, 0.1])),
        (F([1.501]), F([1.5])),
        (F([np.nan]), F([np.inf])),
        (F([-np.inf]), F([np.inf])),
        (F([1]), np.float64([1])),
        (F([1]), F(1)),
        (np.int64([2**62]), np.int64([2**62 + 1])),
    ],
)
def test_what_counts_as_a_difference(got, want):
    assert difference(got, want)
    assert not difference(want, want)
