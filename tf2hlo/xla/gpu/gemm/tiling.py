"""Chooses how a GEMM is cut into tiles."""

from __future__ import annotations

from typing import NamedTuple

from tf2hlo.xla.codegen.accumulation import can_drift
from tf2hlo.xla.codegen.contraction import Contraction, DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.gpu.codegen.kernel import WARP, most_shared_bytes
from tf2hlo.xla.gpu.gemm.operands import pitch_of
from tf2hlo.xla.gpu.gemm.tensor_cores import factor_dtype_of, run_terms_of, uses_tensor_cores
from tf2hlo.xla.gpu.runtime.device import Target
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import options

_TILED_DTYPES = (dtypes.F32, dtypes.F64, dtypes.S32, dtypes.U32)
_MOST_STAGES = 4
SHARED_BYTES_OF_TWO = 81 * 1024  # So much for each of two blocks fits an A100's processor.
MOST_SUM_REGISTERS = 128
_MOST_PARTIAL_SUMS = 1 << 24
_SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256)


class Tiling(NamedTuple):
    """A block's tile, and the part of it for each thread, or on tensor cores for each warp."""

    rows: int
    columns: int
    depth: int
    own_rows: int
    own_columns: int
    slices: int  # The parts of a block that share the tile's depth.
    on_tensor_cores: bool = False
    splits: int = 1  # The blocks that share the whole depth. A second kernel adds their sums.
    stages: int = 2  # The tiles that shared memory holds.
    dtype: DType = dtypes.F32  # Of the factors there.
    run_trips: int = 1  # Whose sums are added one by one.

    @property
    def threads(self) -> int:
        owners = self.rows // self.own_rows * (self.columns // self.own_columns) * self.slices
        return owners * (WARP if self.on_tensor_cores else 1)

    @property
    def own_sums(self) -> int:
        """Of one thread."""
        return self.own_rows * self.own_columns // (WARP if self.on_tensor_cores else 1)

    def bytes_for(self, side: int) -> int:
        """An operand's tile, in either layout."""
        size = self.dtype.itemsize
        by_depth = side * pitch_of(self.depth, True, size)
        return size * max(by_depth, self.depth * pitch_of(side, False, size))

    @property
    def stage_bytes(self) -> int:
        return self.bytes_for(self.rows) + self.bytes_for(self.columns)

    @property
    def room_for_sums(self) -> int:
        return self.slices * self.rows * (self.columns + 4)


_FOR_THREADS = [
    Tiling(*shape)
    for shape in [
        (128, 128, 16, 8, 8, 1),
        (128, 64, 16, 8, 8, 1),
        (128, 64, 16, 8, 4, 1),
        (128, 32, 16, 8, 4, 1),
        (128, 16, 16, 4, 4, 1),
        (64, 64, 16, 8, 4, 1),
        (64, 64, 16, 4, 4, 1),
        (64, 64, 32, 8, 4, 2),
        (64, 32, 16, 4, 4, 1),
        (64, 32, 32, 8, 4, 2),
        (64, 32, 32, 8, 4, 4),
        (32, 64, 32, 8, 4, 4),
        (64, 16, 32, 4, 4, 4),
        (32, 32, 16, 4, 4, 2),
        (32, 32, 32, 4, 4, 4),
        (32, 32, 64, 8, 4, 8),
        (32, 16, 64, 4, 4, 8),
        (16, 32, 32, 4, 4, 4),
        (16, 32, 64, 4, 4, 8),
        (16, 16, 32, 4, 4, 8),
        (16, 16, 64, 4, 4, 16),
    ]
]
_FOR_WARPS = [  # Halves get twice the depth.
    Tiling(*shape, True)
    for shape in [
        (128, 128, 16, 64, 64, 1),
        (128, 128, 16, 64, 32, 1),
        (256, 64, 16, 64, 64, 1),
        (128, 64, 16, 64, 32, 1),
        (128, 64, 32, 32, 32, 1),
        (128, 32, 16, 32, 32, 1),
        (128, 32, 32, 32, 32, 1),
        (64, 64, 32, 32, 32, 1),
        (64, 32, 32, 32, 32, 2),
        (64, 16, 32, 16, 16, 1),
        (32, 32, 32, 16, 16, 1),
        (32, 32, 64, 16, 32, 4),
        (16, 32, 64, 16, 16, 4),
        (16, 16, 64, 16, 16, 4),
    ]
]


class Sizes(NamedTuple):
    batch: int
    rows: int
    columns: int
    depth: int

    @staticmethod
    def of(c: Contraction) -> Sizes:
        return Sizes(*(estimate(dims.product(g)) for g in (c.batch, c.rows, c.columns, c.depth)))

    @property
    def multiply_adds(self) -> int:
        return self.batch * self.rows * self.columns * self.depth


def is_tiled(x: Instruction) -> bool:
    """Tiles pay where both operands are used several times."""
    if not isinstance(x, DotOrConvolution):
        return False
    c = contraction_of(x)
    s = Sizes.of(c)
    if c.accumulator not in _TILED_DTYPES or s.rows < 2 or s.columns < 4 or s.depth < 8:
        return False
    is_static = x.lhs.shape.is_static and x.rhs.shape.is_static
    is_large = s.multiply_adds >= options().gpu_tiled_multiply_adds
    return s.rows * s.columns >= 64 and (is_large or not is_static)


def tilings(x: DotOrConvolution, s: Sizes, target: Target, in_vectors: bool) -> list[Tiling]:
    """Those that suit a GEMM of these sizes, the likeliest first.

    Unless both operands are copied `in_vectors`, a thread needs registers to bring them in.
    """
    c, on_tensor_cores = contraction_of(x), uses_tensor_cores(x, target.architecture)
    dtype, run_terms = factor_dtype_of(x, target.architecture), run_terms_of(x, on_tensor_cores)
    room, found = most_shared_bytes(target.architecture), []
    for t in _FOR_WARPS if on_tensor_cores else _FOR_THREADS:
        t = t._replace(depth=t.depth * (2 if dtype.itemsize == 2 else 1), dtype=dtype)
        t = t._replace(run_trips=max(run_terms * t.slices // t.depth, 1))
        is_misfit = target.threads not in (None, t.threads)
        if 2 * t.stage_bytes > room or t.room_for_sums * c.accumulator.itemsize > room or is_misfit:
            continue
        most_stages = min(min(room, SHARED_BYTES_OF_TWO) // t.stage_bytes, _MOST_STAGES)
        whole = _ceil(s.depth, t.depth)
        for splits in dict.fromkeys(_ceil(whole, _ceil(whole, n)) for n in _SPLITS):
            trips = dims.ceildiv(dims.product(c.depth), t.depth * splits)
            carries = can_drift("dot", c.accumulator) and not dims.at_least(t.run_trips, trips)
            registers = t.own_sums * (c.accumulator.itemsize // 4) * (1 + carries)
            fits = registers <= MOST_SUM_REGISTERS // (
                1 if in_vectors and dtype.itemsize < 8 else 2
            )
            if fits and (splits == 1 or splits * s.multiply_adds // s.depth <= _MOST_PARTIAL_SUMS):
                stages = max(min(most_stages, _ceil(whole, splits) + 1), 2)
                found.append(t._replace(splits=splits, stages=stages))
    return sorted(found, key=lambda t: cycles_of(t, s, target))


def _ceil(a: int, b: int) -> int:
    return -(-a // b)


def cycles_of(t: Tiling, s: Sizes, target: Target) -> float:
    """For the busiest processor."""
    blocks = s.batch * _ceil(s.rows, t.rows) * _ceil(s.columns, t.columns) * t.splits
    own, trips = _ceil(blocks, target.processors), _ceil(_ceil(s.depth, t.depth), t.splits)
    reuse = t.own_rows * t.own_columns / (t.own_rows + t.own_columns)
    per_multiply_add = (0.15 + 4 / reuse if t.on_tensor_cores else 0.9 + 1.8 / reuse) / 128
    fetched = (t.rows + t.columns) * t.depth
    trip = t.rows * t.columns * t.depth * per_multiply_add + fetched / 24
    trip *= min(t.dtype.itemsize, 4) / 4
    hiding = 1 + 48 / (own * t.threads)
    ending = t.rows * t.columns * (t.slices + 3) / 24 + 150
    adding = (t.splits > 1) * (2200 + t.splits * s.multiply_adds / s.depth / 200)
    return own * (trips * trip * hiding + ending) + trips * 60 + adding
