"""The steps of random HLO, beyond those for f32. One that does not suit its operand gives None."""

import math

import numpy as np

from tests.cpu import random_programs
from tests.cpu.random_programs import row_numbers
from tests.fuzz.hlo_large_steps import FILTER_GRADIENT
from tf2hlo import xla
from tf2hlo.xla.cpu.gemm.micro_kernels import MICRO_KERNELS
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instructions.elementwise import BINARY_KINDS, DIRECTIONS, UNARY_KINDS
from tf2hlo.xla.ir.instructions.random import DISTRIBUTIONS
from tf2hlo.xla.lib import indexing, searching
from tf2hlo.xla.lib.random import Stream

_NAMES = "pred s8 s16 s32 s32 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f32 f32 f64 c64 c128"
TYPES = [dtypes.BY_NAME[name] for name in _NAMES.split()]
_INDEX_TYPES = ["i4", "i4", "i8", "u4", "u8", "i1", "u1"]
_COMBINERS = {
    "p": ["and", "or", "xor"],
    "s": ["add", "multiply", "maximum", "minimum", "and", "or", "xor"],
    "u": ["add", "multiply", "maximum", "minimum", "and", "or", "xor"],
    "f": ["add", "add", "maximum", "minimum"],
    "c": ["add"],
}
# These need a float, or would loop for as long as an extreme input says.
_FOR_FLOATS = ("add_iota", "reduce", "normalise", "window", "dot", "shift_part", "pad", "scan")
_REPLACED = ("loop", "branch")
STEPS = []


def step(function):
    STEPS.append(function)
    return function


def _for_floats(function):
    return lambda p, x: function(p, x) if dtypes.is_float(x.dtype) else None


STEPS += [
    _for_floats(function) if function.__name__ in _FOR_FLOATS else function
    for function in random_programs.STEPS
    if function.__name__ not in _REPLACED
]


def _opcode(p, table, x):
    return p.random.choice([op for op, kinds in table.items() if dtypes.kind(x.dtype) in kinds])


def _combiner(p, x):
    return p.random.choice(_COMBINERS[dtypes.kind(x.dtype)])


def _partner(p, x):
    """Of the same shape: another array, a broadcast, or a number that a rewrite might look for."""
    chance = p.random.random()
    if chance < 0.25:
        return p.b.full_like(x, np.array(p.random.choice([0, 1, -1, 2, 3, 8])).astype(x.dtype))
    if chance < 0.5:
        sizes = [p.random.choice([size, 1]) for size in x.dims]
        return p.b.broadcast_to(p.input(sizes[p.random.randint(0, x.rank) :]), x.dims)
    return p.like(x)


@step
@step
def any_unary(p, x):
    return p.b.emit(hlo.Unary, _opcode(p, UNARY_KINDS, x), x)


@step
@step
@step
def any_binary(p, x):
    op = _opcode(p, BINARY_KINDS, x)
    if op == "atan2" and dtypes.is_complex(x.dtype):  # For a zero, rounding picks its branch.
        return None
    return p.b.binary(op, *[x, _partner(p, x)][:: p.random.choice([1, -1])])


@step
@step
def compare(p, x):
    chosen = p.b.compare(p.random.choice(DIRECTIONS), x, _partner(p, x))
    return chosen if p.random.random() < 0.3 else p.b.select(chosen, _partner(p, x), x)


@step
@step
def convert(p, x):
    return x.astype(p.random.choice(TYPES))


@step
def bitcast(p, x):
    integers = [dtype for dtype in TYPES if dtypes.is_integer(dtype)]
    return p.b.bitcast_convert(x, p.random.choice(integers)) if x.dtype in integers else None


@step
def part_of_a_piece(p, x):
    """Two separate steps seldom give a slice that lies inside one piece of a concatenation."""
    axis, pieces = p.axis(x), [x, p.input(x.dims), p.like(x)]
    size, number = x.dims[axis], p.random.randrange(len(pieces))
    start = number * size + dims.floordiv(size, p.random.choice([2, 3]))
    return p.b.slice_in_dim(p.b.concatenate(pieces, axis), start, (number + 1) * size, axis)


@step
def iota(p, x):
    counted = p.b.iota(xla.Shape(dtypes.S32, x.dims), p.axis(x))
    return p.b.select(counted % 3 < p.random.choice([1, x.dims[0] % 3]), x, counted.astype(x.dtype))


@step
@step
def any_reduce(p, x):
    axes, op = p.axes(x), _combiner(p, x)
    if p.random.random() < 0.3:
        return p.b.reduce(x, p.input([]), op, axes)
    total = p.b.reduce_with(op, x, axes, keep_dims=p.random.random() < 0.5)
    if total.rank == x.rank and p.random.random() < 0.6:
        return p.b.binary(_combiner(p, x), x, p.b.broadcast_to(total, x.dims))
    return total


@step
def argmax(p, x):
    def better(a, i, b, j):
        return [a.builder.select(b > a, new, old) for new, old in ((b, a), (j, i))]

    axis, scalars = p.axis(x), [xla.Shape(x.dtype), xla.Shape(dtypes.S32)]
    arrays = [x, p.b.iota(x.shape.with_dtype(dtypes.S32), axis)]
    combiner = p.b.computation("better", scalars * 2, better)
    return p.random.choice(p.b.untuple(p.b.reduce(arrays, [p.input([]), -1], combiner, [axis])))


@step
def any_scan(p, x):
    return p.b.scan(x, _combiner(p, x), p.axis(x), p.random.random() < 0.5)


def _taps(p, size=None):
    choose = p.random.choice
    return hlo.WindowDim(
        size or choose([1, 2, 3, 3, 3, 5]),
        choose([1, 1, 1, 2, 3]),
        *(choose([0, 0, 1, 1, 2]) for _ in range(2)),
        *(choose([1, 1, 1, 1, 1, 2, 3]) for _ in range(2)),
    )


@step
def any_window(p, x):
    axes = p.axes(x)[:2]
    taps = [_taps(p) if axis in axes else hlo.WindowDim() for axis in range(x.rank)]
    return p.b.reduce_window(x, p.input([]), _combiner(p, x), taps)


@step
@step
def any_dot(p, x):
    axes = p.random.sample(range(x.rank), x.rank)
    contracted = p.random.randint(p.random.random() < 0.9, min(2, x.rank))
    shared = axes[: contracted + p.random.randint(0, x.rank - contracted)]
    sizes = [x.dims[axis] for axis in shared] + [
        p.new_size() for _ in range(p.random.randint(0, 2))
    ]
    order = p.random.sample(range(len(sizes)), len(sizes))
    pair = [
        (x, shared),
        (p.input(sizes[i] for i in order), [*map(order.index, range(len(shared)))]),
    ]
    (lhs, left), (rhs, right) = pair[:: p.random.choice([1, -1])]
    batch = left[contracted:], right[contracted:]
    y = p.b.dot_general(lhs, rhs, (left[:contracted], right[:contracted]), batch)
    return None if x.dtype == dtypes.PRED else y


@step
def narrow_product(p, x):
    """Operands for one of the CPU's micro-kernels, in its own types or in narrower ones."""
    k, choose = p.random.choice(MICRO_KERNELS), p.random.choice
    a, b = (
        choose([own, choose([t for t in TYPES if dtypes.can_represent(own, t)])])
        for own in (k.a, k.b)
    )
    depth, columns = (p.size_of(choose([3, 8, 17, 33, 70])) for _ in range(2))
    rows = [p.size_of(p.random.randint(1, 9)) for _ in range(2)]
    lhs, is_dot = p.input([1, *rows, depth], a), p.random.random() < 0.6
    if not dtypes.is_complex(x.dtype) and p.random.random() < 0.5:
        lhs = resized(p, x, lhs.dims).astype(a)
    sizes = [depth, columns][:: (order := choose([1, -1]))] if is_dot else [3, 3, depth, columns]
    rhs = p.input(sizes, b, tame=True)
    if p.random.random() < 0.3:
        lhs, rhs = lhs.astype(k.sums_in), rhs.astype(k.sums_in)
    if is_dot:
        return p.b.dot_general(lhs, rhs, ([3], [int(order < 0)]), dtype=k.sums_in)
    window, numbers = [hlo.WindowDim(3, 1, 1, 1)] * 2, hlo.ConvolutionNumbers.channels_last(2)
    return p.b.convolution(lhs, rhs, window, numbers, dtype=k.sums_in)


def resized(p, x, sizes):
    """Its elements, cut short or repeated."""
    flat = p.b.pad(p.b.reshape(x, [x.shape.size]), p.input([]), [(0, 1)])
    places = p.b.iota(xla.Shape(dtypes.S32, (dims.product(sizes),)), 0) % flat.dims[0]
    return p.b.reshape(p.b.gather(flat, places, row_numbers(flat, 0), [1]), sizes)


@step
def summed_products(p, x):
    """A pass looks for this, where the weights are wide."""
    if not dtypes.is_float(x.dtype):
        return None
    if p.random.random() < 0.3:
        weights = [x.dims[-1], p.new_size()]
        return p.b.dot(x, p.input(weights)) + p.b.dot(p.like(x), p.input(weights))
    x, width = (
        resized(p, x, [p.new_size(), p.random.choice([1, 2, 5, 9])]),
        p.random.randint(5, 40),
    )
    w, u = (p.b.constant(p.data.array(p.random, [x.dims[1], width], x.dtype)) for _ in range(2))
    return p.b.dot(x, w) + p.b.dot(p.like(x), u)


@step
def three_by_three(p, x):
    """Winograd's pass looks for such a convolution, and for its filter's gradient."""
    if not dtypes.is_float(x.dtype):
        return None
    sizes = [p.size_of(p.random.randint(1, most)) for most in (3, 13, 13)]
    features, filters = (p.random.choice([1, 3, 8, 17]) for _ in range(2))
    x, margin = resized(p, x, [*sizes, features]).astype(dtypes.F32), p.random.choice([0, 1, 1, 2])
    if p.random.random() < 0.3:
        window = [hlo.WindowDim(side, 1, 1, 1) for side in sizes[1:]]
        gradient = p.input([*sizes, filters], x.dtype, tame=True)
        return p.b.convolution(x, gradient, window, FILTER_GRADIENT, 1, 1)
    window = [hlo.WindowDim(3, 1, margin, margin, reversal=p.random.random() < 0.3)] * 2
    weights = p.input([3, 3, features, filters], x.dtype, tame=True)
    return p.b.convolution(x, weights, window, hlo.ConvolutionNumbers.channels_last(2), 1, 1)


@step
@step
def convolution(p, x):
    if x.dtype == dtypes.PRED:
        return None
    choose, b = p.random.choice, p.b
    if x.rank < 3 or p.random.random() < 0.3:
        x = b.broadcast(x, [choose([1, 2, 6]) for _ in range(max(3 - x.rank, 1))])
    rank = x.rank
    numbers = hlo.ConvolutionNumbers.channels_last(rank - 2)
    if p.random.random() < 0.4:
        orders = [p.random.sample(range(rank), rank) for _ in range(3)]
        numbers = hlo.ConvolutionNumbers(*(f for o in orders for f in (*o[:2], tuple(o[2:]))))
    features, batch = x.dims[numbers.input_feature], x.dims[numbers.input_batch]
    groups = choose([(1, 1), (1, 1), (features, 1), (2, 1), (1, batch), (1, 2)])
    if not all(isinstance(n, int) and n for n in groups) or (features % groups[0]) != 0:
        groups = 1, 1
    plain = [hlo.WindowDim(3, 1, 1, 1)] * (rank - 2)
    window = choose(
        [plain, *([[_taps(p)._replace(reversal=choose([False, True])) for _ in plain]] * 2)]
    )
    sizes = dict(zip(numbers.kernel_spatial, (w.size for w in window), strict=True))
    sizes[numbers.kernel_input_feature] = features // groups[0]
    outputs = choose([1, 1, 2, 8]) * max(groups) if max(groups) > 1 else p.new_size()
    sizes[numbers.kernel_output_feature] = outputs
    # Whether padding times an infinite weight is NaN is left open.
    weights = p.input((sizes[axis] for axis in range(rank)), tame=True)
    return b.convolution(x, weights, window, numbers, *groups)


@step
def any_pad(p, x):
    amounts = [-1, 0, 0, 1, 2, 5]
    padding = [(*p.random.choices(amounts, k=2), p.random.choice([0, 0, 0, 1, 2])) for _ in x.dims]
    return p.b.pad(x, p.input([]), padding)


@step
def any_concatenate(p, x):
    axis = p.axis(x)
    if p.random.random() < 0.25:  # Slices, which at times make up the whole again.
        size, cut = x.dims[axis], dims.floordiv(x.dims[axis], 3)
        second = p.random.choice([(cut, size), (0, size - cut)])
        return p.b.concatenate(
            [p.b.slice_in_dim(x, *own, axis) for own in ((0, cut), second)], axis
        )
    pieces = [
        p.input(p.new_size() if a == axis else size for a, size in enumerate(x.dims))
        for _ in range(p.random.randint(1, 3))
    ]
    pieces.insert(p.random.randint(0, len(pieces)), x)
    return p.b.concatenate(pieces, axis)


def _part_of(p, x):
    return [p.random.choice([size, size // 2, dims.minimum(size, 1)]) for size in x.dims]


@step
def dynamic_part(p, x):
    dtype = p.random.choice(_INDEX_TYPES)
    starts, sizes = [p.input([], dtype) for _ in x.dims], _part_of(p, x)
    if p.random.random() < 0.5:
        return p.b.dynamic_slice(x, starts, sizes)
    update = p.random.choice([p.input(sizes), p.b.dynamic_slice(x, starts[::-1], sizes)])
    return p.b.dynamic_update_slice(x, update, starts)


@step
@step
def gather_or_scatter(p, x):
    indexed, sizes = p.axes(x)[:2], _part_of(p, x)
    p.random.shuffle(indexed)
    collapsed = sorted(axis for axis in indexed if p.random.random() < 0.6)
    batched = [a for a in range(x.rank) if a not in indexed and p.random.random() < 0.3][:1]
    batch = [x.dims[a] for a in batched] + [p.new_size() for _ in range(p.random.randint(0, 1))]
    rank = x.rank - len(collapsed) - len(batched)
    window = sorted(p.random.sample(range(rank + len(batch)), rank))
    fields = window, collapsed, indexed
    numbers = hlo.SliceNumbers(*map(tuple, fields), len(batch), tuple(batched), (0,) * len(batched))
    indices = p.input([*batch, len(indexed)], p.random.choice(_INDEX_TYPES))
    sizes = [1 if axis in collapsed + batched else size for axis, size in enumerate(sizes)]
    slices = p.b.gather(x, indices, numbers, sizes)
    if p.random.random() < 0.5:
        return slices
    combiner = p.random.choice([_combiner(p, x), "replace"])
    return p.b.scatter(x, indices, p.like(slices), numbers, combiner)


@step
def sort(p, x):
    """The comparators are total orders, since any other leaves the result open."""
    direction, is_plain = p.random.choice(["LT", "GT"]), p.random.random() < 0.7

    def before(a, b, *others):
        return a.builder.compare(direction, *((a, b) if is_plain else (-a, -b)), total_order=True)

    arrays = [x, p.input(x.dims, p.random.choice(TYPES))][: p.random.randint(1, 2)]
    scalars = [xla.Shape(array.dtype) for array in arrays for _ in range(2)]
    ordered = p.b.sort(arrays, p.b.computation("before", scalars, before), p.axis(x))
    return None if dtypes.is_complex(x.dtype) else p.b.untuple(ordered)[-1]


@step
def top_k(p, x):
    best = p.b.top_k(x, _part_of(p, x)[-1], p.random.random() < 0.5)
    return p.random.choice(p.b.untuple(best))


@step
def rows_chosen_by_data(p, x):
    axis = p.axis(x)
    if p.random.random() < 0.5:
        places = p.b.nonzero(p.input([x.dims[axis]], "?"))
    else:
        places = p.b.unique(p.input([x.dims[axis], p.random.randint(1, 3)], "i2"))[0]
    sizes = [1 if a == axis else size for a, size in enumerate(x.dims)]
    return p.b.gather(x, places, row_numbers(x, axis), sizes)


@step
def size_from_data(p, x):
    axis, count = p.axis(x), abs(p.input([], "i4") % 7)
    if p.random.random() < 0.5:
        return p.b.set_dimension_size(x, p.b.min(count, p.b.get_dimension_size(x, axis)), axis)
    size = p.b.define_size(count, 0, p.random.choice([6, math.inf]))
    p.value(count)
    return p.b.pad(x, p.input([]), [(0, size * (a == axis)) for a in range(x.rank)])


@step
def run_time_broadcast(p, x):
    if p.depth:
        return None
    sizes = [p.random.choice([1, p.actual(size)]) for size in x.dims]
    other = p.input(sizes)
    for axis, size in enumerate(sizes):
        other = p.b.set_dimension_size(other, p.input([], "i4", np.array(size, "i4")), axis)
    return p.b.binary(_combiner(p, x), *p.b.broadcast_together(x, other))


@step
def fourier(p, x):
    lengths = x.dims[-p.random.randint(1, 2) :]
    kinds = ["FFT", "IFFT"] if dtypes.is_complex(x.dtype) else ["RFFT"]
    return p.b.emit(hlo.Fft, x, p.random.choice(kinds), lengths)


@step
def draw(p, x):
    """Of a normal number, only the sign is exact."""
    distribution = p.random.choice(list(DISTRIBUTIONS))
    stream = Stream(*(p.input([], "u8") for _ in range(3)))
    drawn = stream.draw(distribution, x.dims, p.random.choice(DISTRIBUTIONS[distribution]))
    is_kept = drawn > 0 if dtypes.is_float(drawn.dtype) else (drawn & 4).eq(0)
    return p.b.select(is_kept, x, p.like(x))


@step
def iterate(p, x):
    """Collatz's rule, with an element that changes and one that does not."""

    def trip(_, number, first, second, fixed):
        b, is_even = number.builder, (number & 1).eq(0)
        number = b.select(is_even, number >> 1, 3 * number + 1)
        return number > 1, number, b.select(is_even, second, fixed), first, fixed

    number = p.input(x.dims, "i4") & 63
    inputs = [number > 1, number, x, p.like(x), p.like(x)]
    body = p.b.computation("trip", [xla.Shape(y.dtype) for y in inputs], trip)
    most = p.random.choice([0, 3, 200])
    first, second = (p.b.emit(hlo.Iterate, inputs, p.random.randrange(5), most, body) for _ in "ab")
    return first if first.dtype != second.dtype else p.b.select(inputs[0], first, second)


@step
def matrices(p, x):
    """Of whole numbers and halves, with powers of two as pivots, so that every step is exact."""
    rng, dtype = np.random.default_rng(p.random.getrandbits(32)), p.random.choice("fdfdFD")
    n, k = (p.random.choice([1, 2, 2, 3, 3, 4, 5, 6, 8, 13, 33, 70]) for _ in range(2))
    batch = p.random.choice([[], [], [1], [3], [37], [2, 17]][: 4 if max(n, k) > 8 else 6])
    sizes = list(map(p.size_of, batch))

    def given(values):
        return p.input([*sizes, *values.shape[-2:]], dtype, values.astype(dtype))

    def triangle(scale, diagonal):
        below = np.tril(rng.integers(-1, 2, (*batch, n, n)), -1) * scale
        return below + np.eye(n) * rng.choice(diagonal, (*batch, n, 1))

    lower, solution = triangle(1, [1, 2]), rng.integers(-3, 4, (*batch, n, k))
    is_lower, is_left, is_turned = (p.random.random() < 0.5 for _ in range(3))
    match p.random.randrange(4):
        case 0:
            y = p.b.emit(hlo.Cholesky, given(lower @ lower.mT), is_lower)
        case 1:
            a = rng.permutation(triangle(0.5, [1]) @ lower.mT, axis=-2)
            y = p.random.choice(p.b.untuple(p.b.emit(hlo.Lu, given(a))))
        case 2:
            a = lower if is_lower else lower.mT
            used = a.mT if is_turned else a
            sides = given(used @ solution if is_left else solution.mT @ used)
            turn = "TRANSPOSE" if is_turned else "NO_TRANSPOSE"
            y = p.b.emit(hlo.TriangularSolve, given(a), sides, is_left, is_lower, False, turn)
        case _:
            axes, contracted = range(len(batch)), ([len(batch) + is_left], [len(batch) + is_turned])
            b = given(solution.mT if is_turned else solution)
            y = p.b.dot_general(given(lower), b, contracted, (axes, axes))
    return y + 0  # The sign of a zero follows the order of the steps.


@step
def sparse_sum(p, x):
    """Each trip adds zeros in which an inner loop or a scatter has changed some rows."""
    if p.depth or x.dtype == dtypes.PRED or not dims.at_least(x.dims[0], 1):
        return None
    ways = [p.random.choice(["update", "scatter", "loop", "branch"]) for _ in range(3)]

    def changed(array, row, values, ways):
        b, way = array.builder, ways[0] if ways else "update"
        if way == "loop":
            state = [b.scalar(0, dtypes.S32), array, row, values]

            def trip(i, array, row, values):
                return i + 1, changed(array, row + 2 * i, values, ways[1:]), row, values

            return searching.loop("inner", state, lambda i, *_: i < 3, trip)[1]
        if way == "branch":
            given = b.tuple([array, row, values])
            bodies = (lambda *y: changed(*y, ways[1:]), lambda array, *_: array)
            branches = [
                b.computation("branch", [given.shape], lambda s, f=f: [f(*s.builder.untuple(s))])
                for f in bodies
            ]
            return b.untuple(b.conditional((row & 1).eq(0), branches, [given, given]))[0]
        if way == "scatter":
            return indexing.put(array, b.reshape(row, [1]), values, "add")
        return b.dynamic_update_slice(array, values, [row, *[0] * (x.rank - 1)])

    def trip(i, total, row, values):
        return (
            i + 1,
            total + changed(i.builder.full_like(total, 0), row + i, values, ways),
            row,
            values,
        )

    state = [p.b.scalar(0, dtypes.S32), x, p.input([], "i4") % 4, p.input([1, *x.dims[1:]])]
    return searching.loop("outer", state, lambda i, *_: i < 3, trip)[1]


@step
@step
def loop(p, x):
    """Its state has a count, an array that may grow, another, and one that never changes."""
    if p.depth > 1:
        return None
    grows, axis = p.random.random() < 0.3, p.axis(x)
    init = p.b.tuple([(p.input([], "i4") + 3) % 5, x, p.like(x), p.like(x)])
    shapes = list(init.shape.elements)
    if grows:
        shapes[1] = x.shape.with_dims(
            dims.new_size() if a == axis else n for a, n in enumerate(x.dims)
        )

    def finish(count, first, second, fixed):
        new = p.fitted(second)
        if p.random.random() < 0.6:  # Work on one part alone, which a pass may take for invariant.
            alone = p.random.choice([second, fixed] if grows else [first, second, fixed])
            new = p.b.binary(_combiner(p, x), new, p.b.binary(_combiner(p, x), alone, alone))
        if grows and axis == 0 and p.random.random() < 0.7:
            longer = p.b.pad(first, 0, [(0, new.dims[0])] + [(0, 0)] * (x.rank - 1))
            starts = [p.b.scalar(n, dtypes.S64) for n in (first.dims[0], *[0] * (x.rank - 1))]
            return count - 1, p.b.dynamic_update_slice(longer, new, starts), new, fixed
        if grows:
            return count - 1, p.b.concatenate([first, new], axis), new, fixed
        if p.random.random() < 0.4:
            part = p.b.slice(new, [0] * x.rank, _part_of(p, x))
            new = p.b.dynamic_update_slice(first, part, [count] * x.rank)
        return count - 1, *p.random.choice([(second, new), (new, second), (new, first)]), fixed

    shape = xla.Shape.tuple_of(shapes)
    more = p.b.computation("more", [shape], lambda s: s.builder.untuple(s)[0] > 0)
    state = p.b.untuple(p.b.while_(more, p.callee(shape, p.value(init), finish), init))
    return p.random.choice(state[1:3])


@step
def branch(p, x):
    if p.depth > 1:
        return None
    varies, count = p.random.random() < 0.4, p.random.choice([2, 2, 3])

    def finish(first, second):
        y = p.pool[-1]
        return p.b.reshape(y, [y.shape.size]).astype(x.dtype) if varies else p.fitted(first)

    arguments = [p.b.tuple([x, p.like(x)]) for _ in range(count)]
    branches = [p.callee(given.shape, p.value(given), finish) for given in arguments]
    return p.b.conditional(p.input([], "?" if count == 2 else "i4"), branches, arguments)
