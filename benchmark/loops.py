"""Times loops of small steps: two beside C, and one beside XLA as its state grows.

    python loops.py [--seconds S] [c] [sweep] [gradient]

The C is loops.c, compiled with `cc -O2`. tf2hlo's times include the call from Python.
"""

import ctypes
import functools
import itertools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from compare import empty_cache, flat, measure, parse_options, take_turns, with_tf2hlo, with_xla
from science_workloads import SCIENCE
from workloads import Program

SIZES = [1, 2, 3, 5, 8, 16, 30, 64, 100, 256, 500, 1000, 2000, 4096, 10_000, 30_000, 100_000]
# In all trips, so that what a gradient saves fits the cache, which other guests of a host share.
ELEMENTS, FEWEST_TRIPS = 250_000, 10


def beside_c(seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("loops.c"), f"{folder}/loops.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", built, "-lm"], check=True)
        library = ctypes.CDLL(built)
    for name in ("scalar_ode", "scalar_search"):
        compiled, args = with_tf2hlo()(SCIENCE[name]())
        arrays = [*map(np.array, args), np.zeros(2, args[0].dtype.as_numpy_dtype)]
        in_c = functools.partial(library[name], *(ctypes.c_void_p(x.ctypes.data) for x in arrays))
        in_c()
        np.testing.assert_allclose(flat(compiled(*args)), arrays[-1], rtol=1e-9)
        ms = take_turns({"c": in_c, "tf2hlo": functools.partial(compiled, *args)}, seconds)
        ratio = ms["tf2hlo"] / ms["c"]
        print(
            f"{name:14} C {ms['c']:.3f} ms | tf2hlo {ms['tf2hlo']:.3f} ms | {ratio:.2f} of C's time"
        )


def relaxation(size: int, trips: int, has_gradient: bool) -> Program:
    """Each element moves by its own rate, decays, and follows the mean."""

    def run(rates: tf.Tensor) -> tf.Tensor:
        def step(x: tf.Tensor) -> list[tf.Tensor]:
            return [x + 0.001 * (rates * (1 - x * x) + 0.5 * tf.reduce_mean(x) - x)]

        with tf.GradientTape() as tape:
            tape.watch(rates)
            (x,) = tf.while_loop(lambda _: True, step, [0.1 * rates], maximum_iterations=trips)
        return tape.gradient(x, rates) if has_gradient else x

    return run, (tf.constant(np.linspace(0.01, 0.1, size)),)


def sweep(seconds: float, has_gradient: bool) -> None:
    print(f"ns a trip, {'with' if has_gradient else 'without'} the gradient")
    runners, times, ratios = {"xla": with_xla, "tf2hlo": with_tf2hlo()}, [], []
    for size in SIZES:
        trips = max(ELEMENTS // size, FEWEST_TRIPS)
        report = measure(functools.partial(relaxation, size, trips, has_gradient), runners, seconds)
        theirs, ours = (1e6 * report[name]["ms"] / trips for name in runners)
        times.append(ours)
        ratios.append(theirs / ours)
        print(
            f"{size:8} | xla {theirs:10.1f} | tf2hlo {ours:10.1f} | {ratios[-1]:.2f}x", flush=True
        )
    pairs = itertools.pairwise(zip(SIZES, times, strict=True))
    jump = max(later / time / (larger / size) for (size, time), (larger, later) in pairs)
    print(f"least {min(ratios):.2f}x XLA; time for each element rises by at most {jump:.2f}x")


def main() -> None:
    parts = {
        "c": beside_c,
        "sweep": functools.partial(sweep, has_gradient=False),
        "gradient": functools.partial(sweep, has_gradient=True),
    }
    options = parse_options(__doc__, "PART", parts, seconds=0.35)
    with empty_cache():
        for name in options.names or parts:
            parts[name](options.seconds)


if __name__ == "__main__":
    main()
