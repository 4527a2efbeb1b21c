"""Ops that reorder, join and split tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from tf2hlo.expression import VARIANT, Region, Tensor, TensorList, XlaExpression
from tf2hlo.expression.control import choose
from tf2hlo.expression.lists import VariantVector
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.shapes import counted_sizes
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import indexing
from tf2hlo.xla.lib.arithmetic import conjugate

_LONGEST_OFFSET = 16  # Else a split into many parts would take quadratic time to compile.


@register_kernel("Transpose", "ConjugateTranspose")
def transpose(ctx: XlaOpKernelContext) -> None:
    x, b = ctx.input("x"), ctx.builder
    ctx.expect_rank(1, "perm")

    def transposed(order: Sequence[int], region: Region) -> XlaExpression:
        y = region.transpose(region.capture(x), [ctx.axis(axis, x.rank) for axis in order])
        return Tensor(conjugate(y) if ctx.op_type == "ConjugateTranspose" else y)

    if choice := _choice_of_permutations(ctx):
        condition, orders = choice
        ctx.set_output(0, choose(b, condition, *(functools.partial(transposed, p) for p in orders)))
    else:
        ctx.set_output(0, transposed(ctx.constant_ints("perm"), b))


def _choice_of_permutations(ctx: XlaOpKernelContext) -> tuple[XlaOp, list[list[int]]] | None:
    """TF's vectorised products choose between two by their sizes, which only the run may know."""
    perm = ctx.input("perm")
    if not isinstance(select := perm.instruction, hlo.Select) or ctx.try_constant(perm) is not None:
        return None
    condition, (axes,) = select.predicate, perm.dims
    options = [ctx.try_constant(XlaOp(perm.builder, x)) for x in (select.on_true, select.on_false)]
    orders = [x.tolist() for x in options if x is not None and sorted(x) == list(range(len(x)))]
    is_uniform = isinstance(condition, hlo.Broadcast) and not condition.operand.shape.rank
    if not is_uniform or len(orders) < 2 or axes != ctx.input("x").rank:
        return None
    return XlaOp(perm.builder, condition.operands[0]), orders


@register_kernel("InvertPermutation")
def invert_permutation(ctx: XlaOpKernelContext) -> None:
    x, b = ctx.input(0), ctx.builder
    ctx.expect(x.rank == 1, f"{x.shape} is not a vector")
    known = ctx.try_constant(x)
    if known is not None and np.array_equal(np.sort(known), np.arange(known.size)):
        ctx.set_output(0, np.argsort(known).astype(x.dtype))
        return
    indexing.check_indices(x, x.dims[0])
    inverse = indexing.put(b.full_like(x, -1), x, b.iota(x.shape), "replace")
    b.check(b.reduce_with("minimum", inverse, [0]) >= 0, "an index is repeated in the permutation")
    ctx.set_output(0, inverse)


@register_kernel("Pack")
def pack(ctx: XlaOpKernelContext) -> None:
    if ctx.output_dtype(0) == VARIANT:
        items = TensorList(VARIANT, 0, ())
        for x in ctx.expressions():
            if isinstance(x, VariantVector):
                ctx.fail("variants can fill only one axis", ErrorCode.UNIMPLEMENTED)
            items = items.pushed(ctx.builder, x)
        ctx.set_output(0, VariantVector.of(items))
        return
    pieces = ctx.inputs()
    ctx.set_output(0, indexing.stack(pieces, ctx.axis(ctx.attr("axis"), pieces[0].rank + 1)))


@register_kernel("Unpack")
def unpack(ctx: XlaOpKernelContext) -> None:
    if isinstance(items := ctx.expression(0), VariantVector):
        b, places = ctx.builder, range(ctx.num_outputs)
        b.require_equal(items.length, len(places), f"there must be {len(places)} elements")
        ctx.set_outputs(items.item(b, b.scalar(place, dtypes.S64)) for place in places)
        return
    x, count = ctx.input(0), ctx.attr("num")
    axis = ctx.axis(ctx.attr("axis"), x.rank)
    ctx.builder.require_equal(x.dims[axis], count, f"axis {axis} must have {count} elements")
    x = ctx.builder.refine(x, indexing.replaced(x.dims, axis, count))
    ctx.set_outputs(indexing.index_in_dim(x, index, axis) for index in range(count))


def _axis_input(ctx: XlaOpKernelContext, key: str, rank: int) -> int:
    value = ctx.constant_input(key)
    ctx.expect(value.size == 1 and value.ndim <= 1, "the axis must be a single value")
    return ctx.axis(value.item(), rank)


@register_kernel("Concat", "ConcatV2")
def concat(ctx: XlaOpKernelContext) -> None:
    pieces = ctx.inputs("values")
    axis = _axis_input(ctx, "concat_dim" if ctx.op_type == "Concat" else "axis", pieces[0].rank)
    ctx.set_output(0, ctx.builder.concatenate(pieces, axis))


@register_kernel("ConcatOffset")
def concat_offset(ctx: XlaOpKernelContext) -> None:
    ctx.expect_rank(0, "concat_dim")
    ctx.expect_rank(1, *range(1, ctx.num_inputs))
    shapes = [ctx.sizes(x) for x in ctx.inputs("shape")]
    rank = len(shapes[0])
    axis = _axis_input(ctx, "concat_dim", rank)
    offset: Dim = 0
    for number, sizes in enumerate(shapes):
        ctx.expect(len(sizes) == rank, "the shapes differ in rank")
        for other in set(range(rank)) - {axis}:
            ctx.builder.require_equal(sizes[other], shapes[0][other])
        offsets = indexing.replaced([0] * rank, axis, offset)
        ctx.set_output(number, ctx.builder.size_vector(offsets, ctx.output_dtype(number)))
        offset += sizes[axis]


def _set_parts(ctx: XlaOpKernelContext, x: XlaOp, axis: int, sizes: Sequence[Dim]) -> None:
    start: Dim = 0
    for number, size in enumerate(sizes):
        ctx.set_output(number, ctx.builder.slice_in_dim(x, start, start + size, axis))
        start = ctx.builder.shortened(start + size, _LONGEST_OFFSET)


@register_kernel("Split")
def split(ctx: XlaOpKernelContext) -> None:
    x, count = ctx.input("value"), ctx.attr("num_split")
    ctx.expect_rank(0, "split_dim")
    axis = _axis_input(ctx, "split_dim", x.rank)
    size = x.dims[axis]
    ctx.builder.require(-(size % count), "cannot split a size of ", size, f" evenly in {count}")
    _set_parts(ctx, x, axis, [size // count] * count)


@register_kernel("SplitV")
def split_v(ctx: XlaOpKernelContext) -> None:
    x, b, asked = (
        ctx.input("value"),
        ctx.builder,
        counted_sizes(ctx, "size_splits", ctx.num_outputs),
    )
    axis = _axis_input(ctx, "split_dim", x.rank)
    whole = x.dims[axis]
    if -1 in asked:
        sizes = list(asked)
        sizes[asked.index(-1)] = whole - 1 - dims.total(asked)
    elif all(dims.at_least(size, 0) for size in asked):
        sizes = asked
    else:
        values = b.size_vector(asked, dtypes.S64)
        rest = whole - b.reduce_with("add", b.max(values, 0), [0])
        missing = b.reduce_with("add", values.eq(-1).astype(dtypes.S32), [0])
        b.check(missing <= 1, "only one size may be -1")
        sizes = ctx.sizes(b.select(values.eq(-1), rest, values))
    for size in sizes:
        b.require(size, "a part of ", size, " cannot be split from a size of ", whole)
    b.require_equal(dims.total(sizes), whole, "the parts must add up to the whole")
    _set_parts(ctx, x, axis, sizes)


@register_kernel("ReverseV2")
def reverse(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("tensor")
    ctx.expect_rank(1, "axis")
    axes = [ctx.axis(axis, x.rank) for axis in ctx.constant_ints("axis")]
    ctx.set_output(0, ctx.builder.reverse(x, axes))


@register_kernel("Reverse")
def reverse_flagged(ctx: XlaOpKernelContext) -> None:
    x, b = ctx.input("tensor"), ctx.builder
    b.require(dims.product(x.dims[:1]) - 1, "the first axis must not be empty")
    for axis, size in enumerate(x.dims):
        flag = indexing.index_in_dim(b.refine(ctx.input("dims"), [x.rank]), axis, 0)
        if (known := ctx.try_constant(flag)) is None:
            steps = b.iota(Shape(dtypes.S64, (size,)))
            x = indexing.take(x, b.select(flag, size - 1 - steps, steps), axis)
        elif known:
            x = b.reverse(x, [axis])
    ctx.set_output(0, x)


@register_kernel("ReverseSequence")
def reverse_sequence(ctx: XlaOpKernelContext) -> None:
    x, b, lengths = ctx.input("input"), ctx.builder, ctx.input("seq_lengths")
    leading = [ctx.attr("batch_dim"), ctx.attr("seq_dim")]
    order = leading + [axis for axis in range(x.rank) if axis not in leading]
    x = b.transpose(x, order)
    lengths = b.refine(lengths, x.dims[:1])
    indexing.check_indices(lengths, x.dims[1] + 1, "the length")
    step = b.iota(Shape(lengths.dtype, x.dims[:2]), 1)
    lengths = b.broadcast_in_dim(lengths, step.dims, [0])
    source = b.select(step < lengths, lengths - 1 - step, step)
    ctx.set_output(0, b.transpose(indexing.take(x, source, 1, batch_dims=1), np.argsort(order)))


@register_kernel("Roll")
def roll(ctx: XlaOpKernelContext) -> None:
    x, b = ctx.input("input"), ctx.builder
    shifts, axes = ctx.sizes("shift"), ctx.constant_input("axis").ravel().tolist()
    is_paired = len(shifts) == len(axes) and ctx.input("shift").rank == ctx.input("axis").rank <= 1
    ctx.expect(is_paired, "shift and axis must both be scalars, or vectors of the same size")
    ctx.expect(x.rank > 0, "the input must be at least a vector")
    for shift, axis in zip(shifts, (ctx.axis(axis, x.rank) for axis in axes), strict=True):
        size = x.dims[axis]
        cut = dims.clamp(0, -shift % dims.maximum(size, 1), size)
        halves = [b.slice_in_dim(x, cut, size, axis), b.slice_in_dim(x, 0, cut, axis)]
        x = b.concatenate(halves, axis)
    ctx.set_output(0, x)
