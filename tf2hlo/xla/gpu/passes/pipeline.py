"""The GPU's pipeline, from a module as it was built to scheduled kernels."""

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.gpu.attention.form import SweptForm
from tf2hlo.xla.gpu.gemm.tiling import Sizes, is_tiled
from tf2hlo.xla.gpu.passes.counters import COUNTERS
from tf2hlo.xla.gpu.passes.expansions import GPU_EXPANSIONS, INTO_LOOPS
from tf2hlo.xla.gpu.passes.host_values import AS_SIZES
from tf2hlo.xla.gpu.passes.waves import gather_waves
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.attention import attention_pass
from tf2hlo.xla.passes.bit_fields import BIT_FIELDS
from tf2hlo.xla.passes.expansions import EXPANSIONS
from tf2hlo.xla.passes.fusion import fusion_pass
from tf2hlo.xla.passes.pipeline import Pipeline, rewrite_pass
from tf2hlo.xla.passes.simplify import SIMPLIFICATIONS
from tf2hlo.xla.passes.standard import LATE_PASSES, early_passes
from tf2hlo.xla.passes.weights import keep_weights, read_in_place, widened_in_loads


def _is_product(x: Instruction) -> bool:
    return isinstance(x, DotOrConvolution)


def _has_few_rows(x: Instruction) -> bool:
    return (
        isinstance(x, DotOrConvolution)
        and is_tiled(x)
        and Sizes.of(contraction_of(x)).rows <= options().gpu_widened_rows
    )


GPU_PASSES = Pipeline(
    keep_weights,
    *early_passes(BIT_FIELDS, stays_in_loops=lambda body: read_in_place(body, _is_product)),
    rewrite_pass("count-trips", SIMPLIFICATIONS, COUNTERS, INTO_LOOPS),
    rewrite_pass(
        "expand", SIMPLIFICATIONS, AS_SIZES, INTO_LOOPS, GPU_EXPANSIONS, EXPANSIONS, required=True
    ),
    attention_pass(SweptForm, in_addends=False),
    fusion_pass(
        is_tiled, nests_reductions=False, packed=lambda c: widened_in_loads(c, _has_few_rows)
    ),
    *LATE_PASSES,
    gather_waves,
)
