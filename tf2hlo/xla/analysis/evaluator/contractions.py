"""Dot and convolution."""

import math

import numpy as np

from tf2hlo.xla.analysis.evaluator.frame import Frame, rule
from tf2hlo.xla.analysis.evaluator.movement import pad, steps
from tf2hlo.xla.analysis.evaluator.numbers import convert, narrow, sum_dtype, widen
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dtypes import DType

Array = np.ndarray


def _factors(array: Array, dtype: DType) -> Array:
    return widen(convert(array, dtype)).astype(sum_dtype(dtype), copy=False)


def _grouped(array: Array, *groups: tuple[int, ...]) -> Array:
    """Each group of axes becomes one axis."""
    sizes = [math.prod(array.shape[axis] for axis in group) for group in groups]
    return array.transpose(sum(groups, ())).reshape(sizes)


def _matmul(lhs: Array, rhs: Array) -> Array:
    if lhs.shape[-1] == 1:
        return lhs * rhs
    return np.ascontiguousarray(lhs) @ np.ascontiguousarray(rhs)  # Else NumPy may not use BLAS.


@rule(hlo.Dot)
def _dot(x: hlo.Dot, frame: Frame, lhs: Array, rhs: Array) -> Array:
    lhs = _grouped(_factors(lhs, x.dtype), x.lhs_batch, x.lhs_free, x.lhs_contracting)
    rhs = _grouped(_factors(rhs, x.dtype), x.rhs_batch, x.rhs_contracting, x.rhs_free)
    return narrow(_matmul(lhs, rhs), x.dtype).reshape(frame.sizes(x.shape.dims))


@rule(hlo.Convolution)
def _convolution(x: hlo.Convolution, frame: Frame, lhs: Array, rhs: Array) -> Array:
    n, sizes = x.numbers, frame.sizes(x.shape.dims)
    if 0 in sizes:
        return np.empty(sizes, x.dtype)
    images, filters = _split_groups(x, _factors(lhs, x.dtype), _factors(rhs, x.dtype))
    padding = [(*frame.sizes(w[2:4]), w.base_dilation - 1) for w in x.window]
    none = (0, 0, 0)
    images = pad(images, np.zeros((), images.dtype), [none, none, *padding, none])
    filters = np.flip(filters, tuple(axis for axis, w in enumerate(x.window) if w.reversal))
    counts = [sizes[axis] for axis in n.output_spatial]
    groups, batch = images.shape[:2]
    rows = batch * math.prod(counts)
    total = np.zeros((groups, rows, filters.shape[-1]), images.dtype)
    for tap in np.ndindex(filters.shape[:-3]):
        under = (
            steps(place * w.window_dilation, count, w.stride)
            for place, w, count in zip(tap, x.window, counts, strict=True)
        )
        total += _matmul(images[:, :, *under].reshape(groups, rows, images.shape[-1]), filters[tap])
    result = total.swapaxes(0, 1).reshape(batch, *counts, sizes[n.output_feature])
    order = np.argsort([n.output_batch, *n.output_spatial, n.output_feature])
    return narrow(result, x.dtype).transpose(order)


def _split_groups(x: hlo.Convolution, lhs: Array, rhs: Array) -> tuple[Array, Array]:
    """As [group, batch, *spatial, feature] and [*spatial, group, input, output]."""
    n, groups = x.numbers, x.feature_group_count * x.batch_group_count
    images = lhs.transpose(n.input_batch, *n.input_spatial, n.input_feature)
    filters = rhs.transpose(*n.kernel_spatial, n.kernel_input_feature, n.kernel_output_feature)
    split = _split(images, 0 if x.batch_group_count > 1 else images.ndim - 1, groups)
    return split, np.moveaxis(_split(filters, filters.ndim - 1, groups), 0, -3)


def _split(array: Array, axis: int, groups: int) -> Array:
    """Cuts an axis into groups, which become the first axis."""
    sizes = (*array.shape[:axis], groups, array.shape[axis] // groups, *array.shape[axis + 1 :])
    return np.moveaxis(array.reshape(sizes), axis, 0)
