"""Cuts the depth of a streamed dot into parts, so that each thread reads one piece of memory.

Threads that shared the columns would each read a short piece of every row of the weights.
"""

from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.cpu.gemm.plan import is_tiled
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.expand import expansion
from tf2hlo.xla.passes.rewrite import Rules
from tf2hlo.xla.passes.weights import is_turned

DEPTH_PARTS = Rules(name="split-depth")
_MOST_ROWS = 4  # The partial sums of more would rival the weights.
_COUNTS = (4, 2)  # They do not follow the threads, which must not change a result.
_RUN = 32  # A part has whole runs of the same scales.


@expansion(hlo.Dot, rules=DEPTH_PARTS)
def split_depth(b: XlaBuilder, x: hlo.Dot, lhs: XlaOp, rhs: XlaOp) -> XlaOp | None:
    c = contraction_of(x)
    if c.batch or x.rhs_contracting != (0,) or not dims.at_least(_MOST_ROWS, dims.product(c.rows)):
        return None
    (depth,), (axis,) = c.depth, x.lhs_contracting
    count = next((n for n in _COUNTS if depth % (n * _RUN) == 0), None)
    is_large = estimate(x.rhs.shape.size) >= options().split_depth_elements
    if not (count and is_large and is_tiled(x)) or is_turned(x.rhs):
        return None

    def in_parts(y: XlaOp, axis: int, own: object) -> XlaOp:
        y = y.astype(x.dtype) if own == x.dtype else y
        return b.reshape(y, (*y.dims[:axis], count, depth // count, *y.dims[axis + 1 :]))

    left, right = in_parts(lhs, axis, c.a_dtype), in_parts(rhs, 0, c.b_dtype)
    parts = b.dot_general(left, right, ([axis + 1], [1]), ([axis], [0]), dtype=c.accumulator)
    return b.reduce_with("add", parts, [0]).astype(x.dtype)
