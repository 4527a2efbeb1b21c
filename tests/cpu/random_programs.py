"""Seeded random HLO programs. Each step adds a value to a pool that later steps draw from."""

import random

import numpy as np

from tests.cpu.oracle import random_array
from tf2hlo import xla
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo

SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 24, 33, 70]
LARGEST = 60_000
STEPS = []


def step(function):
    STEPS.append(function)
    return function


class Program:
    def __init__(self, seed):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.b, self.arrays, self.values = xla.XlaBuilder(f"seed{seed}"), [], {}
        self.symbolic = self.random.choice([0, 0, 0.4])
        self.parameters = []
        self.pool = [self.input(self.new_size() for _ in range(self.random.randint(1, 4)))]

    def new_size(self):
        size = self.random.choice(SIZES) if self.random.random() > 0.01 else 0
        if self.random.random() >= self.symbolic:
            return size
        symbol = dims.Symbol()
        self.values[symbol] = size
        return symbol.dim

    def actual(self, size):
        return dims.substitute(size, self.values)

    def input(self, sizes, dtype="f4"):
        sizes = list(sizes)
        if dims.product(map(self.actual, sizes)) > 20 * LARGEST:
            raise OverflowError
        declared = [
            size if dims.as_symbol(size) or isinstance(size, int) else dims.new_size()
            for size in sizes
        ]
        self.values |= {
            dims.as_symbol(d): self.actual(s)
            for d, s in zip(declared, sizes, strict=True)
            if d != s
        }
        parameter = self.b.parameter(len(self.arrays), xla.Shape.array(dtype, declared))
        self.parameters.append(parameter)
        self.arrays.append(random_array(self.rng, [self.actual(s) for s in sizes], dtype))
        return self.b.refine(parameter, sizes)

    def like(self, x):
        same = [y for y in self.pool if y.dims == x.dims]
        if same and self.random.random() < 0.6:
            return self.random.choice(same)
        return self.input(x.dims)

    def axis(self, x):
        return self.random.randrange(x.rank)

    def axes(self, x):
        return sorted(self.random.sample(range(x.rank), self.random.randint(1, x.rank)))


@step
def unary(p, x):
    return p.random.choice([p.b.tanh, p.b.neg, p.b.abs, p.b.sin, p.b.logistic])(x)


@step
@step
@step
def binary(p, x):
    return p.random.choice([p.b.add, p.b.sub, p.b.max, lambda a, b: p.b.tanh(a) * b])(x, p.like(x))


@step
def add_broadcast(p, x):
    axes = p.axes(x)
    return x + p.b.broadcast_in_dim(p.input(x.dims[a] for a in axes), x.dims, axes)


@step
def add_iota(p, x):
    return x + p.b.iota(x.shape, p.axis(x)) * 0.01


@step
def broadcast(p, x):
    axis = p.random.randint(0, x.rank)
    sizes = (*x.dims[:axis], p.random.choice(SIZES), *x.dims[axis:])
    return p.b.broadcast_in_dim(x, sizes, [a for a in range(x.rank + 1) if a != axis])


@step
def transpose(p, x):
    return p.b.transpose(x, p.random.sample(range(x.rank), x.rank))


@step
def reshape(p, x):
    axis = p.axis(x)
    merged = dims.product(x.dims[axis : axis + 2])
    factors = [(merged,)] + [(merged // n, n) for n in (2, 3, 8) if merged % n == 0]
    return p.b.reshape(x, (*x.dims[:axis], *p.random.choice(factors), *x.dims[axis + 2 :]))


@step
def reverse(p, x):
    return p.b.reverse(x, p.axes(x))


@step
def slice_(p, x):
    axis = p.axis(x)
    size = x.dims[axis]
    start, limit = p.random.choice([0, size // 3]), p.random.choice([size, size - size // 4])
    return p.b.slice_in_dim(x, start, limit, axis, p.random.choice([1, 1, 2, 5]))


@step
def pad(p, x):
    padding = [(0, 0, 0)] * x.rank
    for axis in p.axes(x):
        low = p.random.choice([0, 0, 1, 3, -(x.dims[axis] // 3)])
        padding[axis] = low, p.random.choice([0, 1, 2]), p.random.choice([0, 0, 0, 1])
    return p.b.pad(x, p.random.choice([0, 1.5]), padding)


@step
def concatenate(p, x):
    return p.b.concatenate([x, p.like(x)], p.axis(x))


@step
def reduce(p, x):
    axes = p.axes(x)
    return p.b.tanh(p.b.reduce_with(p.random.choice(["add", "maximum"]), x, axes) * 0.01)


@step
@step
def normalise(p, x):
    axes = p.random.choice([[x.rank - 1], p.axes(x)])
    y = p.b.exp(x - p.b.reduce_with("maximum", x, axes, keep_dims=True))
    total = p.b.reduce_with("add", y, axes, keep_dims=True)
    p.pool.append(p.b.tanh(total))
    return y / total


@step
def window(p, x):
    taps = [hlo.WindowDim()] * x.rank
    for axis in p.axes(x)[:2]:
        choose = p.random.choice
        taps[axis] = hlo.WindowDim(
            choose([1, 2, 3, 7]), choose([1, 2]), choose([0, 1]), choose([0, 1])
        )
    pooled = p.b.reduce_window(x, -9, "maximum", taps)
    if p.random.random() < 0.5:
        return pooled
    keep = p.b.computation("keep", [xla.Shape(x.dtype)] * 2, lambda a, b: a >= b)
    return p.b.select_and_scatter(p.input(x.dims), pooled, 0, taps, keep, "add")


@step
def scan(p, x):
    return p.b.scan(x, "maximum", p.axis(x), p.random.random() < 0.5)


@step
@step
def dot(p, x):
    axis, sizes = p.axis(x), p.random.choice([1, -1])
    other = p.input([x.dims[axis], p.new_size()][::sizes])
    return p.b.dot_general(x, other, ([axis], [int(sizes < 0)])) * 0.1


def row_numbers(x, axis):
    return hlo.SliceNumbers(tuple(a for a in range(x.rank) if a != axis), (axis,), (axis,), 1)


@step
def gather(p, x):
    axis = p.axis(x)
    if p.actual(x.dims[axis]) == 0:
        return x
    sizes = [1 if a == axis else size for a, size in enumerate(x.dims)]
    return p.b.gather(x, p.input([p.new_size()], "i4") - 1, row_numbers(x, axis), sizes)


@step
def scatter(p, x):
    axis = p.axis(x)
    indices, combiner = p.input([x.dims[axis]], "i4") - 1, p.random.choice(["add", "replace"])
    return p.b.scatter(x, indices, p.like(x), row_numbers(x, axis), combiner)


@step
def shift_part(p, x):
    sizes = [size - size // 2 for size in x.dims]
    source, target = ([p.input([], "i4") for _ in sizes] for _ in range(2))
    return p.b.dynamic_update_slice(x, p.b.dynamic_slice(p.like(x), source, sizes) * 0.5, target)


@step
def loop(p, x):
    init = p.b.tuple([p.input([], "i4"), x, p.like(x)])

    def body(state):
        b = state.builder
        count, first, second = b.untuple(state)
        corner = b.slice(second, [0] * x.rank, [size // 2 for size in x.dims])
        updated = b.dynamic_update_slice(first, b.sin(corner), [count] * x.rank)
        return count - 1, *p.random.choice([(second, updated), (updated, second), (updated, first)])

    more = p.b.computation("more", [init.shape], lambda s: s.builder.untuple(s)[0] > 0)
    return p.b.untuple(p.b.while_(more, p.b.computation("body", [init.shape], body), init))[1]


@step
def branch(p, x):
    bodies = [p.b.computation("branch", [x.shape], f) for f in (lambda y: y, lambda y: y * 2)]
    return p.b.conditional(p.input([], "?"), bodies, [x, p.like(x)])


def random_program(seed):
    """A module and its arguments. Some results overwrite arguments."""
    try:
        p = Program(seed)
        for _ in range(p.random.randint(2, 12)):
            x = p.random.choice([y for y in p.pool if y.rank][-3:])
            y = p.random.choice(STEPS)(p, x)
            if p.actual(y.shape.size) <= LARGEST and y.rank <= 5:
                p.pool.append(y)
    except OverflowError:
        return random_program(seed + 2**32)
    results = [p.pool[-1], *p.random.sample(p.pool, min(len(p.pool), p.random.randint(0, 3)))]
    aliases = {}
    for number, result in enumerate(results):
        same = [i for i, x in enumerate(p.parameters) if x.shape == result.shape]
        if free := [i for i in same if i not in aliases.values()]:
            aliases[number] = p.random.choice(free)
    return xla.HloModule(p.b.name, p.b.build(p.b.tuple(results)), aliases), p.arrays
