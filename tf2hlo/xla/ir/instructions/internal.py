"""Instructions that only passes build, on the way to a backend."""

from __future__ import annotations

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.instructions.reductions import WindowDim
from tf2hlo.xla.ir.shape import Shape


@instruction("partial-reduce")
class PartialReduce(Instruction):
    """Reduces `block` indices of the first dimension at a time. The blocks are a new first axis."""

    operand: Instruction
    dimensions: tuple[int, ...]
    block: int
    op: str

    def infer_shape(self) -> Shape:
        sizes = self.operand.shape.dims
        kept = [size for axis, size in enumerate(sizes) if axis not in self.dimensions]
        blocks = dims.ceildiv(sizes[self.dimensions[0]], self.block)
        return self.operand.shape.with_dims([blocks, *kept])


@instruction("window-spread")
class WindowSpread(Instruction):
    """Gives each element the values of the windows that chose it.

    `choices` holds row-major positions along the axes where the window is more than one element.
    """

    choices: Instruction
    values: Instruction
    init: Instruction
    window: tuple[WindowDim, ...]
    sizes: tuple[Dim, ...]
    to_apply: Computation

    def infer_shape(self) -> Shape:
        return self.values.shape.with_dims(self.sizes)
