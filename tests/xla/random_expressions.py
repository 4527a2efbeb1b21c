"""Builds random integer and float expressions over sizes and parameters."""

import functools
import math

import numpy as np

from tf2hlo import xla
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instructions.elementwise import BINARY_KINDS, DIRECTIONS, UNARY_KINDS
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.indexing import put, take

INTEGERS = [np.dtype(code) for code in ("i4", "i4", "i4", "i8", "i8", "i1", "i2", "u1", "u4", "u8")]
FLOATS = [dtypes.F32, dtypes.F32, dtypes.F64, dtypes.F16, dtypes.BF16]
SPECIAL_FLOATS = [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-40, 6e4, 3e38, -3e38, 0.1, 1e300]
COMMON_OPCODES = ["add", "subtract", "multiply", "divide", "remainder", "maximum", "minimum"]
LENGTH = 3  # Of static vectors.


def floor_divide(x, y):
    quotient = x / y
    return quotient - _rounded_up(x - quotient * y, y).astype(x.dtype)


def floor_remainder(x, y):
    remainder = x % y
    return x.builder.select(_rounded_up(remainder, y), remainder + y, remainder)


def _rounded_up(remainder, y):
    return remainder.ne(0) & (remainder < 0).ne(y < 0)


@functools.cache
def _opcodes(arity, kind):
    table = UNARY_KINDS if arity == 1 else BINARY_KINDS
    found = [op for op, kinds in table.items() if kind in kinds and op != "complex"]
    return found + [op for op in COMMON_OPCODES if op in found] * 3


class Expressions:
    """Each step adds an op of shape [], [LENGTH] or [n] that is built from earlier ones."""

    def __init__(self, rng, types, largest_size=2**40):
        self.rng, self.b, self.types = rng, xla.XlaBuilder("random"), types
        self.largest_size = largest_size
        bounds = [(0, 8), (1, 5), (0, 2), (3, 100), (0, 70000), (0, 2**33), (0, math.inf)]
        self.sizes = [dims.new_size(f"n{i}", *rng.choice(bounds)) for i in range(3)]
        self.length = dims.new_size("n", *rng.choice(bounds[:3]))
        # Empty arrays carry large sizes without taking memory.
        shapes = [Shape(dtypes.PRED, (0, size)) for size in self.sizes]
        shapes += [
            Shape(dtype, rng.choice([(), (), (LENGTH,)])) for dtype in dict.fromkeys(self.types)
        ]
        shapes.append(Shape(types[0], (self.length,)))
        self.parameters = [self.b.parameter(i, shape) for i, shape in enumerate(shapes)]
        self.ops = self.parameters[len(self.sizes) :]
        self.sizes.append(self.length)

    def arguments(self):
        """Values for the symbols, and arrays for the parameters."""
        sizes = {}
        for size in self.sizes:
            lower, upper = size.bounds[0], min(size.bounds[1], self.largest_size)
            near = [lower, upper, self.rng.randint(lower, min(upper, lower + 9))]
            sizes[dims.as_symbol(size)] = self.rng.choice([*near, self.rng.randint(lower, upper)])
        shapes = [p.shape.map_dims(lambda d: dims.substitute(d, sizes)) for p in self.parameters]
        return sizes, [self._array(shape.dtype, shape.dims) for shape in shapes]

    def _array(self, dtype, sizes):
        values = [self._number(dtype) for _ in range(math.prod(sizes))]
        with np.errstate(over="ignore"):
            return np.array(values, dtype).reshape(sizes)

    def _number(self, dtype):
        rng, is_usual = self.rng, self.rng.random() < 0.8
        if dtypes.is_float(dtype):
            return rng.randint(-40, 40) / 4 if is_usual else rng.choice(SPECIAL_FLOATS)
        lowest, highest = dtypes.integer_range(dtype)
        if is_usual:
            return rng.randint(max(lowest, -9), min(highest, 9))
        return rng.choice([lowest, highest, highest // 2, rng.randint(lowest, highest)])

    def step(self):
        x = self.rng.choice(self.ops[-12:]) if self.rng.random() < 0.7 else self._leaf()
        (build,) = self.rng.choices(list(STEPS), STEPS.values())
        result = build(self, x)
        if result is None or result is x:
            return self.step()
        self.ops.append(result)
        return result

    def _leaf(self, dtype=None):
        rng, dtype = self.rng, dtype or self.rng.choice(self.types)
        if dtype == dtypes.PRED:
            return self.compare(self._leaf(dtypes.S32))
        match rng.randrange(8):
            case 0 | 1 | 2:
                return self.b.scalar(rng.choice(self.sizes), dtype)
            case 3:
                return self.b.iota(Shape(dtype, (rng.choice([LENGTH, self.length]),)))
            case 4:
                return rng.choice(self.parameters[len(self.sizes) - 1 :]).astype(dtype)
        return self.b.constant(self._array(dtype, rng.choice([(), (), (), (LENGTH,)])))

    def _like(self, x):
        """An op of the type of `x` whose shape is that of `x`, or a scalar."""
        while True:
            other = self.rng.choice(self.ops[-12:]) if self.rng.random() < 0.5 else None
            if other is None or other.dtype != x.dtype:
                other = self._leaf(x.dtype)
            if other.dims in ((), x.dims):
                return other

    def _scalar(self, dtype):
        return self._like(self.b.scalar(0, dtype))

    def _vector(self, x):
        return x if x.rank else self.b.broadcast(x, [LENGTH])

    def unary(self, x):
        return self.b.emit(hlo.Unary, self.rng.choice(_opcodes(1, dtypes.kind(x.dtype))), x)

    def binary(self, x):
        pair = self.rng.sample([x, x if self.rng.random() < 0.1 else self._like(x)], 2)
        return self.b.binary(self.rng.choice(_opcodes(2, dtypes.kind(x.dtype))), *pair)

    def floor_division(self, x):
        divide = self.rng.choice([floor_divide, floor_remainder])
        is_integer = dtypes.is_integer(x.dtype)
        return divide(*self.b.broadcast_together(x, self._like(x))) if is_integer else None

    def compare(self, x):
        direction, total = self.rng.choice(DIRECTIONS), self.rng.random() < 0.3
        return self.b.compare(direction, x, self._like(x), total_order=total)

    def select(self, x):
        return self.b.select(self.compare(x), self._like(x), x)

    def clamp(self, x):
        return self.b.clamp(self._like(x), x, self._like(x))

    def convert(self, x):
        return x.astype(self.rng.choice([*self.types, dtypes.PRED]))

    def bitcast(self, x):
        like = [dtype for dtype in self.types if dtype.itemsize == x.dtype.itemsize]
        is_number = like and x.dtype != dtypes.PRED
        return self.b.bitcast_convert(x, self.rng.choice(like)) if is_number else None

    def bound(self, x):
        is_integer = dtypes.is_integer(x.dtype)
        return self.b.emit(hlo.SetBound, x, self._number(x.dtype)) if is_integer else None

    def pack(self, x):
        pieces = [self.b.reshape(self._scalar(x.dtype), [1]) for _ in range(LENGTH)]
        joined = self.b.concatenate(self.rng.sample([self._vector(x), *pieces], 1 + LENGTH), 0)
        return self.b.slice_in_dim(joined, 0, LENGTH, 0)

    def move(self, x):
        b, x = self.b, self._vector(x)
        padded = b.pad(b.reverse(x, [0]), self._scalar(x.dtype), [(1, 2, self.rng.randrange(2))])
        start = self._scalar(dtypes.S32)
        match self.rng.randrange(4):
            case 0:
                return b.dynamic_slice(padded, [start], [LENGTH])
            case 1:
                update = b.reshape(self._scalar(x.dtype), [1])
                return b.slice(b.dynamic_update_slice(padded, update, [start]), [0], [LENGTH])
            case 2:
                return take(padded, self._leaf(dtypes.S32))
        return b.reshape(b.slice(padded, [1], [2]), [])

    def combine(self, x):
        b, x = self.b, self._vector(x)
        more = ["and", "or", "xor"] * (not dtypes.is_float(x.dtype))
        op = self.rng.choice(["add", "add", "multiply", "maximum", "minimum", *more])
        match self.rng.randrange(7):
            case 0:
                return b.scan(x, op, 0)
            case 1:
                window = [hlo.WindowDim(2, padding_low=1)]
                result = b.reduce_window(x, self._scalar(x.dtype), op, window)
                return b.refine(result, x.dims)
            case 2:
                indices = self._leaf(dtypes.S32)
                updates = b.broadcast(self._scalar(x.dtype), indices.dims)
                return put(x, indices, updates, self.rng.choice([op, "replace"]))
            case 3:
                return b.reduce(x, self._scalar(x.dtype), op, [0])
        return b.reduce_with(op, x, [0])

    def search(self, x):
        b, x = self.b, self._vector(x)
        if x.dtype == dtypes.PRED:
            return self.rng.choice(b.untuple(b.emit(hlo.Nonzero, x)))
        return self.rng.choice(b.untuple(b.top_k(x, x.dims[0])))

    def call(self, x):
        b, pair = self.b, self.b.tuple([x, self._like(x)])

        def function(opcode):
            return b.computation(
                opcode, [pair.shape], lambda p: p.builder.binary(opcode, *p.builder.untuple(p))
            )

        opcodes = self.rng.choices(_opcodes(2, dtypes.kind(x.dtype)), k=3)
        if self.rng.random() < 0.3:
            return b.call(function(opcodes[0]), [pair])
        selector = self._scalar(self.rng.choice([dtypes.PRED, dtypes.S32]))
        branches = [function(op) for op in opcodes[: 2 + (selector.dtype == dtypes.S32)]]
        return b.conditional(selector, branches, [pair] * len(branches))


STEPS = {
    Expressions.unary: 12,
    Expressions.binary: 45,
    Expressions.floor_division: 5,
    Expressions.compare: 4,
    Expressions.select: 5,
    Expressions.clamp: 4,
    Expressions.convert: 10,
    Expressions.bitcast: 1,
    Expressions.bound: 1,
    Expressions.pack: 2,
    Expressions.move: 3,
    Expressions.combine: 5,
    Expressions.search: 1,
    Expressions.call: 1,
}
