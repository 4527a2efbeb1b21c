"""The CPU's pipeline, from a module as it was built to scheduled kernels."""

from tf2hlo.xla.cpu.attention.form import StripForm
from tf2hlo.xla.cpu.gemm.invariants import pack_invariants
from tf2hlo.xla.cpu.gemm.plan import is_tiled
from tf2hlo.xla.cpu.streaming.splitting import DEPTH_PARTS
from tf2hlo.xla.passes.appended_rows import APPENDED_ROWS
from tf2hlo.xla.passes.attention import attention_pass
from tf2hlo.xla.passes.bit_fields import BIT_FIELDS
from tf2hlo.xla.passes.concatenations import concatenation_pass
from tf2hlo.xla.passes.expansions import CPU_EXPANSIONS, EXPANSIONS
from tf2hlo.xla.passes.expansions.deep_products import DEEP_PRODUCTS
from tf2hlo.xla.passes.expansions.small_matrices import SMALL_MATRICES
from tf2hlo.xla.passes.expansions.winograd import WINOGRAD
from tf2hlo.xla.passes.forks import fork_rows
from tf2hlo.xla.passes.fusion import fusion_pass
from tf2hlo.xla.passes.input_products import hoist_input_products
from tf2hlo.xla.passes.outer_products import gather_outer_products
from tf2hlo.xla.passes.pipeline import Pipeline, rewrite_pass
from tf2hlo.xla.passes.prologues import prologues
from tf2hlo.xla.passes.simplify import SIMPLIFICATIONS
from tf2hlo.xla.passes.standard import LATE_PASSES, early_passes
from tf2hlo.xla.passes.undo_log import save_rows
from tf2hlo.xla.passes.weights import keep_weights, read_in_place, widened_in_loads

CPU_PASSES = Pipeline(
    keep_weights,
    *early_passes(
        BIT_FIELDS,
        APPENDED_ROWS,
        stays_in_loops=lambda body: read_in_place(body, is_tiled),
        for_loops=(fork_rows, hoist_input_products),
    ),
    gather_outer_products,
    pack_invariants,
    rewrite_pass(
        "expand",
        SIMPLIFICATIONS,
        WINOGRAD,
        SMALL_MATRICES,
        DEPTH_PARTS,
        DEEP_PRODUCTS,
        CPU_EXPANSIONS,
        EXPANSIONS,
        required=True,
    ),
    attention_pass(StripForm, in_addends=True),
    concatenation_pass(is_tiled),
    save_rows,
    fusion_pass(is_tiled, packed=lambda c: widened_in_loads(c, is_tiled) | prologues(c, is_tiled)),
    *LATE_PASSES,
)
