"""What each step does, and the loop that runs a table of them. Each backend has a subclass.

A step is the method of its name, whose parameters are its operands. Registers and slots are given
by their numbers, and a `source` is the first of two texts that go around a message. A step gives
nothing or 0, or else a TensorFlow status code with the call's message filled in.
"""

import abc
import ctypes
import inspect
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

from tf2hlo.xla.codegen.elementwise.expr import select
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import (
    Number,
    Pointer,
    Record,
    c_string,
    call,
    function,
    given,
    local_array,
    value_of,
)
from tf2hlo.xla.host.steps import Step
from tf2hlo.xla.host.structures import MESSAGE_BYTES
from tf2hlo.xla.ir.dtypes import F64, PRED, S32, S64
from tf2hlo.xla.ir.errors import ErrorCode

STOPPED = -1  # The status of a run's last step.
_FIRST_GROWTH, _HARMLESS_SLACK = 1024, 65536  # In bytes.


class Rest(NamedTuple):
    """A step's further operands, for a last parameter that is named `rest`."""

    operands: Pointer
    length: Number


def fail(request: Any, code: ErrorCode, text: str, *values: Number) -> int:
    call("snprintf", request.message, MESSAGE_BYTES, c_string(text), *values)
    return int(code)


def _saturating_sum(a: Number, b: Number) -> Number:
    """So that a size too large to hold is also too large to allocate."""
    return given(function().intrinsic("sadd.sat", value_of(a), value_of(b)))


def _saturating_product(a: Number, b: Number) -> Number:
    """LLVM drops this test of overflow, unlike its own saturating product, where it has bounds."""
    f, name, pair = function(), "llvm.smul.with.overflow.i64", "{i64, i1}"
    x, y = value_of(a), value_of(b)
    f.module.declare(name, pair, [x.type, y.type])
    both = f"{pair} {f.value(f'call {pair} @{name}({x}, {y})', S64).text}"
    product, overflows = (
        given(f.value(f"extractvalue {both}, {place}", dtype))
        for place, dtype in enumerate((S64, PRED))
    )
    return select(overflows, (given(x) ^ given(y)) >> 63 ^ 2**63 - 1, product)


class Executor(abc.ABC):
    """One run. A slot has memory, and perhaps an owner: the counted block that holds it.

    Memory without an owner is someone else's, and is never freed or reused. No other thread sees a
    block before the run ends.
    """

    block_layout: ClassVar[type[ctypes.Structure]]  # It has `references` and `capacity`.
    lack_of_memory: ClassVar[str]  # A format for the number of bytes.
    program: Any  # Both are records, with the fields in structures.py.
    call: Any

    # What a backend says

    @abc.abstractmethod
    def new_block(self, size: Number, is_last_try: bool) -> Number:
        """The address of a block with one reference, or 0."""

    @abc.abstractmethod
    def memory_of(self, block: Number) -> Number: ...

    @abc.abstractmethod
    def free_block(self, block: Number) -> None:
        """It has lost its last reference."""

    @abc.abstractmethod
    def copy_bytes(self, target: Number, source: Number, size: Number) -> None: ...

    def growing_block(self, size: Number) -> Number:
        """A new block for an array that has outgrown its own, and may go on."""
        return self.new_block(size, False)

    def reclaim(self) -> Number:
        """Makes room before the last try at a block. Gives a status."""
        return 0

    def prepare(self, operand_count: Number) -> Number:
        """Precedes each step. Gives a status."""
        return 0

    def is_interrupted(self) -> Number:
        return 0

    def roll_back(self) -> None:
        """Undoes what a failed run has written into its arguments."""
        return

    def input_memory(self, address: Number) -> Number:
        return address

    def hand_over(self, output: Number, memory: Number, block: Number) -> None:
        """Both are 0 for an aliased result, and after a failure."""
        Pointer.at(self.call.outputs)[output] = memory

    # The run

    @script
    def run(self, spare_words: Number = 0) -> Number:
        """Each output has a slot after the program's own. `spare` is for the backend."""
        p = self.program
        slots = p.slot_count + p.output_count
        words = call("malloc", 8 * (2 * slots + p.register_count + spare_words), result=S64)
        if words == 0:
            for output in loop(p.output_count):
                self.hand_over(output, 0, 0)
            text = "cannot allocate memory for the run"
            return fail(self.call, ErrorCode.RESOURCE_EXHAUSTED, text)
        call("memset", words, 0, 16 * slots)  # calloc would miss the thread's cache of blocks.
        self.data: Any = Pointer.at(words)
        self.owners: Pointer = self.data + slots
        self.r: Any = self.owners + slots
        self.spare: Pointer = self.r + p.register_count
        self._next: Pointer = local_array(S64, 1)  # The address of the step to come.
        self.start()
        status = self._interpret()
        if status != 0:
            self.roll_back()
        for slot in loop(p.slot_count if status == 0 else slots):
            self.release(slot)
        for output in loop(p.output_count):
            block = self.owners[p.slot_count + output]
            self.hand_over(output, self.data[p.slot_count + output] if block != 0 else 0, block)
        call("free", words)
        return status

    @script
    def start(self) -> None:
        p, request = self.program, self.call
        self._next[0] = p.steps
        call("memcpy", self.r, p.registers, 8 * p.register_count)
        for i in loop(p.input_size_count):
            self.r[i] = Pointer.at(request.input_sizes)[i]
        for i in loop(p.constant_count):
            self.data[i] = Pointer.at(p.constants)[i]
        for i in loop(p.input_count):
            self.data[p.constant_count + i] = self.input_memory(Pointer.at(request.inputs)[i])

    @script
    def _interpret(self) -> Number:
        status: Number = 0
        while True:
            step = Pointer.at(self._next[0])  # Its kind, its count of operands, and the operands.
            kind, count, operands = step[0], step[1], step + 2
            self._next[0] = (operands + count).address
            failure = self.prepare(count)
            status = failure if failure != 0 else self.dispatch(Step, kind, operands, count)
            if status != 0:
                break
        return 0 if status == STOPPED else status

    @script
    def dispatch(
        self, possible: Iterable[Step], kind: Number, operands: Pointer, count: Number
    ) -> Number:
        """LLVM makes a jump table of it."""
        for step in possible:
            if hasattr(self, step.name.lower()) and kind == step:
                return self._perform(step, operands, count)
        return 0

    def _perform(self, step: Step, operands: Pointer, count: Number) -> Number:
        method = getattr(self, step.name.lower())
        names = enumerate(inspect.signature(method).parameters)
        status = method(
            *(Rest(operands + i, count - i) if x == "rest" else operands[i] for i, x in names)
        )
        return 0 if status is None else status

    # Sizes

    def add(self, result: Number, a: Number, b: Number) -> None:
        self.r[result] = _saturating_sum(self.r[a], self.r[b])

    def multiply(self, result: Number, a: Number, b: Number) -> None:
        self.r[result] = _saturating_product(self.r[a], self.r[b])

    @script
    def floordiv(self, result: Number, a: Number, b: Number) -> None:
        x, y = self.r[a], self.r[b]
        if (y == 0) | (y == -1):  # A division could trap.
            self.r[result] = _saturating_product(x, y)
        else:
            self.r[result] = x // y - ((x % y != 0) & (x ^ y < 0))

    @script
    def min(self, result: Number, a: Number, b: Number) -> None:
        self.r[result] = min(self.r[a], self.r[b])

    @script
    def max(self, result: Number, a: Number, b: Number) -> None:
        self.r[result] = max(self.r[a], self.r[b])

    @script
    def broadcast(self, result: Number, a: Number, b: Number) -> None:
        self.r[result] = select(self.r[a] == 1, self.r[b], self.r[a])

    # Control

    def stop(self) -> Number:
        return STOPPED

    @script
    def require(self, register: Number, least: Number, code: Number, rest: Rest) -> Number:
        """The rest are the message's pieces: each a format's letter, and a text or a register."""
        if self.r[register] >= self.r[least]:
            return 0
        used: Number = 0
        for i in loop(0, rest.length, 2):
            if used >= MESSAGE_BYTES:
                break
            letter, item = rest.operands[i], rest.operands[i + 1]
            room = self.call.message + used, MESSAGE_BYTES - used
            if letter == ord("s"):
                text = Pointer.at(self.program.texts)[item]
                used += call("snprintf", *room, c_string("%s"), text)
            elif letter == ord("d"):
                used += call("snprintf", *room, c_string("%ld"), self.r[item])
            else:
                used += call("snprintf", *room, c_string("%g"), self.r[item].view(F64))
        return code

    @script
    def jump(self, target: Number) -> Number:
        address = self.program.steps + 8 * target
        is_backward, self._next[0] = address < self._next[0], address
        return self.poll() if is_backward else 0

    @script
    def poll(self) -> Number:
        stops, cancelled = self.is_interrupted(), self.call.cancelled
        if cancelled != 0:
            stops |= Pointer.at(cancelled, S32).load_acquire(0)
        if stops != 0:
            return fail(self.call, ErrorCode.CANCELLED, "the run was cancelled")
        return 0

    @script
    def jump_unless(self, target: Number, register: Number, number: Number) -> None:
        if self.r[register] != number:
            self._next[0] = self.program.steps + 8 * target

    # Memory

    def owner(self, slot: Number) -> Any:
        return Record(self.block_layout, self.owners[slot])

    @script
    def _reallocate(
        self, slot: Number, kept: Number, size: Number, roomy: Number, source: Number
    ) -> Number:
        """Moves a slot's first bytes to a new block: of `roomy` bytes if not 0, or of `size`."""
        block = self.growing_block(roomy) if roomy > 0 else self.new_block(size, False)
        if block == 0:
            status = self.reclaim()
            if status != 0:
                return status
            block = self.new_block(size, True)
            if block == 0:
                return self.out_of_memory(size, source)
        if kept > 0:
            self.copy_bytes(self.memory_of(block), self.data[slot], kept)
        self.release(slot)
        self.data[slot], self.owners[slot] = self.memory_of(block), block
        return 0

    def out_of_memory(self, size: Number, source: Number) -> int:
        around, text = Pointer.at(self.program.texts) + source, f"%s{self.lack_of_memory}%s"
        return fail(self.call, ErrorCode.RESOURCE_EXHAUSTED, text, around[0], size, around[1])

    def allocate(self, slot: Number, size: Number, source: Number) -> Number:
        return self._reallocate(slot, 0, self.r[size], 0, source)

    @script
    def is_sole_owner(self, slot: Number) -> Number:
        block = self.owner(slot)
        return block.address != 0 and block.references == 1

    @script
    def reuse(self, slot: Number, other: Number, size: Number, source: Number) -> Number:
        """Takes another slot's block, if nothing else refers to it. That slot can still be read."""
        if not self.is_sole_owner(other):
            return self.allocate(slot, size, source)
        self.move(slot, other)
        return 0

    @script
    def own(self, slot: Number, kept: Number, size: Number, source: Number) -> Number:
        """Gives a slot memory that nothing else refers to."""
        roomy: Number = 0
        if self.is_sole_owner(slot):
            if self.owner(slot).capacity >= self.r[size]:
                return 0
            # So that appending takes constant time.
            roomy = max(self.r[size], 2 * self.r[kept], _FIRST_GROWTH)
        return self._reallocate(slot, self.r[kept], self.r[size], roomy, source)

    @script
    def release(self, slot: Number) -> None:
        block = self.owner(slot)
        if block.address != 0:
            self.owners[slot] = 0
            block.references -= 1
            if block.references == 0:
                self.free_block(block.address)

    @script
    def share(self, slot: Number, other: Number, offset: Number) -> None:
        block = self.owner(other)
        self.data[slot], self.owners[slot] = self.data[other] + offset, block.address
        if block.address != 0:
            block.references += 1

    def move(self, slot: Number, other: Number) -> None:
        self.data[slot], self.owners[slot] = self.data[other], self.owners[other]
        self.owners[other] = 0

    def copy(
        self, slot: Number, start: Number, other: Number, offset: Number, size: Number
    ) -> None:
        self.copy_bytes(self.data[slot] + start, self.data[other] + offset, self.r[size])

    @script
    def output(self, number: Number, slot: Number, size: Number, source: Number) -> Number:
        """The caller may keep it for long, so it must not hold a far larger block."""
        block = self.owner(slot)
        if block.address == 0 or (block.capacity - _HARMLESS_SLACK) // 4 > self.r[size]:
            status = self._reallocate(slot, self.r[size], self.r[size], 0, source)
            if status != 0:
                return status
        self.move(self.program.slot_count + number, slot)
        return 0

    def output_size(self, number: Number, register: Number) -> None:
        Pointer.at(self.call.output_sizes)[number] = self.r[register]

    @script
    def write_arguments(self, count: Number, rest: Rest, buffers: Pointer, sizes: Pointer) -> None:
        """A launch ends with so many places, and then with the registers of its sizes."""
        for i in loop(count):
            buffers[i] = self.data[rest.operands[2 * i]] + rest.operands[2 * i + 1]
        for i in loop(rest.length - 2 * count):
            sizes[i] = self.r[rest.operands[2 * count + i]]
