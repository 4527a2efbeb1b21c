"""Real architectures at their real sizes, from keras-hub 0.32, with seeded random weights."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.src import backend
from keras.src.backend.common import masking
from workloads import Program, integers, normal, seeded

# keras-hub 0.32 imports these two from where Keras 3.15 kept them.
backend.get_keras_mask, backend.set_keras_mask = masking.get_keras_mask, masking.set_keras_mask

from keras_hub import models  # noqa: E402

MODELS: dict[str, Callable[[], Program]] = {}


def workload(build: Callable[[], Program]) -> Callable[[], Program]:
    MODELS[build.__name__] = seeded(build)
    return build


def distilgpt2(dtype: str = "float32") -> keras.Model:
    backbone = models.GPT2Backbone(50257, 6, 12, 768, 3072, dropout=0.0, dtype=dtype)
    return models.GPT2CausalLM(backbone, preprocessor=None)


def smollm2(weights: str = "float32") -> keras.Model:
    """SmolLM2-135M: 30 layers, rotary positions, grouped queries and a tied embedding."""
    backbone = models.Llama3Backbone(
        vocabulary_size=49152,
        num_layers=30,
        num_query_heads=9,
        num_key_value_heads=3,
        hidden_dim=576,
        intermediate_dim=1536,
        rope_max_wavelength=100_000,
        tie_word_embeddings=True,
        dtype="float32" if weights.startswith("int") else weights,
    )
    model = models.Llama3CausalLM(backbone, preprocessor=None)
    if weights.startswith("int"):
        model.quantize(weights, verbose=False)
    return model


def minilm(dtype: str = "float32") -> keras.Model:
    return models.BertBackbone(30522, 6, 12, 384, 1536, dropout=0.0, dtype=dtype)


def generation(model: keras.Model, prompt: int = 16, new: int = 16) -> Program:
    """keras-hub's own `generate_step`: a prefill, then a greedy loop over a key-value cache."""
    model.compile(sampler="greedy")

    def generate(tokens: tf.Tensor, given: tf.Tensor) -> tf.Tensor:
        return model.generate_step({"token_ids": tokens, "padding_mask": given})["token_ids"]

    given = tf.range(prompt + new)[None] < prompt
    return generate, (integers(model.backbone.vocabulary_size, 1, prompt + new), given)


def encode(model: keras.Model, tokens: tf.Tensor, **options: Any) -> dict[str, tf.Tensor]:
    ones = tf.ones_like(tokens)
    return model({"token_ids": tokens, "segment_ids": 0 * ones, "padding_mask": ones}, **options)


# Generation


@workload
def gpt2_generate() -> Program:
    """DistilGPT-2, 82M weights: 16 tokens after a prompt of 16."""
    return generation(distilgpt2())


@workload
def gpt2_generate_int8() -> Program:
    model = distilgpt2()
    model.quantize("int8", verbose=False)
    return generation(model)


@workload
def gpt2_generate_int4() -> Program:
    model = distilgpt2()
    model.quantize("int4", verbose=False)
    return generation(model)


@workload
def gpt2_generate_bfloat16() -> Program:
    """With the others' prompt the two best logits tie in bfloat16, so this one has its own."""
    model = distilgpt2("bfloat16")
    np.random.seed(4)
    return generation(model)


@workload
def llama_generate_long() -> Program:
    """32 tokens after a prompt of 480."""
    return generation(smollm2(), prompt=480, new=32)


# Encoders


@workload
def minilm_512() -> Program:
    """all-MiniLM-L6-v2 on four passages of 512 tokens, mean-pooled."""
    model = minilm()

    def embed(tokens: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(encode(model, tokens)["sequence_output"], 1)

    return embed, (integers(30522, 4, 512),)


@workload
def whisper_encoder() -> Program:
    """Whisper-tiny's encoder on 30 seconds of audio: attention over 1,500 frames."""
    whole = models.WhisperBackbone(51865, 4, 6, 384, 1536)
    features = whole.input["encoder_features"]
    model = keras.Model(features, whole.output["encoder_sequence_output"])
    return (lambda mel: model(mel, training=False)), (normal(1, 3000, 80),)


# Fine-tuning


@workload
def gpt2_lora_step() -> Program:
    """One AdamW step on DistilGPT-2's rank-8 adapters, over two rows of 128 tokens."""
    model, optimizer = distilgpt2(), keras.optimizers.AdamW(1e-4)
    model.backbone.enable_lora(8)
    weights = model.trainable_variables
    optimizer.build(weights)

    def step(tokens: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        inputs = {"token_ids": tokens, "padding_mask": tf.ones_like(tokens)}
        with tf.GradientTape() as tape:
            logits = model(inputs, training=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    return step, (integers(50257, 2, 128), integers(50257, 2, 128))
