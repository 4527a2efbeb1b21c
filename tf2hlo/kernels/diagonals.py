"""Ops on the diagonals and bands of matrices. Diagonal `d` holds the elements `[i, i + d]`."""

from __future__ import annotations

from typing import NamedTuple

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import indexing


class _Band(NamedTuple):
    """Diagonals `upper` down to `lower`, stored one to a row."""

    lower: Dim
    upper: Dim
    align: str

    @property
    def leading_dims(self) -> tuple[Dim, ...]:
        """A single diagonal is stored with no axis for its row."""
        return () if self.lower == self.upper else (self.upper - self.lower + 1,)

    def longest(self, rows: Dim, columns: Dim) -> Dim:
        length = dims.minimum(
            rows + dims.minimum(self.upper, 0), columns - dims.maximum(self.lower, 0)
        )
        return dims.maximum(length, 0)

    def indent(self, diagonal: XlaOp, rows: Dim, columns: Dim) -> XlaOp:
        """The padding before each diagonal in its row."""
        b = diagonal.builder
        length = b.min(b.min(diagonal, 0) + rows, columns - b.max(diagonal, 0))
        above, below = (side == "RIGHT" for side in self.align.split("_"))
        spare = self.longest(rows, columns) - length
        indents = (spare if right else b.full_like(spare, 0) for right in (above, below))
        return b.select(diagonal >= 0, *indents)


def _band(ctx: XlaOpKernelContext) -> _Band:
    if not ctx.op_type.endswith(("V2", "V3")):
        return _Band(0, 0, "LEFT_LEFT")
    k = ctx.input("k")
    # With two ends, the rank depends on whether they are equal.
    ends = ctx.sizes(k) if k.shape.size == 1 else ctx.constant_ints("k")
    ctx.expect(k.rank <= 1 and len(ends) in (1, 2), "k must hold one or two integers")
    ctx.builder.require(ends[-1] - ends[0], "k[0] must not be above k[1]")
    return _Band(ends[0], ends[-1], ctx.attr("align") if "V3" in ctx.op_type else "LEFT_LEFT")


def _matrix_sizes(ctx: XlaOpKernelContext, x: XlaOp, band: _Band) -> tuple[Dim, Dim]:
    ctx.expect(x.rank >= 2, f"{x.shape} is not a matrix")
    rows, columns = x.dims[-2:]
    for end in (band.lower, band.upper):
        inside = dims.maximum(dims.minimum(rows + end, columns - end) - 1, dims.equality(end, 0))
        ctx.builder.require(inside, "a matrix of ", rows, " by ", columns, " has no diagonal ", end)
    return rows, columns


def _padding_value(ctx: XlaOpKernelContext) -> XlaOp:
    if not ctx.op_type.endswith(("V2", "V3")):
        return ctx.builder.scalar(0, ctx.output_dtype(0))
    return ctx.builder.reshape(ctx.input("padding_value"), [])


def _grid(x: XlaOp, sizes: tuple[Dim, Dim]) -> list[XlaOp]:
    return [x.builder.iota(Shape(dtypes.S32, sizes), axis) for axis in range(2)]


def _lookup(x: XlaOp, row: XlaOp, column: XlaOp, inside: XlaOp, otherwise: XlaOp) -> XlaOp:
    """`x[..., row, column]` where `inside` is true."""
    b, axes = x.builder, [x.rank - 2, x.rank - 1]
    for axis in axes:
        if not dims.at_least(x.dims[axis], 1):  # A gather needs an element to clamp to.
            x = indexing.pad_in_dim(x, 0, 0, 1, axis)
    found = indexing.take_points(x, indexing.stack([row, column], 2), axes)
    return b.select(b.broadcast_to(inside, found.dims), found, otherwise)


def _with_band(matrix: XlaOp, stored: XlaOp, band: _Band) -> XlaOp:
    b, (rows, columns) = matrix.builder, matrix.dims[-2:]
    batch, length = matrix.dims[:-2], band.longest(rows, columns)
    stored = b.refine(stored, (*batch, *band.leading_dims, length))
    row, column = _grid(matrix, (rows, columns))
    diagonal = column - row
    inside = (diagonal >= band.lower) & (diagonal <= band.upper)
    if band.leading_dims:
        place = b.min(row, column) + band.indent(diagonal, rows, columns)
        return _lookup(stored, band.upper - diagonal, place, inside, matrix)
    low = dims.maximum(band.lower, 0)
    by_column = indexing.pad_in_dim(stored, 0, low, columns - low - length, len(batch))
    spread = b.broadcast_in_dim(by_column, matrix.dims, [*range(len(batch)), matrix.rank - 1])
    return b.select(b.broadcast_to(inside, matrix.dims), spread, matrix)


@register_kernel("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def matrix_diag(ctx: XlaOpKernelContext) -> None:
    b, stored, band = ctx.builder, ctx.input("diagonal"), _band(ctx)
    ctx.expect_rank(0, *range(2, ctx.num_inputs))
    own_axes = 1 + len(band.leading_dims)
    ctx.expect(stored.rank >= own_axes, f"{stored.shape} has too few axes for the diagonals")
    least = [
        stored.dims[-1] - dims.minimum(band.upper, 0),
        stored.dims[-1] + dims.maximum(band.lower, 0),
    ]
    asked = (
        [-1, -1] if ctx.op_type == "MatrixDiag" else [ctx.size("num_rows"), ctx.size("num_cols")]
    )
    unset = [indexing.one_if_negative(size) for size in asked]
    sizes = []
    for size, flag, needed in zip(asked, unset, least, strict=True):
        b.require(dims.maximum(dims.equality(size, -1), size - needed), "the matrix is too small")
        squared = dims.product(unset) * (dims.maximum(*least) - needed)
        sizes.append(dims.maximum(size, 0) + flag * needed + squared)
    tight = dims.maximum(*map(dims.equality, sizes, least))
    b.require(tight, "the diagonals do not span a matrix of ", sizes[0], " by ", sizes[1])
    matrix = b.broadcast(_padding_value(ctx), (*stored.dims[:-own_axes], *sizes))
    ctx.require_allocatable(matrix.dims, matrix.dtype)
    ctx.set_output(0, _with_band(matrix, stored, band))


@register_kernel("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def matrix_set_diag(ctx: XlaOpKernelContext) -> None:
    x, band = ctx.input("input"), _band(ctx)
    _matrix_sizes(ctx, x, band)
    ctx.set_output(0, _with_band(x, ctx.input("diagonal"), band))


@register_kernel("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def matrix_diag_part(ctx: XlaOpKernelContext) -> None:
    x, b, band = ctx.input("input"), ctx.builder, _band(ctx)
    rows, columns = _matrix_sizes(ctx, x, band)
    length = band.longest(rows, columns)
    number, place = _grid(x, (band.upper - band.lower + 1, length))
    diagonal = band.upper - number
    if band.leading_dims:
        place -= band.indent(diagonal, rows, columns)
    row, column = place - b.min(diagonal, 0), place + b.max(diagonal, 0)
    inside = (place >= 0) & (row < rows) & (column < columns)
    stored = _lookup(x, row, column, inside, _padding_value(ctx))
    ctx.set_output(0, b.reshape(stored, (*x.dims[:-2], *band.leading_dims, length)))


@register_kernel("MatrixBandPart")
def matrix_band_part(ctx: XlaOpKernelContext) -> None:
    x, b = ctx.input("input"), ctx.builder
    ctx.expect(x.rank >= 2, f"{x.shape} is not a matrix")
    ctx.expect_rank(0, "num_lower", "num_upper")
    rows, columns = x.dims[-2:]
    row, column = _grid(x, (rows, columns))
    inside = []
    for key, size, distance in (
        ("num_lower", rows, row - column),
        ("num_upper", columns, column - row),
    ):
        width = ctx.size(key)
        b.require(size - width, f"{key} is ", width, ", which exceeds the size ", size)
        if not dims.at_least(-1, width):
            inside.append(
                distance <= dims.maximum(width, 0) + indexing.one_if_negative(width) * size
            )
    for mask in inside:
        x = b.select(b.broadcast_to(mask, x.dims), x, 0)
    ctx.set_output(0, x)


@register_kernel("Diag")
def tensor_diagonal(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, ctx.input(0)
    ctx.expect(x.rank > 0, "the diagonal must be at least a vector")
    ctx.require_allocatable(x.dims * 2, x.dtype)
    size = x.shape.size
    places = b.iota(Shape(dtypes.S64, (size,))) * (size + 1)
    flat = indexing.put(b.full([size * size], 0, x.dtype), places, indexing.flatten(x), "replace")
    ctx.set_output(0, b.reshape(flat, x.dims * 2))


@register_kernel("DiagPart")
def tensor_diagonal_part(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, ctx.input(0)
    ctx.expect(x.rank > 0 and x.rank % 2 == 0, f"the rank of {x.shape} must be even and positive")
    sizes = x.dims[: x.rank // 2]
    size, flat = dims.product(sizes), indexing.flatten(b.refine(x, sizes * 2))
    places = b.iota(Shape(dtypes.S64, (size,))) * (size + 1)
    ctx.set_output(0, b.reshape(indexing.take(flat, places), sizes))
