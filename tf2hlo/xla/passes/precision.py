"""Gives a module the precision that the user chose."""

import dataclasses

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import map_instructions
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.instruction import Instruction


def with_precision(module: HloModule, precision: str) -> HloModule:
    """With "highest" its products lose their marks, and so stay exact inside any other module."""
    entry = map_instructions(module.entry, _unmarked) if precision == "highest" else module.entry
    return dataclasses.replace(module, entry=entry, precision=precision)


def _unmarked(x: Instruction) -> Instruction:
    is_marked = isinstance(x, hlo.Dot | hlo.Convolution) and x.allows_tf32
    return x.rebuilt(x.operands, (), allows_tf32=False) if is_marked else x
