"""Prints the worst error of each float32 element-wise op, compiled and in TF, against float64.

    python tools/sweep_ulps.py [--stride N] [OP ...]

An op of one operand gets every Nth bit pattern, so `--stride 1` tries all floats. Other ops get a
sixteenth as many arguments, at random. Needs SciPy.
"""

import argparse
import inspect
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import special

import tf2hlo

CHUNK = 1 << 20
TINY, HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)
Function = Callable[..., np.ndarray]


class Op(NamedTuple):
    reference: Function
    # Near a zero that rounding cannot hit, an error counts in the last place of this size instead.
    least_size: Function = lambda *_: np.float64(0)
    # What to sweep in place of a bit pattern, for each operand.
    domains: tuple[Function, ...] = (lambda x: x,)


def envelope(x: np.ndarray) -> np.ndarray:
    return np.where(abs(x) > 2, np.sqrt(2 / np.pi / abs(x)), 0)


def bessel_j(order: int) -> Op:
    """SciPy rounds the phase, so beyond 1e6 the reference is Hankel's expansion."""

    def reference(x: np.ndarray) -> np.ndarray:
        size = abs(x)
        turn = np.exp(1j * size) * np.exp(-0.25j * np.pi * (2 * order + 1))
        far = (
            (turn * (1 + 0.125j * (4 * order - 1) / size)).real * envelope(x) * np.sign(x) ** order
        )
        return np.where(size > 1e6, far, (special.j0, special.j1)[order](x))

    return Op(reference, envelope)


def bessel_y(order: int) -> Op:
    def reference(x: np.ndarray) -> np.ndarray:
        turn = np.exp(1j * x) * np.exp(-0.25j * np.pi * (2 * order + 1))
        far = (turn * (1 + 0.125j * (4 * order - 1) / x)).imag * envelope(x)
        return np.where(x > 1e6, far, (special.y0, special.y1)[order](x))

    return Op(reference, lambda x: np.sqrt(2 / np.pi / np.maximum(x, 1)))


def fresnel(which: int) -> Op:
    """Up to where the op becomes constant, as it does in TF."""
    return Op(lambda x: special.fresnel(x)[which], domains=(lambda x: np.clip(x, -36974, 36974),))


def bessel_i(scaled: Function) -> Op:
    """Up to where exp overflows, as the op does in TF."""
    return Op(lambda x: scaled(x) * np.exp(abs(x)), domains=(lambda x: np.clip(x, -88.7, 88.7),))


def between(low: float, high: float) -> Function:
    """Spreads bit patterns evenly over the logarithm of a positive range."""
    return lambda x: (low * (high / low) ** (x.view(np.uint32) / 2**32)).astype(np.float32)


ANY, SHAPE, UNIT = Op(abs).domains[0], between(0.1, 100), between(1e-3, 1)
OPS = {
    "Acos": Op(np.arccos),
    "Acosh": Op(np.arccosh),
    "Asin": Op(np.arcsin),
    "Asinh": Op(np.arcsinh),
    "Atan": Op(np.arctan),
    "Atan2": Op(np.arctan2, domains=(ANY, ANY)),
    "Atanh": Op(np.arctanh),
    "BesselI0": bessel_i(special.i0e),
    "BesselI0e": Op(special.i0e),
    "BesselI1": bessel_i(special.i1e),
    "BesselI1e": Op(special.i1e),
    "BesselJ0": bessel_j(0),
    "BesselJ1": bessel_j(1),
    "BesselK0": Op(special.k0),
    "BesselK0e": Op(special.k0e),
    "BesselK1": Op(special.k1),
    "BesselK1e": Op(special.k1e),
    "BesselY0": bessel_y(0),
    "BesselY1": bessel_y(1),
    "Betainc": Op(special.betainc, domains=(SHAPE, SHAPE, UNIT)),
    "Cos": Op(np.cos),
    "Cosh": Op(np.cosh),
    "Dawsn": Op(special.dawsn),
    "Digamma": Op(special.digamma, lambda x: np.where(x < 0, np.log(3 - x), 1)),
    "Elu": Op(lambda x: np.where(x < 0, np.expm1(x), x), lambda x: x < 0),
    "Erf": Op(special.erf),
    "Erfc": Op(special.erfc),
    "Erfinv": Op(special.erfinv),
    "Exp": Op(np.exp),
    "Expint": Op(special.expi, domains=(lambda x: np.minimum(abs(x), np.float32(88.7)),)),
    "Expm1": Op(np.expm1),
    "FresnelCos": fresnel(1),
    "FresnelSin": fresnel(0),
    "Igamma": Op(special.gammainc, domains=(SHAPE, between(1e-3, 200))),
    "Igammac": Op(special.gammaincc, domains=(SHAPE, between(1e-3, 200))),
    "Lgamma": Op(special.gammaln, lambda x: np.where(x < 0, np.maximum(1, special.gammaln(-x)), 0)),
    "Log": Op(np.log),
    "Log1p": Op(np.log1p),
    "Ndtri": Op(special.ndtri),
    "Polygamma": Op(special.polygamma, domains=(lambda x: np.floor(between(1, 7)(x)), SHAPE)),
    "Pow": Op(np.power, domains=(ANY, lambda x: between(1, 9)(x) - 4)),
    "Reciprocal": Op(np.reciprocal),
    "Rsqrt": Op(lambda x: 1 / np.sqrt(x)),
    "Selu": Op(
        lambda x: 1.0507009873554805 * np.where(x < 0, 1.6732632423543772 * np.expm1(x), x),
        lambda x: x < 0,
    ),
    "Sigmoid": Op(special.expit),
    "Sin": Op(np.sin),
    "Sinh": Op(np.sinh),
    "Softplus": Op(lambda x: np.logaddexp(x, 0)),
    "Softsign": Op(lambda x: x / (1 + abs(x))),
    "Spence": Op(special.spence),
    "Sqrt": Op(np.sqrt),
    "Tan": Op(np.tan),
    "Tanh": Op(np.tanh),
    "Xlog1py": Op(special.xlog1py, domains=(ANY, ANY)),
    "Xlogy": Op(special.xlogy, domains=(ANY, ANY)),
    "Zeta": Op(special.zeta, domains=(between(1.01, 10), SHAPE)),
}


def arguments(op: Op, stride: int) -> Iterator[list[np.ndarray]]:
    rng, is_unary = np.random.default_rng(0), len(op.domains) == 1
    for start in range(0, 2**32, CHUNK * stride * (1 if is_unary else 16)):
        bits = [(start + stride * np.arange(CHUNK)).astype(np.uint32)]
        bits = (
            bits if is_unary else list(rng.integers(0, 2**32, (len(op.domains), CHUNK), np.uint32))
        )
        yield [domain(x.view(np.float32)) for domain, x in zip(op.domains, bits, strict=True)]


def sweep(name: str, op: Op, stride: int) -> str:
    """A row of a table. TF's threads flush denormals, so only normal floats count."""
    raw = getattr(tf.raw_ops, name)

    def plain(*operands: tf.Tensor) -> tf.Tensor:
        return raw(**dict(zip(inspect.signature(raw).parameters, operands, strict=False)))

    functions, worst = [tf2hlo.jit_compile(plain), plain], [(0.0, ""), (0.0, "")]
    for operands in arguments(op, stride):
        wide = [x.astype(np.float64) for x in operands]
        want = op.reference(*wide)
        counts = np.all([(abs(x) >= TINY) & (abs(x) <= HUGE) for x in (*wide, want)], axis=0)
        unit = np.ldexp(1.0, np.frexp(np.maximum(abs(want), op.least_size(*wide)))[1] - 24)
        for i, function in enumerate(functions):
            error = abs(function(*map(tf.constant, operands)).numpy() - want) / unit
            error = np.where(counts, np.nan_to_num(error, nan=np.inf, posinf=np.inf), 0)
            place = error.argmax()
            worst[i] = max(worst[i], (error[place], ", ".join(str(x[place]) for x in operands)))
    return f"| `{name}` | {worst[0][0]:.3g} | {worst[1][0]:.3g} | {worst[0][1]} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", default=list(OPS))
    parser.add_argument("--stride", type=int, default=257, help="an odd number")
    options = parser.parse_args()
    if options.stride < 1 or set(options.ops) - set(OPS):
        parser.error(f"needs a positive stride, and ops among {' '.join(OPS)}")
    print("| op | tf2hlo | TF | worst at |\n| --- | --- | --- | --- |")
    with np.errstate(all="ignore"):
        for name in options.ops:
            print(sweep(name, OPS[name], options.stride), flush=True)


if __name__ == "__main__":
    main()
