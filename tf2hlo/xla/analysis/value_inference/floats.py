"""Rules for one float. Ends are computed in f64 and rounded outwards."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from math import inf

import ml_dtypes
import numpy as np

from tf2hlo.xla.analysis.value_inference.facts import ANY_FLOAT, Element, real
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

WITH_INFINITIES = frozenset([dtypes.F16, dtypes.BF16, dtypes.F32, dtypes.F64])


def apply(op: str, dtype: DType, *operands: Element) -> Element:
    if op in ARITHMETIC:
        return fit(ARITHMETIC[op](*operands), dtype)
    if op in APPROXIMATED and dtype in WITH_INFINITIES:
        return fit(_loosened(APPROXIMATED[op](*operands), dtype), dtype)
    return ANY_FLOAT


def fit(ideal: Element, dtype: DType) -> Element:
    if dtype not in WITH_INFINITIES:
        return ANY_FLOAT
    lower, upper = _rounded(ideal.lower, -inf, dtype), _rounded(ideal.upper, inf, dtype)
    return real(lower, upper, ideal.nan, dtype)


def _rounded(end: float, towards: float, dtype: DType) -> float:
    end = float(end)
    if end != end:
        return towards
    nearest = dtype.type(end)
    is_inside = float(nearest) < end if towards > 0 else float(nearest) > end
    return float(np.nextafter(nearest, dtype.type(towards)) if is_inside else nearest)


@functools.cache
def _limits(dtype: DType) -> tuple[float, float]:
    info = ml_dtypes.finfo(dtype)
    return float(info.eps), float(info.smallest_normal)


def _loosened(a: Element, dtype: DType) -> Element:
    """Leaves room for the error of a polynomial, which is never taken to change the sign."""
    epsilon, tiny = _limits(dtype)
    slack = max(2 * epsilon, 1e-5)
    lower = a.lower * (1 - slack) if a.lower >= 0 else a.lower * (1 + slack) - tiny
    upper = a.upper * (1 - slack) if a.upper < 0 else a.upper * (1 + slack) + tiny
    return Element(min(lower, 1e308), upper, a.nan)


def repeated_sum(a: Element, count: float, dtype: DType) -> Element:
    """Of up to `count` numbers, in any order."""
    if dtype not in WITH_INFINITIES:
        return ANY_FLOAT
    rounding = count * _limits(dtype)[0]
    scale = count * math.exp(rounding) if rounding < 100 else inf
    total = fit(_multiply(a, Element(0.0, scale)), dtype)
    return Element(total.lower, total.upper, a.nan or (total.lower, total.upper) == (-inf, inf))


def _add(a: Element, b: Element) -> Element:
    opposed = (a.upper, b.lower) == (inf, -inf) or (a.lower, b.upper) == (-inf, inf)
    return Element(a.lower + b.lower, a.upper + b.upper, a.nan or b.nan or opposed)


def _negate(a: Element) -> Element:
    return Element(-a.upper, -a.lower, a.nan)


def _abs(a: Element) -> Element:
    return Element(max(a.lower, -a.upper, 0.0), a.magnitude, a.nan)


def _multiply(a: Element, b: Element) -> Element:
    corners = [i * j if i and j else 0.0 for i in (a.lower, a.upper) for j in (b.lower, b.upper)]
    undefined = any(x.may_be_zero and y.magnitude == inf for x, y in ((a, b), (b, a)))
    return Element(min(corners), max(corners), a.nan or b.nan or undefined)


def _square(a: Element) -> Element:
    size = _abs(a)
    return Element(size.lower * size.lower, size.upper * size.upper, a.nan)


def _divide(a: Element, b: Element) -> Element:
    if b.may_be_zero or a.magnitude == b.magnitude == inf:
        return ANY_FLOAT
    corners = [i / j for i in (a.lower, a.upper) for j in (b.lower, b.upper)]
    return Element(min(corners), max(corners), a.nan or b.nan)


def _remainder(a: Element, b: Element) -> Element:
    lower, upper = max(min(a.lower, 0.0), -b.magnitude), min(max(a.upper, 0.0), b.magnitude)
    return Element(lower, upper, a.nan or b.nan or b.may_be_zero or a.magnitude == inf)


def _extreme(pick: Callable[[float, float], float]) -> Callable[[Element, Element], Element]:
    return lambda a, b: Element(pick(a.lower, b.lower), pick(a.upper, b.upper), a.nan or b.nan)


def _rising(function: Callable[[float], float], start: float = -inf) -> Callable[..., Element]:
    """For a function that never falls, and is NaN below `start`."""

    def rule(a: Element) -> Element:
        lower, upper = (float(function(max(end, start))) for end in (a.lower, a.upper))
        return Element(lower, upper, a.nan or a.lower < start)

    return rule


def _round_away(value: float) -> float:
    whole = np.trunc(value)
    return whole + math.copysign(abs(value - whole) >= 0.5, value)


def _wave(a: Element) -> Element:
    return Element(-1.0, 1.0, a.nan or a.magnitude == inf)


def _logistic(a: Element) -> Element:
    return Element(0.0, 1.0, a.nan)


_sqrt = _rising(np.sqrt, 0.0)

ARITHMETIC: dict[str, Callable[..., Element]] = {
    "add": _add,
    "subtract": lambda a, b: _add(a, _negate(b)),
    "multiply": _multiply,
    "square": _square,
    "divide": _divide,
    "remainder": _remainder,
    "negate": _negate,
    "abs": _abs,
    "real": lambda a: a,
    "maximum": _extreme(max),
    "minimum": _extreme(min),
    "sign": _rising(np.sign),
    "floor": _rising(np.floor),
    "ceil": _rising(np.ceil),
    "round-nearest-even": _rising(np.rint),
    "round-nearest-afz": _rising(_round_away),
    "sqrt": _sqrt,
}
APPROXIMATED: dict[str, Callable[..., Element]] = {
    "exponential": _rising(np.exp),
    "exponential-minus-one": _rising(np.expm1),
    "log": _rising(np.log, 0.0),
    "log-plus-one": _rising(np.log1p, -1.0),
    "rsqrt": lambda a: _divide(Element(1.0, 1.0), _sqrt(a)),
    "cbrt": _rising(np.cbrt),
    "tanh": _rising(np.tanh),
    "erf": _rising(math.erf),
    "logistic": _logistic,
    "sine": _wave,
    "cosine": _wave,
}
