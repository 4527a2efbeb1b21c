"""The builder's element-wise and data-movement methods."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder.core import BuilderCore, BuildError
from tf2hlo.xla.ir.builder.op import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape, as_dims


class _BoundBinary(Protocol):
    def __call__(self, lhs: Any, rhs: Any, broadcast_dimensions: Sequence[int] = ()) -> XlaOp: ...


class _BinaryMethod(Protocol):
    def __get__(self, builder: Any, owner: Any) -> _BoundBinary: ...


def _unary(opcode: str) -> Callable[[ArrayBuilder, XlaOp], XlaOp]:
    return lambda self, operand: self.emit(hlo.Unary, opcode, operand)


def _binary(opcode: str) -> _BinaryMethod:
    def method(self: ArrayBuilder, lhs: Any, rhs: Any, broadcast_dimensions: Any = ()) -> XlaOp:
        build = self.compare if opcode.isupper() else self.binary
        return build(opcode, lhs, rhs, broadcast_dimensions)

    return method


class ArrayBuilder(BuilderCore):
    """An element-wise operand may be a number or a size, which takes the other operand's type."""

    abs, neg, sign, not_ = _unary("abs"), _unary("negate"), _unary("sign"), _unary("not")
    floor, ceil = _unary("floor"), _unary("ceil")
    round, round_even = _unary("round-nearest-afz"), _unary("round-nearest-even")
    exp, expm1 = _unary("exponential"), _unary("exponential-minus-one")
    log, log1p = _unary("log"), _unary("log-plus-one")
    sqrt, rsqrt, cbrt = _unary("sqrt"), _unary("rsqrt"), _unary("cbrt")
    sin, cos, tan = _unary("sine"), _unary("cosine"), _unary("tan")
    tanh, logistic, erf = _unary("tanh"), _unary("logistic"), _unary("erf")
    real, imag, is_finite = _unary("real"), _unary("imag"), _unary("is-finite")
    clz, popcnt = _unary("count-leading-zeros"), _unary("popcnt")

    add, sub, mul = _binary("add"), _binary("subtract"), _binary("multiply")
    div, rem, pow = _binary("divide"), _binary("remainder"), _binary("power")
    max, min = _binary("maximum"), _binary("minimum")
    and_, or_, xor = _binary("and"), _binary("or"), _binary("xor")
    atan2, complex = _binary("atan2"), _binary("complex")
    shift_left = _binary("shift-left")
    shift_right_arithmetic = _binary("shift-right-arithmetic")
    shift_right_logical = _binary("shift-right-logical")
    eq, ne, lt, le = _binary("EQ"), _binary("NE"), _binary("LT"), _binary("LE")
    gt, ge = _binary("GT"), _binary("GE")

    def binary(
        self, opcode: str, lhs: Any, rhs: Any, broadcast_dimensions: Sequence[int] = ()
    ) -> XlaOp:
        """Scalars and sizes of 1 are stretched. Other ranks need `broadcast_dimensions`."""
        return self.emit(hlo.Binary, opcode, *self._align(opcode, lhs, rhs, broadcast_dimensions))

    def compare(
        self,
        direction: str,
        lhs: Any,
        rhs: Any,
        broadcast_dimensions: Sequence[int] = (),
        total_order: bool = False,
    ) -> XlaOp:
        pair = self._align("compare", lhs, rhs, broadcast_dimensions)
        return self.emit(
            hlo.Compare, direction, *pair, total_order and dtypes.is_float(pair[0].dtype)
        )

    def _align(self, opcode: str, lhs: Any, rhs: Any, placed: Sequence[int]) -> list[XlaOp]:
        ops = [lhs, rhs] if type(lhs) is type(rhs) is XlaOp else self._as_ops(lhs, rhs)
        small, large = ops[::-1] if ops[0].rank > ops[1].rank else ops
        if small.dims == large.dims:
            return ops
        if not small.rank:
            ops[ops.index(small)] = self.broadcast_in_dim(small, large.dims, ())
            return ops
        if small.rank < large.rank:
            valid = len(set(placed)) == len(placed) == small.rank
            if not (valid and all(0 <= axis < large.rank for axis in placed)):
                raise BuildError(
                    f"{opcode}({ops[0].shape}, {ops[1].shape}): ranks differ, so"
                    f" broadcast_dimensions must place each axis of {small.shape}"
                )
            sizes = dict(zip(placed, small.dims, strict=True))
            full = [sizes.get(axis, size) for axis, size in enumerate(large.dims)]
            ops[ops.index(small)] = self.broadcast_in_dim(small, full, placed)
        return self._stretch(ops)

    def _as_ops(self, *values: Any) -> list[XlaOp]:
        typed = [value for value in values if isinstance(value, XlaOp)]
        if not typed:
            return [self.constant(value) for value in values]
        return [x if isinstance(x, XlaOp) else self.scalar(x, typed[0].dtype) for x in values]

    def _stretch(self, ops: list[XlaOp]) -> list[XlaOp]:
        """Stretches scalars and sizes that are known to be 1. Shape inference judges the rest."""
        shapes = list(dict.fromkeys(op.dims for op in ops))
        arrays = [sizes for sizes in shapes if sizes]
        if len(shapes) == 1 or len(set(map(len, arrays))) > 1:
            return ops
        common = [next((n for n in axis if n != 1), 1) for axis in zip(*arrays, strict=True)]
        return [
            self.broadcast_to(op, [a if b == 1 else b for a, b in zip(common, own, strict=True)])
            for op in ops
            for own in [op.dims or (1,) * len(common)]
        ]

    def select(self, predicate: XlaOp, on_true: Any, on_false: Any) -> XlaOp:
        return self.emit(hlo.Select, *self._stretch([predicate, *self._as_ops(on_true, on_false)]))

    def clamp(self, lower: Any, operand: XlaOp, upper: Any) -> XlaOp:
        return self.min(self.max(operand, lower), upper)

    def convert(self, operand: XlaOp, dtype: npt.DTypeLike) -> XlaOp:
        wanted = dtypes.as_dtype(dtype)
        return operand if operand.dtype == wanted else self.emit(hlo.Convert, operand, wanted)

    def bitcast_convert(self, operand: XlaOp, dtype: npt.DTypeLike) -> XlaOp:
        """A narrower type adds a last axis and a wider one removes it, little end first."""
        wanted = dtypes.as_dtype(dtype)
        old, new = dtypes.bit_width(operand.dtype), dtypes.bit_width(wanted)
        if old < new and operand.dims[-1:] != (new // old,):
            raise BuildError(f"bitcast-convert({operand.shape}): the last axis is not one word")
        if wanted == operand.dtype:
            return operand
        outer = operand.dims[:-1] if old < new else operand.dims
        if dtypes.is_complex(operand.dtype) or dtypes.is_complex(wanted):
            return self._bitcast_complex(operand, wanted, outer)
        if old == new:
            return self.emit(hlo.BitcastConvert, operand, wanted)
        bits = self.bitcast_convert(operand, dtypes.BY_NAME[f"u{old}"])
        unsigned = dtypes.BY_NAME[f"u{new}"]
        if old > new:
            sizes = (*outer, old // new)
            shifts = self.iota(Shape(bits.dtype, sizes), len(outer)) * new
            joined = self.broadcast_in_dim(bits, sizes, range(len(outer))) >> shifts
        else:
            joined, *parts = (part.astype(unsigned) for part in self._unstack(bits, new // old))
            for i, part in enumerate(parts, 1):
                joined |= part << old * i
        return self.bitcast_convert(joined.astype(unsigned), wanted)

    def _bitcast_complex(self, operand: XlaOp, dtype: np.dtype, outer: Sequence[Dim]) -> XlaOp:
        """A complex number has the bits of its real part, then those of its imaginary part."""
        count = dtypes.bit_width(operand.dtype) // dtypes.bit_width(dtype)
        sizes = (*outer, count) if count > 1 else outer
        if dtypes.is_complex(operand.dtype):
            parts = [self.reshape(f(operand), (*operand.dims, 1)) for f in (self.real, self.imag)]
            operand = self.concatenate(parts, operand.rank)
        real = dtypes.real_of(dtype)
        joined = dtypes.bit_width(real) // dtypes.bit_width(operand.dtype)
        pair = (2,) if dtypes.is_complex(dtype) else ()
        if joined > 1:
            operand = self.reshape(operand, (*sizes, *pair, joined))
        reals = self.reshape(self.bitcast_convert(operand, real), (*sizes, *pair))
        return self.emit(hlo.Binary, "complex", *self._unstack(reals, 2)) if pair else reals

    def _unstack(self, operand: XlaOp, count: int) -> list[XlaOp]:
        """The slices along the last axis, which has this size."""
        pieces = (self.slice_in_dim(operand, i, i + 1, operand.rank - 1) for i in range(count))
        return [self.reshape(piece, operand.dims[:-1]) for piece in pieces]

    def reduce_precision(self, operand: XlaOp, exponent_bits: int, mantissa_bits: int) -> XlaOp:
        return self.emit(hlo.ReducePrecision, operand, exponent_bits, mantissa_bits)

    def iota(self, shape: Shape, dimension: int = 0) -> XlaOp:
        return self.emit(hlo.Iota, shape, dimension)

    def full(self, sizes: Iterable[Dim], value: Any, dtype: npt.DTypeLike) -> XlaOp:
        return self.broadcast(self.scalar(value, dtype), sizes)

    def full_like(self, operand: XlaOp, value: Any) -> XlaOp:
        return self.full(operand.dims, value, operand.dtype)

    def broadcast(self, operand: XlaOp, leading: Iterable[Dim]) -> XlaOp:
        """Adds axes in front."""
        return self.broadcast_to(operand, (*leading, *operand.dims))

    def broadcast_in_dim(
        self, operand: XlaOp, sizes: Iterable[Dim], dimensions: Iterable[int]
    ) -> XlaOp:
        """A size that is 1, even if only at run time, is stretched."""
        sizes, dimensions = as_dims(sizes), tuple(dimensions)
        if sizes == operand.dims and dimensions == tuple(range(operand.rank)):
            return operand
        return self.emit(hlo.Broadcast, operand, sizes, dimensions)

    def broadcast_to(self, operand: XlaOp, sizes: Sequence[Dim]) -> XlaOp:
        """By NumPy's rule."""
        return self.broadcast_in_dim(operand, sizes, range(len(sizes) - operand.rank, len(sizes)))

    def broadcast_dims(self, *shapes: Sequence[Dim]) -> tuple[Dim, ...]:
        """The sizes that NumPy's rule gives. `broadcast_to` checks those known at run time."""
        rank = max(map(len, shapes))
        axes = list(zip(*((1,) * (rank - len(s)) + tuple(s) for s in shapes), strict=True))
        if any(len({n for n in axis if isinstance(n, int)} - {1}) > 1 for axis in axes):
            shown = " with ".join(f"[{','.join(map(str, sizes))}]" for sizes in shapes)
            raise BuildError(f"incompatible shapes: cannot broadcast {shown}")
        return tuple(dims.broadcast(*axis) for axis in axes)

    def broadcast_together(self, *operands: XlaOp) -> list[XlaOp]:
        """By NumPy's rule."""
        shapes = dict.fromkeys([op.dims for op in operands])
        if len(shapes) <= 1:
            return list(operands)
        shapes.pop((), None)
        is_plain = len(shapes) == 1
        sizes = next(iter(shapes)) if is_plain else self.broadcast_dims(*(x.dims for x in operands))
        return [self.broadcast_to(op, sizes) for op in operands]

    def reshape(self, operand: XlaOp, sizes: Iterable[Dim]) -> XlaOp:
        sizes = as_dims(sizes)
        return operand if sizes == operand.dims else self.emit(hlo.Reshape, operand, sizes)

    def refine(self, operand: XlaOp, sizes: Iterable[Dim]) -> XlaOp:
        """The operand with these sizes, which must equal its own."""
        sizes = as_dims(sizes)
        return operand if sizes == operand.dims else self.emit(hlo.Refine, operand, sizes)

    def sharded(self, operand: XlaOp, sharding: str) -> XlaOp:
        """The same value, marked with a sharding in XLA's notation. Only export reads the mark."""
        if operand.shape.elements is not None:
            places = range(len(operand.shape.elements))
            marked = self.emit(
                hlo.Tuple, [self.emit(hlo.GetTupleElement, operand, i) for i in places]
            )
        else:
            marked = self.emit(hlo.Reshape, operand, operand.dims)
        marked.instruction.source = self.source.with_sharding(sharding)
        return marked

    def transpose(self, operand: XlaOp, permutation: Iterable[int]) -> XlaOp:
        order = list(permutation)
        unmoved = order == list(range(operand.rank))
        return operand if unmoved else self.emit(hlo.Transpose, operand, order)

    def reverse(self, operand: XlaOp, dimensions: Iterable[int]) -> XlaOp:
        return self.emit(hlo.Reverse, operand, list(dimensions))

    def slice(
        self,
        operand: XlaOp,
        starts: Sequence[Dim],
        limits: Sequence[Dim],
        strides: Sequence[Dim] | None = None,
    ) -> XlaOp:
        return self.emit(hlo.Slice, operand, starts, limits, strides or [1] * operand.rank)

    def slice_in_dim(
        self, operand: XlaOp, start: Dim, limit: Dim, dimension: int, stride: Dim = 1
    ) -> XlaOp:
        if not 0 <= dimension < operand.rank:
            raise BuildError(f"slice({operand.shape}): there is no axis {dimension}")
        ranges: list[tuple[Dim, Dim, Dim]] = [(0, size, 1) for size in operand.dims]
        ranges[dimension] = (start, limit, stride)
        return self.slice(operand, *zip(*ranges, strict=True))

    def concatenate(self, pieces: Sequence[XlaOp], dimension: int) -> XlaOp:
        return self.emit(hlo.Concatenate, pieces, dimension)

    def pad(self, operand: XlaOp, value: Any, padding: Iterable[Sequence[Dim]]) -> XlaOp:
        """`padding` has (low, high) or (low, high, interior) for each axis."""
        config = [hlo.Padding(*amounts) for amounts in padding]
        return self.emit(hlo.Pad, *self._as_ops(operand, value), config)

    def dynamic_slice(self, operand: XlaOp, starts: Sequence[Any], sizes: Sequence[Dim]) -> XlaOp:
        return self.emit(hlo.DynamicSlice, operand, self._as_indices(starts), sizes)

    def dynamic_update_slice(self, operand: XlaOp, update: XlaOp, starts: Sequence[Any]) -> XlaOp:
        return self.emit(hlo.DynamicUpdateSlice, operand, update, self._as_indices(starts))

    def _as_indices(self, starts: Sequence[Any]) -> list[XlaOp]:
        like = next((x.dtype for x in starts if isinstance(x, XlaOp)), dtypes.S64)
        return [x if isinstance(x, XlaOp) else self.scalar(x, like) for x in starts]

    def gather(
        self, operand: XlaOp, indices: XlaOp, numbers: hlo.SliceNumbers, slice_sizes: Sequence[Dim]
    ) -> XlaOp:
        return self.emit(hlo.Gather, operand, indices, numbers, slice_sizes)
