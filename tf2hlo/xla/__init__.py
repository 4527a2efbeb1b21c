"""HLO: building it, reading it, analysing it and compiling it. Needs no TensorFlow."""

from tf2hlo.xla.ir.builder import XlaBuilder
from tf2hlo.xla.ir.computation import Computation as XlaComputation
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError, HloError
from tf2hlo.xla.ir.op import XlaOp
from tf2hlo.xla.ir.shape import Shape
