"""Loops that run as machine code, against the evaluator."""

import numpy as np
import pytest

from tests.cpu.oracle import assert_same, build, check, random_array
from tf2hlo import xla
from tf2hlo.xla.cpu.compiler import compile_program
from tf2hlo.xla.cpu.runtime.structures import Block
from tf2hlo.xla.cpu.segments.cutting import decode
from tf2hlo.xla.host.steps import Step
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.lib import indexing, searching
from tf2hlo.xla.lib.random import Stream
from tf2hlo.xla.options import changed_options


def repeat(trips, step, *state):
    def trip(i, *rest):
        return i + 1, *step(i, *rest)

    start = state[0].builder.scalar(0, dtypes.S32)
    return searching.loop("loop", [start, *state], lambda i, *_: i < trips, trip)[1:]


def either(holds, yes, no, *arrays):
    b = holds.builder
    given = b.tuple(arrays)
    branches = [
        b.computation("branch", [given.shape], lambda s, f=f: f(*s.builder.untuple(s)))
        for f in (yes, no)
    ]
    return b.untuple(b.conditional(holds, branches, [given, given]))


def rotating(b, x, y):
    """Each element of the state moves to another's place."""
    return repeat(7, lambda i, x, y, z: (y, z, x + y), x, y, x)


def one_result_twice(b, x, y):
    return repeat(6, lambda i, x, y: [x * 0.5 + y] * 2, x, y)


def read_after_its_successor(b, x, y):
    def step(i, x, y):
        new = i.builder.reverse(x, [0]) * 0.5 + 1
        return new, y * 0.5 + x * i.builder.reduce_with("maximum", new, [0])

    return repeat(5, step, x, y)


def updated_while_shared(b, x, y):
    def step(i, x, y):
        row = i.builder.slice(y, [0], [1]) + i.astype(x.dtype)
        return i.builder.dynamic_update_slice(x, row, [i]), x

    return repeat(5, step, x, y)


def branching(b, x, y):
    def step(i, x, y):
        return either((i % 3).eq(0), lambda x, y: (y, x), lambda x, y: (x + y, y), x, y)

    return repeat(9, step, x, y)


def nested(b, x, y):
    def step(i, x, y):
        inner = repeat(3, lambda j, p, q: (q * 0.5, p - q), x, y)
        return inner[0] + y, inner[1] * 0.5 + x

    return repeat(4, step, x, y)


def never_entered(b, x, y):
    return repeat(0, lambda i, x, y: (y, x * 2), x, y)


def pushing(b, x, y):
    def body(state):
        c = state.builder
        i, rows, x = c.untuple(state)
        starts = c.scalar(rows.dims[0], dtypes.S64), c.scalar(0, dtypes.S64)
        longer = c.pad(rows, 0, [(0, 1), (0, 0)])
        return i + 1, c.dynamic_update_slice(longer, c.broadcast(x, [1]), starts), x * 0.9 + 1

    init = b.tuple([b.scalar(0, dtypes.S32), b.broadcast(y, [1]), x])
    first, rows, last = init.shape.elements
    shape = xla.Shape.tuple_of([first, rows.with_dims([dims.new_size(), *x.dims]), last])
    more = b.computation("more", [shape], lambda s: s.builder.untuple(s)[0] < 300)
    return b.untuple(b.while_(more, b.computation("push", [shape], body), init))[1:]


def with_a_routine(b, x, y):
    def step(i, x, y):
        c = i.builder
        less = c.computation("less", [xla.Shape(x.dtype)] * 2, lambda p, q: p < q)
        return c.untuple(c.sort([x * y], less, 0))[0], c.tanh(x) + y * 0.5

    return repeat(4, step, x, y)


def drawing(b, x, y):
    def step(i, x, y):
        stream = Stream(*[i.astype(dtypes.U64)] * 3)
        return x * 0.5 + stream.draw("normal", x.dims, x.dtype), y + x

    return repeat(5, step, x, y)


LOOPS = [
    *(rotating, one_result_twice, read_after_its_successor, updated_while_shared, branching),
    *(nested, never_entered, pushing, with_a_routine, drawing),
]
# In registers, in the frame and counted, then of a run-time size and in many segments.
FORMS = {
    "scalars": (1, False, {}),
    "registers": (7, False, {}),
    "frame": (300, False, {}),
    "counted": (1500, False, {}),
    "symbolic": (7, True, {}),
    "cut": (7, False, {"segment_operations": 20}),
}


def arrays_of(*shapes, dtype="f4"):
    rng = np.random.default_rng(0)
    return [random_array(rng, shape, dtype) for shape in shapes]


def steps_of(program):
    return [x.step for x in decode(compile_program(xla.HloModule("test", program)).steps, 0, {})]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("body", LOOPS)
def test_a_loop_agrees(body, form):
    size, symbolic, changes = FORMS[form]
    arrays = arrays_of([size], [size])

    def alike(b, x, y):
        return body(b, x, b.refine(y, x.dims))

    with changed_options(**changes):
        executable = check(build(alike, arrays, symbolic), arrays)
    assert "machine code" in executable.explain() or (body, form) == (with_a_routine, "counted")


@pytest.mark.parametrize("body", LOOPS)
def test_a_light_loop_leaves_no_jump_in_the_table(body):
    steps = steps_of(build(body, arrays_of([7], [7])))
    assert steps.count(Step.SEGMENT) == 1 and Step.JUMP not in steps


def test_a_heavy_loop_stays_in_the_table_and_a_light_one_inside_it_does_not():
    def body(b, x, y):
        def step(i, x, y):
            return i.builder.dot(x, x) / 14, *repeat(3, lambda j, y: [y * y], y)

        return repeat(2, step, x, y)

    arrays = arrays_of([200, 200], [3])
    check(program := build(body, arrays), arrays)
    steps = steps_of(program)
    assert (steps.count(Step.JUMP), steps.count(Step.SEGMENT)) == (1, 1)


def test_a_long_body_is_cut_into_segments_of_a_bounded_length():
    def body(b, x):
        def step(i, x):
            c = i.builder
            for number in range(150):
                x = c.concatenate([c.slice(x, [1], [5]) * 0.5, c.slice(x, [0], [1]) + number], 0)
            return [x]

        return repeat(3, step, x)

    arrays = arrays_of([5])
    with changed_options(segment_operations=200):
        check(program := build(body, arrays), arrays)
        assert 5 <= steps_of(program).count(Step.SEGMENT) <= 20


@pytest.mark.parametrize("size", [3, 3000])
def test_a_failed_check_gives_its_values_and_the_next_call_works(size):
    def body(b, x, limit):
        def step(i, x, limit):
            i.builder.check(i < limit, "trip ", i, " is beyond ", limit)
            return x + 1, limit

        return repeat(1000, step, x, limit)[:1]

    (x,) = arrays_of([size])
    executable = xla.compile(build(body, [x, np.int32(0)]))
    with pytest.raises(xla.ExecutionError, match="trip 617 is beyond 617"):
        executable(x, np.int32(617))
    assert_same(executable(x, np.int32(1000)), [x + 1000])


def test_the_profile_has_the_segment_and_the_kernels_that_it_launches():
    arrays = arrays_of([40], [40])
    executable = xla.compile(build(with_a_routine, arrays))
    with executable.profiling() as profile:
        executable(*arrays)
    launches = {kernel.work.split(": ")[-1][:12]: kernel.launches for kernel in profile.kernels}
    assert launches == {"sort": 4, "a loop's mac": 1}
    assert all(kernel.seconds > 0 for kernel in profile.kernels)


def test_a_list_that_nothing_reads_keeps_only_its_length():
    def body(b, x, y):
        rows, x = pushing(b, x, y)
        return x + b.scalar(rows.dims[0], dtypes.S32).astype(x.dtype)

    arrays = arrays_of([7], [7])
    assert "append" not in check(build(body, arrays), arrays).explain()
    assert "append" in check(build(pushing, arrays), arrays).explain()


def test_a_short_result_does_not_hold_a_longer_lists_memory():
    long, short = arrays_of([4000], [4000]), arrays_of([60], [60])
    xla.compile(build(pushing, long))(*long)
    executable = xla.compile(build(pushing, short))
    kept = executable(*short)[0]
    capacity = Block.from_address(kept.ctypes.data - 64).capacity
    assert kept.nbytes <= capacity <= 4 * kept.nbytes + 65536


@pytest.mark.parametrize("batch", [(), (37,)], ids=str)
@pytest.mark.parametrize("n", [1, 2, 3, 6])
def test_small_algebra_needs_no_routine(n, batch):
    def body(b, a, sides):
        def step(i, a, sides):
            c, axes = i.builder, list(range(len(batch)))
            factors, _, origins = c.untuple(c.emit(hlo.Lu, a))
            sides = indexing.take(sides, origins, len(batch), len(batch))
            sides = c.emit(hlo.TriangularSolve, factors, sides, True, False)
            square = c.dot_general(a, a, [[a.rank - 1]] * 2, (axes, axes))
            return c.emit(hlo.Cholesky, square, True), sides

        return repeat(2, step, a, sides)

    a, sides = arrays_of((*batch, n, n), (*batch, n, 2), dtype="f8")
    arrays = [a + 4 * np.eye(n)[::-1], sides]
    executable = check(build(body, arrays), arrays)
    assert set(executable.compiled.kernels) <= set(executable.compiled.generated)


@pytest.mark.parametrize("bad", [0, -1, np.nan, np.inf])
def test_small_algebra_treats_bad_pivots_as_the_routines_do(bad):
    def body(b, a):
        solved = b.emit(hlo.TriangularSolve, a, a, True, True)
        return [b.emit(hlo.Cholesky, a, True), solved, *b.untuple(b.emit(hlo.Lu, a))]

    a = np.tile(np.float32([[4, 2, 2], [2, 5, 3], [2, 3, 6]]), (10, 1, 1))
    a.reshape(10, 9)[range(9), range(9)] = bad
    a[9] = [[1, 3, 0], [3, 9, 0], [0, 0, bad]]
    got = xla.compile(program := build(body, [a]))(a)
    with changed_options(disabled_passes=["small-matrices"]):
        assert_same(got, xla.compile(program)(a))
