"""Random numbers."""

from tf2hlo.xla.cpu.routines.call import RoutineCall, routine_call
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dtypes import DType

TASK_BYTES = 4096
_CYCLES_PER_RESULT = {"bits": 3, "normal": 40, "truncated_normal": 60, "permutation": 30}


def symbol_of(distribution: str, dtype: DType) -> str:
    return f"tf2hlo_philox_{distribution}_{dtypes.name(dtype)}"


@routine_call.register
def _philox(x: hlo.Philox) -> RoutineCall:
    is_serial = x.distribution == "permutation"
    return RoutineCall(
        symbol_of(x.distribution, x.dtype),
        (x.count,),
        tasks=1 if is_serial else dims.ceildiv(x.shape.byte_size, TASK_BYTES),
        work=x.count * _CYCLES_PER_RESULT[x.distribution],
    )
