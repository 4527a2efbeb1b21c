"""TF's attributes for sliding windows: data formats, strides, dilations and padding."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.instructions import WindowDim
from tf2hlo.xla.lib.windows import span

_GROUPED = "NCHW_VECT_C"


class Layout(NamedTuple):
    """Where a data format keeps its axes. The batch comes first."""

    feature: int
    spatial: tuple[int, ...]

    @property
    def rank(self) -> int:
        return len(self.spatial) + 2


def layout_of(ctx: XlaOpKernelContext) -> Layout:
    name = ctx.attr("data_format") if ctx.has_attr("data_format") else "NHWC"
    name = "NCHW" if name == _GROUPED else name
    ctx.expect(name in ("NHWC", "NCHW", "NDHWC", "NCDHW"), f"{name} is not supported")
    feature = name.index("C")
    return Layout(feature, tuple(axis for axis in range(1, len(name)) if axis != feature))


def in_any_format(ctx: XlaOpKernelContext, compute: Callable[[XlaOp], XlaOp]) -> XlaOp:
    """Of the first input. `NCHW_VECT_C` has groups of channels last, and `compute` sees `NCHW`."""
    b, x = ctx.builder, ctx.input(0)
    if ctx.attr("data_format") != _GROUPED:
        return compute(x)
    expect_rank(ctx, "the input", x.dims, 5)
    batch, groups, *pixels, width = x.dims
    b.require(width - 1, "a group of channels cannot be empty")
    y = compute(b.reshape(b.transpose(x, [0, 1, 4, 2, 3]), [batch, groups * width, *pixels]))
    b.require_equal(y.dims[1] % width, 0, "the result's channels do not fill their groups")
    y = b.reshape(y, [batch, y.dims[1] // width, width, *y.dims[2:]])
    return b.transpose(y, [0, 1, 3, 4, 2])


def expect_rank(ctx: XlaOpKernelContext, what: str, sizes: Sequence[Dim], rank: int) -> None:
    ctx.expect(len(sizes) == rank, f"{what} must have {rank} dimensions, not {list(sizes)}")


def expect_unmoved(ctx: XlaOpKernelContext, axes: Sequence[int], *steps: Sequence[int]) -> None:
    """Extents, strides and dilations must be 1 on these axes. TF looks at that before the rest."""
    for values in steps:
        if len(values) == layout_of(ctx).rank and any(values[axis] != 1 for axis in axes):
            cause = f"the window cannot extend or step over axes {list(axes)}: {values}"
            ctx.fail(cause, ErrorCode.UNIMPLEMENTED)


def sliding_window(
    ctx: XlaOpKernelContext,
    sizes: Sequence[Dim],
    extents: Sequence[Dim],
    strides: Sequence[int],
    dilations: Sequence[int] | None = None,
) -> list[WindowDim]:
    """The padded window over every axis of an array of these sizes."""
    rank, mode = len(sizes), ctx.attr("padding")
    dilations = dilations or [1] * rank
    for what, values in (("the window", extents), ("strides", strides), ("dilations", dilations)):
        expect_rank(ctx, what, values, rank)
        ctx.builder.require(dims.minimum(*values) - 1, f"{what} must be positive: {list(values)}")
    pads = ctx.attr("explicit_paddings") if mode == "EXPLICIT" else [0] * (2 * rank)
    if mode != "EXPLICIT" and ctx.has_attr("explicit_paddings"):
        ctx.expect(not ctx.attr("explicit_paddings"), f"{mode} padding takes no explicit_paddings")
    ctx.expect(len(pads) == 2 * rank and min(pads) >= 0, f"the paddings {pads} are not valid")
    window = []
    for axis, size in enumerate(sizes):
        low, high = pads[2 * axis : 2 * axis + 2]
        w = WindowDim(extents[axis], strides[axis], low, high, 1, dilations[axis])
        if mode == "SAME":
            w = _same_padded(w, size)
        else:  # TF rounds the number of positions towards zero before it checks the sign.
            constraint = size + low + high - span(w) + 2 * w.stride - 1
            ctx.builder.require(
                constraint, "a window of ", span(w), " does not fit a size of ", size
            )
        window.append(w)
    return window


def _same_padded(w: WindowDim, size: Dim) -> WindowDim:
    most = span(w) - 1
    needed = dims.maximum((dims.ceildiv(size, w.stride) - 1) * w.stride + span(w) - size, 0)
    if isinstance(needed, int):
        return w._replace(padding_low=needed // 2, padding_high=needed - needed // 2)
    # Padding of `most` in all gives ceil(size / stride) positions, whatever the size.
    least = dims.maximum(span(w) - w.stride, 0)
    low = most // 2 if least // 2 == most // 2 else needed // 2
    return w._replace(padding_low=low, padding_high=most - low)


def output_sizes(window: Sequence[WindowDim], sizes: Sequence[Dim]) -> list[Dim]:
    return [w.positions(size) for w, size in zip(window, sizes, strict=True)]
