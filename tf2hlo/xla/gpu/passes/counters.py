"""Turns a loop's counters into sizes, which the host keeps and kernels get as arguments."""

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.passes.expand import expansion
from tf2hlo.xla.passes.loop_state import element_of, is_flat
from tf2hlo.xla.passes.rewrite import Rules

COUNTERS = Rules()
_MOST_TRIPS = 2**31 - 2  # Hours of launches. With it, a counter from 0 cannot overflow.


def _step_of(x: hlo.While, number: int) -> int | None:
    """What each trip adds to an integer of the state."""
    state, new = x.body.parameters[0], x.body.root.operands[number]
    if new.shape not in (Shape(dtypes.S32), Shape(dtypes.S64)):
        return None
    if element_of(new, state) == number:
        return 0
    if new.opcode in ("add", "subtract"):
        for old, step in (new.operands, new.operands[::-1])[: 1 + (new.opcode == "add")]:
            if element_of(old, state) == number and isinstance(step, hlo.Constant):
                return int(step.value) * (1 if new.opcode == "add" else -1)
    return None


def _is_counted(x: hlo.While) -> bool:
    return any(symbol.name == "trip" for symbol in x.carried)


def _with_elements(
    x: Computation, state: Shape, start: dict[int, Dim], steps: dict[int, int], trip: Dim
) -> tuple[list[XlaOp], XlaOp]:
    """A new state's elements, and a call of a condition or a body with counters from the trip."""
    b = XlaBuilder(x.name)
    *given, _ = b.untuple(b.parameter(0, state))
    elements = list(given)
    for number, first in start.items():
        elements[number] = b.emit(
            hlo.SizeValue, first + steps[number] * trip, elements[number].dtype
        )
    return given, b.call(x, [b.tuple(elements)])


def _start_of(b: XlaBuilder, given: Instruction, value: XlaOp, may_read: bool) -> Dim | None:
    if isinstance(given, hlo.Constant):
        return int(given.value) if abs(int(given.value)) < 2**40 else None
    if isinstance(given, hlo.SizeValue):
        return given.size
    if not may_read or value.dtype != dtypes.S32:
        return None
    symbol = Symbol("start", *dtypes.integer_range(value.dtype))
    b.emit(hlo.DefineSize, value.astype(dtypes.S64), symbol)
    return symbol.dim


@expansion(hlo.While, rules=COUNTERS)
def count_trips(b: XlaBuilder, x: hlo.While, init: XlaOp) -> XlaOp | None:
    """The state gains an empty array, whose first size is the number of the trip."""
    if not is_flat(x) or _is_counted(x):
        return None
    given = b.untuple(init)
    steps = {n: step for n in range(len(given)) if (step := _step_of(x, n)) is not None}
    tested = {element_of(y, x.condition.parameters[0]) for y in x.condition.instructions} - {None}
    # One read before the loop pays where it saves one on each trip.
    decides = tested <= steps.keys()
    starts = {n: _start_of(b, x.init.operands[n], given[n], decides and n in tested) for n in steps}
    known = {n: start for n, start in starts.items() if start is not None}
    if not any(steps[n] for n in known):
        return None
    trip = Symbol("trip", 0, _MOST_TRIPS)
    state = Shape.tuple_of([*(x.shape.elements or ()), Shape(dtypes.PRED, (trip.dim, 0))])
    _, goes_on = _with_elements(x.condition, state, known, steps, trip.dim)
    kept, results = _with_elements(x.body, state, known, steps, trip.dim)
    body = results.builder
    passed = [kept[n] if n in known else y for n, y in enumerate(body.untuple(results))]
    following = body.tuple([*passed, body.full([trip.dim + 1, 0], False, dtypes.PRED)])
    first = b.tuple([*given, b.full([0, 0], False, dtypes.PRED)])
    computations = goes_on.builder.build(goes_on), body.build(following)
    *final, _ = b.untuple(b.emit(hlo.While, first, *computations, (*x.carried, trip)))
    for n, start in known.items():
        final[n] = b.emit(hlo.SizeValue, start + steps[n] * trip.dim, final[n].dtype)
    return b.tuple(final)
