"""Compares `jit_compile` with plain TensorFlow, with Grappler off, on a random function."""

import functools

import numpy as np
import tensorflow as tf

import tf2hlo
from tests.fuzz.cases import Outcome
from tests.fuzz.disturbance import inexact_product_error
from tests.fuzz.graph_algorithm_steps import GPU_ONLY
from tests.fuzz.graph_programs import GLOBALS, random_sources
from tests.fuzz.graph_reference import Replay, used_nodes
from tests.fuzz.judge import judge
from tests.fuzz.settings import Settings

tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
tf.debugging.disable_traceback_filtering()
tf.get_logger().setLevel("ERROR")

# TF fails an assertion of its own on the gradients of some nested branches.
_REFUSALS = (
    ValueError,
    TypeError,
    LookupError,
    NotImplementedError,
    AssertionError,
    tf.errors.OpError,
)


class _Traced:
    """`function` is what is compiled. TF runs `whole`, which has any `caller` around it."""

    def __init__(self, source):
        self.source, self.error, inputs = source, None, source.inputs
        scope = {
            name: (tf.Variable if given.role == "variable" else tf.constant)(given.array)
            for name, given in inputs.items()
        }
        self.variables = {n: scope[n] for n, given in inputs.items() if given.role == "variable"}
        arguments = [name for name, given in inputs.items() if given.role == "argument"]
        self.arguments = [scope[name] for name in arguments]
        self._specs = [tf.TensorSpec(inputs[x].declared, scope[x].dtype) for x in arguments]
        exec(source.text, scope := {**scope, **GLOBALS})
        self._caller = scope.get("caller")
        self.function = self._trace(scope["f"])
        self.whole = self.function
        if self._caller:
            self.whole = self._trace(functools.partial(self._caller, self.function))
        if any(f"{name}(" in source.text for name in GPU_ONLY):
            scope.update(GPU_ONLY)
            self.function = self._trace(scope["f"])

    def _trace(self, function):
        return tf.function(function, autograph=False).get_concrete_function(*self._specs)

    def called(self, function, in_a_graph):
        if self._caller is None:
            return function
        whole = functools.partial(self._caller, function)
        if not in_a_graph:
            return whole
        # What is compiled for each size or value has to know them there.
        graph = tf.function(lambda: whole(*self.arguments), autograph=False)
        return lambda *arguments: graph()

    def outcome(self, function):
        """The results and the variables' last values, or the name of the error."""
        for name, variable in self.variables.items():
            variable.assign(self.source.inputs[name].array)
        try:
            results = [y for _ in range(self.source.calls) for y in function(*self.arguments)]
        except (tf.errors.InternalError, tf.errors.UnimplementedError):
            raise
        except tf.errors.OpError as error:
            self.error = error
            return type(error).__name__
        return [np.asarray(x.numpy()) for x in (*results, *self.variables.values())]

    def has_half_updated(self):
        """After an error. Of two calls, or of a call and its gradient, the first may be done."""
        is_one_call = self.source.calls == 1 and not self._caller
        return is_one_call and any(
            variable.numpy().tobytes() != self.source.inputs[name].array.tobytes()
            for name, variable in self.variables.items()
        )


def _first_that_traces(sources):
    *doubtful, last = sources
    for source in doubtful:
        try:
            return _Traced(source)
        except (ValueError, TypeError):
            continue
    return _Traced(last)


def _lacks_a_kernel(error):
    return "not yet support" in error.message or "No OpKernel" in error.message


def _is_from_an_unused_node(error, function):
    """TF keeps some loops whose results nothing needs, and so their operands, at any depth."""
    functions = [function.function_def, *function.graph.as_graph_def().library.function]
    names = {node.name for f in functions for node in f.node_def}
    names = names.difference(*map(used_nodes, functions))  # Two functions may share a name.
    return any(f"{{{{node {name}{end}" in error.message for name in names for end in "}/")


def describe(case):
    source = _first_that_traces(random_sources(case)).source
    with np.printoptions(threshold=24, linewidth=1000):
        lines = [
            f"{name}: {x.role} {x.array.dtype}{x.declared} {x.array.shape} {x.array.ravel()}"
            for name, x in source.inputs.items()
        ]
    return "\n".join([str(Settings.of(case)), source.text, *lines])


def run(case, on_trial):
    """Calls `on_trial` once the reference has its answer."""
    sources = random_sources(case)
    try:
        traced = _first_that_traces(sources)
        want = traced.outcome(traced.whole)
    except _REFUSALS:
        return Outcome("skipped", "TF refuses it")
    if isinstance(want, str) and (want != "InvalidArgumentError" or _lacks_a_kernel(traced.error)):
        return Outcome("skipped", "TF refuses it")
    if traced.error and _is_from_an_unused_node(traced.error, traced.whole):
        return Outcome("skipped", "TF does not prune it")
    on_trial()
    settings = Settings.of(case)
    compile_ = tf2hlo.jit_compile(backend=case.backend, precision=settings.precision)
    with settings.applied():
        in_a_graph = case.stream("caller").random() < 0.3
        got = traced.outcome(traced.called(compile_(traced.function), in_a_graph))
    if isinstance(got, str) and traced.has_half_updated():
        return Outcome("mismatch", f"a call that raised {got} has changed a variable")
    product_error = inexact_product_error(settings.effective_precision, case.backend)
    error, replay = traced.error, functools.cache(lambda: Replay(traced.whole, product_error))
    status, detail = judge(got, want, lambda disturb: traced.outcome(replay().disturbed(disturb)))
    if status == "mismatch" and error:
        detail += f"\n{error.message[-300:]}"
    return Outcome(status, detail)
