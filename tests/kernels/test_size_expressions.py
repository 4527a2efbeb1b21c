"""Arithmetic on `tf.shape` reaches the compiled module as expressions over the input's sizes."""

import numpy as np
import pytest
import tensorflow as tf

from tests.kernels.harness import Program

# Each works on Python's integers, on symbolic sizes and on tensors.
FORMULAS = {
    "product": lambda n, m: n * m * 2,
    "quotient": lambda n, m: n // 2,
    "quotient of sizes": lambda n, m: n * m // m,
    "dividend may be negative": lambda n, m: (n - 3) // 2 + 2,
    "rounding up": lambda n, m: -(-n // 4),
    "remainder": lambda n, m: n % 4,
    "padding to a multiple": lambda n, m: n + -n % 4,
    "remainder of sizes": lambda n, m: n % m,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_stays_an_expression(name):
    formula = FORMULAS[name]

    @tf.function(input_signature=[tf.TensorSpec([None, None])], autograph=False)
    def fill(x):
        return tf.fill([formula(*tf.unstack(tf.shape(x))), tf.reduce_prod(tf.shape(x))], x[0, 0])

    program = Program(fill.get_concrete_function(), [np.ones([5, 3], np.float32)], dynamic=True)
    entry = program.result.module.entry
    n, m = entry.parameters[0].shape.dims
    assert entry.root.shape.elements[0].dims == (formula(n, m), n * m)
    assert program.run("interpreter")[0][0].shape == (formula(5, 3), 15)
