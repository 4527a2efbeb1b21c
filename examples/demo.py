"""Compiles a real image model, and prints its agreement with TF and its speed beside TF and XLA.

python demo.py [MODEL]     # any name in keras.applications; the default is MobileNetV2
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

import tf2hlo

IMAGE = (224, 224, 3)
ROUNDS, SECONDS_PER_ROUND = 7, 0.3
TOLERANCE = 1e-3


def calibrated_model(name: str) -> keras.Model:
    """Random weights need no download, but batch norm must see some data or the logits vanish."""
    model = getattr(keras.applications, name)(
        weights=None, classifier_activation=None, input_shape=IMAGE
    )
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(tf.random.normal((4, *IMAGE)), training=True)
    return model


def seconds_per_call(function: Callable[[tf.Tensor], tf.Tensor], image: tf.Tensor) -> float:
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS_PER_ROUND:
        function(image).numpy()  # On a GPU, the call alone would return before the work ends.
        calls += 1
    return elapsed / calls


def exact_error(runners: dict[str, Callable[[tf.Tensor], tf.Tensor]], image: tf.Tensor) -> float:
    """Without TF32, which is a GPU's default, and in which each side rounds its own way."""
    tf.config.experimental.enable_tensor_float_32_execution(False)
    ours, theirs = (runners[label](image).numpy() for label in ("tf2hlo", "TF"))
    tf.config.experimental.enable_tensor_float_32_execution(True)
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", default="MobileNetV2")
    name = parser.parse_args().model
    if not (name[:1].isupper() and hasattr(keras.applications, name)):
        parser.error(f"keras.applications has no model {name!r}")
    keras.utils.set_random_seed(0)
    model, image = calibrated_model(name), tf.random.normal((1, *IMAGE))

    def classify(images: tf.Tensor) -> tf.Tensor:
        return model(images, training=False)

    runners = {
        "TF": tf.function(classify),
        "XLA": tf.function(classify, jit_compile=True),
        "tf2hlo": tf2hlo.jit_compile(classify),
    }
    logits, first_calls = {}, {}
    for label, runner in runners.items():
        start = time.perf_counter()
        logits[label] = runner(image).numpy()
        first_calls[label] = time.perf_counter() - start
    # The runners take turns, so that their ratios hold while the machine's speed drifts.
    rounds = [{k: seconds_per_call(f, image) for k, f in runners.items()} for _ in range(ROUNDS)]
    times = {label: statistics.median(r[label] for r in rounds) for label in runners}
    scale = np.linalg.norm(logits["TF"])
    errors = {label: np.linalg.norm(x - logits["TF"]) / scale for label, x in logits.items()}

    print(f"{name}, one image of {IMAGE[0]} x {IMAGE[1]}")
    print(f"{'':8}{'first call':>12}{'each call':>13}{'speed':>9}{'error against TF':>19}")
    for label in runners:
        print(
            f"{label:8}{first_calls[label]:10.1f} s{1e3 * times[label]:10.1f} ms"
            f"{times['TF'] / times[label]:8.2f}x{errors[label]:19.1e}"
        )
    if not exact_error(runners, image) < TOLERANCE:
        sys.exit("tf2hlo disagrees with TF")
    print("tf2hlo agrees with TF")


if __name__ == "__main__":
    main()
