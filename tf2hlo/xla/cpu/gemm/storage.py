"""How the weights behind a GEMM's `b` lie in memory."""

from tf2hlo.xla.codegen.elementwise.expr import Expr, post_order
from tf2hlo.xla.codegen.indices import Variable, stride_of
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim

_DENSITIES = (1, 2, 4, 8)


def loads_in(x: Expr) -> list[Expr]:
    return [y for y in post_order([x], lambda y: not y.variables) if y.op == "load"]


def stored_weights(b: Expr, step: Variable, column: Variable) -> Expr | None:
    """The load that moves most with the depth and the columns. Scales have repeats."""

    def distinct_places(load: Expr) -> int:
        own = (v for v in (step, column) if v in dims.symbols_of(load.data.offset))
        return sum(1 + (_moves(load.data.offset, v) is not None) for v in own)

    best = max(loads_in(b), key=distinct_places, default=None)
    return None if best is None or best.data.guard else best


def density(load: Expr | None, variable: Variable) -> int | None:
    """So many steps of the variable take the load to its next element. None if it jumps."""
    found = None if load is None else _moves(load.data.offset, variable)
    return found[0] if found and found[1] == 1 else None


def _moves(offset: Dim, variable: Variable) -> tuple[int, Dim] | None:
    """After how many steps the offset moves, and how far."""
    for steps in _DENSITIES:
        start = dims.substitute(offset, {variable: variable.dim * steps})
        if (stride := stride_of(start, variable)) is not None:
            return steps, stride
    return None
