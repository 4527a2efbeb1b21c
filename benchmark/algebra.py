"""Times float64 factorisations and FFTs beside SciPy's LAPACK and pocketfft, on all cores.

    python algebra.py [--seconds S] [ROW ...]

SciPy gets its matrices in LAPACK's own order and checks nothing. tf2hlo's times include the call
from Python. Each FFT is of an n by n array: along its rows, or along both axes for `fft2d`.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
import scipy.linalg
import tensorflow as tf
from compare import empty_cache, flat, parse_options, relative_error, take_turns

import tf2hlo

SIZES = (64, 512, 2048)
SMOOTH, PRIME = (60, 510, 2040), (61, 509, 2039)
PAUSE = 0.15  # OpenBLAS's threads spin for about 0.1 s.


class Row(NamedTuple):
    ours: Callable[..., Any]
    theirs: Callable[..., Any]
    arguments: Callable[[int], list[np.ndarray]]
    sizes: tuple[int, ...] = SIZES


def square(n: int) -> list[np.ndarray]:
    return [np.random.default_rng(n).standard_normal((n, n))]


def definite(n: int) -> list[np.ndarray]:
    return [x @ x.T / n + np.eye(n) for x in square(n)]


def triangular(n: int) -> list[np.ndarray]:
    return [np.linalg.cholesky(*definite(n)), *square(n)]


def signal(n: int) -> list[np.ndarray]:
    return [x + 1j * x.T for x in square(n)]


def lapack(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    return functools.partial(function, check_finite=False, **options)


def pocketfft(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(function, workers=-1)


ROWS = {
    "cholesky": Row(tf.linalg.cholesky, lapack(scipy.linalg.cholesky, lower=True), definite),
    "lu": Row(lambda x: tf.linalg.lu(x)[0], lambda a: lapack(scipy.linalg.lu_factor)(a)[0], square),
    "qr": Row(tf.linalg.qr, lapack(scipy.linalg.qr), square),
    "triangular_solve": Row(
        tf.linalg.triangular_solve, lapack(scipy.linalg.solve_triangular, lower=True), triangular
    ),
    "eigvalsh": Row(tf.linalg.eigvalsh, lapack(scipy.linalg.eigvalsh), definite),
    "fft": Row(tf.signal.fft, pocketfft(scipy.fft.fft), signal),
    "fft_smooth": Row(tf.signal.fft, pocketfft(scipy.fft.fft), signal, SMOOTH),
    "fft_prime": Row(tf.signal.fft, pocketfft(scipy.fft.fft), signal, PRIME),
    "fft2d": Row(tf.signal.fft2d, pocketfft(scipy.fft.fft2), signal),
}


def speedup(name: str, n: int, seconds: float) -> str:
    row = ROWS[name]
    arrays = row.arguments(n)
    order = "C" if name.startswith("fft") else "F"
    calls = {
        "scipy": functools.partial(row.theirs, *(np.asarray(x, order=order) for x in arrays)),
        "tf2hlo": functools.partial(tf2hlo.jit_compile(row.ours), *map(tf.constant, arrays)),
    }
    error = relative_error(*(flat(call()) for call in calls.values()))
    assert error < 1e-9, f"{name} at {n} has a relative error of {error}"
    ms = take_turns(calls, seconds, PAUSE)
    return f"{n:5}: {ms['scipy']:8.3f} {ms['tf2hlo']:8.3f} {ms['scipy'] / ms['tf2hlo']:5.2f}x"


def main() -> None:
    options = parse_options(__doc__, "ROW", ROWS, seconds=0.35)
    print("For each size: SciPy's ms, tf2hlo's, and their ratio")
    with empty_cache():
        for name in options.names or ROWS:
            cells = (speedup(name, n, options.seconds) for n in ROWS[name].sizes)
            print(f"{name:17}", *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
