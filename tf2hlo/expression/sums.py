"""Sums and zeros of any kind of expression, which is what gradients are made of."""

from __future__ import annotations

import functools

from tf2hlo.expression.base import OptionalValue, Tensor, Undefined, XlaExpression
from tf2hlo.expression.control import choose
from tf2hlo.expression.errors import CompileError
from tf2hlo.expression.region import Region


@functools.singledispatch
def add(a: XlaExpression, b: XlaExpression, region: Region) -> XlaExpression:
    """Tensors must have the same shape."""
    if isinstance(a, Undefined) or isinstance(b, Undefined):
        return b if isinstance(a, Undefined) else a
    x, y = a.as_op(region), b.as_op(region)
    if x.rank != y.rank:
        raise CompileError(f"cannot add {x.shape} and {y.shape}")
    for first, second in zip(x.dims, y.dims, strict=True):
        region.require_equal(first, second, "the terms of a sum must have the same shape")
    return Tensor(x + y)


@add.register
def _add_optionals(a: OptionalValue, b: XlaExpression, region: Region) -> XlaExpression:
    if not isinstance(b, OptionalValue) or b.components is None:
        return a
    if a.components is None:
        return b
    if len(a.components) != len(b.components):
        raise CompileError("cannot add optionals that hold different numbers of values")
    pairs = list(zip(a.components, b.components, strict=True))
    has_first, has_second = a.present.as_op(region), b.present.as_op(region)
    region.check(has_first.eq(has_second), "cannot add an optional with a value to one without")

    def total(inner: Region) -> XlaExpression:
        return OptionalValue.of(tuple(add(x, y, inner) for x, y in pairs))

    return choose(region, has_first, total, lambda _: OptionalValue.of(None))


@functools.singledispatch
def zeros_like(value: XlaExpression, region: Region) -> XlaExpression:
    if isinstance(value, Undefined):
        return value
    return Tensor(region.full_like(value.as_op(region), 0))


@zeros_like.register
def _zeros_like_optional(value: OptionalValue, region: Region) -> XlaExpression:
    components = value.components and tuple(zeros_like(x, region) for x in value.components)
    return OptionalValue(value.present, components)
