"""The CPU's pipeline, from a module as it was built to scheduled kernels."""

from tf2hlo.xla.cpu.gemm.plan import is_tiled
from tf2hlo.xla.passes.blocking import block_dots
from tf2hlo.xla.passes.expansions import CPU_EXPANSIONS, EXPANSIONS
from tf2hlo.xla.passes.expansions.small_matrices import SMALL_MATRICES
from tf2hlo.xla.passes.expansions.winograd import WINOGRAD
from tf2hlo.xla.passes.fusion import fusion_pass
from tf2hlo.xla.passes.pipeline import Pipeline, rewrite_pass
from tf2hlo.xla.passes.simplify import SIMPLIFICATIONS
from tf2hlo.xla.passes.standard import EARLY_PASSES, LATE_PASSES

CPU_PASSES = Pipeline(
    *EARLY_PASSES,
    block_dots,
    rewrite_pass(
        "expand",
        SIMPLIFICATIONS,
        WINOGRAD,
        SMALL_MATRICES,
        CPU_EXPANSIONS,
        EXPANSIONS,
        required=True,
    ),
    fusion_pass(is_tiled),
    *LATE_PASSES,
)
