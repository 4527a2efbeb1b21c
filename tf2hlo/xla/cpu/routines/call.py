"""How a routine instruction is run by the C runtime."""

import functools
from dataclasses import dataclass

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.errors import HloError


@dataclass(frozen=True)
class RoutineCall:
    """A call of an exported `tf2hlo_kernel`. Its buffers are the operands, then the results.

    All are dense and row-major. Results start uninitialised and never alias an operand.
    """

    symbol: str
    sizes: tuple[Dim, ...]
    tasks: Dim  # Independent of one another. With none, no call is made.
    work: Dim  # Rough cycles for all tasks.
    scratch_bytes: Dim = 0  # For each thread.
    comparator: Computation | None = None  # Its compiled address follows the results.
    strip_dtype: DType | None = None  # Or that of the GEMMs' micro-kernel for this type does.


@functools.singledispatch
def routine_call(x: hlo.Routine) -> RoutineCall:
    """Each module of this package adds its instructions with `@routine_call.register`."""
    raise HloError(f"{x}: the CPU backend has no routine for this instruction")
