"""Groups instructions into kernels.

Working back from the results, each instruction learns the indices at which each kernel wants it.
It joins a kernel if it would then be computed about once for each of its elements, or is cheap
enough to repeat. A row's sum is wanted once for each row, so softmax becomes one kernel.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from tf2hlo.xla.codegen import access, expr
from tf2hlo.xla.codegen.access import Guard
from tf2hlo.xla.codegen.expr import Element
from tf2hlo.xla.codegen.indices import Index, Loops, deepest, estimate, ravel, variables_of
from tf2hlo.xla.codegen.nests import (
    dims_of,
    has_own_nests,
    outer_index,
    own_nests,
    updated_in_place,
)
from tf2hlo.xla.codegen.reader import At, element
from tf2hlo.xla.codegen.short_axes import may_be_long, short_last_axis
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes import fusion_costs as costs
from tf2hlo.xla.passes.aliasing import is_alias, storage_of
from tf2hlo.xla.passes.pipeline import Pass, computation_pass

_MOST_INDICES = 64
_LONGEST_NESTED_REDUCTION = 32


@dataclass(eq=False)
class _Kernel:
    root: Instruction
    position: int
    loops: Loops = field(default_factory=Loops)
    index: Index = ()
    members: list[Instruction] = field(default_factory=list)  # Users first.
    extra_results: list[Instruction] = field(default_factory=list)
    has_tiles: bool = False
    has_reductions: bool = False
    targets: frozenset[Instruction] = frozenset()


@dataclass
class _Want:
    """How one kernel reads one instruction."""

    indices: dict[Index, None] = field(default_factory=dict)
    depth: int = 0
    guarded: bool = False  # Some indices may lie outside the array.
    repeated: bool = False  # A tiled GEMM reads it, many times and at indices of its own.


def fusion_pass(is_tiled: Callable[[Instruction], bool], nests_reductions: bool = True) -> Pass:
    """Afterwards, all that computes is a `Fusion`, a routine or control flow.

    Where threads share the outer reduction only, a long reduction inside it would be one thread's
    work. Such a backend turns `nests_reductions` off.
    """

    @computation_pass("fuse", required=True)
    def fuse(computation: Computation, options: CompilerOptions) -> Computation:
        return _Fuser(computation, options, is_tiled, nests_reductions).run()

    return fuse


class _Fuser:
    def __init__(
        self,
        computation: Computation,
        options: CompilerOptions,
        is_tiled: Callable[[Instruction], bool],
        nests_reductions: bool,
    ) -> None:
        self.computation, self.options = computation, options
        self.is_tiled, self.nests_reductions = is_tiled, nests_reductions
        self.repeatable = costs.repeatable(computation)
        self.wants: dict[Instruction, dict[_Kernel, _Want]] = defaultdict(dict)
        # The first position at which something other than a kernel needs it in memory.
        self.stored_by: dict[Instruction, float] = {computation.root: math.inf}
        self.kernels: dict[Instruction, _Kernel] = {}
        self.kept: set[Instruction] = set()
        self.overwritten_at = {  # The first update in place of each array.
            storage_of(target): position
            for position, x in reversed(list(enumerate(computation.instructions)))
            for target in updated_in_place(x)
        }

    def run(self) -> Computation:
        for position, x in reversed(list(enumerate(self.computation.instructions))):
            self._place(x, position)
        return self._rebuild()

    def _place(self, x: Instruction, position: int) -> None:
        wants = self.wants.pop(x, {})
        if not costs.is_computed(x):
            self.kept.add(x)
            self._store(x.operands, self._needed_by(x, wants, position))
            return
        joined = {k: w for k, w in wants.items() if self._can_join(x, k, w)}
        if len(wants) > 1 and not (costs.is_free(x) or x in self.repeatable):
            joined = {}
        if x in self.stored_by or len(joined) < len(wants):
            if is_alias(x):
                self.kept.add(x)
                self._store(x.operands, self._needed_by(x, wants, position))
            elif host := self._host_for(x, wants):
                host.extra_results.append(x)
                joined = {host: wants[host]}
            else:
                self._start_kernel(x, position)
                joined = joined if costs.is_generated(x) else {}
        for kernel, want in joined.items():
            self._join(x, kernel, want)

    def _needed_by(self, x: Instruction, wants: dict[_Kernel, _Want], position: int) -> float:
        """Where the operands of an instruction that is no kernel are first needed."""
        if isinstance(x, hlo.Tuple) or is_alias(x):
            return min([self.stored_by.get(x, math.inf), *(k.position for k in wants)])
        return position

    def _store(self, operands: tuple[Instruction, ...], position: float) -> None:
        for operand in operands:
            self.stored_by[operand] = min(self.stored_by.get(operand, math.inf), position)

    def _can_join(self, x: Instruction, kernel: _Kernel, want: _Want) -> bool:
        if x in updated_in_place(kernel.root):
            return False
        if not x.operands:
            return True
        if x.shape.is_tuple or has_own_nests(x):
            return False
        if any(storage_of(operand) in kernel.targets for operand in x.operands):
            return False  # The kernel would read what it is overwriting.
        if isinstance(x, hlo.DynamicSlice | hlo.Gather | hlo.Slice) and (
            self.overwritten_at.get(storage_of(x.operand), math.inf) < kernel.position
        ):
            return False  # The update would have to copy the whole array.
        full = (
            want.depth > self.options.fusion_depth
            or len(kernel.members) > self.options.fused_instructions
        )
        if (full and not costs.is_generated(x)) or len(want.indices) > _MOST_INDICES:
            return False
        if want.repeated:
            return costs.packs_freely(x)
        if costs.is_free(x):
            return True
        if self.is_tiled(x):
            takes_epilogue = not (
                kernel.has_tiles or kernel.has_reductions or has_own_nests(kernel.root)
            )
            whole = all(y.shape.size == x.shape.size for y in (kernel.root, *kernel.extra_results))
            return takes_epilogue and whole and self._in_step(x, kernel, want)
        evaluations = sum(v.trips if (v := deepest(index)) else 1 for index in want.indices)
        repeats = evaluations / max(estimate(x.shape.size), 1)
        if not costs.is_reduction(x):
            return repeats <= (self.repeatable.get(x, 1.25))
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
        if deepest(index) is deepest(kernel.index) or costs.is_unrolled(x):
            return not (kernel.has_reductions and costs.is_column_reduction(x))
        return (
            not costs.is_column_reduction(x)
            and costs.row_length(x) <= self.options.fused_row_length
        )

    def _in_step(self, x: Instruction, kernel: _Kernel, want: _Want) -> bool:
        """Whether the kernel's loops visit each element of `x` once, in order."""
        if want.guarded or want.repeated or len(want.indices) != 1 or has_own_nests(kernel.root):
            return False
        own = outer_index(kernel.index, dims_of(kernel.root), x.shape)
        (index,) = want.indices
        return own is not None and ravel(own, x.shape.dims) == ravel(index, x.shape.dims)

    def _host_for(self, x: Instruction, wants: dict[_Kernel, _Want]) -> _Kernel | None:
        """The first kernel to want `x`, if it can store `x` too before anything else needs it."""
        host = min(wants, key=lambda kernel: kernel.position, default=None)
        if host is None or self.stored_by.get(x, math.inf) <= host.position or costs.is_free(x):
            return None
        if host.root.shape.is_tuple or (host.has_tiles and x.shape.size != host.root.shape.size):
            return None
        want = wants[host]
        return host if self._can_join(x, host, want) and self._in_step(x, host, want) else None

    def _start_kernel(self, x: Instruction, position: int) -> None:
        kernel = self.kernels[x] = _Kernel(x, position)
        if not has_own_nests(x):
            kernel.index = kernel.loops.nest(dims_of(x))[1]
            self._join(x, kernel, _Want({kernel.index: None}))
            return
        targets = tuple(updated_in_place(x))
        kernel.members.append(x)
        kernel.targets = frozenset(map(storage_of, targets))
        own_nests(x, self._recorder(kernel, _Want(), ()), 0)
        for operand in x.operands:
            self._want(operand, kernel, _Want())
        self._store(targets, position)

    def _join(self, x: Instruction, kernel: _Kernel, want: _Want) -> None:
        kernel.members.append(x)
        tiled = self.is_tiled(x)
        kernel.has_tiles |= tiled
        kernel.has_reductions |= costs.is_reduction(x) and not tiled
        if tiled or want.repeated:
            for operand in x.operands:
                self._want(operand, kernel, want).repeated = True
        elif isinstance(x, hlo.Elementwise):
            for operand in x.operands:
                self._want(operand, kernel, want).indices.update(want.indices)
        elif x.operands:
            for index in _as_generated(x, kernel, want):
                element(x, self._recorder(kernel, want, index))
        for operand in x.operands:  # Even one that no rule reads is a parameter.
            self._want(operand, kernel, want)

    def _want(self, operand: Instruction, kernel: _Kernel, user: _Want) -> _Want:
        want = self.wants[operand].setdefault(kernel, _Want())
        want.depth = max(want.depth, user.depth + 1)
        want.guarded |= user.guarded and operand.shape.rank > 0
        return want

    def _recorder(self, kernel: _Kernel, user: _Want, index: Index) -> At:
        """Runs a rule only to see what it reads."""

        def record(operand: Instruction, where: Index, guard: Guard) -> Element:
            want = self._want(operand, kernel, user)
            want.indices[where] = None
            want.guarded |= bool(guard)
            variables = variables_of(*where)
            parts = access.load(0, operand.shape.with_dims(()), ())
            return tuple(expr.node("unknown", p.dtype, (), object(), variables) for p in parts)

        return At(kernel.loops, record, index)

    def _rebuild(self) -> Computation:
        new: dict[Instruction, Instruction] = {}
        ordered: list[Instruction] = []

        def stored(x: Instruction) -> Instruction:
            """Aliases and tuples wait for their first use: a later kernel may store an operand."""
            if x not in new:
                new[x] = x.with_operands([stored(operand) for operand in x.operands])
                ordered.append(new[x])
            return new[x]

        for x in self.computation.instructions:
            if x in self.kernels:
                results = [x, *self.kernels[x].extra_results]
                inputs, body = _extract(self.kernels[x], results)
                new[x] = fusion = hlo.Fusion(tuple(map(stored, inputs)), body, source=x.source)
                ordered.append(fusion)
                for number, result in enumerate(results if len(results) > 1 else []):
                    new[result] = hlo.GetTupleElement(fusion, number, source=result.source)
                    ordered.append(new[result])
            elif x in self.kept and not (isinstance(x, hlo.Tuple) or is_alias(x)):
                stored(x)
        root = stored(self.computation.root)
        return Computation.of(self.computation.name, self.computation.parameters, ordered, root)


def _as_generated(x: Instruction, kernel: _Kernel, want: _Want) -> list[Index]:
    """The indices of `x`. A kernel with a long reduction writes out a short last axis."""
    is_long = isinstance(x, hlo.Reduce) and may_be_long(x.inputs[0].shape.size)
    short = short_last_axis(dims_of(kernel.root)) if is_long and kernel.index else None
    if not (short and costs.is_column_reduction(x) and (variable := deepest(kernel.index))):
        return list(want.indices)
    return [
        tuple(dims.substitute(i, {variable: place}) for i in index)
        for index in want.indices
        for place in range(short[1])
    ]


def _extract(kernel: _Kernel, results: list[Instruction]) -> tuple[list[Instruction], Computation]:
    """A kernel's inputs, and its body over parameters that stand for them."""
    members = set(kernel.members)
    operands = (operand for x in reversed(kernel.members) for operand in x.operands)
    inputs = [x for x in dict.fromkeys(operands) if x not in members]
    parameters = [hlo.Parameter(number, x.shape) for number, x in enumerate(inputs)]
    inner: dict[Instruction, Instruction] = dict(zip(inputs, parameters, strict=True))
    for x in reversed(kernel.members):
        inner[x] = x.with_operands([inner[operand] for operand in x.operands])
    instructions = list(inner.values())
    if len(results) > 1:
        instructions.append(hlo.Tuple(tuple(inner[x] for x in results)))
    return inputs, Computation("fused", tuple(parameters), tuple(instructions), instructions[-1])
