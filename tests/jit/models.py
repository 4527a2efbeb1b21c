"""Small Keras models, and data for them."""

import keras
import numpy as np
from keras import layers

CLASSES, WORDS = 3, 20


def cnn(side=8):
    return keras.Sequential(
        [
            keras.Input((side, side, 2)),
            layers.Conv2D(4, 3, padding="same", use_bias=False),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.MaxPooling2D(),
            layers.Dropout(0.3),
            layers.GlobalAveragePooling2D(),
            layers.Dense(CLASSES),
        ]
    )


def masked_rnn(cell):
    embedding = layers.Embedding(WORDS, 4, mask_zero=True)
    return keras.Sequential(
        [keras.Input((6,), dtype="int32"), embedding, cell(5), layers.Dense(CLASSES)]
    )


def transformer(length=6):
    tokens = keras.Input((length,), dtype="int32")
    x = layers.Embedding(WORDS, 8)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True))
    x = layers.LayerNormalization()(x + layers.Dense(8)(layers.Dense(16, activation="gelu")(x)))
    return keras.Model(tokens, layers.Dense(CLASSES)(layers.GlobalAveragePooling1D()(x)))


def mlp():
    return keras.Sequential(
        [keras.Input((5,)), layers.Dense(6, activation="tanh"), layers.Dense(CLASSES)]
    )


def inputs_for(model, shape):
    random = np.random.default_rng(0)
    if model.inputs[0].dtype != "int32":
        return random.standard_normal(shape).astype(np.float32)
    lengths = random.integers(1, shape[1] + 1, (shape[0], 1))
    return (random.integers(1, WORDS, shape) * (np.arange(shape[1]) < lengths)).astype(np.int32)


def examples_for(model, count):
    labels = np.random.default_rng(1).integers(0, CLASSES, count)
    return inputs_for(model, (count, *model.input_shape[1:])), labels
