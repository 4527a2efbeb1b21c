"""From a module to a program for one CPU target."""

from __future__ import annotations

import contextlib

from tf2hlo.xla.codegen.llvm import SplitModule
from tf2hlo.xla.cpu.generator import KernelGenerator, Tuner
from tf2hlo.xla.cpu.guards import GuardedProgram
from tf2hlo.xla.cpu.host import CpuProgram
from tf2hlo.xla.cpu.machine.object_builder import ObjectBuilder
from tf2hlo.xla.cpu.options import cpu_options
from tf2hlo.xla.cpu.passes import CPU_PASSES
from tf2hlo.xla.cpu.program import CompiledProgram, aligned
from tf2hlo.xla.cpu.runtime import native
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.dump import Dump
from tf2hlo.xla.stages import stage


@stage("other")
def compile_program(
    module: HloModule, options: CompilerOptions | None = None, tune: Tuner | None = None
) -> CompiledProgram:
    options = cpu_options(module, options)
    objects = ObjectBuilder(options, native.default_threads())
    with options.in_force(), contextlib.closing(objects):
        optimised, ir = CPU_PASSES.run(module, options), SplitModule(objects.add)
        with stage("host-program"):
            kind = GuardedProgram if options.guard_pages else CpuProgram
            host = kind(optimised, KernelGenerator(ir, options, tune))
        with stage("llvm"):
            Dump(options.dump_dir).text("kernels.ll", ir.text)
            code = objects.finish()
    generated = {entry.symbol for entry in host.entries if entry.is_generated}
    generated |= {k.symbol for k in host.kernels.values() if k.generated and k.symbol}
    generated |= {function for k in host.kernels.values() for function in k.functions}
    return CompiledProgram(
        target=options.target.name,
        code=code,
        generated=sorted(generated),
        kernels=[entry.symbol for entry in host.entries],
        descriptions=[entry.description for entry in host.entries],
        steps=host.writer.steps,
        registers=host.writer.registers,
        texts=host.writer.texts,
        constants=[c if isinstance(c, str) else aligned(c) for c in host.constants],
        slot_count=host.memory.slot_count,
        widest_launch=host.widest_launch,
        arena_bytes=host.memory.arena.size,
    )
