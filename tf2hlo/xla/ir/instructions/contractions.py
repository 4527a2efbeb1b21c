"""Dot and convolution. Narrow floats are summed in float32 and rounded once.

`allows_tf32` marks a product that its author left at TF's or XLA's default precision. One that we
build for another op has no mark, and is exact.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.instructions.reductions import WindowDim, window_positions
from tf2hlo.xla.ir.shape import Shape


@instruction("dot")
class Dot(Instruction):
    """The result's axes are the batch, then the free axes of `lhs`, then those of `rhs`.

    The operands are converted to `dtype` first.
    """

    lhs: Instruction
    rhs: Instruction
    lhs_contracting: tuple[int, ...]
    rhs_contracting: tuple[int, ...]
    lhs_batch: tuple[int, ...]
    rhs_batch: tuple[int, ...]
    dtype: DType
    allows_tf32: bool = False

    @property
    def lhs_free(self) -> tuple[int, ...]:
        bound = self.lhs_contracting + self.lhs_batch
        return tuple(axis for axis in range(self.lhs.shape.rank) if axis not in bound)

    @property
    def rhs_free(self) -> tuple[int, ...]:
        bound = self.rhs_contracting + self.rhs_batch
        return tuple(axis for axis in range(self.rhs.shape.rank) if axis not in bound)

    def infer_shape(self) -> Shape:
        lhs, rhs = self.lhs.shape, self.rhs.shape
        self.expect_axes(self.lhs_contracting + self.lhs_batch, lhs.rank)
        self.expect_axes(self.rhs_contracting + self.rhs_batch, rhs.rank)
        self.expect(len(self.lhs_batch) == len(self.rhs_batch), "batch dimensions differ")
        self.expect(len(self.lhs_contracting) == len(self.rhs_contracting), "contractions differ")
        for left, right in zip(self.lhs_contracting, self.rhs_contracting, strict=True):
            a, b = lhs.dims[left], rhs.dims[right]
            self.need(dims.equality(a, b), "cannot contract these sizes (", a, " != ", b, ")")
        pairs = zip(self.lhs_batch, self.rhs_batch, strict=True)
        sizes = [self.same_size(lhs.dims[left], rhs.dims[right]) for left, right in pairs]
        sizes += [lhs.dims[axis] for axis in self.lhs_free]
        sizes += [rhs.dims[axis] for axis in self.rhs_free]
        return Shape(self.dtype, tuple(sizes))


class ConvolutionNumbers(NamedTuple):
    """The axis that has each role."""

    input_batch: int
    input_feature: int
    input_spatial: tuple[int, ...]
    kernel_input_feature: int
    kernel_output_feature: int
    kernel_spatial: tuple[int, ...]
    output_batch: int
    output_feature: int
    output_spatial: tuple[int, ...]

    @staticmethod
    def channels_last(spatial_rank: int) -> ConvolutionNumbers:
        """NHWC with an HWIO kernel, in any number of spatial axes."""
        n, inner = spatial_rank, tuple(range(1, spatial_rank + 1))
        return ConvolutionNumbers(0, n + 1, inner, n, n + 1, tuple(range(n)), 0, n + 1, inner)


@instruction("convolution")
class Convolution(Instruction):
    lhs: Instruction
    rhs: Instruction
    window: tuple[WindowDim, ...]
    numbers: ConvolutionNumbers
    feature_group_count: int
    batch_group_count: int
    dtype: DType
    allows_tf32: bool = False

    def infer_shape(self) -> Shape:
        lhs, rhs, n = self.lhs.shape.dims, self.rhs.shape.dims, self.numbers
        rank = len(self.window) + 2
        self.expect(len(lhs) == len(rhs) == rank, f"the operands must have rank {rank}")
        for axes in (
            (n.input_batch, n.input_feature, *n.input_spatial),
            (n.kernel_input_feature, n.kernel_output_feature, *n.kernel_spatial),
            (n.output_batch, n.output_feature, *n.output_spatial),
        ):
            self.expect(sorted(axes) == list(range(rank)), "each axis must have one role")
        features, batches = self.feature_group_count, self.batch_group_count
        self.expect(min(features, batches) == 1, "at most one group count may exceed 1")
        given, taken = lhs[n.input_feature], rhs[n.kernel_input_feature] * features
        self.need(dims.equality(given, taken), "the input has ", given, " features, not ", taken)
        outputs, batch = rhs[n.kernel_output_feature], lhs[n.input_batch]
        for size, groups in ((outputs, features * batches), (batch, batches)):
            self.need(-(size % groups), "cannot split ", size, " into ", groups, " groups")
        for w, axis in zip(self.window, n.kernel_spatial, strict=True):
            self.same_size(w.size, rhs[axis])
        spatial = window_positions(self, self.window, [lhs[axis] for axis in n.input_spatial])
        sizes = dict(zip(n.output_spatial, spatial, strict=True))
        sizes |= {n.output_batch: batch // batches, n.output_feature: outputs}
        return Shape(self.dtype, tuple(sizes[axis] for axis in range(rank)))


def operand_precision(x: Dot | Convolution, precision: str) -> str:
    """How exact a product must be in a module of this precision, in XLA's words."""
    return "highest" if precision == "default" and not x.allows_tf32 else precision


def is_met_by_tf32(operand_precisions: Iterable[object]) -> bool:
    """These are XLA's words, in either case. On a GPU, its "high" is TF32 too."""
    return all(str(name).lower() in ("default", "high") for name in operand_precisions)
