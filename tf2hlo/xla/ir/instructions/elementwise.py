"""Instructions whose result at an index depends only on their operands at that index."""

from __future__ import annotations

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.shape import Shape

# Each opcode, with the kinds of element type that it takes (see `dtypes.kind`).
UNARY_KINDS = {
    "abs": "sufc",
    "cbrt": "f",
    "ceil": "f",
    "cosine": "fc",
    "count-leading-zeros": "su",
    "erf": "f",
    "exponential": "fc",
    "exponential-minus-one": "fc",
    "floor": "f",
    "imag": "fc",
    "is-finite": "f",
    "log": "fc",
    "log-plus-one": "fc",
    "logistic": "fc",
    "negate": "sufc",
    "not": "psu",
    "popcnt": "su",
    "real": "fc",
    "round-nearest-afz": "f",
    "round-nearest-even": "f",
    "rsqrt": "fc",
    "sign": "sufc",
    "sine": "fc",
    "sqrt": "fc",
    "tan": "fc",
    "tanh": "fc",
}
BINARY_KINDS = {
    "add": "psufc",
    "and": "psu",
    "atan2": "fc",
    "complex": "f",
    "divide": "sufc",
    "maximum": "psufc",
    "minimum": "psufc",
    "multiply": "psufc",
    "or": "psu",
    "power": "sufc",
    "remainder": "suf",
    "shift-left": "su",
    "shift-right-arithmetic": "su",
    "shift-right-logical": "su",
    "subtract": "sufc",
    "xor": "psu",
}
DIRECTIONS = ("EQ", "NE", "LT", "LE", "GT", "GE")


class Elementwise(Instruction):
    def _result(self, dtype: DType) -> Shape:
        first = self.operands[0].shape
        for x in self.operands[1:]:
            if x.shape.dims != first.dims:
                return Shape(dtype, self.same_dims(*(x.shape for x in self.operands)))
        return first if first.dtype is dtype else Shape(dtype, first.dims)

    def _expect_kind(self, kinds: str | None) -> DType:
        dtype = self.operands[0].shape.dtype
        if dtypes.kind(dtype) not in (kinds or ""):
            self.fail(f"not defined for {dtypes.name(dtype)}" if kinds else "unknown opcode")
        return dtype


@instruction("unary")
class Unary(Elementwise):
    op: str
    operand: Instruction

    @property
    def opcode(self) -> str:
        return self.op

    def infer_shape(self) -> Shape:
        dtype = self._expect_kind(UNARY_KINDS.get(self.op))
        if self.op in ("abs", "real", "imag"):
            dtype = dtypes.real_of(dtype)
        return self._result(dtypes.PRED if self.op == "is-finite" else dtype)


@instruction("binary")
class Binary(Elementwise):
    op: str
    lhs: Instruction
    rhs: Instruction

    @property
    def opcode(self) -> str:
        return self.op

    def infer_shape(self) -> Shape:
        self.expect_same_dtype(self.lhs, self.rhs)
        dtype = self._expect_kind(BINARY_KINDS.get(self.op))
        if self.op == "complex":
            self.expect(dtype in (dtypes.F32, dtypes.F64), "the parts must be f32 or f64")
            dtype = dtypes.complex_of(dtype)
        return self._result(dtype)


@instruction("compare")
class Compare(Elementwise):
    """With `total_order`, floats are ordered -NaN < -inf < -0 < +0 < inf < NaN."""

    direction: str
    lhs: Instruction
    rhs: Instruction
    total_order: bool = False

    def infer_shape(self) -> Shape:
        self.expect(self.direction in DIRECTIONS, f"unknown direction {self.direction!r}")
        self.expect_same_dtype(self.lhs, self.rhs)
        return self._result(dtypes.PRED)


@instruction("select")
class Select(Elementwise):
    predicate: Instruction
    on_true: Instruction
    on_false: Instruction

    def infer_shape(self) -> Shape:
        self.expect(self.predicate.shape.dtype == dtypes.PRED, "the predicate is not pred")
        self.expect_same_dtype(self.on_true, self.on_false)
        return self._result(self.on_true.shape.dtype)


@instruction("convert")
class Convert(Elementwise):
    """Floats become integers by truncating and saturating, and NaN becomes 0."""

    operand: Instruction
    dtype: DType

    def infer_shape(self) -> Shape:
        return self._result(self.dtype)


@instruction("bitcast-convert")
class BitcastConvert(Elementwise):
    """Between types of one width. The builder spells other widths out with shifts."""

    operand: Instruction
    dtype: DType

    def infer_shape(self) -> Shape:
        before = self.operand.shape.dtype
        self.expect(dtypes.bit_width(before) == dtypes.bit_width(self.dtype), "widths differ")
        self.expect({dtypes.kind(before), dtypes.kind(self.dtype)} <= set("suf"), "needs reals")
        return self._result(self.dtype)


@instruction("reduce-precision")
class ReducePrecision(Elementwise):
    operand: Instruction
    exponent_bits: int
    mantissa_bits: int

    def infer_shape(self) -> Shape:
        self.expect(self.exponent_bits >= 1 and self.mantissa_bits >= 0, "too few bits")
        return self._result(self._expect_kind("f"))
