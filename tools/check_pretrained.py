"""Checks that pretrained language models give plain TF's greedy tokens, in each type of weights.

    python tools/check_pretrained.py [--models NAME ...] [--weights TYPE ...]

Where the tokens part, the two must tie in TF: their logits may differ by two last places, or by
twice as much as they move when the norms' weights move by one last place. That matters in int8,
where Keras rounds every activation to a whole number. It needs `pip install ".[models]"`.
"""

import argparse
import sys

import ml_dtypes
import numpy as np
import tensorflow as tf
import tokenizers
from huggingface_hub import hf_hub_download
from keras.src import backend
from keras.src.backend.common import masking

import tf2hlo

# keras-hub 0.32 imports these two from where Keras 3.15 kept them.
backend.get_keras_mask, backend.set_keras_mask = masking.get_keras_mask, masking.set_keras_mask

from keras_hub.models import CausalLM  # noqa: E402

MODELS = ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
PROMPTS = ["The capital of France is", "Once upon a time, there was a", "def fibonacci(n):"]
LENGTH = 24


def gap_and_noise(model: CausalLM, inputs: dict, tokens: list[int]) -> tuple[float, float]:
    logits = np.asarray(model(inputs)[0, -1])
    pair, rng = np.float32(logits[tokens]), np.random.default_rng(0)
    noises = [float(ml_dtypes.finfo(logits.dtype).eps) * np.abs(pair).max()]
    originals = {i: w.numpy() for i, w in enumerate(model.weights) if "norm" in w.path}
    for _ in range(4 if logits.dtype == np.float32 else 0):
        for i, values in originals.items():
            model.weights[i].assign(
                np.nextafter(values, np.float32(rng.choice([-9, 9], values.shape)))
            )
        noises.append(np.abs(np.asarray(model(inputs)[0, -1])[tokens] - pair).max())
    for i, values in originals.items():
        model.weights[i].assign(values)
    return abs(pair[0] - pair[1]), max(noises)


def agrees(name: str, weights: str) -> bool:
    tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    dtype = "float32" if weights.startswith("int") else weights
    model = CausalLM.from_preset(f"hf://{name}", preprocessor=None, dtype=dtype)
    if weights.startswith("int"):
        model.quantize(weights, verbose=False)
    model.compile(sampler="greedy")
    plain = tf.function(model.generate_step)
    compiled, gaps = tf2hlo.jit_compile(plain), []
    for text in PROMPTS:
        given = tokenizer.encode(text).ids
        prompt = {
            "token_ids": tf.constant([given + [0] * (LENGTH - len(given))]),
            "padding_mask": tf.range(LENGTH)[None] < len(given),
        }
        want, got = (np.asarray(run(prompt)["token_ids"])[0] for run in (plain, compiled))
        print(f"{name}, {weights}: {tokenizer.decode(got.tolist())!r}", flush=True)
        if (places := np.flatnonzero(want != got)).size:
            first = places[0]
            inputs = {"token_ids": want[None, :first], "padding_mask": np.ones((1, first), bool)}
            gap, noise = gap_and_noise(model, inputs, [want[first], got[first]])
            print(f"  they part at token {first}, by {gap:.2g} where TF's noise is {noise:.2g}")
            gaps.append(gap <= 2 * noise)
    return all(gaps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--weights", nargs="+", default=["float32", "bfloat16", "int8", "int4"])
    options = parser.parse_args()
    results = [agrees(name, weights) for name in options.models for weights in options.weights]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
