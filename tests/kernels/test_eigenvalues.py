"""`eig` on matrices whose vectors are not unique, or on which plain QR sweeps stall."""

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo


def hard_matrices(n):
    rng, identity = np.random.default_rng(n), np.eye(n)
    plain = rng.normal(size=(n, n))
    turn = np.linalg.qr(plain)[0]
    defective = [np.eye(n, k=-1), np.eye(n, k=1) + identity, turn @ np.eye(n, k=1) @ turn.T]
    repeated = [0 * plain, identity, np.ones((n, n)), turn @ np.diag(np.arange(n) % 2) @ turn.T]
    stalling = [np.roll(identity, 1, 0), rng.permutation(identity), turn, plain - plain.T]
    scaled = [plain * 1e300, plain * 1e-290, plain * 10.0 ** rng.integers(-12, 12, (n, n))]
    return np.array([*defective, *repeated, *stalling, *scaled])


@pytest.mark.parametrize("factor", [1.0, pytest.param(0.6 + 0.8j, marks=pytest.mark.slow)])
def test_each_vector_fits_its_value(factor):
    signature = [tf.TensorSpec([None] * 3, np.result_type(factor))]
    eig = tf2hlo.jit_compile(tf.linalg.eig, input_signature=signature)
    for n in (1, 2, 3, 4, 9, 40):
        a = hard_matrices(n) * factor
        values, vectors = (x.numpy() for x in eig(a))
        bound = 1e-14 * n * abs(a).max((1, 2))
        assert (abs(a @ vectors - vectors * values[:, None]).max((1, 2)) <= bound).all()
        assert (abs(values.sum(1) - np.trace(a, axis1=1, axis2=2)) <= n * bound).all()
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-14)
        if factor == 1:
            columns, side = vectors.swapaxes(1, 2), values.imag
            assert not columns[side == 0].imag.any()
            np.testing.assert_array_equal(values[side > 0], values[side < 0].conj())
            np.testing.assert_array_equal(columns[side > 0], columns[side < 0].conj())
