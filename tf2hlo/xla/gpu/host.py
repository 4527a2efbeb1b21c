"""The steps of a GPU program. They wait for the device as seldom, and as late, as they can."""

import itertools
from collections.abc import Callable

from tf2hlo.xla.gpu.codegen.kernel import Launch, Plan
from tf2hlo.xla.gpu.passes.host_values import known_results
from tf2hlo.xla.gpu.passes.waves import members_of
from tf2hlo.xla.gpu.runtime.structures import MAILBOXES, SENT_TOGETHER
from tf2hlo.xla.host.amounts import bytes_of, flops_of
from tf2hlo.xla.host.buffer_assignment import Arrays, Kind, Storage
from tf2hlo.xla.host.program import HostProgram
from tf2hlo.xla.host.steps import Place, Step
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.aliasing import is_plumbing

_READERS = (hlo.Check, hlo.DefineSize)


class GpuProgram(HostProgram[Plan]):
    """A scalar that follows from sizes is computed by the host.

    A check of the device's data sends its values at once. They are received before anything that
    a failure must prevent, so the kernels in between run while they travel.
    """

    def __init__(
        self, module: HloModule, plan_of: Callable[[Instruction], Plan], passes_lengths: bool
    ) -> None:
        self._passes_lengths = passes_lengths
        self.launches: list[Instruction] = []
        self.launched: list[Launch] = []  # One for each of those.
        self._known: dict[Storage, Dim] = {}
        self._only_read: set[Instruction] = set()
        self._unsettled: list[tuple[hlo.Check, list[int]]] = []
        self._expected: list[int] = []  # The register for each mailbox that is in use.
        self._last_send = 0, 0, 0  # Where its operands start and end, and its count of values.
        self._conditions: set[Computation] = set()
        super().__init__(module, plan_of)

    # Values for the host

    def _send(self, storage: Storage) -> int:
        """A register that holds the value once the mail is received."""
        w = self.writer
        if storage in self._known:
            return w.size(self._known[storage])
        if len(self._expected) == MAILBOXES:
            self._settle()
        start, end, count = self._last_send
        if not (self._expected and end == len(w.steps) and count < SENT_TOGETHER):
            start, count = w.add(Step.SEND, len(self._expected)), 0
        w.extend(start, *storage.place, storage.shape.dtype.itemsize)
        self._last_send = start, len(w.steps), count + 1
        self._expected.append(w.new_register())
        return self._expected[-1]

    def _settle(self) -> None:
        for mailbox, register in enumerate(self._expected):
            self.writer.add(Step.RECEIVE, register, mailbox)
        for x, registers in self._unsettled:
            self._require(x, registers)
        self._expected, self._unsettled = [], []

    def _read(self, storage: Storage) -> int:
        register = self._send(storage)
        self._settle()
        return register

    def _check(self, x: hlo.Check, operands: Arrays) -> None:
        self._unsettled.append((x, [self._send(operand) for operand in operands]))
        if not self._expected:
            self._settle()

    def _emit_instructions(
        self, computation: Computation, arrays: dict[Instruction, Arrays]
    ) -> None:
        users = computation.users()
        for x in reversed(computation.instructions):
            stays = x is not computation.root or computation in self._conditions
            if stays and all(self._only_reads(user, x) for user in users[x]):
                self._only_read.add(x)
        super()._emit_instructions(computation, arrays)
        self._settle()

    def _only_reads(self, user: Instruction, x: Instruction) -> bool:
        """Whether it needs nothing of `x` on the device."""
        if isinstance(user, hlo.Conditional):
            return x not in user.arguments
        return isinstance(user, _READERS) or (is_plumbing(user) and user in self._only_read)

    def _emit(self, x: Instruction, operands: list[Arrays], results: Arrays, position: int) -> None:
        if isinstance(x, hlo.While):
            self._conditions.add(x.condition)
        if isinstance(x, hlo.While | hlo.CheckSize) and self._expected:
            self._settle_before(x)
        given = [self._known.get(storage) for storage in itertools.chain(*operands)]
        values = known_results(x, given)
        self._known.update((s, v) for s, v in zip(results, values, strict=False) if v is not None)
        is_known = values and all(result in self._known for result in results)
        if is_known and x in self._only_read and isinstance(x, hlo.Fusion):
            for result in results:
                result.kind = Kind.BORROWED
            return
        super()._emit(x, operands, results, position)

    def _settle_before(self, x: hlo.While | hlo.CheckSize) -> None:
        """A loop may end only because of a check. Of two failed checks, the first is reported."""
        if isinstance(x, hlo.While):
            self._settle()
            return
        w, unsettled, expected = self.writer, self._unsettled, self._expected
        fails = w.add(Step.JUMP_UNLESS, 0, w.size(dims.clamp(-1, x.margin, 0)), -1)
        with w.branch():
            self._settle()
        w.land(fails)
        self._unsettled, self._expected = unsettled, expected

    # Kernels

    def _launch(self, x: Instruction, operands: Arrays, results: Arrays) -> None:
        w, plan = self.writer, self.kernels[x]
        if any(result.kind is Kind.DONATED for result in results):
            self._settle()
        scratch = [self._scratch(size, x) for size in plan.scratch_bytes]
        places = [storage.place for storage in operands + results + scratch]
        lengths = [
            *(storage.shape.byte_size for storage in operands + results),
            *plan.scratch_bytes,
        ]
        members = members_of(x) or [x]
        amounts = [dims.total(map(amount_of, members)) for amount_of in (flops_of, bytes_of)]
        for launch in plan.launches:
            sizes = [*launch.sizes, *(lengths[n] for n in launch.buffers if self._passes_lengths)]
            buffers = itertools.chain(*(places[number] for number in launch.buffers))
            header = (
                len(self.launches),
                *map(w.size, (launch.blocks, *amounts)),
                len(launch.buffers),
            )
            amounts = [0, 0]  # A profile adds up the launches of one plan.
            w.add(Step.LAUNCH, *header, *buffers, *map(w.size, sizes))
            self.launches.append(x)
            self.launched.append(launch)
        self._release(scratch)

    def _scratch(self, size: Dim, x: Instruction) -> Storage:
        w = self.writer
        if isinstance(size, int):
            return Storage(x.shape, Kind.ARENA, Place(self._arena_slot, self.arena.take(size)))
        w.add(Step.ALLOCATE, slot := self._new_slot(), w.size(size), w.source(x.source))
        return Storage(x.shape, Kind.COUNTED, Place(slot))
