"""How a case is compiled: its CPU target, its precision, and its passes and their thresholds."""

from typing import NamedTuple

from tf2hlo.xla.cpu.machine.target import supported_targets
from tf2hlo.xla.cpu.passes import CPU_PASSES
from tf2hlo.xla.gpu.passes.pipeline import GPU_PASSES
from tf2hlo.xla.options import changed_options

# What is meant for large arrays then happens to small ones. Those of a row change together.
LOWERED = [
    {"typical_size": 3, "gpu_generous_size": 64},
    {"typical_batch": 2, "typical_image_side": 4},
    {"run_terms": 3, "runs_per_carry": 2},
    {"amx_sizes": (1, 1, 1), "amx_f32_sizes": (1, 1, 1)},
    {"attention_length": 2, "attention_rows": 5},
    {"reduction_block_elements": 24},
    {"rescheduled_peak_bytes": 0},
    {"unrolled_axis_operations": 0},
    {"sibling_bytes": 1},
    {"inserted_piece_bytes": 0},
    {"prologue_bytes": 0},
    {"threads": 5, "wave_kernels": 3, "wave_thread_cycles": 64},
    {"forked_sizes": (2, 4), "forked_rows": 2},
    {"hoisted_product_sizes": (32, 4)},
    {"gathered_product_sizes": (16, 4)},
    {"deep_product_sizes": (4, 1000)},
    {"tiled_transpose_elements": 0, "transpose_tile": (128, 16)},
    {"fused_row_length": 16},
    {"fused_instructions": 12},
    {"depthwise_block_elements": 24},
    {"winograd_cost_share": 1000, "winograd_saving": -(2**23)},
    {"loop_task_cycles": 16},
    {"inlined_functions": (1, 40)},
    {"gemm_task_cycles": 16, "gemm_block_rows": 12},
    {"gemm_shared_cycles": 0, "prefetched_result_bytes": 0, "cached_table_bytes": 0},
    {"gemm_cache_share": 1 / 128},
    {"streamed_elements": 16, "cached_elements": 0, "split_depth_elements": 0},
    {"streamed_task_bytes": 256, "single_copy_bytes": 64},
    {"streamed_rows": 200},
    {"kept_row_length": 8},
    {"segment_operations": 40},
    {"inline_kernel_cycles": 4},
    {"register_bytes": 8, "copied_state_bytes": 64},
    {"small_matrix_products": 8},
    {"dense_sum_bytes": 0, "copied_variable_bytes": 0, "sunk_share": 100},
    {"gpu_tiled_multiply_adds": 0},
    {"gpu_blas_depth": 16},
    {"gpu_large_multiply_adds": 256, "gpu_epilogue_depth": 24},
    {"gpu_widened_rows": 8},
    {"gpu_row_length": 16, "gpu_column_length": 8},
    {"gpu_part_elements": (8, 64), "gpu_part_length": 4},
    {"gpu_tiled_transpose_elements": 0},
    {"gpu_merged_tiles": 1, "gpu_selection_length": 4},
    {"gpu_scan_teams": 2},
    {"gpu_early_bytes": 256},
    {"gpu_kernel_nests": 2},
]


class Settings(NamedTuple):
    target: str
    precision: str
    options: dict

    @classmethod
    def of(cls, case):
        stream, targets, options = case.stream("settings"), list(supported_targets()), {}
        target = stream.choice([targets[0], *targets])
        precision = "high" if stream.random() < 0.2 else "highest"
        chance = 1 if case.is_large else stream.random()
        if chance < 0.15:
            passes = GPU_PASSES if case.backend.startswith("gpu") else CPU_PASSES
            names = [name for name in passes.optional if stream.random() < 0.7]
            options = {
                "disabled_passes": names,
                "fusion_depth": stream.choice([0, 0, 2]),
            }
        elif chance < 0.55 or (precision == "high" and not case.is_large):
            # One threshold may hide another, so a few stay.
            options = {k: v for row in LOWERED if stream.random() < 0.75 for k, v in row.items()}
        # No loop becomes machine code, those that would by default, or all.
        options["light_kernel_cycles"] = stream.choice([-1, 2048, 2048, 2**62])
        if case.backend.startswith("gpu"):
            options |= {"tf32": stream.random() < 0.8, "deterministic": stream.random() < 0.5}
        if precision == "highest" and stream.random() < 0.4:
            precision = "default"
        return cls(target, precision, options)

    @property
    def effective_precision(self):
        is_off = self.precision == "default" and not self.options.get("tf32")
        return "highest" if is_off else self.precision

    def applied(self):
        target = supported_targets()[self.target]
        in_process = {"llvm_worker_bytes": 2**40}  # A campaign's jobs fill the cores.
        return changed_options(target=target, verify_passes=True, **in_process, **self.options)
