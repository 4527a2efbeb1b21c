"""The integer scalars that follow from sizes alone, so that the host need not ask the device."""

import operator
from collections.abc import Callable, Sequence

from tf2hlo.xla.codegen.nests import results_of
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim, SymbolicDim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.passes.rewrite import Rules

AS_SIZES = Rules(name="integers-as-sizes")
_DEEPEST = 5
_DTYPES = (dtypes.PRED, dtypes.S32, dtypes.U32, dtypes.S64)
_MOST_TERMS = 16
_OPCODES: dict[str, Callable[..., Dim]] = {
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul},
    **{"maximum": dims.maximum, "minimum": dims.minimum, "negate": operator.neg},
    **dict.fromkeys(("convert", "reshape", "broadcast"), lambda x: x),
    "select": lambda test, yes, no: test * yes + (1 - test) * no,
}
_PREDICATE_OPCODES: dict[str, Callable[..., Dim]] = {
    "and": dims.minimum,
    "or": dims.maximum,
    "not": lambda x: 1 - x,
    "convert": lambda x: _compare("NE", x, 0),
    "select": _OPCODES["select"],
}


def _compare(direction: str, a: Dim, b: Dim) -> Dim:
    if direction == "NE":
        return 1 - _compare("EQ", a, b)
    constraints = {"LT": b - a - 1, "LE": b - a, "GT": a - b - 1, "GE": a - b}
    return dims.clamp(
        0, 1 + (dims.equality(a, b) if direction == "EQ" else constraints[direction]), 1
    )


def _wrapped(value: Dim, dtype: DType) -> Dim:
    (lower, upper), least = dims.bounds(value), -(2**31) if dtype == dtypes.S32 else 0
    fits = dtype.itemsize != 4 or (lower >= least and upper < least + 2**32)
    return value if fits else (value - least) % 2**32 + least


def _value(x: Instruction, operands: Sequence[Dim | None]) -> Dim | None:
    known = [value for value in operands if value is not None]
    if x.shape.is_tuple or x.shape.size != 1 or x.shape.dtype not in _DTYPES:
        return None
    if len(known) < len(operands):
        return None
    opcodes = _PREDICATE_OPCODES if x.shape.dtype == dtypes.PRED else _OPCODES
    match x:
        case hlo.Constant():
            value: Dim = int(x.value.reshape(()))
        case hlo.SizeValue():
            value = x.size
        case hlo.Compare():
            value = _compare(x.direction, *known)
        case hlo.SetBound():
            value = dims.minimum(known[0], x.bound)
        case hlo.Reduce() if (op := associative_op(x.to_apply)) in opcodes:
            value = opcodes[op](*known)  # Its input has one element.
        case _ if x.opcode in opcodes:
            value = opcodes[x.opcode](*known)
        case _:
            return None
    # The host's registers saturate where the device's integers wrap.
    coefficients = dims.terms_of(value).values()
    if len(coefficients) > _MOST_TERMS or any(abs(c) >= 2**40 for c in coefficients):
        return None
    return _wrapped(value, x.shape.dtype)


@AS_SIZES(hlo.Elementwise, hlo.Reshape, hlo.Reduce)
def integer_as_size(x: Instruction) -> Instruction | None:
    """Each kernel that needs it then gets it from the host, and none has to store it."""
    if x.shape.is_tuple or x.shape.rank or x.shape.dtype == dtypes.PRED:
        return None
    value = _known(x, _DEEPEST)
    return hlo.SizeValue(value, x.shape.dtype) if isinstance(value, SymbolicDim) else None


def _known(x: Instruction, depth: int) -> Dim | None:
    if not depth or x.shape.is_tuple or x.shape.size != 1:
        return None
    return _value(x, [_known(operand, depth - 1) for operand in x.operands])


def known_results(x: Instruction, arguments: Sequence[Dim | None]) -> list[Dim | None]:
    """The value of each result of a constant or a fusion, where it is known. A pred is 0 or 1."""
    if isinstance(x, hlo.Constant):
        return [_value(x, [])]
    if not isinstance(x, hlo.Fusion) or any(leaf.size != 1 for leaf in x.shape.leaves()):
        return []
    values = dict(zip(x.calls.parameters, arguments, strict=True))
    for y in x.calls.instructions:
        if y not in values:
            values[y] = _value(y, [values[operand] for operand in y.operands])
    return [values[y] for y in results_of(x.calls)]
