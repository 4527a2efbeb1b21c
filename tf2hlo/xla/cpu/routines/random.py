"""Random permutations. The other distributions have an element rule."""

from tf2hlo.xla.cpu.routines.call import RoutineCall, routine_call
from tf2hlo.xla.ir import instructions as hlo

_CYCLES_PER_SWAP = 30


@routine_call.register
def _permutation(x: hlo.Philox) -> RoutineCall:
    assert x.distribution == "permutation"
    return RoutineCall("tf2hlo_permutation", (x.count,), tasks=1, work=x.count * _CYCLES_PER_SWAP)
