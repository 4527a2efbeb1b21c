"""The list of ops in the docs, and users' own kernels."""

import runpy
from pathlib import Path
from unittest import mock

import pytest
import tensorflow as tf

import tf2hlo
from tf2hlo.kernels import registry

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def forget_added_kernels():
    with mock.patch.dict(registry._added, clear=True):
        yield


def test_the_docs_list_every_op():
    tool = runpy.run_path(str(ROOT / "tools" / "list_ops.py"))
    assert tool["PAGE"].read_text() == tool["current_page"](), "run tools/list_ops.py"


def test_the_example_adds_an_op(capsys):
    def nearest(centres):
        return tf.raw_ops.NearestNeighbors(points=tf.ones([3, 2]), centers=centres, k=1)

    with pytest.raises(tf.errors.UnimplementedError, match="NearestNeighbors"):
        tf2hlo.jit_compile(nearest)(tf.ones([4, 2]))
    runpy.run_path(str(ROOT / "examples" / "custom_kernel.py"), run_name="__main__")
    assert capsys.readouterr().out.count("agrees") == 2
    assert "NearestNeighbors" in tf2hlo.supported_ops()
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"NearestNeighbors.*differ in width"):
        tf2hlo.jit_compile(nearest)(tf.ones([4, 5]))


def test_a_users_kernel_replaces_a_built_in_one():
    tf2hlo.register_kernel("Softsign")(lambda ctx: ctx.set_output(0, -ctx.input(0)))
    assert tf2hlo.jit_compile(tf.nn.softsign)(tf.constant(3.0)) == -3


def test_a_users_kernel_outlives_its_op_being_built_in():
    """Earlier manuals had users write this one. It must win even if ours was compiled before."""
    x = tf.Variable(2.0)
    assert 0.3 < tf2hlo.jit_compile(tf.math.special.dawsn)(x) < 0.31
    tf2hlo.register_kernel("Dawsn")(lambda ctx: ctx.set_output("y", ctx.input("x") * 3))
    with tf.GradientTape() as tape:
        y = tf2hlo.jit_compile(tf.math.special.dawsn)(x)
    assert (y, tape.gradient(y, x)) == (6, 1 - 2 * 2 * 6)


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (lambda ctx: None, "did not set output 0"),
        (lambda ctx: ctx.set_output(0, ctx.input(0) > 0), "gave bool for output 0"),
    ],
)
def test_a_faulty_kernel_is_named(kernel, cause):
    tf2hlo.register_kernel("Softsign")(kernel)
    with pytest.raises(tf.errors.InternalError, match=f"Softsign .*{cause}"):
        tf2hlo.jit_compile(tf.nn.softsign)(tf.ones([3]))


def test_the_decorator_needs_the_name_of_an_op():
    with pytest.raises(TypeError, match="names of ops"):
        tf2hlo.register_kernel(lambda ctx: None)
