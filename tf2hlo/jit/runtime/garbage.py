"""Gives back the memory that compiling has used."""

import ctypes
import gc

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import HloModule

_WORTH_COLLECTING = 8 << 20
_libc = ctypes.CDLL(None)
_uncollected_bytes = 0


def clear_after(module: HloModule) -> None:
    """Copies of its constants wait in cycles for a full collection, which is rare beside TF."""
    global _uncollected_bytes
    instructions = (x for part in module.entry.nested() for x in part.instructions)
    _uncollected_bytes += sum(x.value.nbytes for x in instructions if isinstance(x, hlo.Constant))
    if _uncollected_bytes > _WORTH_COLLECTING:
        _uncollected_bytes = 0
        gc.collect()
    _libc.malloc_trim(0)  # LLVM's few lasting blocks would pin the free pages around them.
