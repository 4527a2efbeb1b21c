"""Rules for one integer or predicate. They compute without limits, and `fit` then wraps."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable

from tf2hlo.xla.analysis.value_inference.facts import Element, anything, hull, integer, whole_range
from tf2hlo.xla.analysis.value_inference.premises import Premises
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Compound, Dim, SymbolicDim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction

LOWEST_SIZE, HIGHEST_SIZE = dtypes.integer_range(dtypes.S64)
# Larger expressions are dropped, which keeps each step cheap.
MAX_ATOMS, MAX_TERMS, MAX_DEGREE = 96, 16, 6
ON_PREDICATES = {"add": "maximum", "or": "maximum", "multiply": "minimum", "and": "minimum"}


def apply(op: str, x: Instruction, premises: Premises, *operands: Element) -> Element:
    """An opcode on operands of the element type of `x`."""
    dtype = x.shape.dtype
    if dtype == dtypes.PRED:
        op = ON_PREDICATES.get(op, op)
    if op in DIVISIONS:
        a, b = operands
        if b.lower == 0 and b.size is not None and b.upper and premises.is_positive(x, b.size):
            b = integer(1, b.upper, b.size)
        return fit(DIVISIONS[op](a, b, dtype), x, premises)
    if op in ARITHMETIC:
        return fit(ARITHMETIC[op](*operands), x, premises)
    if op in BITWISE:
        return fit(BITWISE[op](dtype, *operands), x, premises)
    return anything(dtype)


def fit(ideal: Element, x: Instruction, premises: Premises) -> Element:
    """What is left of an unlimited integer in the element type of `x`."""
    lower, upper, size = ideal.lower, ideal.upper, ideal.size
    if isinstance(size, int):
        lower = upper = size
    elif size is not None and _is_simple(size):
        lower, upper = max(lower, size.bounds[0]), min(upper, size.bounds[1])
    else:
        size = None
    lowest, highest = whole_range(x.shape.dtype)
    if isinstance(size, SymbolicDim) and lower <= highest and upper >= lowest:
        if lower < lowest and premises.is_at_least_lowest(x, size):
            lower = lowest
        if lower >= lowest and upper > highest and premises.is_at_most_highest(x, size):
            upper = highest
    if lowest <= lower <= upper <= highest:
        return integer(lower, upper, size if upper <= HIGHEST_SIZE else None, ideal.ceiling)
    shift = lower - lowest - (lower - lowest) % (highest - lowest + 1)
    if lower <= upper <= highest + shift:
        return integer(lower - shift, upper - shift)
    return anything(x.shape.dtype)


def of_size(size: Dim) -> Element:
    """Sizes are computed in 64 bits."""
    lower, upper = dims.bounds(size)
    return integer(int(max(lower, LOWEST_SIZE)), int(min(upper, HIGHEST_SIZE)), size)


def _is_simple(size: SymbolicDim) -> bool:
    if len(size.terms) > MAX_TERMS:
        return False
    budget, pending = MAX_ATOMS, [size]
    while pending and budget >= 0:
        for monomial, coefficient in pending.pop().terms.items():
            if len(monomial) > MAX_DEGREE or abs(coefficient) > HIGHEST_SIZE:
                return False
            budget -= len(monomial)
            for atom in monomial:
                if isinstance(atom, Compound):
                    pending += [arg for arg in atom.args if isinstance(arg, SymbolicDim)]
    ends = (end for end in size.bounds if isinstance(end, int))
    return budget >= 0 and all(LOWEST_SIZE <= end <= HIGHEST_SIZE for end in ends)


def is_at_most(a: Element, b: Element, gap: int = 0) -> bool:
    """Whether `a + gap <= b` can be proved."""
    if a.upper + gap <= b.lower:
        return True
    if b.size is None or a.lower + gap > b.upper:
        return False
    above = (size for size in (a.size, a.ceiling) if size is not None)
    return any(dims.at_least(b.size, size + gap) for size in above)


def _size(function: Callable[..., Dim], *operands: Element) -> Dim | None:
    sizes = [x.size for x in operands if x.size is not None]
    return function(*sizes) if len(sizes) == len(operands) else None


def _spanning(values: Iterable[int], size: Dim | None = None) -> Element:
    values = list(values)
    return integer(min(values), max(values), size)


def _corners(function: Callable[[int, int], int], a: Element, b: Element) -> list[int]:
    return [function(i, j) for i in (a.lower, a.upper) for j in (b.lower, b.upper)]


def add(a: Element, b: Element) -> Element:
    return integer(a.lower + b.lower, a.upper + b.upper, _size(operator.add, a, b))


def negate(a: Element) -> Element:
    return integer(-a.upper, -a.lower, _size(operator.neg, a))


def multiply(a: Element, b: Element) -> Element:
    return _spanning(_corners(operator.mul, a, b), _size(operator.mul, a, b))


def _square(a: Element) -> Element:
    least = 0 if a.may_be_zero else min(abs(a.lower), abs(a.upper))
    return integer(least**2, a.magnitude**2, _size(operator.mul, a, a))


def _abs(a: Element) -> Element:
    if a.lower >= 0 or a.upper <= 0:
        return a if a.lower >= 0 else negate(a)
    size = _size(lambda n: dims.maximum(n, -n), a) if a.lower > LOWEST_SIZE else None
    return integer(0, a.magnitude, size)


def _sign(a: Element) -> Element:
    return _minimum(_maximum(a, integer(-1, -1)), integer(1, 1))


def _maximum(a: Element, b: Element) -> Element:
    if a.upper <= b.lower or b.upper <= a.lower:
        return b if a.upper <= b.lower else a
    return integer(max(a.lower, b.lower), max(a.upper, b.upper), _size(dims.maximum, a, b))


def _minimum(a: Element, b: Element) -> Element:
    if a.upper <= b.lower or b.upper <= a.lower:
        return a if a.upper <= b.lower else b
    above = (n for n in (b.size, a.size, a.ceiling, b.ceiling) if isinstance(n, SymbolicDim))
    size = _size(dims.minimum, a, b)
    return integer(min(a.lower, b.lower), min(a.upper, b.upper), size, next(above, None))


ARITHMETIC: dict[str, Callable[..., Element]] = {
    "add": add,
    "subtract": lambda a, b: add(a, negate(b)),
    "multiply": multiply,
    "square": _square,
    "negate": negate,
    "abs": _abs,
    "sign": _sign,
    "maximum": _maximum,
    "minimum": _minimum,
}


def _nonzero_parts(b: Element) -> list[Element]:
    parts = [(b.lower, min(b.upper, -1)), (max(b.lower, 1), b.upper)]
    return [integer(lower, upper) for lower, upper in parts if lower <= upper]


def _truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _can_divide_sizes(a: Element, b: Element) -> bool:
    return not b.may_be_zero and min(a.lower, b.lower) > LOWEST_SIZE


def _floor_quotient(a: Element, b: Element) -> Dim | None:
    if not _can_divide_sizes(a, b):
        return None
    return _size(dims.floordiv, *((a, b) if b.lower > 0 else (negate(a), negate(b))))


def _truncated_quotient(a: Element, b: Element) -> Dim | None:
    if not _can_divide_sizes(a, b) or a.lower < 0 < a.upper:
        return None
    size = _size(dims.floordiv, _abs(a), _abs(b))
    return size if size is None or (a.lower < 0) == (b.lower < 0) else -size


def _left_over(a: Element, b: Element, quotient: Dim | None) -> Dim | None:
    return None if quotient is None else _size(lambda m, n: m - n * quotient, a, b)


def _divide(a: Element, b: Element, dtype: DType) -> Element:
    """A division by zero sets every bit."""
    values = [q for part in _nonzero_parts(b) for q in _corners(_truncated, a, part)]
    by_zero = [-1 if dtypes.is_signed(dtype) else whole_range(dtype)[1]] * b.may_be_zero
    return _spanning(values + by_zero, _truncated_quotient(a, b))


def _remainder(a: Element, b: Element, dtype: DType) -> Element:
    """A division by zero leaves the dividend."""
    if not b.may_be_zero and a.magnitude < min(abs(b.lower), abs(b.upper)):
        return a
    largest = a.magnitude if b.may_be_zero else b.magnitude - 1
    lower, upper = max(min(a.lower, 0), -largest), min(max(a.upper, 0), largest)
    return integer(lower, upper, _left_over(a, b, _truncated_quotient(a, b)), _below(b))


def _below(divisor: Element) -> Dim | None:
    return divisor.size - 1 if divisor.lower > 0 and divisor.size is not None else None


def _floor_divide(a: Element, b: Element, dtype: DType) -> Element:
    values = [q for part in _nonzero_parts(b) for q in _corners(operator.floordiv, a, part)]
    return _spanning(values + [-2, -1] * b.may_be_zero, _floor_quotient(a, b))


def _floor_remainder(a: Element, b: Element, dtype: DType) -> Element:
    if a.lower >= 0 and b.lower >= 0:
        return _remainder(a, b, dtype)
    size = _left_over(a, b, _floor_quotient(a, b))
    result = integer(min(b.lower + 1, 0), max(b.upper - 1, 0), size, _below(b))
    return hull([result, a]) if b.may_be_zero else result


DIVISIONS = {
    "divide": _divide,
    "remainder": _remainder,
    "floor-divide": _floor_divide,
    "floor-remainder": _floor_remainder,
}


def _bits(dtype: DType) -> int:
    lowest, highest = whole_range(dtype)
    return (highest - lowest).bit_length()


def _not(dtype: DType, a: Element) -> Element:
    all_set = sum(whole_range(dtype))
    return add(integer(all_set, all_set), negate(a))


def _and(dtype: DType, a: Element, b: Element) -> Element:
    uppers = [x.upper for x in (a, b) if x.lower >= 0]
    return integer(0, min(uppers)) if uppers else _xor(dtype, a, b)


def _xor(dtype: DType, a: Element, b: Element) -> Element:
    """No bit above the operands' highest differs from the sign, which holds for `or` too."""
    limit = 1 << max(a.upper, b.upper, ~a.lower, ~b.lower).bit_length()
    return integer(0 if min(a.lower, b.lower) >= 0 else -limit, limit - 1)


def _powers_of_two(dtype: DType, amount: Element) -> Element | None:
    is_plain = amount.lower >= 0 and amount.upper < _bits(dtype)
    return integer(1 << amount.lower, 1 << amount.upper) if is_plain else None


def _shift_left(dtype: DType, a: Element, b: Element) -> Element:
    factor = _powers_of_two(dtype, b)
    return anything(dtype) if factor is None else multiply(a, factor)


def _shift_right(dtype: DType, a: Element, b: Element) -> Element:
    """Where the bits that come in do not change the sign."""
    divisor = _powers_of_two(dtype, b)
    return anything(dtype) if divisor is None else _floor_divide(a, divisor, dtype)


def _shift_right_arithmetic(dtype: DType, a: Element, b: Element) -> Element:
    return _shift_right(dtype, a, b) if a.upper < 1 << _bits(dtype) - 1 else anything(dtype)


def _shift_right_logical(dtype: DType, a: Element, b: Element) -> Element:
    return _shift_right(dtype, a if a.lower >= 0 else integer(0, (1 << _bits(dtype)) - 1), b)


def _power(dtype: DType, a: Element, b: Element) -> Element:
    if b.lower < 0 or b.upper >= _bits(dtype):
        return anything(dtype)
    if b.value == 2:
        return _square(a)
    largest = max(a.magnitude, 1) ** b.upper
    return integer(-largest if a.lower < 0 else min(a.lower**b.lower, a.lower**b.upper), largest)


BITWISE: dict[str, Callable[..., Element]] = {
    "not": _not,
    "and": _and,
    "or": _xor,
    "xor": _xor,
    "shift-left": _shift_left,
    "shift-right-arithmetic": _shift_right_arithmetic,
    "shift-right-logical": _shift_right_logical,
    "power": _power,
    "popcnt": lambda dtype, a: integer(0, _bits(dtype)),
    "count-leading-zeros": lambda dtype, a: integer(0, _bits(dtype)),
}
