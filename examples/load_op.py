"""Converts a Keras model to a TensorFlow op, and loads it. The loading needs no tf2hlo."""

import subprocess
import sys
import tempfile

import keras
import numpy as np
import tensorflow as tf

model = keras.Sequential(
    [keras.Input([20]), keras.layers.Dense(64, "relu"), keras.layers.Dense(3, "softmax")]
)
with tempfile.TemporaryDirectory() as folder:
    model.save(f"{folder}/model.keras")
    command = "convert", f"{folder}/model.keras", "--emit", "tf-op", "-o", f"{folder}/scorer.so"
    subprocess.run([sys.executable, "-m", "tf2hlo", *command], check=True)
    library = tf.load_op_library(f"{folder}/scorer.so")

for rows in (1, 100):
    x = tf.random.normal([rows, 20])
    with tf.device("CPU"):  # The op runs there, and a GPU would round the model's products.
        np.testing.assert_allclose(library.scorer(x), model(x), atol=1e-5)
    print(f"{rows} rows: the op agrees with the model")
