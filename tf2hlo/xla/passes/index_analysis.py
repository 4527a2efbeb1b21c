"""Finds the indices at which an instruction reads its operands, by running its element rule."""

from dataclasses import dataclass, field

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.access import Guard
from tf2hlo.xla.codegen.elementwise import expr
from tf2hlo.xla.codegen.elementwise.expr import Element
from tf2hlo.xla.codegen.indices import Computed, Index, Loops, deepest, ravel, variables_of
from tf2hlo.xla.codegen.nests import outer_index, own_nests
from tf2hlo.xla.codegen.reader import At, element
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape

Indices = dict[Index, int]  # With about how often a kernel evaluates each.


@dataclass(slots=True)
class Reads:
    indices: Indices = field(default_factory=dict)
    guarded: bool = False  # Some may lie outside the array.


class IndexAnalysis:
    """All kernels share its loop variables, so a model's repeated layers ask equal questions."""

    def __init__(self) -> None:
        self._loops = Loops()
        self._whole: dict[tuple[Dim, ...], Indices] = {}
        self._reads: dict[object, list[Reads]] = {}
        self._in_step: dict[object, bool] = {}

    def whole(self, sizes: tuple[Dim, ...]) -> Indices:
        """The index of the loops over an array of these sizes."""
        if (found := self._whole.get(sizes)) is None:
            index = self._loops.nest(sizes)[1]
            found = self._whole[sizes] = {index: _evaluations(index)}
        return found

    def reads(self, x: Instruction, index: Index | None) -> list[Reads]:
        """For each operand, when `x` is computed at an index, or with None in its own nests."""
        numbers = {operand: number for number, operand in enumerate(x.operands)}
        operands = [(numbers[operand], operand.shape) for operand in x.operands]
        key = type(x), x.attributes, x.computations, index, *operands
        if (found := self._reads.get(key)) is None:
            found = self._run_rule(x, index, numbers)
            # Equal instructions on other data read at other indices.
            if not any(_is_from_data(where) for reads in found for where in reads.indices):
                self._reads[key] = found
        return found

    def _run_rule(
        self, x: Instruction, index: Index | None, numbers: dict[Instruction, int]
    ) -> list[Reads]:
        found = [Reads() for _ in x.operands]

        def record(operand: Instruction, where: Index, guard: Guard) -> Element:
            reads = found[numbers[operand]]
            reads.indices[where] = _evaluations(where)
            reads.guarded |= bool(guard)
            variables = variables_of(*where)
            parts = access.load(0, operand.shape.with_dims(()), ())
            return tuple(expr.node("unknown", p.dtype, (), object(), variables) for p in parts)

        if index is None:
            own_nests(x, At(self._loops, record), 0)
        else:
            element(x, At(self._loops, record, index))
        return found

    def is_in_step(self, sizes: tuple[Dim, ...], shape: Shape, index: Index) -> bool:
        """Whether `index` visits each element once and in order, in the loops over `sizes`."""
        if (found := self._in_step.get(key := (sizes, shape.dims, index))) is None:
            own = outer_index(next(iter(self.whole(sizes))), sizes, shape)
            found = own is not None and ravel(own, shape.dims) == ravel(index, shape.dims)
            self._in_step[key] = found
        return found


def _evaluations(index: Index) -> int:
    return variable.trips if (variable := deepest(index)) else 1


def _is_from_data(index: Index) -> bool:
    return any(isinstance(symbol, Computed) for i in index for symbol in dims.symbols_of(i))
