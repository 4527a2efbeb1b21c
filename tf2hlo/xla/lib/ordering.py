"""Sorting by one key."""

from collections.abc import Sequence

from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.shape import Shape


def sorted_by(keys: XlaOp, others: Sequence[XlaOp], direction: str = "LT") -> list[XlaOp]:
    """The keys and the others, stably and in total order along the last axis."""
    b, arrays = keys.builder, [keys, *others]
    comparator = b.computation(
        "comes_first",
        [Shape(x.dtype) for x in arrays for _ in range(2)],
        lambda x, y, *_: x.builder.compare(direction, x, y, total_order=True),
    )
    return b.untuple(b.sort(arrays, comparator, keys.rank - 1))
