"""Dot and convolution in one form: result[batch, row, column] = sum over depth of a * b."""

import abc
from collections.abc import Callable, Sequence

from tf2hlo.xla.codegen import elementwise
from tf2hlo.xla.codegen.access import Guard
from tf2hlo.xla.codegen.element_rules import guarded
from tf2hlo.xla.codegen.elementwise.expr import Element, const
from tf2hlo.xla.codegen.indices import Index, deepest, variables_of
from tf2hlo.xla.codegen.reader import At
from tf2hlo.xla.codegen.reduction_rules import is_short, window_element
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction

_UNCLIPPED_TAPS = 9  # A window this small is written out, with guards.
DotOrConvolution = hlo.Dot | hlo.Convolution
Factors = Callable[[Index], tuple[Element, Element]]


class Contraction(abc.ABC):
    """Each of the four groups has its extents.

    `a` and `b` give factors of the `accumulator`'s type, unless they are asked for a `dtype`. That
    has to hold every value of `a_dtype` or `b_dtype`.
    """

    batch: Sequence[Dim]
    rows: Sequence[Dim]
    columns: Sequence[Dim]
    depth: Sequence[Dim]

    def __init__(self, x: DotOrConvolution) -> None:
        self._result = x.dtype
        self.accumulator = dtypes.F32 if dtypes.is_narrow_float(x.dtype) else x.dtype
        self.a_dtype, self.b_dtype = (self._own_dtype(self._narrowest(y)) for y in (x.lhs, x.rhs))

    @abc.abstractmethod
    def a(
        self, at: At, batch: Index, row: Index, depth: Index, dtype: DType | None = None
    ) -> Element: ...

    @abc.abstractmethod
    def b(
        self, at: At, batch: Index, column: Index, depth: Index, dtype: DType | None = None
    ) -> Element: ...

    @abc.abstractmethod
    def join(self, batch: Index, row: Index, column: Index) -> Index:
        """The result's index."""

    @abc.abstractmethod
    def split(self, index: Index) -> tuple[Index, Index, Index]:
        """The inverse of `join`."""

    def terms(self, at: At) -> tuple[Sequence[Dim], Factors]:
        """The extents that the element at `at.index` sums over, and the factors at each point.

        Products with zero may be left out.
        """
        batch, row, column = self.split(at.index)
        return self.depth, lambda k: (self.a(at, batch, row, k), self.b(at, batch, column, k))

    def rounded(self, total: Element) -> Element:
        return elementwise.convert(total, self.accumulator, self._result)

    def _narrowest(self, operand: Instruction) -> Instruction:
        """The operand before the conversions that change no value."""
        x = operand
        while isinstance(x, hlo.Convert) and dtypes.can_represent(x.dtype, x.operand.shape.dtype):
            x = x.operand
        return x if dtypes.can_represent(self._result, x.shape.dtype) else operand

    def _own_dtype(self, operand: Instruction) -> DType:
        """An operand is converted to the result's type first, which matters if that rounds it."""
        dtype = operand.shape.dtype
        return dtype if dtypes.can_represent(self._result, dtype) else self._result

    def _factor(
        self, at: At, operand: Instruction, index: Index, dtype: DType | None, guard: Guard = ()
    ) -> Element:
        """Zero where the guard fails."""
        if dtype is None or dtype == self.accumulator:
            dtype = self.accumulator
        else:
            operand = self._narrowest(operand)
        value, own = at.read(operand, index, guard), self._own_dtype(operand)
        if guard:
            value = guarded(guard, value, tuple(const(0, part.dtype) for part in value))
        return elementwise.convert(elementwise.convert(value, operand.shape.dtype, own), own, dtype)


def _placed(axes: Sequence[int], positions: Index) -> Index:
    return tuple(positions[axes.index(axis)] for axis in range(len(axes)))


class _DotContraction(Contraction):
    def __init__(self, x: hlo.Dot) -> None:
        super().__init__(x)
        self.x = x
        pairs = sorted(zip(x.lhs_contracting, x.rhs_contracting, strict=True))
        self._lhs_axes = [*x.lhs_batch, *x.lhs_free, *(left for left, _ in pairs)]
        self._rhs_axes = [*x.rhs_batch, *x.rhs_free, *(right for _, right in pairs)]
        self.batch, self.rows, self.columns = self.split(x.shape.dims)
        sizes = ((x.lhs.shape.dims[left], x.rhs.shape.dims[right]) for left, right in pairs)
        self.depth = [right if isinstance(right, int) else left for left, right in sizes]

    def a(
        self, at: At, batch: Index, row: Index, depth: Index, dtype: DType | None = None
    ) -> Element:
        return self._factor(at, self.x.lhs, _placed(self._lhs_axes, batch + row + depth), dtype)

    def b(
        self, at: At, batch: Index, column: Index, depth: Index, dtype: DType | None = None
    ) -> Element:
        return self._factor(at, self.x.rhs, _placed(self._rhs_axes, batch + column + depth), dtype)

    def join(self, batch: Index, row: Index, column: Index) -> Index:
        return batch + row + column

    def split(self, index: Index) -> tuple[Index, Index, Index]:
        first = len(self.x.lhs_batch)
        second = first + len(self.x.lhs_free)
        return index[:first], index[first:second], index[second:]


class _ConvolutionContraction(Contraction):
    """The groups are the batch, and the depth runs through the input in the order of its axes."""

    def __init__(self, x: hlo.Convolution) -> None:
        super().__init__(x)
        self.x, n, kernel = x, x.numbers, x.rhs.shape.dims
        groups = x.feature_group_count * x.batch_group_count
        self.batch, self.columns = [groups], [x.shape.dims[n.output_feature] // groups]
        self.rows = self.split(x.shape.dims)[1]
        self._depth_axes = sorted([n.input_feature, *n.input_spatial])
        kernel_axes = dict(zip(n.input_spatial, n.kernel_spatial, strict=True))
        kernel_axes[n.input_feature] = n.kernel_input_feature
        self.depth = [kernel[kernel_axes[axis]] for axis in self._depth_axes]

    def terms(self, at: At) -> tuple[Sequence[Dim], Factors]:
        """Loops that stop at the border need no guards, but cannot differ from lane to lane."""
        batch, row, column = self.split(at.index)
        innermost = deepest(at.index)
        if is_short(self.depth, _UNCLIPPED_TAPS) or innermost in variables_of(*row):
            return super().terms(at)
        if innermost is None or any(w.base_dilation > 1 for w in self.x.window):
            return super().terms(at)
        starts, extents = self._depth_inside_input(row)

        def factors(point: Index) -> tuple[Element, Element]:
            depth = tuple(start + step for start, step in zip(starts, point, strict=True))
            index, _ = self._input_index(batch, row, depth)
            return self._factor(at, self.x.lhs, index, None), self.b(at, batch, column, depth)

        return extents, factors

    def _depth_inside_input(self, row: Index) -> tuple[list[Dim], list[Dim]]:
        """The starts and extents of the taps that meet no padding."""
        x, n, output = self.x, self.x.numbers, self.join((0,), row, (0,))
        starts, extents = list[Dim]([0] * len(self.depth)), list(self.depth)
        for w, axis, result_axis in zip(x.window, n.input_spatial, n.output_spatial, strict=True):
            if (w.padding_low, w.padding_high) != (0, 0):
                place = self._depth_axes.index(axis)
                before = w.padding_low - output[result_axis] * w.stride
                starts[place] = dims.maximum(dims.ceildiv(before, w.window_dilation), 0)
                end = dims.ceildiv(x.lhs.shape.dims[axis] + before, w.window_dilation)
                extents[place] = dims.maximum(dims.minimum(end, w.size) - starts[place], 0)
        return starts, extents

    def _taps(self, depth: Index) -> tuple[Dim, Index]:
        n, by_axis = self.x.numbers, dict(zip(self._depth_axes, depth, strict=True))
        return by_axis[n.input_feature], tuple(by_axis[axis] for axis in n.input_spatial)

    def _input_index(self, batch: Index, row: Index, depth: Index) -> tuple[Index, Guard]:
        """The guard fails in the padding and in dilation's holes."""
        x, n = self.x, self.x.numbers
        output, (feature, taps) = self.join(batch, row, (0,)), self._taps(depth)
        image = output[n.output_batch]
        if x.batch_group_count > 1:
            image += batch[0] * x.shape.dims[n.output_batch]
        else:
            feature += batch[0] * x.rhs.shape.dims[n.kernel_input_feature]
        sizes = [x.lhs.shape.dims[axis] for axis in n.input_spatial]
        position = tuple(output[axis] for axis in n.output_spatial)
        spatial, guard = window_element(x.window, sizes, position, taps)
        axes = [n.input_batch, n.input_feature, *n.input_spatial]
        return _placed(axes, (image, feature, *spatial)), guard

    def a(
        self, at: At, batch: Index, row: Index, depth: Index, dtype: DType | None = None
    ) -> Element:
        index, guard = self._input_index(batch, row, depth)
        return self._factor(at, self.x.lhs, index, dtype, guard)

    def b(
        self, at: At, batch: Index, column: Index, depth: Index, dtype: DType | None = None
    ) -> Element:
        x, n = self.x, self.x.numbers
        feature, taps = self._taps(depth)
        pairs = zip(x.window, taps, strict=True)
        taps = tuple(w.size - 1 - tap if w.reversal else tap for w, tap in pairs)
        axes = [n.kernel_input_feature, n.kernel_output_feature, *n.kernel_spatial]
        index = _placed(axes, (feature, batch[0] * self.columns[0] + column[0], *taps))
        return self._factor(at, x.rhs, index, dtype)

    def join(self, batch: Index, row: Index, column: Index) -> Index:
        axis = self.x.numbers.output_feature
        return (*row[:axis], batch[0] * self.columns[0] + column[0], *row[axis:])

    def split(self, index: Index) -> tuple[Index, Index, Index]:
        axis, width = self.x.numbers.output_feature, self.columns[0]
        group = index[axis] // width if self.batch != [1] and width != 0 else 0
        return (group,), index[:axis] + index[axis + 1 :], (index[axis] - group * width,)


def contraction_of(x: DotOrConvolution) -> Contraction:
    return _DotContraction(x) if isinstance(x, hlo.Dot) else _ConvolutionContraction(x)
