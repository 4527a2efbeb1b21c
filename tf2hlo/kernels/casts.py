"""Ops that change the element type."""

import ml_dtypes

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.arithmetic import by_parts, is_nan, widen

# How many floats TF's vector loop turns into integers of 8 or 16 bits in a step.
_NARROWED_AT_ONCE = {dtypes.F32: 32, dtypes.F64: 16, dtypes.F16: 16, dtypes.BF16: 8}


@register_kernel("Cast")
def cast(ctx: XlaOpKernelContext) -> None:
    x, wanted = ctx.input(0), ctx.output_dtype(0)
    # TF rounds to bfloat16 from every type but float32, whatever it is asked.
    if ctx.attr("Truncate") and (wanted != dtypes.BF16 or x.dtype == dtypes.F32):
        x = by_parts(lambda part: _truncate(part, dtypes.real_of(wanted)), x)
    source = x.dtype
    if dtypes.is_complex(x.dtype) and not dtypes.is_complex(wanted):
        x = ctx.builder.real(x)
    if dtypes.is_float(x.dtype) and dtypes.is_integer(wanted):
        x = _as_tf_converts(widen(x), source, wanted)
    if x.dtype == dtypes.F64 and wanted in (dtypes.F16, dtypes.BF16):
        x = x.astype(dtypes.F32)  # TF rounds twice.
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


def to_integer(x: XlaOp, signed: DType) -> XlaOp:
    """As on x86: what does not fit is the lowest integer."""
    lowest = dtypes.integer_range(signed)[0]
    return x.builder.select(x < -float(lowest), x.astype(signed), lowest)


def _as_tf_converts(x: XlaOp, source: DType, wanted: DType) -> XlaOp:
    """TF's vector loop and its scalar tail disagree on what does not fit, so the place matters."""
    b, (lowest, highest) = x.builder, dtypes.integer_range(wanted)
    if wanted in (dtypes.S32, dtypes.S64):
        return to_integer(x, wanted)
    if wanted == dtypes.U64:
        fits = (x >= 0) & (x < 2.0**64)
        return b.select(fits, x.astype(wanted), to_integer(x, dtypes.S64).astype(wanted))
    word = to_integer(x, dtypes.S32)
    if wanted == dtypes.U32:
        width, alone = 8, to_integer(x, dtypes.S64).astype(wanted)
        in_vector = b.select((x >= 0) & (x < 2.0**32), x.astype(wanted), word.astype(wanted))
    elif source in _NARROWED_AT_ONCE and dtypes.bit_width(wanted) >= 8:
        width, alone = _NARROWED_AT_ONCE[source], word.astype(wanted)
        in_vector = b.clamp(lowest, word, highest).astype(wanted)
    else:
        return word.astype(wanted)
    tail = x.shape.size // width * width
    if tail in (0, x.shape.size):
        return alone if tail == 0 else in_vector
    places = b.reshape(b.iota(Shape(dtypes.S64, (x.shape.size,))), x.dims)
    return b.select(places < tail, in_vector, alone)


@register_kernel("Bitcast")
def bitcast(ctx: XlaOpKernelContext) -> None:
    b, x, wanted = ctx.builder, ctx.input(0), ctx.output_dtype(0)
    if x.dtype.itemsize < wanted.itemsize:
        x = b.refine(x, (*x.dims[:-1], wanted.itemsize // x.dtype.itemsize))
    ctx.set_output(0, b.bitcast_convert(x, wanted))
