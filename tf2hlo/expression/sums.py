"""Sums and zeros of any kind of expression, which is what gradients are made of."""

from __future__ import annotations

import functools
from typing import cast

from tf2hlo.expression.base import OptionalValue, Tensor, Undefined, XlaExpression
from tf2hlo.expression.branching import AnyRank, mapped
from tf2hlo.expression.control import choose
from tf2hlo.expression.errors import CompileError
from tf2hlo.expression.region import Region
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp


@functools.singledispatch
def add(a: XlaExpression, b: XlaExpression, region: Region) -> XlaExpression:
    """Tensors must have the same shape."""
    if isinstance(a, Undefined) or isinstance(b, Undefined):
        return b if isinstance(a, Undefined) else a
    if isinstance(a, AnyRank) or isinstance(b, AnyRank):
        return mapped(region, add, a, b)
    x, y = a.as_op(region), b.as_op(region)
    if x.rank != y.rank:
        raise CompileError(f"cannot add {x.shape} and {y.shape}")
    for first, second in zip(x.dims, y.dims, strict=True):
        region.require_equal(first, second, "the terms of a sum must have the same shape")
    if region.outer and _is_moving_window(x):
        x, y = y, x
    return Tensor(_add_window(x, y) if region.outer and _is_moving_window(y) else x + y)


def _is_moving_window(x: XlaOp) -> bool:
    """Whether it is zero outside a window that the run places, as the gradient of `x[i]` is."""
    pad = x.instruction
    return (
        isinstance(pad, hlo.Pad)
        and any(not isinstance(amounts.low, int) for amounts in pad.padding)
        and all(amounts.interior == 0 for amounts in pad.padding)
        and pad.source.op_type == "StridedSliceGrad"  # It pads with zeros, and never crops.
    )


def _add_window(total: XlaOp, window: XlaOp) -> XlaOp:
    """Touches the window alone, so a loop over a tensor's rows has a gradient of linear time."""
    b, pad = total.builder, cast(hlo.Pad, window.instruction)
    part, starts = XlaOp(b, pad.operand), [amounts.low for amounts in pad.padding]
    return b.dynamic_update_slice(total, b.dynamic_slice(total, starts, part.dims) + part, starts)


@add.register
def _add_optionals(a: OptionalValue, b: XlaExpression, region: Region) -> XlaExpression:
    if not isinstance(b, OptionalValue) or not b.alternatives:
        return a
    if not a.alternatives:
        return b
    tag = a.tag.as_op(region)
    region.check(tag.eq(b.tag.as_op(region)), "cannot add optionals that hold unlike values")

    def total(key: int, inner: Region) -> XlaExpression:
        if key not in a.alternatives or key not in b.alternatives:
            return OptionalValue.none()
        if len(a.alternatives[key]) != len(b.alternatives[key]):
            raise CompileError("cannot add optionals that hold different numbers of values")
        pairs = zip(a.alternatives[key], b.alternatives[key], strict=True)
        return OptionalValue.of(tuple(add(x, y, inner) for x, y in pairs), key)

    # A tag of -1 picks the last option, which is no alternative.
    keys = range(max(a.alternatives) + 2)
    return choose(region, tag, *(functools.partial(total, key) for key in keys))


@functools.singledispatch
def zeros_like(value: XlaExpression, region: Region) -> XlaExpression:
    if isinstance(value, Undefined):
        return value
    if isinstance(value, AnyRank):
        return mapped(region, zeros_like, value)
    return Tensor(region.full_like(value.as_op(region), 0))


@zeros_like.register
def _zeros_like_optional(value: OptionalValue, region: Region) -> XlaExpression:
    return value.map(lambda component: zeros_like(component, region))
