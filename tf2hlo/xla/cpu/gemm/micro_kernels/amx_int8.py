"""Bytes on AMX, which has an instruction for each pair of signs."""

from tf2hlo.xla.codegen.llvm import Function, Value
from tf2hlo.xla.cpu.gemm.amx_tile import AmxTile
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel, micro_kernel
from tf2hlo.xla.ir.dtypes import S8, S32, U8

_NEEDS = {"amx-tile", "amx-int8"}


@micro_kernel(needs=_NEEDS, a=S8, b=S8, sums_in=S32, speed=16)
@micro_kernel(needs=_NEEDS, a=U8, b=S8, sums_in=S32, speed=16)
@micro_kernel(needs=_NEEDS, a=U8, b=U8, sums_in=S32, speed=16)
class AmxByteTile(AmxTile):
    group = 4

    @classmethod
    def instruction(cls, entry: MicroKernel) -> str:
        return f"tdpb{''.join('s' if x == S8 else 'u' for x in (entry.a, entry.b))}d"

    @classmethod
    def narrowed(cls, f: Function, x: Value) -> list[Value]:
        return [f.int_cast(x, U8)]
