"""`XlaExpression` and its simple kinds. An expression is never changed once it is made."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tf2hlo.expression.errors import CompileError
from tf2hlo.xla.analysis.value_inference import ValueInference, ValueInferenceMode
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import ErrorCode

if TYPE_CHECKING:
    from tf2hlo.expression.region import Region

# TF's types that HLO lacks.
STRING = np.dtype(object)
RESOURCE = np.dtype([("resource", np.uint8)])
VARIANT = np.dtype([("variant", np.uint8)])


class XlaExpression:
    """A constant, an XlaOp, a resource, an optional or a tensor list."""

    KIND = "an expression"

    def as_op(self, region: Region) -> XlaOp:
        """The value as an op of this builder."""
        raise CompileError(f"expected a tensor, but got {self.KIND}", ErrorCode.UNIMPLEMENTED)

    def resolve_constant(
        self, mode: ValueInferenceMode = ValueInferenceMode.VALUE
    ) -> np.ndarray | None:
        """The value or its bound, if every element of that is known while compiling."""
        return None


@dataclass(eq=False)
class Constant(XlaExpression):
    """Strings are object arrays of `bytes`."""

    KIND = "a constant"
    value: np.ndarray

    def as_op(self, region: Region) -> XlaOp:
        if self.value.dtype.hasobject or self.value.dtype.names:
            kind = "strings" if self.value.dtype.hasobject else "quantized types"
            raise CompileError(f"cannot compute on {kind}", ErrorCode.UNIMPLEMENTED)
        return region.shared_constant(self.value)

    def resolve_constant(self, mode: ValueInferenceMode = ValueInferenceMode.VALUE) -> np.ndarray:
        return self.value


@dataclass(eq=False)
class Tensor(XlaExpression):
    KIND = "a tensor"
    op: XlaOp

    def as_op(self, region: Region) -> XlaOp:
        return region.capture(self.op)

    def resolve_constant(
        self, mode: ValueInferenceMode = ValueInferenceMode.VALUE
    ) -> np.ndarray | None:
        builder = self.op.builder
        inference = getattr(builder, "inference", None) or ValueInference(builder)
        value = inference.analyze_constant(self.op, mode).get_value()
        return None if value is None else np.asarray(value, self.op.dtype)


@dataclass(eq=False)
class Undefined(XlaExpression):
    """A value that no run uses, such as the result of a branch that is not taken."""

    KIND = "a value that is never computed"
    stand_in: XlaExpression | None = None

    def as_op(self, region: Region) -> XlaOp:
        if not self.stand_in:
            raise CompileError(f"expected a tensor, but got {self.KIND}")
        return self.stand_in.as_op(region)


@dataclass(eq=False)
class Cell:
    """A place whose value changes as the program runs: a variable, or a node's state."""

    name: str = ""
    frozen: bool = False
    is_set: Cell | None = None  # For a variable that starts with no value, whether it has one.


@dataclass(eq=False)
class Resource(XlaExpression):
    KIND = "a resource"
    variable: Cell


@dataclass(eq=False)
class OptionalValue(XlaExpression):
    """Holds the alternative that the s32 `tag` names, or nothing if that is -1.

    TF's gradients make the branches of a conditional return unrelated values in one optional, so
    each branch has an alternative of its own.
    """

    KIND = "an optional"
    tag: XlaExpression
    alternatives: dict[int, tuple[XlaExpression, ...]]

    @staticmethod
    def of(components: tuple[XlaExpression, ...], tag: int = 0) -> OptionalValue:
        return OptionalValue(Constant(np.array(tag, np.int32)), {tag: components})

    @staticmethod
    def none() -> OptionalValue:
        return OptionalValue(Constant(np.array(-1, np.int32)), {})

    def map(self, change: Callable[[XlaExpression], XlaExpression]) -> OptionalValue:
        changed = {key: tuple(map(change, values)) for key, values in self.alternatives.items()}
        return OptionalValue(self.tag, changed)

    def has_value(self, region: Region) -> XlaOp:
        return self.tag.as_op(region) >= 0


def as_expression(value: Any) -> XlaExpression:
    if isinstance(value, XlaExpression):
        return value
    return Tensor(value) if isinstance(value, XlaOp) else Constant(np.asarray(value))
