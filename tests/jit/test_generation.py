"""keras-hub's language models, in each type that Keras can hold their weights in."""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.src import backend
from keras.src.backend.common import masking

import tf2hlo

pytestmark = pytest.mark.filterwarnings("ignore:`model.quantize")
PROMPT = {"token_ids": np.arange(24, dtype="i4")[None] + 5, "padding_mask": np.arange(24)[None] < 9}


def language_model(weights="float32"):
    # keras-hub 0.32 imports these two from where Keras 3.15 kept them.
    backend.get_keras_mask, backend.set_keras_mask = masking.get_keras_mask, masking.set_keras_mask
    from keras_hub import models

    keras.utils.set_random_seed(0)
    dtype = "float32" if weights.startswith("int") else weights
    backbone = models.Llama3Backbone(300, 1, 4, 192, 256, 2, tie_word_embeddings=True, dtype=dtype)
    model = models.Llama3CausalLM(backbone, preprocessor=None)
    tf.random.set_seed(None)
    if weights.startswith("int"):
        model.quantize(weights, verbose=False)
    return model


@pytest.mark.parametrize("weights", ["float32", "bfloat16", "int8", "int4"])
def test_a_token_reads_its_weights_and_its_cache_where_they_lie(weights, set_options):
    set_options(single_copy_bytes=32768)
    model = language_model(weights)
    model.compile(sampler="greedy")
    want = tf.function(model.generate_step)(PROMPT)["token_ids"]
    got = tf2hlo.jit_compile_model(model).generate(PROMPT, stop_token_ids=None)["token_ids"]
    np.testing.assert_array_equal(got, want)
    for kernel in model.generate_function.profile(PROMPT, stop_token_ids=None).kernels:
        shape, _, work = kernel.work.partition(": ")
        assert not any(f"{sizes}]" in shape for sizes in ("192,256", "192,300", "300,192"))
        assert kernel.launches == 1 or "24,2,48]" not in shape or "dynamic-update-slice" in work


def test_generation_follows_a_new_sampler_and_new_weights():
    model = tf2hlo.jit_compile_model(language_model())
    model.compile(sampler="top_p")
    model.generate(PROMPT, stop_token_ids=None)
    sampling = model.generate_function
    model.compile(sampler="greedy")
    for _ in range(2):
        got = model.generate(PROMPT, stop_token_ids=None)["token_ids"]
        np.testing.assert_array_equal(got, tf.function(model.generate_step)(PROMPT)["token_ids"])
        model.set_weights([np.random.default_rng(0).normal(size=w.shape) for w in model.weights])
    assert model.generate_function is not sampling
    assert model.generate_function.cache_info().compilations == 1


@pytest.mark.slow
def test_the_example_with_a_pretrained_model():
    example = Path(__file__).parents[2] / "examples" / "generate_text.py"
    command = sys.executable, example, "distilbert/distilgpt2"
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert "the C library gives the same text" in done.stdout, done.stderr
