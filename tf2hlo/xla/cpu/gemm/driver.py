"""The loops around the micro-kernel: one function that serves every tiled GEMM.

A task is a block of rows and columns. For each block of the depth, the driver has `b` packed and
then each strip of rows summed. The epilogue finishes a strip while it is in the first-level cache.
Deep loop nests are slow to compile, so what differs between GEMMs is left to sizes and callbacks.
"""

import enum
from typing import Generic, NamedTuple, TypeVar

from tf2hlo.xla.codegen.llvm import POINTER, Function, Module, Value, literal
from tf2hlo.xla.cpu.machine.target import KERNEL_PARAMETERS
from tf2hlo.xla.ir import dtypes

T = TypeVar("T")
# As a kernel's, with a strip's first and last row for the tasks. The strip's sums follow.
CALLBACK_PARAMETERS = (*KERNEL_PARAMETERS, POINTER)
STATE_BYTES = 128
NULL = Value("null", POINTER)


class State(enum.IntEnum):
    """The words at the start of a thread's scratch memory, which tell callbacks where they are."""

    TAG = 0  # Of the panels that the thread holds. A launch starts with 0.
    BATCH = 1
    FIRST_ROW = 2  # Of those that the panels serve.
    BLOCK = 3  # Counts the blocks of the depth.
    IS_LAST_BLOCK = 4
    # Each of these has a start and a stop.
    COLUMNS = 5
    SEGMENTS = 7
    STEPS = 9


class Callbacks(NamedTuple, Generic[T]):
    """In the order of their calls. All but the first work on one strip, and any may be null."""

    pack_b: T
    pack_a: T
    multiply: T
    carry: T
    epilogue: T


class Blocking(NamedTuple, Generic[T]):
    """The driver's sizes. After them comes the place of each callback's own among the sizes."""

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


def define_driver(module: Module) -> str:
    """It takes a kernel's arguments, and then the callbacks."""
    driver = _Driver(Function(module, (*KERNEL_PARAMETERS, *[POINTER] * len(Callbacks._fields))))
    driver.tasks()
    return module.define(driver.f, "gemm_driver", "internal")


class _Driver:
    def __init__(self, f: Function) -> None:
        self.f = f
        self.buffers, sizes, self.begin, self.end, self.scratch, *functions = f.parameters
        count = len(Blocking._fields)
        values = [
            f.load(f.offset(sizes, dtypes.S64, number), dtypes.S64)
            for number in range(count + len(functions))
        ]
        self.n = Blocking(*values[:count])
        own_sizes = (f.offset(sizes, dtypes.S64, place) for place in values[count:])
        self.callbacks = Callbacks(*zip(functions, own_sizes, strict=True))
        self.is_blocked = f.compare("ne", self.n.waiting_bytes, 0)

    def tasks(self) -> None:
        f, n = self.f, self.n
        with f.loop(self.begin, self.end) as task:
            panels, row_block = self._divide(task, n.row_blocks)
            batch, column_block = self._divide(panels, n.column_blocks)
            row = f.binary("mul", row_block, n.row_block)
            column = f.binary("mul", column_block, n.column_block)
            self._set(State.BATCH, batch)
            self._set(State.FIRST_ROW, f.select(self.is_blocked, row, 0))
            self._set(State.COLUMNS, column, self._stop(column, n.column_block, n.columns))
            self._depth_blocks(f.add(panels, 1), row, self._stop(row, n.row_block, n.rows))

    def _depth_blocks(self, tag: Value, first_row: Value, last_row: Value) -> None:
        """An empty depth still takes one block, which stores zeros."""
        f, n = self.f, self.n
        segment, step, block = (f.slot(literal(0)) for _ in range(3))
        next_carry = f.slot(n.blocks_per_carry)
        with f.forever() as end:
            last_segment = self._stop(segment.get(), n.segment_block, n.segments)
            last_step = self._stop(step.get(), n.step_block, n.steps)
            has_steps = f.compare("slt", last_step, n.steps)
            has_more = f.binary("or", has_steps, f.compare("slt", last_segment, n.segments))
            self._set(State.SEGMENTS, segment.get(), last_segment)
            self._set(State.STEPS, step.get(), last_step)
            self._set(State.BLOCK, block.get())
            self._set(State.IS_LAST_BLOCK, f.select(has_more, 0, 1))
            is_new = f.compare("ne", f.load(self.scratch, dtypes.S64), tag)
            with f.when(f.binary("or", self.is_blocked, is_new)):
                self._set(State.TAG, tag)
                self._call(self.callbacks.pack_b, first_row, last_row, self.scratch)
            block.set(f.add(block.get(), 1))
            ends_period = f.compare("eq", block.get(), next_carry.get())
            has_totals = f.compare("ne", next_carry.get(), n.blocks_per_carry)
            self._strips(first_row, last_row, f.select(has_more, ends_period, has_totals), has_more)
            f.branch_unless(has_more, end)
            segment.set(f.select(has_steps, segment.get(), last_segment))
            step.set(f.select(has_steps, last_step, 0))
            next_carry.set(f.add(next_carry.get(), f.select(ends_period, n.blocks_per_carry, 0)))

    def _strips(self, first_row: Value, last_row: Value, carries: Value, has_more: Value) -> None:
        f, n = self.f, self.n
        with f.loop(first_row, last_row, n.strip_rows) as row:
            waiting = f.binary("mul", f.binary("sub", row, first_row), n.waiting_bytes)
            sums = f.offset(self.scratch, dtypes.U8, f.add(n.sums, waiting))
            strip = row, self._stop(row, n.strip_rows, last_row), sums
            self._call(self.callbacks.pack_a, *strip)
            self._call(self.callbacks.multiply, *strip)
            with f.when(carries, is_rare=True):
                self._call(self.callbacks.carry, *strip)
            with f.when(f.binary("xor", has_more, True)):
                self._call(self.callbacks.epilogue, *strip)

    def _call(self, callback: tuple[Value, Value], start: Value, stop: Value, sums: Value) -> None:
        function, sizes = callback
        arguments = self.buffers, sizes, start, stop, self.scratch, sums
        with self.f.when(self.f.compare("ne", function, NULL)):
            self.f.line(f"call void {function.text}({', '.join(map(str, arguments))})")

    def _set(self, first: State, *values: Value) -> None:
        for word, value in enumerate(values, first):
            self.f.store(value, self.f.offset(self.scratch, dtypes.S64, word))

    def _stop(self, start: Value, block: Value, end: Value) -> Value:
        return self.f.intrinsic("smin", self.f.add(start, block), end)

    def _divide(self, a: Value, b: Value) -> tuple[Value, Value]:
        return self.f.binary("udiv", a, b), self.f.binary("urem", a, b)
