"""Keras's attention on long sequences, whose scores take far more memory than its operands."""

import functools
from collections.abc import Callable

import keras
import tensorflow as tf
from workloads import Program, normal, seeded


def attention(dtype: str, length: int = 4096, batch: int = 2, heads: int = 16) -> Program:
    """Every query sees every key, as in an encoder."""
    operands = (tf.cast(normal(batch, length, heads, 64), dtype) for _ in range(3))
    return (lambda q, k, v: keras.ops.dot_product_attention(q, k, v)), tuple(operands)


def attention_grad(dtype: str, length: int = 4096, batch: int = 2, heads: int = 16) -> Program:
    """Causal, forward and backward, as in training a decoder."""

    def step(q: tf.Tensor, k: tf.Tensor, v: tf.Tensor, dy: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch([q, k, v])
            y = keras.ops.dot_product_attention(q, k, v, is_causal=True)
        return [y, *tape.gradient(y, [q, k, v], dy)]

    return step, tuple(tf.cast(normal(batch, length, heads, 64), dtype) for _ in range(4))


ATTENTION: dict[str, Callable[..., Program]] = {
    build.__name__ + suffix: seeded(functools.partial(build, dtype))
    for build in (attention, attention_grad)
    for dtype, suffix in (("float32", ""), ("bfloat16", "_bfloat16"))
}
