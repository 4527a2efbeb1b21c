"""Tells each GEMM which weights to prefetch: those of the next one."""

import itertools
from collections.abc import Mapping

from tf2hlo.xla.host.kernel import Kernel
from tf2hlo.xla.host.steps import Place
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.aliasing import storage_of


def next_weights(
    entry: Computation,
    kernels: Mapping[Instruction, Kernel],
    constant_slots: Mapping[Instruction | str, int],
    first_input_slot: int,
) -> dict[Instruction, tuple[Place, Dim]]:
    """Their place and their bytes, if they are a constant or an argument, and so always there."""
    slots = dict(constant_slots)
    counts = (len(list(x.shape.leaves())) for x in entry.parameters)
    starts = itertools.accumulate(counts, initial=first_input_slot)
    slots.update(zip(entry.parameters, starts, strict=False))
    gemms = [
        (x, storage_of(x.operands[kernel.weights]))
        for x in entry.instructions
        if (kernel := kernels.get(x)) and kernel.weights is not None
    ]
    return {
        earlier: (Place(slots[key]), weights.shape.byte_size)
        for (earlier, _), (x, weights) in itertools.pairwise(gemms)
        if (key := x if kernels[x].repacked else weights) in slots
    }
