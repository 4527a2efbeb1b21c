"""Keras's `fit`, compiled, on two worker processes.

On a cluster, start this on each machine with its `TF_CONFIG`. Without one, it starts two workers
on this machine's CPU.
"""

import json
import os
import socket
import subprocess
import sys
from multiprocessing.pool import ThreadPool

import keras
import numpy as np
import tensorflow as tf

import tf2hlo


def build_model() -> keras.Model:
    keras.utils.set_random_seed(0)
    hidden = keras.layers.Dense(16, activation="tanh")
    model = keras.Sequential([keras.Input((8,)), hidden, keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(0.01), "mse")
    return model


def batches() -> tf.data.Dataset:
    """Each worker takes its share of every batch."""
    x = np.random.default_rng(0).normal(size=(500, 8)).astype(np.float32)
    return tf.data.Dataset.from_tensor_slices((x, x[:, :1] * x[:, 1:2])).batch(32)


def work() -> None:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    with strategy.scope():
        model = tf2hlo.jit_compile_model(build_model())
    losses = model.fit(batches(), epochs=10, verbose=0).history["loss"]
    print(f"worker {strategy.cluster_resolver.task_id}: loss {losses[0]:.2f} to {losses[-1]:.2f}")


def run_workers(*arguments: str) -> None:
    """Runs Python with these arguments twice, and stops both if either fails."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{free.getsockname()[1]}" for free in (a, b)]}
    configs = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in range(2)]
    shared = {**os.environ, "CUDA_VISIBLE_DEVICES": "-1"}  # Each would claim the same whole GPU.
    workers = [
        subprocess.Popen([sys.executable, *arguments], env={**shared, "TF_CONFIG": config})
        for config in map(json.dumps, configs)
    ]
    try:
        with ThreadPool(2) as pool:
            if any(pool.imap_unordered(subprocess.Popen.wait, workers)):
                raise SystemExit("a worker failed")
    finally:
        for worker in workers:
            worker.kill()


if __name__ == "__main__":
    work() if "TF_CONFIG" in os.environ else run_workers(__file__)
