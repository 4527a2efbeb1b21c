"""TensorFlow Probability's Hamiltonian Monte Carlo on a regression, as one compiled loop."""

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

import tf2hlo

CHAINS, DRAWS, TRUTH = 4, 20_000, np.array([1.5, -0.7, 0.3])


def sample(x: tf.Tensor, y: tf.Tensor, draws: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Draws of the weights, for a noise of 0.5 and a wide prior."""

    def log_prob(weights: tf.Tensor) -> tf.Tensor:
        prior = tfp.distributions.Normal(np.float64(0), 10).log_prob(weights)
        fit = tfp.distributions.Normal(tf.matmul(weights, x, transpose_b=True), 0.5).log_prob(y)
        return tf.reduce_sum(prior, 1) + tf.reduce_sum(fit, 1)

    kernel = tfp.mcmc.HamiltonianMonteCarlo(log_prob, np.float64(0.02), num_leapfrog_steps=4)
    start = tf.zeros([CHAINS, len(TRUTH)], tf.float64)
    return tfp.mcmc.sample_chain(
        draws, start, kernel=kernel, num_burnin_steps=50, trace_fn=None, seed=seed
    )


def main() -> None:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, len(TRUTH)))
    y, seed = x @ TRUTH + 0.5 * rng.standard_normal(200), tf.constant([1, 2])
    compiled = tf2hlo.jit_compile(sample)

    few = tf.constant(10)
    np.testing.assert_allclose(compiled(x, y, few, seed), tf.function(sample)(x, y, few, seed))
    print("the first draws are TF's own")

    draws = compiled(x, y, tf.constant(DRAWS), seed).numpy()
    print("posterior means:", draws.mean((0, 1)).round(2), "for true weights of", TRUTH)
    print("compilations:", compiled.cache_info().compilations)


if __name__ == "__main__":
    main()
