"""Plain multiplications and additions, for any processor and any operands."""

from tf2hlo.xla.cpu.gemm.micro_kernel import micro_kernel
from tf2hlo.xla.cpu.gemm.plan import TILED_ACCUMULATORS
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile

for _dtype in TILED_ACCUMULATORS:
    micro_kernel(a=_dtype, b=_dtype, sums_in=_dtype)(VectorTile)
