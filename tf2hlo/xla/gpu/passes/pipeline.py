"""The GPU's pipeline, from a module as it was built to scheduled kernels."""

from tf2hlo.xla.gpu.gemm.tiling import is_tiled
from tf2hlo.xla.gpu.passes.counters import COUNTERS
from tf2hlo.xla.gpu.passes.expansions import GPU_EXPANSIONS, INTO_LOOPS
from tf2hlo.xla.gpu.passes.host_values import AS_SIZES
from tf2hlo.xla.gpu.passes.waves import gather_waves
from tf2hlo.xla.passes.expansions import EXPANSIONS
from tf2hlo.xla.passes.fusion import fusion_pass
from tf2hlo.xla.passes.pipeline import Pipeline, rewrite_pass
from tf2hlo.xla.passes.simplify import SIMPLIFICATIONS
from tf2hlo.xla.passes.standard import LATE_PASSES, early_passes

GPU_PASSES = Pipeline(
    *early_passes(),
    rewrite_pass("count-trips", SIMPLIFICATIONS, COUNTERS, INTO_LOOPS),
    rewrite_pass(
        "expand", SIMPLIFICATIONS, AS_SIZES, INTO_LOOPS, GPU_EXPANSIONS, EXPANSIONS, required=True
    ),
    fusion_pass(is_tiled, nests_reductions=False),
    *LATE_PASSES,
    gather_waves,
)
