"""Records of a few fields, such as small matrices, whose fields each become a vector.

One shuffle for each field would take its lanes from every register. One for each prime factor of
the record's length takes them from a few, and the fields share the work.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tf2hlo.xla.codegen.access import Address
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.indices import Variable, stride_of
from tf2hlo.xla.codegen.llvm import Function, Value
from tf2hlo.xla.ir import dims

SHUFFLED_STRIDE = 4  # Up to this, loading everything and shuffling beats single loads.
_LONGEST_RECORD = 128


class Fields(NamedTuple):
    """Loads that lie within `span` elements from `first`, in each `stride`."""

    first: Address
    span: int
    stride: int


def records_in(
    expressions: Iterable[Expr], variable: Variable, shortest: int = SHUFFLED_STRIDE + 1
) -> dict[Address, Fields]:
    """The loads that together read much of each record."""
    groups = defaultdict(list)
    for x in expressions:
        if x.op == "load" and not x.data.guard:
            stride = stride_of(x.data.offset, variable)
            if isinstance(stride, int) and shortest <= stride <= _LONGEST_RECORD:
                place = dims.terms_of(x.data.offset).get((), 0)
                groups[x.data.buffer, x.data.offset - place, stride].append(place)
    return {
        Address(buffer, start + place): Fields(Address(buffer, start + min(places)), span, stride)
        for (buffer, start, stride), places in groups.items()
        if (span := max(places) - min(places) + 1) <= stride <= 4 * len(places)
        for place in places
    }


def _least_factor(number: int) -> int:
    return next(factor for factor in range(2, number + 1) if number % factor == 0)


def _picked(f: Function, sources: Sequence[Value], picks: Iterable[int]) -> Value:
    """Lanes that are numbered through all the sources, with one shuffle for each further source."""
    count, places = sources[0].lanes, list(picks)
    result, lanes = sources[0], [place % count for place in places]
    for number, source in enumerate(sources[1:], 1):
        pairs = zip(places, lanes, strict=True)
        own = (count + place % count if place // count == number else old for place, old in pairs)
        result, lanes = f.shuffle(result, source, own), list(range(count))
    return result


def deinterleaved(f: Function, stored: Sequence[Value]) -> list[Value]:
    """From vectors that lie in memory one after another, to one for each field."""
    if (ways := len(stored)) == 1:
        return list(stored)
    factor, count = _least_factor(ways), stored[0].lanes
    runs = [stored[start : start + factor] for start in range(0, ways, factor)]
    dealt = [
        deinterleaved(f, [_picked(f, run, range(way, factor * count, factor)) for run in runs])
        for way in range(factor)
    ]
    return [dealt[way % factor][way // factor] for way in range(ways)]


def interleaved(f: Function, fields: Sequence[Value]) -> list[Value]:
    """The reverse."""
    if len(fields) == 1:
        return list(fields)
    factor, count = _least_factor(len(fields)), fields[0].lanes
    picks = [way * count + lane for lane in range(count) for way in range(factor)]
    return [
        _picked(f, run, picks[start : start + count])
        for run in zip(*(interleaved(f, fields[way::factor]) for way in range(factor)), strict=True)
        for start in range(0, len(picks), count)
    ]
