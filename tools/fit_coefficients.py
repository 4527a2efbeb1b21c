"""Derives the constants of the vector maths by the Remez exchange. Needs only mpmath.

python tools/fit_coefficients.py instructions > tf2hlo/xla/codegen/elementwise/coefficients.py
python tools/fit_coefficients.py composites > tf2hlo/xla/lib/coefficients.py
python tools/fit_coefficients.py integrals > tf2hlo/xla/lib/integral_coefficients.py

The error of each fit, relative to the result of the whole function, goes to standard error.
"""

import argparse
import functools
import itertools
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mpmath import mp, mpf

mp.prec = 320
Function = Callable[[mpf], mpf]
PRECISION = {"F32": 24, "F64": 53}
GRID = 400


class Fit(NamedTuple):
    """Minimises `weight * |approximation - function|` over an interval."""

    meaning: str
    function: Function
    weight: Function
    interval: tuple[mpf, mpf]
    # For each type, the degree of a polynomial or those of a numerator and a denominator.
    degrees: dict[str, int | tuple[int, int]]


def evaluate(coefficients: Sequence[mpf], x: mpf) -> mpf:
    return mp.polyval(coefficients[::-1], x)


def rounded(value: mpf, precision: int) -> mpf:
    with mp.workprec(precision):
        return +value


def alternating_peaks(errors: Sequence[mpf], count: int) -> list[int]:
    runs = itertools.groupby(range(len(errors)), lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        heights = [abs(errors[i]) for i in peaks]
        lowest = heights.index(min(heights))
        if 0 < lowest < len(peaks) - 1 and len(peaks) > count + 1:
            first = lowest - (heights[lowest - 1] < heights[lowest + 1])
            del peaks[first : first + 2]  # Inner peaks go in pairs, so that signs still alternate.
        else:
            del peaks[0 if heights[0] < heights[-1] else -1]
    return peaks


def remez(samples: Sequence[tuple[mpf, ...]], above: int, below: int) -> list[list[mpf]]:
    """The best numerator and denominator of these degrees for samples of (x, value, weight)."""
    count = above + below + 2
    # A symmetric start can make the first error zero, and then there is no peak to move to.
    peaks = [(4 * i + 1) * len(samples) // (4 * count - 2) for i in range(count)]
    denominator = [mpf(1)]
    for _ in range(20 if below else 8):
        points = [samples[i] for i in peaks]
        rows = [
            [x**k for k in range(above + 1)]
            + [-y * x**k for k in range(1, below + 1)]
            + [(-1) ** i * evaluate(denominator, x) / weight]
            for i, (x, y, weight) in enumerate(points)
        ]
        solution = list(mp.lu_solve(rows, [y for _, y, _ in points]))
        numerator, denominator = solution[: above + 1], [mpf(1), *solution[above + 1 : -1]]
        found = alternating_peaks(errors(samples, numerator, denominator), count)
        peaks = found if len(found) == count else peaks
    return [numerator, denominator]


def errors(
    samples: Sequence[tuple[mpf, ...]], above: Sequence[mpf], below: Sequence[mpf] = (1,)
) -> list[mpf]:
    return [weight * (evaluate(above, x) / evaluate(below, x) - y) for x, y, weight in samples]


def fit_polynomial(samples: Sequence[tuple[mpf, ...]], degree: int, precision: int) -> list[mpf]:
    """Rounds the first coefficients one by one, so that the later ones make up for it."""
    fixed = []
    for _ in range(2):
        fixed.append(rounded(remez(samples, degree - len(fixed), 0)[0][0], precision))
        samples = [(x, (y - fixed[-1]) / x, weight * abs(x)) for x, y, weight in samples]
    return fixed + [rounded(c, precision) for c in remez(samples, degree - 2, 0)[0]]


def of_root(function: Function) -> Function:
    return lambda square: function(mp.sqrt(square))


HALF_LN2 = mp.ln2 / 2 * mpf("1.0001")
QUARTER_TURN = (0, (mp.pi / 4 * mpf("1.01")) ** 2)
ATANH_RANGE = (0, ((mp.sqrt(2) - 1) / (mp.sqrt(2) + 1) * mpf("1.0001")) ** 2)
FITS = {
    "EXP": Fit(
        "exp(r) = 1 + r P(r) for |r| <= log(2) / 2",
        lambda r: mp.expm1(r) / r,
        lambda r: abs(r) / mp.exp(r),
        (-HALF_LN2, HALF_LN2),
        {"F32": 4, "F64": 10},
    ),
    "EXPM1": Fit(
        "exp(r) - 1 = r + r^2 P(r) for |r| <= log(2) / 2",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(mp.expm1(r)),
        (-HALF_LN2, HALF_LN2),
        {"F32": 4, "F64": 10},
    ),
    "LOG1P": Fit(
        "log(1 + f) = f + f^2 P(f) for sqrt(1/2) <= 1 + f <= sqrt(2)",
        lambda f: (mp.log1p(f) - f) / f**2,
        lambda f: f**2 / abs(mp.log1p(f)),
        (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1),
        {"F32": 7},
    ),
    "ATANH": Fit(
        "2 atanh(s) = 2 s + s^3 P(s^2) for s = f / (2 + f)",
        of_root(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        of_root(lambda s: s**3 / (2 * mp.atanh(s))),
        ATANH_RANGE,
        {"F64": 6},
    ),
    "ATANH_TAIL": Fit(
        "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2) for the same s",
        of_root(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        of_root(lambda s: s**5 / (2 * mp.atanh(s))),
        ATANH_RANGE,
        {"F64": 7},
    ),
    "SINE": Fit(
        "sin(r) = r + r^3 P(r^2) for |r| <= pi / 4",
        of_root(lambda r: (mp.sin(r) - r) / r**3),
        of_root(lambda r: r**3 / mp.sin(r)),
        QUARTER_TURN,
        {"F32": 2, "F64": 5},
    ),
    "COSINE": Fit(
        "cos(r) = 1 + r^2 P(r^2) for |r| <= pi / 4",
        of_root(lambda r: (mp.cos(r) - 1) / r**2),
        of_root(lambda r: r**2 / mp.cos(r)),
        QUARTER_TURN,
        {"F32": 3, "F64": 6},
    ),
    "ATAN": Fit(
        "atan(t) = t + t^3 P(t^2) for |t| <= 1",
        of_root(lambda t: (mp.atan(t) - t) / t**3),
        of_root(lambda t: t**3 / mp.atan(t)),
        (0, 1),
        {"F32": 7, "F64": 20},
    ),
    "ERF_WHOLE": Fit(
        "erf(x) = x P(x^2) / Q(x^2) for |x| <= 4",
        of_root(lambda x: mp.erf(x) / x),
        of_root(lambda x: x / mp.erf(x)),
        (0, 16),
        {"F32": (5, 5)},
    ),
    "ERF_NEAR": Fit(
        "erf(x) = x + x P(x^2) for |x| <= 1",
        of_root(lambda x: mp.erf(x) / x - 1),
        of_root(lambda x: x / mp.erf(x)),
        (0, 1),
        {"F64": 11},
    ),
    "ERF_FAR": Fit(
        "erf(x) = 1 - exp(-x^2) P(x) / Q(x) for 1 <= x <= 6",
        lambda x: mp.erfc(x) * mp.exp(x**2),
        lambda x: mp.exp(-(x**2)) + mpf("1e-6"),
        (1, 6),
        {"F64": (6, 6)},
    ),
}


def relative(meaning: str, function: Function, end: mpf, **degrees: int | tuple[int, int]) -> Fit:
    """A fit from 0 to `end`, in relative error."""
    function = functools.cache(function)
    return Fit(meaning, function, lambda x: 1 / abs(function(x)), (0, mpf(end)), degrees)


def hankel(order: int, x: mpf) -> mpf:
    """The Hankel function without its oscillation and decay. It tends to 1."""
    with mp.workprec(120):
        return mp.hyperu(order + 0.5, 2 * order + 1, -2j * x) * (-2j * x) ** (order + 0.5)


def bessel_fits(n: int) -> dict[str, Fit]:
    zero, factor = mp.besseljzero(n, 1), "x " * n
    wave = functools.cache(of_root(lambda u: hankel(n, 1 / u)))
    return {
        f"I{n}_NEAR": relative(
            f"I{n}(x) = {factor}P(x^2) for |x| <= 10",
            of_root(lambda x: mp.besseli(n, x) / x**n),
            100,
            F32=10,
            F64=16,
        ),
        f"I{n}_FAR": relative(
            f"I{n}(x) = exp(x) P(1 / x) / sqrt(x) for x >= 10",
            lambda u: mp.besseli(n, 1 / u) / mp.exp(1 / u) / mp.sqrt(u),
            "0.1",
            F32=4,
            F64=18,
        ),
        f"J{n}_NEAR": relative(
            f"J{n}(x) = {factor}(z^2 - x^2) P(x^2) for |x| <= 4, where z is J{n}_ZERO",
            of_root(lambda x: mp.besselj(n, x) / x**n / (zero**2 - x**2)),
            16,
            F32=6,
            F64=10,
        ),
        f"J{n}_COSINE": relative(
            f"J{n}(x) sqrt(pi x / 2) = C cos(y) - S sin(y) for x >= 4, with y = x - {2 * n + 1}"
            " pi / 4.\n# C = P(1 / x^2) / Q(1 / x^2)",
            lambda w: wave(w).real,
            "0.0625",
            F32=(2, 2),
            F64=(7, 7),
        ),
        f"J{n}_SINE": relative(
            "x S = P(1 / x^2) / Q(1 / x^2)",
            lambda w: wave(w).imag / mp.sqrt(w),
            "0.0625",
            F32=(2, 2),
            F64=(7, 7),
        ),
    }


def second_kind_fits(n: int) -> dict[str, Fit]:
    """Near zero, each fit is what is left without the logarithm and the pole."""
    factor = "x " * n

    def k_rest(x: mpf) -> mpf:
        return (mp.besselk(n, x) - n / x + (-1) ** n * mp.log(x) * mp.besseli(n, x)) / x**n

    def y_rest(x: mpf) -> mpf:
        return (mp.bessely(n, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(n, x) - n / x)) / x**n

    def k_scaled(inverse: mpf) -> mpf:
        with mp.workprec(120):
            x = 1 / inverse
            return mp.sqrt(mp.pi / 2) * mp.hyperu(n + 0.5, 2 * n + 1, 2 * x) * (2 * x) ** (n + 0.5)

    return {
        f"K{n}_NEAR": relative(
            f"K{n}(x) = {factor}P(x^2) {'+ 1 / x +' if n else '-'} log(x) I{n}(x) for x <= 1",
            of_root(k_rest),
            1,
            F32=4,
            F64=7,
        ),
        f"K{n}_FAR": relative(
            f"K{n}(x) exp(x) sqrt(x) = P(1 / x) / Q(1 / x) for x >= 1",
            k_scaled,
            1,
            F32=(3, 3),
            F64=(8, 8),
        ),
        f"Y{n}_NEAR": Fit(
            f"Y{n}(x) = {factor}P(x^2) + 2 / pi (log(x) J{n}(x){' - 1 / x' * n}) for x <= 4",
            functools.cache(of_root(y_rest)),
            of_root(lambda x: 2 * (1 + x) ** n),
            (0, 16),
            {"F32": 7, "F64": 12},
        ),
    }


def inverse_erfc(logarithm: mpf) -> mpf:
    """Where log(erfc(y)) has this value, by Newton's method."""
    with mp.workprec(120):
        y = mp.sqrt(-logarithm)
        for _ in range(8):
            tail = mp.erfc(y)
            y += (mp.log(tail) - logarithm) * tail * mp.exp(y**2) * mp.sqrt(mp.pi) / 2
        return y


def composite_fits() -> dict[str, Fit]:
    def erfinv_ratio(w: mpf) -> mpf:
        x = mp.sqrt(-mp.expm1(-w))
        return inverse_erfc(mp.log1p(-x)) / x

    return {
        **bessel_fits(0),
        **bessel_fits(1),
        **second_kind_fits(0),
        **second_kind_fits(1),
        "ERFINV_NEAR": relative(
            "erfinv(x) = x P(w) / Q(w) for w = -log(1 - x^2) up to 6.25",
            erfinv_ratio,
            "6.25",
            F32=(4, 4),
            F64=(9, 8),
        ),
        "ERFINV_FAR": relative(
            "erfinv(x) = P(s) / Q(s) for s = sqrt(-log(1 - x)) - 2.5 up to 24.8",
            lambda s: inverse_erfc(-((s + 2.5) ** 2)),
            "24.8",
            F32=(5, 4),
            F64=(11, 10),
        ),
    }


def dawson(x: mpf) -> mpf:
    return x * mp.hyp1f1(1, 1.5, -(x**2))


def scaled_ei(x: mpf) -> mpf:
    return x * mp.exp(-x) * mp.ei(x)


@functools.cache
def ei_zero() -> mpf:
    return mp.findroot(mp.ei, 0.37)


@functools.cache
def fresnel_wave(inverse_square: mpf) -> mpf:
    """What is left of the integral from x on, without its oscillation and decay. It tends to 1."""
    with mp.workprec(120):
        z = -0.5j * mp.pi / inverse_square
        return mp.hyperu(0.5, 0.5, z) * mp.sqrt(z)


def integral_fits() -> dict[str, Fit]:
    def of_fourth_root(function: Function) -> Function:
        return of_root(of_root(function))

    return {
        "DAWSON_NEAR": relative(
            "dawsn(x) = x P(x^2) / Q(x^2) for |x| <= 2",
            of_root(lambda x: dawson(x) / x),
            4,
            F32=(4, 4),
            F64=(7, 8),
        ),
        "DAWSON_MIDDLE": relative(
            "x dawsn(x) = 1 / 2 + P(t) / Q(t) / x^2 for 2 <= x <= 6, with t = x - 2",
            lambda t: ((t + 2) * dawson(t + 2) - 0.5) * (t + 2) ** 2,
            4,
            F32=(6, 6),
            F64=(13, 13),
        ),
        "DAWSON_FAR": relative(
            "x dawsn(x) = P(1 / x^2) for x >= 6",
            of_root(lambda u: dawson(1 / u) / u),
            1 / mpf(36),
            F32=4,
            F64=13,
        ),
        "EI_NEAR": relative(
            "Ei(x) = log(x / z) + (x - z) P(x) for x <= 6, where z is EI_ZERO",
            lambda x: (mp.ei(x) - mp.log(x / ei_zero())) / (x - ei_zero()),
            6,
            F32=11,
            F64=19,
        ),
        "EI_MIDDLE": relative(
            "x exp(-x) Ei(x) = 1 + P(t) / Q(t) / x for 6 <= x <= 42, with t = x - 6",
            lambda t: (scaled_ei(t + 6) - 1) * (t + 6),
            36,
            F32=(6, 6),
            F64=(13, 12),
        ),
        "EI_FAR": relative(
            "x exp(-x) Ei(x) = P(1 / x) for x >= 42",
            lambda u: scaled_ei(1 / u),
            1 / mpf(42),
            F32=4,
            F64=12,
        ),
        "FRESNEL_COS": relative(
            "C(x) = x P(x^4) for |x| <= 1.25",
            of_fourth_root(lambda x: mp.fresnelc(x) / x),
            1.25**4,
            F32=5,
            F64=9,
        ),
        "FRESNEL_SIN": relative(
            "S(x) = x^3 P(x^4) for |x| <= 1.25",
            of_fourth_root(lambda x: mp.fresnels(x) / x**3),
            1.25**4,
            F32=5,
            F64=9,
        ),
        "FRESNEL_F": relative(
            "C(x) + i S(x) = (1 + i) / 2 - (g + i f) exp(i pi x^2 / 2) for x >= 1.25.\n"
            "# x f = P(1 / x^2) / Q(1 / x^2)",
            lambda w: fresnel_wave(w).real / mp.pi,
            "0.64",
            F32=(4, 4),
            F64=(10, 10),
        ),
        "FRESNEL_G": relative(
            "x^3 g = P(1 / x^2) / Q(1 / x^2)",
            lambda w: -fresnel_wave(w).imag / (mp.pi * w),
            "0.64",
            F32=(4, 4),
            F64=(10, 10),
        ),
        "DILOGARITHM": relative(
            "Li2(1 - exp(-u)) = u P(u^2) - u^2 / 4 for u <= log(2)",
            of_root(lambda u: mp.polylog(2, -mp.expm1(-u)) / u + u / 4),
            mp.ln2**2,
            F32=3,
            F64=6,
        ),
    }


def solve(name: str, fit: Fit, dtype: str) -> list[list[mpf]]:
    low, high = fit.interval
    grid = [low + (high - low) * mp.sinpi((i + 0.5) / (2 * GRID)) ** 2 for i in range(GRID)]
    samples = [(x, fit.function(x), fit.weight(x)) for x in grid]
    degree, precision = fit.degrees[dtype], PRECISION[dtype]
    if isinstance(degree, int):
        found = [fit_polynomial(samples, degree, precision)]
    else:
        found = [[rounded(c, precision) for c in part] for part in remez(samples, *degree)]
    worst = max(map(abs, errors(samples, *found))) * 2**precision
    print(f"{name} {dtype}: {float(worst):.3f} * 2^-{precision}", file=sys.stderr)
    return found


def print_table(name: str, table: dict[str, list[mpf]]) -> None:
    print(f"{name} = {{")
    for dtype, values in table.items():
        print(f"    {dtype}: (", *(f"        {float(c)!r}," for c in values), "    ),", sep="\n")
    print("}")


def split(value: mpf, precision: int, count: int) -> list[mpf]:
    parts: list[mpf] = []
    for _ in range(count):
        parts.append(rounded(value - sum(parts), precision))
    return parts


def print_fits(fits: dict[str, Fit]) -> None:
    print('"""Written by tools/fit_coefficients.py. Polynomials start at the constant term."""')
    print("\nfrom tf2hlo.xla.ir.dtypes import F32, F64")
    for name, fit in fits.items():
        found = {dtype: solve(name, fit, dtype) for dtype in fit.degrees}
        print(f"\n# {fit.meaning}")
        suffixes = ["_P", "_Q"] if any(len(parts) > 1 for parts in found.values()) else [""]
        for i, suffix in enumerate(suffixes):
            print_table(name + suffix, {dtype: parts[i] for dtype, parts in found.items()})


def print_sums(*constants: tuple[str, mpf, int]) -> None:
    print("\n# Constants as sums of floats")
    for name, value, count in constants:
        print_table(name, {dtype: split(value, bits, count) for dtype, bits in PRECISION.items()})


def for_composites() -> None:
    print_fits(composite_fits())
    print_sums(*((f"J{n}_ZERO", mp.besseljzero(n, 1), 2) for n in (0, 1)))


def for_integrals() -> None:
    print_fits(integral_fits())
    print_sums(("EI_ZERO", ei_zero(), 2))


def for_instructions() -> None:
    print_fits(FITS)
    print_sums(("LN2", mp.ln2, 2), ("HALF_PI", mp.pi / 2, 3))
    with mp.workprec(1400):
        digits = f"{int(mp.ldexp(2 / mp.pi, 1280)):x}"
    print("\n# The hexadecimal digits of 2 / pi after the point\nTWO_OVER_PI = (")
    print(*(f'    "{digits[i : i + 80]}"' for i in range(0, len(digits), 80)), ")", sep="\n")


def main() -> None:
    tables = {
        "instructions": for_instructions,
        "composites": for_composites,
        "integrals": for_integrals,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    tables[parser.parse_args().table]()


if __name__ == "__main__":
    main()
