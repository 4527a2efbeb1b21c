"""Moving between element types, and between those and the types that NumPy computes in."""

import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType


def _working_dtype(dtype: DType) -> DType:
    if dtypes.is_narrow_float(dtype):
        return dtypes.F32
    if dtypes.is_integer(dtype) and dtype.itemsize == 1:
        return dtypes.S8 if dtypes.is_signed(dtype) else dtypes.U8
    return dtype


WORKING_DTYPES = {dtype: _working_dtype(dtype) for dtype in dtypes.BY_NAME.values()}


def widen(array: np.ndarray) -> np.ndarray:
    """Narrow floats as f32 and sub-byte integers as bytes. It loses nothing."""
    return array.astype(WORKING_DTYPES[array.dtype], copy=False)


def sum_dtype(dtype: DType) -> DType:
    """NumPy and BLAS may add terms one by one, which needs the extra precision."""
    wide = WORKING_DTYPES[dtype]
    return np.promote_types(wide, np.float64) if wide.kind in "fc" else wide


def narrow(array: np.ndarray, dtype: DType) -> np.ndarray:
    """Rounds floats and wraps integers."""
    return np.asarray(array, WORKING_DTYPES[dtype]).astype(dtype, copy=False)


def convert(array: np.ndarray, dtype: DType) -> np.ndarray:
    if array.dtype == dtype:
        return array
    array = widen(array)
    if dtype == dtypes.PRED:
        return np.asarray(array != 0)
    if array.dtype.kind == "c" and not dtypes.is_complex(dtype):
        array = array.real
    if array.dtype.kind == "f" and dtypes.is_integer(dtype):
        array = _saturate(array, dtype)
    if array.dtype == dtypes.F64 and dtypes.is_narrow_float(dtype):
        return array.astype(dtype)
    return narrow(array, dtype)


def _saturate(array: np.ndarray, dtype: DType) -> np.ndarray:
    lowest, highest = dtypes.integer_range(dtype)
    wide = WORKING_DTYPES[dtype].type
    # Both limits are zero or powers of two, so floats hold them exactly.
    below, above = array <= float(lowest), array >= float(highest + 1)
    inside = np.where(below | above | np.isnan(array), 0, array).astype(wide)
    return np.where(below, wide(lowest), np.where(above, wide(highest), inside))


def total_order_keys(array: np.ndarray) -> np.ndarray:
    """Integers that sort as -NaN < -inf < -0 < +0 < inf < NaN. Other types keep their order."""
    array = widen(array)
    if array.dtype.kind != "f":
        return array
    bits = array.view(f"i{array.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def as_positions(indices: np.ndarray) -> np.ndarray:
    """Indices as s64. Those too large for it stay too large for any array."""
    if indices.dtype == dtypes.U64:
        indices = np.minimum(indices, np.iinfo(np.int64).max)
    return np.asarray(widen(indices), np.int64)
