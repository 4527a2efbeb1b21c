"""What narrow weights, caches and attention cost in time and memory.

python model_limits.py [--seconds S] [MEASURE ...]

Each runs in a process of its own. Memory is the peak of the resident set.
"""

import ctypes
import functools
import gc
import multiprocessing
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from compare import empty_cache, parse_options, take_turns
from workloads import integers, normal

MEASURES: dict[str, Callable[[float], None]] = {}


def measure(function: Callable[[float], None]) -> Callable[[float], None]:
    MEASURES[function.__name__] = function
    return function


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 976.56


def forget_peak() -> float:
    """Gives the memory that is in use."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return megabytes("VmRSS")


def compiled_call(fn: Callable[..., Any], *args: Any, **options: Any) -> Callable[[], Any]:
    import tf2hlo

    call = functools.partial(tf2hlo.jit_compile(fn, **options), *args)
    call()
    return call


@measure
def int8_encoder(seconds: float) -> None:
    """MiniLM in int8 over float32: on this processor, and on AVX2 with no extension."""
    from model_workloads import encode, minilm

    from tf2hlo.xla.cpu.machine.target import TARGETS, current_target
    from tf2hlo.xla.options import changed_options

    models = {"float32": minilm(), "int8": minilm()}
    models["int8"].quantize("int8", verbose=False)
    for target in (current_target(), *(t for t in TARGETS if t.name == "avx2")):
        for length in (128, 256, 512):
            tokens = integers(30522, 1, length)
            with changed_options(target=target):
                calls = {
                    name: compiled_call(functools.partial(encode, model), tokens)
                    for name, model in models.items()
                }
            ms = take_turns(calls, seconds)
            print(f"{target.name}, {length} tokens: {ms['int8'] / ms['float32']:.2f} of float32")


@measure
def stacked_cache(seconds: float) -> None:
    """32 steps of attention alone, over SmolLM2's cache of 1,024 positions."""

    def layer(x: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, at: tf.Tensor) -> tuple[Any, ...]:
        keys, values = (keras.ops.slice_update(y, [0, at, 0, 0], x) for y in (keys, values))
        weights = tf.nn.softmax(tf.einsum("bqhd,bkhd->bhqk", x, keys))
        return tf.einsum("bhqk,bkhd->bqhd", weights, values), keys, values

    def separate(x: tf.Tensor, cache: tf.Tensor) -> tf.Tensor:
        buffers = [[cache[:, number, side] for side in range(2)] for number in range(30)]
        for at in tf.range(32):
            updated = []
            for own in buffers:
                x, *own = layer(x, *own, at)
                updated.append(own)
            buffers = updated
        return x

    def restacked(x: tf.Tensor, cache: tf.Tensor) -> tf.Tensor:
        for at in tf.range(32):
            updated = []
            for own in (cache[:, number] for number in range(30)):
                x, *pair = layer(x, own[:, 0], own[:, 1], at)
                updated.append(tf.stack(pair, 1))
            cache = tf.stack(updated, 1)
        return x

    arrays = normal(1, 1, 3, 64), normal(1, 30, 2, 1024, 3, 64)
    ms = take_turns(
        {fn.__name__: compiled_call(fn, *arrays) for fn in (separate, restacked)}, seconds
    )
    print(f"{ms['restacked']:.1f} ms, {ms['restacked'] / ms['separate']:.2f} of separate buffers")


def attention_memory(length: int, seconds: float) -> None:
    """The gradient of Keras's causal `MultiHeadAttention`, with 8 heads of 64 and dropout."""
    import tf2hlo

    layer = keras.layers.MultiHeadAttention(8, 64, dropout=0.1)
    layer.build((1, None, 512), (1, None, 512))

    @tf2hlo.jit_compile
    def gradients(x: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(layer(x, x, use_causal_mask=True, training=True) ** 2)
        return tape.gradient(loss, layer.trainable_variables)

    x = normal(1, length, 512)
    gradients.explain(x)  # Compiles.
    before = forget_peak()
    gradients(x)
    print(f"{megabytes('VmHWM') - before:.0f} MB")


def generation_memory(weights: str, seconds: float) -> None:
    imported = megabytes("VmRSS")
    from model_workloads import generation, smollm2

    model = smollm2(weights)
    held = sum(np.prod(w.shape) * tf.as_dtype(w.dtype).size for w in model.weights) / 1e6
    held += 30 * 2 * 512 * 3 * 64 * tf.as_dtype(model.compute_dtype).size / 1e6
    built = forget_peak() - imported
    fn, args = generation(model, prompt=480, new=32)
    call = compiled_call(fn, *args)
    first, resting = megabytes("VmHWM") - imported, megabytes("VmRSS") - imported
    Path("/proc/self/clear_refs").write_text("5")
    call()
    later = megabytes("VmHWM") - imported
    print(
        f"weights and cache {held:.0f} MB; above importing TF, the built model {built:.0f} MB,"
        f" the first call {first:.0f} MB, after it {resting:.0f} MB,"
        f" a later call {later:.0f} MB: {later / held:.2f}x"
    )


for _length in (2048, 8192):
    MEASURES[f"attention_memory_{_length}"] = functools.partial(attention_memory, _length)
for _weights in ("float32", "bfloat16", "int8", "int4"):
    MEASURES[f"generation_memory_{_weights}"] = functools.partial(generation_memory, _weights)


def run(name: str, seconds: float) -> None:
    with empty_cache():
        MEASURES[name](seconds)


def main() -> None:
    options = parse_options(__doc__, "MEASURE", MEASURES)
    for name in options.names or MEASURES:
        print(f"{name}:", flush=True)
        process = multiprocessing.get_context("spawn").Process(
            target=run, args=(name, options.seconds)
        )
        process.start()
        process.join()


if __name__ == "__main__":
    main()
