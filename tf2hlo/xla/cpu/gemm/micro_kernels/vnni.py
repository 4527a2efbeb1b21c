"""Bytes on x86 with VNNI, whose `vpdpbusd` adds four exact products into each 32 bits.

One factor of each product is unsigned, and the other signed.
"""

from tf2hlo.xla.codegen.llvm import Value
from tf2hlo.xla.cpu.gemm.micro_kernel import micro_kernel
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile
from tf2hlo.xla.ir.dtypes import S8, S32, U8


@micro_kernel(needs={"avx512vnni"}, a=U8, b=S8, sums_in=S32, speed=4, vector_bytes=64)
@micro_kernel(needs={"avxvnni"}, a=U8, b=S8, sums_in=S32, speed=4, vector_bytes=32)
class VnniTile(VectorTile):
    group = 4

    def multiply_add(self, a: Value, b: Value, sums: Value) -> Value:
        name = f"llvm.x86.avx512.vpdpbusd.{32 * self.lanes}"
        return self.f.call(name, S32, self.lanes, sums, a, b)


@micro_kernel(needs={"avx512vnni"}, a=S8, b=S8, sums_in=S32, speed=4, vector_bytes=64)
@micro_kernel(needs={"avxvnni"}, a=S8, b=S8, sums_in=S32, speed=4, vector_bytes=32)
class SignedVnniTile(VnniTile):
    bias = 128

    def prepare_b(self, b: Value) -> Value:
        return self.f.binary("xor", b, self.bias)

    def multiply_add(self, a: Value, b: Value, sums: Value) -> Value:
        return super().multiply_add(b, a, sums)
