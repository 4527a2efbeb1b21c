"""The sets of rewrites that export runs."""

from collections.abc import Callable

from tf2hlo.xla.exchange.padding import in_place_of
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes import simplify
from tf2hlo.xla.passes.expand import Expansion, expansion
from tf2hlo.xla.passes.rewrite import Rules

# XLA simplifies for itself, and doing more here would lose shardings.
_INLINING = Rules()
_INLINING(hlo.Call, hlo.Fusion)(lambda x: x.computations[0])
_INLINING(hlo.GetTupleElement)(simplify.look_into_tuple)
_INLINING(hlo.Scatter)(simplify.skip_empty_scatter)

FLATTENING = Rules(_INLINING)
BEFORE_PADDING, AFTER_PADDING = Rules(FLATTENING), Rules(_INLINING)
BEFORE_PADDING(hlo.Check, hlo.CheckSize)(lambda x: hlo.Tuple(()))


def spelled_out(rules: Rules, *records: type[Instruction]) -> Callable[[Expansion], Expansion]:
    """Registers `expand(builder, instruction, *operands)`, which may decline with None."""

    def register(expand: Expansion) -> Expansion:
        @expansion(*records, rules=rules)
        def named(b: XlaBuilder, x: Instruction, *operands: XlaOp) -> XlaOp | None:
            with in_place_of(x, b) as mark:
                result = expand(b, x, *operands)
                return None if result is None else mark(result)

        return expand

    return register


@FLATTENING(Instruction)
def _skip_empty_result(x: Instruction) -> Instruction | None:
    if zeros := simplify.skip_empty_result(x):
        for scalar in zeros.operands:
            scalar.source = x.source.with_sharding("")
    return zeros


@AFTER_PADDING(Instruction)
def _skip_static_empty_result(x: Instruction) -> Instruction | None:
    """An empty array of XLA's still carries its dynamic sizes."""
    return _skip_empty_result(x) if x.shape.is_static else None
