"""The builder's bookkeeping: ops, parameters, constants, sizes and checks."""

from __future__ import annotations

import contextlib
import math
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from tf2hlo.xla.ir import dims, dtypes, limits
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder.op import XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Bound, Dim, Symbol, SymbolicDim
from tf2hlo.xla.ir.errors import NO_SOURCE, ErrorCode, HloError, Source
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape

_OWN_FOLDER = str(Path(__file__).parents[1])
_SEQUENCES = (tuple, list, range)


class BuildError(HloError):
    """`cause` names the instruction and its shapes. The message adds the line that built it."""

    def __init__(self, cause: str) -> None:
        self.cause = cause
        frames = (f for f in traceback.extract_stack()[::-1] if _OWN_FOLDER not in f.filename)
        super().__init__(f"{cause}\n{''.join(traceback.format_list([next(frames)])).rstrip()}")


def _require_within_limits(shape: Shape) -> None:
    limits.require_within(limits.MAX_RANK, shape.rank, "a shape has {} axes")
    for size in shape.dims:
        if isinstance(size, SymbolicDim):
            dims.require_length(size.length)
            limits.require_within(limits.MAX_NESTING, dims.depth_of(size), "a size nests {} deep")


class BuilderCore:
    def __init__(self, name: str, parent: BuilderCore | None = None) -> None:
        self.name, self.parent = name, parent
        self.source: Source = parent.source if parent else NO_SOURCE
        self.instructions: list[Instruction] = []
        self._parameters: dict[int, Instruction] = {}
        self._proved: set[Dim] = set()

    @contextlib.contextmanager
    def sourced(self, source: Source) -> Iterator[None]:
        """Marks the instructions built inside as coming from `source`."""
        before, self.source = self.source, source
        try:
            yield
        finally:
            self.source = before

    def emit(self, record: type[Instruction], *fields: Any) -> XlaOp:
        """Adds any instruction, after the checks that its run-time sizes need."""
        unwrapped = self._unwrap(record, fields)
        try:
            built = record(*unwrapped, source=self.source)
        except limits.LimitError:
            raise
        except HloError as error:
            raise BuildError(str(error)) from None
        return self.add_instruction(built)

    def add_instruction(self, built: Instruction) -> XlaOp:
        """Like `emit`, for a record whose operands are already in this builder."""
        if built.shape.symbols or built.shape.rank > limits.MAX_RANK:
            _require_within_limits(built.shape)
        for constraint, message in built.needs:
            self.require(constraint, *message)
        self.instructions.append(built)
        return XlaOp(self, built)  # type: ignore[arg-type]

    def _unwrap(self, record: type[Instruction], fields: Iterable[Any]) -> list[Any]:
        found = []
        for field in fields:
            if type(field) is int:
                pass
            elif isinstance(field, XlaOp):
                if field.builder is not self:
                    raise BuildError(
                        f"{record.OPCODE}: the operand {field.shape} belongs to the builder"
                        f" {field.builder.name!r}, not to {self.name!r}"
                    )
                field = field.instruction
            elif isinstance(field, _SEQUENCES):
                field = getattr(field, "_make", tuple)(self._unwrap(record, field))
            elif isinstance(field, np.integer):
                field = int(field)
            found.append(field)
        return found

    def build(self, root: XlaOp | None = None) -> Computation:
        """The computation that gives `root`, by default the last op built."""
        numbers = sorted(self._parameters)
        if numbers != list(range(len(numbers))):
            raise BuildError(f"{self.name}: the parameter numbers {numbers} are not 0, 1, 2, ...")
        if root is None and not self.instructions:
            raise BuildError(f"{self.name}: there is no instruction")
        result = self.instructions[-1] if root is None else self._unwrap(hlo.Tuple, [root])[0]
        parameters = [self._parameters[number] for number in numbers]
        built = Computation.of(self.name, parameters, self.instructions, result)
        limits.require_within(limits.MAX_NESTING, built.depth, "calls are nested {} deep")
        cause = "with calls inlined, there are {} instructions"
        limits.require_within(limits.MAX_INSTRUCTIONS, built.inlined_count, cause)
        return built

    def parameter(self, number: int, shape: Shape) -> XlaOp:
        if number in self._parameters:
            raise BuildError(f"parameter({shape}): the number {number} is already taken")
        op = self.emit(hlo.Parameter, number, shape)
        self._parameters[number] = op.instruction
        return op

    def constant(self, value: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> XlaOp:
        array = np.asarray(value, dtype)
        return self.emit(hlo.Constant, array.copy() if array.flags.writeable else array)

    def scalar(self, value: Any, dtype: npt.DTypeLike) -> XlaOp:
        """A number or a size as a scalar of this type."""
        wanted = dtypes.as_dtype(dtype)
        if not isinstance(value, SymbolicDim):
            with np.errstate(over="ignore"):
                return self.constant(value, wanted)
        if dtypes.is_integer(wanted):
            return self.emit(hlo.SizeValue, value, wanted)
        return self.emit(hlo.Convert, self.emit(hlo.SizeValue, value, dtypes.S64), wanted)

    def size_vector(self, sizes: Iterable[Dim], dtype: npt.DTypeLike) -> XlaOp:
        """Sizes as a vector of this type."""
        sizes = list(sizes)
        if not any(isinstance(size, SymbolicDim) for size in sizes):
            return self.constant(np.array(sizes, dtype))
        pieces = [self.emit(hlo.Reshape, self.scalar(size, dtype), [1]) for size in sizes]
        return self.emit(hlo.Concatenate, pieces, 0)

    def define_size(self, value: XlaOp, lower: Bound = 0, upper: Bound = math.inf) -> SymbolicDim:
        """An integer scalar as a size. A value outside the bounds stops the run."""
        if not dtypes.is_integer(value.dtype):
            raise BuildError(f"define-size({value.shape}): a size must be an integer")
        symbol = Symbol("n", lower, upper)
        self.emit(hlo.DefineSize, self.emit(hlo.Convert, value, dtypes.S64), symbol)
        return symbol.dim

    def require(
        self, constraint: Dim, *message: str | Dim, code: ErrorCode = ErrorCode.INVALID_ARGUMENT
    ) -> None:
        """Requires `constraint >= 0`: now if that can be decided, else at run time."""
        if type(constraint) is int and constraint >= 0:
            return
        if dims.bounds(constraint)[1] < 0:
            raise BuildError("".join(map(str, message)))
        if not self._is_proved(constraint):
            self.emit(hlo.CheckSize, constraint, code, message)
            self._proved.add(constraint)

    def assume(self, constraint: Dim) -> None:
        """Spares the check of `constraint >= 0`, which follows from one that was made."""
        self._proved.add(constraint)

    def require_equal(self, a: Dim, b: Dim, *message: str | Dim) -> None:
        shown = message or ("sizes must be equal",)
        self.require(dims.equality(a, b), *shown, " (", a, " != ", b, ")")

    def _is_proved(self, constraint: Dim) -> bool:
        return constraint in self._proved or dims.at_least(constraint, 0)

    def check(
        self,
        holds: XlaOp,
        *message: str | Dim | XlaOp,
        code: ErrorCode = ErrorCode.INVALID_ARGUMENT,
    ) -> None:
        """Stops the run unless a scalar is true. The message may show sizes and real scalars."""
        texts, values = [""], []
        for piece in message:
            if isinstance(piece, SymbolicDim):
                piece = self.scalar(piece, dtypes.S64)
            if isinstance(piece, XlaOp):
                wide = dtypes.F64 if dtypes.is_float(piece.dtype) else dtypes.S64
                values.append(self.emit(hlo.Convert, piece, wide))
                texts.append("")
            else:
                texts[-1] += str(piece)
        self.emit(hlo.Check, holds, values, code, texts)
