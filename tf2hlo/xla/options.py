"""The compiler's own settings. Most choose among ways to the same answer, so users set none.

Tests lower the thresholds, so that small programs take the paths that are meant for large ones.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import tempfile
from collections.abc import Collection, Iterator
from contextvars import ContextVar
from typing import Any

from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.deferred import DeferredModule


@dataclasses.dataclass(frozen=True)
class CompilerOptions:
    """Its `repr` holds all that decides the code besides the module, and so keys the caches."""

    # A compilation fills in those of these that are empty.
    precision: str = ""  # From the module.
    target: Any = None  # The backend's `Target`, from the machine. A GPU always gives its own.
    threads: int = 0  # Of the CPU.
    autotune: bool = False  # From `TF2HLO_AUTOTUNE`.
    guard_pages: bool = False  # From `TF2HLO_GUARD_PAGES`.
    # A new folder under `TF2HLO_DUMP_DIR`.
    dump_dir: str = dataclasses.field(default="", repr=False, compare=False)

    # For a GPU. Inside TensorFlow they follow its settings, and these are its defaults.
    tf32: bool = True  # Whether the precision "default" uses it.
    deterministic: bool = False  # Whether every run must give the same bits.

    disabled_passes: Collection[str] = ()
    # After each of them, as a dump does too.
    verify_passes: bool = dataclasses.field(default=False, repr=False, compare=False)

    # Size hints, which stand in for a run-time size where a guess decides.
    typical_size: int = 96
    typical_batch: int = 16  # Of images.
    typical_image_side: int = 24
    gpu_generous_size: int = 1 << 20  # Where too few threads would cost more than too many.

    # Sums of float32. Together these bound the roundings that a term goes through.
    run_terms: int = 128  # Added one by one.
    runs_per_carry: int = 32  # The runs of a tiled GEMM that are added one by one.

    # Fusion and scheduling
    fusion_depth: int = 64  # Bounds the recursion of the element rules.
    fused_instructions: int = 256
    fused_row_length: int = 32768  # Threads share a longer row. Twice that leaves the cache.
    sibling_bytes: int = 32768  # Less stays in the first-level cache.
    inserted_piece_bytes: int = 8192  # Copying so much takes as long as a launch.
    prologue_bytes: int = 500_000  # A pass over less stays in the cache, and costs no more.
    rescheduled_peak_bytes: int = 1 << 20  # A lower peak is not worth another order.
    dense_sum_bytes: int = 8192  # Adding so much costs a trip less than logging its rows does.
    copied_variable_bytes: int = 8192  # Copying so much costs less than saving rows of it does.
    sunk_share: float = 0.25  # The most that a branch picks of an array which it then computes.
    unrolled_axis_operations: int = 32768  # So much work repays writing a short axis out.

    # Loops that the CPU runs as machine code
    light_kernel_cycles: int = 2048  # On average. Longer kernels hide the cost of their steps.
    inline_kernel_cycles: int = 256  # A longer one hides the cost of a launch.
    segment_operations: int = 2000  # In one function. LLVM's time grows faster than its length.
    register_bytes: int = 256  # Of an array that may stay in registers.
    copied_state_bytes: int = 2048  # Copying so much costs as much as counting references.
    small_matrix_products: int = 256  # In a factorisation or a solve that is written out.

    # Recurrent layers
    forked_sizes: tuple[int, int] = (4, 4096)  # The fewest rows, and weights in a step's product.
    forked_rows: int = 8  # The most in a part. Fewer would wait for the weights.
    # The most rows, and the fewest weights, of a product that is taken for all the steps at once.
    hoisted_product_sizes: tuple[int, int] = (16, 4096)
    # The depth to which thin products are gathered, and the fewest elements of their total.
    gathered_product_sizes: tuple[int, int] = (128, 4096)

    # Attention
    attention_length: int = 25  # The fewest queries and keys. Fewer are streamed.
    attention_rows: int = 48  # Whose scores a thread holds at a time. At most 64.

    # Convolutions
    depthwise_block_elements: int = 4096  # Of a filter's gradient, which is summed in blocks.
    winograd_cost_share: float = 0.85  # Of the direct cost, at most.
    winograd_saving: int = 2**23  # Fewer multiply-adds do not pay for compiling the transforms.
    winograd_tile: tuple[int, int] | None = None  # Taken whatever it costs.

    # The CPU
    # The most sines and the like that a kernel writes out, and the most operations in them.
    inlined_functions: tuple[int, int] = (8, 512)
    llvm_worker_bytes: int = 40_000  # So much IR takes LLVM as long as a process takes to start.
    loop_task_cycles: int = 2048  # Enough to hide the cost of finding a task's place.
    wave_kernels: int = 32  # The most that share one launch.
    wave_thread_cycles: int = 6000  # What one thread needs to be worth starting, as in pool.c.
    gemm_task_cycles: int = 8192
    gemm_shared_cycles: int = 1024  # A strip that takes so long hides the calls of shared code.
    gemm_cache_share: float = 1  # Scales the blocks of a GEMM's depth and columns.
    gemm_block_rows: int = 768  # Bounds the sums that wait between blocks of the depth.
    # The least depth of a part, and the most elements of a result whose depth is cut into parts.
    deep_product_sizes: tuple[int, int] = (256, 100_000)
    prefetched_result_bytes: int = 1 << 18  # A smaller one is mostly in the cache.
    cached_table_bytes: int = 1 << 20  # Gathers and scatters prefetch the rows of a larger array.
    streamed_rows: int = 32  # Up to so many, packing `b` costs more than it saves.
    streamed_elements: int = 2048  # Few rows stream a `b` of so many, instead of packing it.
    cached_elements: int = 1 << 18  # Tiles read a plain `b` of fewer in place, from the cache.
    split_depth_elements: int = 1 << 16
    streamed_task_bytes: int = 1 << 17
    single_copy_bytes: int = 1 << 20  # Weights of this size are never held in two layouts.
    kept_row_length: int = 1 << 16  # Of a row whose length varies, in scratch memory.
    reduction_block_elements: int = 16384  # What one block reads stays in the cache.
    tiled_transpose_elements: int = 4096
    transpose_tile: tuple[int, int] = (16384, 256)  # Its elements, and its most columns.
    # The fewest rows, columns and steps of the depth that repay packing for AMX.
    amx_sizes: tuple[int, int, int] = (25, 16, 16)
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
    gpu_large_multiply_adds: int = 1 << 27  # With fewer on tensor cores, cuBLAS starts too late.
    gpu_epilogue_depth: int = 2048  # On sm_90, a deeper product loses more than a pass costs.
    gpu_widened_rows: int = (
        256  # With more, widening the weights once costs less than in each tile.
    )
    gpu_blas_depth: int = 16384  # Only their length bounds the drift of cuBLAS's float32 sums.

    def __post_init__(self) -> None:
        # A set's order would differ between processes.
        object.__setattr__(self, "disabled_passes", tuple(sorted(set(self.disabled_passes))))

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        """Makes them what `options()` gives, in this thread alone."""
        token = _in_force.set(self)
        try:
            yield
        finally:
            _in_force.reset(token)


_in_force = ContextVar("options", default=CompilerOptions())  # noqa: B039


def options() -> CompilerOptions:
    """Those of the running compilation. Outside one, those that the next one starts from."""
    return _in_force.get()


def changed_options(**changes: Any) -> contextlib.AbstractContextManager[None]:
    return dataclasses.replace(options(), **changes).in_force()


def options_for(
    module: HloModule | DeferredModule, given: CompilerOptions | None = None, **changes: Any
) -> CompilerOptions:
    """The given options or those in force, completed from the module and the environment."""
    own = dataclasses.replace(given or options(), **changes)
    is_tuned = own.autotune or os.environ.get("TF2HLO_AUTOTUNE") == "1"
    return dataclasses.replace(
        own,
        precision=own.precision or module.precision,
        autotune=is_tuned and not own.deterministic,  # Timings decide the order of sums.
        guard_pages=own.guard_pages or os.environ.get("TF2HLO_GUARD_PAGES") == "1",
        dump_dir=own.dump_dir or _new_dump_dir(module.name),
    )


def _new_dump_dir(name: str) -> str:
    if not (parent := os.environ.get("TF2HLO_DUMP_DIR")):
        return ""
    os.makedirs(parent, exist_ok=True)
    return tempfile.mkdtemp(prefix=re.sub(r"[^\w-]", "_", name)[:60] + ".", dir=parent)
