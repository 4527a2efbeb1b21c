"""Loops that count their trips."""

from collections.abc import Callable, Sequence

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib.searching import loop

Step = Callable[..., Sequence[XlaOp]]


def repeat_while(goes_on: Callable[..., XlaOp], step: Step, state: Sequence[XlaOp]) -> list[XlaOp]:
    """Both functions take the number of the trip as an s64, then the state."""

    def counted(trip: XlaOp, *values: XlaOp) -> list[XlaOp]:
        pairs = zip(step(trip, *values), values, strict=True)
        return [trip + 1, *(new.builder.refine(new, old.dims) for new, old in pairs)]

    return loop("repeat", [state[0].builder.scalar(0, dtypes.S64), *state], goes_on, counted)[1:]


def repeat(count: Dim, step: Step, state: Sequence[XlaOp]) -> list[XlaOp]:
    if dims.at_least(0, count):
        return list(state)
    return repeat_while(lambda trip, *_: trip < count, step, state)
