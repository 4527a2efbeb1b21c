"""From a module to a program for one CPU target."""

from __future__ import annotations

from collections.abc import Hashable

from tqdm import tqdm

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.cpu import native
from tf2hlo.xla.cpu.amx_kernel import AmxKernel, suits_amx
from tf2hlo.xla.cpu.explain import describe_kernel
from tf2hlo.xla.cpu.host import HostProgram
from tf2hlo.xla.cpu.kernel import Kernel
from tf2hlo.xla.cpu.loop_kernel import emit_comparator, emit_loop_kernel
from tf2hlo.xla.cpu.machine_code import compile_object
from tf2hlo.xla.cpu.product_kernel import ProductKernel
from tf2hlo.xla.cpu.product_plan import is_tiled
from tf2hlo.xla.cpu.program import CompiledProgram
from tf2hlo.xla.cpu.routines import routine_call
from tf2hlo.xla.cpu.target import Target
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.dump import Dump
from tf2hlo.xla.passes.pipeline import optimise
from tf2hlo.xla.passes.rewrite import structure

_QUIET_SECONDS = 2  # A longer compilation shows its progress on a terminal.


class _Progress(tqdm):
    monitor_interval = 0  # No thread of its own.


class KernelGenerator:
    """Equal fusions get one kernel."""

    def __init__(self, target: Target, precision: str) -> None:
        self.target, self.precision, self.module = target, precision, Module()
        self._generated: dict[Hashable, Kernel] = {}

    def __call__(self, x: Instruction) -> Kernel:
        if isinstance(x, hlo.Routine):
            call = routine_call(x)
            order = call.comparator and emit_comparator(call.comparator, self.module, self.target)
            amounts = call.tasks, call.work, call.scratch_bytes
            return Kernel(call.symbol, call.sizes, *amounts, comparator=order, generated=False)
        (body,) = x.computations
        if (key := structure(body)) not in self._generated:
            product = next(filter(is_tiled, body.instructions), None)
            if isinstance(product, hlo.Dot | hlo.Convolution):
                on_amx = suits_amx(product, self.target, self.precision)
                kind, threads = AmxKernel if on_amx else ProductKernel, native.default_threads()
                kernel = kind(body, product, self.module, self.target, threads).emit()
            else:
                kernel = emit_loop_kernel(body, self.module, self.target)
            self._generated[key] = kernel
        return self._generated[key]


def compile_program(module: HloModule, target: Target) -> CompiledProgram:
    dump, generator = Dump(module.name), KernelGenerator(target, module.precision)
    shown = {"unit": " kernels", "delay": _QUIET_SECONDS, "disable": None, "leave": False}
    with _Progress(desc=f"compiling {module.name}", **shown) as progress:

        def kernel_of(x: Instruction) -> Kernel:
            progress.update()
            return generator(x)

        host = HostProgram(optimise(module, is_tiled, dump), kernel_of)
        kernels = [host.kernels[x] for x in host.launches]
        generated = {k.symbol for k in kernels if k.generated}
        generated |= {k.comparator for k in kernels if k.comparator}
        progress.set_postfix_str("machine code", refresh=False)
        progress.update(0)
        code = compile_object(generator.module.text(), target, dump) if generated else b""
    return CompiledProgram(
        target=target.name,
        code=code,
        generated=sorted(generated),
        kernels=[kernel.symbol for kernel in kernels],
        descriptions=[describe_kernel(x) for x in host.launches],
        steps=host.writer.steps,
        registers=host.writer.registers,
        texts=host.writer.texts,
        constants=host.constants,
        slot_count=host.slot_count,
        widest_launch=host.widest_launch,
        arena_bytes=host.arena.size,
    )
