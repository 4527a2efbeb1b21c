"""Small models of different kinds. Each gives its function, its weights and a maker of inputs."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

MODELS = {}
RANDOM = np.random.default_rng(0)


def model(make):
    MODELS[make.__name__] = make
    return make


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def weights(*shapes):
    return [normal(*shape) / np.float32(np.prod(shape[:-1]) ** 0.5) for shape in shapes]


def tokens(*shape):
    return RANDOM.integers(0, 30, shape, np.int32)


def conv(x, w, stride=1, **options):
    numbers = "NHWC", "HWIO", "NHWC"
    padding = options.pop("padding", "SAME")
    return lax.conv_general_dilated(
        x, w, (stride,) * 2, padding, dimension_numbers=numbers, **options
    )


@model
def training_step():
    def loss(w, x):
        y = jax.nn.gelu(x @ w[0] + w[1], approximate=False) @ w[2]
        return -jnp.mean(jnp.take_along_axis(jax.nn.log_softmax(y), x.argmax(1)[:, None], 1))

    def step(w, x):
        value, slopes = jax.value_and_grad(loss)(w, x)
        return value, *(a - 0.1 * b for a, b in zip(w, slopes, strict=True))

    return step, weights((8, 32), (32,), (32, 8)), lambda n: normal(n, 8)


@model
def residual_network():
    def classify(w, x):
        x = jax.nn.relu(jax.nn.standardize(conv(x, w[0], 2), (0, 1, 2)))
        x = x + conv(jax.nn.relu6(conv(x, w[1], feature_group_count=8)), w[2])
        x = lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return jax.nn.softmax(x.reshape(x.shape[0], -1) @ w[3])

    shapes = (3, 3, 3, 8), (3, 3, 1, 8), (1, 1, 8, 8), (72, 5)
    return classify, weights(*shapes), lambda n: normal(n, 12, 12, 3)


@model
def transformer():
    def predict(w, ids):
        x = w[0][ids] + jnp.sin(jnp.arange(ids.shape[1])[:, None] / 10 ** jnp.linspace(0, 3, 16))
        q, k, v = jnp.einsum("btd,dphe->pbthe", jax.nn.standardize(x), w[1].reshape(16, 3, 2, 8))
        x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape)
        x += jax.nn.gelu(jax.nn.standardize(x) @ w[2]) @ w[3]
        return jax.nn.log_softmax(x @ w[0].T)

    return predict, weights((30, 16), (16, 48), (16, 32), (32, 16)), lambda n: tokens(n, 7)


@model
def lstm():
    def run(w, x):
        def cell(state, y):
            i, f, o, g = jnp.split(y @ w[0] + state[0] @ w[1], 4, -1)
            c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(cell, (jnp.zeros((x.shape[0], 8)),) * 2, x.swapaxes(0, 1))[1].swapaxes(0, 1)

    return run, weights((4, 32), (8, 32)), lambda n: normal(n, 6, 4)


@model
def variational_autoencoder():
    def sample(w, x):
        mean, spread = jnp.split(conv(x, w[0], 2), 2, -1)
        z = mean + jax.nn.softplus(spread) * jax.random.normal(jax.random.key(1), mean.shape)
        return jax.nn.sigmoid(lax.conv_transpose(z, w[1], (2, 2), "SAME"))

    return sample, weights((3, 3, 1, 8), (3, 3, 4, 1)), lambda n: normal(n, 8, 8, 1)


@model
def graph_network():
    senders, receivers = tokens(2, 9) % 6

    def propagate(w, x):
        def one(nodes):
            messages = jnp.tanh(jnp.concatenate([nodes[senders], nodes[receivers]], 1) @ w[0])
            return jax.ops.segment_sum(messages, receivers, 6) @ w[1]

        return jax.vmap(one)(x)

    return propagate, weights((8, 8), (8, 3)), lambda n: normal(n, 6, 4)


@model
def mixture_of_experts():
    def route(w, x):
        scores, chosen = lax.top_k(x @ w[0], 2)
        return jnp.einsum("bk,bd,bkde->be", jax.nn.softmax(scores), x, w[1][chosen]), chosen

    return route, weights((8, 6), (6, 8, 4)), lambda n: normal(n, 8)


@model
def gaussian_process():
    def posterior(w, x):
        def kernel(a, b):
            return jnp.exp(-jnp.sum((a[:, None] - b) ** 2, -1))

        factor = jax.scipy.linalg.cho_factor(kernel(w[0], w[0]) + jnp.eye(10))
        cross = kernel(w[0], x)
        solved = jax.scipy.linalg.cho_solve(factor, cross)
        return w[1] @ solved, 1 - jnp.sum(cross * solved, 0)

    return posterior, weights((10, 3), (10,)), lambda n: normal(n, 3)


@model
def kalman_filter():
    def track(w, x):
        def step(state, y):
            mean, spread = state[0] @ w[0].T, w[0] @ state[1] @ w[0].T + jnp.eye(4)
            gain = jnp.linalg.solve(w[1] @ spread @ w[1].T + jnp.eye(2), w[1] @ spread).T
            mean += (y - mean @ w[1].T) @ gain.T
            return (mean, spread - gain @ w[1] @ spread), mean

        last, means = lax.scan(step, (jnp.zeros((x.shape[0], 4)), jnp.eye(4)), x.swapaxes(0, 1))
        return means, jnp.linalg.eigvalsh(last[1])

    return track, weights((4, 4), (2, 4)), lambda n: normal(n, 5, 2)


@model
def spectrogram_classifier():
    def classify(w, x):
        frames = x[:, np.arange(0, 49, 8)[:, None] + np.arange(16)] * jnp.hanning(16)
        features = jnp.log1p(abs(jnp.fft.rfft(frames)))
        return jnp.median(jnp.cumsum(features, 1), 1) @ w[0]

    return classify, weights((9, 3)), lambda n: normal(n, 64)


@model
def greedy_decoder():
    def decode(w, ids):
        def step(state):
            i, text, h = state
            h = jnp.tanh(h @ w[1] + w[0][text[:, i]])
            chosen = lax.cond(i < 2, lambda: text[:, i + 1], lambda: (h @ w[0].T).argmax(1))
            return i + 1, text.at[:, i + 1].set(chosen), h

        start = 0, jnp.pad(ids, [(0, 0), (0, 5)]), jnp.zeros((ids.shape[0], 8))
        return lax.while_loop(lambda s: (s[0] < 7) & (s[1][:, s[0]] >= 0).any(), step, start)[1:]

    return decode, weights((30, 8), (8, 8)), lambda n: tokens(n, 3)
