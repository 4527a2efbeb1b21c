"""One kernel for a wave. Each member has a range of its blocks, and equal members share code."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence

from tf2hlo.xla.codegen.llvm import POINTER, Module, Slot, Value, literal
from tf2hlo.xla.gpu.codegen.kernel import GEMM, KernelEmitter, Launch, Plan
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction


def wave_plan(members: Sequence[Instruction], plans: Sequence[Plan], module: Module) -> Plan:
    """The members' plans launch parts. Their first launches go together, then their second."""
    counts = [
        (len(x.operands), len(list(x.shape.leaves())), len(plan.scratch_bytes))
        for x, plan in zip(members, plans, strict=True)
    ]
    numbering = itertools.count()
    by_kind = [
        [list(itertools.islice(numbering, n)) for n in kind] for kind in zip(*counts, strict=True)
    ]
    first_result = sum(map(len, by_kind[0]))
    stages: dict[int, list[Launch]] = defaultdict(list)
    shares = set()
    for plan, operands, results, scratch in zip(plans, *by_kind, strict=True):
        numbers = operands + results + scratch
        for stage, x in enumerate(plan.launches):
            stages[stage].append(x._replace(buffers=tuple(numbers[n] for n in x.buffers)))
        shares |= {(results[r] - first_result, operands[a]) for r, a in plan.may_share}
    launches = []
    for together in stages.values():
        by_threads: dict[int, list[Launch]] = defaultdict(list)
        for x in together:
            if x.symbol == GEMM:
                launches.append(x)
            else:
                by_threads[x.threads].append(x)
        launches += [_merged(parts, module) for parts in by_threads.values()]
    scratch_bytes = tuple(size for plan in plans for size in plan.scratch_bytes)
    return Plan(tuple(launches), scratch_bytes, may_share=frozenset(shares))


def _merged(parts: Sequence[Launch], module: Module) -> Launch:
    by_symbol: dict[str, list[Launch]] = defaultdict(list)
    # Those with the most shared memory are GEMMs, which take longest and should start first.
    for x in sorted(parts, key=lambda x: -x.shared_bytes):
        by_symbol[x.symbol].append(x)
    e = KernelEmitter(module, parts[0].threads)
    f, e.shared_bytes = e.f, max(x.shared_bytes for x in parts)
    block, start = f.int_cast(e.block, dtypes.S64), dims.total([])
    for symbol, alike in by_symbol.items():
        starts = list(itertools.accumulate((x.blocks for x in alike), initial=start))
        own = f.binary("sub", block, e.first_index(start))
        with f.when(f.compare("ult", own, e.first_index(starts[-1] - start))):
            blanks = [literal(0), *[Value("null", POINTER)] * len(alike[0].buffers)]
            slots = [f.slot(x) for x in (*blanks, *[literal(0)] * len(alike[0].sizes))]
            _choose(e, block, list(zip(starts, alike, strict=False)), slots)
            first, *arguments = (slot.get() for slot in slots)
            f.call(
                symbol, None, 1, f.int_cast(f.binary("sub", block, first), dtypes.S32), *arguments
            )
        start = starts[-1]
    return e.finish("wave", start)


def _choose(
    e: KernelEmitter, block: Value, parts: list[tuple[Dim, Launch]], slots: list[Slot]
) -> None:
    """Fills the slots with the first block and the arguments of the part that has this block."""
    if len(parts) == 1:
        ((start, x),) = parts
        values = [e.first_index(start), *map(e.buffer, x.buffers), *map(e.first_index, x.sizes)]
        for slot, value in zip(slots, values, strict=True):
            slot.set(value)
        return
    middle = len(parts) // 2
    for test, half in (("slt", parts[:middle]), ("sge", parts[middle:])):
        with e.f.when(e.f.compare(test, block, e.first_index(parts[middle][0]))):
            _choose(e, block, half, slots)
