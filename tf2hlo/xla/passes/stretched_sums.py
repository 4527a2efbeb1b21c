"""Moves the gradient of a run-time broadcast past the dot that reads it.

A mask whose sizes are unknown may stretch the scores. Their gradient is then a sum over each axis
that was stretched, if any. A dot is linear, so its far smaller result can be summed in their place.
"""

import functools

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import scalar_computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.passes.simplify import is_zero, zero_like


def delayed_sums(dots: set[hlo.Dot], derived: set[Instruction]) -> dict[Instruction, Instruction]:
    """What replaces each dot that has such a sum among the `derived` steps to an operand."""

    @functools.cache
    def terms_of(x: Instruction) -> Instruction | None:
        """The array of the same rank which gives `x` when it is summed to that's shape."""
        if x not in derived:
            return None
        if (terms := _summed_in(x)) is not None:
            return terms_of(terms) or terms
        for place in _linear_operands(x):
            if (terms := terms_of(x.operands[place])) is not None:
                operands = [
                    terms if number == place else _stretched(y, terms.shape.dims)
                    for number, y in enumerate(x.operands)
                ]
                return x.rebuilt(operands, ())
        return None

    found: dict[Instruction, Instruction] = {}
    for x in dots:
        place = int(x.rhs in derived)
        if (terms := terms_of(x.operands[place])) is not None:
            found[x] = _summed_like(_with_terms(x, place, terms), x)
    return found


def _summed_in(x: Instruction) -> Instruction | None:
    """Its operand, if `x` adds up just the axes in which it has a size of 1 at run time."""
    total = x.operand if isinstance(x, hlo.Refine) else x
    if not (isinstance(total, hlo.ReduceWindow) and associative_op(total.to_apply) == "add"):
        return None
    terms = total.inputs[0]
    for w, new, old in zip(total.window, x.shape.dims, terms.shape.dims, strict=True):
        may_stretch = dims.compare(old, 1) is not False and dims.broadcast(new, old) == old
        if w != hlo.WindowDim(w.size) or not (new == old or may_stretch):
            return None
    return terms if is_zero(total.inits[0]) else None


def _linear_operands(x: Instruction) -> list[int]:
    if isinstance(x, hlo.Select):
        return [place for place in (1, 2) if is_zero(x.operands[3 - place])]
    if not dtypes.is_float(x.shape.dtype):
        return []
    if x.opcode == "multiply":
        return [0, 1]
    return [0] if x.opcode in ("convert", "divide", "negate", "transpose") else []


def _stretched(x: Instruction, sizes: tuple[dims.Dim, ...]) -> Instruction:
    return hlo.Broadcast(x, sizes, tuple(range(x.shape.rank)), source=x.source)


def _with_terms(x: hlo.Dot, place: int, terms: Instruction) -> Instruction:
    axes = (*x.lhs_batch, *x.lhs_contracting), (*x.rhs_batch, *x.rhs_contracting)
    other = x.operands[1 - place]
    sizes = list(other.shape.dims)
    for own, paired in zip(axes[place], axes[1 - place], strict=True):
        sizes[paired] = terms.shape.dims[own]
    operands = [terms, _stretched(other, tuple(sizes))]
    return x.rebuilt(operands[::-1] if place else operands, ())


def _summed_like(terms: Instruction, like: Instruction) -> Instruction:
    pairs = zip(terms.shape.dims, like.shape.dims, strict=True)
    window = tuple(hlo.WindowDim(old - new + 1) for old, new in pairs)
    if any(w.size != 1 for w in window):
        add = scalar_computation("add", like.shape.dtype)
        terms = hlo.ReduceWindow((terms,), (zero_like(like),), window, add, source=like.source)
    is_alike = terms.shape == like.shape
    return terms if is_alike else hlo.Refine(terms, like.shape.dims, source=like.source)
