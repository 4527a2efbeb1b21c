"""Writes the steps that executor.py runs.

A program has registers, which hold integers, and slots, which hold memory. A place is a slot and
an offset in bytes.
"""

import contextlib
import enum
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tf2hlo.xla.ir.dims import Atom, Compound, Dim, Monomial, Symbol, SymbolicDim
from tf2hlo.xla.ir.errors import ErrorCode, Source


class Step(enum.IntEnum):
    """The executor's method of each name says what it does, and what its operands are."""

    STOP = 0
    ADD = enum.auto()
    MULTIPLY = enum.auto()
    FLOORDIV = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()
    BROADCAST = enum.auto()
    READ = enum.auto()
    REQUIRE = enum.auto()
    JUMP = enum.auto()
    JUMP_UNLESS = enum.auto()
    POLL = enum.auto()
    ALLOCATE = enum.auto()
    REUSE = enum.auto()
    RELEASE = enum.auto()
    SHARE = enum.auto()
    MOVE = enum.auto()
    OWN = enum.auto()
    COPY = enum.auto()
    LAUNCH = enum.auto()
    SEGMENT = enum.auto()  # This and the next three are on a CPU only.
    WAVE = enum.auto()
    FORK = enum.auto()
    SAVE_ROWS = enum.auto()
    OUTPUT = enum.auto()
    OUTPUT_SIZE = enum.auto()
    SEND = enum.auto()  # On a GPU, this and the next replace READ.
    RECEIVE = enum.auto()


class Register(int):
    """Its type tells it from a step's other operands."""


class Place(NamedTuple):
    slot: int
    offset: int = 0


class Shown(NamedTuple):
    """A register in a message, as an integer (`d`) or as the bits of a double (`g`)."""

    format: str
    register: int


class StepWriter:
    def __init__(self, reserved_registers: int) -> None:
        self.steps: list[int] = []
        self.registers = [0] * reserved_registers
        self.texts: list[str] = []
        self.fixed: dict[int, int] = {}  # The registers that hold a plain number, with it.
        self._sources: dict[Source, int] = {}
        self._numbers: dict[int, int] = {}
        self._sizes: list[dict[SymbolicDim, int]] = [{}]

    def add(self, step: Step, *operands: int) -> int:
        """Gives the position of the first operand, where a jump's target can be filled in."""
        self.steps += (step, len(operands), *operands)
        return len(self.steps) - len(operands)

    def extend(self, position: int, *operands: int) -> None:
        """Adds operands to the last step, whose first operand is at `position`."""
        self.steps[position - 1] += len(operands)
        self.steps += operands

    def land(self, jump: int) -> None:
        self.steps[jump] = len(self.steps)

    def new_register(self, initial: int = 0) -> int:
        self.registers.append(max(min(initial, 2**63 - 1), -(2**63)))
        return Register(len(self.registers) - 1)

    def remembered_registers(self) -> set[int]:
        """Those that later steps may read for a size."""
        return {register for known in self._sizes for register in known.values()}

    @contextlib.contextmanager
    def branch(self) -> Iterator[None]:
        """For steps that may not run, or run again: the sizes computed inside are forgotten."""
        self._sizes.append({})
        yield
        self._sizes.pop()

    def define(self, symbol: Symbol, register: int) -> None:
        self._sizes[-1][symbol.dim] = register

    def assign(self, register: int, source: int) -> None:
        self.add(Step.ADD, register, source, self.size(0))

    def size(self, dim: Dim) -> int:
        """A register that holds it."""
        if isinstance(dim, int):
            if dim not in self._numbers:
                register = self._numbers[dim] = self.new_register(dim)
                self.fixed[register] = self.registers[register]
            return self._numbers[dim]
        for known in self._sizes:
            if dim in known:
                return known[dim]
        terms = [self._term(*term) for term in dim.ordered_terms]
        self._sizes[-1][dim] = self._combine(Step.ADD, terms)
        return self._sizes[-1][dim]

    def _term(self, monomial: Monomial, coefficient: int) -> int:
        factors, scale = list(map(self._atom, monomial)), self.size(coefficient)
        if coefficient != 1 or not monomial:
            factors.append(scale)
        return self._combine(Step.MULTIPLY, factors)

    def _atom(self, atom: Atom) -> int:
        alone = SymbolicDim({(atom,): 1})
        if not any(alone in known for known in self._sizes):
            assert isinstance(atom, Compound), f"the size {alone} has no value yet"
            arguments = [self.size(arg) for arg in atom.args]
            self._sizes[-1][alone] = self._combine(Step[atom.function.upper()], arguments)
        return self.size(alone)

    def _combine(self, step: Step, registers: Sequence[int]) -> int:
        def pair(a: int, b: int) -> int:
            self.add(step, result := self.new_register(), a, b)
            return result

        return functools.reduce(pair, registers)

    def source(self, source: Source) -> int:
        """The first of two texts, which go before and after a message."""
        if source not in self._sources:
            self._sources[source] = len(self.texts)
            self.texts += (source.prefix, source.suffix)
        return self._sources[source]

    def require(
        self,
        register: int,
        least: int,
        source: Source,
        message: Sequence[str | Dim | Shown],
        code: ErrorCode = ErrorCode.INVALID_ARGUMENT,
    ) -> None:
        pieces: list[int] = []
        for piece in (source.prefix, *message, source.suffix):
            if isinstance(piece, str):
                pieces += (ord("s"), len(self.texts))
                self.texts.append(piece)
            else:
                shown = piece if isinstance(piece, Shown) else Shown("d", self.size(piece))
                pieces += (ord(shown.format), shown.register)
        self.add(Step.REQUIRE, register, least, code, *pieces)
