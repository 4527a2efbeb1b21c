"""From a module to a program for one CPU target."""

from __future__ import annotations

from tqdm import tqdm

from tf2hlo.xla.cpu.generator import KernelGenerator, Tuner
from tf2hlo.xla.cpu.guards import GuardedProgram
from tf2hlo.xla.cpu.host import CpuProgram
from tf2hlo.xla.cpu.machine.object_code import compile_object
from tf2hlo.xla.cpu.options import cpu_options
from tf2hlo.xla.cpu.passes import CPU_PASSES
from tf2hlo.xla.cpu.program import CompiledProgram, aligned
from tf2hlo.xla.host.kernel import Kernel
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.dump import Dump

_QUIET_SECONDS = 2  # A longer compilation shows its progress on a terminal.


class _Progress(tqdm):
    monitor_interval = 0  # No thread of its own.


def compile_program(
    module: HloModule, options: CompilerOptions | None = None, tune: Tuner | None = None
) -> CompiledProgram:
    options = cpu_options(module, options)
    target, generator = options.target, KernelGenerator(options, tune)
    shown = {"unit": " kernels", "delay": _QUIET_SECONDS, "disable": None, "leave": False}
    with options.in_force(), _Progress(desc=f"compiling {module.name}", **shown) as progress:

        def kernel_of(x: Instruction) -> Kernel:
            progress.update()
            return generator(x)

        kind = GuardedProgram if options.guard_pages else CpuProgram
        host = kind(CPU_PASSES.run(module, options), kernel_of)
        kernels = [host.kernels[x] for x in host.launches]
        generated = {k.symbol for k in kernels if k.generated}
        generated |= {k.comparator for k in kernels if k.comparator}
        progress.set_postfix_str("machine code", refresh=False)
        progress.update(0)
        dump = Dump(options.dump_dir)
        code = compile_object(generator.module.text(), target, dump) if generated else b""
    return CompiledProgram(
        target=target.name,
        code=code,
        generated=sorted(generated),
        kernels=host.symbols(),
        descriptions=host.descriptions(),
        steps=host.writer.steps,
        registers=host.writer.registers,
        texts=host.writer.texts,
        constants=[c if isinstance(c, str) else aligned(c) for c in host.constants],
        slot_count=host.memory.slot_count,
        widest_launch=host.widest_launch,
        arena_bytes=host.memory.arena.size,
    )
