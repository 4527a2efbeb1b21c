"""Optionals, and the ops that take tensors, optionals and lists alike."""

import numpy as np

from tf2hlo.expression import Constant, OptionalValue, Undefined
from tf2hlo.expression.sums import add, zeros_like
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dtypes


@register_kernel("AddN")
def add_n(ctx: XlaOpKernelContext) -> None:
    total, *terms = ctx.expressions()
    for term in terms:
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
    ctx.set_output(0, OptionalValue.of(None))


@register_kernel("OptionalFromValue")
def optional_from_value(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, OptionalValue.of(tuple(ctx.expressions())))


def _optional(ctx: XlaOpKernelContext) -> OptionalValue:
    value = ctx.expression("optional")
    if isinstance(value, Undefined):
        return OptionalValue.of(None)
    if not isinstance(value, OptionalValue):
        ctx.fail(f"expected an optional, but got {value.KIND}")
    return value


@register_kernel("OptionalHasValue")
def optional_has_value(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, _optional(ctx).present)


@register_kernel("OptionalGetValue")
def optional_get_value(ctx: XlaOpKernelContext) -> None:
    optional = _optional(ctx)
    if optional.components is None:
        ctx.fail("the optional has no value")
    count = len(optional.components)
    ctx.expect(count == ctx.num_outputs, f"the optional has {count} values, not {ctx.num_outputs}")
    if not optional.present.resolve_constant():
        ctx.builder.check(optional.present.as_op(ctx.builder), "the optional has no value")
    ctx.set_outputs(optional.components)
