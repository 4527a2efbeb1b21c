"""Lays a loop's weights out in panels before it starts, so that its trips pack nothing."""

from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.cpu.gemm.plan import panel_columns
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes.changed_rows import widened
from tf2hlo.xla.passes.loop_state import element_of, unchanged_state
from tf2hlo.xla.passes.pipeline import computation_pass

_STREAMED_ROWS = 3  # So few are faster with the depth cut into parts.


@computation_pass("pack-invariants")
def pack_invariants(computation: Computation, options: CompilerOptions) -> Computation:
    loops = [x for x in computation.instructions if isinstance(x, hlo.While)]
    users = computation.users() if loops else {}
    replacements: dict[Instruction, Instruction] = {}
    for x in loops:
        is_taken_apart = all(isinstance(y, hlo.GetTupleElement) for y in users[x])
        if is_taken_apart and x is not computation.root and (products := _products(x)):
            replacements[x] = _with_panels(x, products)
    return replace_instructions(computation, replacements)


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


def _with_panels(loop: hlo.While, products: list[hlo.Dot]) -> hlo.While:
    given, condition, body = list(loop.init.operands), loop.condition, loop.body
    first = len(given)
    for x in products:
        number = element_of(x.rhs, loop.body.parameters[0])
        assert number is not None
        given.append(_panels(given[number], x))
        condition, body = (widened(callee, given[-1].shape) for callee in (condition, body))
    loop = hlo.While(hlo.Tuple(tuple(given)), condition, body, loop.carried, source=loop.source)
    replacements: dict[Instruction, Instruction] = {}
    for x, panels in zip(_products(loop), body.root.operands[first:], strict=True):
        count, depth, width = panels.shape.dims
        rhs = hlo.Reshape(hlo.Transpose(panels, (1, 0, 2)), (depth, count * width))
        replacements[x] = x.rebuilt([x.lhs, rhs], [], rhs_contracting=(0,))
    return loop.rebuilt([loop.init], [condition, replace_instructions(body, replacements)])


def _panels(weights: Instruction, x: hlo.Dot) -> Instruction:
    if x.rhs_contracting == (1,):
        weights = hlo.Transpose(weights, (1, 0))
    (depth, columns), width = weights.shape.dims, panel_columns(options().target, x.dtype)
    cut = hlo.Reshape(weights, (depth, columns // width, width))
    return hlo.Transpose(cut, (1, 0, 2), source=x.source)
