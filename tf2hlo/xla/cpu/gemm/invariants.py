"""Lays a loop's weights out in panels before it starts, so that its trips pack nothing."""

from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.cpu.gemm.plan import panel_columns
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes.loop_state import initial_value, open_loops, unchanged_state, with_state
from tf2hlo.xla.passes.pipeline import computation_pass

_STREAMED_ROWS = 3  # So few are faster with the depth cut into parts.


@computation_pass("pack-invariants")
def pack_invariants(computation: Computation, options: CompilerOptions) -> Computation:
    changed: dict[Instruction, Instruction] = {
        x: _with_panels(x) for x in open_loops(computation) if _products(x)
    }
    return replace_instructions(computation, changed)


def _products(loop: hlo.While) -> list[hlo.Dot]:
    """Larger weights come from memory on each trip anyway, and are never held twice."""
    fixed, found = unchanged_state(loop), []
    for x in loop.body.instructions:
        if not (isinstance(x, hlo.Dot) and x.rhs in fixed and x.rhs.shape.rank == 2):
            continue
        c, weights = contraction_of(x), x.rhs.shape
        is_plain = weights.dtype == x.dtype and x.dtype in (dtypes.F32, dtypes.F64)
        if not (is_plain and weights.is_static and len(c.depth) == len(c.columns) == 1):
            continue
        is_cached = dims.at_least(options().single_copy_bytes - 1, weights.byte_size)
        is_large = dims.at_least(weights.size, options().streamed_elements)
        has_rows = not dims.at_least(_STREAMED_ROWS, dims.product(c.rows))
        is_whole = c.columns[0] % panel_columns(options().target, x.dtype) == 0
        if is_cached and is_large and has_rows and is_whole:
            found.append(x)
    return found


def _with_panels(old: hlo.While) -> hlo.While:
    loop, packed = with_state(old, [_panels(initial_value(old, x.rhs), x) for x in _products(old)])
    replacements: dict[Instruction, Instruction] = {}
    for x, panels in zip(_products(loop), packed, strict=True):
        count, depth, width = panels.shape.dims
        rhs = hlo.Reshape(hlo.Transpose(panels, (1, 0, 2)), (depth, count * width))
        replacements[x] = x.rebuilt([x.lhs, rhs], [], rhs_contracting=(0,))
    return loop.rebuilt(
        [loop.init], [loop.condition, replace_instructions(loop.body, replacements)]
    )


def _panels(weights: Instruction, x: hlo.Dot) -> Instruction:
    if x.rhs_contracting == (1,):
        weights = hlo.Transpose(weights, (1, 0))
    (depth, columns), width = weights.shape.dims, panel_columns(options().target, x.dtype)
    cut = hlo.Reshape(weights, (depth, columns // width, width))
    return hlo.Transpose(cut, (1, 0, 2), source=x.source)
