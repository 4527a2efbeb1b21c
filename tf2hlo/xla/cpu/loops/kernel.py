"""Kernels that are plain loop nests: element-wise work, reductions, windows and updates."""

from __future__ import annotations

from collections.abc import Container

from tf2hlo.xla.codegen import access, loop_analysis
from tf2hlo.xla.codegen.access import Address, Nest, Store
from tf2hlo.xla.codegen.elementwise.expr import Expr, post_order
from tf2hlo.xla.codegen.indices import Loops, estimate, stride_of, unravel, variables_of
from tf2hlo.xla.codegen.llvm import POINTER, Function, Module, Value, literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.codegen.nests import dims_of, has_own_nests, nests_of, results_of
from tf2hlo.xla.codegen.outlining import instructions_to_outline
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.codegen.short_axes import may_be_long, short_last_axis, unrolled_nest
from tf2hlo.xla.cpu.loops import loop_plan
from tf2hlo.xla.cpu.loops.indirect_prefetch import indirect_rows, prefetch_rows
from tf2hlo.xla.cpu.loops.interleaving import records_in
from tf2hlo.xla.cpu.loops.transposes import TiledNest, crosswise_loads
from tf2hlo.xla.cpu.loops.vector_emitter import VectorEmitter, emit_stores
from tf2hlo.xla.cpu.machine.target import KERNEL_PARAMETERS, Target
from tf2hlo.xla.host.kernel import Kernel, sharable_buffers
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.caching import cached
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.options import options

_COSTLY_CYCLES = 16
_MOST_UNROLLED_OPS = 800


class LoopKernel:
    """Its plan, which becomes a function or a part of one."""

    def __init__(self, kernel: Computation, target: Target) -> None:
        self._target, self._nests = target, _nests(kernel)
        self._plans = [_plan(nest, target, _large_buffers(kernel)) for nest in self._nests]
        self.work = dims.total(plan.work for plan in self._plans)
        self.symbols = sorted(kernel.free_symbols, key=lambda symbol: symbol.key)
        self.may_share: frozenset[tuple[int, int]] = frozenset()
        if not has_own_nests(results_of(kernel)[0]):
            self.may_share = sharable_buffers(self._nests[0].stores, len(kernel.parameters))

    def define(self, module: Module) -> Kernel:
        emitter = VectorEmitter(Function(module, KERNEL_PARAMETERS), self._target)
        tasks: Dim = 0
        for plan in self._plans:
            _emit_share(emitter, plan, tasks)
            tasks += plan.tasks
        sizes = tuple(symbol.dim for symbol in emitter.symbols)
        amounts = tasks, self.work, emitter.scratch_bytes
        return Kernel(module.define(emitter.f, "loop"), sizes, *amounts, may_share=self.may_share)

    @cached
    def _expressions(self) -> list[Expr]:
        return post_order(root for nest in self._nests for root in nest.roots())

    @property
    def operations(self) -> int:
        """About how long its code is."""
        return len(self._expressions) + sum(len(nest.stores) for nest in self._nests)

    @cached
    def is_brief(self) -> bool:
        """Whether it is sure to be done before a launch would have paid."""
        if not isinstance(self.work, int) or self.work > options().inline_kernel_cycles:
            return False
        variables = [v for plan in self._plans if plan.tasks != 0 for v in plan.nest.variables]
        for reduction in loop_analysis.reductions_in(self._expressions):
            variables += reduction.data.variables
        is_fixed = all(isinstance(variable.extent, int) for variable in variables)
        return is_fixed and all(isinstance(plan, _NestPlan) for plan in self._plans)

    def emit_inline(self, e: VectorEmitter) -> None:
        """For a brief one."""
        for plan in self._plans:
            if isinstance(plan, _NestPlan) and plan.tasks != 0:
                with e.f.block() as block:
                    block.is_hoist_barrier = True
                    plan.emit_whole(e)


def _nests(kernel: Computation) -> list[Nest]:
    """A short last loop that cannot merge is written out, so that another one has the lanes."""
    outlined = instructions_to_outline(kernel)
    nests = nests_of(kernel, outlined)
    first = results_of(kernel)[0]
    if has_own_nests(first) or not (axis := short_last_axis(dims_of(first))):
        return nests
    (nest,) = nests
    last, roots = loop_analysis.loops_of(nest)[-1], nest.roots()
    cycles, size = loop_analysis.cycles(roots), axis[1]
    # Half a vector or more at a time beats the shuffles, unless each element takes much work.
    pays = (size < 4 or cycles >= _COSTLY_CYCLES) and may_be_long(
        dims.product(dims_of(first)) * cycles
    )
    if last.merged or not pays or size * len(post_order(roots)) > _MOST_UNROLLED_OPS:
        return nests
    return [unrolled_nest(kernel, *axis, outlined)]


def _large_buffers(kernel: Computation) -> set[int]:
    shapes = [*(x.shape for x in kernel.parameters), *kernel.root.shape.leaves()]
    most = options().cached_table_bytes
    return {n for n, shape in enumerate(shapes) if not dims.at_least(most, shape.byte_size)}


def _plan(nest: Nest, target: Target, large: Container[int] = ()) -> _NestPlan | TiledNest:
    loops = loop_analysis.loops_of(nest)
    crosswise = crosswise_loads(nest, loops)
    if crosswise:
        return TiledNest(nest, loops, *crosswise, target)
    return _NestPlan(nest, loops, target, large)


def emit_nest(e: VectorEmitter, nest: Nest) -> None:
    """All of it, inside another kernel, on whose variables its extents may depend."""
    plan = _plan(nest, e.target)
    with e.f.block() as block:
        block.is_hoist_barrier = True
        if isinstance(plan, TiledNest):
            plan.emit_tasks(e, literal(0), e.first_index(plan.tasks))
        else:
            plan.emit_whole(e)
    e.kept, e.siblings, e.records = frozenset(), {}, {}


def _emit_share(e: VectorEmitter, plan: _NestPlan | TiledNest, first_task: Dim) -> None:
    """Emits those of the caller's tasks that belong to one nest."""
    f = e.f
    with f.block() as block:
        block.holds_back = 0  # Nothing of an empty nest may run.
        begin, end = (f.binary("sub", x, e.first_index(first_task)) for x in f.parameters[2:4])
        begin = f.intrinsic("smax", begin, 0)
        end = f.intrinsic("smin", end, e.first_index(plan.tasks))
        with f.when(f.compare("slt", begin, end)):
            f.blocks[-1].holds_back = 0
            plan.emit_tasks(e, begin, end)


class _NestPlan:
    """A task is one trip of the outer loops, and a block of trips of the next."""

    def __init__(
        self, nest: Nest, loops: list[Loop], target: Target, large: Container[int]
    ) -> None:
        self.nest, self.loops, self.roots = nest, loops, nest.roots()
        self.prefetched = indirect_rows(nest, loops, large)
        reductions = loop_analysis.reductions_in(post_order(self.roots))
        self.lanes = 1
        if self.loops and self.loops[-1].variable not in nest.serial:
            inner = self.loops[-1]
            varying = [
                reduction for reduction in reductions if inner.variable in reduction.variables
            ]
            if not any(
                loop_plan.prefers_own_lanes(reduction, inner, target) for reduction in varying
            ):
                self.lanes = loop_plan.lane_count(self.roots, inner, target)
        # Loops are shared out from the outermost, up to an order or a row's reduction.
        divisible = 0
        for loop in self.loops:
            whole = any(loop.variable not in reduction.variables for reduction in reductions)
            if whole or loop.variable in nest.serial:
                break
            divisible += 1
        self._divide(divisible, target)

    def _divide(self, divisible: int, target: Target) -> None:
        inner = self.loops[-1].variable if self.loops else None
        native = target.vector_bytes // 4
        vectorised = self.lanes > 1 or inner is None or inner not in self.nest.serial
        per_element = (loop_analysis.cycles(self.roots, inner) + 1) / (
            2 * native if vectorised else 2
        )
        if divisible < len(self.loops):
            per_element *= 3  # For the reductions of each row.
        elements = dims.product(loop.extent for loop in self.loops)
        self.work = elements * max(round(per_element * 16), 1) // 16
        self.outer, self.block = divisible - 1, 1
        while self.outer >= 0:
            inside = dims.product(loop.extent for loop in self.loops[self.outer + 1 :])
            trip = per_element * max(estimate(inside), 1)
            step = self.lanes if self.outer == len(self.loops) - 1 else 1
            self.block = max(round(options().loop_task_cycles / trip / step), 1) * step
            if not self.outer or self.block < estimate(self.loops[self.outer].extent):
                break
            self.outer -= 1
        self.counts = [loop.extent for loop in self.loops[: self.outer + 1]]
        if self.counts:
            self.counts[-1] = dims.ceildiv(self.counts[-1], self.block)
        rest = [dims.clamp(0, loop.extent, 1) for loop in self.loops[self.outer + 1 :]]
        self.tasks = dims.product(self.counts + rest)

    def _prepare(self, e: VectorEmitter) -> None:
        inner = self.loops[-1].variable if self.loops else None
        e.kept = loop_plan.kept_between_loops(self.roots, inner)
        e.siblings = loop_analysis.sibling_reductions(self.roots)
        e.records = records_in(post_order(self.roots), inner) if inner else {}

    def emit_whole(self, e: VectorEmitter) -> None:
        self._prepare(e)
        if self._is_better_as_scalars():
            self._emit_written_out(e, self.loops)
        else:
            self._emit_from(e, 0, None)

    def _is_better_as_scalars(self) -> bool:
        """Vectors that must be gathered, or are mostly empty, would keep an array in memory."""
        everything, elements = post_order(self.roots), dims.product(x.extent for x in self.loops)
        if not (self.loops and isinstance(elements, int)):
            return False
        if elements * len(everything) > _MOST_UNROLLED_OPS:
            return False
        inner, loads = self.loops[-1], (x.data for x in everything if x.op == "load")
        addresses = (*loads, *(store.address for store in self.nest.stores))
        is_plain = all(
            stride_of(x.offset, inner.variable) in (0, 1) and not x.guard for x in addresses
        )
        return not is_plain or (len(self.loops) > 1 and dims.at_least(3, inner.extent))

    def _emit_written_out(self, e: VectorEmitter, loops: list[Loop]) -> None:
        if not loops:
            emit_stores(e, self.nest.stores)
            return
        for position in range(estimate(loops[0].extent)):
            with e.f.block():
                e.enter(loops[0], literal(position))
                self._emit_written_out(e, loops[1:])

    def emit_tasks(self, e: VectorEmitter, begin: Value, end: Value) -> None:
        f = e.f
        self._prepare(e)
        if self.outer < 0:
            self._emit_from(e, 0, None)
        elif self.outer == 0:
            self._emit_from(e, 0, self._part(e, begin, end))
        else:
            (task,), _ = Loops().nest([dims.maximum(dims.product(self.counts), 2)])
            with f.loop(begin, end) as position:
                e.bind({task: position})
                *places, block = map(e.first_index, unravel(task.dim, self.counts))
                for loop, place in zip(self.loops, places, strict=False):
                    e.enter(loop, place)
                self._emit_from(e, self.outer, self._part(e, block, f.add(block, 1)))

    def _part(self, e: VectorEmitter, first: Value, last: Value) -> tuple[Value, Value]:
        start, stop = (e.f.binary("mul", block, self.block) for block in (first, last))
        return start, e.f.intrinsic("smin", stop, e.first_index(self.loops[self.outer].extent))

    def _emit_from(self, e: VectorEmitter, level: int, part: tuple[Value, Value] | None) -> None:
        if level == len(self.loops):
            emit_stores(e, self.nest.stores)
            return
        loop = self.loops[level]
        if level < len(self.loops) - 1:
            with e.f.loop(*(part or (0, e.first_index(loop.extent)))) as position:
                if self.prefetched and level == len(self.loops) - 2:
                    prefetch_rows(e, self.prefetched, loop, self.loops[-1], position)
                e.enter(loop, position)
                self._emit_from(e, level + 1, None)
            return
        inner = [s for s in self.nest.stores if self._is_inner(s, loop)]
        # The rows' reductions come first, in order, so that each finds what the others left.
        for reduction in loop_analysis.reductions_in(post_order(self.roots)):
            if loop.variable not in reduction.variables and all(map(e.find, reduction.variables)):
                e.value(reduction)
        emit_stores(e, [store for store in self.nest.stores if store not in inner])
        addresses = [store.address for store in inner]
        # A scan's running value stays in a register.
        stored = self._stored_last_trip(loop)
        running = {x: e.f.slot(literal(0, x.dtype)) for x in stored}

        def body() -> None:
            e.bind({x: slot.get() for x, slot in running.items()})
            emit_stores(e, inner)
            for x, value in stored.items():
                running[x].set(e.value(value))

        e.vector_loop(loop, self.lanes, self.roots, body, part, addresses)

    def _stored_last_trip(self, loop: Loop) -> dict[Expr, Expr]:
        """The loads of what the trip before has stored, which give zero on the first."""
        if self.nest.serial != {loop.variable}:
            return {}
        before = loop.variable.dim - 1
        stored = {
            Address(buffer, dims.substitute(offset, {loop.variable: before}), (before,)): value
            for (buffer, offset, guard), value in self.nest.stores
            if not guard
        }
        loads = (x for x in post_order(self.roots) if x.op == "load")
        return {x: stored[x.data] for x in loads if x.data in stored}

    def _is_inner(self, store: Store, loop: Loop) -> bool:
        return bool(self.nest.serial) or loop.variable in variables_of(store.address.offset)


def emit_comparator(comparator: Computation, module: Module, target: Target) -> str:
    """A sort's comparator, as `tf2hlo_comparator` in runtime.h."""
    f = Function(module, (POINTER, dtypes.S64, dtypes.S64), "i32")
    emitter, loops = VectorEmitter(f, target), Loops()
    length = dims.new_size()
    variables, index = loops.nest([length, length])
    emitter.bind(dict(zip(variables, f.parameters[1:], strict=True)))
    arguments = [
        access.load(number // 2, Shape(parameter.shape.dtype, (length,)), (index[number % 2],))
        for number, parameter in enumerate(comparator.parameters)
    ]
    (before,) = Reader(loops).at().call(comparator, arguments)
    f.line(f"ret {f.int_cast(emitter.value(before), dtypes.S32)}")
    return module.define(f, "comparator")
