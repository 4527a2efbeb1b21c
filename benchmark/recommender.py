"""Times a recommender's training step with ragged features beside plain TF, as compare.py does.

    python recommender.py [--json FILE] [--seconds S] [WORKLOAD ...]

XLA refuses every one. The workloads differ in their optimiser.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from compare import run_suite
from workloads import Program, normal, seeded

ITEMS, TAGS, WIDTH, BATCH, NEGATIVES = 1_000_000, 20_000, 64, 512, 256


def popular(count: int, limit: int) -> np.ndarray:
    """Ids that follow Zipf's law."""
    return np.exp(np.random.uniform(0, np.log(limit), count)).astype(np.int64) - 1


def bags(mean_length: int, limit: int) -> tf.RaggedTensor:
    lengths = np.random.geometric(1 / mean_length, BATCH)
    return tf.RaggedTensor.from_row_lengths(popular(lengths.sum(), limit), lengths)


def training_step(optimizer_of: Callable[[], Any]) -> Program:
    """A history and tags are pooled, and a tower of two layers predicts the next item."""
    items, tags = (tf.Variable(normal(rows, WIDTH, scale=0.1)) for rows in (ITEMS, TAGS))
    biases = tf.Variable(tf.zeros(ITEMS))
    sizes = [(2 * WIDTH, 2 * WIDTH), (2 * WIDTH, WIDTH)]
    first, second = (tf.Variable(normal(*size, scale=0.1)) for size in sizes)
    weights, optimizer = [items, tags, biases, first, second], optimizer_of()

    def step(history: tf.RaggedTensor, interests: tf.RaggedTensor, clicked: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            seen = tf.reduce_mean(tf.nn.embedding_lookup(items, history), axis=1)
            liked = tf.reduce_sum(tf.nn.embedding_lookup(tags, interests), axis=1)
            user = tf.nn.relu(tf.concat([seen, liked], 1) @ first) @ second
            losses = tf.nn.sampled_softmax_loss(
                items, biases, clicked, user, NEGATIVES, ITEMS, seed=1
            )
            loss = tf.reduce_mean(losses)
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    return step, (bags(30, ITEMS), bags(5, TAGS), tf.constant(popular(BATCH, ITEMS)[:, None]))


OPTIMIZERS = {
    "sgd": partial(keras.optimizers.SGD, 0.05),
    "adagrad": partial(keras.optimizers.Adagrad, 0.05),
    "sparse_adagrad": partial(tf.compat.v1.train.AdagradOptimizer, 0.05),
}
STEPS = {name: seeded(partial(training_step, x)) for name, x in OPTIMIZERS.items()}

if __name__ == "__main__":
    run_suite(__doc__, STEPS)
