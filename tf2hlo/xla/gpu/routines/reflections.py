"""Householder reflections, H = 1 - tau v adjoint(v).

They act on columns, so matrices are held transposed: each row in memory is a column.
A column may be of any length, so sums along it are in f64.
Every thread of the block calls these, and each ends in a barrier.
"""

import functools
from collections.abc import Callable

import numpy as np

from tf2hlo.xla.codegen.elementwise.expr import const, select, unary
from tf2hlo.xla.codegen.elementwise.toolkit import bits_of, clamp, unsigned
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.threads import barrier, thread
from tf2hlo.xla.gpu.routines.arrays import Array, constant, number, parts_of
from tf2hlo.xla.gpu.routines.matrices import Matrix, fill
from tf2hlo.xla.gpu.routines.scalars import (
    conjugate,
    divided,
    real,
    squared_magnitude,
    times,
    with_parts,
)
from tf2hlo.xla.gpu.routines.teams import (
    across_block,
    across_warp,
    by_lane,
    by_thread,
    by_warp,
    larger,
)
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType


@script
def largest_part(dtype: DType, count: Number, element: Callable[[Number], Number]) -> Number:
    """Without their signs, floats are ordered as their bits are, with NaN last."""
    part = dtypes.real_of(dtype)
    bits = unsigned(const(0, part))
    for i in by_thread(0, count):
        bits = functools.reduce(larger, [unsigned(abs(x)) for x in parts_of(element(i))], bits)
    return across_block(bits, larger).view(part)


def scale_of(largest: Number) -> Number:
    """A power of two near it. Divided by that, no square overflows or matters once it is lost."""
    tiny = float(np.finfo(largest.dtype).tiny)
    power = (unsigned(largest) & bits_of(np.inf, largest.dtype)).view(largest.dtype)
    return clamp(power, tiny, 1 / tiny)


@script
def make_reflection(x: Array, n: Number, tau: Array, beta: Array) -> None:
    """Overwrites x with the v for which adjoint(H) x is (beta, 0, ..., 0), with a real beta."""
    scale = scale_of(largest_part(x.dtype, n, lambda i: x[i]))
    shrink, zero, one = 1 / scale, constant(0, x.dtype), constant(1, x.dtype)
    head, squares = x[0] * shrink, const(0, dtypes.F64)
    for i in by_thread(1, n):
        squares += squared_magnitude(x[i] * shrink).astype(dtypes.F64)
    tail = across_block(squares.astype(scale.dtype)) + sum(
        part * part for part in parts_of(head)[1:]
    )
    is_done = tail <= float(np.finfo(scale.dtype).tiny)
    length = unary("sqrt", tail + real(head) * real(head))
    first = select(real(head) >= 0, -length, length)
    factor = select(is_done, zero, divided(one, head - one * first))
    for i in by_thread(1, n):
        x[i] = times(factor, x[i] * shrink)
    if thread() == 0:
        x[0], tau[0] = 1, select(is_done, zero, (one * first - head) / first)
        beta[0] = select(is_done, real(head), first) * scale
    barrier()


@script
def reflect(v: Array, n: Number, tau: Number, columns: Matrix, count: Number) -> None:
    """Multiplies `count` columns of length n by H."""
    if squared_magnitude(tau) != 0:
        for j in by_warp(0, count):
            product = with_parts(constant(0, v.dtype), dtypes.F64)
            for i in by_lane(0, n):
                product += with_parts(times(conjugate(v[i]), columns[j, i]), dtypes.F64)
            factor = times(tau, across_warp(with_parts(product, tau.dtype)))
            for i in by_lane(0, n):
                columns[j, i] -= times(factor, v[i])
    barrier()


@script
def reflect_rows(v: Array, n: Number, tau: Number, columns: Matrix, count: Number) -> None:
    """Multiplies `count` rows of length n by H, from the right."""
    for i in by_thread(0, count):
        product = constant(0, v.dtype)
        for j in loop(number(0), n):
            product += times(columns[j, i], v[j])
        factor = times(tau, product)
        for j in loop(number(0), n):
            columns[j, i] -= times(factor, conjugate(v[j]))
    barrier()


@script
def multiply_out(
    columns: Matrix, n: Number, count: Number, vs: Matrix, taus: Array, steps: Number, shift: int
) -> None:
    """The first `count` columns of a product of reflections. The v of step k is row k of `vs`,
    from place k + shift on."""
    zero, one = [constant(value, taus.dtype) for value in (0, 1)]
    fill(columns, count, n, lambda j, i: select(i == j, one, zero))
    for done in loop(number(0), steps):
        k = steps - 1 - done
        place = k + shift
        reflect(vs.at(k, place), n - place, taus[k], columns.corner(place, place), count - place)
