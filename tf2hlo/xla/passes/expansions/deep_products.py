"""Cuts the depth of a product with a small result into parts, as in the gradient of weights.

Threads that shared its few tiles would each read and pack all of the depth.
"""

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.expand import expansion
from tf2hlo.xla.passes.rewrite import Rules

DEEP_PRODUCTS = Rules(name="deep-products")
_MOST_PARTS = 32  # They do not follow the threads, which must not change a result.
_FEWEST_ROWS = 5  # Fewer are streamed.


def _part_count(x: DotOrConvolution, size: Dim) -> int | None:
    """A divisor of `size`, an axis of the depth."""
    c, (least_depth, most_elements) = contraction_of(x), options().deep_product_sizes
    rows, columns, depth = (dims.product(group) for group in (c.rows, c.columns, c.depth))
    if dims.product(c.batch) != 1 or x.dtype not in (dtypes.F32, dtypes.F64):
        return None
    if not (isinstance(rows, int) and isinstance(columns, int) and isinstance(depth, int)):
        return None
    if rows < _FEWEST_ROWS or not 0 < rows * columns <= most_elements:
        return None
    # The parts' results are far smaller than the operands.
    most = min(depth // least_depth, depth * (rows + columns) // (rows * columns * 2), _MOST_PARTS)
    return next((n for n in range(most, 3, -1) if size % n == 0), None)


def _cut(b: XlaBuilder, x: XlaOp, axis: int, count: int) -> XlaOp:
    return b.reshape(x, (*x.dims[:axis], count, x.dims[axis] // count, *x.dims[axis + 1 :]))


@expansion(hlo.Dot, rules=DEEP_PRODUCTS)
def dot_in_parts(b: XlaBuilder, x: hlo.Dot, lhs: XlaOp, rhs: XlaOp) -> XlaOp | None:
    """Only where the depth is the first axis of both, so that a part is one piece of memory."""
    if x.lhs_batch or x.lhs_contracting[:1] != (0,) or x.rhs_contracting[:1] != (0,):
        return None
    if not (count := _part_count(x, lhs.dims[0])):
        return None
    depth = ([axis + 1 for axis in own] for own in (x.lhs_contracting, x.rhs_contracting))
    left, right = _cut(b, lhs, 0, count), _cut(b, rhs, 0, count)
    parts = b.dot_general(left, right, (*depth,), ([0], [0]), dtype=x.dtype)
    return b.reduce_with("add", parts, [0])


@expansion(hlo.Convolution, rules=DEEP_PRODUCTS)
def convolution_in_parts(b: XlaBuilder, x: hlo.Convolution, lhs: XlaOp, rhs: XlaOp) -> XlaOp | None:
    """A filter's gradient, whose features are the images. Each part of them becomes a group."""
    n, last = x.numbers, x.shape.rank - 1
    axes = n.input_feature, n.kernel_input_feature, n.kernel_output_feature, n.output_feature
    if axes != (0, 0, last, last) or not (count := _part_count(x, lhs.dims[0])):
        return None
    moved = b.transpose(_cut(b, rhs, 0, count), (*range(1, last + 1), 0, last + 1))
    grouped = b.reshape(moved, (*moved.dims[:last], count * rhs.dims[last]))
    parts = b.convolution(lhs, grouped, x.window, n, count, 1, x.dtype)
    return b.reduce_with("add", _cut(b, parts, last, count), [last])
