"""Patches to one Keras model's `fit`, `evaluate` and `predict`, and to keras-hub's `generate`."""

import contextlib
import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf2hlo.tf_internals.distribute import has_several_workers
from tf2hlo.tf_internals.version import patched, version_checked

Step = Callable[..., Any]
_PHASES = "train", "test", "predict"


def wrap_steps(model: Any, wrap: Callable[[Step], Step]) -> None:
    """Replaces `train_step`, `test_step` and `predict_step`, or an earlier replacement of them."""
    for phase in _PHASES:
        if not hasattr(model, f"make_{phase}_function"):
            raise TypeError(f"expected a Keras model, got {type(model).__name__}")
        maker = _FunctionMaker(model, phase, wrap)
        maker.replace_step()
        setattr(model, f"make_{phase}_function", maker)
        setattr(model, f"{phase}_function", None)
    _wrap_generate(model, wrap)


def _has_wrapped_steps(model: Any) -> bool:
    return isinstance(model.make_train_function, _FunctionMaker)


@version_checked("keras")
def adopt_models(wrap: Callable[[Step], Step], undo: contextlib.ExitStack) -> None:
    """Wraps the steps that Keras 3 runs, of each model for which it declines XLA of its own accord.

    It does so by default on a CPU, and always for some layers and for several replicas.
    """
    from keras.src.backend.tensorflow.trainer import Trainer

    base = next(x for x in Trainer.__mro__ if "compile" in vars(x))
    adopted, compile_model, choice = weakref.WeakSet[Any](), base.compile, base.jit_compile
    resolve = base._resolve_auto_jit_compile

    def settle(model: Any, wants_compiling: Any, uses_xla: Any) -> None:
        if uses_xla or not wants_compiling:
            release(model)
        elif model not in adopted and not _has_wrapped_steps(model):
            adopted.add(model)
            _wrap_generate(model, wrap)

    def release(model: Any) -> None:
        if model in adopted and not _has_wrapped_steps(model):
            for phase in _PHASES:
                setattr(model, f"{phase}_function", None)
            if vars(model).pop("make_generate_function", None):
                model.generate_function = None
        adopted.discard(model)

    def resolve_or_adopt(model: Any) -> Any:
        settle(model, True, uses_xla := resolve(model))
        return uses_xla

    def choose_or_adopt(model: Any, jit_compile: Any) -> None:
        choice.fset(model, jit_compile)
        settle(model, jit_compile, model._jit_compile)

    @functools.wraps(compile_model)
    def compile_or_adopt(model: Any, *args: Any, **kwargs: Any) -> None:
        compile_model(model, *args, **kwargs)
        given = inspect.signature(compile_model).bind(model, *args, **kwargs).arguments
        settle(model, given.get("jit_compile", "auto"), model._jit_compile)

    def maker_of(phase: str) -> Callable[..., Any]:
        make = getattr(Trainer, f"make_{phase}_function")

        def make_function(model: Any, force: bool = False) -> Any:
            # A model that was never compiled chooses now, as it is asked.
            is_compiled = model.jit_compile or _has_wrapped_steps(model)
            if model in adopted and not (is_compiled or model.run_eagerly):
                model = _WithStep(model, f"{phase}_step", wrap)
            return make(model, force)

        return make_function

    undo.callback(lambda: list(map(release, list(adopted))))
    undo.enter_context(patched(Trainer, **{f"make_{x}_function": maker_of(x) for x in _PHASES}))
    undo.enter_context(
        patched(
            base,
            compile=compile_or_adopt,
            jit_compile=choice.setter(choose_or_adopt),
            _resolve_auto_jit_compile=resolve_or_adopt,
        )
    )


class _WithStep:
    """A model as the function that Keras makes sees it. To all others, the step is unchanged."""

    def __init__(self, model: Any, name: str, wrap: Callable[[Step], Step]) -> None:
        vars(self).update(_model=model, _name=name, _wrap=functools.cache(wrap))

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._model, name)
        return self._wrap(found) if name == self._name else found

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._model, name, value)


def _wrap_generate(model: Any, wrap: Callable[[Step], Step]) -> None:
    if hasattr(model, "make_generate_function"):
        model.make_generate_function = _GenerateFunctionMaker(model, wrap)
        model.generate_function = None


class _GenerateFunctionMaker:
    """Stands in for a keras-hub model's `make_generate_function`.

    `compile` and `quantize` drop the model's function, so a new sampler is traced anew.
    """

    def __init__(self, model: Any, wrap: Callable[[Step], Step]) -> None:
        self._model, self._wrap = model, wrap

    def __call__(self) -> Step:
        model = self._model
        if model.generate_function is None:
            step = model.generate_step
            model.generate_function = step if model.run_eagerly else self._wrap(step)
        function: Step = model.generate_function
        return function


class _FunctionMaker:
    """Stands in for a model's `make_train_function`, or one of its siblings.

    Keras makes those functions anew when the optimizer, the loss or the trainable weights may have
    changed. The step must then be traced anew as well.
    """

    def __init__(self, model: Any, phase: str, wrap: Callable[[Step], Step]) -> None:
        self._model, self._phase, self._wrap = model, phase, wrap
        self._make: Callable[..., Any] = getattr(model, f"make_{phase}_function")
        self._step: Step | None = None
        self._wrapped: Step | None = None
        if isinstance(earlier := self._make, _FunctionMaker):
            self._make, self._step, self._wrapped = earlier._make, earlier._step, earlier._wrapped

    def replace_step(self) -> None:
        step = getattr(self._model, name := f"{self._phase}_step")
        if step is self._wrapped:  # Else the user has replaced it.
            step = self._step
        self._step, self._wrapped = step, step if self._model.run_eagerly else self._wrap(step)
        setattr(self._model, name, self._wrapped)

    def __call__(self, force: bool = False) -> Any:
        if force or getattr(self._model, f"{self._phase}_function") is None:
            if self._model.jit_compile:  # XLA could not compile our op.
                self._model.jit_compile = False
            self.replace_step()
        return self._make(force=force)


@version_checked("keras")
def prepare_for_workers(model: Any) -> None:
    """Keras 3's `fit` and `evaluate` fail on several workers, compiled or not.

    It reduces a whole nested batch in one call to build the model, which collectives refuse. It
    also averages each step's logs along a first axis, which they lack.
    """
    strategy, is_keras_3 = model.distribute_strategy, hasattr(model, "_maybe_symbolic_build")
    if not (is_keras_3 and has_several_workers(strategy)):
        return
    build, make_function = model._maybe_symbolic_build, model._make_function

    def build_from_one_replica(iterator: Any = None, data_batch: Any = None) -> None:
        for *_, batches in iterator or ():
            data_batch = strategy.experimental_local_results(next(batches))[0]
            break
        build(data_batch=data_batch)

    def make_function_with_batched_logs(step: Step) -> Any:
        @tf.autograph.experimental.do_not_convert
        def batched(data: Any) -> Any:
            return tf.nest.map_structure(tf.experimental.numpy.atleast_1d, step(data))

        return make_function(batched)

    model._maybe_symbolic_build = build_from_one_replica
    model._make_function = make_function_with_batched_logs
