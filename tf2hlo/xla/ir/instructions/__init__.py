"""One record for each instruction, with its shape rule beside it."""

from tf2hlo.xla.ir.instructions.contractions import Convolution, ConvolutionNumbers, Dot
from tf2hlo.xla.ir.instructions.control import Call, Conditional, Fusion, Iterate, While
from tf2hlo.xla.ir.instructions.elementwise import (
    Binary,
    BitcastConvert,
    Compare,
    Convert,
    Elementwise,
    ReducePrecision,
    Select,
    Unary,
)
from tf2hlo.xla.ir.instructions.indexing import (
    DynamicSlice,
    DynamicUpdateSlice,
    Gather,
    Scatter,
    SliceNumbers,
)
from tf2hlo.xla.ir.instructions.linalg import (
    Cholesky,
    Eigh,
    Fft,
    Lu,
    Qr,
    Svd,
    TriangularSolve,
    TridiagonalSolve,
)
from tf2hlo.xla.ir.instructions.movement import (
    Broadcast,
    Concatenate,
    Pad,
    Padding,
    Refine,
    Reshape,
    Reverse,
    Slice,
    Transpose,
)
from tf2hlo.xla.ir.instructions.random import Philox, RngBitGenerator
from tf2hlo.xla.ir.instructions.reductions import (
    Reduce,
    ReduceWindow,
    Scan,
    SelectAndScatter,
    WindowDim,
)
from tf2hlo.xla.ir.instructions.routines import Nonzero, Routine, Sort, TopK, Unique
from tf2hlo.xla.ir.instructions.sizes import Check, CheckSize, DefineSize, SetBound, SizeValue
from tf2hlo.xla.ir.instructions.values import Constant, GetTupleElement, Iota, Parameter, Tuple
