"""Element types. They are NumPy dtypes, under XLA's names."""

import ml_dtypes
import numpy as np
import numpy.typing as npt

from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.scanner import shown

DType = np.dtype

PRED: DType = np.dtype(np.bool_)
S8: DType = np.dtype(np.int8)
S16: DType = np.dtype(np.int16)
S32: DType = np.dtype(np.int32)
S64: DType = np.dtype(np.int64)
U8: DType = np.dtype(np.uint8)
U16: DType = np.dtype(np.uint16)
U32: DType = np.dtype(np.uint32)
U64: DType = np.dtype(np.uint64)
F16: DType = np.dtype(np.float16)
BF16: DType = np.dtype(ml_dtypes.bfloat16)
F32: DType = np.dtype(np.float32)
F64: DType = np.dtype(np.float64)
C64: DType = np.dtype(np.complex64)
C128: DType = np.dtype(np.complex128)

BY_NAME: dict[str, DType] = {
    "pred": PRED,
    "s2": np.dtype(ml_dtypes.int2),
    "s4": np.dtype(ml_dtypes.int4),
    "s8": S8,
    "s16": S16,
    "s32": S32,
    "s64": S64,
    "u2": np.dtype(ml_dtypes.uint2),
    "u4": np.dtype(ml_dtypes.uint4),
    "u8": U8,
    "u16": U16,
    "u32": U32,
    "u64": U64,
    "f4e2m1fn": np.dtype(ml_dtypes.float4_e2m1fn),
    "f8e3m4": np.dtype(ml_dtypes.float8_e3m4),
    "f8e4m3": np.dtype(ml_dtypes.float8_e4m3),
    "f8e4m3b11fnuz": np.dtype(ml_dtypes.float8_e4m3b11fnuz),
    "f8e4m3fn": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8e4m3fnuz": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "f8e5m2": np.dtype(ml_dtypes.float8_e5m2),
    "f8e5m2fnuz": np.dtype(ml_dtypes.float8_e5m2fnuz),
    "f8e8m0fnu": np.dtype(ml_dtypes.float8_e8m0fnu),
    "f16": F16,
    "bf16": BF16,
    "f32": F32,
    "f64": F64,
    "c64": C64,
    "c128": C128,
}
_NAMES = {dtype: name for name, dtype in BY_NAME.items()}
_KINDS = {dtype: name[0].replace("b", "f") for dtype, name in _NAMES.items()}


def as_dtype(dtype: npt.DTypeLike) -> DType:
    found = np.dtype(dtype)
    if found not in _NAMES:
        raise HloError(f"{found} is not an HLO element type")
    return found


def parse(text: str) -> DType:
    if text not in BY_NAME:
        raise HloError(f"{shown(text)} is not a supported element type")
    return BY_NAME[text]


def name(dtype: DType) -> str:
    return _NAMES[dtype]


def kind(dtype: DType) -> str:
    """One of p(redicate), s(igned), u(nsigned), f(loat) and c(omplex)."""
    return _KINDS[dtype]


def is_float(dtype: DType) -> bool:
    return _KINDS[dtype] == "f"


def is_complex(dtype: DType) -> bool:
    return _KINDS[dtype] == "c"


def is_integer(dtype: DType) -> bool:
    return _KINDS[dtype] in "su"


def is_signed(dtype: DType) -> bool:
    return _KINDS[dtype] == "s"


def is_narrow_float(dtype: DType) -> bool:
    """Whether arithmetic happens in float32 and is rounded afterwards."""
    return is_float(dtype) and dtype.itemsize < 4


def bit_width(dtype: DType) -> int:
    """Types that are narrower than a byte still take one in memory."""
    if kind(dtype) in "pc":
        return 8 * dtype.itemsize
    return int((ml_dtypes.finfo if is_float(dtype) else ml_dtypes.iinfo)(dtype).bits)


def real_of(dtype: DType) -> DType:
    return {C64: F32, C128: F64}.get(dtype, dtype)


def complex_of(dtype: DType) -> DType:
    return C128 if dtype in (F64, C128) else C64


def integer_range(dtype: DType) -> tuple[int, int]:
    if dtype == PRED:
        return 0, 1
    info = ml_dtypes.iinfo(dtype)
    return int(info.min), int(info.max)


def can_represent(wide: DType, narrow: DType) -> bool:
    """Whether every value of `narrow` is one of `wide`. It may miss a pair of narrow floats."""
    if wide == narrow:
        return True
    if is_float(narrow):
        return wide in (F32, F64) and wide.itemsize > narrow.itemsize
    if not is_integer(narrow):
        return False
    low, high = integer_range(narrow)
    if is_integer(wide):
        return integer_range(wide)[0] <= low and high <= integer_range(wide)[1]
    return wide in (F16, BF16, F32, F64) and high < 2 ** (ml_dtypes.finfo(wide).nmant + 1)


def lowest(dtype: DType) -> np.ndarray:
    """The identity of `maximum`."""
    return _extreme(dtype, 0)


def highest(dtype: DType) -> np.ndarray:
    """The identity of `minimum`."""
    return _extreme(dtype, 1)


def _extreme(dtype: DType, end: int) -> np.ndarray:
    if is_complex(dtype):
        part = float(_extreme(real_of(dtype), end))
        return np.array(complex(part, part), dtype)
    if not is_float(dtype):
        return np.array(integer_range(dtype)[end], dtype)
    infinity = np.array((-np.inf, np.inf)[end], dtype)
    info = ml_dtypes.finfo(dtype)
    return infinity if np.isinf(infinity) else np.array((info.min, info.max)[end], dtype)
