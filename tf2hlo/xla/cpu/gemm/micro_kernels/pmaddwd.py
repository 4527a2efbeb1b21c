"""Integers of up to 16 bits on x86, whose `pmaddwd` adds two exact products into each 32 bits."""

from tf2hlo.xla.codegen.llvm import Value
from tf2hlo.xla.cpu.gemm.micro_kernel import micro_kernel
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile
from tf2hlo.xla.ir.dtypes import S8, S16, S32

_BY_LANES = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}


@micro_kernel(needs={"sse2"}, a=S16, b=S8, sums_in=S32, speed=2)
@micro_kernel(needs={"sse2"}, a=S16, b=S16, sums_in=S32, speed=2)
class PmaddwdTile(VectorTile):
    group = 2

    def prepare_b(self, b: Value, vector: int) -> Value:
        return self.f.resize(b, S16)

    def multiply_add(self, a: Value, b: Value, sums: Value) -> Value:
        products = self.f.call(f"llvm.x86.{_BY_LANES[self.lanes]}", S32, self.lanes, a, b)
        return self.f.add(sums, products)
