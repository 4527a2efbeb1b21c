"""Optionals, and the ops that take tensors, optionals and lists alike."""

import functools
from dataclasses import replace

import numpy as np

from tf2hlo.expression import (
    Constant,
    OptionalValue,
    Region,
    Tensor,
    TensorList,
    Undefined,
    XlaExpression,
)
from tf2hlo.expression.branching import AnyRankLayout
from tf2hlo.expression.control import choose
from tf2hlo.expression.layouts import TensorLayout, layout_of
from tf2hlo.expression.sums import add, zeros_like
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.lists import merged
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp


@register_kernel("AddN")
def add_n(ctx: XlaOpKernelContext) -> None:
    total, *terms = ctx.expressions()
    for term in terms:
        if isinstance(total, TensorList) and isinstance(term, TensorList):
            shape = merged(ctx.builder, total.declared_shape, term.declared_shape)
            total, term = (replace(x, declared_shape=shape) for x in (total, term))
        total = add(total, term, ctx.builder)
    ctx.set_output(0, total)


@register_kernel("ZerosLike")
def zeros(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, zeros_like(ctx.expression(0), ctx.builder))


@register_kernel("FakeParam")
def fake_param(ctx: XlaOpKernelContext) -> None:
    """What a branch returns in place of the other branch's intermediate value."""
    dtype, sizes = ctx.attr("dtype"), [size or 0 for size in ctx.attr("shape") or ()]
    is_numeric = dtype in dtypes.BY_NAME.values()
    stand_in = Constant(np.broadcast_to(np.zeros((), dtype), sizes)) if is_numeric else None
    ctx.set_output(0, Undefined(stand_in))


@register_kernel("OptionalNone")
def optional_none(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, OptionalValue.none())


@register_kernel("OptionalFromValue")
def optional_from_value(ctx: XlaOpKernelContext) -> None:
    b = ctx.builder

    def kept(value: XlaExpression) -> XlaExpression:
        """A loop around this branch need not save what could be computed before it."""
        far = b.hoisted(value.op) if isinstance(value, Tensor) else None
        return value if far is None or far.builder in (b, b.outer) else Tensor(far)

    ctx.set_output(0, OptionalValue.of(tuple(map(kept, ctx.expressions())), b.branch))


def _optional(ctx: XlaOpKernelContext) -> OptionalValue:
    value = ctx.expression("optional")
    if isinstance(value, Undefined):
        return OptionalValue.none()
    if not isinstance(value, OptionalValue):
        ctx.fail(f"expected an optional, but got {value.KIND}")
    return value


@register_kernel("OptionalHasValue")
def optional_has_value(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, _optional(ctx).has_value(ctx.builder))


def _fits(ctx: XlaOpKernelContext, index: int, value: XlaExpression) -> bool:
    """Whether a value may be the output that the node declares."""
    dtype, shape = ctx.output_dtype(index), ctx.attr("output_shapes")[index]
    layout = layout_of(value, ctx.builder)
    if isinstance(layout, AnyRankLayout):
        return layout.dtype == dtype
    if not isinstance(layout, TensorLayout):
        return layout is None or dtype not in dtypes.BY_NAME.values()
    if shape is None or layout.dtype != dtype:
        return layout.dtype == dtype
    return len(shape) == len(layout.dims) and all(
        size in (None, own) or not isinstance(own, int)
        for size, own in zip(shape, layout.dims, strict=True)
    )


def _structure_of(region: Region, value: XlaExpression) -> object:
    """What values must share to pass as one, without losing the length of a shape."""
    layout = layout_of(value, region)
    if isinstance(layout, TensorLayout):
        return layout.dims if layout.known else len(layout.dims)
    return id(value)


@register_kernel("OptionalGetValue")
def optional_get_value(ctx: XlaOpKernelContext) -> None:
    b, optional = ctx.builder, _optional(ctx)
    candidates = {
        key: values
        for key, values in optional.alternatives.items()
        if len(values) == ctx.num_outputs and all(_fits(ctx, *x) for x in enumerate(values))
    }
    if len({tuple(_structure_of(b, x) for x in values) for values in candidates.values()}) > 1:
        # Only a gradient does this, and its branch reads what the same branch of the If wrote.
        candidates = {key: values for key, values in candidates.items() if key == b.branch}
    message = "the optional has no value of the expected type and shape"
    ctx.expect(candidates, message)
    tag = optional.tag.as_op(b)
    b.check(functools.reduce(b.or_, map(tag.eq, candidates)), message)
    for index in range(ctx.num_outputs):
        (_, value), *others = ((key, values[index]) for key, values in candidates.items())
        for key, other in others:
            value = _either(b, tag.eq(key), other, value)
        ctx.set_output(index, value)


def _either(region: Region, holds: XlaOp, a: XlaExpression, b: XlaExpression) -> XlaExpression:
    return choose(region, holds, lambda _: a, lambda _: b)
