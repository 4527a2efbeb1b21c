"""`XlaBuilder`, and the handles that it gives out."""

from tf2hlo.xla.ir.builder.core import BuildError
from tf2hlo.xla.ir.builder.op import XlaOp
from tf2hlo.xla.ir.builder.xla_builder import Combiner, XlaBuilder, identity, scalar_computation
