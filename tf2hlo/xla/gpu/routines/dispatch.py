"""Finds the kernels of a routine."""

import functools

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.gpu.codegen.kernel import Plan
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.errors import HloError


@functools.singledispatch
def routine_plan(x: hlo.Routine, module: Module) -> Plan:
    """Each module of this package adds its instructions with `@routine_plan.register`."""
    raise HloError(f"{x.source.prefix}the GPU backend has no routine for {x.opcode}")
