"""Runs a program on the GPU, real or emulated, and on the evaluator."""

import itertools

import numpy as np

from tests.cpu.oracle import assert_same, build, random_array
from tests.gpu.devices import BACKEND
from tf2hlo import xla
from tf2hlo.xla.gpu.compiler import compile_program
from tf2hlo.xla.gpu.runtime.device import Target
from tf2hlo.xla.options import options_for


def check(program, arrays, runs=3):
    """The second run records a graph, and the third replays it."""
    executable, before = xla.compile(program, BACKEND), [x.copy() for x in arrays]
    expected = xla.compile(program, "interpreter")(*arrays)
    for _ in range(runs):
        assert_same(executable(*arrays), expected)
    assert_same(arrays, before)
    return executable


def arrays_of(*specs):
    """Each is an array, a shape of f32, or a shape and then a type's name."""
    rng = np.random.default_rng(0)

    def array(spec):
        if not isinstance(spec, tuple):
            return np.asarray(spec)
        is_typed = spec and isinstance(spec[-1], str)
        return random_array(rng, spec[:-1], spec[-1]) if is_typed else random_array(rng, spec)

    return list(map(array, specs))


def check_body(body, specs, symbolic=False):
    arrays = arrays_of(*specs)
    return check(build(body, arrays, symbolic), arrays, runs=1)


def module_of(body, specs, precision="highest"):
    """With no arrays, so that it may be large. Each is a shape and then a type."""
    b = xla.XlaBuilder("test")
    shapes = (xla.Shape.array(np.dtype(spec[-1]), spec[:-1]) for spec in specs)
    results = body(b, *itertools.starmap(b.parameter, enumerate(shapes)))
    root = b.tuple(results if isinstance(results, tuple | list) else [results])
    return xla.HloModule("test", b.build(root), precision=precision)


def compiled(module, architecture="sm_80"):
    return compile_program(module, options_for(module, target=Target(architecture)))
