"""How instructions that combine elements keep the padding out of their results."""

from collections.abc import Sequence

import numpy as np

from tf2hlo.xla.analysis.evaluator import InterpretedExecutable
from tf2hlo.xla.exchange.bounds import bound, fitted, fitted_in_dim, is_dynamic
from tf2hlo.xla.exchange.padding import Scope, padding_rule
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp, identity
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.indexing import positions

_TRUTH = Shape(dtypes.PRED)


@padding_rule(hlo.Reduce)
def _reduce(scope: Scope, x: hlo.Reduce, *operands: XlaOp) -> XlaOp:
    b, count, sizes = scope.b, len(x.inputs), x.inputs[0].shape.dims
    inputs, inits = [fitted(y, sizes) for y in operands[:count]], operands[count:]
    if associative_op(x.to_apply) or not is_dynamic(*(sizes[axis] for axis in x.dimensions)):
        return scope.same(
            x, [*(scope.sizes.as_dynamic(y, sizes, x.dimensions) for y in inputs), *inits]
        )
    is_real = scope.sizes.inside(inputs[0], sizes, x.dimensions)
    combiner = _skipping(scope, x.to_apply)
    *results, _ = b.untuple(b.reduce([*inputs, is_real], [*inits, True], combiner, x.dimensions))
    return b.tuple(results) if count > 1 else results[0]


def _skipping(scope: Scope, combiner: Computation) -> Computation:
    """A combiner with one more value on each side, which says whether that side counts."""
    count = len(combiner.parameters) // 2

    def combine(*scalars: XlaOp) -> list[XlaOp]:
        (*old, has_old), (*new, has_new) = scalars[: count + 1], scalars[count + 1 :]
        b = has_old.builder
        both = b.untuple(b.call(scope.combiner(combiner), [*old, *new]))
        triples = zip(both, old, new, strict=True)
        kept = [b.select(has_new, b.select(has_old, z, y), x) for z, x, y in triples]
        return [*kept, has_old | has_new]

    side = [*(x.shape for x in combiner.parameters[:count]), _TRUTH]
    return scope.b.computation(combiner.name, side * 2, combine)


@padding_rule(hlo.Sort)
def _sort(scope: Scope, x: hlo.Sort, *operands: XlaOp) -> XlaOp:
    b, sizes = scope.b, x.inputs[0].shape.dims
    inputs = [fitted(y, sizes) for y in operands]
    if not is_dynamic(sizes[x.dimension]):
        return scope.same(x, inputs)

    def padding_last(is_first_real: XlaOp, is_second_real: XlaOp, *scalars: XlaOp) -> XlaOp:
        ordered = is_first_real.builder.call(scope.combiner(x.to_apply), scalars)
        return is_first_real & (ordered | ~is_second_real)

    taken = [_TRUTH, _TRUTH, *(y.shape for y in x.to_apply.parameters)]
    comparator = b.computation(x.to_apply.name, taken, padding_last)
    is_real = scope.sizes.inside(inputs[0], sizes, [x.dimension])
    _, *results = b.untuple(b.sort([is_real, *inputs], comparator, x.dimension))
    return b.tuple(results) if x.shape.is_tuple else results[0]


@padding_rule(hlo.Scan)
def _scan(scope: Scope, x: hlo.Scan, operand: XlaOp) -> XlaOp:
    """It runs forwards where its axis is dynamic, so the padding comes last."""
    return scope.same(x, [operand])


@padding_rule(hlo.Dot)
def _dot(scope: Scope, x: hlo.Dot, lhs: XlaOp, rhs: XlaOp) -> XlaOp:
    pairs = zip(x.lhs_contracting + x.lhs_batch, x.rhs_contracting + x.rhs_batch, strict=True)
    for left, right in pairs:
        rhs = fitted_in_dim(rhs, lhs.dims[left], right)
    sizes = list(x.rhs.shape.dims)
    for left, right in zip(x.lhs_contracting, x.rhs_contracting, strict=True):
        sizes[right] = x.lhs.shape.dims[left]
    lhs = scope.sizes.masked(lhs, x.lhs.shape.dims, x.lhs_contracting)
    return scope.same(x, [lhs, scope.sizes.masked(rhs, sizes, x.rhs_contracting)])


def _reaching(w: hlo.WindowDim, size: Dim, count: Dim) -> hlo.WindowDim:
    """The padded window that takes as many positions as the bound of `count`."""
    span = (bound(w.size) - 1) * w.window_dilation + 1
    reach = (max(bound(count), 1) - 1) * w.stride + span
    dilated = size + dims.maximum(size - 1, 0) * (w.base_dilation - 1)
    return w._replace(size=bound(w.size), padding_high=reach - dilated - w.padding_low)


@padding_rule(hlo.Convolution)
def _convolution(scope: Scope, x: hlo.Convolution, lhs: XlaOp, rhs: XlaOp) -> XlaOp:
    n, left, right = x.numbers, x.lhs.shape.dims, list(x.rhs.shape.dims)
    grouped = left[n.input_feature if x.feature_group_count > 1 else n.input_batch]
    if x.feature_group_count * x.batch_group_count > 1 and is_dynamic(
        grouped, right[n.kernel_output_feature]
    ):
        raise HloError("the sizes that are split into groups must be static")
    right[n.kernel_input_feature] = left[n.input_feature] // x.feature_group_count
    window = []
    for w, taps, axis, place in zip(
        x.window, n.kernel_spatial, n.input_spatial, n.output_spatial, strict=True
    ):
        right[taps] = w.size
        window.append(_reaching(w, lhs.dims[axis], x.shape.dims[place]))
    lhs = scope.sizes.masked(lhs, left, (n.input_feature, *n.input_spatial))
    rhs = scope.sizes.masked(fitted(rhs, right), right, (n.kernel_input_feature, *n.kernel_spatial))
    return scope.same(x, [lhs, rhs], window=tuple(window))


def _padded_window(
    window: Sequence[hlo.WindowDim], operand: XlaOp, counts: Sequence[Dim]
) -> tuple[tuple[hlo.WindowDim, ...], list[int]]:
    """Also gives the axes along which it reads more than the element at its own position."""
    if is_dynamic(*(w.size for w in window)):
        raise HloError("a window's size must be static")
    axes = [axis for axis, w in enumerate(window) if w != hlo.WindowDim()]
    return tuple(map(_reaching, window, operand.dims, counts)), axes


@padding_rule(hlo.ReduceWindow)
def _reduce_window(scope: Scope, x: hlo.ReduceWindow, *operands: XlaOp) -> XlaOp:
    count, sizes = len(x.inputs), x.inputs[0].shape.dims
    inputs, inits = [fitted(y, sizes) for y in operands[:count]], operands[count:]
    window, axes = _padded_window(x.window, inputs[0], next(x.shape.leaves()).dims)
    pairs = zip(inputs, inits, strict=True)
    inputs = [scope.sizes.masked(y, sizes, axes, init) for y, init in pairs]
    return scope.same(x, [*inputs, *inits], window=window)


def never_selected(x: hlo.SelectAndScatter) -> np.ndarray:
    """The value that loses to the others, in a selection of the largest or of the smallest."""
    dtype = x.operand.shape.dtype
    select = InterpretedExecutable(HloModule("select", x.select))
    keeps_larger = select(np.ones((), dtype), np.zeros((), dtype))
    return dtypes.lowest(dtype) if keeps_larger else dtypes.highest(dtype)


@padding_rule(hlo.SelectAndScatter)
def _select_and_scatter(
    scope: Scope, x: hlo.SelectAndScatter, operand: XlaOp, values: XlaOp, init: XlaOp
) -> XlaOp:
    if not (opcode := associative_op(x.scatter)):
        raise HloError("with dynamic sizes, it must scatter with one associative opcode")
    counts = x.values.shape.dims
    window, axes = _padded_window(x.window, operand, counts)
    operand = scope.sizes.masked(operand, x.operand.shape.dims, axes, never_selected(x))
    values = scope.sizes.masked(values, counts, axes, identity(opcode, values.dtype))
    return scope.same(x, [operand, values, init], window=window)


@padding_rule(hlo.Fft)
def _fft(scope: Scope, x: hlo.Fft, operand: XlaOp) -> XlaOp:
    if is_dynamic(*x.fft_length, *x.operand.shape.dims[-len(x.fft_length) :]):
        raise HloError("the transform's length must be static")
    return scope.same(x, [operand])


def _beside_identity(scope: Scope, matrix: XlaOp, sizes: Sequence[Dim]) -> XlaOp:
    """The padding becomes a block of its own, which affects no other."""
    matrix, axes = fitted(matrix, sizes), (matrix.rank - 2, matrix.rank - 1)
    ones = positions(matrix, axes[0]).eq(positions(matrix, axes[1])).astype(matrix.dtype)
    return scope.sizes.masked(matrix, sizes, axes, ones)


@padding_rule(hlo.Cholesky)
def _cholesky(scope: Scope, x: hlo.Cholesky, operand: XlaOp) -> XlaOp:
    """XLA leaves the other triangle undefined."""
    factor = scope.same(x, [_beside_identity(scope, operand, x.shape.dims)])
    rows, columns = (positions(factor, factor.rank - back) for back in (2, 1))
    return scope.b.select(rows >= columns if x.lower else rows <= columns, factor, 0)


@padding_rule(hlo.TriangularSolve)
def _triangular_solve(scope: Scope, x: hlo.TriangularSolve, a: XlaOp, b: XlaOp) -> XlaOp:
    sizes, axis = x.shape.dims, b.rank - 1 - x.left_side
    a = _beside_identity(scope, a, (*sizes[:-2], sizes[axis], sizes[axis]))
    return scope.same(x, [a, scope.sizes.masked(b, sizes, [axis])])
