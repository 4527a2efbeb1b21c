"""Which float32 products may round their factors to TF32."""

from tf2hlo.xla.codegen.contraction import DotOrConvolution
from tf2hlo.xla.options import options


def allows_tf32(x: DotOrConvolution) -> bool:
    return options().precision == "high"
