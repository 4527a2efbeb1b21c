"""Writes the steps that give each array its memory, and take it back.

Arrays that pass through loops and branches are counted. An update happens in place whenever the
run finds that it holds the only reference, so no copy has to be planned.
"""

import itertools
from collections.abc import Iterable, Sequence

from tf2hlo.xla.host.arena import Arena
from tf2hlo.xla.host.buffer_assignment import Arrays, Kind, Storage
from tf2hlo.xla.host.kernel import Launchable
from tf2hlo.xla.host.steps import Place, Step, StepWriter
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.aliasing import overwritten_arguments
from tf2hlo.xla.passes.schedule import may_fail


class Memory:
    """A `position` is that of the current instruction in its computation."""

    def __init__(self, writer: StepWriter, reserved_slots: int) -> None:
        self.writer, self.slot_count = writer, reserved_slots
        self.arena, self.arena_slot = Arena(), self.new_slot()
        self.overwritten: set[Place] = set()  # The arguments that results replace.
        self._donors: dict[Storage, Storage] = {}

    def new_slot(self) -> int:
        self.slot_count += 1
        return self.slot_count - 1

    # References

    def release(self, storages: Iterable[Storage]) -> None:
        for storage in storages:
            if storage.kind is Kind.COUNTED:
                self.writer.add(Step.RELEASE, storage.place.slot)
            elif storage.kind is Kind.ARENA:
                self.arena.give_back(storage.place.offset)

    def shared(self, storage: Storage) -> int:
        """The slot of a new reference."""
        self.writer.add(Step.SHARE, slot := self.new_slot(), *storage.place)
        return slot

    def hand_over(self, storages: Arrays, position: int) -> list[int]:
        """New references to these arrays. The old ones are dropped if this is their last use."""
        slots = [self.shared(storage) for storage in storages]
        self.drop_references(storages, position)
        return slots

    def drop_references(self, storages: Iterable[Storage], position: int) -> None:
        """Releases the counted arrays among these that are last used here."""
        self.release(s for s in storages if s.last_use == position and s.kind is Kind.COUNTED)

    def move(self, returned: Arrays, slots: Sequence[int]) -> None:
        """Moves a computation's results to these slots, which they may be in already."""
        pairs = [(s, slot) for s, slot in zip(returned, slots, strict=True) if s.place.slot != slot]
        staying = {s for s, slot in zip(returned, slots, strict=True) if s.place.slot == slot}
        moved = [self.shared(storage) for storage, _ in pairs]
        self.release(storage for storage in dict.fromkeys(returned) if storage not in staying)
        for (_, slot), temporary in zip(pairs, moved, strict=True):
            self.writer.add(Step.MOVE, slot, temporary)

    def detach(
        self, x: Instruction, operands: list[Arrays], results: Arrays, position: int
    ) -> None:
        """A result may be an operand's own memory, which must not be overwritten under it."""
        w = self.writer
        if any(storage.place in self.overwritten for storage in itertools.chain(*operands)):
            for result in results:
                if result.last_use > position:
                    size = w.size(result.shape.byte_size)
                    w.add(Step.OWN, result.place.slot, size, size, w.source(x.source))

    # The results of kernels

    def offer_arguments(
        self,
        entry: Computation,
        arrays: dict[Instruction, Arrays],
        replaced: list[tuple[Storage, Storage]],
    ) -> None:
        """Notes the arrays that should be built in the memory of the argument they will replace.

        `replaced` pairs each such result with its argument.
        """
        self.overwritten = {argument.place for _, argument in replaced}
        donors = dict(replaced)
        for x in reversed(entry.instructions):
            if may_fail(x):
                break  # A failed check must leave the arguments as they were.
            if isinstance(x, hlo.Fusion):
                for result, argument in itertools.zip_longest(arrays[x], overwritten_arguments(x)):
                    donor = donors.get(result)
                    if donor and donor.shape.byte_size == result.shape.byte_size:
                        self._donors[result] = donor
                        if argument:
                            donors.setdefault(arrays[argument][0], donor)

    def place_results(
        self, x: Instruction, kernel: Launchable, operands: Arrays, results: Arrays, position: int
    ) -> None:
        w, source = self.writer, self.writer.source(x.source)
        updated = overwritten_arguments(x)
        for number, result in enumerate(results):
            size = result.shape.byte_size
            if updated:
                self._update(x, updated[number], operands, result, position)
            elif self._may_overwrite(self._donors.get(result), kernel, number, operands, position):
                result.kind, result.place = Kind.DONATED, self._donors[result].place
                self._donors[result].last_use = float("inf")  # It is taken.
            elif result.kind is Kind.ARENA:
                result.place = self._temporary(result, kernel, number, operands, position)
            else:
                result.place = Place(self.new_slot())
                w.add(Step.ALLOCATE, result.place.slot, w.size(size), source)

    def _temporary(
        self, result: Storage, kernel: Launchable, number: int, operands: Arrays, position: int
    ) -> Place:
        """The place of an operand that dies here, which is still in the cache, or else a gap."""
        size = result.shape.byte_size
        for old in operands:
            fits = old.kind is Kind.ARENA and old.shape.byte_size == size
            if fits and self._may_overwrite(old, kernel, number, operands, position):
                old.kind = Kind.BORROWED  # The result gives the place back.
                return old.place
        assert isinstance(size, int)
        return Place(self.arena_slot, self.arena.take(size))

    def _may_overwrite(
        self,
        donor: Storage | None,
        kernel: Launchable,
        result: int,
        operands: Arrays,
        position: int,
    ) -> bool:
        if donor is None or donor.last_use > position:
            return False
        readers = [number for number, operand in enumerate(operands) if operand is donor]
        return all((result, number) in kernel.may_share for number in readers)

    def _update(
        self,
        x: Instruction,
        argument: Instruction,
        operands: Arrays,
        result: Storage,
        position: int,
    ) -> None:
        """Leaves the argument's contents in the result, copying only if they are still needed."""
        w, old = self.writer, operands[x.operands.index(argument)]
        only_reader = old.last_use == position and operands.count(old) == 1
        donor = self._donors.get(result)
        if donor and only_reader and old.place == donor.place and argument.shape == result.shape:
            result.kind, result.place = Kind.DONATED, old.place
            donor.last_use = float("inf")
            return
        result.place = Place(self.hand_over([old], position if only_reader else -1)[0])
        size = result.shape.byte_size
        kept = w.size(dims.minimum(argument.shape.byte_size, size))
        w.add(Step.OWN, result.place.slot, kept, w.size(size), w.source(x.source))
