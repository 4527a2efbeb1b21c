"""Fourier transforms over the last one, two or three axes."""

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.instructions.linalg import half_spectrum


def _signal(ctx: XlaOpKernelContext) -> tuple[XlaOp, str, int]:
    """The input, the type of transform, and how many axes it takes."""
    x = ctx.input("input")
    rank = int(ctx.op_type[-2]) if ctx.op_type.endswith("D") else 1
    ctx.expect(x.rank >= rank, f"the input must have at least rank {rank}, not be {x.shape}")
    return x, ctx.op_type.rstrip("23D"), rank


@register_kernel("FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D")
def complex_transform(ctx: XlaOpKernelContext) -> None:
    x, fft_type, rank = _signal(ctx)
    ctx.set_output(0, ctx.builder.emit(hlo.Fft, x, fft_type, x.dims[-rank:]))


@register_kernel("RFFT", "RFFT2D", "RFFT3D", "IRFFT", "IRFFT2D", "IRFFT3D")
def real_transform(ctx: XlaOpKernelContext) -> None:
    """An axis that is too long is cropped. One that is too short must be empty, and is zeros."""
    b, (x, fft_type, rank) = ctx.builder, _signal(ctx)
    matches = dtypes.complex_of(ctx.attr("Treal")) == ctx.attr("Tcomplex")
    ctx.expect(matches, "the real and complex types must have the same precision")
    lengths = ctx.sizes(b.refine(ctx.input("fft_length"), [rank]))
    for length in lengths:
        b.require(length, "fft_length must not be negative, but holds ", length)
    ctx.require_allocatable([*x.dims[:-rank], *lengths], x.dtype)

    wanted = [*x.dims[:-rank], *lengths]
    if fft_type == "IRFFT":
        wanted[-1] = half_spectrum(lengths[-1])
    for axis, (size, needed) in enumerate(zip(x.dims, wanted, strict=True)):
        constraint = dims.maximum(size - needed, -size)
        b.require(constraint, f"axis {axis} of the input needs a size of ", needed, ", not ", size)
    if x.dims != tuple(wanted):
        x = b.pad(x, 0, [(0, needed - size) for size, needed in zip(x.dims, wanted, strict=True)])
    ctx.set_output(0, b.emit(hlo.Fft, x, fft_type, lengths))
