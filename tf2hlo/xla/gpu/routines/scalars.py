"""Arithmetic on numbers that are real or complex. Sums and real multiples need nothing special."""

from tf2hlo.xla.codegen import elementwise
from tf2hlo.xla.codegen.elementwise import complexes
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.routines.arrays import joined, parts_of
from tf2hlo.xla.ir import dtypes


def real(x: Number) -> Number:
    return parts_of(x)[0]


def with_parts(x: Number, dtype: dtypes.DType) -> Number:
    """Converts each part to a real type."""
    return joined([part.astype(dtype) for part in parts_of(x)])


def conjugate(x: Number) -> Number:
    first, *others = parts_of(x)
    return joined([first, *(-part for part in others)])


def times(x: Number, y: Number) -> Number:
    a, b = parts_of(x), parts_of(y)
    if len(a) != 2 or len(b) != 2:
        return joined(a) * joined(b)
    return joined([a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]])


def divided(x: Number, y: Number) -> Number:
    a, b = parts_of(x), parts_of(y)
    if len(b) == 1:
        return joined(a) / b[0]
    return joined(elementwise.binary("divide", dtypes.complex_of(b[0].dtype), a, b))


def squared_magnitude(x: Number) -> Number:
    return sum(part * part for part in parts_of(x))


def magnitude(x: Number) -> Number:
    parts = parts_of(x)
    return abs(parts[0]) if len(parts) == 1 else complexes.compute("abs", [parts])[0]
