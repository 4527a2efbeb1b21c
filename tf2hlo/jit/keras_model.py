"""`jit_compile_model`: Keras's `fit`, `evaluate` and `predict` on compiled steps."""

import dataclasses
from collections.abc import Callable
from typing import Any

from tf2hlo.jit.dispatch import Dispatcher
from tf2hlo.jit.function import jit_compile
from tf2hlo.tf_internals.keras_steps import prepare_for_workers, wrap_steps


def jit_compile_model(model: Any, **options: Any) -> Any:
    """Makes `fit`, `evaluate` and `predict` of a Keras model run compiled, and returns the model.

    It may come before or after `model.compile`, and takes the options of `jit_compile`.
    `model.train_step`, `test_step` and `predict_step` become compiled functions. A keras-hub
    model's `generate` runs compiled too.
    """
    wrap_steps(model, lambda step: compiled_step(step, **options))
    prepare_for_workers(model)
    return model


def compiled_step(step: Callable[..., Any], **options: Any) -> Dispatcher:
    """Unlike a `tf.function`, it is not saved with the model that holds it."""
    compiled = jit_compile(step, **options)
    last = dataclasses.replace(compiled._options, expects_gradient=False)
    return Dispatcher(compiled.tf_function, last, step)
