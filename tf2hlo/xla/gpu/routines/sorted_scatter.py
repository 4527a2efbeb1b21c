"""A fusion whose root is a sorted scatter: a scan that starts afresh at each new place."""

from tf2hlo.xla.codegen import access, elementwise
from tf2hlo.xla.codegen.access import Store
from tf2hlo.xla.codegen.elementwise.expr import select
from tf2hlo.xla.codegen.indices import Loops, Variable
from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.nests import scatter_nest
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import Number, given, value_of
from tf2hlo.xla.gpu.codegen.kernel import Plan
from tf2hlo.xla.gpu.routines.arrays import Array, joined, number, parts_of
from tf2hlo.xla.gpu.routines.plans import PlanWriter
from tf2hlo.xla.gpu.routines.prefixes import Running, add_running
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import identity
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dtypes import C128, F64, S64, DType
from tf2hlo.xla.ir.instructions.internal import SortedScatter
from tf2hlo.xla.ir.instructions.reductions import associative_op

_NOWHERE = -1  # The place of an update that is skipped.


def sorted_scatter_plan(kernel: Computation, module: Module) -> Plan:
    x = kernel.root
    assert isinstance(x, SortedScatter)
    op, plan = associative_op(x.to_apply), PlanWriter(x, module, kernel.parameters)
    assert op
    at = Reader(Loops(), kernel.parameters).at()
    nest = scatter_nest(x, at, len(kernel.parameters), combines=False)
    for store in nest.stores:  # Each part of a complex sum is a sum of its own.
        segments = _Segments(nest.variables, store, op, dtypes.real_of(x.shape.dtype))
        add_running(plan, segments.running())
    return plan.finish()


@script
def _divmod(a: Number, b: Number) -> tuple[Number, Number]:
    return a // b, a % b


class _Segments:
    """Updates are combined in f64. Each goes with a count of the segments that start in it, and
    the two travel as one complex number."""

    def __init__(self, variables: list[Variable], store: Store, op: str, dtype: DType) -> None:
        self.rows, *self.columns = variables
        self.store, self.op, self.dtype = store, op, dtype
        self.result = Array(store.address.buffer, dtype)

    def running(self) -> Running:
        sizes = 1, self.rows.extent, dims.product(v.extent for v in self.columns)
        # Adding +0 would lose the sign of -0.
        neutral = complex(-0.0 if self.op == "add" else identity(self.op, F64), 0)
        return Running(*sizes, C128, self._read, self._write, None, self._combine, neutral)

    def _at(self, x: Number, row: Number, column: Number) -> Number:
        values = {self.rows: value_of(row)}
        for v in reversed(self.columns):
            column, within = _divmod(column, number(v.extent))
            values[v] = value_of(within)
        return given(value_of(x, at=values))

    def _place(self, row: Number, column: Number) -> Number:
        _, offset, guard = self.store.address
        (place,) = access.index_value(offset, S64)
        for constraint in guard:
            place = select(access.index_value(constraint, S64)[0] >= 0, place, _NOWHERE)
        return self._at(place, row, column)

    def _widened(self, x: Number) -> Number:
        return elementwise.convert((x,), self.dtype, F64)[0]

    def _apply(self, a: Number, b: Number) -> Number:
        return elementwise.binary(self.op, F64, (a,), (b,))[0]

    @script
    def _read(self, _: Number, row: Number, column: Number) -> Number:
        starts = self._place(row, column) != self._place(max(row - 1, 0), column)
        value = self._at(self._widened(self.store.value), row, column)
        return joined([value, starts.astype(F64)])

    def _combine(self, earlier: Number, later: Number) -> Number:
        (a, has_started), (b, starts) = parts_of(earlier), parts_of(later)
        return joined([select(starts > 0, b, self._apply(a, b)), has_started + starts])

    @script
    def _write(self, _: Number, row: Number, column: Number, own: Number, so_far: Number) -> None:
        place, last = self._place(row, column), number(self.rows.extent) - 1
        ends = (row == last) | (place != self._place(min(row + 1, last), column))
        if ends & (place != _NOWHERE):
            total = self._apply(self._widened(self.result[place]), parts_of(so_far)[0])
            self.result[place] = elementwise.convert((total,), F64, self.dtype)[0]
