"""The loops around the micro-kernel.

A task is a block of rows and columns. For each block of the depth, the driver has `b` packed and
then each strip of rows summed. The epilogue finishes a strip while it is in the first-level cache.
"""

import abc
from typing import Any, Generic, NamedTuple, TypeVar

from tf2hlo.xla.codegen.llvm import Function, Value, literal
from tf2hlo.xla.cpu.loops.vector_emitter import SCRATCH
from tf2hlo.xla.ir import dtypes

T = TypeVar("T")


class Callbacks(NamedTuple, Generic[T]):
    """In the order of their calls. All but the first work on one strip."""

    pack_b: T
    pack_a: T
    multiply: T
    carry: T
    epilogue: T


class Blocking(NamedTuple, Generic[T]):
    """The driver's sizes."""

    rows: T
    row_block: T
    row_blocks: T
    strip_rows: T
    columns: T
    column_block: T
    column_blocks: T
    segments: T
    segment_block: T
    steps: T
    step_block: T
    sums: T  # Their place in the scratch memory.
    waiting_bytes: T  # For a row whose sums wait between blocks. 0 if the depth is one block.
    blocks_per_carry: T  # 0 if the sums need no carry.


class Block(NamedTuple):
    """Where the driver is. Each field is an s64."""

    batch: Value
    first_row: Value  # Of those that the panels of `b` serve.
    column_start: Value
    column_stop: Value
    segment_start: Value
    segment_stop: Value
    step_start: Value
    step_stop: Value
    number: Value  # Among the blocks of the depth.
    is_last: Value


class Strip(NamedTuple):
    start: Value
    stop: Value
    sums: Value


class Driver(abc.ABC):
    """Writes into a function whose first parameters are a kernel's."""

    def __init__(self, f: Function, n: Blocking[Value], callbacks: Callbacks) -> None:
        self.f, self.n, self.callbacks, self.scratch = f, n, callbacks, f.parameters[SCRATCH]
        self._is_blocked = f.compare("ne", n.waiting_bytes, 0)

    @abc.abstractmethod
    def enter(self, block: Block) -> None:
        """Tells the callbacks that follow."""

    @abc.abstractmethod
    def call(self, callback: Any, strip: Strip) -> None: ...

    def emit(self) -> None:
        f, n, zero = self.f, self.n, literal(0)
        with f.loop(*f.parameters[2:4]) as task:
            panels, row_block = self._divide(task, n.row_blocks)
            batch, column_block = self._divide(panels, n.column_blocks)
            row = f.binary("mul", row_block, n.row_block)
            column = f.binary("mul", column_block, n.column_block)
            rows = row, self._stop(row, n.row_block, n.rows)
            whole = Block(
                *(batch, f.select(self._is_blocked, row, 0)),
                *(column, self._stop(column, n.column_block, n.columns)),
                *(zero, n.segments, zero, n.steps, zero, literal(1)),
            )
            if n.waiting_bytes == zero:
                self._block(whole, f.add(panels, 1), rows, None)
            else:
                self._depth_blocks(whole, f.add(panels, 1), rows)

    def _depth_blocks(self, whole: Block, tag: Value, rows: tuple[Value, Value]) -> None:
        """An empty depth still takes one block, which stores zeros."""
        f, n = self.f, self.n
        segment, step, number = (f.slot(literal(0)) for _ in range(3))
        next_carry = f.slot(n.blocks_per_carry)
        with f.forever() as end:
            segment_stop = self._stop(segment.get(), n.segment_block, n.segments)
            step_stop = self._stop(step.get(), n.step_block, n.steps)
            has_steps = f.compare("slt", step_stop, n.steps)
            has_more = f.binary("or", has_steps, f.compare("slt", segment_stop, n.segments))
            depth = segment.get(), segment_stop, step.get(), step_stop
            block = Block(*whole[:4], *depth, number.get(), f.select(has_more, 0, 1))
            number.set(f.add(block.number, 1))
            ends_period = f.compare("eq", number.get(), next_carry.get())
            has_totals = f.compare("ne", next_carry.get(), n.blocks_per_carry)
            self._block(block, tag, rows, f.select(has_more, ends_period, has_totals))
            f.branch_unless(has_more, end)
            segment.set(f.select(has_steps, segment.get(), segment_stop))
            step.set(f.select(has_steps, step_stop, 0))
            next_carry.set(f.add(next_carry.get(), f.select(ends_period, n.blocks_per_carry, 0)))

    def _block(
        self, block: Block, tag: Value, rows: tuple[Value, Value], carries: Value | None
    ) -> None:
        """A thread's scratch memory starts with the tag of the panels that it holds."""
        f, n, callbacks = self.f, self.n, self.callbacks
        self.enter(block)
        is_new = f.compare("ne", f.load(self.scratch, dtypes.S64), tag)
        with f.when(f.binary("or", self._is_blocked, is_new)):
            f.store(tag, self.scratch)
            self.call(callbacks.pack_b, Strip(*rows, self.scratch))
        with f.loop(*rows, n.strip_rows) as row:
            waiting = f.binary("mul", f.binary("sub", row, rows[0]), n.waiting_bytes)
            sums = f.offset(self.scratch, dtypes.U8, f.add(n.sums, waiting))
            strip = Strip(row, self._stop(row, n.strip_rows, rows[1]), sums)
            self.call(callbacks.pack_a, strip)
            self.call(callbacks.multiply, strip)
            if carries:
                with f.when(carries, is_rare=True):
                    self.call(callbacks.carry, strip)
            with f.when(f.compare("ne", block.is_last, 0)):
                self.call(callbacks.epilogue, strip)

    def _stop(self, start: Value, block: Value, end: Value) -> Value:
        return self.f.intrinsic("smin", self.f.add(start, block), end)

    def _divide(self, a: Value, b: Value) -> tuple[Value, Value]:
        return self.f.binary("udiv", a, b), self.f.binary("urem", a, b)
