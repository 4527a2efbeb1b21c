"""Sliding windows: their transposes, and their contents as extra axes."""

from collections.abc import Sequence
from typing import Any

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instructions import WindowDim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.indexing import replaced, take


def span(w: WindowDim) -> Dim:
    return (w.size - 1) * w.window_dilation + 1


def transposed(w: WindowDim, size: Dim) -> WindowDim:
    """The window that carries the results of `w` back to an axis of this size."""
    low = span(w) - 1 - w.padding_low
    if w.stride == 1:  # Written without `size`, so that it stays an integer.
        high = span(w) - 1 - w.padding_high
    else:
        count = w.positions(size)
        high = size + w.padding_low - count - dims.maximum(count - 1, 0) * (w.stride - 1)
    return WindowDim(w.size, 1, low, high, w.stride, w.window_dilation)


def over_positions(w: WindowDim, size: Dim) -> WindowDim:
    """`w` with its taps and its positions swapped, as in the gradient of a filter."""
    count = w.positions(size)
    reach = (count - 1) * w.stride + span(w) - w.padding_low
    high = w.padding_high if w.stride == 1 else reach - size
    return WindowDim(count, w.window_dilation, w.padding_low, high, 1, w.stride)


def patches(x: XlaOp, window: Sequence[WindowDim], fill: Any) -> XlaOp:
    """Each axis becomes two: the window's position, then the tap within it."""
    b, counts = x.builder, [w.positions(n) for w, n in zip(window, x.dims, strict=True)]
    x = b.pad(x, fill, [(w.padding_low, w.padding_high) for w in window])
    for axis, w in reversed(list(enumerate(window))):
        if w == WindowDim():
            x = b.reshape(x, replaced(x.dims, axis, x.dims[axis], 1))
            continue
        grid = Shape(dtypes.S64, (counts[axis], w.size))
        x = take(x, b.iota(grid, 0) * w.stride + b.iota(grid, 1) * w.window_dilation, axis)
    return x


def covering(values: XlaOp, window: Sequence[WindowDim], sizes: Sequence[Dim]) -> XlaOp:
    """For each element under an undilated window, the values of the positions that cover it.

    Each axis becomes two: the element, then the positions. Zeros fill the unused places.
    """
    b = values.builder
    x = b.pad(values, 0, [(0, int(w != WindowDim())) for w in window])
    for axis, w in reversed(list(enumerate(window))):
        if w == WindowDim():
            x = b.reshape(x, replaced(x.dims, axis, x.dims[axis], 1))
            continue
        grid = Shape(dtypes.S64, (sizes[axis], dims.ceildiv(w.size, w.stride)))
        element, count = b.iota(grid, 0) + w.padding_low, values.dims[axis]
        position = element / w.stride - b.iota(grid, 1)
        covers = (position >= 0) & (position < count) & (element - position * w.stride < w.size)
        x = take(x, b.select(covers, position, count), axis)
    return x
