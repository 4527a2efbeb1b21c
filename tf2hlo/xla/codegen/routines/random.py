"""Normal numbers, one block of results at a time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tf2hlo.xla.codegen.elementwise.expr import Expr, unary
from tf2hlo.xla.codegen.elementwise.toolkit import at_least
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import Number, together
from tf2hlo.xla.ir.dtypes import U32
from tf2hlo.xla.lib import philox


class Maths(NamedTuple):
    """A backend's functions, for `philox.normal_pairs`."""

    log: Callable[[Expr], Expr]
    sin: Callable[[Expr], Expr]
    cos: Callable[[Expr], Expr]
    sqrt: Callable[[Expr], Expr] = lambda x: unary("sqrt", x)
    max: Callable[[Expr, float], Expr] = at_least


@script
def truncated_normal(
    group: Number, stream: Sequence[Number], count: Number, results: Any, maths: Maths
) -> None:
    """Fills 16 bytes of `results`, or what is left of their `count`."""
    width = philox.BLOCK_BYTES // results.dtype.itemsize
    place = group * width
    stop, steps = min(place + width, count), place * philox.BLOCKS_PER_TRUNCATED_NORMAL
    while place < stop:
        words = together(philox.block(stream, steps, U32))
        for pair in philox.normal_pairs(words, results.dtype, maths):
            if place < stop:
                for x in together(pair):
                    if (place < stop) & (abs(x) < 2):
                        results[place] = x
                        place += 1
        steps += 1
