"""bf16 on AVX-512, whose `vdpbf16ps` adds two products into each f32. Denormals count as zero."""

from tf2hlo.xla.codegen.llvm import Value, type_name
from tf2hlo.xla.cpu.gemm.micro_kernel import micro_kernel
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile
from tf2hlo.xla.ir.dtypes import BF16, F32


@micro_kernel(needs={"avx512bf16"}, a=BF16, b=BF16, sums_in=F32, speed=2, vector_bytes=64)
class Bf16DotTile(VectorTile):
    group = 2

    def multiply_add(self, a: Value, b: Value, sums: Value) -> Value:
        f, pairs = self.f, type_name(BF16, a.lanes)
        a, b = (f.value(f"bitcast {x} to {pairs}", BF16, x.lanes) for x in (a, b))
        return f.call("llvm.x86.avx512bf16.dpbf16ps.512", F32, self.lanes, sums, a, b)
