"""A handle on an instruction while it is being built, with Python's operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy.typing as npt

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.instruction import Instruction

if TYPE_CHECKING:
    from tf2hlo.xla.ir.builder.xla_builder import XlaBuilder

Operator = Callable[["XlaOp", Any], "XlaOp"]


def _binary(opcode: str) -> Operator:
    return lambda self, other: self.builder.binary(opcode, self, other)


def _reflected(opcode: str) -> Operator:
    return lambda self, other: self.builder.binary(opcode, other, self)


def _comparison(direction: str) -> Operator:
    return lambda self, other: self.builder.compare(direction, self, other)


class XlaOp:
    """Operators mean what XLA's do, so `/` and `%` truncate on integers.

    The other side may be a number or a size. `==` is identity; `eq` and `ne` compare elements.
    """

    __array_ufunc__ = None  # NumPy's scalars defer to the reflected operators.

    def __init__(self, builder: XlaBuilder, instruction: Instruction) -> None:
        self.builder = builder
        self.instruction = instruction
        self.shape = shape = instruction.shape
        self.dtype, self.dims, self.rank = shape.dtype, shape.dims, shape.rank

    def astype(self, dtype: npt.DTypeLike) -> XlaOp:
        return self.builder.convert(self, dtype)

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("power"), _reflected("power")
    __and__, __rand__ = _binary("and"), _reflected("and")
    __or__, __ror__ = _binary("or"), _reflected("or")
    __xor__, __rxor__ = _binary("xor"), _reflected("xor")
    __lshift__, __rlshift__ = _binary("shift-left"), _reflected("shift-left")
    __lt__, __le__ = _comparison("LT"), _comparison("LE")
    __gt__, __ge__ = _comparison("GT"), _comparison("GE")
    eq, ne = _comparison("EQ"), _comparison("NE")

    def __rshift__(self, other: Any) -> XlaOp:
        kind = "arithmetic" if dtypes.is_signed(self.dtype) else "logical"
        return self.builder.binary(f"shift-right-{kind}", self, other)

    def __neg__(self) -> XlaOp:
        return self.builder.neg(self)

    def __abs__(self) -> XlaOp:
        return self.builder.abs(self)

    def __invert__(self) -> XlaOp:
        return self.builder.not_(self)

    def __bool__(self) -> bool:
        raise TypeError("an XlaOp has no value while it is being built")

    def __repr__(self) -> str:
        return f"XlaOp({self.instruction})"
