"""Which float32 products may round their factors to TF32."""

from tf2hlo.xla.codegen.contraction import DotOrConvolution
from tf2hlo.xla.ir.instructions.contractions import operand_precision
from tf2hlo.xla.options import options


def allows_tf32(x: DotOrConvolution) -> bool:
    wanted = operand_precision(x, options().precision)
    return wanted == "high" or (wanted == "default" and options().tf32)
