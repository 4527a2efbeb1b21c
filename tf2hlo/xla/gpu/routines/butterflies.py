"""Roots of unity, and forward Fourier transforms of a few numbers in registers."""

import cmath
import math
from collections.abc import Sequence

from tf2hlo.xla.codegen.elementwise.expr import fma, select
from tf2hlo.xla.codegen.elementwise.toolkit import horner
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_expressions import settled
from tf2hlo.xla.codegen.script_values import Number, as_expr
from tf2hlo.xla.gpu.routines.arrays import constant, joined, parts_of
from tf2hlo.xla.gpu.routines.scalars import conjugate
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

_TAYLOR_TERMS = {dtypes.F32: 10, dtypes.F64: 18}  # Enough within an eighth of a turn.


def rotated(x: Number, root: Number) -> Number:
    (a, b), (c, d) = parts_of(x), parts_of(root)
    return joined([fma(a, c, -(b * d)), fma(a, d, b * c)])


@script
def unit_root(k: Number, n: Number, dtype: DType) -> Number:
    """exp(-2 pi i k / n) for 0 <= k < n. Whole quarters are taken off exactly."""
    part = dtypes.real_of(dtype)
    step = 1 / as_expr(n, dtypes.S64).astype(part)
    quarters = (k.astype(part) * (4 * step) + 0.5).astype(dtypes.S32)
    angle = (4 * k - quarters.astype(dtypes.S64) * n).astype(part) * (step * (math.pi / 2))
    terms = [(-1) ** (i // 2) / math.factorial(i) for i in range(_TAYLOR_TERMS[part])]
    cosine, sine = horner(angle * angle, terms[::2]), angle * horner(angle * angle, terms[1::2])
    root = select(quarters & 1 == 0, joined([cosine, -sine]), joined([-sine, -cosine]))
    return select(quarters & 2 == 0, root, -root)


def _turned(x: Number, k: int, n: int) -> Number:
    """Times a root that is known."""
    if 4 * k % n:
        return rotated(x, constant(cmath.exp(-2j * math.pi * k / n), dtypes.complex_of(x.dtype)))
    quarters = 4 * k // n
    x = conjugate(joined(parts_of(x)[::-1])) if quarters % 2 else x
    return -x if quarters // 2 % 2 else x


def transformed(values: Sequence[Number]) -> list[Number]:
    n = len(values)
    if n == 1:
        return list(values)
    prime = next(p for p in range(2, n + 1) if n % p == 0)
    pieces = [transformed(values[start::prime]) for start in range(prime)]
    if prime == 2:
        pairs = [(a, _turned(b, k, n)) for k, (a, b) in enumerate(zip(*pieces, strict=True))]
        return [settled(a + b) for a, b in pairs] + [settled(a - b) for a, b in pairs]
    terms = [[_turned(x[k % len(x)], j * k, n) for j, x in enumerate(pieces)] for k in range(n)]
    return [settled(sum(row[1:], row[0])) for row in terms]
