"""Random HLO of every type. It is evaluated as it grows, so sizes that come from data are known."""

import contextlib
import math

import numpy as np

from tests.cpu import random_programs
from tests.fuzz import hlo_large_steps, hlo_model_steps, hlo_network_steps
from tests.fuzz.data import Data
from tests.fuzz.hlo_steps import STEPS, TYPES
from tf2hlo import xla
from tf2hlo.xla.analysis.evaluator.frame import Frame
from tf2hlo.xla.ir import dims

LARGEST = 60_000
_MOST_WORK = 20 * LARGEST
_LARGEST_CONSTANT = 10**6
_STEPS = [*STEPS, *hlo_model_steps.STEPS, *hlo_network_steps.STEPS]


class Program(random_programs.Program):
    def __init__(self, case):
        self.case, self.random = case, case.stream()
        self.entry = self.b = xla.XlaBuilder(f"seed{case.seed}")
        self.arrays, self.parameters, self.values, self.known = [], [], {}, {}
        self.frame, self.depth, self.last_step = Frame(self.values), 0, None
        self.symbolic = self.random.choice([0, 0, 0.3, 0.7])
        self.constants = self.random.choice([0, 0.2, 0.6])
        self.data, self.most_work = Data(self.random, case.is_large), _MOST_WORK
        self.dtype = self.random.choice(TYPES) if self.random.random() < 0.5 else "f4"
        self.pool = [self.input(self.new_sizes())]

    def new_sizes(self):
        sizes = [self.new_size() for _ in range(self.random.randint(1, 4))]
        while self.actual(dims.product(dims.maximum(n, 1) for n in sizes)) > LARGEST:
            sizes.pop()
        return sizes

    def new_size(self):
        return self.size_of(self.case.size(self.random))

    def size_of(self, size):
        """The number, or a symbol that has it as its value."""
        bound = self.random.choice([math.inf, math.inf, 0, 9])
        if self.random.random() >= self.symbolic or self.depth:
            return size
        symbol = dims.Symbol("n", 0, size + bound)
        self.values[symbol] = size
        self._parameter([symbol.dim], np.zeros(size, bool))
        return symbol.dim

    def input(self, sizes, dtype=None, values=None, tame=False):
        """A parameter or a constant. Its type is by default that of the step's operand."""
        sizes, dtype = list(sizes), np.dtype(dtype or self.dtype)
        actual = [self.actual(size) for size in sizes]
        if math.prod(actual) > self.most_work:
            raise OverflowError
        if values is None:
            values = self.data.array(self.random, actual, dtype, tame)
        is_static = all(isinstance(size, int) for size in sizes)
        if self.depth and not is_static:
            axes = [axis for axis, size in enumerate(sizes) if isinstance(size, int)]
            part = self.input([sizes[axis] for axis in axes], dtype, tame=tame)
            return self.b.broadcast_in_dim(part, sizes, axes)
        may_be_constant = is_static and values.size <= _LARGEST_CONSTANT
        if self.depth or (self.random.random() < self.constants and may_be_constant):
            return self.b.constant(values)
        given = {size for x in self.parameters for size in x.dims}
        declared = [n if isinstance(n, int) or n in given else dims.new_size() for n in sizes]
        return self.b.refine(self._parameter(declared, values), sizes)

    def _parameter(self, sizes, array):
        parameter = self.b.parameter(len(self.arrays), xla.Shape.array(array.dtype, sizes))
        self.parameters.append(parameter)
        self.arrays.append(array)
        self.assume(parameter, array)
        return parameter

    def assume(self, parameter, value):
        self.known[parameter.instruction] = value
        self.frame.bind(parameter.shape, value)

    def like(self, x):
        same = [y for y in self.pool if y.shape == x.shape]
        if same and self.random.random() < 0.6:
            return self.random.choice(same)
        return self.input(x.dims, x.dtype)

    def value(self, x):
        """Evaluates all that has been built. What is too large gets no value."""
        for y in x.builder.instructions:
            if y not in self.known and all(operand in self.known for operand in y.operands):
                sizes = [self.actual(leaf.size) for leaf in y.shape.leaves()]
                if not any(isinstance(size, int) and size > self.most_work for size in sizes):
                    with np.errstate(all="ignore"):
                        self.known[y] = self.frame.evaluate(y, [self.known[z] for z in y.operands])
        if x.instruction not in self.known:
            raise OverflowError
        return self.known[x.instruction]

    def grow(self):
        """Takes one step, and gives its value."""
        while (y := self._try_a_step()) is None:
            pass
        return y

    def start_large(self):
        """Takes a large step. Later ones go on from its value if that is small."""
        self.dtype, self.most_work = np.dtype("f4"), math.inf
        y = self.random.choice(hlo_large_steps.STEPS)(self, self.case.large_elements)
        if self.actual(y.shape.size) <= LARGEST:
            self.value(y)
            self.pool = [y if y.rank else self.b.reshape(y, [1])]
        self.most_work = _MOST_WORK
        return y

    def _try_a_step(self):
        arrays = [y for y in self.pool if y.rank][-3:]
        step = self.case.step(self.random, _STEPS, self.last_step)
        x = arrays[-1] if step is self.last_step else self.random.choice(arrays)
        self.dtype, before = x.dtype, len(self.pool)
        with contextlib.suppress(xla.BuildError, OverflowError):
            y = step(self, x)
            if y is not None and y.rank <= 5 and self.value(y).size <= LARGEST:
                self.pool.append(y)
                self.last_step = step
                return y
        del self.pool[before:]
        return None

    def callee(self, shape, value, finish):
        """A random computation, for the first value of its tuple. `finish` gets the elements."""

        def body(state):
            outside = self.b, self.pool
            self.b, self.depth = state.builder, self.depth + 1
            try:
                self.assume(state, value)
                elements = self.b.untuple(state)
                self.pool = elements[::-1]
                for _ in range(self.random.randint(0, 3)):
                    self.grow()
                return finish(*elements)
            finally:
                (self.b, self.pool), self.depth = outside, self.depth - 1

        return self.b.computation("callee", [shape], body)

    def fitted(self, x):
        """The latest value with the shape of `x`, or else the latest of all, made to fit."""
        b, y = self.b, self.pool[-1]
        if self.random.random() < 0.7:
            y = next((y for y in reversed(self.pool) if y.dims == x.dims), y)
        if y.dims != x.dims:
            flat = b.reshape(y, [y.shape.size])
            y = b.reshape(b.pad(flat, 1, [(0, x.shape.size - y.shape.size)]), x.dims)
        return y.astype(x.dtype)


def random_module(case):
    """A module and its arguments. Some results overwrite arguments."""
    p, made = Program(case), {}
    for number in range(case.step_count):
        p.random = case.stream(number)
        try:
            y = p.start_large() if case.is_large and number == 0 else p.grow()
        except xla.ExecutionError:  # So must the backend.
            break
        if p.actual(y.shape.size) > LARGEST:
            made[number], p.pool = y, [y]
            break
        if number in case.cut:
            p.constants, constants = 0, p.constants
            y = p.pool[-1] = p.input(y.dims, y.dtype, np.array(p.value(y), order="C"))
            p.constants = constants
        made[number] = y
    stream = case.stream("results")
    results = [p.pool[-1], *stream.sample(p.pool, min(len(p.pool), stream.randint(0, 2)))]
    seen = {operand for x in p.b.instructions for operand in x.operands}
    seen -= {made[0].instruction} if case.is_large else set()
    seen |= {y.instruction for y in results}
    results += [y for y in made.values() if y.instruction not in seen]  # Or it would go unjudged.
    if case.results is not None:
        results = [made[number] for number in case.results if number in made]
    aliases = {}
    for number, result in enumerate(results):
        same = [i for i, x in enumerate(p.parameters) if x.shape == result.shape]
        if (free := [i for i in same if i not in aliases.values()]) and stream.random() < 0.7:
            aliases[number] = stream.choice(free)
    return xla.HloModule(p.b.name, p.b.build(p.b.tuple(results)), aliases), p.arrays
