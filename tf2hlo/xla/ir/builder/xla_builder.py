"""`XlaBuilder`: tuples, products, and the instructions that call other computations."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder.arrays import ArrayBuilder
from tf2hlo.xla.ir.builder.core import BuildError
from tf2hlo.xla.ir.builder.op import XlaOp
from tf2hlo.xla.ir.computation import Computation, bind_sizes, paired_dims
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.shape import Shape

Combiner = Computation | str  # A string is a binary opcode.


class XlaBuilder(ArrayBuilder):
    """Builds one computation. Instructions mean what they mean in XLA."""

    def sub_builder(self, name: str) -> XlaBuilder:
        """For a computation that this one calls. It may use this one's sizes, but not its ops."""
        return XlaBuilder(name, self)

    def computation(
        self, name: str, shapes: Iterable[Shape], body: Callable[..., XlaOp | Sequence[XlaOp]]
    ) -> Computation:
        """Builds `body(*parameters)` in a sub-builder. A sequence of results becomes a tuple."""
        inner = self.sub_builder(name)
        result = body(*(inner.parameter(number, shape) for number, shape in enumerate(shapes)))
        return inner.build(result if isinstance(result, XlaOp) else inner.tuple(result))

    def get_tuple_element(self, operand: XlaOp, index: int) -> XlaOp:
        return self.emit(hlo.GetTupleElement, operand, index)

    def untuple(self, operand: XlaOp) -> list[XlaOp]:
        """A tuple's elements, or an array alone."""
        if operand.shape.elements is None:
            return [operand]
        return [self.get_tuple_element(operand, i) for i in range(len(operand.shape.elements))]

    def get_dimension_size(self, operand: XlaOp, dimension: int) -> XlaOp:
        if not 0 <= dimension < operand.rank:
            raise BuildError(f"get-dimension-size({operand.shape}): there is no axis {dimension}")
        return self.scalar(operand.dims[dimension], dtypes.S32)

    def set_dimension_size(self, operand: XlaOp, size: XlaOp, dimension: int) -> XlaOp:
        """The first `size` elements along an axis."""
        if not 0 <= dimension < operand.rank:
            raise BuildError(f"set-dimension-size({operand.shape}): there is no axis {dimension}")
        kept = self.define_size(size, 0, dims.bounds(operand.dims[dimension])[1])
        return self.slice_in_dim(operand, 0, kept, dimension)

    def set_bound(self, operand: XlaOp, bound: int) -> XlaOp:
        """Declares an upper bound. A value beyond it stops the run."""
        bounded = self.emit(hlo.SetBound, operand, bound)
        largest = self.reduce_with("maximum", operand, range(operand.rank))
        self.check(largest <= bound, "the value ", largest, " exceeds its bound of ", bound)
        return bounded

    def dot(self, lhs: XlaOp, rhs: XlaOp, allows_tf32: bool = False) -> XlaOp:
        """Contracts the last axis of `lhs` with the first of `rhs`."""
        return self.dot_general(lhs, rhs, ([lhs.rank - 1], [0]), allows_tf32=allows_tf32)

    def dot_general(
        self,
        lhs: XlaOp,
        rhs: XlaOp,
        contracting: Sequence[Sequence[int]],
        batch: Sequence[Sequence[int]] = ((), ()),
        dtype: npt.DTypeLike | None = None,
        allows_tf32: bool = False,
    ) -> XlaOp:
        """`contracting` and `batch` each hold the axes of `lhs`, then those of `rhs`."""
        result = _contraction_dtype(lhs, rhs, dtype)
        return self.emit(hlo.Dot, lhs, rhs, *contracting, *batch, result, allows_tf32)

    def convolution(
        self,
        lhs: XlaOp,
        rhs: XlaOp,
        window: Sequence[hlo.WindowDim],
        numbers: hlo.ConvolutionNumbers,
        feature_group_count: int = 1,
        batch_group_count: int = 1,
        dtype: npt.DTypeLike | None = None,
        allows_tf32: bool = False,
    ) -> XlaOp:
        groups, result = (
            (feature_group_count, batch_group_count),
            _contraction_dtype(lhs, rhs, dtype),
        )
        return self.emit(hlo.Convolution, lhs, rhs, window, numbers, *groups, result, allows_tf32)

    def reduce(
        self,
        inputs: XlaOp | Sequence[XlaOp],
        inits: Any,
        combiner: Combiner,
        dimensions: Iterable[int],
    ) -> XlaOp:
        return self._reduction(hlo.Reduce, inputs, inits, combiner, sorted(dimensions))

    def reduce_with(
        self, opcode: str, operand: XlaOp, dimensions: Iterable[int], keep_dims: bool = False
    ) -> XlaOp:
        """Reduces with an associative opcode, from its identity."""
        axes = list(dimensions)
        result = self.reduce(operand, identity(opcode, operand.dtype), opcode, axes)
        kept = [1 if axis in axes else size for axis, size in enumerate(operand.dims)]
        return self.reshape(result, kept) if keep_dims else result

    def reduce_window(
        self,
        inputs: XlaOp | Sequence[XlaOp],
        inits: Any,
        combiner: Combiner,
        window: Sequence[hlo.WindowDim],
    ) -> XlaOp:
        return self._reduction(hlo.ReduceWindow, inputs, inits, combiner, window)

    def _reduction(
        self, record: Any, inputs: Any, inits: Any, combiner: Combiner, over: Any
    ) -> XlaOp:
        if isinstance(inputs, XlaOp):
            inputs, inits = [inputs], [inits]
        inits = [self._as_ops(x, init)[1] for x, init in zip(inputs, inits, strict=True)]
        return self.emit(record, inputs, inits, over, _combiner(combiner, inputs[0].dtype))

    def select_and_scatter(
        self,
        operand: XlaOp,
        values: XlaOp,
        init: Any,
        window: Sequence[hlo.WindowDim],
        select: Computation,
        scatter: Combiner,
    ) -> XlaOp:
        arrays = operand, *self._as_ops(values, init)
        combiner = _combiner(scatter, values.dtype)
        return self.emit(hlo.SelectAndScatter, *arrays, window, select, combiner)

    def scan(
        self, operand: XlaOp, combiner: Combiner, dimension: int, reverse: bool = False
    ) -> XlaOp:
        return self.emit(hlo.Scan, operand, dimension, reverse, _combiner(combiner, operand.dtype))

    def scatter(
        self,
        operand: XlaOp,
        indices: XlaOp,
        updates: XlaOp,
        numbers: hlo.SliceNumbers,
        combiner: Combiner = "replace",
    ) -> XlaOp:
        to_apply = _combiner(combiner, operand.dtype)
        return self.emit(hlo.Scatter, [operand], indices, [updates], numbers, to_apply)

    def sort(self, inputs: Sequence[XlaOp], comparator: Computation, dimension: int) -> XlaOp:
        return self.emit(hlo.Sort, inputs, dimension, comparator)

    def top_k(self, operand: XlaOp, k: Dim, largest: bool = True) -> XlaOp:
        return self.emit(hlo.TopK, operand, k, largest)

    def nonzero(self, mask: XlaOp) -> XlaOp:
        """The s64 positions of the true elements of a vector."""
        positions, count = self.untuple(self.emit(hlo.Nonzero, mask))
        return self.set_dimension_size(positions, count, 0)

    def unique(self, rows: XlaOp) -> list[XlaOp]:
        """Where each distinct row of an integer matrix first appears, and each row's number."""
        first, numbers, count = self.untuple(self.emit(hlo.Unique, rows))
        return [self.set_dimension_size(first, count, 0), numbers]

    def call(self, computation: Computation, arguments: Sequence[XlaOp]) -> XlaOp:
        callee = self._specialise(computation, [x.shape for x in arguments])
        return self.emit(hlo.Call, arguments, callee)

    def while_(self, condition: Computation, body: Computation, init: XlaOp) -> XlaOp:
        """A size may change where the body's parameter has a symbol of its own."""
        shapes = [x.shape for x in body.parameters]
        sizes: dict[Symbol, Dim] = {}
        carried = []
        if len(shapes) == 1 and all(
            s.same_structure(shapes[0]) for s in (init.shape, body.root.shape)
        ):
            pairs = paired_dims(shapes, [init.shape])
            for (inside, first), after in zip(pairs, body.root.shape.all_dims(), strict=True):
                if inside != first and (symbol := dims.as_symbol(inside)) and symbol not in sizes:
                    if after != inside:
                        carried.append(symbol.fresh())
                    self._require_bounds(symbol, first)
                    sizes[symbol] = first if after == inside else carried[-1].dim
        body = body.with_sizes(sizes)
        if carried:
            body = self._keeping_bounds(body, carried)
        condition = self._specialise(condition, [x.shape for x in body.parameters])
        return self.emit(hlo.While, init, condition, body, carried)

    def conditional(
        self, selector: XlaOp, branches: Sequence[Computation], arguments: Sequence[XlaOp]
    ) -> XlaOp:
        """Each branch takes its one argument. Sizes on which they differ become new symbols."""
        if not branches or len(branches) != len(arguments):
            raise BuildError("conditional: needs branches, and an argument for each")
        branches = [
            self._specialise(c, [x.shape]) for c, x in zip(branches, arguments, strict=True)
        ]
        results = [branch.root.shape for branch in branches]
        if not all(shape.same_structure(results[0]) for shape in results):
            raise BuildError(f"conditional: the branches return {results}")
        local = {symbol for branch in branches for symbol in branch.defined_symbols}
        places = zip(*(shape.all_dims() for shape in results), strict=True)
        varying = []

        def merged(size: Dim) -> Dim:
            options = next(places)
            if len(set(options)) == 1 and local.isdisjoint(dims.symbols_of(size)):
                return size
            lowers, uppers = zip(*map(dims.bounds, options), strict=True)
            varying.append(Symbol("n", max(min(lowers), 0), max(uppers)))
            return varying[-1].dim

        declared = results[0].map_dims(merged)
        return self.emit(hlo.Conditional, selector, arguments, branches, declared, varying)

    def _specialise(self, computation: Computation, shapes: Sequence[Shape]) -> Computation:
        """Gives the symbols in a computation's parameters the sizes of its arguments."""
        formal = [parameter.shape for parameter in computation.parameters]
        if not Shape.tuple_of(formal).same_structure(Shape.tuple_of(shapes)):
            return computation
        sizes = {s: size for s, size in bind_sizes(formal, shapes).items() if size != s.dim}
        for symbol, size in sizes.items():
            self._require_bounds(symbol, size)
        return computation.with_sizes(sizes)

    def _require_bounds(self, symbol: Symbol, size: Dim) -> None:
        for sign, end in ((1, symbol.lower), (-1, symbol.upper)):
            if isinstance(end, int) and (end or sign < 0):  # No array has a negative size.
                self.require(sign * (size - end), "the size ", size, " passes its bound of ", end)

    def _keeping_bounds(self, body: Computation, carried: Sequence[Symbol]) -> Computation:
        """The body was built on the bounds of its sizes, so each trip must end within them."""
        checks = self.sub_builder(body.name)
        results = bind_sizes([body.parameters[0].shape], [body.root.shape])
        for symbol in carried:
            checks._require_bounds(symbol, results[symbol])
        return dataclasses.replace(body, instructions=(*body.instructions, *checks.instructions))

    def tuple(self, elements: Iterable[XlaOp]) -> XlaOp:
        return self.emit(hlo.Tuple, list(elements))


def identity(opcode: str, dtype: DType) -> np.ndarray:
    """The value that an associative opcode leaves others unchanged by."""
    if opcode in ("maximum", "minimum"):
        return dtypes.lowest(dtype) if opcode == "maximum" else dtypes.highest(dtype)
    return np.array({"multiply": 1, "and": -1}.get(opcode, 0)).astype(dtype)


@functools.cache
def scalar_computation(opcode: str, dtype: DType) -> Computation:
    """A binary opcode on two scalars. `replace` gives the second."""
    b = XlaBuilder(f"{opcode}_{dtypes.name(dtype)}")
    old, new = b.parameter(0, Shape(dtype)), b.parameter(1, Shape(dtype))
    return b.build(new if opcode == "replace" else b.binary(opcode, old, new))


def _combiner(combiner: Combiner, dtype: DType) -> Computation:
    return scalar_computation(combiner, dtype) if isinstance(combiner, str) else combiner


def _contraction_dtype(lhs: XlaOp, rhs: XlaOp, wanted: npt.DTypeLike | None) -> DType:
    if wanted is None and lhs.dtype != rhs.dtype:
        raise BuildError(f"product of {lhs.shape} and {rhs.shape}: element types differ")
    return lhs.dtype if wanted is None else dtypes.as_dtype(wanted)
