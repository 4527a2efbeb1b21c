"""From a module to a program for one kind of GPU."""

from __future__ import annotations

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Hashable

import numpy as np

from tf2hlo.xla.codegen.contraction import DotOrConvolution
from tf2hlo.xla.gpu.attention.kernel import attention_plan
from tf2hlo.xla.gpu.codegen.kernel import Parts, Plan, new_module
from tf2hlo.xla.gpu.codegen.ptx import compile_ptx
from tf2hlo.xla.gpu.codegen.wave_kernel import wave_plan
from tf2hlo.xla.gpu.gemm.launches import Tuner, gemm_plan
from tf2hlo.xla.gpu.gemm.tiling import is_tiled
from tf2hlo.xla.gpu.host import GpuProgram
from tf2hlo.xla.gpu.loops.kernel import loop_plan
from tf2hlo.xla.gpu.loops.scatter import scatter_plan
from tf2hlo.xla.gpu.loops.schedule import USUAL_THREADS
from tf2hlo.xla.gpu.passes.pipeline import GPU_PASSES
from tf2hlo.xla.gpu.passes.waves import members_of
from tf2hlo.xla.gpu.program import CompiledProgram
from tf2hlo.xla.gpu.routines import routine_plan
from tf2hlo.xla.gpu.routines.scan import scan_plan
from tf2hlo.xla.gpu.routines.sorted_scatter import sorted_scatter_plan
from tf2hlo.xla.gpu.runtime.device import Target
from tf2hlo.xla.host.explain import describe_kernel
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Attention, SortedScatter
from tf2hlo.xla.options import CompilerOptions, options_for
from tf2hlo.xla.passes.dump import Dump
from tf2hlo.xla.passes.rewrite import structure


def compile_program(
    module: HloModule,
    options: CompilerOptions,
    tune: Tuner | None = None,
    assemble: Callable[[str], bytes] = str.encode,
    repeats: int = 1,
) -> CompiledProgram:
    """`assemble` makes the program's code from its kernels in LLVM IR. To time fusions, each
    `repeats`."""
    options = options_for(module, options, target=options.target or Target())
    target, kernels, plans = options.target, new_module(), dict[Hashable, Plan]()

    def fusion_plan(kernel: Computation, is_part: bool) -> Plan:
        code = Parts(kernels) if is_part else kernels
        own = target._replace(threads=USUAL_THREADS) if is_part else target
        if isinstance(hero := next(filter(is_tiled, kernel.instructions), None), DotOrConvolution):
            return gemm_plan(kernel, hero, code, own, tune)
        if isinstance(kernel.root, SortedScatter):
            return sorted_scatter_plan(kernel, code)
        if isinstance(kernel.root, hlo.Scatter):
            return scatter_plan(kernel, code, own)
        scan = scan_plan(kernel, code) if isinstance(kernel.root, hlo.Scan) else None
        return scan or loop_plan(kernel, code, own)

    def plan_of(x: Instruction, is_part: bool = False) -> Plan:
        if isinstance(x, hlo.Routine):
            return routine_plan(x, kernels)
        assert isinstance(x, hlo.Fusion)
        if members := members_of(x):
            return wave_plan(members, [plan_of(y, is_part=True) for y in members], kernels)
        if (key := (structure(x.calls), x.opcode, is_part)) not in plans:
            if isinstance(x, Attention):
                plan = attention_plan(x.calls, kernels)
            else:
                plan = fusion_plan(x.calls, is_part)
            plans[key] = dataclasses.replace(plan, launches=plan.launches * repeats)
        return plans[key]

    with options.in_force():
        host = GpuProgram(GPU_PASSES.run(module, options), plan_of, target.checks_bounds)
    dump = Dump(options.dump_dir)
    dump.text("kernels.ll", kernels.text)
    dump.text("kernels.ptx", lambda: compile_ptx(kernels.text(), target.architecture))
    return CompiledProgram(
        code=assemble(kernels.text()),
        launches=[(x.symbol, x.threads, x.shared_bytes) for x in host.launched],
        descriptions=list(map(_describe, host.launches)),
        steps=host.writer.steps,
        registers=host.writer.registers,
        texts=host.writer.texts,
        constants=[np.ascontiguousarray(c).reshape(-1).view(np.uint8) for c in host.constants],
        slot_count=host.slot_count,
        arena_bytes=host.arena.size,
    )


def _describe(x: Instruction) -> tuple[str, list[str]]:
    works, nodes = zip(*map(describe_kernel, members_of(x) or [x]), strict=True)
    counted = (f"{n} x {work}" if n > 1 else work for work, n in Counter(works).items())
    return " | ".join(counted), list(dict.fromkeys(itertools.chain(*nodes)))


def ptx_of(module: HloModule, architecture: str = Target().architecture) -> str:
    """The kernels of a module. Its calls of cuBLAS are not among them."""
    kernels = compile_program(module, options_for(module, target=Target(architecture))).code
    return compile_ptx(kernels.decode(), architecture)
