"""The element-wise functions that HLO and CHLO have, and for which we have no instruction."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.lib import arithmetic, bessel, special, trigonometry


class Function(NamedTuple):
    build: Callable[..., XlaOp]
    kinds: str  # Of the element types that it takes.
    arity: int = 1


def _high_product(x: XlaOp, y: XlaOp) -> XlaOp:
    b, width, is_signed = x.builder, dtypes.bit_width(x.dtype), dtypes.is_signed(x.dtype)
    if width < 64:
        wide = dtypes.BY_NAME[f"{dtypes.kind(x.dtype)}{max(2 * width, 32)}"]
        return (x.astype(wide) * y.astype(wide) >> width).astype(x.dtype)
    u, v, mask = x.astype(dtypes.U64), y.astype(dtypes.U64), 2**32 - 1
    first = (u >> 32) * (v & mask) + ((u & mask) * (v & mask) >> 32)
    second = (u & mask) * (v >> 32) + (first & mask)
    high = ((u >> 32) * (v >> 32) + (first >> 32) + (second >> 32)).astype(x.dtype)
    # Read as unsigned, a negative factor is 2**64 too large.
    return high - b.select(x < 0, y, 0) - b.select(y < 0, x, 0) if is_signed else high


FUNCTIONS = {
    "acos": Function(trigonometry.acos, "fc"),
    "acosh": Function(trigonometry.acosh, "fc"),
    "asin": Function(trigonometry.asin, "fc"),
    "asinh": Function(trigonometry.asinh, "fc"),
    "atan": Function(trigonometry.atan, "fc"),
    "atanh": Function(trigonometry.atanh, "fc"),
    "bessel_i1e": Function(lambda x: bessel.bessel_i(x, 1, scaled=True), "f"),
    "conj": Function(arithmetic.conjugate, "fc"),
    "cosh": Function(trigonometry.cosh, "fc"),
    "erf_inv": Function(special.erfinv, "f"),
    "erfc": Function(special.erfc, "f"),
    "lgamma": Function(special.lgamma, "f"),
    "mulhi": Function(_high_product, "su", 2),
    "next_after": Function(arithmetic.next_after, "f", 2),
    "sinh": Function(trigonometry.sinh, "fc"),
}


def apply_function(name: str, operands: Sequence[XlaOp]) -> XlaOp:
    build, kinds, arity = FUNCTIONS[name]
    types = {x.dtype for x in operands}
    if len(operands) != arity or len(types) > 1 or dtypes.kind(*types) not in kinds:
        raise HloError(f"{name} does not take {[x.shape for x in operands]}")
    return build(*operands)
