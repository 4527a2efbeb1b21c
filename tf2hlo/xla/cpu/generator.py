"""Chooses and emits the kernel for each fusion and routine."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Hashable

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.llvm import Function, Module
from tf2hlo.xla.cpu.attention.kernel import attention_kernel
from tf2hlo.xla.cpu.gemm.kernel import GemmKernel
from tf2hlo.xla.cpu.gemm.micro_kernels import choose
from tf2hlo.xla.cpu.gemm.plan import FEW_ROWS, Setting, is_tiled
from tf2hlo.xla.cpu.gemm.strip import emit_strip_kernel
from tf2hlo.xla.cpu.loops.kernel import LoopKernel, emit_comparator
from tf2hlo.xla.cpu.machine.target import KERNEL_PARAMETERS
from tf2hlo.xla.cpu.routines import routine_call
from tf2hlo.xla.cpu.streaming.choice import streamer
from tf2hlo.xla.host.kernel import Kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Attention
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.rewrite import structure
from tf2hlo.xla.stages import stage

Tuner = Callable[[hlo.Fusion, Setting], Setting]


class KernelGenerator:
    """Equal fusions get one kernel."""

    def __init__(self, module: Module, options: CompilerOptions, tune: Tuner | None = None) -> None:
        self.target, self.module = options.target, module
        self._threads, self._tune = options.threads, tune
        self.shared_constants: Container[Hashable] = ()  # The `bits` of those never to repack.
        self._generated: dict[Hashable, Kernel] = {}
        self._plans: dict[Hashable, LoopKernel] = {}  # By structure.
        self._plan_of: dict[Instruction, LoopKernel] = {}

    @stage("emit-ir")
    def __call__(self, x: Instruction) -> Kernel:
        if isinstance(x, hlo.Routine):
            call = routine_call(x)
            called: tuple[str, ...] = ()
            if call.comparator:
                called = (emit_comparator(call.comparator, self.module, self.target),)
            elif call.strip_dtype is not None:
                called = (emit_strip_kernel(call.strip_dtype, self.module, self.target),)
            amounts = call.tasks, call.work, call.scratch_bytes
            return Kernel(call.symbol, call.sizes, *amounts, functions=called, generated=False)
        assert isinstance(x, hlo.Fusion)
        if isinstance(x, Attention):
            if (form := structure(x.calls)) not in self._generated:
                self._generated[form] = attention_kernel(x.calls, self.module, self.target)
            return self._generated[form]
        if plan := self.loop_kernel(x):
            if plan not in self._generated:
                self._generated[plan] = plan.define(self.module)
            return self._generated[plan]
        hero = next(filter(is_tiled, x.calls.instructions))
        assert isinstance(hero, DotOrConvolution)
        constants = _constant_weights(x, hero, self.shared_constants)
        if (key := (structure(x.calls), constants)) not in self._generated:
            self._generated[key] = self._gemm(x, hero, Setting(self._threads, constants))
        return self._generated[key]

    @stage("emit-ir")
    def loop_kernel(self, x: Instruction) -> LoopKernel | None:
        """The plan of a fusion that has no tiled GEMM."""
        if x not in self._plan_of:
            if type(x) is not hlo.Fusion or any(map(is_tiled, x.calls.instructions)):
                return None
            if (key := structure(x.calls)) not in self._plans:
                self._plans[key] = LoopKernel(x.calls, self.target)
            self._plan_of[x] = self._plans[key]
        return self._plan_of[x]

    def work(self, x: Instruction) -> Dim:
        return (self.loop_kernel(x) or self(x)).work

    def _gemm(self, x: hlo.Fusion, hero: DotOrConvolution, setting: Setting) -> Kernel:
        """Where only the run can tell whether the rows are few, each case gets a kernel."""
        kernel = functools.partial(GemmKernel, x.calls, hero, self.module, self.target, streamer)
        setting = self._tune(x, setting) if self._tune else setting
        usual = kernel(setting, choose(hero, self.target)).emit()
        rows = dims.product(contraction_of(hero).rows)
        if isinstance(rows, int) or isinstance(hero, hlo.Convolution) or usual.repacked:
            return usual
        fewest = dims.substitute(rows, dict.fromkeys(rows.symbols, 1))
        if fewest not in range(FEW_ROWS + 1) or dims.at_least(FEW_ROWS, rows):
            return usual
        setting = setting._replace(few_rows=True, constants=frozenset())
        few = kernel(setting, choose(hero, self.target, few_rows=True)).emit(usual.functions)
        return self._either(dims.clamp(0, FEW_ROWS + 1 - rows, 1), few, usual)

    def _either(self, first_runs: Dim, first: Kernel, second: Kernel) -> Kernel:
        """`first_runs` is 1 or 0. The functions of the first begin with those of the second."""
        f = Function(self.module, KERNEL_PARAMETERS)
        buffers, sizes, *others = f.parameters
        choice = f.load(sizes, dtypes.S64)
        for flag, kernel, start in ((1, first, 1), (0, second, 1 + len(first.sizes))):
            with f.when(f.compare("eq", choice, flag)):
                f.call(kernel.symbol, None, 1, buffers, f.offset(sizes, dtypes.S64, start), *others)
        return Kernel(
            self.module.define(f, "either"),
            (first_runs, *first.sizes, *second.sizes),
            first_runs * first.tasks + (1 - first_runs) * second.tasks,
            first_runs * first.work + (1 - first_runs) * second.work,
            dims.maximum(first.scratch_bytes, second.scratch_bytes),
            functions=first.functions,
            may_share=first.may_share & second.may_share,
            is_gemm=True,
            weights=second.weights,
        )


def _constant_weights(
    x: hlo.Fusion, hero: DotOrConvolution, shared: Container[Hashable]
) -> frozenset[int]:
    """The argument behind the right operand, if it is a constant that nothing else here reads."""
    users, source = x.calls.users(), hero.rhs
    while len(users[source]) == 1 and source is not hero.lhs:
        if isinstance(source, hlo.Parameter):
            given = x.arguments[source.number]
            is_own = isinstance(given, hlo.Constant) and given.bits not in shared
            return frozenset([source.number] if is_own else [])
        if len(source.operands) != 1:
            break
        source = source.operands[0]
    return frozenset()
