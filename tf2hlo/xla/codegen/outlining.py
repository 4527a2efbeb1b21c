"""A kernel with many long functions, such as sines, calls them instead of writing each one out."""

import functools
from collections.abc import Sequence

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.elementwise import compute, expr, part_dtype
from tf2hlo.xla.codegen.elementwise.expr import Element, Subroutine
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import options

_LEAST_OPERATIONS = 12  # Fewer cost less than a call, which spills every live vector.


def instructions_to_outline(kernel: Computation) -> frozenset[Instruction]:
    sizes = {
        x: size
        for x in kernel.instructions
        if isinstance(x, hlo.Unary | hlo.Binary)
        and (size := _subroutine_for(x).operations) >= _LEAST_OPERATIONS
    }
    most, most_operations = options().inlined_functions
    return frozenset(sizes if len(sizes) > most or sum(sizes.values()) > most_operations else ())


def outlined_element(x: Instruction, operands: Sequence[Element]) -> Element:
    return expr.call(_subroutine_for(x), [part for operand in operands for part in operand])


def _subroutine_for(x: Instruction) -> Subroutine:
    return _subroutine(x.opcode, x.operands[0].shape.dtype, len(x.operands))


@functools.cache
def _subroutine(opcode: str, dtype: DType, arity: int) -> Subroutine:
    count = access.part_count(dtype)

    def body(*parts: expr.Expr) -> Element:
        return compute(opcode, dtype, [parts[i : i + count] for i in range(0, len(parts), count)])

    return Subroutine(opcode.replace("-", "_"), [part_dtype(dtype)] * count * arity, body)
