"""Bytes on Arm's dot product instructions, which add four exact products into each 32 bits."""

from tf2hlo.xla.codegen.llvm import Value
from tf2hlo.xla.cpu.gemm.micro_kernel import micro_kernel
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile
from tf2hlo.xla.ir.dtypes import S8, S32, U8


@micro_kernel(needs={"neon", "dotprod"}, a=S8, b=S8, sums_in=S32, speed=4)
@micro_kernel(needs={"neon", "dotprod"}, a=U8, b=U8, sums_in=S32, speed=4)
class NeonDotTile(VectorTile):
    group = 4

    def multiply_add(self, a: Value, b: Value, sums: Value) -> Value:
        name = f"llvm.aarch64.neon.{'s' if a.dtype == S8 else 'u'}dot.v4i32.v16i8"
        return self.f.call(name, S32, self.lanes, sums, a, b)
