"""Decides which GEMMs stream."""

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.codegen.reader import At
from tf2hlo.xla.cpu.gemm.callbacks import Scratch
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.gemm.multiplier import Multiplier
from tf2hlo.xla.cpu.gemm.plan import GemmPlan, Setting
from tf2hlo.xla.cpu.gemm.storage import density, loads_in
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile
from tf2hlo.xla.cpu.streaming.across import AcrossColumns
from tf2hlo.xla.cpu.streaming.along import AlongDepth
from tf2hlo.xla.cpu.streaming.plan import StreamPlan
from tf2hlo.xla.ir import dims
from tf2hlo.xla.options import options

_MOST_CACHED_ROWS = 16  # More repay packing weights that are in the cache.
_MANY_COLUMNS = 256  # They repay gathering `a`.


def streamer(
    micro_kernel: MicroKernel, tiled: GemmPlan, at: At, setting: Setting, scratch: Scratch
) -> Multiplier | None:
    """None where the `tiled` plan is better."""
    has_few_rows = setting.few_rows or dims.at_least(options().streamed_rows, tiled.row.extent)
    if not (has_few_rows and issubclass(micro_kernel.tile, VectorTile)):
        return None
    rows = 1 if setting.few_rows else estimate(tiled.row.extent)
    depth = estimate(tiled.segment.extent * tiled.step.extent)
    columns = estimate(tiled.column.extent)
    is_cached = depth * columns < options().cached_elements
    is_plain = tiled.b_row_step is not None and tiled.group == 1 and tiled.row.extent != 1
    needs_no_packing = tiled.prepacked or is_plain
    if depth * columns < options().streamed_elements or (is_cached and needs_no_packing):
        return None
    plan = StreamPlan(micro_kernel, tiled.hero, at, tiled.target, setting)
    if plan.along_depth:  # Each sum ends with a reduction across its lanes.
        pays = depth >= rows * (8 * plan.group if is_cached else 4)
    else:
        pays = columns >= plan.tile_columns and (rows <= _MOST_CACHED_ROWS or not is_cached)
    # Tiles read `a` in place, however it lies.
    pays &= columns >= _MANY_COLUMNS or all(density(x, plan.step) for x in loads_in(plan.a))
    if not (plan.is_dense and (pays or rows == 1)):
        return None
    return (AlongDepth if plan.along_depth else AcrossColumns)(micro_kernel, plan, scratch)
