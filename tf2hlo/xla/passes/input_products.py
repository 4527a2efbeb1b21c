"""Multiplies all of a recurrent layer's inputs before its loop.

A step of few rows is bound by reading the weights, and then reads only the recurrent ones.
"""

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes.loop_state import (
    element_of,
    initial_value,
    open_loops,
    unchanged_state,
    with_state,
)
from tf2hlo.xla.passes.pipeline import computation_pass


@computation_pass("hoist-input-products")
def hoist_input_products(computation: Computation, options: CompilerOptions) -> Computation:
    changed: dict[Instruction, Instruction] = {
        x: _hoisted(x) for x in open_loops(computation) if _products(x)
    }
    return replace_instructions(computation, changed)


def _hoisted(old: hlo.While) -> hlo.While:
    loop, results = with_state(old, [_for_all_steps(old, *product) for product in _products(old)])
    replacements: dict[Instruction, Instruction] = {}
    for (x, step), own in zip(_products(loop), results, strict=True):
        row = hlo.DynamicSlice(own, step.starts, (1, *x.shape.dims), source=x.source)
        replacements[x] = hlo.Reshape(row, x.shape.dims)
    body = replace_instructions(loop.body, replacements)
    return loop.rebuilt([loop.init], [loop.condition, body])


def _for_all_steps(loop: hlo.While, x: hlo.Dot, step: hlo.DynamicSlice) -> Instruction:
    inputs, weights = (initial_value(loop, y) for y in (step.operand, x.rhs))
    return x.rebuilt([inputs, weights], [], lhs_contracting=(2,))


def _products(loop: hlo.While) -> list[tuple[hlo.Dot, hlo.DynamicSlice]]:
    """Of weights that stay the same and one step's slice of the inputs."""
    fixed = {x for x in unchanged_state(loop) if x.shape.symbols.isdisjoint(loop.carried)}
    fixed.update(x for x in loop.body.instructions if isinstance(x, hlo.Constant))
    found = []
    for x in loop.body.instructions:
        match x:
            case hlo.Dot(lhs=hlo.Reshape(operand=hlo.DynamicSlice() as step)) if _is_plain(x):
                length, *row = step.operand.shape.dims or (0,)
                is_row = step.sizes == (1, *row) == (1, *x.lhs.shape.dims)
                is_fixed = fixed.issuperset((step.operand, x.rhs))
                if is_row and is_fixed and _pays(x) and _counts_to(loop, length):
                    found.append((x, step))
    return found


def _is_plain(x: hlo.Dot) -> bool:
    """Its depths must be known to agree, since a check of that would stay in the loop."""
    if not (
        x.lhs.shape.rank == x.rhs.shape.rank == x.shape.rank == 2 and x.lhs_contracting == (1,)
    ):
        return False
    return x.lhs.shape.dims[1] == x.rhs.shape.dims[x.rhs_contracting[0]]


def _pays(x: hlo.Dot) -> bool:
    """The products of more rows would fill the memory. Fewer hide the reading of cached weights."""
    most_rows, least_weights = options().hoisted_product_sizes
    fewest, most = dims.bounds(x.shape.dims[0])
    is_large = dims.at_least(x.rhs.shape.byte_size, options().single_copy_bytes // 4)
    waits = is_large or fewest <= most_rows // 4
    return waits and most <= most_rows and dims.at_least(x.rhs.shape.size, least_weights)


def _counts_to(loop: hlo.While, length: Dim) -> bool:
    """Whether it is likely to take every step. If not, some work is wasted."""
    bounds, state = list[Dim](), loop.condition.parameters[0]
    for x in loop.condition.instructions[1:]:
        if x.shape.rank or x.shape.is_tuple or x.shape.dtype.kind not in "biu":
            return False
        number = element_of(x, state)
        first = x if number is None else loop.init.operands[number]
        if isinstance(first, hlo.Constant | hlo.SizeValue):
            bounds.append(int(first.value) if isinstance(first, hlo.Constant) else first.size)
    return length in bounds
