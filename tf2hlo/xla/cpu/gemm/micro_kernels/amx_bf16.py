"""Products on AMX: those of bf16, and those of f32 that may be split into two bf16 parts."""

from tf2hlo.xla.codegen.contraction import DotOrConvolution
from tf2hlo.xla.codegen.llvm import Function, Value
from tf2hlo.xla.cpu.gemm.amx_tile import AmxTile
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel, micro_kernel
from tf2hlo.xla.ir.dtypes import BF16, F32, U16, U32
from tf2hlo.xla.options import options

# The bits of 2**-103 and 2**50. Below, a low part may be denormal, which AMX takes for zero. Above,
# a part or a sum may overflow, and an infinity would meet a part that is zero.
_SMALLEST_SPLIT, _LARGEST_SPLIT = (127 - 103) << 23, (127 + 50) << 23
_UPPER_HALF, _ROUNDING = 0xFFFF0000, 0x8000


def _upper_half(f: Function, bits: Value) -> Value:
    return f.int_cast(f.binary("lshr", bits, 16), U16)


class _Bf16Pairs(AmxTile):
    group = 2

    @classmethod
    def instruction(cls, entry: MicroKernel) -> str:
        return "tdpbf16ps"


@micro_kernel(needs={"amx-bf16"}, a=BF16, b=BF16, sums_in=F32, speed=8)
class AmxBf16Tile(_Bf16Pairs):
    @classmethod
    def narrowed(cls, f: Function, x: Value) -> list[Value]:
        return [_upper_half(f, f.cast("bitcast", x, U32))]


@micro_kernel(needs={"amx-bf16"}, a=F32, b=F32, sums_in=F32, speed=3)
class AmxSplitTile(_Bf16Pairs):
    parts = 2

    @classmethod
    def least_sizes(cls) -> tuple[int, int, int]:
        return options().amx_f32_sizes

    @classmethod
    def is_applicable(cls, x: DotOrConvolution, few_rows: bool) -> bool:
        return (
            x.dtype == F32 and options().precision == "high" and super().is_applicable(x, few_rows)
        )

    @classmethod
    def narrowed(cls, f: Function, x: Value) -> list[Value]:
        high = f.binary("and", f.add(f.cast("bitcast", x, U32), _ROUNDING), _UPPER_HALF)
        rest = f.binary("fsub", x, f.cast("bitcast", high, F32))
        low = f.add(f.cast("bitcast", rest, U32), _ROUNDING)
        return [_upper_half(f, high), _upper_half(f, low)]

    @classmethod
    def misfits(cls, f: Function, x: Value) -> Value:
        size = f.binary("and", f.cast("bitcast", x, U32), 0x7FFFFFFF)
        outside = f.compare("ugt", f.add(size, -_SMALLEST_SPLIT), _LARGEST_SPLIT - _SMALLEST_SPLIT)
        return f.binary("and", outside, f.compare("ne", size, 0))
