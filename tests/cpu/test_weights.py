"""Products of narrow weights and of few rows, which read their weights as they are stored."""

import dataclasses
import itertools

import numpy as np
import pytest

from tests.cpu.oracle import build, check
from tests.cpu.test_attention import repeated, scores_of, weighted
from tests.cpu.test_micro_kernels import exact_values
from tests.cpu.test_passes import arrays_of, descriptions, with_sizes
from tf2hlo import xla
from tf2hlo.xla.cpu.machine.target import supported_targets
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dtypes import BF16, F16, F32, F64, S8, S32, U8

TARGETS = [
    dataclasses.replace(target, extensions=extensions)
    for target in supported_targets().values()
    for extensions in (target.extensions, ())
]


def signed_nibbles(b, p):
    return [((p & 15) ^ 8) - 8, (((p >> 4) & 15) ^ 8) - 8]


def shifted_nibbles(b, p):
    return [(p << 4) >> 4, p >> 4]


def high_nibble_first(b, p):
    return [(p >> 4) & 15, p & 15]


def offset_nibbles(b, p):
    return [(p & 15).astype(F32) - 8, ((p >> 4) & 15).astype(F32) - 8]


def pairs_of_bits(b, p):
    return [(p >> shift) & 3 for shift in range(0, 8, 2)]


def no_fields(b, p):
    return [p & 31, p >> 4]


def unpacked(b, fields, packed, axis):
    pieces = fields(b, b.reshape(packed, (*packed.dims[: axis + 1], 1, *packed.dims[axis + 1 :])))
    sizes = [n * len(pieces) if a == axis else n for a, n in enumerate(packed.dims)]
    return b.reshape(b.concatenate(pieces, axis + 1), sizes)


def taken(b, table, groups, axis):
    numbers = hlo.SliceNumbers((1 - axis,), (axis,), (axis,), 1)
    return b.gather(
        table, groups, numbers, [1 if a == axis else n for a, n in enumerate(table.dims)]
    )


class Quantised:
    """A product by weights whose depth is their `axis`, and which are packed along `packed`."""

    def __init__(self, rows, depth, columns, axis, packed, fields=signed_nibbles, group=32):
        self.axis, self.packed, self.fields, rng = axis, packed, fields, np.random.default_rng(0)
        sizes, groups = [depth, columns][:: 1 - 2 * axis], [-(-depth // group), columns]
        sizes[packed] //= 4 if fields is pairs_of_bits else 2
        groups = groups[:: 1 - 2 * axis]
        self.arrays = [
            exact_values(rng, (rows, depth), F32),
            exact_values(rng, sizes, S8),
            exact_values(rng, groups, F32) / 4,
            rng.integers(-8, 8, groups).astype(S8),
            np.arange(depth, dtype=S32) // group,
        ]

    def __call__(self, b, x, packed, scales, zeros, groups):
        whole = unpacked(b, self.fields, packed, self.packed).astype(F32)
        scales, zeros = (taken(b, table, groups, self.axis) for table in (scales, zeros))
        return b.dot_general(x, scales * (whole - zeros.astype(F32)), ([1], [self.axis]))


def check_exactly(program, arrays):
    executable = xla.compile(program, "cpu")
    for got, want in zip(
        executable(*arrays), xla.compile(program, "interpreter")(*arrays), strict=True
    ):
        np.testing.assert_array_equal(got.astype(F64), want.astype(F64), strict=True)
    return executable


def in_turn(cases):
    """Each case with the next target."""
    rows = [(*case, target) for case, target in zip(cases, itertools.cycle(TARGETS), strict=False)]
    return [pytest.param(*row, id="-".join(map(name_of, row))) for row in rows]


def name_of(x):
    return getattr(x, "__name__", None) or getattr(x, "name", None) or str(x)


TYPES = [(F32, F32), (F64, F64), (BF16, F32), (F16, F32), (S8, S32), (U8, S32)]
SHAPES = [(1, 576, 192), (1, 2051, 67), (3, 77, 1001), (7, 260, 130), (24, 131, 33)]


@pytest.mark.parametrize(
    ("types", "shape", "axis", "target"), in_turn(itertools.product(TYPES, SHAPES, (0, 1)))
)
def test_few_rows_from_either_layout(types, shape, axis, target, set_options):
    set_options(target=target, guard_pages=True, cached_elements=0)
    (stored, sums_in), (rows, depth, columns), rng = types, shape, np.random.default_rng(0)
    shapes = (rows, depth), (depth, columns)[:: 1 - 2 * axis]
    arrays = [exact_values(rng, shape, stored) for shape in shapes]

    def body(b, x, w):
        return b.dot_general(x, w, ([1], [axis]), dtype=sums_in) + 1

    check_exactly(build(body, arrays, symbolic=columns == 130), arrays)


def test_rows_that_are_known_only_by_their_bound():
    b, arrays = xla.XlaBuilder("test"), arrays_of([(30, 100), (70, 100)])
    x = b.parameter(0, xla.Shape.array(F32, [dims.new_size(upper=31), 100]))
    w = b.parameter(1, xla.Shape.array(F32, [70, 100]))
    check(b.build(b.tuple([b.dot_general(x, w, ([1], [1]))])), arrays)


LAYOUTS = [(0, 1), (1, 1), (0, 0), (1, 0)]
SIZES = [(1, 576, 192), (1, 200, 76), (5, 320, 100), (40, 192, 72)]


@pytest.mark.parametrize(
    ("fields", "layout", "sizes", "target"),
    in_turn(
        [(signed_nibbles, *case) for case in itertools.product(LAYOUTS, SIZES)]
        + list(
            itertools.product(
                [shifted_nibbles, high_nibble_first, offset_nibbles, pairs_of_bits],
                LAYOUTS[:2],
                SIZES[::3],
            )
        )
    ),
)
def test_packed_weights_widen_in_the_product(fields, layout, sizes, target, set_options):
    set_options(target=target, guard_pages=True)
    product = Quantised(*sizes, *layout, fields)
    executable = check_exactly(build(product, product.arrays), product.arrays)
    assert "bit-fields" in descriptions(executable)[0] and "dot" in descriptions(executable)[0]
    assert executable.compiled.arena_bytes < sizes[1] * sizes[2] // 4


def test_what_only_resembles_fields_is_left_alone():
    product = Quantised(1, 128, 64, 0, 1, no_fields)
    assert (
        "bit-fields" not in check_exactly(build(product, product.arrays), product.arrays).explain()
    )


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "groups",
    [lambda k: k % 8, lambda k: k % 2, lambda k: 7 - k // 64, lambda k: (k + 8) // 40, lambda k: k],
    ids=["shuffled", "alternating", "backward", "unaligned", "out of range"],
)
def test_any_order_of_groups(groups, axis):
    product = Quantised(1, 256, 64, axis, 1)
    product.arrays[4] = groups(np.arange(256, dtype=S32))
    check_exactly(build(product, product.arrays), product.arrays)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("x", "scale"),
    [(1, np.inf), (1, np.nan), (np.inf, 1), (2.0**126, 2.0**-100), (2.0**-100, 2.0**126)],
)
def test_a_scale_outside_the_sum_changes_no_overflow(x, scale, axis):
    product = Quantised(1, 256, 64, axis, 1)
    product.arrays[0][:], product.arrays[2][:] = x, scale
    check_exactly(build(product, product.arrays), product.arrays)


@pytest.mark.parametrize("rows", [1, 6, 40])
@pytest.mark.parametrize("axis", [0, 1])
def test_bytes_times_packed_integers(rows, axis):
    rng = np.random.default_rng(0)
    arrays = [
        exact_values(rng, s, S8) for s in ((rows, 200), (200, 48) if axis == 0 else (96, 100))
    ]

    def body(b, x, packed):
        return b.dot_general(x, unpacked(b, signed_nibbles, packed, 1), ([1], [axis]), dtype=S32)

    assert len(descriptions(check_exactly(build(body, arrays), arrays))) == 1


@pytest.mark.parametrize("rows", [1, 40])
def test_scales_of_groups_that_a_reshape_makes(rows):
    rng = np.random.default_rng(0)
    arrays = [exact_values(rng, *spec) for spec in (((rows, 256), F32), ((4, 64, 70), S8))]
    arrays.append(exact_values(rng, (4, 70), F32))

    def body(b, x, w, scales):
        return b.dot(
            x, b.reshape(w.astype(F32) * b.broadcast_in_dim(scales, w.dims, (0, 2)), (256, 70))
        )

    assert len(descriptions(check_exactly(build(body, arrays), arrays))) == 1


@pytest.mark.parametrize("rows", [1, 40])
def test_constant_weights_stay_narrow(rows):
    product = Quantised(rows, 256, 512, 0, 1)
    x, *weights = product.arrays
    program = build(lambda b, x: product(b, x, *map(b.constant, weights)), [x])
    held = check_exactly(program, [x]).compiled.constants
    assert sum(c.nbytes for c in held if not isinstance(c, str)) <= sum(w.nbytes for w in weights)


def test_a_loop_holds_no_wide_or_turned_copy():
    product = Quantised(1, 1024, 1024, 0, 1)
    arrays = [*product.arrays, exact_values(np.random.default_rng(0), (1024, 1024), F32)]

    def step(state):
        b = state.builder
        count, x, *weights, table = b.untuple(state)
        y = b.dot(b.sign(product(b, x, *weights)), b.transpose(table, (1, 0)))
        return count + 1, b.sign(y), *weights, table

    def repeat(b, *state):
        init = b.tuple([b.constant(0), *state])
        more = b.computation("more", [init.shape], lambda s: s.builder.untuple(s)[0] < 3)
        return b.untuple(b.while_(more, b.computation("step", [init.shape], step), init))[1]

    kernels = descriptions(check_exactly(build(repeat, arrays), arrays))
    assert not any("[1024,1024]" in work or "[1024,512" in work for work in kernels)


@pytest.mark.parametrize("unknown", [{}, {300}])
@pytest.mark.parametrize("queries", [1, 4])
def test_grouped_queries_read_their_keys_once(queries, unknown):
    def body(b, q, k, v):
        return weighted(b, b.tanh(scores_of(b, q, repeated(b, k, 3))), repeated(b, v, 3))

    shapes = [(2, queries, 6, 64), *[(2, 300, 2, 64)] * 2]
    assert len(descriptions(check(with_sizes(body, shapes, unknown), arrays_of(shapes)))) == 2


@pytest.mark.parametrize("axis", [0, 1])
def test_threads_do_not_change_a_streamed_sum(axis, set_options):
    arrays, results = arrays_of([(1, 1024), (1024, 1001)[:: 1 - 2 * axis]]), []
    for threads in (1, 2, 7):
        set_options(threads=threads)
        program = build(lambda b, x, w: b.dot_general(x, w, ([1], [axis])), arrays)
        results.append(xla.compile(program)(*arrays)[0])
    assert all((other == results[0]).all() for other in results)
