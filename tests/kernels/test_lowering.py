"""Kernels emit the instructions that the backends run fast, and no others."""

import collections

import numpy as np
import pytest
import tensorflow as tf

from tests.kernels.harness import Program
from tests.kernels.samples import sample
from tf2hlo.graph.reading import library_of


def opcodes(fn, *shapes, dtype=np.float32):
    specs = [tf.TensorSpec(shape, dtype) for shape in shapes]
    function = tf.function(fn, autograph=False).get_concrete_function(*specs)
    module = Program(function, [sample(shape, dtype) for shape in shapes]).result.module
    return collections.Counter(x.opcode for x in module.entry.instructions)


@pytest.mark.parametrize(
    ("fn", "shapes"),
    [
        (tf.matmul, [(2, 3, 4, 5), (5, 6)]),
        (tf.matmul, [(2, 4, 5), (1, 5, 6)]),
        (lambda x, y: tf.matmul(x, y, True, True), [(2, 5, 4), (2, 6, 5)]),
        (lambda k, q: tf.einsum("aecd,abcd->acbe", k, q), [(2, 3, 4, 5), (2, 6, 4, 5)]),
    ],
)
def test_a_product_is_one_dot_with_no_copies(fn, shapes):
    found = opcodes(fn, *shapes)
    assert (found["dot"], found["transpose"], found["broadcast"]) == (1, 0, 0)


def test_a_small_constant_power_is_multiplications():
    found = opcodes(lambda x: x**3, [5])
    assert (found["power"], found["multiply"]) == (0, 2)


def test_only_an_unknown_divisor_is_checked():
    assert opcodes(lambda x: x // 3 + x % -2, [5], dtype=np.int32)["check"] == 0
    assert opcodes(lambda x: 3 // x, [5], dtype=np.int32)["check"] == 1


def test_equal_nodes_are_lowered_once():
    assert opcodes(lambda x: tf.sin(x + 1) * tf.sin(x + 1) + tf.sin(x + 2), [5])["sine"] == 2
    draws = opcodes(
        lambda x: x + tf.random.uniform([5], seed=1) - tf.random.uniform([5], seed=1), [5]
    )
    assert draws["parameter"] == 3


def test_the_order_of_attributes_does_not_tell_nodes_apart():
    graph_def, names = tf.compat.v1.GraphDef(), [f"_note{number}" for number in range(64)]
    for name, order in (("a", names), ("b", names[::-1])):
        node = graph_def.node.add(name=name, op="NoOp")
        for key in order:
            node.attr[key].i = 1
    a, b = library_of(graph_def).read_nodes(graph_def.node, {}).values()
    assert a.attrs is b.attrs
