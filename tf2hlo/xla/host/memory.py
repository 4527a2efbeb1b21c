"""Writes the steps that give each array its memory, and take it back.

Arrays that pass through loops and branches are counted. An update happens in place whenever the
run finds that it holds the only reference, so no copy has to be planned. In a loop with a frame,
the small ones are copied instead.
"""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator

from tf2hlo.xla.host.arena import Arena
from tf2hlo.xla.host.buffer_assignment import Arrays, Kind, Storage, assign_buffers
from tf2hlo.xla.host.frame import Frame
from tf2hlo.xla.host.kernel import Launchable
from tf2hlo.xla.host.steps import Place, Step, StepWriter
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.errors import NO_SOURCE, Source
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import SaveRows
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.passes.aliasing import overwritten_arguments
from tf2hlo.xla.passes.schedule import may_fail


class Memory:
    """A `position` is that of the current instruction in its computation."""

    def __init__(self, writer: StepWriter, reserved_slots: int) -> None:
        self.writer, self.slot_count = writer, reserved_slots
        self.arena, self.arena_slot = Arena(), self.new_slot()
        self.frame: Frame | None = None
        self.overwritten: set[Place] = set()  # The arguments that results replace.
        self._donors: dict[Storage, Storage] = {}

    def new_slot(self) -> int:
        self.slot_count += 1
        return self.slot_count - 1

    # Frames

    @contextlib.contextmanager
    def framed(self, results: Arrays, position: int, source: Source) -> Iterator[None]:
        """For one loop. Those of its results that are in the frame are then copied out."""
        w, size = self.writer, self.writer.new_register()
        self.frame = frame = Frame(self.new_slot())
        w.add(Step.ALLOCATE, frame.slot, size, w.source(source))
        yield
        for result in filter(frame.holds, results):
            if result.last_use > position:
                result.place = Place(self.shared(result))
            else:
                result.kind = Kind.BORROWED
        w.add(Step.RELEASE, frame.slot)
        w.registers[size], self.frame = frame.size, None

    def _is_framed(self, storage: Storage) -> bool:
        return self.frame is not None and self.frame.holds(storage)

    def _copy(self, target: Place, source: Place, size: dims.Dim) -> None:
        self.writer.add(Step.COPY, *target, *source, self.writer.size(size))

    # References

    def release(self, storages: Iterable[Storage]) -> None:
        for storage in storages:
            if storage.kind is Kind.COUNTED:
                self.writer.add(Step.RELEASE, storage.place.slot)
            elif storage.kind is Kind.ARENA:
                self.arena.give_back(storage.place.offset)

    def shared(self, storage: Storage) -> int:
        """The slot of a new reference. A cell will be overwritten, so it is copied."""
        w, slot = self.writer, self.new_slot()
        if self._is_framed(storage):
            w.add(Step.ALLOCATE, slot, w.size(storage.shape.byte_size), w.source(NO_SOURCE))
            self._copy(Place(slot), storage.place, storage.shape.byte_size)
        else:
            w.add(Step.SHARE, slot, *storage.place)
        return slot

    def drop_references(self, storages: Iterable[Storage], position: int) -> None:
        """Releases the counted arrays among these that are last used here."""
        self.release(s for s in storages if s.last_use == position and s.kind is Kind.COUNTED)

    # Loops and branches

    def new_homes(self, shape: Shape) -> Arrays:
        """For the arrays that enter or leave a computation."""
        return [
            Storage(leaf, Kind.FRAME, self.frame.new_place(leaf))
            if self.frame and self.frame.takes(leaf)
            else Storage(leaf, Kind.COUNTED, Place(self.new_slot()))
            for leaf in shape.leaves()
        ]

    def hand_over(self, storages: Arrays, shape: Shape, position: int) -> Arrays:
        """New homes for these arrays. The old references are dropped if this is their last use."""
        homes = self.new_homes(shape)
        self.move(storages, homes, [s for s in storages if s.last_use == position])
        return homes

    def move(self, storages: Arrays, homes: Arrays, dropped: Arrays) -> None:
        """Moves arrays to these homes all at once. They may be in any of them already."""
        pairs = list(zip(storages, homes, strict=True))
        staying = {storage for storage, home in pairs if storage.place == home.place}
        pairs = [(storage, home) for storage, home in pairs if storage.place != home.place]
        uses, targets = Counter(storages), {home.place for _, home in pairs}
        given_up = dict.fromkeys(s for s in dropped if s.kind is Kind.COUNTED and s not in staying)
        copies, moves = [], []
        for storage, home in pairs:
            source, is_in_the_way = storage.place, storage.place in targets
            if home.kind is Kind.FRAME:
                if self.frame and is_in_the_way and self._is_framed(storage):
                    source = self.frame.new_place(home.shape)
                    self._copy(source, storage.place, home.shape.byte_size)
                copies.append((home.place, source, home.shape.byte_size))
            elif storage in given_up and uses[storage] == 1 and not is_in_the_way:
                del given_up[storage]
                moves.append((home.place.slot, source.slot))
            else:
                moves.append((home.place.slot, self.shared(storage)))
        for copy in copies:
            self._copy(*copy)
        self.release(given_up)
        for slots in moves:
            self.writer.add(Step.MOVE, *slots)

    def enter(self, callee: Computation, given: Arrays, homes: Arrays) -> dict[Instruction, Arrays]:
        """The arrays of a computation. A loop's body builds its results in the state's cells."""
        arrays = assign_buffers(callee, [given])
        if self.frame:
            for storage in set(itertools.chain(*arrays.values())).difference(given):
                if self.frame.takes(storage.shape, storage.kind):
                    storage.kind = Kind.FRAME
            for result, home in zip(arrays[callee.root], homes, strict=False):
                fits = result.shape.byte_size == home.shape.byte_size
                if fits and result.kind is home.kind is Kind.FRAME:
                    self._donors[result] = home
        return arrays

    @contextlib.contextmanager
    def forked(
        self, body: Computation, operands: Arrays, results: Arrays, source: Source
    ) -> Iterator[dict[Instruction, Arrays]]:
        """Gives the arrays of one part, which has an arena of its own and borrows the rest."""
        w, outer, size = self.writer, (self.arena, self.arena_slot), self.writer.new_register()
        self.arena, self.arena_slot = Arena(), self.new_slot()
        w.add(Step.ALLOCATE, self.arena_slot, size, w.source(source))
        arrays = assign_buffers(
            body, [[Storage(s.shape, Kind.BORROWED, s.place)] for s in operands]
        )
        for own, whole in zip(arrays[body.root], results, strict=True):
            self._donors[own] = Storage(whole.shape, Kind.BORROWED, whole.place)
        yield arrays
        w.registers[size] = self.arena.size
        self.arena, self.arena_slot = outer

    def detach(
        self, x: Instruction, operands: list[Arrays], results: Arrays, position: int
    ) -> None:
        """A result may be an operand's own memory, which must not be overwritten under it."""
        w = self.writer
        if any(storage.place in self.overwritten for storage in itertools.chain(*operands)):
            for result in results:
                if result.last_use > position and not self._is_framed(result):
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
        saved = {arrays[x.operand][0] for x in entry.instructions if isinstance(x, SaveRows)}
        precedes_checks = False
        for x in reversed(entry.instructions):
            precedes_checks |= may_fail(x)
            if isinstance(x, hlo.Fusion):
                for result, argument in itertools.zip_longest(arrays[x], overwritten_arguments(x)):
                    if precedes_checks and not (argument and arrays[argument][0] in saved):
                        continue  # A failed check must leave the arguments as they were.
                    donor = donors.get(result)
                    if donor and donor.shape.byte_size == result.shape.byte_size:
                        self._donors[result] = donor
                        if argument:
                            donors.setdefault(arrays[argument][0], donor)

    def place_results(
        self, x: Instruction, kernel: Launchable, operands: Arrays, results: Arrays, position: int
    ) -> None:
        updated = overwritten_arguments(x)
        for number, result in enumerate(results):
            if updated:
                self._update(x, updated[number], operands, result, position)
            elif self._may_overwrite(self._donors.get(result), kernel, number, operands, position):
                result.kind, result.place = Kind.DONATED, self._donors[result].place
                self._donors[result].last_use = math.inf  # It is taken.
            elif self.frame and result.kind is Kind.FRAME:
                result.place = self.frame.new_place(result.shape)
            else:
                self._place_afresh(result, kernel, number, operands, position, x.source)

    def overwritable(
        self, kernel: Launchable, operands: Arrays, results: Arrays, position: int
    ) -> set[Storage]:
        """The arrays that `place_results` may give to results that update nothing."""
        return {
            storage
            for number, result in enumerate(results)
            for storage in (self._donors.get(result), *operands)
            if storage and self._may_overwrite(storage, kernel, number, operands, position)
        }

    def _place_afresh(
        self,
        result: Storage,
        kernel: Launchable,
        number: int,
        operands: Arrays,
        position: int,
        source: Source,
    ) -> None:
        """Prefers the memory of an operand that dies here, which is still in the cache."""
        w, size = self.writer, result.shape.byte_size
        alike = (s for s in operands if s.kind is result.kind and s.shape.byte_size == size)
        old = next(
            (s for s in alike if self._may_overwrite(s, kernel, number, operands, position)), None
        )
        if result.kind is Kind.COUNTED:
            result.place = Place(self.new_slot())
            step, *other = (Step.REUSE, old.place.slot) if old else (Step.ALLOCATE,)
            w.add(step, result.place.slot, *other, w.size(size), w.source(source))
        elif old:
            result.place, old.kind = old.place, Kind.BORROWED  # The result gives the place back.
        else:
            assert isinstance(size, int)
            result.place = Place(self.arena_slot, self.arena.take(size))
        if old:
            old.last_use = math.inf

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
            donor.last_use = math.inf
            return
        size = result.shape.byte_size
        kept = dims.minimum(argument.shape.byte_size, size)
        is_free = only_reader and old.kind is result.kind
        if is_free and (old.kind is Kind.COUNTED or old.shape.byte_size == size):
            result.place, old.kind, old.last_use = old.place, Kind.BORROWED, math.inf
        elif self.frame and result.kind is Kind.FRAME:
            result.place = self.frame.new_place(result.shape)
            self._copy(result.place, old.place, kept)
        else:
            result.place = Place(self.shared(old))
        if result.kind is Kind.COUNTED:
            w.add(Step.OWN, result.place.slot, w.size(kept), w.size(size), w.source(x.source))
