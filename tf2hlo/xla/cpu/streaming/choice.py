"""Decides which GEMMs stream."""

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.codegen.reader import At
from tf2hlo.xla.cpu.gemm.callbacks import Scratch
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.gemm.multiplier import Multiplier
from tf2hlo.xla.cpu.gemm.plan import GemmPlan, Setting
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile
from tf2hlo.xla.cpu.streaming.across import AcrossColumns
from tf2hlo.xla.cpu.streaming.along import AlongDepth
from tf2hlo.xla.cpu.streaming.plan import StreamPlan
from tf2hlo.xla.ir import dims
from tf2hlo.xla.options import options


def streamer(
    micro_kernel: MicroKernel, tiled: GemmPlan, at: At, setting: Setting, scratch: Scratch
) -> Multiplier | None:
    """None where the `tiled` plan is better."""
    rows = tiled.row.extent
    has_few_rows = setting.few_rows or dims.at_least(options().streamed_rows, rows)
    elements = estimate(tiled.segment.extent * tiled.step.extent * tiled.column.extent)
    is_plain = tiled.b_row_step is not None and tiled.group == 1
    is_direct = tiled.prepacked or (is_plain and rows != 1)
    least = options().cached_elements if is_direct else options().streamed_elements
    if not (has_few_rows and elements >= least and issubclass(micro_kernel.tile, VectorTile)):
        return None
    plan = StreamPlan(micro_kernel, tiled.hero, at, tiled.target, setting)
    kind = AlongDepth if plan.along_depth else AcrossColumns
    return kind(micro_kernel, plan, scratch) if plan.is_dense else None
