"""Small programs that between them use every instruction, each with NumPy's answer."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from tf2hlo import xla
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instructions import ConvolutionNumbers, SliceNumbers, WindowDim

RANDOM = np.random.default_rng(0)


class Program(NamedTuple):
    name: str
    body: Any
    arguments: tuple
    expected: Any
    dynamic: bool = True  # Whether it also works with sizes that are known only at run time.


def floats(*sizes):
    return RANDOM.integers(-9, 10, sizes).astype(np.float32)


def ints(*values):
    return np.array(values, np.int32)


def module_of(body, arguments, bound=None):
    """Given a `bound`, which may be infinite, every size of every argument is a symbol."""
    b = xla.XlaBuilder("test")
    shapes = (
        xla.Shape.array(x.dtype, (dims.new_size(upper=bound) if bound else n for n in x.shape))
        for x in arguments
    )
    result = body(b, *itertools.starmap(b.parameter, enumerate(shapes)))
    return xla.HloModule(
        "test", b.build(result if isinstance(result, xla.XlaOp) else b.tuple(result))
    )


def interpret(body, *arguments):
    return xla.compile(module_of(body, arguments), "interpreter")(*arguments)


def assert_same(got, expected):
    if isinstance(expected, tuple):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(got, expected, strict=True)


def scalars(b, body, *dtypes):
    return b.computation("scalars", map(xla.Shape.array, dtypes), body)


def convolved(lhs, rhs, w, groups=1, batch_groups=1):
    """A [batch, width, feature] convolution, element by element."""
    batch, outputs = len(lhs) // batch_groups, rhs.shape[2]
    result = np.zeros((batch, w.positions(lhs.shape[1]), outputs), np.float32)
    for (n, at, o), tap in itertools.product(np.ndindex(result.shape), range(w.size)):
        place, hole = divmod(
            at * w.stride + tap * w.window_dilation - w.padding_low, w.base_dilation
        )
        if not hole and 0 <= place < lhs.shape[1]:
            image = lhs[o * batch_groups // outputs * batch + n, place]
            features = image.reshape(groups, -1)[o * groups // outputs]
            result[n, at, o] += features @ rhs[-1 - tap if w.reversal else tap, :, o]
    return result


def _convolution(name, lhs, rhs, window, *groups):
    def body(b, x, y):
        return b.convolution(x, y, [window], ConvolutionNumbers.channels_last(1), *groups)

    return Program(name, body, (lhs, rhs), convolved(lhs, rhs, window, *groups))


def _argmax(b, x):
    def better(best, at, value, index):
        return [value.builder.select(value > best, *pair) for pair in ((value, best), (index, at))]

    indices = b.iota(x.shape.with_dtype(np.dtype("i4")), 1)
    return b.reduce([x, indices], [-np.inf, 0], scalars(b, better, *["f4", "i4"] * 2), [1])


def _sort_with_indices(b, x):
    indices = b.iota(x.shape.with_dtype(np.dtype("i4")), 0)
    return b.sort([x, indices], scalars(b, lambda p, q, *_: p < q, "f4", "f4", "i4", "i4"), 0)


def _horner(b):
    return scalars(b, lambda held, x: held * 10 + x, "i4", "i4")


def _branching_combiner(b):
    def body(held, x):
        inner = held.builder
        branches = [scalars(inner, f, "i4") for f in (lambda v: v * 2, lambda v: -v)]
        return held + inner.conditional(x > 1, branches, [x, x])

    return scalars(b, body, "i4", "i4")


def _max_pool_gradient(b, x, values):
    keeps = scalars(b, lambda held, other: held >= other, "f4", "f4")
    return b.select_and_scatter(x, values, 0, [WindowDim(3, 1, 1, 1)], keeps, "add")


def _doubling(b, x):
    state = [xla.Shape.parse("f32[?]")]
    short = b.computation("short", state, lambda v: v.builder.get_dimension_size(v, 0) < 7)
    return b.while_(
        short, b.computation("double", state, lambda v: v.builder.concatenate([v, v], 0)), x
    )


def _counting(b, x):
    def step(state):
        count, value = state.builder.untuple(state)
        return count + 1, value * 2

    init = b.tuple([b.constant(np.int32(0)), x])
    unfinished = b.computation("unfinished", [init.shape], lambda s: s.builder.untuple(s)[0] < 3)
    return b.while_(unfinished, b.computation("step", [init.shape], step), init)


def _choosing(bodies):
    def body(b, selector, x):
        branches = [b.computation("branch", [x.shape], f) for f in bodies]
        return b.conditional(selector, branches, [x] * len(branches))

    return body


def _calling(b, mask):
    return b.call(b.computation("where", [mask.shape], lambda m: m.builder.nonzero(m)), [mask])


def _fused(b, x):
    return b.emit(hlo.Fusion, [x], b.computation("fused", [x.shape], lambda v: abs(v) + v))


def _checked(b, x):
    b.check(b.reduce_with("minimum", x, [0]) >= 0, 'a "negative" among ', x.dims[0], " values")
    return b.set_bound(x, 9)


M, T, ROWS = floats(4, 5), floats(2, 3, 4), floats(37, 3)
V, DIGITS = np.float32([1, 5, 5, 2]), ints(1, 2, 3)
BY_ROW = SliceNumbers((1,), (0,), (0,), 1)
IN_EACH_ROW = SliceNumbers((), (1,), (1,), 1, (0,), (0,))
WINDOW_OF_TWO = SliceNumbers((1,), (), (0,), 1)
COMPLEX = np.complex64([1 + 2j, -3j])

PROGRAMS = [
    Program(
        "arithmetic", lambda b, x: b.select(x > 0, x * x, -x), (M,), np.where(M > 0, M * M, -M)
    ),
    Program(
        "total-order",
        lambda b, x: b.compare("LT", x, 0, total_order=True),
        (np.float32([-np.nan, -0.0, 0, np.nan]),),
        np.array([True, True, False, False]),
    ),
    Program(
        "reduce-precision",
        lambda b, x: b.reduce_precision(x, 5, 2),
        (np.float32([1.125, 1.375, 7e4, -1e-5]),),
        np.float32([1, 1.5, np.inf, -0.0]),
    ),
    Program(
        "bitcast-apart", lambda b, x: b.bitcast_convert(x, "u1"), (V,), V.view("u1").reshape(4, 4)
    ),
    Program(
        "bitcast-complex",
        lambda b, x: [b.bitcast_convert(x, t) for t in ("u8", "u2")],
        (COMPLEX,),
        (COMPLEX.view("u8"), COMPLEX.view("u2").reshape(2, 4)),
    ),
    Program(
        "bitcast-together",
        lambda b, x: b.bitcast_convert(x, "c8"),
        (COMPLEX.view("u1").reshape(2, 8),),
        COMPLEX,
        dynamic=False,
    ),
    Program(
        "broadcast",
        lambda b, x: b.broadcast_in_dim(x, [2, *x.dims, 3], [1]),
        (V,),
        np.tile(V[:, None], (2, 1, 3)),
    ),
    Program("stretch", lambda b, x: b.broadcast_to(x, [4, 5]), (M[:1],), M[[0] * 4]),
    Program("reshape", lambda b, x: b.reshape(x, [x.shape.size]), (T,), T.ravel()),
    Program("refine", lambda b, x: b.refine(x, [4, 5]), (M,), M),
    Program("transpose", lambda b, x: b.transpose(x, [2, 0, 1]), (T,), T.transpose(2, 0, 1)),
    Program("reverse", lambda b, x: b.reverse(x, [0, 2]), (T,), T[::-1, :, ::-1]),
    Program("slice", lambda b, x: b.slice(x, [1, 0], x.dims, [1, 2]), (M,), M[1:, ::2]),
    Program(
        "concatenate", lambda b, x, y: b.concatenate([x, y], 0), (M, M[:1]), M[[0, 1, 2, 3, 0]]
    ),
    Program("pad", lambda b, x: b.pad(x, 9, [(-1, 2, 1)]), (DIGITS,), ints(9, 2, 9, 3, 9, 9)),
    Program(
        "pad-by-size", lambda b, x: b.pad(x, 0, [(x.dims[0], -2)]), (DIGITS,), ints(0, 0, 0, 1)
    ),
    Program(
        "dynamic-slice",
        lambda b, x, i: b.dynamic_slice(x, [i, -4], [2, 3]),
        (M, np.int32(7)),
        M[2:, :3],
    ),
    Program(
        "dynamic-update-slice",
        lambda b, x, y, i: b.dynamic_update_slice(x, y, [i]),
        (DIGITS, ints(8, 9), np.uint8(200)),
        ints(1, 8, 9),
    ),
    Program(
        "gather",
        lambda b, x, i: b.gather(x, i, BY_ROW, [1, x.dims[1]]),
        (M, ints(2, -1, 9)),
        M[[2, 0, 3]],
    ),
    Program(
        "gather-batched",
        lambda b, x, i: b.gather(x, i, IN_EACH_ROW, [1, 1]),
        (M, ints(4, 0, 2, 2)),
        M[range(4), [4, 0, 2, 2]],
    ),
    Program(
        "scatter-windows",
        lambda b, x, i, u: b.scatter(x, i, u, WINDOW_OF_TWO, "add"),
        (DIGITS, ints(0, 1, 2, -1), np.full((4, 2), 10, "i4")),
        ints(11, 22, 13),
    ),
    Program(
        "scatter-in-order",
        lambda b, x, i, u: b.scatter(x, i, u, SliceNumbers((), (0,), (0,), 1), _horner(b)),
        (DIGITS, ints(2, 0, 2, 2), ints(4, 5, 6, 7)),
        ints(15, 2, 3467),
    ),
    Program(
        "scatter-batched",
        lambda b, x, i, u: b.scatter(x, i, u, IN_EACH_ROW),
        (np.zeros((2, 2), "i4"), ints(1, 0), ints(7, 8)),
        ints([0, 7], [8, 0]),
    ),
    Program(
        "dot",
        lambda b, x, y: b.dot_general(x, y, ([2], [0]), ([0], [1])),
        (T, T.transpose(2, 0, 1)),
        np.einsum("bik,bjk->bij", T, T),
    ),
    Program(
        "dot-widening",
        lambda b, x: b.dot_general(x, x, ([0], [0]), dtype="i4"),
        (np.int8([100, 100]),),
        np.int32(20000),
    ),
    _convolution("convolution", floats(2, 9, 3), floats(3, 3, 4), WindowDim(3, 2, 1, 2)),
    _convolution("dilated", floats(1, 6, 2), floats(2, 2, 2), WindowDim(2, 1, -1, 3, 2, 3, True)),
    _convolution("feature-groups", floats(2, 5, 6), floats(2, 2, 6), WindowDim(2), 3),
    _convolution("depthwise", floats(2, 5, 3), floats(2, 1, 6), WindowDim(2), 3),
    _convolution("batch-groups", floats(4, 5, 3), floats(2, 3, 4), WindowDim(2), 1, 2),
    Program("reduce", lambda b, x: b.reduce_with("add", x, [0, 2]), (T,), T.sum((0, 2))),
    Program(
        "reduce-nothing",
        lambda b, x: b.reduce(x, 7, "maximum", [1]),
        (M[:, :0],),
        np.full(4, 7, "f4"),
    ),
    Program(
        "reduce-in-order", lambda b, x: b.reduce(x, 9, _horner(b), [0]), (DIGITS,), np.int32(9123)
    ),
    Program(
        "reduce-branching",
        lambda b, x: b.reduce(x, 0, _branching_combiner(b), [1]),
        (ints([1, 2, 3], [0, 1, 5]),),
        ints(9, 9),
    ),
    Program("argmax", _argmax, (M,), (M.max(1), M.argmax(1).astype("i4"))),
    Program(
        "reduce-window",
        lambda b, x: b.reduce_window(x, 9, _horner(b), [WindowDim(3, 1, 1, 0, 2)]),
        (DIGITS,),
        ints(91, 912, 92, 923),
    ),
    Program(
        "select-and-scatter",
        _max_pool_gradient,
        (V, np.float32([1, 2, 4, 8])),
        np.float32([0, 7, 8, 0]),
    ),
    Program("scan", lambda b, x: b.scan(x, "add", 1), (M,), M.cumsum(1)),
    Program(
        "scan-backwards", lambda b, x: b.scan(x, _horner(b), 0, True), (DIGITS,), ints(321, 32, 3)
    ),
    Program(
        "sort",
        _sort_with_indices,
        (ROWS,),
        (np.sort(ROWS, 0), np.argsort(ROWS, 0, kind="stable").astype("i4")),
    ),
    Program("topk", lambda b, x: b.top_k(x, 3), (V,), (np.float32([5, 5, 2]), ints(1, 2, 3))),
    Program("smallest", lambda b, x: b.top_k(x, 1, False), (V,), (V[:1], ints(0))),
    Program(
        "unique",
        lambda b, x: b.unique(x),
        (ints([7, 1], [2, 1], [7, 1], [0, 0]),),
        (np.int64([0, 1, 3]), np.int64([0, 1, 0, 2])),
    ),
    Program(
        "set-dimension-size",
        lambda b, x, n: b.set_dimension_size(x, n, 0) * 2,
        (V, np.int32(2)),
        V[:2] * 2,
    ),
    Program("checks", _checked, (DIGITS,), DIGITS),
    Program("call", _calling, (V > 1,), np.int64([1, 2, 3])),
    Program("fusion", _fused, (M,), abs(M) + M),
    Program("while", _counting, (V,), (np.int32(3), V * 8)),
    Program("while-growing", _doubling, (V[:3],), np.tile(V[:3], 4)),
    Program("if", _choosing([abs, lambda v: v.builder.slice(v, [0], [1])]), (np.False_, V), V[:1]),
    Program("case", _choosing([abs, abs, lambda v: -v]), (np.int32(-1), V), -V),
]
