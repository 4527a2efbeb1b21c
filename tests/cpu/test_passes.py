"""Each row checks a program's result against the evaluator, and the kernels that it became."""

from typing import NamedTuple

import numpy as np
import pytest

from tests.cpu.oracle import assert_same, build, check, random_array
from tests.cpu.random_programs import random_program
from tests.cpu.test_random_programs import SEEDS
from tf2hlo import xla
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation, HloModule

MB = 1 << 20


class Row(NamedTuple):
    body: object
    shapes: list
    kernels: int | None = None
    arena: int | None = None  # At most.
    has: tuple = ()  # Each is in some kernel's description.
    lacks: tuple = ()


def arrays_of(shapes):
    rng = np.random.default_rng(0)
    specs = (s if s and isinstance(s[-1], str) else (*s, "f4") for s in shapes)
    return [random_array(rng, spec[:-1], spec[-1]) for spec in specs]


def descriptions(executable):
    return [text for text, _ in executable.compiled.descriptions]


def spread(b, x, like, axes):
    return b.broadcast_in_dim(x, like.shape.dims, axes)


def of_rows(b, op, x):
    last = x.shape.rank - 1
    return spread(b, b.reduce_with(op, x, [last]), x, range(last))


def softmax(b, x):
    e = b.exp(x - of_rows(b, "maximum", x))
    return e / of_rows(b, "add", e)


def layer_norm(b, x, gain):
    centred = x - of_rows(b, "add", x) / 100
    return centred * b.rsqrt(of_rows(b, "add", centred * centred) / 100) * spread(b, gain, x, [1])


def dense(b, x, w, bias):
    y = b.dot(x, w)
    return b.tanh(y + spread(b, bias, y, [1]))


def gather_into_scatter(b, table, sources, targets):
    numbers = hlo.SliceNumbers((1,), (0,), (0,), 1)
    rows = b.gather(table, sources, numbers, (1, 16))
    return b.scatter(table * 2, targets, rows, numbers, "add")


def stencil(b, u):
    p = b.pad(u, b.constant(np.float32(0)), [hlo.Padding(1, 1)] * 2)
    north, south, west, east = (
        b.slice(p, (i, j), (i + 40, j + 50)) for i, j in [(0, 1), (2, 1), (1, 0), (1, 2)]
    )
    return north + south + west + east - 4 * u


def repeat(b, step, *state):
    """Five trips of `step(builder, trip, *state)`."""

    def body(whole):
        c = whole.builder
        trip, *rest = c.untuple(whole)
        return c.tuple([trip + 1, *step(c, trip, *rest)])

    init = b.tuple([b.constant(np.int32(0)), *state])
    condition = b.computation("condition", [init.shape], lambda s: s.builder.untuple(s)[0] < 5)
    return b.untuple(b.while_(condition, b.computation("body", [init.shape], body), init))[1:]


def invariant_in_loop(b, x, w):
    return repeat(b, lambda c, _, x, w: (x * c.tanh(w), w), x, w)[0]


def dead_loop_state(b, x, y):
    return repeat(b, lambda c, _, x, y: (x * 2, c.tanh(y)), x, y)[0]


def batch_norm_sums(b, x, gradient):
    return [b.reduce_with("add", y, [0, 1]) for y in (x, x * x, x * gradient)]


def dependent_sums(b, x):
    mean = b.reduce_with("add", x, [0]) / 2000
    return b.reduce_with("add", b.abs(x - spread(b, mean, x, [1])), [0])


def sums_with_a_user_between(b, x, w):
    first = b.reduce_with("add", x, [1])
    used = b.dot(b.reshape(first, (10, 30)), w)
    return used, b.reduce_with("maximum", x * spread(b, b.reshape(used, (300,)), x, [0]), [1])


def pairwise_forces(b, position):
    one, other = (b.broadcast_in_dim(position, (150, 150, 3), [axis, 2]) for axis in (0, 1))
    pull = b.rsqrt(b.reduce_with("add", (one - other) * (one - other), [2]) + 1)
    return b.reduce_with("add", (one - other) * spread(b, pull, one, [0, 1]), [1])


def chain_of_row_kernels(b, x, w):
    weights = b.constant(np.arange(8192, dtype="f4").reshape(512, 16))
    return b.dot(b.reverse(softmax(b, b.dot(x, w)), [0]), weights)


def summed_batch(b, x, y):
    return b.reduce_with("add", b.dot_general(x, y, ([1], [1]), ([0], [0])), [0])


def wide_then_narrow(b, x, w):
    wide = [b.dot(x + i, w) for i in range(1, 5)]
    return [b.reduce_with("add", y, [1]) for y in wide]


def folded_batch_norm(b, x):
    mean, variance, gain = (b.constant(np.linspace(1, n, 100, dtype="f4")) for n in (2, 3, 4))
    scale = b.rsqrt(variance + 1e-3) * gain
    return x * spread(b, scale, x, [1]) - spread(b, mean * scale, x, [1])


def gather_of_constants(b, x):
    table, picks = b.constant(np.arange(40, dtype="f4")), b.constant(np.array([3, 1, 4, 1], "i4"))
    return x + b.gather(
        b.reshape(table, (8, 5)), picks, hlo.SliceNumbers((1,), (0,), (0,), 1), (1, 5)
    )


def rewritten_slice(b, x, start):
    return b.exp(b.dynamic_update_slice(x, b.dynamic_slice(x, [start], [3]), [start]))


def empty_scatter(b, x, targets, updates):
    numbers = hlo.SliceNumbers((), (0,), (0,), 1)
    return b.exp(b.scatter(x, targets, updates, numbers, "add"))


def running_count(b, x):
    ones = spread(b, b.constant(np.int32(3)), x, [])
    return x + b.scan(ones, "add", 1)


def read_before_update(b, x, start):
    before = b.dynamic_slice(x, [start], [3])
    updated = b.dynamic_update_slice(b.exp(x), b.slice(x, [1], [4]), [start])
    again = b.dynamic_update_slice(updated, b.slice(x, [2], [5]), [start])
    return b.dynamic_slice(updated, [start], [3]) * b.dynamic_slice(again, [start], [3]) + before


def shortened_often(b, x):
    """Each step is another name for the same memory."""
    for rows in range(1100, 0, -1):
        x = b.reshape(b.slice(b.reshape(x, [rows + 1, 2]), [0, 0], [rows, 2]), [2 * rows])
    return x


def slices_of_pieces(b, *pieces):
    whole = b.concatenate(pieces, 0)
    return [b.slice(whole, [start], [limit]) for start, limit in [(0, 3), (3, 4), (4, 8), (9, 10)]]


def halves(b, x, order):
    return b.concatenate([b.slice_in_dim(x, 4 * half, 4 * half + 4, 1) for half in order], 1)


ROWS = {
    "rejoined": Row(lambda b, x: -halves(b, x, [0, 1]), [(3, 8)], lacks=("concatenate",)),
    "swapped": Row(lambda b, x: halves(b, x, [1, 0]), [(3, 8)], has=("concatenate",)),
    "chain of aliases": Row(shortened_often, [(2202,)], kernels=0),
    "slices of pieces": Row(slices_of_pieces, [(3,), (5,), (2,)], lacks=("concatenate",)),
    "softmax": Row(softmax, [(30, 100)], kernels=1, arena=0),
    "layer norm": Row(layer_norm, [(30, 100), (100,)], kernels=1, arena=0),
    "dense": Row(dense, [(30, 40), (40, 50), (50,)], kernels=1, arena=0),
    "gather into scatter": Row(
        gather_into_scatter, [(9, 16), (99, "i4"), (99, "i4")], 2, 0, ("gather, scatter",)
    ),
    "stencil": Row(stencil, [(40, 50)], kernels=1, arena=0),
    "invariant": Row(invariant_in_loop, [(99,), (99,)], has=("]: tanh",), lacks=("tanh, ",)),
    "dead loop state": Row(dead_loop_state, [(99,), (99,)], lacks=("tanh",)),
    "common subexpression": Row(
        lambda b, x: b.tanh(x) * b.tanh(x), [(99,)], kernels=1, has=(": tanh, multiply",)
    ),
    "constant statistics": Row(folded_batch_norm, [(3, 100)], 1, has=(": multiply, subtract",)),
    "gather of constants": Row(gather_of_constants, [(4, 5)], kernels=1, lacks=("gather",)),
    "power of two": Row(lambda b, x: x / -8, [(99,)], lacks=("divide",)),
    "no power of two": Row(lambda b, x: x / 3, [(99,)], has=("divide",)),
    "denormal reciprocal": Row(lambda b, x: x / 2.0**127, [(99,)], has=("divide",)),
    "negated twice": Row(lambda b, x: b.exp(b.neg(-x)), [(99,)], lacks=("negate",)),
    "rewritten slice": Row(rewritten_slice, [(9,), ("i4",)], kernels=1),
    "empty scatter": Row(empty_scatter, [(9,), (0, "i4"), (0,)], kernels=1),
    "empty product": Row(lambda b, x, y: b.dot(x, y), [(3, 0), (0, 4)], lacks=("dot",)),
    "empty sum": Row(lambda b, x: b.reduce_with("maximum", x, [1]), [(3, 0)], lacks=("reduce",)),
    "running count": Row(running_count, [(4, 9, "i4")], kernels=1, lacks=("scan",)),
    "read before update": Row(read_before_update, [(9,), ("i4",)], has=("[3]: dynamic-slice",)),
    "sibling column sums": Row(batch_norm_sums, [(64, 50, 24)] * 2, has=("3 partial-reduce",)),
    "sibling row folds": Row(
        lambda b, x: [b.reduce_with(op, x, [1]) for op in ("add", "minimum", "maximum")],
        [(99, 203)],
        kernels=1,
    ),
    "sibling maps": Row(lambda b, x: [b.exp(x), x > 0, b.tanh(x)], [(99, 203)], kernels=1),
    "small siblings": Row(lambda b, x: [b.exp(x), b.tanh(x)], [(99,)], kernels=2),
    "dependent sums": Row(dependent_sums, [(2000, 24)], lacks=("2 partial-reduce",)),
    "user between siblings": Row(sums_with_a_user_between, [(300, 99), (30, 30)], kernels=3),
    "short axis of a sum": Row(pairwise_forces, [(150, 3)], kernels=1, arena=0),
    "temporary overwritten": Row(chain_of_row_kernels, [(128, 8), (8, 512)], 3, MB // 4),
    "a batch's products summed": Row(summed_batch, [(9, 20, 30), (9, 20, 40)], 1, 0),
    "frees early": Row(wide_then_narrow, [(256, 8), (8, 512)], arena=MB * 6 // 10),
}


@pytest.mark.parametrize("name", ROWS)
def test_structure(name):
    row, arrays = ROWS[name], arrays_of(ROWS[name].shapes)
    executable = check(build(row.body, arrays), arrays)
    found = descriptions(executable)
    assert row.kernels in (None, len(found)), found
    assert row.arena is None or executable.compiled.arena_bytes <= row.arena, found
    assert all(any(part in text for text in found) for part in row.has), found
    assert not any(part in text for text in found for part in row.lacks), found


def transposing(*permutation):
    return lambda b, x: b.transpose(x, permutation)


def padded_transpose(b, x):
    return b.transpose(b.pad(x, b.constant(np.float32(7)), [hlo.Padding(3, 2)] * 2), (1, 0))


def normalised(b, x):
    return x * b.rsqrt(of_rows(b, "add", x * x))


LOOPS = {
    "transpose": (transposing(1, 0), [(259, 77)]),
    "transpose of bytes": (transposing(2, 1, 0), [(37, 3, 140, "u1")]),
    "transpose of doubles": (transposing(0, 2, 3, 1), [(2, 9, 20, 31, "f8")]),
    "transpose of complex numbers": (transposing(1, 0), [(70, 90, "c8")]),
    "plus its transpose": (lambda b, x: x + b.transpose(x, (1, 0)), [(131, 131)]),
    "padded transpose": (padded_transpose, [(150, 41)]),
    "channels to the end": (transposing(1, 0), [(3, 9001)]),
    "short rows": (normalised, [(9001, 3)]),
    "pairs of doubles": (normalised, [(9001, 2, "f8")]),
    "short softmax": (softmax, [(3001, 4)]),
    "short comparison": (lambda b, x, y: x > spread(b, y, x, [1]), [(9001, 3), (3,)]),
    "short columns": (lambda b, x: b.reduce_with("add", x, [0]), [(30001, 3)]),
}


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("name", LOOPS)
def test_tiled_and_unrolled_loops(name, symbolic):
    body, shapes = LOOPS[name]
    arrays = arrays_of(shapes)
    program = build(body, arrays)
    if symbolic:
        program = with_sizes(body, shapes, {max(arrays[0].shape)})
    check(program, arrays)


def with_sizes(body, shapes, unknown):
    """Each size in `unknown` is a symbol."""
    b, symbols = xla.XlaBuilder("test"), {size: dims.new_size() for size in unknown}
    parameters = [
        b.parameter(i, xla.Shape.array(x.dtype, [symbols.get(n, n) for n in x.shape]))
        for i, x in enumerate(arrays_of(shapes))
    ]
    results = body(b, *parameters)
    return b.build(b.tuple([results] if isinstance(results, xla.XlaOp) else results))


def test_updates_of_a_variable_are_one_pass_in_place():
    def step(b, weight, momentum, gradient):
        return weight - b.sign(momentum * 0.9 + gradient), momentum * 0.99 + gradient * 0.01

    arrays = arrays_of([(99, 203)] * 3)
    program = build(step, arrays)
    want = xla.compile(program, "interpreter")(*arrays)
    executable = xla.compile(HloModule("test", program, {0: 0, 1: 1}), "cpu")
    assert_same(executable(*arrays), want)
    assert (len(descriptions(executable)), executable.compiled.arena_bytes) == (1, 0)


@pytest.mark.parametrize("seed", SEEDS[::5])
def test_random_programs_as_if_they_were_large(seed, set_options):
    set_options(sibling_bytes=1, rescheduled_peak_bytes=0)
    set_options(unrolled_axis_operations=0, tiled_transpose_elements=0)
    check(*random_program(1_000_000 + seed))


def test_a_replacement_may_use_a_later_instruction_that_is_replaced_too():
    x = hlo.Parameter(0, xla.Shape.parse("f32[3]"))
    first, second = hlo.Unary("sine", x), hlo.Unary("cosine", x)
    root = hlo.Tuple((first, second))
    replaced = replace_instructions(
        Computation("test", (x,), (x, first, second, root), root),
        {first: hlo.Unary("negate", second), second: hlo.Unary("abs", x)},
    )
    assert [y.opcode for y in replaced.instructions] == ["parameter", "abs", "negate", "tuple"]
