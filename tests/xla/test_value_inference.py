"""The rules of value inference, and the removal of the checks that it proves."""

import types

import numpy as np
import pytest

from tests.xla.random_expressions import floor_divide, floor_remainder
from tf2hlo import xla
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.lib.indexing import check_indices, positions, stack, take
from tf2hlo.xla.passes.check_elimination import remove_proved_checks

Mode = xla.ValueInferenceMode
S32 = xla.Shape.parse("s32[]")


@pytest.fixture
def v():
    """`d0` is in [0, 2], `d1` is 3, `k` is in [0, 8] and `n` has no bound. `p` and `x` are data."""
    b = xla.XlaBuilder("test")
    shapes = ["s32[<=2,3]", "pred[<=8]", "f32[?]", "s32[]", "f32[]"]
    matrix, mask, vector, p, x = (b.parameter(i, xla.Shape.parse(s)) for i, s in enumerate(shapes))
    d0, d1, k, n = (
        b.get_dimension_size(*place) for place in [(matrix, 0), (matrix, 1), (mask, 0), (vector, 0)]
    )
    return types.SimpleNamespace(**locals())


def pack(*scalars):
    b = next(x.builder for x in scalars if isinstance(x, xla.XlaOp))
    return stack([x if isinstance(x, xla.XlaOp) else b.scalar(x, "i4") for x in scalars], 0)


def answers(op, mode):
    literal = xla.ValueInference(op.builder).analyze_constant(op, mode)
    return np.where(literal.known, literal.value, None).tolist()


def branch(v, selector, *functions):
    branches = [v.b.computation("branch", [S32], function) for function in functions]
    return v.b.conditional(selector, branches, [v.k] * len(branches))


def loop(v, index):
    init = v.b.tuple([v.k, v.k])

    def body(state):
        kept, counter = state.builder.untuple(state)
        return [kept, counter + 1]

    test = v.b.computation("test", [init.shape], lambda s: s.builder.untuple(s)[1] < 100)
    return v.b.untuple(v.b.while_(test, v.b.computation("body", [init.shape], body), init))[index]


def argmax(v):
    def larger(best, best_at, new, new_at):
        return [best.builder.max(best, new), best.builder.select(new > best, new_at, best_at)]

    values = v.b.broadcast(v.p, [1000])
    combiner = v.b.computation("larger", [S32] * 4, larger)
    return v.b.untuple(v.b.reduce([values, positions(values, 0, v.p.dtype)], [0, 0], combiner, [0]))


BOUNDS = {
    "dynamic size": (lambda v: v.d0, 0, 2),
    "static size": (lambda v: v.d1, 3, 3),
    "difference": (lambda v: v.d1 - v.d0, 1, 3),
    "divisor may be zero": (lambda v: v.d1 / v.d0, -1, 3),
    "minus a parameter": (lambda v: v.d1 - v.p, None, None),
    "negative factor": (lambda v: (v.d1 - v.d0) * -2, -6, -2),
    "product of negatives": (lambda v: (v.k - 9) * (v.d0 - 5), 3, 45),
    "square": (lambda v: (lambda y: y * y)(v.k - 3), 0, 25),
    "cancellation": (lambda v: v.k + (4 - v.k), 4, 4),
    "negative divisor": (lambda v: -24 / (v.k - 9), 2, 24),
    "remainder": (lambda v: v.p % 5, -4, 4),
    "floor remainder": (lambda v: floor_remainder(v.p, v.b.scalar(5, "i4")), 0, 4),
    "floor quotient": (lambda v: floor_divide(v.k - 3, v.b.scalar(2, "i4")), -2, 2),
    "abs": (lambda v: abs(v.k - 6), 0, 6),
    "abs may overflow": (lambda v: abs(v.p), None, None),
    "negate": (lambda v: -v.k, -8, 0),
    "minimum": (lambda v: v.b.min(v.p, v.k), None, 8),
    "clamp": (lambda v: v.b.clamp(-v.k, v.p, 5), -8, 5),
    "overflow": (lambda v: v.k * 2**29, None, None),
    "size beyond int32": (lambda v: v.n, None, None),
    "size in int64": (lambda v: v.b.scalar(v.vector.dims[0], "i8"), 0, None),
    "mask": (lambda v: v.p & 15, 0, 15),
    "shift": (lambda v: v.k << 2, 0, 32),
    "comparison": (lambda v: v.k < 9, True, True),
    "open comparison": (lambda v: (v.k < 8).astype("i4"), 0, 1),
    "logic": (lambda v: (v.p > 0) & (v.k < 0), False, False),
    "NaN compares false": (lambda v: (abs(v.x) >= 0).astype("i4"), 0, 1),
    "known select": (lambda v: v.b.select(v.k >= 0, v.d0, v.p), 0, 2),
    "open select": (lambda v: v.b.select(v.p > 0, v.d0, -v.k), -8, 2),
    "narrowing wraps": (lambda v: (v.k + 250).astype("i1"), -6, 2),
    "float": (lambda v: v.b.ceil(v.k.astype("f4") / -3).astype("i4"), -2, 0),
    "float may be NaN": (lambda v: v.b.clamp(1, v.x, 2), None, None),
    "NaN converts to 0": (lambda v: v.b.clamp(1, v.x, 2).astype("i4"), 0, 2),
    "no rule": (lambda v: v.b.tan(v.k.astype("f4")), None, None),
    "no rule but constant": (lambda v: v.b.dot(pack(v.d1, 2), pack(v.d1, 5)), 19, 19),
    "sum": (lambda v: v.b.reduce_with("add", pack(v.k, v.d0, 1), [0]), 1, 11),
    "product": (lambda v: v.b.reduce_with("multiply", pack(v.k, v.d0, 3), [0]), 0, 48),
    "count": (lambda v: v.b.reduce_with("add", v.mask.astype("i4"), [0]), 0, 8),
    "argmax": (lambda v: argmax(v)[1], 0, 999),
    "each element": (lambda v: pack(v.k, v.p, 7) + 1, [1, None, 8], [9, None, 8]),
    "pad and reverse": (
        lambda v: v.b.reverse(v.b.pad(pack(v.k, v.p), 5, [(1, 0)]), [0]),
        [None, 0, 5],
        [None, 8, 5],
    ),
    "broadcast and transpose": (
        lambda v: v.b.transpose(v.b.broadcast(pack(v.k, v.p), [2]), [1, 0]),
        [[0, 0], [None, None]],
        [[8, 8], [None, None]],
    ),
    "gather": (lambda v: take(pack(1, 5, 3, v.p), pack(v.d0, 1)), [1, 5], [5, 5]),
    "dynamic slice": (lambda v: v.b.dynamic_slice(pack(v.p, v.k), [1], [1]), [0], [8]),
    "tuple": (lambda v: v.b.untuple(v.b.tuple([v.p, v.k]))[1], 0, 8),
    "call": (lambda v: v.b.call(v.b.computation("f", [S32], lambda y: y * y), [v.k]), 0, 64),
    "open conditional": (lambda v: branch(v, v.p > 0, lambda y: -y, lambda y: y + 1), -8, 9),
    "known conditional": (lambda v: branch(v, v.k < 0, lambda y: -y, lambda y: y + 1), 1, 9),
    "loop invariant": (lambda v: loop(v, 0), 0, 8),
    "loop variable": (lambda v: loop(v, 1), None, None),
    "set bound": (lambda v: v.b.set_bound(v.p, 6), None, 6),
    "constant through set bound": (lambda v: v.b.set_bound(v.d1, 6), 3, 3),
    "set dimension size": (
        lambda v: v.b.get_dimension_size(v.b.set_dimension_size(v.matrix, v.p, 1), 1),
        0,
        3,
    ),
    "number of hits": (lambda v: 10 - v.b.get_dimension_size(v.b.nonzero(v.mask), 0), 2, 10),
}


@pytest.mark.parametrize("name", BOUNDS)
def test_bounds(v, name):
    build, lower, upper = BOUNDS[name]
    op = build(v)
    assert (answers(op, Mode.LOWER_BOUND), answers(op, Mode.UPPER_BOUND)) == (lower, upper)
    is_fixed = (np.array(lower) == np.array(upper)) & np.not_equal(lower, None)
    assert answers(op, Mode.VALUE) == np.where(is_fixed, lower, None).tolist()
    np.testing.assert_array_equal(xla.ValueInference(v.b).analyze_is_dynamic(op), ~is_fixed)


def test_literal_gives_its_known_parts(v):
    literal = xla.ValueInference(v.b).analyze_constant(pack(v.p, v.d1))
    assert (literal.all_known, literal.get_value(), literal.get_value(0)) == (False, None, None)
    assert literal.get_value(1) == 3


def test_known_floats_keep_their_bits_beside_unknown_ones(v):
    known = np.float32([-0.0, np.nan, 0.1])
    op = -v.b.concatenate([v.b.constant(known), v.b.reshape(v.x, [1])], 0)
    literal = xla.ValueInference(v.b).analyze_constant(op)
    assert literal.known.tolist() == [True, True, True, False]
    assert literal.value[:3].tobytes() == (-known).tobytes()


def test_an_array_with_run_time_sizes_has_bounds_but_no_value(v):
    op = v.b.full(v.matrix.dims, 7, "i4")
    assert answers(op, Mode.UPPER_BOUND) == [[7] * 3] * 2
    assert xla.ValueInference(v.b).analyze_constant(op).get_value() is None


def test_a_huge_array_is_not_computed(v):
    op = v.b.iota(xla.Shape.array("i8", [2**20, 2**20]), 1) * 2
    literal = xla.ValueInference(v.b).analyze_constant(op, Mode.UPPER_BOUND)
    assert literal.all_known
    assert literal.get_value(5, 5) == 2**21 - 2


def test_a_long_chain_that_shares_operands_needs_no_recursion(v):
    op = v.k
    for _ in range(3000):
        op = v.b.min((op + op) / 2 + 1, op + v.d0)
    assert answers(op, Mode.UPPER_BOUND) == 3008


def test_a_size_check_is_used(v):
    v.b.require(2**31 - 1 - v.vector.dims[0], "too long")
    assert answers(v.n, Mode.LOWER_BOUND) == 0


def test_tuples_and_foreign_ops_are_refused(v):
    with pytest.raises(xla.HloError, match="is a tuple"):
        xla.ValueInference(v.b).analyze_constant(v.b.tuple([v.k]))
    with pytest.raises(xla.HloError, match="belongs to the builder 'test'"):
        xla.ValueInference(xla.XlaBuilder("other")).analyze_constant(v.k)


def hits_are_inside(v):
    is_inside = v.b.nonzero(v.vector.astype(bool)) < v.vector.dims[0]
    v.b.check(v.b.reduce_with("and", is_inside, [0]), "outside")


def wrapped_indices(v, limit):
    ids = v.b.broadcast(v.p, [1000])
    check_indices(floor_remainder(ids, v.b.full_like(ids, 10)), limit)


CHECKS = {
    "bounded size": (lambda v: v.b.check(v.k <= 8, "large"), True),
    "size may fail": (lambda v: v.b.check(v.k < 8, "large"), False),
    "always fails": (lambda v: v.b.check(v.k > 8, "small"), False),
    "equal sizes": (lambda v: v.b.check((v.k * 2).eq(v.k + v.k), "differ"), True),
    "hits": (hits_are_inside, True),
    "indices in range": (lambda v: wrapped_indices(v, 10), True),
    "indices one too large": (lambda v: wrapped_indices(v, 9), False),
    "may be NaN": (lambda v: v.b.check(v.b.is_finite(v.b.tanh(v.x)), "NaN"), False),
}


@pytest.mark.parametrize("name", CHECKS)
def test_only_proved_checks_are_removed(v, name):
    build, is_proved = CHECKS[name]
    build(v)
    before = v.b.build(v.p)
    after = remove_proved_checks(before)
    counts = [sum(isinstance(x, hlo.Check) for x in c.instructions) for c in (before, after)]
    assert counts == [1, 0 if is_proved else 1]
    assert (len(after.instructions) < len(before.instructions) - 1) == is_proved


def test_sizes_of_a_branch_stay_inside_it(v):
    def hits(mask):
        return mask.builder.get_dimension_size(mask.builder.nonzero(mask), 0)

    branches = [v.b.computation("hits", [v.mask.shape], hits)] * 2
    op = v.b.conditional(v.k >= 0, branches, [v.mask] * 2)
    element = xla.ValueInference(v.b).facts(op).hull
    assert (element.upper, dims.symbols_of(element.size)) == (8, frozenset())
