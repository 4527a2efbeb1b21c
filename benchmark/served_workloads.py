"""Models that take any batch, and that ONNX Runtime and OpenVINO can convert."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from keras import layers
from workloads import WORKLOADS, Program, integers, seeded


@seeded
def bert_encoder(words: int = 8000, depth: int = 6, width: int = 384, heads: int = 12) -> Program:
    """The size of `text_encoder`, spelt as BERT is, and for any length. tf2onnx lacks `Erfc`."""
    embedding = layers.Embedding(words, width)
    widths = (width, width, width, width, 4 * width, width)
    blocks = [
        [*map(layers.Dense, widths), *(layers.LayerNormalization() for _ in range(2))]
        for _ in range(depth)
    ]

    def encode(tokens: tf.Tensor) -> tf.Tensor:
        x, batch, length = embedding(tokens), tf.shape(tokens)[0], tf.shape(tokens)[1]
        for *projections, out, up, down, first_norm, second_norm in blocks:
            q, k, v = (
                tf.transpose(tf.reshape(p(x), (batch, length, heads, width // heads)), (0, 2, 1, 3))
                for p in projections
            )
            weights = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) * (width // heads) ** -0.5)
            attended = tf.reshape(tf.transpose(weights @ v, (0, 2, 1, 3)), (batch, length, width))
            x = first_norm(x + out(attended))
            hidden = up(x)
            x = second_norm(x + down(hidden * 0.5 * (1 + tf.math.erf(hidden / 2**0.5))))
        return x

    tokens = integers(words, 1, 128)
    encode(tokens)  # Builds the layers.
    return encode, (tokens,)


SERVED: dict[str, Callable[[], Program]] = {
    **{name: WORKLOADS[name] for name in ("resnet50", "mobilenet_v2", "lstm", "small_mlp")},
    "bert_encoder": bert_encoder,
}


def open_signature(example: tf.Tensor) -> list[tf.TensorSpec]:
    """Any batch, and for tokens any length."""
    sizes = [None, None] if example.dtype.is_integer else [None, *example.shape[1:]]
    return [tf.TensorSpec(sizes, example.dtype, "input0")]


def resized(example: tf.Tensor, *leading: int) -> np.ndarray:
    """Data like the example's, with these first sizes."""
    return np.resize(example.numpy(), (*leading, *example.shape[len(leading) :]))
