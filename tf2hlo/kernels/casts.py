"""Ops that change the element type."""

import ml_dtypes
import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.op import XlaOp
from tf2hlo.xla.lib.arithmetic import by_parts, is_nan, widen


@register_kernel("Cast")
def cast(ctx: XlaOpKernelContext) -> None:
    x, wanted = ctx.input(0), ctx.output_dtype(0)
    # TF rounds to bfloat16 from every type but float32, whatever it is asked.
    if ctx.attr("Truncate") and (wanted != dtypes.BF16 or x.dtype == dtypes.F32):
        x = by_parts(lambda part: _truncate(part, dtypes.real_of(wanted)), x)
    if dtypes.is_complex(x.dtype) and not dtypes.is_complex(wanted):
        x = ctx.builder.real(x)
    if dtypes.is_float(x.dtype) and dtypes.is_integer(wanted) and wanted.itemsize >= 4:
        x = _to_integer(widen(x), wanted)
    ctx.set_output(0, x.astype(wanted))


def _truncate(x: XlaOp, wanted: DType) -> XlaOp:
    """Clears the bits of the mantissa that the wanted type lacks."""
    if not (dtypes.is_float(x.dtype) and dtypes.is_float(wanted)):
        return x
    b, lost = x.builder, ml_dtypes.finfo(x.dtype).nmant - ml_dtypes.finfo(wanted).nmant
    if lost <= 0:
        return x
    bits = b.bitcast_convert(x, f"u{x.dtype.itemsize}")
    return b.select(is_nan(x), x, b.bitcast_convert(bits >> lost << lost, x.dtype))


def _to_integer(x: XlaOp, wanted: DType) -> XlaOp:
    """As on x86: what does not fit is the lowest integer, and negatives wrap where unsigned."""
    b, signed = x.builder, np.dtype(f"i{wanted.itemsize}")
    if wanted != signed:
        return b.select(x >= 0, x.astype(wanted), _to_integer(x, signed).astype(wanted))
    lowest = dtypes.integer_range(signed)[0]
    return b.select(x < -float(lowest), x.astype(signed), lowest)


@register_kernel("Bitcast")
def bitcast(ctx: XlaOpKernelContext) -> None:
    b, x, wanted = ctx.builder, ctx.input(0), ctx.output_dtype(0)
    if x.dtype.itemsize < wanted.itemsize:
        x = b.refine(x, (*x.dims[:-1], wanted.itemsize // x.dtype.itemsize))
    ctx.set_output(0, b.bitcast_convert(x, wanted))
