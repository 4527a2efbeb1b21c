"""Ops that read a tensor's sizes or give it others."""

from __future__ import annotations

from collections.abc import Sequence

from tf2hlo.expression import Region
from tf2hlo.expression.lists import VariantVector
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib.indexing import one_if_negative, pad_in_dim


def by_sign(ctx: XlaOpKernelContext, value: Dim, if_negative: Dim, otherwise: Dim) -> Dim:
    """One of two sizes. If only the run can choose, a new symbol keeps later expressions short."""
    if dims.at_least(value, 0):
        return otherwise
    if dims.at_least(-1, value):
        return if_negative
    b = ctx.builder
    tested, *choices = (b.scalar(size, dtypes.S64) for size in (value, if_negative, otherwise))
    return ctx.size(b.select(tested < 0, *choices))


def counted_sizes(ctx: XlaOpKernelContext, key: str | int, count: int) -> list[Dim]:
    """A vector that must hold `count` sizes, so that its own length need not be static."""
    vector = ctx.input(key)
    ctx.expect(vector.rank == 1, f"{key} must be a vector, not {vector.shape}")
    ctx.builder.require_equal(vector.dims[0], count, f"{key} must have {count} elements")
    return ctx.sizes(ctx.builder.refine(vector, [count]))


def _require_fits(ctx: XlaOpKernelContext, size: Dim) -> None:
    if ctx.output_dtype(0) == dtypes.S32:
        highest = dtypes.integer_range(dtypes.S32)[1]
        ctx.builder.require(highest - size, "the size ", size, " does not fit in int32")


@register_kernel("Shape", "ShapeN")
def shape(ctx: XlaOpKernelContext) -> None:
    for number, x in enumerate(ctx.expressions()):
        sizes = (x.length,) if isinstance(x, VariantVector) else ctx.input(number).dims
        for size in sizes:
            _require_fits(ctx, size)
        ctx.set_output(number, ctx.builder.size_vector(sizes, ctx.output_dtype(number)))


@register_kernel("Size")
def size(ctx: XlaOpKernelContext) -> None:
    count = ctx.input(0).shape.size
    _require_fits(ctx, count)
    ctx.set_output(0, ctx.builder.scalar(count, ctx.output_dtype(0)))


@register_kernel("Rank")
def rank(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, ctx.builder.scalar(ctx.input(0).rank, dtypes.S32))


@register_kernel("Reshape")
def reshape(ctx: XlaOpKernelContext) -> None:
    x, b, sizes = ctx.input("tensor"), ctx.builder, list(ctx.sizes("shape"))
    ctx.expect(ctx.input("shape").rank <= 1, "the shape must be a vector")
    if -1 in sizes:
        axis = sizes.index(-1)
        others = sizes[:axis] + sizes[axis + 1 :]
        for size in others:
            b.require(size, "the size ", size, " is negative, and only one size may be -1")
        sizes = [dims.maximum(size, 0) for size in others]
        sizes.insert(axis, _missing_size(x.dims, sizes))
    elif not all(dims.at_least(size, 0) for size in sizes):
        sizes = _resolved_at_run_time(ctx, x.dims, sizes)
    ctx.set_output(0, b.reshape(x, sizes))


def _resolved_at_run_time(
    ctx: XlaOpKernelContext, old: Sequence[Dim], wanted: Sequence[Dim]
) -> list[Dim]:
    """The sizes, where only the run can tell whether one of them is -1."""
    b, sizes = ctx.builder, list(wanted)
    open_axes = [axis for axis, size in enumerate(wanted) if not dims.at_least(size, 0)]
    given = [dims.maximum(size, -size) for size in wanted]
    b.require(1 - dims.total(map(one_if_negative, wanted)), "only one size may be -1")
    for axis in open_axes:
        size, others = wanted[axis], given[:axis] + given[axis + 1 :]
        b.require(size + 1, "the size ", size, " is negative")
        inferred = _missing_size(old, others)
        if len(open_axes) == 1 and dims.at_least(dims.product(others), 1):
            agrees = dims.maximum(-1 - size, dims.equality(size, inferred))
            counts = dims.product(old), " elements to ", dims.product(given)
            b.require(agrees, "cannot reshape ", *counts)
            sizes[axis] = inferred
        else:
            sizes[axis] = dims.maximum(by_sign(ctx, size, inferred, size), 0)
    return sizes


def _missing_size(old: Sequence[Dim], others: Sequence[Dim]) -> Dim:
    """What -1 stands for. Where another size is 0, TF leaves the zeros out of both shapes."""
    count, known = dims.product(old), dims.product(others)
    quotient = dims.floordiv(count, known)
    if dims.at_least(known, 1) or (count != 0 and quotient * known == count):
        return quotient
    nonzero_old, nonzero_others = (
        dims.product(dims.maximum(size, 1) for size in sizes) for sizes in (old, others)
    )
    return dims.floordiv(count + dims.maximum(1 - known, 0) * nonzero_old, nonzero_others)


@register_kernel("ExpandDims")
def expand_dims(ctx: XlaOpKernelContext) -> None:
    x, axes = ctx.input(0), ctx.constant_input(1)
    ctx.expect(axes.size == 1, "the axis must be a single value")
    axis = ctx.axis(axes.item(), x.rank + 1)
    ctx.set_output(0, ctx.builder.reshape(x, (*x.dims[:axis], 1, *x.dims[axis:])))


@register_kernel("Squeeze")
def squeeze(ctx: XlaOpKernelContext) -> None:
    x, b = ctx.input(0), ctx.builder
    named = {ctx.axis(axis, x.rank) for axis in ctx.attr("squeeze_dims")}
    dropped = named or {axis for axis, size in enumerate(x.dims) if size == 1}
    for axis in sorted(dropped):
        b.require_equal(x.dims[axis], 1, f"cannot squeeze axis {axis}")
    x = b.refine(x, [1 if axis in dropped else size for axis, size in enumerate(x.dims)])
    sizes = [size for axis, size in enumerate(x.dims) if axis not in dropped]
    ones = [0 if named else _one_if_one(size) for size in sizes]

    def without(region: Region, count: int) -> XlaOp:
        return region.reshape(region.capture(x), _sizes_left(region, sizes, ones, count))

    cases = 1 + sum(one != 0 for one in ones)
    ctx.set_output_by_case(0, dims.total(ones), cases, without, "pass `axis` to tf.squeeze")


def _one_if_one(size: Dim) -> Dim:
    return 0 if dims.compare(size, 1) is False else dims.maximum(0, dims.minimum(size, 2 - size))


def _sizes_left(b: Region, sizes: Sequence[Dim], ones: Sequence[Dim], count: int) -> list[Dim]:
    """Without the `count` that are 1. Only the run knows which, so one case serves each count."""
    if count == 0:
        return list(sizes)
    if count == sum(one != 0 for one in ones):
        return [size for size, one in zip(sizes, ones, strict=True) if one == 0]
    left = []
    for place in range(len(sizes) - count):
        # The size that lands here has as many ones before it as it has moved.
        candidates = {
            moved: sizes[place + moved]
            for moved in range(count + 1)
            if count - sum(one != 0 for one in ones[place + moved + 1 :])
            <= moved
            <= sum(one != 0 for one in ones[: place + moved])
        }
        first, *others = candidates.values()
        if all(size == first for size in others):
            left.append(first)
            continue
        chosen = b.scalar(first, dtypes.S64)
        for moved, size in candidates.items():
            before = b.scalar(dims.total(ones[: place + moved]), dtypes.S64)
            chosen = b.select(before >= moved, b.scalar(size, dtypes.S64), chosen)
        left.append(b.define_size(chosen))
    return left


@register_kernel("EnsureShape")
def ensure_shape(ctx: XlaOpKernelContext) -> None:
    x, wanted = ctx.input(0), ctx.attr("shape")
    if wanted is not None:
        ctx.expect(len(wanted) == x.rank, f"{x.shape} does not have the shape {list(wanted)}")
        sizes = [own if size is None else size for own, size in zip(x.dims, wanted, strict=True)]
        for own, size in zip(x.dims, sizes, strict=True):
            ctx.builder.require_equal(own, size, f"the shape must be {list(wanted)}")
        x = ctx.builder.refine(x, sizes)
    ctx.set_output(0, x)


@register_kernel("XlaSetBound")
def set_bound(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, ctx.builder.set_bound(ctx.input("input"), ctx.constant_int("bound")))


@register_kernel("XlaSetDynamicDimensionSize")
def set_dynamic_dimension_size(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("input")
    axis = ctx.axis(ctx.constant_int("dim_index"), x.rank)
    ctx.set_output(0, ctx.builder.set_dimension_size(x, ctx.input("size"), axis))


@register_kernel("XlaRemoveDynamicDimensionSize")
def remove_dynamic_dimension_size(ctx: XlaOpKernelContext) -> None:
    """Pads the axis with zeros up to its bound. An axis with no bound has no padding to show."""
    x = ctx.input("input")
    axis = ctx.axis(ctx.constant_int("dim_index"), x.rank)
    bound = dims.bounds(x.dims[axis])[1]
    if isinstance(bound, int):
        x = pad_in_dim(x, 0, 0, bound - x.dims[axis], axis)
    ctx.set_output(0, x)
