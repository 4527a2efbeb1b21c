"""Compares a row of the kernel table with TensorFlow."""

import contextlib
import dataclasses
import importlib
import pkgutil
from collections.abc import Callable

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

from tf2hlo import xla
from tf2hlo.compiler import Argument, NeedsConstant, XlaCompiler, tf_error
from tf2hlo.graph import from_concrete_function
from tf2hlo.xla.backends import compile as compile_module

BACKENDS = ("interpreter", "cpu")
TOLERANCES = {  # Relative and absolute.
    np.dtype(ml_dtypes.bfloat16): (2e-2, 2e-2),
    np.dtype(np.float16): (2e-3, 2e-3),
    np.dtype(np.float32): (1e-5, 1e-6),
    np.dtype(np.complex64): (1e-5, 1e-6),
    np.dtype(np.float64): (1e-12, 1e-13),
    np.dtype(np.complex128): (1e-12, 1e-13),
}


@dataclasses.dataclass
class Variable:
    """An argument that `fn` receives as a fresh `tf.Variable`. Its last value is compared too."""

    value: np.ndarray
    resizable: bool = False


@dataclasses.dataclass(eq=False)
class Case:
    """`fn` is plain TF code that traces to `op`, or to each of a tuple of ops.

    `canonical` normalises the flat list of results. `calls` repeats the call, for state.
    `oracle` is "tf", "xla", or other TF code that should give the same results.
    """

    op: str | tuple[str, ...]
    fn: Callable
    args: tuple
    id: str = ""
    rtol: float | None = None
    atol: float | None = None
    dynamic: bool = True
    oracle: str | Callable = "tf"
    raises: bool = False
    canonical: Callable | None = None
    calls: int = 1

    def __post_init__(self):
        self.ops = (self.op,) if isinstance(self.op, str) else tuple(self.op)
        self._compiled = {}
        self._expected = None

    def _values(self):
        return [np.asarray(getattr(arg, "value", arg)) for arg in self.args]

    def _trace(self, dynamic, jit_compile=False):
        """The concrete function, which captures the variables, and the variables by position."""
        values = self._values()
        shapes = [[None] * x.ndim if dynamic else x.shape for x in values]
        variables = {
            i: tf.Variable(values[i], shape=[None] * values[i].ndim if arg.resizable else None)
            for i, arg in enumerate(self.args)
            if isinstance(arg, Variable)
        }

        def flat(*tensors):
            given = iter(tensors)
            args = [variables[i] if i in variables else next(given) for i in range(len(values))]
            results = tf.nest.flatten(self.fn(*args), expand_composites=True)
            return [x for x in results if x is not None and not isinstance(x, tf.Operation)]

        specs = [
            tf.TensorSpec(shapes[i], x.dtype) for i, x in enumerate(values) if i not in variables
        ]
        traced = tf.function(flat, autograph=False, jit_compile=jit_compile)
        return traced.get_concrete_function(*specs), variables

    def _tensors(self):
        pairs = zip(self._values(), self.args, strict=True)
        return [value for value, arg in pairs if not isinstance(arg, Variable)]

    def expected(self):
        """TF's results or its error. A row that fails is traced without sizes, to fail late."""
        if self._expected is None and callable(self.oracle):
            self._expected = dataclasses.replace(self, fn=self.oracle, oracle="tf").expected()
        if self._expected is None:
            function, variables = self._trace(self.raises and self.dynamic, self.oracle == "xla")
            tensors = [tf.constant(x) for x in self._tensors()]
            try:
                with grappler_off():
                    results = [x.numpy() for _ in range(self.calls) for x in function(*tensors)]
                self._expected = results + [v.numpy() for v in variables.values()]
            except tf.errors.OpError as error:
                if not self.raises:
                    raise
                self._expected = error
        return self._expected

    def _compile(self, dynamic):
        if dynamic not in self._compiled:
            # TF's shape inference would refuse many bad programs before we could see them.
            function, variables = self._trace(dynamic or (self.raises and self.dynamic))
            graph = from_concrete_function(function)
            missing = set(self.ops) - traced_ops(graph)
            assert not missing, f"the row does not trace to {missing}"
            program = Program(function, self._tensors(), dynamic, graph, variables.values())
            self._compiled[dynamic] = program, list(variables.values())
        return self._compiled[dynamic]

    def actual(self, backend, dynamic):
        program, variables = self._compile(dynamic)
        results, final = program.run(backend, self.calls)
        return results + [final.get(id(v.handle), v.numpy()) for v in variables]

    def check(self, backend, dynamic):
        expected = self.expected()
        if self.raises:
            assert isinstance(expected, Exception), "TF does not raise"
            with pytest.raises(type(expected)):
                self.actual(backend, dynamic)
            return
        actual = self.actual(backend, dynamic)
        if self.canonical:
            actual, expected = (
                tf.nest.flatten(self.canonical(list(x))) for x in (actual, expected)
            )
        assert len(actual) == len(expected)
        for index, (got, want) in enumerate(zip(actual, expected, strict=True)):
            assert_same(got, want, self.rtol, self.atol, f"result {index}")


def case(op, fn, *args, **options):
    return Case(op, fn, args, **options)


class Program:
    """A concrete function compiled for these tensors, without the decorator or the custom op."""

    def __init__(self, function, tensors, dynamic=False, graph=None, variables=()):
        graph = graph or from_concrete_function(function)
        self.handles = {}
        self.values = [np.asarray(x) for x in tensors]
        arguments = [
            Argument("tensor", x.dtype, (None,) * x.ndim if dynamic else x.shape)
            for x in self.values
        ]
        variables = {id(v.handle): v for v in (*function.variables, *variables)}
        for captured in function.captured_inputs:
            if id(captured) in variables:
                self.handles[len(arguments)] = id(captured)
                value = np.asarray(variables[id(captured)].numpy())
                shape = (None,) * value.ndim if dynamic else value.shape
                arguments.append(Argument("resource", value.dtype, shape))
            else:
                value = np.asarray(captured.numpy())
                arguments.append(Argument("constant", value.dtype, value.shape, value))
            self.values.append(value)
        try:
            self.result = XlaCompiler().compile(graph, arguments)
        except NeedsConstant as need:
            raise AssertionError(f"close over what must be constant: {need}") from need

    def run(self, backend, calls=1):
        """The results of all the calls, and the variables' last values by the id of the handle."""
        result, values, outputs = self.result, list(self.values), []
        executable = compile_module(result.module, backend)
        states = [_initial(state) for state in result.states]
        for _ in range(calls):
            try:
                root = executable(*(values[index] for index in result.parameters), *states)
            except xla.ExecutionError as error:
                raise tf_error(error.code, str(error)) from error
            outputs += [root[place] for place in result.outputs]
            states = [root[place] for place in result.state_updates]
            for index, place in result.updates.items():
                values[index] = root[place]
        return outputs, {handle: values[index] for index, handle in self.handles.items()}


def _initial(state):
    if not state.entropy:
        return state.initial
    bits = np.random.default_rng().bytes(state.initial.nbytes)
    return np.frombuffer(bits, state.initial.dtype).reshape(state.initial.shape)


def assert_same(got, want, rtol=None, atol=None, label=""):
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), (
        f"{label}: {got.dtype}{got.shape}, but TF gives {want.dtype}{want.shape}"
    )
    label = f"{label} ({want.dtype})"
    if want.dtype not in TOLERANCES:
        np.testing.assert_array_equal(got, want, err_msg=label)
        return
    usual_rtol, usual_atol = TOLERANCES[want.dtype]
    if want.dtype.itemsize == 2:  # A row's tolerance is for its wider types.
        rtol = rtol and max(rtol, usual_rtol)
        atol = atol and max(atol, usual_atol)
        got, want = got.astype(np.float32), want.astype(np.float32)
    rtol, atol = usual_rtol if rtol is None else rtol, usual_atol if atol is None else atol
    np.testing.assert_allclose(got, want, rtol=rtol, atol=atol, err_msg=label)


@contextlib.contextmanager
def grappler_off():
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


def traced_ops(graph):
    """The ops of a graph and of the functions that it calls."""
    ops, graphs = set(), [graph]
    for function in graphs:
        for node in function.nodes.values():
            ops.add(node.op)
            graphs += [g for g in map(function.library, node.functions) if g not in graphs]
    return ops


def families():
    """The names of the modules that hold rows."""
    package = importlib.import_module("tests.kernels.cases")
    return [module.name for module in pkgutil.iter_modules(package.__path__)]


def rows(family):
    return getattr(importlib.import_module(f"tests.kernels.cases.{family}"), "CASES", [])
