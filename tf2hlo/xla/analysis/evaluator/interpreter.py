"""The evaluator's entry points."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from tf2hlo.xla.analysis.evaluator.frame import Frame, Value, leaves
from tf2hlo.xla.executable import Executable, nest
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.options import CompilerOptions


class InterpretedExecutable(Executable):
    def __init__(self, module: HloModule, options: CompilerOptions | None = None) -> None:
        super().__init__(module, options)
        self.module = module

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        declared = Shape.tuple_of(self.parameter_shapes)
        arguments = nest(declared, iter(arrays))
        frame = Frame({})
        frame.bind(declared, arguments)
        with np.errstate(all="ignore"):
            result = frame.call(self.module.entry, *arguments)
        try:
            return [np.array(leaf, order="C") for leaf in leaves(result)]
        except MemoryError as error:
            raise ExecutionError(ErrorCode.RESOURCE_EXHAUSTED, str(error)) from None

    def explain(self) -> str:
        count = sum(len(computation.instructions) for computation in self.module.entry.nested())
        return f"{self.module.name}: {count} instructions, interpreted one by one with NumPy"


def evaluate_instruction(
    x: Instruction,
    operand_values: Sequence[Value],
    sizes: Mapping[Symbol, int] = MappingProxyType({}),
) -> Value:
    """The result may be a read-only view of an operand."""
    frame = Frame({symbol: sizes[symbol] for symbol in x.used_symbols if symbol in sizes})
    with np.errstate(all="ignore"):
        return frame.evaluate(x, operand_values)
