"""Programs in the manner of five libraries' guides. None mentions tf2hlo.

Each takes what it passes as the library's `jit_compile`, and gives a function that does its work
from the same start each time.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

Work = Callable[[], Any]
LANGUAGE_MODEL, PROMPT = "distilbert/distilgpt2", "The best way to learn a language is"


def restarting(variables: list[Any], work: Work) -> Work:
    first = [x.numpy() for x in variables]

    def run() -> Any:
        for variable, value in zip(variables, first, strict=True):
            variable.assign(value)
        return work()

    return run


def keras_fit(jit_compile: bool) -> Work:
    """A small convolutional network, for one epoch of 2,000 images."""
    keras.utils.set_random_seed(0)
    rng, layers = np.random.default_rng(0), keras.layers
    x, y = rng.random((2000, 28, 28, 1), np.float32), rng.integers(10, size=2000)
    model = keras.Sequential(
        [
            keras.Input(x.shape[1:]),
            *(layers.Conv2D(32, 3, activation="relu"), layers.MaxPooling2D()),
            *(layers.Conv2D(64, 3, activation="relu"), layers.MaxPooling2D()),
            *(layers.Flatten(), layers.Dense(10, activation="softmax")),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", jit_compile=jit_compile)
    model.optimizer.build(model.trainable_variables)
    return restarting(
        [*model.variables, *model.optimizer.variables],
        lambda: model.fit(x, y, batch_size=128, shuffle=False, verbose=0).history["loss"],
    )


def keras_hub_generate(jit_compile: bool) -> Work:
    """Text of 48 tokens."""
    from keras.src import backend
    from keras.src.backend.common import masking

    # keras-hub 0.32 imports these two from where Keras 3.15 kept them.
    backend.get_keras_mask, backend.set_keras_mask = masking.get_keras_mask, masking.set_keras_mask
    import keras_hub

    model = keras_hub.models.CausalLM.from_preset(f"hf://{LANGUAGE_MODEL}")
    model.compile(sampler="greedy", jit_compile=jit_compile)
    return lambda: np.frombuffer(model.generate(PROMPT, max_length=48).encode(), np.uint8)


def transformers_generate(jit_compile: bool) -> Work:
    """32 tokens after a padded prompt."""
    from transformers import AutoTokenizer, TFAutoModelForCausalLM

    tokenizer = AutoTokenizer.from_pretrained(LANGUAGE_MODEL, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    model = TFAutoModelForCausalLM.from_pretrained(LANGUAGE_MODEL)
    generate = tf.function(model.generate, jit_compile=jit_compile)
    inputs = tokenizer([PROMPT], pad_to_multiple_of=16, padding=True, return_tensors="tf")
    return lambda: generate(**inputs, max_new_tokens=32, pad_token_id=tokenizer.eos_token_id)


def probability_minimize_and_nuts(jit_compile: bool) -> Work:
    """A logistic regression: 2,000 steps to its mode, then 300 draws from each of four chains."""
    import tensorflow_probability as tfp
    import tf_keras

    tfd, rng = tfp.distributions, np.random.default_rng(0)
    x = rng.standard_normal((500, 8))
    y = np.float64(x @ rng.standard_normal(8) + rng.logistic(size=500) > 0)

    def log_prob(weights: tf.Tensor) -> tf.Tensor:
        fit = tfd.Bernoulli(tf.linalg.matvec(x, weights)).log_prob(y)
        prior = tfd.Normal(np.float64(0), 2).log_prob(weights)
        return tf.reduce_sum(fit, -1) + tf.reduce_sum(prior, -1)

    @tf.function(autograph=False, jit_compile=jit_compile)
    def sample(start: tf.Tensor) -> tf.Tensor:
        kernel = tfp.mcmc.NoUTurnSampler(log_prob, np.float64(0.05))
        return tfp.mcmc.sample_chain(300, start, kernel=kernel, trace_fn=None, seed=(1, 2))

    def work() -> tuple[Any, ...]:
        mode = tf.Variable(tf.zeros(8, tf.float64))
        optimizer = tf_keras.optimizers.Adam(0.01)
        losses = tfp.math.minimize(
            lambda: -log_prob(mode), 2000, optimizer, jit_compile=jit_compile
        )
        return losses[-1], mode.value(), sample(tf.tile(mode[None], [4, 1]))

    return work


def gpflow_regression(jit_compile: bool) -> Work:
    """Fits an exact Gaussian process to 500 points with L-BFGS, and predicts."""
    import gpflow

    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, (500, 2))
    y = np.sin(3 * x[:, :1]) * np.cos(x[:, 1:]) + 0.1 * rng.standard_normal((500, 1))
    model = gpflow.models.GPR((x, y), gpflow.kernels.Matern52(lengthscales=[1.0, 1.0]))
    optimizer, predict = (
        gpflow.optimizers.Scipy(),
        tf.function(model.predict_y, jit_compile=jit_compile),
    )

    def work() -> Any:
        options = {"jit_compile": jit_compile}
        optimizer.minimize(model.training_loss, model.trainable_variables, tf_fun_args=options)
        return predict(x[:50] + 0.01)

    return restarting(model.trainable_variables, work)


PROGRAMS = {
    program.__name__: program
    for program in (
        *(keras_fit, keras_hub_generate, transformers_generate),
        *(probability_minimize_and_nuts, gpflow_regression),
    )
}
