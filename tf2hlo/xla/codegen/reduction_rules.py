"""Rules for the instructions that combine many elements into each of theirs."""

import itertools
from collections.abc import Callable, Sequence

from tf2hlo.xla.codegen import access, elementwise
from tf2hlo.xla.codegen.access import Guard, Reduction
from tf2hlo.xla.codegen.element_rules import guarded, undilate
from tf2hlo.xla.codegen.elementwise import expr
from tf2hlo.xla.codegen.elementwise.expr import Element
from tf2hlo.xla.codegen.indices import Index, ravel
from tf2hlo.xla.codegen.reader import At, element, split_parts
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import identity, scalar_computation
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import PartialReduce, WindowChoice, WindowSpread
from tf2hlo.xla.ir.instructions.reductions import associative_op

# Up to these counts, the elements are written out, which leaves the lanes to the loop around.
UNROLLED_REDUCTION = 7
UNROLLED_WINDOW = 27


def is_short(extents: Sequence[Dim], limit: int) -> bool:
    count = dims.product(extents)
    return isinstance(count, int) and count <= limit


def _points(extents: Sequence[Dim]) -> list[Index]:
    return list(itertools.product(*(range(n if isinstance(n, int) else 0) for n in extents)))


def reduce_in_order(
    at: At,
    extents: Sequence[Dim],
    init: Element,
    step: Callable[[Element, Index], Element],
    limit: int,
) -> Element:
    if is_short(extents, limit):
        for point in _points(extents):
            init = step(init, point)
        return init
    variables, point = at.loops.nest(extents, at.index)
    owner, inner = object(), frozenset(variables[-1:])
    state = tuple(expr.node("state", x.dtype, (), (owner, i), inner) for i, x in enumerate(init))
    return tuple(access.reduce(Reduction(tuple(variables), None, state), init, step(state, point)))


def reduce_elements(
    at: At,
    extents: Sequence[Dim],
    init: Element,
    combiner: Computation,
    read: Callable[[Index], tuple[Element, Guard]],
    limit: int,
) -> Element:
    """Combines the elements that `read` gives, skipping those whose guard fails."""
    op, shape = associative_op(combiner), combiner.root.shape
    wide = dtypes.F32 if dtypes.is_narrow_float(shape.dtype) else shape.dtype
    if op is None or (dtypes.is_complex(wide) and op != "add"):

        def step(state: Element, point: Index) -> Element:
            value, guard = read(point)
            arguments = split_parts(shape, state) + split_parts(shape, value)
            return guarded(guard, at.call(combiner, arguments), state)

        return reduce_in_order(at, extents, init, step, limit)

    def widened(point: Index) -> Element:
        value, guard = read(point)
        neutral = elementwise.literal(identity(op, wide))
        return guarded(guard, elementwise.convert(value, shape.dtype, wide), neutral)

    result = elementwise.convert(init, shape.dtype, wide)
    if is_short(extents, limit):
        for point in _points(extents):
            result = elementwise.binary(op, wide, result, widened(point))
    else:
        variables, point = at.loops.nest(extents, at.index)
        reduction, parts = Reduction(tuple(variables), op), zip(result, widened(point), strict=True)
        result = tuple(access.reduce(reduction, [first], [part])[0] for first, part in parts)
    return elementwise.convert(result, wide, shape.dtype)


def _read_all(
    at: At, arrays: Sequence[Instruction], index: Index = (), guard: Guard = ()
) -> Element:
    return tuple(part for array in arrays for part in at.read(array, index, guard))


def _interleave(kept: Index, axes: Sequence[int], reduced: Index) -> Index:
    index = list(kept)
    for axis, position in sorted(zip(axes, reduced, strict=True), key=lambda pair: pair[0]):
        index.insert(axis, position)
    return tuple(index)


@element.register
def _reduce(x: hlo.Reduce, at: At) -> Element:
    axes = sorted(x.dimensions)

    def read(point: Index) -> tuple[Element, Guard]:
        return _read_all(at, x.inputs, _interleave(at.index, axes, point)), ()

    extents = [x.inputs[0].shape.dims[axis] for axis in axes]
    return reduce_elements(
        at, extents, _read_all(at, x.inits), x.to_apply, read, UNROLLED_REDUCTION
    )


@element.register
def _partial_reduce(x: PartialReduce, at: At) -> Element:
    first, *others = (x.operand.shape.dims[axis] for axis in x.dimensions)
    start, dtype = at.index[0] * x.block, x.shape.dtype

    def read(point: Index) -> tuple[Element, Guard]:
        reduced = (start + point[0], *point[1:])
        return at.read(x.operand, _interleave(at.index[1:], x.dimensions, reduced)), ()

    extents = [dims.minimum(x.block, first - start) if x.block > 1 else 1, *others]
    init = elementwise.literal(identity(x.op, dtype))
    return reduce_elements(at, extents, init, scalar_computation(x.op, dtype), read, 1)


def window_element(
    window: Sequence[hlo.WindowDim], sizes: Sequence[Dim], index: Index, tap: Index
) -> tuple[Index, Guard]:
    """Where a tap of the window at `index` falls in an array of these sizes."""
    sources = [
        undilate(i * w.stride + t * w.window_dilation - w.padding_low, w.base_dilation, size)
        for w, size, i, t in zip(window, sizes, index, tap, strict=True)
    ]
    unpadded = [(w.padding_low, w.padding_high, w.base_dilation) == (0, 0, 1) for w in window]
    guards = (guard for (_, guard), safe in zip(sources, unpadded, strict=True) if not safe)
    return tuple(i for i, _ in sources), tuple(itertools.chain(*guards))


@element.register
def _reduce_window(x: hlo.ReduceWindow, at: At) -> Element:
    def read(tap: Index) -> tuple[Element, Guard]:
        index, guard = window_element(x.window, x.inputs[0].shape.dims, at.index, tap)
        return _read_all(at, x.inputs, index, guard), guard

    extents = [w.size for w in x.window]
    return reduce_elements(at, extents, _read_all(at, x.inits), x.to_apply, read, UNROLLED_WINDOW)


@element.register
def _window_choice(x: WindowChoice, at: At) -> Element:
    extents, shape = [w.size for w in x.window], x.operand.shape

    def step(state: Element, tap: Index) -> Element:
        index, guard = window_element(x.window, shape.dims, at.index, tap)
        value = at.read(x.operand, index, guard)
        keep = (state[0] >= 0) & at.call(x.select, [state[1:], value])[0]
        offered = access.index_value(ravel(tap, extents), dtypes.S32) + value
        chosen = tuple(expr.select(keep, *pair) for pair in zip(state, offered, strict=True))
        return guarded(guard, chosen, state)

    init = (expr.const(-1, dtypes.S32), *elementwise.literal(identity("add", shape.dtype)))
    return reduce_in_order(at, extents, init, step, UNROLLED_WINDOW)[:1]


@element.register
def _window_spread(x: WindowSpread, at: At) -> Element:
    extents = [dims.ceildiv(w.size, w.stride) for w in x.window]

    def step(total: Element, point: Index) -> Element:
        index, taps, guard = list[Dim](), list[Dim](), list[Dim]()
        for w, i, n, count, back in zip(
            x.window, at.index, extents, x.values.shape.dims, point, strict=True
        ):
            index.append((i + w.padding_low) // w.stride - (n - 1) + back)
            taps.append(i + w.padding_low - index[-1] * w.stride)
            if w != hlo.WindowDim():
                guard += access.inside(index[-1], count)
            if w.size % w.stride != 0:
                guard.append(w.size - 1 - taps[-1])
        (choice,) = at.read(x.choices, index, tuple(guard))
        (tap,) = access.index_value(ravel(tuple(taps), [w.size for w in x.window]), dtypes.S32)
        chosen = access.holds(tuple(guard)) & choice.eq(tap)
        combined = at.call(x.to_apply, [total, at.read(x.values, index, tuple(guard))])
        return tuple(expr.select(chosen, *pair) for pair in zip(combined, total, strict=True))

    return reduce_in_order(at, extents, at.read(x.init), step, UNROLLED_WINDOW)


def sum_of_products(
    at: At,
    extents: Sequence[Dim],
    dtype: dtypes.DType,
    factors: Callable[[Index], tuple[Element, Element]],
    limit: int,
) -> Element:
    """A sum of products."""
    zero = elementwise.literal(identity("add", dtype))
    if not dtypes.is_float(dtype):

        def read(point: Index) -> tuple[Element, Guard]:
            return elementwise.binary("multiply", dtype, *factors(point)), ()

        return reduce_elements(at, extents, zero, scalar_computation("add", dtype), read, limit)
    if is_short(extents, limit):
        (total,) = zero
        for (a,), (b,) in map(factors, _points(extents)):
            total = expr.fma(a, b, total)
        return (total,)
    variables, point = at.loops.nest(extents, at.index)
    (a,), (b,) = factors(point)
    return tuple(access.reduce(Reduction(tuple(variables), "dot"), zero, [a * b]))
