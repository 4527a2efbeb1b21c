import tensorflow as tf

from tests.kernels.array_inputs import i64, wave, with_gradients
from tests.kernels.harness import case
from tests.kernels.samples import raw

CLASSES = i64([[1, 7], [0, 3], [3, 11]])


def draws(op, unique, limit):
    def fn(classes):
        return raw(op, classes, 2, 9, unique, limit, seed=3, seed2=4)

    return case(op, fn, CLASSES, id=f"{unique}-{limit}", calls=3, raises=limit < 12)


def sampled_loss(loss):
    def fn(weights, biases, labels, x):
        sampled = raw("LogUniformCandidateSampler", labels, 2, 5, True, 12, seed=1, seed2=2)
        return loss(weights, biases, labels, x, 5, 12, 2, sampled, remove_accidental_hits=True)

    inputs = wave(12, 4), wave(12), CLASSES, wave(3, 4)
    return case("ComputeAccidentalHits", with_gradients(fn), *inputs, id=loss.__name__, atol=1e-5)


CASES = [
    *(
        draws(f"{kind}CandidateSampler", *settings)
        for kind in ("Uniform", "LogUniform")
        for settings in [(False, 1000), (True, 12), (True, 10)]
    ),
    case("AllCandidateSampler", lambda x: raw("AllCandidateSampler", x, 2, 12, True), CLASSES),
    case(
        "ComputeAccidentalHits",
        lambda *x: tf.nn.compute_accidental_hits(*x, 2),
        *(CLASSES, i64([3, 5, 1, 3])),
    ),
    sampled_loss(tf.nn.sampled_softmax_loss),
    sampled_loss(tf.nn.nce_loss),
]
