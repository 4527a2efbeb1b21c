"""Instructions that combine many elements with a scalar computation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.instructions.elementwise import Binary
from tf2hlo.xla.ir.shape import Shape

ASSOCIATIVE = ("add", "multiply", "maximum", "minimum", "and", "or", "xor")


def one_or_tuple(shapes: Sequence[Shape]) -> Shape:
    return shapes[0] if len(shapes) == 1 else Shape.tuple_of(shapes)


def expect_combiner(x: Instruction, combiner: Computation, arrays: Sequence[Instruction]) -> None:
    scalars = [Shape(array.shape.dtype) for array in arrays]
    x.expect_signature(combiner, scalars * 2, one_or_tuple(scalars))


def associative_op(combiner: Computation) -> str | None:
    """The opcode, where a combiner is one associative and commutative op on its parameters."""
    root = combiner.root
    if isinstance(root, Binary) and root.op in ASSOCIATIVE:
        return root.op if {root.lhs, root.rhs} == set(combiner.parameters) else None
    return None


def _reduced_dims(x: Reduce | ReduceWindow) -> tuple[Dim, ...]:
    x.expect(len(x.inputs) == len(x.inits) > 0, "needs an initial value for each input")
    for array, init in zip(x.inputs, x.inits, strict=True):
        x.expect(init.shape == Shape(array.shape.dtype), "an initial value must be a like scalar")
    expect_combiner(x, x.to_apply, x.inputs)
    return x.same_dims(*(array.shape for array in x.inputs))


@instruction("reduce")
class Reduce(Instruction):
    """The initial value counts once. Only an `associative_op` is applied out of order."""

    inputs: tuple[Instruction, ...]
    inits: tuple[Instruction, ...]
    dimensions: tuple[int, ...]
    to_apply: Computation

    def infer_shape(self) -> Shape:
        sizes = _reduced_dims(self)
        self.expect_axes(self.dimensions, len(sizes))
        kept = [size for axis, size in enumerate(sizes) if axis not in self.dimensions]
        return one_or_tuple([x.shape.with_dims(kept) for x in self.inputs])


class WindowDim(NamedTuple):
    size: Dim = 1
    stride: int = 1
    padding_low: Dim = 0
    padding_high: Dim = 0
    base_dilation: int = 1
    window_dilation: int = 1
    reversal: bool = False

    def positions(self, size: Dim) -> Dim:
        """How many windows fit along an axis of this size."""
        if self[:4] == (1, 1, 0, 0) and self.base_dilation == 1:
            return size
        dilated = size + dims.maximum(size - 1, 0) * (self.base_dilation - 1)
        padded = dilated + self.padding_low + self.padding_high
        span = (self.size - 1) * self.window_dilation + 1
        return dims.maximum((padded - span) // self.stride + 1, 0)


def window_positions(
    x: Instruction, window: Sequence[WindowDim], sizes: Sequence[Dim]
) -> list[Dim]:
    x.expect(len(window) == len(sizes), f"needs a window of rank {len(sizes)}")
    for w in window:
        x.expect(min(w.stride, w.base_dilation, w.window_dilation) > 0, "steps must be positive")
        x.need(w.size, "the window size ", w.size, " is negative")
    return [w.positions(size) for w, size in zip(window, sizes, strict=True)]


@instruction("reduce-window")
class ReduceWindow(Instruction):
    """Each window starts from the initial value. Padding and dilation's holes are skipped."""

    inputs: tuple[Instruction, ...]
    inits: tuple[Instruction, ...]
    window: tuple[WindowDim, ...]
    to_apply: Computation

    def infer_shape(self) -> Shape:
        sizes = window_positions(self, self.window, _reduced_dims(self))
        return one_or_tuple([x.shape.with_dims(sizes) for x in self.inputs])


@instruction("select-and-scatter")
class SelectAndScatter(Instruction):
    """A window is read in row-major order, and `select(held, next)` keeps the held element."""

    operand: Instruction
    values: Instruction
    init: Instruction
    window: tuple[WindowDim, ...]
    select: Computation
    scatter: Computation

    def infer_shape(self) -> Shape:
        operand, values = self.operand.shape, self.values.shape
        self.expect(self.init.shape == Shape(values.dtype), "the initial value must be a scalar")
        undilated = all(w.base_dilation == w.window_dilation == 1 for w in self.window)
        self.expect(undilated, "the window cannot be dilated")
        self.expect_signature(self.select, [Shape(operand.dtype)] * 2, Shape(dtypes.PRED))
        expect_combiner(self, self.scatter, [self.values])
        self.same_dims(values, values.with_dims(window_positions(self, self.window, operand.dims)))
        return operand.with_dtype(values.dtype)


@instruction("scan")
class Scan(Instruction):
    """The inclusive running combination along an axis: `to_apply(so_far, element)`."""

    operand: Instruction
    dimension: int
    reverse: bool
    to_apply: Computation

    def infer_shape(self) -> Shape:
        self.expect_axes([self.dimension], self.operand.shape.rank)
        expect_combiner(self, self.to_apply, [self.operand])
        return self.operand.shape
