"""The first steps of large modules. Each makes its own operands, of about so many `elements`."""

import numpy as np

from tests.cpu.random_programs import row_numbers
from tests.fuzz import large_shapes
from tf2hlo import xla
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo

STEPS = []
FILTER_GRADIENT = hlo.ConvolutionNumbers(3, 0, (1, 2), 0, 3, (1, 2), 2, 3, (0, 1))


def step(function):
    STEPS.append(function)
    return function


def _sizes(p, sizes):
    return [p.size_of(size) for size in sizes]


def _operand(p, sizes):
    """An array, or cheap work on one, which a kernel may take in."""
    x = p.input(sizes)
    return p.random.choice([lambda: x, lambda: x, lambda: x * x, lambda: x + p.input([])])()


def _any_operand(p, elements, rank=None):
    x = _operand(p, _sizes(p, large_shapes.any_shape(p.random, elements, rank)))
    return (
        p.b.transpose(x, p.random.sample(range(x.rank), x.rank)) if p.random.random() < 0.2 else x
    )


def _any_type(p, *others):
    p.dtype = np.dtype(p.random.choice([dtypes.F32] * 4 * len(others) + list(others)))


@step
@step
@step
def long_reduction(p, elements):
    _any_type(p, dtypes.F64, dtypes.C64, dtypes.S32, dtypes.BF16)
    x = _any_operand(p, elements if p.dtype == dtypes.F32 else elements // 4)
    op = p.random.choice(["add"] * 5 + ["maximum"])
    return p.b.reduce_with(op, x, large_shapes.some_axes(p.random, x.rank))


@step
@step
@step
def long_product(p, elements):
    _any_type(p, dtypes.F64, dtypes.C64, dtypes.BF16)
    elements = elements if p.dtype == dtypes.F32 else elements // 4
    batch, rows, depth, columns = _sizes(p, large_shapes.product(p.random, elements))
    places = [p.random.choice([1, 2]) for _ in range(2)]
    lhs, rhs = (
        _operand(p, [batch, *[depth, free][:: 1 if place == 1 else -1]])
        for place, free in zip(places, (rows, columns), strict=True)
    )
    return p.b.dot_general(lhs, rhs, ([places[0]], [places[1]]), ([0], [0]))


@step
def filter_gradient(p, elements):
    batch, height, width, features = large_shapes.images(p.random, elements // 8, 24)
    groups, margin = p.random.choice([1, 1, features]), p.random.choice([0, 1])
    outputs = features if groups > 1 else p.random.choice([1, 4, 16])
    return _filter_gradient(p, [p.size_of(batch), height, width, features], outputs, margin, groups)


def _filter_gradient(p, sizes, outputs, margin, groups=1):
    x, gradient = _operand(p, sizes), p.input([*sizes[:3], outputs], tame=True)
    window = [hlo.WindowDim(side, 1, margin, margin) for side in sizes[1:3]]
    return p.b.convolution(x, gradient, window, FILTER_GRADIENT, 1, groups)


@step
@step
def wide_convolution(p, elements):
    p.data.favour_exact_sums(p.random)
    sizes, filters = large_shapes.wide_images(p.random)
    if p.random.random() < 0.2:
        return _filter_gradient(p, sizes, filters, 1)
    x, margin = _operand(p, [*_sizes(p, sizes[:3]), sizes[3]]), p.random.choice([0, 1, 1])
    weights = p.input([3, 3, sizes[3], filters], tame=True)
    window = [hlo.WindowDim(3, 1, margin, margin)] * 2
    return p.b.convolution(x, weights, window, hlo.ConvolutionNumbers.channels_last(2), 1, 1)


@step
def wide_pooling(p, elements):
    sizes = large_shapes.images(p.random, elements // 8, 60)
    window = [hlo.WindowDim(), *(hlo.WindowDim(n - p.random.randint(0, 1)) for n in sizes[1:3])]
    x = _operand(p, [p.size_of(sizes[0]), *sizes[1:]])
    return p.b.reduce_window(x, 0, "add", [*window, hlo.WindowDim()])


@step
def long_scan(p, elements):
    x = _any_operand(p, elements // 16, p.random.randint(1, 3))
    return p.b.scan(x, "add", p.axis(x), p.random.random() < 0.5)


@step
def segment_sums(p, elements):
    x, count = _any_operand(p, elements // 16, 2), p.random.choice([1, 2, 7, 100])
    rng = np.random.default_rng(p.random.getrandbits(64))
    segments = p.input(x.dims[:1], "i4", rng.integers(0, count, p.actual(x.dims[0]), np.int32))
    start = p.b.broadcast(p.input([]), [min(count, elements // p.actual(x.dims[1])), x.dims[1]])
    return p.b.scatter(start, segments, x, row_numbers(x, 0), "add")


@step
def long_rows(p, elements):
    """Reductions that their own operand meets again, or a second reduction of it."""
    x = _any_operand(p, elements // 16)
    axes = p.random.choice([[x.rank - 1], large_shapes.some_axes(p.random, x.rank)])
    total = p.b.reduce_with("add", x, axes, keep_dims=True)
    if p.random.random() < 0.5:
        return total + p.b.reduce_with("add", x * x, axes, keep_dims=True)
    return (x - p.b.reduce_with("maximum", x, axes, keep_dims=True)) * total


@step
def attention(p, elements):
    heads, queries, keys, features = _sizes(p, large_shapes.attention(p.random))
    q, k, v = (p.input([heads, n, features]) for n in (queries, keys, keys))
    scores = p.b.dot_general(q, k, ([2], [2]), ([0], [0]))
    if p.random.random() < 0.5:
        row, column = (p.b.iota(xla.Shape(dtypes.S32, scores.dims), axis) for axis in (1, 2))
        scores = p.b.select(row >= column, scores, p.b.full_like(scores, 0))
    scores = scores - p.b.reduce_with("maximum", scores, [2], keep_dims=True)
    return p.b.dot_general(scores, v, ([2], [1]), ([0], [0]))


@step
def large_move(p, elements):
    _any_type(p, dtypes.F64, dtypes.S8, dtypes.BF16)
    x = _any_operand(p, elements // 8, p.random.randint(2, 4))
    x = p.b.transpose(x, p.random.sample(range(x.rank), x.rank))
    return (
        p.b.concatenate([x, p.b.reverse(x, p.axes(x))], p.axis(x)) if p.random.random() < 0.4 else x
    )
