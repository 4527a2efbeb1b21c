"""Groups instructions into kernels.

Working back from the results, each instruction learns the indices at which each kernel wants it.
It joins a kernel if it would then be computed about once for each of its elements, or is cheap
enough to repeat. A row's sum is wanted once for each row, so softmax becomes one kernel.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from tf2hlo.xla.codegen.indices import Index, deepest, estimate, variables_of
from tf2hlo.xla.codegen.nests import (
    computed_part,
    dims_of,
    has_own_nests,
    updated_in_place,
)
from tf2hlo.xla.codegen.short_axes import may_be_long, short_last_axis
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import Cloner
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Insert, PhiloxElements
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes import fusion_costs as costs
from tf2hlo.xla.passes.aliasing import is_alias, storage_of
from tf2hlo.xla.passes.index_analysis import IndexAnalysis, Indices
from tf2hlo.xla.passes.pipeline import Pass, module_pass
from tf2hlo.xla.passes.rewrite import map_computations
from tf2hlo.xla.stages import ticking

_SLICES = (hlo.DynamicSlice, hlo.Gather, hlo.Slice)
_MOST_INDICES = 64
_ROWS_FOR_ALL_THREADS = 128
_LONGEST_NESTED_REDUCTION = 32
_FEW_RESULTS = 4


@dataclass(eq=False, slots=True)
class _Kernel:
    root: Instruction
    position: int
    has_own_nests: bool
    updated: Sequence[Instruction] = ()  # The operands that it overwrites.
    targets: frozenset[Instruction] = frozenset()  # Their storage.
    index: Index = ()
    members: list[Instruction] = field(default_factory=list)  # Users first.
    extra_results: tuple[Instruction, ...] = ()
    has_tiles: bool = False
    has_reductions: bool = False


@dataclass(slots=True)
class _Want:
    """How one kernel reads one instruction."""

    indices: Indices
    depth: int = 0
    guarded: bool = False  # Some indices may lie outside the array.
    repeated: bool = False  # A tiled GEMM reads it, many times and at indices of its own.


def fusion_pass(
    is_tiled: Callable[[Instruction], bool],
    nests_reductions: bool = True,
    packed: Callable[[Computation], set[Instruction]] = lambda computation: set(),
) -> Pass:
    """Afterwards, all that computes is a `Fusion`, a routine or control flow.

    Where threads share the outer reduction only, a long reduction inside it would be one thread's
    work. Such a backend turns `nests_reductions` off. `packed` gives the instructions that its
    GEMMs compute as they read their operands.
    """

    @module_pass("fuse", required=True)
    def fuse(module: HloModule, options: CompilerOptions) -> Computation:
        analysis = IndexAnalysis()

        def run(c: Computation) -> Computation:
            return _Fuser(c, options, analysis, is_tiled, nests_reductions, packed(c)).run()

        return map_computations(module.entry, run)

    return fuse


class _Fuser:
    def __init__(
        self,
        computation: Computation,
        options: CompilerOptions,
        analysis: IndexAnalysis,
        is_tiled: Callable[[Instruction], bool],
        nests_reductions: bool,
        packed: set[Instruction],
    ) -> None:
        self.computation, self.options, self.analysis = computation, options, analysis
        self.nests_reductions, self.packed = nests_reductions, packed
        self.reductions = set(filter(costs.is_reduction, computation.instructions))
        self.tiled = set(filter(is_tiled, self.reductions))
        self.with_own_nests = dict.fromkeys(filter(has_own_nests, computation.instructions))
        self.repeatable = costs.repeatable(computation)
        self.wants: dict[Instruction, dict[_Kernel, _Want]] = defaultdict(dict)
        # The first position at which something other than a kernel needs it in memory.
        self.stored_by: dict[Instruction, float] = {computation.root: math.inf}
        self.kernels: dict[Instruction, _Kernel] = {}
        self.kept: set[Instruction] = set()
        self.positions = {x: number for number, x in enumerate(computation.instructions)}
        users = computation.users() if self.with_own_nests else {}
        self.overwritten_at = {  # How long the first update in place of each array can wait.
            storage_of(target): min(map(self.positions.__getitem__, users[x]), default=math.inf) - 1
            for x in reversed(self.with_own_nests)
            for target in updated_in_place(x)
        }
        self.sliced_until: dict[Instruction, float] = {}  # That, for slices and their views.
        for x in computation.instructions if self.overwritten_at else ():
            if isinstance(x, _SLICES) and storage_of(x.operand) in self.overwritten_at:
                self.sliced_until[x] = self.overwritten_at[storage_of(x.operand)]
            elif costs.is_view(x) and x.operands[0] in self.sliced_until:
                self.sliced_until[x] = self.sliced_until[x.operands[0]]

    def run(self) -> Computation:
        for x in ticking(self.computation.instructions[::-1]):
            self._place(x, self.positions[x])
        return self._rebuild()

    def _place(self, x: Instruction, position: int) -> None:
        wants = self.wants.pop(x, {})
        if not costs.is_computed(x):
            self._keep(x, wants, position)
            return
        joined = {}
        if len(wants) == 1 or costs.is_free(x) or x in self.repeatable or x in self.packed:
            for kernel, want in wants.items():
                if self._can_join(x, kernel, want):
                    joined[kernel] = want
        if x in self.stored_by or len(joined) < len(wants):
            if is_alias(x) or isinstance(x, hlo.Constant):
                self._keep(x, wants, position)
            elif host := self._host_for(x, wants):
                host.extra_results += (x,)
                joined = {host: wants[host]}
            else:
                self._start_kernel(x, position)
                joined = joined if costs.is_rematerializable(x) else {}
        for kernel, want in joined.items():
            self._join(x, kernel, want)

    def _keep(self, x: Instruction, wants: dict[_Kernel, _Want], position: int) -> None:
        self.kept.add(x)
        if x.operands:
            self._store(x.operands, self._needed_by(x, wants, position))

    def _needed_by(self, x: Instruction, wants: dict[_Kernel, _Want], position: int) -> float:
        """Where the operands of an instruction that is no kernel are first needed."""
        if isinstance(x, hlo.Tuple) or is_alias(x):
            return min([self.stored_by.get(x, math.inf), *(k.position for k in wants)])
        return position

    def _store(self, operands: Sequence[Instruction], position: float) -> None:
        for operand in operands:
            self.stored_by[operand] = min(self.stored_by.get(operand, math.inf), position)

    def _can_join(self, x: Instruction, kernel: _Kernel, want: _Want) -> bool:
        if x in kernel.updated:
            return False
        if not x.operands:
            return True
        if x.shape.is_tuple or x in self.with_own_nests or len(want.indices) > _MOST_INDICES:
            return False
        if kernel.targets and not kernel.targets.isdisjoint(map(storage_of, x.operands)):
            return False  # The kernel would read what it is overwriting.
        if isinstance(x, _SLICES) and self.sliced_until.get(x, math.inf) < kernel.position:
            return False  # The update would have to copy the whole array.
        if x in self.reductions and any(
            self.positions[x] < self.sliced_until.get(y, math.inf) < kernel.position
            for y in x.operands
        ):
            return False  # The slice would have to be copied.
        limits = self.options
        full = want.depth > limits.fusion_depth or len(kernel.members) > limits.fused_instructions
        if full and not costs.is_rematerializable(x):
            return False
        if want.repeated:
            return costs.fuses_into_packing(x) or x in self.packed
        if costs.is_free(x):
            return True
        if costs.runs_on_scalars(kernel.root) and not costs.is_cheap(x):
            return False
        if x in self.tiled:
            if kernel.has_tiles or kernel.has_reductions:
                return False
            stored = computed_part(kernel.root), *kernel.extra_results
            whole = all(y.shape.size == x.shape.size for y in stored)
            return whole and self._in_step(x, kernel, want)
        repeats = sum(want.indices.values()) / (estimate(x.shape.size) or 1)
        if isinstance(x, PhiloxElements) and not all(
            costs.shares_blocks(x, *i) for i in want.indices
        ):
            return False
        if x not in self.reductions:
            return repeats <= self.repeatable.get(x, 1.25)
        if kernel.has_tiles or want.guarded or len(want.indices) != 1 or repeats > 1:
            return False
        (index,) = want.indices
        is_nested = not variables_of(*index) <= variables_of(*kernel.index)
        if (
            is_nested
            and not self.nests_reductions
            and costs.row_length(x) > _LONGEST_NESTED_REDUCTION
        ):
            return False
        is_large = estimate(x.operands[0].shape.size) > limits.fused_row_length
        if (
            is_nested
            and is_large
            and dims.at_least(_FEW_RESULTS, dims.product(dims_of(kernel.root)))
        ):
            return False  # Threads share only the results.
        if deepest(index) is deepest(kernel.index) or costs.is_unrolled(x):
            return not (kernel.has_reductions and costs.is_column_reduction(x))
        has_many_rows = estimate(x.shape.size) >= _ROWS_FOR_ALL_THREADS
        longest = self.options.fused_row_length * (2 if has_many_rows else 1)
        return not costs.is_column_reduction(x) and costs.row_length(x) <= longest

    def _in_step(self, x: Instruction, kernel: _Kernel, want: _Want) -> bool:
        """Whether the kernel's loops visit each element of `x` once, in order."""
        if want.guarded or want.repeated or len(want.indices) != 1:
            return False
        if kernel.has_own_nests and not isinstance(kernel.root, Insert):
            return False
        (index,) = want.indices
        return self.analysis.is_in_step(dims_of(computed_part(kernel.root)), x.shape, index)

    def _host_for(self, x: Instruction, wants: dict[_Kernel, _Want]) -> _Kernel | None:
        """The first kernel to want `x`, if it can store `x` too before anything else needs it."""
        host = min(wants, key=lambda kernel: kernel.position, default=None)
        if host is None or self.stored_by.get(x, math.inf) <= host.position or costs.is_free(x):
            return None
        if host.root.shape.is_tuple or host.has_own_nests:
            return None
        if host.has_tiles and x.shape.size != host.root.shape.size:
            return None
        want = wants[host]
        return host if self._can_join(x, host, want) and self._in_step(x, host, want) else None

    def _start_kernel(self, x: Instruction, position: int) -> None:
        kernel = self.kernels[x] = _Kernel(x, position, x in self.with_own_nests)
        if not kernel.has_own_nests:
            (kernel.index,) = whole = self.analysis.whole(dims_of(x))
            self._join(x, kernel, _Want(whole))
            return
        kernel.members.append(x)
        kernel.updated = updated_in_place(x)
        kernel.targets = frozenset(map(storage_of, kernel.updated))
        self._add_reads(x, None, [self._want(y, kernel, _Want({})) for y in x.operands])
        self._store(kernel.updated, position)

    def _join(self, x: Instruction, kernel: _Kernel, user: _Want) -> None:
        kernel.members.append(x)
        if not x.operands:
            return
        # Even an operand that no rule reads is a parameter.
        wants = [self._want(operand, kernel, user) for operand in x.operands]
        if x in self.tiled:
            kernel.has_tiles = True
        elif x in self.reductions:
            kernel.has_reductions = True
        if x in self.tiled or user.repeated:
            for want in wants:
                want.repeated = True
        elif isinstance(x, hlo.Elementwise):
            for want in wants:
                want.indices |= user.indices
        else:
            for index in _as_generated(x, kernel, user):
                self._add_reads(x, index, wants)

    def _want(self, operand: Instruction, kernel: _Kernel, user: _Want) -> _Want:
        wants = self.wants[operand]
        if (want := wants.get(kernel)) is None:
            want = wants[kernel] = _Want({})
        if want.depth <= user.depth:
            want.depth = user.depth + 1
        if user.guarded and operand.shape.rank:
            want.guarded = True
        return want

    def _add_reads(self, x: Instruction, index: Index | None, wants: list[_Want]) -> None:
        for want, reads in zip(wants, self.analysis.reads(x, index), strict=True):
            want.indices |= reads.indices
            want.guarded |= reads.guarded

    def _rebuild(self) -> Computation:
        """Aliases and tuples wait for their first use: a later kernel may store an operand."""
        cloner, old = Cloner(), self.computation
        for x in ticking(old.instructions):
            if kernel := self.kernels.get(x):
                results = (x, *kernel.extra_results)
                inputs, body = _extract(kernel, results)
                fusion = hlo.Fusion(tuple(cloner.clone_all(inputs)), body, source=x.source)
                cloner.bind(x, cloner.add(fusion))
                for number, result in enumerate(results if kernel.extra_results else ()):
                    element = hlo.GetTupleElement(fusion, number, source=result.source)
                    cloner.bind(result, cloner.add(element))
            elif x in self.kept and not (isinstance(x, hlo.Tuple) or is_alias(x)):
                cloner.clone(x)
        return cloner.build(old.name, old.parameters, old.root)


def _as_generated(x: Instruction, kernel: _Kernel, want: _Want) -> Iterable[Index]:
    """The indices of `x`. A kernel with a long reduction writes out a short last axis."""
    is_long = isinstance(x, hlo.Reduce) and may_be_long(x.inputs[0].shape.size)
    short = short_last_axis(dims_of(kernel.root)) if is_long and kernel.index else None
    if not (short and costs.is_column_reduction(x) and (variable := deepest(kernel.index))):
        return want.indices
    return [
        tuple(dims.substitute(i, {variable: place}) for i in index)
        for index in want.indices
        for place in range(short[1])
    ]


def _extract(
    kernel: _Kernel, results: tuple[Instruction, ...]
) -> tuple[list[Instruction], Computation]:
    """A kernel's inputs, and its body over parameters that stand for them."""
    members = dict.fromkeys(reversed(kernel.members))
    inputs = list({y: None for x in members for y in x.operands if y not in members})
    parameters = tuple([hlo.Parameter(number, x.shape) for number, x in enumerate(inputs)])
    cloner = Cloner(zip(inputs, parameters, strict=True))
    cloner.clone_all(members)
    root = cloner.clone(hlo.Tuple(results) if len(results) > 1 else results[0])
    return inputs, Computation("fused", parameters, tuple(cloner.instructions), root)
