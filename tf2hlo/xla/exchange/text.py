"""An exported module in the syntax that XLA reads."""

import functools

from tf2hlo.xla.exchange.bounds import bound
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.contractions import operand_precision
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.printer import Printer


class XlaPrinter(Printer):
    def __init__(self, module: HloModule) -> None:
        super().__init__(module)
        self.writer.symbols = {}
        self.writer.shape = functools.cache(_shape_to_text)

    def attributes(self, x: Instruction) -> list[str]:
        found = super().attributes(x)
        if not isinstance(x, hlo.Dot | hlo.Convolution):
            return found
        others = [text for text in found if not text.startswith("operand_precision=")]
        precision = operand_precision(x, self.module.precision)
        return [*others, f"operand_precision={{{precision},{precision}}}"]


def _shape_to_text(shape: Shape) -> str:
    if shape.elements is not None:
        return f"({', '.join(map(_shape_to_text, shape.elements))})"
    sizes = (str(size) if isinstance(size, int) else f"<={bound(size)}" for size in shape.dims)
    return f"{dtypes.name(shape.dtype)}[{','.join(sizes)}]"
