"""Transposed convolutions, without the multiplications by the zeros between their inputs.

Along an axis whose input is spread out by a step, the outputs fall into that many phases. Each
phase meets the input at only some of the taps, so it is a dense convolution with those.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.passes.expand import expansion

_MOST_SEPARATE_PHASES = 32  # Each is a kernel to compile.
_FEW_TAPS = 9  # Depthwise, these cost less than interleaving the phases.
_FEW_FEATURES = 16
_MOST_WASTE = 1.2


class _Phase(NamedTuple):
    taps: slice
    window: hlo.WindowDim


class _Axis:
    """Its phases have `count` outputs each. Interleaved, they start `skipped` places early."""

    def __init__(self, w: hlo.WindowDim, inputs: Dim, outputs: Dim, aligned: bool) -> None:
        self.w, self.inputs, self.step = w, inputs, w.base_dilation
        # Once aligned, the phases start at the same input and do not depend on the padding.
        aligned = aligned or not isinstance(w.padding_low, int)
        self.whole_steps, remainder = w.padding_low // self.step, w.padding_low % self.step
        self.remainder = remainder if isinstance(remainder, int) and not aligned else self.step - 1
        self.skipped = self.remainder - remainder
        self.count = dims.ceildiv(outputs + self.skipped, self.step)

    def phase(self, number: int) -> _Phase | None:
        """None if no tap meets an input."""
        w, step = self.w, self.step
        if step == 1:
            return _Phase(slice(0, w.size, 1), w._replace(reversal=False))
        assert isinstance(w.size, int)
        places = [number + tap * w.window_dilation - self.remainder for tap in range(w.size)]
        taps = [tap for tap, place in enumerate(places) if place % step == 0]
        if not taps:
            return None
        common = math.gcd(step, w.window_dilation)
        low, dilation = self.whole_steps - places[taps[0]] // step, w.window_dilation // common
        high = self.count + (len(taps) - 1) * dilation - self.inputs - low
        window = hlo.WindowDim(len(taps), 1, low, high, window_dilation=dilation)
        return _Phase(slice(taps[0], w.size, step // common), window)


@expansion(hlo.Convolution)
def convolve_by_phases(b: XlaBuilder, x: hlo.Convolution, lhs: XlaOp, rhs: XlaOp) -> XlaOp | None:
    n, spread = x.numbers, [w for w in x.window if w.base_dilation > 1]
    if not spread or not all(w.stride == 1 and isinstance(w.size, int) and w.size for w in spread):
        return None
    is_depthwise = rhs.dims[n.kernel_input_feature] == 1 < x.feature_group_count
    if is_depthwise and dims.at_least(_FEW_TAPS, dims.product(w.size for w in x.window)):
        return None
    order = [n.output_batch, *n.output_spatial, n.output_feature]
    batch, *sides, features = (x.shape.dims[axis] for axis in order)
    geometry = list(zip(x.window, (lhs.dims[a] for a in n.input_spatial), sides, strict=True))
    aligned, apart = ([_Axis(*axis, aligns) for axis in geometry] for aligns in (True, False))
    too_many = math.prod(w.base_dilation for w in spread) > _MOST_SEPARATE_PHASES
    alike = x.feature_group_count == x.batch_group_count == 1 and all(
        w.window_dilation == 1 and w.size % w.base_dilation == 0 for w in spread
    )
    if too_many and not alike:
        return None
    merges = alike and (too_many or _pays_to_merge(aligned, apart, features))
    axes = aligned if merges else apart
    if flipped := [a for a, w in zip(n.kernel_spatial, x.window, strict=True) if w.reversal]:
        rhs = b.reverse(rhs, flipped)
    phases = (_together if merges else _one_by_one)(x, lhs, rhs, axes, [batch, features])

    rank, counts, steps = len(axes), [a.count for a in axes], [a.step for a in axes]
    phases = b.reshape(phases, [batch, *counts, *steps, features])
    pairs = itertools.chain(*((axis, rank + axis) for axis in range(1, rank + 1)))
    whole = b.transpose(phases, [0, *pairs, 2 * rank + 1])
    whole = b.reshape(whole, [batch, *(a.count * a.step for a in axes), features])
    limits = [a.skipped + side for a, side in zip(axes, sides, strict=True)]
    result = b.slice(whole, [0, *(a.skipped for a in axes), 0], [batch, *limits, features])
    return b.transpose(result, [order.index(axis) for axis in range(len(order))])


def _pays_to_merge(aligned: Sequence[_Axis], apart: Sequence[_Axis], features: Dim) -> bool:
    """One convolution fills its vectors better, but may compute a border that is not wanted."""
    merged, separate = (estimate(dims.product(a.count for a in axes)) for axes in (aligned, apart))
    return estimate(features) < _FEW_FEATURES or merged <= separate * _MOST_WASTE


def _features_last(n: hlo.ConvolutionNumbers) -> hlo.ConvolutionNumbers:
    rank = len(n.output_spatial)
    spatial = tuple(range(1, rank + 1))
    return n._replace(output_batch=0, output_spatial=spatial, output_feature=rank + 1)


def _one_by_one(
    x: hlo.Convolution, lhs: XlaOp, rhs: XlaOp, axes: Sequence[_Axis], others: Sequence[Dim]
) -> XlaOp:
    """The phases, side by side along the features."""
    b, pieces = lhs.builder, []
    sizes = [others[0], *(a.count for a in axes), others[1]]
    groups = x.feature_group_count, x.batch_group_count
    for choice in itertools.product(*(map(a.phase, range(a.step)) for a in axes)):
        phases, kernel = [phase for phase in choice if phase], rhs
        if len(phases) < len(axes):
            pieces.append(b.full(sizes, 0, x.dtype))
            continue
        for axis, (taps, _) in zip(x.numbers.kernel_spatial, phases, strict=True):
            kernel = b.slice_in_dim(kernel, taps.start, taps.stop, axis, taps.step)
        window, numbers = [phase.window for phase in phases], _features_last(x.numbers)
        piece = b.convolution(lhs, kernel, window, numbers, *groups, x.dtype, x.allows_tf32)
        pieces.append(b.refine(piece, sizes))
    return b.concatenate(pieces, len(sizes) - 1)


def _together(
    x: hlo.Convolution, lhs: XlaOp, rhs: XlaOp, axes: Sequence[_Axis], others: Sequence[Dim]
) -> XlaOp:
    """The same as one convolution, for phases with equal windows."""
    b, n, rank = lhs.builder, x.numbers, len(axes)
    window = [phase.window for a in axes if (phase := a.phase(0))]
    kernel = b.transpose(rhs, [*n.kernel_spatial, n.kernel_input_feature, n.kernel_output_feature])
    *_, inputs, outputs = kernel.dims
    split = itertools.chain(*((w.size, a.step) for w, a in zip(window, axes, strict=True)))
    taps, phases = range(0, 2 * rank, 2), range(1, 2 * rank, 2)
    kernel = b.reverse(b.reshape(kernel, [*split, inputs, outputs]), phases)
    kernel = b.transpose(kernel, [*taps, 2 * rank, *phases, 2 * rank + 1])
    kernel = b.reshape(kernel, [*kernel.dims[: rank + 1], dims.product(kernel.dims[rank + 1 :])])
    numbers = _features_last(n)._replace(
        kernel_spatial=tuple(range(rank)), kernel_input_feature=rank, kernel_output_feature=rank + 1
    )
    return b.convolution(lhs, kernel, window, numbers, dtype=x.dtype, allows_tf32=x.allows_tf32)
