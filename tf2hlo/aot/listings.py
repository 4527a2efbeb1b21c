"""What the CPU backend makes of a module, as text to read."""

import json

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.cpu.generator import KernelGenerator
from tf2hlo.xla.cpu.host import CpuProgram
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.cpu.options import cpu_options
from tf2hlo.xla.cpu.passes import CPU_PASSES
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.options import options_for
from tf2hlo.xla.profile import kernel_line


def fused(module: HloModule, target: Target) -> HloModule:
    return CPU_PASSES.run(module, options_for(module, target=target))


def llvm_of(module: HloModule, target: Target) -> str:
    """The kernels, under a list of their launches. Most steps between them are data."""
    options = cpu_options(module, options_for(module, target=target))
    generator = KernelGenerator(Module(), options)
    with options.in_force():
        host = CpuProgram(CPU_PASSES.run(module, options), generator)
    launches = [f"; @{x.symbol} {json.dumps(kernel_line(*x.description))}" for x in host.entries]
    features = ",".join(f"+{feature}" for feature in target.features)
    return "\n".join(
        [
            f"; The kernels of {json.dumps(module.name)} for {target.name}, in order of launch:",
            *launches,
            f'\ntarget triple = "{target.triple}"\n',
            generator.module.text(),
            f'attributes #0 = {{ "target-features"="{features}" }}\n',
        ]
    )
