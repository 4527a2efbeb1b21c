"""Instructions that only passes build, on the way to a backend."""

from __future__ import annotations

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.instructions.contractions import Convolution, ConvolutionNumbers
from tf2hlo.xla.ir.instructions.control import Fusion
from tf2hlo.xla.ir.instructions.indexing import Scatter
from tf2hlo.xla.ir.instructions.random import PhiloxDraw
from tf2hlo.xla.ir.instructions.reductions import WindowDim, window_positions
from tf2hlo.xla.ir.instructions.sizes import NOTHING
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


@instruction("sorted-scatter")
class SortedScatter(Scatter):
    """Its windows are the rows of its updates, and those that meet are neighbours."""

    opcode = "sorted-scatter"  # It would inherit its parent's.


@instruction("snapshot")
class Snapshot(Instruction):
    """The operand in memory of its own. `number` tells the snapshots of one operand apart."""

    operand: Instruction
    number: int

    def infer_shape(self) -> Shape:
        return self.operand.shape


@instruction("opaque")
class Opaque(Instruction):
    """The operand itself, hidden from constant folding."""

    operand: Instruction

    def infer_shape(self) -> Shape:
        return self.operand.shape


@instruction("save-rows")
class SaveRows(Instruction):
    """If the run fails later, these rows of an argument get back the values that they have here.

    `rows` is a vector of s64, in which a row may stand several times, or be out of range.
    """

    operand: Instruction
    rows: Instruction

    def infer_shape(self) -> Shape:
        return NOTHING

    @property
    def has_effect(self) -> bool:
        return True


@instruction("bit-fields")
class BitFields(Instruction):
    """The `count` integers that each byte holds, along a `dimension` whose size was 1.

    `dtype` is a byte or f32.
    """

    operand: Instruction
    dimension: int
    count: int
    is_signed: bool
    lowest_first: bool
    dtype: DType

    def infer_shape(self) -> Shape:
        sizes = list(self.operand.shape.dims)
        sizes[self.dimension] = self.count
        return Shape(self.dtype, tuple(sizes))


@instruction("attention")
class Attention(Fusion):
    """Dots, work on the rows of their results, and the dots that take that. It gives a tuple."""


@instruction("addends")
class Addends(Instruction):
    """Any `count` arrays whose sum is the operand, along a new first axis."""

    operand: Instruction
    count: int

    def infer_shape(self) -> Shape:
        return self.operand.shape.with_dims((self.count, *self.operand.shape.dims))


@instruction("append")
class Append(Instruction):
    """A concatenation along the first axis, which grows the operand in place."""

    operand: Instruction
    rows: Instruction

    def infer_shape(self) -> Shape:
        first, *others = self.operand.shape.dims
        return self.operand.shape.with_dims([first + self.rows.shape.dims[0], *others])


@instruction("insert")
class Insert(Instruction):
    """An array that has `piece` at an offset along one axis.

    Elsewhere it holds the array that it goes `into`, in place. Without one, it holds anything.
    `number` tells apart the results of a fork.
    """

    piece: Instruction
    into: tuple[Instruction, ...]
    sizes: tuple[Dim, ...]
    dimension: int
    offset: Dim
    number: int = 0

    def infer_shape(self) -> Shape:
        return self.piece.shape.with_dims(self.sizes)


@instruction("fork")
class Fork(Instruction):
    """Runs `body` for each `part` below `count`, side by side.

    It gives a tuple of inserts, so each run fills its own piece of each result.
    """

    arguments: tuple[Instruction, ...]
    body: Computation
    count: Dim
    part: Symbol

    def infer_shape(self) -> Shape:
        self.expect_signature(self.body, [x.shape for x in self.arguments], None)
        return self.body.root.shape


@instruction("philox-elements")
class PhiloxElements(PhiloxDraw):
    """`philox` with an element rule, for any distribution but the permutation."""


@instruction("small-matrices")
class SmallMatrices(Instruction):
    """Algebra that is written out for one matrix at a time. All but two axes are the batch.

    `algorithm` is `product`, `lu`, the lower `cholesky`, or a `triangular_solve` from the left.
    """

    arguments: tuple[Instruction, ...]
    algorithm: str
    lower: bool = True
    unit_diagonal: bool = False

    def infer_shape(self) -> Shape:
        first, last = self.arguments[0].shape, self.arguments[-1].shape
        result = first.with_dims((*first.dims[:-1], last.dims[-1]))
        rows = Shape(dtypes.S32, first.dims[:-1])
        return Shape.tuple_of([result, rows, rows]) if self.algorithm == "lu" else result


@instruction("window-choice")
class WindowChoice(Instruction):
    """The row-major number of the tap that `select` picks in each window, or -1."""

    operand: Instruction
    window: tuple[WindowDim, ...]
    select: Computation

    def infer_shape(self) -> Shape:
        sizes = window_positions(self, self.window, self.operand.shape.dims)
        return Shape(dtypes.S32, tuple(sizes))


@instruction("window-spread")
class WindowSpread(Instruction):
    """Gives each element the values of the windows that chose it."""

    choices: Instruction
    values: Instruction
    init: Instruction
    window: tuple[WindowDim, ...]
    sizes: tuple[Dim, ...]
    to_apply: Computation

    def infer_shape(self) -> Shape:
        return self.values.shape.with_dims(self.sizes)


@instruction("tile-transform")
class TileTransform(Instruction):
    """Multiplies each zero-padded window of the operand by a matrix along each of `dimensions`.

    In the result, those dimensions count the windows, and the matrices' rows are new axes at
    `places`.
    """

    operand: Instruction
    dimensions: tuple[int, ...]
    window: tuple[WindowDim, ...]
    matrices: tuple[tuple[tuple[float, ...], ...], ...]
    places: tuple[int, ...]

    def infer_shape(self) -> Shape:
        sizes = list(self.operand.shape.dims)
        for axis, w in zip(self.dimensions, self.window, strict=True):
            sizes[axis] = w.positions(sizes[axis])
        for place, matrix in zip(self.places, self.matrices, strict=True):
            sizes.insert(place, len(matrix))
        return self.operand.shape.with_dims(sizes)


@instruction("checked-convolution")
class CheckedConvolution(Instruction):
    """`candidate` where that is far from overflow. Elsewhere, the convolution summed directly."""

    candidate: Instruction
    lhs: Instruction
    rhs: Instruction
    window: tuple[WindowDim, ...]
    numbers: ConvolutionNumbers

    def infer_shape(self) -> Shape:
        return self.candidate.shape


@instruction("partial-convolution")
class PartialConvolution(Instruction):
    """A filter's gradient for each image, and each `block` of its rows. Those are two new axes."""

    lhs: Instruction
    rhs: Instruction
    window: tuple[WindowDim, ...]
    numbers: ConvolutionNumbers
    groups: int
    block: int
    dtype: DType

    @property
    def whole(self) -> Convolution:
        return Convolution(
            self.lhs, self.rhs, self.window, self.numbers, 1, self.groups, self.dtype
        )

    def infer_shape(self) -> Shape:
        images, rows, *_ = self.rhs.shape.dims
        return Shape(self.dtype, (images, dims.ceildiv(rows, self.block), *self.whole.shape.dims))
