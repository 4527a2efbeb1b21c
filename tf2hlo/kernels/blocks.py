"""Ops that cut an array into a grid of equal blocks, or join such blocks."""

from __future__ import annotations

import itertools
import math

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.elementwise import same_shape
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib.indexing import pad_in_dim


def _grid(ctx: XlaOpKernelContext, name: str, x: XlaOp) -> tuple[list[int], list[int]]:
    """For each axis, the number of blocks and the padding at its end."""
    counts, paddings = ctx.attr(name), ctx.attr("paddings") or [0] * len(ctx.attr(name))
    ctx.expect(min(counts, default=1) > 0, f"'{name}' must be positive, not {counts}")
    total, given = math.prod(counts), ctx.attr("N")
    ctx.expect(total == given, f"'N' must match number of slices {total}, but got {given}")
    ctx.expect(len(paddings) == len(counts), f"'paddings' length must match '{name}' length")
    ctx.expect(min(paddings, default=0) >= 0, f"'paddings' must be non-negative, not {paddings}")
    ctx.expect(x.rank == len(counts), f"the rank of {x.shape} must be the length of '{name}'")
    return counts, paddings


def _variable(ctx: XlaOpKernelContext) -> XlaOp:
    x, wanted = ctx.read_variable("resource"), ctx.attr("T")
    ctx.expect(x.dtype == wanted, f"the variable holds {x.dtype}, not {wanted}")
    return x


@register_kernel("XlaSplitND", "ReadVariableXlaSplitND")
def split(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, ctx.input(0) if ctx.op_type == "XlaSplitND" else _variable(ctx)
    counts, paddings = _grid(ctx, "num_splits", x)
    x = b.pad(x, 0, [(0, padding) for padding in paddings])
    for size, count in zip(x.dims, counts, strict=True):
        b.require(
            -(size % count), "a padded size of ", size, f" must be evenly divisible by {count}"
        )
    sizes = [size // count for size, count in zip(x.dims, counts, strict=True)]

    def corner(place: tuple[int, ...], offset: int) -> list[Dim]:
        return [(i + offset) * size for i, size in zip(place, sizes, strict=True)]

    places = itertools.product(*map(range, counts))
    ctx.set_outputs(b.slice(x, corner(place, 0), corner(place, 1)) for place in places)


@register_kernel("XlaConcatND", "AssignVariableXlaConcatND")
def concat(ctx: XlaOpKernelContext) -> None:
    b, blocks = ctx.builder, ctx.inputs("inputs")
    counts, paddings = _grid(ctx, "num_concats", blocks[0])
    blocks = same_shape(*blocks)
    for axis, count in reversed(list(enumerate(counts))):
        blocks = [b.concatenate(blocks[i : i + count], axis) for i in range(0, len(blocks), count)]
    sizes = [size - padding for size, padding in zip(blocks[0].dims, paddings, strict=True)]
    for size in sizes:
        b.require(size, "'paddings' must not exceed the output's sizes")
    result = b.slice(blocks[0], [0] * len(sizes), sizes)
    if ctx.op_type == "XlaConcatND":
        ctx.set_output(0, result)
        return
    is_set = ctx.variable("resource").is_set
    if not is_set or b.read(is_set).resolve_constant():
        _variable(ctx)
    ctx.assign_variable("resource", result)


@register_kernel("ParallelConcat")
def parallel_concat(ctx: XlaOpKernelContext) -> None:
    """Each input is one row. `shape` may have more rows, which TF leaves unwritten."""
    b, shape, rows = ctx.builder, ctx.attr("shape"), ctx.inputs()
    ctx.expect(shape and None not in shape, f"shape must be fully known and no scalar: {shape}")
    ctx.expect(shape[0] >= len(rows), f"{len(rows)} rows do not fit the shape {list(shape)}")
    ctx.require_allocatable(shape, rows[0].dtype)
    joined = b.concatenate([b.refine(row, (1, *shape[1:])) for row in rows], 0)
    ctx.set_output(0, pad_in_dim(joined, 0, 0, shape[0] - len(rows), 0))
