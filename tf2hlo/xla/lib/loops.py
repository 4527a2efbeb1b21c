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


def over_time(
    step: Callable[[list[XlaOp], list[XlaOp], list[XlaOp]], Sequence[XlaOp]],
    state: Sequence[XlaOp],
    inputs: Sequence[XlaOp],
    weights: Sequence[XlaOp],
    outputs: Sequence[XlaOp],
    reverse: bool = False,
) -> tuple[list[XlaOp], list[XlaOp]]:
    """Runs `step(state, a row of each input, weights)`, which gives the state and a row for each
    output. Returns the last state, and the outputs with their first rows overwritten."""
    steps, groups = inputs[0].dims[0], (state, outputs, inputs, weights)
    if steps == 0:
        return list(state), list(outputs)

    def regrouped(flat: Sequence[XlaOp]) -> list[list[XlaOp]]:
        remaining = iter(flat)
        return [[next(remaining) for _ in group] for group in groups]

    def trip(done: XlaOp, *flat: XlaOp) -> list[XlaOp]:
        b, (state, outputs, inputs, weights) = done.builder, regrouped(flat)
        starts = [steps - 1 - done if reverse else done, 0, 0]
        rows = [b.reshape(b.dynamic_slice(x, starts, (1, *x.dims[1:])), x.dims[1:]) for x in inputs]
        results = step(state, rows, weights)
        outputs = [
            b.dynamic_update_slice(x, b.reshape(row, (1, *row.dims)), starts)
            for x, row in zip(outputs, results[len(state) :], strict=True)
        ]
        return [done + 1, *results[: len(state)], *outputs, *inputs, *weights]

    first = [state[0].builder.scalar(0, dtypes.S64), *(x for group in groups for x in group)]
    last_state, filled, *_ = regrouped(loop("time", first, lambda done, *_: done < steps, trip)[1:])
    return last_state, filled


def delayed(first: XlaOp, sequence: XlaOp, reverse: bool = False) -> XlaOp:
    """For each step, the row of the step that ran before it."""
    b, row, steps = first.builder, first.builder.broadcast(first, [1]), sequence.dims[0]
    joined = b.concatenate([sequence, row] if reverse else [row, sequence], 0)
    return b.slice_in_dim(joined, int(reverse), steps + int(reverse), 0)
