"""A run's registers and slots, as values that LLVM may keep in the processor's registers."""

from collections.abc import Mapping

from tf2hlo.xla.codegen.llvm import Slot
from tf2hlo.xla.codegen.script_values import Number, Pointer, as_expr, function, given, value_of
from tf2hlo.xla.ir.dtypes import S64


class Words:
    """Stands for one of the run's tables. A word is loaded once, on entry."""

    def __init__(self, table: Pointer, fixed: Mapping[int, int], writes_through: bool) -> None:
        self.table, self._fixed, self._writes_through = table, fixed, writes_through
        self._slots: dict[int, Slot] = {}
        self.written: dict[int, None] = {}

    def _slot(self, number: int) -> Slot:
        if number not in self._slots:
            f = function()
            with f.outside(0):
                self._slots[number] = f.slot(f.load((self.table + number).value, S64))
        return self._slots[number]

    def __getitem__(self, number: int) -> Number:
        if number in self._fixed:
            return as_expr(self._fixed[number])
        return given(self._slot(number).get())

    def __setitem__(self, number: int, x: Number) -> None:
        self._slot(number).set(value_of(x, S64))
        self.written[number] = None
        if self._writes_through:
            self.store(number)

    def store(self, number: int) -> None:
        if number not in self._fixed:
            function().store(self._slot(number).get(), (self.table + number).value)

    def reload(self, number: int) -> None:
        self._slot(number).set(function().load((self.table + number).value, S64))
