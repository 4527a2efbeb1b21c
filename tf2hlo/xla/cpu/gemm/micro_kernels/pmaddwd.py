"""Integers of up to 16 bits on x86, whose `pmaddwd` adds two exact products into each 32 bits."""

from tf2hlo.xla.codegen.llvm import Value
from tf2hlo.xla.cpu.gemm.micro_kernel import micro_kernel
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile
from tf2hlo.xla.ir.dtypes import F32, S8, S16, S32


@micro_kernel(needs={"sse2"}, a=S16, b=S8, sums_in=S32, speed=2)
@micro_kernel(needs={"sse2"}, a=S16, b=S16, sums_in=S32, speed=2)
class PmaddwdTile(VectorTile):
    group = 2

    def prepare_b(self, b: Value) -> Value:
        return self.f.int_cast(b, S16)

    def multiply_add(self, a: Value, b: Value, sums: Value) -> Value:
        """LLVM makes the instruction of this pattern, at any width."""
        f = self.f
        products = f.binary("mul", f.int_cast(a, S32), f.int_cast(b, S32))
        even, odd = (f.shuffle(products, None, range(i, products.lanes, 2)) for i in range(2))
        # LLVM would add the steps to one another first, and run out of registers.
        total = f.cast("bitcast", f.add(sums, f.add(even, odd)), F32)
        return f.cast("bitcast", f.intrinsic("arithmetic.fence", total), S32)
