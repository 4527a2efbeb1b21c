"""From an instruction and the type of its operands to the function that computes it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import numpy as np

from tf2hlo.xla.codegen.elementwise import complexes, floats, integers, narrow_floats
from tf2hlo.xla.codegen.elementwise.conversion import convert, literal, part_dtype, store, widen
from tf2hlo.xla.codegen.elementwise.expr import Element, Expr, select
from tf2hlo.xla.codegen.elementwise.toolkit import unsigned
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dtypes import DType

_DIRECTIONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "EQ": Expr.eq,
    "NE": Expr.ne,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
}


def apply(x: hlo.Elementwise, operands: Sequence[Element]) -> Element:
    """An element of `x`, given the same element of each operand."""
    dtype = x.operands[0].shape.dtype
    match x:
        case hlo.Unary():
            return compute(x.op, dtype, operands)
        case hlo.Binary():
            return binary(x.op, dtype, *operands)
        case hlo.Compare():
            return (_compare(x, *operands),)
        case hlo.Select():
            (predicate,), on_true, on_false = operands
            return tuple(select(predicate, *parts) for parts in zip(on_true, on_false, strict=True))
        case hlo.Convert():
            return convert(operands[0], dtype, x.dtype)
        case hlo.BitcastConvert():
            return (operands[0][0].view(part_dtype(x.dtype)),)
        case hlo.ReducePrecision():
            return (_reduce_precision(x, operands[0][0]),)
        case hlo.SetBound():
            return binary("minimum", dtype, operands[0], literal(np.array(x.bound, dtype)))
    raise NotImplementedError(f"no expression for {x.opcode}")


def binary(opcode: str, dtype: DType, a: Element, b: Element) -> Element:
    return compute(opcode, dtype, (a, b))


def compute(opcode: str, dtype: DType, operands: Sequence[Element]) -> Element:
    """A unary or binary instruction on operands of `dtype`."""
    if opcode == "complex":
        return (*operands[0], *operands[1])
    if dtypes.is_complex(dtype):
        return complexes.compute(opcode, operands)
    values = [widen(part, dtype) for (part,) in operands]
    if dtype == dtypes.PRED:
        return (integers.PREDICATE_OPCODES[opcode](*values),)
    if dtypes.is_integer(dtype):
        return (store(integers.compute(opcode, dtype, *values), dtype),)
    result = floats.OPCODES[opcode](*values)
    return (result if result.dtype == dtypes.PRED else store(result, dtype),)


def _compare(x: hlo.Compare, lhs: Element, rhs: Element) -> Expr:
    def key(part: Expr) -> Expr:
        value = widen(part, x.lhs.shape.dtype)
        if x.total_order and dtypes.is_float(value.dtype):
            return floats.total_order_key(value)
        return value.astype(dtypes.U8) if value.dtype == dtypes.PRED else value

    holds, a, b = _DIRECTIONS[x.direction], [*map(key, lhs)], [*map(key, rhs)]
    return holds(a[0], b[0]) if len(a) == 1 else complexes.compare(holds, a, b)


def _reduce_precision(x: hlo.ReducePrecision, part: Expr) -> Expr:
    dtype, kept = x.shape.dtype, (x.exponent_bits, x.mantissa_bits)
    if dtype.itemsize > 1:
        return narrow_floats.reduce_precision(unsigned(part), dtype, *kept).view(part.dtype)
    reduced = narrow_floats.reduce_precision(unsigned(widen(part, dtype)), dtypes.F32, *kept)
    return store(reduced.view(dtypes.F32), dtype)
