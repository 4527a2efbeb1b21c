"""The compiler's own settings. They choose among ways to the same answer, so users set none.

Tests lower the thresholds, so that small programs take the paths that are meant for large ones.
"""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any


@dataclasses.dataclass(frozen=True)
class CompilerOptions:
    disabled_passes: frozenset[str] = frozenset()

    # Sums of float32. Together these bound the roundings that a term goes through.
    run_terms: int = 128  # Added one by one.
    runs_per_carry: int = 32  # The runs of a tiled GEMM that are added one by one.

    # Fusion and scheduling
    fusion_depth: int = 64  # Bounds the recursion of the element rules.
    fused_instructions: int = 256
    fused_row_length: int = 32768  # A longer row leaves the cache, and threads should share it.
    sibling_bytes: int = 32768  # Less stays in the first-level cache.
    rescheduled_peak_bytes: int = 1 << 20  # A lower peak is not worth another order.
    unrolled_axis_operations: int = 32768  # So much work repays writing a short axis out.

    # An array between two GEMMs that is computed in blocks
    blocked_array_bytes: int = 4 << 20
    block_bytes: int = 2 << 20
    dynamic_block_rows: int = 4096  # Threads share a GEMM of unknown depth only in large pieces.

    # Convolutions
    depthwise_block_elements: int = 4096  # Of a filter's gradient, which is summed in blocks.
    winograd_cost_share: float = 0.85  # Of the direct cost, at most.
    winograd_saving: int = 2**23  # Fewer multiply-adds do not pay for compiling the transforms.

    # The CPU
    loop_task_cycles: int = 2048  # Enough to hide the cost of finding a task's place.
    gemm_task_cycles: int = 8192
    gemm_cache_share: float = 1  # Scales the blocks of a GEMM's depth and columns.
    gemm_block_rows: int = 768  # Bounds the sums that wait between blocks of the depth.
    streamed_elements: int = 32768  # A larger `b` that is read once is read a few rows at a time.
    kept_row_length: int = 1 << 16  # Of a row whose length varies, in scratch memory.
    reduction_block_elements: int = 16384  # What one block reads stays in the cache.
    tiled_transpose_elements: int = 4096
    transpose_tile: tuple[int, int] = (16384, 256)  # Its elements, and its most columns.
    # The fewest rows, columns and steps of the depth that repay packing for AMX.
    amx_bf16_sizes: tuple[int, int, int] = (25, 16, 16)
    amx_f32_sizes: tuple[int, int, int] = (64, 64, 64)

    # The GPU
    gpu_tiled_multiply_adds: int = 1 << 20  # A loop kernel makes fewer while tiles get started.
    gpu_row_length: int = 32768  # One block reads so much in the time that a second kernel takes.
    gpu_column_length: int = 2048
    gpu_part_elements: tuple[int, int] = (4096, 65536)  # The least and the most, of a reduction.
    gpu_part_length: int = 64  # At least.
    gpu_tiled_transpose_elements: int = 1 << 15  # With fewer, the barrier costs more than it saves.
    gpu_merged_tiles: int = 8  # Up to here, merging takes fewer launches than sorting by digits.
    gpu_selection_length: int = 128  # Top-k sorts a row that is no longer.
    gpu_scan_teams: int = 512  # They fill a large GPU.
    gpu_early_bytes: int = 32 << 20  # In a wave's results that are made before their turn.
    gpu_kernel_nests: int = 32
    gpu_blas_depth: int = 16384  # Only their length bounds the drift of cuBLAS's float32 sums.


_current = CompilerOptions()


def options() -> CompilerOptions:
    return _current


@contextlib.contextmanager
def changed_options(**changes: Any) -> Iterator[None]:
    """For the whole process, since TensorFlow chooses the thread that compiles."""
    global _current
    before, _current = _current, dataclasses.replace(_current, **changes)
    try:
        yield
    finally:
        _current = before
