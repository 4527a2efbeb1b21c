"""`--emit tf-op`, against the interpreter."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from tests.aot.libraries import named_module
from tests.aot.test_c_library import dense, symbols_of
from tests.cpu.oracle import assert_same, random_array
from tf2hlo import xla
from tf2hlo.aot.interface import State
from tf2hlo.aot.linking import Linker
from tf2hlo.aot.tf_op import build_tf_op, op_name
from tf2hlo.xla.cpu.machine.target import current_target


def two_results(b, x, keep, half):
    return [*dense(b, x), b.untuple(b.nonzero(keep))[0], half + half]


SIZED = named_module(two_results, "f32[?,96]", "pred[?]", "bf16[]")
SIZED.input_names, SIZED.output_names = ["name", "scope/Keep:0", "1"], ["name", "lambda", "1:2"]
COUNTER = named_module(lambda b, n: [n, n + 1], states=[State("n", np.array(5, np.int32))])


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    def build(named, name):
        folder = tmp_path_factory.mktemp("it's ü")
        return str(build_tf_op(named, name, Linker(folder, current_target())))

    return build(SIZED, "sized_net"), build(COUNTER, "counter2_a")


@pytest.fixture(scope="module")
def op(paths):
    return tf.load_op_library(paths[0]).sized_net


@pytest.mark.parametrize("rows", [0, 1, 30])
def test_results(op, rows):
    rng, half = np.random.default_rng(rows), np.asarray(1.5, tf.bfloat16.as_numpy_dtype)
    arrays = random_array(rng, (rows, 96)), random_array(rng, (rows + 2,), bool), half
    want = xla.compile(SIZED.module, "interpreter")(*arrays)
    for function in (op, tf.function(op, autograph=False)):
        assert_same([np.asarray(x.numpy()) for x in function(*map(tf.constant, arrays))], want)


def test_graphs_know_the_shapes(op):
    specs = tf.TensorSpec([7, 96]), tf.TensorSpec(None, tf.bool), tf.TensorSpec([], tf.bfloat16)
    outputs = tf.function(op, autograph=False).get_concrete_function(*specs).outputs
    assert [x.shape.as_list() for x in outputs] == [[7, 80], [None], []]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((2, 5), "f4"), "'name' has size 5 on axis 1"),
        (np.zeros(96, "f4"), "'name' has rank 1, and must have 2"),
    ],
)
def test_bad_inputs(op, x, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        op(tf.constant(x), [True], tf.zeros([], tf.bfloat16))


def test_inputs_are_typed(op):
    with pytest.raises(ValueError, match="float32 for Tensor with dtype int32"):
        op(tf.zeros([2, 96], tf.int32), [True], tf.zeros([], tf.bfloat16))


def test_a_second_library_loads_beside_it_and_keeps_its_state(op, paths):
    counter = tf.load_op_library(paths[1]).counter2_a
    assert [int(counter()) for _ in range(3)] == [5, 6, 7]
    assert not symbols_of(paths[1])


@pytest.mark.parametrize(
    ("name", "camel"), [("net", "Net"), ("mobilenet_v2", "MobilenetV2"), ("net_2", "Net_2")]
)
def test_op_names(name, camel):
    assert op_name(name) == camel


@pytest.mark.slow
def test_both_run_in_a_process_without_tf2hlo(paths):
    script = """
import sys
sys.modules["tf2hlo"] = None
import tensorflow as tf
sized, counter = map(tf.load_op_library, sys.argv[1:])
y, places, half = sized.sized_net(tf.zeros([3, 96]), [False, True], tf.ones([], tf.bfloat16))
print(y.shape, places.numpy(), float(half), int(counter.counter2_a()))
"""
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "(3, 80) [1] 2.0 5\n"), done.stderr
