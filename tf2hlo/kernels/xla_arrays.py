"""The ops of `tf2xla.python.xla` that move elements or multiply. They mean what XLA's do."""

from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorflow.compiler.xla import xla_data_pb2

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.linalg import matrices
from tf2hlo.kernels.matmul import einsum_kernel
from tf2hlo.kernels.plumbing import identity
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.exchange import proto_fields
from tf2hlo.xla.exchange.sharding import sharding_text
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.instructions.contractions import is_met_by_tf32
from tf2hlo.xla.lib.arithmetic import conjugate
from tf2hlo.xla.lib.indexing import positions

register_kernel("XlaEinsum")(einsum_kernel)
register_kernel("XlaOptimizationBarrier")(identity)  # No rewrite of ours changes a result.


def message_attr(ctx: XlaOpKernelContext, name: str, kind: str) -> Any:
    """An attribute that holds one of XLA's protos."""
    try:
        return getattr(xla_data_pb2, kind).FromString(
            ctx.attr(name).encode(errors="surrogateescape")
        )
    except DecodeError:
        ctx.fail(f"the attribute {name!r} is not a valid {kind}")


def dimension_numbers(ctx: XlaOpKernelContext, kind: str, fields: str) -> list[Any]:
    numbers = message_attr(ctx, "dimension_numbers", f"{kind}DimensionNumbers")
    return proto_fields.values_of(numbers, fields)


def one_for_each(ctx: XlaOpKernelContext, name: str, count: int) -> list[int]:
    """Strides or dilations. An empty list stands for ones."""
    values = ctx.constant_ints(name) or [1] * count
    ctx.expect(len(values) == count, f"{name} must have {count} elements, not {len(values)}")
    return values


def low_and_high(ctx: XlaOpKernelContext, count: int) -> tuple[list[Dim], list[Dim]]:
    amounts, shape = ctx.sizes("padding"), ctx.input("padding").shape
    is_valid = shape.rank == 2 and len(amounts) == 2 * count
    ctx.expect(is_valid, f"padding must have the shape [{count},2], not {shape}")
    return amounts[::2], amounts[1::2]


def _operand_precisions(ctx: XlaOpKernelContext) -> list[str]:
    """Each is a least one, which ours meets. An algorithm fixes the rounding."""
    config = message_attr(ctx, "precision_config", "PrecisionConfig")
    if config.algorithm:
        ctx.fail("precision_config names an algorithm", ErrorCode.UNIMPLEMENTED)
    return proto_fields.operand_precisions(config)


def _factors(ctx: XlaOpKernelContext) -> tuple[XlaOp, XlaOp, np.dtype]:
    """The operands, and the type to multiply them in, which holds both and the result."""
    lhs, rhs = ctx.input("lhs"), ctx.input("rhs")

    def reach(dtype: np.dtype) -> tuple[int, int]:
        return {"f": 1, "c": 2}.get(dtypes.kind(dtype), 0), dtypes.bit_width(dtype)

    types = ctx.output_dtype(0), lhs.dtype, rhs.dtype
    return (
        lhs,
        rhs,
        dtypes.F32 if set(types) == {dtypes.F16, dtypes.BF16} else max(types, key=reach),
    )


@register_kernel("XlaDot", "XlaDotV2")
def dot(ctx: XlaOpKernelContext) -> None:
    fields = " ".join(f"{role}_dimensions" for role in proto_fields.DOT_ROLES.split())
    axes, (lhs, rhs, dtype) = dimension_numbers(ctx, "Dot", fields), _factors(ctx)
    allows_tf32 = is_met_by_tf32(_operand_precisions(ctx))
    product = ctx.builder.dot_general(lhs, rhs, axes[:2], axes[2:], dtype, allows_tf32)
    ctx.set_output(0, product.astype(ctx.output_dtype(0)))


@register_kernel("XlaConv", "XlaConvV2")
def conv(ctx: XlaOpKernelContext) -> None:
    lhs, rhs, dtype = _factors(ctx)
    numbers = hlo.ConvolutionNumbers(
        *dimension_numbers(ctx, "Convolution", proto_fields.CONVOLUTION_NUMBERS)
    )
    taps = [rhs.dims[ctx.axis(axis, rhs.rank)] for axis in numbers.kernel_spatial]
    strides, *dilations = (
        one_for_each(ctx, name, len(taps))
        for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    window = list(map(hlo.WindowDim, taps, strides, *low_and_high(ctx, len(taps)), *dilations))
    batch_groups = ctx.attr("batch_group_count") if ctx.op_type == "XlaConvV2" else 1
    groups = ctx.constant_int("feature_group_count"), batch_groups
    allows_tf32 = is_met_by_tf32(_operand_precisions(ctx))
    result = ctx.builder.convolution(lhs, rhs, window, numbers, *groups, dtype, allows_tf32)
    ctx.set_output(0, result.astype(ctx.output_dtype(0)))


@register_kernel("XlaBroadcastHelper")
def broadcast_helper(ctx: XlaOpKernelContext) -> None:
    """Gives the operand of lower rank axes of size 1."""
    pair, places = [ctx.input("lhs"), ctx.input("rhs")], ctx.constant_ints("broadcast_dims")
    side = int(pair[0].rank >= pair[1].rank)
    small, rank = pair[side], pair[1 - side].rank
    if places or 0 < small.rank < rank:
        ctx.expect(
            len(places) == small.rank and places == sorted(set(places) & set(range(rank))),
            f"broadcast_dims must be {small.rank} rising axes below {rank}, not {places}",
        )
        sizes = dict(zip(places, small.dims, strict=True))
        pair[side] = ctx.builder.reshape(small, [sizes.get(axis, 1) for axis in range(rank)])
    ctx.set_outputs(pair)


@register_kernel("XlaPad")
def pad(ctx: XlaOpKernelContext) -> None:
    x, amounts = ctx.input("input"), []
    for name in ("padding_low", "padding_high", "padding_interior"):
        amounts.append(ctx.sizes(name))
        ctx.expect(len(amounts[-1]) == x.rank, f"{name} must have {x.rank} elements")
    ctx.set_output(0, ctx.builder.pad(x, ctx.input("padding_value"), zip(*amounts, strict=True)))


@register_kernel("XlaGather")
def gather(ctx: XlaOpKernelContext) -> None:
    numbers = hlo.SliceNumbers(*dimension_numbers(ctx, "Gather", proto_fields.GATHER_NUMBERS))
    x, starts = ctx.input("operand"), ctx.input("start_indices")
    ctx.set_output(0, ctx.builder.gather(x, starts, numbers, ctx.sizes("slice_sizes")))


@register_kernel("XlaReducePrecision")
def reduce_precision(ctx: XlaOpKernelContext) -> None:
    bits = ctx.attr("exponent_bits"), ctx.attr("mantissa_bits")
    ctx.set_output(0, ctx.builder.reduce_precision(ctx.input(0), *bits))


@register_kernel("XlaDequantize")
def dequantize(ctx: XlaOpKernelContext) -> None:
    """Each word holds four bytes, the highest first."""
    b, x, mode = ctx.builder, ctx.input(0), ctx.attr("mode")
    ctx.expect(mode == "MIN_COMBINED", f"the mode must be MIN_COMBINED, not {mode!r}")
    ctx.expect(x.rank > 0, "the input must not be a scalar")
    words = b.broadcast_in_dim(x, (*x.dims, 4), range(x.rank))
    steps = (words >> 24 - 8 * positions(words, x.rank, x.dtype) & 255).astype(dtypes.BF16)
    low, high, count = np.array([ctx.attr("min_range"), ctx.attr("max_range"), 255], dtypes.BF16)
    result = b.reshape(steps * ((high - low) / count) + low, (*x.dims[:-1], 4 * x.dims[-1]))
    order = range(x.rank)
    ctx.set_output(0, b.transpose(result, order[::-1] if ctx.attr("transpose_output") else order))


@register_kernel("XlaSharding")
def sharding(ctx: XlaOpKernelContext) -> None:
    """It changes no value. Export keeps a sharding that settles every axis."""
    proto = message_attr(ctx, "sharding", "OpSharding")
    if ctx.attr("unspecified_dims") or not ctx.attr("sharding"):
        identity(ctx)
    else:
        ctx.set_output(0, ctx.builder.sharded(ctx.input(0), sharding_text(proto)))


@register_kernel("XlaReplicaId")
def replica_id(ctx: XlaOpKernelContext) -> None:
    """A compiled function is the only replica of its computation."""
    ctx.set_output(0, np.array(0, np.int32))


@register_kernel("XlaSelfAdjointEig")
def self_adjoint_eig(ctx: XlaOpKernelContext) -> None:
    """`max_iter` and `epsilon` let XLA stop early. This always runs to full accuracy."""
    b, a = ctx.builder, matrices(ctx, "a")
    if not ctx.attr("lower"):
        a = conjugate(b.transpose(a, [*range(a.rank - 2), a.rank - 1, a.rank - 2]))
    ctx.set_outputs(y.astype(ctx.output_dtype(0)) for y in b.untuple(b.emit(hlo.Eigh, a, True)))


@register_kernel("XlaSvd")
def svd(ctx: XlaOpKernelContext) -> None:
    _operand_precisions(ctx)
    results = ctx.builder.untuple(ctx.builder.emit(hlo.Svd, matrices(ctx, "a"), True, True))
    ctx.set_outputs(y.astype(ctx.output_dtype(0)) for y in results)
