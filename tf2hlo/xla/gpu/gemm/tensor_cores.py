"""Which products run on tensor cores, and how a warp feeds them from shared memory.

A warp's lanes are 8 lines of 4 places. Of 16 by 8 sums, a lane holds the columns `2 * place` and
the next, in the rows `line` and `line + 8`.
"""

from __future__ import annotations

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.llvm import Value
from tf2hlo.xla.codegen.script_values import given, value_of
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.codegen.precision import allows_tf32
from tf2hlo.xla.gpu.gemm.operands import Layout
from tf2hlo.xla.gpu.loops.group_emitter import GroupEmitter
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.options import options

FRAGMENT_SIDE = 16
_OLDEST = {dtypes.F16: "sm_75", dtypes.BF16: "sm_80", dtypes.F32: "sm_80"}


def is_rough(x: DotOrConvolution) -> bool:
    """Whether its factors or its result are far less exact than float32."""
    return dtypes.is_narrow_float(x.dtype) or allows_tf32(x)


def _tensor_core_dtype(x: DotOrConvolution, architecture: str) -> DType | None:
    """The type of the factors there, in which f32 stands for TF32. That holds any narrow float."""
    c = contraction_of(x)
    if c.accumulator != dtypes.F32:
        return None
    for dtype, oldest in _OLDEST.items():
        holds = all(dtypes.can_represent(dtype, own) for own in (c.a_dtype, c.b_dtype))
        if (is_rough(x) if dtype == dtypes.F32 else holds) and architecture >= oldest:
            return dtype
    return None


def uses_tensor_cores(x: DotOrConvolution, architecture: str) -> bool:
    return _tensor_core_dtype(x, architecture) is not None


def factor_dtype_of(x: DotOrConvolution, architecture: str) -> DType:
    """In shared memory."""
    dtype = _tensor_core_dtype(x, architecture)
    return contraction_of(x).accumulator if dtype is None else dtype


def run_terms_of(x: DotOrConvolution, on_tensor_cores: bool) -> int:
    """How many terms are added one by one. A rough sum may drift as far as cuBLAS's."""
    return options().gpu_blas_depth if on_tensor_cores and is_rough(x) else options().run_terms


def step_of(dtype: DType) -> int:
    """The depth of one `mma`."""
    return 32 // dtype.itemsize


class Fragments:
    """Reads an operand's tile from the place `own` and `depth` on.

    With `in_pairs`, a lane's two TF32 factors are neighbours in the depth, as its sums are.
    """

    def __init__(
        self,
        e: GroupEmitter,
        layout: Layout,
        tile: Value,
        own: Value | int,
        depth: Value | int,
        is_left: bool,
        in_pairs: bool = False,
    ) -> None:
        self._e, self._layout, half = e, layout, step_of(layout.dtype) // 2
        self._is_whole = layout.by_depth or layout.dtype.itemsize == 2
        if self._is_whole:
            row, low, high, _ = e.digits(e.register("thread"), 8, 2, 2)
            down, along = (low, high) if is_left else (high, low)
            down = e.multiply_add(down, 8, row if layout.by_depth else 0)
            along = e.multiply_add(along, half, 0 if layout.by_depth else row)
        else:
            place, down, _ = e.digits(e.register("thread"), 4, 8)
            along = e.f.binary("mul", place, 1 + in_pairs)
        self._first = layout.at(e, tile, e.f.add(down, own), e.f.add(along, depth))
        quarters = [(i, k) for k in (0, 1 if in_pairs else half) for i in (0, 8)]
        self._quarters = quarters if is_left else sorted(quarters)

    def words(self, own: int, depth: int) -> list[Value]:
        """A left operand's 16 rows, or two words for each 8 of a right operand's 16 columns."""
        e, x = self._e, self._layout
        if self._is_whole:
            words = threads.load_matrices(x.at(e, self._first, own, depth), not x.by_depth)
        else:
            places = (x.at(e, self._first, own + i, depth + k) for i, k in self._quarters)
            words = [e.f.load(place, dtypes.U32) for place in places]
        return [as_tf32(e, word) for word in words] if x.dtype == dtypes.F32 else words


def as_tf32(e: GroupEmitter, word: Value) -> Value:
    """The tensor cores themselves would cut the low bits off."""
    return value_of(threads.round_to_tf32(given(e.f.cast("bitcast", word, dtypes.F32))))


def multiply_step(
    dtype: DType, left: list[list[Value]], right: list[list[Value]], sums: list[list[Value]]
) -> None:
    """Replaces `sums`, which has a quad for each 16 rows and 8 columns."""
    for row, a in zip(sums, left, strict=True):
        for j, quad in enumerate(row):
            row[j] = threads.multiply_tiles(dtype, a, right[j // 2][j % 2 * 2 :][:2], quad)
