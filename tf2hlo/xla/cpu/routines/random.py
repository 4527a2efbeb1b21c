"""Random numbers."""

from tf2hlo.xla.cpu.routines.call import RoutineCall, routine_call
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo

_TASK_BYTES = 4096  # As in the runtime.
_CYCLES_PER_RESULT = {"bits": 3, "normal": 40, "truncated_normal": 60, "permutation": 30}


@routine_call.register
def _philox(x: hlo.Philox) -> RoutineCall:
    is_serial = x.distribution == "permutation"
    return RoutineCall(
        f"tf2hlo_philox_{x.distribution}_{dtypes.name(x.dtype)}",
        (x.count,),
        tasks=1 if is_serial else dims.ceildiv(x.shape.byte_size, _TASK_BYTES),
        work=x.count * _CYCLES_PER_RESULT[x.distribution],
    )
