"""Keeps a trip from paying for a whole array of which it changes a few rows.

The gradient of an inner loop, or of a gather, starts from zeros as large as what was read, fills
some rows, and is added to a total. Here the loop around keeps the zeros from trip to trip. Only the
rows that changed are added and cleared again, so each sum keeps its order.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import scalar_computation
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dtypes import S64
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes.changed_rows import Histories, History, logged
from tf2hlo.xla.passes.loop_state import is_flat, with_state
from tf2hlo.xla.passes.pipeline import computation_pass
from tf2hlo.xla.passes.simplify import is_zero, zero_like


@computation_pass("sparse-sums")
def sparse_sums(computation: Computation, options: CompilerOptions) -> Computation:
    loops = [x for x in computation.instructions if isinstance(x, hlo.While) and is_flat(x)]
    if not loops:
        return computation
    replacements: dict[Instruction, Instruction] = {}
    for old in filter(Histories(computation).is_taken_apart, loops):
        loop = old
        while found := next(_sparse_terms(loop), None):
            loop = replacements[old] = _keeping_zeros(loop, found[0])
    return replace_instructions(computation, replacements)


def _sparse_terms(loop: hlo.While) -> Iterator[tuple[History, Instruction | None]]:
    """Large arrays in the body that are zeros but for some rows, and the sum that takes each.

    One that comes out of an inner loop may have no user at all.
    """
    histories, local = Histories(loop.body), {*loop.carried, *loop.body.defined_symbols}
    for x in loop.body.instructions:
        terms: list[Instruction] = []
        if isinstance(x, hlo.Binary) and x.op in ("add", "or") and x.lhs is not x.rhs:
            terms = [y for y in x.operands[::-1] if len(histories.users[y]) == 1]
        elif isinstance(x, hlo.While) and is_flat(x) and histories.is_taken_apart(x):
            used = {y.index for y in histories.users[x] if isinstance(y, hlo.GetTupleElement)}
            zeros = (n for n, y in enumerate(x.init.operands) if n not in used and is_zero(y))
            terms = [hlo.GetTupleElement(x, number) for number in zeros]
        for term in terms:
            is_small = dims.at_least(options().dense_sum_bytes, term.shape.byte_size)
            if term.shape.rank and not is_small and local.isdisjoint(term.shape.symbols):
                history = histories.of(term)
                if history.versions and is_zero(history.source) and _is_sparse(history):
                    yield history, x if isinstance(x, hlo.Binary) else None


def _is_sparse(history: History) -> bool:
    """A scatter may be known to touch much of the array anyway."""
    scatters = (x for x in history.versions if isinstance(x, hlo.Scatter))
    return not any(dims.at_least(4 * x.indices.shape.size, x.shape.dims[0]) for x in scatters)


def _keeping_zeros(loop: hlo.While, first: History) -> hlo.While:
    """For the first of its sparse terms."""
    shape = first.source.shape
    zeros = hlo.Broadcast(zero_like(first.source), shape.dims, ())
    loop, _ = with_state(loop, [zeros])
    body = loop.body
    (history, total), (*results, kept) = next(_sparse_terms(loop)), body.root.operands
    replacements, log = logged(history, kept, hlo.Constant(np.zeros(0, S64)))
    # An array without rows cannot be read, and then all of the log is out of range.
    rows = hlo.Slice(log, (0,), (log.shape.dims[0] * dims.minimum(shape.dims[0], 1),), (1,))
    term = history.versions[-1]
    if isinstance(total, hlo.Binary):
        before = total.lhs if total.rhs is term else total.rhs
        sums = hlo.Binary(total.op, _take(before, rows), _take(term, rows), source=total.source)
        replacements[total] = _put(before, rows, sums)
    cleared = hlo.Broadcast(zero_like(term), (*rows.shape.dims, *shape.dims[1:]), ())
    replacements[body.root] = hlo.Tuple((*results, _put(term, rows, cleared)))
    return dataclasses.replace(loop, body=replace_instructions(body, replacements))


def _by_rows(x: Instruction) -> hlo.SliceNumbers:
    return hlo.SliceNumbers(tuple(range(1, x.shape.rank)), (0,), (0,), 1)


def _take(x: Instruction, rows: Instruction) -> Instruction:
    return hlo.Gather(x, rows, _by_rows(x), (1, *x.shape.dims[1:]))


def _put(x: Instruction, rows: Instruction, values: Instruction) -> Instruction:
    replace = scalar_computation("replace", x.shape.dtype)
    return hlo.Scatter((x,), rows, (values,), _by_rows(x), replace)
