"""Finds the work before a product that costs less in its packing than as a pass of its own."""

from collections.abc import Callable

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import options
from tf2hlo.xla.passes import fusion_costs as costs

_MOST_COLUMNS = 256  # More are cut into blocks, each of which packs the rows again.


def prologues(
    computation: Computation, is_tiled: Callable[[Instruction], bool]
) -> set[Instruction]:
    """A normalisation and an activation, say, of an array that is in memory anyway."""
    products = [x for x in computation.instructions if is_tiled(x) and _packs_rows_once(x)]
    if not products:
        return set()
    users, cheap, found = computation.users(), costs.repeatable(computation), set[Instruction]()
    for product in products:
        stack = [product.operands[0]]
        while stack:
            if (x := stack.pop()) in cheap and len(users[x]) == 1:
                found.add(x)
                stack += x.operands
    return found


def _packs_rows_once(x: Instruction) -> bool:
    """And reads them along their length."""
    assert isinstance(x, DotOrConvolution)
    last, columns = x.lhs.shape.rank - 1, estimate(dims.product(contraction_of(x).columns))
    if columns > _MOST_COLUMNS or estimate(x.lhs.shape.byte_size) < options().prologue_bytes:
        return False
    if isinstance(x, hlo.Dot):
        return x.lhs_contracting == (last,)
    return x.numbers.input_feature == last and all(w == hlo.WindowDim() for w in x.window)
