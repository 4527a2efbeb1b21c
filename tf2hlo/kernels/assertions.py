"""`Assert`, with TF's message."""

from tf2hlo.expression import Constant, XlaExpression
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp

_MOST_SHOWN = 16


@register_kernel("Assert")
def assert_(ctx: XlaOpKernelContext) -> None:
    b, holds = ctx.builder, ctx.input("condition")
    ctx.expect(not holds.rank, f"the condition must be a scalar, not {holds.shape}")
    if ctx.try_constant("condition"):
        return
    data = ctx.expressions("data")
    limit = ctx.attr("summarize") if 0 <= ctx.attr("summarize") < _MOST_SHOWN else _MOST_SHOWN
    sizes = [x.as_op(b).shape.size for x in data if not isinstance(x, Constant)]
    varying = [size for size in sizes if not isinstance(size, int)]
    # A message shows a fixed number of values, so each length of short data has its own check.
    if varying:
        shortest = b.scalar(dims.minimum(*varying), dtypes.S64)
        for count in range(limit + 1):
            b.check(holds | shortest.ne(count), *_message(ctx, data, limit, count, cut=False))
    b.check(holds, *_message(ctx, data, limit, limit, cut=True))


def _message(
    ctx: XlaOpKernelContext, data: list[XlaExpression], limit: int, count: int, cut: bool
) -> list[str | XlaOp]:
    """`count` elements of each tensor of unknown size are shown, and `cut` says it has more."""
    pieces: list[str | XlaOp] = ["assertion failed:"]
    for value in data:
        shown: list[str | XlaOp]
        if isinstance(value, Constant):
            shown = [_text(element) for element in value.value.flat[:limit].tolist()]
            has_more = value.value.size > limit
        else:
            x = value.as_op(ctx.builder)
            size = x.shape.size
            shown = [*_first_elements(x, min(size, limit) if isinstance(size, int) else count)]
            has_more = size > limit if isinstance(size, int) else cut
        spaced = [piece for element in shown for piece in (" ", element)][1:]
        pieces += [" [", *spaced, "...]" if has_more else "]"]
    return pieces


def _text(element: object) -> str:
    if isinstance(element, bytes):
        return element.decode(errors="backslashreplace")
    return f"{element:g}" if isinstance(element, float | bool) else str(element)


def _first_elements(x: XlaOp, count: int) -> list[XlaOp]:
    b = x.builder
    flat = b.reshape(b.real(x) if dtypes.is_complex(x.dtype) else x, [x.shape.size])
    head = b.pad(flat, 0, [(0, count - x.shape.size)])
    return [b.reshape(b.slice_in_dim(head, i, i + 1, 0), ()) for i in range(count)]
