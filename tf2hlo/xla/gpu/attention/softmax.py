"""Finds the sums that need not wait for a softmax's maximum and total.

With `e = exp(x - m)` and `t` the sum of `e`, a term that is proportional to `e / t**n` can be
added with the maximum so far. Its sum is scaled when that grows, and divided by `t**n` at the end.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tf2hlo.xla.codegen.elementwise.expr import Expr, constant_value, post_order
from tf2hlo.xla.codegen.elementwise.narrow_floats import converted_from, decode, encode
from tf2hlo.xla.ir import dtypes

Powers = tuple[int, int]  # Of `e` and of `t`.
_UNAFFECTED = 0, 0


class Softmax(NamedTuple):
    maximum: Expr  # This and `total` are reductions.
    exponential: Expr
    total: Expr

    def power_of_total(self, term: Expr) -> int | None:
        """If the term can be added up on the way. The gradient of a division has -2."""
        found: dict[Expr, Powers | None] = {
            self.maximum: None,
            self.exponential: (1, 0),
            self.total: (0, 1),
        }
        for x in post_order([term], skip=lambda x: x in found or x.op == "reduce"):
            found[x] = _powers(x, found)
        powers = found[term]
        return powers[1] if powers in ((1, 0), (1, -1), (1, -2)) else None


def _powers(x: Expr, found: Mapping[Expr, Powers | None]) -> Powers | None:
    if (wide := _source_of(x)) is not None:
        return found[wide]
    given = [found.get(y, _UNAFFECTED) for y in x.args]
    known = [powers for powers in given if powers is not None]
    if len(known) < len(given):
        return None
    if all(powers == _UNAFFECTED for powers in known):
        return _UNAFFECTED
    is_float = dtypes.is_float(x.dtype)
    if is_float and x.op in ("mul", "div"):
        (a, b), (c, d), sign = *known, 1 if x.op == "mul" else -1
        return a + sign * c, b + sign * d
    chooses = x.op == "select" and known[0] == _UNAFFECTED
    if chooses or x.op == "result" or (is_float and x.op in ("add", "sub", "neg")):
        pairs = list(zip(x.args, known, strict=True))[chooses:]
        terms = {powers for y, powers in pairs if constant_value(y) != 0}
        return terms.pop() if len(terms) == 1 else None
    return None


def _source_of(x: Expr) -> Expr | None:
    """What `x` is in another width."""
    if x.op == "cast" and dtypes.is_float(x.dtype) and dtypes.is_float(x.args[0].dtype):
        return x.args[0]
    return converted_from(x)


def _widths_of(x: Expr) -> list[Expr]:
    source = _source_of(x)
    return [x] if source is None else [x, *_widths_of(source)]


def find_softmax(
    maxima: Iterable[Expr], sums: Iterable[Expr], exponents: Mapping[Expr, Expr]
) -> Softmax | None:
    """Among these reductions. `exponents` has the argument of each exponential."""
    largest = {x.args[1]: x for x in maxima if _starts_at(x, "maximum", -math.inf)}
    for total in (x for x in sums if _starts_at(x, "add", 0)):
        for exponential in filter(exponents.__contains__, _widths_of(total.args[1])):
            difference = _widths_of(exponents[exponential])[-1]
            maximum = largest.get(difference.args[0]) if difference.op == "sub" else None
            if maximum is not None and _is_value_of(maximum, difference.args[1]):
                return Softmax(maximum, exponential, total)
    return None


def _starts_at(x: Expr, op: str, value: float) -> bool:
    return bool(x.data.op == op and constant_value(x.args[0]) == value)


def _is_value_of(maximum: Expr, x: Expr) -> bool:
    """A maximum of narrow floats is rounded to their type, which does not change it."""
    value, bits = _widths_of(x)[-1], converted_from(maximum.args[1])
    if value.args != (maximum,):
        return False
    return value is x or any(
        decode(bits, dtype) is maximum.args[1] and decode(encode(value, dtype), dtype) is x
        for dtype in (dtypes.F16, dtypes.BF16)
        if bits is not None and bits.dtype == dtypes.U16
    )
