"""What `tf.debugging.enable_check_numerics` and TF's debugger add to a graph."""

import numpy as np
import tensorflow as tf

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.lib.arithmetic import all_true, is_nan
from tf2hlo.xla.lib.random import as_vector

_CURT_HEALTH, _CONCISE_HEALTH, _FULL_HEALTH, _SHAPE, _THREE_SLOTS = 2, 3, 4, 5, 8
_SIZES_SHOWN = 6


@register_kernel("CheckNumerics", "CheckNumericsV2")
def check_numerics(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, ctx.input(0)
    b.check(all_true(b.is_finite(x)), ctx.attr("message"), " : Tensor had Inf or NaN values")
    ctx.set_output(0, x)


@register_kernel("DebugNumericSummaryV2")
def numeric_summary(ctx: XlaOpKernelContext) -> None:
    b, mode, dtype = ctx.builder, ctx.attr("tensor_debug_mode"), ctx.output_dtype(0)
    given, number = ctx.input(0), ctx.attr("tensor_id")
    most = 2 ** (np.finfo(dtype).nmant + 1)
    ctx.expect(mode == _THREE_SLOTS or number <= most, f"tensor_id cannot exceed {most}")
    x, type_number = given.astype(dtypes.F64), tf.as_dtype(given.dtype).as_datatype_enum
    is_finite = b.is_finite(x)
    kinds = (
        x.eq(-np.inf),
        x.eq(np.inf),
        is_nan(x),
        is_finite & (x < 0),
        x.eq(0),
        is_finite & (x > 0),
    )
    counts = [b.reduce_with("add", kind.astype(dtypes.S64), range(x.rank)) for kind in kinds]
    values = zip(counts, [-np.inf, np.inf, np.nan], strict=False)
    sizes = (*x.dims[-_SIZES_SHOWN:], *[0] * _SIZES_SHOWN)[:_SIZES_SHOWN]
    summaries: dict[int, list[XlaOp | Dim]] = {
        _CURT_HEALTH: [number, ~all_true(is_finite)],
        _CONCISE_HEALTH: [number, x.shape.size, *counts[:3]],
        _FULL_HEALTH: [number, -1, type_number, x.rank, x.shape.size, *counts],
        _SHAPE: [number, type_number, x.rank, x.shape.size, *sizes],
        _THREE_SLOTS: [b.select(count > 0, b.constant(v, dtype), 0) for count, v in values],
    }
    if mode not in summaries:
        ctx.fail(f"there is no tensor_debug_mode {mode}", ErrorCode.UNIMPLEMENTED)
    slots = (y if isinstance(y, XlaOp) else b.scalar(y, dtypes.S64) for y in summaries[mode])
    ctx.set_output(0, as_vector([slot.astype(dtype) for slot in slots]))
