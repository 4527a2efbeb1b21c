"""Rules for the dots and convolutions that are summed one element at a time."""

from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.codegen.elementwise import expr
from tf2hlo.xla.codegen.elementwise.expr import Element, const
from tf2hlo.xla.codegen.indices import Index
from tf2hlo.xla.codegen.reader import At, element
from tf2hlo.xla.codegen.reduction_rules import (
    UNROLLED_REDUCTION,
    UNROLLED_WINDOW,
    reduce_in_order,
    sum_of_products,
)
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instructions.internal import CheckedConvolution, PartialConvolution

_FAR_FROM_OVERFLOW = 2.0**100


@element.register
def _contraction(x: hlo.Dot | hlo.Convolution, at: At) -> Element:
    """For the contractions that gain nothing from tiles: depthwise, matrix-vector and tiny ones."""
    c = contraction_of(x)
    extents, factors = c.terms(at)
    limit = UNROLLED_REDUCTION if isinstance(x, hlo.Dot) else UNROLLED_WINDOW
    return c.rounded(sum_of_products(at, extents, c.accumulator, factors, limit))


@element.register
def _partial_convolution(x: PartialConvolution, at: At) -> Element:
    c, (image, block) = contraction_of(x.whole), at.index[:2]
    batch, row, column = c.split(at.index[2:])
    start = block * x.block

    def factors(point: Index) -> tuple[Element, Element]:
        depth = (image, start + point[0], *point[1:])
        return c.a(at, batch, row, depth), c.b(at, batch, column, depth)

    even = c.depth[1] % x.block == 0
    rows = x.block if even else dims.minimum(x.block, c.depth[1] - start)
    return sum_of_products(at, [rows, *c.depth[2:]], c.accumulator, factors, 1)


@element.register
def _checked_convolution(x: CheckedConvolution, at: At) -> Element:
    c = contraction_of(hlo.Convolution(x.lhs, x.rhs, x.window, x.numbers, 1, 1, x.shape.dtype))
    batch, row, column = c.split(at.index)

    def step(total: Element, depth: Index) -> Element:
        (a,), (b,) = c.a(at, batch, row, depth), c.b(at, batch, column, depth)
        return (expr.multiply_add(a, b, total[0]),)

    # A reduction in order never draws the lanes away from the loop around it.
    (direct,) = reduce_in_order(at, c.depth, (const(0, c.accumulator),), step, 1)
    (candidate,) = at.read(x.candidate, at.index)
    return (expr.rarely(~(abs(candidate) < _FAR_FROM_OVERFLOW), direct, candidate),)
